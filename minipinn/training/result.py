"""The result of `train`: its Solution, judged by the residual on points that it has never seen."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from minipinn.analysis import accuracy
from minipinn.analysis.counting import missing_condition
from minipinn.piecewise.patches import Patches
from minipinn.problem.blocks.collocation import collocate
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.solution.transform import raw
from minipinn.training.monitor import PinnMonitor
from minipinn.training.supervise import Run

# These limits on the relative residual come from experiment.
FAR = 0.3  # above this, a result is far from a solution. A network that learnt nothing has about 1.
OVERFIT_RESIDUAL = 0.01  # above this, a result has overfitted if
OVERFIT_RATIO = 1e4  # its mean r² is this many times greater between the points than on them


class Verdict(NamedTuple):
    residual: float
    status: Status
    message: str


class Interim(Solution):
    """The Solution that a callback is given after each step.

    Its verdict and its history cost more than a step, so they are computed only if they are read.
    """

    _finish: Callable[[], Solution]

    def __init__(self, finish: Callable[[], Solution], **attributes: Any) -> None:
        vars(self).update(attributes, _finish=functools.cache(finish), _errors={})

    residual = property(lambda self: self._finish().residual)
    status = property(lambda self: self._finish().status)
    message = property(lambda self: self._finish().message)
    history = property(lambda self: self._finish().history)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._finish().__reduce__()


class Results:
    """Build it before training, so that data with no value somewhere are refused at once."""

    def __init__(self, monitor: PinnMonitor) -> None:
        problem, options, start = monitor.problem, monitor.options, monitor.options.network
        self.problem, self.optimizer, self.sampling = problem, options.optimizer, options.sampling
        self.monitor, self.loss, self.unpack = monitor, monitor.loss, monitor.unpack
        self.earlier = start if isinstance(start, Solution) else None
        self.first_points = self.loss.blocks[0].points
        self.unseen = collocate(problem.equations, accuracy.unseen(problem.equations.region))

    def interim(self, run: Run) -> Interim:
        attributes = self._attributes(run)  # now, since the weights and the points may change
        return Interim(lambda: self.final(run, attributes), **attributes)

    def final(self, run: Run, attributes: dict[str, Any] | None = None) -> Solution:
        attributes = attributes or self._attributes(run)
        history = self.monitor.history(run)
        if self.earlier:
            history = self.earlier.history._followed_by(history)
        return Solution(**attributes, **self._verdict(run)._asdict(), history=history)

    def _attributes(self, run: Run) -> dict[str, Any]:
        """The network at the end of this run, with all that it takes to continue from there."""
        loss, monitor, sampling = self.loss, self.monitor, self.sampling
        model, constants = self.unpack(run.now.theta)
        if loss.blocks[0].points is not self.first_points:
            sampling = replace(sampling, redrawn=loss.blocks[0].points.x)
        rule = {"frozen": loss.frozen, "weights": loss.weights, "optimizer": repr(self.optimizer)}
        kept = monitor.snapshots | ({run.steps: model} if monitor.record else {})
        before = self.earlier._snapshots if self.earlier else {}
        return {
            "problem": self.problem,
            "parameters": self.problem.equations.plain(constants.tolist()),
            "_inferred": (constants.copy(), None),
            "_model": Patches.single(model, self.problem.equations.region),
            "_run": vars(sampling) | rule,
            "_state": {name: np.array(value) for name, value in run.state.items()},
            "_snapshots": before | {monitor.done + step: piece for step, piece in kept.items()},
        }

    def _verdict(self, run: Run) -> Verdict:
        equations, unseen = self.problem.equations, self.unseen
        model, constants = self.unpack(run.now.theta)
        status, message = self.monitor.ending(run)
        magnitudes, figures = accuracy.relative_residuals(equations, unseen, model, constants)
        if not equations.formulas:
            message += f" The relative misfit to the data is {figures.max():.1e}."
            return Verdict(float(figures.max()), status, message)
        is_data = np.array([block.residual.kind == "data" for block in unseen])
        residual, misfit = float(figures[~is_data].max()), figures[is_data].max(initial=0)
        message += f" The relative residual on unseen points is {residual:.1e}."
        if misfit > FAR:
            message += f" But the relative misfit to the data is {misfit:.1e}."
        if status not in (Status.COMPLETED, Status.STALLED):
            return Verdict(residual, status, message)

        between = (b.value(b.inputs(model, constants)) for b in unseen[: len(equations.formulas)])
        squares = (np.mean(r**2) for r in between)
        terms = {"equation", *(r.text for r in equations.residuals if r.kind == "equation")}
        on_points = sum(value for term, value in run.now.terms.items() if term in terms)
        if residual > OVERFIT_RESIDUAL and sum(squares) > OVERFIT_RATIO * on_points:
            status = Status.OVERFITTED
            message += (
                " That is far more than at the collocation points. Use more points or lower "
                "frequencies."
            )
        elif self.loss.deep and not raw(model).network._has_order(
            accuracy.highest_order(equations)
        ):
            message += " That proves nothing: it misses the kinks of the network's activation."
        elif residual <= accuracy.TOLERANCE and misfit <= FAR and any(magnitudes.values()):
            status = status if missing_condition(equations) else Status.CONVERGED
        return Verdict(residual, status, message)


def advice_if_far(residual: float, status: Status) -> str:
    """What to try if a run ended far from a solution, and otherwise an empty string."""
    if not (residual > FAR and status in (Status.COMPLETED, Status.STALLED)):
        return ""
    stalled = status == Status.STALLED
    remedy = "another optimiser" if stalled else "more steps, another learning rate"
    return f"That is far from a solution. Try {remedy}, or a network of other frequencies."
