"""The fields in one finished window: a Chebyshev series in time for each mode of a lattice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.kernels import Array, Operators, Points, tensor_product
from minipinn.lattice import axes
from minipinn.lattice.axes import Lattice, Modes, along
from minipinn.lattice.nodes import chebyshev_values

KINDS = {
    kind.__name__: kind
    for kind in (axes.Waves, axes.HalfWaves, axes.Cosines, axes.Sines, axes.Polynomials)
}
SPARSE_GRID = 50  # points count as a grid if they fill one part in this many of it,
LARGEST_ARRAY = 2**22  # as long as no array on the way has more entries than this, or than they


@dataclass(frozen=True)
class LatticeSeries:
    """u(t, x) = Re Σ_n Σ_j c[field, n, j]·T_n(s)·φ_j(x), with s from −1 to 1 in the window."""

    c: Modes  # (fields, degree in time + 1, *modes)
    lattices: tuple[Lattice, ...]  # of each field
    t: int  # the place of time among the coordinates
    span: tuple[float, float]  # the window's first and last time, in the order of the march

    def in_time(self, times: Array, order: int = 0) -> Array:
        """The matrix (n, degree + 1) from c to the lattice's coefficients at these times."""
        first, last = self.span
        s = 2 * (times - first) / (last - first) - 1
        return chebyshev_values(s, self.c.shape[1] - 1, order) * (2 / (last - first)) ** order

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """The operators applied to one field at the points, as (q, n)."""
        time_first = np.argsort(np.arange(points.x.shape[1]) != self.t, kind="stable")
        columns = [np.unique(points.x[:, l], return_inverse=True) for l in time_first]
        grid = math.prod(len(values) for values, _ in columns)
        is_grid = grid <= min(SPARSE_GRID * len(points), max(LARGEST_ARRAY, len(points)))
        evaluate = self._on_grid if is_grid and self._fits(columns) else self._scattered
        F = [evaluate(field, orders[time_first], columns) for orders in operators.orders]
        return operators.weights @ np.array(F)

    def _fits(self, columns: Sequence[Any]) -> bool:
        sizes = zip(columns, self.c.shape[1:], strict=True)
        return all(len(values) * modes <= LARGEST_ARRAY for (values, _), modes in sizes)

    def _features(self, field: int, l: int, x: Array, order: int) -> np.ndarray:
        """Those of time for l = 0, and otherwise of the l-th axis in space."""
        return self.lattices[field].axes[l - 1].features(x, order) if l else self.in_time(x, order)

    def _on_grid(self, field: int, orders: Sequence[int], columns: Sequence[Any]) -> Array:
        """The sum is separable: one matrix product an axis, first where that shrinks c most."""
        c = self.c[field]
        for l in np.argsort([len(x) / n for (x, _), n in zip(columns, c.shape, strict=True)]):
            c = along(self._features(field, l, columns[l][0], orders[l]), c, l)
        return c.real[tuple(index for _, index in columns)]

    def _scattered(self, field: int, orders: Sequence[int], columns: Sequence[Any]) -> Array:
        c, x = self.c[field], np.array([values[index] for values, index in columns])
        fixed = [l for l, (values, _) in enumerate(columns[:-1]) if len(values) == 1]
        for l in fixed:
            c = along(self._features(field, l, x[l, :1], orders[l]), c, l)
        *others, last = (l for l in range(c.ndim) if l not in fixed)
        c, parts = c.squeeze(tuple(fixed)), []
        largest = max(c.size // c.shape[-1], *c.shape)
        for some in np.array_split(x, 1 + x.shape[1] * largest // LARGEST_ARRAY, axis=1):
            sums = c @ self._features(field, last, some[last], orders[last]).T  # (…, points)
            for l in reversed(others):
                sums = np.einsum(
                    "...jp,pj->...p", sums, self._features(field, l, some[l], orders[l])
                )
            parts.append(sums.real)
        return np.concatenate(parts)

    @property
    def w(self) -> Array:
        """The frequencies (modes, d), in cycles per unit. That of time is given as zero."""
        rows = [axis.degrees / axis.PER_WAVE / axis.length for axis in self.lattices[0].axes]
        return np.insert(tensor_product(rows), self.t, 0, axis=1)

    def describe(self) -> dict[str, Any]:
        kinds = [[type(axis).__name__ for axis in lattice.axes] for lattice in self.lattices]
        sides = [[axis.low, axis.length, axis.size] for axis in self.lattices[0].axes]
        return {"lattice": kinds, "axes": sides, "c": self.c, "t": self.t, "span": self.span}

    @classmethod
    def restored(cls, described: dict[str, Any]) -> "LatticeSeries":
        lattices = tuple(
            Lattice(
                tuple(KINDS[k](*side) for k, side in zip(kinds, described["axes"], strict=True))
            )
            for kinds in described["lattice"]
        )
        return cls(described["c"], lattices, described["t"], tuple(described["span"]))
