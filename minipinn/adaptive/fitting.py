"""The usual kind of fit: Gauss-Newton on the patches, each time from the best start there is."""

from dataclasses import replace

import numpy as np

from minipinn.adaptive.actions import Action, Estimate, Reweight
from minipinn.adaptive.estimate.estimate import Result, beside, examine
from minipinn.adaptive.inference.identify import is_loose
from minipinn.adaptive.inference.restarts import rescue
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.newton import Kept, Start
from minipinn.analysis.accuracy import field_sizes
from minipinn.piecewise.mesh import Mesh

BELOW_NOISE = 1e-4  # with unknown functions, tol is at least this share of the noise


class LeastSquares(Adaptation):
    guess: Start  # to fall back on, after a fit that failed
    start: Start  # of the next fit

    def run(self, start: Start, to_beat: float = np.inf) -> None:
        """Cover the region. A march gives up at a window whose error is above `to_beat`."""
        self.first = self.guess = self.start = start
        self.status = self.adapt(Mesh(self.equations, self.plan.geometry, self.cells))
        self.kept = Kept()

    def fit(self, mesh: Mesh, history: list[Estimate]) -> Result:
        newton = self.newton(mesh, self.start, optional=bool(history))
        now = examine(newton, newton.fit(), self.rng)
        if not history and self.guess is self.first and (better := rescue(now, self.policy)):
            self.guess = self.start = better
            return self.fit(mesh, history)
        return beside(now, self.windows[-1], self.policy) if history else now

    def mark(self, now: Result, history: list[Estimate]) -> Action:
        if is_loose(now, self.policy):  # no refinement would fix its constants
            self.situation.determined = False
        action = self.policy.decide(history, self.situation)
        self.start = self.next_start(now)
        if isinstance(action, Reweight):
            self.start = replace(self.start, data_weight=action.data_weight)
            if self.equations.functions:  # their fits are dear, and noise limits them anyway
                tol = BELOW_NOISE * now.estimate.misfit
                self.policy = replace(self.policy, tol=max(self.policy.tol, tol))
        return action

    def next_start(self, now: Result) -> Start:
        """Go on from a fit that is roughly right, and otherwise go back to the guess."""
        policy, estimate, magnitudes = self.policy, now.estimate, self.start.magnitudes
        # A failed fit is often near zero. Scaling by its size would push the next one nearer still.
        shrunk = (field_sizes(now.magnitudes) < field_sizes(magnitudes)).all()
        collapsed = shrunk and estimate.residual > policy.hopeless
        if not collapsed and all(0 < size < np.inf for size in now.magnitudes.values()):
            magnitudes = now.magnitudes
        limit = policy.hopeless if estimate.misfit else policy.usable * estimate.settled
        source = now if now.figures["equation"] < limit else self.guess
        return Start(source.model, source.constants, magnitudes, self.start.data_weight)
