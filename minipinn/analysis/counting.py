"""Find missing and surplus conditions by counting, before any solver runs.

A solver sees only the spurious solutions that its features can resolve. But a term c·∂ⁿu/∂xⁿ needs
n conditions along x as long as c does not vanish, and a Laplacian needs one on every edge. That
holds for each connected piece of the region.
"""

import itertools

import numpy as np
import sympy

from minipinn.analysis.components import Components
from minipinn.kernels import GRID_LIMIT, Array, tensor_product
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import coordinate, elsewhere_in, opened, terms_of
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

BARE_FACE, BARE_CURVE = 0.02, 0.2  # the shares of an edge that may lack a condition,
STRAY = 4  # besides this many points, as where two edges meet
NODES, SAMPLES = 9, 500  # coefficients are read on this grid; or at NODES × SAMPLES of its nodes
RANGE = 1e10  # one that is this many times its median is infinite, and this share of its peak, zero
ABSENT = -1000  # the order of a field that an equation lacks, so that the two are never paired


def missing_condition(equations: Equations) -> str:
    """A message if a condition is surely missing, and otherwise an empty string."""
    if equations.data or len(equations.formulas) != len(equations.fields):
        return ""
    region, orders, pieces = equations.region, _orders(equations), Components(equations)
    conditions = [r for r in equations.residuals if r.kind not in ("equation", "join")]
    levels = [*region.cuts, *(r.level for r in conditions if r.level is not None)]
    curved = {l for axes in map(region.axes_of, levels) if len(axes) > 1 for l in axes}
    for l, name in enumerate(region.names):
        if region.periodic[l] or l in curved:
            continue
        if (given := _along(l, conditions, pieces)).min() < orders[l]:
            return (
                f"The problem is under-determined: it is of order {orders[l]} in {name}, and has "
                f"{given.min()} condition(s) at a fixed {name}{pieces.name(int(given.argmin()))}. "
                "Add what is missing."
            )
    space = [orders[l] for l in region.space]
    is_like_laplacian = len(space) > 1 and min(space) >= 2
    return _bare_edge(equations, pieces) if is_like_laplacian else ""


def _bare_edge(equations: Equations, pieces: Components) -> str:
    for name, edge in _edges(equations):
        x = pieces.points(edge)
        for piece in range(pieces.count):
            on_piece = x[pieces.of(x) == piece]
            bare = on_piece[_holding(equations, on_piece) == 0]
            if len(bare) > (BARE_FACE if edge.at else BARE_CURVE) * len(on_piece) + STRAY:
                place = pieces.name(piece) or f" near {pieces.region.name(bare[len(bare) // 2])}"
                return f"The problem is under-determined: {name} needs a condition{place}."
    return ""


def surplus(equations: Equations) -> str:
    """What there is too much of, or an empty string. It is harmless if it agrees with the rest."""
    region, fields, pieces = equations.region, equations.fields, Components(equations)
    if len(equations.formulas) > len(fields):
        return f"there are {len(equations.formulas)} equations for {len(fields)} field(s)"
    conditions = [r for r in equations.residuals if r.kind in ("initial", "boundary")]
    whole = [r for r in conditions if len(r.at) <= 1 and r.part is None and not r.unless]
    for a, b in itertools.combinations(whole, 2):
        if a.level == b.level and (gap := a.formula - b.formula) != 0 and not terms_of(gap):
            return f"{a.text!r} and {b.text!r} give two values to one thing"
    orders = [sum(equations.order(field, l) for field in fields) for l in range(region.d)]
    for l, name in enumerate(region.names):
        given = _along(l, [r for r in whole if region.d == 1 or r.level is None], pieces)
        if given.max() > orders[l] + len(equations.guesses):
            return (
                f"the problem is of order {orders[l]} in {name}, and has {given.max()} conditions "
                f"at a fixed {name}{pieces.name(int(given.argmax()))}"
            )
    for name, edge in _edges(equations) if region.d > 1 else ():
        if (_holding(equations, pieces.points(edge)) > (max(orders) + 1) // 2).sum() > STRAY:
            return f"{name} has a condition too many"
    return ""


def floating(equations: Equations) -> tuple[str, str] | None:
    """A field to which any constant can be added on some piece, and the words for that piece."""
    pieces, shift = Components(equations), sympy.Dummy()
    for field in equations.fields:
        held = np.zeros(pieces.count, dtype=bool)
        for r in equations.residuals:
            formula = r.formula if r.divergence_form is None else r.divergence_form
            values = [t for t in terms_of(formula) if t.field == field and not any(t.orders)]
            # u(0) = u(1) does not feel a shift of the whole region, but may feel that of a piece.
            shifted = formula.xreplace({term: term + shift for term in values})
            integrands = sympy.Tuple(*map(opened, elsewhere_in(formula)))
            if any(t.field == field and not any(t.orders) for t in terms_of(integrands)):
                held[:] = True
            elif shifted.has(shift) or (values and pieces.count > 1):
                held[slice(None) if r.kind == "equation" else pieces.of(pieces.points(r))] = True
        if not held.all():
            return field, pieces.name(int(held.argmin()))
    return None


def _along(l: int, conditions: list[Residual], pieces: Components) -> np.ndarray:
    """The number of conditions at a fixed value of coordinate l, for each piece."""
    region, given = pieces.region, np.zeros(pieces.count, dtype=int)
    for r in conditions:
        if l in dict(r.at):
            given[np.unique(pieces.of(pieces.points(r))) if region.cuts else 0] += 1
        elif r.level is not None and l in region.axes_of(r.level):  # it may have several roots
            x = pieces.points(r)
            for piece in range(pieces.count):
                roots = np.sort(x[pieces.of(x) == piece, l])
                given[piece] += np.sum(np.diff(roots, prepend=-np.inf) > region.rounding[l])
    return given


def _orders(equations: Equations) -> list[int]:
    """The order of the equations along each axis, counting only coefficients that never vanish.

    For a system it is the degree of the determinant: the best pairing of equations with fields.
    At a singular point, as in u″ + u′/r at r = 0, smoothness can replace a condition, so then
    nothing is counted.
    """
    from scipy.optimize import linear_sum_assignment

    region, count = equations.region, len(equations.fields)
    axes = np.linspace(region.low, region.high, NODES).T
    if region.d > GRID_LIMIT:  # some of the grid's nodes
        x = np.random.default_rng(0).permuted(np.tile(axes, SAMPLES), axis=1).T
    else:
        x = tensor_product(list(axes))
    known = region.values(x) | {
        coordinate(n): np.float64(g or 1) for n, g in equations.constants.items()
    }
    table = np.full((region.d, count, count), ABSENT)  # by axis, equation and field
    for equation, formula in enumerate(equations.formulas):
        for term in sorted(terms_of(formula), key=lambda term: sum(term.orders)):
            slope = formula.diff(term)
            is_known = slope.free_symbols <= known.keys()
            values = evaluate(slope, known, len(x)) if is_known else np.zeros(1)
            sizes = np.abs(values)
            if not sizes.max() <= RANGE * (np.median(sizes) or sizes.max()) < np.inf:
                return [0] * region.d
            keeps_its_sign = (values * np.sign(values[0]) > sizes.max() / RANGE).all()
            entry = table[:, equation, equations.fields.index(term.field)]
            entry[:] = np.maximum(entry, 0)
            if np.count_nonzero(term.orders) == 1:
                entry[np.argmax(term.orders)] = keeps_its_sign * sum(term.orders)
    return [max(0, int(t[linear_sum_assignment(t, maximize=True)].sum())) for t in table]


def _edges(equations: Equations) -> list[tuple[str, Residual]]:
    """The edges that counting along an axis cannot judge, with their names."""
    region = equations.region
    edges = [
        (f"the edge of {text!r}", Residual("", "boundary", cut, level=cut))
        for text, cut in zip(region.cut_texts, region.cuts, strict=True)
        if not cut.has(coordinate("t"))
    ]
    for r in (r for r in equations.residuals if r.part is not None and len(r.at) == 1):
        (l, value), face = r.at[0], Residual("", "boundary", sympy.S.Zero, r.at)
        edges.append((f"part of the face {region.names[l]} = {value:g}", face))
    return edges


def _holding(equations: Equations, x: Array) -> np.ndarray:
    """The number of conditions on edges in space that hold at each of the points x (n, d)."""
    region, count = equations.region, np.zeros(len(x), dtype=int)
    for r in equations.residuals if len(x) else ():
        on_a_face = len(r.at) == 1 and r.at[0][0] in region.space
        if r.kind != "join" and (r.level is not None or on_a_face):
            count += r.covers(region, x)
    return count
