"""From the span that a mesh found to the modes: grouped, orthonormal, and each with its error."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from minipinn.adaptive.constants import promised
from minipinn.adaptive.eigen.krylov import Schur
from minipinn.adaptive.eigen.pencil import Pencil
from minipinn.adaptive.eigen.spectrum import Spectrum
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.terms import terms_of
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.patches import Located
from minipinn.problem.blocks.quadrature import rule

SPARE = 6  # points an axis in the quadrature, besides one for each feature
NIL = 1e-10  # no part of an eigenvalue is known better than to this share of its scale
DISTINCT = 10  # eigenvalues are one if they differ by fewer errors, or by less than is promised


class Mode(NamedTuple):
    lam: float  # λ
    value: complex  # the constant, whose imaginary part is zero unless it exceeds the error
    theta: Array  # the coefficients, for a norm of one
    size: float  # the root mean square of the fields
    scale: float  # what the constant's error is relative to
    repeats: int  # the multiplicity of λ
    change: float  # the relative difference of λ, or of the mode, from those on the other mesh
    skew: float = 0.0  # its largest product with another mode


def modes_of(
    pencil: Pencil, count: int, tol: float, found: Spectrum, other: Spectrum | None
) -> list[Mode]:
    """The nearest `count` eigenvalues of `found` as modes, in rising order, beside the `other`'s.

    Like the spectra, `count` has a complex mode twice, as u and i·u. The result has it once.
    """
    # 1. Group the eigenvalues that cannot be told apart.
    values, product, other = found.values, Product(pencil, found.mesh), other or found
    scales = np.maximum(np.abs(values), found.gap)  # an eigenvalue may be zero
    changes = _changes(pencil, count, values, other.values)
    blur = np.maximum(promised(tol) * scales, DISTINCT * changes)
    _, labels = connected_components(
        np.abs(values[:, None] - values) < np.maximum.outer(blur, blur)
    )

    # 2. Give each group orthonormal modes, and compare them with the other mesh's.
    gram, ours = product.gram(found), product.values(found)
    theirs = ours if other is found else product.values(other)
    roots = np.sqrt(product.weights).repeat(len(product.fields))
    ranked, combinations = {}, {}  # by place in `values`: a mode, and its parts of `found.thetas`
    for label in dict.fromkeys(labels[:count].tolist()):
        members = np.flatnonzero(labels == label)
        members = members[np.argsort(values[members].real)]
        width, shift = blur[members].max() / 2, changes[members].max()
        Y = _orthonormal(_eigenspace(found, values[members], width), found.H, gram)
        Y = _phased(Y, Y @ ours) if pencil.equations.complex else Y * _first(Y @ ours)[:, None]
        # Any basis of a repeated eigenvalue's modes will do, so compare each with the whole span.
        span = np.linalg.qr((_eigenspace(other, values[members], width) @ theirs * roots).T)[0]
        for k, y in zip(members[:: pencil.copies], Y, strict=False):
            u = y @ ours * roots
            norm, missing = np.linalg.norm(u), np.linalg.norm(u - span @ (u @ span))
            combinations[k] = y
            ranked[k] = Mode(
                lam=values[k].real,
                value=_constant(pencil, values[k], max(NIL * scales[k], DISTINCT * shift)),
                theta=y @ found.thetas,
                size=norm / np.sqrt(product.weights.sum()),
                scale=float(scales[k] ** (1 / pencil.power)),
                repeats=len(Y),
                change=float(max(missing / norm, shift / scales[k])),
            )

    # 3. Keep the nearest, and see how orthogonal they are.
    nearest = sorted(ranked)[: count // pencil.copies]
    Y = np.array([combinations[k] for k in nearest])
    skews = np.abs(Y @ gram @ Y.T * (1 - np.eye(len(Y)))).max(axis=1)
    modes = [ranked[k]._replace(skew=skew) for k, skew in zip(nearest, skews, strict=True)]
    return sorted(modes, key=lambda mode: mode.value.real)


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
        self.inside, self.weights = _quadrature(mesh)
        self.terms = []  # each a field, the orders of its derivative, points, and c times weights
        for part in pencil.parts:
            for term in (t for t in terms_of(part.formula) if not np.mod(t.orders, 2).any()):
                if part.kind == "equation":
                    points, weights = self.inside, self.weights
                elif len(term.at) == region.d == 1:  # as for a mass on the end of a string
                    points = Points(np.array([[term.at[0][1]]]))
                    weights = region.evaluate(region.coordinates.jacobian(region.names), points.x)
                else:
                    continue
                c = weights * region.evaluate(part.formula.diff(term), points.x)
                halved = tuple(order // 2 for order in term.orders)
                self.terms.append((term.field, halved, points, c * (np.sign(c.sum()) or 1)))
        self.plain = [(name, (0,) * region.d, self.inside, self.weights) for name in self.fields]

    def values(self, spectrum: Spectrum) -> Array:
        """The spectrum's functions at the points, as (k, n × fields)."""
        fields = [self._derivative(spectrum, *term[:3]) for term in self.plain]
        return np.stack(fields, axis=2).reshape(len(spectrum.H), -1)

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


def _first(values: np.ndarray) -> np.ndarray:
    """The sign of each row's first large value. It is made 1, so a string's modes start upwards."""
    sizes = np.abs(values)
    large = sizes > sizes.max(axis=1, keepdims=True) / 2
    first = values[np.arange(len(values)), large.argmax(axis=1)]
    return np.asarray(first / np.abs(first))


def _phased(Y: Array, values: Array) -> Array:
    """Half as many rows, orthonormal as complex functions, each with a positive first value.

    The rows Y are orthonormal as pairs of real fields, and their span holds i·u with each u.
    """
    z = values.view(complex)
    turn = np.linalg.lstsq(values.T, (1j * z).view(float).T, rcond=None)[0].T  # i, on the rows
    left, rows = np.eye(len(Y)), []
    for _ in range((len(Y) + 1) // 2):
        norms = np.linalg.norm(left, axis=1)
        k = np.argmax(norms > norms.max() / 2)
        a, b = left[k] / norms[k], left[k] / norms[k] @ turn
        left -= np.outer(left @ a, a) + np.outer(left @ b, b)
        phase = _first((a @ z)[None])[0]
        rows.append(phase.real * a - phase.imag * b)
    return np.asarray(rows @ Y)


def _quadrature(mesh: Mesh) -> tuple[Points, Array]:
    """Points in the order of the coordinates, and their weights. A whole period needs more."""
    region = mesh.region
    density = np.where(region.periodic, np.pi / 2, 1)
    cells = [(cell.box, (density * cell.basis.widest + SPARE).astype(int)) for cell in mesh.by_cell]
    x, weights, *_ = rule(region, mesh.equations.edges, range(region.d), region.low[None], cells)
    order = np.lexsort(x.T[::-1])
    jacobian = region.evaluate(region.coordinates.jacobian(region.names), x[order])
    return Points(x[order]), weights.toarray()[0, order] * jacobian
