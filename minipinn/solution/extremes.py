"""The largest value of a field: sample every patch, then climb from the best of each district."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minipinn.kernels import Array, tensor_product
from minipinn.problem.domain import Domain

SAMPLES, IN_A_PATCH = 20_000, 200
DISTRICTS, CLIMBERS = 10, 12  # an axis; and how many of them are searched further
ROUNDS, TRIALS = 60, 16  # of random steps, for each climber and axis
SMALLEST = 1e-12  # a climb ends with steps below this share of the box


def largest(f: Callable[[Array], Array], region: Domain, axes: list[int], boxes: Array) -> float:
    """Of f, from points (n, d) to values (n,). It varies along `axes`, and is smooth in `boxes`."""
    rng, along = np.random.default_rng(0), np.isin(np.arange(region.d), axes)

    def heights(x: Array) -> tuple[Array, Array]:
        """A point that has left the region is first moved back onto its edge."""
        x, cuts = (
            np.clip(x, *region.box),
            [c for c in region.cuts if along[region.axes_of(c)].all()],
        )
        for cut in cuts * 6:  # Newton's method
            out = np.flatnonzero((level := region.evaluate(cut, x)) > 0)
            slope = region.gradient(cut, x[out])
            step = slope * (level[out] / (slope**2).sum(axis=1))[:, None]
            x[out] = np.clip(x[out] - np.nan_to_num(step), *region.box)
        inside = replace(region, cuts=tuple(cuts)).contains(x)
        return x, np.where(inside, np.nan_to_num(f(x), nan=-np.inf, posinf=np.inf), -np.inf)

    def spread(box: Array, n: int) -> Array:
        """A grid with the box's faces, or in many coordinates random points."""
        if (count := int(n ** (1 / len(axes))) | 1) < 3:
            return np.where(along, rng.uniform(box[0], box[1], (n, region.d)), region.somewhere)
        lines = np.where(along, np.linspace(box[0], box[1], count), region.somewhere).T
        return tensor_product([np.unique(line) for line in lines])

    with np.errstate(all="ignore"):
        everywhere = [spread(region.box, SAMPLES // (10 if len(axes) == 1 else 1))]
        x, y = heights(np.concatenate(everywhere + [spread(box, IN_A_PATCH) for box in boxes]))
        order = np.argsort(-y)
        districts = (DISTRICTS * (x[order] - region.low) / region.lengths).astype(int)
        chosen = order[np.sort(np.unique(districts, axis=0, return_index=True)[1])[:CLIMBERS]]
        x, y, each = x[chosen], y[chosen], np.arange(len(chosen))
        reach = np.full(len(x), 1 / DISTRICTS)
        for _ in range(ROUNDS):
            shape = len(x), TRIALS * len(axes)
            lengths = reach[:, None] * 0.01 ** rng.random(shape)
            steps = (
                lengths[..., None] * rng.normal(size=(*shape, region.d)) * along * region.lengths
            )
            trials, values = heights((x[:, None] + steps).reshape(-1, region.d))
            best = values.reshape(shape).argmax(axis=1) + shape[1] * each
            rose = values[best] > y
            x[rose], y[rose] = trials[best[rose]], values[best[rose]]
            reach = np.where(rose, np.minimum(10 * lengths.ravel()[best], 2 * reach), reach / 5)
            if reach.max() < SMALLEST:
                break
    return float(y.max()) if y.max() > -np.finfo(float).max else np.nan
