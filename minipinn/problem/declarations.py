"""Check the names and numbers that a problem declares, and collect them in a Scope."""

import contextlib
import math
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, as_float
from minipinn.notation.jumps import pointwise
from minipinn.notation.parser import Parser, parse
from minipinn.notation.python import Source, from_python
from minipinn.notation.scope import Scope, number
from minipinn.notation.terms import coordinate
from minipinn.notation.tokens import NAME
from minipinn.notation.vectors import scalar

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


def declare(
    domain: dict[str, Any], fields: list[str], parameters: dict[str, Any], infer: dict[str, Any]
) -> Scope:
    """The scope in which equations are read. A parameter may use the names declared before it."""
    if not 1 <= len(domain) <= MAX_COORDINATES:
        raise ProblemError(
            f"`domain` needs 1 to {MAX_COORDINATES} coordinates, as in {{'x': (0, 1)}}; it has "
            f"{len(domain)}."
        )
    if not fields:
        raise ProblemError("`fields` needs at least one name, such as 'u'.")
    _check_names([*domain, *fields, *parameters, *infer])

    plain = {
        name: constant(f"parameter {name!r}", value, Scope())
        for name, value in parameters.items()
        if not isinstance(value, str) and not callable(value)
    }
    declared = {*domain, *fields, *parameters, *infer}
    for name, value in parameters.items():  # an interval may use text such as L = "2*pi" too
        if isinstance(value, str) and declared & set(re.findall(NAME, value)) <= plain.keys():
            with contextlib.suppress(ProblemError):  # it is read again below, in the full scope
                plain[name] = parse(Parser.sum, value, Scope(values=plain))
    box = {name: _interval(name, ends, Scope(values=plain)) for name, ends in domain.items()}
    symbols = {name: coordinate(name) for name in [*box, *infer]}
    scope = Scope(box, tuple(fields), symbols | plain)
    for name, value in parameters.items():
        if name not in plain:
            scope.values[name] = _parameter(name, value, scope)
    return scope


def formula(name: str, value: Any, scope: Scope) -> sympy.Expr:
    """Text, a number, or a Python function of the coordinates, with one value at each point."""
    return pointwise(scalar(_parameter(name, value, replace(scope, scan=False))), f"`{name}`")


def _parameter(name: str, value: Any, scope: Scope) -> sympy.Expr:
    """As `formula`, but it may be a vector, or differentiate across a jump."""
    if callable(value):
        names = _arguments(name, value, scope)
        box = np.array([scope.box[axis] for axis in names]).T
        return from_python(Source(name, value, tuple(map(coordinate, names)), box, scope.cuts))
    return (
        parse(Parser.sum, value, scope) if isinstance(value, str) else constant(name, value, scope)
    )


def _arguments(name: str, function: Callable[..., Any], scope: Scope) -> tuple[str, ...]:
    """The coordinates to call a function with, in order. A Solution or a field names its own."""
    problem = getattr(function, "problem", None) or getattr(function, "_problem", None)
    domain = getattr(problem, "domain", None)
    if not isinstance(domain, Mapping):
        return scope.names
    if domain.keys() <= scope.box.keys():
        return tuple(domain)
    mismatch = (
        f"{name!r} is a solution in ({', '.join(domain)}), but this problem is in "
        f"({', '.join(scope.box)}). Use the same names in both, or wrap it in a Python function."
    )
    if len(domain) != len(scope.box):
        raise ProblemError(mismatch)
    warnings.warn(f"{mismatch} The coordinates are matched by position.", stacklevel=2)
    return scope.names


def with_named_ends(domain: dict[str, Any], scope: Scope) -> dict[str, tuple[float | str, ...]]:
    """The intervals in numbers, but for ends such as "L", which must follow their parameter."""

    def end(typed: Any, value: float) -> float | str:
        is_named = isinstance(typed, str) and any(map(scope.is_declared, re.findall(NAME, typed)))
        return typed if is_named else value

    return {name: tuple(map(end, domain[name], ends)) for name, ends in scope.box.items()}


def constant(what: str, value: Any, scope: Scope) -> sympy.Expr:
    """A number, or text such as "2*pi"."""
    if isinstance(value, str):
        return parse(Parser.sum, value, scope)
    real = as_float(value.item() if getattr(value, "shape", None) == () else value)
    if not math.isfinite(real):
        raise ProblemError(f"The {what} must be a finite real number; got {value!r}.")
    return number(real)


def _interval(name: str, ends: Any, scope: Scope) -> tuple[float, float]:
    if np.array(ends, dtype=object).shape != (2,):
        raise ProblemError(f"The interval of {name!r} must be a pair such as (0, 1); got {ends!r}.")
    low, high = (float(constant(f"end of the interval of {name!r}", end, scope)) for end in ends)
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
                f"{name!r} is declared twice among `domain`, `fields`, `parameters` and `infer`."
            )
