"""What a bracket after a formula means: u(x=0), u(t, 0), u(t - 1), u0(x - c*t) or k(T)."""

from collections.abc import Sequence

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.complex_parts import IMAGINARY
from minipinn.notation.functions import AsReal, PythonFunction
from minipinn.notation.geometry.vectors import scalar
from minipinn.notation.jumps import pointwise
from minipinn.notation.limits import checked
from minipinn.notation.scope import Scope
from minipinn.notation.terms import (
    Elsewhere,
    Flux,
    Term,
    UnknownFunction,
    coordinate,
    elsewhere_in,
    is_law,
    normal,
    opened,
    terms_of,
)

AT_AN_END = 1e-12  # a value this share of an interval from its end means that end

Argument = tuple[str | None, sympy.Expr]  # x=0 is ("x", 0), and a plain 0 is (None, 0)


def place(scope: Scope, formula: sympy.Expr, arguments: Sequence[Argument]) -> sympy.Expr:
    """The formula with some coordinates fixed, or replaced by other formulas."""
    values = [value for name, value in arguments if name is None]
    if len(values) == len(arguments) and (result := _called(scope, formula, values)) is not None:
        return checked(result)
    named = _named(scope, formula, arguments)
    if len(dict(named)) < len(named):
        raise ProblemError("A coordinate is given twice.")
    given = {scope.axis(name): value for name, value in named if value != coordinate(name)}
    is_explicit = not opened(formula).has(Term, Elsewhere, PythonFunction, UnknownFunction, Flux)
    if is_explicit and all(_is_real_formula(value) for value in given.values()):  # u0(x - c*t)
        changes = {coordinate(scope.names[l]): AsReal(value) for l, value in given.items()}
        return checked(formula.xreplace(changes))
    if all(value.is_number for value in given.values()):
        return fix(scope, formula, given)
    return scope.moved(pointwise(formula, "This"), given)


def _called(scope: Scope, formula: sympy.Expr, values: list[sympy.Expr]) -> sympy.Expr | None:
    """A function of a field, such as k(T) or k(T/2), at these values. None for anything else."""
    if is_law(formula):
        own = formula.x if isinstance(formula, UnknownFunction) else formula.args
        if len(values) != len(own) or any(value.has(IMAGINARY) for value in values):
            raise ProblemError(f"This function takes {len(own)} real argument(s).")
        first = formula.args[: len(formula.args) - len(own)]
        return formula if {*values} == {*own} else formula.func(*first, *map(scalar, values))
    fields = [scope.field_itself(name) for name in scope.fields]
    used = [u for u in fields if formula.has(*terms_of(u))]
    given = [value for value in values if opened(value).has(Term)]
    if not given or formula in fields:  # u(1 - u) lacks a '*'
        return None
    are_its_own = all(str(value) in scope.box or formula.has(*terms_of(value)) for value in values)
    if are_its_own and [u for u in fields if u in given] == given:
        return formula  # as in k(T), k(x, T) or R(u, v)
    if len(values) == 1 and len(used) == 1 and terms_of(formula) == used:
        return formula.xreplace({used[0]: AsReal(scalar(values[0]))})
    return None


def _is_real_formula(value: sympy.Expr) -> bool:
    return bool(value.free_symbols) and not opened(value).has(Term, IMAGINARY)


def _named(
    scope: Scope, formula: sympy.Expr, arguments: Sequence[Argument]
) -> list[tuple[str, sympy.Expr]]:
    """Each argument with the name of its coordinate."""
    by_position = [value for name, value in arguments if name is None]
    by_name = [(name, value) for name, value in arguments if name is not None]
    for names in (scope.names, scope.variables, scope.arguments(formula)):
        if names and len(names) == len(by_position):
            _require_order(scope, formula, dict(zip(names, by_position, strict=True)))
            return [*zip(names, by_position, strict=True), *by_name]
    used = [name for name in scope.variables if arguments[0][1].has(coordinate(name))]
    if len(arguments) == len(by_position) == len(used) == 1:  # as in u(t - 1)
        return [(used[0], by_position[0])]
    if by_name and all(value.is_Symbol for value in by_position):  # as in u(x, t=0)
        return [(name or str(value), value) for name, value in arguments]
    raise ProblemError(
        f"Give every coordinate, in the order ({', '.join(scope.box)}), or name those to "
        "fix, as in u(x=0). For a product, write '*' before the bracket."
    )


def _require_order(scope: Scope, formula: sympy.Expr, given: dict[str, sympy.Expr]) -> None:
    """In (t, x), u(x, 0) is a slip. A known function, such as u0(t), may take any argument."""
    for name, value in given.items() if terms_of(formula) else ():
        if value.has(*map(coordinate, scope.variables)) and not value.has(coordinate(name)):
            raise ProblemError(
                f"This gives {name} the value of another coordinate. Arguments follow the order of "
                f"`domain`, ({', '.join(scope.box)}); or name them, as in u({name}=0)."
            )


def as_moved(scope: Scope, formula: sympy.Expr) -> sympy.Expr:
    """`formula` with each u(x=0) as a Moved, for a residual that does not itself lie at x = 0."""
    changes = {s: s.of(as_moved(scope, s.integrand)) for s in elsewhere_in(formula)}
    for term in terms_of(formula):
        changes[term] = scope.moved(term.placed(()), {l: sympy.Float(x) for l, x in term.at})
    return formula.xreplace(changes)


def fix(scope: Scope, formula: sympy.Expr, fixed: dict[int, sympy.Expr]) -> sympy.Expr:
    """`formula` on a face, line or point of the box. `fixed` has the values, by axis."""
    pointwise(formula, "This")
    at = {l: _inside(scope, scope.names[l], value) for l, value in fixed.items()}
    changes = {coordinate(scope.names[l]): value for l, value in fixed.items()}
    for term in terms_of(formula):
        changes[term] = term.placed(tuple(sorted((at | dict(term.at)).items())))
    for symbol in elsewhere_in(formula):
        kept = {l: value for l, value in fixed.items() if l not in symbol.axes}
        changes[symbol] = symbol.of(fix(scope, symbol.integrand, kept), changes)

    # On a single face the outward normal is known: −1 or 1 along its axis, and 0 along the others.
    ends = {l: scope.box[scope.names[l]] for l in at if l in scope.space}
    outward = {l: -1 if at[l] == ends[l][0] else 1 for l in ends if at[l] in ends[l]}
    if len(outward) == 1:
        changes |= {normal(l): sympy.Integer(outward.get(l, 0)) for l in scope.space}
    return checked(formula.xreplace(changes))


def _inside(scope: Scope, name: str, value: sympy.Expr) -> float:
    number, (low, high) = float(value), scope.box[name]
    for end in (low, high):
        if abs(number - end) <= AT_AN_END * (high - low):
            return end
    if not low < number < high:
        raise ProblemError(
            f"{name} = {number} is outside the domain, where {name} runs from {low} to {high}."
        )
    return number
