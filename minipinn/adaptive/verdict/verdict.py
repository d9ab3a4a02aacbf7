"""Say whether a result of `solve` can be trusted and, if not, why not and what to try.

Each check looks for one symptom in the run. They are in order from the most basic to the mildest,
and the first to find a fault words the message.
"""

from dataclasses import replace

import numpy as np

from minipinn.adaptive.constants import ALLOWED, promised
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.evolution import uniqueness
from minipinn.adaptive.loop import NO_ANSWER, Adaptation
from minipinn.adaptive.verdict import causes, laws
from minipinn.adaptive.verdict.data_checks import Measured
from minipinn.adaptive.verdict.faults import (
    LARGE,
    SMALL,
    Fault,
    all_linear,
    mostly_in,
    where_worst,
)
from minipinn.adaptive.verdict.inputs import Inputs
from minipinn.analysis import accuracy
from minipinn.analysis.accuracy import field_sizes
from minipinn.analysis.counting import missing_condition, surplus
from minipinn.kernels import Array, Points
from minipinn.notation import python
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import coordinate, terms_of
from minipinn.piecewise.marching import origin
from minipinn.piecewise.patches import Patches
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status

AT_ROUNDING = 1e-11  # an error below this is put down to rounding
NO_SIZE = 1e-30  # a field is zero at this multiple of its sources
SHORT = 1e-5  # windows shorter than this share of the time mean a blow-up
VIOLATED, VIOLATED_SHARE = 0.01, 0.1  # a condition fails if it is this far off on this share of it


def judge(
    run: Adaptation, interrupted: bool, inferred: Inferred | None = None
) -> tuple[Status, str, float]:
    """The status, the message and the estimated error."""
    equations, worst = run.equations, max(run.windows, key=lambda window: window.estimate.error)
    measured = Measured(worst, run.policy, inferred or Inferred(equations, worst.constants))
    inputs = Inputs(run)
    fault = (
        _interrupted(interrupted, worst)
        or _missing(run)
        or _ill_posed(run)
        or _too_narrow(run)
        or _unsolved(equations)
        or _undefined(worst)
        or _pole(worst)
        or _branching(run)
        or _unfinished(run)
        or _wrong_size(run, worst)
        or laws.misused(run)
        or measured.poor_fit()
        or measured.loose_constants()
        or measured.unseen_function()
        or _undetermined(run, worst)
        or _violated(run)
        or _overruled(run)
        or _unsettled(run, worst)
        or _inaccurate(run, worst)
        or measured.ambiguous()
        or measured.sparse()
        or inputs.fault()
    )
    error = float(np.max([run.error, measured.error(), inputs.error]))
    if np.isnan(error) or run.missed or (fault and fault.status in NO_ANSWER):
        error = np.inf
    figures = f"relative residual {run.residual:.1e} on unseen points, estimated error {error:.0e}"
    if AT_ROUNDING < error == run.error:
        figures += mostly_in(equations.fields, run.each_field.relative)
        figures += " so far" * (not run.complete and error < np.inf)
    missed = python.could_be_missed(residual.formula for residual in equations.residuals)
    if fault:
        return fault.status, f"Not converged ({figures}). {fault.message}{missed}", error
    notes = inputs.note(error) + measured.note() + _zero(run) + _as_typed(equations) + missed
    return Status.CONVERGED, f"Converged with {_effort(run.windows)}: {figures}.{notes}", error


# The checks.


def _interrupted(interrupted: bool, worst: Result) -> Fault | None:
    message = "Interrupted. This is the best so far, and NaN at any time not yet reached."
    return Fault(Status.INTERRUPTED, f"{message} {where_worst(worst)}") if interrupted else None


def _missing(run: Adaptation) -> Fault | None:
    text = missing_condition(run.equations) or run.inflow
    return Fault(Status.UNDETERMINED, text) if text else None


def _ill_posed(run: Adaptation) -> Fault | None:
    if not (ways := [way for window in run.windows for way in window.unbounded]):
        return None
    region, l = run.equations.region, ways[0].axis
    start = f"{region.names[l]} = {origin(run.equations, l):g}"
    return Fault(
        Status.ILL_POSED,
        f"The problem is ill-posed: away from {start}, ever shorter waves grow ever faster, so the "
        "last digits of the data decide the answer. This is a smooth one of many that fit. Check "
        f"the signs, or move a condition to the other end of {region.names[l]}.",
    )


def _too_narrow(run: Adaptation) -> Fault | None:
    if not run.missed:
        return None
    text, place = run.missed
    return Fault(
        Status.EXHAUSTED,
        f"A feature of {text!r} is too narrow for patches to cover, near "
        f"{run.equations.region.name(place)}. Widen it, or write a front as a jump with where.",
    )


def _unsolved(equations: Equations) -> Fault | None:
    """A curve in a Python function matters unless the function is only read on another curve."""
    text = python.unsolved(r.formula for r in equations.residuals if r.level is None)
    return Fault(Status.STALLED, text) if text else None


def _undefined(worst: Result) -> Fault | None:
    if worst.estimate.residual < np.inf:
        return None
    (text, place), equations = worst.worst, worst.mesh.equations
    if causes.has_root(equations):
        cause = f"{causes.AT_ZERO} Otherwise pass a positive guess=."
    else:
        cause = "One of its terms overflows or divides by zero there."
    return Fault(
        Status.DIVERGED, f"{text!r} has no value near {equations.region.name(place)}. {cause}"
    )


def _pole(worst: Result) -> Fault | None:
    if worst.pole is None or not worst.estimate.residual < np.inf:
        return None
    text, place = worst.pole
    return Fault(
        Status.DIVERGED,
        f"The fit passes through a pole of {text!r} near {worst.mesh.region.name(place)}, so it is "
        "no solution. There may be none; if there is, pass a guess= that stays clear of the pole.",
    )


def _branching(run: Adaptation) -> Fault | None:
    equations = run.equations
    if equations.data or len(equations.formulas) != len(equations.fields) or run.residual > SMALL:
        return None
    text = uniqueness.branch_point(equations, run.model(), run.windows[-1].constants)
    return Fault(Status.UNDETERMINED, text) if text else None


def _unfinished(run: Adaptation) -> Fault | None:
    if run.march is None or run.complete:
        return None
    region, last, (t, direction) = run.equations.region, run.windows[-1], run.march.time
    stop = f"Stopped at {region.names[t]} = {run.march.now:.6g}; "
    stop += f"{'later' if direction > 0 else 'earlier'} values are NaN"
    if run.march.other_end != run.march.origin:
        stop += f", and so are those before {region.names[t]} = {run.march.origin:g}"
    stop += "."
    if last.mesh.region.lengths[t] < SHORT * region.lengths[t]:
        cause = causes.of_stop(run)
    elif run.status == Status.EXHAUSTED:
        cause = f"The budget of work or memory is spent. {where_worst(last)} Raise tol."
    elif last.estimate.residual > LARGE or not last.estimate.settled:
        fault = causes.contradiction(run, where_worst(last))
        cause = fault.message if fault else f"{where_worst(last)} {causes.of_stop(run)}"
    else:
        cause = f"Errors have swamped it. {causes.of_growth(run)}"
    return Fault(Status.UNFINISHED, f"{stop} {cause}")


def _wrong_size(run: Adaptation, worst: Result) -> Fault | None:
    """Compare the fields with the size that the sources gave reason to expect."""
    ratios = [field_sizes(w.magnitudes) / field_sizes(run.first.magnitudes) for w in run.windows]
    if np.max(ratios) < NO_SIZE:
        remedy = "one more condition, such as a value at an inner point, would fix the amplitude"
        return Fault(
            Status.UNDETERMINED,
            "The result is the zero solution, since no condition or source is non-zero. If there "
            f"is another, {remedy if all_linear(run.equations) else 'pass a guess= near it'}.",
        )
    absurd = run.far_exceeds_its_sources and run.error > max(LARGE, promised(run.policy.tol))
    symptom = f"The result dwarfs its sources. {where_worst(worst)}"
    return causes.contradiction(run, symptom, singular=True) if absurd else None


def _undetermined(run: Adaptation, worst: Result) -> Fault | None:
    singular = not max(window.estimate.condition for window in run.windows) < run.policy.singular
    # Near a resonance the condition number is huge too, but a richer fit finds the same answer.
    confirmed = run.far_exceeds_its_sources and run.checked and run.error < LARGE
    if worst.estimate.residual > SMALL or not singular or confirmed:
        return None
    return Fault(
        Status.UNDETERMINED,
        "The problem looks under-determined: very different functions fit it equally well, and "
        f"this is one of them. {causes.of_freedom(run, worst)}",
    )


def _violated(run: Adaptation) -> Fault | None:
    """Does a condition fail on a good part of its place?

    On a thin enough patch, a derivative can be wrong at no cost in the error. That is harmless at a
    corner, but along a whole edge it hides a condition too many.
    """
    if all(len(window.mesh.patches) == 1 for window in run.windows) or run.error > SMALL:
        return None
    region, model = run.equations.region, run.model()
    for residual in (r for r in run.equations.residuals if r.kind in ("initial", "boundary")):
        x = accuracy.unseen(region)(residual).x
        if len(x := x[residual.covers(region, x)]) and _fails(residual, x, run, model, run.windows):
            failure = f"{residual.text!r} does not hold."
            unresolved = Fault(Status.STALLED, f"{failure} {causes.UNRESOLVED}")
            return causes.contradiction(run, failure) or unresolved
    return None


def _overruled(run: Adaptation) -> Fault | None:
    """In the same way, a very short first window hides an initial condition too many.

    Its terms are huge, so judge the first instant by their sizes in the longest window.
    """
    equations, longest = run.equations, run.windows[np.argmax(run.shares)]
    if run.march is None or len(run.windows) == 1 or not surplus(equations):
        return None
    t, start = run.march.time.axis, run.march.origin
    face = replace(equations.everywhere, kind="initial", at=((t, start),))
    x, model = accuracy.unseen(equations.region)(face).x, run.model()
    for residual in (r for r in equations.residuals if r.kind == "equation" or r.at == face.at):
        if _fails(residual, x, run, model, [longest]):
            place = f"{equations.region.names[t]} = {start:g}"
            return causes.contradiction(run, f"{residual.text!r} does not hold at {place}.")
    return None


def _fails(
    residual: Residual, x: Array, run: Adaptation, model: Patches, typical: list[Result]
) -> bool:
    """Is it far from zero at many of the points x (n, d), beside its terms in `typical` windows?"""
    block = FormulaBlock(residual, Points(x), run.equations)
    values, sizes = block.inputs(model, run.windows[-1].constants), {}
    for probe in block.probes:  # in a layer, a term is much larger amid its patch than elsewhere
        centres = Points(model.anchors[model.locate(probe.points.x)])
        nearby = model.apply(probe.field, probe.operators, centres)
        for term, F in zip(probe.outputs, nearby, strict=True):
            usual = max(window.magnitudes.get((term.field, term.orders), 0) for window in typical)
            sizes[term] = np.maximum(np.abs(F), usual)
    misses = np.abs(block.value(values)) / accuracy.scale(block, values, sizes)[0]
    return bool(np.mean(misses > VIOLATED) > VIOLATED_SHARE)


def _unsettled(run: Adaptation, worst: Result) -> Fault | None:
    if worst.estimate.settled:
        return None
    remedy = "other guesses in `infer`" if run.equations.constants else "a guess= nearer to it"
    return causes.contradiction(run, where_worst(worst), singular=False) or Fault(
        Status.DIVERGED,
        f"Gauss-Newton found no solution near its guess. {where_worst(worst)} There may be none; "
        f"if there is, pass {remedy}.",
    )


def _inaccurate(run: Adaptation, worst: Result) -> Fault | None:
    tol, estimate, where = run.policy.tol, worst.estimate, where_worst(worst)
    if run.error <= promised(tol):
        return None
    if run.error < AT_ROUNDING:
        return Fault(Status.STALLED, f"Rounding keeps the error above tol = {tol:g}. Raise tol.")
    each_window_is_accurate = estimate.error <= ALLOWED * tol
    errors_grew = run.error > ALLOWED * max(estimate.error, estimate.residual)
    if each_window_is_accurate and errors_grew:
        symptom = "The residual is small, but the solution is very sensitive to it."
        return Fault(Status.SENSITIVE, f"{symptom} {causes.of_growth(run)}")
    stalled = run.status in (Status.STALLED, Status.CONTRADICTORY)
    residual_stays = run.status == Status.CONTRADICTORY or estimate.residual > SMALL
    if residual_stays and (fault := causes.contradiction(run, f"Refining does not help. {where}")):
        return fault
    reason = "Refining no longer helps" if stalled else "The budget of work or memory is spent"
    remedy = "If this accuracy will do, raise tol." if run.error < LARGE else causes.UNRESOLVED
    is_lost = run.error > SMALL and (stalled or estimate.residual > SMALL)
    if is_lost and run.march is None and not all_linear(run.equations):
        remedy = causes.NEEDS_A_GUESS
    return Fault(Status.STALLED if stalled else Status.EXHAUSTED, f"{reason}. {where} {remedy}")


# The parts of a converged result's message.


def _effort(windows: list[Result]) -> str:
    patches = max(len(window.mesh.patches) for window in windows)
    text = f"{max(sum(len(piece.w) for piece in w.model.pieces) for w in windows)} frequencies"
    text += f" on {patches} patches" * (patches > 1)
    return text + f" in each of {len(windows)} windows" * (len(windows) > 1)


def _zero(run: Adaptation) -> str:
    """A field that cannot be told from zero has no relative error, so give the absolute one."""
    each, equations = run.each_field, run.equations
    if equations.complex or not each.zero.any():
        return ""
    bounds = zip(equations.fields, each.zero, each.norms + each.errors, strict=True)
    return "".join(
        f" {name} is zero to within {bound:.0e}." for name, zero, bound in bounds if zero
    )


def _as_typed(equations: Equations) -> str:
    """k·u_xx and (k·u_x)_x differ where k jumps, and the second is usually what is meant."""
    names = equations.region.names
    for residual in (r for r in equations.residuals if r.kind == "equation"):
        for term in terms_of(residual.formula) if residual.divergence_form is None else ():
            twice = [x for x, k in zip(names, term.orders, strict=True) if k == 2 and x != "t"]
            if twice and list(jumps(residual.formula.diff(term), coordinate(twice[0]))):
                return (
                    " A coefficient that jumps multiplies a second derivative, and was solved as "
                    "typed. To keep the flux continuous instead, write div(k*grad(u))."
                )
    return ""
