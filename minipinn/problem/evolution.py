"""Notice a coordinate that is named t but is no time, as in Poisson's equation on (s, t).

`boundary`, `laplacian`, `grad` and `div` leave out t, so such a problem is not the one meant.
"""

import warnings

import numpy as np
import sympy

from minipinn.notation.functions import PythonFunction, evaluate
from minipinn.notation.terms import terms_of
from minipinn.problem.equations import Equations


def warn_if_t_is_no_time(equations: Equations) -> None:
    region = equations.region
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
