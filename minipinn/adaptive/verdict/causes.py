"""Why a check has failed. The text of the problem rules causes in or out, so that one is named.

A linear problem, for example, has no use for a guess, and cannot form a shock.
"""

import numpy as np
import sympy

from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.verdict.faults import Fault, all_linear, weakest
from minipinn.analysis.accuracy import field_sizes
from minipinn.analysis.counting import floating, surplus
from minipinn.notation.terms import terms_of
from minipinn.problem.equations import Equations
from minipinn.solution.status import Status

UNRESOLVED = "The solution probably changes there faster than the patches can follow."
NEEDS_A_GUESS = (
    "The problem is nonlinear, and Gauss-Newton is probably lost between several solutions. Pass a "
    "guess= with the shape that you expect."
)
AT_ZERO = (
    "A field seems to reach zero inside a fractional power or a logarithm. If it should stop "
    "there, as the level h of a tank does, write max(h, 0) inside the power."
)
GROWN = 100  # a field that ends at this many times its usual size is blowing up
RESONANT = 1e6  # a condition number above this, with a residual that stays, means a resonance


def contradiction(run: Adaptation, symptom: str, singular: bool | None = None) -> Fault | None:
    """A fault, if there is a reason why no function should fit. A large residual is not one.

    Whether the problem is `singular` is by default judged from its condition number.
    """
    equations = run.equations
    if singular is None:
        singular = max(window.estimate.condition for window in run.windows) > RESONANT
    if text := surplus(equations):
        cause = f"{text}. Remove one"
    elif loose := floating(equations):
        cause = "only derivatives of {} are given{}, so the fluxes must balance the source"
        cause = cause.format(*loose)
    elif singular and run.march is None and all_linear(equations):
        cause = "this is a resonance, where the problem has a solution without its sources"
    else:
        return None
    claim = "The equation and the conditions may contradict each other"
    return Fault(Status.CONTRADICTORY, f"{symptom} {claim}: {cause}.")


def of_stop(run: Adaptation) -> str:
    """Why a march cannot pass a certain time."""
    equations, last = run.equations, run.windows[-1]
    sizes = np.array([field_sizes(window.magnitudes) for window in run.windows])
    growth = sizes[-1] / sizes[np.searchsorted(np.cumsum(run.shares), 0.5)]  # since half-time
    if growth.max() > GROWN:
        name = equations.fields[growth.argmax()]
        return f"{name} seems to blow up there: end the interval earlier."
    if has_root(equations) and growth.min() < 1:
        return AT_ZERO
    if all_linear(equations):
        return UNRESOLVED
    if equations.region.d > 1:
        return f"A shock seems to form near {equations.region.name(last.worst[1])}: add viscosity."
    return "A derivative seems to become infinite there: end the interval earlier."


def of_freedom(run: Adaptation, worst: Result) -> str:
    """Why very different functions fit equally well."""
    equations = run.equations
    if loose := floating(equations):
        return "Only derivatives of {} are given{}, so give its value at one point.".format(*loose)
    if cause := _magnifier(run):
        return cause
    if equations.data:
        return "Add a condition, or data where there is none."
    if len(equations.formulas) < len(equations.fields):
        return "There are fewer equations than fields."
    return f"They differ most near {weakest(worst)}: add a condition there."


def of_growth(run: Adaptation) -> str:
    """Why a small residual causes a large error."""
    if cause := _magnifier(run):
        return cause
    if run.march is None:
        return f"The problem is nearly singular, most so near {weakest(run.windows[0])}."
    return _unstable(run.equations)


def _magnifier(run: Adaptation) -> str:
    """A growth that no condition holds back, or a field that is computed from the others."""
    equations, each = run.equations, run.each_field
    if np.sum(run.windows[0].estimate.growth) > run.policy.e_folds:
        return _unstable(equations)
    name = equations.fields[np.argmax(each.relative)]
    derived = not any(equations.order(name, l) for l in range(equations.region.d))
    stable = run.march is not None and all(w.estimate.rate <= 0 for w in run.windows)
    if len(equations.fields) > 1 and (derived or stable):
        return (
            f"{name} magnifies the rounding in the other fields, as a large factor or a small "
            f"difference does. Write an equation for {name} itself, or shorten the interval."
        )
    return ""


def _unstable(equations: Equations) -> str:
    kind = "unstable" if all_linear(equations) else "unstable or chaotic"
    return f"Small errors grow along the way, since the solution is {kind}. Shorten the interval."


def has_root(equations: Equations) -> bool:
    """Is a field inside a fractional power or a logarithm?"""
    parts = [p for r in equations.residuals for p in r.formula.atoms(sympy.Pow, sympy.log)]
    return any(terms_of(p.args[0]) and not (p.is_Pow and (p.exp % 1).is_zero) for p in parts)
