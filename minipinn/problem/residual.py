"""The equation and every condition become the same thing: a residual that should be zero."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope, checked
from minipinn.notation.terms import Place, coordinate, normal, terms_of
from minipinn.problem.domain import Domain


@dataclass(frozen=True)
class Residual:
    """A pointwise formula in the fields' derivatives, and the points at which it should vanish.

    Those are the whole region, the part of it where the coordinates in `at` are fixed, the
    surface `level` = 0, or the measured points `x`.
    """

    text: str
    kind: str  # the loss term that it belongs to: "equation", "boundary", "initial" or "data"
    formula: sympy.Expr
    at: Place = ()
    level: sympy.Expr | None = None
    x: Array | None = None  # (n, d)
    given: Mapping[sympy.Symbol, Callable[[Array], Array]] = field(default_factory=dict)  # x → (n,)


def read_equation(text: str, scope: Scope) -> list[Residual]:
    sides, on = parse(Parser.statement, text, scope)
    formulas = _differences(text, sides)
    placed = any(term.at for formula in formulas for term in terms_of(formula))
    if on or placed or any(_has_normal(formula, scope) for formula in formulas):
        raise ProblemError(
            f"The equation {text!r} speaks of a boundary or a point, but an equation holds "
            "everywhere. Move it to `conditions`."
        )
    return [Residual(text, "equation", formula) for formula in formulas]


def read_condition(text: str, scope: Scope, domain: Domain) -> list[Residual]:
    """One residual for each face or curve on which the condition holds."""
    sides, on = parse(Parser.statement, text, scope)
    formulas = _differences(text, sides)
    try:
        if on is None:
            return [_placed(text, formula, scope) for formula in formulas]
        faces, levels = _boundary(scope, domain) if isinstance(on, str) else _surface(on, scope)
        residuals = []
        for formula in formulas:
            at = {term.at for term in terms_of(formula)}
            if len(at) > 1:
                raise ProblemError("With 'on', every field must be at the same place.")
            residuals += [_placed(text, scope.fix(formula, face), scope) for face in faces]
            residuals += [Residual(text, "boundary", formula, min(at), level) for level in levels]
        return residuals
    except ProblemError as error:
        raise ProblemError(f"In the condition {text!r}: {error}") from None


Parts = tuple[list[dict[int, sympy.Expr]], list[sympy.Expr]]  # flat faces, and curved surfaces


def _boundary(scope: Scope, domain: Domain) -> Parts:
    """The whole spatial boundary. With time as the only coordinate, its two ends."""
    axes = [l for l in scope.space or [0] if not domain.periodic[l]]
    faces = [{l: sympy.Float(end[l])} for l in axes for end in (domain.low, domain.high)]
    if not faces and not domain.cuts:
        raise ProblemError("The boundary is empty, since space is periodic. Remove the condition.")
    return faces, list(domain.cuts)


def _surface(sides: tuple[sympy.Expr, sympy.Expr], scope: Scope) -> Parts:
    left, right = sides
    level = left - right
    if not level.free_symbols or not level.free_symbols <= set(map(coordinate, scope.box)):
        raise ProblemError("After 'on' comes an equation in the coordinates alone.")
    if left.is_Symbol and right.is_number:
        axis = scope.axis(left.name)
        if (
            float(right) in scope.box[left.name]
            or not scope.box[left.name][0] < right < scope.box[left.name][1]
        ):
            return [{axis: right}], []
    return [], [level]


def _placed(text: str, formula: sympy.Expr, scope: Scope) -> Residual:
    """A condition whose fields carry their places, as in u(x=0) = u(x=1)."""
    places = [dict(term.at) for term in terms_of(formula)]
    if not places:
        raise ProblemError("No field is left in it on one of its faces.")
    if not all(places) or any(place.keys() != places[0].keys() for place in places):
        raise ProblemError(
            "Say where it holds, and fix the same coordinates in every field: write u(x=0), or "
            "end the condition with 'on boundary'."
        )
    shared = {l: x for l, x in places[0].items() if all(place[l] == x for place in places)}
    formula = scope.fix(formula, {l: sympy.Float(x) for l, x in shared.items()})
    for l in places[0].keys() - shared.keys():
        if formula.has(coordinate(scope.names[l])):
            raise ProblemError(f"It links two values of {scope.names[l]}; write the one you mean.")
    if _has_normal(formula, scope):
        raise ProblemError("A normal derivative needs a single face of the box, or 'on'.")
    initial = "t" in scope.box and shared.get(scope.axis("t")) == scope.box["t"][0]
    return Residual(text, "initial" if initial else "boundary", formula, tuple(places[0].items()))


def _differences(text: str, sides: list[sympy.Expr]) -> list[sympy.Expr]:
    """a = b = c means a − c = 0 and b − c = 0."""
    formulas = [checked(side - sides[-1]) for side in sides[:-1]]
    if not all(map(terms_of, formulas)):
        raise ProblemError(f"{text!r} says nothing about an unknown field, or the field cancels.")
    return formulas


def _has_normal(formula: sympy.Expr, scope: Scope) -> bool:
    return bool(formula.has(*map(normal, scope.space)))
