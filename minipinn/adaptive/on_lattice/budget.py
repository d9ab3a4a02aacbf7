"""The error that a march on a lattice aims at, from the work and the memory that it will take.

Work is in units of about a second. It is counted and not timed, so that one seed gives one result.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.constants import ALLOWED, promised
from minipinn.adaptive.policy import Policy
from minipinn.checks import memory_limit
from minipinn.kernels import Array
from minipinn.lattice.axes import Lattice, Polynomials
from minipinn.lattice.evolution import Evolution
from minipinn.lattice.nodes import NODES

# The work of a step: Python's own; for each point of each transform; and for each coefficient.
PER_STEP, PER_POINT, PER_FLOAT = 2e-4, 5e-9, 3e-8
DOUBLING = 300  # polynomials of this degree double it, since their transforms are matrices
OTHER_STEPS = 3  # what else a fit costs
# A march aims at the first figure times tol if its whole work is the second. Here tol is a
# hundredth of the largest error that counts as converged.
AIMS = np.array([(1e-5, 1.5), (1e-3, 2.5), (0.1, 4), (1, 7), (10, 45), (1e3, 65), (1e5, 120)])
CONVERGES = 10  # the loosest of them at which a result still counts as converged
MOST_WORK = 200.0
FORESIGHT = 20  # the whole work is taken to be at most this many times what is done
FINEST = 1e-13  # below this, tails are rounding
ARRAYS = 20  # of the size of a window's coefficients, that a fit holds at once
FOR_A_FIT, FOR_RESULTS = 0.25, 0.5  # shares of the limit on memory
MARGIN = 2.0  # the factor by which a forecast of memory may be off
SURE = 8  # windows, and a twentieth of that memory, before a run can be refused


class Done(NamedTuple):
    """A finished window."""

    length: float
    age: float  # the time from the start to its end
    work: float
    size: int  # in bytes
    norms: Array  # (fields,)
    errors: Array  # (fields,) absolute, with what it inherited
    made: float  # the largest relative error that it or an earlier one added


class Budget:
    def __init__(self, evolution: Evolution, policy: Policy, loosest: float) -> None:
        """To save work or memory, the aim rises no higher than `loosest`."""
        self.evolution, self.tol = evolution, promised(policy.tol) / ALLOWED
        self.floor = max(policy.tol * AIMS[0, 0], FINEST)
        self.ceiling = max(policy.coarse, self.tol)  # at a looser aim, the march gives up
        self.aim, self.loosest = self.floor, min(loosest, self.ceiling / 3)
        self.most_floats = FOR_A_FIT * memory_limit() / (ARRAYS * NODES * 8 * len(evolution.fields))
        self.stored = 0  # bytes, in the windows that are done
        self.is_full = False  # has the memory run out?

    def settle_for(self, error: float) -> None:
        self.aim = max(self.aim, error)

    def worth(self, error: float) -> float:
        """The work that it is worth to bring a march down to this error."""
        return float(np.exp(np.interp(np.log(error / self.tol), *np.log(AIMS).T)))

    def affordable(self, work: float) -> float:
        """The inverse of that."""
        aim = self.tol * float(np.exp(np.interp(np.log(work), *np.log(AIMS).T[::-1])))
        return min(aim, self.loosest)

    def work(self, lattice: Lattice, steps: int, nodes: int = NODES) -> float:
        points = math.prod(axis.points for axis in lattice.axes) * self.evolution.transforms
        floats = lattice.floats * len(self.evolution.fields)
        degrees = sum(axis.size for axis in lattice.axes if isinstance(axis, Polynomials))
        per_node = (PER_POINT * points + PER_FLOAT * floats) * (1 + degrees / DOUBLING)
        return (steps + OTHER_STEPS) * (PER_STEP + nodes * per_node)

    def allows(self, done: Sequence[Done], spent: float, remaining: float) -> bool:
        """Steer the aim by what the `remaining` time will cost. May the march go on?"""
        count, last = windows_to_come(done, remaining), done[-1]
        foreseen = min(spent + count * last.work, FORESIGHT * spent)
        # The work changes little with the aim, so the aim follows a high power of the excess.
        aim = self.aim * (foreseen / self.worth(self.aim)) ** 3
        aim = max(min(aim, max(self.affordable(foreseen), self.aim)), self.aim / 2)

        stored = self.stored = self.stored + last.size
        excess = (stored + count * last.size) / (room := FOR_RESULTS * memory_limit())
        if self.aim < CONVERGES * self.tol:
            aim = max(aim, min(self.aim * (MARGIN * excess) ** 3, CONVERGES * self.tol))
        elif excess > MARGIN and len(done) >= SURE and stored > room / 20:
            raise ValueError(self._too_large(done, excess, room - stored))
        self.aim = float(np.clip(aim, self.floor, max(self.loosest, self.floor)))
        self.is_full = stored + last.size > room
        return spent < MOST_WORK and not self.is_full

    def _too_large(self, done: Sequence[Done], excess: float, room: float) -> str:
        """Windows lengthen like aim^(1/NODES), and the modes on an axis go like the digits."""
        fitting = done[-1].age + room / done[-1].size * done[-1].length
        remedy = f"An interval of time of about {fitting / MARGIN:.2g} would fit"
        for aim in 10.0 ** np.arange(np.ceil(np.log10(self.aim)), -2):
            modes = (np.log(aim) / np.log(self.aim)) ** len(self.evolution.space)
            if excess * modes * (self.aim / aim) ** (1 / NODES) < 1 / MARGIN:
                remedy += f", and so would tol={aim / CONVERGES:.0e}"
                break
        return (
            f"The result would need about {excess * memory_limit() / 1e9:.2g} GB of memory, and "
            f"the limit is {memory_limit() / 1e9:g} GB. {remedy}. Or raise the limit with the "
            "environment variable MINIPINN_MEMORY_GB."
        )


def windows_to_come(done: Sequence[Done], remaining: float) -> float:
    """∫dt/h, if the length h goes on growing like a power of t: the first power at most."""
    last, middle, power = done[-1], done[len(done) // 2], 1.0
    if len(done) >= SURE:
        power = math.log(last.length / middle.length) / math.log(last.age / middle.age)
    rest = 1 - min(max(power, 0), 0.99)
    return last.age / last.length * ((1 + remaining / last.age) ** rest - 1) / rest
