"""Sets of points, and the extra structure that makes a tensor grid fast."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

TILE, MAX_HALF = 5, 60  # MP_TILE and MP_MAX_HALF in csrc/minipinn.h
GRID_LIMIT = 4  # coordinates in which a tensor grid is affordable; also MP_MAX_D, the C core's most


@dataclass(frozen=True)
class Lines:
    """Parallel lines of points centres[i] + (j − half + ½)·step, for 0 ≤ j < 2·half.

    Kernels fill a (lines, 2·half) table; `index` picks the wanted points out of it, flattened.
    """

    centres: Array  # (lines, d)
    step: Array  # (d,)
    half: int
    index: NDArray[np.intp]  # (n,)

    @property
    def offsets(self) -> Array:
        """From a line's centre to each of its points, as (2·half, d)."""
        return np.outer(np.arange(2 * self.half) - self.half + 0.5, self.step)


@dataclass(frozen=True)
class Points:
    """n points in d dimensions. If they lie on a uniform grid, `lines` covers them."""

    x: Array  # (n, d)
    lines: Lines | None = None

    def __len__(self) -> int:
        return len(self.x)

    def select(self, keep: NDArray[np.bool_]) -> "Points":
        return Points(
            self.x[keep], self.lines and replace(self.lines, index=self.lines.index[keep])
        )

    def moved(self, to: Mapping[int, float]) -> "Points":
        """The same points with coordinate l set to to[l]. They must not vary along those axes."""

        def move(x: Array) -> Array:
            x = x.copy()
            x[:, list(to)] = list(to.values())
            return x

        return Points(
            move(self.x), self.lines and replace(self.lines, centres=move(self.lines.centres))
        )


def tensor_product(axes: Sequence[Array]) -> Array:
    """Every combination of the values on each axis, as (n, d); the last axis varies fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def grid(axes: Sequence[Array]) -> Points:
    """The tensor product of the axes, with lines along the longest if that is evenly spaced."""
    x, shape = tensor_product(axes), [len(axis) for axis in axes]
    along = int(np.argmax(shape))
    axis, count = axes[along], shape[along]
    even, spacing = np.linspace(axis[0], axis[-1], count, retstep=True)
    if count < TILE or np.abs(axis - even).max() > 4 * np.spacing(np.abs(axis).max()):
        return Points(x)

    # Cut the axis into pieces: short enough for the kernels' tables, and enough to fill a tile.
    pieces = max(math.ceil(count / (2 * MAX_HALF)), math.ceil(TILE * count / len(x)))
    half = TILE * math.ceil(count / (2 * pieces * TILE))
    piece, j = np.divmod(np.arange(count), 2 * half)
    middles = axis[0] + spacing * (2 * half * np.arange(piece[-1] + 1) + half - 0.5)
    centre_axes = [*axes[:along], middles, *axes[along + 1 :]]
    centres = tensor_product(centre_axes)

    line = np.arange(len(centres)).reshape([len(axis) for axis in centre_axes]).take(piece, along)
    j = j.reshape([count if l == along else 1 for l in range(len(axes))])
    step = spacing * np.eye(len(axes))[along]
    return Points(x, Lines(centres, step, half, (2 * half * line + j).ravel()))
