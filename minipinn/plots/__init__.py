"""Every picture, drawn from plain arrays. This is the only place that uses matplotlib.

pyplot is loaded on first use. Labels hold users' names, so none is read as TeX.
"""

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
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
OTHER_COLOURS = ("#009E73", "#CC79A7", "#999933", "#999999")


def panels(rows: int, columns: int) -> np.ndarray:
    """The axes of a new figure, as a (rows, columns) array."""
    import matplotlib.pyplot as plt

    size = (6, 4) if rows == columns == 1 else (4.6 * columns, 3.6 * rows)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)[1]


def save(ax: "Axes", path: os.PathLike[str]) -> None:
    """Write the figure that holds `ax` to a file, and close it."""
    import matplotlib.pyplot as plt

    figure: Any = ax.figure
    figure.savefig(path, dpi=110)
    plt.close(figure)


def curves(
    lines: Mapping[str, tuple[np.ndarray, np.ndarray]], xlabel: str, ylabel: str, ax: "Axes | None"
) -> "Axes":
    """Labelled (x, y) curves on a logarithmic scale."""
    ax = ax or panels(1, 1)[0, 0]
    for (label, (x, y)), colour in zip(lines.items(), _colours(lines), strict=True):
        ax.plot(x, y, label=label, color=colour, linewidth=1.8 if label in COLOURS else 1)
    if any(np.any(y > 0) for _, y in lines.values()):
        ax.set_yscale("log")
    ax.grid(alpha=0.25)
    ax.legend()
    return _label(ax, xlabel, ylabel)


def field(
    axes: Mapping[str, np.ndarray],
    values: np.ndarray,
    label: str,
    title: str,
    ax: "Axes | None",
    decades: tuple[float, float] | None = None,
) -> "Axes":
    """Values on a grid of one or two axes. With `decades`, their size on that logarithmic range."""
    from matplotlib.colors import CenteredNorm, LogNorm

    ax = ax or panels(1, 1)[0, 0]
    names, grids = list(axes), list(axes.values())
    if decades:
        values = np.clip(np.abs(values), *decades)
    if len(grids) == 1:
        ax.plot(grids[0], values, color="0.15")
        if decades:
            ax.set(yscale="log", ylim=decades)
        return _label(ax, names[0], label, title)

    low, high = np.nanmin(values, initial=0), np.nanmax(values, initial=0)
    style: dict[str, Any] = {"cmap": "viridis"}
    if decades:
        style = {"cmap": "magma", "norm": LogNorm(*decades)}
    elif min(-low, high) > 0.1 * max(-low, high):
        style = {"cmap": "RdBu_r", "norm": CenteredNorm()}
    extent = (grids[0][0], grids[0][-1], grids[1][0], grids[1][-1])
    true_shape = "t" not in names and 1 / 3 <= np.ptp(grids[0]) / np.ptp(grids[1]) <= 3
    aspect: Any = "equal" if true_shape else "auto"
    image = ax.imshow(values.T, origin="lower", extent=extent, aspect=aspect, **style)
    ax.figure.colorbar(image, ax=ax).set_label(label, parse_math=False)
    return _label(ax, names[0], names[1], title)


def symbol(
    parts: Callable[[np.ndarray], np.ndarray],
    names: Sequence[str],
    bound: float,
    clouds: Mapping[str, np.ndarray],
    ax: "Axes | None",
) -> "Axes":
    """p = Σ_j parts_j² over the first two frequencies, its zero set, and clouds of frequencies."""
    from matplotlib.colors import LogNorm

    ax = ax or panels(1, 1)[0, 0]
    axis, shown = np.linspace(-bound, bound, 601), min(len(names), 2)
    mesh = np.stack(np.meshgrid(*[axis] * shown, indexing="ij"), axis=-1)
    w = np.pad(mesh.reshape(-1, shown), [(0, 0), (0, len(names) - shown)])
    P = parts(w).reshape(*mesh.shape[:-1], -1)
    top = (P**2).sum(axis=-1).max() or 1.0
    p = np.maximum((P**2).sum(axis=-1), 1e-8 * top)

    # A grid cell holds a zero if every part vanishes or changes sign across it.
    least, most = P, P
    for l in range(shown):
        least = np.minimum(np.delete(least, 0, l), np.delete(least, -1, l))
        most = np.maximum(np.delete(most, 0, l), np.delete(most, -1, l))
    zeros = axis[np.argwhere(((least <= 0) & (most >= 0)).all(axis=-1))] + bound / 600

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
    for (label, cloud), colour in zip(clouds.items(), _colours(clouds), strict=True):
        ax.plot(*cloud[:, :2].T, ".", markersize=3, alpha=0.7, color=colour, label=label)
    if len(zeros) and P.shape[-1]:
        size = 0.8 if len(zeros) > 50 else 8
        ax.plot(*zeros.T, ".", markersize=size, color="#B2182B", label="p = 0", zorder=1)
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(loc="upper right")
        for handle, text in zip(legend.get_lines(), legend.get_texts(), strict=True):
            handle.set(markersize=8, alpha=1)
            text.set_parse_math(False)
    return _label(ax, labels[0], labels[1] if shown == 2 else "p", "The symbol")


def _colours(labels: Mapping[str, Any]) -> list[str]:
    spare = itertools.cycle(OTHER_COLOURS)
    known = {label.lower(): colour for label, colour in COLOURS.items()}
    return [known.get(label.lower()) or next(spare) for label in labels]


def _label(ax: "Axes", xlabel: str, ylabel: str, title: str = "") -> "Axes":
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    if title:
        ax.set_title(title, parse_math=False)
    return ax
