"""Objective: the loss as a function of θ. `train` minimises one, and so can a user's own loop."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.checks import ProblemError
from minipinn.core.network import Layout
from minipinn.fourier.network import Ansatz
from minipinn.kernels import Array
from minipinn.problem.problem import Problem
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.training import backend as backends
from minipinn.training import preparing
from minipinn.training.loss import FourierLoss
from minipinn.training.monitor import PinnMonitor
from minipinn.training.preparing import Options
from minipinn.training.rates import natural_rates
from minipinn.training.result import Results
from minipinn.training.supervise import Run
from minipinn.training.techniques import ADAPTIVE

KEYWORDS = (
    "points", "condition_points", "seed", "backend", "weighting", "transform", "causal", "batch",
    "dtype",
)  # fmt: skip


class Objective:
    """The loss that `train` would minimise, with the same keywords, as a function of θ.

    >>> from scipy.optimize import minimize
    >>> decay = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1", exact="exp(-t)")
    >>> loss = mp.Objective(decay, mp.FourierNet(10, mp.Gaussian(0.5)), points=50)
    >>> found = minimize(loss.value_and_gradient, loss.theta, jac=True)
    >>> loss.solution(found.x).error() < 1e-3
    True

    theta: the first parameters, as a flat array. Unknown constants come last.
    """

    def __init__(
        self, problem: Problem, network: Ansatz | Solution | Options, **keywords: Any
    ) -> None:
        for name in keywords.keys() - KEYWORDS:
            raise TypeError(
                f"Objective has no keyword {name!r}. It takes those of train that define the "
                f"loss: {', '.join(KEYWORDS)}."
            )
        if isinstance(network, Options):  # train reads its keywords once, for all its windows
            options = network
        else:
            options = Options.read(problem, network, **keywords)
        preparing.refuse_jumps(problem)
        preparing.check_size(problem, options)
        self._problem, self._options, self._step = problem, options, options.steps_done
        techniques, region = options.techniques, problem.equations.region
        self._precision = functools.partial(backends.precision, options.backend, techniques.dtype)

        # 1. The first network, and the equations that it must satisfy, at their points.
        model, constants, frozen = preparing.starting_point(
            problem, options.network, options.sampling
        )
        self._equations = equations = (
            options.transform.applied(problem.equations) if options.transform else problem.equations
        )
        try:
            blocks = options.sampling.blocks(equations)
        except ProblemError as error:
            if not options.transform:
                raise
            hint = "The transform and its derivatives are part of each line, so check them too."
            raise ProblemError(f"{error} {hint}") from None

        # 2. The terms of the loss. A line that has a weight of its own is a term of its own.
        weighting = techniques.weighting
        if options.resumed and weighting in (None, *ADAPTIVE):
            weighting = options.resumed._run["weights"]
        lines = set(weighting) if isinstance(weighting, Mapping) else set()
        loss: Any
        with self._precision():
            if options.backend == "jax":
                loss = backends.jax().JaxLoss(blocks, model, frozen, region, techniques, lines)
            else:
                periodic = tuple(np.flatnonzero(region.periodic).tolist())
                layout = Layout(replace(model, backend=options.backend), frozen, periodic)
                loss = FourierLoss(blocks, layout, lines)
            theta = loss.pack(model, constants)
            if options.optimizer:
                n = sum(len(block.points) for block in blocks)
                options.optimizer._check_memory(n, len(theta), loss.deep)

            # 3. Their weights.
            if techniques.batch:
                loss.draw(options.steps_done)
            loss.weights = preparing.first_weights(equations, loss, theta, weighting, options)
        loss.natural_rates = functools.partial(natural_rates, equations, loss, theta)
        self._loss, self._shape, self.theta = loss, theta.shape, np.array(theta)

    def value_and_gradient(self, theta: ArrayLike) -> tuple[float, Array]:
        """The loss and its gradient. With `batch` or changing weights, each call is a step."""
        loss, theta = self._loss, self._flat(theta)
        with self._precision():
            found = loss(theta)
            self._options.techniques.update(loss, theta, self._step)
        self._step += 1
        return found.loss, np.array(found.gradient, dtype=float)

    def residuals(self, theta: Any) -> dict[str, Any]:
        """By the text of each equation and condition, and "data": left minus right at its points.

        They are not weighted, except that measurements with a sigma are in proportion to 1/sigma.
        A complex line gives its real parts, and then its imaginary parts.
        With backend="jax", JAX can trace and differentiate this, in the precision it is set to.
        """
        loss = self._loss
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
            now = self._loss(self._flat(theta))
            if not now.finite:
                raise ValueError("The loss is not finite at this theta. Pass an earlier one.")
            monitor = PinnMonitor(self._problem, self._options, self._loss, now)
            return Results(monitor).final(Run(now, {}, 0, Status.COMPLETED))

    def _flat(self, theta: ArrayLike) -> Array:
        try:
            flat = np.array(theta, dtype=float)
        except TypeError as error:
            raise TypeError(
                f"theta must be an array of numbers; got a {type(theta).__name__}. JAX can trace "
                'only .residuals, and only with backend="jax".'
            ) from error
        self._check_shape(flat)
        return flat

    def _check_shape(self, theta: Array) -> None:
        if theta.shape != self._shape:
            raise ValueError(
                f"theta must be flat, of shape {self._shape}, as .theta is; got {theta.shape}."
            )
