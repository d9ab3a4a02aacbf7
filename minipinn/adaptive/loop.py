"""The loop of every adaptive method: fit, estimate, mark, refine.

What varies is the kind of fit. Each kind is a subclass of `Loop`:

    fitting.py                Gauss-Newton on patches that cover the whole region
    evolution/windows.py      the same, on one time window after another
    on_lattice/march.py       division by the symbol, on one time window after another
    eigen/spectrum.py         Arnoldi's method, for a few modes at once
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from minipinn.adaptive import hidden, marking, refine
from minipinn.adaptive.actions import Action, Grade, Refine, Situation, Stop
from minipinn.adaptive.estimate.each_field import EachField
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.adaptive.plans import Plan
from minipinn.adaptive.policy import Policy
from minipinn.analysis.accuracy import field_sizes
from minipinn.analysis.counting import missing_condition
from minipinn.checks import memory_limit
from minipinn.kernels import Array
from minipinn.piecewise.marching import March, Time, time_axis
from minipinn.piecewise.mesh import Cell, Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.substructuring import TooLarge
from minipinn.problem.equations import Equations
from minipinn.solution.status import Status

SHORTEST = 100  # a patch spans at least this many steps that rounding could blur
HUGE = 1e8  # an answer this many times as large as its sources is near a resonance
NO_ANSWER = (Status.UNDETERMINED, Status.ILL_POSED)
Report = Callable[[Result], None]
Space = TypeVar("Space")  # the functions among which a fit chooses
Fit = TypeVar("Fit", bound="Estimated")


class Estimated(Protocol):
    @property
    def estimate(self) -> Any: ...


class Loop(ABC, Generic[Space, Fit]):
    """A fit's `estimate` has at least its `error` and its `work`."""

    report: Callable[[Fit], None]  # it is called after each fit
    spent: float

    def adapt(self, mesh: Space) -> Status:
        """Refine `mesh` until the policy stops, and keep the best fit. Returns the reason."""
        history: list[Any] = []
        while True:
            # 1. Fit. 2. Estimate.
            try:
                now = self.fit(self.exposed(mesh), history)
            except TooLarge:
                return Status.EXHAUSTED
            self.spent += now.estimate.work
            if not any(earlier.error < now.estimate.error for earlier in history):
                self.keep(now)
            history.append(now.estimate)
            self.report(now)

            # 3. Mark.
            action = self.mark(now, history)
            if isinstance(action, Stop):
                if action.status in NO_ANSWER:  # the verdict must see the fit that showed it
                    self.keep(now)
                return action.status

            # 4. Refine.
            mesh = self.refined(now, action)

    @abstractmethod
    def fit(self, mesh: Space, history: list[Any]) -> Fit:
        """Fit on `mesh`, and estimate the error. It may raise TooLarge."""

    @abstractmethod
    def mark(self, now: Fit, history: list[Any]) -> Action:
        """Learn from this fit what the next one needs, and ask the policy what to do.

        Like `fit`, it drops from `history` the estimates that later ones cannot be compared with.
        """

    @abstractmethod
    def keep(self, now: Fit) -> None: ...

    @abstractmethod
    def refined(self, now: Fit, action: Action) -> Space: ...

    def exposed(self, mesh: Space) -> Space:
        return mesh


class Adaptation(Loop[Mesh, Result]):
    """One run of one plan, on patches. `spent` counts earlier runs."""

    first: Start  # what the run began from
    time: Time | None = None  # if it has windows: the direction in which it sets out,
    march: March | None = None  # and how far it has come

    def __init__(
        self,
        equations: Equations,
        plan: Plan,
        policy: Policy,
        rng: np.random.Generator,
        report: Report,
        spent: float = 0.0,
    ) -> None:
        self.equations, self.plan, self.policy = equations, plan, policy
        self.rng, self.report, self.spent = rng, report, spent
        self.situation = Situation(
            shortest=SHORTEST * equations.region.rounding,
            time=self.time.axis if self.time else None,
            growth_axis=time_axis(equations.region),
            zero_set=plan.basis.on_zero_set,
            loaded=equations.has_point_load,
            divisible=plan.divisible,
            determined=not missing_condition(equations),
            spent=spent,
            memory=policy.memory_share * memory_limit(),
        )
        self.limits = marking.limits(equations.region.d, self.situation)
        self.cells = refine.first_cells(plan, self.situation.time, self.limits[0])
        self.windows: list[Result] = []  # the best fit of each window; the last may be unfinished
        self.status = Status.INTERRUPTED  # until it ends by itself
        self.checked: float | None = None  # the error, if a second opinion has been had
        self.differences: list[Array] = []  # and then by window, how far each field was from it
        self.missed: tuple[str, Array] | None = None  # a feature that its points never showed
        self.inflow = ""  # a message, if a face lacks a condition
        self.kept = Kept()

    def keep(self, now: Result) -> None:
        self.windows = [now]

    def refined(self, now: Result, action: Action) -> Mesh:
        if isinstance(action, Grade):
            self.situation.graded = True
            return now.mesh.with_cells(refine.graded(now.mesh, action.widths, self.limits[0]))
        if isinstance(action, Refine):
            return self.remeshed(now.mesh, refine.refined(now, action.changes), action.shorten)
        return now.mesh

    def remeshed(self, mesh: Mesh, cells: Sequence[Cell], shorten: float) -> Mesh:
        """`mesh` with other cells. Only a time window can be shortened."""
        return mesh.with_cells(cells)

    def exposed(self, mesh: Mesh) -> Mesh:
        """`mesh`, split or shortened until its points show every narrow feature of the text."""
        t, shortest = self.situation.time, self.situation.shortest
        while mesh.geometry.narrow:
            cells, too_long, missed = hidden.exposed(mesh, t, shortest, self.limits)
            if missed:  # then no refinement can make the result trustworthy
                self.missed, self.situation.under_resolved = missed, True
                return mesh
            if not too_long:
                return mesh.with_cells(cells)
            mesh = self.remeshed(mesh, cells, 0.5)
        return mesh

    def newton(self, mesh: Mesh, start: Start, optional: bool) -> Newton:
        """Least squares on `mesh`, within the memory; and the work of one fit, if `optional`."""
        allowed = self.situation.memory, self.policy.largest_fit if optional else np.inf
        return Newton(Nodes(mesh, checking=False), start, self.policy, self.kept, allowed)

    # What the run found.

    @property
    def complete(self) -> bool:
        return bool(self.windows)

    def model(self) -> Patches:
        return self.windows[0].model

    @property
    def error(self) -> float:
        """The estimated relative L² error, over all the windows."""
        # Patches that were still being refined may leak more than their residual shows.
        cut_short = self.status == Status.EXHAUSTED and self.march is None
        safety = self.policy.safety if cut_short and self.windows[-1].estimate.several else 1
        as_scaled = self.overall(np.array([window.error for window in self.windows]))
        error = self.checked or safety * max(as_scaled, self.each_field.relative.max())
        return max(error, *(window.lost for window in self.windows))

    @property
    def each_field(self) -> EachField:
        errors = self.differences or [window.errors for window in self.windows]
        return EachField.of(self.windows, errors, measured=bool(self.differences))

    @property
    def far_exceeds_its_sources(self) -> bool:
        """It does near a resonance, and then a large condition number is no missing condition."""
        ratios = field_sizes(self.windows[0].magnitudes) / field_sizes(self.first.magnitudes)
        return bool(ratios.max() > HUGE)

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
