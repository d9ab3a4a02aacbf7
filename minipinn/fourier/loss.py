"""The PINN loss of a Fourier-feature network (Paper A, eq. 5), as an optimiser sees it.

    L = Σ_blocks β_kind · mean_i r_i²

system.py gives the residuals r and their derivatives.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from minipinn.checks import check_memory
from minipinn.fourier.network import Series
from minipinn.fourier.space import Space
from minipinn.fourier.system import System
from minipinn.kernels import Array
from minipinn.optim.base import Iterate
from minipinn.problem.collocation import Block


def balanced(norms: Mapping[str, float]) -> dict[str, float]:
    """The β that give every term's gradient the norm of the equation's (eq. 35)."""
    ratios = {
        kind: norms.get("equation", 0) / norm if norm else 0.0 for kind, norm in norms.items()
    }
    return {kind: ratio if 0 < ratio < np.inf else 1.0 for kind, ratio in ratios.items()}


class FourierLoss:
    """Call it on θ. `start` gives the shapes, and the frequencies if they are frozen."""

    deep = False

    def __init__(
        self, blocks: Sequence[Block], start: Series, frozen: bool, periodic: np.ndarray
    ) -> None:
        self.blocks, self.frozen, self.kernels = blocks, frozen, start.kernels
        self.space = Space([start], blocks[0].unknown_constants, frozen)
        self.system = System(blocks, self.space)
        self.linear, self.shapes = self.system.linear, self.space.shapes
        self.weights = {block.residual.kind: 1.0 for block in blocks}  # β
        self.fixed = np.zeros(self.space.size, dtype=bool)  # w on a periodic axis keeps its lattice
        if not frozen:
            self.unpack(self.fixed)[0].w[:, periodic] = True

    def __call__(self, theta: Array) -> Iterate:
        return self._weighted(theta, self.weights)

    def move(self, blocks: Sequence[Block]) -> None:
        """Take these blocks as the loss's own: the same residuals, at other points."""
        self.blocks, self.system = blocks, System(blocks, self.space)

    def gradient_norms(self, theta: Array) -> dict[str, float]:
        """‖∇L_kind‖, for each term of the loss before weighting."""
        gradients = {kind: self._weighted(theta, {kind: 1.0}).gradient for kind in self.weights}
        return {kind: float(np.linalg.norm(gradient)) for kind, gradient in gradients.items()}

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        return functools.partial(function, np, *fixed)

    def pack(self, series: Series, constants: Array) -> Array:
        return self.space.pack([series], constants)

    def unpack(self, theta: Array) -> tuple[Series, Array]:
        """The network and the unknown constants, as views of θ."""
        (series,), constants = self.space.unpack(theta)
        return series, constants

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """r and J = ∂r/∂θ, weighted so that the loss is ‖r‖²."""
        n = sum(len(block.points) for block in self.blocks)
        check_memory(
            (2 * n + 3 * len(theta)) * len(theta),
            f"Gauss-Newton on {n} points and {len(theta)} parameters",
            "Use frozen=True, a smaller width, fewer points or Adam",
        )
        F = self.system.inputs(theta)
        weights = [np.sqrt(self.weights[b.residual.kind] / len(b.points)) for b in self.blocks]
        J = self.system.jacobian(theta, self.system.slopes(F, weights)).dense()
        J[:, self.fixed] = 0
        return np.concatenate(list(map(np.multiply, weights, self.system.residuals(F)))), J

    def _weighted(self, theta: Array, beta: dict[str, float]) -> Iterate:
        system = System([b for b in self.blocks if b.residual.kind in beta], self.space)
        F = system.inputs(theta)
        terms, by_r = dict.fromkeys(beta, 0.0), []
        for block, r in zip(system.blocks, system.residuals(F), strict=True):
            terms[block.residual.kind] += float((r * r).sum()) / len(r)
            by_r.append(2 * beta[block.residual.kind] / len(r) * r)  # ∂L/∂r
        gradient = system.gradient(theta, system.slopes(F, by_r))
        gradient[self.fixed] = 0
        return Iterate(theta, sum(beta[kind] * terms[kind] for kind in terms), gradient, terms)
