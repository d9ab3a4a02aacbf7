"""`train`: check the request, build its Objective, run the loop, and judge the result."""

import copy
import functools
import operator
import sys
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.checks import ConvergenceWarning, check_memory, switch, whole_number
from minipinn.fourier.network import Ansatz
from minipinn.optim.base import Optimizer
from minipinn.problem.blocks.points import PointCount
from minipinn.problem.problem import Problem
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.training import backend as backends
from minipinn.training import marching
from minipinn.training.callback import Callback, Watcher
from minipinn.training.monitor import PinnMonitor
from minipinn.training.objective import Objective
from minipinn.training.preparing import Options, width
from minipinn.training.resample import Resampled
from minipinn.training.result import Results, advice_if_far
from minipinn.training.supervise import supervised
from minipinn.training.techniques import Batch, Weighting

# JAX's loop takes 2 to 4 s to compile, which on a CPU it saves in about this many steps.
FEWEST_FOR_LOOP = 3000


def train(
    problem: Problem,
    network: Ansatz | Solution,
    optimizer: Optimizer,
    steps: int,
    *,
    points: PointCount | Mapping[str, ArrayLike] | None = None,
    condition_points: int | None = None,
    resample: int | None = None,
    seed: int = 0,
    backend: str | None = None,
    progress: bool = True,
    record: int | Iterable[int] = (),
    callback: Callback | None = None,
    weighting: Weighting = None,
    transform: str | Mapping[str, str] | None = None,
    causal: float = 0.0,
    batch: Batch = None,
    windows: int = 1,
    dtype: str = "float64",
) -> Solution:
    """Fit `network` to `problem` with `steps` steps of `optimizer`.

    >>> decay = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1", exact="exp(-t)")
    >>> u = mp.train(decay, mp.FourierNet(20, mp.Informed()), mp.Adam("auto"), steps=500)
    >>> print(u.status, u.error() < 1e-2)
    completed True

    network:   a FourierNet, a deep network, or a Solution to continue from, by default on the same
               points. With the same arguments, a continued run is the same as an unbroken one.
    points:    the equation's collocation points: the shape of a uniform grid, a number of scattered
               ones, or your own, as in `{"t": ts, "x": xs}`
    condition_points: the number of points on each condition; by default enough to resolve its data
    resample:  redraw the equation's points every so many steps, denser where the residual is large
    backend:   "c", "numpy" or "jax"; by default C, unless the run needs JAX, or is large and
               there is a GPU
    progress:  draw a progress bar, on a terminal or in a notebook
    record:    steps at which to keep the network for `diagnose`; or how many, evenly spaced
    callback:  `f(step, solution)`, called after each step. If it returns True, the run ends.
    weighting: of the loss terms. "start" balances their gradients once. It is the default, but for
               GaussNewton on a deep network, which weights the conditions more.
               "grad-norm" and "ntk" adapt them during training. A dict such as `{"initial": 100}`
               fixes them, and gives 1 to any that it leaves out. A key may also be the text of one
               equation or condition, and a value may be a schedule, as `{0: 1, 5000: 100}`.
    transform: a hard constraint, such as `"x*(1 - x)*u"`: the field is this formula, in which its
               name stands for the network's output. For a system, a dict by field.
    causal:    True or a tolerance: weight each time down until the earlier ones are learnt
    batch:     draw this many of the points afresh at each step, and a quarter as many of each
               condition's; a pair sets both numbers
    windows:   cut time into this many, each with a new network and `steps` steps of its own
    dtype:     "float64", or with JAX "float32"

    Divergence, Ctrl-C and an error in the callback end the run early, with its last finite state.
    It warns of divergence, of overfitting, and of ending far from a solution, unless the run was
    a short trial.
    """
    options = Options.read(
        problem,
        network,
        points,
        condition_points,
        seed,
        backend,
        transform,
        optimizer,
        weighting=weighting,
        causal=causal,
        batch=batch,
        dtype=dtype,
        resample=resample,
    )
    steps = whole_number("steps", steps, least=0)
    plan = Plan(
        options,
        optimizer,
        steps,
        whole_number("windows", windows),
        _steps_to_record(record, steps),
        None if callback is None else Watcher(callback, options.steps_done),
        switch("progress", progress),
    )
    plan.check(problem)

    with np.errstate(all="ignore"):
        solution = plan.fit(problem) if windows == 1 else marching.march(problem, windows, plan.fit)

    failed = solution.status in (Status.DIVERGED, Status.OVERFITTED)
    if advice := advice_if_far(solution.residual, solution.status):
        solution = replace(solution, message=f"{solution.message} {advice}")
        failed = solution.status == Status.STALLED or steps >= optimizer._steps_to_learn
    if failed:
        warnings.warn(solution.message, ConvergenceWarning, stacklevel=2)
    return solution


@dataclass(frozen=True)
class Plan:
    """The arguments of `train`, but for the problem."""

    options: Options
    optimizer: Optimizer
    steps: int
    windows: int
    record: set[int]
    watcher: Watcher | None
    progress: bool

    def fit(self, problem: Problem) -> Solution:
        """One run of the loop, on the whole problem or on one of its time windows."""
        objective, note = None, ""
        if gpu := backends.worthwhile_gpu(self.options, width(self.options.network), self.steps):
            objective, note = self._on_gpu(problem, gpu)
        objective = objective or Objective(problem, self.options)
        options, loss, steps, rule = objective._options, objective._loss, self.steps, self.optimizer
        kept = len(self.record)
        check_memory(kept * len(objective.theta), f"Keeping {kept} steps", "Record fewer")
        if shortage := options.sampling.shortage(objective._equations):
            warnings.warn(shortage, ConvergenceWarning, stacklevel=3)

        state, resumed = {}, options.resumed
        if resumed and resumed._run["optimizer"] == repr(rule):
            state = copy.deepcopy(resumed._state)
        with objective._precision():
            start = loss(objective.theta)
            monitor = PinnMonitor(problem, options, loss, start, steps, self.record)
            results, watcher = Results(monitor), self.watcher
            watch = (lambda run: watcher(results.interim(run))) if watcher else None
            in_loop = options.backend == "jax" and not watcher
            in_loop = in_loop and bool(steps >= FEWEST_FOR_LOOP or backends.gpu())
            strides = functools.partial(monitor.strides, rule) if in_loop else None
            if options.techniques.resample:
                rule = Resampled(rule, objective._equations, options.techniques, monitor.clock)
            run = supervised(
                loss, rule, start, state, steps, monitor, self.progress, watch, strides
            )
            solution = results.final(run)
        return replace(solution, message=f"{solution.message} {note}") if note else solution

    def _on_gpu(self, problem: Problem, gpu: str) -> tuple[Objective | None, str]:
        """The Objective in JAX, if it can be built and evaluated; and a note for the user."""
        objective: Objective | None
        try:
            objective = Objective(problem, replace(self.options, backend="jax"))
            objective.value_and_gradient(objective.theta)
            note = f'JAX was chosen, for the GPU ({gpu}); backend="c" stays on the CPU.'
        except Exception as error:  # if the fault is not JAX's, the CPU will meet it too
            reason = str(error).split(". ")[0].split("\n")[0]
            objective, note = None, f"The GPU ({gpu}) was not used: {reason}."
        if self.progress:
            print(note, file=sys.stderr)
        return objective, note

    def check(self, problem: Problem) -> None:
        """Refuse arguments that do not go together."""
        optimizer, changing = self.optimizer, self.options.techniques.changing
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"optimizer must be one such as Adam(1e-3); got {optimizer!r}.")
        if changing and optimizer._compares_losses:
            raise ValueError(
                f"{optimizer} compares the loss between steps, but {changing[0]} changes it "
                "at every step. Use Adam or SOAP, and then continue from that result without it, "
                "on as many points= as one step can afford."
            )
        if (self.options.techniques.causal or self.windows > 1) and "t" not in problem.domain:
            raise ValueError(
                "causal and windows need a time: a coordinate named t. Leave them out."
            )
        if self.windows > 1 and (self.record or isinstance(self.options.network, Solution)):
            raise ValueError("windows cannot be used with record, or to continue a Solution.")


def _steps_to_record(record: Any, steps: int) -> set[int]:
    if np.iterable(record):
        count = operator.length_hint(record)
    else:
        count = min(whole_number("record", record, least=0), steps + 1)
    check_memory(20 * count, f"Keeping {count} steps", "Record fewer")
    if not np.iterable(record):
        return set(np.linspace(0, steps, count).round().astype(int).tolist())
    chosen = {whole_number("Each step in record", step, least=0) for step in record}
    if max(chosen, default=0) > steps:
        raise ValueError(f"record asks for step {max(chosen)}, but there are only {steps} steps.")
    return chosen
