"""Residual-based adaptive sampling (Wu et al., 2023): move the points to where the fit is bad.

From a pool of fresh uniform points, half of the new ones are chosen with a probability in
proportion to |r|. The other half stay uniform, so that no part of the region is forgotten. Their
number never changes, so JAX compiles nothing again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minipinn.checks import check_memory
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.kernels import Array, Points
from minipinn.optim.base import Finished, Optimizer, TrainedLoss
from minipinn.problem.blocks.block import FormulaBlock, Model
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.equations import Equations
from minipinn.training.techniques import Techniques

POOL = 8  # candidates for each point that is chosen by its residual; from experiment


class Resampled(Optimizer):
    """`optimizer`, with the equation's points redrawn every few steps, which `clock` counts.

    A step starts from the loss and the gradient on the points that it will use. So a line search
    compares like with like, and a quasi-Newton method keeps its memory: each of its differences of
    gradients comes from one set of points.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        equations: Equations,
        techniques: Techniques,
        clock: Callable[[], int],
    ) -> None:
        self.optimizer, self.equations, self.techniques = optimizer, equations, techniques
        self.clock = clock

    def _step(self, objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        assert self.techniques.resample
        due = self.clock() > 0 and self.clock() % self.techniques.resample == 0
        try:
            return self.optimizer._step(
                objective, self._redraw(objective, now) if due else now, state
            )
        except Finished:  # these points have no more to teach, but others may
            if due:
                raise
            return self.optimizer._step(objective, self._redraw(objective, now), state)

    def _redraw(self, loss: Any, now: Iterate) -> Iterate:
        rng = np.random.default_rng([self.techniques.seed, 3, self.clock()])
        n, count = len(loss.blocks[0].points), len(self.equations.formulas)
        model, constants = loss.unpack(now.theta)
        x = by_residual(self.equations, model, constants, n, rng)
        if len(x) < n:  # the residual is undefined nearly everywhere
            return now
        loss.move([*_blocks(self.equations, Points(x)), *loss.blocks[count:]])
        if self.techniques.batch:
            loss.draw(self.clock() + 1)
        return loss(now.theta)


def by_residual(
    equations: Equations, model: Model, constants: Array, n: int, rng: np.random.Generator
) -> Array:
    """n points (n, d), at none of which the residual is undefined."""
    region, chosen = equations.region, n // 2
    size = n + POOL * chosen
    check_memory(20 * region.d * size, f"Resampling {n} points", "Use fewer points")
    pool = scattered(region, equations.residuals[0], size, rng)
    squares = (b.value(b.inputs(model, constants)) ** 2 for b in _blocks(equations, pool))
    r = np.sqrt(sum(squares, np.zeros(len(pool))))
    x, r = pool.x[np.isfinite(r)], r[np.isfinite(r)]
    # The smallest E/r, with E exponential, are a draw without replacement in proportion to r.
    uniform = n - chosen
    keys = rng.exponential(size=len(r[uniform:])) / (r[uniform:] + np.finfo(float).tiny)
    return np.concatenate([x[:uniform], x[uniform:][np.argsort(keys)[:chosen]]])


def _blocks(equations: Equations, points: Points) -> list[FormulaBlock]:
    residuals = equations.residuals[: len(equations.formulas)]
    return [FormulaBlock(residual, points, equations, merge=True) for residual in residuals]
