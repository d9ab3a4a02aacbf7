"""Collocation points that the user gives, as in points={"t": ts, "x": xs}."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from minipinn.checks import check_memory, suggestion
from minipinn.kernels import Array
from minipinn.problem.domain import Domain

OVERHANG = 1e-6  # a point may be this share of an interval beyond its end, as π is in float32


def read(points: Mapping[str, Any], region: Domain) -> Array:
    """The points (n, d), from an array for each coordinate. The arrays broadcast."""
    for name in points.keys() - set(region.names):
        hint = suggestion(name, region.names)
        raise ValueError(f"points names {name!r}, which is not a coordinate. {hint}")
    for name in (name for name in region.names if name not in points):
        raise ValueError(f"points has no values of {name!r}. Give an array for each coordinate.")
    columns = [_column(name, points[name]) for name in region.names]
    try:
        columns = list(np.broadcast_arrays(*columns))
    except ValueError:
        shapes = ", ".join(f"{n} {c.shape}" for n, c in zip(region.names, columns, strict=True))
        raise ValueError(
            f"The arrays in points do not match: {shapes}. Give one value of each coordinate for "
            "each point. For every combination, use numpy.meshgrid."
        ) from None
    check_memory(4 * region.d * columns[0].size, "These points", "Use fewer")
    x = np.stack(columns, axis=-1).reshape(-1, region.d)
    if not len(x):
        raise ValueError("The arrays in points are empty. Give at least one point.")
    require_inside(x, region)
    return x


def _column(name: str, values: Any) -> Array:
    try:
        column = np.array(np.nan if np.iscomplexobj(values) else values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        column = np.array(np.nan)
    if not np.isfinite(column).all():
        raise ValueError(f"points[{name!r}] must hold only real, finite numbers, and no NaN.")
    return column


def _in_box(x: Array, region: Domain) -> np.ndarray:
    slack = OVERHANG * region.lengths
    return np.asarray(((region.low - slack <= x) & (x <= region.high + slack)).all(axis=1))


def all_inside(x: Array, region: Domain) -> bool:
    if x.shape[1] != region.d:
        return False
    return bool(_in_box(x, region).all() and region.contains(x).all())


def require_inside(x: Array, region: Domain) -> None:
    if not all_inside(x, region):
        in_box = _in_box(x, region)
        outside = x[~(in_box & region.contains(x))]
        raise ValueError(
            f"{len(outside)} of the {len(x)} points are outside the region, such as "
            f"{region.name(outside[0])}. Leave them out of points, or widen "
            f"`{'where' if in_box.all() else 'domain'}`."
        )


def in_window(x: Array, region: Domain) -> Array:
    """The points that a time window holds. Without windows, that is all of them."""
    if not (inside := _in_box(x, region)).any():
        raise ValueError(
            f"None of the points is in the window from {region.name(region.low)} to "
            f"{region.name(region.high)}. Add some there, or use fewer windows."
        )
    return x[inside]
