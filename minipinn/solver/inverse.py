"""The search for an inverse problem: the usual one, with restarts, and with narrow features found.

Where a constant moves a narrow feature, as a does in P·exp(−((x − a)/0.01)²), a mesh is good for
one a alone, and a step of Gauss-Newton leaves it. Yet the data depend smoothly on a. So an outer
least-squares fit finds a, and solves the rest of the problem on a new mesh for each value.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.notation.terms import coordinate
from minipinn.problem import narrow
from minipinn.problem.data import observed
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem
from minipinn.solution.accuracy import rms
from minipinn.solver import restarts
from minipinn.solver.adapt import Adaptation
from minipinn.solver.constants import SECOND
from minipinn.solver.data_checks import is_poor
from minipinn.solver.estimate import Result
from minipinn.solver.faults import SMALL
from minipinn.solver.geometry import Geometry
from minipinn.solver.misfit import at_data, misfits
from minipinn.solver.newton import Start
from minipinn.solver.policy import Policy
from minipinn.solver.search import own_error, search

ROUNDS = 3  # of restarts, each from a better result than the last
SCAN = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # places tried besides the guess, as shares of the axis
ROUGH_TOL = 1e-4  # for the solves of the outer fit
DIFFERENCE = 1e-3  # its step for a derivative, as a share of the axis
CLOSE = 1e-4  # it ends at steps of this share
OUTER_BUDGET = 60 * SECOND


def reconsidered(run: Adaptation) -> tuple[Adaptation, restarts.Rivals]:
    """This run, or one from a restart that fits better; and the rivals of its constants."""
    for _ in range(ROUNDS):
        last = run.windows[-1]
        failed = not last.estimate.settled or any(map(is_poor, misfits(last)))
        if not failed and not run.situation.determined:
            break
        found = restarts.rivals(last, run.policy, run.spent, failed)
        if found.better is None:
            return run, found
        again = _resumed(run, run.equations, found.better)
        if not again.windows or not own_error(again) < max(own_error(run), SMALL):
            break
        run = again
    return run, restarts.Rivals()


def _resumed(run: Adaptation, equations: Equations, start: Start) -> Adaptation:
    """A new run, from the last mesh of `run`."""
    geometry = Geometry(equations, run.plan.geometry.characteristics)
    geometry.narrow = run.plan.geometry.narrow
    plan = run.plan._replace(geometry=geometry)
    again = Adaptation(equations, plan, None, run.policy, run.rng, run.report, 0.0)
    again.cells = list(run.windows[-1].mesh.by_cell)
    again.run(start, np.inf)
    return again


def places(equations: Equations) -> dict[str, int]:
    """The constants that move a feature which is narrow at their guesses, and along which axis."""
    guesses = {coordinate(n): sympy.Float(c) for n, c in equations.plain(equations.guesses).items()}
    region, found = equations.region, {}
    formulas = [r.formula for r in equations.residuals] if equations.data else []
    parts = {part for f in formulas for part in f.atoms(sympy.Function, sympy.Pow)}
    for part in sorted(parts, key=sympy.default_sort_key):
        shifts = {
            c.name: l
            for c in guesses
            for l, x in enumerate(map(coordinate, region.names))
            if part.has(c) and part.has(x) and _is_shift(part, x, c)
        }
        if not shifts.keys() <= found.keys():
            alone = replace(equations.everywhere, formula=part.xreplace(guesses))
            if narrow.features(replace(equations, residuals=(alone,))):
                found |= shifts
    return found


def _is_shift(formula: sympy.Expr, x: sympy.Symbol, c: sympy.Symbol) -> bool:
    """Is it a function of x − c?"""
    return not formula.xreplace({x: x + c}).has(c)


def locate(
    problem: Problem,
    axes: dict[str, int],
    guess: Any,
    policy: Policy,
    rng: np.random.Generator,
    report: Callable[[Result], None],
    runs: list[Adaptation],
) -> None:
    """Like `search`, where the constants `axes` are the places of narrow features."""
    from scipy.optimize import least_squares

    equations = problem.equations
    low, high = equations.region.box[:, list(axes.values())]
    rough = replace(policy, tol=max(policy.tol, ROUGH_TOL))
    tried: dict[tuple[float, ...], Array] = {}
    best: list[tuple[float, dict[str, float], Adaptation]] = []
    spent = 0.0

    def misses(shares: Array) -> Array:
        """Of the data, with the features held at these shares of their axes."""
        nonlocal spent
        if tuple(shares) not in tried:
            if spent > OUTER_BUDGET:
                raise StopIteration
            held = dict(zip(axes, (low + shares * (high - low)).tolist(), strict=True))
            inner: list[Adaptation] = []
            search(problem.replace(parameters=held), guess, rough, rng, lambda _: None, inner)
            spent += inner[-1].spent
            run = min(inner, key=own_error)
            if not run.windows:
                raise StopIteration
            found = tried[tuple(shares)] = _misses(run.windows[-1])
            if not best or rms(found) < best[0][0]:
                best[:] = [(rms(found), held, run)]
        return tried[tuple(shares)]

    def slopes(shares: Array) -> Array:
        steps = DIFFERENCE * np.eye(len(shares))
        return np.transpose([misses(shares + h) - misses(shares) for h in steps]) / DIFFERENCE

    shares = np.clip(([equations.constants[name] for name in axes] - low) / (high - low), 0, 1)
    try:
        for chosen in np.eye(len(axes), dtype=bool):
            options = [shares, *(np.where(chosen, share, shares) for share in SCAN)]
            shares = min(options, key=lambda option: rms(misses(option)))
        least_squares(misses, shares, slopes, (0, 1), xtol=CLOSE, ftol=CLOSE, gtol=None)
    except StopIteration:
        if not best:
            return

    # Free the places again. The last steps are short enough to stay on one mesh.
    _, held, run = best[0]
    last, c = run.windows[-1], equations.guesses.copy()
    for name, own in equations.expansions.items():
        c[own.columns] = (
            held.get(name)
            if name in held
            else last.constants[run.equations.expansions[name].columns]
        )
    run.policy, run.report = policy, report
    runs.append(
        _resumed(run, equations, Start(last.model, c, last.magnitudes, last.estimate.data_weight))
    )


def _misses(result: Result) -> Array:
    """By how much the fit misses each measurement: in sigmas, or else relative to the field."""
    parts = []
    for residual in (r for r in result.mesh.equations.residuals if r.kind == "data"):
        _, y, sigma = observed(residual)
        parts.append((at_data(result, residual) - y) / ((rms(y) or 1) if sigma is None else sigma))
    return np.nan_to_num(np.concatenate(parts), nan=1e100)
