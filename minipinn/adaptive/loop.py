"""The loop of every adaptive method: fit, estimate, mark, refine. In time, once for each window."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minipinn.adaptive import hidden, marking, refine
from minipinn.adaptive.actions import Estimate, Grade, Reweight, Situation, Stop
from minipinn.adaptive.estimate.each_field import EachField
from minipinn.adaptive.estimate.estimate import Result, beside, examine
from minipinn.adaptive.evolution import uniqueness
from minipinn.adaptive.guesses import Held
from minipinn.adaptive.inference.identify import is_loose
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.adaptive.plans import Plan
from minipinn.adaptive.policy import Policy
from minipinn.analysis.accuracy import field_sizes
from minipinn.analysis.counting import missing_condition
from minipinn.checks import memory_limit
from minipinn.kernels import Array
from minipinn.piecewise.marching import March, Time, time_axis
from minipinn.piecewise.mesh import Cell, Mesh, in_window
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.substructuring import TooLarge
from minipinn.problem.domain import ROUNDING
from minipinn.problem.equations import Equations
from minipinn.solution.status import Status

SHORTEST = 100  # a patch spans at least this many steps that rounding could blur
EARLY = 1e-4  # floats are finer near t = 0, and a window may use that down to this share of time
NO_ANSWER = (Status.UNDETERMINED, Status.ILL_POSED)


class Adaptation:
    """One run of one plan. `report` is called after each fit, and `spent` counts earlier runs."""

    def __init__(
        self,
        equations: Equations,
        plan: Plan,
        time: Time | None,
        policy: Policy,
        rng: np.random.Generator,
        report: Callable[[Result], None],
        spent: float,
    ) -> None:
        self.equations, self.plan, self.policy = equations, plan, policy
        self.rng, self.report, self.spent = rng, report, spent
        self.march = None
        if time:
            stops = [value for l, value in plan.geometry.planes if l == time.axis]
            self.march = March(equations, time, stops)
        self.time = time
        self.situation = Situation(
            shortest=SHORTEST * equations.region.rounding,
            time=time.axis if time else None,
            duration=equations.region.lengths[time.axis] if time else np.inf,
            growth_axis=time_axis(equations.region),
            zero_set=plan.basis.on_zero_set,
            divisible=plan.divisible,
            determined=not missing_condition(equations),
            spent=spent,
            memory=policy.memory_share * memory_limit(),
        )
        self.limits = marking.limits(equations.region.d, self.situation, policy)
        self.cells = refine.first_cells(plan, self.situation.time, self.limits, policy)
        self.windows: list[Result] = []  # the best fit of each window; the last may be unfinished
        self.status = Status.INTERRUPTED  # until it ends by itself
        self.checked: float | None = None  # the error, if a second opinion has been had
        self.differences: list[Array] = []  # and then by window, how far each field was from it
        self.missed: tuple[str, Array] | None = None  # a feature that its points never showed
        self.inflow = ""  # a message, if a face lacks a condition
        self.kept = Kept()

    def run(self, start: Start, to_beat: float) -> None:
        """Cover the region, unless a window fails or is worse than `to_beat`."""
        self.first = start
        if self.march is None:
            self.status = self.adapt(Mesh(self.equations, self.plan.geometry, self.cells), start)
        else:
            self.status = self.in_windows(self.march, start, to_beat)
        self.kept = Kept()

    def adapt(self, mesh: Mesh, first: Start) -> Status:
        """Add one window, refined until the policy stops. Returns its reason."""
        earlier, start, history = list(self.windows), first, list[Estimate]()
        before = earlier[-1] if self.march and not self.march.at_origin else None
        while True:
            # 1. Fit. 2. Estimate.
            mesh = self.exposed(mesh)
            try:
                now = self.fit(mesh, start, before, bool(history))
            except TooLarge:
                return Status.EXHAUSTED
            if history and self.march is None:
                now = beside(now, self.windows[-1], self.policy)
            history = [e for e in history if not self.policy.too_long(e, self.situation)]
            if not any(estimate.error < now.estimate.error for estimate in history):
                self.windows = [*earlier, now]
            history.append(now.estimate)
            self.report(now)

            # 3. Mark.
            self.inflow = self.inflow or self.missing_inflow(now, before)
            if self.inflow or is_loose(now, self.policy):  # no refinement would help
                self.situation = self.situation._replace(determined=False)
            if self.policy.magnifies_a_faded_field(now.estimate):
                self.policy, history = replace(self.policy, faded=0.0), history[-1:]
            action = self.policy.decide(history, self.situation)
            if isinstance(action, Stop):
                if action.status in NO_ANSWER:  # the verdict must see this fit
                    self.windows = [*earlier, now]
                return action.status

            # 4. Refine.
            start = self.restart(first, start, now)
            if isinstance(action, Reweight):
                start = replace(start, data_weight=action.data_weight)
                if self.equations.functions:  # their fits are dear, and noise limits them anyway
                    tol = self.policy.below_noise * now.estimate.misfit
                    self.policy = replace(self.policy, tol=max(self.policy.tol, tol))
            elif isinstance(action, Grade):
                self.situation = self.situation._replace(graded=True)
                mesh = mesh.with_cells(refine.graded(mesh, action.widths, self.limits[0]))
            elif action.shorten == 1:
                mesh = mesh.with_cells(refine.refined(now, action.changes))
            else:
                length = action.shorten * float(mesh.region.lengths[self.situation.time])
                mesh = self.window(refine.refined(now, action.changes), length)

    def exposed(self, mesh: Mesh) -> Mesh:
        """`mesh`, split or shortened until its points show every narrow feature of the text."""
        t, shortest = self.situation.time, self.situation.shortest
        while mesh.geometry.narrow:
            cells, too_long, missed = hidden.exposed(mesh, t, shortest, self.limits)
            if missed:  # then no refinement can make the result trustworthy
                self.missed, self.situation = missed, self.situation._replace(blind=True)
                return mesh
            if not too_long:
                return mesh.with_cells(cells)
            mesh = self.window(cells, float(mesh.region.lengths[t]) / 2)
        return mesh

    def fit(self, mesh: Mesh, start: Start, before: Result | None, optional: bool) -> Result:
        allowed = self.situation.memory, self.policy.largest_fit if optional else np.inf
        newton = Newton(Nodes(mesh, checking=False), start, self.policy, self.kept, allowed)
        result = examine(newton, newton.fit(), self.march, before, self.rng)
        self.spent += result.estimate.work
        return result

    def missing_inflow(self, now: Result, before: Result | None) -> str:
        equations, residual = now.mesh.equations, now.estimate.residual
        square = len(equations.formulas) == len(equations.fields)
        if not (self.march and square and residual < self.policy.usable):
            return ""
        if now.estimate.ill_posed or (before and not uniqueness.speeds_vary(equations)):
            return ""
        time = self.march.time
        return uniqueness.missing_inflow(equations, time, now.model, now.constants, residual)

    def restart(self, first: Start, last: Start, now: Result) -> Start:
        """Go on from a fit that is roughly right, and otherwise go back to the first guess."""
        policy, estimate = self.policy, now.estimate
        start = replace(first, magnitudes=last.magnitudes, data_weight=last.data_weight)
        # A failed fit is often near zero. Scaling by its size would push the next one nearer still.
        shrunk = (field_sizes(now.magnitudes) < field_sizes(last.magnitudes)).all()
        collapsed = shrunk and estimate.residual > policy.hopeless
        if not collapsed and all(0 < size < np.inf for size in now.magnitudes.values()):
            start = replace(start, magnitudes=now.magnitudes)
        limit = policy.hopeless if estimate.misfit else policy.usable * estimate.settled
        if now.figures["equation"] < limit:
            return replace(start, model=now.model, constants=now.constants)
        return start

    def in_windows(self, march: March, start: Start, to_beat: float) -> Status:
        policy, t, cells = self.policy, march.time.axis, self.cells
        length = duration = self.situation.duration
        while True:
            shortest = self.situation.shortest.copy()
            shortest[t] = SHORTEST * ROUNDING * max(abs(march.now), EARLY * duration)
            self.situation = self.situation._replace(shortest=shortest, remaining=march.remaining)
            status = self.adapt(self.window(cells, length), start)
            if len(self.windows) == len(march.done):  # not even its first fit was affordable
                return status
            done = self.windows[-1]
            march.accept(done.model)
            if march.finished:
                return status
            failed = (
                done.estimate.error > min(to_beat, policy.hopeless) or not done.estimate.settled
            )
            if failed or status in NO_ANSWER or done.error > policy.swamped:
                return Status.UNFINISHED
            if self.spent > policy.easing * policy.marching_budget:
                return Status.EXHAUSTED

            if march.at_origin:  # it has turned, to march the other way
                start, cells, length = self.first, self.cells, duration
                self.situation = self.situation._replace(floor=0.0)
                continue

            late = (
                self.spent / policy.marching_budget > 1 - march.remaining / duration / policy.easing
            )
            met = status == Status.CONVERGED
            length, floor, tail = policy.next_window(done.estimate, met, late, self.situation)
            self.situation = self.situation._replace(floor=floor)
            cells = refine.merged(done, cells, march, tail, self.limits, policy)
            unmerged = list(done.mesh.by_cell)
            if policy.worth_keeping(done.estimate) and len(cells) > policy.thinning * len(unmerged):
                cells = unmerged
            magnitudes = {
                key: size or start.magnitudes[key] for key, size in done.magnitudes.items()
            }
            start = Start(Held(done.model, t, march.now), done.constants, magnitudes)
            for patch in done.mesh.patches:
                patch.points.clear()

    def window(self, cells: list[Cell], length: float) -> Mesh:
        assert self.march is not None
        equations = self.march.window(min(length, self.plan.longest))
        cells = in_window(cells, equations.region, self.march.time.axis)
        return Mesh(equations, self.plan.geometry, cells)

    # What the run found.

    @property
    def complete(self) -> bool:
        return bool(self.windows) and (self.march is None or self.march.finished)

    @property
    def error(self) -> float:
        """The estimated relative L² error, over all the windows."""
        # Patches that were still being refined may leak more than their residual shows.
        cut_short = self.status == Status.EXHAUSTED and self.march is None
        safety = self.policy.safety if cut_short and self.windows[-1].estimate.several else 1
        as_scaled = self.overall(np.array([window.error for window in self.windows]))
        error = self.checked or safety * max(as_scaled, self.each_field.worst)
        return max(error, *(window.lost for window in self.windows))

    @property
    def each_field(self) -> EachField:
        errors = self.differences or [window.errors for window in self.windows]
        return EachField.of(self.windows, errors, measured=bool(self.differences))

    @property
    def dwarfs_its_sources(self) -> bool:
        """It does near a resonance, and then a large condition number is no missing condition."""
        ratios = field_sizes(self.windows[0].magnitudes) / field_sizes(self.first.magnitudes)
        return bool(ratios.max() > self.policy.dwarfing)

    def overall(self, errors: Array) -> float:
        """The relative L² error of the whole, from that of each window."""
        sizes = np.array([field_sizes(window.magnitudes) for window in self.windows])
        weights = self.shares[:, None] * (sizes / sizes.max(axis=0)) ** 2  # (windows, fields)
        whole = np.sqrt(errors**2 @ weights / weights.sum(axis=0)).max()
        return float(errors.max() if np.isnan(whole) else whole)

    @property
    def residual(self) -> float:
        """The relative residual, as a root mean square over the windows."""
        return float(np.sqrt(self.shares @ [w.estimate.residual**2 for w in self.windows]))

    @property
    def shares(self) -> np.ndarray:
        volumes = np.array([np.prod(window.mesh.region.lengths) for window in self.windows])
        return volumes / volumes.sum()

    def model(self) -> Patches:
        if self.march is None:
            return self.windows[0].model
        if len(self.march.done) < len(self.windows):  # interrupted within a window
            self.march.accept(self.windows[-1].model)
        return self.march.whole()
