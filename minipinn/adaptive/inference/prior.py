"""A smoothness prior for unknown functions, chosen from the data.

Once the fields have adapted, the coefficients c (less their guess) cost ‖R·c − z‖² + e². Noise in
z would be magnified without bound, so give coefficient n a Gaussian prior of size σ·τ_n, with
τ_n = a·ρⁿ and σ the noise. The best c then minimises

    S = ‖R·c − z‖² + e² + ‖c/τ‖².

a and ρ are those that make the N data most likely, whatever c is: the marginal likelihood. With
R·diag(ρⁿ) = U·diag(s)·Vᵀ, and σ² = S/N,

    −2·log p = N·log S + Σ log(1 + a²s²),        S = e² + Σ (Uᵀz)²/(1 + a²s²)

If σ is known, S/σ² takes the place of N·log S.
"""

from typing import NamedTuple

import numpy as np
import scipy.special

from minipinn.kernels import Array
from minipinn.piecewise.factors import Bordered, Dense
from minipinn.problem.equations import Equations
from minipinn.problem.unknowns import DECAY

RATIOS = np.linspace(0.15, 0.95, 17)  # the ρ that are tried
SIZES = np.geomspace(1e-1, 1e14, 61)  # and a·s, for the largest s
VAGUE = 1e3  # a function's mean, and a plain constant, have a prior this many times as wide


class Family(NamedTuple):
    """The priors of one ρ."""

    shape: Array  # (size,) τ for a = 1
    a: Array  # (SIZES,)
    cost: Array  # (SIZES,) −2·log p
    means: Array  # (SIZES, size) of c
    axes: Array  # (size, size) diag(shape)·V: its covariance is axes·diag(variances)·axesᵀ
    variances: Array  # (SIZES, size)


def families(
    equations: Equations, factors: Dense | Bordered, y: Array, sigma: float | None = None
) -> list[Family]:
    """One for each ρ, for the least-squares problem with these factors and the right side y."""
    norms = factors.constant_norms  # they give each unknown its unit
    factors.damp(0 * norms)
    R, (z, e), found = factors.constant_factor, factors.reduced(y), []
    count = sum(len(r.x) for r in equations.residuals if r.x is not None) or len(z)
    for ratio in RATIOS:
        shape = np.empty(len(z))
        for unknown in equations.expansions.values():
            shape[unknown.columns] = (ratio / DECAY) ** unknown.degrees / norms[unknown.first]
            shape[unknown.first] *= VAGUE
        U, s, Vt = np.linalg.svd(R * shape)
        a = SIZES / (s[0] or 1.0) * VAGUE
        left = 1 / (1 + np.outer(a, s) ** 2)  # the share of each direction that the data leave open
        S = e**2 + left @ (z @ U) ** 2 + np.finfo(float).tiny
        if sigma is None:
            noise, cost = S / count, count * np.log(S)
        else:
            noise, cost = np.full(len(S), sigma**2), S / sigma**2
        cost -= np.log(left).sum(axis=1)
        cost -= 2 * len(equations.expansions) * np.log(a)  # what is vague says nothing of a
        axes, variances = shape[:, None] * Vt.T, a[:, None] ** 2 * left
        means = (variances * s * (z @ U)) @ axes.T
        found.append(Family(shape, a, cost, means, axes, noise[:, None] * variances))
    return found


def _chances(found: list[Family]) -> Array:
    """Of each prior, as (RATIOS, SIZES)."""
    costs = np.array([family.cost for family in found])
    return scipy.special.softmax(-costs / 2)


def likeliest(found: list[Family]) -> Array:
    """τ (size,), as a geometric mean. The single best would jump about from step to step."""
    pairs = zip(found, _chances(found), strict=True)
    return np.exp(sum(w @ np.log(np.outer(family.a, family.shape)) for family, w in pairs))


def spread(found: list[Family]) -> Array:
    """L, with L·Lᵀ the covariance of c. Every prior counts, as much as it is likely."""
    chances = _chances(found)
    best = sum(w @ family.means for family, w in zip(found, chances, strict=True))
    columns = []
    for f, w in zip(found, chances, strict=True):
        columns += [f.axes * np.sqrt(w @ f.variances), (f.means - best).T * np.sqrt(w)]
    return np.transpose(np.linalg.qr(np.hstack(columns).T, mode="r"))
