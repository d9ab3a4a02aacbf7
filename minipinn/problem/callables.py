"""Python functions, Tables and earlier results as parameters: what they take and give."""

import contextlib
import functools
import inspect
import itertools
import math
import numbers
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import GRID_LIMIT
from minipinn.notation.complex_parts import joined
from minipinn.notation.python import Source, from_python
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Blank, Term, coordinate, terms_of
from minipinn.notation.tokens import NAME
from minipinn.problem.laws import Law
from minipinn.problem.tables.table import Table

ANGLES = {"theta", "θ", "phi", "φ"}


class Positional(NamedTuple):
    """The arguments that a function takes by position."""

    least: int
    most: float
    names: list[str]


def as_formula(name: str, value: Any, scope: Scope, texts: Sequence[str]) -> sympy.Expr:
    """A call of the function on its coordinates. One with complex values becomes two."""
    if _is_result(value):
        value = getattr(value, "_fields", [value])[0]  # a Solution stands for its first field
    if x := _free_arguments(name, value, scope, texts):
        return _law(name, value, x)
    names = _arguments(name, value, scope, texts)
    x, box = tuple(map(coordinate, names)), np.array([scope.box[axis] for axis in names]).T
    source = Source(name, value, x, box, scope.cuts)
    if isinstance(value, Table):
        source = replace(source, kind="table", kinks=value._kinks, compiled_work=value._work)
    elif _is_result(value):  # a guess may reach beyond the domain that it was found on
        is_guess = name == "guess" and not scope.scan
        source = replace(source, kind="result", function=replace(value, _extrapolates=is_guess))
    if not has_complex_values(value):
        return from_python(source)
    return joined(*(from_python(replace(source, part=f, scans={})) for f in (np.real, np.imag)))


def _law(name: str, value: Any, x: tuple[sympy.Symbol, ...]) -> sympy.Expr:
    if has_complex_values(value):
        raise ProblemError(
            f"{name!r} takes a field or a dummy, so it must be real. Give its parts."
        )
    if isinstance(value, Table):
        box = np.array([(axis.min(), axis.max()) for axis in value._axes.values()]).T
        return from_python(Law(name, value, x, box, [], "table"))
    return from_python(Law(name, value, x, np.outer([-np.inf, np.inf], np.ones(len(x))), []))


def _free_arguments(
    name: str, function: Any, scope: Scope, texts: Sequence[str]
) -> tuple[sympy.Symbol, ...]:
    """The arguments of a function of a field, or of a kernel K(x, s). Any other function has none.

    Its own names may show that it is one, and what a plain k stands for. Or else the text does.
    """

    def meaning(word: str) -> sympy.Symbol:
        with contextlib.suppress(ProblemError):
            if isinstance(found := scope.lookup(word), Term) or word in scope.box:
                return found
        return Blank(word, real=True)

    if (
        own := getattr(function, "_axes", None) or getattr(function, "_coordinates", None)
    ) is not None:
        is_free = not _is_result(function) and any(
            word in scope.fields or word.startswith("#") or terms_of(meaning(word)) for word in own
        )
        return tuple(map(meaning, own)) if is_free else ()
    least, _, names = _positional(function)
    named = () if _is_from_library(function) else tuple(map(meaning, names[: max(least, 1)]))
    if any(map(terms_of, named)) and not any(isinstance(x, Blank) for x in named):
        return named
    dummies = set(re.findall(rf",\s*({NAME})\s*,", " ".join(_calls("integral", texts)))) - {
        *scope.box
    }
    for call in _calls(name, texts):
        words, count = re.findall(NAME, call), _without_brackets(call).count(",") + 1
        has_a_field = any(w in scope.fields or terms_of(meaning(w)) for w in words)
        if "=" not in _without_brackets(call) and (
            has_a_field or (count > 1 and dummies & {*words})
        ):
            return tuple(Blank(f"#{k}", real=True) for k in range(count))
    return ()


def _calls(name: str, texts: Sequence[str]) -> Iterator[str]:
    """All that is inside the bracket of each name(…) in the texts."""
    for text in texts:
        for start in (match.end() for match in re.finditer(rf"\b{re.escape(name)}\s*\(", text)):
            depths = itertools.accumulate((c == "(") - (c == ")") for c in text[start:])
            yield text[start : start + [*depths, -1].index(-1)]


def _without_brackets(text: str) -> str:
    shorter = re.sub(r"\([^()]*\)", "", text)
    return text if shorter == text else _without_brackets(shorter)


def _is_result(value: Any) -> bool:
    """Is it a Solution or a Field? Those classes build on this layer, which cannot import them."""
    return hasattr(value, "_model") and hasattr(value, "_coordinates")


def check_argument_names(
    name: str, function: Any, scope: Scope, texts: Sequence[str], declared: Collection[str]
) -> None:
    """A function of the coordinates must not seem to take a field or a parameter."""
    if _free_arguments(name, function, scope, texts):
        return
    if isinstance(function, Table):
        arguments = list(function._axes)
    elif _is_from_library(function) or hasattr(function, "_coordinates"):
        arguments = []
    else:  # those that will be given a value
        least, _, names = _positional(function)
        arguments = names[: max(least, len(_by_name(names, least, scope) or scope.names))]
    rule = f"a Python function or a Table is called with the coordinates ({', '.join(scope.box)})"
    otherwise = "If a coordinate is meant, give the argument its name."
    for word in arguments:
        is_taken = word in scope.box or word in declared
        if not is_taken and (field := _field_in(word, scope)):
            raise ProblemError(
                f"{name!r} takes {word!r}, which seems to stand for the field {field!r}. If it "
                f"does, say so in the text, as in {name}({field}). {otherwise}"
            )
    for word in arguments:
        if word in declared and word != name:
            raise ProblemError(
                f"{name!r} takes {word!r}, which is a parameter or is to be inferred, but {rule} "
                f"alone. Write {name} as a formula. {otherwise}"
            )


def _field_in(word: str, scope: Scope) -> str | None:
    """The field that a name such as T, T_x, Tx, dTdx or temperature stands for."""
    x = "|".join(map(re.escape, scope.box))
    for field in scope.fields:
        u = re.escape(field) + "|[tT]emp(erature)?" * (field == "T")
        if re.fullmatch(rf"({u})(_?({x}))*|d\d?({u})(_?d({x})\d?)*|grad_?({u})", word):
            return field
    return None


def _is_from_library(function: Any) -> bool:
    """NumPy and SciPy call their arguments x, whatever they stand for."""
    while isinstance(function, functools.partial | np.vectorize):
        function = function.pyfunc if isinstance(function, np.vectorize) else function.func
    return str(getattr(function, "__module__", "")).partition(".")[0] in ("numpy", "scipy")


def signature(key: Any) -> tuple[str, list[str]]:
    """The name and the arguments in a call such as "k(x, y)"."""
    call = re.fullmatch(r"\s*(.*?)\s*\((.*)\)\s*", key) if isinstance(key, str) else None
    return (call[1], [name.strip() for name in call[2].split(",")]) if call else (key, [])


def has_complex_values(value: Any) -> bool:
    """A function is asked for its values at no points, which shows their type at no cost."""
    if not callable(value):
        is_number = isinstance(value, numbers.Complex | np.ndarray)
        return is_number and bool(np.asarray(value).imag.any())
    for count in range(1, GRID_LIMIT + 1):
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            if count >= _positional(value).least:
                return np.iscomplexobj(value(*np.empty((count, 0))))
    return getattr(value, "is_complex", False) is True


def _positional(function: Callable[..., Any]) -> Positional:
    if isinstance(function, np.vectorize):
        return _positional(function.pyfunc)
    if isinstance(function, np.ufunc):
        return Positional(function.nin, function.nin, [])
    try:
        every = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return Positional(0, math.inf, [])
    taken = [p for p in every if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    most = math.inf if any(p.kind == p.VAR_POSITIONAL for p in every) else len(taken)
    return Positional(sum(p.default is p.empty for p in taken), most, [p.name for p in taken])


def _by_name(names: list[str], least: int, scope: Scope) -> tuple[str, ...]:
    """The first arguments that are named after coordinates, if the function needs no others."""
    leading = tuple(itertools.takewhile(scope.box.__contains__, names))
    return leading if len(leading) >= least else ()


def _arguments(name: str, function: Any, scope: Scope, texts: Sequence[str]) -> tuple[str, ...]:
    """The coordinates to call a function with, in order.

    A Table or a field names its own. A function takes those that the text gives it, as in u0(x);
    or else those that its arguments are named after; or else all of them.
    """
    if isinstance(function, Table):
        return tuple(function._axes)
    domain = getattr(function, "_coordinates", None)
    if isinstance(domain, Mapping):
        if not domain.keys() <= scope.box.keys():
            raise ProblemError(
                f"{name!r} is a solution in ({', '.join(domain)}), but this problem is in "
                f"({', '.join(scope.box)}). Use the same names in both, or wrap it in a Python "
                "function."
            )
        return tuple(domain)
    least, most, names = _positional(function)
    for inside in _calls(name, texts):
        typed = tuple(word.strip() for word in inside.split(","))
        are_some_coordinates = len(set(typed) & set(scope.box)) == len(typed) < len(scope.box)
        if are_some_coordinates and least <= len(typed) <= most:
            return _in_order(name, function, typed)
    every = scope.variables if most == len(scope.variables) else scope.names
    return _by_name(names, least, scope) or _in_order(name, function, every)


def _in_order(name: str, function: Any, given: tuple[str, ...]) -> tuple[str, ...]:
    """The coordinates `given`, unless the names of the arguments show that others are meant."""
    taken = [] if _is_from_library(function) else _positional(function).names[: len(given)]
    if set(taken) == set(given):
        return tuple(taken)
    confuses_polar = any(
        {"x", "y"} <= set(cartesian) - set(polar) and ANGLES & set(polar) - set(cartesian)
        for cartesian, polar in ((taken, given), (given, taken))
    )
    for argument, x in zip(taken, given, strict=False):
        if argument != x and (argument in given or confuses_polar):
            raise ProblemError(
                f"The function given for {name!r} takes ({', '.join(taken)}), but the coordinates "
                f"are ({', '.join(given)}), so its {argument!r} would be given {x}. Name every "
                "argument after its coordinate."
            )
    return given
