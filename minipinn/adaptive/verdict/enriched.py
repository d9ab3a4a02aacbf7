"""A second opinion on the error: fit again with more features on every patch, and compare.

The propagated error of estimate.py is cautious, and it sees only what the features can represent.
The difference from a richer fit is the error itself, as long as that fit is much the better one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from minipinn.adaptive.constants import SECOND
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.analysis.accuracy import field_sizes
from minipinn.kernels import Array
from minipinn.piecewise.basis import odd
from minipinn.piecewise.geometry import Geometry
from minipinn.piecewise.marching import March
from minipinn.piecewise.mesh import Cell, Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.substructuring import TooLarge
from minipinn.solution.status import Status

RICHER = 1.25  # times the features an axis
WORTH_CHECKING = (5e-12, 1e-10)  # the least error: in one coordinate, and in more
BUDGET = 5 * SECOND
UNSHARED = 2.0  # the error is this many times the difference of the fits


def second_opinion(run: Adaptation) -> float | None:
    """The relative error of a finished run, if that is worth its cost."""
    c, d = run.policy, run.equations.region.d
    if not run.complete or run.equations.data:
        return None
    ended_well = run.status in (Status.CONVERGED, Status.STALLED) or run.far_exceeds_its_sources
    in_doubt = run.error > WORTH_CHECKING[d > 1] or run.each_field.doubtful
    cost = sum(window.estimate.work for window in run.windows) * RICHER ** (3 * d)
    if not (ended_well and in_doubt and run.error < c.usable and cost <= BUDGET):
        return None

    differences = []
    richer = refitted(run, run.plan.geometry, lambda cell: _richer(cell, RICHER))
    try:
        for window, (model, _, settled) in zip(run.windows, richer, strict=True):
            if not settled:
                return None
            differences.append(UNSHARED * window.sample.norms(model, minus=window.model))
    except TooLarge:
        return None
    # Both fits share the rounding of their data, and much of their error at a singularity. In a
    # thin film, that rounding may be all of the error.
    film = any(feature.coefficient for feature in run.plan.geometry.narrow)
    least = run.error if film else run.error / c.caution
    run.differences = differences
    sizes = np.array([field_sizes(window.magnitudes) for window in run.windows])
    as_scaled = run.overall((differences / sizes).max(axis=1))
    return float(np.nanmax([as_scaled, run.each_field.relative.max(), least]))


def refitted(
    run: Adaptation, geometry: Geometry, changed: Callable[[Cell], Cell] = lambda cell: cell
) -> Iterator[tuple[Patches, Array, bool]]:
    """Fit the equations of `geometry` on each window of a finished run, with its cells changed.

    This yields the fields, the constants, and whether Gauss-Newton settled.
    """
    equations, kept, allowed = geometry.equations, Kept(), (run.situation.memory, np.inf)
    march = run.time and March(equations, run.time)
    for window in run.windows:
        if march:
            axis, direction = march.time
            equations = march.until(window.mesh.region.box[::direction][1, axis])
        mesh = Mesh(equations, geometry, list(map(changed, window.mesh.by_cell)), window.mesh)
        start = Start(window.model, window.constants, window.scaled_by, window.estimate.data_weight)
        fit = Newton(Nodes(mesh, checking=False), start, run.policy, kept, allowed).fit()
        model = mesh.model(fit.theta)
        yield model, fit.theta[mesh.space.constants], fit.settled
        if march:
            march.accept(model)


def _richer(cell: Cell, factor: float) -> Cell:
    basis = cell.basis.resized(factor * cell.basis.sizes + 1)
    if basis.on_zero_set and basis.lattice.max() > 1:
        basis = replace(basis, lattice=odd(factor * basis.lattice))
    return replace(cell, basis=basis)
