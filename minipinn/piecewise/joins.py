"""What must be continuous where two patches meet, as residuals. [f] is the jump of f.

An equation of order q across the surface needs [u] = [∂u/∂n] = … = 0, up to order q − 1, since a
jump in any of those would put a delta function into it.

In divergence form, Σ c·∂F_l/∂x_l + … = 0, a coefficient inside F may jump. The delta functions then
cancel if Σ c·n_l·[F_l] = 0: the normal flux is continuous, in place of the last normal derivative.

A delta in the text is one more such F, a step. For its derivatives, see `singular_part`.
A condition with jump(…) takes the place of one of these residuals, on its own surface.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import sympy

from minipinn.notation.jumps import BEYOND, across, beyond
from minipinn.notation.terms import (
    Flux,
    Term,
    coordinate,
    expanded,
    normal,
    terms_of,
    total_derivative,
    without_deltas,
)
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

JOIN = "the join between two patches"

Normal = Mapping[int, sympy.Expr]  # its components that are not zero, by axis


def joins(equations: Equations, n: Normal) -> list[Residual]:
    """The residuals on a surface with the normal n."""
    return with_contacts(equations, n)[0]


def _continuity(equations: Equations, n: Normal) -> list[sympy.Expr]:
    names = equations.region.names
    if has_dipole(equations, n):
        found = [singular_part(form, min(n), names) for form in forms(equations)]
        sums = [
            [(c, F) for k, c, F in each if k == m] for each in found for m in {k for k, *_ in each}
        ]
        return [f for pairs in sums if terms_of(f := _strength(pairs, names))]

    def is_lower_order(F: sympy.Expr) -> bool:
        """Then [F] is zero, unless a contact lets it jump. That is to change no flux."""
        return isinstance(F, Term) and _order(F, n) < equations.order(F.field, *n) - 1

    balances: list[sympy.Expr] = []
    for form in forms(equations):
        pairs = fluxes(form, n, names)
        pairs = [(c, F) for c, F in pairs if not (equations.contacts and is_lower_order(F))]
        balances += [_strength(pairs, names), *(_jump(F, names) for F in inner_fluxes(form, n))]

    jumps = []
    for field, order in continuous_orders(equations, n).items():
        derivative: sympy.Expr = Term(field, names, (0,) * len(names))
        for _ in range(order):
            jumps.append(_jump(derivative, names))
            derivative = sum(n[l] * total_derivative(derivative, names, l) for l in n)
    return list(dict.fromkeys(formula for formula in jumps + balances if terms_of(formula)))


def with_contacts(equations: Equations, n: Normal) -> tuple[list[Residual], list[Residual]]:
    """The joins; and the conditions with jump(…) that found none to take the place of.

    jump(k*u_x) replaces the join whose highest derivative is u_x. One block serves all the faces
    across an axis, so that join becomes a `where`, with the condition on its own surface.
    """
    region, formulas = equations.region, _continuity(equations, n)
    result, taken, left = [Residual(JOIN, "join", f) for f in formulas], set(), []
    for contact in (r for r in equations.contacts if n.keys() & region.axes_of(r.level)):
        cases = _on_its_surface(contact, n, region)
        wanted = _highest(cases[0][0], n)
        options = [
            (k, contact.level, contact.part)
            for k, f in enumerate(formulas)
            if wanted & _highest(f, n)
        ]
        if option := next((option for option in options if option not in taken), None):
            taken.add(option)
            formula = sympy.Piecewise(*cases, (result[option[0]].formula, True))
            result[option[0]] = Residual(contact.text, "join", formula)
        else:
            left.append(contact)
    return result, left


def _on_its_surface(contact: Residual, n: Normal, region: Domain) -> list[tuple[sympy.Expr, Any]]:
    """Two cases of a `where`: the higher side is beyond the join, or on this side of it."""
    names, level = region.names, contact.level
    assert level is not None
    steps = {l: n.get(l, 0) / region.coordinates.scale(names[l]) for l in region.space}
    length = sympy.sqrt(sum(step**2 for step in steps.values())) or 1
    upward, downward = (
        contact.formula.xreplace({normal(l): sign * step / length for l, step in steps.items()})
        for sign in (1, -1)
    )
    rises = sympy.And(
        level < 0, across(level, names) > 0, True if contact.part is None else contact.part
    )
    for l in (l for l in n if region.periodic[l]):  # not where the ends of a period meet
        rises &= abs(coordinate(names[l]) - beyond(names[l])) < region.lengths[l] / 2
    return [(upward, rises), (across(downward, names), across(rises, names))]


def _highest(formula: sympy.Expr, n: Normal) -> set[tuple[str, int]]:
    """Of the terms beyond the surface, the fields with the highest derivative across it."""
    terms = {(term.field, _order(term, n)) for term in terms_of(formula) if term.at == BEYOND}
    return {term for term in terms if term[1] == max(order for _, order in terms)}


def _order(term: Term, n: Normal) -> int:
    return sum(term.orders[l] for l in n)


def has_dipole(equations: Equations, n: Normal) -> bool:
    """Is a delta(…) of the text differentiated, on planes across this one axis?"""
    steps = (F for form in forms(equations) for F in inner_fluxes(form, n))
    return len(n) == 1 and any(F.has(sympy.Heaviside) and not terms_of(F) for F in steps)


def singular_part(
    formula: sympy.Expr, l: int, names: tuple[str, ...]
) -> list[tuple[int, sympy.Expr, sympy.Expr]]:
    """The triples (m, c, F) of its part Σ c·[F]·δ⁽ᵐ⁾ on a plane across axis l. Each m gives a join.

    A derivative adds [F]·δ and raises each m, and c(x)·δ⁽ᵐ⁾ = Σ_i (−1)ⁱ·C(m, i)·c⁽ⁱ⁾·δ⁽ᵐ⁻ⁱ⁾.
    """

    def slope(f: sympy.Expr, axis: int) -> sympy.Expr:
        return expanded(Flux(f, axis), names)

    found = []
    for part, factor in _outermost(formula):
        F, axis = (
            (part.args[0], int(part.args[1])) if isinstance(part, Flux) else (_lowered(part, l), l)
        )
        inner = singular_part(F, l, names)
        if axis == l:
            own = [(0, sympy.S.One, F)] * (F != 0) + [(m + 1, c, G) for m, c, G in inner]
        else:
            own = [t for m, c, G in inner for t in ((m, slope(c, axis), G), (m, c, slope(G, axis)))]
        for i in range(1 + max((m for m, *_ in own), default=-1)):
            found += [
                (m - i, (-1) ** i * math.comb(m, i) * factor * c, G) for m, c, G in own if m >= i
            ]
            factor = slope(factor, l)
    return found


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
                order = _order(part, n) - (depth == 0)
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
    pairs = []
    for part, c in _outermost(form):
        if isinstance(part, Flux):
            F, l = part.args[0], int(part.args[1])
        else:
            F = _lowered(part, l := max(n, key=lambda l: part.orders[l]))
        if l in n:
            pairs.append((c * n[l], F))
    return pairs


def _outermost(form: sympy.Expr) -> list[tuple[Any, sympy.Expr]]:
    """Each Term and Flux that lies in no Flux, with its coefficient."""
    masks = {part: sympy.Dummy(real=True) for depth, part in _nested(form) if depth == 0}
    masked, unmask = form.xreplace(masks), {mask: part for part, mask in masks.items()}
    return [(part, without_deltas(masked.diff(m)).xreplace(unmask)) for part, m in masks.items()]


def _lowered(term: Term, l: int) -> sympy.Expr:
    """What it is the derivative of along axis l, as u_xx is of u_x; or zero."""
    orders = tuple(order - (k == l) for k, order in enumerate(term.orders))
    return Term(term.field, term.names, orders) if term.orders[l] else sympy.S.Zero


def _nested(formula: sympy.Basic, depth: int = 0) -> Iterator[tuple[int, sympy.Expr]]:
    """Each Term and Flux in a formula, with the number of Flux nodes around it."""
    if isinstance(formula, Term | Flux):
        yield depth, formula
    for argument in formula.args:
        yield from _nested(argument, depth + isinstance(formula, Flux))


def _strength(pairs: list[tuple[sympy.Expr, sympy.Expr]], names: tuple[str, ...]) -> sympy.Expr:
    """Σ c·[F]"""
    return sympy.Add(*(expanded(c, names) * _jump(F, names) for c, F in pairs))


def _jump(formula: sympy.Expr, names: tuple[str, ...]) -> sympy.Expr:
    near = expanded(formula, names)
    return near - across(near, names)
