"""`train`: check the request, run the loop, and judge the result."""

import copy
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from minipinn.checks import ConvergenceWarning, check_memory, whole_number
from minipinn.fourier.network import FourierNet, Windows
from minipinn.optim.base import Optimizer, State
from minipinn.problem.collocation import PointCount, check_points, collocate, on_grid
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem, require_problem
from minipinn.solvers import accuracy, objective
from minipinn.solvers.loop import Run
from minipinn.solvers.solution import Solution


def train(
    problem: Problem,
    network: FourierNet | Solution,
    optimizer: Optimizer,
    steps: int,
    *,
    points: PointCount | None = None,
    seed: int = 0,
    backend: str | None = None,
    progress: bool = True,
    record: int | Iterable[int] = (),
) -> Solution:
    """Fit `network` to `problem` with `steps` full-batch steps of `optimizer`.

    network: a FourierNet, or a Solution to continue from, by default on the same points. With the
             same optimiser, a continued run is the same as an unbroken one.
    points:  a tuple is the shape of a uniform grid, and an int a number of random points
    backend: "c" or "numpy"; by default C, where it was built
    record:  steps at which to keep the network for `diagnose`; or how many, evenly spaced

    Divergence and Ctrl-C end the run early. Both return the last finite state.
    """
    domain = require_problem(problem)._region
    steps, seed = whole_number("steps", steps, least=0), whole_number("seed", seed, least=0)
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be one such as Adam(1e-3); got {optimizer!r}.")
    if not isinstance(network, FourierNet | Solution):
        raise TypeError(f"network must be a FourierNet or a Solution; got {network!r}.")

    earlier = network._run if isinstance(network, Solution) else {}
    if isinstance(network, Solution) and not earlier:
        raise ValueError(
            "A result of solve cannot be trained on. Pass it to solve as guess= instead."
        )
    if earlier and (points is None or (points == earlier["points"] and seed == 0)):
        points, seed = earlier["points"], earlier["seed"]
    points, record = check_points(points, domain), _steps_to_record(record, steps)

    state: State = {}
    if isinstance(network, Solution) and objective.same_loss(network.problem, problem):
        state = copy.deepcopy(network._state) if earlier["optimizer"] == repr(optimizer) else {}
    with np.errstate(all="ignore"):  # the loop catches overflow, as divergence
        loss, theta = objective.build(problem, network, points, seed, backend)
        check_memory(len(record) * len(theta), f"Keeping {len(record)} steps", "Record fewer")
        unseen = collocate(problem, on_grid(domain, accuracy.unseen_axes(domain)))
        run = Run(problem, loss, loss(theta), state)
        message, failed = run.advance(optimizer, steps, record, progress)

        series, constants = loss.unpack(run.now.theta)
        sizes, figures = accuracy.measure(problem, unseen, series, constants, domain.lengths)
        history = run.history()
        between = [b.value(b.inputs(series, constants)) for b in unseen[: len(problem._equations)]]
        aliased = sum(np.mean(r**2) for r in between) > 1e4 * run.now.terms["equation"]
    residual = max(
        float(r) for r, b in zip(figures, unseen, strict=True) if b.residual.kind != "data"
    )
    message += f" The relative residual on unseen points is {residual:.1e}."
    if aliased and residual > 0.01:
        message += (
            " That is far more than on the training points. Use more points or lower frequencies."
        )
        failed = True
    if failed:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    converged = residual <= accuracy.TOLERANCE and any(sizes.values()) and not failed
    settings: dict[str, Any] = {"points": points, "seed": seed, "frozen": loss.frozen}
    snapshots = run.snapshots | ({len(history.loss) - 1: series} if record else {})
    if isinstance(network, Solution):
        done = len(network.history.loss) - 1
        snapshots = network._snapshots | {done + step: kept for step, kept in snapshots.items()}
        history = network.history._followed_by(history)
    return Solution(
        problem,
        residual,
        converged and not missing_condition(problem),
        message,
        dict(zip(problem.infer, constants.tolist(), strict=True)),
        history,
        Windows((series,)),
        settings | {"weights": loss.weights, "optimizer": repr(optimizer)},
        run.state,
        _snapshots=snapshots,
    )


def _steps_to_record(record: int | Iterable[int], steps: int) -> set[int]:
    if not isinstance(record, Iterable):
        count = min(whole_number("record", record, least=0), steps + 1)
        return set(np.linspace(0, steps, count).round().astype(int).tolist())
    chosen = {whole_number("Each step in record", step, least=0) for step in record}
    if max(chosen, default=0) > steps:
        raise ValueError(f"record asks for step {max(chosen)}, but there are only {steps} steps.")
    return chosen
