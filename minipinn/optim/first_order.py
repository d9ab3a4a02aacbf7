"""GD and Adam as users set them: the steps of core/optimisers.py, with decay and lr="auto"."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from minipinn.checks import positive_number, whole_number
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State, adam, gd, stable_rate
from minipinn.optim.base import Finished, Loop, Optimizer, Stride, TrainedLoss


@dataclass(frozen=True)
class FirstOrder(Optimizer):
    """The learning rate starts at `lr`, and is multiplied by `decay` after `every` steps.

    A subclass's `_move` is its step at a given rate. It turns no array into a Python number, so
    that JAX can compile a loop of them.
    """

    lr: Any
    decay: float = 1
    every: int = 1

    def __post_init__(self) -> None:
        if not (isinstance(self.lr, str) and self.lr == "auto"):
            positive_number("lr", self.lr)
        elif type(self)._step not in (GD._step, Adam._step):
            raise ValueError(
                f'lr="auto" is for GD and Adam. Give {type(self).__name__} a number, such as 1e-3.'
            )
        positive_number("decay", self.decay, most=1)
        whole_number("every", self.every)

    @property
    def _compares_losses(self) -> bool:
        return self.lr == "auto" and isinstance(self, GD)

    def _decayed(self, done: int) -> float:
        return self.decay ** (done // self.every)

    def _rate(self, done: int, state: State) -> float:
        """Of the step that follows `done` earlier ones."""
        return self.lr * self._decayed(done)

    def _stride(self, loop: Loop, state: State, most: int) -> Stride | None:
        if self._compares_losses or "_move" not in vars(type(self)):  # as in a user's subclass
            return None
        done = int(state["done"])
        rates = [self._rate(step, state) for step in range(done, done + most)]
        stride = loop(replace(self, lr=1, decay=1, every=1), state, rates)  # one for any schedule
        return stride._replace(state=stride.state | {"done": done + most})


@dataclass(frozen=True)
class GD(FirstOrder):
    """Gradient descent, θ ← θ − lr·∇L, with lr multiplied by `decay` after `every` steps.

    lr="auto" takes 0.9 of the largest rate that is stable at the start. The curvature can grow in
    training, so that rate is cut by a fifth whenever a step would raise the loss.
    """

    _MARGIN = 0.9
    _CUT = 0.8
    _MAX_CUTS = 30  # in one step
    _move = staticmethod(gd)

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        done, auto = int(state.get("done", 0)), self.lr == "auto"
        lr = self.lr
        if auto:
            lr = float(state.get("lr") or self._MARGIN * stable_rate(objective, now))
        cuts = state.get("cuts", np.zeros(0))  # the step of each, for theory.predict
        for _ in range(self._MAX_CUTS):
            new, _ = self._move(objective, now, state, lr * self._decayed(done))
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

    lr="auto" takes from the problem a rate for each parameter, in that parameter's units, and a
    decay unless one is given: see `training/rates.py`. It also lowers the default of beta2 from
    0.999 to 0.99, which forgets the large first gradients sooner.
    """

    _TAIL = 0.1  # after n halving times, this/n of an automatic rate is still left

    _: KW_ONLY
    beta1: float = 0.9
    beta2: Any = None
    eps: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta2 is None:
            object.__setattr__(self, "beta2", 0.99 if self.lr == "auto" else 0.999)
        positive_number("beta1", self.beta1, most=0.999999, zero=True)
        positive_number("beta2", self.beta2, most=0.999999, zero=True)
        positive_number("eps", self.eps)

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        if self.lr == "auto" and not state:
            state = _natural_rates(objective, now)
        return self._move(objective, now, state, self._rate(int(state.get("done", 0)), state))

    def _move(self, objective: Any, now: Iterate, state: State, lr: float) -> tuple[Iterate, State]:
        settings = self.beta1, self.beta2, self.eps
        if "rates" not in state:
            return adam(objective, now, state, lr, *settings)

        # The same step, for θ in units of its rates, and the gradient in units of the first one.
        done, gradient = state["done"] + 1, now.gradient * state["rates"] / state["unit"]
        move, *means = objective.kernels.adam(
            0 * gradient, gradient, *state["means"], lr, *settings, done
        )
        return objective(now.theta + move * state["rates"]), state | {"done": done, "means": means}

    def _rate(self, done: int, state: State) -> float:
        if self.lr != "auto":
            return self.lr * self._decayed(done)
        return self._decayed(done) if self.decay < 1 else self._left(done / float(state["halved"]))

    def _left(self, time: float) -> float:
        """The share of an automatic rate that is left. It does not depend on the run's length.

        Adam jitters about the minimum by about its rate. So the rate is held, and then falls
        steeply; its slow tail lets a long run go on learning.
        """
        return max(1 / (1 + time**3), self._TAIL / (self._TAIL + time))


def _natural_rates(objective: Any, first: Iterate) -> State:
    if not hasattr(objective, "natural_rates"):
        raise ValueError(
            'Adam("auto") takes its rates from a Problem, so it works only in train. Give lr as a '
            "number, such as 1e-3."
        )
    rates, halved = objective.natural_rates()
    unit = float(abs(first.gradient * rates).max()) or 1.0
    means = np.zeros((2, len(rates)))
    return {"rates": rates, "halved": halved, "unit": unit, "done": 0, "means": means}
