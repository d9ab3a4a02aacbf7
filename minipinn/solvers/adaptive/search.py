"""Grow the basis until the residual is small, and cut time into windows where that is cheaper.

The limits and factors here come from experiment. Effort is counted in floating-point operations,
not seconds, so that the same seed gives the same result.
"""

from collections.abc import Callable
from dataclasses import replace

import os
import numpy as np

from minipinn.checks import memory_limit
from minipinn.optim.least_squares import RIDGE
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem
from minipinn.solvers.adaptive.attempt import Attempt, Start, attempt
from minipinn.solvers.adaptive.basis import Basis, odd
from minipinn.solvers.adaptive.guesses import Held

CHEAP = 1200  # unknowns. Below this, grow even without progress: the answer may lie just beyond.
LARGEST = 5200  # unknowns in a single fit
LARGEST_WINDOW = 3400  # unknowns in each of many fits
TIME_FEATURES = 11  # along t, in a window that is expensive
MOST_TIME_FEATURES = 70
BUDGET = 2e13  # operations: a few minutes
MAX_FITS = 3000


class Search:
    """One run of the algorithm. `accepted` holds the finished windows, and `best` the next."""

    def __init__(
        self,
        problem: Problem,
        tol: float,
        time: int | None,
        rng: np.random.Generator,
        report: Callable[[Attempt], None],
    ) -> None:
        """`time` is the axis that may be cut into windows, if any."""
        self.problem, self.tol, self.time, self.rng, self.report = problem, tol, time, rng, report
        self.accepted: list[Attempt] = []
        self.best: Attempt | None = None
        self.work, self.fits, self.at_limit = 0.0, 0, False

    def run(self, basis: Basis, start: Start, to_beat: float = np.inf) -> None:
        """Cover the domain, unless a window fails or is no better than `to_beat`."""
        window, t = self.problem._region, self.time
        while self.unknowns(basis) > CHEAP and basis.sizes.max() > 9:
            basis = basis.resized(np.minimum(basis.sizes, 0.9 * basis.sizes.max() - 2))
        while True:
            done = self.settle(window, basis, start)
            self.accepted.append(done)
            self.best = None
            if t is None or done.window.high[t] == self.problem._region.high[t]:
                return
            too_short = done.window.lengths[t] < 1e-7 * self.problem._region.lengths[t]
            if (
                done.score > min(to_beat, 0.3)
                or done.undetermined
                or too_short
                or self.work > BUDGET
                or self.fits > MAX_FITS
            ):
                return
            basis, length = self.plan_next(done)
            window = self.window(done.window.high[t], length)
            start = Start(Held(done.series, t, window.low[t]), done.constants, done.sizes)

    @property
    def windows(self) -> list[Attempt]:
        return self.accepted + ([self.best] if self.best else [])

    @property
    def score(self) -> float:
        """That of the worst window, or infinity if time is not covered."""
        done = self.windows and (self.windows[-1].window.high == self.problem._region.high).all()
        return max(window.score for window in self.windows) if done else np.inf

    def settle(self, window: Domain, basis: Basis, first: Start) -> Attempt:
        """Refine one window until it is good enough, or until refining stops helping."""
        start, misses, t, loose = first, 0, self.time, np.inf
        goal = max([self.tol, *(done.score for done in self.accepted)])  # earlier errors stay
        while True:
            before = self.accepted[-1] if self.accepted else None
            now = attempt(self.problem, window, basis, start, before, self.rng)
            self.work, self.fits = self.work + now.work, self.fits + 1
            progress = self.best is None or now.score < self.best.score / 2
            if progress or (
                self.best and now.score < self.best.score and window is self.best.window
            ):
                self.best = now
            assert self.best is not None
            self.report(now)
            self.at_limit = self.unknowns(basis) > 0.7 * self.limit
            misses = 0 if progress else misses + 1

            # If a fit is undetermined, and refining hardly changes that, nothing will.
            if now.undetermined and now.residual < self.tol:
                if now.amplification > loose / 1000:
                    return now
                loose = now.amplification

            # Aim beyond the goal while that is cheap.
            size = self.unknowns(basis)
            if self.best.score <= goal and (now.score <= goal / 300 or misses or size > CHEAP):
                return self.best
            if misses >= (2 if size > CHEAP else 14):
                return self.best

            needy = self.needy(now, everything=misses > 1)
            sizes = (
                basis.sizes
                * np.where(
                    needy, 1 + 0.6 / max(1, needy.sum() - (basis.sizes is not basis.lattice)), 1
                )
                + needy
            )
            if t is not None and self.should_shorten(now, needy, basis.resized(sizes)):
                window = self.window(window.low[t], window.lengths[t] / 2)
                sizes = sizes if now.settled else basis.sizes.copy()
                sizes[t] = basis.sizes[t]
            larger = self.fitting(basis, sizes)
            if basis.sizes is not basis.lattice and self.source_is_unresolved(now):
                larger = replace(larger, lattice=odd(1.2 * basis.lattice))
            if (
                window is now.window
                and not 1.1 * size < self.unknowns(larger) <= self.limit
                and size > CHEAP
            ):
                return self.best
            basis = larger

            start = self.restart(first, start, now)

    def restart(self, first: Start, last: Start, now: Attempt) -> Start:
        """Go on from a fit that is roughly right, and otherwise go back to the first guess."""
        start = replace(last, model=first.model, constants=first.constants)
        if all(0 < size < np.inf for size in now.sizes.values()):
            start = replace(start, sizes=now.sizes)
        if now.settled and now.residual < 0.03:
            start = replace(start, model=now.series, constants=now.constants)
        start = replace(
            start, ridge=float(np.clip(float(os.environ.get("RG", 0)) * now.residual, RIDGE, 1e-6))
        )
        if now.misfit:
            # Data of weight w pulls the residual up to about w²·misfit. Lower w until that is below
            # the tolerance, but no faster than the basis improves.
            weight = max(
                np.sqrt(1e-3 * self.tol / now.misfit), min(30 * now.residual, last.data_weight / 3)
            )
            start = replace(start, data_weight=min(weight, 1.0))
        return start

    def needy(self, now: Attempt, everything: bool) -> np.ndarray:
        """The axes that hold most of what is unresolved."""
        shares = np.nan_to_num(now.unresolved, nan=now.residual)
        return shares >= shares.max() / (1e4 if everything else 20)

    def should_shorten(self, now: Attempt, needy: np.ndarray, grown: Basis) -> bool:
        t = self.time
        if not now.settled or (now.residual < self.tol and now.score > 10 * now.residual):
            return True
        full = self.unknowns(grown) > CHEAP and now.basis.sizes[t] >= TIME_FEATURES
        return bool(needy[t] and (full or grown.sizes[t] > MOST_TIME_FEATURES))

    def plan_next(self, done: Attempt) -> tuple[Basis, float]:
        """The error along t goes like length^10 or so; aim for a fiftieth of the goal."""
        t = self.time
        goal = max(self.tol, *(window.score for window in self.accepted))
        shares = np.nan_to_num(done.unresolved, nan=done.residual) + 1e-16
        in_time = done.residual * min(1, 10 * shares[t] / shares.max())
        aim = goal / (1000 if self.unknowns(done.basis) < CHEAP else 20)
        factor = np.clip((aim / max(in_time, 1e-16)) ** (1 / 10), 0.7, 2)
        return done.basis, done.window.lengths[t] * factor

    def fitting(self, basis: Basis, sizes: np.ndarray) -> Basis:
        """`basis` with these sizes, or as near as the limit allows."""
        sizes, t = sizes.astype(float), self.time
        if t is not None and self.unknowns(basis.resized(sizes)) > 2 * CHEAP:
            sizes[t] = min(sizes[t], TIME_FEATURES)
        while self.unknowns(basis.resized(sizes)) > self.limit and (sizes > basis.sizes).any():
            sizes = np.minimum(sizes, np.maximum(0.96 * sizes, basis.sizes))
        return basis.resized(sizes)

    @property
    def limit(self) -> float:
        """The most unknowns in a fit. It takes about 40 bytes for each unknown squared."""
        return min(LARGEST if self.time is None else LARGEST_WINDOW, np.sqrt(memory_limit() / 40))

    def unknowns(self, basis: Basis) -> int:
        return 2 * len(basis.w) * len(self.problem.fields)

    def source_is_unresolved(self, now: Attempt) -> bool:
        return now.basis.lattice.max() > 1 and now.figures[0][1] > now.residual / 3

    def window(self, low: float, length: float) -> Domain:
        """The window from `low`, shortened a little so that such windows fill the time left."""
        region, t = self.problem._region, self.time
        count = np.ceil((region.high[t] - low) / length - 0.05)
        lows, highs = region.low.copy(), region.high.copy()
        lows[t] = low
        if count > 1:
            highs[t] = low + (region.high[t] - low) / count
        return replace(region, low=lows, high=highs)
