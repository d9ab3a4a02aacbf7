"""Where in frequency a function lives, and where an approximation to it is wrong.

Every function takes samples on a uniform grid.

length: the period, which is the number of samples times their spacing; or the coordinates of the
        samples, which are checked. With several axes, one number, or one entry for each.
axis:   the axis or axes to transform; None means all
window: a taper such as "hann". The transform joins the two ends of each axis, so data that is not
        periodic has a jump there, which leaks into every frequency. A taper removes the jump.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.checks import positive_number, whole_number
from minipinn.kernels import Array
from minipinn.spectral.transform import Axis, Length, axes_of, pair, samples, transform


def spectral_error(
    pred: ArrayLike,
    true: ArrayLike,
    p: float = 0,
    length: Length = 1.0,
    axis: Axis = -1,
    *,
    window: str | None = None,
) -> float:
    """Σ |k|^p |ê|² for e = pred − true, averaged over the other axes (Paper B, eq. 23).

    p = 0, 2 and 4 give the mean squared error of the function, its gradient and its Laplacian.

    >>> wave = np.sin(2 * np.pi * 3 * np.arange(64) / 64)  # k = 6π, and its mean square is ½
    >>> print(f"{mp.spectral.spectral_error(wave, 0 * wave, p=2) / (6 * np.pi) ** 2:.6f}")
    0.500000
    """
    f, u = pair(pred, true)
    error = transform(f - u, length, axis, window)
    weight = (2 * np.pi * error.radius) ** positive_number("p", p, zero=True)
    return float(np.sum(weight * error.power, axis=error.axes).mean())


def barron_norm(
    u: ArrayLike, length: Length = 1.0, axis: Axis = -1, *, window: str | None = None
) -> Any:
    """Σ |k| |û|, for each position on the other axes (Paper B, eq. 24). For A·sin(kx) it is A·k."""
    spectrum = transform(samples("u", u), length, axis, window)
    return np.sum(2 * np.pi * spectrum.radius * np.abs(spectrum.coefficients), axis=spectrum.axes)


def moments(u: ArrayLike, axis: Axis = -1, *, where: ArrayLike = True) -> Array:
    """Mean, variance, skewness and kurtosis, as (4, *other axes) (Paper B, appendix A).

    A Gaussian has kurtosis 3. Constant data has no shape: its skewness and kurtosis are given as 0.
    Only the samples at which `where` is true count.
    """
    values = samples("u", u)
    axes, counted = axes_of(values, axis), np.broadcast_to(where, values.shape)

    def mean(v: Array) -> Array:
        return (v * counted).sum(axes, keepdims=True) / counted.sum(axes, keepdims=True).clip(1)

    centre = mean(values)
    variance = mean((values - centre) ** 2)
    varies = np.sqrt(variance) > 1e-14 * np.abs(centre)  # by more than rounding
    z = (values - centre) / np.where(varies, np.sqrt(variance), np.inf)
    return np.array([m.squeeze(axes) for m in (centre, variance, mean(z**3), mean(z**4))])


def ring_errors(
    pred: ArrayLike,
    true: ArrayLike,
    rings: int = 5,
    length: Length = 1.0,
    *,
    window: str | None = None,
) -> Array:
    """‖ê‖ / ‖û‖ within each ring of frequencies, from the lowest up (Paper A, eq. 37).

    All axes are transformed. The radii are evenly spaced in their logarithm, from the lowest
    frequency above zero to the highest on the grid. Where `true` has no energy in a ring (under
    1e-12 of its norm), the error there is divided by the norm of the whole of `true` instead.
    """
    f, u = pair(pred, true)
    rings = whole_number("rings", rings)
    error, reference = (transform(v, length, None, window) for v in (f - u, u))
    whole = np.sqrt(reference.power.sum())
    if not whole:
        raise ValueError("true is zero, so no error is relative to it. Use spectral_error.")

    waves = error.radius > 0
    radii = error.radius[waves]
    edges: Any = np.geomspace(radii.min(), radii.max(), rings + 1) if radii.size else []
    ring = np.digitize(radii, edges[1:-1])
    if len(np.unique(ring)) < rings:
        raise ValueError(
            f"A grid of shape {u.shape} leaves one of {rings} rings without a frequency. Use fewer "
            "rings or a finer grid."
        )
    wrong, size = (np.sqrt(np.bincount(ring, s.power[waves])) for s in (error, reference))
    return wrong / np.where(size > 1e-12 * whole, size, whole)


def energy_spectrum(
    u: ArrayLike, length: Length = 1.0, axis: Axis = None, *, window: str | None = None
) -> tuple[Array, Array]:
    """The frequencies |w| in cycles per unit, and the energy ½ Σ |û|² in the shell around each.

    Shells are one step of the coarsest axis wide, so that none is empty. The energy is averaged
    over the other axes, and adds up to half the mean of u².
    """
    spectrum = transform(samples("u", u), length, axis, window)
    step, power = 1 / min(spectrum.lengths), spectrum.power
    others = tuple(l for l in range(power.ndim) if l not in spectrum.axes)
    shell = np.rint(spectrum.radius / step).astype(int)
    energy = np.bincount(shell.ravel(), power.mean(others).ravel() / 2)
    return step * np.arange(len(energy)), energy.astype(float)
