"""A solution's values on a grid, for other programs: through xarray, and for VTK through meshio."""

import math
import operator
import unicodedata
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minipinn.checks import check_memory, file_path, optional, switch
from minipinn.kernels import Array, tensor_product
from minipinn.problem.problem import Problem
from minipinn.solution import slicing
from minipinn.solution.field import Field
from minipinn.solution.files import outputs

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
    asked = dict.fromkeys(first._names, count) | dict(asked)
    points = math.prod(map(_length, asked.values()))
    floats = (8 * len(asked) + 2 * len(fields)) * points
    check_memory(floats, f"A grid of {points} points", "Ask for fewer")
    axes = {name: _axis(first, name, value) for name, value in asked.items()}

    variables = {}
    for field in fields:
        used = {name: axis for name, axis in axes.items() if name in field._coordinates}
        x = tensor_product([np.ravel(used.get(n, axes[n].flat[0])) for n in field._names])
        dimensions = {name: len(axis) for name, axis in used.items() if axis.ndim}
        values = field(*slicing.in_region(field, x).T).reshape(*dimensions.values() or [()])
        variables[field._label] = (list(dimensions), values)
    return xarray.Dataset(variables, axes, dict(notes))


def _length(value: Any) -> int:
    """That of the axis which `_axis` would make."""
    if isinstance(value, int | np.integer):
        return max(int(value), 1)
    return 1 if isinstance(value, str) else operator.length_hint(value) or 1


def _axis(field: Field, name: str, value: Any) -> Array:
    """A coordinate's values: a list of them, one, or for a whole number that many."""
    low, high = field._problem.domain[field._names[field._axis(name)]]
    if isinstance(value, int | np.integer):
        if value < 2:
            raise ValueError(
                f"{name}={value} counts points, and a grid needs two or more. For that one value, "
                f"write {name}={float(value)}."
            )
        return np.linspace(low, high, value)
    if isinstance(value, str) or not np.iterable(value):
        return np.array(slicing.within(field, name, value))
    return np.array(slicing.each_within(field, name, value))


def checked(path: Any, problem: Problem, overwrite: bool) -> Path:
    """The file to write. A table bears no mark of ours, so any but an input may be replaced."""
    target = file_path("path", path)
    if target.suffix.lower() not in WRITERS:
        raise ValueError(
            f"export chooses the format by the name's ending, which must be .csv, .nc or .vtu; got "
            f"{target.name!r}. To keep the whole solution, use save."
        )
    switch("overwrite", overwrite)
    if not overwrite and outputs.is_input(target, problem):
        raise ValueError(
            f"Writing {target} would destroy an input that the problem reads. Choose another name, "
            "or pass overwrite=True."
        )
    return target


def write(target: Path, values: Any) -> None:
    """Write a Dataset in the format that the name's ending asks for."""
    for name, field in list(values.items()):
        if np.iscomplexobj(field):  # none of these formats has complex numbers
            parts = {f"{name}_real": field.real, f"{name}_imag": field.imag}
            values = values.drop_vars(name).assign(parts)
    with outputs.replacing(target) as temporary:
        WRITERS[target.suffix.lower()](values, temporary)


def _csv(values: Any, path: Path) -> None:
    """A row for each point in the region. It can be read back as a problem's `data`."""
    single = [name for name, axis in values.coords.items() if not axis.ndim]
    table = values.expand_dims(single).to_dataframe(list(values.coords))
    encoding = outputs.csv_encoding("".join(values.variables))
    table.dropna(subset=table.columns[:1]).to_csv(path, encoding=encoding)


def _netcdf(values: Any, path: Path) -> None:
    """Readers of NetCDF 3 agree only on ASCII names. So θ becomes theta, with the long name θ."""
    for name in [name for name in values.variables if not name.isascii()]:
        values[name].attrs["long_name"] = name
        values = values.rename({name: _in_ascii(name, values.variables)})
    for name in [name for name in values.attrs if not name.isascii()]:
        values.attrs[_in_ascii(name, values.attrs)] = values.attrs.pop(name)
    values.to_netcdf(path, engine="scipy")


def _in_ascii(name: str, taken: Container[str]) -> str:
    """Each letter is spelt as in the last word of its Unicode name: Δθ₁ gives Deltatheta1."""

    def spelt(letter: str) -> str:
        words = unicodedata.name(letter, f"u{ord(letter):x}").replace("LAMDA", "LAMBDA")
        word = words.split()[-1].replace("-", "_")
        return word.title() if letter.isupper() else word.lower()

    bare = [c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)]
    result = "".join(c if c.isascii() else spelt(c) for c in bare)
    while result in taken:
        result += "_"
    return result


def _vtu(values: Any, path: Path) -> None:
    """The cells that lie wholly in the region. Time comes last, so x and y keep their axes."""
    meshio = optional("meshio", "export")
    # Cells join neighbours, so each axis must rise.
    values = values.drop_duplicates(...).sortby(list(values.dims)).squeeze()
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
    # meshio writes in the system's encoding, so θ goes as XML's &#952;.
    data = {n.encode("ascii", "xmlcharrefreplace").decode(): f[used] for n, f in flat.items()}
    meshio.Mesh(places, {kind: renumbered.reshape(cells.shape)}, data).write(path, "vtu")


WRITERS = {".csv": _csv, ".nc": _netcdf, ".vtu": _vtu}
