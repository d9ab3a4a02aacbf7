"""Two initialisations that Paper A tries only to reject them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minipinn.fourier.starts import Informed, Initialiser
from minipinn.fourier.symbol import symbol
from minipinn.kernels import Array
from minipinn.problem.problem import Problem


@dataclass(frozen=True)
class Mistaken(Initialiser):
    """The informed initialisation, with one parameter of the problem set wrong (appendix B)."""

    sigma: float
    parameter: str
    value: float

    def _draw(
        self, problem: Problem, m: int, grid: Sequence[float], rng: np.random.Generator
    ) -> Array:
        wrong = problem.replace(parameters={self.parameter: self.value})
        return Informed(self.sigma, symbol=symbol(wrong))._draw(problem, m, grid, rng)


@dataclass(frozen=True)
class InverseSymbol(Initialiser):
    """ρ ∝ 1/(sigma·p + eps), which would make the rate ρ·p the same everywhere (section 5.1)."""

    sigma: float
    eps: float

    def _draw(
        self, problem: Problem, m: int, grid: Sequence[float], rng: np.random.Generator
    ) -> Array:
        p = symbol(problem)
        # exp(−log(1 + sigma·p/eps)) is that density.
        start = Informed(1.0, mix=1.0, symbol=lambda w: np.log1p(self.sigma * p(w) / self.eps))
        return start._draw(problem, m, grid, rng)
