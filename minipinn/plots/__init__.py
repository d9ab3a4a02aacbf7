"""Every picture, drawn from plain arrays. This is the only place that uses matplotlib.

pyplot is loaded on first use. Labels hold users' names, so none is read as TeX.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = {
    "Gaussian": "#E69F00",
    "informed": "#0072B2",
    "loss": "black",
    "relative error": "#882255",
}
OTHER_COLOURS = ("#009E73", "#CC79A7", "#999933", "#999999", "#56B4E9", "#D55E00", "#332288")
DIGIT = 6.4  # the width of a digit in a tick's label, in points
LETTER = 7.0  # the mean width of a character in a title
LENGTHS = {"x", "y", "z", "r"}  # coordinates that are taken to share one unit
SQUARISH, CHANNEL = 3, 16  # the most stretched map that is drawn to scale: any, and one of lengths
SIGNATURE = b"Matplotlib v"  # with its version, in the metadata of every figure


def panels(rows: int, columns: int, shape: float | None = None) -> np.ndarray:
    """The axes of a new figure, as a (rows, columns) array; for maps of this width / height."""
    import matplotlib.pyplot as plt

    scale = 1 if max(rows, columns) <= 3 else 0.8
    size = (6, 4) if rows == columns == 1 else (4.6 * scale * columns, 3.6 * scale * rows)
    if shape:  # each map has about the same area, and room for its labels; one bar ends a row
        side = 3.4 if rows == columns == 1 else 2.8 * scale
        side *= min(1, (SQUARISH / max(shape, 1 / shape)) ** 0.35)  # or a channel outgrows the page
        size = (columns * (1.2 * side * shape**0.5 + 0.4) + 1.2, rows * (side / shape**0.5 + 0.9))
    elif columns == 1 < rows:
        size = (6, 2.8 * scale * rows)
    layout = "compressed" if shape else "constrained"
    return plt.subplots(rows, columns, figsize=size, layout=layout, squeeze=False)[1]


def require_panels(ax: Any, rows: int, columns: int) -> np.ndarray:
    """The user's axes as a (rows, columns) array, or new ones."""
    from matplotlib.axes import Axes

    if ax is None:
        return panels(rows, columns)
    if not all(isinstance(panel, Axes) for panel in np.array(ax, dtype=object).flat):
        raise TypeError(
            f"ax must be matplotlib axes, as from plt.subplots(), or be left out; got {ax!r}. "
            "Give any other argument by its name, as in t=0.5."
        )
    if np.size(ax) != rows * columns:
        raise ValueError(
            f"This picture has {rows} by {columns} panels, but ax holds {np.size(ax)}. Pass those "
            f"of plt.subplots({rows}, {columns}), or leave ax out."
        )
    return np.reshape(ax, (rows, columns))


def save(ax: Any, path: Path) -> None:
    """Write the figure that holds these axes to a file, and close it."""
    import matplotlib.pyplot as plt

    figure = np.ravel(ax)[0].figure
    is_jpeg = path.suffix.lower() in (".jpg", ".jpeg")  # which matplotlib leaves unsigned
    signed: dict[str, Any] = {"pil_kwargs": {"comment": SIGNATURE}} if is_jpeg else {}
    figure.savefig(path, dpi=110, bbox_inches="tight", **signed)  # so that no label is clipped
    plt.close(figure)


def is_figure(path: Path) -> bool:
    """Is it a plot, and not a photograph or a drawing?"""
    return SIGNATURE in path.read_bytes()


def curves(
    lines: Mapping[str, tuple[np.ndarray, np.ndarray]], xlabel: str, ylabel: str, ax: "Axes | None"
) -> "Axes":
    """Labelled (x, y) curves on a logarithmic scale. For y (runs, x), its median and range."""
    ax = require_panels(ax, 1, 1)[0, 0]
    palette = colours(lines)
    for i, ((label, (x, y)), colour) in enumerate(zip(lines.items(), palette, strict=True)):
        if y.ndim == 2:
            ax.fill_between(x, y.min(axis=0), y.max(axis=0), color=colour, alpha=0.2, linewidth=0)
        middle, width = np.median(np.atleast_2d(y), axis=0), 1.8 if label in COLOURS else 1.2
        dashes = ("-", "--", ":")[palette[:i].count(colour) % 3]  # once the colours run out
        ax.plot(x, middle, dashes, label=label, color=colour, linewidth=width)
    if any(np.any(y > 0) for _, y in lines.values()):
        ax.set_yscale("log")
    ax.grid(alpha=0.25)
    place: dict[str, Any] = {}
    if len(lines) > 3 and any(y.ndim == 2 for _, y in lines.values()):  # bands leave no room inside
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.2), "fontsize": 8}
        place["ncols"] = 3 if max(map(len, lines)) <= 12 else 2
    legend(ax, ax.get_lines()[len(ax.get_lines()) - len(lines) :], **place)
    return labelled(ax, xlabel, ylabel)


def field(
    axes: Mapping[str, np.ndarray],
    values: np.ndarray,
    label: str,
    title: str,
    ax: "Axes | None",
    decades: tuple[float, float] | None = None,
) -> "Axes":
    """Values on a grid of one or two axes. With `decades`, their size on that logarithmic range."""
    from matplotlib.colors import LogNorm

    ax = (panels(1, 1, true_shape(axes)) if ax is None else require_panels(ax, 1, 1))[0, 0]
    names, grids = list(axes), list(axes.values())
    if decades:
        values = np.clip(np.abs(values), *decades)
    if len(grids) == 1:
        ax.plot(grids[0], values, color="0.15")
        if decades:
            ax.set(yscale="log", ylim=decades)
        return labelled(ax, names[0], label, title)

    scale = {"cmap": "magma", "norm": LogNorm(*decades)} if decades else colour_scale(values)
    colour_bar(image(ax, axes, values, scale), [ax], label)
    return space_ticks(labelled(ax, names[0], names[1], title))


def colour_scale(values: np.ndarray) -> dict[str, Any]:
    """Keywords for imshow: red and blue around zero if both signs matter, and otherwise viridis."""
    from matplotlib.colors import CenteredNorm, Normalize

    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    if min(-low, high) > 0.1 * max(-low, high):
        return {"cmap": "RdBu_r", "norm": CenteredNorm()}
    return {"cmap": "viridis", "norm": Normalize()}


def true_shape(axes: Mapping[str, np.ndarray]) -> float | None:
    """The width over the height of a map that is drawn to scale, and None for any other picture."""
    if len(axes) != 2 or "t" in axes:
        return None
    width, height = map(np.ptp, axes.values())
    most = CHANNEL if axes.keys() <= LENGTHS else SQUARISH
    return float(width / height) if 1 / most <= width / height <= most else None


def image(ax: "Axes", axes: Mapping[str, np.ndarray], values: np.ndarray, scale: Mapping) -> Any:
    x, y = axes.values()
    aspect: Any = "equal" if true_shape(axes) else "auto"
    extent = (x[0], x[-1], y[0], y[-1])
    return ax.imshow(values.T, origin="lower", extent=extent, aspect=aspect, **scale)


def colour_bar(image: Any, beside: Sequence["Axes"], label: str) -> None:
    figure = beside[0].figure
    height = sum(ax.get_position().height for ax in beside) * figure.bbox.height / figure.dpi
    slender = min(20, height / 0.07)  # so that it is at least 0.07 inches wide, beside a channel
    bar = figure.colorbar(image, ax=beside if len(beside) > 1 else beside[0], aspect=slender)
    bar.set_label(label, parse_math=False)


def space_ticks(ax: "Axes") -> "Axes":
    """Fewer ticks if their labels are long, as 0.00125 is: matplotlib allows for three digits."""
    from matplotlib.ticker import AutoLocator

    if type(locator := ax.xaxis.get_major_locator()) is AutoLocator:
        room = ax.get_position().width * ax.figure.bbox.width * 72 / ax.figure.dpi  # in points
        # A number, since "auto" would add ticks again when the layout widens the panel.
        for bins in range(np.clip(ax.xaxis.get_tick_space(), 2, 9), 1, -1):
            locator.set_params(nbins=bins)
            ticks = locator()
            digits = max(map(len, ax.xaxis.get_major_formatter().format_ticks(list(ticks))))
            if room * (ticks[1] - ticks[0]) / np.ptp(ax.get_xlim()) > DIGIT * (digits + 1):
                break
    return ax


def symbol(
    parts: Callable[[np.ndarray], np.ndarray],
    names: Sequence[str],
    bound: float,
    clouds: Mapping[str, np.ndarray],
    ax: "Axes | None",
) -> "Axes":
    """p = Σ_j parts_j² over the first two frequencies, its zero set, and clouds of frequencies."""
    from matplotlib.colors import LogNorm

    ax = require_panels(ax, 1, 1)[0, 0]
    axis, P = _on_a_plane(parts, len(names), bound)
    shown = P.ndim - 1
    top = (P**2).sum(axis=-1).max() or 1.0
    p = np.maximum((P**2).sum(axis=-1), 1e-8 * top)

    zeros = zero_set(parts, len(names), bound)

    labels = [f"frequency in {name} (cycles per unit)" for name in names]
    if shown == 1:
        ax.semilogy(axis, p, color="0.3")
        zeros = np.c_[zeros, np.full(len(zeros), 1e-8 * top)]
        clouds = {
            k: np.c_[w, (parts(w) ** 2).sum(axis=1).clip(1e-8 * top)] for k, w in clouds.items()
        }
        ax.set_xlim(-bound, bound)
    else:
        extent = (-bound, bound, -bound, bound)
        norm = LogNorm(1e-8 * top, 1e5 * top)  # stop short of black, so that dots show
        image = ax.imshow(p.T, origin="lower", extent=extent, cmap="Greys", norm=norm)
        ax.figure.colorbar(image, ax=ax, label="p").ax.set_ylim(1e-8 * top, top)
        ax.set(xlim=extent[:2], ylim=extent[2:])
    for (label, cloud), colour in zip(clouds.items(), colours(clouds), strict=True):
        ax.plot(*cloud[:, :2].T, ".", markersize=3, alpha=0.7, color=colour, label=label)
    mark_zeros(ax, zeros)
    if ax.get_lines()[2 - shown :]:
        for handle in legend(ax, ax.get_lines()[2 - shown :], loc="upper right").get_lines():
            handle.set(markersize=8, alpha=1)
    return labelled(ax, labels[0], labels[1] if shown == 2 else "p", "The squared symbol")


def zero_set(parts: Callable[[np.ndarray], np.ndarray], d: int, bound: float) -> np.ndarray:
    """The centres of the grid cells across which every part vanishes or changes sign."""
    axis, P = _on_a_plane(parts, d, bound)
    least, most = P, P
    for l in range(P.ndim - 1):
        least = np.minimum(np.delete(least, 0, l), np.delete(least, -1, l))
        most = np.maximum(np.delete(most, 0, l), np.delete(most, -1, l))
    cells = ((least <= 0) & (most >= 0)).all(axis=-1) & (P.shape[-1] > 0)
    return axis[np.argwhere(cells)] + bound / 600


def mark_zeros(ax: "Axes", zeros: np.ndarray) -> None:
    if len(zeros):
        size = 0.8 if len(zeros) > 50 else 8
        ax.plot(*zeros.T, ".", markersize=size, color="#B2182B", label="p = 0", zorder=1)


def legend(ax: "Axes", handles: Sequence[Any], **options: Any) -> Any:
    """A legend that shows every label as it was typed, with any $ or leading underscore."""
    box = ax.legend(handles, [" "] * len(handles), **options)
    for text, handle in zip(box.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)
    return box


def _on_a_plane(
    parts: Callable[[np.ndarray], np.ndarray], d: int, bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """An axis of frequencies, and the parts over the first two such axes, with the rest zero."""
    axis, shown = np.linspace(-bound, bound, 601), min(d, 2)
    mesh = np.stack(np.meshgrid(*[axis] * shown, indexing="ij"), axis=-1)
    w = np.pad(mesh.reshape(-1, shown), [(0, 0), (0, d - shown)])
    return axis, parts(w).reshape(*mesh.shape[:-1], -1)


def colours(labels: Mapping[str, Any]) -> list[str]:
    """A colour for each label. One such as "Gaussian, wide" gets that name's, if it is free."""
    spare = itertools.cycle(OTHER_COLOURS)
    known = {label.lower(): colour for label, colour in COLOURS.items()}
    return [known.pop(label.lower().split(",")[0], "") or next(spare) for label in labels]


def labelled(ax: "Axes", xlabel: str, ylabel: str, title: str = "") -> "Axes":
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    if title:
        set_title(ax, title)
    return ax


def set_title(ax: "Axes", title: str) -> None:
    """It may jut out a little over the panel's labels, but not into the next panel."""
    share = 1.2 * ax.get_position(original=True).width
    ax.set_title(broken(title, share, ax.figure), parse_math=False)


def broken(title: str, share: float, figure: Any) -> str:
    """A title with new lines after its commas, where needed to fit this share of the width."""
    letters = min(share, 0.9) * figure.bbox.width * 72 / figure.dpi / LETTER
    text, *parts = title.split(", ")
    for part in parts:
        line = text.split("\n")[-1] + ", " + part.split("\n")[0]
        text += (", " if len(line) <= letters else ",\n") + part
    return text
