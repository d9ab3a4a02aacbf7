"""The picture of a solution's patches: where their edges and curves lie on a slice."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from minipinn import plots
from minipinn.kernels import Array, tensor_product
from minipinn.piecewise.patches import Patches
from minipinn.plots import patches as pictures
from minipinn.problem.domain import Domain
from minipinn.solution import slicing
from minipinn.solution.field import Field

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FINE = 601  # points an axis on which the edges are clipped and the curves are traced


def draw(field: Field, model: Patches, fixed: dict[str, float], zoom: Any, ax: Any) -> "Axes":
    region, grid = model.region, _zoomed(field, slicing.grid_of(field, fixed), zoom)
    axes, x, where = slicing.view(field, grid)
    free = [l for l, axis in enumerate(grid) if len(axis) > 1]
    fine = [np.linspace(axis[0], axis[-1], FINE) if len(axis) > 1 else axis for axis in grid]
    boxes, count = _boxes(model, grid), len(model.pieces)

    title = f"{count} patch{'es' * (count > 1)}"
    if count > 1 and len(boxes):
        title += f", down to {np.ptp(boxes, axis=1)[:, free].min():.2g}"
    ax = plots.field(axes, field(*x), field._label, f"{title}\n{where}".strip(), ax)
    if len(free) == 1:
        ends = _points(np.unique(boxes[:, :, free]), free[0], grid)
        curves = [region.crossings(curve, fine) for curve in model.curves]
        places = (on[region.contains(on), free[0]] for on in (ends, np.vstack([ends[:0], *curves])))
        return pictures.on_a_line(ax, grid[free[0]], *places)

    points = tensor_product(fine)
    inside = region.contains(points) & (model.locate(region.wrapped(points)) >= 0)
    curves = [region.evaluate(curve, points).reshape(FINE, FINE) for curve in model.curves]
    rims = [region.evaluate(cut, points).reshape(FINE, FINE) for cut in region.cuts]
    edges = _edges(boxes, free, fine, region)
    shown = [fine[l] for l in free]
    return pictures.on_a_map(ax, shown, inside.reshape(FINE, FINE), edges, curves, rims)


def _zoomed(field: Field, grid: list[Array], zoom: Any) -> list[Array]:
    """The grid, with each interval of `zoom` cut to the domain."""
    example = "as in zoom={'x': (0, 0.01)}"
    if zoom is not None and not isinstance(zoom, Mapping):
        raise TypeError(f"zoom must be a dict of intervals, {example}; got {zoom!r}.")
    grid = list(grid)
    for name, interval in (zoom or {}).items():
        axis = grid[l := field._axis(name)]
        if len(axis) == 1:
            raise ValueError(
                f"{name} is fixed in this picture. Zoom on a coordinate that is drawn."
            )
        try:
            low, high = np.clip(np.array(interval, dtype=float).reshape(2), axis[0], axis[-1])
        except (TypeError, ValueError):
            low = high = np.nan
        if not low < high:
            raise ValueError(
                f"zoom needs a rising pair of numbers for {name} that overlaps {axis[0]:g} to "
                f"{axis[-1]:g}, {example}; got {interval!r}."
            )
        grid[l] = np.linspace(low, high, len(axis))
    return grid


def _boxes(model: Patches, grid: list[Array]) -> Array:
    """The boxes (k, 2, d) in view. A slice along a face shows those above it, if there are any."""
    region = model.region
    reached = region.box if model.reached is None else np.clip(model.reached, *region.box)
    boxes = np.unique(np.clip(model.boxes, *reached), axis=0)
    view = np.array([[axis[0] for axis in grid], [axis[-1] for axis in grid]])
    first, last = np.clip(region.wrapped(view), *region.box)
    low, high = boxes[:, 0], boxes[:, 1]
    crossed = (low <= first) & ((first < high) | ((first == high) & (high == reached[1])))
    return boxes[np.where(first == last, crossed, (low < last) & (first < high)).all(axis=1)]


def _edges(boxes: Array, free: list[int], grid: list[Array], region: Domain) -> Array:
    """The sides of the boxes as one line (n, 2), broken by NaN between them and off the region."""
    gap = np.full((1, region.d), np.nan)
    parts = [gap]
    for along, across in (free, free[::-1]):
        axis = grid[along]
        sides = np.vstack([np.c_[boxes[:, :, along], boxes[:, end, across]] for end in (0, 1)])
        for low, high, position in np.unique(sides, axis=0):
            side = _points(np.r_[low, axis[(low < axis) & (axis < high)], high], along, grid)
            side[:, across] = position
            parts += [side, gap]
    x = np.vstack(parts)
    x[~region.contains(np.where(np.isnan(x), region.low, x))] = np.nan
    return x[:, free]


def _points(values: Array, l: int, grid: list[Array]) -> Array:
    """Points (n, d) with these values on axis l, and the grid's first on the others."""
    x = np.tile([axis[0] for axis in grid], (len(values), 1))
    x[:, l] = values
    return x
