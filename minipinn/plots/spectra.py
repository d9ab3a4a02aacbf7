"""Pictures of spectral bias: where in frequency the error is, and how it moves in training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minipinn.plots import (
    OTHER_COLOURS,
    colours,
    field,
    labelled,
    legend,
    mark_zeros,
    require_panels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TRUE: dict[str, Any] = {"color": "black", "linewidth": 1, "label": "true"}
NETWORK: dict[str, Any] = {"color": "#CC79A7", "linewidth": 2.2, "label": "network"}


class Line(NamedTuple):
    """A function on a line, and the amplitude of its waves at each frequency w."""

    x: np.ndarray
    u: np.ndarray
    w: np.ndarray
    amplitude: np.ndarray


class Frame(NamedTuple):
    title: str
    coordinate: str
    field: str
    network: Line
    true: Line | None


def error_spectrum(
    axes: Mapping[str, np.ndarray],
    size: np.ndarray,
    largest: float,
    zeros: np.ndarray,
    bounds: np.ndarray,
    ax: "Axes | None",
) -> "Axes":
    """|ê| over one or two axes of frequencies, relative to `largest`, with the symbol's zeros."""
    from matplotlib.colors import LogNorm

    ax = require_panels(ax, 1, 1)[0, 0]
    labels = [f"frequency in {name} (cycles per unit)" for name in axes]
    size, unit = size / (largest or 1), "|ê| / largest |û|" if largest else "|ê|"
    top = size.max() or 1.0
    if len(axes) == 1:
        ax.vlines(*axes.values(), 0, size, color="0.6", linewidth=0.8)
        ax.plot(*axes.values(), size, ".", color="0.15")
        ax.set_ylim(1e-6 * top, 5 * top)
        ax.set_yscale("log")
        zeros = np.c_[zeros, np.full(len(zeros), 2.5 * top)]
    else:
        norm = LogNorm(1e-3 * top, top, clip=True)
        image = ax.pcolormesh(*axes.values(), size.T.clip(1e-3 * top), cmap="Blues", norm=norm)
        ax.figure.colorbar(image, ax=ax, label=unit)
        ax.set_ylim(-bounds[1], bounds[1])
    mark_zeros(ax, zeros)
    if len(zeros):
        legend(ax, ax.get_lines()[-1:], loc="upper right").get_lines()[0].set_markersize(8)
    ax.set_xlim(-bounds[0], bounds[0])
    return labelled(ax, labels[0], [*labels, unit][1], "The error's spectrum")


def rings(
    errors: Mapping[int, np.ndarray], edges: np.ndarray, limits: Sequence[Any], ax: "Axes | None"
) -> "Axes":
    """A heat map of relative errors: a column for each step, and a row between each two edges."""
    from matplotlib.colors import LogNorm

    ax = require_panels(ax, 1, 1)[0, 0]
    steps, table = list(errors), np.array(list(errors.values())).T.clip(1e-17)
    high = limits[1] or table.max()
    low = limits[0] or max(table.min(), 1e-6 * high)  # or rounding error takes most of the colours
    image = ax.pcolormesh(table, cmap="magma", norm=LogNorm(low, high))
    extend = "min" if table.min() < low else "neither"
    ax.figure.colorbar(image, ax=ax, label="relative error", extend=extend)
    named = np.arange(0, len(steps), -(-len(steps) // 5))
    ax.set_xticks(named + 0.5, [str(steps[i]) for i in named])
    ax.set_yticks(range(len(edges)), [f"{w:.3g}" for w in edges])
    return labelled(ax, "step", "frequency (cycles per unit)", "The error in each ring")


def signals(frames: Sequence[Frame], ax: Any) -> np.ndarray:
    """A column for each frame: the function above, and its spectrum below."""
    panels = _strip(ax, 2, len(frames))
    for frame, column in zip(frames, panels.T, strict=True):
        _draw_frame(frame, frames, *column)
    legend(panels[0, 0], panels[0, 0].get_lines(), fontsize="small")
    return panels


def animation(frames: Sequence[Frame], ax: Any) -> Any:
    import matplotlib.pyplot as plt
    from matplotlib.animation import FuncAnimation

    class Film(FuncAnimation):
        def _repr_html_(self) -> str:
            return self.to_jshtml()

    panels = require_panels(ax, 1, 2)[0]
    figure = panels[0].figure
    if ax is None:
        figure.set(dpi=70)
        plt.close(figure)  # or a notebook would show a still picture too

    def draw(frame: Frame) -> Any:
        for panel in panels:
            panel.clear()
        _draw_frame(frame, frames, *panels)
        legend(panels[0], panels[0].get_lines(), loc="upper right", ncols=2)

    return Film(figure, draw, frames, interval=300)


def _draw_frame(frame: Frame, frames: Sequence[Frame], above: "Axes", below: "Axes") -> None:
    """Every frame gets the same limits: those of the true function, or else of the last."""
    network, true = frame.network, frame.true
    above.plot(network.x, network.u, **NETWORK)
    below.semilogy(network.w, network.amplitude.clip(1e-300), "o", ms=4.5, **NETWORK)
    if true is not None:
        above.plot(true.x, true.u, **TRUE)
        below.vlines(true.w, 1e-300, true.amplitude.clip(1e-300), **TRUE)
        below.plot(true.w, true.amplitude.clip(1e-300), "_", **TRUE)
    model = frame.true or frames[-1].network
    low, high = np.nanmin(model.u, initial=0), np.nanmax(model.u, initial=0)
    margin, top = 0.2 * (high - low) or 1, model.amplitude.max() or 1
    reach = max(10, 2 * np.flatnonzero(model.amplitude >= 0.02 * top).max(initial=0))
    above.set_ylim(low - margin, high + margin)
    last = model.w[min(reach, len(model.w) - 1)]
    below.set(ylim=(1e-4 * top, 3 * top), xlim=(-0.03 * last, 1.03 * last))
    labelled(above, frame.coordinate, frame.field, frame.title)
    labelled(below, "frequency (cycles per unit)", "amplitude")


def _strip(ax: Any, rows: int, columns: int) -> np.ndarray:
    """As `require_panels`, but narrow enough that five new columns can be read on a page."""
    panels = require_panels(ax, rows, columns)
    if ax is None and columns > 2:
        panels[0, 0].figure.set_size_inches(2.8 * columns, 2.6 * rows)
    return panels


def error_map(x: Mapping[str, np.ndarray], error: np.ndarray, title: str, ax: "Axes") -> "Axes":
    """On a line the error itself, since a logarithm makes each zero a spike; else its size."""
    if len(x) == 1:
        return field(x, error, "error", title, ax)
    worst = np.nanmax(np.abs(error), initial=1e-290)
    return field(x, error, "|error|", title, ax, (1e-3 * worst, worst))


def moments(
    along: str, x: np.ndarray, lines: np.ndarray, true: Sequence[Any] | None, ax: Any
) -> np.ndarray:
    """The four moments and the Barron norm, as (5, x), beside their true values."""
    panels, gaps = _strip(ax, 1, 5)[0], np.diff(x)
    for i, name in enumerate(("mean", "variance", "skewness", "kurtosis", "Barron norm")):
        panels[i].plot(x, lines[i], ".-" if along == "step" else "-", **NETWORK)
        if len(gaps) and gaps.max() > 10 * gaps.min():  # steps such as 1, 10, 100
            panels[i].set_xscale("symlog", linthresh=1, linscale=0.5)
        if true is not None:
            panels[i].plot(x, np.broadcast_to(true[i], x.shape), **TRUE)
        labelled(panels[i], along, name)
    above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2, "frameon": False}
    legend(panels[2], panels[2].get_lines(), fontsize="small", **above)
    return panels


def decay(
    steps: np.ndarray, waves: Mapping[str, tuple[np.ndarray, np.ndarray]], ax: "Axes | None"
) -> "Axes":
    """For each labelled wave, its predicted size as a line and its measured size as dots."""
    ax = require_panels(ax, 1, 1)[0, 0]
    handles, top = [], max(measured.max() for _, measured in waves.values()) or 1
    for (label, (predicted, measured)), colour in zip(waves.items(), colours(waves), strict=True):
        handles += ax.semilogy(steps, predicted.clip(1e-10 * top), color=colour, label=label)
        ax.semilogy(steps, measured.clip(1e-10 * top), "o", color=colour, markersize=3.5)
    least = min(measured.min() for _, measured in waves.values())
    ax.set_ylim(max(least / 3, 1e-9 * top), 3 * top)
    ax.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    ax.grid(alpha=0.25)
    legend(ax, handles, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return labelled(ax, "step", "|ê|", "Predicted (lines) and measured (dots)")


def kernel(matrix: np.ndarray, eigenvalues: np.ndarray, ax: Any) -> np.ndarray:
    from matplotlib.colors import CenteredNorm

    left, right = panels = require_panels(ax, 1, 2)[0]
    image = left.imshow(matrix, cmap="RdBu_r", norm=CenteredNorm())
    left.figure.colorbar(image, ax=left, label="K[i, j]")
    labelled(left, "point j", "point i", "The tangent kernel")
    shown = eigenvalues.clip(1e-17 * (eigenvalues[0] or 1))
    right.loglog(np.arange(len(shown)) + 1, shown, ".", color=OTHER_COLOURS[0])
    right.grid(alpha=0.25)
    labelled(right, "rank", "eigenvalue", "Its spectrum")
    return panels
