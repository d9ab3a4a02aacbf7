"""Gauss-Newton with Levenberg-Marquardt damping.

The loss is a sum of squares ‖r(θ)‖². Each step solves the linearised problem
min ‖r + J·δ‖² + damping²·‖δ‖². Undamped, every frequency of the error fades at the same rate
(Paper B, eq. 22), and a linear problem with frozen frequencies is solved in one step.
"""

from dataclasses import dataclass

import numpy as np

from minipinn.checks import positive_number
from minipinn.optim.base import Finished, Iterate, Objective, Optimizer, State
from minipinn.optim.least_squares import RIDGE, LeastSquares


@dataclass(frozen=True)
class GaussNewton(Optimizer):
    """Damped Gauss-Newton. It stops when no step lowers the loss.

    It stores a points-by-parameters matrix, so use a few hundred frequencies, best frozen.
    `lr` is the part of each step to take: less than 1 lets you watch the error fade.
    """

    lr: float = 1.0

    def __post_init__(self) -> None:
        positive_number("lr", self.lr, most=1)

    def _step(self, objective: Objective, now: Iterate, state: State) -> tuple[Iterate, State]:
        r, J = objective.linearise(now.theta)
        # A linearisation that is only roughly right would otherwise buy huge coefficients.
        last = float(state.get("damping", 0 if objective.linear else 1e-5))
        damping = max(RIDGE, last / 100)
        size = np.linalg.norm(r) + np.linalg.norm(J @ now.theta)
        system = LeastSquares(J)
        while damping < 1e6:
            system.damp(damping)
            trial = objective(now.theta - self.lr * system.solve(r))
            # What cannot be fitted turns J's rounding errors into a step of 1e-16·‖r‖/damping².
            steady = 1e-16 * np.sqrt(min(trial.loss, now.loss)) <= size * damping**2
            if trial.finite and trial.loss < now.loss and steady:
                return trial, {"damping": np.array(damping)}
            damping *= 30
        raise Finished("no Gauss-Newton step lowers the loss")
