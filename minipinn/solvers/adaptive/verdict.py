"""Say whether a result of `solve` can be trusted and, if not, why not and what to try."""

import numpy as np

from minipinn.kernels import Operators, Points
from minipinn.problem.problem import Problem
from minipinn.problem.terms import terms_of
from minipinn.solvers.accuracy import rms
from minipinn.solvers.adaptive.attempt import Attempt, Start, field_sizes


def judge(problem: Problem, windows: list[Attempt], first: Start, tol: float) -> tuple[bool, str]:
    worst = max(windows, key=lambda window: window.residual)
    residual, error = worst.residual, max(window.error for window in windows)
    figures = f"relative residual {residual:.1e} on unseen points"
    if fault := _fault(problem, windows, worst, first, tol) or _data_fault(problem, windows[0]):
        return False, f"Not converged ({figures}). {fault}"

    features = max(len(window.series.w) for window in windows)
    effort = f"{features} frequencies" + (
        f" in each of {len(windows)} time windows" if windows[1:] else ""
    )
    misfit = ""
    if problem.data:
        error = max(error, _uncertainty(problem, worst))
        misfit = f" The data scatters about the result by {_misfit(problem, worst)[0]:.1e} of its spread."
    return True, f"Converged with {effort}: {figures}, estimated error {error:.0e}.{misfit}"


def missing_condition(problem: Problem) -> str:
    """A term c·∂ⁿu/∂xⁿ needs n conditions along x. In a system, count only along time.

    This catches omissions whose spurious solutions are too fine for a small basis to show.
    """
    region = problem._region
    conditions = [r for r in problem._residuals if r.kind != "equation"]
    if problem.data or any(r.level is not None for r in conditions):
        return ""
    terms = [t for f in problem._equations for t in terms_of(f) if f.diff(t).is_number]
    for l, name in enumerate(region.names):
        if region.periodic[l] or (name != "t" and (problem.fields[1:] or region.cuts)):
            continue
        pure = [t for t in terms if t.orders[l] == sum(t.orders)]
        order = sum(
            max((t.orders[l] for t in pure if t.field == f), default=0) for f in problem.fields
        )
        given = sum(l in dict(r.at) for r in conditions)
        if given < order:
            return (
                f"The problem is under-determined: it is of order {order} in {name}, and has {given} "
                f"condition(s) at a fixed {name}. Add the missing one."
            )
    return ""


def _fault(
    problem: Problem, windows: list[Attempt], worst: Attempt, first: Start, tol: float
) -> str:
    last, region = windows[-1], problem._region
    loosest = max(windows, key=lambda window: window.amplification)
    undetermined = loosest.undetermined
    contradiction = (
        "The equation and the conditions may contradict each other: look for one condition too "
        "many, a source that the fluxes do not balance, or a resonance."
    )
    if missing := missing_condition(problem):
        return missing
    if worst.residual == np.inf:
        return (
            f"{worst.worst[0].text!r} has no value at the result: look for a fractional power or a "
            "logarithm of a field that turns negative. Write it with abs(u), or pass a positive guess=."
        )
    if not any(size for window in windows for size in window.sizes.values()):
        return (
            "The result is the zero solution, since no condition or source is non-zero. If there is "
            "another, one more condition, such as a value at an inner point, would fix the "
            "amplitude; in a nonlinear problem, pass guess=."
        )
    if (last.window.high < region.high).any():
        t = int(np.argmax(region.high - last.window.high))
        cause = (
            "The solution may blow up there"
            if last.window.lengths[t] < 1e-5 * region.lengths[t]
            else (contradiction if last.residual > 0.1 else "The effort allowed has been spent")
        )
        return (
            f"Stopped at {region.names[t]} = {last.window.high[t]:.6g}, and later values are NaN. {cause.rstrip('.')}. "
            "Shorten the interval, or raise tol."
        )
    if (undetermined or worst.residual > tol) and (
        field_sizes(loosest.sizes) > 1e6 * field_sizes(first.sizes)
    ).any():
        return contradiction
    if undetermined and worst.residual < 1e-3:
        unknowns = ", or the data does not fix the constants in `infer`" if problem.infer else ""
        return (
            "The problem looks under-determined: very different functions fit it equally well, and "
            f"this is one of them. Probably a condition is missing{unknowns}. A field that appears "
            "only in derivatives needs its value at one point."
        )
    if worst.residual > tol:
        where = f"The largest residual is in {worst.worst[0].text!r}."
        if not worst.settled:
            return (
                f"Gauss-Newton found no solution near its guess. {where} There may be none; if "
                "there is, pass a better guess=, such as the solution of a milder problem."
            )
        if worst.residual < 1e-11 or (worst.residual < 1e-7 and worst.unresolved.max() < 1e-11):
            return f"Rounding errors keep the residual above tol = {tol:g}. Raise tol."
        rough = (
            "The solution may be too rough for smooth features: look for a jump or kink in the data, "
            "conditions that disagree at a corner, or a very thin layer. Smooth it, or raise tol."
        )
        return " ".join([where, *[contradiction] * (worst.residual > 1e-4), rough])
    error = max(window.error for window in windows)
    if not error <= 100 * tol:
        return (
            f"The residual is small, but the error may be as large as {error:.0e}: the solution is "
            "very sensitive to small changes, as in chaos or near a resonance, or the problem is "
            "under-determined. Check the conditions, shorten the interval, or raise tol."
        )
    return ""


def _data_fault(problem: Problem, result: Attempt) -> str:
    if not problem.data:
        return ""
    misfit, systematic = _misfit(problem, result)
    if systematic > 0.02:
        return (
            f"The result misses the data by {misfit:.0%}, in a pattern that is not noise. Check the "
            "equation, conditions and units against the data, or try other first guesses in `infer`."
        )
    if _uncertainty(problem, result) > 0.3:
        return (
            "The problem is under-determined: the data is too sparse or too noisy to fix the "
            "solution everywhere, or some constant in `infer`. Add conditions or data."
        )
    return ""


def _uncertainty(problem: Problem, result: Attempt) -> float:
    """The relative error that the noise causes. Averaging n measurements divides it by √n."""
    assert problem.data is not None
    return result.amplification * result.misfit / np.sqrt(len(next(iter(problem.data.values()))))


def _misfit(problem: Problem, result: Attempt) -> tuple[float, float]:
    """The relative misfit to the data, and the part of it that neighbouring points share."""
    from scipy.spatial import KDTree

    assert problem.data is not None
    region = problem._region
    x = np.stack([problem.data[name] for name in region.names], axis=1)
    nearest = KDTree(x / region.lengths).query(x / region.lengths, k=2)[1].clip(max=len(x) - 1)
    neighbour = np.where(nearest[:, 0] == np.arange(len(x)), nearest[:, 1], nearest[:, 0])
    figures = []
    for field, name in enumerate(problem.fields):
        if name in problem.data:
            fitted = result.series.apply(field, Operators.derivatives((0,) * region.d), Points(x))[
                0
            ]
            miss = (fitted - problem.data[name]) / (np.std(problem.data[name]) or rms(fitted) or 1)
            # For noise alone the mean product is zero, give or take about 1.3·misfit²/√n.
            shared = (
                np.mean(miss * miss[neighbour]) - min(5 / np.sqrt(len(x)), 0.9) * rms(miss) ** 2
            )
            figures.append((rms(miss), np.sqrt(max(shared, 0))))
    misfit, systematic = np.max(figures, axis=0)
    return misfit, systematic
