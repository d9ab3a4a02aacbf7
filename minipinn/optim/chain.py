"""One optimiser after another."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import whole_number
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.optim.base import Finished, Loop, Optimizer, Stride, TrainedLoss


@dataclass(frozen=True)
class Chain(Optimizer):
    """Two optimisers in turn: `first`, and `then` from step `after` on.

    A usual pair is `Chain(Adam(1e-3), LBFGS(), after=1000)`. The change comes sooner if `first` can
    do no more.
    """

    first: Optimizer
    then: Optimizer
    after: int

    def __post_init__(self) -> None:
        if not isinstance(self.first, Optimizer) or not isinstance(self.then, Optimizer):
            raise TypeError("Chain takes two optimisers: Chain(Adam(1e-3), LBFGS(), after=1000).")
        whole_number("after", self.after)

    @property
    def lr(self) -> Any:
        """For advice, if the run diverges."""
        return getattr(self.first, "lr", None) or getattr(self.then, "lr", None)

    @property
    def _compares_losses(self) -> bool:
        return self.first._compares_losses or self.then._compares_losses

    @property
    def _has_matrices(self) -> bool:
        return self.first._has_matrices or self.then._has_matrices

    def _check_memory(self, n: int, P: int, deep: bool) -> None:
        self.first._check_memory(n, P, deep)
        self.then._check_memory(n, P, deep)

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        done, inner = _unmarked(state)
        if done < self.after:
            with contextlib.suppress(Finished):
                new, inner = self.first._step(objective, now, inner)
                return new, _marked(done + 1, inner)
            done = self.after
        if done == self.after:  # start afresh, with θ back from any device
            now, inner = objective(np.asarray(now.theta, dtype=float)), {}
        new, inner = self.then._step(objective, now, inner)
        return new, _marked(done + 1, inner)

    def _stride(self, loop: Loop, state: State, most: int) -> Stride | None:
        done, inner = _unmarked(state)
        if done == self.after:
            return None
        if done < self.after:
            stride = self.first._stride(loop, inner, min(most, self.after - done))
        else:
            stride = self.then._stride(loop, inner, most)
        return stride and stride._replace(state=_marked(done + len(stride.losses), stride.state))


def _marked(done: int, inner: State) -> State:
    """A dot keeps the inner optimiser's entries apart from the chain's own count."""
    return {f".{name}": value for name, value in inner.items()} | {"done": np.array(done)}


def _unmarked(state: State) -> tuple[int, State]:
    inner = {name.removeprefix("."): value for name, value in state.items() if name != "done"}
    return int(state.get("done", 0)), inner
