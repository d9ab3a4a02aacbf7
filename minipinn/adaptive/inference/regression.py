"""A plain fit to measurements, with no equation: ridge regression on Fourier features."""

import functools

import numpy as np

from minipinn.kernels import Array, Operators, Points
from minipinn.notation.terms import terms_of
from minipinn.piecewise.basis import half_ball, odd
from minipinn.piecewise.space import BoxSeries
from minipinn.problem.blocks.block import Model
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual
from minipinn.problem.tables.data import observed

MOST_FEATURES, MOST_MEASUREMENTS = 900, 2000
JUDGED = 300  # measurements from which the lengths are chosen
LENGTHS = np.geomspace(0.01, 1, 11)  # those that are tried, as shares of the box
PER_LENGTH = 3.6  # features for each length in an axis: then the prior has fallen to 1e-6
EXTENSION = 1.5  # T of basis.py
RIDGES = np.logspace(-10, 0, 41)  # relative to the largest singular value
CAUTION = 1.2  # cross-validation counts each fitted mode this often, or it would follow noise


def through_data(equations: Equations, others: Model | None = None) -> BoxSeries:
    """A smooth fit. As a first guess, its derivatives already hint at the unknown constants.

    It favours low frequencies. Fields without data keep their constant value in `others`.
    """
    region, identity = equations.region, Operators.derivatives((0,) * equations.region.d)
    measured = {terms_of(r.formula)[0].field: r for r in equations.residuals if r.x is not None}
    n = PER_LENGTH / (ell := lengths(equations))
    n = odd(n * min(1, (MOST_FEATURES / n.prod()) ** (1 / region.d)) + 2)
    w = half_ball(n, np.where(region.periodic, 1, EXTENSION))  # the first is zero
    a, b = np.zeros((2, len(equations.fields), len(w)))
    series, prior = (
        BoxSeries(a, b, w, region.box),
        np.tile(np.exp(-((2 * np.pi * ell * w) ** 2).sum(axis=1)), 2),
    )
    for field, name in enumerate(equations.fields):
        if name not in measured:
            a[field, 0] = (
                others.apply(field, identity, Points(region.low[None])).item() if others else 0
            )
            continue
        x, y, sigma = observed(measured[name])
        rows = np.random.default_rng(0).permutation(len(x))[:MOST_MEASUREMENTS]
        y, weights = y[rows], np.ones(len(rows)) if sigma is None else sigma.min() / sigma[rows]
        mean, features = np.average(y, weights=weights**2), np.zeros((2 * len(w), len(rows)))
        series.features(identity, Points(x[rows]), weights[None], features)
        a[field], b[field] = np.split(prior * _ridge(features.T * prior, weights * (y - mean)), 2)
        a[field, 0] += mean
    return series


@functools.lru_cache(maxsize=1)
def lengths(equations: Equations) -> Array:
    """The distance ℓ (d,) over which the data stay alike, as a share of each axis.

    It is the likeliest for a Gaussian process with the covariance exp(−Σ Δ²/2ℓ²), and noise.
    """
    return np.min([_lengths(r, equations) for r in equations.residuals if r.x is not None], axis=0)


def _lengths(residual: Residual, equations: Equations) -> Array:
    x, y, sigma = observed(residual)
    rows = np.random.default_rng(0).permutation(len(x))[:JUDGED]
    x, y = x[rows] / equations.region.lengths, y[rows]
    weights = np.ones(len(y)) if sigma is None else sigma.min() / sigma[rows]
    squares = (x[:, None] - x) ** 2
    y = weights * (y - np.average(y, weights=weights**2)) / (np.abs(y).max() or 1)

    def cost(ell: Array) -> float:
        """−2·log p, at the best level of noise. The weights make the noise equal everywhere."""
        s, U = np.linalg.eigh(np.outer(weights, weights) * np.exp(-squares @ (0.5 / ell**2)))
        s = np.abs(s) + np.geomspace(1e-12, 1, 13)[:, None]
        return np.min(
            len(y) * np.log(((y @ U) ** 2 / s).sum(axis=1) + 1e-300) + np.log(s).sum(axis=1)
        )

    ell = min(np.outer(LENGTHS[::-1], np.ones(x.shape[1])), key=cost)
    for l in range(len(ell)) if len(ell) > 1 else ():
        ell = min(
            (np.where(np.arange(len(ell)) == l, ell * k, ell) for k in (1, 0.63, 1.6, 2.5, 4)),
            key=cost,
        )
    return np.minimum(ell, 1)


def _ridge(A: Array, y: Array) -> Array:
    """Ridge regression, with the ridge that generalised cross-validation likes best."""
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    kept = s**2 / (s**2 + (s[0] * RIDGES[:, None]) ** 2)  # (ridges, modes)
    misfits = ((kept * (U.T @ y) @ U.T - y) ** 2).sum(axis=1)
    freedom = np.maximum(len(y) - CAUTION * kept.sum(axis=1), np.finfo(float).eps)
    return Vt.T @ np.nan_to_num(kept[np.argmin(misfits / freedom**2)] / s * (U.T @ y))
