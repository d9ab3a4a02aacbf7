"""Say whether a result of `solve` can be trusted and, if not, why not and what to try."""

import numpy as np

from minipinn.kernels import Operators, Points
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem
from minipinn.solution.accuracy import rms
from minipinn.solver.attempt import Attempt, Start, field_sizes

CONTRADICTION = (
    "The equation and the conditions may contradict each other: look for one condition too many, "
    "a source that the fluxes do not balance, or a resonance."
)
ROUGH = (
    "The solution may be too rough for smooth features: look for a jump or kink in the data, "
    "conditions that disagree at a corner, or a very thin layer. Smooth it, or raise tol."
)


def judge(problem: Problem, windows: list[Attempt], first: Start, tol: float) -> tuple[bool, str]:
    """Whether it converged, and the message. The first check that finds a fault words it."""
    worst = max(windows, key=lambda window: window.residual)
    error = max(window.error for window in windows)
    fault = (
        missing_condition(problem)
        or _undefined(worst)
        or _unfinished(problem, windows[-1])
        or _wrong_size(windows, first, worst.residual > tol)
        or _undetermined(problem, windows, worst)
        or _large_residual(worst, tol)
        or _sensitive(error, tol)
        or _poor_fit(problem, worst)
    )
    figures = f"relative residual {worst.residual:.1e} on unseen points"
    if fault:
        return False, f"Not converged ({figures}). {fault}"

    effort = f"{max(len(window.series.w) for window in windows)} frequencies"
    if len(windows) > 1:
        effort += f" in each of {len(windows)} windows"
    scatter = ""
    if problem.data:
        error, misfit = max(error, _uncertainty(problem, worst)), _misfit(problem, worst)[0]
        scatter = f" The data scatters about the result by {100 * misfit:.2g}% of its spread."
    return True, f"Converged with {effort}: {figures}, estimated error {error:.0e}.{scatter}"


def _undefined(worst: Attempt) -> str:
    if worst.residual < np.inf:
        return ""
    return (
        f"{worst.worst[0].text!r} has no value at the result: look for a fractional power or a "
        "logarithm of a field that turns negative. Write it with abs(u), or pass a positive guess=."
    )


def _unfinished(problem: Problem, last: Attempt) -> str:
    region = problem.equations.region
    for t in np.flatnonzero(last.window.high < region.high):
        if last.window.lengths[t] < 1e-5 * region.lengths[t]:
            cause = (
                "The solution may blow up there, or turn negative inside a fractional power or a "
                "logarithm."
            )
        elif last.undetermined or last.error > 1 > 10 * last.residual:
            cause = "Errors have swamped it: the problem is under-determined, ill-posed or chaotic."
        else:
            cause = CONTRADICTION if last.residual > 0.1 else "The effort allowed has been spent."
        end = f"{region.names[t]} = {last.window.high[t]:.6g}"
        return f"Stopped at {end}; later values are NaN. {cause} Try a shorter interval."
    return ""


def _wrong_size(windows: list[Attempt], first: Start, missed: bool) -> str:
    """Compare the fields with the size that the sources gave reason to expect."""
    ratios = [field_sizes(window.sizes) / field_sizes(first.sizes) for window in windows]
    if np.max(ratios) < 1e-30:
        return (
            "The result is the zero solution, since no condition or source is non-zero. If there "
            "is another, one more condition, such as a value at an inner point, would fix the "
            "amplitude; in a nonlinear problem, pass guess=."
        )
    return CONTRADICTION if ratios[0].max() > 1e8 and (missed or windows[0].undetermined) else ""


def _undetermined(problem: Problem, windows: list[Attempt], worst: Attempt) -> str:
    if worst.residual > 1e-3 or not any(window.undetermined for window in windows):
        return ""
    unknowns = ", or the data does not fix the constants in `infer`" if problem.infer else ""
    return (
        "The problem looks under-determined: very different functions fit it equally well, and "
        f"this is one of them. Probably a condition is missing{unknowns}. A field that appears "
        "only in derivatives needs its value at one point."
    )


def _large_residual(worst: Attempt, tol: float) -> str:
    if worst.residual <= tol:
        return ""
    where = f"The largest residual is in {worst.worst[0].text!r}."
    if not worst.settled:
        return (
            f"Gauss-Newton found no solution near its guess. {where} There may be none; if there "
            "is, pass a better guess=, such as a milder problem's solution, or correct `infer`."
        )
    if worst.residual < 1e-11 or (worst.residual < 1e-7 and worst.unresolved.max() < 1e-11):
        return f"Rounding errors keep the residual above tol = {tol:g}. Raise tol."
    if worst.residual > 0.3:
        return f"{where} {CONTRADICTION} {ROUGH} In a nonlinear problem, try guess= too."
    return " ".join([where, ROUGH, CONTRADICTION] if worst.residual > 1e-4 else [where, ROUGH])


def _sensitive(error: float, tol: float) -> str:
    """The estimate is usually pessimistic, so a small one may exceed tol a hundredfold."""
    if error <= min(100 * tol, max(1e-3, 3 * tol)):
        return ""
    return (
        f"The residual is small, but the error may be as large as {error:.0e}: the solution is "
        "very sensitive to small changes, as in chaos or near a resonance, or the problem is "
        "under-determined. Check the conditions, or shorten the interval."
    )


def _poor_fit(problem: Problem, result: Attempt) -> str:
    if not problem.data:
        return ""
    misfit, systematic = _misfit(problem, result)
    if systematic > 0.02 or misfit > 0.75:
        return (
            f"The result misses the data by {misfit:.1%} of its spread, which noise does not "
            "explain. Check the equation, conditions and units, or try other guesses in `infer`."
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
    """The misfit, relative to the data's spread, and the part that neighbouring points share."""
    from scipy.spatial import KDTree

    assert problem.data is not None
    region = problem.equations.region
    x = np.stack([problem.data[name] for name in region.names], axis=1)
    nearest = KDTree(x / region.lengths).query(x / region.lengths, k=2)[1].clip(max=len(x) - 1)
    neighbour = np.where(nearest[:, 0] == np.arange(len(x)), nearest[:, 1], nearest[:, 0])
    identity, figures = Operators.derivatives((0,) * region.d), []
    for field, name in enumerate(problem.fields):
        if name in problem.data:
            fitted = result.series.apply(field, identity, Points(x))[0]
            miss = (fitted - problem.data[name]) / (np.std(problem.data[name]) or rms(fitted) or 1)
            # For noise alone the mean product is zero, give or take about 1.3·misfit²/√n.
            chance = min(5 / np.sqrt(len(x)), 1) * rms(miss) ** 2
            figures.append((rms(miss), np.sqrt(max(np.mean(miss * miss[neighbour]) - chance, 0))))
    misfit, systematic = np.max(figures, axis=0)
    return misfit, systematic
