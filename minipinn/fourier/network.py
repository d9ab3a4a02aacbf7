"""FourierNet: the two-layer network as a user describes it, and its first parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import positive_number, switch, whole_number
from minipinn.core.network import Series, near_zero
from minipinn.fourier import own_start, response
from minipinn.fourier.starts import Informed
from minipinn.kernels import Array
from minipinn.problem.problem import Problem


class Ansatz:
    """The description of a network, without values for its parameters."""

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> Any:
        """The network with its first parameters. `grid` counts the points on each axis."""
        raise NotImplementedError


@dataclass(frozen=True)
class FourierNet(Ansatz):
    """A network of Fourier features: a sum of waves, with `width` frequencies w_k.

        f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x)

    >>> decay = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1", exact="exp(-t)")
    >>> network = mp.FourierNet(3, np.array([[0.1], [0.2], [0.3]]), frozen=True)
    >>> print(mp.train(decay, network, mp.Adam(1e-2), steps=10).frequencies.ravel())
    [0.1 0.2 0.3]

    init:    the initialisation of the frequencies: `Gaussian` or `Informed`; or your own, as a
             (width, d) array or any object with a method `sample(problem, m, seed)`
    frozen:  train a and b only, and leave the frequencies as they were drawn
    sigma_a: the standard deviation of the first a and b. With `Informed()` it is relative to the
             size of each field, as estimated from the problem's data, and the loss is
             balanced as if the fields had those sizes.
    """

    width: int
    init: Any
    frozen: bool = False
    sigma_a: float = 1e-3

    def __post_init__(self) -> None:
        whole_number("width", self.width)
        object.__setattr__(self, "frozen", switch("frozen", self.frozen))
        positive_number("sigma_a", self.sigma_a, zero=True)
        object.__setattr__(self, "init", own_start.as_start(self.init, self.width))

    @property
    def _knows_sizes(self) -> bool:
        return isinstance(self.init, Informed) and self.init.sigma is None

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> Series:
        rng = np.random.default_rng(seed)
        w = self._frequencies(problem, grid, seed, rng)
        series = near_zero(w, len(problem.equations.fields), self.sigma_a, rng)
        if not self._knows_sizes:
            return series
        sizes = response.sizes(problem.equations)[:, None]
        return Series(series.a * sizes, series.b * sizes, w)

    def _frequencies(
        self, problem: Problem, grid: Sequence[float], seed: int, rng: np.random.Generator
    ) -> Array:
        """The first w (width, d). The package's own starts also heed the grid."""
        if own_start.is_own(self.init):
            return own_start.frequencies(self.init, problem, self.width, seed)
        return self.init._draw(problem, self.width, grid, rng)
