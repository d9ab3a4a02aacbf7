"""From the keywords of `plot` to slices of fields, as plain arrays for minipinn.plots."""

import itertools
import operator
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from minipinn.checks import ProblemError, check_memory, suggestion, switch
from minipinn.kernels import Array
from minipinn.plots import fields as drawing
from minipinn.plots.fields import Quantity, Slice
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.solution import slicing
from minipinn.solution.inferred import Z_95

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Field = Any  # of field.py, which imports this file

NEAR = 0.005  # a measurement is on a slice if it is within this share of each fixed interval
FAINT = 1e-4  # below this share of its largest modulus, a field's phase is noise
MOST_MAPS = 24  # of one field in one figure
SLICE = 30_000  # the numbers that one curve or frame takes, roughly


@dataclass(frozen=True)
class Request:
    """The keywords of a picture, sorted. A coordinate's name wins over any other meaning."""

    fixed: dict[str, float]
    several: dict[str, list[float]]
    style: dict[str, Any]  # for matplotlib
    exact: bool | None = None  # by default, on curves but not on maps
    data: bool = True

    @classmethod
    def read(cls, field: Field, keywords: Mapping[str, Any]) -> "Request":
        fixed, several, style, count = {}, {}, {}, 1
        for name, value in keywords.items():
            if name not in field._names:
                style[name] = value
            elif isinstance(value, str) or not np.iterable(value):
                fixed[name] = slicing.within(field, name, value)
            else:
                count *= operator.length_hint(value, 1)
                check_slices(count)
                several[name] = slicing.each_within(field, name, value)
        shown = {name: style.pop(name) for name in ("exact", "data") if name in style}
        for name, value in shown.items():
            switch(name, value)
        return cls(fixed, several, style, **shown)

    def check_style(self, field: Field, kinds: Sequence[str]) -> None:
        """Refuse a keyword that is neither a coordinate nor known to matplotlib for these kinds."""
        problem = field._problem
        for name in self.style:
            known = set().union(*map(drawing.keywords_of, [*kinds, "panel"]))
            hint = suggestion(name, field._names)
            if is_parameter := name in problem.parameters or name in problem.infer:
                hint = f"To see several values of it, solve with vary={{{name!r}: (low, high)}}."
            elif "mean" not in hint and "mean" in suggestion(name, sorted(known)):
                hint = suggestion(name, sorted(known))
            if name not in known:
                raise ValueError(
                    f"{name!r} is not a coordinate, nor a keyword that matplotlib has for a "
                    f"{' or a '.join(kinds)}. {hint}"
                )
            if is_parameter:
                warnings.warn(
                    f"{name} goes to matplotlib, and does not change the parameter. {hint}",
                    stacklevel=4,
                )

    def places(self, field: Field) -> list[tuple[dict[str, float], str]]:
        """Each slice of a field: its fixed coordinates, and its name."""
        names = field._coordinates.keys()
        if not names - self.fixed.keys() - self.several.keys():
            names = field._names
        several = {name: values for name, values in self.several.items() if name in names}
        found = []
        for values in itertools.product(*several.values()):
            at = dict(zip(several, values, strict=True))
            found.append((self.fixed | at, ", ".join(f"{n} = {v:g}" for n, v in at.items())))
        return found

    def sliced(
        self, field: Field, at: dict[str, float], name: str = "", fine: bool = True
    ) -> Slice:
        """The field where the coordinates `at` are fixed. Its values may be complex."""
        grid = slicing.grid_of(field, at)
        if not fine:  # for pictures that move
            grid = [axis[:: 2 if len(axis) < 1000 else 4] for axis in grid]
        axes, x, title = slicing.upright(field, grid)
        is_curve = len(axes) == 1
        exact = _exact(field, x) if (is_curve if self.exact is None else self.exact) else None
        band = Z_95 * field._band(*x) if field._band and is_curve else None
        data = _data(field, grid) if self.data else None
        return Slice(axes, field(*x), title, name, exact, data, band)

    def for_function(self, field: Field) -> "Request":
        """Beside the fields, an unknown function is drawn whole if none of it would be free."""
        free = field._coordinates.keys() - self.fixed.keys() - self.several.keys()
        return self if free and not field._composed else Request({}, {}, self.style)


def plot(fields: Sequence[Field], ax: Any, keywords: Mapping[str, Any], three: bool) -> "Axes":
    """Draw each field on a row, or as many as `ax` has room for.

    With `three`, more than two free coordinates give three slices, unless others are asked for.
    """
    first = fields[0]
    request = Request.read(first, keywords)
    if three and not request.several and (spare := slicing.spare(first, request.fixed)):
        low, high = first._problem.domain[spare[0]]
        request.several[spare[0]] = [low + part * (high - low) for part in (0.1, 0.5, 0.9)]
    if request.exact and not any(field._label in field._problem.exact_formulas for field in fields):
        raise ValueError(f"{first._label} has no exact solution to draw. Pass exact= to Problem.")

    found: list[Quantity] = []
    for field in fields:
        if ax is not None and found and sum(q.panel_count for q in found) >= _room(ax):
            break
        wanted = request.for_function(field) if field._band and field is not first else request
        found += quantities(field, slices(field, wanted))
    if ax is not None and first._is_complex and found[0].panel_count == _room(ax):
        del found[1:]  # the modulus alone
    request.check_style(first, sorted({"map" if q.is_map else "curve" for q in found}))
    rows = drawing.draw(found, ax, request.style)
    for quantity, above, below in zip(found[1:], rows, rows[1:], strict=False):
        if quantity.is_phase and not quantity.is_map and ax is None:
            below[0].sharex(above[0])
    return rows[0][0]


def plot_flow(base: Field, u: Field, v: Field, ax: Any, keywords: Mapping[str, Any]) -> "Axes":
    """Streamlines over the speed, in the first two free coordinates of space."""
    request, region = Request.read(base, keywords), base._problem.equations.region
    free = [name for name in region.names if name not in keywords]
    plane = [name for name in free if region.names.index(name) in region.space][:2]
    if len(plane) < 2:
        raise ValueError(
            "Streamlines need two free coordinates of space, such as x and y; here there "
            f"{f'is only {plane[0]}' if plane else 'are none'}. Use plot instead."
        )
    if u._is_complex or v._is_complex:
        raise ValueError('A velocity is real. Take a part of it, as in "real(u)" or "imag(u)".')
    request.check_style(base, ["flow", "map"])
    request.fixed.update({n: np.mean(base._coordinates[n]) for n in free if n not in plane})
    speeds, velocities = [], []
    for at, _ in _few(request.places(base)):
        axes, x, title = slicing.upright(base, slicing.grid_of(base, at))
        points = np.stack([x[base._axis(name)].ravel() for name in plane], axis=1)
        turned = slicing.to_plane(base, plane, points, np.c_[u(*x).ravel(), v(*x).ravel()])
        velocities.append((turned[:, 0].reshape(x[0].shape), turned[:, 1].reshape(x[0].shape)))
        speeds.append(Slice(axes, np.hypot(*velocities[-1]), title))
    of_map = drawing.only("map", request.style) | drawing.only("panel", request.style)
    (row,) = drawing.draw([Quantity(f"|({u._label}, {v._label})|", speeds)], ax, of_map)
    of_lines = {key: value for key, value in request.style.items() if key not in of_map}
    for panel, speed, velocity in zip(row, speeds, velocities, strict=True):
        drawing.streamlines(panel, speed, *velocity, of_lines)
    return row[0]


def plot_points(
    field: Field, blocks: Sequence[FormulaBlock], shown: Sequence[str], ax: Any
) -> "Axes":
    """The points of each kind of residual, seen along the coordinates that are not shown."""
    names = list(shown or field._names[:2])
    columns = [field._axis(name) for name in names]
    if len(set(columns)) != len(columns) or len(columns) > 2:
        raise ValueError('Name one or two different coordinates, as in plot_points("x", "y").')
    kinds: dict[str, list[Array]] = {}
    for block in blocks:
        kinds.setdefault(block.residual.kind, []).append(block.points.x)
    clouds = {kind: np.unique(np.vstack(x), axis=0)[:, columns] for kind, x in kinds.items()}
    return drawing.points(clouds, names, ax)


def slices(field: Field, request: Request) -> list[Slice]:
    places = request.places(field)
    if sum(len(axis) > 1 for axis in slicing.grid_of(field, places[0][0])) == 2:
        _few(places)
    return [request.sliced(field, at, name) for at, name in places]


def quantities(field: Field, pieces: Sequence[Slice]) -> list[Quantity]:
    """A real field as it is; a complex one as its modulus and its phase."""
    if not field._is_complex:
        return [Quantity(field._label, pieces)]

    def phase(values: Array) -> Array:
        seen = np.abs(values) > FAINT * np.nanmax(np.abs(values), initial=0)
        return np.where(seen, np.angle(values), np.nan)

    def part(piece: Slice, of: Any) -> Slice:
        exact, data = piece.exact, piece.data
        return piece._replace(
            values=of(piece.values),
            exact=None if exact is None else of(exact),
            data=None if data is None else np.c_[data[:, :-1].real, of(data[:, -1])],
        )

    return [
        Quantity(f"|{field._label}|", [part(piece, np.abs) for piece in pieces]),
        Quantity(f"phase of {field._label}", [part(piece, phase) for piece in pieces], True),
    ]


def check_slices(count: int) -> None:
    check_memory(SLICE * count, f"Drawing {count} curves, maps or frames", "Ask for fewer")


def _few(places: list) -> list:
    if len(places) > MOST_MAPS:
        raise ValueError(
            f"That is {len(places)} maps, and a figure holds at most {MOST_MAPS}. Ask for fewer, "
            "or use animate."
        )
    return places


def _room(ax: Any) -> int:
    return np.array(ax, dtype=object).size


def _exact(field: Field, x: Array) -> Array | None:
    """`exact` at the points x (d, …), if this is a plain field that has one."""
    formula = field._problem.exact_formulas.get(field._label)
    if formula is None:
        return None
    points = x.reshape(len(x), -1).T
    inside = ~np.isnan(points).any(axis=1)
    values = np.full(len(points), np.nan, dtype=complex if field._is_complex else float)
    try:
        values[inside] = field._problem.equations.region.evaluate(formula, points[inside])
    except ProblemError:  # it was a Python function, which a saved file does not hold
        return None
    return np.where(np.isfinite(values), values, np.nan).reshape(x.shape[1:])


def _data(field: Field, grid: list[Array]) -> Array | None:
    """The measurements on a slice, as rows of its free coordinates and the value."""
    problem, region = field._problem, field._problem.equations.region
    if field._label in region.names or field._label not in (problem.data or ()):
        return None
    measured = problem.data[field._label]
    columns = {n: problem.data[n] for n in field._coordinates}  # the others are as on the slice
    x = np.stack(
        [columns.get(n, grid[l][0] + 0 * np.isnan(measured)) for l, n in enumerate(region.names)],
        axis=1,
    )
    fixed = np.array([len(axis) == 1 for axis in grid])
    distance = np.abs(x - region.wrapped(np.array([[axis[0] for axis in grid]]))) / region.lengths
    near = (distance[:, fixed] <= NEAR).all(axis=1) & ~np.isnan(measured)
    places = slicing.to_plane(field, np.array(region.names)[~fixed].tolist(), x[near][:, ~fixed])
    return np.c_[places, measured[near]] if near.any() else None
