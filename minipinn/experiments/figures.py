"""The kinds of figure that a recipe can ask for. Each returns its axes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from minipinn import operators, plots
from minipinn.experiments.benchmarks import OperatorComparison
from minipinn.experiments.comparison import Comparison

Results = Mapping[tuple[str, str], Comparison]  # by group and problem
OperatorResults = Mapping[tuple[str, str], OperatorComparison]  # of one data set


def curves(results: Results) -> np.ndarray:
    """The loss above the error, four comparisons abreast."""
    columns = min(4, len(results))
    rows = 2 * math.ceil(len(results) / columns)
    panels = plots.panels(rows, columns) if columns > 1 else plots.panels(1, 2).T
    for i, (case, comparison) in enumerate(results.items()):
        row, column = divmod(i, columns)
        loss, _ = comparison.plot(panels[2 * row : 2 * row + 2, column])
        loss.set_title(_title(*case))
        loss.get_legend().remove()  # the error's serves both
    for panel in panels.flat:
        panel.set_visible(panel.has_data())
    return panels


def error_spectra(results: Results) -> np.ndarray:
    """A row for the first run of each set-up, and a column for each recorded step."""
    rows = {
        _title(*case): runs[0].diagnose(window="hann").by_step
        for case, comparison in results.items()
        for runs in comparison.runs.values()
    }
    panels = plots.panels(len(rows), max(map(len, rows.values())))
    for (title, by_step), row in zip(rows.items(), panels, strict=True):
        for (step, diagnostics), panel in zip(by_step.items(), row, strict=False):
            diagnostics.plot_error_spectrum(panel).set_title(f"{title}, step {step}")
    return panels


def rings(results: Results) -> np.ndarray:
    """A column for each comparison, whose set-ups share one colour scale."""
    panels = plots.panels(max(len(c.runs) for c in results.values()), len(results))
    for (case, comparison), column in zip(results.items(), panels.T, strict=True):
        firsts = {label: runs[0].diagnose() for label, runs in comparison.runs.items()}
        errors = [d.ring_errors for first in firsts.values() for d in first.by_step.values()]
        for (label, first), panel in zip(firsts.items(), column, strict=False):
            first.plot_rings(panel, limits=(np.min(errors), np.max(errors)))
            panel.set_title(_title(*case, label))
    return panels


def truths(results: Results) -> np.ndarray:
    """The true field of each comparison, four abreast."""
    panels = plots.panels(math.ceil(len(results) / 4), min(4, len(results)))
    for (case, comparison), panel in zip(results.items(), panels.flat, strict=False):
        d = next(iter(comparison.runs.values()))[0].diagnose()
        plots.field(d.axes, d.true.values, "u", _title(*case), panel)
    return panels


def fields(results: Results) -> np.ndarray:
    """A row for each comparison: the true field, each set-up's first run, and their errors."""
    panels = plots.panels(len(results), 1 + 2 * max(len(c.runs) for c in results.values()))
    for (case, comparison), row in zip(results.items(), panels, strict=True):
        firsts = {label: runs[0].diagnose() for label, runs in comparison.runs.items()}
        worst = max(np.abs(d.values - d.true.values).max() for d in firsts.values())
        for i, (label, d) in enumerate(firsts.items(), start=1):
            error, limits = d.values - d.true.values, (1e-3 * worst, worst)
            plots.field(d.axes, d.values, "u", label, row[i])
            plots.field(d.axes, error, "|error|", label, row[i + len(firsts)], limits)
        plots.field(d.axes, d.true.values, "u", _title(*case), row[0])
    return panels


def predictions(*labels: str) -> Callable[[OperatorResults], np.ndarray]:
    """The figure with a row for each of these operators, or of all: its first run, on test data."""

    def draw(results: OperatorResults) -> np.ndarray:
        (comparison,) = results.values()
        inputs, true = comparison.test
        shown = [label for label in labels if label in comparison.runs] or comparison.runs
        return operators.plot({label: comparison.runs[label][0](inputs) for label in shown}, true)

    return draw


def cosines(results: OperatorResults) -> Any:
    """For each operator's first run, the cosine between the gradients of its two loss terms."""
    (comparison,) = results.values()
    firsts = {label: runs[0].history.cosine for label, runs in comparison.runs.items()}
    lines = {label: (np.linspace(0, 1, len(c)), c[None]) for label, c in firsts.items()}
    ax = plots.curves(lines, "part of the training", "cosine of the two gradients", None)
    ax.set(yscale="linear", ylim=(-1, 1))
    return ax


def _title(*parts: str) -> str:
    return ", ".join(filter(None, parts))
