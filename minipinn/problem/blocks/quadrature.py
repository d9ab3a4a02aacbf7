"""Quadrature over a region that curves cut: ∫ g ≈ Σ w·g(x), one axis inside another.

Each line is broken where it meets a curve, and each stretch gets Gauss-Legendre points. What the
inner integral gives is smooth too, except where a curve turns back or meets another, so the outer
axis is broken there. At a turn it behaves like a square root, which x = (1 − cos πs)/2 removes.

Before that, subdivision.py halves the boxes around each narrow feature of the integrand.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy
from scipy.sparse import csr_array

from minipinn.checks import ProblemError, check_memory
from minipinn.kernels import Array, tensor_product
from minipinn.notation.terms import coordinate
from minipinn.problem.blocks.subdivision import Boxes, nested_planes, subdivided
from minipinn.problem.domain import Domain, is_flat
from minipinn.problem.switches import Plane, onto

COUNTS = {1: 64, 2: 32, 3: 16, 4: 8}  # default points on each axis, by the number of axes
STARTS = {1: 17, 2: 7, 3: 3, 4: 2}  # on each axis, for Newton's method, by its number of unknowns
OFF_CENTRE = 0.382  # a start lies here in its cell, since ∇φ often vanishes at a middle
APART = (1e-13, 1e-7)  # closer breaks are one: on the inner axis, and where curves may be tangent

Cell = tuple[Array, Sequence[int]]  # a box (2, d), and its number of points on each axis


class Rule(NamedTuple):
    """For n points: the integrals through them are spread·weights·g(x). Many share a line."""

    x: Array  # (q, d)
    weights: csr_array  # (lines, q)
    spread: csr_array  # (n, lines)


def rule(
    region: Domain,
    switches: tuple[list[Plane], list[sympy.Expr]],
    axes: Sequence[int],
    through: Array,
    cells: Sequence[Cell] | None = None,
    integrand: sympy.Expr = sympy.S.One,
) -> Rule:
    """Over `axes`, at the other coordinates of the points `through` (n, d). The cells tile it."""
    if len(axes) not in COUNTS:
        raise ProblemError(f"An integral takes up to {len(COUNTS)} coordinates. Use fewer.")
    bases = np.where(np.isin(np.arange(region.d), axes), region.low, region.wrapped(through))
    bases, line = np.unique(bases, axis=0, return_inverse=True)
    cells = cells or [(region.box, [COUNTS[len(axes)]] * region.d)]
    boxes = subdivided(_slices(region, cells, axes, bases), integrand, region, axes)
    switches = [*switches[0], *nested_planes(integrand, region, axes)], switches[1]
    found = [(np.empty((0, region.d)), np.empty(0), np.empty(0, dtype=int))]
    for counts in np.unique(boxes.counts, axis=0):
        rows = np.flatnonzero((boxes.counts == counts).all(axis=1))  # the box of each point
        x, weights = boxes.corners[rows, 0], np.ones(len(rows))
        for k, l in enumerate(axes):
            check_memory(40 * len(x) * counts[l], "An integral at these points", "Use fewer points")
            parent, values, w = _along(
                region, switches, boxes.corners[rows], x, axes[k:], counts[l]
            )
            x, weights, rows = x[parent], weights[parent] * w, rows[parent]
            x[:, l] = values
        kept = region.contains(x)
        found.append((x[kept], weights[kept], boxes.lines[rows[kept]]))
    x, weights, owners = map(np.concatenate, zip(*found, strict=True))
    n = len(through)
    return Rule(
        x,
        csr_array((weights, (owners, np.arange(len(x)))), shape=(len(bases), len(x))),
        csr_array((np.ones(n), (np.arange(n), line.ravel())), shape=(n, len(bases))),
    )


def _slices(region: Domain, cells: Sequence[Cell], axes: Sequence[int], bases: Array) -> Boxes:
    """The part of each cell that the integral through each of the points `bases` spans."""
    corners, counts = (np.array(column) for column in zip(*cells, strict=True))
    along, held = np.isin(np.arange(region.d), axes), np.clip(bases, *region.box)
    low, high = corners[:, :1], corners[:, 1:]  # (cells, 1, d)
    inside = (low <= held) & ((held < high) | (high >= region.high))
    cell, line = np.nonzero((inside | along).all(axis=2))
    return Boxes(np.where(along, corners[cell], bases[line, None]), line, counts[cell] * along)


def _along(
    region: Domain,
    switches: tuple[list[Plane], list[sympy.Expr]],
    boxes: Array,
    x: Array,
    axes: Sequence[int],
    count: int,
) -> tuple[np.ndarray, Array, Array]:
    """Points on the first of `axes`, through each of x (m, d), within its box of (m, 2, d).

    It returns which of x each belongs to, their values, and their weights.
    """
    l, low, high = axes[0], boxes[:, :1, axes[0]], boxes[:, 1:, axes[0]]
    breaks = [low, high, *(np.full_like(low, value) for m, value in switches[0] if m == l)]
    systems = _systems(region, switches[1], switches[0], axes)
    breaks += [_solutions(region, system, boxes, x, axes)[..., l] for system in systems]
    ends = np.sort(np.fmin(np.fmax(np.hstack(breaks), low), high), axis=1)
    repeated = np.diff(ends, axis=1, prepend=-np.inf) < APART[len(axes) > 1] * (high - low)
    ends = np.maximum.accumulate(np.where(repeated, low, ends), axis=1)
    parent, stretch = np.nonzero(np.diff(ends, axis=1))
    begin, end = ends[parent, stretch, None], ends[parent, stretch + 1, None]

    may_turn = len(axes) > 1 and not all(is_flat(f) for system in systems for f in system)
    s, w = _gauss(count, mapped=may_turn)
    return parent.repeat(len(s)), (begin + s * (end - begin)).ravel(), (w * (end - begin)).ravel()


@functools.lru_cache(maxsize=256)
def _gauss(count: int, mapped: bool) -> tuple[Array, Array]:
    """Points and weights on (0, 1). The mapping thins the middle, so it takes more of them."""
    s, w = np.polynomial.legendre.leggauss(int(count * (np.pi / 2 if mapped else 1)))
    if not mapped:
        return (s + 1) / 2, w / 2
    return (1 + np.sin(np.pi * s / 2)) / 2, w * np.pi / 4 * np.cos(np.pi * s / 2)


def _faces(axis: int) -> tuple[sympy.Symbol, sympy.Symbol]:
    """Names for the two ends of a box along an axis."""
    return coordinate(f"low {axis}"), coordinate(f"high {axis}")


def _systems(
    region: Domain, curves: list[sympy.Expr], planes: list[Plane], axes: Sequence[int]
) -> list[tuple[sympy.Expr, ...]]:
    """The equations of each kind of break: on a curve, and for each inner axis one more.

    That is a turn along the axis, or a plane across it, or a face of the box, or another curve.
    """
    curves = [curve for curve in curves if set(region.axes_of(curve)) & set(axes)]
    systems = []
    for k, curve in enumerate(curves):
        options = []
        for m in axes[1:]:
            y = coordinate(region.names[m])
            flat = [y - value for l, value in planes if l == m] + [y - face for face in _faces(m)]
            options.append([curve.diff(y), *flat, *curves[k + 1 :]])
        systems += [(curve, *others) for others in itertools.product(*options)]
    return [system for system in systems if all(f.free_symbols for f in system)]


def _solutions(
    region: Domain, system: tuple[sympy.Expr, ...], boxes: Array, x: Array, axes: Sequence[int]
) -> Array:
    """For each of x (m, d), roots (m, starts, d) in its box, by Newton's method; or NaN."""
    n, axes = 1 if all(map(is_flat, system)) else STARTS[len(axes)], list(axes)
    unit = tensor_product([(np.arange(n) + OFF_CENTRE) / n] * len(axes))
    if n > 1 == len(axes):  # of two close roots, one may be reached only from an end
        unit = np.r_[unit, [[0], [1]]]
    n, unit = len(unit), np.tile(unit, (len(x), 1))
    starts, boxes = x.repeat(n, axis=0), boxes.repeat(n, axis=0)
    starts[:, axes] = boxes[:, 0, axes] + unit * np.ptp(boxes, axis=1)[:, axes]
    faces = {face: boxes[:, end, m] for m in axes[1:] for end, face in enumerate(_faces(m))}
    roots = onto(system, region, starts, boxes, axes, known=faces)
    return roots.reshape(len(x), n, region.d)
