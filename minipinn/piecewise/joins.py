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
    without_deltas,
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
    balances: list[sympy.Expr] = []
    for form in forms(equations):
        deltas = [expanded(c, names) * _jump(F, names) for c, F in fluxes(form, n, names)]
        balances.append(sympy.Add(*deltas))
        balances += [_jump(F, names) for F in inner_fluxes(form, n)]

    jumps = []
    for field, order in continuous_orders(equations, n).items():
        derivative: sympy.Expr = Term(field, names, (0,) * len(names))
        for _ in range(order):
            jumps.append(_jump(derivative, names))
            derivative = sum(n[l] * total_derivative(derivative, names, l) for l in n)
    formulas = dict.fromkeys(formula for formula in jumps + balances if terms_of(formula))
    return [Residual("the join between two patches", "join", formula) for formula in formulas]


def forms(equations: Equations) -> list[sympy.Expr]:
    """Every equation as it was typed, if any differentiates across a jump; and otherwise none."""
    residuals = equations.residuals[: len(equations.formulas)]
    if all(r.divergence_form is None for r in residuals):
        return []
    return [r.formula if r.divergence_form is None else r.divergence_form for r in residuals]


def continuous_orders(equations: Equations, n: Normal) -> dict[str, int]:
    """For each field, how many of u, ∂u/∂n, … are continuous whatever the fluxes do."""
    if not forms(equations):
        return {field: equations.order(field, *n) for field in equations.fields}
    orders = {f: equations.order(f, *n) if f in equations.absent else 0 for f in equations.fields}
    for form in forms(equations):
        for depth, part in _nested(form):
            if isinstance(part, Term):  # the outermost derivative is in the balance
                order = sum(part.orders[l] for l in n) - (depth == 0)
                orders[part.field] = max(orders[part.field], order)
    return orders


def inner_fluxes(form: sympy.Expr, n: Normal) -> list[sympy.Expr]:
    """Each F whose derivative across the surface is differentiated again. It must not jump."""
    inner = [part for depth, part in _nested(form) if depth and isinstance(part, Flux)]
    return [flux.args[0] for flux in inner if int(flux.args[1]) in n]


def fluxes(
    form: sympy.Expr, n: Normal, names: tuple[str, ...]
) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """The pair (c·n_l, F), for each outermost derivative c·∂F/∂x_l of an equation."""
    outermost = {part: sympy.Dummy(real=True) for depth, part in _nested(form) if depth == 0}
    masked, unmask = form.xreplace(outermost), {mask: part for part, mask in outermost.items()}
    pairs = []
    for part, mask in outermost.items():
        if isinstance(part, Flux):
            F, l = part.args[0], int(part.args[1])
        else:  # u_xx is the derivative of u_x
            l = max(n, key=lambda l: part.orders[l])
            lowered = tuple(order - (k == l) for k, order in enumerate(part.orders))
            F = Term(part.field, names, lowered) if part.orders[l] else sympy.S.Zero
        if l in n:
            pairs.append((without_deltas(masked.diff(mask)).xreplace(unmask) * n[l], F))
    return pairs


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
