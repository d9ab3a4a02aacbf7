"""Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012), for deep networks.

A deep network's loss has narrow, curved valleys, which a straight step soon leaves. So follow the
parabola θ + v + a/2, whose acceleration a cancels the curvature of the residuals along v:

    v = −(JᵀJ + λ)⁻¹ Jᵀ r          a = −(JᵀJ + λ)⁻¹ Jᵀ r_vv          r_vv = d²r(θ + sv)/ds²

Both use one Cholesky factor. The normal equations lose half the digits, but a deep network does not
reach those, and they cost a fraction of a QR.
"""

import contextlib
from collections.abc import Mapping

import numpy as np
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve

from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.kernels import Array
from minipinn.optim.base import Finished, TrainedLoss

# These come from experiment. λ is measured against the trace of JᵀJ, which has the loss's units.
FIRST_DAMPING = 1e-2
DECREASE = 2.5  # the most, after a step that lowered the loss
INCREASE = 4  # after one that did not
MIN_DAMPING = 1e-18  # below this, λ is lost in the rounding of JᵀJ
MAX_DAMPING = 1e6
MAX_ACCELERATION = 0.75  # ‖a‖/‖v‖. A wilder step may lower the loss, but it saturates the units.
PROBE = 0.1  # h, the part of v over which r_vv is taken as a finite difference
CONDITION_WEIGHT = 30  # how much more of JᵀJ a condition should make up than the equation


def condition_weights(traces: Mapping[str, float]) -> dict[str, float]:
    """The default weights of the loss terms, from each one's share of the trace of JᵀJ.

    Unlike a gradient, J does not depend on how wrong the start happens to be. The conditions count
    for more than the equation, so that early steps do not settle on another of its solutions.
    """
    of_equation = traces.get("equation", 0.0)  # a plain fit has none
    ratios = {kind: of_equation / trace if trace else 0 for kind, trace in traces.items()}
    weights = {kind: CONDITION_WEIGHT * r if 0 < r < np.inf else 1.0 for kind, r in ratios.items()}
    return {kind: 1.0 if kind == "equation" else weight for kind, weight in weights.items()}


class NormalEquations:
    """min ‖J·x − y‖² + λ‖x‖², for J (n, P), in the smaller of the two spaces:

    x = (JᵀJ + λ)⁻¹ Jᵀ y = Jᵀ (JJᵀ + λ)⁻¹ y

    The first has an unknown for each parameter, and the second one for each point.
    """

    def __init__(self, J: Array) -> None:
        self.J, self.by_points = J, J.shape[1] > J.shape[0]
        self.gram = blas.dsyrk(1.0, J.T, trans=self.by_points, lower=True)  # JJᵀ or JᵀJ

    def damp(self, damping: float) -> None:
        """Set λ. It raises LinAlgError if that is too small to outweigh the rounding errors."""
        damped = self.gram.copy(order="F")
        damped[np.diag_indices_from(damped)] += damping
        self.factor = cho_factor(damped, lower=True, overwrite_a=True, check_finite=False)

    def solve(self, y: Array) -> Array:
        if self.by_points:
            return self._transposed_times(cho_solve(self.factor, y, check_finite=False))
        return cho_solve(self.factor, self._transposed_times(y), check_finite=False)

    # NumPy has a BLAS of its own, whose threads would compete with SciPy's. So these avoid `@`.

    def times(self, x: Array) -> Array:
        return blas.dgemv(1.0, self.J.T, x, trans=True)

    def _transposed_times(self, y: Array) -> Array:
        return blas.dgemv(1.0, self.J.T, y)


def geodesic_step(
    objective: TrainedLoss, theta: Array, state: State, lr: float
) -> tuple[Iterate, State]:
    """Raise λ until a gentle step lowers the loss. `lr` is the part of the parabola to follow."""
    r, J = objective.linearise(theta)
    system = NormalEquations(J)
    loss, trace = float(r @ r), np.trace(system.gram)
    damping = max(float(state.get("lambda", FIRST_DAMPING * trace)), MIN_DAMPING * trace)
    while damping < MAX_DAMPING * trace:
        with contextlib.suppress(LinAlgError):
            system.damp(damping)
            v = -system.solve(r)
            slope = (objective.residuals(theta + PROBE * v) - r) / PROBE
            Jv = system.times(v)
            a = -system.solve(2 / PROBE * (slope - Jv))
            gentle = lr * np.linalg.norm(a) <= MAX_ACCELERATION * np.linalg.norm(v)
            trial = objective(theta + lr * v + lr**2 * a / 2) if gentle else None
            if trial and trial.finite and trial.loss < loss:
                predicted = loss - float(np.sum((r + lr * Jv) ** 2))
                return trial, {"lambda": np.array(damping * _change(loss - trial.loss, predicted))}
        damping *= INCREASE
    raise Finished("no Gauss-Newton step lowers the loss")


def _change(actual: float, predicted: float) -> float:
    """Nielsen's factor for λ. It is below 1 if the loss fell by over half of what J predicted."""
    gain_ratio = actual / max(actual, predicted)
    return max(1 / DECREASE, 1 - (2 * gain_ratio - 1) ** 3)
