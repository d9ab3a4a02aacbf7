"""Say whether a result of `solve` can be trusted and, if not, why not and what to try."""

from typing import NamedTuple

import numpy as np

from minipinn.kernels import Operators, Points
from minipinn.notation import python
from minipinn.notation.jumps import jumps
from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem.collocation import Block, on_grid
from minipinn.problem.counting import missing_condition
from minipinn.problem.data import MEASURED
from minipinn.problem.equations import Equations
from minipinn.solution import accuracy
from minipinn.solution.accuracy import field_sizes, rms
from minipinn.solution.status import Status
from minipinn.solver.adapt import Adaptation
from minipinn.solver.estimate import Result

CONTRADICTION = (
    "The equation and the conditions may contradict each other: look for one condition too many, "
    "a source that the fluxes do not balance, or a resonance."
)
ALLOWED = 100  # a result is converged if its estimated error is below this many times tol,
LOOSE, LOOSEST = 1e-3, 3  # but once that passes the first figure, below the second times tol
AT_ROUNDING = 1e-11  # an error below this is put down to rounding
NO_SIZE, DWARFING = 1e-30, 1e8  # a field is zero, or absurd, at these multiples of its sources
SHORT = 1e-5  # windows shorter than this share of the time mean a blow-up
SMALL, LARGE = 1e-3, 0.1  # residuals that still mean a solution, and that mean none
VIOLATED, VIOLATED_SHARE = 0.01, 0.1  # a condition fails if it is this far off on this share of it
PATTERN, HOPELESS = 0.02, 0.75  # the most of the data's spread that a misfit may share, and have
UNCERTAIN = 0.3  # the largest relative error that noise may cause


class Fault(NamedTuple):
    status: Status
    message: str


def promised(tol: float) -> float:
    """The largest error that counts as converged."""
    return min(ALLOWED * tol, max(LOOSE, LOOSEST * tol))


def judge(run: Adaptation, interrupted: bool) -> tuple[Status, str, float]:
    """The status, the message and the estimated error. The first check to find a fault words it."""
    equations, windows, error = run.equations, run.windows, run.error
    worst = max(windows, key=lambda window: window.estimate.error)
    fault = (
        _interrupted(interrupted)
        or _missing(equations)
        or _unsolved(equations)
        or _undefined(worst)
        or _unfinished(run)
        or _wrong_size(run)
        or _undetermined(run, worst)
        or _violated(run)
        or _inaccurate(run, worst)
        or _poor_fit(equations, worst)
    )
    scatter = ""
    if equations.data:
        error, misfit = max(error, _uncertainty(equations, worst)), _misfit(equations, worst)[0]
        scatter = f" The data scatters about the result by {100 * misfit:.2g}% of its spread."
    if fault and fault.status == Status.UNDETERMINED:
        error = np.inf
    figures = f"relative residual {run.residual:.1e} on unseen points, estimated error {error:.0e}"
    missed = python.could_be_missed(residual.formula for residual in equations.residuals)
    if fault:
        return fault.status, f"Not converged ({figures}). {fault.message}{missed}", error

    patches = max(len(window.mesh.patches) for window in windows)
    effort = f"{max(sum(len(piece.w) for piece in w.model.pieces) for w in windows)} frequencies"
    effort += f" on {patches} patches" * (patches > 1)
    effort += f" in each of {len(windows)} windows" * (len(windows) > 1)
    return (
        Status.CONVERGED,
        f"Converged with {effort}: {figures}.{scatter}{_as_typed(equations)}{missed}",
        error,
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


def _interrupted(interrupted: bool) -> Fault | None:
    message = "Interrupted. This is the best so far, and NaN at times not yet reached."
    return Fault(Status.INTERRUPTED, message) if interrupted else None


def _missing(equations: Equations) -> Fault | None:
    return Fault(Status.UNDETERMINED, text) if (text := missing_condition(equations)) else None


def _unsolved(equations: Equations) -> Fault | None:
    """A curve in a Python function matters unless the function is only read on another curve."""
    text = python.unsolved(r.formula for r in equations.residuals if r.level is None)
    return Fault(Status.STALLED, text) if text else None


def _undefined(worst: Result) -> Fault | None:
    if worst.estimate.residual < np.inf:
        return None
    return Fault(
        Status.DIVERGED,
        f"{worst.worst[0]!r} has no value at the result: look for a fractional power or a "
        "logarithm of a field that turns negative. Write abs(u), or pass a positive guess=.",
    )


def _unfinished(run: Adaptation) -> Fault | None:
    if run.march is None or run.complete:
        return None
    region, last, t = run.equations.region, run.windows[-1], run.march.time.axis
    if last.mesh.region.lengths[t] < SHORT * region.lengths[t]:
        cause = (
            "The solution may blow up there, form a shock, or turn negative inside a fractional "
            "power or a logarithm."
        )
    elif run.status == Status.EXHAUSTED:
        cause = f"The budget of work or memory is spent. {_where(last)}"
    elif last.estimate.residual > LARGE or not last.estimate.settled:
        cause = f"{_where(last)} {CONTRADICTION}"
    else:
        cause = "Errors have swamped it: the problem is under-determined, ill-posed or chaotic."
    end = f"{region.names[t]} = {run.march.now:.6g}"
    return Fault(
        Status.UNFINISHED,
        f"Stopped at {end}; later values are NaN. {cause} Try a shorter interval.",
    )


def _wrong_size(run: Adaptation) -> Fault | None:
    """Compare the fields with the size that the sources gave reason to expect."""
    ratios = [field_sizes(w.magnitudes) / field_sizes(run.first.magnitudes) for w in run.windows]
    if np.max(ratios) < NO_SIZE:
        return Fault(
            Status.UNDETERMINED,
            "The result is the zero solution, since no condition or source is non-zero. If there "
            "is another, one more condition, such as a value at an inner point, would fix the "
            "amplitude; in a nonlinear problem, pass guess=.",
        )
    absurd = ratios[0].max() > DWARFING and run.error > ALLOWED * run.policy.tol
    return Fault(Status.CONTRADICTORY, CONTRADICTION) if absurd else None


def _undetermined(run: Adaptation, worst: Result) -> Fault | None:
    condition = max(window.estimate.condition for window in run.windows)
    if worst.estimate.residual > SMALL or condition < run.policy.singular:
        return None
    unknowns = ", or the data does not fix the constants in `infer`" * bool(run.equations.constants)
    return Fault(
        Status.UNDETERMINED,
        "The problem looks under-determined: very different functions fit it equally well, and "
        f"this is one of them. Probably a condition is missing{unknowns}. A field that appears "
        "only in derivatives needs its value at one point.",
    )


def _inaccurate(run: Adaptation, worst: Result) -> Fault | None:
    tol, estimate, where = run.policy.tol, worst.estimate, _where(worst)
    if not estimate.settled:
        return Fault(
            Status.DIVERGED,
            f"Gauss-Newton found no solution near its guess. {where} There may be none; if there "
            "is, pass a better guess=, such as a milder problem's solution, or correct `infer`.",
        )
    if run.error <= promised(tol):
        return None
    if run.error < AT_ROUNDING:
        return Fault(Status.STALLED, f"Rounding keeps the error above tol = {tol:g}. Raise tol.")
    if estimate.error <= ALLOWED * tol and run.error > ALLOWED * max(
        estimate.error, estimate.residual
    ):
        return Fault(
            Status.SENSITIVE,
            "The residual is small, but the solution is very sensitive to small changes, as in "
            "chaos or near a resonance. Check the conditions, or shorten the interval.",
        )
    stalled = run.status == Status.STALLED
    if run.status == Status.CONTRADICTORY or estimate.residual > (SMALL if stalled else 1):
        return Fault(Status.CONTRADICTORY, f"Refining does not help. {where} {CONTRADICTION}")
    reason = "Refining no longer helps" if stalled else "The budget of work or memory is spent"
    return Fault(
        Status.STALLED if stalled else Status.EXHAUSTED,
        f"{reason}. {where} If this accuracy will do, raise tol; if not, smooth the jump or the "
        "corner there, or shrink the domain.",
    )


def _where(result: Result) -> str:
    text, place = result.worst
    return f"It is worst in {text!r}, near {result.mesh.region.name(place)}."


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
        block = Block(residual, Points(x), equations)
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
            return Fault(Status.CONTRADICTORY, f"{residual.text!r} does not hold. {CONTRADICTION}")
    return None


def _poor_fit(equations: Equations, result: Result) -> Fault | None:
    if not equations.data:
        return None
    misfit, systematic = _misfit(equations, result)
    if systematic > PATTERN or misfit > HOPELESS:
        return Fault(
            Status.MISFIT,
            f"The result misses the data by {misfit:.1%} of its spread, which noise does not "
            "explain. Check the equation, conditions and units, or try other guesses in `infer`.",
        )
    if _uncertainty(equations, result) > UNCERTAIN:
        return Fault(
            Status.UNDETERMINED,
            "The problem is under-determined: the data is too sparse or too noisy to fix the "
            "solution everywhere, or some constant in `infer`. Add conditions or data.",
        )
    return None


def _uncertainty(equations: Equations, result: Result) -> float:
    """The relative error that the noise causes. Averaging n measurements divides it by √n."""
    assert equations.data is not None
    return (
        result.estimate.condition
        * result.estimate.misfit
        / np.sqrt(len(next(iter(equations.data.values()))))
    )


def _misfit(equations: Equations, result: Result) -> tuple[float, float]:
    """The misfit, relative to the data's spread, and the part that neighbouring points share."""
    from scipy.spatial import KDTree

    region, figures = equations.region, []
    for residual in equations.residuals:
        if (x := residual.x) is None:
            continue
        y, field = residual.given[MEASURED](x), terms_of(residual.formula)[0].field
        identity = Operators.derivatives((0,) * region.d)
        fitted = result.model.apply(equations.fields.index(field), identity, Points(x))[0]
        miss = (fitted - y) / (np.std(y) or rms(fitted) or 1)
        nearest = KDTree(x / region.lengths).query(x / region.lengths, k=2)[1].clip(max=len(x) - 1)
        neighbour = np.where(nearest[:, 0] == np.arange(len(x)), nearest[:, 1], nearest[:, 0])
        # For noise alone the mean product is zero, give or take about 1.3·misfit²/√n.
        chance = min(5 / np.sqrt(len(x)), 1) * rms(miss) ** 2
        figures.append((rms(miss), np.sqrt(max(np.mean(miss * miss[neighbour]) - chance, 0))))
    misfit, systematic = np.max(figures, axis=0)
    return misfit, systematic
