"""Paper A's experiment: one network, from a Gaussian and from an informed initialisation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minipinn import plots
from minipinn.experiments.comparison import Comparison
from minipinn.experiments.setup import Setup
from minipinn.fourier import response
from minipinn.fourier.network import FourierNet
from minipinn.fourier.starts import Gaussian, Informed, Initialiser
from minipinn.fourier.symbol import symbol
from minipinn.optim.first_order import GD, Adam
from minipinn.problem.problem import Problem
from minipinn.solution import slicing

STARTS = {"Gaussian": Gaussian, "informed": Informed}
ON_EDGE = 100  # points on each condition: those of the paper's 100 x 100 grid


def untuned(problem: Problem, width: int, steps: int) -> dict[str, Setup]:
    """For a problem that has no settings: Informed() against a Gaussian, both with Adam("auto").

    The Gaussian cloud reaches about two cycles across the domain. Its coefficients start as small
    as the informed network's.
    """
    lengths = problem.equations.region.lengths
    sigma = float(2 / lengths.prod() ** (1 / len(lengths)))
    informed = FourierNet(width, Informed())
    sigma_a = informed.sigma_a * float(response.sizes(problem.equations).min())
    networks = {
        "Gaussian": FourierNet(width, Gaussian(sigma), sigma_a=sigma_a),
        "informed": informed,
    }
    return {label: Setup(net, Adam("auto"), steps, record=(0,)) for label, net in networks.items()}


def paper_start(start: str, printed: Mapping[str, Any]) -> Initialiser:
    """One of the STARTS with its sigma, and for a mixture its k, as catalog.toml has them."""
    return STARTS[start](**{name: printed[name] for name in ("sigma", "k") if name in printed})


def paper_setup(
    start: str, optimizer: str, printed: Mapping[str, Any], width: int, steps: int
) -> Setup:
    """One of the STARTS with its printed sigma and lr, under "GD" or "Adam" (section 6.4.2)."""
    rule = GD(printed["lr"]) if optimizer == "GD" else Adam(printed["lr"], decay=0.9, every=50)
    network = FourierNet(width, paper_start(start, printed))
    return Setup(network, rule, steps, condition_points=ON_EDGE)


def draw(comparison: Comparison) -> np.ndarray:
    """Above: the symbol and the training curves. Below: the solution and each run's error.

    The curves cover all seeds, and the rest the first. Without an exact solution, the lower row
    shows each initialisation's own solution.
    """
    firsts = {label: runs[0] for label, runs in comparison.runs.items() if runs}
    first, last = next(iter(firsts)), list(firsts)[-1]
    problem = firsts[first].problem
    name = next(iter(problem.exact_formulas or problem.fields))
    top, bottom = plots.panels(2, 3)
    clouds = {label: solution._snapshots[0].w.real for label, solution in firsts.items()}
    bound = 1.5 * np.abs(clouds[first][:, :2]).max()  # an informed ridge may run much further
    symbol(problem).plot({**clouds}, bound=bound or None, ax=top[0])
    top[0].set_title("The symbol, and the initial frequencies")
    comparison.plot(top[1:])
    top[1].set_title("Loss")
    top[2].set_title("Error" if problem.exact_formulas else "The equation alone")

    field = firsts[first][name]
    axes, x, where = slicing.view(field, slicing.grid_of(field, {}))
    where = f" at {where}" if where else ""
    values = {label: solution[name]._real()(*x) for label, solution in firsts.items()}
    if not problem.exact_formulas:
        for (label, u), panel in zip(values.items(), bottom, strict=False):
            plots.field(axes, u, name, f"Solution, {label}{where}", panel)
        plots.field(axes, values[last] - values[first], name, "Difference", bottom[2])
        return top

    exact = problem.equations.region.evaluate(problem.exact_formulas[name], x.reshape(len(x), -1).T)
    errors = {label: u - exact.real.reshape(u.shape) for label, u in values.items()}
    plots.field(axes, values[last], name, f"Solution, {last}{where}", bottom[0])
    worst = max(np.nanmax(np.abs(error), initial=1e-300) for error in errors.values())
    for (label, error), panel in zip(errors.items(), bottom[1:], strict=False):
        plots.field(axes, error, "|error|", f"Error, {label}{where}", panel, (1e-4 * worst, worst))
    return top
