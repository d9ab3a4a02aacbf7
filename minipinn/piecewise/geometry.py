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
CORNER_SURVEY = 9  # and the region for corners
MARGIN = 0.1  # a piece's frame exceeds its sampled points by this share, to hold what they miss
HOLE = 0.2  # a box is split if a curve spans less than this share of it,
TURN = 0.5  # and yet a component of its unit normal changes by this much
CLOSED = 1.2  # if two components change by this much, the curve is well over half closed
CORNER_STEPS = 8  # of Newton's method: enough where two curves cross, but not where they touch
SAME = 1e4  # corners are one if they are within this many rounding steps
SLIVER = 1e-7  # a piece thinner than this share of its box is left out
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
            levels = [level for f in equations.formulas for level in switches.levels(f, region)]
            planes = switches.surfaces(levels, region)[0]
        self.nudge = 10 * region.rounding  # (d,) a step that surely crosses an interface
        self.planes = switches.inner(planes, region)
        self.interfaces, self.curves = curves, [*curves, *characteristics]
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
        for curve, (x, _) in zip(self.interfaces, self.outlines, strict=True):
            if not len(x):
                signals = [sympy.Piecewise((1, side), (0, True)) for side in (curve > 0, curve < 0)]
                found += [Narrow(signal, 1.0, (), False, f"{curve} = 0") for signal in signals]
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
        planes = [coordinate(region.names[l]) - value for l, value in self.planes]
        pairs = list(itertools.combinations(self.interfaces, 2))
        pairs += itertools.product(self.interfaces, planes)
        for pair in pairs if region.d == 2 else ():
            x = self._onto(pair, _grid(region.box, CORNER_SURVEY), region.box, CORNER_STEPS)
            for point in x[region.contains(x)]:
                if not (np.abs(point - found) < SAME * region.rounding).all(axis=1).any():
                    found = np.vstack([found, point])
        return found

    def _onto(self, curves: Sequence[sympy.Expr], x: Array, box: Array, steps: int) -> Array:
        """The points that Newton's method reaches from x, on all these curves and in the box."""
        x = switches.onto(curves, self.region, x, box, range(self.region.d), steps)
        return x[~np.isnan(x[:, 0])]

    # Holes.

    @functools.cached_property
    def outlines(self) -> list[tuple[Array, Array]]:
        """Points (n, d) on each interface however small it is, and its unit normals there."""
        region, result = self.region, []
        for curve in self.interfaces:
            starts = _grid(region.box, SURVEY[region.d] + 1)
            x = self._onto([curve], starts, region.box, switches.STEPS)
            gradient = region.gradient(curve, x) * region.lengths
            result.append((x, gradient / np.linalg.norm(gradient, axis=1, keepdims=True)))
        return result

    def around_holes(self, box: Array, time: int | None) -> list[Array]:
        """The box, halved until it encircles no hole, and no curve bends in a small part of it."""
        sides, region = np.ptp(box, axis=0), self.region
        divisible = (sides > SAME * region.rounding) & (np.arange(region.d) != time)
        for x, normals in self.outlines:
            in_box = ((box[0] <= x) & (x <= box[1])).all(axis=1)
            wanted = divisible & self._too_long(sides, x[in_box], normals[in_box])
            if wanted.any():  # take the axis that is longest beside the curve
                l = int(np.argmax(np.where(wanted, sides / np.ptp(x, axis=0), 0)))
                halves = cut(box, l, box[:, l].mean())
                return [part for half in halves for part in self.around_holes(half, time)]
        return [box]

    def _too_long(self, sides: Array, x: Array, normals: Array) -> np.ndarray:
        """Which sides (d,) of a box are too long for the arc in it, with the points x (n, d)."""
        if not len(x) or (turns := np.ptp(normals, axis=0)).max() < TURN:
            return np.zeros(len(sides), dtype=bool)
        is_closed = np.sort(turns)[-2] > CLOSED
        is_encircled = is_closed and self.region.contains(x + MARGIN * (x - x.mean(axis=0))).all()
        is_small = np.ptp(x, axis=0) < HOLE * sides
        return (is_small | is_encircled) & (turns > 0)

    # The pieces of a box.

    def pieces(self, box: Array) -> list[Piece]:
        if not self.curves:
            piece = Piece(box, box.mean(axis=0), np.zeros(0, dtype=bool), 1.0)
            return [piece] if self.region.contains(piece.anchor[None]).item() else []
        x, on_grid = self._survey(box)
        inside, sides, found = self.region.contains(x), self.region.sides(self.curves, x), []
        for side in np.unique(sides[inside], axis=0):
            member = inside & (sides == side).all(axis=1)
            if member.all():
                found.append(Piece(box, box.mean(axis=0), side, 1.0))
            elif (np.ptp(x[member], axis=0) > SLIVER * np.ptp(box, axis=0)).all():
                found.append(_cut_piece(box, side, x, member, on_grid))
        return [piece for piece in found if piece.fill == 1 or self._has_room(piece)]

    def _has_room(self, piece: Piece) -> bool:
        """Where an edge runs through points of the survey, rounding can leave a piece beyond it."""
        region, steps = self.region, np.diag(self.nudge)
        x = piece.anchor + np.vstack([np.zeros(region.d), steps, -steps])
        around = [x + nudge for nudge in region.nudges]
        inside = np.all(
            [region.evaluate(cut, y) < 0 for cut in region.cuts for y in around], axis=0
        )
        return bool((inside & (region.sides(self.curves, x) == piece.sides).all(axis=1)).any())

    def _survey(self, box: Array) -> tuple[Array, int]:
        """Points in every piece of a box: first so many on a grid, then more beside its curves."""
        region, (low, high) = self.region, box
        inset = np.minimum(2 * self.nudge, (high - low) / 100)
        axes = list(np.linspace(low + inset, high - inset, SURVEY[region.d]).T)
        x = [tensor_product(axes)]
        crossed = {c: on for c in self.curves if len(on := region.crossings(c, axes))}
        for curve, on in crossed.items():
            x += self.astride(curve, on)[:2]
        # A small piece between several curves may lie between the lines of the grid.
        for pair in itertools.combinations(crossed, 2) if region.d == 2 else ():
            around = self._quadrants(pair, self._onto(pair, crossed[pair[0]], box, CORNER_STEPS))
            x.append(around[((low < around) & (around < high)).all(axis=1)])
        return np.concatenate(x), len(x[0])

    def _quadrants(self, pair: Sequence[sympy.Expr], x: Array) -> Array:
        """Four points around each of x (n, 2), where two curves cross: one on each side of both."""
        tangents = np.array([self.region.gradient(curve, x)[:, ::-1] * [-1, 1] for curve in pair])
        first, second = tangents / np.abs(tangents / self.nudge).max(axis=2, keepdims=True)
        return np.concatenate([x + 5 * (i * first + j * second) for i in (-1, 1) for j in (-1, 1)])


def _cut_piece(box: Array, sides: np.ndarray, x: Array, member: np.ndarray, on_grid: int) -> Piece:
    """The piece that holds x[member]. The first `on_grid` of x fill the box evenly."""
    first, last = x[member].min(axis=0), x[member].max(axis=0)
    frame = np.clip([first - MARGIN * (last - first), last + MARGIN * (last - first)], *box)
    fill = member[:on_grid].mean() / np.prod(np.ptp(frame, axis=0) / np.ptp(box, axis=0))
    deep = x[:on_grid][member[:on_grid]] if member[:on_grid].any() else x[member]
    anchor = deep[np.argmin(np.abs(deep - frame.mean(axis=0)).sum(axis=1))]
    return Piece(frame, anchor, sides, float(np.clip(fill, *FILLS)))


def _grid(box: Array, n: int) -> Array:
    return tensor_product(list(np.linspace(box[0], box[1], n).T))


def cut(box: Array, l: int, value: float) -> tuple[Array, Array]:
    lower, upper = box.copy(), box.copy()
    lower[1, l] = upper[0, l] = value
    return lower, upper
