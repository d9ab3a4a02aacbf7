"""Quasi-Newton methods: Newton's step −H·g, with the inverse Hessian H learnt from the gradients.

After a step s = θ' − θ that changes the gradient by y = g' − g, H is corrected so that H·y = s.
Directions of low curvature, which gradient descent hardly moves along, then get long steps.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from minipinn.checks import check_memory, whole_number
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.kernels import Array
from minipinn.optim.base import Finished, Optimizer, TrainedLoss

PENDING = 96  # rank-one terms that wait to join a dense H; from experiment


class QuasiNewton(Optimizer):
    """The line search that all the methods share. They differ in how they keep H."""

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        g = now.gradient
        if not g @ g > 0:
            raise Finished("the gradient is zero")
        found = line_search(objective, now, -self._times(state, g)) if state else None
        if not found:  # start afresh, with the step at which the tangent reaches zero loss
            state, found = {}, line_search(objective, now, -now.loss / (g @ g) * g)
        if not found:
            raise Finished("the line search found no lower loss, even down the gradient")
        new, alpha = found
        s, y = new.theta - now.theta, new.gradient - g
        if not 0 < y @ s < np.inf:  # no curvature was seen, so there is nothing to learn
            return new, state
        return new, self._learn(state, s, g, new.gradient, -alpha * float(s @ g))

    def _times(self, state: State, v: Array) -> Array:
        """H·v."""
        raise NotImplementedError

    def _learn(self, state: State, s: Array, g: Array, g_new: Array, sBs: float) -> State:
        """The next H, for y = g_new − g. sBs is sᵀH⁻¹s, which needs no inverse, as s = −αHg."""
        raise NotImplementedError


def line_search(
    objective: TrainedLoss, now: Iterate, direction: Array
) -> tuple[Iterate, float] | None:
    """The iterate θ + α·direction and its α, or None if no trial lowers the loss.

    SciPy looks for the strong Wolfe conditions: a lower loss, and a flatter slope. Where it fails,
    the lowest point that it tried will do, or else one of ever shorter steps.
    """
    from scipy.optimize import line_search as wolfe  # slow to import

    trials: dict[float, Iterate] = {}

    def at(alpha: float) -> Iterate:
        if alpha not in trials:
            trials[alpha] = objective(now.theta + alpha * direction)
        return trials[alpha]

    slope = now.gradient @ direction
    if not slope < 0:
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        alpha, *_ = wolfe(
            lambda x: at(x[0]).loss if at(x[0]).finite else np.inf,
            lambda x: np.array([at(x[0]).gradient @ direction]),
            xk=np.zeros(1),
            pk=np.ones(1),
            gfk=np.array([slope]),
            old_fval=now.loss,
            c1=1e-4,
            c2=0.9,
            maxiter=30,
        )
    tried = sorted(trials, key=lambda alpha: np.nan_to_num(trials[alpha].loss, nan=np.inf))
    for candidate in [alpha or tried[0], *(0.1**k for k in range(1, 16))]:
        if at(candidate).finite and at(candidate).loss < now.loss:
            return at(candidate), candidate
    return None


@dataclass(frozen=True)
class LBFGS(QuasiNewton):
    """BFGS that never stores H, only the last `memory` pairs (s, y). It suits any width."""

    memory: int = 50

    def __post_init__(self) -> None:
        whole_number("memory", self.memory)

    def _check_memory(self, n: int, P: int, deep: bool) -> None:
        check_memory(4 * self.memory * P, f"{self} on {P} parameters", "Lower its memory")

    def _times(self, state: State, v: Array) -> Array:
        """Unroll H' = (I − syᵀ/yᵀs) H (I − ysᵀ/yᵀs) + ssᵀ/yᵀs, down to H = I·yᵀs/yᵀy."""
        pairs, weights = list(zip(state["s"], state["y"], strict=True)), []
        for s, y in reversed(pairs):
            weights.append(s @ v / (y @ s))
            v = v - weights[-1] * y
        s, y = pairs[-1]
        v = v * (y @ s) / (y @ y)
        for s, y in pairs:
            v += (weights.pop() - y @ v / (y @ s)) * s
        return v

    def _learn(self, state: State, s: Array, g: Array, g_new: Array, sBs: float) -> State:
        return {
            name: np.array([*state.get(name, ()), latest][-self.memory :])
            for name, latest in (("s", s), ("y", g_new - g))
        }


class SelfScaled(QuasiNewton):
    """The Broyden family, with H divided by τ at every step (Al-Baali; Urbán et al. for PINNs):

        H' = [H − (Hy)(Hy)ᵀ/yᵀHy + φ·yᵀHy·vvᵀ] / τ + ssᵀ/yᵀs,      v = s/yᵀs − Hy/yᵀHy

    A method chooses τ and φ from h = yᵀHy/yᵀs and b = sᵀH⁻¹s/yᵀs, which are both 1 if H was right.

    A pass over a large matrix is dearer than the rest of a step. So H is kept as

        H = scale·(D + Σ_k weight_k·u_k u_kᵀ)

    and the terms join the dense matrix D, state["H"], only now and then. That leaves one pass a
    step, for D·g. BLAS touches only the upper triangle of D.
    """

    _has_matrices = True

    def _check_memory(self, n: int, P: int, deep: bool) -> None:
        check_memory(
            P * P,
            f"The {P} by {P} inverse Hessian of {self}",
            "Use LBFGS(), which stores no matrix, or a smaller network",
        )

    def _times(self, state: State, v: Array) -> Array:
        """It remembers its last D·v, since each gradient is asked for three times."""
        if "u" not in state:
            state |= _dense(state["H"])
        if not np.array_equal(v, state.get("v", ())):
            state["v"], state["Dv"] = v, blas.dsymv(1.0, state["H"], v)
        return state["scale"] * (state["Dv"] + (state["u"] @ v * state["weights"]) @ state["u"])

    def _learn(self, state: State, s: Array, g: Array, g_new: Array, sBs: float) -> State:
        y = g_new - g
        ys = float(y @ s)
        if not state:  # start from the multiple of I that has the curvature just seen
            state, sBs = {"H": np.eye(len(s), order="F")}, float((s @ s) * (y @ y)) / ys
            np.fill_diagonal(state["H"], ys / (y @ y))
        Hg = self._times(state, g)
        Hy = self._times(state, g_new) - Hg
        yHy = float(y @ Hy)
        if not yHy > 0:  # rounding has spoilt H
            return {}
        tau, phi = self._scaling(yHy / ys, sBs / ys, len(s))
        scale = state["scale"] / tau
        weights = np.array([-1 / yHy / tau, phi * yHy / tau, 1 / ys]) / scale
        state = state | {
            "scale": scale,
            "weights": np.append(state["weights"], weights),
            "u": np.vstack([state["u"], Hy, s / ys - Hy / yHy, s]),
        }
        return state if len(state["u"]) < PENDING else _folded(state)

    def _scaling(self, h: float, b: float, n: int) -> tuple[float, float]:
        """τ and φ, for n parameters."""
        raise NotImplementedError


def _dense(D: Array) -> State:
    """H = D, with no terms waiting."""
    return {"H": D, "scale": np.array(1.0), "weights": np.zeros(0), "u": np.zeros((0, len(D)))}


def _folded(state: State) -> State:
    """The same H as one matrix, in place. BLAS adds ±UᵀU, so each sign takes a pass."""
    D, scale, weights = state["H"], float(state["scale"]), state["weights"]
    U = np.sqrt(abs(weights))[:, None] * state["u"]
    D = blas.dsyrk(scale, U[weights > 0].T, beta=scale, c=D, overwrite_c=True)
    return _dense(blas.dsyrk(-scale, U[weights < 0].T, beta=1.0, c=D, overwrite_c=True))


@dataclass(frozen=True)
class SSBFGS(SelfScaled):
    """Self-scaled BFGS. It stores a matrix of parameters by parameters: 0.5 GB at 8,000."""

    def _scaling(self, h: float, b: float, n: int) -> tuple[float, float]:
        return min(1, 1 / b), 1.0


@dataclass(frozen=True)
class SSBroyden(SelfScaled):
    """Self-scaled Broyden, Paper B's best optimiser. It stores the same matrix as SSBFGS."""

    def _scaling(self, h: float, b: float, n: int) -> tuple[float, float]:
        a = b * h - 1  # at least 0, and 0 if s and Hy are parallel: then φ does not matter
        if a < 1e-12:
            return min(1, 1 / b), 1.0
        rho = min(1, h * (1 - np.sqrt(a / (1 + a))))
        theta = max((rho - 1) / a, min(1 / rho, (1 - b) / b))
        ratio = 1 + a * theta  # of determinants: this update's to that of BFGS
        root = abs(ratio) ** (1 / (1 - n))
        if theta <= 0:
            return min(min(1, 1 / b) * root, ratio), (1 - theta) / ratio
        return min(1, 1 / b) * min(root, 1 / theta), (1 - theta) / ratio
