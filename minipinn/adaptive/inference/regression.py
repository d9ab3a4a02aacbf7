"""A plain fit to measurements, with no equation: ridge regression on Fourier features."""

import functools

import numpy as np

from minipinn.kernels import Array, Operators, Points
from minipinn.piecewise.basis import half_ball, odd
from minipinn.piecewise.space import BoxSeries
from minipinn.problem.blocks.block import Model
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual
from minipinn.problem.tables.data import observed, subject

MOST_FEATURES, MOST_MEASUREMENTS = 900, 2000
JUDGED = 300  # measurements from which the lengths are chosen
LENGTHS = np.geomspace(0.01, 1, 11)  # those that are tried, as shares of the box;
STRETCHES = (1, 0.63, 1.6, 2.5, 4)  # then these multiples of the best, on each axis in turn
NOISES = np.geomspace(1e-12, 1, 13)  # the variances of noise that are tried, per unit of signal
PER_LENGTH = 3.6  # features for each length in an axis: then the prior has fallen to 1e-6
EXTENSION = 1.5  # T of basis.py
RIDGES = np.logspace(-10, 0, 41)  # relative to the largest singular value
CAUTION = 1.2  # cross-validation counts each fitted mode this often, or it would follow noise


def through_data(equations: Equations, others: Model | None = None) -> BoxSeries:
    """A smooth fit. As a first guess, its derivatives already hint at the unknown constants.

    It favours low frequencies. Fields without data keep their constant value in `others`.
    """
    region, identity = equations.region, Operators.derivatives((0,) * equations.region.d)
    measured = {subject(r): r for r in equations.residuals if r.x is not None}
    n = PER_LENGTH / (ell := lengths(equations))
    n = odd(n * min(1, (MOST_FEATURES / n.prod()) ** (1 / region.d)) + 2)
    w = half_ball(n, np.where(region.periodic, 1, EXTENSION))  # the first is zero
    a, b = np.zeros((2, len(equations.fields), len(w)))
    series = BoxSeries(a, b, w, region.box)
    prior = np.tile(np.exp(-((2 * np.pi * ell * w) ** 2).sum(axis=1)), 2)  # of a Gaussian process
    for field, name in enumerate(equations.fields):
        if name in measured:
            x, y, weights, mean = _some(measured[name], MOST_MEASUREMENTS)
            features = np.zeros((2 * len(w), len(x)))
            series.features(identity, Points(x), weights[None], features)
            coefficients = prior * _ridge(features.T * prior, weights * (y - mean))
            a[field], b[field] = np.split(coefficients, 2)
            a[field, 0] += mean
        elif others:
            a[field, 0] = others.apply(field, identity, Points(region.low[None])).item()
    return series


def _some(residual: Residual, most: int) -> tuple[Array, Array, Array, float]:
    """Some measurements x (n, d) and y (n,); weights (n,) that make their noise equal; the mean."""
    x, y, sigma = observed(residual)
    rows = np.random.default_rng(0).permutation(len(x))[:most]
    weights = np.ones(len(rows)) if sigma is None else sigma.min() / sigma[rows]
    return x[rows], y[rows], weights, float(np.average(y[rows], weights=weights**2))


@functools.lru_cache(maxsize=1)
def lengths(equations: Equations) -> Array:
    """The distance ℓ (d,) over which the data stay alike, as a share of each axis.

    It is the likeliest for a Gaussian process with the covariance exp(−Σ Δ²/2ℓ²), and noise.
    """
    return np.min([_lengths(r, equations) for r in equations.residuals if r.x is not None], axis=0)


def _lengths(residual: Residual, equations: Equations) -> Array:
    x, y, weights, mean = _some(residual, JUDGED)
    x, y = x / equations.region.lengths, weights * (y - mean) / (np.abs(y).max() or 1)
    squares, d = (x[:, None] - x) ** 2, x.shape[1]

    def cost(ell: Array) -> float:
        """−2·log p = n·log(yᵀK⁻¹y) + log det K, at the best level of noise."""
        s, U = np.linalg.eigh(np.outer(weights, weights) * np.exp(-squares @ (0.5 / ell**2)))
        s = np.abs(s) + NOISES[:, None]
        fit = ((y @ U) ** 2 / s).sum(axis=1) + np.finfo(float).tiny
        return np.min(len(y) * np.log(fit) + np.log(s).sum(axis=1))

    ell = min(np.outer(LENGTHS[::-1], np.ones(d)), key=cost)
    for axis in np.eye(d, dtype=bool) if d > 1 else ():
        ell = min((np.where(axis, ell * stretch, ell) for stretch in STRETCHES), key=cost)
    return np.minimum(ell, 1)


def _ridge(A: Array, y: Array) -> Array:
    """Ridge regression, with the ridge that generalised cross-validation likes best."""
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    kept = s**2 / (s**2 + (s[0] * RIDGES[:, None]) ** 2)  # (ridges, modes)
    misfits = ((kept * (U.T @ y) @ U.T - y) ** 2).sum(axis=1)
    freedom = np.maximum(len(y) - CAUTION * kept.sum(axis=1), np.finfo(float).eps)
    return Vt.T @ np.nan_to_num(kept[np.argmin(misfits / freedom**2)] / s * (U.T @ y))
