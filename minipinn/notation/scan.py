"""Find the jumps, kinks and narrow features of a function that can only be sampled.

The roughness at spacing h is the fourth difference r = |f₋₂ − 4f₋₁ + 6f₀ − 4f₁ + f₂|. It is read
along the lines of dense grids. Where it stands out from its surroundings, zoom in by halving h:

a jump            r stays the same, down to rounding
a kink            r falls like h, and stands out until it fades into rounding
a smooth feature  r stops standing out once h is below the feature's width
"""

import contextlib
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minipinn.kernels import GRID_LIMIT, Array, tensor_product

SAMPLES = (2**18, 2**16, 2**14, 2**12, 2**10)  # in the densest grid: the most that fit the budget
BUDGET = 2**23  # lines of Python that the function may run for them: a few seconds
PATIENCE = 30.0  # seconds; a scan that will take longer is announced
LINES = (512, 128, 8192)  # points on a line of the other grids, each an eighth as large
STANDS_OUT = 100.0  # a peak of the roughness is this many times the median around it
FAINT, FADED, NOISE = 1e-8, 1e-11, 1e-14  # of max |f|: worth a zoom; a kink's end; rounding
FAINT_SINGLE = 2e-6  # the same as FAINT, for float32 values: above 16 of their rounding errors
REACH = 24  # a zoom looks this many steps to each side, and for peaks half as far
WIDTH = 4.0  # tanh(x/w) and exp(−(x/w)²) stop standing out at about h = w/WIDTH
FINEST = 1e-12  # a zoom ends at this spacing, relative to the coordinate's size
NARROW = 0.01  # a feature wider than this share of its axis needs no help to be seen,
HIDDEN = 1e-3  # and one narrower than this cannot be trusted to be seen without it
GRADING = 4.0  # planes lie at 1, 4, 16, … widths from a narrow feature, up to
GRADED = 0.15  # this share of the axis
MOST_PEAKS = 2400  # that are followed at once; more are thinned out
MOST_JUMPS, MOST_PLANES = 256, 64  # on one axis: jumps, and kinks or graded planes
FEW_PLANES = 16  # graded ones, if no feature is hidden: more would follow a ridge, and cost dearly
ASIDE, FLAT = 5e-4, 1e-9  # a plane moves by under the second share, on a line the first share aside

Sampler = Callable[[Array], Array]  # points (n, d) → values (n,), NaN where there are none


@dataclass
class Findings:
    """What a scan saw. A plane is an axis and a value on it."""

    spacing: Array  # (d,) of the densest grid; infinite if the function could not be scanned
    scales: Array  # (d,) the shortest length over which it changes smoothly
    jumps: list[tuple[int, float]] = field(default_factory=list)
    kinks: list[tuple[int, float]] = field(default_factory=list)
    graded: list[tuple[int, float]] = field(default_factory=list)  # about the narrow features
    curved: list[Array] = field(default_factory=list)  # points (d,) of jumps that are on no plane
    crowded: list[Array] = field(default_factory=list)  # and of features too many to get planes


def scan(name: str, f: Sampler, box: Array, compiled_work: float = 0.0) -> Findings:
    """Scan a box (2, d). `compiled_work` is any known cost of a point outside Python, in lines."""
    found, samples, seconds = Findings(np.full(box.shape[1], np.inf), box[1] - box[0]), 0, 0.0
    if box.shape[1] <= GRID_LIMIT:
        with _quietly():
            lines, seconds = _cost_of_a_point(f, box)
            work = lines + compiled_work
            samples = next((n for n in SAMPLES if n * work < BUDGET), SAMPLES[-1])
    if samples * seconds > PATIENCE:
        warnings.warn(
            f"The Python function {name!r} is slow, so scanning it for jumps will take over "
            f"{samples * seconds:.0f} s. A Table of its values, or a formula, would be faster.",
            stacklevel=2,
        )
    if samples:
        with _quietly():
            found = _scan(f, box, samples)
    return found


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """A function that raises or warns is left to do so where it is really needed."""
    ignore_warnings = warnings.catch_warnings(action="ignore")
    with contextlib.suppress(Exception), ignore_warnings, np.errstate(all="ignore"):
        yield


def _cost_of_a_point(f: Sampler, box: Array) -> tuple[float, float]:
    """The lines of Python that f runs for each point, and the seconds that it takes.

    A function of whole arrays runs almost none, and one that calls a solver at each point runs
    thousands. Only that count may decide anything: unlike the time, it is the same in every run.
    """
    d, lines = box.shape[1], 0
    x = tensor_product(_midpoints(box, [round(SAMPLES[-1] ** (1 / d))] * d))

    def count(frame: Any, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += event == "line"
        return count

    f(x[:1])  # a first call may import, compile or solve something
    began = time.perf_counter()
    f(x)
    seconds, debugger = time.perf_counter() - began, sys.gettrace()
    sys.settrace(count)
    try:
        f(x)
    finally:
        sys.settrace(debugger)
    return lines / len(x), seconds / len(x)


def _midpoints(box: Array, counts: list[int]) -> list[Array]:
    """On each axis, the middles of so many equal cells."""
    lengths = box[1] - box[0]
    return [box[0, l] + (np.arange(n) + 0.5) * lengths[l] / n for l, n in enumerate(counts)]


def _scan(f: Sampler, box: Array, samples: int) -> Findings:
    d, lengths = box.shape[1], box[1] - box[0]

    def sampled(counts: list[int]) -> tuple[list[Array], Array]:
        axes = _midpoints(box, counts)
        return axes, f(tensor_product(axes)).reshape(counts)

    densest = sampled([round(samples ** (1 / d))] * d)
    found = Findings(lengths / densest[1].shape, lengths.copy())
    distinct = np.unique(densest[1][np.isfinite(densest[1])])
    size = np.abs(distinct).max()
    is_single = len(distinct) > MOST_JUMPS and (distinct.astype(np.float32) == distinct).all()
    faint = size * (FAINT_SINGLE if is_single else FAINT)
    for l in range(d):
        grids = [densest]
        for n in (n for n in LINES if n <= samples):
            across = max(round((samples / 8 / n) ** (1 / max(d - 1, 1))), 1)
            grids.append(sampled([n if m == l else across for m in range(d)]))
        # A wave of length 2πw stands out nowhere, and has r ≈ size·(h/w)⁴ everywhere.
        typical = np.nanmedian(_roughness(np.moveaxis(grids[1][1], l, -1))) / size
        found.scales[l] = np.fmin(lengths[l], lengths[l] / LINES[0] / typical**0.25)
        starts = [_starts(axes, values, l, faint) for axes, values in grids]
        x, h = map(np.concatenate, zip(*starts, strict=True))
        if len(x):
            _record(found, f, box, l, size, *_zoom(f, box, l, size, x, h))
    if found.curved:  # a small closed curve is a narrow feature too
        centre, widths = np.mean(found.curved, axis=0), np.ptp(found.curved, axis=0) + found.spacing
        for l in np.flatnonzero(widths < GRADED * lengths).tolist():
            places = _graded(centre[[l]], widths[[l]], box[:, l], [])
            found.graded += [(l, place) for place in places]
    return found


def _roughness(values: Array) -> Array:
    """Along the last axis, which gets shorter by 4."""
    return np.abs(np.diff(values, 4))


def _peaks(r: Array, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The row and column of each local maximum of r (lines, n) that stands out in its row."""
    middle = np.isfinite(r).sum(axis=1) // 2
    median = np.sort(r, axis=1)[np.arange(len(r)), middle]  # NaN is sorted to the end
    row, column = np.nonzero(r > np.maximum(STANDS_OUT * median, floor)[:, None])
    around = sliding_window_view(np.pad(np.nan_to_num(r), ((0, 0), (4, 4))), 9, axis=1)
    highest = around[row, column].argmax(axis=1) == 4
    return row[highest], column[highest]


def _starts(axes: list[Array], values: Array, l: int, faint: float) -> tuple[Array, Array]:
    """Points (n, d) to zoom in on, the worst for each place on axis l; and twice their spacing."""
    r = _roughness(np.moveaxis(values, l, -1)).reshape(-1, len(axes[l]) - 4)
    row, column = _peaks(r, faint)
    order = np.argsort(-r[row, column], kind="stable")
    kept = order[np.sort(np.unique(column[order], return_index=True)[1])]
    lines = tensor_product([axis[:1] if m == l else axis for m, axis in enumerate(axes)])
    x = lines[row[kept]]
    x[:, l] = axes[l][column[kept] + 2]
    return x, np.full(len(x), 2 * (axes[l][1] - axes[l][0]))


def _along(f: Sampler, x: Array, l: int, offsets: Array) -> Array:
    """f at the points x (n, d) moved along axis l by offsets (n, k), as (n, k)."""
    moved = x[:, None] + offsets[..., None] * np.eye(x.shape[1])[l]
    return f(moved.reshape(-1, x.shape[1])).reshape(offsets.shape) if len(x) else offsets


def _zoom(
    f: Sampler, box: Array, l: int, size: float, x: Array, h: Array
) -> tuple[Array, Array, Array]:
    """Follow every peak until it ends. Returns its place (n, d), spacing and window of values.

    One that ends at once is noise, or is wide enough for a coarser grid to find.
    """
    steps, ends = np.arange(-REACH - 2, REACH + 3), list[tuple[Array, Array, Array]]()
    while len(x):
        values = _along(f, x, l, h[:, None] / 2 * steps)
        row, column = _peaks(_roughness(values), NOISE * size)
        goes_on = (np.abs(column - REACH) <= REACH / 2) & (h[row] > _finest(box)[l])
        row, column = row[goes_on], column[goes_on]
        ended = ~np.isin(np.arange(len(x)), row) & bool(ends)
        ends.append((x[ended], h[ended], values[ended]))
        x, h = x[row], h[row] / 2
        x[:, l] += h * (column - REACH)
        key = np.c_[np.delete(x, l, axis=1), h, np.round((x[:, l] - box[0, l]) / h + 0.25)]
        once = np.unique(key, axis=0, return_index=True)[1]
        once = once[:: len(once) // MOST_PEAKS + 1]
        x, h = x[once], h[once]
    x, h, values = map(np.concatenate, zip(*ends, strict=True))
    return x, h, values


def _finest(box: Array) -> Array:
    return FINEST * np.maximum(np.abs(box).max(axis=0), box[1] - box[0])


def _record(
    found: Findings, f: Sampler, box: Array, l: int, size: float, x: Array, h: Array, values: Array
) -> None:
    """Sort the ends of the zooms into jumps, kinks and narrow features."""
    lengths = box[1] - box[0]
    r = np.nan_to_num(_roughness(values)).max(axis=1) / size
    sharp = (h <= FLAT * lengths[l]) | (h <= _finest(box)[l]) | (r < FADED)
    inner = np.isfinite(values).all(axis=1)  # a singularity on the edge is no interface
    jump = (h <= _finest(box)[l]) & (r > FAINT) & inner
    x[jump, l] = _bisected(f, x[jump], l, 3 * h[jump])
    blur = np.maximum(4 * h, FLAT * lengths[l])
    flat = _on_a_plane(f, x, l, blur, ASIDE * lengths)
    found.curved += list(x[jump & ~flat])

    jumps = _distinct(x[jump & flat, l], h[jump & flat])
    kink = sharp & inner & flat & ~jump
    kinks = _distinct(x[kink, l], blur[kink], jumps)
    narrow = ~sharp & (WIDTH * h < NARROW * lengths[l])
    graded = _graded(x[narrow, l], WIDTH * h[narrow], box[:, l], jumps + kinks)
    found.scales[l] = np.min(WIDTH * h[~sharp & (r > FAINT)], initial=found.scales[l])
    hidden = narrow & (WIDTH * h < HIDDEN * lengths[l])

    def keep(planes: list[tuple[int, float]], places: list[float], most: int) -> bool:
        planes += [(l, place) for place in places if len(places) <= most]
        return len(places) <= most

    keep(found.kinks, kinks, MOST_PLANES)  # too many do no harm: the residual shows them anyway
    if not keep(found.jumps, jumps, MOST_JUMPS):
        found.crowded += list(x[jump][:1])
    if not keep(found.graded, graded, MOST_PLANES if hidden.any() else FEW_PLANES):
        found.crowded += list(x[hidden][:1])


def _bisected(f: Sampler, x: Array, l: int, reach: Array) -> Array:
    """The first float on axis l beyond the jump that is within `reach` of each point x (n, d)."""
    ends, line = x[:, [l]] + np.c_[-reach, reach], x * (np.arange(x.shape[1]) != l)
    sides = _along(f, line, l, ends)
    for _ in range(-int(np.log2(FINEST)) if len(x) else 0):
        middle = ends.mean(axis=1, keepdims=True)
        like = np.abs(_along(f, line, l, middle) - sides).argmin(axis=1)
        ends[np.arange(len(x)), like] = middle[:, 0]
    return ends[:, 1]


def _on_a_plane(f: Sampler, x: Array, l: int, h: Array, aside: Array) -> np.ndarray:
    """Is the roughness at x (n, d) still there, a little to one side along each other axis?"""

    def r(shift: Array | float) -> Array:
        return _roughness(_along(f, x + shift, l, h[:, None] * np.arange(-3, 4))).max(axis=1)

    least = r(0.0) / 4
    stays = [(r(shift) > least) | (r(-shift) > least) for shift in np.delete(np.diag(aside), l, 0)]
    return np.all([np.ones(len(x), dtype=bool), *stays], axis=0)


def _distinct(places: Array, gaps: Array, taken: list[float] | None = None) -> list[float]:
    """The places that are further than their gap from those taken, the smallest gaps first."""
    kept: list[float] = []
    for gap, place in sorted(zip(gaps.tolist(), places.tolist(), strict=True)):
        if len(kept) <= MOST_JUMPS and all(abs(place - c) > gap for c in kept + (taken or [])):
            kept.append(place)
    return kept


def _graded(centres: Array, widths: Array, ends: Array, taken: list[float]) -> list[float]:
    """Planes at centre ± width·GRADINGᵏ, so that each patch is about as long as it is far away."""
    away = (widths[:, None] * GRADING ** np.arange(20))[..., None] * [-1, 1]  # (n, k, 2)
    places = centres[:, None, None] + away
    wanted = (np.abs(away) < GRADED * np.ptp(ends)) & (ends[0] < places) & (places < ends[1])
    return _distinct(places[wanted], np.abs(away[wanted]) / 2, [*taken, *ends])
