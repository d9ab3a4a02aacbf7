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


def limits(d: int, situation: Situation, c: Constants) -> tuple[int, int]:
    """The least and the most features an axis, for one patch among several."""
    return (c.zero_set_sizes if situation.zero_set else c.lattice_sizes)[d - 1]


def as_one(history: Sequence[Estimate], stuck: bool, situation: Situation, c: Constants) -> Refine:
    """Enrich everything alike, for as long as that pays. If `stuck`, do so on every axis."""
    now, t = history[-1], situation.time
    old, tails = now.sizes[0].copy(), now.tails.max(axis=0)
    needy = _needy(tails, c) | stuck
    unknowns = now.unknowns.max() * (1 + c.growth)
    costly, unresolved = unknowns > c.cheap, tails.max() > c.unresolved
    # At a jump the tails stay large too, but there more features make a fair fit a hopeless one.
    least = min(estimate.residual for estimate in history)
    unresolved &= not least < c.hopeless < now.residual / 2
    errors = [np.inf, np.inf, *(estimate.error for estimate in history)]
    with np.errstate(all="ignore"):  # the gains of the last two fits
        gains = np.nan_to_num(np.divide(errors[-3:-1], errors[-2:]), nan=np.inf)

    def everywhere(sizes: np.ndarray, shorten: float = 1.0) -> Refine:
        return Refine(dict.fromkeys(range(len(now.sizes)), Change(sizes)), shorten)

    if unresolved or gains.max() > c.pays[0]:  # it may be smooth
        # A fit costs the cube of its unknowns, and windows only add up. So cut time once dear.
        if t is not None and needy[t] and (tails[t] == tails.max() or not unresolved):
            enough = _most_in_time(len(old), situation, c)
            if costly and old[t] >= enough:
                old[t] = max(c.halved * old[t], enough)
                return everywhere(old, 0.5)
            if old[t] >= c.most_in_time and not situation.zero_set:
                return everywhere(old, 0.5)
        room = c.largest if t is None or situation.zero_set else c.largest_window
        affordable = unknowns < min(room, np.sqrt(situation.memory / c.bytes_per_entry))
        if not costly or (affordable and gains[-1] > c.pays[1]):
            # The zero set has one dimension fewer than the lattice.
            factor = 1 + c.growth / max(1, needy.sum() - situation.zero_set)
            return everywhere(np.where(needy, np.ceil(factor * old + 1), old).astype(int))

    # A smooth solution that changes fast may look rough, so try a shorter window before patches.
    if t is not None and (len(old) == 1 or now.lengths[0, t] == history[0].lengths[0, t]):
        old[t] = min(old[t], limits(len(old), situation, c)[len(old) == 1])
        return everywhere(old, 0.5**c.depth)
    return Refine({0: _first_split(now, situation, c)} if situation.divisible else {})


def _first_split(now: Estimate, situation: Situation, c: Constants) -> Change:
    t, old, d = situation.time, now.sizes[0], now.sizes.shape[1]
    least, most = limits(d, situation, c)
    space = np.flatnonzero(np.arange(d) != t)
    axes, sizes = [], np.clip(old, least, most)
    for l in space[_needy(now.tails[0, space], c)]:
        if now.decay[0, l] < c.smooth:  # keep the resolution that it has
            halvings, sizes[l] = 1 + int(np.log2(max(1, old[l] / most))), (least + most) // 2
        else:
            halvings, sizes[l] = 1, least
        axes += [int(l)] * halvings
    if t is not None:
        sizes[t] = min(sizes[t], _most_in_time(d, situation, c))
    return Change(sizes, tuple(axes))


def by_patch(now: Estimate, excess: float, situation: Situation, c: Constants) -> Refine:
    """Refine the worst patches. `excess` is the error over the aim."""
    # Next to a singularity the residuals are large too, but refining there would not help.
    indicators, worst = now.indicators, np.argmax(now.indicators)
    # Least squares spreads the residual of a rough patch over smooth ones. Then look for the cause.
    if situation.time is None and now.tails[worst].max() < c.polluted * indicators[worst]:
        now = replace(now, tails=now.roughness)
        indicators = now.roughness.max(axis=1)
        if now.cut[worst]:  # it may be the cause itself: smooth features cannot reach round a hole
            indicators[worst] = indicators.max()
    singular = (now.decay[np.argmax(indicators)] > c.smooth).all()
    threshold = (c.marking_singular if singular else c.marking) * indicators.max()
    changes, shorten = {}, 1.0
    for k in np.flatnonzero(indicators >= threshold):
        sizes, axes, depth = _change(now, int(k), excess, situation, c)
        if situation.time in axes:
            sizes[situation.time] = now.sizes[k, situation.time]
            if now.tails[k, situation.time] > c.needy_in_time * now.tails.max():
                shorten = min(shorten, 0.5**depth)
            axes = tuple(l for l in axes if l != situation.time)
        if axes or (sizes != now.sizes[k]).any():
            changes[int(k)] = Change(sizes, axes, depth)
    if situation.time is not None and not changes:  # then only a shorter window can help
        shorten = min(shorten, 0.5)
    return Refine(changes, shorten)


def by_growth(now: Estimate, situation: Situation, c: Constants) -> Refine:
    """Cut each patch along time until its features can follow a growing disturbance."""
    assert situation.growth_axis is not None
    changes, growth = {}, np.asarray(now.growth)
    for k in np.flatnonzero(growth > c.steady * c.e_folds).tolist():
        halvings = int(np.ceil(np.log2(growth[k] / c.e_folds)))
        sizes = np.clip(now.sizes[k], *limits(now.sizes.shape[1], situation, c))
        changes[k] = Change(sizes, (situation.growth_axis,) * halvings)
    return Refine(changes)


def _change(now: Estimate, k: int, excess: float, situation: Situation, c: Constants) -> Change:
    """Enrich patch k along the needy axes on which it is smooth, and split it along the others."""
    t, old, d = situation.time, now.sizes[k], now.sizes.shape[1]
    least, most = limits(d, situation, c)
    needy, smooth = _needy(now.tails[k], c), now.decay[k] < c.smooth
    room = (old < 2 * most) & (c.enrichment * old.prod() < most**d)
    if t is not None:
        needy[t] = now.tails[k, t] > c.needy_in_time * now.tails[k].max()
        room[t] &= situation.zero_set or old[t] < c.in_time[d - 1]
    elif (needy & ~smooth).any():  # more features do not help at a singularity, on any axis
        room[:] = False
        needy |= now.cut[k]  # its tails were read on short lines, and are less sure

    enrich = needy & smooth & room
    split = needy & ~enrich & (now.lengths[k] > 2 * situation.shortest)
    sizes = np.where(enrich, c.enrichment * old + 1, old)
    sizes = np.where(split, np.maximum(smooth * c.halved * old, least), sizes).astype(int)

    depth = 1
    if (split & ~smooth).any() and d < 3:  # in 3-D, a halving too many is too dear
        depth = c.depth
        if t is None and now.lengths[k].max() < c.small * now.lengths.max():
            depth = int(np.clip(np.log2(excess) / 2, 1, 2 * c.depth))  # each gains 4 at best
    return Change(sizes, tuple(np.flatnonzero(split).tolist()), depth)


def _needy(tails: Array, c: Constants) -> np.ndarray:
    """Which axes need refining."""
    return ~(tails < c.needy * tails.max())


def _most_in_time(d: int, situation: Situation, c: Constants) -> int:
    return limits(d, situation, c)[0] if situation.zero_set else c.in_time[d - 1]
