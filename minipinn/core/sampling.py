"""The first frequencies w (m, d), in cycles per unit: a Gaussian cloud, or near the zeros of p.

An initialisation of your own is any such array.

`periods` (d,) holds the length L of each periodic axis, and infinity for the others. With no
periodic axis it is np.full(d, np.inf). Along a periodic axis the frequencies are multiples of 1/L,
so that every feature repeats.
"""

from collections.abc import Callable

import numpy as np

from minipinn.core import ridges
from minipinn.core.polynomials import Polynomials
from minipinn.core.symbol import SquaredSymbol
from minipinn.kernels import Array

PROPOSALS, ROUNDS = 100_000, 300  # of plain rejection sampling, before it gives up


def gaussian(m: int, deviation: float, periods: Array, rng: np.random.Generator) -> Array:
    """The usual initialisation: w ~ N(0, deviation²) on each axis, whatever the equation."""
    return to_lattice(rng.normal(scale=deviation, size=(m, len(periods))), periods)


def informed(
    m: int,
    p: Callable[[Array], Array],
    concentration: float,
    bound: Array,
    periods: Array,
    rng: np.random.Generator,
    mix: float = 1.0,
    k: float = 1.0,
) -> Array:
    """Paper A's initialisation (eq. 32). For a concentration s, its density on |w_l| ≤ bound_l is

        ρ(w) = mix · exp(−s·p(w)) / C₁ + (1 − mix) · exp(−k·s·|w|²) / C₂

    C₁ and C₂ make each part integrate to one. The first part lies near the waves that solve the
    linear equation. The second adds low frequencies in every direction, which a nonlinear term may
    need; k sets its width.

    `bound` (d,) should just cover the solution's frequencies. Choose s so that s·p is about 1 for a
    wave that nearly solves the equation. The paper, and Informed(sigma), call it sigma.
    """
    d, spacing = len(periods), 1 / periods
    w = np.empty((m, d))
    near_zeros = rng.random(m) < mix
    count = int(near_zeros.sum())

    # Each part is exp(−Σ_j P_j(w)²) for some polynomials P_j, which is what ridges.py draws from.
    if isinstance(p, SquaredSymbol):
        scaled = Polynomials(p.parts.powers, np.sqrt(concentration) * p.parts.weights)
        w[near_zeros] = ridges.draw(scaled, bound, spacing, count, rng)
    else:
        w[near_zeros] = by_rejection(count, p, concentration, bound, periods, rng)
    bell = Polynomials(np.eye(d, dtype=int), np.sqrt(k * concentration) * np.eye(d))
    w[~near_zeros] = ridges.draw(bell, bound, spacing, m - count, rng)
    return w


def by_rejection(
    m: int,
    p: Callable[[Array], Array],
    concentration: float,
    bound: Array,
    periods: Array,
    rng: np.random.Generator,
) -> Array:
    """Propose w uniformly, and keep it with the probability exp(−concentration·p(w)).

    This takes any p ≥ 0. But a large concentration leaves only a thin ridge along the zeros of p,
    and then nearly every proposal is wasted.
    """
    periodic, reach = np.isfinite(periods), np.array(bound, dtype=float)
    # Reach half a step past the last lattice point, so that rounding favours none.
    reach[periodic] = (np.floor(bound * periods)[periodic] + 0.5) / periods[periodic]
    kept = np.empty((0, len(periods)))
    for _ in range(ROUNDS):
        w = to_lattice(rng.uniform(-reach, reach, (PROPOSALS, len(periods))), periods)
        values = np.asarray(p(w))
        if values.shape != (len(w),) or not (values >= 0).all():
            raise ValueError("symbol must map (m, d) frequencies to m values, each at least 0.")
        accepted = rng.exponential(size=len(w)) > concentration * values
        kept = np.concatenate([kept, w[accepted]])
        if len(kept) >= m:
            return kept[:m]
    raise ValueError(
        "This symbol's ridge is too thin to find by uniform proposals. Pass "
        "minipinn.symbol(problem), whose ridges can be followed, or lower bound. A smaller "
        "sigma widens the ridge."
    )


def to_lattice(w: Array, periods: Array) -> Array:
    """w, rounded to whole cycles along each periodic axis."""
    periodic, rounded = np.isfinite(periods), w.copy()
    rounded[:, periodic] = np.round(w[:, periodic] * periods[periodic]) / periods[periodic]
    return rounded
