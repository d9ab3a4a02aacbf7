"""The parts of an Objective: its checked keywords, its first network, and its first weights."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn import kernels
from minipinn.analysis.accuracy import derivatives_of, highest_order
from minipinn.checks import ProblemError, check_memory, suggestion, whole_number
from minipinn.core.loss import Weights, balanced, gradient_norms
from minipinn.core.network import Series
from minipinn.deep.model import Deep, DeepNet
from minipinn.fourier.network import Ansatz, FourierNet
from minipinn.kernels import Array
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import Flux, coordinate
from minipinn.optim.base import Optimizer
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.geodesic import condition_weights
from minipinn.problem.blocks.block import Model
from minipinn.problem.blocks.points import Sampling
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution.solution import Solution
from minipinn.solution.transform import Transform, Transformed, raw
from minipinn.training import backend as backends
from minipinn.training.rates import natural_weights
from minipinn.training.techniques import ADAPTIVE, Techniques, Weighting, checked_weight, weight_at

POOL = 100_000  # mini-batches are drawn from this many random points, unless `points` is given


@dataclass(frozen=True)
class Options:
    """The arguments of `train` that define the loss, checked."""

    network: Ansatz | Solution
    sampling: Sampling
    techniques: Techniques
    backend: str | None
    transform: Transform | None
    optimizer: Optimizer | None  # None for a loop of the user's own
    steps_done: int  # by the run that this one continues
    resumed: Solution | None  # that run, if it had this loss: its weights and state carry over

    @classmethod
    def read(
        cls,
        problem: Problem,
        network: Ansatz | Solution,
        points: Any = None,
        condition_points: int | None = None,
        seed: int = 0,
        backend: str | None = None,
        transform: Any = None,
        optimizer: Optimizer | None = None,
        **techniques: Any,
    ) -> "Options":
        region, earlier = require_problem(problem).equations.region, _earlier_run(network)
        if techniques.get("batch") is not None and points is None and not earlier:
            points = POOL
        seed = whole_number("seed", seed, least=0)
        sampling = Sampling.asked(region, points, condition_points, seed, earlier)
        if isinstance(weighting := techniques.get("weighting"), Mapping):
            techniques["weighting"] = _spelt_as_typed(weighting, problem)
        chosen = Techniques(**techniques, seed=sampling.seed)
        backend = backends.choose(backend, width(network), chosen)
        transform, done, resumed = _transform(problem, network, transform), 0, None
        if isinstance(network, Solution):
            done = len(network.history.loss) - 1
            resumed = network if _same_loss(network.problem, problem) else None
        return cls(network, sampling, chosen, backend, transform, optimizer, done, resumed)

    def unpack(self, loss: Any, theta: Array) -> tuple[Model, Array]:
        """The fields that θ stands for, and the unknown constants."""
        model, constants = loss.unpack(theta)
        return (Transformed(model, self.transform) if self.transform else model), constants


def first_weights(
    equations: Equations, loss: Any, theta: Array, weighting: Weighting, options: Options
) -> Weights:
    """β at the first step. An adaptive weighting or a schedule changes it from there."""
    if weighting is None and loss.deep and isinstance(options.optimizer, GaussNewton):
        weighting = condition_weights(loss.kernel_traces(theta, None))
    if isinstance(weighting, Mapping):
        weights = {k: weight_at(weighting.get(k, 1.0), options.steps_done) for k in loss.weights}
        if not any(weights.values()):
            raise ValueError("Every weight is zero, so there is nothing to train. Raise one.")
        return weights
    if weighting in ADAPTIVE:
        return loss.weights
    if isinstance(options.network, FourierNet) and options.network._knows_sizes:
        return natural_weights(equations, loss, theta)
    return balanced(gradient_norms(loss, theta))


def _earlier_run(network: Any) -> dict[str, Any]:
    """The settings that a Solution was trained with. A new network has none."""
    if not isinstance(network, Ansatz | Solution):
        raise TypeError(f"network must be a FourierNet, MLP, KAN or Solution; got {network!r}.")
    if isinstance(network, Solution) and "points" not in network._run:
        raise ValueError(
            "A result of solve, or one in time windows, cannot be trained on. Pass it to solve as "
            "guess= instead."
        )
    return network._run if isinstance(network, Solution) else {}


def _transform(problem: Problem, network: Ansatz | Solution, given: Any) -> Transform | None:
    """A Solution's network was trained for its own transform, so it keeps that."""
    new = None if given is None else Transform(problem, given)
    if not isinstance(network, Solution):
        return new
    piece = network._model.pieces[0]
    old = piece.transform.texts if isinstance(piece, Transformed) else None
    if new and new.texts != old:
        raise ValueError(
            f"This solution was trained with transform={old!r}, and cannot continue with another. "
            "Leave transform out, or start from a new network."
        )
    return None if old is None else Transform(problem, old)


def _spelt_as_typed(weighting: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    """The weights by kind, or by the text of a line. Spaces in that text do not matter."""
    residuals = problem.equations.residuals
    terms = [r.kind for r in residuals] + [r.text for r in residuals if r.kind != "data"]
    known, weights = {"".join(term.split()): term for term in terms}, {}
    for key, weight in weighting.items():
        if (term := known.get("".join(str(key).split()))) is None:
            raise ValueError(f"The loss has no term {key!r}. {suggestion(key, known.values())}")
        weights[term] = checked_weight(key, weight)
    return weights


def width(network: Ansatz | Solution) -> int | None:
    """The width of a two-layer Fourier network; None for a deep one."""
    if isinstance(network, Solution):
        model = raw(network._model.pieces[0])
        return len(model.w) if isinstance(model, Series) else None
    return network.width if isinstance(network, FourierNet) else None


def _same_loss(old: Problem, new: Problem) -> bool:
    """Do the loss weights and the optimiser's memory from one problem suit the other?"""
    kinds = [[(r.text, r.kind) for r in problem.equations.residuals] for problem in (old, new)]
    return kinds[0] == kinds[1] and old.infer.keys() == new.infer.keys()


def refuse_jumps(problem: Problem) -> None:
    for contact in problem.equations.contacts:
        raise ProblemError(
            f"{contact.text!r} has a jump, which one smooth network cannot follow. Use solve: it "
            "puts a patch on each side."
        )
    for residual in problem.equations.residuals:
        if (form := residual.divergence_form) is not None:
            message = (
                f"{residual.text!r} has a delta, or differentiates across a jump. Its solution "
                "has a kink there, which one smooth network cannot follow. Use solve: it puts a "
                "patch on each side."
            )
            x = [*map(coordinate, problem.domain)]
            if any([*jumps(F, x[l], scan=False)] for F, l in (f.args for f in form.atoms(Flux))):
                raise ProblemError(message)
            warnings.warn(message, stacklevel=4)  # the jump is in a Python function


def check_size(problem: Problem, options: Options) -> None:
    """Refuse a network that is too large for the memory, on n points."""
    network: Any = options.network
    n, backend, batch = options.sampling.count, options.backend, options.techniques.batch_sizes[0]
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
    model = raw(network._model.pieces[0]) if isinstance(network, Solution) else None
    layers: DeepNet = model.network if isinstance(model, Deep) else network
    orders = {
        alpha
        for name in problem.equations.fields
        for alpha in derivatives_of(problem.equations, name)
    }
    layers._check_order(highest_order(problem.equations))
    floats += 4 * len(orders) * layers._units() * min(n, batch or n)
    check_memory(
        floats, f"This network on {n} points", "Use batch=, fewer points or smaller widths"
    )


def starting_point(problem: Problem, network: Any, sampling: Sampling) -> tuple[Any, Array, bool]:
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
    return raw(network._model.pieces[0]), network._constants_for(problem), network._run["frozen"]
