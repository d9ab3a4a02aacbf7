"""The equation and every condition become the same thing: a residual that should be zero."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array, Points
from minipinn.notation.complex_parts import parts
from minipinn.notation.jumps import BEYOND, has_jump, pointwise
from minipinn.notation.limits import checked
from minipinn.notation.parser import Parser, Statement, parse
from minipinn.notation.places import as_moved, fix
from minipinn.notation.scope import Scope
from minipinn.notation.terms import (
    Elsewhere,
    Flux,
    Place,
    Term,
    UnknownFunction,
    coordinate,
    elsewhere_in,
    expanded,
    is_law,
    normal,
    opened,
    terms_of,
)
from minipinn.problem import switches
from minipinn.problem.domain import Domain

UNIFORM = "uniform"  # the kind of the residuals that keep a field such as L(t) the same along x


@dataclass(frozen=True)
class Residual:
    """A pointwise formula in the fields' derivatives, and the points at which it should vanish.

    Those are the whole region, the part of it where the coordinates in `at` are fixed, the
    surface `level` = 0, or the measured points `x`. `part` and `unless` narrow them.

    A condition with jump(…) has the kind "join", since it takes the place of one: see joins.py.

    An equation that differentiates across a jump has a `divergence_form`, in which those
    derivatives are Flux nodes. Its `formula` is what holds on each side of the jump.
    """

    text: str
    kind: str  # its term of the loss: "equation", "boundary", "initial", "data", "join" or UNIFORM
    formula: sympy.Expr
    at: Place = ()
    level: sympy.Expr | None = None
    x: Array | None = None  # (n, d)
    given: Mapping[sympy.Symbol, Callable[[Array], Array]] = field(default_factory=dict)  # x → (n,)
    divergence_form: sympy.Expr | None = None
    part: sympy.Basic | None = None  # it applies only where this test of the coordinates holds
    unless: tuple["Residual", ...] = ()  # and only where none of these does: `on rest`
    on_boundary: bool = False  # it is a piece of `on boundary` or `on rest`

    @property
    def as_typed(self) -> sympy.Expr:
        """The formula with any delta functions still in it."""
        return self.formula if self.divergence_form is None else self.divergence_form

    @property
    def is_local(self) -> bool:
        """Is it a plain formula in the fields at its own points, or on linked faces?

        A Python function or a table of a field is not, since only the patches' verdict checks it.
        """
        if any(map(is_law, self.formula.atoms(sympy.Function))):
            return False
        is_smooth = self.divergence_form is None and self.kind != "join"
        return is_smooth and self.kind != UNIFORM and not self.formula.has(Elsewhere)

    def term(self, lines: Container[str]) -> str:
        """Its term of the loss, if the texts in `lines` have terms of their own."""
        return self.text if self.text in lines else self.kind

    def covers(self, region: Domain, x: Array) -> np.ndarray:
        """At which of the points x (n, d) the residual applies, as (n,) of bool."""
        covered = np.ones(len(x), dtype=bool)
        if not self.at and self.level is None and self.part is None and not self.unless:
            return covered
        nudge = region.rounding
        for l, value in self.at:
            covered &= np.abs(x[:, l] - value) <= nudge[l]
        if self.level is not None and covered.any():
            steps = np.concatenate([np.zeros((1, region.d)), region.nudges])
            nearby = (x + steps[:, None]).reshape(-1, region.d)
            levels = region.evaluate(self.level, nearby).reshape(len(steps), len(x))
            covered &= (levels <= 0).any(axis=0) & (levels >= 0).any(axis=0)
        if self.part is not None and covered.any():
            covered &= region.evaluate(self.part, x)
        for other in self.unless:
            if covered.any():
                covered &= ~other.covers(region, x)
        return covered


def read_equation(text: str, scope: Scope) -> list[Residual]:
    statement = parse(Parser.statement, text, scope)
    formulas = _differences(text, statement.sides, scope, Term)
    placed = any({bool(term.at) for term in terms_of(f)} == {True} for f in formulas)
    placed &= not any(formula.has(Elsewhere) for formula in formulas)
    if (
        statement.on
        or placed
        or any(map(has_jump, formulas))
        or any(_has_normal(formula, scope) for formula in formulas)
    ):
        raise ProblemError(
            f"The equation {text!r} speaks of a boundary or a point, but an equation holds "
            "everywhere. Move it to `conditions`."
        )
    return [
        Residual(
            text,
            "equation",
            checked(expanded(formula, scope.names)) if formula.has(Flux) else formula,
            divergence_form=formula if formula.has(Flux) else None,
        )
        for formula in (as_moved(scope, formula) for formula in formulas)
    ]


def uniform(scope: Scope) -> list[Residual]:
    """A field of fewer coordinates is a field like any other, whose other derivatives are zero."""
    return [
        Residual(f"{field}_{scope.names[l]} = 0", UNIFORM, field_itself.raised(l))
        for field, axes in scope.absent.items()
        for field_itself in [Term(field, scope.names, (0,) * len(scope.box))]
        for l in axes
    ]


def single_valued(equations: Sequence[Residual], scope: Scope, domain: Domain) -> list[Residual]:
    """u_θ = 0 on the axis of a plate. Below fourth order, being smooth in r and θ sees to that.

    But cos 2θ is smooth and biharmonic, and has no one value there.
    """
    r, angle, names = scope.coordinates.radius, scope.coordinates.azimuth, scope.names
    if not r or not angle or angle not in scope.periodic or len(scope.fields) > 1:
        return []
    at, axis = ((scope.axis(r), 0.0),), scope.axis(angle)
    on_axis = Points(domain.somewhere[None]).moved(dict(at)).x
    terms = terms_of(sympy.Tuple(*(equation.formula for equation in equations)))
    fields = sorted({term.field for term in terms if term.orders[at[0][0]] >= 4})
    slopes = [Term(field, names, (0,) * len(names), at).raised(axis) for field in fields]
    found = [Residual("one value on the axis", "boundary", slope, at) for slope in slopes]
    return found if at[0] in domain.poles and domain.contains(on_axis).all() else []


def read_conditions(texts: Sequence[str], scope: Scope, domain: Domain) -> list[Residual]:
    """One residual for each face or curve on which each condition holds."""
    read = []  # each residual, and whether it is `on rest`
    for text in texts:
        statement = parse(Parser.statement, text, replace(scope, scan=False, keeps_fluxes=False))
        read += [(r, statement.on == "rest") for r in _condition(text, statement, scope, domain)]
    taken = [
        edge for r, on_rest in read if not on_rest and r.kind != "join" for edge in _edges(r, scope)
    ]
    return [
        replace(r, unless=tuple(edge for edge in taken if on_rest and _fields(edge) & _fields(r)))
        for r, on_rest in read
    ]


def _condition(text: str, statement: Statement, scope: Scope, domain: Domain) -> list[Residual]:
    formulas, on = _differences(text, statement.sides, scope, Term, UnknownFunction), statement.on
    try:
        if isinstance(on, tuple) and any(map(has_jump, formulas)):
            level, part = _inner_surface(on, scope, domain), _part(statement.part, scope)
            return [Residual(text, "join", _at_a_join(f), level=level, part=part) for f in formulas]
        for formula in formulas:
            pointwise(formula, "It")
        if on is None:
            return [_placed(text, formula, scope, domain) for formula in formulas]
        faces, levels = _boundary(scope, domain) if isinstance(on, str) else _surface(on, scope)
        residuals = []
        for formula in formulas:
            at = {term.at for term in terms_of(formula)}
            if len(at) > 1 and () not in at:
                raise ProblemError("With 'on', every field must be at the same place.")
            if len(at) > 1:  # as in u = u(x=0.5) on boundary
                formula = as_moved(scope, formula)
            residuals += [_placed(text, fix(scope, formula, f), scope, domain, f) for f in faces]
            place = min(at, default=())
            residuals += [Residual(text, "boundary", formula, place, level) for level in levels]
        part = _part(statement.part, scope)
        return [replace(r, part=part, on_boundary=isinstance(on, str)) for r in residuals]
    except ProblemError as error:
        raise ProblemError(f"In the condition {text!r}: {error}") from None


def _at_a_join(formula: sympy.Expr) -> sympy.Expr:
    if formula.has(Flux, Elsewhere) or any(t.at not in ((), BEYOND) for t in terms_of(formula)):
        raise ProblemError(
            "Beside jump(…) may stand only the fields on its surface, with no integral, no other "
            "place, and no derivative of what jumps. Write k*u_x, with k outside the derivative."
        )
    return formula


def _inner_surface(
    sides: tuple[sympy.Expr, sympy.Expr], scope: Scope, domain: Domain
) -> sympy.Expr:
    """Its level function, which is positive on the higher side."""
    levels = _surface(sides[::-1] if sides[0].is_number else sides, scope)[1]
    planes, curves = switches.surfaces(levels, domain)
    if not switches.inner(planes, domain) and not curves:
        raise ProblemError("jump needs a surface inside the domain, with a side on either hand.")
    return levels[0]


def _part(test: sympy.Basic | None, scope: Scope) -> sympy.Basic | None:
    if test is None or test is sympy.true:
        return None
    if test is sympy.false:
        raise ProblemError("The test after 'and' is never true. Correct it, or remove the line.")
    if not pointwise(test, "Its test").free_symbols <= set(map(coordinate, scope.box)):
        raise ProblemError("After 'and' comes a test of the coordinates alone, as in x < 0.5.")
    return test


def _edges(residual: Residual, scope: Scope) -> list[Residual]:
    """The condition on each surface in space that it speaks of. Linked faces are two."""
    if residual.level is not None:
        return [residual]
    places = sorted({term.at for term in terms_of(residual.formula)})
    faces = [at for at in places if len(at) == 1 and at[0][0] in (scope.space or [0])]
    return [replace(residual, at=at) for at in faces]


def _fields(residual: Residual) -> set[str]:
    return {term.field for term in terms_of(residual.formula)}


Face = dict[int, sympy.Expr]  # the coordinates that are fixed on it, by axis
Parts = tuple[list[Face], list[sympy.Expr]]  # flat faces, and curved surfaces


def _boundary(scope: Scope, domain: Domain) -> Parts:
    """The whole spatial boundary. With time as the only coordinate, its two ends."""
    axes = [l for l in scope.space or [0] if not domain.periodic[l]]
    ends = [(l, end[l]) for l in axes for end in (domain.low, domain.high)]
    faces = [{l: sympy.Float(end)} for l, end in ends if (l, end) not in domain.poles]
    if not faces and not domain.cuts:
        raise ProblemError("The boundary is empty, since space is periodic. Remove the condition.")
    return faces, list(domain.cuts)


def _surface(sides: tuple[sympy.Expr, sympy.Expr], scope: Scope) -> Parts:
    left, right = sides
    level = pointwise(left - right, "Its surface")
    if not level.free_symbols or not level.free_symbols <= set(map(coordinate, scope.box)):
        raise ProblemError("After 'on' comes an equation in the coordinates alone.")
    if left.is_Symbol and right.is_number:
        low, high = scope.box[left.name]
        if not low < float(right) < high:  # a face; or beyond one, which `fix` will refuse
            return [{scope.axis(left.name): right}], []
    return [], [level]


def _placed(
    text: str, formula: sympy.Expr, scope: Scope, domain: Domain, face: Face | None = None
) -> Residual:
    """A condition whose fields carry their places, as in u(x=0) = u(x=1)."""
    fixed = {l: x for term in terms_of(formula) for l, x in term.at}
    for term in (term for term in terms_of(formula) if term.field in scope.absent):
        anywhere = {l: fixed[l] for l in scope.absent[term.field] if l in fixed}  # c(x=0) = L
        formula = formula.xreplace(
            {term: term.placed(tuple(sorted((anywhere | dict(term.at)).items())))}
        )
    places = [dict(term.at) for term in terms_of(formula)]
    if not places:
        return Residual(text, "boundary", formula, _place_of_others(formula, scope, domain, face))
    if not all(places) or any(place.keys() != places[0].keys() for place in places):
        raise ProblemError(
            "Say where it holds, and fix the same coordinates in every field: write u(x=0), or "
            "end the condition with 'on boundary'."
        )
    shared = {l: x for l, x in places[0].items() if all(place[l] == x for place in places)}
    formula = fix(scope, formula, {l: sympy.Float(x) for l, x in shared.items()})
    for l in places[0].keys() - shared.keys():
        if formula.has(coordinate(scope.names[l])):
            raise ProblemError(f"It links two values of {scope.names[l]}; write the one you mean.")
    if _has_normal(formula, scope):
        raise ProblemError("A normal derivative needs a single face of the box, or 'on'.")
    initial = "t" in scope.box and shared.get(scope.axis("t")) == scope.box["t"][0]
    return Residual(text, "initial" if initial else "boundary", formula, tuple(places[0].items()))


def _place_of_others(formula: sympy.Expr, scope: Scope, domain: Domain, face: Face | None) -> Place:
    """Where a condition holds that has no field, or only inside integrals.

    An integral is the same all along its own axes, so there any one point will do.
    """
    if not opened(formula).has(Term, UnknownFunction):
        raise ProblemError("No field is left in it on one of its faces.")
    at: dict[int, Any] = {}
    for symbol in elsewhere_in(formula):
        moved = {l for each in elsewhere_in(opened(symbol)) for l in each.axes}
        at |= {l: domain.somewhere[l] for l in moved - scope.varying(formula)}
        at |= {l: x for term in terms_of(opened(symbol)) for l, x in term.at if l not in moved}
    for call in formula.atoms(UnknownFunction):
        if is_law(declared := scope.values[call.args[0].name]):  # k(0) is its value where u = 0
            continue
        axes = map(scope.axis, scope.arguments(declared))
        at |= {l: x for l, x in zip(axes, call.x, strict=True) if x.is_number}
    return tuple(sorted((l, float(x)) for l, x in (at | (face or {})).items()))


def _differences(
    text: str, sides: list[sympy.Expr], scope: Scope, *unknowns: type
) -> list[sympy.Expr]:
    """a = b = c means a − c = 0 and b − c = 0. A complex formula gives its two parts.

    Each must hold one of these kinds of `unknowns`.
    """
    pairs = [parts(checked(side - sides[-1])) for side in sides[:-1]]
    formulas = [part for pair in pairs for part in [p for p in pair if p != 0] or pair]
    if not all(opened(expanded(f, scope.names)).has(*unknowns) for f in formulas):
        raise ProblemError(f"{text!r} says nothing about an unknown field, or the field cancels.")
    return formulas


def _has_normal(formula: sympy.Expr, scope: Scope) -> bool:
    return bool(formula.has(*map(normal, scope.space)))
