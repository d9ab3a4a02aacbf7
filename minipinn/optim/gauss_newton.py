"""Gauss-Newton with Levenberg-Marquardt damping.

The loss is a sum of squares ‖r(θ)‖². Each step solves the linearised problem
min ‖r + J·δ‖² + damping²·‖δ‖². Undamped, every frequency of the error fades at the same rate
(Paper B, eq. 22), and a linear problem with frozen frequencies is solved in one step.

This file has the step for a FourierNet, which QR solves to rounding. geodesic.py has a deep one's.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from minipinn.checks import check_memory, positive_number
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.optim.base import Finished, Optimizer, TrainedLoss
from minipinn.optim.geodesic import geodesic_step
from minipinn.optim.least_squares import RIDGE, LeastSquares

# The damping follows Marquardt's rule, with factors that come from experiment.
FIRST_DAMPING = 1e-5  # of a nonlinear problem, whose undamped step would buy huge coefficients
DECREASE, INCREASE = 100, 30  # after a step that lowered the loss, and after one that did not
MAX_DAMPING = 1e6
ROUNDING = 1e-16


@dataclass(frozen=True)
class GaussNewton(Optimizer):
    """Damped Gauss-Newton. It stops when no step lowers the loss.

    It stores a points-by-parameters matrix, so use a few hundred frequencies, best frozen, or a
    deep network of a few thousand parameters. For that it adds geodesic acceleration.
    `lr` is the part of each step to take: less than 1 lets you watch the error fade.
    """

    lr: float = 1.0
    _steps_to_learn: ClassVar[int] = 10
    _has_matrices = True

    def __post_init__(self) -> None:
        positive_number("lr", self.lr, most=1)

    def _check_memory(self, n: int, P: int, deep: bool) -> None:
        """Copies of J (n, P), and of its square factor. geodesic.py factors the shorter side."""
        check_memory(
            3 * n * P + 3 * min(n, P) ** 2 if deep else 2 * n * P + 3 * P**2,
            f"Gauss-Newton on {n} points and {P} parameters",
            "Use a smaller network, frozen=True, fewer points, Adam or SOAP",
        )

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        if objective.deep:
            return geodesic_step(objective, np.asarray(now.theta, dtype=float), state, self.lr)
        r, J = objective.linearise(now.theta)
        last = float(state.get("damping", 0 if objective.linear else FIRST_DAMPING))
        damping = max(RIDGE, last / DECREASE)
        magnitude = np.linalg.norm(r) + np.linalg.norm(J @ now.theta)
        system = LeastSquares(J)
        while damping < MAX_DAMPING:
            system.damp(damping)
            trial = objective(now.theta - self.lr * system.solve(r))
            # What cannot be fitted turns J's rounding errors into a step of 1e-16·‖r‖/damping².
            stable = ROUNDING * np.sqrt(min(trial.loss, now.loss)) <= magnitude * damping**2
            if trial.finite and trial.loss < now.loss and stable:
                return trial, {"damping": np.array(damping)}
            damping *= INCREASE
        raise Finished("no Gauss-Newton step lowers the loss")
