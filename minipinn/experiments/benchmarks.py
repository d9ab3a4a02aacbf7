"""What a recipe's set-ups are tried on: a problem of the catalogue, or an operator's data set.

Each kind makes the `job` of running a set-up there, and has `compare` for the table of outcomes.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from minipinn import catalog, operators
from minipinn.experiments.comparison import Outcomes, gather
from minipinn.experiments.jobs import Job, OperatorJob
from minipinn.experiments.setup import Fit, Setup
from minipinn.experiments.sweep import Folder
from minipinn.experiments.table import Table
from minipinn.kernels import Array
from minipinn.operators.layers import resampled
from minipinn.operators.result import FittedOperator


class CatalogProblem:
    """The benchmark of a PINN. A size may end it early, with `until={name: time}`."""

    compare = staticmethod(gather)

    def __init__(self, name: str, size: Any, folder: Folder) -> None:
        self.problem = catalog.get(name)
        self.heading = {"problem": name}  # the first cells of each of its rows
        if end := size.until.get(name):
            domain = {**self.problem.domain, "t": (self.problem.domain["t"][0], end)}
            self.problem = self.problem.replace(domain=domain)
            self.heading["problem"] = f"{name}, t ≤ {end:g}"

    def job(self, setup: Setup, seed: int) -> Job:
        return Job(self.problem, setup, seed)


@dataclass(frozen=True, repr=False)
class OperatorComparison(Table):
    """A row for each baseline, and one of medians for each set-up, on the `test` samples."""

    ERRORS: ClassVar = {"field": "field error", "spectrum": "spectrum error"}

    runs: dict[str, list[FittedOperator]]
    test: tuple[Array, Array]  # inputs and outputs


class DataSet:
    """The benchmark of an operator: "turbulence" or "building". The last fifth is the test set."""

    def __init__(self, name: str, size: Any, folder: Folder) -> None:
        if name == "turbulence":
            samples = operators.tasks.turbulence(size.samples, folder=folder)
        else:
            samples = operators.tasks.building(size.samples, steps=size.length)
        (a, test_a), (v, test_v) = (np.split(u, [len(u) * 4 // 5]) for u in samples)
        self.training, self.test = (a, v), (test_a, test_v)
        self.heading: dict[str, str] = {}

    def job(self, setup: Fit, seed: int) -> OperatorJob:
        return OperatorJob(*self.training, setup, seed)

    def compare(self, outcomes: Outcomes) -> OperatorComparison:
        runs: dict[str, list[FittedOperator]] = {}
        for (label, _), outcome in outcomes.items():
            if isinstance(outcome, BaseException):
                raise outcome  # the runs that finished are in the folder
            runs.setdefault(label, []).append(outcome)
        rows: list[dict[str, Any]] = [
            {"set-up": f"baseline: {name}"} | operators.errors(guess, self.test[1])
            for name, guess in self._baselines().items()
        ]
        for label in runs:
            each = [self._measures(run) for run in runs[label]]
            medians = {key: float(np.median([one[key] for one in each])) for key in each[0]}
            rows.append({"set-up": label} | medians)
        return OperatorComparison(rows, runs, self.test)

    def _baselines(self) -> dict[str, Array]:
        """Guesses that need no learning."""
        a, v = self.test
        guesses = {"mean": np.broadcast_to(self.training[1].mean(axis=0), v.shape)}
        if a.shape != v.shape:
            guesses["interpolation"] = resampled(np, a, v.shape[1:], periodic=True)
        return guesses

    def _measures(self, run: FittedOperator) -> dict[str, float]:
        """The cosine is averaged over the last quarter of the epochs, as each is of one batch."""
        (a, v), cosine = self.test, run.history.cosine
        measures = operators.errors(run(a), v) | {"seconds": run.history.seconds}
        if np.isfinite(cosine).any():
            measures["cosine"] = float(np.mean(np.array_split(cosine[::-1], 4)[0]))
        return measures
