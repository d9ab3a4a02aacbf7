"""One field of a solution, or a derivative of it, as a function that can be called and drawn."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn import plots
from minipinn.checks import check_memory, suggestion, whole_number
from minipinn.kernels import Array, Operators, Points, tensor_product
from minipinn.notation.terms import Term
from minipinn.problem.collocation import Model
from minipinn.problem.problem import Problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SLACK = 0.01  # a slice may lie this share of an interval beyond its end, as x = 3.15 does for π


@dataclass(frozen=True, repr=False)
class Field:
    """What s["u"] and s.diff("x") return."""

    _problem: Problem
    _model: Model
    _term: Term

    def __call__(self, /, *by_position: ArrayLike, **by_name: ArrayLike) -> Any:
        """The values at the given coordinates, which broadcast like NumPy's arguments."""
        names = self._term.names
        for name in by_name:
            self._axis(name)
        given = dict(zip(names, by_position, strict=False)) | by_name
        if not len(given) == len(by_position) + len(by_name) == len(names):
            raise TypeError(f"Give each coordinate once: ({', '.join(f'{n}=…' for n in names)}).")
        columns = np.broadcast_arrays(*(np.asarray(given[name], dtype=float) for name in names))
        check_memory(4 * len(names) * columns[0].size, "Evaluating there", "Do it in parts")
        points = Points(np.stack(columns, axis=-1).reshape(-1, len(names)))
        field = self._problem.fields.index(self._term.field)
        values = self._model.apply(field, Operators.derivatives(self._term.orders), points)
        return values.reshape(columns[0].shape)[()]

    def diff(self, coordinate: str, order: int = 1) -> "Field":
        """The exact derivative of this function, as another."""
        term, axis = self._term, self._axis(coordinate)
        if whole_number("order", order, least=0) > 100:
            raise ValueError(f"order must be at most 100; got {order}.")
        for _ in range(order):
            term = term.raised(axis)
        return replace(self, _term=term)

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
        title = ", ".join(f"{name} = {axis[0]:g}" for name, axis in axes.items() if len(axis) == 1)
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
    def _label(self) -> str:
        subscript = "".join(n * k for n, k in zip(self._term.names, self._term.orders, strict=True))
        return f"{self._term.field}_{subscript}" if subscript else self._term.field

    def _axis(self, name: str) -> int:
        if name not in self._term.names:
            raise ValueError(f"{name!r} is not a coordinate. {suggestion(name, self._term.names)}")
        return self._term.names.index(name)

    def __repr__(self) -> str:
        return f"<Field {self._label}({', '.join(self._term.names)})>"
