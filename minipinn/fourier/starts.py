"""Gaussian and Informed: they check their settings, read a Problem, and call core/sampling.py."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from minipinn.checks import check_memory, positive_number, whole_number
from minipinn.core import sampling
from minipinn.fourier import response
from minipinn.fourier.symbol import Symbol, symbol
from minipinn.kernels import Array
from minipinn.notation.terms import is_linear, terms_of
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem, require_problem

LEAST_BOUND = 2  # cycles across the box for Informed(): in many dimensions an axis has few points


class Initialiser:
    """A distribution of frequencies."""

    def sample(self, problem: Problem, m: int, seed: int = 0) -> Array:
        """m frequencies as an (m, d) array, in cycles per unit and in `domain` order."""
        domain, m = require_problem(problem).equations.region, whole_number("m", m)
        check_memory(4 * m * domain.d, f"Drawing {m} frequencies", "Ask for fewer")
        rng = np.random.default_rng(whole_number("seed", seed, least=0))
        return self._draw(problem, m, (100,) * domain.d, rng)

    def _draw(
        self, problem: Problem, m: int, grid: Sequence[float], rng: np.random.Generator
    ) -> Array:
        """As `sample`, for a collocation grid with grid[l] points on axis l."""
        raise NotImplementedError


@dataclass(frozen=True)
class Gaussian(Initialiser):
    """The usual initialisation: w ~ N(0, s²) on each axis, with the spread s = `sigma`.

    >>> w = mp.Gaussian(sigma=3).sample(mp.catalog.get("heat-single"), 10_000)
    >>> print(w.shape, f"{w.std():.1f}")
    (10000, 2) 3.0
    """

    sigma: float

    def __post_init__(self) -> None:
        positive_number("sigma", self.sigma)

    def _draw(
        self, problem: Problem, m: int, grid: Sequence[float], rng: np.random.Generator
    ) -> Array:
        return sampling.gaussian(m, self.sigma, problem.equations.region.periods, rng)


@dataclass(frozen=True)
class Informed(Initialiser):
    """Frequencies near the zero set of the symbol, and within ±`bound` on each axis.

    `Informed()` has nothing to tune: it takes the part of that set which the problem's data
    excites, as `fourier/response.py` describes. With `sigma` it is Paper A's initialisation
    (eq. 32), which ignores the data:

        ρ(w) = mix · exp(−sigma·p(w)) / C₁ + (1 − mix) · exp(−k·sigma·|w|²) / C₂

    >>> transport = mp.Problem("u_t + u_x = 0", {"t": (0, 1), "x": (0, 1)})
    >>> w_t, w_x = mp.Informed(sigma=10, bound=5).sample(transport, 100).T
    >>> print(np.abs(w_t + w_x).max() < 0.2, np.abs(w_x).max() > 4)  # along the line w_t = −w_x
    True True

    sigma:  1/ε², for a ridge of width ε: the larger, the nearer to the zero set of p
    mix:    by default 1 for a linear equation (eq. 34), and 0.5 otherwise
    k:      the larger, the narrower is the Gaussian that is mixed in
    bound:  a number, or one an axis; by default the Nyquist frequency of the collocation grid
    symbol: p, in place of the problem's own: a `symbol(...)`, or any function (m, d) → (m,) ≥ 0
    """

    sigma: float | None = None
    mix: float | None = None
    k: float = 1.0
    bound: float | Sequence[float] | None = None
    symbol: Callable[[Array], Array] | None = None

    def __post_init__(self) -> None:
        positive_number("k", self.k)
        if self.sigma is not None:
            positive_number("sigma", self.sigma)
        elif (self.mix, self.k, self.symbol) != (None, 1, None):
            raise ValueError(
                "mix, k and symbol belong to Paper A's density, which needs sigma. Give sigma too, "
                "or leave them out."
            )
        if self.mix is not None:
            positive_number("mix", self.mix, most=1, zero=True)
        if self.bound is not None:
            bounds = [positive_number("bound", bound) for bound in np.ravel(self.bound).tolist()]
            object.__setattr__(self, "bound", tuple(bounds) if np.ndim(self.bound) else bounds[0])
        if self.symbol is not None and not callable(self.symbol):
            raise ValueError(f"symbol must be minipinn.symbol(problem); got {self.symbol!r}.")

    def _draw(
        self, problem: Problem, m: int, grid: Sequence[float], rng: np.random.Generator
    ) -> Array:
        domain = problem.equations.region
        bound = self._bounds(domain, grid)
        if self.sigma is None:
            return response.draw(problem.equations, m, 2 * bound * domain.lengths + 1, rng)
        mix = self.mix
        if mix is None:
            mix = 1.0 if all(map(is_linear, problem.equations.formulas)) else 0.5
        p = self.symbol or symbol(problem)
        if isinstance(p, Symbol):
            _check_symbol(p, problem)
            p = p._p
        return sampling.informed(m, p, self.sigma, bound, domain.periods, rng, mix, self.k)

    def _bounds(self, domain: Domain, grid: Sequence[float]) -> Array:
        if self.bound is None:
            cycles = (np.array(grid) - 1) / 2
            return np.maximum(cycles, 0 if self.sigma else LEAST_BOUND) / domain.lengths
        if np.size(self.bound) not in (1, domain.d):
            names = ", ".join(domain.names)
            raise ValueError(f"bound must be one number, or one for each of {names}.")
        return np.ones(domain.d) * self.bound


def _check_symbol(p: Symbol, problem: Problem) -> None:
    if p.region.d != (d := problem.equations.region.d):
        raise ValueError(f"The symbol has {p.region.d} coordinates, and the problem {d}.")
    orders = [term.orders for formula in problem.equations.formulas for term in terms_of(formula)]
    if np.any(orders) and not p._p.parts.powers.any():
        warnings.warn(
            "No derivative in the equation has a constant coefficient, so its symbol says nothing "
            "and Informed draws uniformly. Pass symbol= of a similar equation, or use Gaussian.",
            stacklevel=4,
        )
