"""From the span that a mesh found to the modes: grouped, orthonormal, and each with its error."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from minipinn.fourier.patches import Located
from minipinn.kernels import Array, Operators, Points, tensor_product
from minipinn.notation.terms import terms_of
from minipinn.solver.eigen_adapt import Spectrum
from minipinn.solver.eigen_krylov import Schur
from minipinn.solver.eigen_pencil import Pencil
from minipinn.solver.mesh import Mesh
from minipinn.solver.verdict import promised

NIL = 1e-10  # no part of an eigenvalue is known better than to this share of its scale
DISTINCT = (
    10  # eigenvalues are one if they differ by less than this many errors, or than is promised
)


class Mode(NamedTuple):
    lam: float  # λ
    value: complex  # the constant, whose imaginary part is zero unless it exceeds the error
    theta: Array  # the coefficients, for a norm of one
    size: float  # the root mean square of the fields
    repeats: int  # the multiplicity of λ
    change: float  # the relative difference of λ, or of the mode, from those on the other mesh
    skew: float = 0.0  # its largest product with another mode


def modes_of(
    pencil: Pencil, count: int, tol: float, found: Spectrum, other: Spectrum | None
) -> list[Mode]:
    """The `count` modes of `found` nearest to the guess, in rising order, beside the `other`'s."""
    values, product = found.values, Product(pencil, found.mesh)
    scales = np.maximum(np.abs(values), found.gap)  # an eigenvalue may be zero
    changes = _changes(pencil, count, values, (other or found).values)
    blur = np.maximum(promised(tol) * scales, DISTINCT * changes)
    same = np.abs(values[:, None] - values) < np.maximum.outer(blur, blur)
    labels = connected_components(same)[1]

    gram, ours = product.gram(found), product.values(found)
    theirs = product.values(other) if other else ours
    roots = np.tile(np.sqrt(product.weights), len(product.fields))
    modes, combinations = [], []
    for label in dict.fromkeys(labels[:count].tolist()):
        members = np.flatnonzero(labels == label)
        members = members[np.argsort(values[members].real)]
        width = blur[members].max() / 2
        Y = _orthonormal(_eigenspace(found, values[members], width), found.H, gram)
        # Any basis of a repeated eigenvalue's modes will do, so compare each with the whole span.
        span = np.linalg.qr(
            (_eigenspace(other or found, values[members], width) @ theirs * roots).T
        )[0]
        for k, y in zip(members, Y, strict=False):
            if k >= count:
                continue
            u = y @ ours
            y, u = y * np.sign(u[np.argmax(np.abs(u) > np.abs(u).max() / 2)]), u * roots
            norm, lam = np.linalg.norm(u), values[k]
            change = max(np.linalg.norm(u - span @ (u @ span)) / norm, changes[k] / scales[k])
            value = _constant(pencil, lam, max(NIL * scales[k], DISTINCT * changes[k]))
            size = norm / np.sqrt(product.weights.sum())
            modes.append(Mode(lam.real, value, y @ found.thetas, size, len(members), float(change)))
            combinations.append(y)
    products = np.array(combinations) @ gram @ np.transpose(combinations)
    skews = np.abs(products - np.diag(np.diag(products))).max(axis=1)
    modes = [mode._replace(skew=skew) for mode, skew in zip(modes, skews, strict=True)]
    return sorted(modes, key=lambda mode: (mode.value.real, mode.value.imag))


def _constant(pencil: Pencil, lam: complex, error: float) -> complex:
    """The constant for λ. A real λ is left as it is, unless a root would magnify its error."""
    if pencil.power == 1 and abs(lam.imag) <= error:
        return complex(lam.real)
    parts = [part if abs(part) > error else 0.0 for part in (lam.real, lam.imag)]
    return complex(pencil.constant(np.array(complex(*parts))))


def _changes(pencil: Pencil, count: int, values: np.ndarray, others: np.ndarray) -> Array:
    """How far each of the first `count` eigenvalues is from the other mesh's."""
    changes = np.abs(values[:, None] - others).min(axis=1)
    # If one mesh has an eigenvalue more, then the later ones stand elsewhere in the order.
    n = min(len(values), len(others))
    moved = np.abs(pencil.distance(values[:n]) - pencil.distance(others[:n]))
    slopes = pencil.power * np.abs(values[:n]) ** (1 - 1 / pencil.power)  # of λ, by the constant
    changes[:n] = np.maximum(changes[:n], moved * slopes)
    changes[count:] = 0
    return changes


class Product:
    """The inner product in which the modes of a self-adjoint problem are orthogonal: that of B.

    A term c·u of B adds ∫c·u·v to it, and a term c·u_xx adds ∫c·u_x·v_x, as integration by parts
    would. So −u″ = λρu has ∫ρuv, and the buckling column u⁗ + λu″ = 0 has ∫u′v′.
    """

    def __init__(self, pencil: Pencil, mesh: Mesh) -> None:
        region, self.fields = mesh.region, mesh.equations.fields
        self.inside, self.weights = quadrature(mesh)
        self.terms = []  # each a field, the orders of its derivative, points, and c times weights
        for part in pencil.parts:
            for term in (t for t in terms_of(part.formula) if not np.mod(t.orders, 2).any()):
                if part.kind == "equation":
                    points, weights = self.inside, self.weights
                elif len(term.at) == region.d == 1:  # as for a mass on the end of a string
                    points, weights = Points(np.array([[term.at[0][1]]])), np.ones(1)
                else:
                    continue
                c = weights * region.evaluate(part.formula.diff(term), points.x)
                halved = tuple(order // 2 for order in term.orders)
                self.terms.append((term.field, halved, points, c * (np.sign(c.sum()) or 1)))
        self.plain = [(name, (0,) * region.d, self.inside, self.weights) for name in self.fields]

    def values(self, spectrum: Spectrum) -> Array:
        """The spectrum's functions at the points, field after field, as (k, fields × n)."""
        return np.hstack([self._derivative(spectrum, *term[:3]) for term in self.plain])

    def gram(self, spectrum: Spectrum) -> Array:
        """The products (k, k) of each of them with each."""
        result = np.zeros(spectrum.H.shape)
        for field, orders, points, weights in self.terms or self.plain:
            F = self._derivative(spectrum, field, orders, points)
            result += (F * weights) @ F.T
        return result

    def _derivative(
        self, spectrum: Spectrum, field: str, orders: tuple[int, ...], points: Points
    ) -> Array:
        models = [spectrum.mesh.model(theta) for theta in spectrum.thetas]
        located = Located(points.x, pieces=models[0].locate(points.x))
        index, operator = self.fields.index(field), Operators.derivatives(orders)
        return np.concatenate([model.apply(index, operator, located) for model in models])


def _eigenspace(spectrum: Spectrum, values: np.ndarray, within: float) -> Array:
    """The combinations of the spectrum's functions that belong to eigenvalues near these."""
    schur = Schur(spectrum.H)
    return schur.span(np.abs(spectrum.sigma + 1 / schur.mu - values[:, None]).min(axis=0) < within)


def _orthonormal(Y: Array, H: Array, gram: Array) -> Array:
    """Orthonormal combinations of the rows Y: if their λ differ a little, one for each, rising."""
    squares, axes = np.linalg.eigh(Y @ gram @ Y.T)
    Y = (axes / np.sqrt(np.abs(squares))).T @ Y
    T = np.sign(squares.sum()) * Y @ gram @ H @ Y.T  # μ falls as λ rises
    return np.asarray(np.linalg.eigh(-T - T.T)[1].T @ Y)


def quadrature(mesh: Mesh) -> tuple[Points, Array]:
    """Gauss-Legendre points on each patch, in the order of the coordinates, and their weights."""
    found = []
    for patch, lengths in zip(mesh.patches, mesh.lengths, strict=True):
        counts = patch.basis.widest * (2 if patch.is_cut else 1.5) + 4
        s, w = zip(*map(np.polynomial.legendre.leggauss, counts.astype(int)), strict=True)
        x = patch.frame[0] + lengths * (1 + tensor_product(s)) / 2
        weights = (tensor_product(w) * lengths / 2).prod(axis=1)
        inside = mesh.geometry.holds(patch.piece, x)
        found.append((x[inside], weights[inside]))
    x, weights = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort(x.T[::-1])
    return Points(x[order]), weights[order]
