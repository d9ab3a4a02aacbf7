"""The blocks of problem/collocation.py, as functions that JAX can compile and differentiate."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

from minipinn.kernels import Operators, Points
from minipinn.kernels.points import Lines
from minipinn.notation.functions import Bound, Values, bind, operations
from minipinn.problem.collocation import Block, Probe

OPERATIONS = operations(jnp, jax.scipy.special)
SMALL_INTEGER = 100  # below it an exponent stays an int, so that u**2 is a product

Columns = list[Any]  # arrays with a row for each point
Fields = Callable[[Any, Lines | None, Sequence[tuple[int, Operators]]], list[Any]]


class Group:
    """Blocks of one kind at the same points. They share their passes through the network.

    All that depends on the point is in `columns`: first the coordinates, and then the values of
    sources and coefficients, which NumPy computes once. So any choice of rows is a mini-batch.
    """

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks, self.kind = blocks, blocks[0].residual.kind
        sites: dict[bytes, tuple[Points, list[Probe]]] = {}  # linked ends have two
        for probe in (probe for block in blocks for probe in block.probes):
            sites.setdefault(probe.points.x.tobytes(), (probe.points, []))[1].append(probe)
        self.sites = list(sites.values())
        self.columns: Columns = [points.x for points, _ in self.sites]
        self.formulas = [
            (
                self._bind(block.formula, block.known),
                {name: self._bind(slope, block.known) for name, slope in block.partials.items()},
            )
            for block in blocks
        ]

    def residuals(self, fields: Fields, constants: Any, columns: Columns, whole: bool) -> Any:
        """r as (blocks, n). Only the `whole` of a grid has lines to make use of."""
        found: dict[int, Any] = {}
        for (points, probes), x in zip(self.sites, columns, strict=False):
            requests = [(probe.field, probe.operators) for probe in probes]
            results = fields(x, points.lines if whole else None, requests)
            found |= dict(zip(map(id, probes), results, strict=True))

        rows = []
        for block, (value, slopes) in zip(self.blocks, self.formulas, strict=True):
            inputs = dict(zip(block.constants, constants, strict=True))
            for probe in block.probes:
                inputs |= dict(zip(probe.outputs, found[id(probe)], strict=True))
            # The sum is zero, but gives r the slopes that SymPy found. JAX's own would be NaN
            # wherever a branch of `where` that is not taken is undefined.
            held = {name: jax.lax.stop_gradient(F) for name, F in inputs.items()}
            given = {**held, **dict(enumerate(columns))}
            change = sum(slopes[name](given) * (inputs[name] - held[name]) for name in held)
            rows.append(value(given) + change)
        return jnp.stack(rows)

    def _bind(self, formula: sympy.Basic, known: Values) -> Bound:
        """`formula` as a function of the unknowns by symbol, and of the columns by index."""
        try:
            return bind(formula, known, OPERATIONS, self._keep)
        except KeyError as missing:
            raise ValueError(
                f"JAX cannot apply {missing.args[0].__name__} to a field or an unknown constant. "
                'Use a FourierNet with backend="c".'
            ) from None

    def _keep(self, part: sympy.Basic, value: Any) -> Bound:
        """A known part that varies from point to point becomes a column."""
        if isinstance(part, ExprCondPair):  # one case of a `where`: a value, and a test
            pair = [*map(self._keep, part.args, value)]
            return lambda given: [function(given) for function in pair]
        value = np.asarray(value)
        if value.ndim == 0:
            number = int(value) if part.is_Integer and abs(value) < SMALL_INTEGER else value.item()
            return lambda _: number
        self.columns.append(value)
        return operator.itemgetter(len(self.columns) - 1)


def grouped(blocks: Sequence[Block]) -> list[Group]:
    groups: dict[tuple[str, bytes], list[Block]] = {}
    for block in blocks:
        groups.setdefault((block.residual.kind, block.points.x.tobytes()), []).append(block)
    return [Group(members) for members in groups.values()]
