"""Paper A's experiment: one network, trained from a Gaussian and from an informed start."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from minipinn import plots
from minipinn.fourier.network import FourierNet
from minipinn.fourier.sampling import Gaussian, Informed, Initialiser
from minipinn.fourier.symbol import symbol
from minipinn.kernels import Array
from minipinn.optim.first_order import Adam
from minipinn.problem.problem import Problem
from minipinn.solvers.solution import Solution
from minipinn.solvers.train import train

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Settings = Mapping[str, Mapping[str, float]]  # "gaussian" and "informed", each with sigma and lr


class Run(NamedTuple):
    label: str
    sigma: float
    lr: float
    frequencies: Array  # (m, d), at the start
    solution: Solution
    seconds: float


def default_settings(problem: Problem) -> Settings:
    """Untuned settings for a problem that has none.

    The Gaussian cloud reaches about two cycles across the domain. The informed ridge is about
    half a cycle wide, since sigma·p is about 1 at that distance from the origin.
    """
    lengths = problem._region.lengths
    near = np.random.default_rng(0).normal(size=(1000, len(lengths))) * 0.5 / lengths
    return {
        "gaussian": {"sigma": 2 / lengths.prod() ** (1 / len(lengths)), "lr": 5e-4},
        "informed": {"sigma": 1 / (symbol(problem)(near).mean() or 1.0), "lr": 5e-4},
    }


def run_both(
    problem: Problem, settings: Settings, width: int, steps: int, seed: int
) -> Iterator[Run]:
    """Train with Adam and Paper A's decay (section 6.4.2). Ctrl-C ends the experiment."""
    starts: dict[str, Initialiser] = {
        "Gaussian": Gaussian(settings["gaussian"]["sigma"]),
        "informed": Informed(settings["informed"]["sigma"]),
    }
    for label, init in starts.items():
        sigma, lr = (settings[label.lower()][key] for key in ("sigma", "lr"))
        began = time.perf_counter()
        start = train(problem, FourierNet(width, init), Adam(lr), 0, seed=seed, progress=False)
        solution = train(problem, start, Adam(lr, decay=0.9, every=50), steps)
        yield Run(label, sigma, lr, start.frequencies.real, solution, time.perf_counter() - began)
        if solution.message.startswith("Interrupted"):
            return


def table(runs: list[Run]) -> str:
    rows = [["start", "sigma", "lr", "steps", "residual", "error", "seconds"]]
    for run in runs:
        s = run.solution
        error = f"{s.error():.2e}" if s.problem._exact else "n/a"
        settings = [f"{run.sigma:.3g}", f"{run.lr:.3g}", str(s.history.step[-1])]
        rows.append([run.label, *settings, f"{s.residual:.2e}", error, f"{run.seconds:.1f}"])
    return "\n".join(row[0].ljust(9) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows)


def draw(runs: list[Run]) -> "Axes":
    """Above: the symbol and the training curves. Below: the solution and each run's error.

    Without an exact solution, the lower row shows each run's own solution.
    """
    problem = runs[0].solution.problem
    name = next(iter(problem._exact or problem.fields))
    top, bottom = plots.panels(2, 3)
    bound = 1.5 * np.abs(runs[0].frequencies[:, :2]).max()  # an informed ridge may run much further
    symbol(problem).plot(
        {run.label: run.frequencies for run in runs}, bound=bound or None, ax=top[0]
    )
    top[0].set_title("The symbol, and the starting frequencies")
    histories = {run.label: run.solution.history for run in runs}
    plots.curves({k: (h.step, h.loss) for k, h in histories.items()}, "step", "loss", top[1])
    top[1].set_title("Loss")

    axes, x, where = runs[0].solution[name]._slice({})
    where = f" at {where}" if where else ""
    values = {run.label: run.solution[name](*x) for run in runs}
    if problem._exact:
        errors = {label: (h.error_step, h.error) for label, h in histories.items()}
        plots.curves(errors, "step", "relative L² error", top[2]).set_title("Error")
        exact = problem._region.evaluate(problem._exact[name], x.reshape(len(x), -1).T).reshape(
            x[0].shape
        )
        plots.field(
            axes, values[runs[-1].label], name, f"Solution, {runs[-1].label}{where}", bottom[0]
        )
        worst = max(np.nanmax(np.abs(u - exact), initial=1e-300) for u in values.values())
        for (label, u), panel in zip(values.items(), bottom[1:], strict=False):
            plots.field(
                axes, u - exact, "|error|", f"Error, {label}{where}", panel, (1e-4 * worst, worst)
            )
    else:
        equation = {label: (h.step, h.terms["equation"]) for label, h in histories.items()}
        plots.curves(equation, "step", "mean squared residual", top[2]).set_title(
            "The equation alone"
        )
        for (label, u), panel in zip(values.items(), bottom, strict=False):
            plots.field(axes, u, name, f"Solution, {label}{where}", panel)
        plots.field(
            axes, values[runs[-1].label] - values[runs[0].label], name, "Difference", bottom[2]
        )
    return top[0]
