"""March in time on a lattice: the adaptive loop, with the fit that divides by the symbol.

A fit's tails in time set the length of its window, and those in space the size of its lattice.
"""

import math
from collections.abc import Callable

import numpy as np

from minipinn.adaptive.actions import Action, Change, Refine, Stop
from minipinn.adaptive.evolution import stability
from minipinn.adaptive.loop import Loop
from minipinn.adaptive.on_lattice import rough, tails
from minipinn.adaptive.on_lattice.budget import Budget, Done
from minipinn.adaptive.on_lattice.initial import Limits
from minipinn.adaptive.on_lattice.second import SecondMarch
from minipinn.adaptive.on_lattice.trial import Shape, Tails, Trial, examined
from minipinn.adaptive.policy import Policy
from minipinn.kernels import Array
from minipinn.lattice.evolution import Evolution, Unsuited
from minipinn.lattice.nodes import NODES, radau
from minipinn.lattice.series import LatticeSeries
from minipinn.lattice.terms import Terms
from minipinn.lattice.window import Window
from minipinn.piecewise.marching import March, Time
from minipinn.piecewise.patches import Patches
from minipinn.solution.status import Status

ITERATED = (0.01, 0.1)  # the iteration ends at a step within these shares of the aim
EASY_STEPS, EASY_CHECK = 35, 9  # if either march took more steps, the next window is shorter
STRETCH = (0.3, 2.0)  # the least and the most that a length changes by, if the fields are smooth
GROWTH = (1.25, 2.0)  # and that an axis grows by, after a fit that it was too small for
SHRINKING = 0.85  # an axis keeps its size unless this share of it would do
MARGIN = 5.0  # the next fit is planned to beat its aim by this factor
FIRST, SHORTEST = 1 / 16, 1e-10  # windows, as shares of all the time
FEWEST_NODES, PER_NODE = 6, 20.0  # each node divides the tail in time by about the second figure
MOST_FITS = 20  # of one window
WAVES_IN_TIME = 6  # a window spans at most this many of the waves that the text asks for
SURVEYS = 16  # times at which the growth of disturbances is looked for
TINY = 1e-150  # in place of zero, so that even its square is a float
THINNEST = 1e-6  # the share of the time to which a layer is followed down


class OnLattice(Loop[Shape, Trial]):
    """Any of its methods raises Unsuited if the problem turns out to be none for a lattice."""

    def __init__(
        self,
        evolution: Evolution,
        perturbed: Evolution,
        time: Time,
        policy: Policy,
        rng: np.random.Generator,
        report: Callable[[Trial], None],
        loosest: float = np.inf,
    ) -> None:
        """`perturbed` is the same, with each table and earlier result moved by its own error."""
        self.evolution, self.time, self.policy, self.report = evolution, time, policy, report
        self.equations = equations = evolution.equations
        self.march = March(equations, time, [x for l, x in equations.switches[0] if l == time.axis])
        self.duration, self.spent = float(equations.region.lengths[time.axis]), 0.0
        self.budget = Budget(evolution, policy, loosest)
        self.limits = Limits(evolution, self.budget.most_floats)
        self.longest = self.duration * WAVES_IN_TIME / self.limits.waves[time.axis]

        initial = self.limits.initial(self.budget.aim)
        self.terms, self.state = Terms(evolution, initial.lattices), initial.state
        still = self._window(Shape(initial.lattices[0].sizes, self.duration, NODES))
        self.latest = still.series(still.held())  # the next fit starts from this one
        self.survey, self.surveyed = self._survey(self.latest), -np.inf
        self.initial, self.rough, longest = rough.tamed(
            initial, self.survey, self.budget, self.limits
        )
        self.longest = min(self.longest, longest)
        self.second = SecondMarch(Terms(perturbed, initial.lattices), self.initial, rng)

        self.done: list[Done] = []
        self.peaks = np.zeros(len(equations.fields))  # the largest size of each field so far
        self.status = Status.INTERRUPTED  # until it ends by itself

    def run(self, good_enough: float) -> None:
        """It gives up if the aim has to rise above `good_enough`."""
        self.good_enough = min(max(good_enough, self.budget.floor), self.budget.ceiling)
        shape = Shape(self.initial.lattices[0].sizes, FIRST * self.duration, NODES)
        while (status := self.adapt(shape)) == Status.CONVERGED:
            self.accept(self.last)
            if self.march.finished:
                break
            if not self.budget.allows(self.done, self.spent, self.march.remaining):
                status = Status.EXHAUSTED
                break
            shape = self.after(self.last)
        self.status = status

    # The steps of the loop, within one window.

    def fit(self, shape: Shape, history: list[Tails]) -> Trial:
        window = self._window(shape._replace(length=min(shape.length, self.longest)))
        guess, length = window.read(self.latest), abs(window.length)
        coefficients = self.terms.mean_coefficients(window.rates(guess), window.times)
        iterated = window.iterate(guess, coefficients, self._enough(length), self.least)
        work = self.budget.work(window.lattices[0], iterated.steps, shape.nodes)
        return examined(window, coefficients, iterated, self.least, work)

    def keep(self, now: Trial) -> None:
        """Only a fit that meets the aim is kept, and `mark` stops at the first."""

    def mark(self, now: Trial, history: list[Tails]) -> Action:
        length, estimate, policy = now.estimate.length, now.estimate, self.policy
        if length < SHORTEST * self.duration or len(history) > MOST_FITS:
            return Stop(Status.STALLED)
        if not estimate.error < np.inf:
            return Refine(shorten=STRETCH[0])
        self.latest = now.series
        if abs(now.window.span[1] - self.surveyed) > self.duration / SURVEYS:
            self.survey, self.surveyed = self._survey(now.series), now.window.span[1]
        if (e_folds := length * self.survey.rate) > policy.e_folds * policy.leeway:
            return Refine(shorten=policy.e_folds / e_folds)

        self.budget.settle_for(self._attainable(now, history))
        if self.budget.aim > self.good_enough:
            return Stop(Status.STALLED)
        if (larger := self._larger(now, history)) is not None:
            return Refine({0: Change(larger)}, self._shortening(now, history))
        if (shorten := self._shortening(now, history)) < 1:
            return Refine(shorten=shorten)
        self.last = now
        return Stop(Status.CONVERGED)

    def _attainable(self, now: Trial, history: list[Tails]) -> float:
        """The least aim that rounding, the largest lattice and the budget leave within reach."""
        estimate, weight = now.estimate, self._weight(now)
        least = [now.iterated.change / ITERATED[1]]
        if self._grown(now).prod() <= now.shape.sizes.prod():
            least.append(weight * now.in_space.max())
        if weight**2 < THINNEST:
            least.append(weight * estimate.error)
        if len(history) > 2:  # refinement is slow to help, and may never end
            count = self.march.remaining / estimate.length
            count = count if self.survey.oscillates else min(count, rough.FADING_WINDOWS)
            affordable = self.budget.affordable(self.spent + count * estimate.work)
            least.append(min(weight * estimate.error, affordable))
        return max(least) * (1 + 1e-9)  # so that rounding cannot undo the comparison with it

    def _grown(self, now: Trial) -> np.ndarray:
        """The sizes that would meet the aim if the tails fell exponentially, as far as allowed."""
        sizes, errors, allowed = now.shape.sizes, now.in_space, self.allowed(now)
        factors = np.clip(np.log(allowed / MARGIN) / np.log(errors.clip(max=0.5)), *GROWTH)
        larger = np.where(errors > allowed, np.ceil(sizes * factors), sizes).astype(int)
        return self.limits.allowed(now.window.lattices[0], larger)

    def _larger(self, now: Trial, history: list[Tails]) -> np.ndarray | None:
        """The sizes for another fit. A layer in time comes first, since it inflates every tail."""
        in_space, in_time, allowed = now.in_space.max(), now.estimate.in_time, self.allowed(now)
        is_layer = len(history) > 1 and in_time > max(allowed, in_space / 10)
        return self._grown(now) if in_space > allowed and not is_layer else None

    def refined(self, now: Trial, action: Action) -> Shape:
        assert isinstance(action, Refine)
        sizes = action.changes[0].sizes if action.changes else now.shape.sizes
        if now.shape.nodes < NODES and self.allowed(now) < now.estimate.in_time < np.inf:
            return Shape(sizes, now.shape.length, NODES)  # more nodes come before a shorter window
        return Shape(sizes, action.shorten * now.shape.length, now.shape.nodes)

    def allowed(self, now: Trial) -> float:
        return min(self.budget.aim / self._weight(now), max(self.budget.aim, self.policy.usable))

    def _weight(self, now: Trial) -> float:
        """An error in a brief layer after the start counts little in the L² norm, if it fades."""
        may_have_a_layer = self.rough or self.terms.lattices[0].has_polynomials
        if self.survey.oscillates or not may_have_a_layer:
            return 1.0
        return math.sqrt(self.march.age(self.march.region_of(now.series.span)))

    def _enough(self, length: float) -> float:
        """What the iteration leaves adds up from window to window, so short ones leave less."""
        return self.budget.aim * float(np.clip(3 * length / self.duration, *ITERATED))

    def _stretch(self, now: Trial, order: float = NODES) -> float:
        """The factor on the length that meets the aim, if the tail goes like length^order."""
        tail = max(now.estimate.in_time, TINY)
        factor = (self.allowed(now) / MARGIN / tail) ** (1 / order)
        return float(np.clip(factor, STRETCH[0] ** math.sqrt(NODES / order), STRETCH[1]))

    def _shortening(self, now: Trial, history: list[Tails]) -> float:
        """In a layer the order is low, as the last two fits show."""
        estimate, before = now.estimate, history[-2:][0]
        if estimate.in_time <= self.allowed(now):
            return 1.0
        if before.length == estimate.length:
            return self._stretch(now)
        order = np.log(before.in_time / estimate.in_time) / np.log(before.length / estimate.length)
        return self._stretch(now, float(np.clip(order, 1.5, NODES)))

    # From one window to the next.

    def accept(self, now: Trial) -> None:
        window, series, estimate = now.window, now.series, now.estimate
        sizes = window.sizes_of(series.c)
        errors = self.second.errors(window, series, now.coefficients, self.least)
        checking = self.budget.work(window.lattices[0], self.second.steps, now.shape.nodes)
        made = estimate.error * self._weight(now)
        lost = self.initial.errors.max() if self.survey.oscillates else 0.0
        made = max(made, self.done[-1].made if self.done else lost)
        # Both marches may lack the same modes. If those are free waves, they never come back.
        errors = np.maximum(errors, sizes * (made if self.survey.oscillates else estimate.error))
        self.spent += checking
        self.state, self.peaks = window.end(now.iterated.u), np.maximum(self.peaks, sizes)
        age, work = abs(series.span[1] - self.march.origin), estimate.work + checking
        self.done.append(Done(estimate.length, age, work, series.c.nbytes, sizes, errors, made))
        self.march.accept(Patches.single(series, self.march.region_of(series.span)))

    def after(self, now: Trial) -> Shape:
        """Modes are dropped by the aim itself, since no brief layer excuses their loss."""
        (sizes, length, nodes), found = now.shape, now.estimate.in_space
        more = np.clip(tails.needed(found, self.allowed(now) / MARGIN), sizes, GROWTH[0] * sizes)
        fewer = tails.needed(found, self.budget.aim / MARGIN)
        sizes = np.where(fewer < SHRINKING * sizes, fewer, more.astype(int))
        sizes = self.limits.allowed(now.window.lattices[0], sizes)
        for_second = math.sqrt(EASY_CHECK / max(self.second.steps, 1))
        stretch = min(STRETCH[1], EASY_STEPS / now.iterated.steps, for_second)
        stretch /= max(1, stretch * length * self.survey.rate / self.policy.e_folds)

        # If the iteration limits the length, fewer nodes may do. Free waves need them all.
        spare = self.allowed(now) / MARGIN / (now.estimate.in_time * stretch**nodes + TINY)
        wanted = max(nodes - min(math.floor(math.log(spare, PER_NODE)), 2), FEWEST_NODES)
        if wanted > NODES or self.survey.oscillates:
            return Shape(sizes, length * min(stretch, self._stretch(now)), NODES)
        return Shape(sizes, length * stretch, wanted)

    def _survey(self, series: LatticeSeries) -> stability.Survey:
        survey = stability.Survey(
            self.equations, series, self.march.region_of(series.span), self.time
        )
        if survey.ill_posed:
            raise Unsuited("Ever shorter waves grow ever faster.")
        return survey

    def _window(self, shape: Shape) -> Window:
        self.terms = self.terms.sized(shape.sizes)
        span = float(self.march.now), float(self.march.end_after(shape.length))
        return Window(self.terms, radau(shape.nodes), span, self.state)

    @property
    def lacks_memory(self) -> bool:
        """Has it stopped for want of room, for its results or for a larger lattice?"""
        grown = GROWTH[0] * self.terms.lattices[0].floats
        is_too_coarse = self.status == Status.STALLED and grown > self.budget.most_floats
        return self.budget.is_full or is_too_coarse

    @property
    def least(self) -> Array:
        """A field that has died away counts as a share of its peak."""
        return np.maximum(self.policy.faded * self.peaks, TINY)
