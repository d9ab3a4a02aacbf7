"""A second opinion on the error: fit again with more features on every patch, and compare.

The propagated error of estimate.py is cautious, and it sees only what the features can represent.
The difference from a richer fit is the error itself, as long as that fit is much the better one.
"""

from dataclasses import replace

import numpy as np

from minipinn.fourier.marching import March
from minipinn.optim.substructuring import TooLarge
from minipinn.solution.accuracy import field_sizes
from minipinn.solution.status import Status
from minipinn.solver.adapt import Adaptation
from minipinn.solver.basis import odd
from minipinn.solver.mesh import Cell, Mesh
from minipinn.solver.newton import Kept, Newton, Start
from minipinn.solver.nodes import Nodes


def second_opinion(run: Adaptation) -> float | None:
    """The relative error of a finished run, if that is worth its cost."""
    c, d = run.policy, run.equations.region.d
    if (
        not run.complete
        or run.equations.data
        or run.status not in (Status.CONVERGED, Status.STALLED)
    ):
        return None
    cost = sum(window.estimate.work for window in run.windows) * c.richer ** (3 * d)
    if not c.worth_checking[d > 1] < run.error < c.usable or cost > c.checking_budget:
        return None

    march, kept, differences = run.march and March(run.equations, run.march.time), Kept(), []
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
        change = window.sample.norms(model, minus=window.model) / field_sizes(window.magnitudes)
        differences.append(change.max())
        if march:
            march.accept(model)
    # Both fits share the rounding of their data, and much of their error at a singularity. In a
    # thin film, that rounding may be all of the error.
    film = any(feature.coefficient for feature in run.plan.geometry.narrow)
    least = run.error if film else run.error / c.caution
    return float(np.fmax(c.unshared * run.overall(np.array(differences)), least))


def _richer(cell: Cell, factor: float) -> Cell:
    basis = cell.basis.resized(factor * cell.basis.sizes + 1)
    if basis.on_zero_set and basis.lattice.max() > 1:
        basis = replace(basis, lattice=odd(factor * basis.lattice))
    return replace(cell, basis=basis)
