"""The convolutional neural operator (Raonić et al., 2023): a U-Net that avoids aliasing.

A nonlinearity makes frequencies that its grid cannot hold. So a block applies it on a grid twice as
fine, and filters on the way to the next grid:

    block(h) = resample( leaky_relu( upsample( conv(h) ) ) )

Each level halves the grid, and hands its features across to the way back up.
"""

import itertools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from minipinn.checks import switch, whole_number
from minipinn.deep.model import Arrays
from minipinn.operators.layers import Architecture, Grid, affine, dense, resampled


@dataclass(frozen=True)
class CNO(Architecture):
    """A convolutional neural operator.

    width:    the channels on the finest grid. They double at each level, up to four times as many.
    levels:   how often the grid is halved; by default until an axis has 4 to 7 points
    periodic: say so if the data is. Otherwise convolutions see zeros beyond the ends.
    """

    levels: int | None = None
    width: int = 8
    _: KW_ONLY
    periodic: bool = False

    def __post_init__(self) -> None:
        whole_number("levels", 1 if self.levels is None else self.levels)
        whole_number("width", self.width)
        switch("periodic", self.periodic)

    def _for_grids(self, source: Grid, target: Grid) -> Architecture:
        if len(source) != len(target):
            raise ValueError("A CNO's inputs and outputs need equally many axes. Use DeepONet.")
        most = min(target).bit_length() - 3
        if (self.levels or 1) > most:
            remedy = f"Use levels={most}." if most > 0 else "It needs 8 points an axis; use FNO."
            raise ValueError(f"The grid {target} is too small for {self}. {remedy}")
        return replace(self, levels=self.levels or most)

    def _floats(self, source: Grid, target: Grid, batch: int) -> int:
        assert self.levels is not None
        taps, widest = 3 ** len(target), 4 * self.width
        return taps * (3 * self.levels * widest**2 + batch * math.prod(target) * self.width)

    def _initial(self, source: Grid, target: Grid, rng: np.random.Generator) -> Arrays:
        assert self.levels is not None
        c, taps = [self.width * min(2**i, 4) for i in range(self.levels + 1)], 3 ** len(target)
        channels = {"lift": (1, c[0]), "neck": (c[-1], c[-1]), "project": (c[0], 1)}
        for i, (fine, coarse) in enumerate(itertools.pairwise(c)):
            channels |= {f"down{i}": (fine, coarse), f"up{i}": (coarse, fine)}
            channels[f"join{i}"] = (2 * fine, fine)
        layers = [dense(name, taps * n_in, n_out, rng) for name, (n_in, n_out) in channels.items()]
        return {name: array for layer in layers for name, array in layer.items()}

    def _apply(self, xp: Any, arrays: Arrays, a: Any, target: Grid) -> Any:
        def block(name: str, h: Any, grid: Grid) -> Any:
            z = affine(arrays, name, self._neighbours(xp, h))
            z = resampled(xp, z, tuple(2 * n for n in h.shape[1:-1]), self.periodic)
            return resampled(xp, xp.maximum(z, 0.01 * z), grid, self.periodic)

        def level(i: int, h: Any) -> Any:
            """h, plus what this grid and all coarser ones make of it."""
            grid = h.shape[1:-1]
            if i == self.levels:
                return h + block("neck", h, grid)
            coarse = level(i + 1, block(f"down{i}", h, tuple(n // 2 for n in grid)))
            both = xp.concatenate([h, block(f"up{i}", coarse, grid)], axis=-1)
            return h + block(f"join{i}", both, grid)

        h = resampled(xp, a, target, self.periodic)[..., None]
        h = level(0, affine(arrays, "lift", self._neighbours(xp, h)))
        return affine(arrays, "project", self._neighbours(xp, h))[..., 0]

    def _neighbours(self, xp: Any, h: Any) -> Any:
        """The channels of each point's 3 or 3 × 3 neighbours, so that `affine` is a convolution."""
        grid = h.shape[1:-1]
        h = xp.pad(
            h, [(0, 0), *[(1, 1)] * len(grid), (0, 0)], "wrap" if self.periodic else "constant"
        )
        shifts = itertools.product(*([slice(k, k + n) for k in range(3)] for n in grid))
        return xp.concatenate([h[:, *shift] for shift in shifts], axis=-1)
