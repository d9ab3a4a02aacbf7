"""The region that a problem lives on: a box, cut by inequalities, and points in it and on it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sympy

from minipinn.kernels import Array, Points, grid, tensor_product
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import coordinate


@dataclass(frozen=True)
class Domain:
    """The points of the box low ≤ x ≤ high at which every formula in `cuts` is at most zero."""

    names: tuple[str, ...]
    low: Array  # (d,)
    high: Array  # (d,)
    periodic: np.ndarray  # (d,) of bool
    cuts: tuple[sympy.Expr, ...] = ()

    @property
    def d(self) -> int:
        return len(self.names)

    @property
    def lengths(self) -> Array:
        return self.high - self.low

    def values(self, x: Array) -> dict[sympy.Symbol, Array]:
        """The columns of x (n, d), by coordinate symbol."""
        return {coordinate(name): x[:, l] for l, name in enumerate(self.names)}

    def evaluate(self, formula: sympy.Expr, x: Array) -> Array:
        return evaluate(formula, self.values(x), len(x))

    def contains(self, x: Array) -> np.ndarray:
        """Which of the points x (n, d) pass every cut. Points on an edge pass, despite rounding."""
        inside = np.ones(len(x), dtype=bool)
        nudges = 1e-10 * np.concatenate([np.diag(self.lengths), -np.diag(self.lengths)])
        for cut in self.cuts:
            inside &= np.any([self.evaluate(cut, x + nudge) <= 0 for nudge in nudges], axis=0)
        return inside

    def axes(self, counts: Sequence[int]) -> list[Array]:
        """Evenly spaced values with both ends, or with one where the ends are the same point."""
        sides = zip(self.low, self.high, counts, self.periodic, strict=True)
        return [np.linspace(low, high, n, endpoint=not wraps) for low, high, n, wraps in sides]

    def grid(self, axes: Sequence[Array]) -> Points:
        """The points of a tensor grid that lie in the region."""
        points = grid(axes)
        return points.select(self.contains(points.x)) if self.cuts else points

    def crossings(self, level: sympy.Expr, axes: Sequence[Array]) -> Array:
        """The points where the lines of a grid cross the surface level = 0, by bisection."""
        nodes = tensor_product(axes).reshape(*map(len, axes), self.d)
        signs = np.sign(self.evaluate(level, nodes.reshape(-1, self.d))).reshape(nodes.shape[:-1])
        found = [nodes[signs == 0]]
        for l in range(self.d):
            line, sign = np.moveaxis(nodes, l, 0), np.moveaxis(signs, l, 0)
            crosses = sign[:-1] * sign[1:] < 0
            near, far, side = line[:-1][crosses], line[1:][crosses], sign[:-1][crosses]
            for _ in range(52 if len(near) else 0):
                middle = (near + far) / 2
                stays = (np.sign(self.evaluate(level, middle)) == side)[:, None]
                near, far = np.where(stays, middle, near), np.where(stays, far, middle)
            found.append(near)
        x = np.concatenate(found)
        return x[self.contains(x)]

    def normals(self, level: sympy.Expr, x: Array) -> Array:
        """The unit normals (n, d) of level = 0 at x, in space, pointing out of the region."""
        slopes = [0 * level if name == "t" else level.diff(coordinate(name)) for name in self.names]
        normals = np.stack([self.evaluate(slope, x) for slope in slopes], axis=1)
        with np.errstate(invalid="ignore"):
            normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
        nudge = 1e-7 * self.lengths * normals
        return np.where(self.contains(x - nudge)[:, None], normals, -normals)


def level_of(test: sympy.Basic) -> sympy.Expr:
    """A formula that is at most zero exactly where `test` holds."""
    if isinstance(test, sympy.And | sympy.Or):
        return (sympy.Max if isinstance(test, sympy.And) else sympy.Min)(*map(level_of, test.args))
    if test.is_Relational:
        return test.lts - test.gts
    return sympy.Integer(-1 if test else 1)
