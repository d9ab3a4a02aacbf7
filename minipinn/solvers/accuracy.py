"""How good a result is: its residual, which needs no exact solution, and its error, which does.

A residual is made relative by dividing it by the size that its terms would have if nothing
cancelled. For u_t = k·u_xx that is |u_t| + k|u_xx|, and for u(x=0) = 0 it is |u|, each measured
over the whole region. So the figure does not depend on units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minipinn.kernels import Array, Operators, Points
from minipinn.problem.collocation import Block, Model
from minipinn.problem.domain import Domain
from minipinn.problem.functions import Values
from minipinn.problem.problem import Problem
from minipinn.problem.terms import Term

TOLERANCE = 1e-8  # a relative residual below this counts as converged
CHECK_AXIS = {1: 4001, 2: 151, 3: 31, 4: 13}  # points an axis for checking, by dimension

Sizes = dict[Term, float]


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


def term_sizes(blocks: Sequence[Block], model: Model, lengths: Array) -> Sizes:
    """The size of each derivative over the region: at least that of its field / length^order."""
    inside = blocks[0].points
    sizes = {}
    for field in {probe.field for block in blocks for probe in block.probes}:
        terms = [
            t for b in blocks for probe in b.probes if probe.field == field for t in probe.outputs
        ]
        orders = sorted({(0,) * len(lengths), *(term.orders for term in terms)})
        F = model.apply(field, Operators.derivatives(*orders), inside)
        measured = dict(zip(orders, map(rms, F), strict=True))
        for term in terms:
            sizes[term] = max(measured[term.orders], rms(F[0]) / np.prod(lengths**term.orders))
    return sizes


def scale(block: Block, values: Values, sizes: Sizes) -> Array:
    """At each point, Σ |∂R/∂term| · size of the term, widened to cover the source."""
    slopes = {term: block.slopes[term](values) for probe in block.probes for term in probe.outputs}
    source = block.value(values) - sum(slope * values[term] for term, slope in slopes.items())
    parts = np.zeros(len(block.points)) + sum(np.abs(s) * sizes[term] for term, s in slopes.items())
    parts = np.maximum(parts, 1e-3 * np.mean(np.sort(parts)[: 1 + 9 * len(parts) // 10]))
    if not parts.all():
        return np.full(len(parts), max(rms(source), parts.max()) or 1.0)
    return parts * (1 + rms(source / parts))


def relative_residuals(
    blocks: Sequence[Block], model: Model, constants: Array, sizes: Sizes
) -> Array:
    """One figure for each block; infinite where the residual is not defined."""
    figures = []
    with np.errstate(all="ignore"):
        for block in blocks:
            values = block.inputs(model, constants)
            figures.append(rms(block.value(values) / scale(block, values, sizes)))
    return np.nan_to_num(figures, nan=np.inf, posinf=np.inf)


class Error:
    """Call it on a model for the relative L² error against `exact`, over the fields that have one.

    Where the exact solution is zero, the error is the plain root mean square.
    """

    def __init__(self, problem: Problem, fields: Sequence[str]) -> None:
        domain = problem._region
        self.points: Points = domain.grid(unseen_axes(domain))
        self.fields = [problem.fields.index(name) for name in fields]
        self.exact = np.array(
            [domain.evaluate(problem._exact[name], self.points.x) for name in fields]
        )
        self.identity = Operators.derivatives((0,) * domain.d)

    def __call__(self, model: Model) -> float:
        values = np.concatenate([model.apply(f, self.identity, self.points) for f in self.fields])
        return rms(values - self.exact) / (rms(self.exact) or 1.0)
