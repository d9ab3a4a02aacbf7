"""The two ways in which an inverse problem wraps the adaptive loop: narrow features, and restarts.

Take a load P·exp(−((x − a)/0.01)²). On a mesh that does not resolve it, P = 0 has the least
residual. So the mesh is first refined with the constants held. That mesh is good for one a alone,
and a step of Gauss-Newton would leave it. Yet the data depend smoothly on a. So an outer
least-squares fit finds a, with a new mesh for each value.
"""

import contextlib
import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.optimize
import sympy

from minipinn.adaptive import guesses, plans
from minipinn.adaptive.constants import SECOND
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.fitting import LeastSquares
from minipinn.adaptive.inference import restarts
from minipinn.adaptive.inference.misfit import at_data, misfits
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.newton import Start
from minipinn.adaptive.policy import Policy
from minipinn.adaptive.search import window_error
from minipinn.adaptive.verdict.faults import SMALL
from minipinn.analysis.accuracy import rms
from minipinn.analysis.counting import missing_condition
from minipinn.kernels import Array
from minipinn.notation.terms import coordinate
from minipinn.piecewise.geometry import Geometry
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.problem import narrow
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem
from minipinn.problem.tables.data import observed

ROUNDS = 3  # of restarts, each from a better result than the last
SCAN = (0.15, 0.5, 0.85)  # places that are tried besides the guess, as shares of the axis
ROUGH_TOL = 1e-3  # for the solves of the outer fit
DIFFERENCE = 2e-3  # its step for a derivative, as a share of the axis
CLOSE = 3e-3  # it ends at steps of this relative size
OUTER_BUDGET = 40 * SECOND


def reconsidered(run: Adaptation) -> tuple[Adaptation, restarts.Rivals]:
    """This run, or one from a restart that fits better; and the rivals of its constants."""
    for _ in range(ROUNDS):
        last = run.windows[-1]
        failed = not last.estimate.settled or any(misfit.is_poor for misfit in misfits(last))
        if not failed and not run.situation.determined:
            break
        found = restarts.rivals(last, run.policy, run.spent, failed)
        if found.better is None:
            return run, found
        again = _on_its_mesh(run, run.equations, run.policy, run.report)
        again.run(found.better, np.inf)
        if not window_error(again) < max(window_error(run), SMALL):
            break
        run = again
    return run, restarts.Rivals()


def _on_its_mesh(
    run: Adaptation, equations: Equations, policy: Policy, report: Callable[[Result], None]
) -> LeastSquares:
    """A new run, which will start from the last mesh of `run`."""
    geometry = Geometry(equations, run.plan.geometry.characteristics)
    geometry.narrow = run.plan.geometry.narrow
    plan = run.plan._replace(geometry=geometry)
    again = LeastSquares(equations, plan, policy, run.rng, report)
    again.cells = list(run.windows[-1].mesh.by_cell)
    return again


def narrow_parts(equations: Equations) -> list[sympy.Expr]:
    """The functions in the text that are narrow at the guesses, and are scaled or moved by one."""
    if not equations.data or equations.functions:
        return []
    values = {coordinate(name): sympy.Float(c) for name, c in equations.constants.items()}
    slopes = [r.formula.diff(c) for r in equations.residuals for c in values]
    parts = {part for slope in slopes for part in slope.atoms(sympy.Function, sympy.Pow)}
    typed = [part for part in parts if any(r.formula.has(part) for r in equations.residuals)]

    def is_narrow(part: sympy.Expr) -> bool:
        alone = replace(equations.everywhere, formula=part.xreplace(values))
        whole = replace(equations.region, cuts=(), cut_texts=())
        return bool(narrow.features(replace(equations, region=whole, residuals=(alone,))))

    return list(filter(is_narrow, typed))


def _places(equations: Equations) -> dict[str, int]:
    """Each constant c of which a narrow part is a function of x − c, with the axis of x."""
    region, parts, found = equations.region, narrow_parts(equations), {}
    for name, (l, axis) in itertools.product(equations.constants, enumerate(region.names)):
        c, x = coordinate(name), coordinate(axis)
        if any(part.has(c) and not part.xreplace({x: x + c}).has(c) for part in parts):
            found[name] = l
    return found


def locate(
    problem: Problem,
    guess: Any,
    policy: Policy,
    rng: np.random.Generator,
    report: Callable[[Result], None],
    runs: list[Adaptation],
) -> None:
    """Like `search`, for a problem with `narrow_parts`."""
    equations = problem.equations
    outer = OuterFit(problem, guess, replace(policy, tol=max(policy.tol, ROUGH_TOL)), rng)
    with contextlib.suppress(OutOfBudget):
        outer.minimise()
    if outer.best:  # free the places again; the last steps are short enough to stay on one mesh
        last, c = outer.best.windows[-1], np.array([outer.values[n] for n in equations.constants])
        runs.append(run := _on_its_mesh(outer.best, equations, policy, report))
        run.run(Start(last.model, c, last.magnitudes, last.estimate.data_weight), np.inf)


class OutOfBudget(Exception):
    """Of work or of memory."""


class OuterFit:
    """The misfit as a function of the places of narrow parts, each as a share of its axis."""

    def __init__(
        self, problem: Problem, guess: Any, policy: Policy, rng: np.random.Generator
    ) -> None:
        self.problem, self.axes, self.guess = problem, _places(problem.equations), guess
        self.policy, self.rng, self.spent = policy, rng, 0.0
        self.low, self.high = problem.equations.region.box[:, list(self.axes.values())]
        self.tried: dict[tuple[float, ...], Array] = {}
        self.best: Adaptation | None = None
        # The constants of the best fit. At first a size of zero would hide its feature.
        self.values = {name: c or 1.0 for name, c in problem.equations.constants.items()}

    def minimise(self) -> None:
        """Scan each axis coarsely, and go on from the best by least squares."""
        guessed = np.array([self.problem.equations.constants[name] for name in self.axes])
        shares = np.clip((guessed - self.low) / (self.high - self.low), 0, 1)
        self.misses(shares)
        for chosen in np.eye(len(shares), dtype=bool):
            options = [shares, *(np.where(chosen, share, shares) for share in SCAN)]
            shares = min(options, key=lambda option: rms(self.misses(option)))
        if self.axes:
            slopes = partial(scipy.optimize.approx_fprime, f=self.misses, epsilon=DIFFERENCE)
            scipy.optimize.least_squares(self.misses, shares, slopes, (0, 1), xtol=CLOSE, gtol=None)

    def misses(self, shares: Array) -> Array:
        if (key := tuple(shares)) not in self.tried:
            places = (self.low + shares * (self.high - self.low)).tolist()
            held = dict(zip(self.axes, places, strict=True))
            run = self._solve(held)
            found = _misses(run.windows[-1])
            if all(rms(found) < rms(other) for other in self.tried.values()):
                self.best = run
                self.values |= held | run.equations.plain(run.windows[-1].constants.tolist())
            self.tried[key] = found
        return self.tried[key]

    def _solve(self, places: dict[str, float]) -> Adaptation:
        """Refine a mesh with every constant held. Then, on that, infer all but the places."""
        held = self.problem.replace(parameters=self.values | places)
        if not missing_condition((without_data := held.replace(data=None)).equations):
            held = without_data
        *_, plan = plans.plans(held.equations, self.policy.cheap)
        first = LeastSquares(held.equations, plan, self.policy, self.rng, lambda _: None)
        blocks = Nodes(Mesh(held.equations, plan.geometry, first.cells), checking=True).blocks
        fit = self._finish(first, guesses.first(held, self.guess, blocks))

        equations = self.problem.replace(parameters=places).equations
        second = _on_its_mesh(first, equations, self.policy, first.report)
        c = np.array([self.values[name] for name in equations.constants])
        self._finish(second, Start(fit.model, c, fit.magnitudes, ROUGH_TOL ** (1 / 2)))
        return second

    def _finish(self, run: LeastSquares, start: Start) -> Result:
        if self.spent < OUTER_BUDGET or not self.best:
            run.run(start, np.inf)
        if not run.windows:
            raise OutOfBudget
        self.spent += run.spent
        return run.windows[-1]


def _misses(result: Result) -> Array:
    """By how much the fit misses each measurement: in sigmas, or else relative to the field."""
    parts = []
    for residual in (r for r in result.mesh.equations.residuals if r.kind == "data"):
        _, y, sigma = observed(residual)
        parts.append((at_data(result, residual) - y) / ((rms(y) or 1) if sigma is None else sigma))
    return np.nan_to_num(np.concatenate(parts), nan=1e100)
