"""The PINN loss in JAX, for any network. It offers what training/loss.py does, and more weights:

    L = Σ_groups β_kind · Σ_blocks mean_i (c_i r_i²) + the network's penalty

c_i is 1, unless the weighting is causal. θ is one flat vector: the network's arrays in turn, and
then the unknown constants. It stays on the device for as long as the optimiser leaves it there.
This file holds what changes in a run: the weights and the points. program.py has the formulas.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, Protocol

import jax
import numpy as np

from minipinn.checks import check_memory
from minipinn.core.loss import Iterate, Weights
from minipinn.core.network import Series
from minipinn.core.optimisers import State
from minipinn.deep.jax_backend.flat import Flat
from minipinn.deep.jax_backend.loop import compile_loop
from minipinn.deep.jax_backend.program import Inputs, Layers, Program, compile_once
from minipinn.deep.jax_backend.residuals import grouped
from minipinn.deep.model import Arrays, Deep
from minipinn.kernels import Array
from minipinn.optim.base import Stride
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.domain import Domain

TRACE_POINTS = 128  # the tangent kernel's diagonal is averaged over this many points of a group


class LossOptions(Protocol):
    """Which points count, and how much. It is what the loss reads of `train`'s Techniques."""

    @property
    def causal(self) -> float:
        """The tolerance of causal weighting; 0 for none."""

    def draw(self, groups: Sequence[tuple[str, int]], step: int) -> list[np.ndarray | None]:
        """The rows of a step's mini-batch, for each kind and number of points; None means all."""


class JaxLoss(Flat):
    """Call it on θ. `start` gives the shapes, and the frequencies if they are frozen."""

    longest_stride = 100  # steps. One call then costs a few percent of even the quickest.

    def __init__(
        self,
        blocks: Sequence[FormulaBlock],
        start: Series | Deep,
        frozen: bool,
        domain: Domain,
        techniques: LossOptions,
        lines: Container[str] = (),
    ) -> None:
        self.lines = lines
        self.start, self.frozen, self.domain, self.techniques = start, frozen, domain, techniques
        self.deep = isinstance(start, Deep)
        self.weights = {block.residual.term(lines): 1.0 for block in blocks}
        self.linear = frozen and not self.deep
        self.linear &= all(block.linear and not block.unknown_constants for block in blocks)
        self.names = tuple(name for name in _arrays(start) if not (frozen and name == "w"))
        self.shapes = (
            *(_arrays(start)[n].shape for n in self.names),
            (blocks[0].unknown_constants,),
        )
        self.move(blocks)

    def move(self, blocks: Sequence[FormulaBlock]) -> None:
        """Use these blocks. The same residuals at as many other points compile nothing."""
        self.groups, start, domain = grouped(blocks, self.lines), self.start, self.domain
        self.blocks = [block for group in self.groups for block in group.blocks]
        self.program = Program(
            Layers(start.formula, replace(start, arrays={})) if isinstance(start, Deep) else None,
            tuple((start.periodic if isinstance(start, Deep) else domain.periodic).tolist()),
            self.names,
            self.shapes,
            tuple(group.formulas for group in self.groups),
            tuple(self.weights),
            float(self.techniques.causal),
            domain.names.index("t") if self.techniques.causal else None,
        )
        self.functions = compile_once(self.program)
        inputs = Inputs(
            _arrays(start).get("w"),
            start.box if isinstance(start, Deep) else None,
            np.array([domain.low, domain.high]),
            [group.columns for group in self.groups],
            [None if self.deep else group.lines for group in self.groups],
            [None] * len(self.groups),
        )
        self.inputs = jax.device_put(inputs)

    def __call__(self, theta: Any, weights: Weights | None = None) -> Iterate:
        """The gradient is left on the device, unless θ is a NumPy array.

        Other `weights` leave out the kinds that they do not name, and the penalty.
        """
        beta = self._beta
        if weights:
            beta = np.array([*(weights.get(kind, 0.0) for kind in self.weights), 0.0])
        (_, figures), gradient = self.functions.gradient(theta, beta, self.inputs)
        loss, *terms = np.asarray(figures).tolist()
        gradient = np.asarray(gradient) if isinstance(theta, np.ndarray) else gradient
        return Iterate(theta, loss, gradient, dict(zip(self.weights, terms, strict=True)))

    def draw(self, step: int) -> None:
        """Draw the mini-batch for this step."""
        self.inputs = self.inputs._replace(rows=self._batch(step))

    def stride(
        self, now: Iterate, done: int, optimizer: Any, state: State, rates: list[float]
    ) -> Stride:
        """The steps that follow `done` earlier ones, one for each rate, in one compiled loop."""
        count = len(rates)
        rows = np.arange(self.longest_stride).clip(max=count - 1)  # the spare ones repeat the last
        drawn = [self._batch(done + 1 + i) for i in range(count)]
        self.inputs, by_group = self.inputs._replace(rows=drawn[-1]), zip(*drawn, strict=True)
        batches = [None if each[0] is None else np.array(each)[rows] for each in by_group]
        sent = (now.theta, now.gradient, state), count, np.array(rates)[rows], batches, self._beta
        loop = compile_loop(self.program, optimizer)
        theta, gradient, state, figures = loop(*jax.device_put((*sent, self.inputs)))

        steepest, losses, *columns = jax.device_get(figures)[:count].astype(float).T
        terms = dict(zip(self.weights, columns, strict=False))
        constants = np.reshape(columns[len(terms) :], (-1, count)).T
        last = Iterate(theta, losses[-1], gradient, {k: term[-1] for k, term in terms.items()})
        return Stride(last, state, np.isfinite(steepest + losses), losses, terms, constants)

    def _batch(self, step: int) -> list[np.ndarray | None]:
        return self.techniques.draw([(group.kind, group.n) for group in self.groups], step)

    def kernel_traces(self, theta: Any, sample: int | None = TRACE_POINTS) -> dict[str, float]:
        """mean_i ‖∇r_i‖², the tangent kernel's mean diagonal, for each term before weighting.

        The mean is over a `sample` of each group's points, or with None over all.
        """
        rng, traces = np.random.default_rng(0), dict.fromkeys(self.weights, 0.0)
        rows = [sample and rng.permutation(group.n)[:sample] for group in self.groups]
        beta, inputs = np.ones_like(self._beta), self.inputs._replace(rows=rows)
        J = np.asarray(self.functions.jacobian(theta, beta, inputs))
        counts = [len(group.blocks) * min(group.n, sample or group.n) for group in self.groups]
        parts = np.split(np.einsum("ij,ij->i", J, J), np.cumsum(counts))
        for group, squares in zip(self.groups, parts, strict=False):
            traces[group.term] += float(squares.sum())
        return traces

    def residuals(self, theta: Array) -> Array:
        """r, weighted so that the loss is ‖r‖²."""
        return np.asarray(self.functions.residuals(theta, self._beta, self.inputs), dtype=float)

    def by_block(self, theta: Any) -> list[Any]:
        """The inputs go as NumPy's arrays, which take on the precision of whoever traces this."""
        return self.functions.by_block(theta, jax.tree.map(np.asarray, self.inputs))

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """r and J = ∂r/∂θ. A deep network's J is JAX's own array, and so is read-only."""
        n, P = sum(len(block.points) for block in self.blocks), len(theta)
        check_memory(3 * n * P, f"A {n} by {P} Jacobian", "Use a smaller network or fewer points")
        J = np.asarray(self.functions.jacobian(theta, self._beta, self.inputs), dtype=float)
        return self.residuals(theta), J if self.deep else np.array(J, order="F")

    def pack(self, model: Series | Deep, constants: Array) -> Array:
        return np.concatenate([*(_arrays(model)[name].ravel() for name in self.names), constants])

    def unpack(self, theta: Any) -> tuple[Series | Deep, Array]:
        """The network and the unknown constants, as NumPy arrays."""
        *trained, constants = self.pieces(np.asarray(theta, dtype=float))
        arrays = _arrays(self.start) | dict(zip(self.names, trained, strict=True))
        if isinstance(self.start, Deep):
            return replace(self.start, arrays=arrays), constants
        return Series(arrays["ab"][0::2], arrays["ab"][1::2], arrays["w"]), constants

    @property
    def _beta(self) -> Array:
        """The weight of each kind, and then that of the penalty."""
        return np.array([*self.weights.values(), 1.0])


def _arrays(model: Series | Deep) -> Arrays:
    """The parameters by name. Those of a Series are in the same order as on the C backend."""
    if isinstance(model, Deep):
        return dict(model.arrays)
    return {"ab": np.hstack([model.a, model.b]).reshape(-1, len(model.w)), "w": model.w.real}
