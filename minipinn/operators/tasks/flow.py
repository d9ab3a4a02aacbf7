"""Super-resolution of two-dimensional turbulence, in place of Paper B's jet.

The vorticity ω on [0, 2π)² obeys

    ω_t + ψ_y ω_x − ψ_x ω_y = ν Δω − drag·ω + force·cos 3y,      Δψ = −ω

Derivatives are taken on the Fourier coefficients, and products on the grid.
"""

import contextlib
import os

import numpy as np
from scipy import fft

from minipinn.checks import check_memory, file_path, whole_number
from minipinn.kernels import Array
from minipinn.progress import progress_bar
from minipinn.solution.files import storage

SOLVER, FINE, COARSE = 64, 32, 8  # points an axis
DT, SPIN_UP, BETWEEN, SHOTS = 0.025, 600, 60, 16  # a step's length; steps; snapshots of each run


def turbulence(
    samples: int = 320,
    seed: int = 0,
    *,
    folder: str | os.PathLike[str] | None = "minipinn-data",
    progress: bool = True,
) -> tuple[Array, Array]:
    """Inputs (samples, 8, 8) and outputs (samples, 32, 32): the inputs are every fourth point.

    Each 16 samples in turn come from one run, so hold out whole blocks, such as the last 64. The
    result is kept in `folder`, unless that is None.
    """
    runs = -(-whole_number("samples", samples) // SHOTS)
    check_memory(40 * runs * SOLVER**2, f"{samples} samples", "Ask for fewer")
    name = f"turbulence-{runs}-{whole_number('seed', seed, least=0)}.npz"
    file = file_path("folder", "" if folder is None else folder) / name
    fields = None
    if folder is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        # A damaged file is made again.
        with contextlib.suppress(FileNotFoundError, ValueError), storage.reading(file) as contents:
            fields = contents["vorticity"]
    if fields is None:
        fields = _snapshots(runs, np.random.default_rng(seed), progress)
        if folder is not None:
            storage.write(file, {"vorticity": fields}, overwrite=True)
    return fields[:samples, :: FINE // COARSE, :: FINE // COARSE].copy(), fields[:samples]


def evolved(
    omega: Array, steps: int, nu: float = 5e-3, drag: float = 0.1, force: float = 1.0
) -> Array:
    """ω (runs, n, n) after some steps of Runge-Kutta 4. The damping is applied exactly."""
    n = omega.shape[-1]
    kx, ky = np.meshgrid(fft.fftfreq(n, 1 / n), fft.rfftfreq(n, 1 / n), indexing="ij")
    k2 = kx**2 + ky**2
    unaliased = k2 < (n / 3) ** 2
    to_slopes = 1j * np.array([ky / k2.clip(1), kx / k2.clip(1), kx, ky])[:, None] * unaliased
    forcing = fft.rfft2(force * np.cos(3 * 2 * np.pi * np.arange(n) / n) * np.ones((n, 1)))
    half = np.exp(-(nu * k2 + drag) * DT / 2)

    def rate(w: np.ndarray) -> np.ndarray:
        psi_y, psi_x, omega_x, omega_y = fft.irfft2(to_slopes * w)
        return DT * (forcing - unaliased * fft.rfft2(psi_y * omega_x - psi_x * omega_y))

    w = fft.rfft2(omega)
    for _ in range(steps):
        r1 = rate(w)
        r2 = rate(half * (w + r1 / 2))
        r3 = rate(half * w + r2 / 2)
        r4 = rate(half * (half * w + r3))
        w = half * (half * (w + r1 / 6) + (r2 + r3) / 3) + r4 / 6
    return fft.irfft2(w)


def _snapshots(runs: int, rng: np.random.Generator, progress: bool) -> Array:
    from scipy.signal import resample  # slow to import

    def on(n: int, omega: Array) -> Array:
        return resample(resample(omega, n, axis=1), n, axis=2)

    noise = rng.normal(scale=2, size=(runs, COARSE, COARSE))
    omega, shots = on(SOLVER, noise - noise.mean(axis=(1, 2), keepdims=True)), []
    for shot in progress_bar(progress, iterable=range(SHOTS), desc="turbulence"):
        omega = evolved(omega, BETWEEN if shot else SPIN_UP)
        shots.append(on(FINE, omega))
    return np.stack(shots, axis=1).reshape(-1, FINE, FINE)
