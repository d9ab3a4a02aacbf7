"""Measures of spectral bias, on plain arrays. `Solution.diagnose` applies them all in one call.

There is one normalisation. N evenly spaced samples of one period, of length L, are written

    u(x) = Σ_n û_n exp(2πi w_n x),     û = DFT(u) / N,     w_n = n / L,     k_n = 2π w_n

so Σ |û_n|² is the mean of u², and a finer grid gives the same figures.
"""

from minipinn.spectral.metrics import (
    barron_norm,
    energy_spectrum,
    moments,
    ring_errors,
    spectral_error,
)

__all__ = ["barron_norm", "energy_spectrum", "moments", "ring_errors", "spectral_error"]
