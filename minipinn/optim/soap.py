"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each weight matrix's gradients.

For a matrix with gradient G, running means of GGᵀ and GᵀG have eigenvectors Q_L and Q_R. In those
bases the entries of G are nearly uncorrelated, so Adam's rescaling of each entry is nearly a
second-order step:

    W ← W − lr · Q_L [ Q_Lᵀ M Q_R / (√V + ε) ] Q_Rᵀ,      M = mean G,      V = mean (Q_Lᵀ G Q_R)²

An array with more axes gets a basis for each. It is written for NumPy or jax.numpy, as `xp`.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minipinn.checks import check_memory, whole_number
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.optim.base import Shapes, TrainedLoss, pieces
from minipinn.optim.first_order import Adam


@dataclass(frozen=True)
class SOAP(Adam):
    """Adam in rotated coordinates. lr is multiplied by `decay` after `every` steps.

    refresh: the number of steps between updates of the bases
    largest: a longer axis than this is not rotated. Nor is a vector, such as a bias.
    """

    lr: Any = 3e-3
    beta1: float = field(default=0.95, kw_only=True)
    beta2: float = field(default=0.95, kw_only=True)
    refresh: int = field(default=10, kw_only=True)
    largest: int = field(default=2048, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("refresh", self.refresh)
        whole_number("largest", self.largest)

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        state = state or self._first(objective.shapes, np.asarray(now.gradient)) | {"done": 0}
        return self._move(objective, now, state, self._rate(int(state["done"]), state))

    def _move(self, objective: Any, now: Iterate, state: State, lr: float) -> tuple[Iterate, State]:
        t, shapes = state["done"] + 1, objective.shapes
        memory = {name: value for name, value in state.items() if name != "done"}
        update = objective.compiled(_update, shapes, self.beta1, self.beta2, self.eps)
        theta, memory = update(now.theta, now.gradient, memory, lr)
        memory = objective.when(t % self.refresh == 0, objective.compiled(_refresh, shapes), memory)
        return objective(theta), memory | {"done": t}

    def _rate(self, done: int, state: State) -> float:
        t = done + 1
        return self.lr * self._decayed(done) * math.sqrt(1 - self.beta2**t) / (1 - self.beta1**t)

    def _first(self, shapes: Shapes, gradient: Any) -> State:
        """For array i: M, V, and for each rotated axis l a statistic S with its eigenvectors Q."""
        state = {}
        for i, G in enumerate(pieces(gradient, shapes)):
            state[f"M{i}"], state[f"V{i}"] = np.zeros_like(G), np.zeros_like(G)
            for l, n in enumerate(G.shape):
                if G.ndim > 1 and 1 < n <= self.largest:
                    check_memory(12 * n * n, f"SOAP on an axis of {n}", "Lower its `largest`")
                    S = state[f"S{i}.{l}"] = (1 - self.beta2) * _gram(np, G, l)
                    state[f"Q{i}.{l}"] = np.linalg.eigh(S)[1][:, ::-1].copy()
        return state


def _update(
    xp: Any,
    shapes: Shapes,
    beta1: float,
    beta2: float,
    eps: float,
    theta: Any,
    gradient: Any,
    old: State,
    lr: float,
) -> tuple[Any, State]:
    state, moves = dict(old), []
    for i, G in enumerate(pieces(gradient, shapes)):
        Q = _bases(state, i, G.ndim)
        # The first G is diagonal in its own bases, so its other entries are rounding errors. M and
        # V must get the same ones, or their ratio has no bound.
        rotated, earlier = _rotated(xp, G, Q), _rotated(xp, state[f"M{i}"], Q)
        state[f"M{i}"] = beta1 * state[f"M{i}"] + (1 - beta1) * G
        V = state[f"V{i}"] = beta2 * state[f"V{i}"] + (1 - beta2) * rotated**2
        move = (beta1 * earlier + (1 - beta1) * rotated) / (xp.sqrt(V) + eps)
        moves.append(_rotated(xp, move, {l: basis.T for l, basis in Q.items()}).ravel())
        for l in Q:
            state[f"S{i}.{l}"] = beta2 * state[f"S{i}.{l}"] + (1 - beta2) * _gram(xp, G, l)
    # A parameter that never had a gradient, such as a frequency on a lattice, must not move.
    moves = xp.concatenate(moves)
    live = xp.concatenate([state[f"M{i}"].ravel() for i in range(len(shapes))]) != 0
    return theta - lr * moves * live, state


def _refresh(xp: Any, shapes: Shapes, old: State) -> State:
    """One step of the power method for each basis, with the largest eigenvalues kept first."""
    state = dict(old)
    for i, shape in enumerate(shapes):
        for l, Q in _bases(state, i, len(shape)).items():
            SQ = state[f"S{i}.{l}"] @ Q
            order = xp.argsort(-(Q * SQ).sum(axis=0))
            state[f"Q{i}.{l}"] = xp.linalg.qr(SQ[:, order])[0]
            state[f"V{i}"] = xp.take(state[f"V{i}"], order, axis=l)
    return state


def _bases(state: State, i: int, axes: int) -> dict[int, Any]:
    return {l: state[f"Q{i}.{l}"] for l in range(axes) if f"Q{i}.{l}" in state}


def _rotated(xp: Any, G: Any, bases: dict[int, Any]) -> Any:
    """Q_Lᵀ G Q_R, for any number of axes."""
    for l, Q in bases.items():
        G = xp.moveaxis(xp.tensordot(G, Q, axes=(l, 0)), -1, l)
    return G


def _gram(xp: Any, G: Any, l: int) -> Any:
    """GGᵀ, with axis l as the rows."""
    rows = xp.moveaxis(G, l, 0).reshape(G.shape[l], -1)
    return rows @ rows.T
