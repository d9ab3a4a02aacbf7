"""A kink has modes of every degree. Keep as many as the march can afford to follow.

Under diffusion they fade within a few windows. As free waves they travel on for ever, and every
window must be short enough for the fastest.
"""

import numpy as np

from minipinn.adaptive.evolution.stability import Survey
from minipinn.adaptive.on_lattice import tails
from minipinn.adaptive.on_lattice.budget import Budget
from minipinn.adaptive.on_lattice.initial import Initial, Limits

PHASE = 12.0  # radians of a free wave that a window can follow, many times over, with little loss
FADING_WINDOWS, SHORT_STEPS = 20, 6  # what it takes to fade; and the steps of such short windows
TO_FADE, TO_FOLLOW = 20.0, 5.0  # the work allowed if they fade, and if they travel
MET = 10  # tails that beat the aim by this factor need no care, and may be mere rounding


def tamed(
    initial: Initial, survey: Survey, budget: Budget, limits: Limits
) -> tuple[Initial, bool, float]:
    """What is kept; whether it is rough; and the longest window. It sets the budget's floor."""
    lattice, travels = initial.lattices[0], survey.oscillates
    duration = survey.equations.region.lengths[survey.time.axis]
    sizes, is_rough, longest = lattice.sizes, False, np.inf
    while (slow := tails.fall_slowly(initial.tails, sizes, budget.floor / MET)).any():
        is_rough, error = True, max(*tails.at(initial.tails, tails.kept(sizes)), budget.floor)
        half_waves = 2 * sizes / [axis.PER_WAVE for axis in lattice.axes]
        length = PHASE / survey.frequency(half_waves) if travels else np.inf
        work = (FADING_WINDOWS + duration / length) * budget.work(lattice.sized(sizes), SHORT_STEPS)
        if work < min(budget.worth(error), TO_FOLLOW if travels else TO_FADE):
            longest = length
            break
        sizes = np.where(slow, tails.kept(sizes), sizes)

    initial = initial._replace(lattices=tuple(each.sized(sizes) for each in initial.lattices))
    if is_rough and travels:  # nothing later can be better than what was dropped
        budget.floor = budget.aim = max(budget.floor, 2 * initial.errors.max())
        limits.fewest = sizes
    elif is_rough:
        limits.most = np.where(sizes < lattice.sizes, sizes, limits.most)
    return initial, is_rough, longest
