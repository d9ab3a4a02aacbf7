"""Measurements in arrays of any shape, as columns with one entry for each point."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minipinn.checks import ProblemError, suggestion
from minipinn.problem.read_only import Columns
from minipinn.problem.tables.titles import (
    MissingColumn,
    has_a_field,
    unit_in,
    wanted_columns,
    without_units,
)


def read_arrays(data: Any, names: Sequence[str], fields: Sequence[str]) -> Columns:
    """`data` is a dict or its like, such as a DataFrame. `names` are the coordinates."""
    keys = list(data)
    formulas = tuple(field for field in fields if "(" in field)  # their brackets hold no unit
    titles = [k if k.startswith(formulas) else without_units([k])[0] for k in map(str, keys)]
    found = wanted_columns(titles, names, fields)
    for name in names:
        if name not in titles:
            raise MissingColumn(f"`data` lacks the coordinate {name!r}. {suggestion(name, titles)}")
    for name, columns in found.items():
        if len(columns) > 1:
            twins = [keys[i] for i in columns]
            raise ProblemError(f"`data` has the keys {twins} for {name!r}. Keep one.")
    if not has_a_field(found, fields):
        raise MissingColumn(f"`data` has no values of any field. Add one of: {', '.join(fields)}.")
    key_of = {name: keys[columns[0]] for name, columns in found.items()}
    listed = sorted(names, key=titles.index)
    try:
        arrays = _as_columns({name: data[key] for name, key in key_of.items()}, names, listed)
        values = {name: _numbers(array) for name, array in arrays.items()}
    except ProblemError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        message = f"`data` must hold arrays of numbers, all of one length: {error}"
        raise ProblemError(message) from None
    for name in (name for name in names if np.iscomplexobj(values[name])):
        raise ProblemError(
            f"`data` has complex values of {name!r}, but a coordinate is real. Pass its real part."
        )
    nowhere = np.any([np.ma.getmaskarray(arrays[name]) for name in names], axis=0)
    values = {n: c if n in names else np.where(nowhere, np.nan, c) for n, c in values.items()}
    units = {name: unit_in(str(key), names) for name, key in key_of.items() if name != key}
    return Columns(values, data.units if isinstance(data, Columns) else units)


def _numbers(array: np.ma.MaskedArray) -> np.ndarray:
    """Floats, unless there is an imaginary part. A masked entry becomes NaN."""
    is_complex = np.iscomplexobj(array) and array.imag.any()
    return np.ma.filled(array if is_complex else array.real.astype(float), np.nan)


def _as_columns(
    data: Mapping[str, Any], names: Sequence[str], listed: Sequence[str]
) -> dict[str, np.ma.MaskedArray]:
    """A masked array (n,) for each entry of `data`. A single number stands for a whole column.

    Coordinates may be the axes of a grid. Then values[i, j] lies at the i-th value of the first and
    the j-th of the second, in the order of the domain's `names`. `listed` is the user's order.
    """
    arrays = {name: np.ma.asarray(values) for name, values in data.items()}
    axes = [name for name in names if arrays[name].size > 1]
    grids = [name for name, a in arrays.items() if name not in names and a.squeeze().ndim > 1]
    n = max(array.size for array in arrays.values())
    if grids and len(axes) > 1 and all(arrays[x].ndim == 1 and arrays[x].size < n for x in axes):
        for name in grids:
            _check_order(name, data[name], {x: arrays[x] for x in axes}, listed)
        positions = np.indices([arrays[x].size for x in axes])
        arrays |= {x: arrays[x][at] for x, at in zip(axes, positions, strict=True)}
        arrays |= {x: arrays[x].reshape(()) for x in names if x not in axes}
    shapes = {name: a.squeeze().shape for name, a in arrays.items() if a.squeeze().ndim > 1}
    if len(set(shapes.values())) > 1:
        raise ProblemError(f"The arrays in `data` must have one shape, but they have {shapes}.")
    return {name: a.repeat(n) if a.ndim == 0 else a.reshape(n) for name, a in arrays.items()}


def _check_order(name: str, values: Any, axes: Mapping[str, Any], listed: Sequence[str]) -> None:
    """Refuse a grid whose axes are, or may be, in another order than the domain's."""
    shape, wanted = np.squeeze(values).shape, tuple(len(axis) for axis in axes.values())
    rule = f"On a grid, {name} has an index for each of {', '.join(axes)}, in the order of `domain`"
    if shape != wanted:
        remedy = "Transpose it." if sorted(shape) == sorted(wanted) else "Check the axes."
        raise ProblemError(f"{rule}. So it needs the shape {wanted}, not {shape}. {remedy}")
    if len(set(shape)) == len(shape):
        return
    # The shape of a square says nothing. The row labels of a DataFrame do, or the names in xarray.
    rows, (first, second, *_) = np.asarray(getattr(values, "index", None)), axes.values()
    swapped = np.array_equal(rows, second) and not np.array_equal(rows, first)
    if swapped or tuple(getattr(values, "dims", axes)) == tuple(axes)[::-1]:
        raise ProblemError(f"{rule}, but its labels show another order. Transpose it.")
    if [x for x in listed if x in axes] != list(axes):
        raise ProblemError(
            f"{rule}, but `data` lists them in another order, and the shape {shape} fits both. "
            f"List them as in `domain`, and transpose {name} if need be."
        )
