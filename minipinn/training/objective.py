"""From a problem and a network to what an optimiser needs: a loss, and the first parameters."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn import kernels
from minipinn.analysis.accuracy import derivatives_of
from minipinn.checks import ProblemError, check_memory, positive_number, suggestion
from minipinn.core.loss import Weights, balanced, gradient_norms
from minipinn.core.network import Layout, Series
from minipinn.deep.model import Deep, DeepNet
from minipinn.fourier.network import Ansatz, FourierNet
from minipinn.kernels import Array
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import Flux, coordinate
from minipinn.optim.base import Optimizer
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.geodesic import condition_weights
from minipinn.problem.blocks.points import Sampling
from minipinn.problem.problem import Problem
from minipinn.solution.solution import Solution
from minipinn.training import backend as backends
from minipinn.training.loss import FourierLoss
from minipinn.training.rates import natural_rates, natural_weights
from minipinn.training.techniques import ADAPTIVE, Techniques, Weighting


def build(
    problem: Problem,
    network: Ansatz | Solution,
    sampling: Sampling,
    backend: str | None,
    techniques: Techniques,
    optimizer: Optimizer | None = None,
) -> tuple[Any, Array]:
    """The weighted loss, and θ. A Solution keeps the weights that it was trained with."""
    domain = problem.equations.region
    _refuse_jumps(problem)
    _check_size(problem, network, sampling.count, backend, techniques.batch)
    model, constants, frozen = _starting_point(problem, network, sampling)
    blocks = sampling.blocks(problem.equations)
    loss: Any
    if backend == "jax":
        loss = backends.jax().JaxLoss(blocks, model, frozen, domain, techniques)
    else:
        periodic = tuple(np.flatnonzero(domain.periodic).tolist())
        loss = FourierLoss(blocks, Layout(replace(model, backend=backend), frozen, periodic))
    theta = loss.pack(model, constants)
    if optimizer:
        optimizer._check_memory(sum(len(block.points) for block in blocks), len(theta), loss.deep)
    if techniques.batch:
        loss.draw(steps_done(network))
    loss.weights = _first_weights(problem, network, loss, theta, techniques.weighting, optimizer)
    loss.natural_rates = functools.partial(natural_rates, problem.equations, loss, theta)
    return loss, theta


def width(network: Ansatz | Solution) -> int | None:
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


def steps_done(network: Ansatz | Solution) -> int:
    return len(network.history.loss) - 1 if isinstance(network, Solution) else 0


def same_loss(old: Problem, new: Problem) -> bool:
    """Do the loss weights and the optimiser's memory from one problem suit the other?"""
    kinds = [[(r.text, r.kind) for r in problem.equations.residuals] for problem in (old, new)]
    return kinds[0] == kinds[1] and old.infer.keys() == new.infer.keys()


def _first_weights(
    problem: Problem,
    network: Ansatz | Solution,
    loss: Any,
    theta: Array,
    weighting: Weighting,
    optimizer: Optimizer | None,
) -> Weights:
    """β at the first step. An adaptive weighting changes it from there."""
    if isinstance(weighting, Mapping):
        return _checked(weighting, loss.weights)
    if (
        isinstance(network, Solution)
        and weighting != "start"
        and same_loss(network.problem, problem)
    ):
        return loss.weights | network._run["weights"]
    if weighting in ADAPTIVE:
        return loss.weights
    if weighting is None and loss.deep and isinstance(optimizer, GaussNewton):
        return _checked(condition_weights(loss.kernel_traces(theta, None)), loss.weights)
    if isinstance(network, FourierNet) and network._knows_sizes:
        return natural_weights(problem.equations, loss, theta)
    return balanced(gradient_norms(loss, theta))


def _checked(given: Weights, kinds: Weights) -> Weights:
    """The weights of these kinds: as given, and otherwise 1."""
    weights = dict.fromkeys(kinds, 1.0)
    for kind, weight in given.items():
        if kind not in kinds:
            raise ValueError(f"The loss has no term {kind!r}. {suggestion(kind, kinds)}")
        weights[kind] = positive_number(f"The weight of {kind!r}", weight, zero=True)
    if not any(weights.values()):
        raise ValueError("Every weight is zero, so there is nothing to train. Raise one.")
    return weights


def _refuse_jumps(problem: Problem) -> None:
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


def _check_size(
    problem: Problem, network: Any, n: int, backend: str | None, batch: int | None
) -> None:
    """Refuse a network that is too large for the memory, on n points."""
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
    if isinstance(network, Ansatz):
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
