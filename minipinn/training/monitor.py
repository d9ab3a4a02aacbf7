"""What `train` does around each step: adapt the loss, keep the history, and detect divergence."""

from collections.abc import Container

import numpy as np

from minipinn.analysis import accuracy
from minipinn.checks import ProblemError
from minipinn.core.loss import Iterate
from minipinn.optim.base import Optimizer
from minipinn.problem.blocks.block import Model
from minipinn.solution.history import History
from minipinn.solution.status import Status
from minipinn.training.preparing import Prepared
from minipinn.training.supervise import Run

BLOW_UP = 1e20  # a loss this many times its first value ends the run at once
DIVERGING = 100  # a run whose last loss is this many times its first has diverged too
ERROR_SAMPLES = 50  # the error against `exact` is taken about this often in a run


class PinnMonitor:
    """The loop's Monitor for a run of `steps` steps. It keeps the network at those in `record`."""

    def __init__(
        self, prepared: Prepared, start: Iterate, steps: int, record: Container[int]
    ) -> None:
        if not start.finite:
            raise ProblemError(
                "The loss is not finite at the start. The network starts near zero and takes both "
                "signs, so a fractional power, a logarithm or a reciprocal of a field has no value "
                "there. Write it with abs(u), or solve for the difference from a positive guess."
            )
        problem, options = prepared.problem, prepared.options
        self.loss, self.unpack, self.techniques = prepared.loss, prepared.unpack, options.techniques
        self.first_terms, self.done = start.terms, options.steps_done
        self.steps, self.record = steps, record
        known = list(problem.exact_formulas)
        self.error = accuracy.Error(problem, known) if known else None
        self.equations = problem.equations
        self.inferred = list(self.equations.plain(self.equations.guesses))
        self.rows = [self._row(start)]
        self.errors: dict[int, float] = {}
        self.snapshots: dict[int, Model] = {}

    def before_step(self, step: int, now: Iterate) -> None:
        if step in self.record:
            self.snapshots[step] = self.unpack(now.theta)[0]
        if step % max(1, self.steps // ERROR_SAMPLES) == 0:
            self.errors |= self._error_at(step, now)
        self.techniques.update(self.loss, now.theta, self.done + step)

    def after_step(self, step: int, new: Iterate) -> Status | None:
        if not new.finite or self._growth(new) > BLOW_UP:
            return Status.DIVERGED
        self.rows.append(self._row(new))
        return None

    def summary(self) -> str:
        return f"loss={self.rows[-1][0]:.2e}"

    def ending(self, run: Run, optimizer: Optimizer | None) -> tuple[Status, str]:
        """Why the run ended, for programs and in words."""
        if run.status == Status.DIVERGED:
            return run.status, f"Diverged at step {run.steps + 1}. {_advice(optimizer)}"
        if run.status == Status.STALLED:
            return run.status, f"Stopped after {run.steps} steps: {run.reason}."
        if run.status == Status.INTERRUPTED:
            cause = f": {run.reason.rstrip('.')}" if run.reason else ""
            return run.status, f"Interrupted after {run.steps} of {self.steps} steps{cause}."
        if (growth := self._growth(run.now)) > DIVERGING:
            cause = f"Diverging: the loss grew {growth:.0e}-fold."
            return Status.DIVERGED, f"{cause} {_advice(optimizer)}"
        return run.status, f"Took {run.steps} step{'s' * (run.steps != 1)}."

    def history(self, run: Run) -> History:
        """Up to the last step of this run, which the monitor may have passed since."""
        loss, *others = np.array(self.rows[: run.steps + 1]).T
        columns = iter(others)
        terms, weights, constants = (
            {name: next(columns) for name in names}
            for names in (self.first_terms, self.first_terms, self.inferred)
        )
        errors = {step: error for step, error in self.errors.items() if step < run.steps}
        errors |= self._error_at(run.steps, run.now)
        steps = np.array([*errors], dtype=int)
        return History(loss, terms, np.array([*errors.values()]), steps, constants, weights)

    def _row(self, now: Iterate) -> tuple[float, ...]:
        constants = self.equations.plain(self.unpack(now.theta)[1]) if self.inferred else {}
        weights = (self.loss.weights[term] for term in now.terms)
        return (now.loss, *now.terms.values(), *weights, *constants.values())

    def _growth(self, now: Iterate) -> float:
        """The loss as a multiple of the first one, both with the present weights."""
        new, first = (
            sum(self.loss.weights[kind] * term for kind, term in terms.items())
            for terms in (now.terms, self.first_terms)
        )
        return new / first if first else 0.0

    def _error_at(self, step: int, now: Iterate) -> dict[int, float]:
        return {step: self.error(self.unpack(now.theta)[0])} if self.error else {}


def _advice(optimizer: Optimizer | None) -> str:
    lr = getattr(optimizer, "lr", None)
    smaller = f"{lr / 100:.0e}" if isinstance(lr, int | float) else None
    advice = f" Try a smaller learning rate, such as lr={smaller}." if smaller else ""
    return f"The result is the last finite state.{advice}"
