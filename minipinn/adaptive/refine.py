"""Refine: the first cells, and the policy's changes to them."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minipinn.adaptive.actions import Change
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.plans import Plan
from minipinn.kernels import Array
from minipinn.piecewise.basis import odd
from minipinn.piecewise.geometry import SAME, cut
from minipinn.piecewise.mesh import Cell, Mesh

# A singularity within this share of a side from a face is taken to be on it. Without that, the case
# l-shape-5 of tests/benchmarks/eigen.py takes 11 fits in place of 8.
NEAR = 0.2
FINEST = 1e-10  # the thinnest boundary layer that is graded to, as a share of its axis
SOURCE_SHARE, SOURCE_GROWTH = 1 / 3, 1.2  # a source's lattice grows if it has this of the residual


def first_cells(plan: Plan, time: int | None, size: int) -> list[Cell]:
    """The box, cut at every plane in the text, around every hole, and at every corner.

    If that makes several patches, each has `size` features an axis.
    """
    geometry, region, basis = plan.geometry, plan.geometry.region, plan.basis

    def divided(box: Array, l: int, value: float) -> Sequence[Array]:
        margin = SAME * region.rounding[l]
        inside = l != time and box[0, l] + margin < value < box[1, l] - margin
        return cut(box, l, value) if inside else [box]

    boxes = [region.box]
    for l, value in geometry.planes:
        boxes = [part for box in boxes for part in divided(box, l, value)]
    boxes = [part for box in boxes for part in geometry.around_holes(box, time)]
    if sum(len(geometry.pieces(box)) for box in boxes) < 2:
        return [Cell(box, basis, (i,)) for i, box in enumerate(boxes)]

    for corner, l in itertools.product(geometry.corners if time is None else (), range(region.d)):
        for i, box in reversed(list(enumerate(boxes))):
            if (np.abs(np.clip(corner, *box) - corner) <= region.rounding).all():
                boxes[i : i + 1] = divided(box, l, corner[l])
    basis = basis.resized(np.full(region.d, size))
    return [Cell(box, basis, (i,)) for i, box in enumerate(boxes)]


def refined(result: Result, changes: dict[int, Change]) -> list[Cell]:
    """The cells after the changes. The patches of one cell follow the worst of them."""
    mesh, estimate = result.mesh, result.estimate
    worst = {mesh.patches[k].cell: k for k in sorted(changes, key=lambda k: estimate.indicators[k])}
    cells = []
    for cell in mesh.by_cell:
        if (k := worst.get(cell)) is None:
            cells.append(cell)
            continue
        sizes, axes, depth = changes[k]
        basis = cell.basis.resized(sizes)
        has_source = basis.on_zero_set and basis.lattice.max() > 1
        if has_source and result.figures["equation"] > SOURCE_SHARE * estimate.residual:
            basis = replace(basis, lattice=odd(SOURCE_GROWTH * basis.lattice))
        place = result.places[k]
        for face in cell.box:
            place = np.where(np.abs(place - face) < NEAR * np.ptp(cell.box, axis=0), face, place)
        cells += _split(replace(cell, basis=basis), axes, depth, place)
    return cells


def _split(cell: Cell, axes: tuple[int, ...], depth: int, towards: Array) -> list[Cell]:
    """Halve along each axis, and do so again with the part that holds the point `towards`."""
    parts = [cell]
    for l in axes:
        parts = [half for part in parts for half in part.halves(l)]
    if depth > 1 and axes:
        i = int(np.argmin([np.abs(np.clip(towards, *part.box) - towards).sum() for part in parts]))
        parts[i : i + 1] = _split(parts[i], axes, depth - 1, towards)
    return parts


def graded(mesh: Mesh, widths: dict[int, float], size: int) -> list[Cell]:
    """The cells, halved towards both ends of each axis in `widths`, down to that share of it."""
    region = mesh.region

    def halved(cell: Cell, l: int) -> list[Cell]:
        at_an_end = (cell.box[:, l] == region.box[:, l]).any()
        if not at_an_end or np.ptp(cell.box[:, l]) < max(widths[l], FINEST) * region.lengths[l]:
            return [cell]
        return [part for half in cell.halves(l) for part in halved(half, l)]

    cells = [replace(c, basis=c.basis.resized(np.full(region.d, size))) for c in mesh.by_cell]
    for l in widths:
        cells = [part for cell in cells for part in halved(cell, l)]
    return cells
