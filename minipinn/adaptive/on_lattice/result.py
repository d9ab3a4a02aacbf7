"""Try a problem on a lattice, judge the result, and say whether the patches should take over."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.constants import ALLOWED, promised
from minipinn.adaptive.on_lattice.budget import CONVERGES
from minipinn.adaptive.on_lattice.march import MARGIN, OnLattice
from minipinn.adaptive.on_lattice.trial import Trial
from minipinn.adaptive.policy import Policy
from minipinn.adaptive.verdict import inputs
from minipinn.adaptive.verdict.faults import SMALL, Fault, all_linear, mostly_in
from minipinn.adaptive.verdict.verdict import AT_ROUNDING
from minipinn.analysis import accuracy
from minipinn.kernels import Array
from minipinn.lattice.evolution import Evolution, Unsuited
from minipinn.notation import python
from minipinn.piecewise.marching import time_of
from minipinn.piecewise.patches import Patches
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.equations import Equations
from minipinn.solution.status import Status

SECOND_TRY = 25.0  # no march is repeated if it took more work than this
MORE = "Shorten the interval, raise tol, or raise the environment variable MINIPINN_MEMORY_GB."
ROUNDED = 1e-9  # a residual that rounding can leave, after many derivatives
UNSEEN_TIMES, UNSEEN_POINTS, UNSEEN_AXIS = 5, 2000, 100  # at which the residual is reported


class Outcome(NamedTuple):
    model: Patches
    residual: float
    status: Status
    message: str
    estimate: float
    is_final: bool  # otherwise the patches may do better


def attempt(
    equations: Equations, policy: Policy, rng: np.random.Generator, report: Callable[[Trial], None]
) -> Outcome | None:
    """None if the problem is not one for a lattice, or if the lattice made nothing of it."""
    time, formulas = time_of(equations), [residual.formula for residual in equations.residuals]
    if time is None or equations.objections or python.unsolved(formulas):
        return None
    # On a line the patches are quick, unless the problem is nonlinear. They also cope better with
    # tables, and with highest derivatives whose coefficients vary.
    on_a_line = len(equations.region.space) == 1
    if on_a_line and (all_linear(equations) or inputs.inexact_sources(equations)):
        return None
    runs: list[OnLattice] = []
    try:
        evolution = Evolution(equations, time.axis)
        if on_a_line and not evolution.is_semilinear:
            return None
        if (moved := inputs.all_moved(equations)) is None:
            return None
        perturbed = evolution if moved is equations else Evolution(moved, time.axis)
        loosest: float | None = np.inf
        while loosest and len(runs) < 2:
            runs.append(OnLattice(evolution, perturbed, time, policy, rng, report, loosest))
            runs[-1].run(_good_enough(evolution, max(policy.tol, accuracy.TOLERANCE)))
            loosest, policy = _stricter(runs[-1]), replace(policy, faded=0.0)
    except Unsuited:
        return None
    except KeyboardInterrupt:
        if not runs or not runs[0].march.done:
            raise
    run = runs[-1] if runs[-1].march.finished else runs[0]
    patches_suit = on_a_line or all_linear(equations)
    if run.lacks_memory and not patches_suit and not run.march.done:
        raise ValueError(f"Even the first window would need more memory than the limit. {MORE}")
    if not run.march.done or not run.peaks.any() or (patches_suit and run.status == Status.STALLED):
        return None
    return _judged(run, python.could_be_missed(formulas))


def _stricter(run: OnLattice) -> float | None:
    """If small errors grew too large in a cheap march, the aim for another.

    That one also follows each field however far it fades, in case it comes back.
    """
    if not run.march.finished or run.rough or run.spent > SECOND_TRY:
        return None
    if (excess := _errors(run)[-1].max() / promised(run.policy.tol)) <= 1:
        return None
    aim, norms = run.done[-1].made / MARGIN / excess, np.array([each.norms for each in run.done])
    has_faded = (norms < run.policy.faded * np.maximum.accumulate(norms)).any()
    return aim if aim > run.budget.floor or has_faded else None


def _good_enough(evolution: Evolution, tol: float) -> float:
    """If the lattice has to aim at more than this, the patches are likely to do better."""
    if len(evolution.space) == 1 and any(evolution.walls.values()):
        return tol / 100
    return CONVERGES * tol if all_linear(evolution.equations) else np.inf


def _judged(run: OnLattice, note: str) -> Outcome | None:
    model, errors = run.march.whole(), _errors(run)[-1]
    error, residual = float(errors.max()), _residual(run, model)
    fault = _unfinished(run) or _inaccurate(run, error)
    # A gauge hides the mean of an equation from the iteration, so a source may be unbalanced.
    explained = max(1e3 * error, ROUNDED) if run.evolution.gauges else max(error, SMALL)
    if not fault and not run.rough and not residual < explained:
        return None

    figures = f"relative residual {residual:.1e} on unseen points, estimated error {error:.0e}"
    figures += mostly_in(run.equations.fields, errors) * (error > AT_ROUNDING)
    if not fault:
        modes = " × ".join(map(str, np.max([each.c.shape[2:] for each in model.pieces], axis=0)))
        message = f"Converged on a lattice of up to {modes} modes, in {len(model.pieces)} windows"
        return Outcome(
            model, residual, Status.CONVERGED, f"{message}: {figures}.{note}", error, True
        )
    figures += " so far" * (not run.march.finished)
    message = f"Not converged ({figures}). {fault.message}{note}"
    return Outcome(model, residual, fault.status, message, error, _is_final(run, fault))


def _errors(run: OnLattice) -> Array:
    """The relative L² error (windows, fields) of each field, up to the end of each window."""
    done = run.done[: len(run.march.done)]
    errors = np.cumsum([window.length * window.errors**2 for window in done], axis=0)
    norms = np.cumsum([window.length * window.norms**2 for window in done], axis=0)
    return np.sqrt(np.divide(errors, norms, where=errors > 0, out=np.zeros_like(errors)))


def _residual(run: OnLattice, model: Patches) -> float:
    """The largest relative residual, by the code that judges any other result."""
    equations, (t, _) = run.equations, run.time
    region, count = equations.region, round(UNSEEN_POINTS ** (1 / len(run.evolution.space)))
    axes = accuracy.unseen_axes(region, min(count, UNSEEN_AXIS))
    axes[t] = (
        np.linspace(run.march.origin, run.march.now, UNSEEN_TIMES + 2)[1:-1] + region.rounding[t]
    )
    place = on_grid(region, axes)
    blocks = [FormulaBlock(r, place(r), equations) for r in equations.residuals]
    return float(accuracy.relative_residuals(equations, blocks, model, np.zeros(0))[1].max())


def _unfinished(run: OnLattice) -> Fault | None:
    if run.march.finished:
        return None
    stop = f"at t = {run.march.now:.6g}; the times not reached are NaN."
    if run.status == Status.INTERRUPTED:
        return Fault(Status.INTERRUPTED, f"Interrupted {stop}")
    if run.budget.is_full:
        cause = f"The memory is full. {MORE}"
    elif run.lacks_memory:
        cause = f"It may blow up there. If not, it needs more modes than fit in memory. {MORE}"
    elif run.status == Status.STALLED:
        cause = "The solution may blow up or form a shock there. Shorten the interval."
    else:
        cause = "The budget of work is spent. Raise tol, or shorten the interval."
    return Fault(Status.UNFINISHED, f"Stopped {stop} {cause}")


def _inaccurate(run: OnLattice, error: float) -> Fault | None:
    tol, made = run.policy.tol, run.done[-1].made
    if error <= max(promised(tol), inputs.PER_ROUNDING * run.equations.accuracy):
        return None
    if sources := inputs.inexact_sources(run.equations):
        names = " and ".join(repr(source.name) for source in sources)
        cause = f"That includes what the error of {names} causes. Improve that, or raise tol."
        return Fault(Status.EXHAUSTED, cause)
    if error < AT_ROUNDING:
        return Fault(Status.STALLED, f"Rounding keeps the error above tol = {tol:g}. Raise tol.")
    if run.rough and error < 100 * ALLOWED * made:
        return Fault(
            Status.EXHAUSTED,
            "The initial condition is not smooth. Its values or slopes may differ at the two ends "
            "of a periodic axis, or may not suit a wall. Mend that or, if this accuracy will do, "
            "raise tol.",
        )
    if error < ALLOWED * made:
        cause = "The budget of work or memory is spent. If this accuracy will do, raise tol."
        return Fault(Status.EXHAUSTED, cause)
    accurate = np.flatnonzero(_errors(run).max(axis=1) > promised(tol))[0]
    until = run.march.done[accurate].pieces[0].span[0]
    return Fault(
        Status.SENSITIVE,
        "The residual is small, but the solution is very sensitive to it: small errors grow, as in "
        f"an unstable or chaotic problem. It is accurate up to t = {until:.3g}. "
        "Shorten the interval.",
    )


def _is_final(run: OnLattice, fault: Fault) -> bool:
    """Would the patches do no better? They grade layers, and tell why a march has stopped."""
    if fault.status == Status.UNFINISHED:
        return run.status == Status.EXHAUSTED or run.lacks_memory
    if fault.status == Status.EXHAUSTED and not (run.rough and run.survey.oscillates):
        return len(run.evolution.space) > 1 and not all_linear(run.equations)
    return True
