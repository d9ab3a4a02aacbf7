"""Mark: which patches to refine, along which axes, and how.

More features on an axis is p-refinement, and a smaller patch or a shorter window is h-refinement.
A smooth solution converges fastest under the first, and a rough one only under the second.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minipinn.adaptive.actions import Change, Estimate, Refine, Situation
from minipinn.adaptive.constants import Constants
from minipinn.kernels import Array

NEEDY = 0.1  # refine the axes whose tail is at least this share of the largest,
NEEDY_IN_TIME = 0.5  # or this for time, since a shorter window costs every patch
SMOOTH = 0.04  # a decay above this means a singularity
DEPTH = 2  # halvings at a time towards it,
SMALL = 0.2  # or up to twice as many, once its patch is this share of the largest

# One patch.
GROWTH = 0.6  # more unknowns in each fit
PAYS, PAYS_IF_COSTLY = 3.0, 10.0  # enriching goes on while it lowers the error by this factor
UNRESOLVED = 0.15  # or while a tail is above this, since some wave has yet to be reached
LARGEST, LARGEST_WINDOW = 5200, 1600  # unknowns
MOST_IN_TIME = 70  # features along a cheap window, on the lattice

# Several patches. The tuples have an entry for each number of coordinates.
MARKED = 0.1  # refine those whose indicator is at least this share of the largest,
MARKED_SINGULAR = 0.3  # or this share, if the largest is at a singularity
POLLUTED = 0.01  # a residual has its cause elsewhere if the tails are below this share of it
ENRICHMENT = 1.25
HALVED = 0.65  # the share of its features that half of a smooth patch needs
LATTICE_SIZES = ((17, 41), (13, 25), (7, 11), (5, 9))
ZERO_SET_SIZES = ((17, 41), (17, 41), (17, 25), (7, 11))
IN_TIME = (21, 15, 9, 7)  # the most features along a costly window, on the lattice


def limits(d: int, situation: Situation) -> tuple[int, int]:
    """The least and the most features an axis, for one patch among several."""
    return (ZERO_SET_SIZES if situation.zero_set else LATTICE_SIZES)[d - 1]


def needy(tails: Array) -> np.ndarray:
    """Which axes need refining, by their tails (d,)."""
    return ~(tails < NEEDY * tails.max())


def as_one(history: Sequence[Estimate], stuck: bool, situation: Situation, c: Constants) -> Refine:
    """Enrich everything alike while that pays, on every axis if `stuck`. Then shorten, or split."""
    now, t, tails = history[-1], situation.time, history[-1].tails.max(axis=0)
    errors = [np.inf, np.inf, *(estimate.error for estimate in history)]
    with np.errstate(all="ignore"):  # how much better each of the last two fits was
        gains = np.nan_to_num(np.divide(errors[-3:-1], errors[-2:]), nan=np.inf)
    is_unresolved = tails.max() > UNRESOLVED and not _meets_a_jump(history, c)
    axes = needy(tails) | stuck

    if is_unresolved or gains.max() > PAYS:  # it may be smooth
        unknowns = now.unknowns.max() * (1 + GROWTH)
        is_costly = unknowns > c.cheap
        needs_time = t is not None and axes[t] and (tails[t] == tails.max() or not is_unresolved)
        if needs_time and (halved := _halved_window(now, is_costly, situation)):
            return halved
        room = LARGEST if t is None or situation.zero_set else LARGEST_WINDOW
        is_affordable = unknowns < min(room, np.sqrt(situation.memory / c.bytes_per_entry))
        if not is_costly or (is_affordable and gains[-1] > PAYS_IF_COSTLY):
            # The zero set has one dimension fewer than the lattice.
            old, factor = now.sizes[0], 1 + GROWTH / max(1, axes.sum() - situation.zero_set)
            return _everywhere(now, np.where(axes, np.ceil(factor * old + 1), old).astype(int))

    # A smooth solution that changes fast may look rough, so try a shorter window before patches.
    if t is not None and (now.d == 1 or now.lengths[0, t] == history[0].lengths[0, t]):
        (least, most), sizes = limits(now.d, situation), now.sizes[0].copy()
        sizes[t] = min(sizes[t], most if now.d == 1 else least)
        return _everywhere(now, sizes, 0.5**DEPTH)
    return Refine({0: _first_split(now, situation)} if situation.divisible else {})


def _meets_a_jump(history: Sequence[Estimate], c: Constants) -> bool:
    """There the tails stay large too, but more features have made a fair fit a hopeless one."""
    was_fair = min(estimate.residual for estimate in history) < c.hopeless
    return was_fair and history[-1].residual > 2 * c.hopeless


def _halved_window(now: Estimate, is_costly: bool, situation: Situation) -> Refine | None:
    """A fit costs the cube of its unknowns, and windows only add up. So cut time once dear."""
    t, sizes = situation.time, now.sizes[0].copy()
    enough = _enough_in_time(now.d, situation)
    if is_costly and sizes[t] >= enough:
        sizes[t] = max(HALVED * sizes[t], enough)
    elif sizes[t] < MOST_IN_TIME or situation.zero_set:
        return None
    return _everywhere(now, sizes, 0.5)


def _enough_in_time(d: int, situation: Situation) -> int:
    return limits(d, situation)[0] if situation.zero_set else IN_TIME[d - 1]


def _everywhere(now: Estimate, sizes: np.ndarray, shorten: float = 1.0) -> Refine:
    return Refine(dict.fromkeys(range(len(now.sizes)), Change(sizes)), shorten)


def _first_split(now: Estimate, situation: Situation) -> Change:
    """Halve the one patch along its needy axes in space."""
    t, old, (least, most) = situation.time, now.sizes[0], limits(now.d, situation)
    space = np.flatnonzero(np.arange(now.d) != t)
    axes, sizes = [], np.clip(old, least, most)
    for l in space[needy(now.tails[0, space])]:
        if now.decay[0, l] < SMOOTH:  # keep the resolution that it has
            halvings, sizes[l] = 1 + int(np.log2(max(1, old[l] / most))), (least + most) // 2
        else:
            halvings, sizes[l] = 1, least
        axes += [int(l)] * halvings
    if t is not None:
        sizes[t] = min(sizes[t], _enough_in_time(now.d, situation))
    return Change(sizes, tuple(axes))


def by_patch(now: Estimate, excess: float, situation: Situation) -> Refine:
    """Refine the worst patches. `excess` is the error over the aim."""
    t, changes, shorten = situation.time, {}, 1.0
    now = _at_the_cause(now) if t is None else now
    # Next to a singularity the residuals are large too, but refining there would not help.
    share = MARKED_SINGULAR if (now.worst_decay > SMOOTH).all() else MARKED
    for k in np.flatnonzero(now.indicators >= share * now.indicators.max()).tolist():
        sizes, axes, depth = _change(now, k, excess, situation)
        if t in axes:  # no patch is cut in time, but the whole window may be
            sizes[t], axes = now.sizes[k, t], tuple(l for l in axes if l != t)
            if now.tails[k, t] > NEEDY_IN_TIME * now.tails.max():
                shorten = min(shorten, 0.5**depth)
        if axes or (sizes != now.sizes[k]).any():
            changes[k] = Change(sizes, axes, depth)
    if t is not None and not changes:  # then only a shorter window can help
        shorten = min(shorten, 0.5)
    return Refine(changes, shorten)


def _at_the_cause(now: Estimate) -> Estimate:
    """Least squares spreads the residual of a rough patch over smooth ones. Then use roughness."""
    worst = np.argmax(now.indicators)
    if not now.tails[worst].max() < POLLUTED * now.indicators[worst]:
        return now
    indicators = now.roughness.max(axis=1)
    if now.cut[worst]:  # it may be the cause itself: smooth features cannot reach round a hole
        indicators[worst] = indicators.max()
    return replace(now, tails=now.roughness, indicators=indicators)


def _change(now: Estimate, k: int, excess: float, situation: Situation) -> Change:
    """Enrich patch k along the needy axes on which it is smooth, and split it along the others."""
    t, old, (least, most) = situation.time, now.sizes[k], limits(now.d, situation)
    axes, smooth = needy(now.tails[k]), now.decay[k] < SMOOTH
    room = (old < 2 * most) & (ENRICHMENT * old.prod() < most**now.d)
    if t is not None:
        axes[t] = now.tails[k, t] > NEEDY_IN_TIME * now.tails[k].max()
        room[t] &= situation.zero_set or old[t] < IN_TIME[now.d - 1]
    elif (axes & ~smooth).any():  # more features do not help at a singularity, on any axis
        room[:] = False
        axes |= now.cut[k]  # a cut patch's tails were read on short lines, and are less sure

    enrich = axes & smooth & room
    split = axes & ~enrich & (now.lengths[k] > 2 * situation.shortest)
    sizes = np.where(enrich, ENRICHMENT * old + 1, old)
    sizes = np.where(split, np.maximum(smooth * HALVED * old, least), sizes).astype(int)

    depth = 1
    if (split & ~smooth).any() and now.d < 3:  # in 3-D, a halving too many is too dear
        depth = DEPTH
        if t is None and now.lengths[k].max() < SMALL * now.lengths.max():
            depth = int(np.clip(np.log2(excess) / 2, 1, 2 * DEPTH))  # each gains 4 at best
    return Change(sizes, tuple(np.flatnonzero(split).tolist()), depth)


def for_short_waves(history: Sequence[Estimate], situation: Situation) -> Refine:
    """A point load on a beam sends ever shorter waves everywhere at once, so no patch isolates it.

    A fit that drops them has small tails. So every axis is enriched, and time the most, since the
    frequency goes like the square of the wavenumber.
    """
    now, t = history[-1], situation.time
    if now.unknowns.max() > LARGEST_WINDOW / 2:
        return Refine()
    in_time = np.arange(now.d) == t
    sizes = np.where(in_time, 1 + GROWTH, ENRICHMENT) * now.sizes.max(axis=0) + 1
    is_better = len(history) < 2 or now.error < history[-2].error / 2
    return _everywhere(now, sizes.astype(int), 0.5 if is_better else 1.0)


def by_growth(now: Estimate, situation: Situation, c: Constants) -> Refine:
    """Cut each patch along time until its features can follow a growing disturbance."""
    assert situation.growth_axis is not None
    changes, growth = {}, np.asarray(now.growth)
    for k in np.flatnonzero(growth > c.leeway * c.e_folds).tolist():
        halvings = int(np.ceil(np.log2(growth[k] / c.e_folds)))
        sizes = np.clip(now.sizes[k], *limits(now.d, situation))
        changes[k] = Change(sizes, (situation.growth_axis,) * halvings)
    return Refine(changes)
