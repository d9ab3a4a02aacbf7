"""Derivatives of the unknown fields as SymPy symbols, so that an equation is plain algebra.

u_t + u*u_x is an expression in three independent symbols. Its partial derivatives by them are
what backpropagation and Gauss-Newton need.
"""

import functools
from collections.abc import Mapping
from typing import Any

import sympy

from minipinn.notation.functions import PythonFunction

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


class Elsewhere(sympy.Symbol):
    """A weighted sum of `integrand` at other points. To the formula around it, it is a symbol."""

    integrand: sympy.Expr
    names: tuple[str, ...]  # of all the coordinates
    axes: tuple[int, ...]  # along which those points differ
    formulas: tuple[sympy.Expr, ...]  # of the outer point, which say where they are
    detail: Any

    def __new__(
        cls,
        integrand: sympy.Expr,
        names: tuple[str, ...],
        axes: tuple[int, ...],
        formulas: tuple[sympy.Expr, ...] = (),
        detail: Any = None,
    ) -> Any:
        if integrand == 0:
            return integrand
        name = f"∫{axes}{sympy.srepr(integrand)}{sympy.srepr(formulas)}{detail}"
        symbol = sympy.Symbol.__xnew__(cls, name, real=True)
        symbol.integrand, symbol.names, symbol.axes = integrand, names, axes
        symbol.formulas, symbol.detail = tuple(formulas), detail
        return symbol

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.integrand, self.names, self.axes, self.formulas, self.detail), {}

    def of(self, integrand: sympy.Expr, changes: Mapping[Any, sympy.Expr] = {}) -> sympy.Expr:
        """The same for another integrand, and with these changes in its `formulas`."""
        formulas = tuple(formula.xreplace(changes) for formula in self.formulas)
        return type(self)(integrand, self.names, self.axes, formulas, self.detail)

    def derivative(self, axis: int) -> sympy.Expr:
        """It goes under the sum. Each kind adds what comes from the movement of its points."""
        if axis in self.axes:
            return sympy.S.Zero
        return self.of(total_derivative(self.integrand, self.names, axis))


class Integrated(Elsewhere):
    """∫ integrand over the region along `axes`, or over the surfaces of the conditions `on`."""

    @property
    def on(self) -> Any:
        return self.detail


class Moved(Elsewhere):
    """The integrand where the coordinates `axes` have the values `formulas`: u(t − 1), u(x=0)."""

    @property
    def changes(self) -> dict[sympy.Symbol, sympy.Expr]:
        return {coordinate(self.names[l]): f for l, f in zip(self.axes, self.formulas, strict=True)}

    @property
    def is_anywhere(self) -> bool:
        """Is it a Python function? Unlike a field or a table, that has values beyond the domain."""
        call = self.integrand
        return isinstance(call, PythonFunction) and call.source.kind == "function"

    def of(self, integrand: sympy.Expr, changes: Mapping[Any, sympy.Expr] = {}) -> sympy.Expr:
        stays = all(f.xreplace(changes) == x for x, f in self.changes.items())
        return integrand if stays else super().of(integrand, changes)

    def derivative(self, axis: int) -> sympy.Expr:
        x, result = coordinate(self.names[axis]), super().derivative(axis)
        for l, place in zip(self.axes, self.formulas, strict=True):
            result += place.diff(x) * self.of(total_derivative(self.integrand, self.names, l))
        return result


class Between(Elsewhere):
    """∫ integrand d(dummy), between the two `formulas`. Only a Moved in it leaves the point."""

    @property
    def dummy(self) -> sympy.Symbol:
        return self.detail

    def at(self, value: sympy.Expr) -> sympy.Expr:
        """The integrand at one value of the dummy."""

        def changed(formula: sympy.Expr) -> sympy.Expr:
            free = [s for s in elsewhere_in(formula) if s.detail != self.dummy]
            inner = {s: s.of(changed(s.integrand), {self.dummy: value}) for s in free}
            return formula.xreplace(inner | {self.dummy: value})

        return changed(self.integrand)

    def derivative(self, axis: int) -> sympy.Expr:
        """Leibniz's rule."""
        x, result = coordinate(self.names[axis]), super().derivative(axis)
        for sign, limit in zip((-1, 1), self.formulas, strict=True):
            result += sign * limit.diff(x) * self.at(limit) if limit.has(x) else 0
        return result


def elsewhere_in(expression: sympy.Basic, kind: type = Elsewhere) -> list[Any]:
    return sorted(expression.atoms(kind), key=lambda symbol: symbol.name)


def integrals_of(expression: sympy.Basic) -> list[Integrated]:
    return elsewhere_in(expression, Integrated)


def opened(expression: sympy.Basic) -> sympy.Basic:
    """`expression` beside all that it reads elsewhere, so that a search finds that too."""
    inner = (part for s in elsewhere_in(expression) for part in (opened(s.integrand), *s.formulas))
    return sympy.Tuple(expression, *inner)


class UnknownFunction(sympy.Function):
    """UnknownFunction(k, *orders, *x) is ∂^orders of k, a function to infer, at the place x.

    The symbol k makes it an unknown like any inferred constant. Whatever gives k a number, as a
    first look at the problem does, makes the function flat. A block gives it its own features.
    """

    is_real = True

    @classmethod
    def eval(cls, k: sympy.Expr, *rest: sympy.Expr) -> sympy.Expr | None:
        return cls.numeric(k, *rest) if k.is_number else None

    @staticmethod
    def numeric(k: Any, *rest: Any) -> Any:
        return k * int(not any(rest[: len(rest) // 2]))

    @property
    def orders(self) -> tuple[int, ...]:
        return tuple(map(int, self.args[1 : 1 + len(self.x)]))

    @property
    def x(self) -> tuple[sympy.Expr, ...]:
        return self.args[(len(self.args) + 1) // 2 :]

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        if argindex == 1:
            return self.func(1, *self.args[1:])
        orders = (k + (l == argindex - 2 - len(self.x)) for l, k in enumerate(self.orders))
        return self.func(self.args[0], *orders, *self.x)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        by = " ".join(
            printer._print(x) for x, k in zip(self.x, self.orders, strict=True) for _ in range(k)
        )
        name = printer._print(self.args[0])
        if by:
            name = (
                f"{name}{chr(39) * self.orders[0]}" if len(self.x) == 1 else f"{{{name}}}_{{{by}}}"
            )
        text = f"{name}({', '.join(map(printer._print, self.x))})"
        return text if exp is None else f"{text}^{{{exp}}}"


class Blank(sympy.Symbol):
    """An argument of a Python function that has no meaning until the text fills it, as in k(T)."""


def is_law(call: sympy.Basic) -> bool:
    """Is it a call of a Python function, a table or an unknown function, on a field or a dummy?"""
    if isinstance(call, PythonFunction):
        return call.source.is_free
    return isinstance(call, UnknownFunction) and call.has(Term, Elsewhere)


def total_derivative(expression: sympy.Expr, names: tuple[str, ...], axis: int) -> sympy.Expr:
    """The chain rule: d/dx R(x, u, u_x, …) = ∂R/∂x + ∂R/∂u·u_x + ∂R/∂u_x·u_xx + …"""
    varying = [term for term in terms_of(expression) if axis not in dict(term.at)]  # not u(x=0)
    through_fields = (expression.diff(term) * term.raised(axis) for term in varying)
    elsewhere = (expression.diff(s) * s.derivative(axis) for s in elsewhere_in(expression))
    return sympy.Add(expression.diff(coordinate(names[axis])), *through_fields, *elsewhere)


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
    integrals = [i for i in elsewhere_in(expression) if terms_of(opened(i))]
    slopes = [expression.diff(term) for term in [*terms_of(expression), *integrals]]
    if any(terms_of(opened(part)) for part in [*slopes, *expression.atoms(sympy.Rel)]):
        return False
    return all(is_linear(integral.integrand) for integral in integrals)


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
