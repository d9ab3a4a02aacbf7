"""A problem as LaTeX, with its parameters shown by name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.functions import AsReal, PythonFunction
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope
from minipinn.notation.terms import coordinate


def latex(formula: sympy.Basic) -> str:
    """As sympy.latex, with decimals cut to six digits and Python functions shown by name."""
    changes = {x: sympy.Float(x, 6) for x in formula.atoms(sympy.Float)}
    changes |= {f: sympy.Function(f.label)(*f.args) for f in formula.atoms(PythonFunction)}
    with sympy.evaluate(False):
        formula = formula.xreplace(changes).replace(AsReal, lambda inner: inner)
    return sympy.latex(formula)


def describe(keywords: Mapping[str, Any], scope: Scope) -> str:
    """The equations, the conditions, the region and the parameters, one to a row."""
    named = {name: _by_name(name, scope) for name in keywords["parameters"]}
    symbolic = replace(scope, values=scope.values | named)
    rows = []
    for text in keywords["equation"] + keywords["conditions"]:
        try:
            sides, on = parse(Parser.statement, text, symbolic)
        except ProblemError:  # a parameter stands where a number must, as in u(x=L)
            sides, on = parse(Parser.statement, text, scope)
        row = " &= ".join([latex(sides[0]), " = ".join(map(latex, sides[1:]))])
        if on:
            place = r"\text{the boundary}" if isinstance(on, str) else " = ".join(map(latex, on))
            row += rf" \quad \text{{on }} {place}"
        rows.append(row)

    region = [
        rf"{latex(coordinate(name))} \in [{low:g}, {high:g}]"
        + (r" \text{ (periodic)}" if name in keywords["periodic"] else "")
        for name, (low, high) in scope.box.items()
    ]
    region += [latex(parse(Parser.test, text, scope)) for text in keywords["where"]]
    values = [
        f"{latex(coordinate(name))} = {latex(scope.values[name])}"
        for name, value in keywords["parameters"].items()
        if not callable(value)
    ]
    rows += ["&" + r",\quad ".join(parts) for parts in (region, values) if parts]
    return r"$$\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}$$"


def _by_name(name: str, scope: Scope) -> sympy.Expr:
    """A constant as a symbol, and anything else as a function of the coordinates."""
    if scope.values[name].is_number:
        return coordinate(name)
    return sympy.Function(name)(*map(coordinate, scope.box))
