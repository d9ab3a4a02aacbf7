"""Joining time windows: the end of one is the initial condition of the next."""

from functools import partial

import sympy

from minipinn.fourier.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.terms import Term
from minipinn.problem.collocation import Block, Model
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual
from minipinn.solver.plans import highest_orders

HANDED = sympy.Symbol("value handed over", real=True)


def residuals(problem: Problem, before: Model, t: int, time: float) -> list[Residual]:
    """The residuals of a window that starts at `time`, on axis t.

    Each field, and its time derivatives below its order, must start where `before` ended.
    """
    names, at = problem.equations.region.names, ((t, time),)

    def value(field: int, orders: tuple[int, ...], x: Array) -> Array:
        return before.apply(field, Operators.derivatives(orders), Points(x))[0]

    result = [r for r in problem.equations.residuals if t not in dict(r.at)]
    for field, name in enumerate(problem.fields):
        text = f"{name} continuing at {names[t]} = {time:g}"
        for order in range(highest_orders(problem, t)[field]):
            orders = tuple(order * (l == t) for l in range(len(names)))
            formula = Term(name, names, orders, at) - HANDED
            given = {HANDED: partial(value, field, orders)}
            result.append(Residual(text, "initial", formula, at, given=given))
    return result


def inherited(block: Block, drift: Series) -> Array | float:
    """The error in the values that a block was handed, if `drift` is the last window's error."""
    if HANDED not in block.residual.given:
        return 0.0
    return drift.apply(block.probes[0].field, block.probes[0].operators, block.points)[0]
