"""The Fourier neural operator (Li et al., 2021). Each layer is

    h ← gelu( h·W + b + IDFT( DFT(h)·R ) )

R holds a matrix for each of the lowest modes, and the other modes are dropped. So R is a
convolution, and belongs to no grid: a trained FNO runs on finer ones.
"""

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from minipinn.checks import switch, whole_number
from minipinn.deep.model import Arrays
from minipinn.operators.layers import Architecture, Grid, affine, coordinates, dense, resampled


@dataclass(frozen=True)
class FNO(Architecture):
    """A Fourier neural operator, with `depth` layers of `width` channels.

    modes:    each layer mixes the modes |n| < modes; by default 16 in 1-D and 8 in 2-D, if they fit
    periodic: say so if the data is. Otherwise the coordinates are fed in, and a quarter of each
              axis is added as zeros, so that the transform does not join the ends.
    """

    modes: int | None = None
    width: int = 16
    depth: int = 3
    _: KW_ONLY
    periodic: bool = False

    def __post_init__(self) -> None:
        whole_number("modes", 1 if self.modes is None else self.modes)
        whole_number("width", self.width)
        switch("periodic", self.periodic)
        whole_number("depth", self.depth)

    def _for_grids(self, source: Grid, target: Grid) -> Architecture:
        if len(source) != len(target):
            raise ValueError("An FNO's inputs and outputs need equally many axes. Use DeepONet.")
        most = min(target) // 2
        if (self.modes or 1) > most:
            raise ValueError(f"The grid {target} is too small for {self}. Use modes={most}.")
        return replace(self, modes=self.modes or min(16 // len(target), most))

    def _floats(self, source: Grid, target: Grid, batch: int) -> int:
        modes = math.prod(map(len, self._kept(len(target))))
        return self.depth * self.width * (2 * modes * self.width + batch * math.prod(target))

    def _initial(self, source: Grid, target: Grid, rng: np.random.Generator) -> Arrays:
        arrays = dense("lift", 1 if self.periodic else 1 + len(target), self.width, rng)
        shape = (2, *map(len, self._kept(len(target))), self.width, self.width)  # real, imaginary
        for layer in range(self.depth):
            arrays |= dense(str(layer), self.width, self.width, rng)
            arrays[f"R{layer}"] = rng.normal(0, 0.1 / self.width, shape)
        return arrays | dense("project", self.width, 1, rng)

    def _apply(self, xp: Any, arrays: Arrays, a: Any, target: Grid) -> Any:
        h = resampled(xp, a, target, self.periodic)[..., None]
        if not self.periodic:
            y = xp.broadcast_to(coordinates(target), (len(a), *target, len(target)))
            h = xp.concatenate([h, y.astype(h.dtype)], axis=-1)
        h = affine(arrays, "lift", h)
        for layer in range(self.depth):
            z = affine(arrays, str(layer), h) + self._convolved(xp, h, arrays[f"R{layer}"])
            h = z * (1 + xp.tanh(0.851 * z)) / 2  # gelu, to within 0.02
        return affine(arrays, "project", h)[..., 0]

    def _kept(self, d: int) -> list[np.ndarray]:
        """The mode numbers on each axis. A real function needs only n ≥ 0 on the last."""
        assert self.modes is not None
        return [np.arange(1 - self.modes, self.modes)] * (d - 1) + [np.arange(self.modes)]

    def _convolved(self, xp: Any, h: Any, R: Any) -> Any:
        """With so few modes, each axis's DFT is a small matrix E_jn = exp(−2πi n j / period)."""
        grid = h.shape[1:-1]
        periods = [n if self.periodic else 1.25 * n for n in grid]
        waves = [
            np.exp(-2j * np.pi * np.outer(np.arange(n), modes) / period)
            for n, modes, period in zip(grid, self._kept(len(grid)), periods, strict=True)
        ]
        h = h + 0j  # JAX 0.7 warns if it must make this cast itself, in a gradient
        for axis, E in reversed(list(enumerate(waves, start=1))):
            h = xp.moveaxis(xp.tensordot(h, E / periods[axis - 1], axes=(axis, 0)), -1, axis)
        h = xp.einsum("s...i,...io->s...o", h, R[0] + 1j * R[1])
        for axis, E in enumerate(waves, start=1):
            h = xp.moveaxis(xp.tensordot(h, E.conj(), axes=(axis, 1)), -1, axis)
        return h.real
