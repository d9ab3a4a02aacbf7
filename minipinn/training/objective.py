"""Objective: the loss of `train` as a function, for an optimiser or a loop of one's own."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.fourier.network import Ansatz
from minipinn.kernels import Array
from minipinn.problem.problem import Problem
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.training import backend as backends
from minipinn.training.monitor import PinnMonitor
from minipinn.training.preparing import Options, Prepared
from minipinn.training.result import Results
from minipinn.training.supervise import Run

KEYWORDS = (
    "points", "condition_points", "seed", "backend", "weighting", "transform", "causal", "batch",
    "dtype",
)  # fmt: skip


class Objective:
    """The loss that train(problem, network, …, **keywords) would minimise.

    >>> loss = Objective(problem, FourierNet(50, Informed()), points=400)
    >>> found = scipy.optimize.minimize(loss.value_and_gradient, loss.theta, jac=True)
    >>> u = loss.solution(found.x)

    theta: the first parameters, as a flat array. Unknown constants come last.
    """

    def __init__(self, problem: Problem, network: Ansatz | Solution, **keywords: Any) -> None:
        for name in keywords.keys() - KEYWORDS:
            raise TypeError(
                f"Objective has no keyword {name!r}. It takes those of train that define the "
                f"loss: {', '.join(KEYWORDS)}."
            )
        self._options = Options.read(problem, network, **keywords)
        with self._precision():
            self._prepared = Prepared(problem, self._options)
        self._step, self.theta = self._options.steps_done, np.array(self._prepared.theta)

    def value_and_gradient(self, theta: ArrayLike) -> tuple[float, Array]:
        """The loss and its gradient. With `batch` or an adaptive weighting, each call is a step."""
        loss, theta = self._prepared.loss, self._flat(theta)
        with self._precision():
            found = loss(theta)
            self._options.techniques.update(loss, theta, self._step)
        self._step += 1
        return found.loss, np.array(found.gradient, dtype=float)

    def residuals(self, theta: Any) -> dict[str, Any]:
        """By the text of each equation and condition, and "data": left minus right at its points.

        They are not weighted, except that measurements with a sigma are in proportion to 1/sigma.
        With backend="jax", JAX can trace and differentiate this, in the precision it is set to.
        """
        loss = self._prepared.loss
        if self._options.backend == "jax" and backends.jax().is_traced(theta):
            self._check_shape(theta)
            xp, values = theta.__array_namespace__(), loss.by_block(theta)
        else:
            with self._precision():
                xp, values = np, [np.asarray(r) for r in loss.by_block(self._flat(theta))]
        parts: dict[str, list[Any]] = {}
        for block, r in zip(loss.blocks, values, strict=True):
            is_data = block.residual.kind == "data"
            parts.setdefault("data" if is_data else block.residual.text, []).append(r)
        return {text: xp.concatenate(each) for text, each in parts.items()}

    def solution(self, theta: ArrayLike) -> Solution:
        """The network with these parameters. It can be plotted, saved, or passed to `train`."""
        with self._precision(), np.errstate(all="ignore"):
            now = self._prepared.loss(self._flat(theta))
            if not now.finite:
                raise ValueError("The loss is not finite at this theta. Pass an earlier one.")
            monitor = PinnMonitor(self._prepared, now, 0, ())
            found = Results(self._prepared, None, monitor).final(Run(now, {}, 0, Status.COMPLETED))
        return replace(found, message=found.message.replace("Took 0 steps.", "From an Objective."))

    def _precision(self) -> Any:
        return backends.precision(self._options.backend, self._options.techniques.dtype)

    def _flat(self, theta: ArrayLike) -> Array:
        self._check_shape(flat := np.array(theta, dtype=float))
        return flat

    def _check_shape(self, theta: Array) -> None:
        if theta.shape != (shape := self._prepared.theta.shape):
            raise ValueError(
                f"theta must be flat, of shape {shape}, as .theta is; got {theta.shape}."
            )
