"""The two-layer Fourier-feature network: its description, and the sum of waves that it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minipinn.checks import positive_number, whole_number
from minipinn.fourier.sampling import Initialiser
from minipinn.kernels import Array, Kernels, Operators, Points, choose
from minipinn.problem.problem import Problem


@dataclass(frozen=True)
class Series:
    """For each field, f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x). Fields share the w_k."""

    a: Array  # (fields, m)
    b: Array  # (fields, m)
    w: Array  # (m, d)
    backend: str | None = None

    @property
    def kernels(self) -> Kernels:
        return choose(self.backend)

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        return self.kernels.forward(self.a[field], self.b[field], self.w, operators, points)


@dataclass(frozen=True)
class FourierNet:
    """f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x), with `width` frequencies w_k.

    init:    where the frequencies start: Gaussian(sigma) or Informed(sigma)
    frozen:  train a and b only, and leave the frequencies where they start
    sigma_a: the standard deviation of a and b at the start
    """

    width: int
    init: Initialiser
    frozen: bool = False
    sigma_a: float = 1e-3

    def __post_init__(self) -> None:
        whole_number("width", self.width)
        positive_number("sigma_a", self.sigma_a, zero=True)
        if not isinstance(self.init, Initialiser):
            raise TypeError(f"init must be Gaussian(sigma) or Informed(sigma); got {self.init!r}.")

    def _start(
        self, problem: Problem, grid: Sequence[float], seed: int, backend: str | None
    ) -> Series:
        rng = np.random.default_rng(seed)
        w = self.init._draw(problem, self.width, grid, rng)
        a, b = rng.normal(scale=self.sigma_a, size=(2, len(problem.fields), self.width))
        return Series(a, b, w, backend)
