"""From one time window, plan the next: its length, its aim and its cells."""

import itertools
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.actions import Estimate, Situation
from minipinn.adaptive.constants import SECOND
from minipinn.adaptive.estimate import tails
from minipinn.adaptive.estimate.estimate import Result, lasting
from minipinn.adaptive.marking import NEEDY_IN_TIME
from minipinn.adaptive.policy import WINDOWS, Policy
from minipinn.kernels import Array
from minipinn.piecewise.marching import March
from minipinn.piecewise.mesh import Cell

STRETCH = (0.7, 3.0)  # the least and the most that the length changes by
ORDER = 10  # the error goes like the length to this power
MARGIN = 10.0  # in space, a window is planned to beat its aim by this factor
DEAR = 0.5 * SECOND  # to keep factors that cost this much, the patches stay as they are,
THINNING = 0.6  # unless merging would leave this share of them, or less


class NextWindow(NamedTuple):
    length: float
    floor: float  # it need not be better than this
    tail: float  # its patches may be merged while their weighted tails stay below this


def planned(done: Estimate, met: bool, late: bool, situation: Situation, c: Policy) -> NextWindow:
    """The window after `done`, which `met` its aim or not. `late`: the march is behind budget."""
    # An error once made stays, so later windows need not be much better than earlier ones.
    made = done.error * (c.easing if late else 1 / MARGIN if met else 1)
    floor = max(situation.floor, min(made, max(c.coarse, c.tol)))
    aim = max(c.aim([done], situation), floor)
    length = done.lengths[0, situation.time] * _stretch(done, aim, situation, c)
    tail = done.tails.max() * max(1, aim / done.error) / MARGIN
    return NextWindow(min(float(length), c.longest(done, situation)), floor, tail)


def _stretch(done: Estimate, aim: float, situation: Situation, c: Policy) -> float:
    """The factor on the length at which the part of the error that is due to time meets `aim`."""
    t, tail = situation.time, done.tails + c.rounding * done.indicators[:, None]
    due_to_time = done.error * tail[:, t].max() / tail.max() / NEEDY_IN_TIME
    stretch = np.clip((aim / c.safety / due_to_time) ** (1 / ORDER), *STRETCH)
    if done.d == 1 and min(done.error, done.tails.max()) < 100 * c.rounding:
        stretch = STRETCH[1]  # the error is rounding, and says nothing of the length

    # Equal windows of a linear problem share one factorisation, so a small change is declined. On
    # the zero set that is most of the cost, and a longer window pays only if many are to come.
    if done.several:
        keeps_length = done.factoring > DEAR and stretch < c.leeway**2
    elif situation.zero_set and situation.remaining < WINDOWS * done.lengths[0, t]:
        keeps_length = stretch > 1 / c.leeway
    else:
        keeps_length = 1 / c.leeway < stretch < c.leeway
    return 1.0 if keeps_length else float(stretch)


def merged(done: Result, march: March, allowed: float, limits: tuple[int, int]) -> list[Cell]:
    """The cells for the window after `done`, merged where a front has passed.

    Two siblings merge if, on their parent's box, the tails of the latest state fall below `allowed`
    within the most features that a patch may have.
    """
    mesh, (least, most) = done.mesh, limits
    cells, space = list(mesh.by_cell), np.arange(mesh.region.d) != march.time.axis
    cut = {patch.cell for patch in mesh.patches if patch.is_cut}
    while pairs := [
        i
        for i, (a, b) in enumerate(itertools.pairwise(cells))
        if len(a.path) > 1 and a.path[:-1] == b.path[:-1] and not {a, b} & cut
    ]:
        boxes = np.array([[cells[i].box[0], cells[i + 1].box[1]] for i in pairs])
        needed = _needed(boxes, done, march, allowed, most)
        if not (fitting := np.flatnonzero(needed.max(axis=1) <= most).tolist()):
            break
        for j in reversed(fitting):
            a, b = cells[pairs[j] : pairs[j] + 2]
            in_time = np.maximum(a.basis.sizes, b.basis.sizes)
            basis = a.basis.resized(np.where(space, np.maximum(needed[j], least), in_time))
            cells[pairs[j] : pairs[j] + 2] = [Cell(boxes[j], basis, a.path[:-1])]
    keeps_factors = done.estimate.factoring > DEAR and len(cells) > THINNING * len(mesh.by_cell)
    return list(mesh.by_cell) if keeps_factors else cells


def _needed(boxes: Array, done: Result, march: March, allowed: float, most: int) -> np.ndarray:
    """The features (boxes, d) that each of the boxes (boxes, 2, d) would need in space."""
    region = done.mesh.region
    space = np.arange(region.d) != march.time.axis
    volumes = np.prod(np.ptp(boxes, axis=1) / region.lengths, axis=1)
    weights = lasting(volumes, march.age(region)) * np.sqrt(volumes)
    amplitudes = np.tile(done.amplitudes.min(axis=0), (len(boxes), 1))
    sizes = np.zeros((len(boxes), region.d), dtype=int)
    for l in np.flatnonzero(space).tolist():
        lines = tails.lines(np.where(space, boxes, march.now), l)
        found = tails.of_model(done.model, amplitudes, lines, most / tails.TOP, False)
        sizes[:, l] = (found * weights[:, None] >= allowed).sum(axis=1) / tails.TOP
    return sizes
