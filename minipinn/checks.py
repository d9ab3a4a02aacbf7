"""The package's error and warning, and the argument checks that every layer shares."""

import contextlib
import difflib
import importlib
import math
import numbers
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class ProblemError(ValueError):
    """A problem that cannot be read, or cannot be solved as it is stated."""


class ConvergenceWarning(UserWarning):
    """A result that should not be trusted."""


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or lists them all."""
    known = list(known)
    by_lower_case = {option.lower(): option for option in reversed(known)}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if near:
        return f"Did you mean {by_lower_case[near[0]]!r}?"
    return f"Known names: {', '.join(known)}."


def whole_number(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def switch(name: str, value: object) -> bool:
    if isinstance(value, Iterable) or value not in (True, False):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def as_float(value: object) -> float:
    """`value` as a float; NaN if it is no real number, or too large for one."""
    try:
        return float(value) if isinstance(value, numbers.Real) else math.nan
    except OverflowError:
        return math.nan


def positive_number(name: str, value: object, most: float = math.inf, zero: bool = False) -> float:
    """`value` as a finite float in (0, most], or in [0, most] if `zero` is allowed."""
    number = as_float(value)
    if not (math.isfinite(number) and 0 <= number <= most and (zero or number > 0)):
        limits = "at least 0" if zero else "above 0"
        limits += f" and at most {most:g}" if most < math.inf else ""
        raise ValueError(f"{name} must be a number {limits}; got {value!r}.")
    return number


def file_path(name: str, value: object) -> Path:
    """`value` as a path, with ~ expanded."""
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, as text or a Path; got {value!r}.")
    return Path(os.path.expanduser(value))


def optional(module: str, extra: str) -> Any:
    """Import a module that only one of minipinn's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module}, which is optional. In minipinn's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error


def memory_limit() -> float:
    """The most memory, in bytes, that one request may take."""
    setting = os.environ.get("MINIPINN_MEMORY_GB") or "4"
    with contextlib.suppress(ValueError):
        if float(setting) > 0:
            return 1e9 * float(setting)
    raise ValueError(f"MINIPINN_MEMORY_GB must be a number above 0, such as 8; got {setting!r}.")


def check_memory(floats: float, request: str, remedy: str) -> None:
    """Refuse a request for this many float64 numbers, before anything is allocated."""
    if 8 * floats > memory_limit():
        raise ValueError(
            f"{request} would need about {min(8 * floats, 1e300) / 1e9:.3g} GB of memory, and the "
            f"limit is {memory_limit() / 1e9:g} GB. {remedy}, or raise the limit with the "
            "environment variable MINIPINN_MEMORY_GB."
        )
