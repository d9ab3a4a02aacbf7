"""Say whether a result of `solve` can be trusted and, if not, why not and what to try.

A check finds a symptom in the run. The text of the problem then rules causes in or out, so that the
message names one: a linear problem has no use for a guess, and cannot form a shock.
"""

import numpy as np
import sympy

from minipinn.adaptive.constants import ALLOWED, promised
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.evolution import uniqueness
from minipinn.adaptive.inference import data_checks
from minipinn.adaptive.loop import NO_ANSWER, Adaptation
from minipinn.adaptive.verdict import inputs
from minipinn.adaptive.verdict.faults import (
    LARGE,
    SMALL,
    Fault,
    all_linear,
    mostly_in,
    weakest,
    where_worst,
)
from minipinn.analysis import accuracy
from minipinn.analysis.accuracy import field_sizes
from minipinn.analysis.counting import floating, missing_condition, surplus
from minipinn.kernels import Points
from minipinn.notation import python
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import coordinate, terms_of
from minipinn.piecewise.marching import origin
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.equations import Equations
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status

UNRESOLVED = "The solution probably changes there faster than the patches can follow."
NEEDS_A_GUESS = (
    "The problem is nonlinear, and Gauss-Newton is probably lost between several solutions. Pass a "
    "guess= with the shape that you expect."
)
AT_ZERO = (
    "A field seems to reach zero inside a fractional power or a logarithm. If it should stop "
    "there, as the level h of a tank does, write max(h, 0) inside the power."
)
AT_ROUNDING = 1e-11  # an error below this is put down to rounding
NO_SIZE = 1e-30  # a field is zero at this multiple of its sources
SHORT = 1e-5  # windows shorter than this share of the time mean a blow-up
VIOLATED, VIOLATED_SHARE = 0.01, 0.1  # a condition fails if it is this far off on this share of it
GROWN = 100  # a field that ends at this many times its usual size is blowing up
RESONANT = 1e6  # a condition number above this, with a residual that stays, means a resonance


def judge(
    run: Adaptation, interrupted: bool, inferred: Inferred | None = None
) -> tuple[Status, str, float]:
    """The status, the message and the estimated error. The first check to find a fault words it."""
    equations, windows = run.equations, run.windows
    worst = max(windows, key=lambda window: window.estimate.error)
    measured = data_checks.Measured(run, worst, inferred or Inferred(equations, worst.constants))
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
        or measured.fault_of_model()
        or _undetermined(run, worst)
        or _violated(run)
        or _inaccurate(run, worst)
        or measured.fault_of_data()
        or inputs.fault(run)
    )
    error = float(np.max([run.error, measured.error(), inputs.error(run)]))
    if np.isnan(error) or run.missed or (fault and fault.status in NO_ANSWER):
        error = np.inf
    figures = f"relative residual {run.residual:.1e} on unseen points, estimated error {error:.0e}"
    if AT_ROUNDING < error == run.error:
        figures += mostly_in(worst) + " so far" * (not run.complete and error < np.inf)
    missed = python.could_be_missed(residual.formula for residual in equations.residuals)
    if fault:
        return fault.status, f"Not converged ({figures}). {fault.message}{missed}", error

    patches = max(len(window.mesh.patches) for window in windows)
    effort = f"{max(sum(len(piece.w) for piece in w.model.pieces) for w in windows)} frequencies"
    effort += f" on {patches} patches" * (patches > 1)
    effort += f" in each of {len(windows)} windows" * (len(windows) > 1)
    notes = inputs.note(run, error) + measured.note() + _zero(run) + _as_typed(equations) + missed
    return Status.CONVERGED, f"Converged with {effort}: {figures}.{notes}", error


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
    if _has_root(equations):
        cause = f"{AT_ZERO} Otherwise pass a positive guess=."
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
        cause = _singularity(run)
    elif run.status == Status.EXHAUSTED:
        cause = f"The budget of work or memory is spent. {where_worst(last)} Raise tol."
    elif last.estimate.residual > LARGE or not last.estimate.settled:
        fault = _contradiction(run, where_worst(last))
        cause = fault.message if fault else f"{where_worst(last)} {_singularity(run)}"
    else:
        cause = f"Errors have swamped it. {_growth(run)}"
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
    absurd = run.dwarfs_its_sources and run.error > max(LARGE, promised(run.policy.tol))
    symptom = f"The result dwarfs its sources. {where_worst(worst)}"
    return _contradiction(run, symptom, singular=True) if absurd else None


def _undetermined(run: Adaptation, worst: Result) -> Fault | None:
    equations, condition = run.equations, max(w.estimate.condition for w in run.windows)
    if worst.estimate.residual > SMALL or condition < run.policy.singular:
        return None
    if run.dwarfs_its_sources and run.checked and run.error < LARGE:  # two fits agree on it
        return None
    if loose := floating(equations):
        cause = "Only derivatives of {} are given{}, so give its value at one point.".format(*loose)
    elif reason := _magnifier(run):
        cause = reason
    elif equations.data:
        cause = "Add a condition, or data where there is none."
    elif len(equations.formulas) < len(equations.fields):
        cause = "There are fewer equations than fields."
    else:
        cause = f"They differ most near {weakest(worst)}: add a condition there."
    return Fault(
        Status.UNDETERMINED,
        "The problem looks under-determined: very different functions fit it equally well, and "
        f"this is one of them. {cause}",
    )


def _violated(run: Adaptation) -> Fault | None:
    """Does a condition fail on a good part of its place?

    On a thin enough patch, a derivative can be wrong at no cost in the error. That is harmless at a
    corner, but along a whole edge it hides a condition too many.
    """
    if all(len(window.mesh.patches) == 1 for window in run.windows) or run.error > SMALL:
        return None
    equations, model = run.equations, run.model()
    place = on_grid(equations.region, accuracy.unseen_axes(equations.region))
    sizes = {key: max(w.magnitudes[key] for w in run.windows) for key in run.windows[-1].magnitudes}
    for residual in (r for r in equations.residuals if r.kind in ("initial", "boundary")):
        x = place(residual).x
        if not len(x := x[residual.covers(equations.region, x)]):
            continue
        block = FormulaBlock(residual, Points(x), equations)
        values = block.inputs(model, run.windows[-1].constants)
        nearby = {}  # each term's size, which may be much larger in a layer than elsewhere
        for probe in block.probes:
            centres = Points(model.anchors[model.locate(probe.points.x)])
            for term, F in zip(
                probe.outputs, model.apply(probe.field, probe.operators, centres), strict=True
            ):
                nearby[term] = np.maximum(np.abs(F), sizes.get((term.field, term.orders), 0))
        misses = np.abs(block.value(values)) / accuracy.scale(block, values, nearby)[0]
        if np.mean(misses > VIOLATED) > VIOLATED_SHARE:
            failure = f"{residual.text!r} does not hold."
            return _contradiction(run, failure) or Fault(Status.STALLED, f"{failure} {UNRESOLVED}")
    return None


def _inaccurate(run: Adaptation, worst: Result) -> Fault | None:
    tol, estimate, where = run.policy.tol, worst.estimate, where_worst(worst)
    if not estimate.settled:
        remedy = "other guesses in `infer`" if run.equations.constants else "a guess= nearer to it"
        return _contradiction(run, where, singular=False) or Fault(
            Status.DIVERGED,
            f"Gauss-Newton found no solution near its guess. {where} There may be none; if there "
            f"is, pass {remedy}.",
        )
    if run.error <= promised(tol):
        return None
    if run.error < AT_ROUNDING:
        return Fault(Status.STALLED, f"Rounding keeps the error above tol = {tol:g}. Raise tol.")
    if estimate.error <= ALLOWED * tol and run.error > ALLOWED * max(
        estimate.error, estimate.residual
    ):
        symptom = "The residual is small, but the solution is very sensitive to it."
        return Fault(Status.SENSITIVE, f"{symptom} {_growth(run)}")
    stalled = run.status in (Status.STALLED, Status.CONTRADICTORY)
    stays = run.status == Status.CONTRADICTORY or estimate.residual > SMALL
    if stays and (fault := _contradiction(run, f"Refining does not help. {where}")):
        return fault
    reason = "Refining no longer helps" if stalled else "The budget of work or memory is spent"
    remedy = "If this accuracy will do, raise tol." if run.error < LARGE else UNRESOLVED
    if run.error > SMALL and run.march is None and not all_linear(run.equations):
        remedy = NEEDS_A_GUESS
    return Fault(Status.STALLED if stalled else Status.EXHAUSTED, f"{reason}. {where} {remedy}")


# The causes.


def _contradiction(run: Adaptation, symptom: str, singular: bool | None = None) -> Fault | None:
    """A fault, if there is a reason why no function should fit. A large residual is not one."""
    equations = run.equations
    if singular is None:
        singular = max(window.estimate.condition for window in run.windows) > RESONANT
    if text := surplus(equations):
        cause = f"{text}. Remove one"
    elif loose := floating(equations):
        cause = "only derivatives of {} are given{}, so the fluxes must balance the source"
        cause = cause.format(*loose)
    elif singular and run.march is None and all_linear(equations):
        cause = "this is a resonance, where the problem has a solution without its sources"
    else:
        return None
    claim = "The equation and the conditions may contradict each other"
    return Fault(Status.CONTRADICTORY, f"{symptom} {claim}: {cause}.")


def _singularity(run: Adaptation) -> str:
    """Why a march cannot pass a certain time."""
    equations, last = run.equations, run.windows[-1]
    sizes = np.array([field_sizes(window.magnitudes) for window in run.windows])
    growth = sizes[-1] / sizes[np.searchsorted(np.cumsum(run.shares), 0.5)]  # since half-time
    if growth.max() > GROWN:
        return (
            f"{equations.fields[growth.argmax()]} seems to blow up there: end the interval earlier."
        )
    if _has_root(equations) and growth.min() < 1:
        return AT_ZERO
    if all_linear(equations):
        return UNRESOLVED
    if equations.region.d > 1:
        return f"A shock seems to form near {equations.region.name(last.worst[1])}: add viscosity."
    return "A derivative seems to become infinite there: end the interval earlier."


def _growth(run: Adaptation) -> str:
    """Why a small residual causes a large error."""
    if cause := _magnifier(run):
        return cause
    if run.march is None:
        return f"The problem is nearly singular, most so near {weakest(run.windows[0])}."
    return _unstable(run.equations)


def _magnifier(run: Adaptation) -> str:
    """A growth that no condition holds back, or a field that is computed from the others."""
    equations, each = run.equations, run.each_field
    if np.sum(run.windows[0].estimate.growth) > run.policy.e_folds:
        return _unstable(equations)
    name = equations.fields[np.argmax(np.nan_to_num(each.errors / each.norms * ~each.zero))]
    derived = not any(equations.order(name, l) for l in range(equations.region.d))
    stable = run.march is not None and all(w.estimate.rate <= 0 for w in run.windows)
    if len(equations.fields) > 1 and (derived or stable):
        return (
            f"{name} magnifies the rounding in the other fields, as a large factor or a small "
            f"difference does. Write an equation for {name} itself, or shorten the interval."
        )
    return ""


def _unstable(equations: Equations) -> str:
    kind = "unstable" if all_linear(equations) else "unstable or chaotic"
    return f"Small errors grow along the way, since the solution is {kind}. Shorten the interval."


def _has_root(equations: Equations) -> bool:
    """Is a field inside a fractional power or a logarithm?"""
    parts = [p for r in equations.residuals for p in r.formula.atoms(sympy.Pow, sympy.log)]
    return any(terms_of(p.args[0]) and not (p.is_Pow and (p.exp % 1).is_zero) for p in parts)


# Notes.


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
