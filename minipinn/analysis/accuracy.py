"""How good a result is: its residual, which needs no exact solution, and its error, which does.

A residual is made relative by dividing it by the size that its terms would have if nothing
cancelled. For u_t = k·u_xx that is |u_t| + k|u_xx|, and for u(x=0) = 0 it is |u|, each measured
over the whole region. So the figure does not depend on units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minipinn.kernels import GRID_LIMIT, Array, Operators, Points
from minipinn.notation.functions import Values
from minipinn.notation.terms import opened, terms_of
from minipinn.problem.blocks.block import FormulaBlock, Model, inside
from minipinn.problem.blocks.collocation import Placer, on_grid
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual

TOLERANCE = 1e-8  # a relative residual below this counts as converged
CHECK_AXIS = {1: 4001, 2: 151, 3: 31, 4: 13}  # points an axis for checking, by dimension
CHECK_INSIDE, CHECK_CONDITION = 10_000, 1000  # scattered points for that, in more dimensions
SIZE_POINTS = 3000  # those of them on which the size of each field is measured

OFFSET = 1e-3  # a field's variation counts as at least this share of its size
BORROWED = 1e-2  # a field counts as at least this share of the size that would match the others
VANISHING = 1e-3  # where a residual's coefficients vanish, its scale is this share of the usual one
LEAST_SOURCE = 1e-3  # if no source is this share of its terms, residuals are scaled by the sources

Magnitudes = dict[tuple[str, tuple[int, ...]], float]  # of each derivative, by field and orders


def rms(values: Any) -> float:
    """Root mean square, safe from overflow."""
    largest = np.abs(values).max()
    if not 0 < largest < np.inf:
        return float(largest)
    return float(largest * np.sqrt(np.mean(np.square(values / largest))))


def unseen_axes(domain: Domain, n: int | None = None) -> list[Array]:
    """A fine uniform grid, shifted by an irrational part of a step to miss every training grid."""
    n = n or CHECK_AXIS[domain.d]
    return list(domain.low[:, None] + np.outer(domain.lengths, (np.arange(n) + 0.618034) / n))


def unseen(domain: Domain) -> Placer:
    """Points for checking: that grid, or in many dimensions scattered ones, the same each time."""
    if domain.d <= GRID_LIMIT:
        return on_grid(domain, unseen_axes(domain))

    def place(residual: Residual) -> Points:
        n = CHECK_INSIDE if residual.kind == "equation" else CHECK_CONDITION
        return scattered(domain, residual, n, np.random.default_rng([0, 4]))  # not a run's stream

    return place


def derivatives_of(equations: Equations, name: str) -> list[tuple[int, ...]]:
    """The orders of each derivative of a field that the problem uses, and of all lower ones."""
    terms = (term for r in equations.residuals for term in terms_of(opened(r.formula)))
    used = {(0,) * equations.region.d, *(term.orders for term in terms if term.field == name)}
    return sorted({lower for orders in used for lower in np.ndindex(*(k + 1 for k in orders))})


def highest_order(equations: Equations) -> int:
    """Of any derivative in the equations and conditions."""
    return max(sum(alpha) for name in equations.fields for alpha in derivatives_of(equations, name))


def field_sizes(magnitudes: Magnitudes) -> Array:
    return np.array([size for (_, orders), size in magnitudes.items() if not any(orders)])


def variations(magnitudes: Magnitudes, lengths: Array) -> Array:
    """How much each field varies over a box of these sides, but no more than its size."""
    changes: dict[str, list[float]] = {name: [] for name, _ in magnitudes}
    for (name, orders), size in magnitudes.items():
        if sum(orders) == 1:
            changes[name].append(size * float(lengths @ orders))
    return np.minimum(field_sizes(magnitudes), [max(c, default=np.inf) for c in changes.values()])


def by_term(block: FormulaBlock, magnitudes: Magnitudes) -> Values:
    return {term: magnitudes[term.field, term.orders] for term in block.outputs}


def measure(
    equations: Equations,
    blocks: Sequence[FormulaBlock],
    F: Sequence[Values],
    model: Model,
    within: Points,
    least: Array,
) -> Magnitudes:
    """The size of each derivative over the points `within`, and at least variation / length^order.

    F holds the inputs of the blocks, and `least` a lower limit for the size of each field.
    """
    lengths, derivatives = equations.region.lengths, {}
    for field, name in enumerate(equations.fields):
        orders = derivatives_of(equations, name)
        values = model.apply(field, Operators.derivatives(*orders), within)
        derivatives[name] = dict(zip(orders, values, strict=True))

    def at_least(least: Array) -> Magnitudes:
        sizes = {}
        for (name, by_orders), floor in zip(derivatives.items(), least, strict=True):
            u = by_orders[(0,) * len(lengths)]
            variation = max(rms(u - u.mean()), OFFSET * rms(u), floor)
            for orders, values in by_orders.items():
                sizes[name, orders] = max(rms(values), variation / float(np.prod(lengths**orders)))
        if equations.complex:  # each part counts as large as the larger
            for real, imaginary in zip(equations.fields[::2], equations.fields[1::2], strict=True):
                for orders in derivatives[real].keys() & derivatives[imaginary].keys():
                    larger = max(sizes[real, orders], sizes[imaginary, orders])
                    sizes[real, orders] = sizes[imaginary, orders] = larger
        return sizes

    if len(equations.fields) > 1:  # a field that is zero throughout must borrow a size
        least = np.maximum(least, BORROWED * _matching(equations, blocks, F, at_least(least)))
    return at_least(least)


def _matching(
    equations: Equations, blocks: Sequence[FormulaBlock], F: Sequence[Values], sizes: Magnitudes
) -> Array:
    """For each field, the least size at which its terms would match the others' in an equation.

    A term's size is |∂R/∂term|·|term|, and a field of size U has derivatives of U / length^order.
    """
    result, lengths = np.full(len(equations.fields), np.inf), equations.region.lengths
    for block, values in zip(blocks[: len(equations.formulas)], F, strict=False):
        # A coefficient may be large only where its field is small, as in exp(t)·u for u = exp(−t).
        # So its mean is weighted by the field's local size.
        local: dict[str, Any] = dict.fromkeys(equations.fields, np.finfo(float).tiny)
        for term in block.outputs:
            share = np.abs(values[term]) / sizes[term.field, term.orders]
            local[term.field] = np.fmax(local[term.field], share)
        slopes = {term: block.slopes[term](values) for term in block.outputs}
        means = {t: rms(s * (local[t.field] / rms(local[t.field]))) for t, s in slopes.items()}
        parts = {t: mean * sizes[t.field, t.orders] for t, mean in means.items()}
        for field, name in enumerate(equations.fields):
            others = sum(part for term, part in parts.items() if term.field != name)
            per_unit = sum(
                rms(s) / np.prod(lengths**t.orders) for t, s in slopes.items() if t.field == name
            )
            if per_unit > 0:
                result[field] = min(result[field], others / per_unit)
    return np.nan_to_num(result, posinf=0)


def scale(
    block: FormulaBlock, values: Values, sizes: Values, run: np.ndarray | None = None
) -> tuple[Array, Array]:
    """What a residual is divided by at each point (n,); and each run's source over its terms.

        terms = Σ |∂R/∂term|·size of the term        scale = terms·(1 + rms(source/terms))

    `run` (n,) labels the points that share that root mean square.
    """
    run = np.zeros(len(block.points), dtype=int) if run is None else run

    def mean(values: Array) -> Array:
        return np.bincount(run, values) / np.bincount(run)

    slopes = {term: block.slopes[term](values) for term in block.outputs}
    terms = np.zeros(len(run)) + sum(np.abs(slope) * sizes[term] for term, slope in slopes.items())
    terms += _other_terms(block, values)
    usual = mean(terms**0.25) ** 4  # it is not swayed by a few points where a coefficient is huge
    terms = np.maximum(terms, VANISHING * usual[run])
    source = _source(block, values, slopes)
    terms[terms == 0] = max(rms(source), terms.max()) or 1.0
    largest = np.abs(source / terms).max() or 1.0  # so that no square overflows
    sources = largest * np.sqrt(mean((source / terms / largest) ** 2))
    return terms * (1 + sources[run]), sources


def _other_terms(block: FormulaBlock, values: Values) -> Array | float:
    """The same sum over the integrals; and over what is inferred, where there is no field."""
    sizes: dict[Any, Any] = {
        i: np.abs(inner.total(np.abs(inner.block.value(inside(values, i))))) + np.abs(inner.offset)
        for i, inner in block.integrals.items()
    }
    if block.residual.x is not None:  # measurements count alike
        sizes = {name: rms(size) for name, size in sizes.items()}
    if not block.outputs:
        sizes |= {name: rms(values[name]) for name in block.constants}
    return sum(np.abs(block.slopes[name](values)) * size for name, size in sizes.items())


def _source(block: FormulaBlock, values: Values, slopes: Values) -> Array:
    """What is left of the linearised residual when the fields are zero."""
    if block.integrals or not block.outputs:
        at_zero = block.value({name: 0 * value for name, value in values.items()})
        return np.nan_to_num(at_zero, posinf=0, neginf=0)
    at = {**values, **dict.fromkeys(slopes, np.float64(0))} if block.linear else values
    return block.value(at) - sum(slope * at[term] for term, slope in slopes.items())


def source_scaling(sources: Sequence[Array]) -> float:
    """A factor for relative residuals, from each source over its terms, as `scale` gives them.

    In u″ + π²u = 1, a multiple 1e9 of sin πx ignores the source, and yet has a relative residual
    of about 1e-10. So the terms count as at most source / LEAST_SOURCE.
    """
    largest = max(float(each.max()) for each in sources)
    return max(1, LEAST_SOURCE / largest) if largest > 0 else 1.0


def relative_residuals(
    equations: Equations, blocks: Sequence[FormulaBlock], model: Model, constants: Array
) -> tuple[Magnitudes, Array]:
    """The magnitudes, and each block's relative residual: infinite if it is undefined."""
    F, x = [block.inputs(model, constants) for block in blocks], blocks[0].points.x
    within = Points(x[np.random.default_rng(0).choice(len(x), SIZE_POINTS)])
    sizes = measure(equations, blocks, F, model, within, np.zeros(len(equations.fields)))
    scales = [scale(b, values, by_term(b, sizes)) for b, values in zip(blocks, F, strict=True)]
    figures = [rms(b.value(v) / s) for b, v, (s, _) in zip(blocks, F, scales, strict=True)]
    factor = source_scaling([source for _, source in scales])
    return sizes, np.nan_to_num(factor * np.array(figures), nan=np.inf, posinf=np.inf)


class Error:
    """Call it on a model for the relative L² error against `exact`, over the fields that have one.

    Where the exact solution is zero, the error is the plain root mean square.
    """

    def __init__(self, problem: Problem, fields: Sequence[str]) -> None:
        domain = problem.equations.region
        self.points = unseen(domain)(problem.equations.everywhere)
        exact = problem.scope.by_real_field({name: problem.exact_formulas[name] for name in fields})
        self.fields = [problem.equations.fields.index(name) for name in exact]
        self.exact = np.array([domain.evaluate(f, self.points.x) for f in exact.values()])
        self.identity = Operators.derivatives((0,) * domain.d)

    def __call__(self, model: Model) -> float:
        values = np.concatenate([model.apply(f, self.identity, self.points) for f in self.fields])
        return rms(values - self.exact) / (rms(self.exact) or 1.0)
