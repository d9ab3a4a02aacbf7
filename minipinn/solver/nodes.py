"""The collocation points of `solve`: one set to fit on, and another to check on."""

import numpy as np

from minipinn.kernels import Array, Points
from minipinn.problem.collocation import Placer, on_grid
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual
from minipinn.solution.accuracy import CHECK_AXIS
from minipinn.solver.basis import Basis

BALL = (1, 1, 0.79, 0.52, 0.31)  # the share of a cube that its ball fills, by dimension


def for_fitting(window: Domain, basis: Basis, rng: np.random.Generator) -> Placer:
    """An odd number of points on each axis. In 3-D and 4-D, a random part of the grid will do."""

    def place(residual: Residual) -> Points:
        n, counts = _counts(window, basis, residual)
        free = np.delete(n, [l for l, _ in residual.at])
        most = 3 * BALL[len(free)] * np.prod(free + 1.0) + 20 if window.d > 2 else np.inf
        return _thinned(_grid(window, basis, n, counts | 1, residual), most, rng)

    return place


def for_checking(window: Domain, basis: Basis, rng: np.random.Generator) -> Placer:
    """More points, and an even number on each axis, so that none was used in the fit."""

    def place(residual: Residual) -> Points:
        n, counts = _counts(window, basis, residual)
        counts = np.maximum(counts * 4 // 3, CHECK_AXIS[window.d] * 2 // 3)
        return _thinned(_grid(window, basis, n, counts + counts % 2, residual), 20_000, rng)

    return place


def _counts(window: Domain, basis: Basis, residual: Residual) -> tuple[np.ndarray, np.ndarray]:
    """The features and the points on each axis. The equation does not see those on the zero set."""
    inside = residual.kind == "equation"
    n = basis.lattice if inside else np.maximum(basis.lattice, basis.sizes)
    if window.cuts:  # these points do not crowd towards a curved edge, so take more
        density = 1.6 if inside else 3.0
    else:
        density = 2.0 if window.d == 1 else 1.15 if inside else 1.5
    return n, np.ceil(density * n).astype(int) + 2


def _grid(
    window: Domain, basis: Basis, n: np.ndarray, counts: np.ndarray, residual: Residual
) -> Points:
    """Points that crowd towards the ends as Chebyshev's do, but less so as T nears one.

    None lies on an end, where coefficients such as 1/r are often infinite.
    """
    axes: list[Array] = []
    for l, (count, T) in enumerate(zip(counts, basis.extension(n), strict=True)):
        s, angle = (2 * np.arange(count) + 1) / count - 1, np.pi / (2 * T)
        if not window.periodic[l]:
            s = np.arcsin(np.sin(angle) * np.sin(np.pi / 2 * s)) / angle
        axes.append(window.low[l] + window.lengths[l] * (1 + s) / 2)
    return on_grid(window, axes)(residual)


def _thinned(points: Points, most: float, rng: np.random.Generator) -> Points:
    return Points(rng.choice(points.x, int(most), replace=False)) if len(points) > most else points
