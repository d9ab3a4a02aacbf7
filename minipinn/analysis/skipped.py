"""Narrow functions of an unknown, such as exp(-((u - 0.4)/1e-4)^2), that a quadrature stepped over.

Where they lie is known only after the fit. Between two neighbouring points of a rule, each
coordinate and each field stays about between its two values. If interval arithmetic then allows a
function much more than all the points saw, search that segment for a point that confirms it.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import sympy

from minipinn.kernels import Array, Points
from minipinn.notation.functions import PythonFunction, Values, evaluate
from minipinn.notation.intervals import Interval, enclosure
from minipinn.notation.terms import Elsewhere, Integrated, UnknownFunction, coordinate
from minipinn.problem.blocks.block import FormulaBlock, Model
from minipinn.problem.blocks.subdivision import SHOWN
from minipinn.problem.equations import Equations
from minipinn.problem.narrow import branch_and_bound
from minipinn.problem.residual import Residual

FLAT = 1e-6  # a function that varies by a smaller share of its size is constant but for rounding
PERSISTS = 0.75  # of its bounds, as a peak's segment is halved. Loose ones, as of u − x, halve too.


def gaps(
    integral: Integrated, x: Array, model: Model, constants: Array | None, equations: Equations
) -> Iterator[tuple[int, Array]]:
    """Each axis on which the points x (n, d) of a rule missed something, and between which pairs.

    The pairs are (m, 2, d). Without `constants`, functions of what is inferred are left out.
    """
    for function in _functions_of_unknowns(integral.integrand, equations):
        if not len(x) or (constants is None and function.has(*map(coordinate, equations.guesses))):
            continue
        c = np.zeros(0) if constants is None else constants
        inputs = functools.partial(_inputs, function, model, c, equations)
        for l in integral.axes:
            with np.errstate(all="ignore"):
                missed = _missed(function, inputs, x, l)
            if len(missed):
                yield l, missed


def _inputs(
    function: sympy.Expr, model: Model, constants: Array, equations: Equations, x: Array
) -> Values:
    """Each symbol of `function` at the points x (n, d), as (n,)."""
    block = FormulaBlock(Residual("", "", function), Points(x), equations)
    values = block.known | block.inputs(model, constants)
    return {symbol: np.broadcast_to(values[symbol], len(x)) for symbol in function.free_symbols}


def _missed(function: sympy.Expr, inputs: Callable[[Array], Values], x: Array, axis: int) -> Array:
    """The pairs (m, 2, d) of neighbours in x between which `function` leaves its range by far."""
    values, pairs = inputs(x), _neighbours(x, axis)
    seen = evaluate(function, values, len(x))
    margin = max(np.ptp(seen), FLAT * np.abs(seen).max()) / SHOWN

    def deviation(x: Array) -> Array:
        return np.nan_to_num(np.abs(evaluate(function, inputs(x), len(x)) - seen.mean()))

    def spread(values: Values, pairs: np.ndarray) -> Array:
        between = {symbol: Interval(*np.sort(v[pairs]).T) for symbol, v in values.items()}
        low, high = enclosure(function)(between)
        return np.nan_to_num(high - low, posinf=0)  # a singularity shows from afar

    def persisting(segments: Array) -> Array:
        ends = inputs(np.concatenate([segments[:, 0], segments.mean(axis=1), segments[:, 1]]))
        rows = np.arange(3 * len(segments)).reshape(3, -1).T
        whole, *halves = (spread(ends, rows[:, pair]) for pair in ([0, 2], [0, 1], [1, 2]))
        return whole * (np.maximum(*halves) > PERSISTS * whole)

    if not len(suspects := x[pairs[spread(values, pairs) > margin]]):
        return suspects
    least = np.full(len(suspects), margin)
    _, places = branch_and_bound(deviation, persisting, suspects, [axis], least)
    return suspects[deviation(places) > margin]


def _functions_of_unknowns(integrand: sympy.Expr, equations: Equations) -> Iterator[sympy.Expr]:
    """Those that could be narrow: all but polynomials, and what has no interval arithmetic."""
    x = set(map(coordinate, equations.region.names))
    kinds = sympy.Function, sympy.Pow, sympy.Max, sympy.Min
    for part in sorted(integrand.atoms(*kinds), key=sympy.default_sort_key):
        is_polynomial = part.is_Pow and part.exp.is_Integer and part.exp > 0
        is_opaque = part.has(PythonFunction, UnknownFunction, Elsewhere)
        if part.free_symbols - x and not is_polynomial and not is_opaque:
            yield part


def _neighbours(x: Array, axis: int) -> np.ndarray:
    """The rows (m, 2) of the points x (n, d) that follow each other on a line along the axis."""
    others = np.delete(x, axis, axis=1)
    order = np.lexsort([x[:, axis], *others.T])
    pairs = np.stack([order[:-1], order[1:]], axis=1)
    return pairs[(others[pairs[:, 0]] == others[pairs[:, 1]]).all(axis=1)]
