"""From a residual's formula to operators for the kernels, and the slopes for the chain rule.

This is the symbolic work for a block. It does not depend on the points, so it is done once.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.kernels import Operators
from minipinn.notation.terms import (
    Place,
    Term,
    UnknownFunction,
    coordinate,
    elsewhere_in,
    is_law,
    is_linear,
    terms_of,
    without_deltas,
)


class Compiled(NamedTuple):
    formula: sympy.Expr  # R, in the probes' outputs
    linear: bool
    partials: dict[
        sympy.Symbol, sympy.Expr
    ]  # ∂R by each output, constant and function such as k(u)
    calls: list[tuple[str, Place, Operators, list[sympy.Symbol]]]  # one for each probe
    inferred: dict[sympy.Symbol, Any]  # a symbol for each UnknownFunction, and None for a constant


@functools.lru_cache(maxsize=256)
def compile_formula(formula: sympy.Expr, constants: tuple[str, ...], merge: bool) -> Compiled:
    """With `merge`, terms with constant coefficients become one operator.

    Then u_tt − u_xx costs one pass through a kernel rather than two.
    """
    linear, calls = is_linear(formula), []
    laws = sorted(filter(is_law, formula.atoms(UnknownFunction)), key=str)  # they vary with a field
    others = formula.atoms(UnknownFunction) - set(laws)
    symbols = {call: sympy.Symbol(str(call), real=True) for call in others}
    inferred = dict.fromkeys(map(coordinate, constants))
    inferred |= {symbols[call]: call for call in sorted(symbols, key=str)}
    formula = formula.xreplace(symbols)
    groups: dict[tuple[str, Place], list[Term]] = {}
    for term in terms_of(formula):
        groups.setdefault((term.field, term.at), []).append(term)
    for (field, at), terms in groups.items():
        formula, operators, outputs = _operators(formula, terms, merge)
        calls.append((field, at, operators, outputs))
    unknowns = [*(o for *_, outputs in calls for o in outputs), *inferred, *elsewhere_in(formula)]
    partials = {name: _slope(formula, name) for name in unknowns}
    for call in laws:
        k = sympy.Dummy(real=True)
        partials[call] = _slope(formula.xreplace({call: k}), k).xreplace({k: call})
    return Compiled(formula, linear, partials, calls, inferred)


def _operators(
    formula: sympy.Expr, terms: list[Term], merge: bool
) -> tuple[sympy.Expr, Operators, list[sympy.Symbol]]:
    """The operators for the terms of one field, their outputs, and `formula` in those outputs."""
    slopes = {term: formula.diff(term) for term in terms}
    switches = formula.atoms(sympy.Rel)  # in where(u < 0, …), u matters though its slope is zero
    linear = [
        t for t in terms if merge and slopes[t].is_number and not any(s.has(t) for s in switches)
    ]
    outputs = [term for term in terms if term not in linear]
    weights = [[float(term == output) for term in terms] for output in outputs]
    if linear:
        outputs.append(sympy.Symbol(f"linear {terms[0].name}", real=True))
        weights.append([float(slopes[term]) if term in linear else 0.0 for term in terms])
        formula = formula.xreplace(dict.fromkeys(linear, sympy.S.Zero)) + outputs[-1]
    orders = np.array([term.orders for term in terms], dtype=np.intc)
    return formula, Operators(orders, np.array(weights)), outputs


def _slope(formula: sympy.Expr, unknown: sympy.Symbol) -> sympy.Expr:
    """∂R/∂unknown. A step such as sign(u) counts as flat.

    So does a power such as max(u, 0)^½ where its base is held at zero. The chain rule alone would
    give ∞·0 there.
    """

    def is_clipped_power(part: sympy.Basic) -> bool:
        if not part.is_Pow or part.exp.is_Integer or not part.has(unknown):
            return False
        return part.base.has(sympy.Max, sympy.Min, sympy.Piecewise, sympy.Abs)

    def by_cases(power: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((0, sympy.Eq(power.base, 0)), (power, True))

    return without_deltas(formula.replace(is_clipped_power, by_cases).diff(unknown))
