"""Interval arithmetic: bounds on a formula over whole boxes, where samples see only points.

Each operation maps bounds on its arguments to bounds on its result. They may be too wide, as in
x − x, but they narrow as the box shrinks. A test is a number: 0 for false and 1 for true.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special
import sympy

from minipinn.notation.functions import NUMPY, AsReal, Bound, Floor, bind


class Interval(NamedTuple):
    low: Any  # numbers, or arrays of one shape
    high: Any


ANYTHING = Interval(-np.inf, np.inf)


@functools.lru_cache(maxsize=256)
def enclosure(formula: sympy.Basic) -> Bound:
    """A function from an Interval for each symbol to one that holds all of `formula`'s values."""

    def exactly(value: Any) -> Any:
        return tuple(map(exactly, value)) if isinstance(value, tuple) else _hull(1.0 * value)

    return bind(formula, {}, _TABLE, lambda _, value: lambda _: exactly(value))


def _hull(*values: Any) -> Interval:
    return Interval(functools.reduce(np.fmin, values), functools.reduce(np.fmax, values))


def _unless(broken: Any, a: Interval, instead: Interval = ANYTHING) -> Interval:
    return Interval(np.where(broken, instead.low, a.low), np.where(broken, instead.high, a.high))


def _monotone(f: Callable[..., Any], least: float = -np.inf, most: float = np.inf) -> Any:
    return lambda a: _hull(f(np.clip(a.low, least, most)), f(np.clip(a.high, least, most)))


def _rising(f: Callable[[Any, Any], Any]) -> Callable[..., Interval]:
    """For a function of many arguments that rises with each of them."""
    return lambda *parts: Interval(
        *(functools.reduce(f, ends) for ends in zip(*parts, strict=True))
    )


def _times(a: Interval, b: Interval) -> Interval:
    return _hull(*(np.where((p == 0) | (q == 0), 0.0, p * q) for p in a for q in b))


def _abs(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(-a.low, a.high))


def _power(a: Interval, b: Interval) -> Interval:
    p = b.low
    if np.ndim(p) or p != b.high:  # aᵇ = exp(b·log a)
        return _monotone(np.exp)(_times(b, _monotone(np.log, 0)(a)))
    if p % 2 == 1:
        return _unless((p < 0) & (a.low <= 0) & (a.high >= 0), _hull(a.low**p, a.high**p))
    return _monotone(lambda x: x**p, 0)(a if p % 1 else _abs(a))


def _reaches(a: Interval, phase: float, period: float) -> Any:
    """Does it hold phase + k·period, for some whole number k?"""
    return ~(np.ceil((a.low - phase) / period) > (a.high - phase) / period)


def _wave(f: Callable[..., Any], crest: float) -> Callable[[Interval], Interval]:
    def bounds(a: Interval) -> Interval:
        low, high = _hull(*map(f, a))
        return Interval(
            np.where(_reaches(a, crest + np.pi, 2 * np.pi), -1.0, low),
            np.where(_reaches(a, crest, 2 * np.pi), 1.0, high),
        )

    return bounds


def _with_poles(f: Callable[..., Any], pole: float) -> Callable[[Interval], Interval]:
    return lambda a: _unless(_reaches(a, pole, np.pi), _hull(*map(f, a)))


def _angle(y: Interval, x: Interval) -> Interval:
    on_the_cut = (x.low <= 0) & (y.low <= 0) & (y.high >= 0)
    corners = _hull(*(np.arctan2(p, q) for p in y for q in x))
    return _unless(on_the_cut, corners, Interval(-np.pi, np.pi))


def _bessel(order: Interval, x: Interval) -> Interval:
    """For an order of at least one, or a whole one, |J| ≤ 1 and |J′| ≤ 1."""
    middle, reach = scipy.special.jv(order.low, (x.low + x.high) / 2), (x.high - x.low) / 2
    bounds = Interval(np.fmax(middle - reach, -1), np.fmin(middle + reach, 1))
    return _unless(order.low < 1 and order.low % 1 != 0, bounds)


def _less(a: Interval, b: Interval) -> Interval:
    return Interval(1.0 * (a.high < b.low), 1.0 * (a.low <= b.high))


def _not(test: Interval) -> Interval:
    return Interval(1 - test.high, 1 - test.low)


def _cases(*cases: tuple[Interval, Interval]) -> Interval:
    """The hull of the branches that may be taken."""
    result, still_open = Interval(np.inf, -np.inf), np.True_
    for value, test in cases:
        wider = Interval(np.minimum(result.low, value.low), np.maximum(result.high, value.high))
        result = _unless(still_open & (test.high > 0), result, wider)
        still_open = still_open & (test.low == 0)
    return result


# The monotone functions, each with the interval on which it is defined.
_MONOTONE = {
    **dict.fromkeys((sympy.exp, sympy.sinh, sympy.tanh, sympy.atan, sympy.asinh), ANYTHING),
    **dict.fromkeys((sympy.erf, sympy.erfc, sympy.sign, Floor), ANYTHING),
    **dict.fromkeys((sympy.asin, sympy.acos, sympy.atanh), Interval(-1, 1)),
    sympy.log: Interval(0, np.inf),
    sympy.acosh: Interval(1, np.inf),
}
_TRUE, _PERHAPS = Interval(1.0, 1.0), Interval(0.0, 1.0)
_TABLE: dict[type, Callable[..., Any]] = {
    sympy.Add: _rising(np.add),
    sympy.Mul: lambda *parts: functools.reduce(_times, parts),
    sympy.Pow: _power,
    sympy.Abs: _abs,
    sympy.sin: _wave(np.sin, np.pi / 2),
    sympy.cos: _wave(np.cos, 0),
    sympy.tan: _with_poles(np.tan, np.pi / 2),
    sympy.cot: _with_poles(lambda x: 1 / np.tan(x), 0),
    sympy.cosh: lambda a: _monotone(np.cosh)(_abs(a)),
    sympy.coth: lambda a: _power(_monotone(np.tanh)(a), _hull(-1.0)),
    sympy.atan2: _angle,
    sympy.besselj: _bessel,
    **{f: _monotone(NUMPY[f], *defined_on) for f, defined_on in _MONOTONE.items()},
    sympy.Heaviside: lambda a, _: _less(_hull(0.0), a),
    **dict.fromkeys((sympy.re, sympy.im, sympy.arg), lambda _: ANYTHING),
    **dict.fromkeys((sympy.Min, sympy.And), _rising(np.minimum)),
    **dict.fromkeys((sympy.Max, sympy.Or), _rising(np.maximum)),
    **dict.fromkeys((sympy.Lt, sympy.Le), _less),
    **dict.fromkeys((sympy.Gt, sympy.Ge), lambda a, b: _less(b, a)),
    **dict.fromkeys((sympy.Eq, sympy.Ne), lambda *_: _PERHAPS),
    AsReal: lambda a: a,
    sympy.Not: _not,
    sympy.Piecewise: _cases,
    sympy.ITE: lambda test, yes, no: _cases((yes, test), (no, _TRUE)),
    sympy.functions.elementary.piecewise.ExprCondPair: lambda value, test: (value, test),
}
