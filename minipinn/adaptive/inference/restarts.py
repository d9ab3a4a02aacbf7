"""Do other constants fit the data as well, or better? Restart the fit from a few, and see.

identify.py looks only near the result. But two rates may be swapped, or the fit may have stopped in
a local minimum. Each restart stays on the final mesh, and is a variable projection: fit the fields
with the constants held, then take a Gauss-Newton step in the constants alone. Most end at their
first step, which either leads back to the result or does not even promise a good fit.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.adaptive.constants import SECOND, Constants
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference.uncertainty import newton_at, noises
from minipinn.adaptive.newton import Start, norm
from minipinn.adaptive.verdict.faults import all_linear
from minipinn.analysis.accuracy import field_sizes
from minipinn.kernels import Array
from minipinn.notation.terms import coordinate, elsewhere_in, opened, terms_of
from minipinn.piecewise.factors import Bordered, Dense
from minipinn.problem.equations import Equations

EQUAL = 6.0  # χ² may differ by this between equal fits: then one is at most 20 times as likely
EXACT = 1e-6  # a relative misfit below this is put down to the mesh
DISTINCT = 4  # a minimum is new if the parabola about each known one puts it this × EQUAL away
ALIKE = 1e-3  # a mirror image has the same fields, and constants of the same size, to this share
PLENTY = 15  # measurements to spare
FACTORS = (1 / 3, 3.0)  # by which each constant is rescaled,
WIDER = (2.0, 0.5, 1.4, 0.7, 5.0, 0.2, 10.0, 0.1)  # and after a poor fit, by these too
STEPS, FIELD_STEPS, HALVINGS = 15, 8, 5  # at most: of the constants; of the fields; of one step
PROMISING = 0.15  # a step must promise to leave at most this share of the excess cost
HOMEWARD = 0.5  # a step leads back to a minimum if it leaves this share of the way there
SETTLED = 0.02  # the fields are fitted once a step lowers the residual by less than this share
AT_MINIMUM = 1 / 600  # and the constants, once a step promises less than this share of EQUAL
RESCUED = 0.3  # a restart rescues a lost fit if it leaves this share of its residual
HELD = 1e8  # the damping that holds a constant still, per unit of its column
# All restarts together get so many operations, or this share of those that the result took if that
# is more. A poor fit gets twice the share.
BUDGET, SHARE = 0.3 * SECOND, 0.5


class Trial(NamedTuple):
    """The best fields for some constants."""

    theta: Array  # the coefficients, then the constants
    constants: Array
    cost: float  # ‖r‖²
    factors: Dense | Bordered
    step: Array  # of θ, by Gauss-Newton
    promise: float  # the cost after that step, if the problem were linear


class Rivals(NamedTuple):
    better: Start | None = None  # from which to solve again
    equal: tuple[Array, ...] = ()  # other constants that fit as well
    mirrored: tuple[Array, ...] = ()  # the same, but only by a sign or a period


def rivals(result: Result, policy: Constants, spent: float, is_poor: bool) -> Rivals:
    """What restarts find, after a `result` that took `spent` operations and may fit poorly."""
    equations = result.mesh.equations
    if not _may_have_rivals(equations):
        return Rivals()
    search = Restarts(result, policy, max(BUDGET, SHARE * spent * (2 if is_poor else 1)), is_poor)
    if not (minima := search.minima()):
        return Rivals()

    def against_guess(minimum: Trial) -> int:
        return int(np.count_nonzero(minimum.constants * equations.guesses < 0))

    # Of the best fits, prefer one with the signs of the guesses; and of those, the result.
    least = min(minimum.cost for minimum in minima)
    equal = [minimum for minimum in minima if minimum.cost <= least + search.allowed]
    if (best := min(equal, key=against_guess)) is not minima[0]:
        return Rivals(better=search.start(best))
    true, mirrored = list[Array](), list[Array]()
    for other in equal[1:]:
        is_mirrored = against_guess(other) > against_guess(best) or _by_a_period(result, other)
        (mirrored if is_mirrored else true).append(other.constants)
    return Rivals(None, tuple(true), tuple(mirrored))


def rescue(first: Result, policy: Constants) -> Start | None:
    """A better start, if Gauss-Newton got lost in the first fit and other constants do not.

    In k·u″ = f, it cannot carry k through zero, where u is infinite. No finer mesh would cure that.
    """
    estimate, equations = first.estimate, first.mesh.equations
    is_lost = not estimate.settled or estimate.residual > policy.hopeless
    if not is_lost or not _may_have_rivals(equations):
        return None
    search = Restarts(replace(first, magnitudes=first.scaled_by), policy, BUDGET, is_poor=True)
    for constants in (first.constants, *_starts(equations, first.constants, is_poor=True)):
        found = search.descend(constants)
        if found and np.sqrt(found.cost) < RESCUED * max(estimate.residual, estimate.misfit):
            return replace(search.start(found), data_weight=estimate.data_weight)
    return None


def _may_have_rivals(equations: Equations) -> bool:
    return bool(equations.data) and not equations.functions and not has_one_minimum(equations)


def has_one_minimum(equations: Equations) -> bool:
    """It has if the constants enter as plain sources in a linear problem."""
    unknowns = set(map(coordinate, equations.constants))
    slopes = [formula.diff(c) for formula in _formulas(equations) for c in unknowns]
    coupled = any(terms_of(s) or elsewhere_in(s) or s.has(*unknowns) for s in slopes)
    return not unknowns or (all_linear(equations) and not coupled)


def _formulas(equations: Equations) -> list[sympy.Expr]:
    formulas = [residual.formula for residual in equations.residuals]
    return formulas + [integral.integrand for f in formulas for integral in elsewhere_in(opened(f))]


def _starts(equations: Equations, c: Array, is_poor: bool) -> Iterator[Array]:
    """The constants swapped in pairs, with a sign flipped, and rescaled."""
    each = np.eye(len(c), dtype=bool)
    for i, j in itertools.combinations(range(len(c)), 2):
        yield np.select([each[i], each[j]], [c[j], c[i]], c)
    # Plenty of well-fitted data leave no other value to a constant that only multiplies terms.
    count = sum(len(r.x) for r in equations.residuals if r.x is not None)
    doubtful = is_poor or count < len(c) + PLENTY
    curved = [
        any(formula.diff(coordinate(name), 2) != 0 for formula in _formulas(equations))
        for name in equations.constants
    ]
    for factor, chosen in itertools.product((-1.0, *FACTORS), each if doubtful else each[curved]):
        yield np.where(chosen, factor * c, c)
    if is_poor:  # then the result may say less than the guess does
        centres = equations.sizes(c) * np.where(equations.guesses < 0, -1, 1), equations.guesses
        for factor, centre, chosen in itertools.product(WIDER, centres, each):
            yield np.where(chosen, factor * centre, centre)


def _differ(new: Trial, old: Trial, allowed: float) -> bool:
    rise = norm(old.factors.constant_factor @ (new.constants - old.constants)) ** 2
    return rise > DISTINCT * allowed or new.cost < old.cost - allowed


def _by_a_period(result: Result, other: Trial) -> bool:
    """Are the fields the same, and only constants inside sines and cosines changed?"""
    equations, model = result.mesh.equations, result.mesh.model(other.theta)
    waves = [w for r in equations.residuals for w in r.formula.atoms(sympy.sin, sympy.cos)]
    is_phase = np.array([any(w.has(coordinate(c)) for w in waves) for c in equations.constants])
    kept = np.isclose(np.abs(other.constants), np.abs(result.constants), rtol=ALIKE, atol=0)
    changes = result.sample.norms(model, minus=result.model) / field_sizes(result.magnitudes)
    return bool(is_phase.any() and (kept | is_phase).all() and changes.max() < ALIKE)


class Restarts:
    """Trials on the mesh of `result`, until the `budget` of operations is spent."""

    def __init__(self, result: Result, policy: Constants, budget: float, is_poor: bool) -> None:
        self.result, self.newton, self.is_poor = result, newton_at(result, policy), is_poor
        self.budget, self.overhead = budget, policy.overhead * len(result.mesh.patches)
        self.exact = EXACT * self.newton.start.data_weight  # a negligible ‖r‖
        self.allowed = self.exact**2  # the difference in cost between equal fits

    def minima(self) -> list[Trial]:
        """The result, and then each different minimum that a restart reaches."""
        result, newton = self.result, self.newton
        if not (first := self.held(result.theta, result.constants)):
            return []
        r = newton.residual(newton.inputs(first.theta))
        if (noise := max(each.size for each in noises(newton, first.factors, r))) < np.inf:
            # The misfit of a poor fit is no measure of the noise.
            self.allowed += min(EQUAL * noise**2, first.cost / 2 if self.is_poor else np.inf)
        found = [first]
        for constants in _starts(result.mesh.equations, result.constants, self.is_poor):
            new = self.descend(constants, found)
            if new and all(_differ(new, old, self.allowed) for old in found):
                found.append(new)
        return found

    def start(self, trial: Trial) -> Start:
        model = self.result.mesh.model(trial.theta)
        return replace(self.newton.start, model=model, constants=trial.constants)

    def held(self, theta: Array, constants: Array) -> Trial | None:
        """The best fields for these constants, by Gauss-Newton from those of θ."""
        if self.budget < 0:
            return None
        newton, theta = self.newton, np.r_[theta[: -len(constants)], constants]
        F = newton.inputs(theta)
        r = newton.residual(F)
        for _ in range(FIELD_STEPS):
            G = newton.slopes(F)
            usable = all(np.isfinite(slope).all() for block in G for slope in block.values())
            if self.budget < 0 or not usable or norm(r) == np.inf:
                break
            factors, target, before = newton.factor(G, 0.0), newton.target(G, F, r), norm(r)
            self.budget -= factors.work + self.overhead
            factors.damp(HELD * factors.constant_norms)
            theta = np.r_[factors.solve(target)[: -len(constants)], constants]
            F = newton.inputs(theta)
            r = newton.residual(F)
            if abs(before - norm(r)) < SETTLED * before + self.exact:
                factors.damp(0 * constants)
                step = factors.solve(target) - np.r_[theta[: -len(constants)], 0 * constants]
                promise = factors.reduced(target)[1] ** 2
                return Trial(theta, constants, norm(r) ** 2, factors, step, promise)
        return None

    def descend(self, constants: Array, known: Sequence[Trial] = ()) -> Trial | None:
        """The minimum below these constants, unless it is `known` or seems to be a poor one."""
        least = min((fit.cost for fit in known), default=np.inf)
        now = self.held(known[0].theta if known else self.result.theta, constants)
        for _ in range(STEPS):
            if now is None or now.cost - now.promise < AT_MINIMUM * self.allowed:
                break
            promising = now.promise - least <= PROMISING * (now.cost - least) + self.allowed
            if not (promising or self.is_poor) or any(self._leads_to(old, now) for old in known):
                return None
            # Where c would cross zero, take the step in 1/c, which is exact for a divisor.
            change = now.step[-len(constants) :]
            ratios = change / now.constants
            change = np.where(ratios < -1, change / (1 - ratios), change)
            for length in 0.5 ** np.arange(HALVINGS):
                new = self.held(now.theta + length * now.step, now.constants + length * change)
                if new and new.cost < now.cost:
                    break
            else:
                break
            now = new
        return now

    def _leads_to(self, minimum: Trial, now: Trial) -> bool:
        way = (now.constants - minimum.constants) / self.newton.typical
        left = way + now.step[-len(way) :] / self.newton.typical
        return bool(np.abs(left).max() < HOMEWARD * np.abs(way).max())
