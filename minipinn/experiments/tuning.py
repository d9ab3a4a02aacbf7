"""Tune a set-up with Optuna, as Paper A tunes sigma, but without the exact solution."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from minipinn.checks import optional, positive_number, whole_number
from minipinn.experiments.jobs import Job
from minipinn.experiments.setup import Setup, settings
from minipinn.experiments.sweep import Folder, Outcome, sweep, was_interrupted
from minipinn.experiments.table import Table
from minipinn.problem.problem import Problem, require_problem
from minipinn.progress import progress_bar
from minipinn.solution.solution import Solution

Ranges = Mapping[str, Sequence[float]]
Score = Callable[[Solution], float]


@dataclass(frozen=True, repr=False)
class Tuning(Table):
    """A table of the trials, the best first. `best` is that set-up, and `values` its settings."""

    best: Setup
    values: dict[str, float]


def tune(
    problem: Problem,
    setup: Setup,
    ranges: Ranges,
    trials: int = 20,
    *,
    score: Score | None = None,
    seed: int = 0,
    batch: int = 1,
    executor: Executor | None = None,
    folder: Folder = None,
    progress: bool = True,
) -> Tuning:
    """Search for the settings with the lowest score. It needs the extra `tune`.

    ranges: the least and the greatest value of each setting, as in {"sigma": (0.1, 10)}. The
            search is logarithmic, and its first trial is `setup` itself, where that is in range.
    score:  a function of a Solution; by default its relative residual on unseen points
    batch:  how many trials to propose at once, for an executor to run side by side

    `executor` and `folder` are as in `compare`. Ctrl-C returns the trials that have finished.
    """
    search = Search(Job(require_problem(problem), setup, seed), ranges, score)
    run([search], trials, whole_number("batch", batch), executor, folder, progress)
    return search.result()


class Search:
    """One Optuna study, driven from outside, so that its runs can go to any executor.

    With a `ratio`, a trial runs at the nearest value that is the first one times a power of it.
    Late trials crowd around the best, so most of them then repeat a run that a folder has kept.
    """

    def __init__(
        self, job: Job, ranges: Ranges, score: Score | None = None, ratio: float | None = None
    ) -> None:
        if not isinstance(job.setup, Setup):
            raise TypeError(f"setup must be a Setup(network, optimizer, steps); got {job.setup!r}.")
        if not isinstance(ranges, Mapping) or {isinstance(name, str) for name in ranges} != {True}:
            raise ValueError('ranges must be a dict such as {"sigma": (0.1, 10)}.')
        if score is not None and not callable(score):
            raise TypeError(
                f"score must be a function, such as lambda s: s.error(); got {score!r}."
            )
        optuna = optional("optuna", "tune")
        self.job, self.score, self.spaces = job, score, {}
        self.ratio = ratio
        self.first: dict[str, float] = {}
        for name, ends in ranges.items():
            if not isinstance(ends, Sequence) or len(ends) != 2:
                raise ValueError(f"The range of {name} must be (least, greatest); got {ends!r}.")
            low, high = sorted(positive_number(f"Each end of {name}", end) for end in ends)
            job.setup.replace(**{name: low}).replace(**{name: high})  # checks the name and the ends
            self.spaces[name] = optuna.distributions.FloatDistribution(low, high, log=True)
            given = dict(settings(job.setup))[name]
            if isinstance(given, int | float) and low <= given <= high:
                self.first[name] = given

        seed = whole_number("seed", job.seed, least=0)
        sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces each study
        self.study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(verbosity)
        self.study.enqueue_trial(self.first)
        self.rows: list[dict[str, Any]] = []
        self.failure: BaseException = KeyboardInterrupt()

    def ask(self, count: int) -> dict[Any, Job]:
        """The job of each of so many new trials."""
        problem, setup, seed = self.job
        trials = [self.study.ask(self.spaces) for _ in range(count)]
        return {trial: Job(problem, setup.replace(**self._values(trial)), seed) for trial in trials}

    def _values(self, trial: Any) -> dict[str, float]:
        if self.ratio is None:
            return trial.params
        values = {}
        for name, space in self.spaces.items():
            first = self.first.get(name, space.low)
            power = round(math.log(trial.params[name] / first, self.ratio))
            values[name] = min(max(first * self.ratio**power, space.low), space.high)
        return values

    def tell(self, trial: Any, outcome: Outcome) -> None:
        if isinstance(outcome, Solution):
            score, note = self._score(outcome), str(outcome.status)
        else:
            score, note, self.failure = math.inf, repr(outcome), outcome
        self.study.tell(trial, score)
        self.rows.append(
            {"trial": trial.number, **self._values(trial), "score": score, "note": note}
        )

    def _score(self, solution: Solution) -> float:
        value = self.score(solution) if self.score else solution.residual
        try:
            return math.inf if math.isnan(float(value)) else float(value)
        except (TypeError, ValueError):
            raise TypeError(f"score must return one number; got {value!r}.") from None

    def result(self) -> Tuning:
        rows = sorted(self.rows, key=lambda row: row["score"])
        if not rows or (rows[0]["score"] == math.inf and isinstance(self.failure, Exception)):
            raise self.failure
        if rows[0]["score"] == math.inf:
            raise ValueError("No trial has a finite score. Check `score`, or change `ranges`.")
        values = {name: rows[0][name] for name in self.spaces}
        return Tuning(rows, self.job.setup.replace(**values), values)


def run(
    searches: Sequence[Search],
    trials: int,
    batch: int,
    executor: Executor | None,
    folder: Folder,
    progress: bool,
) -> bool:
    """Advance the searches in step, each by a batch at a time. False if Ctrl-C ended them."""
    total = whole_number("trials", trials) * len(searches)
    with progress_bar(progress, total=total, desc="tune", unit="trial") as bar:
        for done in range(0, trials, batch):
            count = min(batch, trials - done)
            jobs = {(search, t): job for search in searches for t, job in search.ask(count).items()}
            outcomes = sweep(jobs, executor, folder, progress=False)
            for (search, trial), outcome in outcomes.items():
                if not isinstance(outcome, KeyboardInterrupt):
                    search.tell(trial, outcome)
                    bar.update()
            if was_interrupted(outcomes):
                return False
    return True
