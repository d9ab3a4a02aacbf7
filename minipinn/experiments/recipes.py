"""A recipe describes an experiment, and `reproduce` runs it. The papers' recipes are in papers/.

A recipe is a function from a problem's name and a size to the rows of a table. To write one, copy:

    @recipe(["cubic", "burgers"], quick=Size(steps=300, seeds=3), paper=Size(steps=5000, seeds=10))
    def wider_start(problem: str, size: Size) -> Iterator[Row]:
        "Does a wider start help?"
        for sigma in (0.3, 3):
            network = FourierNet(200, Gaussian(sigma))
            yield Row(f"sigma = {sigma}", Setup(network, Adam(1e-3), size.steps))

    result = reproduce(wider_start, wider_start.quick)
    print(result)
    result.draw()
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, replace
from statistics import median
from types import MappingProxyType, SimpleNamespace
from typing import Any

from minipinn.checks import suggestion
from minipinn.experiments import figures, tuning
from minipinn.experiments.benchmarks import CatalogProblem, DataSet
from minipinn.experiments.comparison import check_run_count
from minipinn.experiments.jobs import Job
from minipinn.experiments.sweep import Folder, sweep, was_interrupted
from minipinn.experiments.table import Table
from minipinn.solution.solution import Solution

TUNING_RATIO = 1.1  # tuned values lie this far apart, so that 100 trials need about 25 runs

Case = tuple[str, str]  # a group of rows, and a problem


class Size(SimpleNamespace):
    """How large a run is: `steps`, `seeds`, and any other setting that its recipe reads."""

    trials: int = 0  # of tuning, for each seed of each row that asks for it
    problems: Sequence[str] = ()  # in place of the recipe's
    until: Mapping[str, float] = MappingProxyType({})  # an earlier end in time, by problem

    def replace(self, **changes: Any) -> "Size":
        return Size(**vars(self) | changes)


@dataclass(frozen=True)
class Row:
    """A labelled set-up: a Setup, or for an operator a Fit. It is compared within its `group`.

    tune:      the ranges of settings to tune first. Their medians over the seeds become columns.
    published: the paper's error, or several of its figures by name
    """

    label: str
    setup: Any
    _: KW_ONLY
    group: str = ""
    tune: tuning.Ranges | None = None
    published: float | Mapping[str, float] | None = None

    @property
    def name(self) -> str:
        return f"{self.group}, {self.label}" if self.group else self.label

    @property
    def published_cells(self) -> dict[str, float]:
        if isinstance(self.published, Mapping):
            return {f"published {name}": value for name, value in self.published.items()}
        return {} if self.published is None else {"published": self.published}


Rows = Callable[[str, Size], Iterable[Row]]


@dataclass(frozen=True)
class Recipe:
    """An experiment: `rows` on each of the `problems`, in two sizes.

    figure:    a function of figures.py
    benchmark: what the name of a problem stands for: one of the catalogue, or a data set
    measures:  further columns, from the runs of a row
    """

    rows: Rows
    problems: Sequence[str]
    quick: Size
    paper: Size
    _: KW_ONLY
    figure: Callable[[Any], Any] = figures.curves
    benchmark: type[CatalogProblem | DataSet] = CatalogProblem
    measures: Callable[[list[Any]], dict[str, float]] | None = None

    @property
    def title(self) -> str:
        return (self.rows.__doc__ or "").partition("\n")[0]

    def part(self, size: Size, problems: Sequence[str], texts: Sequence[str]) -> "Recipe":
        """Only these problems, and the rows whose "group, label" contains a text. Empty is all."""
        for name in set(problems) - set(self.problems):
            raise ValueError(f"This recipe has no {name!r}. {suggestion(name, self.problems)}")

        @functools.wraps(self.rows)
        def chosen(problem: str, size: Size) -> list[Row]:
            rows = self.rows(problem, size)
            return [row for row in rows if any(text in row.name for text in texts or [""])]

        problems = problems or self.problems
        if not (kept := [problem for problem in problems if chosen(problem, size)]):
            names = dict.fromkeys(row.name for p in problems for row in self.rows(p, size))
            raise ValueError(f"No row contains {' or '.join(texts)}. Choose from {[*names]}.")
        return replace(self, rows=chosen, problems=kept)


def recipe(
    problems: Sequence[str], quick: Size, paper: Size, **options: Any
) -> Callable[[Rows], Recipe]:
    """A decorator that makes a function into a Recipe. Its docstring opens with the title."""
    return lambda rows: Recipe(rows, problems, quick, paper, **options)


def fraction(steps: int, parts: int) -> int:
    """steps/parts as a count: at least 1, however short the run."""
    return max(1, steps // parts)


def unweighted_loss(run: Solution) -> float:
    """The last training loss, with every weight β at 1.

    Each trial balances its own β (A, eq. 35). A start that can learn nothing gets a tiny β, and so
    its weighted loss would win.
    """
    return sum(term[-1] for term in run.history.terms.values())


@dataclass(frozen=True, repr=False)
class Reproduction(Table):
    """A row for each problem, group and set-up."""

    recipe: Recipe
    comparisons: dict[Case, Any]

    def draw(self) -> Any:
        return self.recipe.figure(self.comparisons)

    def winners(self) -> list[str]:
        """For each group and measure of error, how often each set-up had the lowest median."""
        wins: dict[str, Counter[str]] = defaultdict(Counter)
        for (group, _), comparison in self.comparisons.items():
            for column, measure in comparison.ERRORS.items():
                rows = [row for row in comparison.rows if row[column] is not None]
                if len(rows) > 1:
                    best = min(rows, key=lambda row: row[column])
                    wins[f"{measure}, {group}" if group else measure][best["set-up"]] += 1
        return [
            f"Lowest median {heading}: "
            + ", ".join(f"{label} on {n} of {counts.total()}" for label, n in counts.items())
            for heading, counts in wins.items()
        ]


def reproduce(
    recipe: Recipe,
    size: Size,
    executor: Executor | None = None,
    folder: Folder = None,
    progress: bool = True,
) -> Reproduction:
    """Run a recipe. `executor` and `folder` are as in `compare`; Ctrl-C keeps finished runs."""
    # 1. List the rows, by case and label.
    check_run_count(size.seeds)
    problems, seeds = size.problems or recipe.problems, range(size.seeds)
    benchmarks: dict[str, Any] = {name: recipe.benchmark(name, size, folder) for name in problems}
    rows = {(row.group, p, row.label): row for p in problems for row in recipe.rows(p, size)}
    setups = {(key, seed): row.setup for key, row in rows.items() for seed in seeds}

    # 2. Tune those that ask for it, as Paper A does: each seed for itself, by its training loss.
    searches = {}
    for (key, seed), setup in setups.items():
        if size.trials and (ranges := rows[key].tune):
            problem = benchmarks[key[1]].problem.replace(exact=None)
            job = Job(problem, setup, seed)
            searches[key, seed] = tuning.Search(job, ranges, unweighted_loss, TUNING_RATIO)
    studies = list(searches.values())
    if studies and not tuning.run(studies, size.trials, 1, executor, folder, progress):
        raise KeyboardInterrupt
    tuned = {run: search.result() for run, search in searches.items()}
    setups |= {run: result.best for run, result in tuned.items()}
    notes: dict[Any, dict[str, float]] = {key: row.published_cells for key, row in rows.items()}
    for key in {key for key, _ in tuned}:
        chosen = [tuned[key, seed].values for seed in seeds]
        notes[key] = {name: median(c[name] for c in chosen) for name in chosen[0]} | notes[key]

    # 3. Run each row from each seed, all in one sweep, so that no worker idles.
    jobs = {
        ((group, p), (label, seed)): benchmarks[p].job(setup, seed)
        for ((group, p, label), seed), setup in setups.items()
    }
    outcomes = sweep(jobs, executor, folder, progress)
    if was_interrupted(outcomes):
        raise KeyboardInterrupt

    # 4. Compare the rows of each case.
    table, comparisons = [], {}
    for group, p in dict.fromkeys(case for case, _ in jobs):
        of_case = {run: outcome for (case, run), outcome in outcomes.items() if case == (group, p)}
        heading, comparison = benchmarks[p].heading, benchmarks[p].compare(of_case)
        comparisons[group, heading.get("problem", p)] = comparison
        for medians in comparison.rows:
            label = medians["set-up"]
            cells = heading | ({"group": group} if group else {}) | medians
            cells |= notes.get((group, p, label), {})  # a baseline has none
            if recipe.measures and comparison.runs.get(label):
                cells |= recipe.measures(comparison.runs[label])
            table.append(cells)
    return Reproduction(table, recipe, comparisons)
