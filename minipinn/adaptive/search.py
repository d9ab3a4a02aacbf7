"""Run each plan in turn, until one is good enough or the budget is spent."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.adaptive import guesses, plans, poles
from minipinn.adaptive.constants import SECOND
from minipinn.adaptive.evolution.windows import Marching
from minipinn.adaptive.fitting import LeastSquares
from minipinn.adaptive.loop import Adaptation, Report
from minipinn.adaptive.policy import Policy
from minipinn.adaptive.verdict.faults import SMALL, all_linear
from minipinn.checks import ProblemError
from minipinn.piecewise.marching import way_out
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.problem.blocks.collocation import require_usable
from minipinn.problem.problem import Problem
from minipinn.solution.status import Status

SECOND_TRY = 10 * SECOND  # no run is tried again if it cost more than this


def search(
    problem: Problem,
    guess: Any,
    policy: Policy,
    rng: np.random.Generator,
    report: Report,
    runs: list[Adaptation],
) -> None:
    """Fill `runs`. If Gauss-Newton gets lost from a guess of our own, try it in two other ways.

    A reaction may have to start from zero. And our guess may lie on the wrong side of a pole.
    """
    _each_plan(problem, guess, policy, rng, report, runs)
    if guess is not None or problem.data or all_linear(problem.equations):
        return
    ways: list[tuple[Any, Policy]] = [(0, policy)] * (runs[0].march is None)
    if any(poles.denominators(formula) for formula in problem.equations.formulas):
        ways.append((None, replace(policy, keeps_signs=False)))
    for other_guess, other_policy in ways:
        if not all(_lost(run) for run in runs) or runs[-1].spent > SECOND_TRY:
            return
        retried: list[Adaptation] = []
        with contextlib.suppress(ProblemError):  # the equation has no value at zero
            _each_plan(problem, other_guess, other_policy, rng, report, retried)
        if any(run.complete and run.status == Status.CONVERGED for run in retried):
            runs[:] = retried


def _lost(run: Adaptation) -> bool:
    """Did it fail from the beginning, and for no reason that another guess would share?"""
    if len(run.windows) != 1 or run.missed or not run.situation.determined:
        return False
    estimate = run.windows[0].estimate
    return not estimate.settled or estimate.residual > SMALL


def _each_plan(
    problem: Problem,
    guess: Any,
    policy: Policy,
    rng: np.random.Generator,
    report: Report,
    runs: list[Adaptation],
) -> None:
    """Run each plan in turn, until one is good enough or the budget is spent."""
    equations, time = problem.equations, way_out(problem.equations)
    new_run: Callable[..., LeastSquares] = (
        functools.partial(Marching, time) if time else LeastSquares
    )
    for plan in plans.plans(equations, policy.cheap):
        spent = runs[-1].spent if runs else 0.0
        run = new_run(equations, plan, policy, rng, report, spent)
        if runs:
            first = runs[0].first
        else:
            blocks = Nodes(Mesh(equations, plan.geometry, run.cells), checking=True).blocks
            require_usable(equations, blocks)
            first = guesses.first(problem, guess, blocks)
        to_beat = min(map(window_error, runs), default=np.inf)
        runs.append(run)
        run.run(first, to_beat)
        is_out_of_budget = run.status == Status.EXHAUSTED and plan.divisible
        has_ended = run.status == Status.CONVERGED or is_out_of_budget
        if _amplified(run):
            stricter = policy.stricter(_grown_error(run))
            again = new_run(equations, plan, stricter, rng, report, run.spent)
            runs.append(again)
            again.run(first, np.inf)
            again.policy = policy  # it is judged by what was asked for
            run = min(again, run, key=lambda run: (not run.complete, run.error))
            runs[-2:] = [run]
        if not run.situation.determined or run.missed or run.status == Status.ILL_POSED:
            return
        if run.complete and (has_ended or window_error(run) <= run.policy.tol):
            return


def _amplified(run: Adaptation) -> bool:
    """Did small errors grow too large in a cheap march? Then smaller ones may do."""
    if not run.windows or run.march is None or run.spent > SECOND_TRY:
        return False
    grows = any(window.estimate.rate > 0 for window in run.windows)
    made = max(window.estimate.error for window in run.windows)
    faded_too_far = run.policy.faded == 0  # it has found that a field must not be let fade
    allowed = run.policy.unstable * max(made, run.policy.tol)
    return (grows or faded_too_far) and _grown_error(run) > allowed


def _grown_error(run: Adaptation) -> float:
    """A march may be swamped where the solution is still too small to count in its L² error."""
    return run.error if run.complete else max(run.error, run.windows[-1].error)


def window_error(run: Adaptation) -> float:
    """The largest error that one window made. It compares runs even if they are ill-posed."""
    return max(window.estimate.error for window in run.windows) if run.complete else np.inf
