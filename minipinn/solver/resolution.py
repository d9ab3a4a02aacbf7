"""How finely each axis must be resolved, read from Chebyshev coefficients as Chebfun does.

A smooth function's coefficients fall off quickly, so the degree at which they become small says
how many features it needs. On a periodic axis, Fourier coefficients take their place.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.fft

from minipinn.fourier.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem.collocation import Block, on_grid
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem


def sample_axis(domain: Domain, l: int, count: int) -> Array:
    s = (np.arange(count) + 0.5) / count
    return domain.low[l] + domain.lengths[l] * (
        s if domain.periodic[l] else (1 - np.cos(np.pi * s)) / 2
    )


def tails(values: Array, periodic: bool) -> Array:
    """For values (lines, count) on `sample_axis`: the size of all beyond each degree."""
    values = values / (np.abs(values).max() or 1.0)
    coefficients = np.abs(scipy.fft.rfft(values) if periodic else scipy.fft.dct(values))
    return np.sqrt(np.cumsum((coefficients**2).sum(axis=0)[::-1])[::-1])


def data_sizes(problem: Problem, kinds: Sequence[str], accuracy: float) -> np.ndarray:
    """The features an axis needs for the sources of these kinds of residual; 0 if all are zero."""
    box = replace(problem.equations.region, cuts=())
    residuals = [r for r in problem.equations.residuals if r.kind in kinds and r.level is None]
    sizes = np.zeros(box.d, dtype=int)
    for l in range(box.d):
        count = 4096 if box.d == 1 else 1024
        axes = [sample_axis(box, k, count if k == l else 15 // (box.d - 1)) for k in range(box.d)]
        for residual in residuals:
            if l in dict(residual.at):
                continue
            points = on_grid(box, axes)(residual)
            zero = dict.fromkeys(
                [*terms_of(residual.formula), *map(coordinate, problem.infer)], np.float64(0)
            )
            source = evaluate(residual.formula, box.values(points.x) | zero, len(points))
            shape = [1 if k in dict(residual.at) else len(axis) for k, axis in enumerate(axes)]
            if np.isfinite(source).all() and source.any():
                tail = tails(
                    np.moveaxis(source.reshape(shape), l, -1).reshape(-1, count), box.periodic[l]
                )
                sizes[l] = max(sizes[l], (1 + box.periodic[l]) * np.sum(tail > accuracy * tail[0]))
    return sizes


def unresolved(
    series: Series,
    degrees: Array,
    domain: Domain,
    blocks: Sequence[Block],
    sizes: Array,
    rng: np.random.Generator,
) -> Array:
    """For each axis, the share of the fit in the top fifth of its degrees: large if it needs more.

    It is measured along lines through a few points of each block. `sizes` are the fields' sizes.
    Along an axis that `where` cuts, lines leave the region, so its share is NaN.
    """
    anchors = np.concatenate(
        [rng.choice(b.points.x, 12 if i == 0 else 2) for i, b in enumerate(blocks)]
    )
    identity = Operators.derivatives((0,) * domain.d)
    shares = np.full(domain.d, np.nan)
    for l, degree in enumerate(degrees):
        if any(cut.has(coordinate(domain.names[l])) for cut in domain.cuts):
            continue
        count = int(2.5 * degree) + 8
        x = np.repeat(anchors[:, None, :], count, axis=1)
        x[:, :, l] = sample_axis(domain, l, count)
        points = Points(x.reshape(-1, domain.d))
        values = np.array(
            [series.apply(f, identity, points) / (sizes[f] or 1) for f in range(len(series.a))]
        )
        tail = tails(values.reshape(-1, count), domain.periodic[l])
        shares[l] = tail[int(0.8 * degree)] / (tail[0] or 1.0)
    return shares
