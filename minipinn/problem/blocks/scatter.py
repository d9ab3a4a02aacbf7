"""Scattered points wherever a residual holds, in any number of coordinates. It builds no grid.

Points are proposed in the box, and those outside the region are rejected. A ball fills only 2e-8
of its box in 20 dimensions, so where rejection fails, the points walk into the region instead.
"""

from collections.abc import Sequence

import numpy as np
import sympy

from minipinn.kernels import Array, Points
from minipinn.notation.functions import PythonFunction
from minipinn.notation.intervals import Interval, enclosure
from minipinn.notation.terms import coordinate
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.domain import ROUNDING, Domain
from minipinn.problem.residual import Residual

THIN = 0.01  # a set that fills less than this share of its box is reached by walking
BATCH = 1000  # the fewest proposals in a round, after the first
EMPTY_ROUNDS, MOST_ROUNDS = 3, 200  # to find a first point; and to find them all
WALKERS = 1000  # at most. For more points than that, their places are read several times.
STAGE, MIXING = 10, 6  # sweeps over the axes in a stage of a walk; and stages to spread out inside
PROGRESS = 0.8  # a walk is given up when a stage leaves more than this share of the excess
STATIONS = 16  # along a ray, at which to look for a change of sign


def dimension(region: Domain, residual: Residual) -> int:
    """Of the set on which the residual holds: 0 for a point, 1 for a curve, and so on."""
    return region.d - len(residual.at) - (residual.level is not None)


def scattered(region: Domain, residual: Residual, n: int, rng: np.random.Generator) -> Points:
    """n points at which the residual holds. There are fewer only if its set has no more.

    They are uniform inside the region and on a face. On a curved surface they are roughly so.
    """
    box = region.box
    for l, value in residual.at:
        box[:, l] = value
    if dimension(region, residual) <= 0:
        return on_grid(region, region.axes([BATCH] * region.d))(residual)

    x = np.empty((0, region.d))
    for done in range(MOST_ROUNDS):
        if len(x) >= n or (done == EMPTY_ROUNDS and not len(x)):
            break
        count = max(n, BATCH) if done else n
        if residual.level is None:
            new = _proposed(region, region.cuts, box, count, rng)
        else:
            new = _on_surface(region, residual.level, box, count, rng)
        new = new[region.contains(new)]
        x = np.concatenate([x, new[residual.covers(region, new)]])
    return Points(x[:n])


def _proposed(
    region: Domain, levels: Sequence[sympy.Expr], box: Array, n: int, rng: np.random.Generator
) -> Array:
    """About n points of the box, of which a fair share have every level function at most zero.

    They start as a Latin hypercube: evenly spaced along each axis, in a random order.
    """
    cells = rng.permuted(np.tile(np.arange(n), (region.d, 1)), axis=1).T
    x = box[0] + (box[1] - box[0]) * (cells + rng.random(region.d)) / n
    if np.mean(_excess(region, levels, x) == 0) >= THIN:
        return x
    if any(_never_negative(region, level, box) for level in levels):  # as on a face beside a ball
        return x

    x, before, first = x[:WALKERS], np.inf, np.median(_excess(region, levels, x))
    while (excess := float(np.median(_excess(region, levels, x)))) > 0:
        if not ROUNDING * first < excess < PROGRESS * before:  # the set seems to be empty
            return x
        x, before = _walked(region, levels, box, x, rng), excess
    stages = [x]
    for _ in range(MIXING + (n - 1) // WALKERS):
        stages.append(_walked(region, levels, box, stages[-1], rng))
    return np.concatenate(stages[MIXING:])


def _walked(
    region: Domain, levels: Sequence[sympy.Expr], box: Array, x: Array, rng: np.random.Generator
) -> Array:
    """The points x after a stage of a random walk, which refuses any step further outside.

    Once inside, that is the Metropolis algorithm, whose points become uniform in the set.
    """
    x, excess = np.array(x, order="F"), _excess(region, levels, x)
    for _ in range(STAGE):
        for l in np.flatnonzero(box[1] > box[0]):
            old, lengths = x[:, l].copy(), (box[1, l] - box[0, l]) * 0.01 ** rng.random(len(x))
            x[:, l] += lengths * rng.uniform(-1, 1, len(x))  # of every size, to suit any set
            new = _excess(region, levels, x)
            taken = (new <= excess) & (box[0, l] <= x[:, l]) & (x[:, l] <= box[1, l])
            x[:, l], excess = np.where(taken, x[:, l], old), np.where(taken, new, excess)
    return np.ascontiguousarray(x)


def _on_surface(
    region: Domain, level: sympy.Expr, box: Array, n: int, rng: np.random.Generator
) -> Array:
    """Points at which random rays first meet level = 0.

    The rays start on both sides, since few of those from outside a small hole would hit it.
    """
    others = [cut for cut in region.cuts if cut != level]
    starts = [_proposed(region, [side, *others], box, n, rng) for side in (level, -level)]
    start = rng.permutation(np.concatenate(starts))
    across = np.isin(np.arange(region.d), region.axes_of(level))
    direction = rng.normal(size=start.shape) * (box[1] - box[0]) * across
    with np.errstate(all="ignore"):
        to_walls = (np.where(direction > 0, box[1], box[0]) - start) / direction
    length = np.where(direction != 0, to_walls, np.inf).min(axis=1, keepdims=True)
    ray = direction * np.nan_to_num(length, posinf=0)

    side, end = np.sign(region.evaluate(level, start)), np.full_like(start, np.nan)
    for part in np.arange(STATIONS, 0, -1) / STATIONS:  # from the far end, so the nearest is kept
        station = np.clip(start + part * ray, *box)
        beyond = np.sign(region.evaluate(level, station)) != side
        end[beyond] = station[beyond]
    hit = ~np.isnan(end[:, 0])
    return region.bisected(level, start[hit], end[hit])


def _excess(region: Domain, levels: Sequence[sympy.Expr], x: Array) -> Array:
    """How far the level functions are above zero at the points x (n, d), as (n,)."""
    above = (np.maximum(region.evaluate(level, x), 0) for level in levels)
    return np.nan_to_num(sum(above, np.zeros(len(x))), nan=np.inf)


def _never_negative(region: Domain, level: sympy.Expr, box: Array) -> bool:
    """Does interval arithmetic show that level ≥ 0 throughout the box?"""
    if level.has(PythonFunction):
        return False
    sides = {coordinate(name): Interval(*box[:, l]) for l, name in enumerate(region.names)}
    with np.errstate(all="ignore"):
        return bool(enclosure(level)(sides).low >= 0)
