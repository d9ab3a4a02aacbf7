"""Functions of a field, such as a conductivity k(T), that are given in Python or to be inferred.

Nothing says beforehand which values the field will take. So a Python function is not scanned, and
is differentiated with steps that it chooses itself. An unknown one takes its range from the data.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import GRID_LIMIT
from minipinn.notation.functions import PythonFunction
from minipinn.notation.python import Source
from minipinn.notation.terms import Term, coordinate, terms_of
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual
from minipinn.problem.tables.data import observed, subject

STEPS = 4.0 ** np.arange(-8, -1)  # of the differences, as shares of the argument's size
OFFSETS = np.arange(-4, 5)
NOISE = 2e-15  # the rounding error of a difference, per unit of the function's size
# A saved file holds only the coefficients of an unknown function, so these are part of its format.
MARGIN = 0.1  # its features reach this share of the range beyond the known values,
NODES = 17  # which include those of each condition on a grid of so many points an axis


class Law(Source):
    """A Source that is called with whatever is typed in its bracket: k(T), or a kernel K(x, s)."""

    is_free = True

    def derivative(self, axes: tuple[int, ...]) -> Callable[..., Any]:
        f: Callable[..., Any] = self._within_reach if self.kind == "table" else self
        for l in sorted(set(axes)):
            f = _differences(f, l, axes.count(l))
        return f

    def _within_reach(self, *x: Any) -> Any:
        """Far beyond its table, a spline is wild. Gauss-Newton may go there on its way."""
        low, high = self.box + MARGIN * np.ptp(self.box, axis=0) * [[-1], [1]]
        return self(*map(np.clip, x, low, high))


def _differences(f: Callable[..., Any], l: int, order: int) -> Callable[..., Any]:
    """A derivative by argument l, on nine points. Short steps lose digits, and long ones features.

    So lengthen the step for as long as the result stays within the rounding of all shorter ones.
    """
    powers = np.vander(OFFSETS, increasing=True).T.astype(float)
    weights = np.linalg.solve(powers, math.factorial(order) * (np.arange(len(OFFSETS)) == order))

    def derivative(*columns: Any) -> Any:
        x = np.broadcast_arrays(*columns)
        size = np.abs(x[l][np.isfinite(x[l])]).max(initial=0) or 1.0
        best, low, high = np.full(x[l].shape, np.nan), -np.inf, np.inf
        for h in size * STEPS:
            values = np.array([f(*x[:l], x[l] + k * h, *x[l + 1 :]) for k in OFFSETS])
            found = np.tensordot(weights, values - values[len(OFFSETS) // 2], 1) / h**order
            spread = np.ptp(values, axis=0) * size / (h * len(OFFSETS))  # from rounding x + k·h
            noise = NOISE * (np.abs(values).max(axis=0) + spread) * np.abs(weights).sum() / h**order
            low, high = np.maximum(low, found - noise), np.minimum(high, found + noise)
            best = np.where(low <= high, found, best)
        return best

    return derivative


def values_of(field: str, residuals: Iterable[Residual], region: Domain) -> Domain:
    """Where an unknown function of a field is needed: around what is measured or prescribed."""
    known: list[float] = []
    for r in residuals:
        terms, x = terms_of(r.formula), set(map(coordinate, region.names))
        if r.kind == "data" and subject(r) == field:
            known += observed(r)[1].tolist()
        elif r.kind in ("initial", "boundary") and r.formula.free_symbols - x == {*terms[:1]}:
            known += _prescribed(r, terms[0], region) if terms and terms[0].field == field else []
    if not known or min(known) == max(known):
        raise ProblemError(
            f"An unknown function of {field} needs the range of {field}. Measure {field} in `data`."
        )
    low, high, u = min(known), max(known), coordinate(field)
    box = np.array([[low], [high]]) + MARGIN * (high - low) * np.array([[-1], [1]])
    return Domain((field,), box[0], box[1], np.zeros(1, dtype=bool), ((u - low) * (u - high),))


def _prescribed(condition: Residual, term: Term, region: Domain) -> list[float]:
    """The values in a condition such as u = sin(x). A loaded problem has no Python function."""
    slope, is_value = condition.formula.diff(term), not any(term.orders)
    if (
        not (is_value and slope.is_number)
        or condition.formula.has(PythonFunction)
        or region.d > GRID_LIMIT
    ):
        return []
    x = on_grid(region, region.axes([NODES] * region.d))(condition).x
    value = -condition.formula.xreplace({term: sympy.S.Zero}) / slope
    values = region.evaluate(value, x[condition.covers(region, x)])
    return values[np.isfinite(values)].tolist()
