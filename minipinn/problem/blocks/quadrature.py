"""Quadrature over a region that curves cut: ∫ g ≈ Σ w·g(x), one axis inside another.

Each line is broken where it meets a curve, and each stretch gets Gauss-Legendre points. What the
inner integral gives is smooth too, except where a curve turns back or meets another, so the outer
axis is broken there. At a turn it behaves like a square root, which x = (1 − cos πs)/2 removes.

Before that, subdivision.py halves the boxes around each narrow feature of the integrand.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from scipy.sparse import csr_array

from minipinn.checks import ProblemError, check_memory
from minipinn.kernels import Array, tensor_product
from minipinn.notation.terms import coordinate
from minipinn.problem.blocks.subdivision import Boxes, nested_planes, subdivided
from minipinn.problem.domain import Domain, is_flat
from minipinn.problem.switches import ARRIVED, Plane, onto

COUNTS = {1: 64, 2: 32, 3: 16, 4: 8}  # default points on each axis, by the number of axes
STARTS = {1: 17, 2: 7, 3: 3, 4: 2}  # on each axis, for Newton's method, by its number of unknowns
OFF_CENTRE = 0.382  # a start lies here in its cell, since ∇φ often vanishes at a middle
APART = (1e-13, 1e-7)  # closer breaks are one: on the inner axis, and where curves may be tangent

Cell = tuple[Array, Sequence[int]]  # a box (2, d), and its number of points on each axis
Switches = tuple[list[Plane], list[sympy.Expr]]  # the planes and curves at which a rule breaks


class Rule(NamedTuple):
    """For n points: the integrals through them are spread·weights·g(x). Many share a line."""

    x: Array  # (q, d)
    weights: csr_array  # (lines, q)
    spread: csr_array  # (n, lines)
    region: Domain  # that x lies in
    known: Mapping[sympy.Symbol, Array] = {}  # (q,) any other symbols of g, such as the normal


def rule(
    region: Domain,
    switches: Switches,
    axes: Sequence[int],
    through: Array,
    cells: Sequence[Cell] = (),
    integrand: sympy.Expr = sympy.S.One,
) -> Rule:
    """Over `axes`, at the other coordinates of the points `through` (n, d). The cells tile it."""
    boxes, line = boxes_for(region, axes, through, cells, integrand)
    switches = [*switches[0], *nested_planes(integrand, region, axes)], switches[1]
    x, weights, rows = gauss_points(region, switches, boxes, axes)
    kept = region.contains(x)
    return assembled(region, x[kept], weights[kept], boxes.lines[rows[kept]], line)


def boxes_for(
    region: Domain, axes: Sequence[int], through: Array, cells: Sequence[Cell], g: sympy.Expr
) -> tuple[Boxes, np.ndarray]:
    """Boxes that tile the integrals of g, and the line (n,) of each of the points `through`."""
    if len(axes) not in COUNTS:
        raise ProblemError(f"An integral takes up to {len(COUNTS)} coordinates. Use fewer.")
    along = np.isin(np.arange(region.d), axes)
    bases, line = distinct(np.where(along, region.low, region.wrapped(through)))
    cells = cells or [(region.box, [COUNTS[len(axes)]] * region.d)]
    k = len(cells[0][1])  # any further coordinates are the dummies of integrals around this one
    cells = [(np.c_[box, region.box[:, k:]], [*n, *[0] * (region.d - k)]) for box, n in cells]
    return subdivided(_slices(region, cells, axes, bases), g, region, axes), line


def gauss_points(
    region: Domain,
    switches: Switches,
    boxes: Boxes,
    axes: Sequence[int],
    surface: sympy.Expr | None = None,
) -> tuple[Array, Array, np.ndarray]:
    """Points (q, d) in the boxes, their weights, and the box of each.

    With a `surface`, the last axis has the roots of that level function instead, of weight 1.
    """
    found = [(np.empty((0, region.d)), np.empty(0), np.empty(0, dtype=int))]
    for counts in np.unique(boxes.counts, axis=0):
        rows = np.flatnonzero((boxes.counts == counts).all(axis=1))
        x, weights = boxes.corners[rows, 0], np.ones(len(rows))
        for k, l in enumerate(axes):
            corners = boxes.corners[rows]
            if surface is not None and l == axes[-1]:
                roots = np.sort(_solutions(region, (surface,), corners, x, [l])[..., l], axis=1)
                is_new = np.diff(roots, axis=1, prepend=-np.inf) > ARRIVED * region.lengths[l]
                parent, values = is_new.nonzero()[0], roots[is_new]
                w = np.ones_like(values)
            else:
                parent, values, w = _along(region, switches, corners, x, axes[k:], counts[l])
            x, weights, rows = x[parent], weights[parent] * w, rows[parent]
            x[:, l] = values
        found.append((x, weights, rows))
    x, weights, rows = map(np.concatenate, zip(*found, strict=True))
    return x, weights, rows


def assembled(
    region: Domain, x: Array, weights: Array, owners: np.ndarray, line: np.ndarray
) -> Rule:
    """From the line that each of the points x belongs to, and that of each outer point."""
    n, lines = len(line), line.max(initial=-1) + 1
    return Rule(
        x,
        csr_array((weights, (owners, np.arange(len(x)))), shape=(lines, len(x))),
        csr_array((np.ones(n), (np.arange(n), line)), shape=(n, lines)),
        region,
    )


def distinct(x: Array) -> tuple[Array, np.ndarray]:
    """The different rows of x (n, d), and which of them each row is. np.unique is far slower."""
    order = np.lexsort(x.T[::-1])
    is_new = np.r_[True, (x[order[1:]] != x[order[:-1]]).any(axis=1)][: len(x)]
    which = np.empty(len(x), dtype=int)
    which[order] = np.cumsum(is_new) - 1
    return x[order[is_new]], which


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
    switches: Switches,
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

    check_memory(40 * len(parent) * count, "An integral at these points", "Use fewer points")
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
