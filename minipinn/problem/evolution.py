"""Notice a coordinate that is named t but is no time, or that is a time under another name.

`boundary`, `laplacian`, `grad` and `div` leave out t alone, so such a problem is not the one meant.
"""

import re
import warnings
from collections.abc import Iterator

import numpy as np
import sympy

from minipinn.notation.functions import PythonFunction, evaluate
from minipinn.notation.terms import integrals_of, terms_of
from minipinn.problem.equations import Equations

TIME_NAME = re.compile(r"(t|tau|τ|time)(\d|_\w+)?", re.IGNORECASE)
SPATIAL_OPERATOR = re.compile(r"\b(laplacian|grad|div)\s*\(|∇")


def time_taken_for_space(equations: Equations) -> Iterator[str]:
    """Object to a time of another name, if a word that means "all of space" has taken it in."""
    region, residuals = equations.region, equations.residuals
    for l in _named_like_time(equations):
        name = region.names[l]
        in_operator = any(SPATIAL_OPERATOR.search(r.text) for r in residuals)
        in_boundary = any(r.on_boundary and l in dict(r.at) for r in residuals)
        in_integral = any(
            l in integral.axes and not re.search(rf",\s*{name}\b", r.text)
            for r in residuals
            for integral in integrals_of(r.formula)
        )
        taken_in = in_operator or in_boundary or in_integral
        if (in_operator and name.lower() == "time") or (taken_in and _evolves(equations, l)):
            yield (
                f"The coordinate {name!r} acts as a time, but only one named t is taken for time. "
                f"So boundary, rest, laplacian, grad, div and integral count {name!r} as a "
                "direction in space. Rename it to t; or, if it is such a direction, to y or z."
            )


def _named_like_time(equations: Equations) -> list[int]:
    """The axes with a name such as time or tau, if there is no t and there are other axes."""
    region = equations.region
    if "t" in region.names or len(region.space) < 2:
        return []
    return [l for l in region.space if TIME_NAME.fullmatch(region.names[l])]


def _evolves(equations: Equations, l: int) -> bool:
    """Do conditions fix the start of this axis and not its end, as for a time?"""
    region = equations.region
    conditions = [r for r in equations.residuals if r.kind == "boundary" and not r.on_boundary]
    fixed = [term for r in conditions for term in terms_of(r.formula) if l in dict(term.at)]
    if {dict(term.at)[l] for term in fixed} != {region.low[l]}:
        return False
    has_rate = any(term.orders[l] == 1 for f in equations.formulas for term in terms_of(f))
    has_value_and_velocity = {term.orders[l] for term in fixed} >= {0, 1}
    elliptic = any(_is_elliptic(formula, l, equations) for formula in equations.formulas)
    return has_rate or has_value_and_velocity or not elliptic


def warn_if_t_is_no_time(equations: Equations) -> None:
    """Warn if t does not act as a time, or if another coordinate does in its place."""
    region = equations.region
    for l in (l for l in _named_like_time(equations) if _evolves(equations, l)):
        warnings.warn(
            f"The coordinate {region.names[l]!r} acts as a time, but only one named t is taken for "
            "time. Rename it to t, so that solve can step through it and check for growth. As a "
            "direction in space it can take much longer.",
            stacklevel=3,
        )
    if "t" not in region.names or not region.space:
        return
    t = region.names.index("t")
    conditions = [r for r in equations.residuals if r.kind in ("initial", "boundary")]
    on_boundary = not region.periodic[t] and any(r.on_boundary for r in conditions)
    times = {x for r in conditions for term in terms_of(r.formula) for l, x in term.at if l == t}
    if not any(equations.order(field, t) for field in equations.fields):
        reason = "no equation has a derivative by t" if on_boundary or times else ""
    else:
        lacks_an_end = on_boundary and not {region.low[t], region.high[t]} <= times
        elliptic = lacks_an_end and any(_is_elliptic(f, t, equations) for f in equations.formulas)
        reason = "an equation is elliptic in t, as Poisson's is" if elliptic else ""
    if reason:
        warnings.warn(
            f"The coordinate t is taken for time, but {reason}. 'on boundary' and 'on rest' set "
            f"no condition at t = {region.low[t]:g} or t = {region.high[t]:g}, and laplacian, grad "
            "and div leave t out. If t is a direction in space, give it another name.",
            stacklevel=3,
        )


def _is_elliptic(formula: sympy.Expr, t: int, equations: Equations) -> bool:
    """Do a field's highest derivatives by t and by some x share an even order, and a sign?

    So u_tt + u_xx is elliptic, and u_tt − u_xx and u_tt + u_xxxx are not.
    """
    for field in equations.fields:
        highest = {  # by axis; a later term replaces an earlier one
            int(np.argmax(term.orders)): term
            for term in sorted(terms_of(formula), key=lambda term: sum(term.orders))
            if term.field == field and np.count_nonzero(term.orders) == 1
        }
        in_time = highest.pop(t, None)
        if in_time is None or sum(in_time.orders) % 2:
            continue
        for in_space in highest.values():
            product = formula.diff(in_time) * formula.diff(in_space)
            if sum(in_space.orders) == sum(in_time.orders) and _typical(product, equations) > 0:
                return True
    return False


def _typical(coefficient: sympy.Expr, equations: Equations) -> float:
    """Its value at the middle of the box, with 1 for each unknown and each Python function."""
    region = equations.region
    ones = dict.fromkeys(coefficient.atoms(PythonFunction, sympy.DiracDelta), sympy.S.One)
    values = dict.fromkeys(coefficient.free_symbols, np.ones(1))
    values |= region.values((region.low + region.high)[None] / 2)
    return float(evaluate(coefficient.xreplace(ones), values, 1)[0])
