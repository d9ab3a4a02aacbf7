"""Split the cells that hide a narrow feature between their points, before any fit is believed.

Once its points show a feature, the residual does too, and the usual refinement takes over.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.estimate.tails import samples
from minipinn.kernels import Array, tensor_product
from minipinn.piecewise.mesh import Cell, Mesh
from minipinn.problem import narrow
from minipinn.problem.domain import Domain

SHOWN = 1 / 10  # points show a feature if they see this share of its height,
GRIDS = np.array([0, 2, 4, 6])  # on grids of so many more points, since one may hit it by luck
NEGLIGIBLE = (1e-12, 1e-18)  # the share of its peak at which a source, or a coefficient, has ended
POINTS = 12  # an axis. Every patch is checked at more than these,
POINTS_ALONE = 64  # and a single patch in one or two coordinates at more than these
MOST_CELLS = (600, 400, 150, 40)  # by the number of coordinates


class Exposed(NamedTuple):
    cells: list[Cell]
    too_long: bool = False  # does the window hide something in time?
    missed: tuple[str, Array] | None = None  # the text and the place of what could not be shown


def exposed(mesh: Mesh, time: int | None, shortest: Array, limits: tuple[int, int]) -> Exposed:
    """The cells of `mesh`, halved until none hides anything. None is halved along `time`."""
    region, cells = mesh.geometry.region, list(mesh.by_cell)
    unchecked, missed = cells, None
    while unchecked:
        parts: dict[Cell, list[Cell]] = {}
        for feature in mesh.geometry.narrow:
            # A tall coefficient sets the scale of the residual, which then looks small.
            alone = len(cells) == 1 and region.d < 3 and not feature.coefficient
            count = POINTS_ALONE if alone else POINTS
            for cell, place in _hiding(feature, region, unchecked, count):
                axes = _under_resolved_axes(feature, region, cell, place, count)
                room = np.ptp(cell.box, axis=0) > 2 * shortest
                if len(cells) > MOST_CELLS[region.d - 1] or not room[axes].all():
                    missed = feature.text, place
                elif time in axes:
                    return Exposed(list(mesh.by_cell), too_long=True)
                elif axes and cell not in parts:
                    sizes = cell.basis.sizes.clip(limits[0], limits[region.d < 3])
                    small = replace(cell, basis=cell.basis.resized(sizes))
                    parts[cell] = _halved(feature, region, small, place, axes, time, shortest)
        cells = [part for cell in cells for part in parts.get(cell, [cell])]
        unchecked = [part for each in parts.values() for part in each]
    return Exposed(cells, missed=missed)


def _hiding(
    feature: narrow.Narrow, region: Domain, cells: Sequence[Cell], count: int
) -> list[tuple[Cell, Array]]:
    """The cells that hold much more of the feature than their points show, and where."""
    for l, value in feature.at:
        cells = [cell for cell in cells if cell.box[0, l] <= value <= cell.box[1, l]]
    boxes, axes = (
        np.reshape([c.box for c in cells], (-1, 2, region.d)),
        region.axes_of(feature.signal),
    )
    shown = np.full(len(boxes), np.inf)
    for n in count + GRIDS:
        unit = tensor_product([samples(n if l in axes else 1, False) for l in range(region.d)])
        x = boxes[:, :1] + unit * np.diff(boxes, axis=1)
        shown = np.minimum(shown, narrow.size(feature.signal, region, x).max(axis=1))
    ended = NEGLIGIBLE[feature.coefficient] * feature.peak
    least = np.maximum(shown / SHOWN, ended)
    found, places = narrow.largest(feature.signal, region, boxes, least)
    return [(cell, places[i]) for i, cell in enumerate(cells) if found[i] > least[i]]


def _under_resolved_axes(
    feature: narrow.Narrow, region: Domain, cell: Cell, place: Array, count: int
) -> list[int]:
    """The axes along which points on a line through `place` would miss what is there."""
    along = np.eye(region.d, dtype=bool)[:, None]
    shown = np.full(region.d, np.inf)
    for n in count + GRIDS:
        lines = np.where(
            along, cell.box[0] + np.outer(samples(n, False), np.ptp(cell.box, 0)), place
        )
        shown = np.minimum(shown, narrow.size(feature.signal, region, lines).max(axis=1))
    there = narrow.size(feature.signal, region, place)
    return [l for l in range(region.d) if shown[l] < SHOWN * there]


def _halved(
    feature: narrow.Narrow,
    region: Domain,
    cell: Cell,
    place: Array,
    axes: list[int],
    time: int | None,
    shortest: Array,
) -> list[Cell]:
    """Halve along these axes, and so on towards `place` until the feature shows."""
    parts = []
    while axes := [l for l in axes if l != time and np.ptp(cell.box[:, l]) > 2 * shortest[l]]:
        for l in axes:
            lower, upper = cell.halves(l)
            cell, other = (lower, upper) if place[l] < lower.box[1, l] else (upper, lower)
            parts.append(other)
        axes = _under_resolved_axes(feature, region, cell, place, POINTS)
    return sorted([*parts, cell], key=lambda part: part.path)
