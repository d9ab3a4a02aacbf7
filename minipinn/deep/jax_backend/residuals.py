"""The blocks of a problem, as functions that JAX can compile and differentiate."""

import operator
from collections.abc import Callable, Container, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from minipinn.checks import check_memory
from minipinn.kernels import Operators
from minipinn.notation.functions import Bound, Values, bind, operations
from minipinn.notation.terms import is_law
from minipinn.problem.blocks.block import FormulaBlock, Inner, NamedProbe

OPERATIONS = operations(jnp, jax.scipy.special)
SMALL_INTEGER = 100  # below it an exponent stays an int, so that u**2 is a product

Columns = list[Any]  # arrays with a row for each point
Keep = Callable[[sympy.Basic, Any], Bound]  # see `bind`
Requests = Sequence[tuple[int, Operators]]  # fields, each with the operators to apply to it
Fields = Callable[[Any, Any, Requests], list[Any]]  # (q, n) for each request, at x on its lines


class Formula:
    """One block's residual, with the place at which each of its inputs is found."""

    def __init__(self, block: FormulaBlock, sites: list[list[NamedProbe]], group: "Group") -> None:
        # For each inferred symbol: its entries of c, and for a function the column of its φ.
        self.constants = {
            name: (part, group.add(phi) if phi.ndim > 1 else None)
            for name, (part, phi) in block.constants.items()
        }
        self.integrals = {name: group.under(inner) for name, inner in block.integrals.items()}
        place = {probe: (s, k) for s, site in enumerate(sites) for k, probe in enumerate(site)}
        # For each derivative F: its site, its request at that site, and its operator.
        self.outputs = {
            name: (*place[probe], o)
            for probe in block.probes
            for o, name in enumerate(probe.outputs)
        }
        self.value = _bound(block.formula, block.known, group.keep)
        self.slopes = {
            name: _bound(f, block.known, group.keep) for name, f in block.partials.items()
        }
        self.key = block.formula, *self.integrals.values(), repr((self.constants, self.outputs))

    def __call__(self, F: list[list[Any]], fields: Fields, c: Any, columns: Columns) -> Any:
        """r as (n,)."""
        inputs = {
            name: c[part.start] if phi is None else columns[phi] @ c[part]
            for name, (part, phi) in self.constants.items()
        }
        for name, (integrand, first, last) in self.integrals.items():
            offset, weights, *under = columns[first:last]
            g = integrand(fields, c, [column.reshape(-1, *column.shape[2:]) for column in under])
            inputs[name] = offset + (weights * g.reshape(weights.shape)).sum(axis=1)
        inputs |= {name: F[site][k][o] for name, (site, k, o) in self.outputs.items()}
        names = list(inputs)

        @jax.custom_jvp
        def value(values: list[Any], columns: Columns) -> Any:
            given = dict(zip(names, values, strict=True)) | dict(enumerate(columns))
            return self.value(given) + jnp.zeros(len(columns[0]))

        @value.defjvp
        def with_change(arguments: Any, changes: Any) -> tuple[Any, Any]:
            """By SymPy's slopes. JAX's are NaN where an unused branch of `where` is undefined."""
            given = dict(zip(names, arguments[0], strict=True)) | dict(enumerate(arguments[1]))
            r, pairs = value(*arguments), zip(names, changes[0], strict=True)
            return r, sum((self.slopes[name](given) * by for name, by in pairs), jnp.zeros_like(r))

        return value(list(inputs.values()), list(columns))


class Formulas:
    """The residuals of a Group without its points. Equal ones can share compiled code."""

    def __init__(self, group: "Group", sites: list[list[NamedProbe]]) -> None:
        self.kind, self.term = group.kind, group.term
        self.each = [Formula(block, sites, group) for block in group.blocks]
        self.requests = [[(probe.field, probe.operators) for probe in site] for site in sites]
        operators = [
            [(field, ops.orders.tolist(), ops.weights.tolist()) for field, ops in site]
            for site in self.requests
        ]
        self.key = self.kind, self.term, repr(operators), *(formula.key for formula in self.each)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formulas) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __call__(self, fields: Fields, c: Any, columns: Columns, lines: Any = None) -> Any:
        """r as (blocks, n)."""
        F = [fields(columns[k], lines and lines[k], site) for k, site in enumerate(self.requests)]
        return jnp.stack([formula(F, fields, c, columns) for formula in self.each])


class Group:
    """Blocks of one term at the same points. They share their passes through the network.

    All that depends on the point is in `columns`: first the coordinates of each site (linked ends
    have two), and then the values of sources and coefficients, which NumPy computes once. So any
    choice of rows is a mini-batch, and other points need no other compiled code.
    """

    def __init__(self, blocks: Sequence[FormulaBlock], term: str = "") -> None:
        self.term = term
        self.blocks, self.kind, self.n = blocks, blocks[0].residual.kind, len(blocks[0].points)
        sites: dict[bytes, list[NamedProbe]] = {}
        for probe in (probe for block in blocks for probe in block.probes):
            sites.setdefault(probe.points.x.tobytes(), []).append(probe)
        points = [probes[0].points for probes in sites.values()]
        self.columns: Columns = [site.x for site in points] or [blocks[0].points.x]
        self.lines = [p.lines and (p.lines.centres, p.lines.offsets, p.lines.index) for p in points]
        self.formulas = Formulas(self, list(sites.values()))

    def add(self, column: Any) -> int:
        self.columns.append(column)
        return len(self.columns) - 1

    def under(self, inner: Inner) -> tuple[Formulas, int, int]:
        """An integrand, and the range of its columns: the offset, the weights, and then its own.

        Each row gets its own copy of the quadrature points (n, q, …), so rows stay independent.
        """
        weights, group = inner.rule.weights, Group([inner.block])
        line = inner.rule.spread.indices
        counts, steps = np.diff(weights.indptr)[line], np.arange(np.diff(weights.indptr).max())
        check_memory(50 * self.n * len(steps), "This integral in JAX", "Use fewer points")
        entry = np.minimum(weights.indptr[line, None] + steps, weights.nnz - 1)  # (n, q)
        first = self.add(inner.offset + np.zeros(self.n))
        self.add(weights.data[entry] * (steps < counts[:, None]) * inner.rule.spread.data[:, None])
        self.columns += [column[weights.indices[entry]] for column in group.columns]
        return group.formulas, first, len(self.columns)

    def keep(self, part: sympy.Basic, value: Any) -> Bound:
        """A known part that varies from point to point becomes a column."""
        if isinstance(part, ExprCondPair):  # one case of a `where`: a value, and a test
            pair = [*map(self.keep, part.args, value)]
            return lambda given: [function(given) for function in pair]
        value = np.asarray(value)
        if value.ndim == 0:
            number = int(value) if part.is_Integer and abs(value) < SMALL_INTEGER else value.item()
            return lambda _: number
        return operator.itemgetter(self.add(value))


def grouped(blocks: Sequence[FormulaBlock], lines: Container[str]) -> list[Group]:
    groups: dict[tuple[str, bytes], list[FormulaBlock]] = {}
    for block in blocks:
        groups.setdefault((block.residual.term(lines), block.points.x.tobytes()), []).append(block)
    return [Group(members, term) for (term, _), members in groups.items()]


def _bound(formula: sympy.Basic, known: Values, keep: Keep) -> Bound:
    """`formula` as a function of the unknowns by symbol, and of the columns by index."""
    if any(is_law(f) and f.free_symbols - known.keys() for f in formula.atoms(sympy.Function)):
        raise ValueError(
            "JAX cannot apply a Python function, a table or an unknown function to a field. Write "
            'it as a formula, or use a FourierNet with backend="c".'
        )
    try:
        return bind(formula, known, OPERATIONS, keep)
    except KeyError as missing:
        raise ValueError(
            f"JAX cannot apply {missing.args[0].__name__} to a field or an unknown constant. "
            'Use a FourierNet with backend="c".'
        ) from None
