"""The policy: pure functions from the estimates so far to the next action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minipinn.adaptive import marking
from minipinn.adaptive.actions import Action, Estimate, Grade, Refine, Reweight, Situation, Stop
from minipinn.adaptive.constants import Constants, promised
from minipinn.solution.status import Status

History = Sequence[Estimate]  # the fits on one window, the latest last


class NextWindow(NamedTuple):
    length: float
    floor: float  # it need not be better than this
    tail: float  # its patches may be merged while their weighted tails stay below this


@dataclass(frozen=True)
class Policy(Constants):
    def decide(self, history: History, situation: Situation) -> Action:
        now, t = history[-1], situation.time
        # Data of weight w pulls the residual up to about w²·misfit. More features would only fit
        # the noise, so lower w instead, until the equations hold.
        pull = now.data_weight**2 * now.misfit
        if self.too_long(now, situation):
            return Refine(
                shorten=max(self.longest(now, situation) / float(now.lengths[0, t]), 1 / 64)
            )
        if np.max(now.growth) > self.steady * self.e_folds and now.error > self.tol:
            if np.max(now.growth) > self.most_e_folds or not situation.divisible:
                return Stop(Status.SENSITIVE)
            return marking.by_growth(now, situation, self)
        if status := self.reason_to_stop(history, situation):
            stuck = status in (Status.STALLED, Status.CONTRADICTORY)
            return (stuck and self.layers(now, situation)) or Stop(status)
        pulled = pull > self.tol / self.pull and now.settled and now.residual < self.pulled * pull
        if pulled and self.misfit_is_noise(history):
            return Reweight(now.data_weight / self.reweighting)

        if t is not None and (not now.settled or (self.magnifies(now) and not now.several)):
            action = Refine(shorten=0.5)
        elif t is not None and now.several and self.shorten_first(now, t):
            action = Refine(shorten=0.5**self.depth)
        elif now.several and situation.divisible:
            excess = now.error / self.aim(history, situation)
            action = marking.by_patch(now, excess, situation, self)
        else:
            action = marking.as_one(history, self.misses(history) > 1, situation, self)
            splits = any(change.axes for change in action.changes.values())
            if splits and (grade := self.layers(now, situation)):
                return grade
        if t is not None and action.shorten * now.lengths[0, t] < situation.shortest[t]:
            action = Refine(action.changes if action.shorten == 1 or now.several else {})
        return action if action.changes or action.shorten < 1 else Stop(Status.STALLED)

    def magnifies(self, now: Estimate) -> bool:
        """Is the residual small enough, but the error much larger?"""
        return now.residual < self.tol and now.error > self.unstable * now.residual

    def magnifies_a_faded_field(self, now: Estimate) -> bool:
        """Then a field that has died away still matters, and must be fitted to its own size."""
        return now.faded and self.magnifies(now) and now.error > self.tol / self.slack

    def misfit_is_noise(self, history: History) -> bool:
        """It is not while the features are what misses the data, and more of them help."""
        now = history[-1]
        stays = len(history) > 1 and now.misfit > self.gain * history[-2].misfit
        return stays or now.tails.max() < self.needy * now.misfit

    def shorten_first(self, now: Estimate, t: int) -> bool:
        """Past two coordinates patches are dear, so a poor fit first gets a shorter window."""
        rough_in_time = now.tails[:, t].max() > self.needy * now.tails.max()
        return now.sizes.shape[1] > 2 and now.error > self.usable and rough_in_time

    def too_long(self, now: Estimate, situation: Situation) -> bool:
        """Then its estimate cannot be believed."""
        t = situation.time
        return t is not None and now.lengths[0, t] > self.steady * self.longest(now, situation)

    def longest(self, now: Estimate, situation: Situation) -> float:
        """The longest window in which the features can follow a disturbance."""
        rate = abs(now.rate) if self.follow_decay else now.rate
        if rate <= 0 or now.ill_posed:
            return np.inf
        return max(self.e_folds / rate, float(situation.shortest[situation.time]))

    def stricter(self, error: float) -> "Policy":
        """For a second march, after small errors grew to `error` in the first."""
        tol = max(self.tol * min(self.tol / error, 1 / self.unstable), self.rounding)
        return replace(self, tol=tol, follow_decay=True, faded=0.0)

    def reason_to_stop(self, history: History, situation: Situation) -> Status | None:
        now, misses = history[-1], self.misses(history, situation.time is not None)
        loose = [
            e.condition for e in history if e.condition > self.singular and e.residual < self.tol
        ]
        if len(loose) > 1 and loose[-1] == now.condition > loose[-2] / self.cured:
            return Status.UNDETERMINED
        undefined = [estimate for estimate in history if estimate.residual == np.inf]
        if situation.time is None and len(undefined) > self.undefined_fits:
            return Status.DIVERGED
        if situation.under_resolved:
            return Status.EXHAUSTED
        if (now.ill_posed or not situation.determined) and (now.residual < self.tol or now.several):
            return Status.ILL_POSED if now.ill_posed else Status.UNDETERMINED
        if now.error <= max(self.aim(history, situation), situation.floor):
            return Status.CONVERGED
        floored = misses or now.residual < 10 * self.rounding
        if floored and min(estimate.error for estimate in history) <= min(self.tol, self.decent):
            return Status.CONVERGED
        best = min(history, key=lambda estimate: estimate.error)
        futile = now.unknowns.sum() > self.futile * best.unknowns.sum() and best.error < self.decent
        # An unknown function has a fixed set of features, so patches cannot help it.
        futile |= misses and now.data_weight**2 * now.misfit < now.beyond_help > now.residual / 10
        if misses >= self.patience or futile:
            return Status.STALLED
        # If the fit is fully resolved and yet the residual stays, no refinement can remove it. In
        # time, a window that is too long for an unstable solution looks the same.
        resolved = now.roughness.max() < self.resolved * now.indicators.max()
        steady = situation.time is None and not now.misfit
        if steady and resolved and misses and now.residual > self.tol:
            return Status.CONTRADICTORY
        effort = self.effort(history, situation)
        if situation.time is None:
            spent = effort > self.budgets[int(now.error > self.decent)]
        else:
            # One poor window spoils all that follow, so it is given up late.
            effort /= self.allowance if self.digits_are_cheap(now, situation) else 1
            spent = sum(estimate.work for estimate in history) > self.budgets[0] or any(
                self.fits_per_window * effort > budget and now.error < error
                for budget, error in zip(self.budgets, (self.decent, self.coarse), strict=True)
            )
        return Status.EXHAUSTED if spent else None

    def effort(self, history: History, situation: Situation) -> float:
        """The operations spent so far; or in time, those for the windows still to come."""
        if situation.time is None:
            return situation.spent + sum(estimate.work for estimate in history)
        now = history[-1]
        count = situation.remaining / now.lengths[0, situation.time]
        # Windows usually grow again, as what is rough fades. Under dispersion it never does.
        stays = now.dispersive and now.decay[np.argmax(now.indicators)].max() > self.smooth
        return now.work * (count if stays else min(count, self.windows))

    def aim(self, history: History, situation: Situation) -> float:
        """The error to refine to. It rises with the effort."""
        now, t, effort = history[-1], situation.time, self.effort(history, situation)
        if not (now.several and situation.divisible):
            aims, cheap = self.smooth_aims, t is not None
        else:
            aims = self.rough_aims if t is None else self.rough_aims[1:]
            cheap = self.digits_are_cheap(now, situation)
        allowance = self.allowance if cheap else 1
        factor = next(factor for limit, factor in aims if effort <= limit * allowance)
        if cheap and t is not None and now.lengths[0, t] < situation.duration:
            factor /= self.margins[0]  # errors add up over the windows
        return max(min(self.tol * factor, promised(self.tol) / self.safety), 10 * self.rounding)

    def digits_are_cheap(self, now: Estimate, situation: Situation) -> bool:
        """They are while even the worst patch is smooth, unless every window is dear."""
        dear = situation.time is not None and now.sizes.shape[1] > 2
        return not dear and now.decay[np.argmax(now.indicators)].min() < self.very_smooth

    def misses(self, history: History, in_time: bool = False) -> int:
        """The fits since the last that made progress. The count starts anew at the first split."""
        record, misses = np.inf, 0
        for estimate in (e for e in history if e.several == history[-1].several):
            if in_time and not estimate.settled:  # a stiff start may need a far shorter window
                continue
            if estimate.error < self.gain * record or record == np.inf:
                record, misses = estimate.error, 0
            else:
                misses += 1
        return misses

    def layers(self, now: Estimate, situation: Situation) -> Grade | None:
        """Grade towards the faces, once, if the equation allows a very thin boundary layer.

        Least squares does not show where such a layer is: it spreads the residual everywhere.
        """
        thin = self.thin[situation.time is not None]
        axes = [l for l in np.flatnonzero(now.layers < thin) if l != situation.time]
        if not axes or situation.graded or not situation.divisible:
            return None
        return Grade({int(l): self.layer_patch * now.layers[l] for l in axes})

    def worth_keeping(self, done: Estimate) -> bool:
        """Should the next window have the same shape, to reuse this one's factors?"""
        return done.several and done.factoring > self.dear

    def next_window(
        self, done: Estimate, met: bool, late: bool, situation: Situation
    ) -> NextWindow:
        """Plan the window after `done`, which `met` its aim or not. `late`: it is behind budget."""
        t, (in_time, in_space) = situation.time, self.margins
        # An error once made stays, so later windows need not be much better than earlier ones.
        made = done.error * (self.easing if late else 1 / in_space if met else 1)
        floor = max(situation.floor, min(made, max(self.coarse, self.tol)))
        aim = max(self.aim([done], situation), floor)

        tails = done.tails + self.rounding * done.indicators[:, None]
        due_to_time = done.error * tails[:, t].max() / tails.max() / self.needy_in_time
        order = min(self.order_in_time, done.sizes[:, t].min())
        stretch = np.clip((aim / in_time / due_to_time) ** (1 / order), *self.stretch)
        if done.sizes.shape[1] == 1 and min(done.error, done.tails.max()) < 100 * self.rounding:
            stretch = self.stretch[1]  # the error is rounding, and says nothing of the length
        # Equal windows of a linear problem share one factorisation. Where that is most of the
        # cost, a window that fails is nearly free, and only a much longer one is worth having.
        few = situation.zero_set and situation.remaining < self.windows * done.lengths[0, t]
        if not done.several and 1 / self.steady < stretch < (np.inf if few else self.steady):
            stretch = 1
        if self.worth_keeping(done) and stretch < self.steady**2:
            stretch = 1
        allowed = done.tails.max() * max(1, aim / done.error) / in_space
        length = min(done.lengths[0, t] * stretch, self.longest(done, situation))
        return NextWindow(float(length), floor, allowed)
