"""Quadrature over a region that curves cut: ∫ g ≈ Σ w·g(x), one axis inside another.

Each line is broken where it meets a curve, and each stretch gets Gauss-Legendre points. What the
inner integral gives is smooth too, except where a curve turns back or meets another, so the outer
axis is broken there. At a turn it behaves like a square root, which x = (1 − cos πs)/2 removes.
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
from minipinn.problem.domain import Domain
from minipinn.problem.switches import Plane

COUNTS = {1: 64, 2: 32, 3: 16, 4: 8}  # default points on each axis, by the number of axes
STARTS = {1: 17, 2: 7, 3: 3, 4: 2}  # on each axis, for Newton's method, by its number of unknowns
STEPS = 50  # of that method; towards a small hole each only halves the distance
ARRIVED = 1e-10  # it ends with a step below this share of the box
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
) -> Rule:
    """Over `axes`, at the other coordinates of the points `through` (n, d). The cells tile it."""
    if len(axes) not in COUNTS:
        raise ProblemError(f"An integral takes up to {len(COUNTS)} coordinates. Use fewer.")
    bases = np.where(np.isin(np.arange(region.d), axes), region.low, region.wrapped(through))
    bases, line = np.unique(bases, axis=0, return_inverse=True)
    held, others = np.clip(bases, *region.box), np.setdiff1d(range(region.d), axes)
    found = []
    for box, counts in cells or [(region.box, [COUNTS[len(axes)]] * region.d)]:
        inside = (box[0] <= held) & ((held < box[1]) | (box[1] >= region.high))
        owners = np.flatnonzero(inside[:, others].all(axis=1))
        x, weights = bases[owners], np.ones(len(owners))
        for k, l in enumerate(axes):
            check_memory(40 * len(x) * counts[l], "An integral at these points", "Use fewer points")
            parent, values, w = _along(region, switches, box, x, axes[k:], counts[l])
            x, weights, owners = x[parent], weights[parent] * w, owners[parent]
            x[:, l] = values
        kept = region.contains(x) if len(x) else slice(None)
        found.append((x[kept], weights[kept], owners[kept]))
    x, weights, owners = map(np.concatenate, zip(*found, strict=True))
    n = len(through)
    return Rule(
        x,
        csr_array((weights, (owners, np.arange(len(x)))), shape=(len(bases), len(x))),
        csr_array((np.ones(n), (np.arange(n), line.ravel())), shape=(n, len(bases))),
    )


def _along(
    region: Domain,
    switches: tuple[list[Plane], list[sympy.Expr]],
    box: Array,
    x: Array,
    axes: Sequence[int],
    count: int,
) -> tuple[np.ndarray, Array, Array]:
    """Points on the first of `axes`, through each of x: which one, their values, their weights."""
    l, (low, high) = axes[0], box[:, axes[0]]
    planes = [*switches[0], *((m, end) for m in axes for end in box[:, m])]
    breaks = [np.full((len(x), 1), value) for m, value in planes if m == l]
    systems = _systems(region, switches[1], planes, axes)
    breaks += [_solutions(region, system, box, x, axes)[..., l] for system in systems]
    ends = np.sort(np.clip(np.nan_to_num(np.hstack(breaks), nan=low), low, high), axis=1)
    repeated = np.diff(ends, axis=1, prepend=-np.inf) < APART[len(axes) > 1] * (high - low)
    ends = np.maximum.accumulate(np.where(repeated, low, ends), axis=1)
    parent, stretch = np.nonzero(np.diff(ends, axis=1))
    begin, end = ends[parent, stretch, None], ends[parent, stretch + 1, None]

    s, w = _gauss(count, mapped=bool(systems) and len(axes) > 1)
    return parent.repeat(len(s)), (begin + s * (end - begin)).ravel(), (w * (end - begin)).ravel()


@functools.lru_cache(maxsize=256)
def _gauss(count: int, mapped: bool) -> tuple[Array, Array]:
    """Points and weights on (0, 1). The mapping thins the middle, so it takes more of them."""
    s, w = np.polynomial.legendre.leggauss(int(count * (np.pi / 2 if mapped else 1)))
    if not mapped:
        return (s + 1) / 2, w / 2
    return (1 + np.sin(np.pi * s / 2)) / 2, w * np.pi / 4 * np.cos(np.pi * s / 2)


def _systems(
    region: Domain, curves: list[sympy.Expr], planes: list[Plane], axes: Sequence[int]
) -> list[tuple[sympy.Expr, ...]]:
    """The equations of each kind of break: on a curve, and for each inner axis one more.

    That is a turn along the axis, or a plane across it, or another curve.
    """
    curves = [curve for curve in curves if set(region.axes_of(curve)) & set(axes)]
    systems = []
    for k, curve in enumerate(curves):
        options = []
        for m in axes[1:]:
            y = coordinate(region.names[m])
            flat = [y - value for l, value in planes if l == m]
            options.append([curve.diff(y), *flat, *curves[k + 1 :]])
        systems += [(curve, *others) for others in itertools.product(*options)]
    return [system for system in systems if all(f.free_symbols for f in system)]


def _solutions(
    region: Domain, system: tuple[sympy.Expr, ...], box: Array, x: Array, axes: Sequence[int]
) -> Array:
    """For each of x (m, d), roots (m, starts, d) in the box, by Newton's method; or NaN."""
    own, sides = list(axes), np.ptp(box, axis=0)[list(axes)]
    unit = tensor_product([(np.arange(STARTS[len(own)]) + 0.382) / STARTS[len(own)]] * len(own))
    roots = x.repeat(len(unit), axis=0)
    roots[:, own] = np.tile(box[0, own] + unit * sides, (len(x), 1))
    moving = np.arange(len(roots))
    for _ in range(STEPS):
        values = np.array([region.evaluate(f, roots[moving]) for f in system]).T
        slopes = np.stack([region.gradient(f, roots[moving])[:, own] for f in system], axis=1)
        with np.errstate(all="ignore"):
            usable = np.abs(np.linalg.det(slopes)) > 0
        roots[moving[~usable]], moving = np.nan, moving[usable]
        step = np.linalg.solve(slopes[usable], values[usable, :, None])[..., 0]
        at = np.ix_(moving, own)
        roots[at] = np.clip(roots[at] - step, *box[:, own])
        if not len(moving := moving[~(np.abs(step) < ARRIVED * sides).all(axis=1)]):
            break
    roots[moving] = np.nan
    return roots.reshape(len(x), len(unit), region.d)
