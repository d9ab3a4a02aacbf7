"""Is a solution in time the only one? The equations, linearised about it, show two ways to fail.

A fit cannot show either, since it always picks the smoothest of the solutions.
"""

import itertools

import numpy as np
import sympy

from minipinn.adaptive import poles
from minipinn.adaptive.evolution.stability import growth_rates, linearised
from minipinn.kernels import Array
from minipinn.notation.terms import opened, terms_of
from minipinn.notation.text import text
from minipinn.piecewise.marching import Time, origin
from minipinn.piecewise.system import Values
from minipinn.problem.blocks.block import FormulaBlock, Model
from minipinn.problem.equations import Equations

FACE_POINTS = 60  # at which a face is examined
LACKING = 0.05  # a face needs a condition if it lacks one at more than this share of them
FAST = 1e3  # the rate of the trial disturbance, per duration
LOCAL = 3.0  # a disturbance belongs to a face if it decays by more e-folds across the box
STILL = 1e-3  # a flow that crosses less than this share of the box is as good as still
TIMES = 4000  # at which an ODE is examined
UNBOUNDED = 0.1  # a rate of 1/(t − t₀) exceeds this many e-folds from one of them to the next
VANISHED = 0.01  # a quantity has reached zero if it is below this share of its largest value


def missing_inflow(
    equations: Equations, time: Time, model: Model, constants: Array, residual: float
) -> str:
    """A message if something enters a time window through a face with too few conditions.

    Try exp(s·t + λ·x) with a large s. Each root λ that decays away from the face is a disturbance
    that can enter there, and needs one condition. For u_t + c·u_x = 0 the root is λ = −s/c.
    """
    region, t, rng = equations.region, time.axis, np.random.default_rng(0)
    k = np.zeros((1, region.d), dtype=complex)
    k[0, t] = time.direction * FAST / region.lengths[t] / 1j  # so that i·k is s
    steepest = FAST / max(STILL, 10 * residual)  # a rough fit knows its speeds only roughly
    axes = [l for l in region.space if l != t and not region.periodic[l] and not region.cuts]
    for l, inward in itertools.product(axes, (1, -1)):
        x = rng.uniform(region.low, region.high, (FACE_POINTS, region.d))
        x[:, l] = face = region.box[::inward][0, l]
        blocks, F = linearised(equations, model, constants, x)
        roots = growth_rates(equations, blocks, F, np.arange(len(x)), Time(l, inward), k, False)
        decay = -roots[:, 0].real * region.lengths[l]
        needed = np.sum((decay > LOCAL) & (decay < steepest), axis=1)
        lacking = _regular(blocks, F) & (needed > _conditions_on(equations, t, l, face))
        if lacking.mean() > LACKING:
            place = f"{region.names[l]} = {face:g}"
            return (
                f"The problem is under-determined: the solution flows in through {place}, at "
                f"least around {region.names[t]} = {np.median(x[lacking, t]):.2g}. Each inflow "
                f"gives another solution, and this is the smoothest. Add a condition at {place}."
            )
    return ""


def speeds_vary(equations: Equations) -> bool:
    """Otherwise the first time window shows every inflow."""
    return any(not slope.is_number for f in equations.formulas for slope in _leading(f))


def branch_point(equations: Equations, model: Model, constants: Array) -> str:
    """A message if the solution of an ODE passes a time at which others branch off.

    Picard's theorem needs a bounded ∂f/∂u. In h′ = −√|h| that is 1/(t − 2) just after t = 2, so an
    infinitely small disturbance grows to a finite one: h may fall on, or stay at zero for a while.
    """
    region = equations.region
    if region.d > 1 or (start := origin(equations, 0)) is None:
        return ""
    if not any(vanishing := [_must_not_vanish(formula) for formula in equations.formulas]):
        return ""
    step = region.lengths[0] / TIMES
    times = region.low[0] + step * (np.arange(TIMES) + 0.5)
    blocks, F = linearised(equations, model, constants, times[:, None])
    for block, values, formulas in zip(blocks, F, vanishing, strict=True):
        for formula in formulas:
            sizes = np.abs(block.bound(formula)(values))
            near = np.flatnonzero(sizes <= VANISHED * max(np.nanmax(sizes), _rounding(values)))
            s = growth_rates(equations, blocks, F, near, Time(0, 1), np.zeros((1, 1)), even=False)
            away = np.sign(times[near] - start)[:, None, None]
            unbounded = near[(away * s.real).max(axis=(1, 2), initial=0) * step > UNBOUNDED]
            if len(unbounded):
                when = times[unbounded[np.abs(times[unbounded] - start).argmin()]]
                when = round(when, 1 - int(np.floor(np.log10(region.lengths[0])))) + 0.0
                return (
                    f"The solution is not unique from about {region.names[0]} = {when:g} on, where "
                    f"{text(formula)} is zero. Other solutions branch off there: they may stay at "
                    "zero, and leave it at any later time. If a level h stops at zero, as in a "
                    "tank, write sqrt(max(h, 0)). Otherwise keep the interval clear of that time."
                )
    return ""


def _must_not_vanish(formula: sympy.Expr) -> list[sympy.Expr]:
    """The bases of roots, and the coefficient of the highest derivative, if they hold a field."""
    bases = [p.base for p in formula.atoms(sympy.Pow) if p.exp.is_number and 0 < p.exp < 1]
    factors = {f for part in (*bases, *_leading(formula)) for f in poles.signed_factors(part)}
    return sorted(factors, key=sympy.default_sort_key)


def _leading(formula: sympy.Expr) -> list[sympy.Expr]:
    """The coefficients of the highest derivatives."""
    terms = terms_of(formula)
    highest = max((sum(term.orders) for term in terms), default=0)
    return [formula.diff(term) for term in terms if sum(term.orders) == highest]


def _rounding(values: dict) -> float:
    """A size below which a formula in these values is zero throughout."""
    return 1e-9 * max(np.nanmax(np.abs(value), initial=0) for value in values.values())


def _regular(blocks: list[FormulaBlock], F: Values) -> np.ndarray:
    """Where every coefficient is finite. At a singular point, smoothness replaces a condition."""
    regular = np.ones(len(blocks[0].points), dtype=bool)
    for block, values in zip(blocks, F, strict=True):
        for term in block.outputs:
            regular &= np.isfinite(block.slopes[term](values) * values[term])
    return regular


def _conditions_on(equations: Equations, t: int, l: int, face: float) -> int:
    """The conditions that could serve a face: all but those that lie wholly on other faces."""
    box, count = equations.region.box, 0
    for r in equations.residuals[len(equations.formulas) :]:
        places = {*r.at, *(at for term in terms_of(opened(r.formula)) for at in term.at)}
        on_a_face = any(value in box[:, axis] for axis, value in places)
        count += (
            r.kind == "boundary" and t not in dict(r.at) and ((l, face) in places or not on_a_face)
        )
    return count
