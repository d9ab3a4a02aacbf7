"""The lines along which a hyperbolic equation carries a kink, in one space dimension.

A wave f(x − ct) satisfies the highest-order part of the equation if its symbol vanishes at
(−c, 1). Where every such speed c is real, a kink in the data is not smoothed out. It travels along
the characteristics x − ct = constant, and is reflected at the ends.
"""

import numpy as np
import sympy

from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem import switches
from minipinn.problem.equations import Equations

MOST_SEEDS = 8  # with more kinks than this, the lines would cut the region into too many pieces


def speeds(equations: Equations) -> list[float]:
    """The speeds of one hyperbolic equation of order one or two in (t, x), if they are constant."""
    region, (equation, *others) = equations.region, equations.formulas
    if others or region.d != 2 or "t" not in region.names or region.cuts or equations.contacts:
        return []
    t, terms = region.names.index("t"), terms_of(equation)
    order = max(sum(term.orders) for term in terms)
    slopes = {term: equation.diff(term) for term in terms if sum(term.orders) == order}
    if order not in (1, 2) or not all(slope.is_number for slope in slopes.values()):
        return []
    if any(r.divergence_form is not None for r in equations.residuals) or len(equations.fields) > 1:
        return []
    polynomial = np.zeros(order + 1)  # in −c, from the highest power down
    for term, slope in slopes.items():
        polynomial[order - term.orders[t]] += float(slope)
    roots = np.roots(polynomial)
    distinct = len(np.unique(roots)) == order
    return (-roots).tolist() if distinct and np.isrealobj(roots) and roots.all() else []


def curves(equations: Equations) -> list[sympy.Expr]:
    """Level functions of the characteristics from each kink in the conditions, and each corner."""
    if not (found := speeds(equations)):
        return []
    region = equations.region
    t = region.names.index("t")
    (start, _), (low, high), wraps = region.box[:, t], region.box[:, 1 - t], region.periodic[1 - t]
    seeds = {(start, low), (start, high)}  # as (t, x)
    for residual in (r for r in equations.residuals if len(r.at) == 1):
        (fixed, value), levels = residual.at[0], switches.levels(residual.formula, region)
        for _, kink in switches.inner(switches.surfaces(levels, region)[0], region):
            seeds.add((value, kink) if fixed == t else (kink, value))
    if len(seeds) > MOST_SEEDS:
        return []

    # A reflection is the wave from a mirror image. Such images repeat with twice the length, and
    # so do those of a periodic axis.
    reflects = not wraps and len(found) == 2 and bool(np.isclose(*np.abs(found)))
    period = 2 * (high - low) if wraps or reflects else None
    if period:
        seeds |= {(when, x + high - low if wraps else 2 * low - x) for when, x in seeds}
    time, x = coordinate("t"), coordinate(region.names[1 - t])
    lines = {}
    for c in found:
        for when, where in sorted(seeds):
            offset = where - c * when
            if period is None:
                lines[c, round(offset / (high - low), 9)] = x - c * time - offset
            else:
                phase = round(offset / period, 9) % 1
                lines[c, round(phase, 9)] = sympy.sin(np.pi * (x - c * time - offset) / period)
    return list(lines.values())


def crossing_time(equations: Equations) -> float:
    """In a window no longer than this, the signs of the `curves` tell all their pieces apart."""
    region = equations.region
    return float(region.lengths[1 - region.names.index("t")] / np.abs(speeds(equations)).max())
