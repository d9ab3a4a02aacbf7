"""What a recipe's set-ups are tried on: a problem of the catalogue, or an operator's data set."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from minipinn import catalog, operators
from minipinn.experiments.comparison import Comparison, gather
from minipinn.experiments.setup import Setup
from minipinn.experiments.sweep import Folder, Job, Outcome
from minipinn.experiments.table import Table
from minipinn.kernels import Array
from minipinn.operators.layers import Architecture, resampled
from minipinn.operators.result import FittedOperator
from minipinn.optim.base import Optimizer


class Benchmark(Protocol):
    heading: dict[str, Any]  # the first cells of each of its rows

    def job(self, setup: Any, seed: int) -> Any:
        """The Task of running a set-up here."""

    def compare(self, labels: list[str], seeds: Sequence[int], outcomes: list[Outcome]) -> Any:
        """A Table with `runs` and `ERRORS`, from the outcomes of each label in turn, by seed."""


class CatalogProblem:
    """The Benchmark of a PINN. A size may end it early, with `until={name: time}`."""

    def __init__(self, name: str, size: Any, folder: Folder) -> None:
        self.problem = catalog.get(name)
        self.heading: dict[str, Any] = {"problem": name}
        if end := size.until.get(name):
            domain = {**self.problem.domain, "t": (self.problem.domain["t"][0], end)}
            self.problem = self.problem.replace(domain=domain)
            self.heading["problem"] = f"{name}, t ≤ {end:g}"

    def job(self, setup: Setup, seed: int) -> Job:
        return Job(self.problem, setup, seed)

    def compare(
        self, labels: list[str], seeds: Sequence[int], outcomes: list[Outcome]
    ) -> Comparison:
        return gather(labels, seeds, outcomes)


class Fit(NamedTuple):
    """The set-up of an operator: the arguments of `operators.fit` that have these names."""

    model: Architecture
    optimizer: Optimizer
    epochs: int
    loss: str = "l2"


class OperatorJob(NamedTuple):
    """The Task of fitting an operator."""

    inputs: Array
    outputs: Array
    fit: Fit
    seed: int

    def run(self, progress: bool) -> FittedOperator:
        options: dict[str, Any] = self.fit._asdict() | {"seed": self.seed, "progress": progress}
        return operators.fit(inputs=self.inputs, outputs=self.outputs, **options)

    def name(self) -> str:
        data = self.inputs.tobytes() + self.outputs.tobytes()
        return hashlib.sha256(data + repr((self.fit, self.seed)).encode()).hexdigest()[:20]

    def restored(self, result: FittedOperator) -> FittedOperator:
        return result


@dataclass(frozen=True, repr=False)
class OperatorComparison(Table):
    """A row for each baseline, and one of medians for each set-up, on the `test` samples."""

    ERRORS: ClassVar = {"field": "field error", "spectrum": "spectrum error"}

    runs: dict[str, list[FittedOperator]]
    test: tuple[Array, Array]  # inputs and outputs


class DataSet:
    """The Benchmark of an operator: "turbulence" or "building". The last fifth is the test set."""

    def __init__(self, name: str, size: Any, folder: Folder) -> None:
        if name == "turbulence":
            samples = operators.tasks.turbulence(size.samples, folder=folder)
        else:
            samples = operators.tasks.building(size.samples, steps=size.length)
        (a, test_a), (v, test_v) = (np.split(u, [len(u) * 4 // 5]) for u in samples)
        self.training, self.test = (a, v), (test_a, test_v)
        self.heading: dict[str, Any] = {}

    def job(self, setup: Fit, seed: int) -> OperatorJob:
        return OperatorJob(*self.training, setup, seed)

    def compare(
        self, labels: list[str], seeds: Sequence[int], outcomes: list[Outcome]
    ) -> OperatorComparison:
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome  # the runs that finished are in the folder
        rows: list[dict[str, Any]] = [
            {"set-up": f"baseline: {name}"} | operators.errors(guess, self.test[1])
            for name, guess in self._baselines().items()
        ]
        remaining = iter(outcomes)
        runs = {label: [next(remaining) for _ in seeds] for label in labels}
        for label in labels:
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
