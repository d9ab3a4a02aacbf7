"""From samples on a uniform grid to Fourier coefficients and their frequencies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minipinn.checks import positive_number
from minipinn.kernels import Array

Axis = int | Sequence[int] | None  # None means every axis
Length = Any  # for each axis, its period or the coordinates of its samples; or one for all


class Spectrum(NamedTuple):
    coefficients: np.ndarray  # û, in the shape of the samples and the order of np.fft
    axes: tuple[int, ...]
    frequencies: list[Array]  # w along each of those axes, shaped to broadcast against û
    lengths: list[float]

    @property
    def radius(self) -> Array:
        """|w|, in cycles per unit."""
        return np.sqrt(sum(w**2 for w in self.frequencies))

    @property
    def power(self) -> Array:
        return np.abs(self.coefficients) ** 2


def transform(u: Array, length: Length, axis: Axis, window: str | None = None) -> Spectrum:
    """û = DFT(u) / N along the axes."""
    axes = axes_of(u, axis)
    lengths = _lengths(length, [u.shape[l] for l in axes])
    frequencies = [
        _along(np.fft.fftfreq(u.shape[l], period / u.shape[l]), l, u)
        for l, period in zip(axes, lengths, strict=True)
    ]
    coefficients = np.fft.fftn(taper(u, window, axes), axes=axes, norm="forward")
    return Spectrum(coefficients, axes, frequencies, lengths)


def taper(u: Array, window: str | None, axes: Sequence[int]) -> Array:
    """u times a window along each of the axes. The window's mean square is 1."""
    if window is None:
        return u
    from scipy.signal import get_window  # slow to import, and seldom needed

    for l in axes:
        try:
            shape = get_window(window, u.shape[l])
        except ValueError:
            raise ValueError(
                f"window must be one of scipy.signal.get_window, such as 'hann'; got {window!r}."
            ) from None
        u = u * _along(shape / np.sqrt(np.mean(shape**2)), l, u)
    return u


def samples(name: str, values: ArrayLike) -> Array:
    """`values` as an array of finite real numbers."""
    u = np.asarray(values)
    if u.dtype.kind not in "biuf" or u.ndim == 0 or u.size == 0:
        raise ValueError(
            f"{name} must be an array of real samples on a grid; got {u.dtype} of shape {u.shape}."
        )
    if (bad := ~np.isfinite(u)).any():
        raise ValueError(
            f"{name} is NaN or infinite at index {np.argwhere(bad)[0].tolist()} ({bad.sum()} in "
            "all). Fill such entries, or crop the grid."
        )
    return u.astype(float)


def pair(pred: ArrayLike, true: ArrayLike) -> tuple[Array, Array]:
    f, u = samples("pred", pred), samples("true", true)
    if f.shape != u.shape:
        raise ValueError(
            f"pred has shape {f.shape}, and true has shape {u.shape}. Sample both on one grid."
        )
    return f, u


def axes_of(u: Array, axis: Axis) -> tuple[int, ...]:
    given = list(range(u.ndim)) if axis is None else np.ravel(axis).tolist()
    valid = all(isinstance(l, int) and -u.ndim <= l < u.ndim for l in given)
    if not given or not valid or len({l % u.ndim for l in given}) < len(given):
        raise ValueError(f"axis must name distinct axes of shape {u.shape}; got {axis!r}.")
    return tuple(l % u.ndim for l in given)


def _lengths(length: Length, counts: list[int]) -> list[float]:
    each = list(length) if np.iterable(length) else [length] * len(counts)
    if len(counts) == 1 and len(each) > 1:
        each = [each]  # the coordinates of the only axis
    if len(each) != len(counts):
        raise ValueError(f"length must be one number, or one entry for each of {len(counts)} axes.")
    return [
        _period(entry, n) if np.ndim(entry) else positive_number("length", np.asarray(entry).item())
        for entry, n in zip(each, counts, strict=True)
    ]


def _period(coordinates: ArrayLike, n: int) -> float:
    x = samples("length", coordinates)
    if x.shape != (n,) or n < 2:
        raise ValueError(
            f"length must be a number, or the {n} coordinates along the axis; got shape {x.shape}."
        )
    spacing = (x[-1] - x[0]) / (n - 1)
    if spacing == 0 or np.abs(np.diff(x) / spacing - 1).max() > 1e-3:
        raise ValueError(
            "The grid is not uniform, and a Fourier transform needs even spacing. Interpolate onto "
            "a uniform grid first, with np.interp for example."
        )
    return abs(n * float(spacing))


def _along(vector: Array, axis: int, u: Array) -> Array:
    return vector.reshape([-1 if l == axis else 1 for l in range(u.ndim)])
