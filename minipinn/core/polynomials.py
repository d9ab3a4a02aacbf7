"""Real polynomials in the frequency w, and true bounds on them over boxes."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import comb

from minipinn.kernels import Array


@dataclass(frozen=True)
class Polynomials:
    """J polynomials P_j(w) = Σ_t weights[j, t] Π_l w_l^powers[t, l]."""

    powers: np.ndarray  # (terms, d) of int
    weights: Array  # (J, terms)

    def __call__(self, w: Array) -> Array:
        """P_j at each w (n, d), as (n, J)."""
        return monomials(w, self.powers) @ self.weights.T

    def along(self, j: int, l: int, w: Array) -> Array:
        """P_j along axis l through each w, as coefficients (degree + 1, n), lowest first."""
        others = np.where(np.arange(w.shape[1]) == l, 0, self.powers)
        degrees = np.arange(self.powers[:, l].max() + 1)
        return ((self.powers[:, l] == degrees[:, None]) * self.weights[j]) @ monomials(w, others).T

    def bounds(self, centre: Array, radius: Array) -> tuple[Array, Array, Array]:
        """Bounds over the boxes centre ± radius, both (n, d), from Taylor's formula.

        P(centre + h) = Σ_α T_α h^α, so |P| ≥ |T_0| − Σ_{α≠0} |T_α| radius^α; ∂P/∂w_l likewise.
        Returns the least |P_j| (n, J), the least |∂P_j/∂w_l| (n, J, d), and how much of the
        variation of the P_j is owed to each axis (n, d).
        """
        alphas, shift = self._taylor
        T = np.abs(np.tensordot(monomials(centre, alphas), shift, axes=1))  # (n, J, α)
        degree = alphas.sum(axis=1)
        sizes = T * monomials(radius, alphas)[:, None, :]
        least = sizes @ np.where(degree == 0, 1.0, -1.0)
        signs = np.where(degree == 1, 1.0, -1.0)[:, None]
        least_slope = sizes @ (signs * alphas) / np.where(radius > 0, radius, np.inf)[:, None, :]
        return np.maximum(least, 0), np.maximum(least_slope, 0), sizes.sum(axis=1) @ alphas

    @cached_property
    def _taylor(self) -> tuple[np.ndarray, Array]:
        """Every power α that occurs, and `shift` with T_jα = Σ_β centre^β shift[β, j, α]."""
        below = [list(itertools.product(*(range(k + 1) for k in power))) for power in self.powers]
        alphas = sorted({(0,) * self.powers.shape[1]}.union(*below))
        index = {alpha: i for i, alpha in enumerate(alphas)}
        shift = np.zeros((len(alphas), len(self.weights), len(alphas)))
        for power, weight, parts in zip(self.powers, self.weights.T, below, strict=True):
            for alpha in parts:  # the binomial theorem, on each axis
                shift[index[tuple(power - alpha)], :, index[alpha]] += (
                    weight * comb(power, alpha).prod()
                )
        return np.array(alphas), shift


def monomials(w: Array, powers: np.ndarray) -> Array:
    """Π_l w_l^powers[t, l], as (n, terms)."""
    result = np.ones((len(w), len(powers)))
    for column, wanted in zip(w.T, powers.T, strict=True):
        result *= np.vander(column, wanted.max(initial=0) + 1, increasing=True)[:, wanted]
    return result
