"""`train`: check the request, run the loop, and judge the result."""

import copy
import functools
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.checks import ConvergenceWarning, as_switch, check_memory, whole_number
from minipinn.fourier.network import Network
from minipinn.fourier.patches import Patches
from minipinn.optim.base import Optimizer, State
from minipinn.problem.collocation import PointCount, check_points, collocate, on_grid
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution import accuracy
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.training import backend as backends
from minipinn.training import marching, objective
from minipinn.training.loop import descend
from minipinn.training.monitor import PinnMonitor
from minipinn.training.techniques import Techniques, Weighting

POOL = 100_000  # mini-batches are drawn from this many random points, unless `points` is given

# These limits on the relative residual come from experiment.
FAR = 0.3  # above this, a result is far from a solution. A network that learnt nothing has about 1.
OVERFIT_RESIDUAL = 0.01  # above this, a result has overfitted if
OVERFIT_RATIO = 1e4  # its mean r² is this many times greater between the points than on them


def train(
    problem: Problem,
    network: Network | Solution,
    optimizer: Optimizer,
    steps: int,
    *,
    points: PointCount | None = None,
    seed: int = 0,
    backend: str | None = None,
    progress: bool = True,
    record: int | Iterable[int] = (),
    weighting: Weighting = None,
    causal: float = 0.0,
    batch: int | None = None,
    windows: int = 1,
    dtype: str = "float64",
) -> Solution:
    """Fit `network` to `problem` with `steps` steps of `optimizer`.

    network:   a FourierNet, a deep network, or a Solution to continue from, by default on the same
               points. With the same arguments, a continued run is the same as an unbroken one.
    points:    the collocation points: the shape of a uniform grid, or a number of random ones
    backend:   "c", "numpy" or "jax"; by default C, unless the run needs JAX or suits a GPU
    record:    steps at which to keep the network for `diagnose`; or how many, evenly spaced
    weighting: of the loss terms. "start", the default, balances their gradients once.
               "grad-norm" and "ntk" adapt them during training. A dict such as {"initial": 100}
               fixes them, and gives 1 to any that it leaves out.
    causal:    True or a tolerance: weight each time down until the earlier ones are learnt
    batch:     draw this many of the points afresh at each step
    windows:   cut time into this many, each with a new network and `steps` steps of its own
    dtype:     "float64", or with JAX "float32"

    Divergence and Ctrl-C end the run early. Both return the last finite state. It warns of
    divergence, of overfitting, and of ending far from a solution, unless the run was a short trial.
    """
    domain = require_problem(problem).equations.region
    steps, seed = whole_number("steps", steps, least=0), whole_number("seed", seed, least=0)
    progress = as_switch("progress", progress)
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be one such as Adam(1e-3); got {optimizer!r}.")
    if not isinstance(network, Network | Solution):
        raise TypeError(f"network must be a FourierNet, MLP, KAN or Solution; got {network!r}.")

    earlier = network._run if isinstance(network, Solution) else {}
    if isinstance(network, Solution) and "points" not in earlier:
        raise ValueError(
            "A result of solve, or one in time windows, cannot be trained on. Pass it to solve as "
            "guess= instead."
        )
    if earlier and (points is None or np.array_equal(points, earlier["points"])):
        points, seed = earlier["points"], seed or earlier["seed"]  # so the same random points
    techniques = Techniques(weighting, causal, batch, dtype, seed)
    points = check_points(POOL if batch and points is None else points, domain)
    record = _steps_to_record(record, steps)
    if techniques.changing and optimizer._compares_losses:
        raise ValueError(
            f"{optimizer} compares the loss between steps, but {techniques.changing[0]} changes it "
            "at every step. Use Adam or SOAP, and then continue from that result without it, on "
            "as many points= as one step can afford."
        )
    if (causal or whole_number("windows", windows) > 1) and "t" not in problem.domain:
        raise ValueError("causal and windows need a time: a coordinate named t. Leave them out.")
    backend = backends.choose(backend, objective.width(network), techniques)

    fit = functools.partial(
        _fit, network, optimizer, steps, points, backend, techniques, record, progress
    )
    with backends.precision(backend, techniques.dtype), np.errstate(all="ignore"):
        if whole_number("windows", windows) == 1:
            solution, failed = fit(problem)
        elif record or earlier:
            raise ValueError("windows cannot be used with record, or to continue a Solution.")
        else:
            solution, failed = marching.march(problem, windows, fit)
    if solution.residual > FAR and solution.status in (Status.COMPLETED, Status.STALLED):
        stalled = solution.status == Status.STALLED
        remedy = "another optimiser" if stalled else "more steps, another learning rate"
        advice = f"That is far from a solution. Try {remedy}, or a network of other frequencies."
        solution = replace(solution, message=f"{solution.message} {advice}")
        failed = stalled or steps >= optimizer._steps_to_learn
    if failed:
        warnings.warn(solution.message, ConvergenceWarning, stacklevel=2)
    return solution


def _fit(
    network: Network | Solution,
    optimizer: Optimizer,
    steps: int,
    points: PointCount,
    backend: str | None,
    techniques: Techniques,
    record: set[int],
    progress: bool,
    problem: Problem,
) -> tuple[Solution, bool]:
    """One run of the loop, and whether it failed."""
    domain, done = problem.equations.region, objective.steps_done(network)
    state: State = {}
    if isinstance(network, Solution) and objective.same_loss(network.problem, problem):
        same_rule = network._run["optimizer"] == repr(optimizer)
        state = copy.deepcopy(network._state) if same_rule else {}
    loss, theta = objective.build(problem, network, points, backend, techniques)
    check_memory(len(record) * len(theta), f"Keeping {len(record)} steps", "Record fewer")
    unseen = collocate(problem.equations, on_grid(domain, accuracy.unseen_axes(domain)))
    start = loss(theta)
    monitor = PinnMonitor(problem, loss, start, techniques, done, steps, record)
    run = descend(loss, optimizer, start, state, steps, monitor, progress)
    status, message = monitor.ending(run, optimizer)

    model, constants = loss.unpack(run.now.theta)
    magnitudes, figures = accuracy.relative_residuals(problem.equations, unseen, model, constants)
    residual = max(
        float(r) for r, b in zip(figures, unseen, strict=True) if b.residual.kind != "data"
    )
    message += f" The relative residual on unseen points is {residual:.1e}."
    between = (
        b.value(b.inputs(model, constants)) for b in unseen[: len(problem.equations.formulas)]
    )
    overfitted = residual > OVERFIT_RESIDUAL and (
        sum(np.mean(r**2) for r in between) > OVERFIT_RATIO * run.now.terms["equation"]
    )
    if overfitted:
        message += (
            " That is far more than on the training points. Use more points or lower frequencies."
        )
    failed = overfitted or status == Status.DIVERGED
    converged = residual <= accuracy.TOLERANCE and any(magnitudes.values()) and not failed
    if status in (Status.COMPLETED, Status.STALLED):
        if overfitted:
            status = Status.OVERFITTED
        elif converged and not missing_condition(problem.equations):
            status = Status.CONVERGED

    settings: dict[str, Any] = {"points": points, "seed": techniques.seed, "frozen": loss.frozen}
    history = monitor.history(run.now)
    snapshots = monitor.snapshots | ({len(history.loss) - 1: model} if record else {})
    if isinstance(network, Solution):
        snapshots = network._snapshots | {done + step: kept for step, kept in snapshots.items()}
        history = network.history._followed_by(history)
    solution = Solution(
        problem,
        residual,
        status,
        message,
        dict(zip(problem.infer, constants.tolist(), strict=True)),
        history,
        Patches.single(model, domain),
        settings | {"weights": loss.weights, "optimizer": repr(optimizer)},
        {name: np.asarray(value) for name, value in run.state.items()},
        _snapshots=snapshots,
    )
    return solution, failed


def _steps_to_record(record: Any, steps: int) -> set[int]:
    if not np.iterable(record):
        count = min(whole_number("record", record, least=0), steps + 1)
        return set(np.linspace(0, steps, count).round().astype(int).tolist())
    chosen = {whole_number("Each step in record", step, least=0) for step in record}
    if max(chosen, default=0) > steps:
        raise ValueError(f"record asks for step {max(chosen)}, but there are only {steps} steps.")
    return chosen
