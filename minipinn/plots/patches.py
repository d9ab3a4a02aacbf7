"""The edges of patches and the curves between them, over a picture of the field."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

EDGE, CURVE = "0.1", "#D50000"


def on_a_line(ax: "Axes", axis: np.ndarray, ends: np.ndarray, curves: np.ndarray) -> "Axes":
    """Upright lines at the ends of the patches, and where curves cross the axis."""
    for places, label, colour, width in ((ends, "edges", "0.6", 0.6), (curves, "curves", CURVE, 1)):
        shown = places[(axis[0] <= places) & (places <= axis[-1])]
        style = {"label": label, "color": colour, "linewidth": width, "zorder": 1}
        ax.vlines(shown, 0, 1, transform=ax.get_xaxis_transform()).set(**style)
    return ax


def on_a_map(
    ax: "Axes",
    axes: Sequence[np.ndarray],
    inside: np.ndarray,
    edges: np.ndarray,
    curves: Sequence[np.ndarray],
    rims: Sequence[np.ndarray],
) -> "Axes":
    """`edges` is a line (n, 2). The others are on the grid of `axes`.

    The interfaces are where one of `curves` is zero, and the region's edge where one of `rims` is.
    """
    from scipy.ndimage import binary_dilation

    ax.images[-1].set_alpha(0.6)
    ax.plot(*edges.T, color=EDGE, linewidth=0.5, label="edges", scalex=False, scaley=False)
    near = binary_dilation(inside, np.ones((3, 3)))
    for levels, colour in ((curves, CURVE), (rims, EDGE)):
        for level in levels:
            values = np.ma.masked_where(~near | ~np.isfinite(level), level)
            if values.count() and values.min() <= 0 < values.max():
                ax.contour(*axes, values.T, [0], colors=colour, linewidths=1.2)
    ax.set(xlim=axes[0][[0, -1]], ylim=axes[1][[0, -1]])
    return ax
