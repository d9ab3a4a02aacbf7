"""Pictures of spectral bias: where in frequency the error is, and how it moves in training."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from minipinn.plots import OTHER_COLOURS, colours, labelled, legend, mark_zeros, require_panels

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
    bound: float,
    ax: "Axes | None",
) -> "Axes":
    """|ê| over one or two axes of frequencies, relative to `largest`, with the symbol's zeros."""
    from matplotlib.colors import LogNorm

    ax = require_panels(ax, 1, 1)[0, 0]
    labels = [f"frequency in {name} (cycles per unit)" for name in axes]
    size, unit = size / (largest or 1), "|ê| / largest |û|" if largest else "|ê|"
    top = size.max() or 1.0
    if len(axes) == 1:
        ax.semilogy(*axes.values(), size.clip(1e-8 * top), ".-", color="0.15", linewidth=0.8)
        zeros = np.c_[zeros, np.full(len(zeros), top)]
    else:
        norm = LogNorm(1e-3 * top, top, clip=True)
        image = ax.pcolormesh(*axes.values(), size.T.clip(1e-3 * top), cmap="Blues", norm=norm)
        ax.figure.colorbar(image, ax=ax, label=unit)
        ax.set_ylim(-bound, bound)
    mark_zeros(ax, zeros)
    if len(zeros):
        legend(ax, ax.get_lines()[-1:], loc="upper right").get_lines()[0].set_markersize(8)
    ax.set_xlim(-bound, bound)
    return labelled(ax, labels[0], [*labels, unit][1], "The error's spectrum")


def rings(errors: Mapping[int, np.ndarray], limits: Sequence[Any], ax: "Axes | None") -> "Axes":
    """A heat map of the relative error in each ring, by step."""
    from matplotlib.colors import LogNorm

    ax = require_panels(ax, 1, 1)[0, 0]
    table = np.array(list(errors.values())).T.clip(1e-17)
    ring, norm = np.arange(len(table)) + 1, LogNorm(limits[0], limits[1])
    image = ax.pcolormesh(list(errors), ring, table, shading="nearest", cmap="magma", norm=norm)
    ax.figure.colorbar(image, ax=ax, label="relative error")
    ax.set_yticks(ring)
    return labelled(ax, "step", "ring, from low to high frequency")


def signals(frames: Sequence[Frame], ax: Any) -> np.ndarray:
    """A column for each frame: the function above, and its spectrum below."""
    panels = require_panels(ax, 2, len(frames))
    for frame, column in zip(frames, panels.T, strict=True):
        _draw_frame(frame, frames, *column)
    legend(panels[0, 0], panels[0, 0].get_lines())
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
        legend(panels[1], panels[1].get_lines(), loc="upper right")

    return Film(figure, draw, frames, interval=300)


def _draw_frame(frame: Frame, frames: Sequence[Frame], above: "Axes", below: "Axes") -> None:
    """Every frame gets the same limits: those of the true function, or else of the last."""
    for line, style in ((frame.network, NETWORK), (frame.true, TRUE)):
        if line is not None:
            above.plot(line.x, line.u, **style)
            below.semilogy(line.w, line.amplitude.clip(1e-300), **style)
    model = frame.true or frames[-1].network
    low, high = np.nanmin(model.u, initial=0), np.nanmax(model.u, initial=0)
    margin, top = 0.2 * (high - low) or 1, model.amplitude.max() or 1
    reach = max(10, 2 * np.flatnonzero(model.amplitude >= 0.02 * top).max(initial=0))
    above.set_ylim(low - margin, high + margin)
    below.set(ylim=(1e-4 * top, 3 * top), xlim=(0, model.w[min(reach, len(model.w) - 1)]))
    labelled(above, frame.coordinate, frame.field, frame.title)
    labelled(below, "frequency (cycles per unit)", "amplitude")


def moments(
    along: str, x: np.ndarray, lines: np.ndarray, true: Sequence[Any] | None, ax: Any
) -> np.ndarray:
    """The four moments and the Barron norm, as (5, x), beside their true values."""
    panels = require_panels(ax, 1, 5)[0]
    for i, name in enumerate(("mean", "variance", "skewness", "kurtosis", "Barron norm")):
        panels[i].plot(x, lines[i], **NETWORK)
        if true is not None:
            panels[i].plot(x, np.broadcast_to(true[i], x.shape), **TRUE)
        labelled(panels[i], along, name)
    legend(panels[0], panels[0].get_lines())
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
    ax.grid(alpha=0.25)
    legend(ax, handles, fontsize="small")
    return labelled(ax, "step", "|ê|", "Predicted (lines) and measured (dots)")


def kernel(matrix: np.ndarray, eigenvalues: np.ndarray, ax: Any) -> np.ndarray:
    from matplotlib.colors import CenteredNorm

    left, right = panels = require_panels(ax, 1, 2)[0]
    left.figure.colorbar(left.imshow(matrix, cmap="RdBu_r", norm=CenteredNorm()), ax=left)
    labelled(left, "point j", "point i", "The tangent kernel")
    shown = eigenvalues.clip(1e-17 * (eigenvalues[0] or 1))
    right.loglog(np.arange(len(shown)) + 1, shown, ".", color=OTHER_COLOURS[0])
    right.grid(alpha=0.25)
    labelled(right, "rank", "eigenvalue", "Its spectrum")
    return panels


def ranges(
    rows: Sequence[str], series: Mapping[str, np.ndarray], title: str, ax: "Axes | None"
) -> "Axes":
    """For each row and label, a dot at the median error on a bar from the best to the worst.

    Each series is (3, rows): median, best, worst.
    """
    ax = require_panels(ax, 1, 1)[0, 0]
    handles, y = [], np.arange(len(rows))
    for i, (label, colour) in enumerate(zip(series, colours(series), strict=True)):
        median, best, worst = series[label]
        shifted = y + 0.6 * ((i + 0.5) / len(series) - 0.5)
        ax.hlines(shifted, best, worst, color=colour)
        handles += ax.semilogx(median, shifted, "osD^v"[i % 5], ms=4, color=colour, label=label)
    ax.set_yticks(y, rows, parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.grid(alpha=0.25)
    legend(ax, handles, fontsize="small")
    return labelled(ax, "relative L² error", "", title)
