"""What an optimiser is given, and what it must do."""

from typing import NamedTuple, Protocol

import numpy as np

from minipinn.kernels import Array, Kernels

State = dict[str, Array]  # all that an optimiser remembers; it is saved with the solution


class Iterate(NamedTuple):
    """The parameters θ, with the loss and its gradient there."""

    theta: Array
    loss: float
    gradient: Array
    terms: dict[str, float]  # the parts of the loss, before weighting

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(self.gradient).all())


class Objective(Protocol):
    kernels: Kernels
    linear: bool  # are the residuals linear in θ?

    def __call__(self, theta: Array) -> Iterate: ...

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """The residuals r, with loss = ‖r‖², and their Jacobian ∂r/∂θ."""


class Finished(Exception):
    """An optimiser can do no more. The message says why."""


class Optimizer:
    """An immutable rule for getting from one iterate to the next."""

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        """The next iterate and state. `state` starts empty, and may be overwritten."""
        raise NotImplementedError
