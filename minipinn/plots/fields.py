"""Fields on slices: curves that share a panel, or maps that share a colour scale."""

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minipinn import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = 4  # more maps than this wrap onto further rows
LEGEND = 8  # with more curves than this, the legend names only some
EXACT, DATA = "#D55E00", "#0072B2"


class Slice(NamedTuple):
    """Real values on a grid of one or two axes, and what is drawn over them."""

    axes: dict[str, np.ndarray]
    values: np.ndarray
    title: str  # the coordinates that are fixed, as in "t = 0.5, k = 2"
    name: str = ""  # those of them that tell it from the other slices
    exact: np.ndarray | None = None  # like `values`
    data: np.ndarray | None = None  # (n, axes + 1): places, and what was measured there
    band: np.ndarray | None = None  # like `values`: half the width of a 95% band


class Quantity(NamedTuple):
    """One real function on some slices: a field, or a complex field's modulus or phase."""

    label: str
    slices: Sequence[Slice]
    is_phase: bool = False

    @property
    def is_map(self) -> bool:
        return len(self.slices[0].axes) == 2

    @property
    def panel_count(self) -> int:
        return len(self.slices) if self.is_map else 1


def keywords_of(kind: str) -> set[str]:
    """What matplotlib accepts for a "curve", a "map", a "flow" or a "panel"."""
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage
    from matplotlib.lines import Line2D

    if kind == "flow":
        return set(inspect.signature(Axes.streamplot).parameters) - {"self", *"xyuv", "data"}
    if kind == "panel":
        return {"title", "aspect"} | {
            axis + what for axis in "xy" for what in ("label", "lim", "scale", "ticks")
        }
    artist, more = (AxesImage, {"vmin", "vmax"}) if kind == "map" else (Line2D, set())
    setters = {name.removeprefix("set_") for name in dir(artist) if name.startswith("set_")}
    return (setters | more) - {"data", "xdata", "ydata", "array", "extent", "figure"}


def only(kind: str, style: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that are meant for this kind of thing."""
    known = keywords_of(kind) if style else ()
    return {key: value for key, value in style.items() if key in known}


def draw(quantities: Sequence[Quantity], ax: Any, style: Mapping[str, Any]) -> list[list["Axes"]]:
    """A row of panels for each quantity."""
    rows = arrange(quantities, ax)
    for quantity, row in zip(quantities, rows, strict=True):
        if quantity.is_map:
            scale, (across, up) = colour_scale(quantity, style), quantity.slices[0].axes
            for piece, panel in zip(quantity.slices, row, strict=True):
                image = on_map(panel, piece, scale)[0]
                plots.labelled(panel, across, up, piece.title)
            plots.colour_bar(image, row, quantity.label)
        else:
            _curves(row[0], quantity, only("curve", style))
        for panel in row:
            plots.space_ticks(panel)
            panel.set(**only("panel", style))
    return rows


def arrange(quantities: Sequence[Quantity], ax: Any) -> list[list["Axes"]]:
    """The panels of each quantity: the user's, or those of a new figure."""
    counts = [quantity.panel_count for quantity in quantities]
    if ax is not None:
        shape = (len(counts), counts[0]) if len(set(counts)) == 1 else (1, sum(counts))
        given = iter(plots.require_panels(ax, *shape).flat)
        return [[next(given) for _ in range(count)] for count in counts]
    proportion = plots.true_shape(quantities[0].slices[0].axes)
    abreast = 1 if proportion and proportion > plots.SQUARISH else COLUMNS  # channels are stacked
    columns = math.ceil(max(counts) / math.ceil(max(counts) / abreast))
    heights = [math.ceil(count / columns) for count in counts]
    grid = plots.panels(sum(heights), columns, proportion)
    rows = []
    for count, block in zip(counts, np.split(grid, np.cumsum(heights)[:-1]), strict=True):
        rows.append(list(block.flat[:count]))
        for spare in block.flat[count:]:
            spare.remove()
    return rows


def colour_scale(quantity: Quantity, style: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for imshow, with one norm for all the slices."""
    from matplotlib.colors import LogNorm, Normalize

    style = only("map", style)
    values = np.concatenate([piece.values[np.isfinite(piece.values)] for piece in quantity.slices])
    if quantity.is_phase:
        return {"cmap": "twilight", "norm": Normalize(-np.pi, np.pi), "interpolation": "nearest"}
    low, high = style.pop("clim", (style.pop("vmin", None), style.pop("vmax", None)))
    scale = plots.colour_scale(values)
    if (low, high) != (None, None):
        scale["norm"] = Normalize(low, high)
    if style.get("norm") == "log":
        style["norm"] = LogNorm(low, high)
    scale |= style
    if not isinstance(scale["norm"], Normalize):
        raise ValueError(f'norm must be "log" or a matplotlib norm; got {scale["norm"]!r}.')
    scale["norm"].autoscale_None(values)
    return scale


def on_map(ax: "Axes", piece: Slice, scale: Mapping[str, Any]) -> list[Any]:
    """The image; over it, measurements as dots on its colour scale, and contours beside `exact`."""
    drawn = [plots.image(ax, piece.axes, piece.values, scale)]
    if piece.exact is not None and np.isfinite(piece.exact).any():
        grid = piece.axes.values()
        lines: dict[str, Any] = {"linewidths": 1, "colors": "0.15", "linestyles": "-"}
        drawn.append(ax.contour(*grid, piece.values.T, 7, **lines))
        lines |= {"linewidths": 1.6, "colors": EXACT, "linestyles": ":"}
        drawn.append(ax.contour(*grid, piece.exact.T, drawn[-1].levels, **lines))
    if piece.data is not None:
        x, y, measured = piece.data.T
        size = dot_area(len(x))
        dots = {"cmap": scale["cmap"], "norm": scale["norm"], "linewidths": size / 30}
        limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
        drawn.append(ax.scatter(x, y, size, measured, edgecolors="white", label="data", **dots))
        ax.set(**limits)
    return drawn


def on_line(ax: "Axes", piece: Slice, style: Mapping[str, Any], alone: bool = True) -> list[Any]:
    """The curve and what lies over it. Only the curve itself is among ax.get_lines()."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.collections import LineCollection
    from matplotlib.lines import Line2D

    (x,), y = piece.axes.values(), piece.values
    line_style: dict[str, Any] = {"color": "0.15"} | normalize_kwargs(dict(style), Line2D)
    drawn: list[Any] = [*ax.plot(x, y, **line_style)]
    if piece.band is not None and np.isfinite(piece.band).any():
        shade: dict[str, Any] = {"color": "#56B4E9", "alpha": 0.4, "label": "95% band"}
        drawn.append(ax.fill_between(x, y - piece.band, y + piece.band, **shade))
    if piece.exact is not None:
        dashes: dict[str, Any] = {"linestyles": [(0, (3, 3))], "linewidths": 1.3, "zorder": 2.5}
        exact = LineCollection([np.c_[x, piece.exact]], colors=EXACT, label="exact", **dashes)
        drawn.append(ax.add_collection(exact))
    if piece.data is not None:
        x, y = piece.data.T
        colour = DATA if alone else drawn[0].get_color()
        drawn.append(ax.scatter(x, y, dot_area(len(x)), color=colour, label="data", linewidths=0))
    return drawn


def _curves(ax: "Axes", quantity: Quantity, style: Mapping[str, Any]) -> None:
    from matplotlib import colormaps

    slices, alone = quantity.slices, len(quantity.slices) == 1
    named = np.linspace(0, len(slices) - 1, LEGEND).round()
    curves, unnamed = [], []
    for i, piece in enumerate(slices):
        by_slice: dict[str, Any] = {}
        if not alone and not style.keys() & {"color", "c"}:
            by_slice["color"] = colormaps["viridis"](0.85 * i / (len(slices) - 1))
        if piece.name:
            by_slice["label"] = ", ".join(filter(None, [style.get("label"), piece.name]))
        curves.append(on_line(ax, piece, {**style, **by_slice}, alone)[0])
        if i not in named:
            unnamed.append(curves[-1])
    ax.update_datalim([(x, 0) for x in next(iter(slices[0].axes.values()))[[0, -1]]], updatey=False)
    ax.autoscale_view()
    labelled = [*ax.get_lines(), *ax.collections]
    key(ax, [artist for artist in labelled if artist not in unnamed], [] if alone else curves)
    first, (name,) = slices[0], slices[0].axes
    shared = [part for part in first.title.split(", ") if part not in first.name.split(", ")]
    plots.labelled(ax, name, quantity.label, first.title if alone else ", ".join(shared))


def key(ax: "Axes", artists: Sequence[Any], ours: Sequence[Any] = (), **place: Any) -> None:
    """A legend with each label once. One that the user gave to matplotlib may still be TeX."""
    shown = {a.get_label(): a for a in artists if a in ours or a.get_label()[:1] not in ("_", "")}
    if shown:
        box = plots.legend(ax, list(shown.values()), fontsize="small", **place)
        for text, artist in zip(box.get_texts(), shown.values(), strict=True):
            text.set_parse_math(artist not in ours)


def dot_area(count: int) -> float:
    """In points², so that many dots do not hide what is under them."""
    return float(np.clip(4000 / max(count, 1), 1.5, 22))


def streamlines(ax: "Axes", piece: Slice, u: np.ndarray, v: np.ndarray, style: Mapping) -> None:
    """Over a map of the speed. They stop where u and v are NaN."""
    x, y = piece.axes.values()
    proportion = plots.true_shape(piece.axes) or 1  # fewer lines fit across a narrow side
    defaults: dict[str, Any] = {
        "color": "white",
        "linewidth": 0.7,
        "arrowsize": 0.8,
        "density": 1.2 * np.minimum([proportion, 1 / proportion], 1) ** 0.5,
    }
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    ax.streamplot(x, y, u.T, v.T, **defaults | only("flow", style))
    ax.set(**limits)


def points(clouds: Mapping[str, np.ndarray], names: Sequence[str], ax: Any) -> "Axes":
    """Labelled clouds of points (n, 2); or for points (n, 1), a row for each cloud."""
    ax, dots = plots.require_panels(ax, 1, 1)[0, 0], []
    for row, (kind, colour) in enumerate(zip(clouds, plots.colours(clouds), strict=True)):
        x, y, *_ = *clouds[kind].T, np.full(len(clouds[kind]), row)
        label = f"{kind} ({len(x)})"
        dots.append(ax.scatter(x, y, dot_area(len(x)), color=colour, label=label, linewidths=0))
    if len(names) == 1:
        ax.set_yticks(range(len(dots)), [cloud.get_label() for cloud in dots])
        ax.margins(y=0.5)
        return plots.labelled(ax, names[0], "")
    if plots.true_shape(dict(zip(names, np.vstack([*clouds.values()]).T, strict=True))):
        ax.set_aspect("equal")
    box = plots.legend(ax, dots, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    for marker in box.legend_handles:
        marker.set_sizes([dot_area(1)])
    return plots.space_ticks(plots.labelled(ax, *names))
