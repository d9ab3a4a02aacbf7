"""A formula in a solution's fields, as a function that can be called, differentiated and drawn.

The formula may be as plain as u. The model gives each derivative of a field that occurs in it, and
the rest is algebra, just as for a residual in training.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from minipinn import plots
from minipinn.checks import ProblemError, check_memory, suggestion, whole_number
from minipinn.fourier.patches import Patches
from minipinn.kernels import Array, Operators, Points, tensor_product
from minipinn.notation.functions import evaluate
from minipinn.notation.jumps import jumps
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import checked
from minipinn.notation.terms import (
    Place,
    Term,
    coordinate,
    expanded,
    normal,
    terms_of,
    total_derivative,
    without_deltas,
)
from minipinn.problem.collocation import Model
from minipinn.problem.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SLACK = 0.01  # a slice may lie this share of an interval beyond its end, as x = 3.15 does for π


def read(text: str, problem: Problem) -> sympy.Expr:
    """A formula in the problem's notation. A derivative across a jump is taken on each side."""
    scope = replace(problem.scope, scan=False)
    formula = checked(expanded(parse(Parser.scalar, text, scope), scope.names))
    if formula.has(*map(normal, scope.space)):
        raise ProblemError(
            f"{text!r} has a normal derivative, which has no meaning inside the region. Name a "
            "face of the box, as in u_n(x=1), or write it by components, as in x*u_x + y*u_y."
        )
    return formula


@dataclass(frozen=True, repr=False)
class Field:
    """What s["u"], s["k*u_x"], s.diff("x") and s.residuals give."""

    _problem: Problem
    _model: Model
    _formula: sympy.Expr  # in the coordinates, the fields' derivatives and the inferred constants
    _text: str  # what to call it
    _constants: Mapping[str, float] = field(default_factory=dict)  # as they were inferred

    def __call__(self, /, *by_position: ArrayLike, **by_name: ArrayLike) -> Any:
        """The values at the given coordinates, which broadcast like NumPy's arguments."""
        names = self._names
        for name in by_name:
            self._axis(name)
        given = dict(zip(names, by_position, strict=False)) | by_name
        if not len(given) == len(by_position) + len(by_name) == len(names):
            raise TypeError(f"Give each coordinate once: ({', '.join(f'{n}=…' for n in names)}).")
        columns = np.broadcast_arrays(*(np.asarray(given[name], dtype=float) for name in names))
        floats = (4 * len(names) + len(terms_of(self._formula))) * columns[0].size
        check_memory(floats, "Evaluating there", "Do it in parts")
        x = np.stack(columns, axis=-1).reshape(-1, len(names))
        known, values = ~np.isnan(x).any(axis=1), np.full(len(x), np.nan)
        if known.any():
            values[known] = self._at(Points(self._off_interfaces(x[known])))
        return values.reshape(columns[0].shape)[()]

    def _at(self, points: Points) -> Array:
        """The values at n points, as (n,). One pass gives all of a field's terms at one place."""
        equations = self._problem.equations
        values: dict[sympy.Symbol, Any] = equations.region.values(points.x)
        values |= {coordinate(name): np.float64(c) for name, c in self._constants.items()}
        passes: dict[tuple[str, Place], list[Term]] = {}
        for term in terms_of(self._formula):
            passes.setdefault((term.field, term.at), []).append(term)
        for (name, at), terms in passes.items():
            operators = Operators.derivatives(*(term.orders for term in terms))
            where = Points(points.x).moved(dict(at)) if at else points
            F = self._model.apply(equations.fields.index(name), operators, where)
            values.update(zip(terms, F, strict=True))
        return evaluate(self._formula, values, len(points))

    def _off_interfaces(self, x: Array) -> Array:
        """The points x (n, d), moved by a rounding error if the formula jumps between patches.

        Exactly on an interface, k*u_x could take k from one side and u_x from the other. The step
        is inwards, and differs by axis so that it also leaves a diagonal.
        """
        if not self._jumps_between_patches:
            return x
        region = self._problem.equations.region
        step = region.rounding * np.sqrt(1 + np.arange(region.d))
        return np.where(x > region.box.mean(axis=0), x - step, x + step)

    @cached_property
    def _jumps_between_patches(self) -> bool:
        several = isinstance(self._model, Patches) and len(self._model.pieces) > 1
        levels = (level for name in self._names for level in jumps(self._formula, coordinate(name)))
        return several and bool(terms_of(self._formula)) and next(levels, None) is not None

    def diff(self, coordinate: str, order: int = 1) -> "Field":
        """The exact derivative of this function, as another. At a jump, that of either side."""
        formula, axis = self._formula, self._axis(coordinate)
        if whole_number("order", order, least=0) > 100:
            raise ValueError(f"order must be at most 100; got {order}.")
        for _ in range(order):
            formula = checked(without_deltas(total_derivative(formula, self._names, axis)))
        text = f"({self._label})_{coordinate * order}" if order else self._text
        return replace(self, _formula=formula, _text=text)

    def plot(self, ax: "Axes | None" = None, **fixed: float) -> "Axes":
        """Draw a curve in one coordinate, or a map in two. Keywords fix others, as in t=0.5.

        While more than two coordinates are free, the first is fixed at the middle of its interval.
        """
        axes, x, title = self._slice(fixed)
        return plots.field(axes, self(*x), self._label, title, ax)

    def _slice(self, fixed: dict[str, float]) -> tuple[dict[str, Array], Array, str]:
        """A picture's axes, its points (d, …), which are NaN outside the region, and its title."""
        return self._on(self._grid(fixed))

    def _grid(self, fixed: dict[str, float]) -> list[Array]:
        """A picture's values of each coordinate. All but one or two have a single value."""
        domain = self._problem.equations.region
        at = {self._axis(name): self._within(name, value) for name, value in fixed.items()}
        free = [l for l in range(domain.d) if l not in at]
        if not free:
            raise ValueError("Leave at least one coordinate free to plot along.")
        at |= {l: (domain.low[l] + domain.high[l]) / 2 for l in free[:-2]}
        count = 2001 if len(free) == 1 else 241
        return [
            np.array([at[l]]) if l in at else np.linspace(domain.low[l], domain.high[l], count)
            for l in range(domain.d)
        ]

    def _on(self, grid: list[Array]) -> tuple[dict[str, Array], Array, str]:
        domain = self._problem.equations.region
        x, axes = tensor_product(grid), dict(zip(domain.names, grid, strict=True))
        x[~domain.contains(x)] = np.nan
        at = [f"{name} = {axis[0]:g}" for name, axis in axes.items() if len(axis) == 1]
        title = ", ".join(at if len(at) <= 3 else [*at[:2], "…"])  # more would not fit
        shown = {name: axis for name, axis in axes.items() if len(axis) > 1}
        return shown, x.T.reshape(domain.d, *map(len, shown.values())), title

    def _within(self, name: str, value: Any) -> float:
        """A value of one coordinate, at which the solution has a meaning."""
        domain, l = self._problem.equations.region, self._axis(name)
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = np.nan
        if not np.isfinite(number):
            raise ValueError(f"{name} must be one finite number; got {value!r}.")
        low, high, slack = domain.low[l], domain.high[l], SLACK * domain.lengths[l]
        if not (domain.periodic[l] or low - slack <= number <= high + slack):
            raise ValueError(
                f"{name} = {number:g} is outside the domain, where the solution means nothing. "
                f"Choose {name} from {low:g} to {high:g}, or solve on a larger domain."
            )
        return number

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(self._problem.domain)

    @property
    def _label(self) -> str:
        term = self._formula
        if not isinstance(term, Term) or term.at:
            return self._text
        subscript = "".join(n * k for n, k in zip(term.names, term.orders, strict=True))
        return f"{term.field}_{subscript}" if subscript else term.field

    def _axis(self, name: str) -> int:
        if name not in self._names:
            raise ValueError(f"{name!r} is not a coordinate. {suggestion(name, self._names)}")
        return self._names.index(name)

    def __repr__(self) -> str:
        label = self._label if self._label.isidentifier() else f"[{self._label}]"
        return f"<Field {label}({', '.join(self._names)})>"
