"""Narrow features, which sample points may miss, found by reading the formulas.

A bump or a front of width ε has a slope of about 1/ε, however small the factor in front of it. So
take each function in the text, such as exp or tanh, alone, and search for its steepest point. The
search is branch and bound: halve the boxes where interval arithmetic allows more than was found.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.kernels import Array, tensor_product
from minipinn.notation.functions import AsReal, Floor, PythonFunction
from minipinn.notation.intervals import Interval, enclosure
from minipinn.notation.terms import Place, coordinate, terms_of, without_deltas
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations

STEEP = 30  # a function is narrow if its slope would cover its range in 1/STEEP of an axis
HALVINGS = 44  # down to rounding
MOST_BOXES = 2048  # at a time; the most promising are kept
FIRST_LOOK = 64  # random points, which show the least range that a function has

SWITCHES = (sympy.Piecewise, sympy.Abs, sympy.sign, sympy.Heaviside, Floor, AsReal)


class Narrow(NamedTuple):
    signal: sympy.Expr  # large at the feature, and nowhere else
    peak: float  # about its largest value
    at: Place  # it matters only on this face
    coefficient: bool  # does it multiply a field, or is it only a source?
    text: str  # what the user typed, in which it lies


def features(equations: Equations) -> list[Narrow]:
    region, found = equations.region, {}
    x = np.random.default_rng(0).uniform(region.low, region.high, (FIRST_LOOK, region.d))
    formulas = [(r.formula, r.at, r.text) for r in equations.residuals]
    formulas += [(cut, (), text) for cut, text in zip(region.cuts, region.cut_texts, strict=True)]
    for formula, at, text in formulas:
        for part in _functions(formula, region):
            seen = np.ptp(np.nan_to_num(region.evaluate(part, x)))
            for l in region.axes_of(part):
                slope = without_deltas(part.diff(coordinate(region.names[l])))
                least = np.array([STEEP * seen / region.lengths[l]])
                (peak,), _ = largest(slope, region, region.box[None], least)
                if least[0] < peak < np.inf:  # a singularity has no width, and shows from afar
                    multiplies = any(formula.diff(term).has(part) for term in terms_of(formula))
                    found[slope, at, multiplies] = Narrow(slope, peak, at, multiplies, text)
    return list(found.values())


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


def largest(formula: sympy.Expr, region: Domain, boxes: Array, least: Array) -> tuple[Array, Array]:
    """In each of the boxes (n, 2, d): at least half the largest |formula|, and its place (n, d).

    Values below `least` (n,) are not looked for. The result is infinite if there is no bound.
    """
    best, places, owners = np.zeros(len(boxes)), boxes.mean(axis=1), np.arange(len(boxes))
    halved = np.isin(np.arange(region.d), region.axes_of(formula))
    uppers = tensor_product([np.arange(1 + h) for h in halved]) > 0  # (children, d)
    for _ in range(HALVINGS):
        middles = boxes.mean(axis=1)
        values = size(formula, region, middles)
        np.maximum.at(best, owners, values)
        places[owners[values == best[owners]]] = middles[values == best[owners]]

        sides = zip(map(coordinate, region.names), boxes.transpose(2, 1, 0), strict=True)
        with np.errstate(all="ignore"):
            low, high = enclosure(formula)({x: Interval(*side) for x, side in sides})
        bounds = np.nan_to_num(np.maximum(-low, high) + 0 * middles[:, 0], nan=np.inf)
        kept = np.flatnonzero(bounds > np.maximum(2 * best, least)[owners])
        kept = kept[np.argsort(-bounds[kept], kind="stable")[: MOST_BOXES // len(uppers)]]
        if not len(kept):
            return best, places

        (low, high), middles = boxes[kept, :, None].swapaxes(0, 1), middles[kept, None]
        children = np.where(uppers, middles, low), np.where(halved & ~uppers, middles, high)
        boxes = np.stack(children, axis=2).reshape(-1, 2, region.d)
        owners = np.repeat(owners[kept], len(uppers))
    best[owners] = np.inf
    return best, places
