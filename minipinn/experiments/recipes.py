"""Run the papers' experiments. Each is a recipe: a table in one of the TOML files of papers/.

setups        a phrase in Python's notation for each label. "Group: label" puts labels into groups,
              each of which is compared on every problem. With a table `tune`, those settings are
              tuned first, in `trials` runs.
names         what a phrase's names stand for: a value, or another phrase. `gd` and `adam` are the
              problem's settings in catalog.toml. A table under a problem's name is for it alone.
quick, paper  the two sizes: names that come before the others
figure        a function in figures.py
published     the paper's relative errors, by problem and label
spectral      whether to add Paper B's measures to the table

A recipe with a `task` is for neural operators: operator_recipes.py runs it.
A file's own `names`, `quick` and `paper` hold for all its recipes, unless one says otherwise.
"""

import tomllib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from minipinn import catalog
from minipinn.checks import suggestion
from minipinn.deep import KAN, MLP
from minipinn.experiments import figures, phrases, tuning
from minipinn.experiments.comparison import Comparison, gather
from minipinn.experiments.densities import InverseSymbol, Mistaken
from minipinn.experiments.setup import Setup
from minipinn.experiments.sweep import Folder, Job, sweep
from minipinn.experiments.table import Table
from minipinn.fourier.network import FourierNet
from minipinn.fourier.sampling import Gaussian, Informed
from minipinn.optim.chain import Chain
from minipinn.optim.first_order import GD, Adam
from minipinn.optim.quasi_newton import LBFGS, SSBroyden
from minipinn.optim.soap import SOAP
from minipinn.solution.solution import Solution

NETWORKS = (FourierNet, Gaussian, Informed, InverseSymbol, Mistaken, MLP, KAN)
OPTIMISERS = (GD, Adam, SOAP, LBFGS, SSBroyden, Chain)
VOCABULARY = {kind.__name__: kind for kind in (Setup, *NETWORKS, *OPTIMISERS)}
TUNING_SEED = 1000  # apart from the seeds that are reported, which count from 0

Case = tuple[str, str]  # a group of set-ups, and a problem


@dataclass(frozen=True, repr=False)
class Reproduction(Table):
    """A row for each group, problem and set-up."""

    comparisons: dict[Case, Comparison]
    figure: str

    def draw(self) -> np.ndarray:
        return figures.FIGURES[self.figure](self.comparisons)

    def contests(self) -> list[str]:
        """For each group, how often each set-up had the lowest median error."""
        winners: dict[str, list[str]] = {}
        for (group, _), comparison in self.comparisons.items():
            rows = [row for row in comparison.rows if row["error"] is not None]
            if len(rows) > 1:
                best = min(rows, key=lambda row: row["error"])["set-up"]
                winners.setdefault(group, []).append(best)
        return [
            f"Lowest median error{', ' * bool(group)}{group}: "
            + ", ".join(f"{name} on {won.count(name)} of {len(won)}" for name in dict.fromkeys(won))
            for group, won in winners.items()
        ]


def recipes() -> dict[str, Any]:
    """Every recipe of every file in the folder papers/."""
    found = {}
    for file in sorted(Path(__file__).with_name("papers").glob("*.toml")):
        book = tomllib.loads(file.read_text(encoding="utf-8"))
        shared, sizes = book.pop("names"), {size: book.pop(size, {}) for size in ("quick", "paper")}
        for name, entry in book.items():
            inherited = sizes | {"names": shared}
            found[name] = entry | {k: v | entry.get(k, {}) for k, v in inherited.items()}
    return found


def recipe(name: str) -> dict[str, Any]:
    known = recipes()
    if name.lower() not in known:
        raise ValueError(f"There is no recipe {name!r}. {suggestion(name, known)}")
    return known[name.lower()]


def reproduce(
    entry: Mapping[str, Any],
    size: Mapping[str, Any],
    executor: Executor | None,
    folder: Folder,
    progress: bool = True,
) -> Reproduction:
    """Run a recipe. `size` holds values that replace its names, such as `steps` and `seeds`."""
    names = VOCABULARY | entry["names"] | dict(size)
    jobs: dict[tuple[Case, str], Job] = {}
    searches: dict[tuple[Case, str], tuning.Search] = {}
    for name in names["problems"]:
        problem, known = catalog.get(name), names | catalog._entry(name) | names.get(name, {})
        for group, members in _groups(entry["setups"]).items():
            for label, member in members.items():
                key = (group, name), label
                text = member if isinstance(member, str) else member["setup"]
                jobs[key] = Job(problem, phrases.read(text, known), TUNING_SEED)
                if not isinstance(member, str) and names["trials"]:
                    ranges = {k: phrases.read(ends, known) for k, ends in member["tune"].items()}
                    searches[key] = tuning.Search(jobs[key], ranges)

    if searches and not tuning.run(
        [*searches.values()], names["trials"], 1, executor, folder, progress
    ):
        raise KeyboardInterrupt
    tuned = {key: search.result().values for key, search in searches.items()}
    seeds = range(names["seeds"])
    runs = [
        Job(job.problem, job.setup.replace(**tuned.get(key, {})), seed)
        for key, job in jobs.items()
        for seed in seeds
    ]
    outcomes = sweep(runs, executor, folder, progress)
    if any(isinstance(outcome, KeyboardInterrupt) for outcome in outcomes):
        raise KeyboardInterrupt

    rows, comparisons = [], {}
    for case in dict.fromkeys(case for case, _ in jobs):
        labels = [label for other, label in jobs if other == case]
        own, outcomes = outcomes[: len(labels) * len(seeds)], outcomes[len(labels) * len(seeds) :]
        comparisons[case] = gather(labels, seeds, own)
        for row in comparisons[case].rows:
            (group, name), label = case, row["set-up"]
            row = {"problem": name} | ({"group": group} if group else {}) | row
            if values := tuned.get((case, label)):
                row["tuned"] = ", ".join(f"{k}={v:.3g}" for k, v in values.items())
            if "published" in entry:
                row["published"] = entry["published"][name].get(label)
            if entry.get("spectral") and comparisons[case].runs[label]:
                row |= _spectral(comparisons[case].runs[label])
            rows.append(row)
    return Reproduction(rows, comparisons, entry["figure"])


def _spectral(runs: list[Solution]) -> dict[str, float]:
    """The medians of Paper B's other columns, in the normalisation of minipinn.spectral."""
    measures = [[d.barron_error, *d.spectral_errors.values()] for d in map(Solution.diagnose, runs)]
    medians = np.median(measures, axis=0).tolist()
    return dict(zip(["Barron", "p=0", "p=2", "p=4"], medians, strict=True))


def _groups(setups: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Set-ups by group and label. "GD: informed" is in the group "GD"."""
    groups: dict[str, dict[str, Any]] = {}
    for key, member in setups.items():
        group, _, label = key.rpartition(": ")
        groups.setdefault(group, {})[label] = member
    return groups
