"""The roof of a six-storey shear building in an earthquake, in place of Paper B's concrete frame.

    M x″ + C x′ + K x = M ι g(t)                                                   (eq. 52)

Equal masses and springs are tuned to a first mode of 0.425 Hz, as in the paper's data, and every
mode has 5% damping. The ground's acceleration g is in units of gravity, and x in metres.
"""

import os
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from minipinn.checks import check_memory, file_path, whole_number
from minipinn.kernels import Array
from minipinn.operators.tasks import records

DT = 0.08  # seconds: the sixth mode, at 3.4 Hz, gets nearly four samples a cycle
STOREYS, FIRST_MODE, DAMPING, GRAVITY = 6, 0.425, 0.05, 9.80665


def building(
    samples: int | str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = 320,
    seed: int = 0,
    *,
    steps: int = 256,
) -> tuple[Array, Array]:
    """Ground accelerations and roof displacements, each (samples, steps), every 0.08 s.

    samples: a number of synthetic motions; or one or more records, as PEER .AT2 or CSV files.
             A record is resampled, and then cut or filled with zeros to `steps`.
    """
    steps = whole_number("steps", steps, least=8)
    if isinstance(samples, str | os.PathLike):
        samples = [samples]
    if isinstance(samples, Iterable) and np.iterable(samples):  # a 0-d array only seems to be
        paths = [file_path("Each record", path) for path in samples]
        ground = np.array([_resampled(*records.read(path), steps) for path in paths])
        whole_number("The number of records", len(ground))
    else:
        count = whole_number("samples", samples)
        check_memory(8 * count * steps, "This set", "Ask for less")
        rng = np.random.default_rng(whole_number("seed", seed, least=0))
        ground = np.array([_synthetic(steps, rng) for _ in range(count)])
    return ground, np.array([roof(motion) for motion in ground])


def roof(ground: Array) -> Array:
    """The response from rest, to a motion that is linear between its samples."""
    from scipy.signal import lsim  # slow to import

    n, zero, one = STOREYS, np.zeros((STOREYS, STOREYS)), np.eye(STOREYS)
    drifts = one - np.eye(n, k=-1)  # each spring joins a floor to the one below
    squares, modes = np.linalg.eigh(drifts.T @ drifts)
    omega = 2 * np.pi * FIRST_MODE * np.sqrt(squares / squares[0])
    K, C = (modes * values @ modes.T for values in (omega**2, 2 * DAMPING * omega))  # with M = 1
    drive = np.r_[np.zeros(n), np.full(n, GRAVITY)][:, None]
    system = np.block([[zero, one], [-K, -C]]), drive, np.eye(2 * n)[[n - 1]], [[0]]
    return lsim(system, ground, DT * np.arange(len(ground)))[1]


def _synthetic(steps: int, rng: np.random.Generator) -> Array:
    """Noise from 0.2 Hz to a corner of 1 to 5 Hz, under an envelope that swells and fades."""
    from scipy.signal import butter, sosfilt

    band = butter(2, (0.2, rng.uniform(1, 5)), "bandpass", fs=1 / DT, output="sos")
    s = (np.arange(steps) / steps - rng.uniform(0, 0.15)).clip(0) / rng.uniform(0.1, 0.25)
    motion = s**2 * np.exp(-2 * s) * sosfilt(band, rng.normal(size=steps))
    return rng.uniform(0.1, 0.4) * motion / np.abs(motion).max()


def _resampled(motion: Array, dt: float, steps: int) -> Array:
    from scipy.signal import resample_poly  # it filters out what the new spacing cannot hold

    ratio = Fraction(dt / DT).limit_denominator(10_000)
    motion = resample_poly(motion, ratio.numerator, ratio.denominator)[:steps]
    return np.pad(motion, (0, steps - len(motion)))
