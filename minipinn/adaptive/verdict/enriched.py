"""A second opinion on the error: fit again with more features on every patch, and compare.

The propagated error of estimate.py is cautious, and it sees only what the features can represent.
The difference from a richer fit is the error itself, as long as that fit is much the better one.
"""

from dataclasses import replace

import numpy as np

from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.analysis.accuracy import field_sizes
from minipinn.piecewise.basis import odd
from minipinn.piecewise.marching import March
from minipinn.piecewise.mesh import Cell, Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.substructuring import TooLarge
from minipinn.solution.status import Status


def second_opinion(run: Adaptation) -> float | None:
    """The relative error of a finished run, if that is worth its cost."""
    c, d = run.policy, run.equations.region.d
    if not run.complete or run.equations.data:
        return None
    if run.status not in (Status.CONVERGED, Status.STALLED) and not run.dwarfs_its_sources:
        return None
    cost = sum(window.estimate.work for window in run.windows) * c.richer ** (3 * d)
    in_doubt = run.error > c.worth_checking[d > 1] or run.each_field.doubtful
    if not in_doubt or not run.error < c.usable or cost > c.checking_budget:
        return None

    march, kept, differences = run.time and March(run.equations, run.time), Kept(), []
    for window in run.windows:
        equations = run.equations
        if march:
            equations = march.until(
                window.mesh.region.box[:: march.time.direction][1, march.time.axis]
            )
        mesh = Mesh(
            equations, run.plan.geometry, [_richer(cell, c.richer) for cell in window.mesh.by_cell]
        )
        start = Start(window.model, window.constants, window.scaled_by)
        try:
            fit = Newton(Nodes(mesh, False), start, c, kept, (run.situation.memory, np.inf)).fit()
        except TooLarge:
            return None
        if not fit.settled:
            return None
        model = mesh.model(fit.theta)
        differences.append(c.unshared * window.sample.norms(model, minus=window.model))
        if march:
            march.accept(model)
    # Both fits share the rounding of their data, and much of their error at a singularity. In a
    # thin film, that rounding may be all of the error.
    film = any(feature.coefficient for feature in run.plan.geometry.narrow)
    least = run.error if film else run.error / c.caution
    run.differences = differences
    sizes = np.array([field_sizes(window.magnitudes) for window in run.windows])
    as_scaled = run.overall((differences / sizes).max(axis=1))
    return float(np.nanmax([as_scaled, run.each_field.worst, least]))


def _richer(cell: Cell, factor: float) -> Cell:
    basis = cell.basis.resized(factor * cell.basis.sizes + 1)
    if basis.on_zero_set and basis.lattice.max() > 1:
        basis = replace(basis, lattice=odd(factor * basis.lattice))
    return replace(cell, basis=basis)
