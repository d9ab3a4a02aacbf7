"""Find missing conditions by counting, before any solver runs.

A solver sees only the spurious solutions that its features can resolve. But a term c·∂ⁿu/∂xⁿ needs
n conditions along x as long as c does not vanish, and a Laplacian needs one on every edge.
"""

import numpy as np

from minipinn.kernels import tensor_product
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem.collocation import on_grid
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual


def missing_condition(equations: Equations) -> str:
    """A message if a condition is surely missing, and otherwise an empty string."""
    if equations.data or len(equations.formulas) != len(equations.fields):
        return ""
    region, orders = equations.region, _orders(equations)
    conditions = [r for r in equations.residuals if r.kind != "equation"]
    levels = [*region.cuts, *(r.level for r in conditions if r.level is not None)]
    for l, name in enumerate(region.names):
        if region.periodic[l] or any(level.has(coordinate(name)) for level in levels):
            continue
        if (given := sum(l in dict(r.at) for r in conditions)) < orders[l]:
            return (
                f"The problem is under-determined: it is of order {orders[l]} in {name}, and has "
                f"{given} condition(s) at a fixed {name}. Add what is missing."
            )
    space = [order for name, order in zip(region.names, orders, strict=True) if name != "t"]
    if len(space) > 1 and min(space) >= 2:
        edges = [
            (f"the edge of {text!r}", Residual("", "boundary", cut, level=cut))
            for text, cut in zip(region.cut_texts, region.cuts, strict=True)
            if not cut.has(coordinate("t"))
        ]
        for r in (r for r in conditions if r.part is not None and len(r.at) == 1):
            (l, value), face = r.at[0], Residual("", "boundary", r.formula, r.at)
            edges.append((f"part of the face {region.names[l]} = {value:g}", face))
        for name, edge in edges:
            if _is_bare(region, edge, conditions):
                return f"The problem is under-determined: {name} needs a condition."
    return ""


def _orders(equations: Equations) -> list[int]:
    """The order of the equations along each axis, counting only coefficients that never vanish.

    For a system it is the degree of the determinant: the best pairing of equations with fields.
    At a singular point, as in u″ + u′/r at r = 0, smoothness can replace a condition, so then
    nothing is counted.
    """
    from scipy.optimize import linear_sum_assignment

    region, count = equations.region, len(equations.fields)
    x = tensor_product(list(np.linspace(region.low, region.high, 9).T))
    known = region.values(x) | {
        coordinate(n): np.float64(g or 1) for n, g in equations.constants.items()
    }
    table = np.full((region.d, count, count), -1000)  # axis, equation, field; −1000 is "absent"
    for equation, formula in enumerate(equations.formulas):
        for term in sorted(terms_of(formula), key=lambda term: sum(term.orders)):
            slope = formula.diff(term)
            values = np.zeros(1) if terms_of(slope) else evaluate(slope, known, len(x))
            sizes = np.abs(values)
            if not sizes.max() <= 1e10 * (np.median(sizes) or sizes.max()) < np.inf:
                return [0] * region.d
            firm = (values * np.sign(values[0]) > 1e-10 * sizes.max()).all()
            entry = table[:, equation, equations.fields.index(term.field)]
            entry[:] = np.maximum(entry, 0)
            if np.count_nonzero(term.orders) == 1:
                entry[np.argmax(term.orders)] = firm * sum(term.orders)
    return [max(0, int(t[linear_sum_assignment(t, maximize=True)].sum())) for t in table]


def _is_bare(region: Domain, edge: Residual, conditions: list[Residual]) -> bool:
    """Is a good part of this edge of the region without any condition?"""
    x = on_grid(region, region.axes([41 if region.d < 3 else 13] * region.d))(edge).x
    bare = np.ones(len(x), dtype=bool)
    for r in conditions:
        if r.level is not None or (len(r.at) == 1 and region.names[r.at[0][0]] != "t"):
            bare &= ~r.covers(region, x)
    return bare.sum() > (0.02 if edge.at else 0.2) * len(x) + 4
