"""solve: search on the zero set, then on the lattice, and report."""

import warnings
from typing import Any

import numpy as np
from tqdm import tqdm

from minipinn.checks import ConvergenceWarning, ProblemError, positive_number, whole_number
from minipinn.fourier.network import Windows
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution.accuracy import TOLERANCE
from minipinn.solution.history import History
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.solver import guesses, plans, verdict
from minipinn.solver.attempt import Attempt
from minipinn.solver.growth import LARGEST_WINDOW
from minipinn.solver.search import Search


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
    region, time = problem.equations.region, plans.time_axis(problem)
    searches: list[Search] = []
    figures: list[dict[str, float]] = []  # for each fit, the largest residual of each kind
    interrupted = False

    # Overflow and NaN are expected on the way, and are caught in the residual.
    with np.errstate(all="ignore"), tqdm(desc="solve", unit=" fits", disable=not progress) as bar:

        def report(fit: Attempt) -> None:
            figures.append({r.kind: f for r, f in sorted(fit.figures, key=lambda pair: pair[1])})
            bar.set_postfix(width=len(fit.series.w), residual=f"{fit.residual:.0e}", refresh=False)
            bar.update()

        first = guesses.first(problem, guess)
        sizes = plans.first_sizes(problem)
        try:
            # 1. The zero set, if there is one: it needs far fewer features.
            score, exhausted = np.inf, False
            if basis := plans.zero_set_basis(problem, sizes):
                searches.append(search := Search(problem, tol, None, rng, report))
                search.run(basis, first)
                score = search.score
                exhausted = score < 1e-5 and 2 * len(search.windows[0].series.w) > LARGEST_WINDOW
            # 2. The lattice alone, unless the zero set got further than a lattice could.
            if score > tol and not exhausted:
                searches.append(search := Search(problem, tol, time, rng, report))
                search.run(plans.lattice_basis(problem, sizes), first, to_beat=score)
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
        Status.CONVERGED if converged else Status.STALLED,
        message,
        dict(zip(problem.infer, windows[-1].constants.tolist(), strict=True)),
        History(np.array([max(row.values()) for row in figures]), terms),
        Windows(tuple(window.series for window in windows), axis, float(end)),
    )
