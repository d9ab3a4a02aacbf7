"""Where to evaluate a field for a picture: a grid along one or two coordinates, the rest fixed."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from minipinn.kernels import Array, tensor_product

Field = Any  # of field.py, which imports this file

CURVE_POINTS, MAP_POINTS = 2001, 241  # an axis
SLACK = 0.01  # a slice may lie this share of an interval beyond its end, as x = 3.15 does for π


class View(NamedTuple):
    axes: dict[str, Array]  # the values of each coordinate that is drawn
    x: Array  # (d, …) its points, which are NaN outside the region
    title: str


def grid_of(field: Field, fixed: dict[str, float]) -> list[Array]:
    """A picture's values of each coordinate. All but one or two have a single value."""
    region = field._problem.equations.region
    at = {name: within(field, name, value) for name, value in fixed.items()}
    free = _free(field, fixed)
    if not free:
        raise ValueError("Leave at least one coordinate free to plot along.")
    at |= {name: np.mean(field._problem.domain[name]) for name in spare(field, fixed)}
    count = CURVE_POINTS if len(free) == 1 else MAP_POINTS
    grid = []
    for l, name in enumerate(region.names):
        if name in free and name not in at:
            grid.append(np.linspace(region.low[l], region.high[l], count))
        else:  # if the field does not depend on this coordinate, any value will do
            grid.append(np.array([at.get(name, region.somewhere[l])]))
    return grid


def spare(field: Field, fixed: Collection[str]) -> list[str]:
    """The free coordinates beyond a map's two: those of `vary`, and then the first."""
    return sorted(_free(field, fixed), key=lambda name: name not in field._problem.vary)[:-2]


def _free(field: Field, fixed: Collection[str]) -> list[str]:
    """Those of its coordinates that are not fixed. If none is left, it is drawn flat, on others."""
    return [name for name in field._coordinates if name not in fixed] or [
        name for name in field._names if name not in fixed
    ]


def view(field: Field, grid: list[Array]) -> View:
    x, axes = in_region(field, tensor_product(grid)), dict(zip(field._names, grid, strict=True))
    at = [f"{name} = {axes[name][0]:g}" for name in field._coordinates if len(axes[name]) == 1]
    title = ", ".join(at if len(at) <= 3 else [*at[:2], "…"])  # more would not fit
    shown = {name: axis for name, axis in axes.items() if len(axis) > 1}
    return View(shown, x.T.reshape(len(axes), *map(len, shown.values())), title)


def upright(field: Field, grid: list[Array]) -> View:
    """As `view`, but a map of a radius and an angle is drawn as the disc or sector that it is."""
    flat, region = view(field, grid), field._problem.equations.region
    if not (plane := _polar_plane(field, flat.axes)):
        return flat
    (r, angle), names = map(field._axis, plane), ("x", "y")
    if plane[1] == region.coordinates.zenith:
        names = f"{plane[0]}·sin({plane[1]})", "z"
    z = to_plane(field, flat.axes, tensor_product([*flat.axes.values()]))
    axes = np.linspace(z.min(axis=0), z.max(axis=0), 2 * len(grid[r]) - 1).T
    across, up = tensor_product(list(axes)).T
    turned = np.arctan2(across, up) if names[1] == "z" else np.arctan2(up, across)
    x = np.tile([axis[0] for axis in grid], (len(up), 1))
    x[:, r] = np.hypot(across, up)
    x[:, angle] = region.low[angle] + (turned - region.low[angle]) % (2 * np.pi)
    x[((x < region.low) | (x > region.high))[:, [r, angle]].any(axis=1)] = np.nan
    points = in_region(field, x).T.reshape(region.d, *map(len, axes))
    return View(dict(zip(names, axes, strict=True)), points, flat.title)


def _polar_plane(field: Field, drawn: Collection[str]) -> tuple[str, str] | None:
    """The names of the radius and of the angle, if those are what is drawn."""
    system = field._problem.scope.coordinates
    planes = (system.radius, system.azimuth), (system.radius, system.zenith)
    return next((plane for plane in planes if set(plane) == set(drawn)), None)


def to_plane(field: Field, drawn: Collection[str], x: Array, vectors: Any = None) -> Array:
    """Points x (n, 2) in the coordinates `drawn`, or vectors there, as `upright` has them."""
    if not (plane := _polar_plane(field, drawn)):
        return x if vectors is None else vectors
    order = [list(drawn).index(name) for name in plane]
    r, angle = x.T[order]
    z = (r if vectors is None else vectors[:, order] @ [1, 1j]) * np.exp(1j * angle)
    is_from_pole = plane[1] == field._problem.scope.coordinates.zenith
    return np.c_[z.imag, z.real] if is_from_pole else np.c_[z.real, z.imag]


def in_region(field: Field, x: Array) -> Array:
    """The points x (n, d), but NaN outside the region, if that cuts the field's coordinates."""
    region = field._problem.equations.region
    cut = {region.names[l] for level in region.cuts for l in region.axes_of(level)}
    if not cut or not cut <= field._coordinates.keys():
        return x
    return np.where(region.contains(x)[:, None], x, np.nan)


def each_within(field: Field, name: str, values: Any) -> list[float]:
    if not (found := [within(field, name, value) for value in values]):
        raise ValueError(f"{name} has no values. Give a number, or a list of them.")
    return found


def within(field: Field, name: str, value: Any) -> float:
    """A value of one coordinate, at which the solution has a meaning."""
    domain, l = field._problem.equations.region, field._axis(name)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(f"{name} must be one finite number; got {value!r}.")
    low, high, slack = domain.low[l], domain.high[l], SLACK * domain.lengths[l]
    if not (domain.periodic[l] or low - slack <= number <= high + slack):
        raise ValueError(
            f"{name} = {number:g} is outside the domain, where the solution means nothing. "
            f"Choose {name} from {low:g} to {high:g}, or solve on a larger domain."
        )
    return number if domain.periodic[l] else float(np.clip(number, low, high))
