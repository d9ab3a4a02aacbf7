"""solve: choose the features, search, and report."""

import warnings
from typing import Any

import numpy as np
from tqdm import tqdm

from minipinn.checks import ConvergenceWarning, ProblemError, positive_number, whole_number
from minipinn.fourier.network import Windows
from minipinn.kernels import Operators
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem, require_problem
from minipinn.problem.terms import coordinate, is_linear, linear_part, terms_of
from minipinn.solvers.accuracy import TOLERANCE
from minipinn.solvers.adaptive import guesses, verdict
from minipinn.solvers.adaptive.attempt import Attempt, highest_orders
from minipinn.solvers.adaptive.basis import Basis, odd
from minipinn.solvers.adaptive.growth import LARGEST_WINDOW
from minipinn.solvers.adaptive.resolution import data_sizes
from minipinn.solvers.adaptive.search import Search, stops
from minipinn.solvers.history import History
from minipinn.solvers.solution import Solution


def solve(
    problem: Problem,
    *,
    tol: float = TOLERANCE,
    seed: int = 0,
    guess: Any = None,
    progress: bool = True,
) -> Solution:
    """Solve `problem` with nothing to tune. It never reads `exact`.

    tol:   the relative residual to reach, on points not used in the fit
    seed:  for the random probes that choose which axis to refine and estimate the error
    guess: where a nonlinear problem starts, which selects among several solutions: a number, a
           formula, a function, a dict of them by field, or an earlier Solution

    If `tol` is missed, or the result cannot be trusted, a ConvergenceWarning says what to try, and
    the best result is returned with `converged` False. Ctrl-C returns the best so far.
    """
    require_problem(problem)
    tol = positive_number("tol", tol, most=0.1)
    rng = np.random.default_rng(whole_number("seed", seed, least=0))
    if problem.infer and not problem.data and not problem.conditions:
        raise ProblemError("Nothing determines the constants in `infer`. Pass data= to Problem.")
    region, time = problem._region, _time_axis(problem)
    searches: list[Search] = []
    figures: list[dict[str, float]] = []  # for each fit, the largest residual of each kind
    interrupted = False

    # Overflow and NaN are expected on the way, and are caught in the residual.
    with np.errstate(all="ignore"), tqdm(desc="solve", unit=" fits", disable=not progress) as bar:

        def report(fit: Attempt) -> None:
            figures.append({r.kind: f for r, f in sorted(fit.figures, key=lambda pair: pair[1])})
            bar.set_postfix_str(
                f"{len(fit.series.w)} frequencies, residual {fit.residual:.0e}", False
            )
            bar.update()

        first = guesses.first(problem, guess)
        sizes = data_sizes(problem, ("equation", "initial", "boundary"), 1e-4)
        if problem.data:  # enough to follow the data from the start, or its pull goes astray
            spacing = len(problem.data[region.names[0]]) ** (1 / region.d)
            sizes = np.maximum(sizes, min(0.7 * spacing, 61 ** (1 / region.d) + 7))
        try:
            # 1. The zero set, if there is one: it needs far fewer features.
            score, exhausted = np.inf, False
            switched = region.d == 1 and time is not None and len(stops(problem, time)) > 1
            if not switched and (basis := _zero_set_basis(problem, sizes)):
                searches.append(search := Search(problem, tol, None, rng, report))
                search.run(basis, first)
                score = search.score
                exhausted = score < 1e-5 and 2 * len(search.windows[0].series.w) > LARGEST_WINDOW
            # 2. The lattice alone, unless the zero set got further than a lattice could.
            if score > tol and not exhausted:
                searches.append(search := Search(problem, tol, time, rng, report))
                search.run(_lattice_basis(problem, sizes), first, to_beat=score)
        except KeyboardInterrupt:
            if not any(search.windows for search in searches):
                raise
            interrupted = True
        windows = min((s for s in searches if s.windows), key=lambda s: s.score).windows
        converged, message = verdict.judge(problem, windows, first, tol)

    if not converged:
        if interrupted:
            message = "Interrupted. This is the best so far, and NaN at times not yet reached."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    axis, reached = time or 0, windows[-1].window.high
    end = reached[axis] if reached[axis] < region.high[axis] else np.inf
    terms = {kind: np.array([row.get(kind, np.nan) for row in figures]) for kind in figures[0]}
    return Solution(
        problem,
        max(window.residual for window in windows),
        converged,
        message,
        dict(zip(problem.infer, windows[-1].constants.tolist(), strict=True)),
        History(np.array([max(row.values()) for row in figures]), terms),
        Windows(tuple(window.series for window in windows), axis, float(end)),
    )


def _time_axis(problem: Problem) -> int | None:
    """The axis to march along, if nothing later bears on anything earlier: t, or an ODE's own."""
    region = problem._region
    if problem.infer or problem.data or (region.d > 1 and "t" not in region.names):
        return None
    t = region.names.index("t") if region.d > 1 else 0
    times = [
        {dict(term.at).get(t) for term in terms_of(r.formula)} - {None} for r in problem._residuals
    ]
    curves = [r.level for r in problem._residuals if r.level is not None]
    moving = any(level.has(coordinate(region.names[t])) for level in (*curves, *region.cuts))
    if region.periodic[t] or moving or set().union(*times) != {region.low[t]}:
        return None
    enough = sum(map(bool, times)) >= sum(highest_orders(problem, t))
    return t if enough and not missing_condition(problem) else None


def _lattice_basis(problem: Problem, sizes: np.ndarray) -> Basis:
    orders = np.array([max(highest_orders(problem, l)) for l in range(len(sizes))])
    return Basis(problem._region.periodic, orders, odd(np.maximum(sizes, 9)))


def _zero_set_basis(problem: Problem, sizes: np.ndarray) -> Basis | None:
    """For a single linear equation with constant coefficients; a source adds a small lattice."""
    region, (equation, *others) = problem._region, problem._equations
    constant = is_linear(equation) and all(
        equation.diff(term).is_number for term in terms_of(equation)
    )
    part = linear_part(equation)
    orders = np.array([term.orders for term in part])
    if (
        others
        or problem.infer
        or problem.fields[1:]
        or not constant
        or not orders[:, ~region.periodic].any()
    ):
        return None

    source = data_sizes(problem, ("equation",), 1e-12)
    lattice = (
        odd(np.maximum(source, 13))
        if source.any() or region.d == 1
        else np.ones(region.d, dtype=int)
    )
    if lattice.prod() > 2000:
        return None
    weights = np.array([[*part.values()]]) / np.prod((region.lengths / 2) ** orders, axis=1)
    conditions = [dict(r.at) for r in problem._residuals if r.kind != "equation"]
    sampled = np.array([any(l not in at for at in conditions) for l in range(region.d)])
    return Basis(
        region.periodic,
        orders.max(axis=0),
        lattice,
        odd(np.maximum(sizes, 17)),
        Operators(orders, weights),
        sampled,
    )
