"""The logarithmic binned spectrum 𝓑 of Paper B's eq. 51, for NumPy or jax.numpy as `xp`.

It is spectral.energy_spectrum with unit spacing. The mean joins the first shell, since it is often
exactly zero, and the corners beyond the last full shell join that one.
"""

from typing import Any

import numpy as np

from minipinn.kernels import Array, tensor_product
from minipinn.operators.layers import Grid

FLOOR = 1e-10  # of the variance: energies below it are float32's rounding errors


def log_spectrum(xp: Any, v: Any) -> Any:
    """𝓑 = log₁₀(E + FLOOR), as (samples, bins), for v (samples, *grid) of variance near 1."""
    v_hat = xp.fft.fftn(v, axes=tuple(range(1, v.ndim)), norm="forward").reshape(len(v), -1)
    energy = (v_hat.real**2 + v_hat.imag**2) / 2 @ _shells(v.shape[1:])
    return xp.log10(energy + FLOOR)


def _shells(grid: Grid) -> Array:
    """(modes, bins): 1 where a mode's |w| is nearest to that many cycles of the shortest axis."""
    radius = min(grid) * np.linalg.norm(tensor_product([np.fft.fftfreq(n) for n in grid]), axis=1)
    bins = np.arange(1, min(grid) // 2 + 1)
    return (np.rint(radius).clip(1, bins[-1])[:, None] == bins).astype(np.float32)
