"""March in time: run the adaptive loop on one window after another.

Each window starts from the end of the last, and inherits its error and its patches.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.adaptive.actions import Action, Estimate, Refine, Stop
from minipinn.adaptive.estimate.estimate import Result, examine
from minipinn.adaptive.evolution import next_window, uniqueness
from minipinn.adaptive.fitting import LeastSquares
from minipinn.adaptive.guesses import Held
from minipinn.adaptive.loop import NO_ANSWER, SHORTEST
from minipinn.adaptive.newton import Kept, Start
from minipinn.piecewise.marching import March, Time
from minipinn.piecewise.mesh import Cell, Mesh, in_window
from minipinn.piecewise.patches import Patches
from minipinn.problem.domain import ROUNDING
from minipinn.solution.status import Status

SWAMPED = 100.0  # marching ends when the estimated error is this large
EARLY = 1e-4  # floats are finer near t = 0, and a window may use that down to this share of time


class Marching(LeastSquares):
    march: March

    def __init__(self, time: Time, *arguments: Any) -> None:
        """The other arguments are those of `Adaptation`."""
        self.time, self.t = time, time.axis
        super().__init__(*arguments)
        stops = [value for l, value in self.plan.geometry.planes if l == self.t]
        self.march = March(self.equations, time, stops)
        self.sizes_seen = np.zeros(len(self.equations.fields))
        self.situation.duration = self.equations.region.lengths[self.t]

    def run(self, start: Start, to_beat: float = np.inf) -> None:
        self.first = self.guess = start
        self.status = self.in_windows(to_beat)
        self.kept = Kept()

    def in_windows(self, to_beat: float) -> Status:
        march, situation = self.march, self.situation
        cells, length = self.cells, situation.duration
        while True:
            scale = max(abs(march.now), EARLY * situation.duration)
            situation.shortest[self.t] = SHORTEST * ROUNDING * scale
            situation.remaining, self.start = march.remaining, self.guess
            status = self.adapt(self.window(cells, length))
            if len(self.windows) == len(march.done):  # not even its first fit was affordable
                return status
            done = self.windows[-1]
            march.accept(done.model)
            march.errors.append(done.propagated)
            if march.finished:
                return status
            if status in NO_ANSWER or self.has_failed(done, to_beat):
                return Status.UNFINISHED
            if self.spent > self.policy.easing * self.policy.marching_budget:
                return Status.EXHAUSTED
            if march.at_origin:  # it has turned, to march the other way
                cells, length = self.cells, situation.duration
                self.guess, situation.floor = self.first, 0.0
            else:
                cells, length = self.after(done, met=status == Status.CONVERGED)

    def has_failed(self, done: Result, to_beat: float) -> bool:
        is_poor = done.estimate.error > min(to_beat, self.policy.hopeless)
        return is_poor or not done.estimate.settled or done.error > SWAMPED

    def after(self, done: Result, met: bool) -> tuple[list[Cell], float]:
        """The cells and the length of the window after `done`, which `met` its aim or not."""
        policy, situation = self.policy, self.situation
        to_come = self.march.remaining / situation.duration
        late = self.spent / policy.marching_budget > 1 - to_come / policy.easing
        plan = next_window.planned(done.estimate, met, late, situation, policy)
        cells = next_window.merged(done, self.march, plan.tail, self.limits)
        situation.floor = plan.floor
        sizes = {key: size or self.guess.magnitudes[key] for key, size in done.magnitudes.items()}
        self.guess = Start(Held(done.model, self.t, self.march.now), done.constants, sizes)
        for patch in done.mesh.patches:
            patch.points.clear()
        return cells, plan.length

    def window(self, cells: Sequence[Cell], length: float) -> Mesh:
        equations = self.march.window(min(length, self.plan.longest))
        return Mesh(equations, self.plan.geometry, in_window(cells, equations.region, self.t))

    # The steps of the loop, within one window.

    def fit(self, mesh: Mesh, history: list[Estimate]) -> Result:
        newton = self.newton(mesh, self.start, optional=bool(history))
        history[:] = [each for each in history if not self.policy.too_long(each, self.situation)]
        before = None if self.march.at_origin else self.windows[len(self.march.done) - 1]
        now = examine(newton, newton.fit(), self.rng, self.march, before)
        return self.beside_what_follows(now) if self.situation.loaded else now

    def beside_what_follows(self, now: Result) -> Result:
        """Under a point load, a field at rest grows in the same rough shape on every time scale.

        No shorter window lowers its relative error. So judge that by the size seen in longer ones.
        """
        estimate = now.estimate
        grows = estimate.rate * self.situation.duration > 1
        if grows or estimate.dispersive or not estimate.residual < self.policy.hopeless:
            return now
        self.sizes_seen = np.maximum(self.sizes_seen, now.norms)
        share = float(np.nan_to_num(now.norms / self.sizes_seen, nan=1.0).max())
        estimate = replace(estimate, error=share * estimate.error)
        return replace(now, estimate=estimate, lost=share * now.lost)

    def keep(self, now: Result) -> None:
        self.windows[len(self.march.done) :] = [now]

    def mark(self, now: Result, history: list[Estimate]) -> Action:
        self.inflow = self.inflow or self.missing_inflow(now)
        if self.inflow:
            self.situation.determined = False
        if self.policy.magnifies_a_faded_field(now.estimate):
            self.policy = replace(self.policy, faded=0.0)
            del history[:-1]
        action = super().mark(now, history)
        # Across a kink of the equation, Gauss-Newton may meet the aim and yet hop to and fro.
        # That would end the march, so try a shorter window.
        meets_aim = isinstance(action, Stop) and action.status == Status.CONVERGED
        can_halve = now.mesh.region.lengths[self.t] > 2 * self.situation.shortest[self.t]
        if meets_aim and can_halve and not now.estimate.settled:
            history.clear()
            return Refine({}, shorten=0.5)
        return action

    def remeshed(self, mesh: Mesh, cells: Sequence[Cell], shorten: float) -> Mesh:
        if shorten == 1:
            return mesh.with_cells(cells)
        return self.window(cells, shorten * float(mesh.region.lengths[self.t]))

    def missing_inflow(self, now: Result) -> str:
        equations, residual = now.mesh.equations, now.estimate.residual
        is_square = len(equations.formulas) == len(equations.fields)
        can_tell = is_square and residual < self.policy.usable and not now.estimate.ill_posed
        if not can_tell or not (self.march.at_origin or uniqueness.speeds_vary(equations)):
            return ""
        time = self.march.time
        return uniqueness.missing_inflow(equations, time, now.model, now.constants, residual)

    @property
    def complete(self) -> bool:
        return self.march.finished

    def model(self) -> Patches:
        if len(self.march.done) < len(self.windows):  # interrupted within a window
            self.march.accept(self.windows[-1].model)
        return self.march.whole()
