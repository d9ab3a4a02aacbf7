"""From a problem and a network to what an optimiser needs: a loss, and the first parameters."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn import kernels
from minipinn.checks import ProblemError, check_memory, positive_number, suggestion
from minipinn.deep.model import Deep, DeepNet
from minipinn.fourier.loss import FourierLoss, balanced
from minipinn.fourier.network import FourierNet, Network, Series
from minipinn.kernels import Array
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import Flux, coordinate
from minipinn.optim.base import Optimizer
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.geodesic import condition_weights
from minipinn.problem.points import Sampling
from minipinn.problem.problem import Problem
from minipinn.solution.accuracy import derivatives_of
from minipinn.solution.solution import Solution
from minipinn.training import backend as backends
from minipinn.training.rates import natural_rates, natural_weights
from minipinn.training.techniques import ADAPTIVE, Techniques, Weighting


def build(
    problem: Problem,
    network: Network | Solution,
    sampling: Sampling,
    backend: str | None,
    techniques: Techniques,
    optimizer: Optimizer | None = None,
) -> tuple[Any, Array]:
    """The weighted loss, and θ. A Solution keeps the weights that it was trained with."""
    domain = problem.equations.region
    _check_fit(problem, network, sampling.count, backend, techniques.batch)
    model, constants, frozen = _starting_point(problem, network, sampling)
    blocks = sampling.blocks(problem.equations)
    loss: Any
    if backend == "jax":
        loss = backends.jax().JaxLoss(blocks, model, frozen, domain, techniques)
    else:
        model = replace(model, backend=backend)
        loss = FourierLoss(blocks, model, frozen, domain.periodic)
    theta = loss.pack(model, constants)
    if optimizer:
        optimizer._check_memory(sum(len(block.points) for block in blocks), len(theta), loss.deep)
    if techniques.batch:
        loss.draw(steps_done(network))

    weighting = techniques.weighting
    continues = isinstance(network, Solution) and same_loss(network.problem, problem)
    if isinstance(network, Solution) and continues and weighting in (None, *ADAPTIVE):
        weighting = network._run["weights"]
    elif weighting is None and loss.deep and isinstance(optimizer, GaussNewton):
        weighting = condition_weights(loss.kernel_traces(theta, None))
    elif weighting is None:
        weighting = "start"
    if weighting == "start" and isinstance(network, FourierNet) and network._knows_sizes:
        weighting = natural_weights(problem.equations, loss, theta)
    _set_weights(loss, theta, weighting)
    loss.natural_rates = functools.partial(natural_rates, problem.equations, loss, theta)
    return loss, theta


def width(network: Network | Solution) -> int | None:
    """The width of a two-layer Fourier network; None for a deep one."""
    if isinstance(network, Solution):
        model = network._model.pieces[0]
        return len(model.w) if isinstance(model, Series) else None
    return network.width if isinstance(network, FourierNet) else None


def highest_order(problem: Problem) -> int:
    """Of any derivative in the equations and conditions."""
    return max(
        sum(a) for name in problem.equations.fields for a in derivatives_of(problem.equations, name)
    )


def steps_done(network: Network | Solution) -> int:
    return len(network.history.loss) - 1 if isinstance(network, Solution) else 0


def same_loss(old: Problem, new: Problem) -> bool:
    """Do the loss weights and the optimiser's memory from one problem suit the other?"""
    kinds = [[(r.text, r.kind) for r in problem.equations.residuals] for problem in (old, new)]
    return kinds[0] == kinds[1] and old.infer.keys() == new.infer.keys()


def _set_weights(loss: Any, theta: Array, weighting: Weighting) -> None:
    if weighting == "start":
        loss.weights = balanced(loss.gradient_norms(theta))
    elif isinstance(weighting, Mapping):
        for kind, weight in weighting.items():
            if kind not in loss.weights:
                raise ValueError(f"The loss has no term {kind!r}. {suggestion(kind, loss.weights)}")
            loss.weights[kind] = positive_number(f"The weight of {kind!r}", weight, zero=True)
        if not any(loss.weights.values()):
            raise ValueError("Every weight is zero, so there is nothing to train. Raise one.")


def _check_fit(
    problem: Problem, network: Any, n: int, backend: str | None, batch: int | None
) -> None:
    """Refuse a network that cannot fit the problem, or is too large for the memory."""
    for residual in problem.equations.residuals:
        if (form := residual.divergence_form) is not None:
            message = (
                f"{residual.text!r} differentiates across a jump. Its solution has a kink there, "
                "which one smooth network cannot follow. Use solve: it puts a patch on each side."
            )
            x = [*map(coordinate, problem.domain)]
            if any([*jumps(F, x[l], scan=False)] for F, l in (f.args for f in form.atoms(Flux))):
                raise ProblemError(message)
            warnings.warn(message, stacklevel=4)  # the jump is in a Python function
    d, m = problem.equations.region.d, width(network)
    terms = sum(len(formula.free_symbols) for formula in problem.equations.formulas)
    floats = (16 + 4 * d + 4 * terms) * n
    if backend == "c" and d > kernels.GRID_LIMIT:
        raise ValueError(
            f"The C core takes up to {kernels.GRID_LIMIT} coordinates, and this problem has {d}. "
            'Use backend="jax", or leave backend out for NumPy.'
        )
    if m is not None:
        floats += 12 * (d + 2 * len(problem.equations.fields)) * m
        if backend != "jax" and kernels.choose(backend) is kernels.twin:
            floats += 1000 * terms * m  # its tables along a line of the grid
        check_memory(floats, f"Width {m} with {n} points", "Use a smaller width or fewer points")
        return
    model = network._model.pieces[0] if isinstance(network, Solution) else None
    layers: DeepNet = model.network if isinstance(model, Deep) else network
    orders = {
        alpha
        for name in problem.equations.fields
        for alpha in derivatives_of(problem.equations, name)
    }
    layers._check_order(highest_order(problem))
    floats += 4 * len(orders) * layers._units() * min(n, batch or n)
    check_memory(
        floats, f"This network on {n} points", "Use batch=, fewer points or smaller widths"
    )


def _starting_point(problem: Problem, network: Any, sampling: Sampling) -> tuple[Any, Array, bool]:
    """The first network and unknown constants, and whether the frequencies are frozen."""
    if isinstance(network, Network):
        grid, seed = sampling.per_axis(problem.equations.region.d), sampling.seed
        features = network.features if isinstance(network, DeepNet) else network
        frozen = isinstance(features, FourierNet) and features.frozen
        return network._start(problem, grid, seed), problem.equations.guesses, frozen

    old, new = (
        (list(p.domain), p.equations.fields, {name: np.ptp(p.domain[name]) for name in p.periodic})
        for p in (network.problem, problem)
    )
    if old != new:
        raise ValueError(
            "To continue from a solution, the problem must have the same coordinates, fields and "
            "periods. Start from a new network instead."
        )
    return network._model.pieces[0], network._constants_for(problem), network._run["frozen"]
