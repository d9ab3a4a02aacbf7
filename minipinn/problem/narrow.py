"""Narrow features, which sample points may miss, found by reading the formulas.

A bump or a front of width ε has a slope of about 1/ε, however small the factor in front of it. So
take each function in the text, such as exp or tanh, alone, and search for its steepest point. The
search is branch and bound: halve the boxes where interval arithmetic allows more than was found.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.kernels import Array, tensor_product
from minipinn.notation.functions import AsReal, Floor, PythonFunction
from minipinn.notation.intervals import Interval, enclosure
from minipinn.notation.terms import Place, coordinate, elsewhere_in, terms_of, without_deltas
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations

STEEP = 30  # a function is narrow if its slope would cover its range in 1/STEEP of an axis
HALVINGS = 44  # down to rounding
MOST_BOXES = 2048  # at a time; the most promising are kept
FIRST_LOOK = 64  # random points, which show the least range that a function has
CROSSED = 0.1  # a line crosses a feature if it meets this share of the peak slope

SWITCHES = (sympy.Piecewise, sympy.Abs, sympy.sign, sympy.Heaviside, Floor, AsReal)


class Narrow(NamedTuple):
    signal: sympy.Expr  # large at the feature, and nowhere else
    peak: float  # about its largest value
    at: Place  # it matters only on this face
    coefficient: bool  # does it multiply a field, or is it only a source?
    text: str  # what the user typed, in which it lies


class Slope(NamedTuple):
    """The derivative of a narrow function along one axis."""

    function: sympy.Expr
    axis: int
    formula: sympy.Expr
    peak: float  # about its largest value; infinite at a singularity
    width: float  # the distance in which that slope would cover the function's range


def features(equations: Equations) -> list[Narrow]:
    """Those that the collocation points must show."""
    region, found = equations.region, {}
    formulas = [(r.formula, r.at, r.text) for r in equations.residuals]
    formulas += [(cut, (), text) for cut, text in zip(region.cuts, region.cut_texts, strict=True)]
    for formula, at, text in formulas:
        for holder, slope in surviving_slopes(formula, region, ()):
            if slope.peak < np.inf:  # a singularity has no width, and shows from afar
                multiplies = any(holder.diff(term).has(slope.function) for term in terms_of(holder))
                key = slope.formula, at, multiplies
                found[key] = Narrow(slope.formula, slope.peak, at, multiplies, text)
    return list(found.values())


def surviving_slopes(
    formula: sympy.Expr, region: Domain, integrated: tuple[int, ...]
) -> Iterator[tuple[sympy.Expr, Slope]]:
    """The steep slopes that integration does not smooth away, each with the formula it is in.

    An integral over x smooths a bump that every line along x crosses, even if the bump moves. It
    leaves a pulse in t as narrow as it was.
    """
    along = np.isin(np.arange(region.d), integrated)
    lines = np.where(along, region.box, _first_look(region)[:, None])  # (n, 2, d)
    for slope in steep_slopes(formula, region, set(range(region.d)) - set(integrated)):
        least = np.full(len(lines), CROSSED * slope.peak)
        if not integrated or (largest(slope.formula, region, lines, least)[0] < least).any():
            yield formula, slope
    for integral in elsewhere_in(formula):
        yield from surviving_slopes(integral.integrand, region, integrated + integral.axes)


def steep_slopes(
    formula: sympy.Basic, region: Domain, axes: Collection[int], steep: float = STEEP
) -> Iterator[Slope]:
    """For each function in `formula`, its slope along each of the axes on which it is narrow."""
    for function in _functions(formula, region):
        seen = np.ptp(np.nan_to_num(region.evaluate(function, _first_look(region))))
        for l in (l for l in region.axes_of(function) if l in axes):
            slope = without_deltas(function.diff(coordinate(region.names[l])))
            least = np.array([steep * seen / region.lengths[l]])
            (peak,), place = largest(slope, region, region.box[None], least)
            if least[0] < peak:
                height = max(seen, size(function, region, place)[0])
                yield Slope(function, l, slope, peak, height / peak if peak < np.inf else 0.0)


def _first_look(region: Domain) -> Array:
    return np.random.default_rng(0).uniform(region.low, region.high, (FIRST_LOOK, region.d))


def _functions(formula: sympy.Basic, region: Domain) -> Iterator[sympy.Expr]:
    """The smooth functions and powers in `formula` that depend on the coordinates alone."""
    x = set(map(coordinate, region.names))
    for part in sorted(formula.atoms(sympy.Function, sympy.Pow), key=sympy.default_sort_key):
        if part.free_symbols and part.free_symbols <= x and not isinstance(part, SWITCHES):
            low_power = part.is_Pow and part.exp.is_Integer and 0 < part.exp < STEEP
            if not low_power and not part.has(PythonFunction):
                yield part


def size(formula: sympy.Expr, region: Domain, x: Array) -> Array:
    """|formula| at the points x (…, d), and zero where it has no value."""
    values = np.abs(region.evaluate(formula, x.reshape(-1, region.d)))
    return np.where(np.isnan(values), 0.0, values).reshape(x.shape[:-1])


def bounds_on(formula: sympy.Expr, region: Domain, boxes: Array) -> Interval:
    """Bounds (n,) below and above `formula`, in each of the boxes (n, 2, d)."""
    sides = zip(map(coordinate, region.names), boxes.transpose(2, 1, 0), strict=True)
    with np.errstate(all="ignore"):
        ends = enclosure(formula)({x: Interval(*side) for x, side in sides})
    return Interval(*(np.broadcast_to(end, len(boxes)) for end in ends))


def largest(formula: sympy.Expr, region: Domain, boxes: Array, least: Array) -> tuple[Array, Array]:
    """`branch_and_bound` for the size of a formula in the coordinates."""

    def bound(boxes: Array) -> Array:
        low, high = bounds_on(formula, region, boxes)
        return np.nan_to_num(np.maximum(-low, high), nan=np.inf)

    axes = region.axes_of(formula)
    return branch_and_bound(lambda x: size(formula, region, x), bound, boxes, axes, least)


def branch_and_bound(
    f: Callable[[Array], Array],
    bound: Callable[[Array], Array],
    boxes: Array,
    axes: Sequence[int],
    least: Array,
) -> tuple[Array, Array]:
    """In each of the boxes (n, 2, d): at least half the largest f(x), and its place (n, d).

    `bound` gives an upper limit of f in each of some boxes, which are halved along `axes`. Values
    below `least` (n,) are not looked for. The result is infinite if the limit never comes down.
    """
    best, places, owners = np.zeros(len(boxes)), boxes.mean(axis=1), np.arange(len(boxes))
    d = boxes.shape[2]
    halved = np.isin(np.arange(d), axes)
    halved &= np.ptp(boxes, axis=1).any(axis=0)  # lines have no breadth to halve
    uppers = tensor_product([np.arange(1 + h) for h in halved]) > 0  # (children, d)
    for _ in range(HALVINGS):
        middles = boxes.mean(axis=1)
        values = f(middles)
        np.maximum.at(best, owners, values)
        places[owners[values == best[owners]]] = middles[values == best[owners]]

        bounds = bound(boxes)
        kept = np.flatnonzero(bounds > np.maximum(2 * best, least)[owners])
        kept = kept[np.argsort(-bounds[kept], kind="stable")[: MOST_BOXES // len(uppers)]]
        if not len(kept):
            return best, places

        (low, high), middles = boxes[kept, :, None].swapaxes(0, 1), middles[kept, None]
        children = np.where(uppers, middles, low), np.where(halved & ~uppers, middles, high)
        boxes = np.stack(children, axis=2).reshape(-1, 2, d)
        owners = np.repeat(owners[kept], len(uppers))
    best[owners] = np.inf
    return best, places
