"""The pure functions that JAX compiles for a loss.

A Program holds only structure: the layers and the formulas. Every array is an argument. So equal
Programs share their compiled code, and neither new points nor a continued run compile again.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from minipinn.deep.causal import causal_weights
from minipinn.deep.jax_backend import waves
from minipinn.deep.jax_backend.residuals import Columns, Formulas, Requests
from minipinn.deep.model import Deep
from minipinn.optim.base import Shapes, pieces

KEPT_PROGRAMS = 16  # the compiled code of this many is kept


class Inputs(NamedTuple):
    """The arrays that the loss needs, other than θ. The lists have an entry for each group."""

    w: Any  # (m, d): the frequencies at the start, if the network has any
    box: Any  # (2, d): the box that a deep network scales to [−1, 1]
    domain: Any  # (2, d): the problem's box
    columns: list[Columns]
    lines: list[Any]  # those of each site, for a FourierNet on a grid
    rows: list[Any]  # the mini-batch, or None for all rows

    def chosen(self, group: int) -> tuple[Columns, Any]:
        """A group's columns and lines. Only the whole of a grid has lines to make use of."""
        if self.rows[group] is None:
            return self.columns[group], self.lines[group]
        return [column[self.rows[group]] for column in self.columns[group]], None


@dataclass(frozen=True)
class Layers:
    """A deep network, compared by its formula alone, not by its values or how they were drawn."""

    formula: Any
    model: Deep = field(compare=False)


@dataclass(frozen=True)
class Program:
    """`beta` holds the weight of each term, and then that of the network's penalty."""

    layers: Layers | None  # None for a FourierNet
    periodic: tuple[bool, ...]
    names: tuple[str, ...]  # of the arrays in θ. The unknown constants follow them.
    shapes: Shapes
    groups: tuple[Formulas, ...]
    terms: tuple[str, ...]
    causal: float  # the tolerance, or 0
    time: int | None  # the axis that it acts along

    def loss(self, theta: Any, beta: Any, inputs: Inputs) -> tuple[Any, Any]:
        """The loss; and again, followed by its terms."""
        parts, terms = pieces(theta, self.shapes), dict.fromkeys(self.terms, 0.0)
        loss = beta[-1] * (self._penalty(parts) ** 2).sum()
        for g, group in enumerate(self.groups):
            columns, lines = inputs.chosen(g)
            squares = (self._residuals(parts, group, inputs, columns, lines) ** 2).sum(axis=0)
            terms[group.term] += squares.mean()
            if self.causal and group.kind == "equation":
                first, last = inputs.domain[:, self.time]
                progress = (columns[0][:, self.time] - first) / (last - first)
                c = causal_weights(jnp, progress, squares, self.causal)
                squares = jax.lax.stop_gradient(c) * squares
            loss += beta[self.terms.index(group.term)] * squares.mean()
        return loss, jnp.array([loss, *terms.values()])

    def residuals(self, theta: Any, beta: Any, inputs: Inputs) -> Any:
        """r, weighted so that the loss is ‖r‖²: block by block, and then the penalty."""
        parts, rows = pieces(theta, self.shapes), []
        for g, group in enumerate(self.groups):
            r = self._residuals(parts, group, inputs, *inputs.chosen(g))
            rows.append(r.ravel() * jnp.sqrt(beta[self.terms.index(group.term)] / r.shape[1]))
        return jnp.concatenate([*rows, self._penalty(parts)])

    def by_block(self, theta: Any, inputs: Inputs) -> list[Any]:
        """The residuals of each block at all its points, before weighting."""
        parts, groups = (
            pieces(theta, self.shapes),
            zip(self.groups, inputs.columns, inputs.lines, strict=True),
        )
        return [
            r for group, *where in groups for r in self._residuals(parts, group, inputs, *where)
        ]

    def jacobian(self, theta: Any, beta: Any, inputs: Inputs) -> Any:
        """∂r/∂θ, for the r of `residuals`."""
        parts = pieces(theta, self.shapes)
        rows = [
            self._rows(parts, g, beta[self.terms.index(group.term)], inputs)
            for g, group in enumerate(self.groups)
        ]
        rows.append(jax.jacrev(self._penalty)(parts))
        by_part = zip(parts, zip(*rows, strict=True), strict=True)
        return jnp.hstack(
            [
                jnp.vstack([J.reshape(-1, p.size) for J in by_group])
                for p, by_group in by_part
                if p.size
            ]
        )

    def _rows(self, parts: list[Any], g: int, beta: Any, inputs: Inputs) -> list[Any]:
        """A group's rows of J by each array of θ, as (blocks, n, *its shape).

        This is backpropagation without the sum over the points. For a layer z = h·W, point i gets
        the outer products Σ_α h_α,i ⊗ ∂r_i/∂z_α,i of the inputs and the adjoints.
        """
        columns, _ = inputs.chosen(g)
        weight = jnp.sqrt(beta / len(columns[0]))

        def at_one_point(parts: list[Any], row: Columns) -> Any:
            row = [entry[None] for entry in row]
            return weight * self._residuals(parts, self.groups[g], inputs, row, None)[:, 0]

        return jax.vmap(jax.jacrev(at_one_point), (None, 0), out_axes=1)(parts, columns)

    def _residuals(
        self, parts: list[Any], group: Formulas, inputs: Inputs, columns: Columns, lines: Any
    ) -> Any:
        """r as (blocks, n), before weighting."""
        arrays = dict(zip(self.names, parts, strict=False))
        if inputs.w is not None:  # on a periodic axis, frequencies stay as they are, on the lattice
            arrays["w"] = jnp.where(np.array(self.periodic), inputs.w, arrays.get("w", inputs.w))

        def fields(x: Any, lines: Any, requests: Requests) -> list[Any]:
            if self.layers is None:
                return waves.values(arrays, x, lines, requests)
            model = replace(self.layers.model, box=inputs.box)
            return model.values(jnp, arrays, x, requests)

        return group(fields, parts[-1], columns, lines)

    def _penalty(self, parts: list[Any]) -> Any:
        """The network's own residual, as (1,); or (0,) if it has none."""
        arrays = dict(zip(self.names, parts, strict=False))
        penalty = self.layers.model.network._penalty(jnp, arrays) if self.layers else None
        return jnp.zeros(0) if penalty is None else penalty[None]


class Functions(NamedTuple):
    """The methods of a Program. Each is compiled at its first call."""

    gradient: Callable[..., Any]  # of `loss`, with its value
    residuals: Callable[..., Any]
    jacobian: Callable[..., Any]
    by_block: Callable[..., Any]


@functools.lru_cache(maxsize=KEPT_PROGRAMS)
def compile_once(program: Program) -> Functions:
    gradient = jax.value_and_grad(program.loss, has_aux=True)
    methods: list[Any] = [gradient, program.residuals, program.jacobian, program.by_block]
    return Functions(*map(jax.jit, methods))
