"""The two-layer Fourier-feature network: its description, and the sum of waves that it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import as_switch, positive_number, whole_number
from minipinn.fourier import own_start, response
from minipinn.fourier.sampling import Informed
from minipinn.kernels import GRID_LIMIT, Array, Frequencies, Kernels, Operators, Points, choose
from minipinn.problem.problem import Problem


@dataclass(frozen=True)
class Series:
    """For each field, f(x) = Σ_k a_k cos(2π w_k·ξ) + b_k sin(2π w_k·ξ). Fields share the w_k.

    Without a `box`, ξ is x. With one, ξ is x rescaled so that the box becomes [−1, 1]^d, and w may
    be complex: see kernels/twin.py.
    """

    a: Array  # (fields, m)
    b: Array  # (fields, m)
    w: Frequencies  # (m, d)
    box: Array | None = None  # (2, d): the low and the high corner
    backend: str | None = None

    @property
    def kernels(self) -> Kernels:
        return choose("numpy" if self.w.shape[1] > GRID_LIMIT else self.backend)

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """The operators applied to one field at the points, as (q, n)."""
        return self.kernels.forward(
            self.a[field], self.b[field], self.w, *self._rescaled(operators, points)
        )

    def features(self, operators: Operators, points: Points, G: Array, J: Array) -> None:
        """Add to J (2m, n) the derivatives of Σ_o G[o] D_o f by a field's a and b."""
        self.kernels.features(self.w, *self._rescaled(operators, points), G, J)

    def _rescaled(self, operators: Operators, points: Points) -> tuple[Operators, Points]:
        if self.box is None:
            return operators, points
        low, half = self.box[0], (self.box[1] - self.box[0]) / 2
        weights = operators.weights / (half**operators.orders).prod(axis=1)
        return Operators(operators.orders, weights), Points((points.x - low) / half - 1)


class Network:
    """The description of a network, without values for its parameters."""

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> Any:
        """The network with its first parameters. `grid` counts the points on each axis."""
        raise NotImplementedError


@dataclass(frozen=True)
class FourierNet(Network):
    """f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x), with `width` frequencies w_k.

    init:    where the frequencies start: Gaussian(sigma), Informed() or Informed(sigma); or your
             own, as a (width, d) array or any object with a method sample(problem, m, seed)
    frozen:  train a and b only, and leave the frequencies where they start
    sigma_a: the standard deviation of a and b at the start. With Informed() it is relative to the
             size of each field, as estimated from the problem's data, and the loss is
             balanced as if the fields had those sizes.
    """

    width: int
    init: Any
    frozen: bool = False
    sigma_a: float = 1e-3

    def __post_init__(self) -> None:
        whole_number("width", self.width)
        object.__setattr__(self, "frozen", as_switch("frozen", self.frozen))
        positive_number("sigma_a", self.sigma_a, zero=True)
        object.__setattr__(self, "init", own_start.as_start(self.init, self.width))

    @property
    def _knows_sizes(self) -> bool:
        return isinstance(self.init, Informed) and self.init.sigma is None

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> Series:
        rng = np.random.default_rng(seed)
        w = self._frequencies(problem, grid, seed, rng)
        ab = rng.normal(scale=self.sigma_a, size=(2, len(problem.equations.fields), self.width))
        if self._knows_sizes:
            ab *= response.sizes(problem.equations)[:, None]
        return Series(ab[0], ab[1], w)

    def _frequencies(
        self, problem: Problem, grid: Sequence[float], seed: int, rng: np.random.Generator
    ) -> Array:
        """The first w (width, d). The package's own starts also heed the grid."""
        if own_start.is_own(self.init):
            return own_start.frequencies(self.init, problem, self.width, seed)
        return self.init._draw(problem, self.width, grid, rng)
