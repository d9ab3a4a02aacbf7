"""Adaptive quadrature: halve the boxes of an integral until they resolve its narrow functions.

Take n Gauss points along an axis of a box, and expand a function in Legendre polynomials. If the
coefficients have fallen by a factor ρ at degree n, they fall by about ρ² at degree 2n, which is the
rule's error. But all the points may miss a bump, so interval arithmetic must confirm their range.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy
from numpy.polynomial import legendre

from minipinn.checks import ProblemError
from minipinn.kernels import Array, tensor_product
from minipinn.notation.terms import integrals_of
from minipinn.problem import narrow
from minipinn.problem.domain import Domain
from minipinn.problem.switches import Plane

STEEP = 8  # as in narrow.py, but a rule has fewer points than a fit has, so more counts as narrow
POINTS = {1: 16, 2: 16, 3: 12, 4: 8}  # n, by the number of axes that the function varies along
TOLERANCE = {1: 1e-13, 2: 1e-12, 3: 1e-9, 4: 1e-6}  # of a box, as a share of ∫|function|
SHOWN = 1 / 4  # points that see less of the range that intervals allow may have missed something
WIDTHS = 2  # a side of so many widths is short enough, even across a kink, where the rule breaks
SHORTEST = 1e3  # rounding steps; no shorter side is halved
MOST_POINTS = 2e6  # in one integral
LEAST_SHARE = 1 / 8  # a small box keeps this share of the points of the whole, for other factors
SAME = 0.1  # a singularity showed from afar if subdividing changed ∫|function| by under this share


class Boxes(NamedTuple):
    """Where integrals lie. A box has no length along an axis that is not integrated over."""

    corners: Array  # (n, 2, d)
    lines: np.ndarray  # (n,) which integral each is a part of
    counts: np.ndarray  # (n, d) its number of Gauss points on each axis


def subdivided(boxes: Boxes, integrand: sympy.Expr, region: Domain, axes: Sequence[int]) -> Boxes:
    """Boxes that tile the same integrals, with enough points for all that is narrow in them."""
    with np.errstate(all="ignore"):
        slopes = list(narrow.steep_slopes(integrand, region, axes, STEEP))
        if not slopes or not len(boxes.lines):
            return boxes
        corners, parents = boxes.corners, np.arange(len(boxes.lines))
        extra = np.zeros(region.d, dtype=int)
        for factors in dict.fromkeys(_products(integrand, slopes)):
            function = sympy.Mul(*dict.fromkeys(slope.function for slope in factors))
            varying = [l for l in region.axes_of(function) if l in axes]
            width = min(slope.width for slope in factors)
            corners, origins = _halved(
                function, width, region, varying, corners, boxes.lines[parents]
            )
            parents = parents[origins]
            extra[varying] = np.maximum(extra[varying], POINTS[len(varying)])
        shares = np.fmax(
            np.ptp(corners, axis=1) / np.ptp(boxes.corners[parents], axis=1), LEAST_SHARE
        )
    counts = np.round(boxes.counts[parents] * shares).astype(int) + extra
    return Boxes(corners, boxes.lines[parents], counts)


def nested_planes(integrand: sympy.Expr, region: Domain, axes: Sequence[int]) -> list[Plane]:
    """An inner integral may be narrow along the outer axes. Its own boxes show where."""
    planes: list[Plane] = []
    for inner in integrals_of(integrand):
        if outer := set(axes) - set(inner.axes):
            whole = Boxes(region.box[None], np.zeros(1, dtype=int), np.ones((1, region.d)))
            slopes = narrow.surviving_slopes(inner.integrand, region, inner.axes)
            functions = sympy.Tuple(*(slope.function for _, slope in slopes))
            corners = subdivided(whole, functions, region, range(region.d)).corners
            planes += [(l, end) for l in outer for end in np.unique(corners[..., l])[1:-1]]
    return planes


def _products(node: sympy.Basic, slopes: list[narrow.Slope]) -> Iterator[tuple[narrow.Slope, ...]]:
    """The narrow functions in a formula, grouped where they multiply: f(x)·g(y) is one spot."""
    factors = node.args if node.is_Mul else (node,)
    if bounded := tuple(s for s in slopes if s.function in factors and s.width > 0):
        yield bounded
    for factor in factors:
        if singular := tuple(s for s in slopes if s.function == factor and s.width == 0):
            yield singular
        for argument in factor.args:
            yield from _products(argument, slopes)


def _halved(
    function: sympy.Expr,
    width: float,
    region: Domain,
    axes: list[int],
    corners: Array,
    lines: np.ndarray,
) -> tuple[Array, np.ndarray]:
    """The boxes (n, 2, d), halved until they resolve `function`; and which one each came from."""
    given, origins = corners, np.arange(len(corners))
    masses, errors = _measured(function, region, axes, corners)
    first_mass = masses.sum()
    while True:
        totals, sides = np.bincount(lines[origins], masses), np.ptp(corners, axis=1)
        allowed = TOLERANCE[len(axes)] * totals[lines[origins], None]
        unresolved = (errors > allowed) & (sides > WIDTHS * width)  # (n, d)
        divisible = unresolved & (sides > SHORTEST * region.rounding)
        too_many = np.bincount(lines[origins]).max() * POINTS[len(axes)] ** len(axes) > MOST_POINTS
        if too_many or not divisible.any():
            break
        # Each box is halved across the axis with the largest error.
        split = divisible.any(axis=1)
        across = (
            np.arange(region.d) == np.where(divisible, errors, 0)[split].argmax(axis=1)[:, None]
        )
        lower, upper, middles = corners[split], corners[split], corners[split].mean(axis=1)
        lower[:, 1][across] = upper[:, 0][across] = middles[across]
        halves = np.concatenate([lower, upper])
        new_masses, new_errors = _measured(function, region, axes, halves)
        corners = np.concatenate([corners[~split], halves])
        origins = np.concatenate([origins[~split], origins[split], origins[split]])
        masses = np.concatenate([masses[~split], new_masses])
        errors = np.concatenate([errors[~split], new_errors])

    # No boxes resolve a singularity. But it shows, so two rules differ by about their error.
    shows = width == 0 and masses.sum() > 0
    if not unresolved.any() or (shows and not too_many):
        return corners, origins
    if shows and abs(masses.sum() - first_mass) < SAME * masses.sum():
        return given, np.arange(len(given))
    place = corners[np.where(unresolved, errors, 0).max(axis=1).argmax()].mean(axis=0)
    raise ProblemError(
        f"An integrand has a feature near {region.name(place)} that is too narrow to integrate, or "
        "that follows a long curve. Widen it, or write it as a jump with where."
    )


def _measured(
    function: sympy.Expr, region: Domain, axes: list[int], corners: Array
) -> tuple[Array, Array]:
    """In each box: ∫|function| as (n,), and the error that each axis adds to it, as (n, d)."""
    n, k, sides = POINTS[len(axes)], len(axes), np.ptp(corners, axis=1)
    s, w = legendre.leggauss(n)
    unit = tensor_product([(s + 1) / 2 if l in axes else np.array([0.5]) for l in range(region.d)])
    x = corners[:, :1] + unit * sides[:, None]
    values = region.evaluate(function, x.reshape(-1, region.d)).reshape(len(x), -1)
    values = np.nan_to_num(values, posinf=0, neginf=0)
    volumes, seen = sides[:, axes].prod(axis=1), np.ptp(values, axis=1)
    masses = volumes * (np.abs(values) @ tensor_product([w / 2] * k).prod(axis=1))

    low, high = narrow.bounds_on(function, region, corners)
    missed = np.where(seen < SHOWN * (high - low), high - low, 0)
    last_two = np.linalg.inv(legendre.legvander(s, n - 1))[-2:]  # values to coefficients, (2, n)
    errors = np.zeros(sides.shape)
    for j, l in enumerate(axes):
        along = np.moveaxis(values.reshape(-1, *[n] * k), j + 1, -1)
        tail = np.abs(along @ last_two.T).reshape(len(x), -1).max(axis=1)
        errors[:, l] = tail * np.fmin(tail / seen, 1)

    # Where something may be missed, nothing shows which axis is at fault: take the longest.
    hiding = np.flatnonzero(missed)
    longest = np.array(axes)[(sides / region.lengths)[hiding][:, axes].argmax(axis=1)]
    errors[hiding] = 0
    errors[hiding, longest] = missed[hiding]
    return masses, errors * volumes[:, None]
