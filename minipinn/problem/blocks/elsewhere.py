"""A probe at other points than its block's. Each kind is one Rule: points, and weights for them.

Moved         u(t − 1), u(x=0)                one point, of weight 1
Between       integral(K*u(s), s, a, b)       Gauss points from a to b. The dummy s is one more
                                              coordinate of those points, and u(s) is a Moved.
Integrated    integral(u)                     Gauss points in the region, or on a surface in it
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.terms import (
    Between,
    Elsewhere,
    Integrated,
    Moved,
    coordinate,
    elsewhere_in,
    normal,
    opened,
)
from minipinn.problem import switches
from minipinn.problem.blocks import quadrature
from minipinn.problem.blocks.quadrature import Cell, Rule, Switches
from minipinn.problem.blocks.subdivision import Boxes, subdivided
from minipinn.problem.domain import Domain

BETWEEN = 32  # default points on each stretch between two limits
BESIDE = 10  # rounding steps from a surface to the points that are read, on one side of it


def rule_for(
    symbol: Elsewhere, region: Domain, edges: Switches, x: Array, cells: Sequence[Cell] = ()
) -> Rule:
    """For the points x (n, d). The fields are smooth in each of the cells, away from the edges."""
    if isinstance(symbol, Moved):
        y = targets(symbol, region, x)  # outside the box only where it is not needed
        return reading(y if symbol.is_anywhere else np.clip(y, *region.box), region)
    if isinstance(symbol, Between):
        return _between(symbol, region, edges, x, cells)
    assert isinstance(symbol, Integrated)
    if symbol.on:
        return _on_surface(symbol, region, edges, x, cells)
    return quadrature.rule(region, edges, symbol.axes, x, cells, symbol.integrand)


def targets(symbol: Moved, region: Domain, x: Array) -> Array:
    """Where it is read from the points x (n, d). A dummy that it does not use has one value."""
    y = x.copy()
    for l, formula in zip(symbol.axes, symbol.formulas, strict=True):
        y[:, l] = region.evaluate(formula, x)
    for l in set(range(len(symbol.names), region.d)) - {*region.axes_of(opened(symbol.integrand))}:
        y[:, l] = region.low[l]
    return region.wrapped(np.nan_to_num(y, nan=np.inf))


def reading(y: Array, region: Domain) -> Rule:
    """The values at the points y (n, d), each of which is evaluated only once."""
    x, which = quadrature.distinct(y)
    return quadrature.assembled(region, x, np.ones(len(x)), np.arange(len(x)), which)


def _between(
    symbol: Between, region: Domain, edges: Switches, through: Array, cells: Sequence[Cell]
) -> Rule:
    """It breaks where the kernel has a kink, and where a field is read across one."""
    limits = np.array([region.evaluate(limit, through) for limit in symbol.formulas])  # (2, n)
    for i in np.flatnonzero(~np.isfinite(limits).all(axis=0)):
        raise ProblemError(
            f"A limit of an integral has no value at {region.name(through[i])}. Keep what is "
            "under a root or a logarithm positive."
        )
    s, d, lines = symbol.dummy, region.d, np.arange(len(through))
    wide = replace(
        region,
        names=(*region.names, s.name),
        low=np.r_[region.low, limits.min()],
        high=np.r_[region.high, limits.min() + (np.ptp(limits) or 1.0)],
        periodic=np.r_[region.periodic, False],
        varied=region.varied + 1,
    )
    kinks = switches.levels(opened(symbol.integrand), wide)
    breaks, counts = [branch for kink in kinks for branch in switches.branches(kink)], []
    for moved in elsewhere_in(opened(symbol.integrand), Moved):
        breaks += [curve.xreplace(moved.changes) for curve in edges[1]]
        for l, place in zip(moved.axes, moved.formulas, strict=True):
            ends = {*region.box[:, l], *(value for m, value in edges[0] if m == l)}
            ends |= {end for box, _ in cells for end in box[:, l]}
            turns = (-1, 0, 1) if region.periodic[l] else (0,)
            breaks += [place - (end + k * region.lengths[l]) for end in ends for k in turns]
            counts += [count[l] for _, count in cells if place.has(s)]
    known = set(map(coordinate, wide.names))
    breaks = [f for f in dict.fromkeys(breaks) if f.has(s) and f.free_symbols <= known]
    planes = [(d, float(s - f)) for f in breaks if (s - f).is_number]
    curves = [f for f in breaks if not (s - f).is_number]

    corners = np.stack([np.c_[through, end] for end in np.sort(limits, axis=0)], axis=1)
    count = np.eye(d + 1, dtype=int)[[d] * len(lines)] * max(counts, default=BETWEEN)
    boxes = subdivided(Boxes(corners, lines, count), symbol.integrand, wide, [d])
    x, weights, rows = quadrature.gauss_points(wide, (planes, curves), boxes, [d])
    weights *= np.sign(limits[1] - limits[0])[boxes.lines[rows]]
    return quadrature.assembled(wide, x, weights, boxes.lines[rows], lines)


def _on_surface(
    symbol: Integrated, region: Domain, edges: Switches, through: Array, cells: Sequence[Cell]
) -> Rule:
    """∫ g dS = Σ_l ∫ g·|n_l| dA_l, where dA_l is the surface's shadow along axis l, as Σ n_l² = 1.

    So each term has Gauss points on the other axes, and on axis l the roots of the level function.
    """
    axis = [coordinate(name) for name in region.names]
    levels = [axis[r.at[0][0]] - r.at[0][1] if r.level is None else r.level for r in symbol.on]
    planes, curves = switches.surfaces(levels, region)
    parts = [k for r in symbol.on if r.part is not None for k in switches.levels(r.part, region)]
    more = switches.surfaces([*curves, *edges[1], *parts], region)
    edges = [*edges[0], *planes, *more[0]], more[1]
    boxes, line = quadrature.boxes_for(region, symbol.axes, through, cells, symbol.integrand)

    def is_in(x: Array, corners: Array) -> np.ndarray:
        in_box = (corners[..., 0, :] <= x) & (x <= corners[..., 1, :])
        return in_box.all(axis=1) & region.contains(x)

    found = [(np.empty((0, region.d)), np.empty(0), np.empty(0, int), np.empty((0, region.d)))]
    for level in [*(axis[l] - value for l, value in planes), *curves]:
        for l in set(region.axes_of(level)) & set(symbol.axes):
            axes = [*(m for m in symbol.axes if m != l), l]
            x, weights, rows = quadrature.gauss_points(region, edges, boxes, axes, level)
            gradient = region.gradient(level, x) * np.isin(range(region.d), axes)
            nu = gradient / np.linalg.norm(gradient, axis=1, keepdims=True)
            # The fields are read on the negative side, unless that is outside the region.
            step = BESIDE * region.rounding * np.sign(nu)
            nu *= (side := np.where(is_in(x - step, region.box), 1, -1)[:, None])
            kept = is_in(x - side * step, boxes.corners[rows])
            if level not in curves:  # a face of the box that a disc only touches is no part of it
                inner, outer = (region.sides(edges[1], x + k * side * step) for k in (-1, 1))
                kept &= (inner == outer).all(axis=1) | ~np.isin(x[:, l], region.box[:, l])
            kept &= np.any([piece.covers(region, x) for piece in symbol.on], axis=0)
            x, weights, rows, nu = (x - side * step)[kept], weights[kept], rows[kept], nu[kept]
            stretch = np.linalg.norm(n := nu / region.scales(x), axis=1)  # in curved coordinates
            weights = weights * np.abs(nu[:, l]) * stretch
            found.append((x, weights, boxes.lines[rows], n / stretch[:, None]))
    x, weights, owners, normals = map(np.concatenate, zip(*found, strict=True))
    known = {normal(l): n for l, n in enumerate(normals.T)}
    return quadrature.assembled(region, x, weights, owners, line)._replace(known=known)


def only(rule: Rule, factors: Array) -> Rule:
    """The rule with each of its n results times a factor, such as 0."""
    spread = rule.spread
    return rule._replace(spread=csr_array((factors, spread.indices, spread.indptr), spread.shape))
