"""Labelled set-ups on one problem, each over several seeds."""

import operator
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from minipinn import plots
from minipinn.checks import check_memory, whole_number
from minipinn.experiments.jobs import Job
from minipinn.experiments.setup import Setup
from minipinn.experiments.sweep import Folder, Outcome, sweep
from minipinn.experiments.table import Table
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status

Outcomes = Mapping[tuple[str, int], Outcome]  # by label and seed


def compare(
    problem: Problem,
    setups: Mapping[str, Setup],
    seeds: int | Iterable[int] = 3,
    *,
    executor: Executor | None = None,
    folder: Folder = None,
    progress: bool = True,
) -> "Comparison":
    """Train each set-up from each seed: a list, or a number that counts from 0.

    >>> decay = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1", exact="exp(-t)")
    >>> adam = mp.experiments.Setup(mp.FourierNet(10, mp.Gaussian(0.5)), mp.Adam(1e-2), steps=50)
    >>> setups = {"Adam": adam, "L-BFGS": adam.replace(optimizer=mp.LBFGS())}
    >>> first, second = mp.experiments.compare(decay, setups, seeds=2).rows
    >>> second["error"] < first["error"] / 10
    True

    executor: any concurrent.futures executor. Each run then keeps to one core.
    folder:   where to keep each run as it finishes. The same call again does only what is missing.

    A run that fails is reported, and the others go on. Ctrl-C returns those that have finished.
    """
    require_problem(problem)
    if not isinstance(setups, Mapping) or {type(setup) for setup in setups.values()} != {Setup}:
        raise TypeError('setups must be a dict such as {"Adam": Setup(network, Adam(1e-3), 500)}.')
    if not (isinstance(seeds, Iterable) and np.iterable(seeds)):
        seeds = range(whole_number("seeds", seeds))
    check_run_count(operator.length_hint(seeds) * len(setups))
    seeds = [whole_number("Each seed", seed, least=0) for seed in seeds]
    whole_number("The number of seeds", len(seeds))
    jobs = {(str(k), seed): Job(problem, setups[k], seed) for k in setups for seed in seeds}
    return gather(sweep(jobs, executor, folder, progress))


def check_run_count(runs: int) -> None:
    """Even the smallest run keeps about a thousand numbers."""
    check_memory(1e3 * runs, f"Keeping {runs} runs", "Use fewer seeds")


def gather(outcomes: Outcomes) -> "Comparison":
    runs: dict[str, list[Solution]] = {label: [] for label, _ in outcomes}
    failures = {}
    for (label, seed), outcome in outcomes.items():
        if isinstance(outcome, Solution):
            runs[label].append(outcome)
        else:
            failures[label, seed] = outcome
    if failures:
        (label, seed), error = next(iter(failures.items()))
        if len(failures) == len(outcomes):
            raise error
        warnings.warn(
            f"{len(failures)} of {len(outcomes)} runs did not finish, and are left out. The first "
            f"is {label!r} with seed {seed}: {error!r}. See .failures for all.",
            stacklevel=3,
        )
    seeds = len(outcomes) // len(runs)
    return Comparison([_row(label, runs[label], seeds) for label in runs], runs, failures)


@dataclass(frozen=True, repr=False)
class Comparison(Table):
    """A table with a row for each label: medians over the seeds, and the range of the error.

    runs:     the solutions, by label, in the order of the seeds. One that diverged is among them.
    failures: the exception of each run that gave no solution, by (label, seed)
    """

    ERRORS: ClassVar = {"error": "error"}  # the columns that rank the set-ups, and their names

    runs: dict[str, list[Solution]]
    failures: dict[tuple[str, int], BaseException]

    def plot(self, ax: Any = None) -> np.ndarray:
        """Two panels, the loss and the error: the median over seeds, and their range (A, fig. 5).

        Without `exact`, the second shows the equation's part of the loss.
        """
        left, right = plots.require_panels(ax, 1, 2)[0]
        histories = {label: [s.history for s in runs] for label, runs in self.runs.items() if runs}

        def draw(curve: Any, name: str, panel: Any) -> None:
            lines = {label: _aligned([*map(curve, each)]) for label, each in histories.items()}
            plots.curves(lines, "step", name, panel)

        draw(lambda h: (h.step, h.loss), "loss", left)
        if all(len(each[0].error) for each in histories.values()):
            draw(lambda h: (h.error_step, h.error), "relative L² error", right)
        else:
            draw(lambda h: (h.step, next(iter(h.terms.values()))), "mean squared residual", right)
        return np.array([left, right])


def _aligned(curves: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """The curves on the steps of the longest. A run that ended early keeps its last value."""
    steps = max((x for x, _ in curves), key=lambda x: x[-1])
    return steps, np.array([np.interp(steps, x, y) for x, y in curves])


def _row(label: str, runs: list[Solution], asked: int) -> dict[str, Any]:
    def summary(function: Any, values: list[float]) -> float | None:
        return float(function(values)) if values else None

    errors = [s.history.error[-1] for s in runs if len(s.history.error)]
    return {
        "set-up": label,
        "runs": len(runs),
        "failed": asked - len(runs),
        "diverged": sum(s.status == Status.DIVERGED for s in runs),
        "residual": summary(np.median, [s.residual for s in runs]),
        "error": summary(np.median, errors),
        "best": summary(min, errors),
        "worst": summary(max, errors),
        "steps": summary(np.median, [len(s.history.loss) - 1 for s in runs]),
        "seconds": summary(np.median, [s._run["seconds"] for s in runs]),
    }
