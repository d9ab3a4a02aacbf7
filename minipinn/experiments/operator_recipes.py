"""Run a recipe for neural operators. Its phrases are as in recipes.py, and `steps` counts epochs.

task   "turbulence" or "building". The last fifth of its samples is held out for the table.
shown  the labels to draw; by default the figure is the cosine of each run with the loss "bsp"
"""

import hashlib
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minipinn import operators, plots
from minipinn.experiments import phrases
from minipinn.experiments.sweep import Folder, sweep
from minipinn.experiments.table import Table
from minipinn.kernels import Array
from minipinn.operators.layers import Model, resampled
from minipinn.operators.result import Operator
from minipinn.optim.base import Optimizer
from minipinn.optim.first_order import Adam
from minipinn.optim.soap import SOAP


class Fit(NamedTuple):
    model: Model
    optimizer: Optimizer
    epochs: int
    loss: str = "l2"


MODELS = (operators.DeepONet, operators.DeepOKAN, operators.FNO, operators.CNO)
VOCABULARY = {kind.__name__: kind for kind in (Fit, *MODELS, Adam, SOAP)}


class Job(NamedTuple):
    """The Task of fitting an operator."""

    inputs: Array
    outputs: Array
    fit: Fit
    seed: int

    def run(self, progress: bool) -> Operator:
        options: dict[str, Any] = self.fit._asdict() | {"seed": self.seed, "progress": progress}
        return operators.fit(inputs=self.inputs, outputs=self.outputs, **options)

    def name(self) -> str:
        data = self.inputs.tobytes() + self.outputs.tobytes()
        return hashlib.sha256(data + repr(self[2:]).encode()).hexdigest()[:20]

    def restored(self, result: Operator) -> Operator:
        return result


@dataclass(frozen=True, repr=False)
class Reproduction(Table):
    """A row for the baseline, and one of medians for each set-up."""

    firsts: dict[str, Operator]
    held_out: tuple[Array, Array]
    shown: list[str]

    def contests(self) -> list[str]:
        best = {k: min(self.rows, key=lambda row: row[k])["set-up"] for k in ("field", "spectrum")}
        return [f"Lowest median {measure} error: {label}" for measure, label in best.items()]

    def draw(self) -> Any:
        inputs, true = self.held_out
        if self.shown:
            return operators.plot({k: self.firsts[k](inputs) for k in self.shown}, true)
        cosines = {label: first.history.cosine for label, first in self.firsts.items()}
        lines = {k: (np.linspace(0, 1, len(c)), c[None]) for k, c in cosines.items()}
        ax = plots.curves(lines, "part of the training", "cosine of the two gradients", None)
        ax.set(yscale="linear", ylim=(-1, 1))
        return ax


def reproduce(
    entry: Mapping[str, Any], size: Mapping[str, Any], executor: Executor | None, folder: Folder
) -> Reproduction:
    names = VOCABULARY | entry["names"] | dict(size)
    fits = {label: phrases.read(text, names) for label, text in entry["setups"].items()}
    if entry["task"] == "turbulence":
        inputs, outputs = operators.tasks.turbulence(names["samples"], folder=folder)
    else:
        inputs, outputs = operators.tasks.building(names["samples"], steps=names["length"])
    (a, new_a), (v, true) = (np.split(u, [len(u) * 4 // 5]) for u in (inputs, outputs))

    seeds = range(names["seeds"])
    jobs = [Job(a, v, fit, seed) for fit in fits.values() for seed in seeds]
    outcomes = sweep(jobs, executor, folder, progress=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome  # the runs that finished are in the folder

    baselines = {"mean": np.broadcast_to(v.mean(axis=0), true.shape)}
    if a.shape != v.shape:
        baselines["interpolation"] = resampled(np, new_a, true.shape[1:], periodic=True)
    rows: list[dict[str, Any]] = [
        {"set-up": f"baseline: {k}"} | operators.errors(f, true) for k, f in baselines.items()
    ]
    for i, (label, fit) in enumerate(fits.items()):
        runs = outcomes[i * len(seeds) : (i + 1) * len(seeds)]
        each = [_figures(run, fit, new_a, true) for run in runs]
        medians = {key: float(np.median([row[key] for row in each])) for key in each[0]}
        published = {f"published {k}": by.get(label) for k, by in entry["published"].items()}
        rows.append({"set-up": label} | medians | published)
    firsts = dict(zip(fits, outcomes[:: len(seeds)], strict=True))
    return Reproduction(rows, firsts, (new_a, true), entry.get("shown", []))


def _figures(run: Operator, fit: Fit, inputs: Array, true: Array) -> dict[str, float]:
    """The cosine is its mean over the last quarter of the epochs, since each is of one batch."""
    figures = operators.errors(run(inputs), true) | {"seconds": run.history.seconds}
    if fit.loss == "bsp":
        figures["cosine"] = float(np.mean(np.array_split(run.history.cosine[::-1], 4)[0]))
    return figures
