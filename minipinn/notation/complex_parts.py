"""Complex formulas as pairs of real ones: h = Re h + i·Im h.

i is an ordinary symbol, as the unit vectors are, so that sums, products and derivatives are plain
algebra. `parts` applies i² = −1. A function of a complex argument is split as soon as it is read.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.functions import AsReal
from minipinn.notation.terms import Flux, Term

Pair = tuple[sympy.Expr, sympy.Expr]  # a real and an imaginary part

TRIGONOMETRIC = ("sin", "cos", "tan", "sec", "csc", "cot")
ANALYTIC = ("exp", "log", "ln", "sqrt", *TRIGONOMETRIC, *(f"{name}h" for name in TRIGONOMETRIC))


class ImaginaryUnit(sympy.Symbol):
    """It is no variable, so it is not among a formula's free symbols."""

    value = 1j

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set()

    def _latex(self, printer: Any) -> str:
        return "i"


IMAGINARY = ImaginaryUnit("i", real=True)


def part_names(field: str) -> tuple[str, str]:
    """Those of the two real fields. They cannot be typed, so they cannot clash."""
    return f"Re {field}", f"Im {field}"


def joined(real: sympy.Expr, imaginary: sympy.Expr) -> sympy.Expr:
    return real + IMAGINARY * imaginary


def parts(z: sympy.Expr) -> Pair:
    if not z.has(IMAGINARY):
        return z, sympy.S.Zero
    if z == IMAGINARY:
        return sympy.S.Zero, sympy.S.One
    if z.is_Add:
        real, imaginary = zip(*map(parts, z.args), strict=True)
        return sympy.Add(*real), sympy.Add(*imaginary)
    if z.is_Mul:
        return functools.reduce(_times, map(parts, z.args))
    if z.is_Pow:  # its exponent is a whole number
        a, b = parts(z.base)
        base = (a, b) if z.exp > 0 else (a / (a**2 + b**2), -b / (a**2 + b**2))
        return functools.reduce(_times, [base] * abs(int(z.exp)))
    if z.is_Piecewise:
        return _each(lambda k: sympy.Piecewise(*((parts(v)[k], test) for v, test in z.args)))
    assert isinstance(z, Flux)
    return _each(lambda k: Flux(parts(z.args[0])[k], z.args[1]))


def _times(z: Pair, w: Pair) -> Pair:
    return z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]


def _each(part: Callable[[int], sympy.Expr]) -> Pair:
    return part(0), part(1)


def ordered(formula: sympy.Expr) -> sympy.Expr:
    """`formula`, if it can be compared."""
    real, imaginary = parts(formula)
    if imaginary != 0:
        raise ProblemError(
            "Complex values have no order. Compare abs(…), real(…) or imag(…), as in abs(u) < 1."
        )
    return real


def squared_modulus(z: sympy.Expr) -> sympy.Expr:
    a, b = parts(z)
    return a**2 + b**2


def applied(name: str, function: Callable[..., sympy.Expr], z: sympy.Expr) -> sympy.Expr:
    """function(z), from SymPy's formula for the parts of function(a + ib)."""
    if name not in ANALYTIC:
        raise ProblemError(
            f"{name} needs a real argument, and this one is complex. Apply it to real(…), imag(…) "
            "or abs(…)."
        )
    a, b = sympy.symbols("a b", real=True, cls=sympy.Dummy)
    whole = joined(*function(a + sympy.I * b).as_real_imag())
    whole = whole.xreplace({sympy.arg(a + sympy.I * b): sympy.atan2(b, a)})
    return whole.xreplace(dict(zip((a, b), map(AsReal, parts(z)), strict=True)))


def coefficients(
    real: Mapping[Term, float], imaginary: Mapping[Term, float]
) -> tuple[dict[Term, complex], bool]:
    """The complex coefficients of a linear equation, from those of its two parts.

    Each is under the term of a real part. The flag says whether that is all: conj(h) has none.
    With c·h = (p + iq)(a + ib), the real equation has p·a − q·b, and the imaginary one q·a + p·b.
    """
    found, analytic = {}, True
    for term in [*real, *imaginary]:
        a, b = (Term(name, term.names, term.orders) for name in part_names(term.field[3:]))
        by_a, by_b = (complex(real.get(part, 0), imaginary.get(part, 0)) for part in (a, b))
        found[a], analytic = (by_a - 1j * by_b) / 2, analytic and by_b == 1j * by_a
    return {term: c for term, c in found.items() if c}, analytic
