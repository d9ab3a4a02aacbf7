"""Python functions, Tables and earlier results as parameters: what they take and give."""

import contextlib
import inspect
import math
import numbers
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import GRID_LIMIT
from minipinn.notation.complex_parts import joined
from minipinn.notation.python import Source, from_python
from minipinn.notation.scope import Scope
from minipinn.notation.terms import coordinate
from minipinn.problem.table import Table


def as_formula(name: str, value: Any, scope: Scope, texts: Sequence[str]) -> sympy.Expr:
    """A call of the function on its coordinates. One with complex values becomes two."""
    names = _arguments(name, value, scope, texts)
    x, box = tuple(map(coordinate, names)), np.array([scope.box[axis] for axis in names]).T

    def call(function: Callable[..., Any]) -> sympy.Expr:
        return from_python(Source(name, function, x, box, scope.cuts, isinstance(value, Table)))

    if not has_complex_values(value):
        return call(value)
    return joined(call(lambda *x: np.real(value(*x))), call(lambda *x: np.imag(value(*x))))


def signature(key: Any) -> tuple[str, list[str]]:
    """The name and the arguments in a call such as "k(x, y)"."""
    call = re.fullmatch(r"\s*(.*?)\s*\((.*)\)\s*", key) if isinstance(key, str) else None
    return (call[1], [name.strip() for name in call[2].split(",")]) if call else (key, [])


def has_complex_values(value: Any) -> bool:
    """A function is asked for its values at no points, which shows their type at no cost."""
    if not callable(value):
        return isinstance(value, numbers.Complex | np.ndarray) and bool(
            np.asarray(value).imag.any()
        )
    for count in range(1, GRID_LIMIT + 1):
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            if count >= _arity(value)[0]:
                return np.iscomplexobj(value(*np.empty((count, 0))))
    return getattr(value, "is_complex", False) is True


def _arity(function: Callable[..., Any]) -> tuple[int, float, list[str]]:
    """The least and the most arguments that a function takes by position, and their names."""
    if isinstance(function, np.ufunc):
        return function.nin, function.nin, []
    try:
        every = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 0, math.inf, []
    own = [p for p in every if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    most = math.inf if any(p.kind == p.VAR_POSITIONAL for p in every) else len(own)
    return sum(p.default is p.empty for p in own), most, [p.name for p in own]


def _arguments(name: str, function: Any, scope: Scope, texts: Sequence[str]) -> tuple[str, ...]:
    """The coordinates to call a function with, in order.

    A Table, a Solution or a field names its own. One with too few arguments takes those that the
    text gives it, as in u0(x), or else those that its arguments are named after.
    """
    if isinstance(function, Table):
        return tuple(function._axes)
    domain = getattr(function, "_coordinates", None)
    if not isinstance(domain, Mapping):
        _, most, own = _arity(function)
        calls = re.findall(rf"\b{re.escape(name)}\s*\([^()]*\)", " ".join(texts))
        for names in [*(signature(call)[1] for call in calls), own]:
            if len(set(names) & set(scope.box)) == len(names) == most < len(scope.box):
                return tuple(names)
        return scope.variables if most == len(scope.variables) else scope.names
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
