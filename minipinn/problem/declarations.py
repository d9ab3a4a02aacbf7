"""Check the names and numbers that a problem declares, and collect them in a Scope."""

import contextlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, as_float
from minipinn.notation.complex_parts import IMAGINARY, joined
from minipinn.notation.geometry.coordinates import Coordinates
from minipinn.notation.geometry.vectors import scalar
from minipinn.notation.jumps import pointwise
from minipinn.notation.limits import number
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope
from minipinn.notation.terms import UnknownFunction, coordinate, is_law
from minipinn.notation.tokens import NAME, tokenise
from minipinn.notation.unsupported import INFINITE
from minipinn.problem import callables, laws
from minipinn.problem.callables import signature
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Function
from minipinn.problem.residual import Residual
from minipinn.problem.tables.table import Table
from minipinn.problem.unknowns import DEGREES

MAX_COORDINATES = 20  # the most that are tested. `solve` and the C core take fewer.


def texts(keyword: str, value: Any) -> list[str]:
    """One string, or several, as a list."""
    items = [value] if isinstance(value, str) else value
    if isinstance(items, Iterable) and not isinstance(items, Mapping):
        items = list(items)
        if all(isinstance(item, str) for item in items):
            return items
    raise ProblemError(f"`{keyword}` must be a string or a list of strings; got {value!r}.")


def table(keyword: str, value: Any) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ProblemError(f"`{keyword}` must be a dict by name; got {value!r}.")
    return dict(value or {})


@dataclass(frozen=True)
class Declarations:
    """The keywords of a Problem that give names, as they were typed."""

    domain: dict[str, Any]
    vary: dict[str, Any]
    fields: list[str]
    parameters: dict[str, Any]
    infer: dict[str, Any]
    periodic: list[str]
    statements: list[str]  # the equations and the conditions
    coordinates: Any

    def __post_init__(self) -> None:
        _check_names(self.names)
        if not 1 <= len(self.domain) <= MAX_COORDINATES - len(self.vary):
            raise ProblemError(
                f"`domain` needs 1 to {MAX_COORDINATES} coordinates, as in {{'x': (0, 1)}}; it has "
                f"{len(self.domain)}."
            )
        if not self.fields:
            raise ProblemError("`fields` needs at least one name, such as 'u'.")

    @property
    def names(self) -> list[str]:
        return [*self.domain, *self.vary, *self._fields, *self.parameters, *self._unknowns]

    @property
    def _fields(self) -> list[str]:
        return [signature(key)[0] for key in self.fields]

    @property
    def _unknowns(self) -> list[str]:
        return [signature(key)[0] for key in self.infer]

    @property
    def _texts(self) -> list[str]:
        return self.statements + [v for v in self.parameters.values() if isinstance(v, str)]

    @property
    def is_complex(self) -> bool:
        """Does the problem use i, a number such as 2j, or a complex parameter?"""
        tokens = [token for text in self._texts for token in tokenise(text)]
        has_i = "i" not in self.names and any(token.text == "i" for token in tokens)
        has_j = any(token.kind == "number" and token.text.endswith("j") for token in tokens)
        return has_i or has_j or any(map(callables.has_complex_values, self.parameters.values()))

    def scope(self, is_complex: bool) -> Scope:
        """Give each name its meaning. Each step may use the names of those before it."""
        # 1. The constant parameters, such as L = "2*pi".
        constants = self._constants()

        # 2. The coordinates. The end of an interval may be a constant, as in (0, "L").
        intervals = self.domain | self.vary
        box = {x: _interval(x, ends, Scope(values=constants)) for x, ends in intervals.items()}
        values = {x: coordinate(x) for x in box}

        # 3. The unknowns.
        scope = Scope(box, tuple(self._fields), values | constants, is_complex=is_complex)
        for name, arguments in map(signature, self.infer):
            scope.values[name] = _unknown(name, arguments, scope)
        scope.varied, scope.inferred = tuple(self.vary), tuple(self._unknowns)
        for name, arguments in map(signature, self.fields):
            lacking = set(scope.variables) - {scope.names[scope.axis(x)] for x in arguments}
            for field in scope.real_fields(name) if arguments and lacking else ():
                scope.absent[field] = tuple(sorted(map(scope.axis, lacking)))
        has_jump = any(re.search(r"\bjump\s*\(", text) for text in self._texts)
        scope.keeps_fluxes = has_jump and "jump" not in self.names
        space = {x: box[x] for x in self.domain if x != "t"}
        scope.coordinates = Coordinates.read(self.coordinates, space)
        scope.periodic = tuple(self.periodic)

        # 4. The other parameters, in order: formulas, Python functions, tables and results.
        no_arguments = [*self.parameters, *self._unknowns]
        for name, value in self.parameters.items():
            if callable(value):
                callables.check_argument_names(name, value, scope, self._texts, no_arguments)
            if isinstance(value, Table):
                value._require_cover(name, box, self.periodic, scope.fields)
            if name not in constants:
                scope.values[name] = _parameter(name, value, scope, self._texts)
        return scope

    def _constants(self) -> dict[str, sympy.Expr]:
        """The parameters that are numbers, and then the formulas in those alone."""
        formulas = {name: v for name, v in self.parameters.items() if isinstance(v, str)}
        found = {
            name: _number(name, value)
            for name, value in self.parameters.items()
            if name not in formulas and not callable(value)
        }
        for name, text in formulas.items():
            if set(re.findall(NAME, text)) & set(self.names) <= found.keys():
                with contextlib.suppress(ProblemError):  # it is read again, in the full scope
                    found[name] = parse(Parser.sum, text, Scope(values=found))
        return found


def _unknown(name: str, arguments: list[str], scope: Scope) -> sympy.Expr:
    if not arguments:
        return coordinate(name)
    box = scope.box
    if len(arguments) == 1 and arguments[0] in scope.fields and not scope.is_complex:
        return UnknownFunction(coordinate(name), 0, scope.field_itself(arguments[0]))
    if len(set(arguments) & set(box)) < len(arguments) or len(arguments) >= len(DEGREES):
        raise ProblemError(
            f"An unknown function takes 1 to {len(DEGREES) - 1} different coordinates, as in "
            f"infer={{'{name}({[*box][-1]})': 1}}; got {name}({', '.join(arguments)}). Or it "
            f"takes one real field, as in {name}({scope.fields[0]})."
        )
    return UnknownFunction(coordinate(name), *[0] * len(arguments), *map(coordinate, arguments))


def guesses(
    infer: dict[str, Any], problem_scope: Scope, whole: Domain, residuals: list[Residual]
) -> tuple[dict[str, float], dict[str, Function]]:
    """A typical value for each unknown; and for the functions among them, the whole guess."""
    constants, functions = {}, {}
    for key, typed in infer.items():
        (name, arguments), scope, region = signature(key), problem_scope, whole
        if is_law(scope.values[name]):  # the field's value is its one coordinate
            region = laws.values_of(u := arguments[0], residuals, whole)
            scope = Scope({u: tuple(region.box[:, 0])}, values=scope.values | {u: coordinate(u)})
        if arguments and isinstance(typed, str):
            guess = formula("infer", typed, scope)
        else:
            guess = _real(f"first guess for {name!r}", typed, Scope())
        if not guess.free_symbols <= set(map(coordinate, arguments)):
            raise ProblemError(f"The first guess for {key} may use only {', '.join(arguments)}.")
        value = region.evaluate(guess, region.somewhere[None])[0]
        if np.iscomplexobj(value) or not np.isfinite(value):
            raise ProblemError(
                f"The first guess for {name!r} must be real and finite; got {typed!r}."
            )
        constants[name] = float(value)
        if arguments:
            functions[name] = Function(tuple(map(scope.axis, arguments)), guess, region)
    return constants, functions


def formula(name: str, value: Any, scope: Scope) -> sympy.Expr:
    """Text, a number, or a Python function of the coordinates, with one value at each point."""
    return pointwise(scalar(_parameter(name, value, replace(scope, scan=False))), f"`{name}`")


def _parameter(name: str, value: Any, scope: Scope, texts: Sequence[str] = ()) -> sympy.Expr:
    """As `formula`, but it may be a vector, or differentiate across a jump."""
    if callable(value):
        return callables.as_formula(name, value, scope, texts)
    return parse(Parser.sum, value, scope) if isinstance(value, str) else _number(name, value)


def _number(name: str, value: Any) -> sympy.Expr:
    """A parameter that is neither text nor a function. It may be complex."""
    if isinstance(value, Mapping | list | tuple) or getattr(value, "ndim", 0) > 0:
        raise ProblemError(
            f"The parameter {name!r} must be a finite number, a formula or a function, but it "
            "holds several values. Say where they lie, as in Table(values, x=xs); in TOML, write "
            f'{name} = {{ table = "file.csv" }}. For a range of values, use `vary`.'
        )
    parts = (np.real(value), np.imag(value)) if np.iscomplexobj(value) else (value, 0)
    return joined(*(_real(f"parameter {name!r}", part, Scope()) for part in parts))


def with_named_ends(domain: dict[str, Any], scope: Scope) -> dict[str, tuple[float | str, ...]]:
    """The intervals in numbers, but for ends such as "L", which must follow their parameter."""

    def end(typed: Any, value: float) -> float | str:
        is_named = isinstance(typed, str) and any(map(scope.is_declared, re.findall(NAME, typed)))
        return typed if is_named else value

    return {name: tuple(map(end, typed, scope.box[name])) for name, typed in domain.items()}


def _real(what: str, value: Any, scope: Scope) -> sympy.Expr:
    """A number, or text such as "2*pi"."""
    if isinstance(value, str) and not (found := parse(Parser.sum, value, scope)).has(IMAGINARY):
        return found
    real = as_float(value.item() if getattr(value, "shape", None) == () else value)
    if not math.isfinite(real):
        raise ProblemError(f"The {what} must be a finite real number; got {value!r}.")
    return number(real)


def _interval(name: str, ends: Any, scope: Scope) -> tuple[float, float]:
    if np.array(ends, dtype=object).shape != (2,):
        raise ProblemError(f"The interval of {name!r} must be a pair such as (0, 1); got {ends!r}.")
    if any(re.fullmatch(r"[-+ ]*(inf|infinity|∞|oo)", str(end).lower()) for end in ends):
        raise ProblemError(f"The interval of {name!r} must be finite; got {ends!r}. {INFINITE}")
    low, high = (float(_real(f"end of the interval of {name!r}", end, scope)) for end in ends)
    if low > high:
        raise ProblemError(f"The interval of {name!r} is reversed. Write ({high:g}, {low:g}).")
    if not 1e-12 * max(abs(low), abs(high)) < high - low < math.inf:
        raise ProblemError(
            f"The interval of {name!r} is empty: its ends must differ; got {ends!r}."
        )
    return low, high


def _check_names(names: list[str]) -> None:
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(NAME, name) or name in ("and", "or", "on"):
            raise ProblemError(
                f"{name!r} cannot be a name. Start with a letter, go on with letters, digits and "
                "'_', and avoid the words 'and', 'or' and 'on'."
            )
        if names.count(name) > 1:
            raise ProblemError(
                f"{name!r} is declared twice among `domain`, `fields`, `parameters`, `infer` "
                "and `vary`."
            )
