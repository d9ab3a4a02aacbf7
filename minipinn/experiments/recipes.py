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

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType, SimpleNamespace
from typing import Any

from minipinn.checks import check_memory
from minipinn.experiments import figures, tuning
from minipinn.experiments.benchmarks import Benchmark, CatalogProblem
from minipinn.experiments.sweep import Folder, sweep
from minipinn.experiments.table import Table

TUNING_SEED = 1000  # apart from the seeds that are reported, which count from 0

Case = tuple[str, str]  # a group of rows, and a problem


class Size(SimpleNamespace):
    """How large a run is: `steps`, `seeds`, and any other setting that its recipe reads."""

    trials: int = 0  # of tuning, for each row that asks for it
    problems: Sequence[str] = ()  # in place of the recipe's
    until: Mapping[str, float] = MappingProxyType({})  # an earlier end in time, by problem

    def replace(self, **changes: Any) -> "Size":
        return Size(**vars(self) | changes)


@dataclass(frozen=True)
class Row:
    """A labelled set-up: a Setup, or for an operator a Fit. It is compared within its `group`.

    tune:      the ranges of settings to tune first, as in `tune`
    published: the paper's error, or several of its figures by name
    """

    label: str
    setup: Any
    _: KW_ONLY
    group: str = ""
    tune: tuning.Ranges | None = None
    published: float | Mapping[str, float] | None = None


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
    benchmark: Callable[[str, Size, Folder], Benchmark] = CatalogProblem
    measures: Callable[[list[Any]], dict[str, float]] | None = None

    @property
    def title(self) -> str:
        return (self.rows.__doc__ or "").partition("\n")[0]


def recipe(
    problems: Sequence[str], quick: Size, paper: Size, **options: Any
) -> Callable[[Rows], Recipe]:
    """A decorator that makes a function into a Recipe. Its docstring opens with the title."""
    return lambda rows: Recipe(rows, problems, quick, paper, **options)


def fraction(steps: int, parts: int) -> int:
    """steps/parts as a count: at least 1, however short the run."""
    return max(1, steps // parts)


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
    # 1. List the rows of each case.
    problems, seeds = size.problems or recipe.problems, range(size.seeds)
    check_memory(1e3 * size.seeds, f"Keeping the runs of {size.seeds} seeds", "Use fewer")
    benchmarks = {problem: recipe.benchmark(problem, size, folder) for problem in problems}
    cases: dict[Case, dict[str, Row]] = defaultdict(dict)
    for problem in problems:
        for row in recipe.rows(problem, size):
            cases[row.group, problem][row.label] = row
    rows = {(case, label): row for case in cases for label, row in cases[case].items()}

    # 2. Tune those that ask for it.
    searches = {
        (case, label): tuning.Search(benchmarks[case[1]].job(row.setup, TUNING_SEED), row.tune)
        for (case, label), row in rows.items()
        if row.tune and size.trials
    }
    if searches and not tuning.run(
        [*searches.values()], size.trials, 1, executor, folder, progress
    ):
        raise KeyboardInterrupt
    tuned = {key: search.result() for key, search in searches.items()}

    # 3. Run each row from each seed, all in one sweep, so that no worker idles.
    jobs = [
        benchmarks[case[1]].job(tuned[case, label].best if (case, label) in tuned else row.setup, s)
        for (case, label), row in rows.items()
        for s in seeds
    ]
    outcomes = sweep(jobs, executor, folder, progress)
    if any(isinstance(outcome, KeyboardInterrupt) for outcome in outcomes):
        raise KeyboardInterrupt

    # 4. Compare the rows of each case.
    table, comparisons, remaining = [], {}, iter(outcomes)
    for case, members in cases.items():
        group, benchmark = case[0], benchmarks[case[1]]
        own = [next(remaining) for _ in members for _ in seeds]
        comparison = benchmark.compare(list(members), seeds, own)
        comparisons[group, benchmark.heading.get("problem", case[1])] = comparison
        for medians in comparison.rows:
            label = medians["set-up"]
            cells = benchmark.heading | ({"group": group} if group else {}) | medians
            if (case, label) in tuned:
                values = tuned[case, label].values.items()
                cells["tuned"] = ", ".join(f"{name}={value:.3g}" for name, value in values)
            if label in members:  # and not a baseline
                cells |= _published(members[label])
            if recipe.measures and comparison.runs.get(label):
                cells |= recipe.measures(comparison.runs[label])
            table.append(cells)
    return Reproduction(table, recipe, comparisons)


def _published(row: Row) -> dict[str, float]:
    if isinstance(row.published, Mapping):
        return {f"published {name}": value for name, value in row.published.items()}
    return {} if row.published is None else {"published": row.published}
