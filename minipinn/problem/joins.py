"""What must be continuous where two patches meet, as residuals. [f] is the jump of f.

An equation of order q across the surface needs [u] = [∂u/∂n] = … = 0, up to order q − 1, since a
jump in any of those would put a delta function into it.

In divergence form, Σ c·∂F_l/∂x_l + … = 0, a coefficient inside F may jump. The delta functions then
cancel if Σ c·n_l·[F_l] = 0: the normal flux is continuous, in place of the last normal derivative.
"""

from collections.abc import Iterator, Mapping

import sympy

from minipinn.notation.terms import (
    Flux,
    Place,
    Term,
    coordinate,
    expanded,
    terms_of,
    total_derivative,
)
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

BEYOND: Place = ((-1, 0.0),)  # the place of a Term on the far side of the join

Normal = Mapping[int, sympy.Expr]  # its components that are not zero, by axis


def beyond(name: str) -> sympy.Symbol:
    """A coordinate just across the join, where a coefficient takes its other value."""
    return sympy.Symbol(f"{name} beyond", real=True)


def joins(equations: Equations, n: Normal) -> list[Residual]:
    """The residuals on a surface with the normal n."""
    names = equations.region.names
    orders = {field: equations.order(field, *n) for field in equations.fields}
    balances: list[sympy.Expr] = []
    if any(residual.divergence_form is not None for residual in equations.residuals):
        orders = dict.fromkeys(orders, 0)
        for residual in equations.residuals[: len(equations.formulas)]:
            form = (
                residual.formula if residual.divergence_form is None else residual.divergence_form
            )
            balances.append(_flux_balance(form, n, names))
            for depth, part in _nested(form):
                if isinstance(part, Term):  # the outermost derivative is in the balance
                    order = sum(part.orders[l] for l in n) - (depth == 0)
                    orders[part.field] = max(orders[part.field], order)
                elif depth and int(part.args[1]) in n:
                    balances.append(_jump(part.args[0], names))

    jumps = []
    for field, order in orders.items():
        derivative: sympy.Expr = Term(field, names, (0,) * len(names))
        for _ in range(order):
            jumps.append(_jump(derivative, names))
            derivative = sum(n[l] * total_derivative(derivative, names, l) for l in n)
    formulas = dict.fromkeys(formula for formula in jumps + balances if terms_of(formula))
    return [Residual("the join between two patches", "join", formula) for formula in formulas]


def _flux_balance(form: sympy.Expr, n: Normal, names: tuple[str, ...]) -> sympy.Expr:
    """Σ c·n_l·[F], over the outermost derivatives c·∂F/∂x_l of an equation."""
    outermost = {part: sympy.Dummy(real=True) for depth, part in _nested(form) if depth == 0}
    masked, unmask = form.xreplace(outermost), {mask: part for part, mask in outermost.items()}
    balance = sympy.S.Zero
    for part, mask in outermost.items():
        if isinstance(part, Flux):
            F, l = part.args[0], int(part.args[1])
        else:  # u_xx is the derivative of u_x
            l = max(n, key=lambda l: part.orders[l])
            lowered = tuple(order - (k == l) for k, order in enumerate(part.orders))
            F = Term(part.field, names, lowered) if part.orders[l] else sympy.S.Zero
        c = expanded(masked.diff(mask).xreplace(unmask), names)
        balance += c * n.get(l, 0) * _jump(F, names)
    return balance


def _nested(formula: sympy.Basic, depth: int = 0) -> Iterator[tuple[int, sympy.Expr]]:
    """Each Term and Flux in a formula, with the number of Flux nodes around it."""
    if isinstance(formula, Term | Flux):
        yield depth, formula
    for argument in formula.args:
        yield from _nested(argument, depth + isinstance(formula, Flux))


def _jump(formula: sympy.Expr, names: tuple[str, ...]) -> sympy.Expr:
    near = expanded(formula, names)
    far = {term: term.placed(BEYOND) for term in terms_of(near)}
    return near - near.xreplace(far | {coordinate(name): beyond(name) for name in names})
