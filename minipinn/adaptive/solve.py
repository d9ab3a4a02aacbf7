"""solve: try a lattice, then each plan for patches in turn, and report the best."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference import inverse, uncertainty
from minipinn.adaptive.inference.regression import through_data
from minipinn.adaptive.inference.restarts import Rivals
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.on_lattice.result import attempt
from minipinn.adaptive.on_lattice.trial import Trial
from minipinn.adaptive.policy import Policy
from minipinn.adaptive.search import search, window_error
from minipinn.adaptive.verdict import inputs, verdict
from minipinn.adaptive.verdict.enriched import second_opinion
from minipinn.analysis.accuracy import TOLERANCE
from minipinn.checks import (
    ConvergenceWarning,
    ProblemError,
    positive_number,
    switch,
    whole_number,
)
from minipinn.kernels import GRID_LIMIT
from minipinn.optim.least_squares import few_threads
from minipinn.piecewise.patches import Patches
from minipinn.problem.problem import Problem, require_problem
from minipinn.problem.tables.data import units_note
from minipinn.progress import progress_bar
from minipinn.solution.history import History
from minipinn.solution.inferred import Inferred
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status

TABLE_SHARE = 0.1  # tol is at least this share of the rounding in the tables
# These find fault with the problem itself, so no other answer is better.
DIAGNOSES = (Status.UNDETERMINED, Status.ILL_POSED, Status.CONTRADICTORY, Status.SENSITIVE)
Show = Callable[..., None]  # the state of a run, by keywords


def solve(
    problem: Problem,
    *,
    tol: float = TOLERANCE,
    seed: int = 0,
    guess: Any = None,
    progress: bool = True,
) -> Solution:
    """Solve `problem` with nothing to tune. It never reads `exact`.

    >>> spring = mp.Problem("u'' + u = 0", {"t": (0, 10)}, ["u(0) = 0", "u'(0) = 1"])
    >>> u = mp.solve(spring)
    >>> print(u.status, f"{u(t=np.pi / 6):.9f}")  # sin(π/6)
    converged 0.500000000

    tol:   the relative error to aim at. The result is converged if its estimate is below 100 × tol
    seed:  for the random probes that choose which axis to refine and estimate the error
    guess: selects among the several solutions of a nonlinear problem: a number, a formula,
           a function, a dict of them by field, or an earlier `Solution`
    progress: draw a progress bar, on a terminal or in a notebook

    If `tol` is missed, or the result cannot be trusted, a ConvergenceWarning says what to try, and
    the best result is returned with `converged` False. Ctrl-C returns the best so far.
    """
    if len(require_problem(problem).domain) > GRID_LIMIT:
        raise ProblemError(
            f"solve takes up to {GRID_LIMIT} coordinates, since its points lie on grids; this "
            f"problem has {len(problem.domain)}. Use train, on scattered points: "
            "train(problem, deep.MLP([20, 20]), GaussNewton(), 200, points=3000)."
        )
    progress = switch("progress", progress)
    policy, rng = options(problem, tol, seed)
    if problem.infer and not problem.data and not problem.conditions:
        raise ProblemError("Nothing determines the constants in `infer`. Pass data= to Problem.")
    if not problem.equation:
        return _plain_fit(problem)
    with running("solve", progress) as show:
        solution, is_final = _on_a_lattice(problem, policy, seed, show, guess)
        if solution is None or not is_final:
            other = _on_patches(problem, guess, policy, rng, show)
            is_settled = other.converged or other.status in DIAGNOSES
            if solution is None or is_settled or other.estimate <= solution.estimate:
                solution = other
    if not solution.converged:
        warnings.warn(solution.message, ConvergenceWarning, stacklevel=2)
    return solution


def _on_a_lattice(
    problem: Problem, policy: Policy, seed: int, show: Show, guess: Any
) -> tuple[Solution | None, bool]:
    """The result, if there is one; and is it final, or may the patches do better?"""
    figures: list[dict[str, float]] = []

    def report(fit: Trial) -> None:
        if fit.estimate.error < np.inf:
            figures.append({"equation": fit.estimate.error})
        show(t=fit.window.span[0], modes="×".join(map(str, fit.window.lattices[0].shape)))

    rng = np.random.default_rng(seed)  # its own, so that the patches draw the same numbers after it
    if guess is not None or not (outcome := attempt(problem.equations, policy, rng, report)):
        return None, False
    model, residual, status, message, estimate, is_final = outcome
    history = history_of(figures, {})
    solution = Solution(problem, residual, status, message, {}, history, model, estimate=estimate)
    return solution, is_final


def _on_patches(
    problem: Problem, guess: Any, policy: Policy, rng: np.random.Generator, show: Show
) -> Solution:
    runs: list[Adaptation] = []
    figures: list[dict[str, float]] = []  # for each fit, the largest residual of each kind
    inferred: list[np.ndarray] = []  # and the constants

    def report(fit: Result) -> None:
        figures.append(fit.figures)
        inferred.append(fit.constants)
        show_patches(show, fit)

    try:
        method = inverse.locate if inverse.narrow_parts(problem.equations) else search
        method(problem, guess, policy, rng, report, runs)
    except KeyboardInterrupt:
        if not any(run.windows for run in runs):
            raise
    if not any(run.windows for run in runs):
        raise ValueError(
            "Even the first patches would need more memory than the limit. Simplify the shape, "
            "or raise the limit with the environment variable MINIPINN_MEMORY_GB."
        )
    best = min((run for run in runs[::-1] if run.windows), key=window_error)
    interrupted, rivals = runs[-1].status == Status.INTERRUPTED, Rivals()
    if problem.infer and problem.data and not interrupted:
        try:
            best, rivals = inverse.reconsidered(best)
        except KeyboardInterrupt:
            interrupted = True
    with contextlib.suppress(KeyboardInterrupt):
        best.checked = second_opinion(best)
    model, last = best.model(), best.windows[-1]
    spread = uncertainty.spread(last, policy) if problem.infer and not interrupted else None
    found = Inferred(problem.equations, last.constants, spread, rivals.equal, rivals.mirrored)
    status, message, estimate = verdict.judge(best, interrupted, found)
    return Solution(
        problem,
        best.residual,
        status,
        message + units_note(problem.data),
        problem.equations.plain(found.c.tolist()),
        history_of(figures, problem.equations.plain(np.array(inferred).T)),
        model,
        estimate=estimate,
        _inferred=(found.c, spread),
    )


def options(problem: Problem, tol: float, seed: int) -> tuple[Policy, np.random.Generator]:
    tol = max(positive_number("tol", tol, most=0.1), TABLE_SHARE * problem.equations.accuracy)
    rounding = max(Policy.rounding, inputs.noise(problem.equations))
    return Policy(tol, rounding=rounding), np.random.default_rng(
        whole_number("seed", seed, least=0)
    )


@contextlib.contextmanager
def running(name: str, progress: bool) -> Iterator[Show]:
    """Show the progress. Overflow and NaN are expected on the way, and show in the residual."""
    bar = progress_bar(progress, desc=name, unit=" fits")

    def show(**state: Any) -> None:
        bar.set_postfix(state, refresh=False)
        bar.update()

    with bar, np.errstate(all="ignore"), few_threads():
        yield show


def show_patches(show: Show, fit: Result) -> None:
    show(patches=len(fit.mesh.patches), error=f"{fit.error:.0e}")


def history_of(figures: Sequence[dict[str, float]], parameters: dict[str, Any]) -> History:
    """A step for each fit, from its largest residual of each kind."""
    kinds = dict.fromkeys(kind for row in figures for kind in row)
    terms = {kind: np.array([row.get(kind, np.nan) for row in figures]) for kind in kinds}
    return History(np.array([max(row.values()) for row in figures]), terms, parameters=parameters)


def _plain_fit(problem: Problem) -> Solution:
    if problem.conditions:
        raise ProblemError(
            "With equation=None, solve fits the data alone. Leave out `conditions`, or use train."
        )
    model = Patches.single(through_data(problem.equations), problem.equations.region)
    message = (
        "A smooth fit to the data alone, by ridge regression with cross-validation. With no "
        "equation, nothing is known of its error away from the data."
    ) + units_note(problem.data)
    return Solution(problem, 0.0, Status.COMPLETED, message, {}, History(np.zeros(1), {}), model)
