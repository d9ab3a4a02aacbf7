"""DeepONet (Lu et al., 2021) and DeepOKAN: a learnt basis, with learnt coefficients.

    v(y) = Σ_j branch_j(a) · trunk_j(y)

The branch reads every sample of the input a. In a causal model it reads, for the output at step n,
only the past, with the newest sample last: (0, …, 0, a_0, …, a_n). Each position then stands for a
fixed lag, so one set of weights serves every step (Liu, Nath and Cai, 2024).
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from minipinn.checks import switch, whole_number
from minipinn.deep import KAN, MLP
from minipinn.deep.model import Arrays, DeepNet
from minipinn.operators.layers import Architecture, Grid, coordinates


class BranchTrunk(Architecture):
    """A subclass says what the two networks are."""

    widths: Sequence[int]
    latent: int
    causal: bool

    def _networks(self) -> dict[str, DeepNet]:
        raise NotImplementedError

    def __post_init__(self) -> None:
        whole_number("latent", self.latent)
        switch("causal", self.causal)
        object.__setattr__(self, "widths", self._networks()["trunk"].widths)  # checks the rest

    def _for_grids(self, source: Grid, target: Grid) -> Architecture:
        if self.causal and len(source) + len(target) > 2:
            raise ValueError("causal=True needs time series, (samples, steps). Leave it out.")
        return self

    def _floats(self, source: Grid, target: Grid, batch: int) -> int:
        units = [math.prod(source), *self.widths, self.latent]
        weights = sum(n_in * n_out for n_in, n_out in itertools.pairwise(units))
        points = math.prod(target)
        branch, trunk = batch * (points if self.causal else 1) * sum(units), points * sum(units[1:])
        return 2 * self._networks()["trunk"]._per_unit * weights + (branch + trunk) // 4

    def _initial(self, source: Grid, target: Grid, rng: np.random.Generator) -> Arrays:
        inputs = {"branch": math.prod(source), "trunk": len(target)}
        return {
            f"{part}.{name}": array
            for part, net in self._networks().items()
            for name, array in net._initial([inputs[part], *net.widths, self.latent], rng).items()
        }

    def _apply(self, xp: Any, arrays: Arrays, a: Any, target: Grid) -> Any:
        def network(part: str, h: Any) -> Any:
            of_part = {name.removeprefix(f"{part}."): array for name, array in arrays.items()}
            return self._networks()[part]._plain(xp, of_part, h)

        a = a / 4  # so that tanh hardly flattens a peak of four standard deviations
        y = xp.asarray(coordinates(target).reshape(-1, len(target)), dtype=a.dtype)
        trunk = network("trunk", y) / self.latent**0.5  # (points, latent)
        if not self.causal:
            return (network("branch", a.reshape(len(a), -1)) @ trunk.T).reshape(len(a), *target)
        n, (steps,) = a.shape[1], target
        newest = np.arange(steps) * n // steps
        windows = xp.pad(a, [(0, 0), (n - 1, 0)])[:, newest[:, None] + np.arange(n)]
        branch = network("branch", windows.reshape(-1, n)).reshape(len(a), steps, -1)
        return (branch * trunk).sum(axis=-1)


@dataclass(frozen=True)
class DeepONet(BranchTrunk):
    """Branch and trunk are MLPs with these hidden `widths`, and `latent` outputs.

    activation: of the trunk, "siren" or "tanh". The branch uses tanh.
    causal:     for time series: the output at a step depends on no later input
    """

    widths: Sequence[int] = (64, 64)
    activation: str = "siren"
    _: KW_ONLY
    latent: int = 64
    causal: bool = False

    def _networks(self) -> dict[str, DeepNet]:
        return {"branch": MLP(self.widths), "trunk": MLP(self.widths, self.activation)}


@dataclass(frozen=True)
class DeepOKAN(BranchTrunk):
    """As DeepONet, with Chebyshev KANs of this `degree` as branch and trunk."""

    widths: Sequence[int] = (24, 24)
    degree: int = 4
    _: KW_ONLY
    latent: int = 64
    causal: bool = False

    def _networks(self) -> dict[str, DeepNet]:
        return dict.fromkeys(("branch", "trunk"), KAN(self.widths, "chebyshev", self.degree))
