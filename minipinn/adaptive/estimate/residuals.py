"""The residual of a fit on unseen points, patch by patch."""

from typing import NamedTuple

import numpy as np

from minipinn.adaptive.rows import Rows
from minipinn.kernels import Array
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.system import Values

TALL = 10.0  # initial data this many times as large as their field are a spike


class Found(NamedTuple):
    rms: Array  # (patches,) the root mean square over its worst run
    means: Array  # (patches,) the largest mean over one of its runs: what it leaks
    places: Array  # (patches, d) its worst point
    figures: dict[str, float]  # over all patches, the largest of each kind of residual
    worst: tuple[str, Array]  # the text of the residual that does most harm, and the place (d,)


def by_patch(unseen: Nodes, F: Values, rows: Rows, roughness: Array, factor: float) -> Found:
    """The relative residuals, times `factor`.

    A join counts for the volume of its smaller side, and is blamed on the side of greater
    `roughness` (patches,). The misfit to measurements is noise, and is blamed on none.
    """
    volumes, places = unseen.mesh.volumes, unseen.mesh.frames.mean(axis=1)
    harms, leaks = np.zeros((2, len(volumes)))
    figures: dict[str, float] = {}
    worst = unseen.blocks[0].residual.text, places[0]
    values = unseen.system.residuals(F)
    for block, runs, value, scale in zip(
        unseen.blocks, unseen.runs, values, rows.scales, strict=True
    ):
        r, kind = factor * value / scale, block.residual.kind
        kind = kind if block.probes or block.integrals else "function"
        squares = np.nan_to_num(r**2, nan=np.inf, posinf=np.inf)
        mean_squares = np.bincount(runs.run, squares) / np.bincount(runs.run)
        if kind == "data":
            figures[kind] = max(figures.get(kind, 0.0), float(np.sqrt(mean_squares[0])))
            continue
        near, far = runs.patches.T
        smaller = np.where(volumes[near] < volumes[far], near, far)
        blamed = np.where(roughness[near] > roughness[far], near, far)
        harm = mean_squares * volumes[smaller]
        figures[kind] = max(figures.get(kind, 0.0), float(np.sqrt(harm.sum())))
        np.fmax.at(leaks, smaller, np.abs(np.bincount(runs.run, runs.quadrature * r)))

        starts = np.searchsorted(runs.run, np.arange(len(harm) + 1))
        for run in np.argsort(harm)[::-1]:
            if harm[run] > harms[blamed[run]]:
                x = block.points.x[starts[run] + np.argmax(squares[starts[run] : starts[run + 1]])]
                worst = (block.residual.text, x) if harm[run] > harms.max() else worst
                harms[blamed[run]], places[blamed[run]] = harm[run], x
    return Found(np.sqrt(harms / volumes), leaks, places, figures, worst)


def lost_mass(unseen: Nodes, F: Values, rows: Rows) -> float:
    """How much of the spikes in the initial data a fit misses, as a share of ∫|u| dx.

    Other errors on a tiny patch soon diffuse away, so the estimate discounts them. But a missing
    spike is missing heat, which never returns.
    """
    mesh, lost = unseen.mesh, 0.0
    shares = (mesh.lengths / mesh.geometry.region.lengths)[:, mesh.region.space].prod(axis=1)
    for i, block in enumerate(unseen.blocks):
        runs, heights = unseen.runs[i], rows.sources[i]
        if block.residual.kind == "initial" and rows.several and heights.max() > TALL:
            r = block.value(F[i]) / rows.scales[i]
            means = np.bincount(runs.run, r) / np.bincount(runs.run)
            lost += abs((means * heights * shares[runs.patches[:, 0]])[heights > TALL].sum())
    return lost
