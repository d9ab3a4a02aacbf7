"""The figures of Paper B's PINNs. Most draw the runs of a table, which a shared folder keeps."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn import plots
from minipinn.deep import MLP
from minipinn.experiments.figures import Results
from minipinn.experiments.papers import b_pinns
from minipinn.experiments.recipes import Row, Size, recipe
from minipinn.solution.diagnostics import Diagnostics

MOMENTS = ("mean", "variance", "skewness", "kurtosis")
PAIRS = [f"{o}, {net}" for o in ("Adam", "SOAP", "SS-Broyden") for net in ("tanh", "SIREN")]


def pairs(rows: Iterable[Row]) -> list[Row]:
    """Three optimisers, each with tanh and with SIREN."""
    return [row for row in rows if row.label in PAIRS]


def firsts(results: Results) -> dict[str, Diagnostics]:
    """The first run of each set-up on one problem."""
    return {label: runs[0].diagnose() for c in results.values() for label, runs in c.runs.items()}


def moment_errors(d: Diagnostics) -> np.ndarray:
    """The absolute error of each of the four moments, averaged over time."""
    return np.abs(d.moments - d.true.moments).mean(axis=1)


def strips(draw: Callable[[Diagnostics, Any], Any], rows: int, columns: int | None) -> Any:
    """The figure in which `draw` fills so many panels for each set-up, one below another.

    Without `columns`, there is one for each recorded step.
    """

    def figure(results: Results) -> np.ndarray:
        runs = firsts(results)
        panels = plots.panels(rows * len(runs), columns or len(next(iter(runs.values())).by_step))
        for (label, d), strip in zip(runs.items(), np.split(panels, len(runs)), strict=True):
            draw(d, strip)
            strip[0, 0].set_ylabel(f"{label}\n{strip[0, 0].get_ylabel()}")
        return panels

    return figure


def dynamics(results: Results) -> np.ndarray:
    """The errors of the moments and of the spectrum, at each recorded step but the first."""
    curves, panels = {}, plots.panels(2, 3)
    for label, run in firsts(results).items():
        steps = [step for step in run.by_step if step]
        measured = (run.by_step[step] for step in steps)
        errors = [[*moment_errors(d), *(d.spectral_errors[p] for p in (0, 4))] for d in measured]
        curves[label] = np.array(steps), np.array(errors)
    names = [f"error of the {name}" for name in MOMENTS] + [
        f"spectral error, p = {p}" for p in "04"
    ]
    for i, (name, panel) in enumerate(zip(names, panels.flat, strict=True)):
        plots.curves({k: (x, y[:, i]) for k, (x, y) in curves.items()}, "step", name, panel)
        panel.set_xscale("log")
        panel.get_legend().set_visible(i == 0)
    return panels


def by_case(results: Results) -> np.ndarray:
    """The field's error, and that of its fourth moment, from one problem to the next."""
    errors: dict[str, list[Any]] = {}
    for comparison in results.values():
        for label, (run, *_) in comparison.runs.items():
            d = run.diagnose()
            variance = d.true.moments[1]
            moving = variance > 1e-3 * variance.max()  # at rest, a string has no kurtosis
            miss = np.abs(d.moments - d.true.moments)[3, moving].mean()
            errors.setdefault(label, []).append([run.error(), miss])
    panels, cases = plots.panels(1, 2)[0], np.arange(len(results))
    for i, name in enumerate(["relative L² error", "error of the kurtosis"]):
        lines = {label: (cases, np.array(each)[:, i]) for label, each in errors.items()}
        plots.curves(lines, "", name, panels[i]).set_xticks(cases, [p for _, p in results])
    panels[0].get_legend().remove()
    panels[1].legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=2, fontsize="small")
    return panels


def like(table: Any, figure: Any, problems: Any = None) -> Any:
    """The decorator for a recipe with the sizes of this table, and so with its runs."""
    return recipe(problems or table.problems, table.quick, table.paper, figure=figure)


@like(b_pinns.b_table_1, strips(Diagnostics.plot_signal, 2, None), ["fit-jump"])
def b_figure_1(problem: str, size: Size) -> Iterable[Row]:
    """The spectrum of four networks, as they fit a jump"""
    return b_pinns.b_table_1.rows(problem, size)


@like(b_pinns.b_table_1, b_figure_1.figure, ["fit-multiscale"])
def b_figure_2(problem: str, size: Size) -> Iterable[Row]:
    """The spectrum of four networks, as they fit three waves"""
    return b_pinns.b_table_1.rows(problem, size)


@like(b_pinns.b_table_2, strips(Diagnostics.plot_moments, 1, 5))
def b_figure_4(problem: str, size: Size) -> Iterable[Row]:
    """KdV: four moments and the Barron norm, through time"""
    return pairs(b_pinns.b_table_2.rows(problem, size))


@like(b_pinns.b_table_2, strips(Diagnostics.plot_errors, 1, 3))
def b_figure_5(problem: str, size: Size) -> Iterable[Row]:
    """KdV: the errors of the field, its gradient and its Laplacian"""
    return pairs(b_pinns.b_table_2.rows(problem, size))


# A history needs one network for the whole run. The quick one stops as the solitons form.
ONE_WINDOW = b_pinns.QUICK_KDV.replace(windows=1, steps=10_000, until={"kdv": 0.5}, record=21)
ONE_WINDOW = b_pinns.with_rows(ONE_WINDOW, {"SS-Broyden": {"points": 2000}})


@recipe(["kdv"], ONE_WINDOW, b_pinns.PAPER_KDV.replace(record=51))
def b_figure_3(problem: str, size: Size) -> Iterable[Row]:
    """KdV: the loss and the error during training"""
    return [replace(row, published=None) for row in pairs(b_pinns.b_table_2.rows(problem, size))]


@like(b_figure_3, dynamics)
def b_figure_6(problem: str, size: Size) -> Iterable[Row]:
    """KdV: the errors of the moments and of the spectrum, during training"""
    return b_figure_3.rows(problem, size)


@recipe(
    [*b_pinns.TABLE_C1, "driven-wave-4"], b_pinns.QUICK_WAVE, b_pinns.PAPER_WAVE, figure=by_case
)
def b_figure_7(problem: str, size: Size) -> Iterable[Row]:
    """The errors on four driven waves of rising frequencies"""
    table = b_pinns.b_table_c1 if problem in b_pinns.TABLE_C1 else b_pinns.b_table_3
    return pairs(table.rows(problem, size))


@like(b_pinns.b_table_4, b_figure_5.figure)
def b_figure_8(problem: str, size: Size) -> Iterable[Row]:
    """Diffusion and reaction: the errors of the field, its gradient and its Laplacian"""
    return pairs(b_pinns.b_table_4.rows(problem, size))


@recipe(["kdv"], b_figure_3.quick, b_figure_3.paper)
def b_figure_b1(problem: str, size: Size) -> Iterator[Row]:
    """KdV: does slope recovery speed up Adam with an adaptive tanh?"""
    plain = b_pinns.setup(size, "Adam", "tanh")
    yield Row("tanh", plain)
    for weight in (1e-3, 0.1, 1):
        network = MLP(size.mlp, "adaptive-tanh", slope_recovery=weight, harmonics=size.harmonics)
        yield Row(f"adaptive, weight {weight:g}", replace(plain, network=network))
