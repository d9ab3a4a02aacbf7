"""The collocation points of a run: those of the equation, and those of each condition."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from minipinn.checks import check_memory, whole_number
from minipinn.kernels import GRID_LIMIT, Array, Points
from minipinn.problem.blocks import own_points, resolution
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.collocation import collocate, on_grid
from minipinn.problem.blocks.scatter import dimension, scattered
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

PointCount = int | tuple[int, ...]  # scattered points, or the shape of a grid

DEFAULT_AXIS = {1: 100, 2: 100, 3: 30, 4: 12}  # points an axis, by the number of coordinates
DEFAULT_SCATTERED = 10_000  # points in all, with more coordinates than that

# These come from experiment.
RESOLVED = 1e-4  # by default a condition's points interpolate its data to this relative error,
MOST = 2048  # unless that takes more than this many
UNRESOLVED = 1e-2  # a user's count that misses the data by more than this gets a warning
SHARE = 1 / 4  # beside n scattered points, the conditions together get this share of n,
FEWEST, PER_AXIS = 16, 256  # but each at least so many, and at most so many for each dimension


@dataclass(frozen=True, eq=False)
class Sampling:
    """Where the residuals are asked to vanish. A Solution keeps it, to continue there."""

    points: PointCount | Array  # a number, the shape of a grid, or the user's own (n, d)
    condition_points: int | None = None
    seed: int = 0
    redrawn: Array | None = None  # (n, d): the equation's points, once resampling has moved them

    @classmethod
    def asked(
        cls, region: Domain, points: Any, condition_points: Any, seed: int, earlier: Mapping
    ) -> "Sampling":
        """From the arguments of `train`. Those left out are as in the `earlier` run, if any."""
        if condition_points is not None:
            condition_points = whole_number("condition_points", condition_points)
        if not earlier:
            return cls(check_points(points, region), condition_points, seed)
        saved = earlier["points"]
        old = cls(
            tuple(saved) if isinstance(saved, list) else saved,
            earlier["condition_points"],
            seed or earlier["seed"],
            earlier["redrawn"],
        )
        if points is not None and not np.array_equal(
            new := check_points(points, region), old.points
        ):
            return cls(new, condition_points or old.condition_points, seed)
        if isinstance(old.points, np.ndarray) and old.points.shape[1] == region.d:
            own_points.require_inside(old.points, region)
        if old.redrawn is not None and not own_points.all_inside(old.redrawn, region):
            old = replace(old, redrawn=None)
        return replace(old, condition_points=condition_points or old.condition_points)

    @property
    def count(self) -> int:
        """Of the equation's points. A grid's is before any are cut away by `where`."""
        if isinstance(self.points, tuple):
            return math.prod(self.points)
        return self.points if isinstance(self.points, int) else len(self.points)

    def per_axis(self, d: int) -> tuple[float, ...]:
        """The shape of the grid, or of one with as many points."""
        return (
            self.points if isinstance(self.points, tuple) else (max(2, self.count ** (1 / d)),) * d
        )

    def blocks(self, equations: Equations) -> list[FormulaBlock]:
        """Each residual at its points. Those at one place share them, which saves evaluations."""
        region, rng = equations.region, np.random.default_rng([self.seed, 1])
        counts = self._counts(equations)
        found: dict[Any, Points] = {}

        def place(residual: Residual) -> Points:
            if (key := _place(residual)) not in found:
                # Draw even if they were redrawn, so that the later draws are as before.
                found[key] = self._draw(region, residual, counts.get(key), rng)
                if residual.kind == "equation" and self.redrawn is not None:
                    found[key] = Points(self.redrawn)
            return found[key]

        return collocate(equations, place, merge=True)

    def _draw(
        self, region: Domain, residual: Residual, count: int | None, rng: np.random.Generator
    ) -> Points:
        """The points of one residual. A condition may have a `count` of its own."""
        if count is not None:
            return _on_condition(region, residual, count, rng)
        if isinstance(self.points, tuple):
            return on_grid(region, region.axes(self.points))(residual)
        if residual.kind != "equation":
            return scattered(region, residual, FEWEST, rng)
        if isinstance(self.points, np.ndarray):
            return Points(own_points.in_window(self.points, region))
        return scattered(region, residual, self.points, rng)

    def shortage(self, equations: Equations) -> str:
        """A warning if the user's count does not resolve the data of some condition."""
        if not self.condition_points:
            return ""
        conditions = _conditions(equations)
        needs = resolution.needed(equations, conditions, UNRESOLVED)
        totals = [
            resolution.in_all(equations, *pair) for pair in zip(conditions, needs, strict=False)
        ]
        if min(max(totals, default=0), MOST) <= self.condition_points:
            return ""
        return (
            f"condition_points={self.condition_points} is too few to resolve the data of "
            f"{conditions[np.argmax(totals)].text!r}, so the network cannot know them between the "
            f"points. Use at least {min(max(totals), MOST)}, or leave condition_points out."
        )

    def _counts(self, equations: Equations) -> dict[Any, int]:
        """The number of points at each place, but for those where the equation's grid will do."""
        region, conditions = equations.region, _conditions(equations)
        if self.condition_points:
            floats = 20 * region.d * len(conditions) * self.condition_points
            check_memory(floats, f"condition_points={self.condition_points}", "Use fewer")
            return dict.fromkeys(map(_place, conditions), self.condition_points)

        counts: dict[Any, int] = {}
        if not isinstance(self.points, tuple):
            share = round(SHARE * self.count / max(1, len(set(map(_place, conditions)))))
            for r in conditions:
                counts[_place(r)] = max(FEWEST, min(share, PER_AXIS ** dimension(region, r)))
        for r, need in zip(
            conditions, resolution.needed(equations, conditions, RESOLVED), strict=False
        ):
            if isinstance(self.points, tuple) and (need <= self.points).all():
                continue
            total = min(resolution.in_all(equations, r, need), MOST)
            if isinstance(self.points, tuple):
                total = max(total, len(on_grid(region, region.axes(self.points))(r)))
            counts[_place(r)] = max(total, counts.get(_place(r), 0))
        return counts


def check_points(points: Any, region: Domain) -> PointCount | Array:
    """The argument `points` of train, as a Sampling holds it."""
    if isinstance(points, Mapping):
        return own_points.read(points, region)
    if isinstance(points, np.ndarray) and points.ndim > 0:
        example = ", ".join(f'"{name}": …' for name in region.names)
        raise ValueError(f"points must be a number, a tuple, or your own as in {{{example}}}.")
    if points is None:
        return DEFAULT_SCATTERED if region.d > GRID_LIMIT else (DEFAULT_AXIS[region.d],) * region.d
    if not isinstance(points, tuple | list):
        return whole_number("points", points)
    if region.d > GRID_LIMIT:
        raise ValueError(
            f"A grid has too many points in more than {GRID_LIMIT} coordinates. Give a number of "
            "scattered ones, as in points=3000."
        )
    if len(points) != region.d:
        raise ValueError(
            f"points needs one count for each of {', '.join(region.names)}; got {points}."
        )
    return tuple(whole_number("Each count in points", count, least=2) for count in points)


def _place(residual: Residual) -> Any:
    """A key that is equal for residuals which hold on the same set."""
    unless = tuple(other.text for other in residual.unless)
    return residual.kind == "equation", residual.at, residual.level, residual.part, unless


def _conditions(equations: Equations) -> list[Residual]:
    """Those that hold on a curve or more. `on boundary` has faces that `where` may cut away."""
    region, rng = equations.region, np.random.default_rng(0)
    conditions = [r for r in equations.residuals if r.kind != "equation" and r.x is None]
    return [r for r in conditions if dimension(region, r) > 0 and scattered(region, r, 100, rng)]


def _on_condition(region: Domain, residual: Residual, n: int, rng: np.random.Generator) -> Points:
    """n points. On a whole edge they are a grid, which has both ends and suits the kernels."""
    whole = residual.level is None and residual.part is None and not residual.unless
    if whole and not region.cuts and dimension(region, residual) == 1:
        return on_grid(region, region.axes([n] * region.d))(residual)
    return scattered(region, residual, n, rng)
