"""The frequencies of `solve`, on the box [−1, 1]^d.

Off the zero set. A function on [−1, 1] is rarely periodic, but it extends to one with a longer
period 2T, whose Fourier series converges as fast as a Chebyshev series. So n features on an axis
have frequencies j/(2T), |j| < n/2.

On the zero set. Take such frequencies on all axes but one, and solve σ(z) = 0 for the last. Each
root, real or complex, is a feature that solves the homogeneous equation exactly. For the heat
equation these are exp(−αk²t + ikx), and waves that die away from the boundary.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from minipinn.kernels import Array, Frequencies, Operators, tensor_product
from minipinn.problem.domain import Domain

BALL = (1, 1, 0.79, 0.52, 0.31)  # the share of a cube that its ball fills, by dimension
LONGEST = 9.0  # the largest T: beyond it features are so alike that coefficients explode


@dataclass(frozen=True)
class Basis:
    """`lattice` and `zero_set` hold each axis's number of features, which is odd."""

    periodic: np.ndarray  # (d,) of bool
    orders: np.ndarray  # (d,) of int: the highest derivative along each axis
    lattice: np.ndarray  # (d,) of int
    zero_set: np.ndarray | None = None  # (d,) of int
    symbol: Operators | None = None  # σ; after `on`, in the coordinates of [−1, 1]^d
    sampled: np.ndarray | None = None  # (d,) of bool: does any condition run along this axis?

    @cached_property
    def w(self) -> Frequencies:
        """The frequencies, (m, d)."""
        off = half_ball(self.lattice, self.extension(self.lattice))
        if self.zero_set is None:
            return off
        on = [self._on_zero_set(l) for l, wraps in enumerate(self.periodic) if not wraps]
        return np.concatenate([off, *on], dtype=complex)

    @property
    def on_zero_set(self) -> bool:
        """Is it the zero set that grows? With one coordinate, that is a few fixed points."""
        return self.zero_set is not None and len(self.lattice) > 1

    @property
    def is_complex(self) -> bool:
        """Then a wave solves the equation only if its real and imaginary parts go together."""
        return self.symbol is not None and np.iscomplexobj(self.symbol.weights)

    @property
    def sizes(self) -> np.ndarray:
        """The sizes that grow."""
        return self.zero_set if self.zero_set is not None and self.on_zero_set else self.lattice

    @property
    def widest(self) -> np.ndarray:
        return np.maximum(self.lattice, self.sizes)

    def on(self, frame: Array, region: Domain) -> "Basis":
        """This basis for a box (2, d). It is periodic only where the box spans a whole period."""
        spans = (frame == region.box).all(axis=0)
        basis = replace(self, periodic=self.periodic & spans)
        if self.symbol is None or self.sampled is None:
            return basis
        weights = self.symbol.weights / np.prod(
            (np.ptp(frame, axis=0) / 2) ** self.symbol.orders, axis=1
        )
        symbol = Operators(self.symbol.orders, weights / np.abs(weights).max())
        return replace(basis, symbol=symbol, sampled=self.sampled | (not spans.all()))

    def resized(self, sizes: np.ndarray) -> "Basis":
        if self.on_zero_set:
            return replace(self, zero_set=odd(sizes))
        return replace(self, lattice=odd(sizes))

    def extension(self, n: np.ndarray) -> Array:
        """T for each axis: the least at which the error of extending, tan(π/4T)^n, is negligible.

        A derivative costs about two digits, but past sixteen in all, more features add little.
        With one axis there is no need to be thrifty.
        """
        orders = np.minimum(self.orders, 2) if len(n) > 1 else self.orders
        floor = 10.0 ** -(2 * orders + (12 if len(n) > 1 else 20))
        return np.where(
            self.periodic, 1.0, np.minimum(np.pi / 4 / np.arctan(floor ** (1 / n)), LONGEST)
        )

    def degrees(self) -> Array:
        """On each axis, the Chebyshev degree that the features reach, or the Fourier mode."""
        n, T = self.sizes, self.extension(self.sizes)
        if self.on_zero_set:
            T = np.maximum(T, 2)
        return np.where(self.periodic, n / 2, np.maximum(n, np.pi * n / (2 * T)))

    def _on_zero_set(self, l: int) -> Frequencies:
        """The zeros of the symbol whose frequencies are real on every axis but l."""
        assert self.zero_set is not None and self.symbol is not None and self.sampled is not None
        # A wave that enters the box was once outside it, so T is at least 2. Each l gets its own
        # T, since two families with the same lattice could coincide.
        T = np.maximum(self.extension(self.zero_set), 2) * (1 + 0.09 * l)
        T[self.periodic] = 1
        this = np.arange(len(T)) == l
        w = half_ball(np.where(this, 1, self.zero_set), T).astype(complex)
        if self.is_complex:  # then the roots for −w are not those for w, conjugated
            w = np.concatenate([w, -w[1:]])

        # Sort the symbol's terms by their power of z_l, highest first, and evaluate the rest.
        powers = self.symbol.orders[:, l]
        by_power = (np.arange(powers.max(), -1, -1)[:, None] == powers) * self.symbol.weights
        polynomials = Operators(self.symbol.orders * ~this, by_power).symbols(2j * np.pi * w)
        found = []
        for row, polynomial in zip(w, polynomials.T, strict=True):
            z = _roots(tuple(polynomial))
            if not row.any() and not self.is_complex:
                z = z[z.imag > -1e-9 * np.abs(z)]  # one of each conjugate pair
            z = z[z != 0] if not row.any() else z  # the lattice has the constant
            found.append(np.where(this, z[:, None] / (2j * np.pi), row))
        w = np.concatenate(found)
        if not self.sampled[l]:
            return w
        # Leave out what the points on a face could not resolve.
        z, n = 2j * np.pi * w[:, l], self.zero_set[l]
        return w[(np.abs(z.imag) <= np.pi * n / 2 / T[l] * 1.1) & (np.abs(z.real) <= n**2 / 4)]


@lru_cache(maxsize=4096)
def _roots(polynomial: tuple[complex, ...]) -> np.ndarray:
    """Patches of one shape have the same polynomials."""
    return np.roots(polynomial)


def odd(n: np.ndarray) -> np.ndarray:
    return np.ceil(n).astype(int) | 1


def half_ball(n: np.ndarray, T: Array) -> Array:
    """The lattice j/(2T) inside an ellipsoid with n points across; of w and −w, only one."""
    j = tensor_product([np.arange(count) - count // 2 for count in n])
    j = j[len(j) // 2 :]
    return j[((j / (n / 2 + 0.5)) ** 2).sum(axis=1) <= 1] / (2 * T)
