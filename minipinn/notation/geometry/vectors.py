"""Vectors in space, as sums of unit vectors: grad(u) = e₁·u_x + e₂·u_y.

The unit vectors are ordinary symbols, so that k*grad(u) + grad(v) is plain algebra. `div`,
`dot` and `abs` take the components out again.
"""

from collections.abc import Sequence

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.functions import AsReal
from minipinn.notation.terms import Flux


class UnitVector(sympy.Symbol):
    """A unit vector along an axis. Its name cannot be typed, so it cannot clash."""


def unit_vector(axis: int) -> UnitVector:
    return UnitVector(f"e_{{{axis + 1}}}", real=True)


def is_vector(formula: sympy.Basic) -> bool:
    """Is it linear and homogeneous in the unit vectors? Zero is."""
    if formula.is_Add:
        return all(map(is_vector, formula.args))
    if formula.is_Mul:
        factors = [factor for factor in formula.args if factor.has(UnitVector)]
        return len(factors) == 1 and is_vector(factors[0])
    if formula.is_Piecewise:
        return all(is_vector(value) for value, _ in formula.args)
    if isinstance(formula, AsReal | Flux):
        return is_vector(formula.args[0])
    return isinstance(formula, UnitVector) or formula == 0


def components(vector: sympy.Expr, axes: Sequence[int], operation: str) -> list[sympy.Expr]:
    """The component along each axis. `operation` names what needs them, for the error."""
    if not is_vector(vector):
        raise ProblemError(
            f"{operation} needs a vector, as in {operation}(k*grad(u)): each term must have "
            "exactly one grad as a factor. Write others by components, as in diff(a*u, x)."
        )
    return [vector.xreplace({unit_vector(m): sympy.Integer(m == l) for m in axes}) for l in axes]


def scalar(formula: sympy.Expr) -> sympy.Expr:
    """`formula`, if no vector is left in it."""
    if formula.has(UnitVector):
        raise ProblemError(
            "grad gives a vector, but a number is needed here. Write div(k*grad(u)), the length "
            "abs(grad(u)), the normal derivative u_n, or the product dot(grad(u), grad(v))."
        )
    return formula
