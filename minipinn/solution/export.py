"""A solution's values on a grid, for other programs: through xarray, and for VTK through meshio."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minipinn.checks import check_memory, file_path, optional
from minipinn.kernels import Array, tensor_product
from minipinn.solution.field import Field
from minipinn.solution.storage import replacing

POINTS = {1: 401, 2: 101, 3: 41, 4: 17}  # an axis by default, by the number of free ones; else 5

# By dimension: VTK's cell, and its corners in VTK's order.
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
CELLS: dict[int, tuple[str, Sequence[tuple[int, ...]]]] = {
    1: ("line", [(0,), (1,)]),
    2: ("quad", SQUARE),
    3: ("hexahedron", [(*corner, z) for z in (0, 1) for corner in SQUARE]),
}


def dataset(fields: Sequence[Field], asked: Mapping[str, Any], notes: Mapping[str, Any]) -> Any:
    """Each field on the grid of its own coordinates, and NaN outside the region."""
    xarray, first = optional("xarray", "export"), fields[0]
    count = POINTS.get(len(first._names) - len(asked), 5)
    axes = {name: _axis(first, name, value) for name, value in asked.items()}
    axes = {n: axes[n] if n in axes else _axis(first, n, count) for n in first._names}
    points = math.prod(axis.size for axis in axes.values())
    check_memory(8 * len(axes) * points, f"A grid of {points} points", "Ask for fewer")

    variables = {}
    for field in fields:
        own = {name: axis for name, axis in axes.items() if name in field._coordinates}
        x = tensor_product([np.ravel(own.get(n, axes[n].flat[0])) for n in field._names])
        dimensions = {name: len(axis) for name, axis in own.items() if axis.ndim}
        values = field(*field._in_region(x).T).reshape(*dimensions.values() or [()])
        variables[field._label] = (list(dimensions), values)
    return xarray.Dataset(variables, axes, dict(notes))


def _axis(field: Field, name: str, value: Any) -> Array:
    """A coordinate's values: a list of them, one, or for a whole number that many."""
    low, high = field._problem.domain[field._names[field._axis(name)]]
    if isinstance(value, int | np.integer):
        if value < 2:
            raise ValueError(
                f"{name}={value} counts points, and a grid needs two or more. For that one value, "
                f"write {name}={float(value)}."
            )
        check_memory(int(value), f"{name}={value}", "Ask for fewer points")
        return np.linspace(low, high, value)
    if isinstance(value, str) or not np.iterable(value):
        return np.array(field._within(name, value))
    return np.array(field._each_within(name, value))


def write(path: Any, values: Any) -> None:
    """Write a Dataset in the format that the name's ending asks for."""
    target = file_path("path", path)
    writers = {".csv": _csv, ".nc": _netcdf, ".vtu": _vtu}
    if target.suffix.lower() not in writers:
        raise ValueError(
            f"export chooses the format by the name's ending, which must be .csv, .nc or .vtu; got "
            f"{target.name!r}. To keep the whole solution, use save."
        )
    for name, field in list(values.items()):
        if np.iscomplexobj(field):  # none of these formats has complex numbers
            parts = {f"{name}_real": field.real, f"{name}_imag": field.imag.where(field.notnull())}
            values = values.drop_vars(name).assign(parts)
    with replacing(target) as temporary:
        writers[target.suffix.lower()](values, temporary)


def _csv(values: Any, path: Path) -> None:
    """A row for each point in the region. It can be read back as a problem's `data`."""
    single = [name for name, axis in values.coords.items() if not axis.ndim]
    table = values.expand_dims(single).to_dataframe(list(values.coords))
    table.dropna(subset=table.columns[:1]).to_csv(path)


def _netcdf(values: Any, path: Path) -> None:
    values.to_netcdf(path, engine="scipy")


def _vtu(values: Any, path: Path) -> None:
    """The cells that lie wholly in the region. Time comes last, so x and y keep their axes."""
    meshio, values = optional("meshio", "export"), values.squeeze()
    names = sorted(values.dims, key=lambda name: name == "t")
    if len(names) not in CELLS:
        raise ValueError(
            f"A VTK file holds one to three coordinates, and this grid has {len(names)}. Fix the "
            "others, as in t=0.5, or write a .nc file."
        )
    flat = {n: f.broadcast_like(values).transpose(*names).values.ravel() for n, f in values.items()}
    x = tensor_product([values[name].values for name in names])
    number = np.arange(len(x)).reshape([values.sizes[name] for name in names])
    kind, corners = CELLS[len(names)]
    shifted = (number[tuple(slice(1, None) if c else slice(-1) for c in at)] for at in corners)
    cells = np.stack([corner.ravel() for corner in shifted], axis=1)
    cells = cells[np.isfinite(next(iter(flat.values())))[cells].all(axis=1)]
    used, renumbered = np.unique(cells, return_inverse=True)
    places = np.pad(x[used], [(0, 0), (0, 3 - len(names))])
    data = {name: field[used] for name, field in flat.items()}
    meshio.Mesh(places, {kind: renumbered.reshape(cells.shape)}, data).write(path, "vtu")
