"""Refine: the first cells, the policy's changes to them, and merging them between windows."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minipinn.adaptive.actions import Change
from minipinn.adaptive.constants import Constants
from minipinn.adaptive.estimate import tails
from minipinn.adaptive.estimate.estimate import Result, lasting
from minipinn.adaptive.plans import Plan
from minipinn.kernels import Array
from minipinn.piecewise.basis import odd
from minipinn.piecewise.geometry import SAME, cut
from minipinn.piecewise.marching import March
from minipinn.piecewise.mesh import Cell, Mesh

NEAR = 0.2  # a singularity within this share of a side from a face is taken to be on it
FINEST = 1e-10  # the thinnest boundary layer that is graded to, as a share of its axis
SOURCE_SHARE, SOURCE_GROWTH = 1 / 3, 1.2  # a source's lattice grows if it has this of the residual


def first_cells(plan: Plan, time: int | None, limits: tuple[int, int], c: Constants) -> list[Cell]:
    """The box, cut at every plane in the text, around every hole, and at every corner."""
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
    least, most = limits
    sizes = np.maximum(c.halved * basis.sizes, least)
    basis = basis.resized(np.where((sizes < most) & (region.d < 3), sizes, least))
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
        basis, place = cell.basis.resized(sizes), result.places[k]
        has_source = basis.on_zero_set and basis.lattice.max() > 1
        if has_source and result.figures["equation"] > SOURCE_SHARE * estimate.residual:
            basis = replace(basis, lattice=odd(SOURCE_GROWTH * basis.lattice))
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


def merged(
    done: Result,
    began: Sequence[Cell],
    march: March,
    allowed: float,
    limits: tuple[int, int],
    c: Constants,
) -> list[Cell]:
    """The cells for the window after `done`, merged where a front has passed.

    Two siblings merge if, on their parent's box, the tails of the latest state fall below `allowed`
    within the most features that a patch may have. A cell that the window `began` with and had
    to split is where the front is going, so it stays split.
    """
    mesh, t, (least, most) = done.mesh, march.time.axis, limits
    cells, space = list(mesh.by_cell), np.arange(mesh.region.d) != t
    old = {cell.path for cell in (began if len(march.done) > 1 else cells)}
    kept = {patch.cell for patch in mesh.patches if patch.is_cut or patch.cell.path not in old}

    def needed(boxes: Array) -> np.ndarray:
        """The features (boxes, d) that each would need."""
        volumes = np.prod(np.ptp(boxes, axis=1) / mesh.region.lengths, axis=1)
        weights = lasting(volumes, march.age(mesh.region), c) * np.sqrt(volumes)
        amplitudes = np.tile(done.amplitudes.min(axis=0), (len(boxes), 1))
        sizes = np.zeros((len(boxes), len(space)), dtype=int)
        for l in np.flatnonzero(space).tolist():
            lines = tails.lines(np.where(space, boxes, march.now), l)
            found = tails.of_model(done.model, amplitudes, lines, most / c.top, False)
            sizes[:, l] = (found * weights[:, None] >= allowed).sum(axis=1) / c.top
        return sizes

    while pairs := [
        i
        for i, (a, b) in enumerate(itertools.pairwise(cells))
        if len(a.path) > 1 and a.path[:-1] == b.path[:-1] and not {a, b} & kept
    ]:
        boxes = np.array([[cells[i].box[0], cells[i + 1].box[1]] for i in pairs])
        fitting = [
            each for each in zip(pairs, boxes, needed(boxes), strict=True) if max(each[2]) <= most
        ]
        if not fitting:
            break
        for i, box, sizes in reversed(fitting):
            a, b = cells[i : i + 2]
            sizes = np.where(
                space, np.maximum(sizes, least), np.maximum(a.basis.sizes, b.basis.sizes)
            )
            cells[i : i + 2] = [Cell(box, a.basis.resized(sizes), a.path[:-1])]
    return cells
