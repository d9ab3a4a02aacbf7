"""From a residual to the error that it causes.

The rows are shifted at random, each by as much as its patch's residual, and the factorisation says
how far that moves the solution. This is the propagated error. Its size for the worst unit shift is
a randomised estimate of the condition number, which is huge if a condition is missing.
"""

import numpy as np

from minipinn.adaptive.estimate.sample import Sample
from minipinn.adaptive.newton import Fit, Newton
from minipinn.adaptive.rows import COLUMN_FLOOR, CONSERVATION, Rows
from minipinn.kernels import Array
from minipinn.problem.unknowns import DECAY


class Propagation:
    """For one fit, whose fields have these `sizes`, and whose residuals are scaled by `rows`."""

    def __init__(self, newton: Newton, fit: Fit, sample: Sample, sizes: Array, rows: Rows) -> None:
        self.newton, self.factors, self.sample = newton, fit.factors, sample
        self.mesh = mesh = newton.nodes.mesh
        # The fit's rows were scaled by earlier magnitudes, and its data had less than full weight.
        self.units = newton.start.data_weight * rows.relative_to(newton.rows)

        # A constant guessed to be zero may be zero. Judge it by the size at which it would matter.
        may_vanish = (mesh.equations.guesses == 0) & ~newton.of_function
        matters = np.where(may_vanish, COLUMN_FLOOR / fit.factors.constant_norms, 0)
        constants = np.maximum(mesh.equations.sizes(fit.theta[mesh.space.constants]), matters)
        for each in mesh.equations.expansions.values():  # a coefficient counts as its feature does
            constants[each.columns] /= DECAY**each.degrees
        self.typical = np.r_[sizes, constants]

    def size(self, change: Array) -> float:
        """The largest relative change of a field or a constant, for this change of θ."""
        norms = np.r_[self.sample.norms(self.mesh.model(change)), change[self.mesh.space.constants]]
        ratios = np.abs(norms) / np.where(self.typical, self.typical, 1)
        return float(np.nan_to_num(ratios.max(), nan=np.inf))

    def condition(self, rng: np.random.Generator) -> float:
        tries = 1 if self.newton.rows.several else 2
        return self.units * max(self.size(self.factors.weakest(rng)) for _ in range(tries))

    def response(self, spread: Array, means: Array, rng: np.random.Generator) -> Array:
        """The change of θ for a random residual, of this root mean square and mean by patch."""
        newton, shifts = self.newton, []
        for runs, share in zip(newton.nodes.runs, newton.rows.shares, strict=True):
            each = np.minimum(spread, 1)[runs.patches].max(axis=1)[runs.run]
            shifts.append(share * newton.policy.safety * each * rng.normal(size=len(share)))
            if newton.rows.several:  # a run's mean has a weight of its own
                mean = np.minimum(means, 1)[runs.patches].min(axis=1)
                mean *= rng.normal(size=len(mean)) * (np.bincount(runs.run, runs.quadrature) > 0)
                shifts[-1] += share * CONSERVATION * mean[runs.run]
        return self.factors.response(self.units * np.concatenate(shifts), rng)
