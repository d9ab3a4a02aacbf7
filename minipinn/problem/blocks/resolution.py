"""How many points resolve the data of a condition.

A network sees the data g only at the points, so it can do no better than to interpolate them.
Between samples a distance h apart, a cubic misses g by 3/128 of the fourth difference

    Δ⁴g = g(x) − 4g(x + h) + 6g(x + 2h) − 4g(x + 3h) + g(x + 4h)

The root mean square of that, over many x, gives the error for each spacing along each axis.
"""

import math
from collections.abc import Sequence

import numpy as np

from minipinn.kernels import GRID_LIMIT, Array, Points
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.scatter import dimension, scattered
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

COUNTS = np.round(2 ** np.arange(2.5, 10.1, 0.5))  # the points on an axis that are tried: 6 to 1024
STENCIL = 3 / 128 * np.array([1, -4, 6, -4, 1])
SAMPLES = 512  # of the x at which a difference is taken
FAINT = 0.01  # data count as at least this share of the largest, so that rounding needs no points


def needed(equations: Equations, conditions: Sequence[Residual], error: float) -> list[Array]:
    """For each condition, the points (d,) along each axis of the box for this relative error."""
    region, rng = equations.region, np.random.default_rng(0)
    if region.d > GRID_LIMIT:  # there, no affordable count resolves general data
        return []
    samples = [scattered(region, r, SAMPLES, rng).x for r in conditions]
    sizes = [_rms(_data(equations, r, x)) for r, x in zip(conditions, samples, strict=True)]
    result: list[Array] = []
    for residual, x, size in zip(conditions, samples, sizes, strict=True):
        counts = np.ones(region.d)
        varying = range(region.d) if residual.given else region.axes_of(residual.formula)
        for l in set(varying) - dict(residual.at).keys():
            misses = _misses(equations, residual, x, l)
            # No count resolves a jump. There it is enough to do nearly as well as the most would.
            allowed = max(error * max(size, FAINT * max(sizes)), 2 * misses[-1])
            counts[l] = COUNTS[np.flatnonzero(misses > allowed).max(initial=-1) + 1]
        result.append(counts)
    return result


def in_all(equations: Equations, condition: Residual, counts: Array) -> int:
    """About how many points lie on a condition's set, with these counts along the box's axes."""
    region = equations.region
    if condition.level is None:
        return math.ceil(counts.prod())
    x = scattered(region, condition, SAMPLES, np.random.default_rng(0)).x
    across = np.sort(counts * np.ptp(x, axis=0) / region.lengths).clip(1)
    return math.ceil(np.pi * across[-dimension(region, condition) :].prod())  # as for a sphere


def _misses(equations: Equations, residual: Residual, x: Array, l: int) -> Array:
    """The interpolation error along axis l, for each of the COUNTS."""
    region, offsets = equations.region, np.arange(len(STENCIL))[:, None]
    h = region.lengths[l] / (COUNTS[:, None, None] - 1) * (-1) ** np.arange(len(x))
    stencils = (x + (offsets * h)[..., None] * np.eye(region.d)[l]).reshape(-1, region.d)
    inside = (region.low[l] <= stencils[:, l]) & (stencils[:, l] <= region.high[l])
    inside[inside] = region.contains(stencils[inside])
    g = np.full(len(stencils), np.nan)
    g[inside] = _data(equations, residual, stencils[inside])
    return np.array(
        [_rms(STENCIL @ values) for values in g.reshape(len(COUNTS), len(STENCIL), len(x))]
    )


def _data(equations: Equations, residual: Residual, x: Array) -> Array:
    """What is left of the residual at the points x (n, d) when the fields are zero."""
    block = FormulaBlock(residual, Points(x), equations)
    with np.errstate(all="ignore"):
        return block.value(block.at_zero(equations.guesses)) + np.zeros(len(x))


def _rms(values: Array) -> float:
    """Over the values that are finite."""
    values = values[np.isfinite(values)]
    return math.hypot(*values) / math.sqrt(len(values) or 1)
