"""The functions that a formula may use, and how a formula becomes numbers.

A formula is evaluated by walking its SymPy tree. No text is ever executed.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.special
import sympy

from minipinn.checks import ProblemError

Values = Mapping[sympy.Symbol, Any]  # numbers, or arrays of one shape
Bound = Callable[[Any], Any]  # a formula, as a function of the Values that it still needs


def _folded(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *arguments: functools.reduce(function, arguments)


class AsReal(sympy.Function):
    """Its argument, with the promise that it is real.

    SymPy allows that sqrt(x) or log(x) may be complex. Inside another function it would split
    them into real and imaginary parts, at a cost that grows exponentially with the nesting.
    """

    is_real = True

    @classmethod
    def eval(cls, formula: sympy.Basic) -> sympy.Basic | None:
        plain = not isinstance(formula, sympy.Expr) or formula.is_number or formula.is_real
        return formula if plain else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.One


class Floor(sympy.Function):
    """The largest whole number not above its argument. It is flat between its jumps."""

    is_real = True

    @classmethod
    def eval(cls, formula: sympy.Expr) -> sympy.Expr | None:
        value = real_value(formula) if formula.is_number else math.nan
        return sympy.Integer(math.floor(value)) if math.isfinite(value) else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return printer._print_floor(self, exp)


def _mod(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    """mod(a, b) = a − b·⌊a/b⌋, which has the sign of b."""
    if b.is_zero:
        raise ProblemError("The second argument of mod is its period, which cannot be zero.")
    return a - b * Floor(a / b)


def _besselj(order: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    if not (order.is_number and abs(order) <= 100):
        raise ProblemError("The first argument of besselj is its order, from -100 to 100.")
    return sympy.besselj(order, x)


_SAME_NAME = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "log", "sign")
_INVERSES = {f"a{name}": f"arc{name}" for name in (*_SAME_NAME[:6], "tan2")}

# name -> (how to build it, how many arguments it takes)
FUNCTIONS: dict[str, tuple[Callable[..., sympy.Expr], int]] = {
    **{name: (getattr(sympy, name), 1) for name in (*_SAME_NAME, "sqrt", "erf", "erfc")},
    **{
        name: (getattr(sympy, short), 2 if short == "atan2" else 1)
        for short, long in _INVERSES.items()
        for name in (short, long)
    },
    "abs": (sympy.Abs, 1),
    "ln": (sympy.log, 1),
    "log10": (lambda x: sympy.log(x, 10), 1),
    "sec": (lambda x: 1 / sympy.cos(x), 1),
    "csc": (lambda x: 1 / sympy.sin(x), 1),
    "cot": (sympy.cot, 1),
    "sech": (lambda x: 1 / sympy.cosh(x), 1),
    "csch": (lambda x: 1 / sympy.sinh(x), 1),
    "coth": (sympy.coth, 1),
    "besselj": (_besselj, 2),
    "min": (lambda x, y: sympy.Min(x, y, evaluate=(x - y).is_number), 2),
    "max": (lambda x, y: sympy.Max(x, y, evaluate=(x - y).is_number), 2),
    "where": (lambda test, yes, no: sympy.Piecewise((yes, test), (no, True)), 3),
    "heaviside": (lambda s: sympy.Piecewise((1, s >= 0), (0, True)), 1),
    "floor": (Floor, 1),
    "mod": (_mod, 2),
}


def operations(xp: Any, special: Any) -> dict[type, Callable[..., Any]]:
    """How each node of a SymPy tree is computed, by NumPy and SciPy or by their like in JAX.

    These are all that the functions above, and their derivatives, can turn into.
    """
    return {
        **{getattr(sympy, name): getattr(xp, name) for name in _SAME_NAME},
        **{getattr(sympy, short): getattr(xp, long) for short, long in _INVERSES.items()},
        sympy.Add: _folded(operator.add),
        sympy.Mul: _folded(operator.mul),
        sympy.Pow: operator.pow,
        AsReal: xp.real,
        Floor: xp.floor,
        sympy.Abs: xp.abs,
        sympy.re: xp.real,
        sympy.im: xp.imag,
        sympy.arg: xp.angle,
        sympy.cot: lambda x: 1 / xp.tan(x),
        sympy.coth: lambda x: 1 / xp.tanh(x),
        sympy.erf: special.erf,
        sympy.erfc: special.erfc,
        sympy.Min: _folded(xp.minimum),
        sympy.Max: _folded(xp.maximum),
        sympy.Heaviside: xp.heaviside,
        sympy.Piecewise: lambda *cases: xp.select(
            [c[1] for c in cases], [c[0] for c in cases], np.nan
        ),
        sympy.functions.elementary.piecewise.ExprCondPair: lambda value, test: (value, test),
        sympy.ITE: xp.where,
        sympy.And: _folded(xp.logical_and),
        sympy.Or: _folded(xp.logical_or),
        sympy.Not: xp.logical_not,
        sympy.Lt: xp.less,
        sympy.Le: xp.less_equal,
        sympy.Gt: xp.greater,
        sympy.Ge: xp.greater_equal,
        sympy.Eq: xp.equal,
        sympy.Ne: xp.not_equal,
    }


NUMPY = operations(np, scipy.special) | {sympy.besselj: scipy.special.jv}


def _constant(_: sympy.Basic, value: Any) -> Bound:
    return lambda _: value


def bind(
    formula: sympy.Basic,
    known: Values,
    table: Mapping[type, Callable[..., Any]] = NUMPY,
    keep: Callable[[sympy.Basic, Any], Bound] = _constant,
) -> Bound:
    """`formula` as a function of its other symbols. This is partial evaluation.

    Each largest part that needs only `known` is computed now, by NumPy; `keep(part, value)` gives
    the function that stands for it. The rest is computed at each call, by `table`'s operations.
    """

    def walk(node: sympy.Basic) -> tuple[bool, Any]:
        """(True, its value) if the node is known, and otherwise (False, its function)."""
        if node.is_Symbol and not node.free_symbols:  # the imaginary unit
            return True, node.value
        if node.is_Symbol:
            return (True, known[node]) if node in known else (False, operator.itemgetter(node))
        if node.is_Atom:
            return True, np.bool_(node) if node.is_Boolean else np.float64(real_value(node))
        operation = _numpy_operation(node)
        parts = [walk(argument) for argument in node.args]
        if all(is_known for is_known, _ in parts):
            return True, operation(*[value for _, value in parts])
        later = getattr(node, "numeric", None) or table[node.func]
        inner = [*map(function_of, node.args, parts)]
        return False, lambda values: later(*[function(values) for function in inner])

    def function_of(node: sympy.Basic, walked: tuple[bool, Any]) -> Bound:
        is_known, result = walked
        return keep(node, result) if is_known else result

    with np.errstate(all="ignore"):  # callers check for NaN, and can say where it came from
        return function_of(formula, walk(formula))


def _numpy_operation(node: sympy.Basic) -> Callable[..., Any]:
    operation = getattr(node, "numeric", None) or NUMPY.get(node.func)
    if operation is None:
        raise ProblemError(
            f"A formula simplifies to one with {node.func.__name__}, which has no real values "
            "here. Check the arguments of sqrt, log and abs."
        )
    return operation


def evaluate(formula: sympy.Basic, values: Values, n: int | tuple[int, ...]) -> Any:
    """`formula` at n points, as an (n,) array."""
    return np.broadcast_to(bind(formula, values)({}), n)


def real_value(number: sympy.Basic) -> float:
    """A constant formula as a float; NaN if it is not real."""
    try:
        return float(number)
    except (TypeError, OverflowError):
        return np.nan


class PythonFunction(sympy.Function):
    """The base of the functions that `from_python`, in python.py, makes."""

    is_real = True
    is_number = False
    label: str
    source: Any  # the python.Source that it is, or is a derivative of
    order: int  # of that derivative
