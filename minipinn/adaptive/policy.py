"""The policy: pure functions from the estimates so far to the next action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minipinn.adaptive import marking
from minipinn.adaptive.actions import Action, Estimate, Grade, Refine, Reweight, Situation, Stop
from minipinn.adaptive.constants import Constants, promised
from minipinn.solution.status import Status

History = Sequence[Estimate]  # the fits on one window, the latest last

MOST_E_FOLDS = 200.0  # without windows, patches are not cut to follow a larger growth
SHORTEST_RETRY = 1 / 64  # a window that is too long is cut to no less than this share at once
REWEIGHTING = 20.0  # the data's weight falls by this at a time,
HARMLESS_PULL = 1e-3  # until it pulls the residual up by no more than this share of tol
THIN = (5e-3, 1e-3)  # a thinner layer may go unseen: steady, or in time
LAYER_PATCH = 16.0  # the patch at a face is then at most this many times its width
CURED = 1000.0  # a condition number that refining lowers by this factor was no missing condition
UNDEFINED_FITS = 4  # the most fits at which the equations may have no value
FUTILE = 6.0  # it stops at this many times the unknowns of a decent fit, if it is no better
RESOLVED = 1e-4  # tails this far below the residual cannot be its cause
VERY_SMOOTH = 0.01  # with a decay below this, digits are cheap,
ALLOWANCE = 6.0  # and this many times as much may be spent on each aim
WINDOWS, FITS_PER_WINDOW = 20, 2  # a window's cost is judged as if so many were still needed


@dataclass(frozen=True)
class Policy(Constants):
    def decide(self, history: History, situation: Situation) -> Action:
        now = history[-1]
        # 1. No estimate can be believed while a disturbance grows faster than the features follow.
        if self.too_long(now, situation):
            share = self.longest(now, situation) / float(now.lengths[0, situation.time])
            return Refine(shorten=max(share, SHORTEST_RETRY))
        if np.max(now.growth) > self.leeway * self.e_folds and now.error > self.tol:
            if np.max(now.growth) > MOST_E_FOLDS or not situation.divisible:
                return Stop(Status.SENSITIVE)
            return marking.by_growth(now, situation, self)

        # 2. Stop; or lower the data's weight, since more features would only fit the noise.
        if status := self.reason_to_stop(history, situation):
            return Stop(status)
        if self.is_pulled_by_data(now) and self.misfit_is_noise(history):
            return Reweight(now.data_weight / REWEIGHTING)

        # 3. Refine, as far as that is possible.
        action, t = self.refinement(history, situation), situation.time
        if isinstance(action, Grade):
            return action
        if t is not None and action.shorten * now.lengths[0, t] < situation.shortest[t]:
            action = Refine(action.changes if action.shorten == 1 or now.several else {})
        return action if action.changes or action.shorten < 1 else Stop(Status.STALLED)

    # How to refine.

    def refinement(self, history: History, situation: Situation) -> Refine | Grade:
        now, t = history[-1], situation.time
        is_unstable = self.magnifies(now) and not now.several
        if t is not None and (is_unstable or not now.settled):
            return Refine(shorten=0.5)
        if t is not None and self.patches_are_too_dear(now, t):
            return Refine(shorten=0.5**marking.DEPTH)
        if now.dispersive and situation.zero_set and situation.loaded:
            return marking.for_short_waves(history, situation)
        if now.several and situation.divisible:
            return marking.by_patch(now, now.error / self.aim(history, situation), situation)
        action = marking.as_one(history, self.misses(history) > 1, situation, self)
        splits = any(change.axes for change in action.changes.values())
        return (splits and self.layers(now, situation)) or action

    def magnifies(self, now: Estimate) -> bool:
        """Is the residual small enough, but the error much larger?"""
        return now.residual < self.tol and now.error > self.unstable * now.residual

    def patches_are_too_dear(self, now: Estimate, t: int) -> bool:
        """Past two coordinates they are, so a poor fit first gets a shorter window."""
        rough_in_time = marking.needy(now.tails.max(axis=0))[t]
        return now.several and now.d > 2 and now.error > self.usable and rough_in_time

    def layers(self, now: Estimate, situation: Situation) -> Grade | None:
        """Grade towards the faces, once, if the equation allows a very thin boundary layer.

        Least squares does not show where such a layer is: it spreads the residual everywhere.
        """
        thin = THIN[situation.time is not None]
        axes = [l for l in np.flatnonzero(now.layers < thin) if l != situation.time]
        if not axes or situation.graded or not situation.divisible:
            return None
        return Grade({int(l): LAYER_PATCH * now.layers[l] for l in axes})

    def is_pulled_by_data(self, now: Estimate) -> bool:
        """Is the residual that of the data's pull, and does it matter?"""
        matters = now.pull > HARMLESS_PULL * self.tol
        return matters and now.settled and now.residual < 10 * now.pull

    def misfit_is_noise(self, history: History) -> bool:
        """It is not while the features are what misses the data, and more of them help."""
        now = history[-1]
        stays = len(history) > 1 and now.misfit > self.gain * history[-2].misfit
        return stays or now.tails.max() < marking.NEEDY * now.misfit

    # Growth in time.

    def too_long(self, now: Estimate, situation: Situation) -> bool:
        t = situation.time
        return t is not None and now.lengths[0, t] > self.leeway * self.longest(now, situation)

    def longest(self, now: Estimate, situation: Situation) -> float:
        """The longest window in which the features can follow a disturbance."""
        rate = abs(now.rate) if self.follow_decay else now.rate
        if rate <= 0 or now.ill_posed:
            return np.inf
        return max(self.e_folds / rate, float(situation.shortest[situation.time]))

    def magnifies_a_faded_field(self, now: Estimate) -> bool:
        """Then a field that has died away still matters, and must be fitted to its own size."""
        return now.faded and self.magnifies(now) and now.error > self.tol / self.caution

    def stricter(self, error: float) -> "Policy":
        """For a second march, after small errors grew to `error` in the first."""
        tol = max(self.tol * min(self.tol / error, 1 / self.unstable), self.rounding)
        return replace(self, tol=tol, follow_decay=True, faded=0.0)

    # When to stop.

    def reason_to_stop(self, history: History, situation: Situation) -> Status | None:
        now, steady = history[-1], situation.time is None
        misses = self.misses(history, in_time=not steady)
        if self.stays_singular(history):
            return Status.UNDETERMINED
        if steady and sum(each.residual == np.inf for each in history) > UNDEFINED_FITS:
            return Status.DIVERGED
        if situation.under_resolved:
            return Status.EXHAUSTED
        has_no_answer = now.ill_posed or not situation.determined
        if has_no_answer and (now.residual < self.tol or now.several):
            return Status.ILL_POSED if now.ill_posed else Status.UNDETERMINED
        if now.error <= max(self.aim(history, situation), situation.floor):
            return Status.CONVERGED
        has_met_tol = min(each.error for each in history) <= min(self.tol, self.decent)
        if has_met_tol and (misses or now.residual < 10 * self.rounding):
            return Status.CONVERGED
        if misses >= self.patience or self.is_futile(history, misses):
            return Status.STALLED
        # In time, a window that is too long for an unstable solution looks like a contradiction.
        if steady and misses and self.is_contradictory(now):
            return Status.CONTRADICTORY
        return Status.EXHAUSTED if self.is_over_budget(history, situation) else None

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

    def stays_singular(self, history: History) -> bool:
        """Do this fit and an earlier one hold the equations, with like huge condition numbers?"""
        loose = [e for e in history if e.condition > self.singular and e.residual < self.tol]
        if len(loose) < 2 or loose[-1] is not history[-1]:
            return False
        return loose[-1].condition > loose[-2].condition / CURED

    def is_futile(self, history: History, misses: int) -> bool:
        now, best = history[-1], min(history, key=lambda estimate: estimate.error)
        has_outgrown_best = now.unknowns.sum() > FUTILE * best.unknowns.sum()
        # An unknown function has a fixed set of features, so patches cannot help it.
        is_due_to_function = now.function_residual > max(now.pull, now.residual / 10)
        if misses and is_due_to_function:
            return True
        return has_outgrown_best and best.error < self.decent

    def is_contradictory(self, now: Estimate) -> bool:
        """If a fit without data is fully resolved, no refinement can remove its residual."""
        is_resolved = now.roughness.max() < RESOLVED * now.indicators.max()
        return is_resolved and now.residual > self.tol and not now.misfit

    # Effort.

    def is_over_budget(self, history: History, situation: Situation) -> bool:
        now, effort, (usual, most) = history[-1], self.effort(history, situation), self.budgets
        if situation.time is None:
            return effort > (most if now.error > self.decent else usual)
        if sum(estimate.work for estimate in history) > usual:
            return True
        # One poor window spoils all that follow, so the poorer it is, the later it is given up.
        to_come = FITS_PER_WINDOW * effort / (ALLOWANCE if _has_cheap_digits(now, situation) else 1)
        limit = usual if now.error < self.decent else most
        return to_come > limit and now.error < self.coarse

    def effort(self, history: History, situation: Situation) -> float:
        """The operations spent so far; or in time, those for the windows still to come."""
        if situation.time is None:
            return situation.spent + sum(estimate.work for estimate in history)
        now = history[-1]
        count = situation.remaining / now.lengths[0, situation.time]
        # Windows usually grow again, as what is rough fades. Under dispersion it never does.
        stays_rough = now.dispersive and now.worst_decay.max() > marking.SMOOTH
        return now.work * (count if stays_rough else min(count, WINDOWS))

    def aim(self, history: History, situation: Situation) -> float:
        """The error to refine to. It rises with the effort."""
        now, t, effort = history[-1], situation.time, self.effort(history, situation)
        if now.several and situation.divisible:
            aims = self.rough_aims if t is None else self.rough_aims[1:]
            is_generous = _has_cheap_digits(now, situation)
        else:
            aims, is_generous = self.smooth_aims, t is not None
        allowance = ALLOWANCE if is_generous else 1
        factor = next(factor for limit, factor in aims if effort <= limit * allowance)
        if is_generous and t is not None and now.lengths[0, t] < situation.duration:
            factor /= self.safety  # errors add up over the windows
        return max(min(self.tol * factor, promised(self.tol) / self.safety), 10 * self.rounding)


def _has_cheap_digits(now: Estimate, situation: Situation) -> bool:
    """It has while even the worst patch is smooth, unless every window is dear."""
    windows_are_dear = situation.time is not None and now.d > 2
    return not windows_are_dear and now.worst_decay.min() < VERY_SMOOTH
