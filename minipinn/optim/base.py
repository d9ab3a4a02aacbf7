"""What an optimiser is given, and what it must do."""

import contextlib
import math
import reprlib
import warnings
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from minipinn.core.loss import Iterate
from minipinn.core.optimisers import Differentiable, State
from minipinn.kernels import Array

Shapes = tuple[tuple[int, ...], ...]


def pieces(vector: Any, shapes: Shapes) -> list[Any]:
    """A flat vector, such as θ, cut into arrays of these shapes."""
    ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    return [vector[a:b].reshape(shape) for a, b, shape in zip(ends, ends[1:], shapes, strict=False)]


class TrainedLoss(Differentiable, Protocol):
    """A loss, with what the optimisers beyond GD and Adam need to know of it."""

    linear: bool  # are the residuals linear in θ?
    deep: bool  # is θ a deep network's?
    shapes: Shapes  # of the arrays that θ holds, one after another

    def residuals(self, theta: Array) -> Array:
        """The r of `linearise` alone. Only a deep objective needs it."""

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """The residuals r, with loss = ‖r‖², and their Jacobian ∂r/∂θ."""

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        """function(xp, *fixed, …), where xp is the array library that θ lives in."""

    def when(self, condition: Any, function: Callable[[Any], Any], value: Any) -> Any:
        """function(value) if condition else value, in a form that a compiled loop can hold."""


class Stride(NamedTuple):
    """k steps that one compiled loop took: where they ended, and the figures after each."""

    now: Iterate
    state: State
    finite: np.ndarray  # (k,): were the loss and its gradient?
    losses: Array  # (k,)
    terms: dict[str, Array]  # each (k,)
    constants: Array  # (k, unknown constants)


# loop(optimizer, state, rates) takes optimizer._move once with each of these learning rates.
Loop = Callable[[Any, State, list[float]], Stride]


class Finished(Exception):
    """An optimiser can do no more. The message says why."""


class Optimizer:
    """An immutable rule for getting from one iterate to the next.

    To write your own, subclass it and define `step`. The package's own need more than a gradient,
    or keep θ on a GPU, so they define `_step`.

    >>> class Momentum(mp.Optimizer):
    ...     def step(self, theta, gradient, state):
    ...         velocity = 0.9 * state.get("velocity", 0) - 0.1 * gradient
    ...         return theta + velocity, {"velocity": velocity}
    >>> Momentum().step(np.array([1.0]), np.array([2.0]), {})
    (array([0.8]), {'velocity': array([-0.2])})
    """

    _steps_to_learn: ClassVar[int] = 100  # fewer are a trial, which need not get near a solution
    _has_matrices: Any = False  # is a step mostly linear algebra on the host, where no GPU helps?

    def __init_subclass__(cls, **options: Any) -> None:
        """A `step` is used even if a parent class, such as Adam, has its own `_step`."""
        super().__init_subclass__(**options)
        if "step" in vars(cls) and "_step" not in vars(cls):
            cls._step = Optimizer._step  # type: ignore[method-assign]

    def step(self, theta: Array, gradient: Array, state: State) -> tuple[Array, State]:
        """The new θ and state, from θ (P,) and the loss's gradient (P,) there.

        `state` is a dict of arrays, empty at first. Keep all memory in it, so that a run can be
        saved and continued. The arguments are NumPy copies, which you may overwrite.
        """
        raise NotImplementedError(
            f"{type(self).__name__} has no step(theta, gradient, state). Define it in a subclass "
            "of Optimizer, and return the new theta and state."
        )

    def __repr__(self) -> str:
        """A continued run keeps its state if this is unchanged."""
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"

    @property
    def _compares_losses(self) -> bool:
        """Does it need the loss to be the same function at every step? No `step` sees the loss."""
        return type(self)._step is not Optimizer._step

    def _check_memory(self, n: int, P: int, deep: bool) -> None:
        """Before any work, refuse matrices that are too large, for n points and P parameters."""

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        """The next iterate and state. `state` starts empty, and may be overwritten."""
        copies = {name: np.array(value) for name, value in state.items()}
        result = self.step(np.array(now.theta, float), np.array(now.gradient, float), copies)
        source = f"{type(self).__name__}.step"
        theta, state = _checked(source, result, np.shape(now.theta))
        if not np.isfinite(theta).all():  # it may come late in a run, which an error would lose
            warnings.warn(
                f"{source} returned NaN or infinity in theta, from a finite theta and gradient. "
                "Look for a division by zero, as where a gradient is zero, or the root of a "
                "negative number. The result is the run so far.",
                stacklevel=7,
            )
            return now._replace(theta=theta, loss=np.nan), state  # so the run has diverged
        return objective(theta), state

    def _stride(self, loop: Loop, state: State, most: int) -> Stride | None:
        """Up to `most` steps in a compiled loop, after a first `_step`; None if it cannot."""
        return None


def _checked(source: str, result: Any, shape: tuple[int, ...]) -> tuple[Array, State]:
    """What a user's `step` returned, as arrays that can be trained on and saved."""
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)):
        raise TypeError(
            f"{source} must end with `return theta, state`, where state is a dict of arrays; it "
            f"returned {reprlib.repr(result)}."
        )
    theta = _numbers(source, "theta", result[0])
    if theta.shape != shape:
        raise ValueError(
            f"{source} returned a theta of shape {theta.shape}, but was given one of shape "
            f"{shape}. Return one number for each parameter."
        )
    if not all(isinstance(name, str) for name in result[1]):
        raise TypeError(f"{source} must name the entries of state by text; got {[*result[1]]}.")
    state = {name: _numbers(source, f"state[{name!r}]", v) for name, v in result[1].items()}
    return theta.astype(float), state


def _numbers(source: str, name: str, value: Any) -> np.ndarray:
    with contextlib.suppress(ValueError):  # a ragged list
        if (array := np.array(value)).dtype.kind in "biuf":
            return array
    raise TypeError(
        f"{source} must return {name} as a real number or an array of them; got "
        f"{reprlib.repr(value)}."
    )
