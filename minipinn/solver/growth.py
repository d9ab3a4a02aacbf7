"""What to try after a fit that is not good enough: more features on some axes, or a shorter window.

A fit costs the cube of its unknowns, and windows only add up, so time is cut rather than refined
once a fit is expensive. The limits and factors here come from experiment.
"""

from dataclasses import dataclass, replace

import numpy as np

from minipinn.checks import memory_limit
from minipinn.solver.attempt import ROUNDING, Attempt
from minipinn.solver.basis import Basis, odd

CHEAP = 1200  # unknowns: a fit of this size takes a fraction of a second
LARGEST = 5200  # unknowns in a single fit
LARGEST_WINDOW = 3400  # unknowns in each of many fits
TIME_FEATURES = 11  # along t, in a window that is expensive
MOST_TIME_FEATURES = 70  # and in one that is cheap


@dataclass(frozen=True)
class Growth:
    fields: int
    time: int | None  # the axis that may be cut into windows

    def unknowns(self, basis: Basis) -> int:
        return 2 * len(basis.w) * self.fields

    @property
    def limit(self) -> float:
        """The most unknowns in a fit. It takes up to 60 bytes for each unknown squared."""
        return min(LARGEST if self.time is None else LARGEST_WINDOW, np.sqrt(memory_limit() / 60))

    def first(self, basis: Basis) -> Basis:
        """Start cheaply, however rough the data."""
        while self.unknowns(basis) > CHEAP and basis.sizes.max() > 9:
            basis = basis.resized(np.minimum(basis.sizes, 0.9 * basis.sizes.max() - 2))
        return basis

    def patience(self, now: Attempt) -> int:
        """How many fits in a row may bring no progress.

        Many, while they are cheap: a fit shows no sign of converging until its fastest wave is
        resolved.
        """
        size = self.unknowns(now.basis)
        if now.basis.on_zero_set and now.window.cuts and now.residual > 0.1:
            return 3  # round a hole, solutions need not be sums of such features
        if not now.settled:  # a shorter window often helps; more features seldom do
            return 2 if self.time is None and size > CHEAP / 3 else 14 if size <= CHEAP else 5
        return 14 if size <= CHEAP else 2

    def refine(self, now: Attempt, stuck: bool, tol: float) -> tuple[Basis, bool]:
        """The next basis, and whether to halve the window. If `stuck`, grow more of the axes."""
        basis, t = now.basis, self.time
        needy = now.unresolved >= now.unresolved.max() / (1e4 if stuck else 20)
        # About 60% more unknowns. The zero set has one dimension fewer than the lattice.
        factor = 1 + 0.6 / max(1, needy.sum() - basis.on_zero_set)
        sizes = np.where(needy, factor * basis.sizes + 1, basis.sizes)

        halve = False
        if t is not None:
            costly = self.unknowns(basis.resized(sizes)) > CHEAP
            full = basis.sizes[t] >= TIME_FEATURES if costly else sizes[t] > MOST_TIME_FEATURES
            unstable = now.residual < tol and now.score > 10 * now.residual
            if not now.settled or unstable:
                return basis, True
            if halve := bool(needy[t] and full):
                sizes[t] = basis.sizes[t]
            if self.unknowns(basis.resized(sizes)) > 2 * CHEAP and sizes[t] > TIME_FEATURES:
                halve, sizes[t] = True, TIME_FEATURES

        in_equation = now.in_equations > now.residual / 3
        if basis.on_zero_set and basis.lattice.max() > 1 and in_equation:  # the source needs more
            wider = replace(basis, lattice=odd(1.2 * basis.lattice))
            basis = wider if self.unknowns(wider) < self.limit else basis
        while self.unknowns(basis.resized(sizes)) > self.limit and (sizes > basis.sizes).any():
            sizes = np.minimum(sizes, np.maximum(0.96 * sizes, basis.sizes))
        return basis.resized(sizes), halve

    def stretch(self, done: Attempt, goal: float) -> float:
        """How much longer the next window may be. The error along t goes like length¹⁰ or so."""
        assert self.time is not None
        share = (done.unresolved[self.time] + 1e-16) / (done.unresolved.max() + 1e-16)
        in_time = done.residual * min(1, 10 * share)
        shortest = 0.7 if share > 1 / 20 else 1.1  # a shorter window cannot help space
        aim = max(goal / (1000 if self.unknowns(done.basis) < CHEAP else 20), ROUNDING)
        return float(np.clip((aim / max(in_time, 1e-16)) ** 0.1, shortest, 2))
