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
from minipinn.notation.terms import Place
from minipinn.piecewise.basis import BALL
from minipinn.piecewise.mesh import Mesh, Patch
from minipinn.problem.residual import Residual

# Points an axis for each feature: inside a patch, and on its edge. Points do not crowd towards a
# curve as they do towards a face, so a patch that a curve cuts needs more.
DENSITY = {"alone": (1.15, 1.5), "among others": (1.0, 1.0), "cut": (1.6, 3.0), "1-D": (2.0, 2.0)}
THIN = 0.4  # a piece that fills less of its frame than this gets a denser grid
ROWS_PER_FEATURE = (3, 1.5)  # past two coordinates, a random part of a grid will do; less on a join
ZOOMS, FILLED = 4, 0.8  # a grid is drawn again, so often, until its points fill this share of it
CHECK_MORE = 4 / 3  # the check has this many times the points of the fit, on each axis
LEAST_CHECKED = (9, 5)  # and at least those of this many features: up to 2-D, and beyond
MOST_CHECKED = 20_000  # points in one run

Placed = tuple[Array, Array]


@dataclass(frozen=True)
class Placer:
    """Those for `checking` include none of the fit's points."""

    mesh: Mesh
    checking: bool

    def on_plane(self, patch: Patch, residual: Residual, place: Place) -> Placed:
        """Where the coordinates in `place` are fixed: with none, that is all of the patch."""
        geometry, inside = self.mesh.geometry, residual.kind == "equation"

        def keep(x: Array) -> np.ndarray:
            return geometry.holds(patch.piece, x) & residual.covers(self.mesh.region, x)

        x, quadrature = self._placed([patch], patch.frame, dict(place), keep, inside)
        if inside and patch.is_cut and len(self.mesh.patches) > 1:  # add points beside its curves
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

        return self._placed([patch], patch.frame, dict(residual.at), keep, curve=curve)

    def on_face(self, patch: Patch, other: Patch, l: int) -> Placed:
        """The join with a patch just above it on axis l."""
        geometry = self.mesh.geometry
        nudge = geometry.nudge * (np.arange(geometry.region.d) == l)

        def keep(x: Array) -> np.ndarray:
            far = Points(x).moved({l: other.frame[0, l]}).x
            return geometry.holds(patch.piece, x - nudge) & geometry.holds(other.piece, far + nudge)

        face = np.clip(patch.frame, *other.frame)
        return self._placed([patch, other], face, {l: patch.frame[1, l]}, keep)

    def on_interface(self, patch: Patch, other: Patch, curve: sympy.Expr) -> Placed:
        """The join with a patch of the same cell, on the curve's positive side."""
        geometry = self.mesh.geometry

        def keep(x: Array) -> np.ndarray:
            near, far, _ = geometry.astride(curve, x)
            return geometry.holds(patch.piece, near) & geometry.holds(other.piece, far)

        return self._placed(
            [patch, other], np.clip(patch.frame, *other.frame), {}, keep, curve=curve
        )

    def _placed(
        self,
        patches: Sequence[Patch],
        box: Array,
        fixed: dict[int, float],
        keep: Callable[[Array], np.ndarray],
        inside: bool = False,
        curve: sympy.Expr | None = None,
    ) -> Placed:
        """The points of a grid in `box`, or where its lines cross a curve, that pass `keep`.

        A short edge would get few of them, so the grid is drawn again around those that it has.
        """
        region, alone = self.mesh.region, len(self.mesh.patches) == 1
        free = [l for l in range(region.d) if l not in fixed]
        for _ in range(1 if inside or alone else ZOOMS):
            axes, weights = zip(*self._axes(patches, box, fixed, inside), strict=True)
            if curve is None:
                x = tensor_product(axes)
                if whole := bool((kept := keep(x)).all()):
                    break
            lines = [np.union1d(x, box[:, l]) if l in free else x for l, x in enumerate(axes)]
            if curve is not None:
                crossed = region.axes_of(curve)
                x = region.crossings(
                    curve, [(lines if l in crossed else axes)[l] for l in range(region.d)]
                )
                whole, kept = False, keep(x)
            if not kept.any():
                break
            last, box = box, box.copy()
            for l in free:  # out to the next line of the grid
                box[0, l] = np.max(lines[l], where=lines[l] < x[kept, l].min(), initial=last[0, l])
                box[1, l] = np.min(lines[l], where=lines[l] > x[kept, l].max(), initial=last[1, l])
            if (np.ptp(box, axis=0) > FILLED * np.ptp(last, axis=0))[free].any():
                break
        x = x[kept]
        quadrature = (
            functools.reduce(np.multiply.outer, weights).ravel()[kept]
            if curve is None
            else _along_curve(x)
        )

        most: float = MOST_CHECKED
        if not self.checking and region.d > 2 and (alone or not whole):
            basis, on_interface = patches[0].basis, curve is not None and len(patches) > 1
            sizes = np.sort((basis.lattice if inside else basis.widest)[free])[int(on_interface) :]
            rows = ROWS_PER_FEATURE[len(patches) > 1]
            most = rows * BALL[len(sizes)] * np.prod(sizes + 1.0) + 20
        if inside and not self.checking and patches[0].basis.is_complex:
            most = ROWS_PER_FEATURE[0] * len(patches[0].basis.w)
        if len(x) > most:  # the same choice for the same grid, so that its factors can be reused
            chosen = np.random.default_rng([len(x), *fixed]).choice(
                len(x), int(most), replace=False
            )
            x, quadrature = x[chosen], quadrature[chosen]
        return x, quadrature / (quadrature.sum() or 1)

    def _axes(
        self, patches: Sequence[Patch], box: Array, fixed: dict[int, float], inside: bool
    ) -> Iterator[Placed]:
        """Points and weights on each axis: an odd number to fit, and an even number to check."""
        basis, d, alone = patches[0].basis, box.shape[1], len(self.mesh.patches) == 1
        # The equation does not see the features on the zero set, unless it must pair their parts.
        inside = inside and not basis.is_complex
        n = np.max([p.basis.lattice if inside else p.basis.widest for p in patches], axis=0)
        if self.checking and not alone:
            n = np.maximum(n, LEAST_CHECKED[d > 2])
        is_cut = any(patch.is_cut for patch in patches)
        kind = "1-D" if d == 1 else "cut" if is_cut else "alone" if alone else "among others"
        density = DENSITY[kind][not inside and (alone or (basis.on_zero_set and not fixed))]
        if inside:
            density *= max(1, THIN / patches[0].piece.fill) ** (1 / d)
        counts = np.ceil(density * n).astype(int) + 2 | 1
        if len(patches) > 1 and not basis.on_zero_set and (not is_cut or d > 2):
            counts = n  # a join's rows are the dearest, and this many fix the values on it
        if self.checking:
            counts = np.maximum(CHECK_MORE * counts, alone * CHECK_AXIS[d] * 2 // 3).astype(int)
            counts += counts % 2
        for l, (count, T) in enumerate(zip(counts, basis.extension(n), strict=True)):
            if l in fixed:
                yield np.array([fixed[l]]), np.ones(1)
            else:
                s, weights = _rule(int(count), float(T))
                yield box[0, l] + (box[1, l] - box[0, l]) * s, weights


def _along_curve(x: Array) -> Array:
    """Trapezoid weights for points on a short arc; none for a surface or a closed curve."""
    weights = np.zeros(len(x))
    if x.shape[1] == 2 and len(x) > 1:
        order = np.argsort(x[:, np.argmax(np.ptp(x, axis=0))])
        gaps = np.linalg.norm(np.diff(x[order], axis=0), axis=1)
        if gaps.sum() < 2 * np.linalg.norm(np.ptp(x, axis=0)):
            weights[order] = np.r_[gaps, 0] + np.r_[0, gaps]
    return weights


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
