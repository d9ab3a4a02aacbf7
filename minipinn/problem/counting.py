"""Count conditions: a term c·∂ⁿu/∂xⁿ needs n of them along x, as long as c does not vanish.

A solver can only see spurious solutions that its features resolve. Counting needs no solver.
"""

import numpy as np

from minipinn.kernels import tensor_product
from minipinn.problem.functions import evaluate
from minipinn.problem.problem import Problem
from minipinn.problem.terms import Term, coordinate, terms_of


def missing_condition(problem: Problem) -> str:
    """A message if a condition is surely missing. In a system, only time is counted."""
    region = problem._region
    conditions = [r for r in problem._residuals if r.kind != "equation"]
    if problem.data or any(r.level is not None for r in conditions):
        return ""
    firm = _firm_terms(problem)
    for l, name in enumerate(region.names):
        if region.periodic[l] or (name != "t" and (problem.fields[1:] or region.cuts)):
            continue
        pure = sorted((t for t in firm if t.orders[l] == sum(t.orders)), key=lambda t: t.orders[l])
        highest = {term.field: term for term in pure}.values()
        order = sum(term.orders[l] for term in highest if firm[term])
        given = sum(l in dict(r.at) for r in conditions)
        if given < order:
            return (
                f"The problem is under-determined: it is of order {order} in {name}, and has "
                f"{given} condition(s) at a fixed {name}. Add what is missing."
            )
    return ""


def _firm_terms(problem: Problem) -> dict[Term, bool]:
    """For each term, whether its coefficient is known and keeps away from zero.

    At a singular point, as in u″ + u′/r at r = 0, smoothness can replace a condition. Then no
    term is counted.
    """
    region = problem._region
    x = tensor_product([np.linspace(*ends, 9) for ends in problem.domain.values()])
    known = region.values(x) | {coordinate(n): np.float64(g or 1) for n, g in problem.infer.items()}
    firm = {}
    for formula in problem._equations:
        for term in terms_of(formula):
            slope = formula.diff(term)
            if terms_of(slope):
                firm[term] = False
                continue
            values = evaluate(slope, known, len(x))
            sizes = np.abs(values)
            if not sizes.max() <= 1e10 * (np.median(sizes) or sizes.max()) < np.inf:
                return {}
            firm[term] = bool((values * np.sign(values[0]) > 1e-10 * sizes.max()).all())
    return firm
