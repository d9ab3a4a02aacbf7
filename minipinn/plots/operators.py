"""Panels that set a predicted function beside the true one."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from minipinn.plots import labelled, legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def beside(
    lines: Mapping[str, tuple[np.ndarray, np.ndarray]], x: str, y: str, title: str, ax: "Axes"
) -> "Axes":
    """Two (x, y) curves: the true one, broad and grey, and the predicted one over it."""
    styles = ({"color": "0.7", "linewidth": 3}, {"color": "#0072B2", "linewidth": 1.2})
    for (label, line), style in zip(lines.items(), styles, strict=False):
        ax.plot(*line, label=label)[0].set(**style)
    legend(ax, ax.get_lines()[-len(lines) :], fontsize="small")
    return labelled(ax, x, y, title)


def image(values: np.ndarray, like: np.ndarray, title: str, ax: "Axes") -> "Axes":
    """An image on the colour scale of `like`, so that a blurred one looks pale."""
    top, signed = np.abs(like).max(), like.min() < 0
    low, colours = (-top, "RdBu_r") if signed else (like.min(), "viridis")
    shown = ax.imshow(values.T, colours, origin="lower", vmin=low, vmax=top)
    ax.figure.colorbar(shown, ax=ax)
    ax.set(xticks=[], yticks=[])
    return labelled(ax, "", "", title)
