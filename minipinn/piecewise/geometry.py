"""What the text shows of the solution's shape: planes, curves, corners and holes.

A plane becomes a face between boxes at once. A curve needs no fitted mesh: a box that it crosses
falls into one piece for each side, and none for a side that is outside the region.
"""

import copy
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.kernels import Array, tensor_product
from minipinn.notation.terms import coordinate, normal
from minipinn.piecewise.deltas import refuse_unsolvable_deltas
from minipinn.piecewise.joins import joins
from minipinn.piecewise.marching import Time, one_sided
from minipinn.problem import switches
from minipinn.problem.equations import Equations
from minipinn.problem.narrow import Narrow, features
from minipinn.problem.residual import Residual

SURVEY = {2: 17, 3: 9, 4: 7}  # points an axis with which a box is searched for curves
MARGIN = 0.1  # a piece's frame exceeds its sampled points by this share, to hold what they miss
HOLE = 0.2  # a box is split if a curve spans less than this share of it,
TURN = 0.5  # and yet a component of its unit normal changes by this much
CLOSED = 1.2  # if two components change by this much, the curve is well over half closed
PROJECTIONS = 40  # steps of Newton's method onto a curve; each halves the distance to a small hole
CORNER_STEPS = 8  # and onto the point where two curves meet
SAME = 1e4  # such points are one if they are within this many rounding steps
SLIVER = 1e-7  # a piece thinner than this share of its box is left out
ARRIVED = 1e-10  # a step this short, as a share of the box, means that it is on the curve
FILLS = (0.1, 0.99)  # the least and the most that a cut piece is taken to fill of its frame


class Piece(NamedTuple):
    """The part of a box that is in the region, on one side of every curve."""

    frame: Array  # (2, d): a box that just holds it
    anchor: Array  # (d,) a point in it
    sides: np.ndarray  # (curves,) of bool
    fill: float  # the share of its frame that it fills: exactly 1 if no curve crosses the box


class Geometry:
    """The planes and curves of a problem, found once.

    Every curve parts the patches on its two sides, even an edge of the region. Where edges meet at
    a re-entrant corner, they run on into the region and cut it into convex pieces.
    """

    def __init__(self, equations: Equations, characteristics: Sequence[sympy.Expr] = ()) -> None:
        refuse_unsolvable_deltas(equations)
        self.equations, self.characteristics = equations, characteristics
        region = self.region = equations.region
        planes, curves = equations.edges
        if characteristics:  # they take the place of the planes from the conditions
            own = [level for f in equations.formulas for level in switches.levels(f, region)]
            planes = switches.surfaces(own, region)[0]
        self.nudge = 10 * region.rounding  # (d,) a step that surely crosses an interface
        self.planes = switches.inner(planes, region)
        self.curves = [*curves, *characteristics]
        self._joins: dict[int | sympy.Expr, list[Residual]] = {}
        self.surfaces = {
            r.level: switches.surfaces([r.level], region)
            for r in equations.residuals
            if r.level is not None
        }

    def of(self, equations: Equations) -> "Geometry":
        """The same shapes, for equations that differ only slightly in their coefficients."""
        other = copy.copy(self)
        other.equations, other._joins = equations, {}
        return other

    @functools.cached_property
    def whole(self) -> bool:
        """Does the text show nothing to cut at, so that one patch may do?"""
        box = self.region.box
        if self.planes or len(self.around_holes(box, None)) > 1:
            return False
        return len(self.pieces(box)) < 2

    @functools.cached_property
    def narrow(self) -> list[Narrow]:
        """Narrow features, and the two sides of any curve too small for its outline to be found."""
        found = features(self.equations)
        for curve, (x, _) in zip(self.curves, self.outlines, strict=False):
            for side in (curve > 0, curve < 0) if not len(x) else ():
                signal = sympy.Piecewise((1, side), (0, True))
                found.append(Narrow(signal, 1.0, (), False, f"{curve} = 0"))
        return found

    @functools.cached_property
    def one_sided(self) -> list[Time]:
        """The axes that have all their conditions at one end, and some other axis beside them."""
        ways = [one_sided(self.equations, l) for l in range(self.region.d)]
        return [way for way in ways if way and self.region.d > 1]

    def joins(self, surface: int | sympy.Expr) -> list[Residual]:
        """The residuals on the faces across an axis, or on a curve."""
        if surface not in self._joins:
            if isinstance(surface, int):
                found = joins(self.equations, {surface: sympy.S.One})
            else:
                found = joins(self.equations, {l: normal(l) for l in self.region.axes_of(surface)})
            # Across a characteristic, the highest of the derivatives may jump.
            self._joins[surface] = found[:-1] if surface in self.characteristics else found
        return self._joins[surface]

    def holds(self, piece: Piece, x: Array) -> np.ndarray:
        """Which of the points x (n, d), all in its frame, belong to a piece."""
        if piece.fill == 1:
            return np.ones(len(x), dtype=bool)
        same = (self.region.sides(self.curves, x) == piece.sides).all(axis=1)
        return same & self.region.contains(x)

    def astride(self, curve: sympy.Expr, x: Array) -> tuple[Array, Array, Array]:
        """For points x on a curve: those just on its negative and positive side, and normals."""
        gradient = self.region.gradient(curve, x)
        normals = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
        nudge = self.nudge * np.sign(normals)
        return x - nudge, x + nudge, normals

    @functools.cached_property
    def corners(self) -> Array:
        """In two coordinates, the points (n, 2) where a curve meets another surface."""
        region, found = self.region, np.empty((0, self.region.d))
        curves = [curve for curve in self.curves if curve not in self.characteristics]
        planes = [coordinate(region.names[l]) - value for l, value in self.planes]
        pairs = [*itertools.combinations(curves, 2), *itertools.product(curves, planes)]
        for pair in pairs if region.d == 2 else ():
            starts = tensor_product(list(np.linspace(region.low, region.high, SURVEY[3]).T))
            x = self._meeting(pair, starts, region.box)[0]
            for point in x[region.contains(x)]:
                if not (np.abs(point - found) < SAME * region.rounding).all(axis=1).any():
                    found = np.vstack([found, point])
        return found

    def _meeting(self, pair: Sequence[sympy.Expr], x: Array, box: Array) -> tuple[Array, Array]:
        """Where two curves meet in a box, by Newton's method from the points x (n, 2).

        With those points come four around each, one on each side of both curves.
        """
        region = self.region
        for _ in range(CORNER_STEPS):
            (a, b), (c, d) = (region.gradient(level, x).T for level in pair)
            f, g = (region.evaluate(level, x) for level in pair)
            step = np.c_[d * f - b * g, a * g - c * f] / (a * d - b * c)[:, None]
            x = np.clip(x - step, *box)
        met = (np.abs(step) < region.rounding).all(axis=1)
        tangents = np.array([np.c_[-b, a], np.c_[-d, c]])[:, met]
        first, second = tangents / np.abs(tangents / self.nudge).max(axis=2, keepdims=True)
        around = [x[met] + 5 * (i * first + j * second) for i in (-1, 1) for j in (-1, 1)]
        return x[met], np.concatenate(around)

    def around_holes(self, box: Array, time: int | None) -> list[Array]:
        """The box, halved until it encircles no hole, and no curve bends in a small part of it."""
        sides, region = np.ptp(box, axis=0), self.region
        for x, normals in self.outlines:
            own = ((box[0] <= x) & (x <= box[1])).all(axis=1)
            if not own.any() or (turns := np.ptp(normals[own], axis=0)).max() < TURN:
                continue
            outside = x[own] + MARGIN * (x[own] - x[own].mean(axis=0))
            encircled = np.sort(turns)[-2] > CLOSED and region.contains(outside).all()
            small = (np.ptp(x[own], axis=0) < HOLE * sides) | encircled
            small &= (turns > 0) & (sides > SAME * region.rounding) & (np.arange(region.d) != time)
            if small.any():
                l = np.argmax(np.where(small, sides / np.ptp(x, axis=0), 0))
                halves = cut(box, int(l), box[:, l].mean())
                return [part for half in halves for part in self.around_holes(half, time)]
        return [box]

    @functools.cached_property
    def outlines(self) -> list[tuple[Array, Array]]:
        """Points (n, d) on each curve however small it is, and its normals there.

        Newton's method, x ← x − φ·∇φ/|∇φ|², carries the points of a grid onto the curve φ = 0.
        """
        region, result = self.region, []
        for curve in (c for c in self.curves if c not in self.characteristics):
            x = tensor_product(list(np.linspace(region.low, region.high, SURVEY[region.d] + 1).T))
            for _ in range(PROJECTIONS):
                gradient = region.gradient(curve, x) * region.lengths
                squares = (gradient**2).sum(axis=1, keepdims=True)
                step = region.evaluate(curve, x)[:, None] * gradient / squares
                x = np.clip(x - step * region.lengths, region.low, region.high)
                arrived = np.abs(step).max(axis=1) < ARRIVED
                if (arrived | np.isnan(x[:, 0])).all():
                    break
            result.append((x[arrived], (gradient / np.sqrt(squares))[arrived]))
        return result

    def pieces(self, box: Array) -> list[Piece]:
        region, (low, high) = self.region, box
        x, on_grid = self._survey(box)
        inside, sides, found = region.contains(x), region.sides(self.curves, x), []
        for side in np.unique(sides[inside], axis=0) if self.curves else sides[inside]:
            own = inside & (sides == side).all(axis=1)
            first, last = x[own].min(axis=0), x[own].max(axis=0)
            if own.all():
                found.append(Piece(box, box.mean(axis=0), side, 1.0))
            elif (last - first > SLIVER * (high - low)).all():
                margin = MARGIN * (last - first)
                frame = np.clip([first - margin, last + margin], low, high)
                share = own[:on_grid].mean() / np.prod(np.ptp(frame, axis=0) / (high - low))
                deep = x[:on_grid][own[:on_grid]] if own[:on_grid].any() else x[own]
                anchor = deep[np.argmin(np.abs(deep - frame.mean(axis=0)).sum(axis=1))]
                found.append(Piece(frame, anchor, side, float(np.clip(share, *FILLS))))
        return [piece for piece in found if piece.fill == 1 or self._has_room(piece)]

    def _has_room(self, piece: Piece) -> bool:
        """Where an edge runs through points of the survey, rounding can leave a piece beyond it."""
        region, steps = self.region, np.diag(self.nudge)
        x = piece.anchor + np.vstack([np.zeros(region.d), steps, -steps])
        inside = np.all([region.evaluate(cut, x) < 0 for cut in region.cuts], axis=0)
        return bool((inside & (region.sides(self.curves, x) == piece.sides).all(axis=1)).any())

    def _survey(self, box: Array) -> tuple[Array, int]:
        """Points in every piece of a box: first so many on a grid, then more beside its curves."""
        if not self.curves:
            return box.mean(axis=0, keepdims=True), 1
        region, (low, high) = self.region, box
        inset = np.minimum(2 * self.nudge, (high - low) / 100)
        axes = list(np.linspace(low + inset, high - inset, SURVEY[region.d]).T)
        x = [tensor_product(axes)]
        crossed = {c: on for c in self.curves if len(on := region.crossings(c, axes))}
        for curve, on in crossed.items():
            x += self.astride(curve, on)[:2]
        # A small piece between several curves may lie between the lines of the grid.
        for pair in itertools.combinations(crossed, 2) if region.d == 2 else ():
            _, around = self._meeting(pair, crossed[pair[0]], box)
            x.append(around[((low < around) & (around < high)).all(axis=1)])
        return np.concatenate(x), len(x[0])


def cut(box: Array, l: int, value: float) -> tuple[Array, Array]:
    lower, upper = box.copy(), box.copy()
    lower[1, l] = upper[0, l] = value
    return lower, upper
