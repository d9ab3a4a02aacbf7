"""The region that a problem lives on: a box, cut by inequalities, and points in it and on it."""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from minipinn.kernels import GRID_LIMIT, Array, Points, grid, tensor_product
from minipinn.notation.functions import Values, bind
from minipinn.notation.geometry.coordinates import Coordinates
from minipinn.notation.terms import coordinate, without_deltas

ROUNDING = 1e-13  # points closer than this, relative to the coordinates' size, are one point
NEAR = 1e-3  # a point this share of the box from the region counts as in it: files round theirs
BISECTIONS = 52  # one for each bit of a float


@dataclass(frozen=True)
class Domain:
    """The points of the box low ≤ x ≤ high at which every formula in `cuts` is at most zero."""

    names: tuple[str, ...]
    low: Array  # (d,)
    high: Array  # (d,)
    periodic: np.ndarray  # (d,) of bool
    cuts: tuple[sympy.Expr, ...] = ()
    cut_texts: tuple[str, ...] = ()  # as the user typed them
    varied: int = 0  # the last so many coordinates are the parameters of a family
    coordinates: Coordinates = field(default_factory=Coordinates)

    @property
    def d(self) -> int:
        return len(self.names)

    @property
    def space(self) -> list[int]:
        """The axes that are neither time nor varied."""
        return [l for l in range(self.d - self.varied) if self.names[l] != "t"]

    @property
    def lengths(self) -> Array:
        return self.high - self.low

    @property
    def periods(self) -> Array:
        """The length of each periodic axis, and infinity for the others."""
        return np.where(self.periodic, self.lengths, np.inf)

    @property
    def box(self) -> Array:
        """The low and the high corner, as a new array (2, d)."""
        return np.array([self.low, self.high])

    @functools.cached_property
    def rounding(self) -> Array:
        """For each axis, a step that is negligible, and yet clears any rounding error."""
        return ROUNDING * np.maximum(np.abs(self.box).max(axis=0), self.lengths)

    @functools.cached_property
    def nudges(self) -> Array:
        """Steps (k, d) of that size. From a point on a surface, some of them reach each side.

        They follow the axes. In many coordinates, a few random directions do as well for less.
        """
        random = np.random.default_rng(0).normal(size=(GRID_LIMIT, self.d))
        steps = self.rounding * (np.eye(self.d) if self.d <= GRID_LIMIT else random)
        return np.concatenate([steps, -steps])

    def axes_of(self, formula: sympy.Basic) -> list[int]:
        symbols = formula.free_symbols
        return [l for l, name in enumerate(self.names) if coordinate(name) in symbols]

    def name(self, x: Array) -> str:
        """One point (d,), in words."""
        return ", ".join(f"{name}={value:.4g}" for name, value in zip(self.names, x, strict=True))

    def wrapped(self, x: Array) -> Array:
        """The points x (n, d), moved by whole periods into the box."""
        outside = self.periodic & ((x < self.low) | (x > self.high))
        return (
            np.where(outside, self.low + (x - self.low) % self.lengths, x) if outside.any() else x
        )

    def values(self, x: Array) -> dict[sympy.Symbol, Array]:
        """The columns of x (n, d), by coordinate symbol."""
        return {coordinate(name): x[:, l] for l, name in enumerate(self.names)}

    def evaluate(self, formula: sympy.Expr, x: Array) -> Array:
        """A formula in the coordinates at the points x (n, d), as (n,)."""
        with np.errstate(all="ignore"):  # callers check for NaN, and can say where it came from
            values = _compiled(formula)(self.values(x))
        return values if np.ndim(values) else np.full(len(x), values)

    def sides(self, levels: Sequence[sympy.Expr], x: Array) -> np.ndarray:
        """Is each level function positive at each of the points x? As (n, levels)."""
        signs = [self.evaluate(level, x) > 0 for level in levels]
        return np.array(signs, dtype=bool).reshape(len(levels), len(x)).T

    def contains(self, x: Array) -> np.ndarray:
        """Which of the points x (n, d) pass every cut. Points on an edge pass, despite rounding."""
        inside = np.ones(len(x), dtype=bool)
        for cut in self.cuts:
            nudged = (x + self.nudges[:, None]).reshape(-1, self.d)
            inside &= (self.evaluate(cut, nudged) <= 0).reshape(len(self.nudges), -1).any(axis=0)
        return inside

    def near(self, x: Array, axes: Collection[int]) -> np.ndarray:
        """Which of the points x (n, d) are in the region, or nearly, as far as these axes show."""
        slack = NEAR * self.lengths
        in_box = (self.low - slack <= x) & (x <= self.high + slack)
        result = np.asarray(in_box[:, list(axes)].all(axis=1))
        for cut in self.cuts:
            if not set(self.axes_of(cut)) <= set(axes):
                continue
            beyond = np.flatnonzero(result & ~(self.evaluate(cut, x) <= 0))
            moved = x[beyond]
            for _ in range(2):  # step towards the edge; at a corner, towards each edge in turn
                with np.errstate(all="ignore"):
                    uphill = self.gradient(cut, moved) * slack
                    step = np.nan_to_num(uphill / np.linalg.norm(uphill, axis=1, keepdims=True))
                moved = np.clip(moved - slack * step, x[beyond] - slack, x[beyond] + slack)
                missed = ~(self.evaluate(cut, moved) <= 0)
                beyond, moved = beyond[missed], moved[missed]
            result[beyond] = (
                replace(self, cuts=(cut,)).contains(x[beyond]) if len(beyond) else False
            )
        return result

    @functools.cached_property
    def somewhere(self) -> Array:
        """A point (d,) of the region, near its middle, and on no plane that a user would type."""
        unit = np.random.default_rng(0).random((4096 if self.cuts else 16, self.d))
        x = self.low + unit * self.lengths
        return x[np.argmin(np.linalg.norm(unit - 0.5, axis=1) + self.d * ~self.contains(x))]

    def axes(self, counts: Sequence[int]) -> list[Array]:
        """Evenly spaced values with both ends, or with one where the ends are the same point."""
        sides = zip(self.low, self.high, counts, self.periodic, strict=True)
        return [np.linspace(low, high, n, endpoint=not wraps) for low, high, n, wraps in sides]

    def grid(self, axes: Sequence[Array]) -> Points:
        """The points of a tensor grid that lie in the region."""
        points = grid(axes)
        return points.select(self.contains(points.x)) if self.cuts else points

    def crossings(self, level: sympy.Expr, axes: Sequence[Array]) -> Array:
        """The points (n, d) where the lines of a grid cross the surface level = 0."""
        nodes = tensor_product(axes).reshape(*map(len, axes), self.d)
        signs = np.sign(self.evaluate(level, nodes.reshape(-1, self.d))).reshape(nodes.shape[:-1])
        brackets = []
        for l in range(self.d):
            line, along = np.moveaxis(nodes, l, 0), np.moveaxis(signs, l, 0)
            crosses = along[:-1] * along[1:] < 0
            brackets.append((line[:-1][crosses], line[1:][crosses]))
        near = self.bisected(level, *map(np.concatenate, zip(*brackets, strict=True)))
        return np.concatenate([nodes[signs == 0] if signs.any() else near[:0], near])

    def bisected(self, level: sympy.Expr, near: Array, far: Array) -> Array:
        """Where level = 0, between points `near` and `far` (n, d) at which its signs differ."""
        if not len(near):
            return near
        if is_flat(level):
            first, last = (self.evaluate(level, x)[:, None] for x in (near, far))
            return near + (far - near) * first / (first - last)
        side = np.sign(self.evaluate(level, near))
        for _ in range(BISECTIONS):
            middle = (near + far) / 2
            stays = (np.sign(self.evaluate(level, middle)) == side)[:, None]
            near, far = np.where(stays, middle, near), np.where(stays, far, middle)
        return near

    def gradient(self, level: sympy.Expr, x: Array) -> Array:
        """∇level at the points x, as (n, d). Of a max or a min, that of the branch in force."""
        if isinstance(level, sympy.Max | sympy.Min):
            values = np.array([self.evaluate(branch, x) for branch in level.args])
            chosen = (np.argmax if isinstance(level, sympy.Max) else np.argmin)(values, axis=0)
            return np.array([self.gradient(f, x) for f in level.args])[chosen, np.arange(len(x))]
        return np.stack([self.evaluate(_slope(level, name), x) for name in self.names], axis=1)

    def normals(self, level: sympy.Expr, x: Array) -> Array:
        """The unit normals (n, d) of level = 0 at x, in space, pointing out of the region."""
        gradient = self.gradient(level, x) * np.isin(range(self.d), self.space)
        with np.errstate(invalid="ignore", divide="ignore"):
            inward = x - 100 * self.rounding * _unit(gradient)
            normals = _unit(gradient / self.scales(x))
        return np.where(self.contains(inward)[:, None], normals, -normals)

    def scales(self, x: Array) -> Array:
        """The length of a unit step along each axis at the points x, as (n, d)."""
        return np.stack([self.evaluate(self.coordinates.scale(n), x) for n in self.names], axis=1)

    @functools.cached_property
    def poles(self) -> list[tuple[int, float]]:
        """The faces of the box that are an axis or a pole of the coordinates."""
        faces = [(l, float(end)) for l in self.space for end in self.box[:, l]]
        return [(l, end) for l, end in faces if self.coordinates.is_axis(self.names[l], end)]


@functools.lru_cache(maxsize=1024)
def is_flat(level: sympy.Expr) -> bool:
    """Is it linear, as the edge of a polygon is?"""
    is_algebra = not level.atoms(sympy.Function, sympy.Max, sympy.Min)
    return is_algebra and all(level.diff(x).is_number for x in level.free_symbols)


def _unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


@functools.lru_cache(maxsize=256)
def _compiled(formula: sympy.Basic) -> Callable[[Values], Any]:
    return bind(formula, {})


@functools.lru_cache(maxsize=256)
def _slope(level: sympy.Expr, name: str) -> sympy.Expr:
    return without_deltas(level.diff(coordinate(name)))
