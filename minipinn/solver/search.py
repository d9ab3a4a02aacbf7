"""Refine each window until its residual is small, and march from one window to the next.

Effort is counted in floating-point operations, not seconds, so the same seed gives the same result.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem
from minipinn.solver.attempt import ROUNDING, Attempt, Start, attempt, field_sizes
from minipinn.solver.basis import Basis
from minipinn.solver.growth import CHEAP, Growth
from minipinn.solver.guesses import Held
from minipinn.solver.plans import stops

MAX_WORK = 2e13  # operations: some minutes
MAX_FITS = 3000


class Search:
    """One run of the algorithm. `time` is the axis that may be cut into windows, if any."""

    def __init__(
        self,
        problem: Problem,
        tol: float,
        time: int | None,
        rng: np.random.Generator,
        report: Callable[[Attempt], None],
    ) -> None:
        self.problem, self.tol, self.time = problem, max(tol, 10 * ROUNDING), time
        self.stops = [] if time is None else stops(problem, time)
        self.rng, self.report = rng, report
        self.growth = Growth(len(problem.fields), time)
        self.windows: list[Attempt] = []  # the best fit of each window; the last may be unfinished
        self.work, self.fits = 0.0, 0

    @property
    def complete(self) -> bool:
        return any(
            (w.window.high == self.problem.equations.region.high).all() for w in self.windows[-1:]
        )

    @property
    def score(self) -> float:
        return max(window.score for window in self.windows) if self.complete else np.inf

    @property
    def goal(self) -> float:
        """An error once made stays, so later windows need not be better than earlier ones."""
        return max([self.tol, *(window.score for window in self.windows)])

    def run(self, basis: Basis, start: Start, to_beat: float = np.inf) -> None:
        """Cover the domain, unless a window fails or is worse than `to_beat`."""
        region, t = self.problem.equations.region, self.time
        whole = region if t is None else self.window(region.low[t], region.lengths[t])
        self.settle(whole, self.growth.first(basis), start)
        while t is not None and not self.complete:
            done = self.windows[-1]
            failed = done.score > min(to_beat, 0.3) or done.undetermined
            thrift = 4 if done.error > 1 else 1  # with no digit left, spend less
            spent = self.work * thrift**4 > MAX_WORK or self.fits * thrift > MAX_FITS
            if failed or spent or done.window.lengths[t] < 1e-7 * region.lengths[t]:
                return
            length = done.window.lengths[t] * self.growth.stretch(done, self.goal)
            sizes = {key: size or start.sizes[key] for key, size in done.sizes.items()}
            start = Start(Held(done.series, t, done.window.high[t]), done.constants, sizes)
            self.settle(self.window(done.window.high[t], length), done.basis, start)

    def settle(self, window: Domain, basis: Basis, first: Start) -> None:
        """Add one window, refined until it is good enough or until refining stops helping."""
        earlier, goal, t = list(self.windows), self.goal, self.time
        start, best, misses, loosest = first, None, 0, np.inf
        while True:
            now = attempt(
                self.problem, window, basis, start, earlier[-1] if earlier else None, self.rng
            )
            self.work, self.fits = self.work + now.work, self.fits + 1
            # With hardly a digit won, as next to a singular corner, a small gain is worth having.
            gain = 0.9 if now.residual > 1e-3 and now.settled and t is None else 0.5
            misses = 0 if best is None or now.score < gain * best.score else misses + 1
            if best is None or not misses or (now.score < best.score and window is best.window):
                best = now
            self.report(now)

            # If the fit is undetermined, and refining hardly changes that, nothing will.
            if now.undetermined and now.residual < self.tol:
                if now.amplification > loosest / 1000:
                    self.windows = [*earlier, now]
                    return
                loosest = now.amplification
            self.windows = [*earlier, best]

            # While fits are cheap, aim beyond the goal.
            size = self.growth.unknowns(basis)
            if best.score <= goal and (now.score <= goal / 300 or misses or size > CHEAP):
                return
            if misses >= self.growth.patience(now):
                return

            start = self.restart(first, start, now)

            # Data of weight w pulls the residual up to about w²·misfit. More features would only
            # fit the noise, so lower w instead, until the equations hold to the tolerance.
            pull = start.data_weight**2 * now.misfit
            pulled = now.residual < 10 * pull
            if pull > self.tol / 1000 and now.settled and (pulled or misses):
                start = replace(start, data_weight=start.data_weight / 20)
                if pulled:
                    continue

            basis, halve = self.growth.refine(now, misses > 1, self.tol)
            if t is not None and halve:
                window = self.window(window.low[t], window.lengths[t] / 2)
            elif size > CHEAP and self.growth.unknowns(basis) < 1.1 * size:
                return

    def restart(self, first: Start, last: Start, now: Attempt) -> Start:
        """Go on from a fit that is roughly right, and otherwise go back to the first guess."""
        start = replace(first, sizes=last.sizes, data_weight=last.data_weight)
        # A failed fit is often near zero. Scaling by its size would push the next one nearer still.
        collapsed = now.residual > 0.3 and (field_sizes(now.sizes) < field_sizes(last.sizes)).all()
        if not collapsed and all(0 < size < np.inf for size in now.sizes.values()):
            start = replace(start, sizes=now.sizes)
        if now.residual < (0.3 if now.misfit else 0.03 if now.settled else 0):
            return replace(start, model=now.series, constants=now.constants)
        if now.settled and self.time is None and now.in_equations < 0.03:
            # Only a condition is missed, perhaps at a jump. That does harm nearby, whereas
            # bending the equation to meet it would do harm everywhere.
            return replace(start, model=now.series, constants=now.constants, equation_weight=10)
        return start

    def window(self, low: float, length: float) -> Domain:
        """The window from `low`, shortened a little so that such windows reach the next stop."""
        region, t = self.problem.equations.region, self.time
        stop = min(stop for stop in self.stops if stop > low)
        count = np.ceil((stop - low) / length - 0.05)
        lows, highs = region.low.copy(), region.high.copy()
        lows[t], highs[t] = low, low + (stop - low) / count if count > 1 else stop
        return replace(region, low=lows, high=highs)
