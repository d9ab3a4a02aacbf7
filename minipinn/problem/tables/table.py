"""A table of values as a function, by SciPy's splines. Rounding in its last digit is noise."""

import functools
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.problem.read_only import read_only
from minipinn.problem.tables.csv_columns import read_table
from minipinn.problem.tables.csv_file import CsvFile
from minipinn.problem.tables.data import ROUNDED
from minipinn.problem.tables.titles import MissingColumn

DEGREE = 5
DIGITS = 9  # values with more significant digits count as not rounded
COARSEST = 0.01  # a step above this share of the range is meant, and is not rounding
RINGING = 0.05  # a spline that leaves its neighbours by this share of the range has met a jump
MOST_SCATTERED = 4000  # points that lie on no grid
STRAIGHT = 1e-12  # a smaller change of slope, relative to the largest slope, is no kink
KERNELS_A_LINE = 20  # radial basis functions that SciPy evaluates while Python runs one line
SAFETY = 3.0  # the error of a spline is within this many times its distance from another

Interpolant = Callable[..., Array]  # from a column (n,) for each coordinate, to values (n,)


class Table:
    """A function of one or two coordinates or fields, for `parameters`. They are matched by name.

    >>> heating = mp.Table([0, 10, 4], t=[0, 1, 2], degree=1)
    >>> print(heating(1.5))
    7.0

    values:      an array, or a CSV file with a column for each coordinate and one for the values
    axes:        `x=xs`, or `x=xs, y=ys`. With two, `values` has the shape `(len(xs), len(ys))`,
                 or all three are columns.
    degree:      1 for straight lines between the points; by default a smooth curve
    """

    def __init__(
        self,
        values: ArrayLike | str | os.PathLike[str],
        /,
        *,
        degree: int | None = None,
        **axes: ArrayLike,
    ) -> None:
        is_one = isinstance(degree, numbers.Real) and degree == 1 and degree is not True
        if degree is not None and not is_one:
            raise ProblemError(
                f"A table's degree can only be 1, for straight lines; got {degree!r}. For a smooth "
                "curve, leave it out."
            )
        self._degree = 1 if is_one else None
        self._file = CsvFile(values) if isinstance(values, str | os.PathLike) else None
        if self._file and axes:
            raise ProblemError("A table from a file takes its coordinates from the file's header.")
        if not self._file:
            self._values, self._axes = map(read_only, _columns(values, axes))
            if self._degree and self._grid is None:
                raise ProblemError(
                    "With degree=1, a table in two coordinates must be a full grid. Put it on one "
                    "with scipy.interpolate.griddata, or leave degree out."
                )

    def __call__(self, /, *by_position: ArrayLike, **by_name: ArrayLike) -> Any:
        table = self._on("", list(by_name)) if self._file else self
        given = dict(zip(table._axes, by_position, strict=False)) | by_name
        if given.keys() != table._axes.keys() or len(by_position) + len(by_name) != len(given):
            raise TypeError(f"Give each coordinate of the table once: {', '.join(table._axes)}.")
        return _values_of(table._splines, *(given[name] for name in table._axes))

    def _on(self, name: str, coordinates: list[str], fields: Sequence[str] = ()) -> "Table":
        """This table as arrays. Only its use says which columns of a file are the coordinates."""
        if not self._file:
            return self
        try:
            values, axes = read_table(self._file, name, coordinates)
        except MissingColumn:  # it may be a function of a field
            values, axes = read_table(self._file, name, [*coordinates, *fields])
        return Table(values, degree=self._degree, **axes)

    def _require_cover(
        self, name: str, box: Mapping[str, Any], periodic: list[str], fields: Sequence[str]
    ) -> None:
        """Along a field, that can be checked only after the fit."""
        for axis, x in ((axis, x) for axis, x in self._axes.items() if axis not in fields):
            if axis not in box:
                raise ProblemError(
                    f"The table {name!r} is along {axis!r}, but the coordinates are "
                    f"{', '.join(box)}. Name it so, as in Table(values, {[*box][-1]}=…)."
                )
            low, high = box[axis]
            # Samples may stop a step short where they are of a period, or scattered.
            short = (axis in periodic and not self._degree) or self._grid is None
            step = max(np.diff(np.unique(x)).max(), np.ptp(x) / len(x) ** (1 / len(self._axes)))
            slack = ROUNDED * (high - low) + short * step
            if x.min() > low + slack or x.max() < high - slack:
                raise ProblemError(
                    f"The table {name!r} covers {axis} from {x.min():g} to {x.max():g}, but the "
                    f"domain is ({low:g}, {high:g}). Add values, or shrink `domain` to the table."
                )

    @functools.cached_property
    def _accuracy(self) -> float:
        """The relative error that rounding leaves in the values. Straight lines are exact."""
        if self._degree:
            return 0.0
        noise = np.sum([_noise(part) ** 2 for part in self._parts])
        return float(np.sqrt(noise) / (np.linalg.norm(self._values) or 1))

    def _error(self, *x: ArrayLike) -> Any:
        """The likely size of the error at x, from rounding and from interpolating."""
        return _values_of(self._errors, *x)

    @functools.cached_property
    def _errors(self) -> list[Interpolant]:
        x, pairs = [*self._axes.values()], zip(self._splines, self._parts, strict=True)
        return [_error_of(spline, x, self._grid, _noise(part)) for spline, part in pairs]

    @property
    def _kinks(self) -> list[Array] | None:
        """With straight lines, the values on each axis at which the slope changes."""
        if not self._degree or self._grid is None:
            return None
        values, found = self._values.reshape([len(axis) for axis in self._grid]), []
        for l, axis in enumerate(self._grid):
            slopes = np.diff(np.moveaxis(values, l, -1).reshape(-1, len(axis))) / np.diff(axis)
            bends = np.abs(np.diff(slopes)) > STRAIGHT * np.abs(slopes).max()
            found.append(axis[1:-1][bends.any(axis=0)])
        return found

    @property
    def _work(self) -> float:
        """The cost of one value, in lines of Python. Off a grid, every point adds to it."""
        return len(self._values) / KERNELS_A_LINE if self._grid is None else 0.0

    @property
    def _parts(self) -> list[Array]:
        v = self._values
        return [v.real, v.imag] if np.iscomplexobj(v) else [v]

    @functools.cached_property
    def _grid(self) -> list[Array] | None:
        """The values on each axis, if the points are all of their combinations."""
        axes = [np.unique(x) for x in self._axes.values()]
        return axes if np.prod([len(axis) for axis in axes]) == len(self._values) else None

    @functools.cached_property
    def _splines(self) -> list[Interpolant]:
        if self._degree and self._grid is not None:
            return [_through(self._grid, part, [1] * len(self._grid)) for part in self._parts]
        x = [*self._axes.values()]
        return [_spline(x, self._grid, part, _noise(part)) for part in self._parts]

    def __reduce__(self) -> tuple[Any, ...]:
        if self._file:
            return functools.partial(Table, self._file.path, degree=self._degree), ()
        return functools.partial(Table, self._values, degree=self._degree, **self._axes), ()

    def __repr__(self) -> str:
        degree = ", degree=1" if self._degree else ""
        if self._file:
            return f"Table({str(self._file.path)!r}{degree})"
        return f"<Table of {len(self._values)} values along {', '.join(self._axes)}{degree}>"


def _values_of(parts: list[Interpolant], *x: ArrayLike) -> Any:
    """A real part, and an imaginary one if there is one, at coordinates that broadcast."""
    columns = np.broadcast_arrays(*(np.asarray(column, dtype=float) for column in x))
    real, *imaginary = (f(*map(np.ravel, columns)).reshape(columns[0].shape) for f in parts)
    return (real + 1j * imaginary[0] if imaginary else real)[()]


def _columns(values: Any, axes: Mapping[str, Any]) -> tuple[Array, dict[str, Array]]:
    """One entry (n,) for each point, sorted by its coordinates."""
    usage = (
        "Write Table(values, x=xs), or Table(values, x=xs, y=ys) for values[i, j] at xs[i], ys[j]."
    )
    if not 1 <= len(axes) <= 2:
        raise ProblemError(f"A table needs one or two coordinates, by name. {usage}")
    try:
        v = np.ma.filled(np.ma.asarray(values) + 0.0, np.nan)
        v = v.astype(complex if np.iscomplexobj(v) else float)
        x = [np.asarray(axis).astype(float, casting="same_kind") for axis in axes.values()]
    except (TypeError, ValueError) as error:
        raise ProblemError(f"A table must hold numbers: {error}. {usage}") from None
    if v.ndim == len(x) == 2 and x[0].ndim == x[1].ndim == 1:
        x = list(np.meshgrid(*x, indexing="ij"))
    if any(column.shape != v.shape for column in x):
        shapes = " and ".join(str(np.shape(axis)) for axis in axes.values())
        raise ProblemError(
            f"The values have shape {v.shape}, and the coordinates {shapes}. {usage}"
        )
    points, v = np.stack([column.ravel() for column in x], axis=1), v.ravel()

    def place(i: Any) -> str:
        return ", ".join(f"{name}={value:g}" for name, value in zip(axes, points[i], strict=True))

    for i in np.flatnonzero(~np.isfinite(v) | ~np.isfinite(points).all(axis=1)):
        raise ProblemError(f"The table has no finite value at {place(i)}. Fill or drop that entry.")
    points, first, counts = np.unique(points, axis=0, return_index=True, return_counts=True)
    for i in np.flatnonzero(counts > 1):
        raise ProblemError(
            f"The table repeats the point {place(i)}. Keep one value, or their mean. For a jump, "
            "join two tables with where()."
        )
    if any(len(np.unique(column)) < 2 for column in points.T):
        raise ProblemError("A table needs at least two values of each coordinate. Add some.")
    return v[first], dict(zip(axes, points.T, strict=True))


def _noise(v: Array) -> Array:
    """The standard deviation of each value's rounding, to decimal places or significant digits."""
    if not np.ptp(v):
        return np.zeros(len(v))
    leading = 10 ** np.floor(np.log10(np.abs(v), where=v != 0, out=np.full(len(v), -300.0)))

    def coarsest(units: Array) -> Array:
        for step in (units * 10.0**-digits for digits in range(DIGITS)):
            if np.allclose(v / step, np.rint(v / step), rtol=0, atol=1e-5):
                return step
        return 0 * units

    decimal, significant = coarsest(np.full(len(v), leading.max())), coarsest(leading)
    for step in (np.maximum(decimal, significant), decimal):
        if step.max() <= COARSEST * np.ptp(v):
            return np.maximum(step, step.max() * 10.0**-DIGITS) / np.sqrt(12)
    return np.zeros(len(v))


def _spline(x: list[Array], grid: list[Array] | None, v: Array, noise: Array) -> Interpolant:
    """The smoothest that misses the values by no more than their rounding."""
    from scipy import interpolate

    if grid is None:
        if len(v) > MOST_SCATTERED:
            raise ProblemError(
                f"A table off a grid takes up to {MOST_SCATTERED} points. Put it on a grid first, "
                "with scipy.interpolate.griddata."
            )
        return _radial(x, v, "cubic")
    k = [min(DEGREE, len(axis) - 1) for axis in grid]
    if len(grid) == 2:
        values = v.reshape(len(grid[0]), -1)
        s = np.sum(noise**2)
        return interpolate.RectBivariateSpline(*grid, values, kx=k[0], ky=k[1], s=s).ev

    spline = interpolate.make_interp_spline(x[0], v, k[0])
    between = spline((x[0][1:] + x[0][:-1]) / 2)
    overshoot = between - np.clip(between, np.minimum(v[1:], v[:-1]), np.maximum(v[1:], v[:-1]))
    if np.abs(overshoot).max() > RINGING * np.ptp(v):
        return interpolate.PchipInterpolator(x[0], v)
    if noise.any() and len(v) > k[0] + 1:
        knots, *_ = interpolate.splrep(x[0], v, 1 / noise, k=k[0], s=len(v), full_output=True)
        return interpolate.BSpline(*knots)
    return spline


def _radial(x: list[Array], v: Array, kernel: str) -> Interpolant:
    """Radial basis functions through scattered values."""
    from scipy import interpolate

    spans = np.ptp(x, axis=1)
    scattered = interpolate.RBFInterpolator(np.transpose(x) / spans, v, kernel=kernel)
    return lambda *x: scattered(np.transpose(x) / spans)


def _through(grid: list[Array], v: Array, degrees: list[int]) -> Interpolant:
    """The spline through every value on a grid, found one axis at a time."""
    from scipy import interpolate

    c, knots = v.reshape([len(axis) for axis in grid]), []
    for l, (axis, k) in enumerate(zip(grid, degrees, strict=True)):
        along = interpolate.make_interp_spline(axis, c, k, axis=l)
        c = np.moveaxis(along.c, 0, l)
        knots.append(along.t)
    spline = interpolate.NdBSpline(tuple(knots), c, tuple(degrees))
    return lambda *x: spline(np.transpose(x))


def _rival_degree(points: int) -> int:
    """Two above that of the table's spline, if there are points enough, and otherwise two below."""
    return DEGREE + 2 if points > DEGREE + 2 else max(min(DEGREE, points - 1) - 2, 1)


def _error_of(
    spline: Interpolant, x: list[Array], grid: list[Array] | None, noise: Array
) -> Interpolant:
    """The size of a spline's error, from how far two others that fit as well lie from it.

    A rival of another degree shows the error of interpolating. The same kind of spline, through
    values with fresh noise, shows that of rounding.
    """
    from scipy import interpolate

    v, safety = spline(*x), SAFETY
    if grid is None:
        rival, safety = _radial(x, v, "thin_plate_spline"), 1.0  # it is much the worse of the two
    elif isinstance(spline, interpolate.PchipInterpolator):
        rival = _through(grid, v, [1])
    else:
        rival = _through(grid, v, [_rival_degree(len(axis)) for axis in grid])
    noisy = spline
    if noise.any():
        noisy = _spline(x, grid, v + np.random.default_rng(0).normal(0, noise), noise)

    def size(*x: Array) -> Array:
        value = spline(*x)
        return np.hypot(safety * (rival(*x) - value), noisy(*x) - value)

    return size
