"""A lattice: a row of features along each axis of a box, and all their products.

A field is an array c (…, modes along the first axis, …, along the last) of their coefficients. Its
norm is the field's root mean square, to within √2 an axis. Products of fields are taken on a grid
with 3/2 times as many points as modes, so that a quadratic term has no aliasing (Orszag 1971).
"""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial import legendre
from scipy import fft, special

from minipinn.kernels import Array

Modes = np.ndarray  # coefficients, real or complex


@dataclass(frozen=True)
class Axis(ABC):
    """Features of degree 0 to `size` on an interval. Its methods act on axis l < 0 of an array."""

    PER_WAVE: ClassVar[float]  # the degree that it takes to hold one wave on the interval
    low: float
    length: float
    size: int
    fixed_points: int = 0  # of the grid, if it is not the usual one

    @property
    def degrees(self) -> np.ndarray:
        return np.arange(self.size + 1)

    @property
    def present(self) -> np.ndarray:
        return np.ones(len(self.degrees), dtype=bool)

    @property
    def points(self) -> int:
        return self.fixed_points or _fast(3 * (self.size + 1) // 2)

    @property
    def filled(self) -> int:
        """The largest size that has the same grid."""
        return 2 * self.points // 3 - 1

    def unpadded(self, more: int) -> Self:
        """With all the modes that its grid can show, once that has at least `more` new points."""
        points = _fast(self.points + more)
        return replace(self, size=points - 1, fixed_points=points)

    @property
    @abstractmethod
    def grid(self) -> Array: ...

    @abstractmethod
    def to_grid(self, c: Modes, l: int) -> np.ndarray: ...

    @abstractmethod
    def from_grid(self, values: np.ndarray, l: int) -> Modes: ...

    @abstractmethod
    def features(self, x: Array, order: int) -> np.ndarray:
        """A derivative of each feature at the points x (n,), as (n, modes)."""

    @abstractmethod
    def symbol(self, order: int) -> np.ndarray:
        """What that derivative multiplies each coefficient by, as (modes,)."""

    def derived(self, order: int) -> Self:
        """The axis on which that derivative lies."""
        return self

    def resized(self, c: Modes, l: int, count: int) -> Modes:
        """c with `count` modes: its highest ones are dropped, or zeros are added."""
        kept = _part(l, slice(min(count, c.shape[l])))
        result = np.zeros_like(c, shape=_with(c.shape, l, count))
        result[kept] = c[kept]
        return result


@dataclass(frozen=True)
class Waves(Axis):
    """exp(z_j·x) with z_j = 2πij/length, for j = 0, …, size, −size, …, −1, on a periodic axis."""

    PER_WAVE = 1

    @property
    def degrees(self) -> np.ndarray:
        return np.r_[: self.size + 1, -self.size : 0]

    @property
    def points(self) -> int:
        return self.fixed_points or _fast(3 * self.size + 1)

    @property
    def filled(self) -> int:
        return (self.points - 1) // 3

    def unpadded(self, more: int) -> Self:
        finer = super().unpadded(more)
        return replace(finer, size=finer.size // 2)

    @property
    def grid(self) -> Array:
        return self.low + self.length * np.arange(self.points) / self.points

    def to_grid(self, c: Modes, l: int) -> np.ndarray:
        return fft.ifft(self.resized(c, l, self.points), axis=l, norm="forward", overwrite_x=True)

    def from_grid(self, values: np.ndarray, l: int) -> Modes:
        return self.resized(fft.fft(values, axis=l, norm="forward"), l, 2 * self.size + 1)

    def features(self, x: Array, order: int) -> np.ndarray:
        return np.exp(np.outer(x - self.low, self.symbol(1))) * self.symbol(order)

    def symbol(self, order: int) -> np.ndarray:
        return 1j**order * (2 * np.pi * self.degrees / self.length) ** order

    def resized(self, c: Modes, l: int, count: int) -> Modes:
        size = (min(count, c.shape[l]) - 1) // 2
        result = np.zeros_like(c, shape=_with(c.shape, l, count))
        for kept in _part(l, slice(size + 1)), _part(l, slice(-size, None)):
            result[kept] = c[kept]
        return result


@dataclass(frozen=True)
class HalfWaves(Waves):
    """A real field has c(−j) = conj c(j). So the last periodic axis keeps only j ≥ 0."""

    @property
    def degrees(self) -> np.ndarray:
        return np.arange(self.size + 1)

    def resized(self, c: Modes, l: int, count: int) -> Modes:
        return Axis.resized(self, c, l, count)

    def to_grid(self, c: Modes, l: int) -> np.ndarray:
        return fft.irfft(c, self.points, axis=l, norm="forward")

    def from_grid(self, values: np.ndarray, l: int) -> Modes:
        return fft.rfft(values, axis=l, norm="forward")[_part(l, slice(self.size + 1))]

    def features(self, x: Array, order: int) -> np.ndarray:
        return super().features(x, order) * np.where(self.degrees, 2, 1)


@dataclass(frozen=True)
class Cosines(Axis):
    """1 and 2·cos(k_j·x) with k_j = πj/length, between walls at which the slope is zero.

    Each derivative adds a quarter turn: cos, −sin, −cos, sin.
    """

    PER_WAVE = 2
    TURN: ClassVar[int] = 0

    @property
    def grid(self) -> Array:
        return self.low + self.length * (np.arange(self.points) + 0.5) / self.points

    def to_grid(self, c: Modes, l: int) -> np.ndarray:
        return fft.dct(c, 3, self.points, axis=l)

    def from_grid(self, values: np.ndarray, l: int) -> Modes:
        return fft.dct(values, 2, axis=l, norm="forward")[_part(l, slice(self.size + 1))]

    def features(self, x: Array, order: int) -> np.ndarray:
        wave = np.sin if self.derived(order).TURN else np.cos
        phases = np.outer(x - self.low, np.pi * self.degrees / self.length)
        return wave(phases) * self.symbol(order) * np.where(self.degrees, 2, 1)

    def symbol(self, order: int) -> np.ndarray:
        sign = (1, -1, -1, 1)[(self.TURN + order) % 4]
        return sign * (np.pi * self.degrees / self.length) ** order

    def derived(self, order: int) -> "Cosines":
        kind = Sines if (self.TURN + order) % 2 else Cosines
        return kind(self.low, self.length, self.size, self.fixed_points)


@dataclass(frozen=True)
class Sines(Cosines):
    """2·sin(k_j·x), between walls at which the value is zero. The coefficient of j = 0 is zero."""

    TURN = 3

    @property
    def present(self) -> np.ndarray:
        return self.degrees > 0

    def to_grid(self, c: Modes, l: int) -> np.ndarray:
        return fft.dst(c[_part(l, slice(1, None))], 3, self.points, axis=l)

    def from_grid(self, values: np.ndarray, l: int) -> Modes:
        c = np.zeros_like(values, shape=_with(values.shape, l, self.size + 1))
        waves = fft.dst(values, 2, axis=l, norm="forward")
        c[_part(l, slice(1, None))] = waves[_part(l, slice(self.size))]
        return c


@dataclass(frozen=True)
class Polynomials(Axis):
    """Legendre polynomials of root mean square one, between any other walls.

    A derivative mixes them, so it is a matrix. walls.py finds the combinations that it leaves be.
    """

    PER_WAVE = math.pi

    @property
    def grid(self) -> Array:
        return self.low + self.length * (1 + _gauss(self.size, self.points)[0]) / 2

    def to_grid(self, c: Modes, l: int) -> np.ndarray:
        return along(_gauss(self.size, self.points)[1], c, l)

    def from_grid(self, values: np.ndarray, l: int) -> Modes:
        return along(_gauss(self.size, self.points)[2], values, l)

    def features(self, x: Array, order: int) -> np.ndarray:
        values = _legendre(2 * (x - self.low) / self.length - 1, self.size)
        return values @ self.derivative(order) if order else values

    def symbol(self, order: int) -> np.ndarray:
        return np.ones(self.size + 1)

    def unpadded(self, more: int) -> Self:
        """No degree is skipped by a product of polynomials, so their own tails show all."""
        return self

    def derivative(self, order: int) -> Array:
        """The matrix (modes, modes) that takes a field's coefficients to its derivative's."""
        return _derivative(self.size, order) * (2 / self.length) ** order


@dataclass(frozen=True)
class Lattice:
    """The axes of one field. They are the last ones of its arrays."""

    axes: tuple[Axis, ...]

    @functools.cached_property
    def numbered(self) -> list[tuple[int, Axis]]:
        return list(enumerate(self.axes, -len(self.axes)))

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.degrees) for axis in self.axes)

    @property
    def sizes(self) -> np.ndarray:
        return np.array([axis.size for axis in self.axes])

    def sized(self, sizes: Iterable[int]) -> "Lattice":
        pairs = zip(self.axes, sizes, strict=True)
        return Lattice(tuple(replace(axis, size=int(n)) for axis, n in pairs))

    def unpadded(self, more: int) -> "Lattice":
        return Lattice(tuple(axis.unpadded(more) for axis in self.axes))

    @property
    def is_real(self) -> bool:
        return not any(isinstance(axis, Waves) for axis in self.axes)

    @property
    def floats(self) -> int:
        """The real numbers that a field on it takes."""
        return math.prod(self.shape) * (1 if self.is_real else 2)

    @property
    def has_polynomials(self) -> bool:
        return any(isinstance(axis, Polynomials) for axis in self.axes)

    def derived(self, orders: Sequence[int]) -> "Lattice":
        return Lattice(tuple(a.derived(k) for a, k in zip(self.axes, orders, strict=True)))

    def resized(self, c: Modes) -> Modes:
        """Coefficients from a lattice of another size, on this one."""
        for (l, axis), count in zip(self.numbered, self.shape, strict=True):
            c = c if c.shape[l] == count else axis.resized(c, l, count)
        return c

    def to_grid(self, c: Modes) -> Array:
        for l, axis in self._periodic_first:
            c = axis.to_grid(c, l)
        return c

    def from_grid(self, values: Array) -> Modes:
        for l, axis in reversed(self._periodic_first):
            values = axis.from_grid(values, l)
        return values

    @functools.cached_property
    def _periodic_first(self) -> list[tuple[int, Axis]]:
        """After the last of those the values are real, which makes the other axes cheaper."""
        return sorted(self.numbered, key=lambda pair: not isinstance(pair[1], Waves))

    def differentiated(self, c: Modes, orders: Sequence[int]) -> Modes:
        """The part of a derivative that is no product with the symbol: that along polynomials."""
        for (l, axis), order in zip(self.numbered, orders, strict=True):
            if order and isinstance(axis, Polynomials):
                c = along(axis.derivative(order), c, l)
        return c

    def symbol(self, orders: Sequence[int]) -> np.ndarray:
        """The other part, as an array of the lattice's shape."""
        return outer([axis.symbol(k) for axis, k in zip(self.axes, orders, strict=True)])


def outer(factors: Sequence[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.multiply.outer, factors)


def along(matrix: np.ndarray, c: np.ndarray, l: int) -> np.ndarray:
    """The matrix (k, n) times axis l of c, which has n entries."""
    l %= c.ndim
    if l == c.ndim - 1:
        return c @ matrix.T
    columns = np.ascontiguousarray(c).reshape(math.prod(c.shape[:l]), c.shape[l], -1)
    if np.isrealobj(matrix):  # the real and the imaginary parts are just more columns
        product = (matrix @ columns.view(float)).view(c.dtype)
    else:
        product = matrix @ columns
    return product.reshape(_with(c.shape, l, len(matrix)))


def _part(l: int, part: slice) -> tuple:
    return (..., part, *[slice(None)] * (-l - 1))


def _with(shape: tuple[int, ...], l: int, count: int) -> list[int]:
    return [count if i == l % len(shape) else n for i, n in enumerate(shape)]


def _fast(least: int) -> int:
    """A number of points that suits the FFT."""
    return fft.next_fast_len(least, real=True)


def _legendre(x: Array, size: int) -> Array:
    return legendre.legvander(x, size) * np.sqrt(2 * np.arange(size + 1) + 1)


@functools.lru_cache(maxsize=16)
def _gauss(size: int, points: int) -> tuple[Array, Array, Array]:
    """Gauss's points on [−1, 1], and the matrices from coefficients to values there, and back."""
    x, weights = special.roots_legendre(points)
    values = _legendre(x, size)
    back = values.T * weights / 2
    # The weights of a long rule are a little off. One step of Newton's iteration for the inverse
    # brings the round trip down to rounding.
    return x, values, 2 * back - back @ values @ back


@functools.lru_cache(maxsize=32)
def _derivative(size: int, order: int) -> Array:
    """On [−1, 1], P′_j = Σ (2i + 1)·P_i over the i below j that have the other parity."""
    i, j = np.ogrid[: size + 1, : size + 1]
    first = np.sqrt((2 * i + 1) * (2 * j + 1)) * ((i < j) & ((i + j) % 2 == 1))
    return np.linalg.matrix_power(first, order)
