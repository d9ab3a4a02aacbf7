"""A problem as LaTeX, with its parameters shown by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.functions import AsReal, PythonFunction
from minipinn.notation.geometry.vectors import UnitVector
from minipinn.notation.jumps import jumps
from minipinn.notation.parser import Parser, Statement, parse
from minipinn.notation.scope import Scope
from minipinn.notation.terms import (
    Between,
    Elsewhere,
    Flux,
    Moved,
    coordinate,
    elsewhere_in,
    is_law,
)

PARTS = {"real": "Re", "imag": "Im", "conj": "conj"}  # as they are printed


class _Partial(sympy.Function):
    """∂/∂x of a formula in brackets."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        formula, x = map(printer._print, self.args)
        text = rf"\frac{{\partial}}{{\partial {x}}}\left({formula}\right)"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"


class _Modulus(sympy.Function):
    """|z|, which SymPy would drop from abs(h)^2, since to it every field is real."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.sign(self.args[0])

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return printer._print_Abs(self, exp)


@dataclass
class _ByName(Scope):
    """A scope whose parameters are bare names. A derivative still knows which of them jump.

    Its fields are not split into real and imaginary parts.
    """

    meanings: dict[sympy.Expr, sympy.Expr] = field(default_factory=dict)

    def call(self, name: str, arguments: Sequence[sympy.Expr]) -> sympy.Expr:
        if name in PARTS or name == "jump":
            return sympy.Function(PARTS.get(name, name), real=True)(*arguments)
        if name == "abs" and not arguments[0].has(UnitVector):
            return _Modulus(*arguments)
        return super().call(name, arguments)

    def delta(self, s: sympy.Expr, order: int = 0) -> sympy.Expr:
        return sympy.Function("delta" + "'" * order, real=True)(s)

    def moved(self, formula: sympy.Expr, to: Mapping[int, sympy.Expr]) -> sympy.Expr:
        if all(place.xreplace(self.meanings).is_number for place in to.values()):
            raise ProblemError("A face is shown by its number.")
        return super().moved(formula, to)

    def crosses_a_jump(self, formula: sympy.Expr, axis: int) -> bool:
        return bool(list(jumps(formula.xreplace(self.meanings), coordinate(self.names[axis]))))


def latex(formula: sympy.Basic, names: tuple[str, ...] = ()) -> str:
    """As sympy.latex, with decimals cut to six digits and Python functions shown by name."""
    while symbols := elsewhere_in(formula):
        formula = formula.xreplace({symbol: _written_out(symbol) for symbol in symbols})
    changes = {x: sympy.Float(x, 6) for x in formula.atoms(sympy.Float)}
    changes |= {f: sympy.Function(f.label)(*f.args) for f in formula.atoms(PythonFunction)}
    with sympy.evaluate(False):
        formula = formula.xreplace(changes).replace(AsReal, lambda inner: inner)
        formula = formula.replace(Flux, lambda F, axis: _Partial(F, coordinate(names[axis])))
    return sympy.latex(formula)


def _written_out(symbol: Elsewhere) -> sympy.Expr:
    if isinstance(symbol, Between):
        return sympy.Integral(symbol.integrand, (symbol.dummy, *symbol.formulas))
    if isinstance(symbol, Moved):
        places = ", ".join(
            latex(f) if f.has(x) or len(symbol.names) == 1 else f"{latex(x)}{{=}}{latex(f)}"
            for x, f in symbol.changes.items()
        )
        return sympy.Symbol(f"{{{latex(symbol.integrand, symbol.names)}}}({places})")
    return sympy.Integral(symbol.integrand, *(coordinate(symbol.names[l]) for l in symbol.axes))


def describe(keywords: Mapping[str, Any], scope: Scope) -> str:
    """The equations, the conditions, the region and the parameters, one to a row."""
    named = {name: _by_name(name, scope) for name in keywords["parameters"]}
    meanings = {symbol: scope.values[name] for name, symbol in named.items()}
    symbolic = _ByName(scope.box, scope.fields, scope.values | named, varied=scope.varied)
    symbolic.coordinates, symbolic.absent = scope.coordinates, scope.absent
    symbolic.meanings, symbolic.imaginary = meanings, coordinate("i")
    rows = []
    for text in [*keywords["equation"], *keywords["conditions"]]:
        try:
            statement = parse(Parser.statement, text, symbolic)
        except ProblemError:  # a parameter stands where a number must, as in u(x=L)
            statement = parse(Parser.statement, text, replace(symbolic, values=scope.values))
        rows.append(_row(statement, scope.names))

    region = [
        rf"{latex(coordinate(name))} \in [{low:g}, {high:g}]"
        + (r" \text{ (periodic)}" if name in scope.periodic else "")
        + (r" \text{ (varied)}" if name in scope.varied else "")
        for name, (low, high) in scope.box.items()
    ]
    region += [latex(parse(Parser.test, text, scope)) for text in keywords["where"]]
    values = [
        f"{latex(coordinate(name))} = {latex(scope.values[name], scope.names)}"
        for name, value in keywords["parameters"].items()
        if not callable(value)
    ]
    rows += ["&" + r",\quad ".join(parts) for parts in (region, values) if parts]
    return r"$$\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}$$"


def _row(statement: Statement, names: tuple[str, ...]) -> str:
    first, *others = (latex(side, names) for side in statement.sides)
    row = f"{first} &= {' = '.join(others)}"
    if isinstance(statement.on, str):
        row += rf" \quad \text{{on }} \text{{the {statement.on}}}"
    elif statement.on:
        row += rf" \quad \text{{on }} {' = '.join(map(latex, statement.on))}"
    if statement.part is not None:
        row += rf" \text{{ and }} {latex(statement.part)}"
    return row


def _by_name(name: str, scope: Scope) -> sympy.Expr:
    """A constant as a symbol, and any other scalar as a function of the coordinates."""
    if scope.values[name].has(UnitVector) or is_law(scope.values[name]):
        return scope.values[name]
    if not scope.values[name].free_symbols:
        return coordinate(name)
    return sympy.Function(name)(*map(coordinate, scope.arguments(scope.values[name]) or scope.box))
