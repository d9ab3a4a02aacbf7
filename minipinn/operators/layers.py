"""What the models share. Sample j of n lies at j/n along its axis, so grids of any size align."""

from typing import Any

import numpy as np

from minipinn.deep.model import Arrays
from minipinn.kernels import Array, tensor_product

Grid = tuple[int, ...]


class Architecture:
    """The description of an operator's layers, without values for its parameters."""

    def _for_grids(self, source: Grid, target: Grid) -> "Architecture":
        """The same model with its open settings filled in. It refuses grids that do not suit it."""
        return self

    def _floats(self, source: Grid, target: Grid, batch: int) -> int:
        """Roughly how many numbers the parameters and the layers of a mini-batch hold."""
        raise NotImplementedError

    def _initial(self, source: Grid, target: Grid, rng: np.random.Generator) -> Arrays:
        raise NotImplementedError

    def _apply(self, xp: Any, arrays: Arrays, a: Any, target: Grid) -> Any:
        """From a (samples, *source) to v (samples, *target)."""
        raise NotImplementedError


def dense(name: str, n_in: int, n_out: int, rng: np.random.Generator) -> Arrays:
    """The first parameters of `affine`."""
    return {f"W{name}": rng.normal(0, n_in**-0.5, (n_in, n_out)), f"b{name}": np.zeros(n_out)}


def affine(arrays: Arrays, name: str, h: Any) -> Any:
    """h·W + b: it mixes the channels, at each point alone."""
    return h @ arrays[f"W{name}"] + arrays[f"b{name}"]


def coordinates(grid: Grid) -> Array:
    """The points of the grid, scaled to [−1, 1), as (*grid, d)."""
    return tensor_product([2 * np.arange(n) / n - 1 for n in grid]).reshape(*grid, -1)


def resampled(xp: Any, h: Any, grid: Grid, periodic: bool) -> Any:
    """h (samples, *old grid, …) on another grid, by cubic interpolation along each axis."""
    for axis, m in enumerate(grid, start=1):
        if h.shape[axis] != m:
            matrix = xp.asarray(_cubic(h.shape[axis], m, periodic), dtype=h.dtype)
            h = xp.moveaxis(xp.tensordot(h, matrix, axes=(axis, 0)), -1, axis)
    return h


def _cubic(n: int, m: int, periodic: bool) -> Array:
    """(n, m): Keys's kernel. Towards a coarser grid it is widened, which removes aliases."""
    gap = np.arange(n)[:, None] / n - np.arange(m) / m
    s = min(n, m) * np.abs(gap - np.round(gap) if periodic else gap)
    kernel = np.where(s < 1, (1.5 * s - 2.5) * s**2 + 1, -0.5 * (s - 1) * (s - 2) ** 2 * (s < 2))
    if not periodic:  # hold the last sample: beyond it there is nothing to interpolate towards
        kernel[:, gap[-1] < 0] = np.eye(n)[:, -1:]
    return kernel / kernel.sum(axis=0)
