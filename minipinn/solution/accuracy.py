"""How good a result is: its residual, which needs no exact solution, and its error, which does.

A residual is made relative by dividing it by the size that its terms would have if nothing
cancelled. For u_t = k·u_xx that is |u_t| + k|u_xx|, and for u(x=0) = 0 it is |u|, each measured
over the whole region. So the figure does not depend on units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import Values
from minipinn.notation.terms import terms_of
from minipinn.problem.collocation import Block, Model
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem

TOLERANCE = 1e-8  # a relative residual below this counts as converged
CHECK_AXIS = {1: 4001, 2: 151, 3: 31, 4: 13}  # points an axis for checking, by dimension

Sizes = dict[tuple[str, tuple[int, ...]], float]  # by field and orders


def rms(values: Any) -> float:
    """Root mean square, safe from overflow."""
    largest = np.abs(values).max()
    if not 0 < largest < np.inf:
        return float(largest)
    return float(largest * np.sqrt(np.mean(np.square(values / largest))))


def unseen_axes(domain: Domain) -> list[Array]:
    """A fine uniform grid, shifted by an irrational part of a step to miss every training grid."""
    n = CHECK_AXIS[domain.d]
    return list(domain.low[:, None] + np.outer(domain.lengths, (np.arange(n) + 0.618034) / n))


def term_sizes(
    problem: Problem, inside: Points, model: Model, lengths: Array, least: Array
) -> Sizes:
    """The size of each derivative over the points `inside`, and at least variation / length^order.

    `least` holds a lower limit for the size of each field.
    """
    sizes = {}
    for field, name in enumerate(problem.fields):
        orders = derivatives_of(problem, name)
        F = model.apply(field, Operators.derivatives(*orders), inside)
        variation = max(rms(F[0] - F[0].mean()), 1e-3 * rms(F[0]), least[field])
        sizes[name, orders[0]] = max(rms(F[0]), least[field])
        for order, values in zip(orders[1:], F[1:], strict=True):
            sizes[name, order] = max(rms(values), variation / float(np.prod(lengths**order)))
    return sizes


def derivatives_of(problem: Problem, name: str) -> list[tuple[int, ...]]:
    """The orders of each derivative of a field that the problem uses, and of all lower ones."""
    used = {
        t.orders
        for r in problem.equations.residuals
        for t in terms_of(r.formula)
        if t.field == name
    }
    return sorted({lower for orders in used for lower in np.ndindex(*(k + 1 for k in orders))})


def coupled_sizes(
    problem: Problem,
    blocks: Sequence[Block],
    model: Model,
    constants: Array,
    sizes: Sizes,
    lengths: Array,
) -> Array:
    """For each field, the size at which it would match the other fields in all of its equations.

    A field that is zero throughout has no size of its own, and borrows a part of this one.
    """
    result = np.full(len(problem.fields), np.inf)
    for block in blocks[: len(problem.equations.formulas)]:
        values = block.inputs(model, constants)
        slopes = {term: rms(block.slopes[term](values)) for term in block.outputs}
        for field, name in enumerate(problem.fields):
            others = sum(s * sizes[t.field, t.orders] for t, s in slopes.items() if t.field != name)
            per_unit = sum(
                s / np.prod(lengths**t.orders) for t, s in slopes.items() if t.field == name
            )
            if per_unit > 0:
                result[field] = min(result[field], others / per_unit)
    return np.nan_to_num(result, posinf=0)


def measure(
    problem: Problem,
    blocks: Sequence[Block],
    model: Model,
    constants: Array,
    lengths: Array,
    least: Array | float = 0.0,
) -> tuple[Sizes, Array]:
    """The sizes of the terms, and each block's relative residual: infinite if it is undefined."""
    x = blocks[0].points.x
    inside = Points(x[np.random.default_rng(0).choice(len(x), 3000)])
    least = least + np.zeros(len(problem.fields))
    sizes = term_sizes(problem, inside, model, lengths, least)
    if len(problem.fields) > 1:
        borrowed = 1e-2 * coupled_sizes(problem, blocks, model, constants, sizes, lengths)
        sizes = term_sizes(problem, inside, model, lengths, np.maximum(least, borrowed))

    figures, forcing = [], 0.0
    for block in blocks:
        values = block.inputs(model, constants)
        parts, source = scale(block, values, sizes)
        figures.append(rms(block.value(values) / parts) / (1 + source))
        forcing = max(forcing, source)
    # Terms that dwarf every source would hide a failure to match the sources.
    dwarfing = 1.0 if np.any(least) or forcing == 0 else max(1, 1e-3 / forcing)
    return sizes, np.nan_to_num(dwarfing * np.array(figures), nan=np.inf, posinf=np.inf)


def scale(block: Block, values: Values, sizes: Sizes) -> tuple[Array, float]:
    """Σ |∂R/∂term| · size of the term, at each point; and the size of the source beside that."""
    slopes = {term: block.slopes[term](values) for term in block.outputs}
    parts = np.zeros(len(block.points)) + sum(
        np.abs(s) * sizes[t.field, t.orders] for t, s in slopes.items()
    )
    parts = np.maximum(parts, 1e-3 * np.mean(np.sort(parts)[: 1 + 9 * len(parts) // 10]))
    # The source is what is left of the linearised residual when the fields are zero.
    at = {**values, **dict.fromkeys(slopes, np.float64(0))} if block.linear else values
    source = block.value(at) - sum(slope * at[term] for term, slope in slopes.items())
    if not parts.all():
        parts[:] = max(rms(source), parts.max()) or 1.0
    return parts, rms(source / parts)


class Error:
    """Call it on a model for the relative L² error against `exact`, over the fields that have one.

    Where the exact solution is zero, the error is the plain root mean square.
    """

    def __init__(self, problem: Problem, fields: Sequence[str]) -> None:
        domain = problem.equations.region
        self.points: Points = domain.grid(unseen_axes(domain))
        self.fields = [problem.fields.index(name) for name in fields]
        self.exact = np.array(
            [domain.evaluate(problem.exact_formulas[name], self.points.x) for name in fields]
        )
        self.identity = Operators.derivatives((0,) * domain.d)

    def __call__(self, model: Model) -> float:
        values = np.concatenate([model.apply(f, self.identity, self.points) for f in self.fields])
        return rms(values - self.exact) / (rms(self.exact) or 1.0)
