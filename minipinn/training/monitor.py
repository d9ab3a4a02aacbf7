"""What `train` does around each step: adapt the loss, keep the history, and detect divergence."""

import functools
import time
from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np

from minipinn.analysis import accuracy
from minipinn.checks import ProblemError
from minipinn.core.loss import Iterate
from minipinn.optim.base import Optimizer
from minipinn.problem.blocks.block import Model
from minipinn.problem.problem import Problem
from minipinn.solution.history import History
from minipinn.solution.status import Status
from minipinn.training.preparing import Options
from minipinn.training.supervise import Run

BLOW_UP = 1e20  # a loss this many times its first value ends the run at once
DIVERGING = 100  # a run whose last loss is this many times its first has diverged too
ERROR_SAMPLES = 50  # the error against `exact` is taken about this often in a run
STRIDE_SECONDS = 0.3  # the bar and Ctrl-C wait for a compiled loop, so it lasts about this long


class PinnMonitor:
    """The loop's Monitor for a run of `steps` steps. It keeps the network at those in `record`."""

    def __init__(
        self,
        problem: Problem,
        options: Options,
        loss: Any,
        start: Iterate,
        steps: int = 0,
        record: Container[int] = (),
    ) -> None:
        if not start.finite:
            raise ProblemError(
                "The loss is not finite at the start. The network starts near zero and takes both "
                "signs, so a fractional power, a logarithm or a reciprocal of a field has no value "
                "there. Write it with abs(u), or solve for the difference from a positive guess."
            )
        self.problem, self.options, self.loss = problem, options, loss
        self.techniques, self.unpack = options.techniques, functools.partial(options.unpack, loss)
        self.first_terms, self.done = start.terms, options.steps_done
        self.steps, self.record, self.error_every = steps, record, max(1, steps // ERROR_SAMPLES)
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
        if self.error and step % self.error_every == 0:
            self.errors[step] = self.error(self.unpack(now.theta)[0])
        self.techniques.update(self.loss, now.theta, self.done + step)

    def after_step(self, step: int, new: Iterate) -> Status | None:
        if not new.finite or self._growth(new.terms) > BLOW_UP:
            return Status.DIVERGED
        self.rows.append(self._row(new))
        return None

    def strides(self, optimizer: Optimizer, run: Run) -> Iterator[Run]:
        """Take and record the next steps that need nothing from the host, in JAX's loop."""
        end, length = next(filter(self._needs_host, range(run.steps, self.steps))), 1
        while run.steps < end:
            began = time.perf_counter()
            loop = functools.partial(self.loss.stride, run.now, self.done + run.steps)
            stride = optimizer._stride(loop, run.state, min(length, end - run.steps))
            if stride is None:
                return
            diverged = ~stride.finite | (self._growth(stride.terms) > BLOW_UP)
            if diverged.any():  # go again, as far as the last good step
                end = run.steps + int(diverged.argmax())
                continue
            count, constants = len(stride.losses), self.equations.plain(stride.constants.T)
            weights = (np.full(count, self.loss.weights[term]) for term in stride.terms)
            columns = stride.losses, *stride.terms.values(), *weights, *constants.values()
            self.rows += zip(*columns, strict=True)
            fitting = int(count * STRIDE_SECONDS / (time.perf_counter() - began))
            length = min(max(fitting, 1), self.loss.longest_stride)
            yield (run := Run(stride.now, stride.state, run.steps + count, run.status))

    def _needs_host(self, step: int) -> bool:
        """Has `before_step` more to do than draw a batch? The first and last steps count too."""
        measured = self.error is not None and step % self.error_every == 0
        recorded = step in self.record or step in (0, self.steps - 1)
        return measured or recorded or self.techniques.acts_at(self.done + step)

    def clock(self) -> int:
        """The steps so far, with those of the runs that this one continues."""
        return self.done + len(self.rows) - 1

    def summary(self) -> str:
        return f"loss={self.rows[-1][0]:.2e}"

    def ending(self, run: Run) -> tuple[Status, str]:
        """Why the run ended, for programs and in words."""
        if (optimizer := self.options.optimizer) is None:
            return run.status, "From an Objective."
        if run.status == Status.DIVERGED:
            return run.status, f"Diverged at step {run.steps + 1}. {_advice(optimizer)}"
        if run.status == Status.STALLED:
            return run.status, f"Stopped after {run.steps} steps: {run.reason}."
        if run.status == Status.INTERRUPTED:
            cause = f": {run.reason.rstrip('.')}" if run.reason else ""
            return run.status, f"Interrupted after {run.steps} of {self.steps} steps{cause}."
        if (growth := self._growth(run.now.terms)) > DIVERGING:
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
        if self.error:
            errors[run.steps] = self.error(self.unpack(run.now.theta)[0])
        steps = np.array([*errors], dtype=int)
        return History(loss, terms, np.array([*errors.values()]), steps, constants, weights)

    def _row(self, now: Iterate) -> tuple[float, ...]:
        constants = {}
        if self.inferred:  # they end θ, and only they need to leave the device
            constants = self.equations.plain(np.array(now.theta[-len(self.equations.guesses) :]))
        weights = (self.loss.weights[term] for term in now.terms)
        return (now.loss, *now.terms.values(), *weights, *constants.values())

    def _growth(self, new_terms: Mapping[str, Any]) -> Any:
        """The loss as a multiple of the first one, both with the present weights."""
        new, first = (
            sum(self.loss.weights[kind] * term for kind, term in terms.items())
            for terms in (new_terms, self.first_terms)
        )
        return new / first if first else 0.0


def _advice(optimizer: Optimizer) -> str:
    lr = getattr(optimizer, "lr", None)
    smaller = f"{lr / 100:.0e}" if isinstance(lr, int | float) else None
    advice = f" Try a smaller learning rate, such as lr={smaller}." if smaller else ""
    return f"The result is the last finite state.{advice}"
