"""Gradient descent and Adam, with step decay. The updates themselves are kernels."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from minipinn.checks import positive_number, whole_number
from minipinn.optim.base import Iterate, Objective, Optimizer, State


@dataclass(frozen=True)
class FirstOrder(Optimizer):
    """The learning rate starts at `lr`, and is multiplied by `decay` after `every` steps."""

    lr: float
    decay: float = 1
    every: int = 1

    def __post_init__(self) -> None:
        positive_number("lr", self.lr)
        positive_number("decay", self.decay, most=1)
        whole_number("every", self.every)

    def _rate(self, done: int) -> float:
        return self.lr * self.decay ** (done // self.every)


@dataclass(frozen=True)
class GD(FirstOrder):
    """Gradient descent, θ ← θ − lr·∇L, with lr multiplied by `decay` after `every` steps."""

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        done, theta = int(state.get("done", 0)), now.theta.copy()
        objective.kernels.gd(theta, now.gradient, self._rate(done))
        return objective(theta), {"done": np.array(done + 1)}


@dataclass(frozen=True)
class Adam(FirstOrder):
    """Adam: each parameter moves by about lr a step, whatever the size of its gradient.

    lr is multiplied by `decay` after `every` steps.
    """

    _: KW_ONLY
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        positive_number("beta1", self.beta1, most=0.999999, zero=True)
        positive_number("beta2", self.beta2, most=0.999999, zero=True)
        positive_number("eps", self.eps)

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        done, theta = int(state.get("done", 0)), now.theta.copy()
        mean, square = state["means"].copy() if state else np.zeros((2, len(theta)))
        objective.kernels.adam(
            theta,
            now.gradient,
            mean,
            square,
            self._rate(done),
            self.beta1,
            self.beta2,
            self.eps,
            done + 1,
        )
        return objective(theta), {"done": np.array(done + 1), "means": np.array([mean, square])}
