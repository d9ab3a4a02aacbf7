"""What an optimiser is given, and what it must do."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from minipinn.kernels import Array, Kernels

State = dict[str, Any]  # all that an optimiser remembers, as arrays; it is saved with the solution
Shapes = tuple[tuple[int, ...], ...]


def pieces(vector: Any, shapes: Shapes) -> list[Any]:
    """A flat vector, such as θ, cut into arrays of these shapes."""
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    return [vector[a:b].reshape(shape) for a, b, shape in zip(ends, ends[1:], shapes, strict=False)]


class Iterate(NamedTuple):
    """The parameters θ, with the loss and its gradient there."""

    theta: Array
    loss: float
    gradient: Array
    terms: dict[str, float]  # the parts of the loss, before weighting

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(float(abs(self.gradient).max())))


class Objective(Protocol):
    kernels: Kernels
    linear: bool  # are the residuals linear in θ?
    deep: bool  # is θ a deep network's?
    shapes: Shapes  # of the arrays that θ holds, one after another

    def __call__(self, theta: Array) -> Iterate: ...

    def residuals(self, theta: Array) -> Array:
        """The r of `linearise` alone. Only a deep objective needs it."""

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """The residuals r, with loss = ‖r‖², and their Jacobian ∂r/∂θ."""

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        """function(xp, *fixed, …), where xp is the array library that θ lives in."""


class Finished(Exception):
    """An optimiser can do no more. The message says why."""


class Optimizer:
    """An immutable rule for getting from one iterate to the next."""

    _steps_to_learn: ClassVar[int] = 100  # fewer are a trial, which need not get near a solution

    @property
    def _compares_losses(self) -> bool:
        """Does it need the loss to be the same function at every step?"""
        return True

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        """The next iterate and state. `state` starts empty, and may be overwritten."""
        raise NotImplementedError
