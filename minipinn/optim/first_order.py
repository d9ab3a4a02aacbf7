"""Gradient descent and Adam, with step decay. The updates themselves are kernels."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from minipinn.checks import positive_number, whole_number
from minipinn.optim.base import Finished, Iterate, Objective, Optimizer, State
from minipinn.optim.curvature import stable_rate


@dataclass(frozen=True)
class FirstOrder(Optimizer):
    """The learning rate starts at `lr`, and is multiplied by `decay` after `every` steps."""

    lr: Any
    decay: float = 1
    every: int = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.lr, str) and self.lr == "auto"):
            positive_number("lr", self.lr)
        elif not isinstance(self, GD):
            raise ValueError(
                'lr="auto" is for GD, whose stability the curvature decides. '
                f"{type(self).__name__} rescales its steps: give it a number, such as 1e-3."
            )
        positive_number("decay", self.decay, most=1)
        whole_number("every", self.every)

    @property
    def _compares_losses(self) -> bool:
        return self.lr == "auto"

    def _decayed(self, done: int) -> float:
        return self.decay ** (done // self.every)


@dataclass(frozen=True)
class GD(FirstOrder):
    """Gradient descent, θ ← θ − lr·∇L, with lr multiplied by `decay` after `every` steps.

    lr="auto" takes 0.9 of the largest rate that is stable at the start. The curvature can grow in
    training, so that rate is cut by a fifth whenever a step would raise the loss.
    """

    _MARGIN = 0.9
    _CUT = 0.8
    _MAX_CUTS = 30  # in one step

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        done, auto = int(state.get("done", 0)), self.lr == "auto"
        lr = (
            float(state.get("lr") or self._MARGIN * stable_rate(objective, now))
            if auto
            else self.lr
        )
        cuts = state.get("cuts", np.zeros(0))  # the step of each, for theory.predict
        for _ in range(self._MAX_CUTS):
            new = objective(objective.kernels.gd(now.theta, now.gradient, lr * self._decayed(done)))
            if not auto or new.loss <= now.loss:
                return new, {"done": np.array(done + 1), "lr": np.array(lr), "cuts": cuts}
            lr, cuts = lr * self._CUT, np.append(cuts, done)
        raise Finished("no gradient step lowers the loss")

    def _rate_at(self, step: int, last: State) -> float:
        """The rate that a step had, in a run that ended with this state."""
        return last["lr"] / self._CUT ** np.sum(last["cuts"] > step) * self._decayed(step)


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
        done = int(state.get("done", 0))
        mean, square = state["means"] if state else np.zeros((2, len(now.theta)))
        lr = self.lr * self._decayed(done)
        theta, *means = objective.kernels.adam(
            now.theta, now.gradient, mean, square, lr, self.beta1, self.beta2, self.eps, done + 1
        )
        return objective(theta), {"done": np.array(done + 1), "means": means}
