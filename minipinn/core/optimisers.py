"""Gradient descent and Adam. An optimiser is a function

    optimiser(loss, now, state) → the next iterate, and the next state

`state` is all that it remembers, as a dict of arrays, and is empty at first. Its settings are
bound beforehand, as in functools.partial(adam, lr=1e-3). The arithmetic is in kernels/twin.py.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from minipinn.core.loss import Iterate
from minipinn.kernels import Array, Kernels

State = dict[str, Any]
Optimiser = Callable[[Any, Iterate, State], tuple[Iterate, State]]


class Differentiable(Protocol):
    """What an optimiser needs of a loss."""

    @property
    def kernels(self) -> Kernels: ...

    def __call__(self, theta: Array) -> Iterate: ...


def gd(loss: Differentiable, now: Iterate, state: State, lr: float) -> tuple[Iterate, State]:
    """θ ← θ − lr·∇L. It remembers nothing."""
    return loss(loss.kernels.gd(now.theta, now.gradient, lr)), state


def adam(
    loss: Differentiable,
    now: Iterate,
    state: State,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
) -> tuple[Iterate, State]:
    """θ ← θ − lr·mean(∇L)/√mean(∇L²), with running means of the gradient and its square.

    So each parameter moves by about lr, however steep the loss is in its direction. A step keeps
    the shares beta1 and beta2 of the old means.
    """
    mean, square = state["means"] if state else np.zeros((2, len(now.theta)))
    done = state.get("done", 0) + 1
    theta, mean, square = loss.kernels.adam(
        now.theta, now.gradient, mean, square, lr, beta1, beta2, eps, done
    )
    return loss(theta), {"done": done, "means": [mean, square]}


def stable_rate(loss: Differentiable, now: Iterate) -> float:
    """The largest learning rate at which gradient descent is stable (Paper A, section 6.1.1).

    Along an eigenvector of the Hessian with eigenvalue λ, a step multiplies the error by 1 − lr·λ.
    So the limit is 2/λ_max. Lanczos iteration finds λ_max from products H·v alone, and each of
    those is a difference of two gradients.
    """
    size, norm = len(now.theta), float(np.linalg.norm(now.theta)) or 1.0
    h = norm * (1e-3 if now.gradient.dtype == np.float32 else 1e-6)

    def hessian_times(v: Array) -> Array:
        return np.asarray(loss(now.theta + h * v).gradient - now.gradient) / h

    hessian = LinearOperator((size, size), hessian_times, dtype=float)
    v = np.random.default_rng(0).normal(size=size)
    try:
        (top,) = eigsh(hessian, 1, which="LA", v0=v, tol=1e-3, return_eigenvectors=False)
    except ArpackError:
        top = 0
    if not top > 0:
        raise ValueError("The loss has no curvature here to set a rate by. Give lr as a number.")
    return 2 / float(top)
