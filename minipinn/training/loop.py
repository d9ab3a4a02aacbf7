"""The training loop: take steps, keep a record, and stop when something goes wrong."""

from collections.abc import Container
from typing import Any

import numpy as np
from tqdm import tqdm

from minipinn.checks import ProblemError
from minipinn.deep.techniques import EVERY, Techniques, adapted
from minipinn.optim.base import Finished, Iterate, Optimizer, State
from minipinn.problem.collocation import Model
from minipinn.problem.problem import Problem
from minipinn.solution import accuracy
from minipinn.solution.history import History

BLOW_UP = 1e20  # a loss this many times its first value has diverged


class Run:
    """The current iterate and the optimiser's state, with the record of how they got there.

    `loss` is that of fourier/loss.py or of deep/jax_backend. `done` counts earlier runs' steps.
    """

    def __init__(
        self,
        problem: Problem,
        loss: Any,
        start: Iterate,
        state: State,
        techniques: Techniques,
        done: int,
    ) -> None:
        if not start.finite:
            raise ProblemError(
                "The loss is not finite at the start. The network starts near zero and takes both "
                "signs, so a fractional power, a logarithm or a reciprocal of a field has no value "
                "there. Write it with abs(u), or solve for the difference from a positive guess."
            )
        self.loss, self.now, self.state = loss, start, state
        self.techniques, self.done, self.first_terms = techniques, done, start.terms
        self.error = (
            accuracy.Error(problem, list(problem.exact_formulas))
            if problem.exact_formulas
            else None
        )
        self.rows = [(start.loss, *start.terms.values())]
        self.errors: dict[int, float] = {}
        self.snapshots: dict[int, Model] = {}

    def advance(
        self, optimizer: Optimizer, steps: int, record: Container[int], progress: bool
    ) -> tuple[str, bool]:
        """Take the steps. Returns why the run ended, and whether that is a failure."""
        error_every = max(1, steps // 50)
        try:
            with tqdm(total=steps, desc="train", unit="step", disable=not progress) as bar:
                for step in range(steps):
                    if step in record:
                        self.snapshots[step] = self.loss.unpack(self.now.theta)[0]
                    if step % error_every == 0:
                        self._record_error()
                        bar.set_postfix(loss=f"{self.now.loss:.2e}", refresh=False)
                    self._change_loss(self.done + step)
                    new, state = optimizer._step(self.loss, self.now, self.state)
                    if not new.finite or self._growth(new) > BLOW_UP:
                        return f"Diverged at step {step + 1}. {_smaller_rate(optimizer)}", True
                    self.now, self.state = new, state
                    self.rows.append((new.loss, *new.terms.values()))
                    bar.update()
        except Finished as reason:
            return f"Stopped after {len(self.rows) - 1} steps: {reason}.", False
        except KeyboardInterrupt:
            return f"Interrupted after {len(self.rows) - 1} of {steps} steps.", False
        if (growth := self._growth(self.now)) > 100:
            return f"Diverging: the loss grew {growth:.0e}-fold. {_smaller_rate(optimizer)}", True
        return f"Took {steps} step{'s' * (steps != 1)}.", False

    def history(self) -> History:
        self._record_error()
        loss, *terms = np.array(self.rows).T
        errors, steps = np.array([*self.errors.values()]), np.array([*self.errors], dtype=int)
        return History(loss, dict(zip(self.now.terms, terms, strict=True)), errors, steps)

    def _change_loss(self, step: int) -> None:
        """Set the weights and the mini-batch with which the next iterate will be evaluated."""
        loss, weighting = self.loss, self.techniques.weighting
        if step % EVERY == 0 and weighting == "grad-norm":
            loss.weights = adapted(loss.weights, loss.gradient_norms(self.now.theta))
        elif step % EVERY == 0 and weighting == "ntk":
            loss.weights = adapted(loss.weights, loss.kernel_traces(self.now.theta))
        if self.techniques.batch:
            loss.draw(step + 1)

    def _growth(self, now: Iterate) -> float:
        """The loss as a multiple of the first one, both with the present weights."""
        new, first = (
            sum(self.loss.weights[kind] * term for kind, term in terms.items())
            for terms in (now.terms, self.first_terms)
        )
        return new / first if first else 0.0

    def _record_error(self) -> None:
        if self.error:
            self.errors[len(self.rows) - 1] = self.error(self.loss.unpack(self.now.theta)[0])


def _smaller_rate(optimizer: Optimizer) -> str:
    lr = getattr(optimizer, "lr", None)
    smaller = f"{lr / 100:.0e}" if isinstance(lr, int | float) else None
    advice = f" Try a smaller learning rate, such as lr={smaller}." if smaller else ""
    return f"The result is the last finite state.{advice}"
