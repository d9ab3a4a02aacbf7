"""Find missing conditions by counting, before any solver runs.

A solver sees only the spurious solutions that its features can resolve. But a term c·∂ⁿu/∂xⁿ needs
n conditions along x as long as c does not vanish, and a Laplacian needs one on every edge.
"""

import numpy as np
import sympy

from minipinn.kernels import tensor_product
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem.collocation import on_grid
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual


def missing_condition(problem: Problem) -> str:
    """A message if a condition is surely missing, and otherwise an empty string."""
    if problem.data or len(problem.equations.formulas) != len(problem.fields):
        return ""
    region, orders = problem.equations.region, _orders(problem)
    conditions = [r for r in problem.equations.residuals if r.kind != "equation"]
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
        for text, cut in zip(problem.where, region.cuts, strict=True):
            if not cut.has(coordinate("t")) and _is_bare(problem, cut, conditions):
                return f"The problem is under-determined: the edge of {text!r} needs a condition."
    return ""


def _orders(problem: Problem) -> list[int]:
    """The order of the equations along each axis, counting only coefficients that never vanish.

    For a system it is the degree of the determinant: the best pairing of equations with fields.
    At a singular point, as in u″ + u′/r at r = 0, smoothness can replace a condition, so then
    nothing is counted.
    """
    from scipy.optimize import linear_sum_assignment

    region, count = problem.equations.region, len(problem.fields)
    x = tensor_product([np.linspace(*ends, 9) for ends in problem.domain.values()])
    known = region.values(x) | {coordinate(n): np.float64(g or 1) for n, g in problem.infer.items()}
    table = np.full((region.d, count, count), -1000)  # axis, equation, field; −1000 is "absent"
    for equation, formula in enumerate(problem.equations.formulas):
        for term in sorted(terms_of(formula), key=lambda term: sum(term.orders)):
            slope = formula.diff(term)
            values = np.zeros(1) if terms_of(slope) else evaluate(slope, known, len(x))
            sizes = np.abs(values)
            if not sizes.max() <= 1e10 * (np.median(sizes) or sizes.max()) < np.inf:
                return [0] * region.d
            firm = (values * np.sign(values[0]) > 1e-10 * sizes.max()).all()
            entry = table[:, equation, problem.fields.index(term.field)]
            entry[:] = np.maximum(entry, 0)
            if np.count_nonzero(term.orders) == 1:
                entry[np.argmax(term.orders)] = firm * sum(term.orders)
    return [max(0, int(t[linear_sum_assignment(t, maximize=True)].sum())) for t in table]


def _is_bare(problem: Problem, cut: sympy.Expr, conditions: list[Residual]) -> bool:
    """Is a good part of the region's edge along `cut` without any condition?"""
    region = problem.equations.region
    axes = region.axes([41 if region.d < 3 else 13] * region.d)
    x = on_grid(region, axes)(Residual("", "boundary", cut, level=cut)).x
    bare = np.ones(len(x), dtype=bool)
    for r in conditions:
        if r.level is not None:
            size = np.nanmedian(np.abs(region.evaluate(r.level, tensor_product(axes))))
            bare &= np.abs(region.evaluate(r.level, x)) > 1e-6 * size
        elif len(r.at) == 1 and region.names[r.at[0][0]] != "t":
            bare &= ~np.isclose(x[:, r.at[0][0]], r.at[0][1], rtol=1e-9, atol=0)
    return bare.sum() > 0.2 * len(x) + 4
