"""The loss of core/ for a typed problem. Its unknown constants c follow the network in θ."""

import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from minipinn.core.block import Block, Pullback, Values
from minipinn.core.loss import Iterate, Loss, Weights
from minipinn.core.network import Layout, Series
from minipinn.kernels import Array
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.training.jacobian import linearised


class FourierLoss:
    """Call it on θ. It has what optim/base.py asks of a TrainedLoss."""

    deep = False

    def __init__(
        self, blocks: Sequence[FormulaBlock], layout: Layout, lines: Container[str] = ()
    ) -> None:
        self.blocks, self.layout, self.lines = blocks, layout, lines
        self.kernels, self.frozen = layout.first.kernels, layout.frozen
        self.weights: Weights = {block.residual.term(lines): 1.0 for block in blocks}
        (fields, m), constants = layout.first.a.shape, blocks[0].unknown_constants
        self.size = len(layout.pack(layout.first))  # of the network's part of θ
        self.linear = self.frozen and not constants and all(block.linear for block in blocks)
        frequencies = () if self.frozen else (layout.first.w.shape,)
        self.shapes = ((2 * fields, m), *frequencies, (constants,))

    def __call__(self, theta: Array, weights: Weights | None = None) -> Iterate:
        network, c = np.split(theta, [self.size])
        by_c = np.zeros(len(c))
        blocks = [core_block(b, b.residual.term(self.lines), c, by_c) for b in self.blocks]
        found = Loss(blocks, self.layout)(network, weights or self.weights)
        return found._replace(theta=theta, gradient=np.concatenate([found.gradient, by_c]))

    def pack(self, series: Series, constants: Array) -> Array:
        return np.concatenate([self.layout.pack(series), constants])

    def unpack(self, theta: Array) -> tuple[Series, Array]:
        return self.layout.unpack(theta[: self.size]), theta[self.size :]

    def move(self, blocks: Sequence[FormulaBlock]) -> None:
        """Take these blocks as the loss's own: the same residuals, at other points."""
        self.blocks = blocks

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        return functools.partial(function, np, *fixed)

    def when(self, condition: bool, function: Callable[[Any], Any], value: Any) -> Any:
        return function(value) if condition else value

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """r and J = ∂r/∂θ, weighted so that the loss is ‖r‖²."""
        beta = [self.weights[block.residual.term(self.lines)] for block in self.blocks]
        return linearised(self.blocks, beta, self.layout, *self.unpack(theta))

    def by_block(self, theta: Array) -> list[Array]:
        """The residuals of each block, before weighting."""
        return [block.value(block.inputs(*self.unpack(theta))) for block in self.blocks]


def core_block(block: FormulaBlock, term: str, c: Array, by_c: Array) -> Block:
    """`block` at the constants c, as core/ takes it. Its pullback also adds ∂L/∂c to `by_c`."""
    probes = block.all_probes

    def residual(values: Values) -> tuple[Array, Pullback]:
        inputs = block.gather(dict(zip(probes, values, strict=True)).__getitem__, c)

        def pullback(by_r: Array) -> Values:
            slopes = block.linearised(inputs, by_r)
            if len(c):
                by_c[:] += block.by_constants(slopes, len(c)).sum(axis=0)
            # Under an integral, the adjoint of the sum hands each point its weight.
            return [
                G * (sums.to_rows.sum(axis=0) @ sums.weights) if sums else G
                for _, G, sums in block.by_probes(slopes)
            ]

        return block.value(inputs), pullback

    return Block(term, probes, residual)
