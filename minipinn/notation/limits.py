"""Keep a formula finite, real and small enough for SymPy, whatever was typed."""

import itertools
import math

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.complex_parts import IMAGINARY, applied
from minipinn.notation.functions import AsReal, real_value

MAX_ORDER = 16  # of a derivative
MAX_POWER = 100  # of anything but a plain number
MAX_NODES = 10_000  # in a formula, once its derivatives and parameters are written out
MAX_EXACT = 12  # parts in a constant; SymPy is slow on longer ones, so they become floats


def number(value: float) -> sympy.Expr:
    """Whole numbers stay exact, so that u^2 is a polynomial and sin(2*pi) is zero."""
    if not math.isfinite(value):
        raise ProblemError("This number is not finite in double precision.")
    is_whole = value == int(value) and abs(value) < 2**53
    return sympy.Integer(int(value)) if is_whole else sympy.Float(value)


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """base^exponent. SymPy would work out 10^10^10 in full, so large powers go through floats."""
    if exponent.has(IMAGINARY) or (base.has(IMAGINARY) and not exponent.is_Integer):
        log = applied("log", sympy.log, base) if base.has(IMAGINARY) else sympy.log(AsReal(base))
        return checked(applied("exp", sympy.exp, exponent * log))
    if exponent.is_number and abs(float(exponent)) > MAX_POWER:
        if not base.is_number:
            raise ProblemError(f"This power is too large: the limit is {MAX_POWER}.")
        base, exponent = sympy.Float(float(base)), sympy.Float(float(exponent))
    return checked(base**exponent)


def checked(formula: sympy.Expr) -> sympy.Expr:
    """`formula`, if it is of a workable size and its constants are finite real numbers."""
    nodes = list(itertools.islice(sympy.preorder_traversal(formula), MAX_NODES + 1))
    refuse_size(len(nodes))
    long_fractions = {}
    for node in set(nodes):
        if not isinstance(node, sympy.Expr):
            continue
        if node.is_number and not math.isfinite(real_value(node)):
            raise ProblemError(
                "This is not a finite real number: look for a division by zero, too large a "
                "power, or the root or logarithm of a negative number."
            )
        if node.is_Pow and node.exp.is_number and abs(real_value(node.exp)) > MAX_POWER:
            raise ProblemError(f"This power is too large: the limit is {MAX_POWER}.")
        if node.is_Rational and max(abs(node.p), node.q) > 2**53:
            long_fractions[node] = sympy.Float(float(node))
    if formula.is_number and len(nodes) > MAX_EXACT:
        return sympy.Float(float(formula))
    return formula.xreplace(long_fractions)


def sizes(formula: sympy.Basic) -> tuple[int, int]:
    """The parts in a formula, and about how many the product and chain rules would write out."""
    inner = [sizes(argument) for argument in formula.args]
    size, slopes = 1 + sum(n for n, _ in inner), [n for _, n in inner if n]
    if not slopes:
        return size, int(formula.is_Symbol)
    return size, sum(slopes) + (0 if formula.is_Add else size * len(slopes))


def refuse_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise ProblemError(f"Written out, this formula has over {MAX_NODES} parts. Simplify it.")
