"""From a problem and a network to what an optimiser needs: a loss, and the first parameters."""

from dataclasses import replace

import numpy as np

from minipinn.checks import check_memory
from minipinn.fourier.loss import Loss
from minipinn.fourier.network import FourierNet, Series
from minipinn.kernels import Array, choose, twin
from minipinn.problem import collocation
from minipinn.problem.collocation import PointCount, collocate
from minipinn.problem.problem import Problem
from minipinn.solvers.solution import Solution


def build(
    problem: Problem,
    network: FourierNet | Solution,
    points: PointCount,
    seed: int,
    backend: str | None,
) -> tuple[Loss, Array]:
    """The weighted loss, and θ. A Solution keeps the weights that it was trained with."""
    domain = problem._region
    series, constants, frozen = _starting_point(problem, network, points, seed, backend)
    if isinstance(points, int):
        place = collocation.at_random(domain, points, np.random.default_rng([seed, 1]))
    else:
        place = collocation.on_grid(domain, domain.axes(points))
    loss = Loss(collocate(problem, place, merge=True), series, frozen, domain.periodic)
    theta = loss.pack(series, constants)
    if isinstance(network, Solution) and same_loss(network.problem, problem):
        loss.weights = dict(network._run["weights"])
    else:
        loss.balance(theta)
    return loss, theta


def _starting_point(
    problem: Problem,
    network: FourierNet | Solution,
    points: PointCount,
    seed: int,
    backend: str | None,
) -> tuple[Series, Array, bool]:
    """The first network and unknown constants, and whether the frequencies are frozen."""
    d, n = problem._region.d, collocation.total(points)
    m = network.width if isinstance(network, FourierNet) else len(network._model.pieces[0].w)
    terms = sum(len(formula.free_symbols) for formula in problem._equations)
    floats = 12 * (d + 2 * len(problem.fields)) * m + (16 + 4 * d + 4 * terms) * n
    if choose(backend) is twin:
        floats += 1000 * terms * m  # its tables along a line of the grid
    check_memory(floats, f"Width {m} with {n} points", "Use a smaller width or fewer points")

    if isinstance(network, FourierNet):
        grid = (max(2, n ** (1 / d)),) * d if isinstance(points, int) else points
        guesses = np.array(list(problem.infer.values()))
        return network._start(problem, grid, seed, backend), guesses, network.frozen

    old = network.problem
    periods = [{name: np.ptp(p.domain[name]) for name in p.periodic} for p in (old, problem)]
    if (list(old.domain), old.fields, periods[0]) != (
        list(problem.domain),
        problem.fields,
        periods[1],
    ):
        raise ValueError(
            "To continue from a solution, the problem must have the same coordinates, fields and "
            "periods. Start from a FourierNet instead."
        )
    constants = [network.parameters.get(name, guess) for name, guess in problem.infer.items()]
    return (
        replace(network._model.pieces[0], backend=backend),
        np.array(constants),
        network._run["frozen"],
    )


def same_loss(old: Problem, new: Problem) -> bool:
    """Do the loss weights and the optimiser's memory from one problem suit the other?"""
    kinds = [[(r.text, r.kind) for r in problem._residuals] for problem in (old, new)]
    return kinds[0] == kinds[1] and old.infer.keys() == new.infer.keys()
