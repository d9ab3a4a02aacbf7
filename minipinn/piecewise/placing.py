"""Where the collocation points of one patch lie: inside it, on a face, on a curve or on a join.

Each method returns points (n, d), and quadrature weights (n,) that give a mean over them. Where a
curve cuts the patch those are crude, which is enough to stop a steady leak of flux.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft
import sympy

from minipinn.analysis.accuracy import CHECK_AXIS
from minipinn.kernels import Array, Points, tensor_product
from minipinn.notation.terms import Between, Place, opened
from minipinn.piecewise.basis import BALL, odd
from minipinn.piecewise.mesh import Mesh, Patch
from minipinn.problem.residual import Residual

# Points an axis for each feature: inside a patch, and on its edge. Points do not crowd towards a
# curve as they do towards a face, so a patch that a curve cuts needs more.
DENSITY = {"alone": (1.15, 1.5), "among others": (1.0, 1.0), "cut": (1.6, 3.0), "1-D": (2.0, 2.0)}
THIN = 0.4  # a piece that fills less of its frame than this gets a denser grid
ROWS_PER_FEATURE, SPARE_ROWS = 3, 20  # past two coordinates, a random part of a grid will do;
JOIN_ROWS_PER_FEATURE = 1.5  # on a join, a smaller part
ZOOMS, FILLED = 4, 0.8  # a grid is drawn again, so often, until its points fill this share of it
CHECK_MORE = 4 / 3  # the check has this many times the points of the fit, on each axis
LEAST_CHECKED = (9, 5)  # and at least those of this many features: up to 2-D, and beyond
THINNER = (12, 3)  # a lone patch's dense check, where each point has an integral: in 1-D, and more
MOST_POINTS = 20_000  # in one run

Placed = tuple[Array, Array]


@dataclass(frozen=True)
class Placer:
    """Those for `checking` include none of the fit's points."""

    mesh: Mesh
    checking: bool

    @property
    def alone(self) -> bool:
        return len(self.mesh.patches) == 1

    def on_plane(self, patch: Patch, residual: Residual, place: Place) -> Placed:
        """Where the coordinates in `place` are fixed: with none, that is all of the patch."""
        geometry, inside = self.mesh.geometry, residual.kind == "equation"

        def keep(x: Array) -> np.ndarray:
            return geometry.holds(patch.piece, x) & residual.covers(self.mesh.region, x)

        x, quadrature = self._placed([patch], dict(place), keep, inside)
        if inside and patch.is_cut and not self.alone:  # add points beside its curves
            axes = [axis for axis, _ in self._axes([patch], patch.frame, {}, inside)]
            for curve, side in zip(geometry.curves, patch.piece.sides, strict=True):
                beside = geometry.astride(curve, geometry.region.crossings(curve, axes))[int(side)]
                x = np.concatenate([x, beside[keep(beside)]])
        return x, np.pad(quadrature, (0, len(x) - len(quadrature)))

    def on_curve(self, patch: Patch, residual: Residual, curve: sympy.Expr) -> Placed:
        geometry = self.mesh.geometry

        def keep(x: Array) -> np.ndarray:
            near, far, _ = geometry.astride(curve, x)
            held = geometry.holds(patch.piece, near) | geometry.holds(patch.piece, far)
            return held & residual.covers(self.mesh.region, x)

        return self._placed([patch], dict(residual.at), keep, curve=curve)

    def on_face(self, patch: Patch, other: Patch, l: int) -> Placed:
        """The join with a patch just above it on axis l."""
        geometry = self.mesh.geometry
        nudge = geometry.nudge * (np.arange(geometry.region.d) == l)

        def keep(x: Array) -> np.ndarray:
            far = Points(x).moved({l: other.frame[0, l]}).x
            return geometry.holds(patch.piece, x - nudge) & geometry.holds(other.piece, far + nudge)

        return self._placed([patch, other], {l: patch.frame[1, l]}, keep)

    def on_interface(self, patch: Patch, other: Patch, curve: sympy.Expr) -> Placed:
        """The join with a patch of the same cell, on the curve's positive side."""
        geometry = self.mesh.geometry

        def keep(x: Array) -> np.ndarray:
            near, far, _ = geometry.astride(curve, x)
            return geometry.holds(patch.piece, near) & geometry.holds(other.piece, far)

        return self._placed([patch, other], {}, keep, curve=curve)

    def _placed(
        self,
        patches: Sequence[Patch],
        fixed: dict[int, float],
        keep: Callable[[Array], np.ndarray],
        inside: bool = False,
        curve: sympy.Expr | None = None,
    ) -> Placed:
        """The points of a grid that pass `keep`; or those where its lines cross a curve.

        The grid spans what the frames of the one or two patches share, and has some axes `fixed`.
        A short edge would get few of its points, so it is drawn again around those that it has.
        """
        region, box = self.mesh.region, np.clip(patches[0].frame, *patches[-1].frame)
        free = [l for l in range(region.d) if l not in fixed]
        for _ in range(1 if inside or self.alone else ZOOMS):
            axes, weights = zip(*self._axes(patches, box, fixed, inside), strict=True)
            x = tensor_product(axes) if curve is None else self._crossings(curve, axes, box, free)
            kept = keep(x)
            is_whole_grid = curve is None and bool(kept.all())
            if is_whole_grid or not kept.any():
                break
            last, box = box, _tightened(box, axes, x[kept])
            if (np.ptp(box, axis=0) > FILLED * np.ptp(last, axis=0))[free].any():
                break
        x = x[kept]
        if curve is None:
            quadrature = functools.reduce(np.multiply.outer, weights).ravel()[kept]
        else:
            quadrature = _along_curve(x)

        most = self._most(patches, free, inside, curve is not None, is_whole_grid)
        if len(x) > most:  # the same choice for the same grid, so that its factors can be reused
            rng = np.random.default_rng([len(x), *fixed])
            chosen = rng.choice(len(x), int(most), replace=False)
            x, quadrature = x[chosen], quadrature[chosen]
        return x, quadrature / (quadrature.sum() or 1)

    def _crossings(
        self, curve: sympy.Expr, axes: Sequence[Array], box: Array, free: list[int]
    ) -> Array:
        """A curve may pass between the grid and a face, so the lines run on to the faces."""
        extended = set(free) & set(self.mesh.region.axes_of(curve))
        lines = [np.union1d(x, box[:, l]) if l in extended else x for l, x in enumerate(axes)]
        return self.mesh.region.crossings(curve, lines)

    def _most(
        self, patches: Sequence[Patch], free: list[int], inside: bool, curved: bool, whole: bool
    ) -> float:
        """How many points to keep. Past two coordinates, a grid has far more than the features."""
        basis, is_join = patches[0].basis, len(patches) > 1
        if self.checking:
            return MOST_POINTS
        if inside and basis.is_complex:
            return ROWS_PER_FEATURE * len(basis.w)
        if self.mesh.region.d <= 2 or (whole and not self.alone):  # a patch's whole grid is sparse
            return MOST_POINTS
        sizes = np.sort((basis.lattice if inside else basis.widest)[free])
        if is_join and curved:  # it has one dimension less
            sizes = sizes[1:]
        rows = JOIN_ROWS_PER_FEATURE if is_join else ROWS_PER_FEATURE
        return rows * BALL[len(sizes)] * np.prod(sizes + 1.0) + SPARE_ROWS

    def _axes(
        self, patches: Sequence[Patch], box: Array, fixed: dict[int, float], inside: bool
    ) -> Iterator[Placed]:
        """Points and weights on each axis of the box."""
        basis, d = patches[0].basis, box.shape[1]
        # The equation does not see the features on the zero set, unless it must pair their parts.
        inside = inside and not basis.is_complex
        n = np.max([p.basis.lattice if inside else p.basis.widest for p in patches], axis=0)
        if self.checking and not self.alone:
            n = np.maximum(n, LEAST_CHECKED[d > 2])
        counts = self._to_fit(patches, n, inside, bool(fixed))
        if self.checking:  # an even number, so that no point is one of the fit's
            least = CHECK_AXIS[d] * 2 // 3 if self.alone else 0
            if any(opened(f).has(Between) for f in self.mesh.equations.formulas):
                least //= THINNER[d > 1]
            counts = np.maximum(CHECK_MORE * counts, least).astype(int)
            counts += counts % 2
        for l, (count, T) in enumerate(zip(counts, basis.extension(n), strict=True)):
            if l in fixed:
                yield np.array([fixed[l]]), np.ones(1)
            else:
                s, weights = _rule(int(count), float(T))
                yield box[0, l] + (box[1, l] - box[0, l]) * s, weights

    def _to_fit(
        self, patches: Sequence[Patch], n: np.ndarray, inside: bool, on_a_plane: bool
    ) -> np.ndarray:
        """The odd number of points (d,) on each axis, for n (d,) features."""
        d, on_zero_set = len(n), patches[0].basis.on_zero_set
        is_cut, is_join = any(patch.is_cut for patch in patches), len(patches) > 1
        if is_join and not on_zero_set and (not is_cut or d > 2):
            return n  # a join's rows are the dearest, and this many fix the values on it
        kind = "1-D" if d == 1 else "cut" if is_cut else "alone" if self.alone else "among others"
        density, on_edge = DENSITY[kind]
        if inside:
            density *= max(1, THIN / patches[0].piece.fill) ** (1 / d)
        elif self.alone or (on_zero_set and not on_a_plane):
            density = on_edge
        return odd(np.ceil(density * n) + 2)


def _along_curve(x: Array) -> Array:
    """Trapezoid weights for points on a short arc; none for a surface or a closed curve."""
    weights = np.zeros(len(x))
    if x.shape[1] == 2 and len(x) > 1:
        order = np.argsort(x[:, np.argmax(np.ptp(x, axis=0))])
        gaps = np.linalg.norm(np.diff(x[order], axis=0), axis=1)
        if gaps.sum() < 2 * np.linalg.norm(np.ptp(x, axis=0)):
            weights[order] = np.r_[gaps, 0] + np.r_[0, gaps]
    return weights


def _tightened(box: Array, axes: Sequence[Array], x: Array) -> Array:
    """The box (2, d), shrunk to the nearest lines of the grid around the points x (n, d)."""
    box = box.copy()
    for l, lines in enumerate(axes):
        box[0, l] = np.max(lines, where=lines < x[:, l].min(), initial=box[0, l])
        box[1, l] = np.min(lines, where=lines > x[:, l].max(), initial=box[1, l])
    return box


@functools.lru_cache(maxsize=512)
def _rule(count: int, T: float) -> tuple[Array, Array]:
    """Points in (0, 1), and quadrature weights that sum to one.

    They crowd towards the ends as Chebyshev's do, but less so as T nears one, where they are evenly
    spaced. None lies on an end, where coefficients such as 1/r are often infinite. The weights are
    Fejér's, times the slope of that mapping.
    """
    angles, limit = np.pi * (np.arange(count)[::-1] + 0.5) / count, np.pi / (2 * T)
    if T == 1:
        return (np.arange(count) + 0.5) / count, np.full(count, 1 / count)
    integrals = np.zeros(count)  # of the Chebyshev polynomials
    integrals[::2] = 1 / (1 - np.arange(0, count, 2) ** 2.0)
    fejer = scipy.fft.idct(integrals)
    sines = np.sin(limit) * np.cos(angles)
    weights = fejer / np.sqrt(1 - sines**2)
    return (1 + np.arcsin(sines) / limit) / 2, weights / weights.sum()
