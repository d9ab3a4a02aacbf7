"""eigen: the modes nearest to a guess. Adapt a mesh to them, then confirm them on a richer one."""

import functools
import warnings

import numpy as np

from minipinn.adaptive.constants import ALLOWED, promised
from minipinn.adaptive.eigen.modes import Mode, modes_of
from minipinn.adaptive.eigen.pencil import Pencil
from minipinn.adaptive.eigen.spectrum import Search, Spectrum
from minipinn.adaptive.solve import history_of, options, running, show_patches
from minipinn.adaptive.verdict import verdict
from minipinn.analysis.accuracy import TOLERANCE
from minipinn.checks import (
    ConvergenceWarning,
    ProblemError,
    switch,
    whole_number,
)
from minipinn.kernels import GRID_LIMIT
from minipinn.piecewise.substructuring import TooLarge
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution.history import History
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status

MOST = 200  # modes in one call. Arnoldi's method costs the fourth power of their number.
ROUNDS = 3  # of adapting and confirming, if the two meshes disagree
UNSHARED = 4  # the error is this many times the meshes' difference; at a corner they share most
DISTANT = 1e3  # from a guess this many times an eigenvalue, its neighbours look much the same
SKEW = 1e-6  # modes are not orthogonal if a product exceeds this, and a hundred estimates


def eigen(
    problem: Problem, count: int, *, tol: float = TOLERANCE, seed: int = 0, progress: bool = True
) -> list[Solution]:
    """The `count` modes whose eigenvalues are nearest to the guess in `infer`, in rising order.

    >>> string = mp.Problem("-u_xx = lam*u", {"x": (0, 1)}, "u = 0 on boundary", infer={"lam": 0})
    >>> [round(mode.parameters["lam"] / np.pi**2, 8) for mode in mp.eigen(string, 3)]
    [1.0, 4.0, 9.0]

    The problem must be linear and homogeneous. A repeated eigenvalue is returned as often as it
    occurs. The modes are orthonormal, with the weight that the eigenvalue multiplies.

    tol:  the relative error to aim at, in each mode and its eigenvalue, as in `solve`
    seed: for the random guesses and probes. It also chooses the modes of a repeated eigenvalue.

    If a mode cannot be trusted, it has `converged` False, and a ConvergenceWarning says what to
    try. Complex eigenvalues are refused. Ctrl-C returns the best so far.
    """
    if len(require_problem(problem).domain) > GRID_LIMIT:
        raise ProblemError(
            f"eigen takes up to {GRID_LIMIT} coordinates, since its points lie on grids; this "
            f"problem has {len(problem.domain)}. Separate the variables, or use a symmetry."
        )
    count = require_count(count)
    progress = switch("progress", progress)
    policy, rng = options(problem, tol, seed)
    pencil = Pencil(problem.equations)

    with running("eigen", progress) as show:
        run = Search(pencil, count, policy, rng, functools.partial(show_patches, show))
        try:
            found, modes = _search(run)
            _require_real(pencil, modes)
            solutions = _solutions(problem, run, found, modes)
        except KeyboardInterrupt:
            if run.spectrum is None:
                raise
            run.status, found = Status.INTERRUPTED, run.spectrum
            modes = modes_of(pencil, run.count, policy.tol, found, None)
            solutions = _solutions(problem, run, found, modes)

    failed = sorted((s for s in solutions if not s.converged), key=lambda s: s.estimate)
    if len(solutions) < count and run.status != Status.INTERRUPTED:
        cause = failed[-1].message if failed else "The problem has no more: lower count."
        raise ProblemError(f"count is {count}, but only {len(modes)} modes were found. {cause}")
    if failed:
        text = f"{len(failed)} of {count} modes cannot be trusted. The worst: {failed[-1].message}"
        warnings.warn(text, ConvergenceWarning, stacklevel=2)
    return solutions


def require_count(count: int) -> int:
    if (count := whole_number("count", count)) > MOST:
        raise ValueError(
            f"count must be at most {MOST}; got {count}. For more modes, call eigen again with "
            "other guesses in `infer`."
        )
    return count


def _search(run: Search) -> tuple[Spectrum, list[Mode]]:
    """The modes, and the spectrum that they come from."""
    pencil, tol = run.pencil, run.policy.tol
    too_large = ProblemError(
        f"The modes near {pencil.name} = {pencil.guess:g} have too many waves for the limit on "
        "memory, inside the region or in a thin layer along an edge. Guess nearer to the lowest "
        "modes, shrink the domain, or raise the limit with the environment variable "
        "MINIPINN_MEMORY_GB."
    )
    try:
        mesh = run.resolving(run.coarsest, np.array([pencil.centre]))
    except TooLarge:
        raise too_large from None
    for _ in range(ROUNDS):
        run.status = run.adapt(mesh)
        if (best := run.spectrum) is None:
            raise too_large
        found = run.confirmed(best)
        if found is best:
            return best, modes_of(pencil, run.count, tol, best, None)
        mesh, modes = found.mesh, modes_of(pencil, run.count, tol, found, best)
        agree = all(UNSHARED * mode.change <= promised(tol) for mode in modes)
        if agree or run.status != Status.CONVERGED:
            break
        run.situation.spent = run.spent
    else:
        run.status = Status.STALLED
    return found, modes


def _require_real(pencil: Pencil, modes: list[Mode]) -> None:
    if all(mode.value.imag == 0 for mode in modes):
        return
    values = dict.fromkeys(
        f"{mode.value.real:.8g}" + f" ± {abs(mode.value.imag):.8g}i" * (mode.value.imag != 0)
        for mode in modes
    )
    raise ProblemError(
        f"eigen returns real eigenvalues only, but some of the {len(modes)} nearest to the guess "
        f"are complex: {pencil.name} = {', '.join(values)}. Check the signs, or choose a guess "
        "and a count that leave those out."
    )


def _solutions(problem: Problem, run: Search, found: Spectrum, modes: list[Mode]) -> list[Solution]:
    """Each mode, judged as a result of `solve` is."""
    propagated, name, solutions = _examine_together(run, found, modes), run.pencil.name, []
    for number, mode in enumerate(modes, start=1):
        run.checked = propagated
        if found is not run.spectrum:  # there is a second opinion, as in enriched.py
            run.checked = max(UNSHARED * mode.change, propagated / run.policy.caution)
        status, message, estimate = verdict.judge(run, run.status == Status.INTERRUPTED)
        if doubt := _doubt_of_order(run, found, modes, mode, status):
            status = Status.EXHAUSTED
            message = f"Not converged (estimated error {estimate:.0e}). {doubt}"
        message += f" Mode {number} of {len(modes)}, with {name} = {mode.value.real:.10g}"
        message += _remarks(mode, estimate) if status == Status.CONVERGED else "."
        solution = Solution(
            problem,
            run.residual,
            status,
            message,
            {name: mode.value.real},
            _history(run, mode),
            found.mesh.model(mode.theta),
            estimate=estimate,
            _inferred=(np.array([mode.value.real]), np.array([[estimate * mode.scale]])),
        )
        solutions.append(solution)
    return solutions


def _examine_together(run: Search, found: Spectrum, modes: list[Mode]) -> float:
    """Make a random mixture of the modes the run's result, and return its propagated error.

    A mode u solves (A − σB)·u = B·w for w = (λ − σ)·u, and so does a sum of such pairs.
    """
    signs = run.rng.choice([-1, 1], len(modes)) / np.sqrt(len(modes))
    parts = signs[:, None] * np.array([mode.theta / mode.size for mode in modes])
    w = np.array([mode.lam - found.sigma for mode in modes]) @ parts
    mixture = run.examined(found, w, parts.sum(axis=0))
    run.equations, run.windows = found.mesh.equations, [mixture]
    run.fits = run.fits or [(mixture.figures, found.values)]  # if the first was interrupted
    # A field may vanish in a mode, so the error is relative to all the fields together.
    error = np.linalg.norm(mixture.errors) / np.linalg.norm(mixture.norms)
    return max(float(error), mixture.estimate.residual)


def _doubt_of_order(
    run: Search, found: Spectrum, modes: list[Mode], mode: Mode, status: Status
) -> str:
    """Why a mode, though it may be right, may be in the wrong place in the list."""
    if status not in (Status.CONVERGED, Status.STALLED, Status.EXHAUSTED, Status.SENSITIVE):
        return ""  # the verdict has found a more basic fault
    is_distant = abs(mode.lam - found.sigma) > DISTANT * abs(mode.lam)
    if not found.settled or (is_distant and status != Status.CONVERGED):
        return "The eigenvalues are too close together, as seen from the guess. Move it nearer."
    if run.doubtful:
        return (
            "Nearer modes, inside or along an edge, may have too many waves for the limit on "
            "memory. Lower count."
        )
    if status == Status.CONVERGED and max(other.change for other in modes) > promised(0.1):
        return "Another mode is so poor that one may be missing from the list. Lower count."
    return ""


def _remarks(mode: Mode, estimate: float) -> str:
    """The end of a converged mode's message."""
    text = f", which {mode.repeats} modes share at this tol." if mode.repeats > 1 else "."
    if mode.skew > max(SKEW, ALLOWED * estimate):
        text += " It is not orthogonal to the others: as typed, the problem is not self-adjoint."
    return text


def _history(run: Search, mode: Mode) -> History:
    """For each fit, the residuals of its mixture, and its eigenvalue nearest to the mode's."""
    figures, spectra = zip(*run.fits, strict=True)
    nearest = np.array([values[np.abs(values - mode.lam).argmin()] for values in spectra])
    return history_of(figures, {run.pencil.name: run.pencil.constant(nearest).real})
