"""What `infer` asks for, as one vector c of unknown constants.

An unknown function has features of its own, on its own coordinates:

    k(x) = Σ_j c_j·φ_j(x),        φ_j = DECAY^|n_j| · Π_l T_n_jl(x_l)

T_n is a Chebyshev polynomial, or on a periodic axis a sine or cosine. The decay makes equal steps
of c, as Adam takes, a smooth change of k. A plain constant is the case of no coordinates: φ = 1.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from minipinn.kernels import Array, tensor_product

# A saved file holds only c, so these two are part of its format.
DEGREES = (0, 48, 20, 9, 6)  # the highest |n|, by the number of coordinates
DECAY = 0.7


@dataclass(frozen=True, eq=False)
class Expansion:
    """The features φ of one unknown."""

    first: int  # its first entry of c
    axes: tuple[int, ...]  # its k coordinates, in the order of its arguments
    box: Array  # (2, k)
    periodic: np.ndarray  # (k,) of bool

    @functools.cached_property
    def indices(self) -> np.ndarray:
        """n, as (size, k). The first feature is the constant."""
        if not self.axes:
            return np.zeros((1, 0), dtype=int)
        most = DEGREES[len(self.axes)]
        n = tensor_product([np.arange(most + 1.0)] * len(self.axes)).astype(int)
        return n[np.linalg.norm(n, axis=1) <= most]

    @property
    def degrees(self) -> Array:
        """|n|, as (size,). On a periodic axis, a sine and its cosine have the same."""
        return np.linalg.norm(self.indices + self.indices % 2 * self.periodic, axis=1)

    @property
    def columns(self) -> slice:
        return slice(self.first, self.first + len(self.indices))

    def features(self, x: Sequence[Array] | Array, orders: Sequence[int] = ()) -> Array:
        """∂^orders φ at the points whose k coordinates are the arrays x, as (n, size)."""
        result = DECAY**self.degrees
        for l, (low, high) in enumerate(self.box.T):
            s, order = 2 * (x[l] - low) / (high - low) - 1, orders[l] if orders else 0
            table = (_waves if self.periodic[l] else _polynomials)(s, self.indices.max(), order)
            result = result * table[..., self.indices[:, l]] * (2 / (high - low)) ** order
        return result

    def nodes(self) -> Array:
        """Chebyshev points (n, k) of its box, enough to fix every feature."""
        count = 2 * self.indices.max()
        s = (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
        return tensor_product([low + s * (high - low) for low, high in self.box.T])


def _polynomials(s: Array, degree: int, order: int) -> Array:
    """A derivative of T_0, …, T_degree at the points s of [−1, 1], as (n, degree + 1)."""
    slopes = chebyshev.chebder(np.eye(degree + 1), order)
    return chebyshev.chebvander(s, len(slopes) - 1) @ slopes


def _waves(s: Array, degree: int, order: int) -> Array:
    """The same for 1, sin πs, cos πs, sin 2πs, …"""
    n = np.arange(degree + 1)
    k = np.pi * ((n + 1) // 2)
    return k**order * np.cos(np.multiply.outer(s, k) + (order - n % 2) * np.pi / 2)
