"""Derivatives of the unknown fields as SymPy symbols, so that an equation is plain algebra.

u_t + u*u_x is an expression in three independent symbols. Its partial derivatives by them are
what backpropagation and Gauss-Newton need.
"""

import functools
from typing import Any

import sympy

Place = tuple[tuple[int, float], ...]  # (axis, value) pairs, in axis order


@functools.lru_cache(maxsize=256)
def coordinate(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, real=True)


def normal(axis: int) -> sympy.Symbol:
    """A component of the outward unit normal. Its name cannot be typed, so it cannot clash."""
    return sympy.Symbol(f"n_{{{axis + 1}}}", real=True)


class Term(sympy.Symbol):
    """∂^orders of a field, with the coordinates in `at` held fixed: u, u_xx or u_x(x=1)."""

    field: str
    names: tuple[str, ...]  # of all the coordinates
    orders: tuple[int, ...]
    at: Place

    def __new__(
        cls, field: str, names: tuple[str, ...], orders: tuple[int, ...], at: Place = ()
    ) -> "Term":
        term = sympy.Symbol.__xnew__(cls, f"{field}{names}{orders}{at}", real=True)
        term.field, term.names, term.orders, term.at = field, names, orders, at
        return term

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.field, self.names, self.orders, self.at), {}

    def raised(self, axis: int) -> "Term":
        orders = tuple(order + (l == axis) for l, order in enumerate(self.orders))
        return Term(self.field, self.names, orders, self.at)

    def placed(self, at: Place) -> "Term":
        return Term(self.field, self.names, self.orders, at)

    def _latex(self, printer: Any) -> str:
        names = [sympy.latex(coordinate(name)) for name in self.names]
        text = sympy.latex(sympy.Symbol(self.field))
        if any(self.orders):
            subscript = " ".join(
                n for n, k in zip(names, self.orders, strict=True) for _ in range(k)
            )
            text = f"{{{text}}}_{{{subscript}}}"
        if self.at:
            text += "({})".format(", ".join(f"{names[l]}{{=}}{value:g}" for l, value in self.at))
        return text


def terms_of(expression: sympy.Basic) -> list[Term]:
    return sorted(expression.atoms(Term), key=lambda term: term.name)


def total_derivative(expression: sympy.Expr, names: tuple[str, ...], axis: int) -> sympy.Expr:
    """The chain rule: d/dx R(x, u, u_x, …) = ∂R/∂x + ∂R/∂u·u_x + ∂R/∂u_x·u_xx + …"""
    varying = [term for term in terms_of(expression) if axis not in dict(term.at)]  # not u(x=0)
    through_fields = (expression.diff(term) * term.raised(axis) for term in varying)
    return sympy.Add(expression.diff(coordinate(names[axis])), *through_fields)


class Flux(sympy.Function):
    """Flux(F, axis) is ∂F/∂x along that axis in the sense of distributions, left unevaluated.

    F jumps across a surface with normal n. The derivative is then the usual one on each side,
    plus a delta function on the surface, of strength n_axis × (the jump of F). In an equation
    the delta functions must cancel: for div(k*grad(u)), that makes k·∂u/∂n continuous.
    """

    is_real = True
    is_number = False

    @classmethod
    def eval(cls, formula: sympy.Expr, axis: sympy.Integer) -> sympy.Expr | None:
        return sympy.S.Zero if formula.is_number else None


def expanded(formula: sympy.Expr, names: tuple[str, ...]) -> sympy.Expr:
    """`formula` away from its jumps: each Flux, innermost first, becomes the usual derivative."""

    def derivative(inner: sympy.Expr, axis: sympy.Integer) -> sympy.Expr:
        return without_deltas(total_derivative(inner, names, int(axis)))

    return formula.replace(Flux, derivative)


def without_deltas(formula: sympy.Expr) -> sympy.Expr:
    return formula.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)


def is_linear(expression: sympy.Expr) -> bool:
    """Is it linear in the fields? Its coefficients may vary."""
    slopes = [expression.diff(term) for term in terms_of(expression)]
    return not any(map(terms_of, [*slopes, *expression.atoms(sympy.Rel)]))


def linear_part(expression: sympy.Expr) -> dict[Term, float]:
    """The terms that would have a constant coefficient if every bracket were multiplied out."""

    def polynomial(node: sympy.Expr) -> sympy.Expr:
        """`node` without its coordinates, and without functions such as sin(u)."""
        if node.is_number or isinstance(node, Term):
            return node
        if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer and node.exp > 0):
            return node.func(*map(polynomial, node.args))
        return sympy.S.Zero

    kept = polynomial(expression)
    zero = dict.fromkeys(terms_of(kept), sympy.S.Zero)
    slopes = {term: float(kept.diff(term).xreplace(zero)) for term in zero}
    return {term: slope for term, slope in slopes.items() if slope}
