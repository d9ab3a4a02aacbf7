"""The PINN loss in JAX, for any network. It offers what fourier/loss.py does, and more weights:

    L = Σ_groups β_kind · Σ_blocks mean_i (c_i r_i²) + the network's penalty

c_i is 1, unless the weighting is causal. θ is one flat vector: the network's arrays in turn, and
then the unknown constants. It stays on the device for as long as the optimiser leaves it there.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from minipinn.checks import check_memory
from minipinn.deep.causal import causal_weights
from minipinn.deep.jax_backend import waves
from minipinn.deep.jax_backend.flat import Flat
from minipinn.deep.jax_backend.residuals import Columns, Group, grouped
from minipinn.deep.model import Arrays, Deep
from minipinn.fourier.network import Series
from minipinn.kernels import Array
from minipinn.optim.base import Iterate
from minipinn.problem.collocation import Block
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

    def __init__(
        self,
        blocks: Sequence[Block],
        start: Series | Deep,
        frozen: bool,
        domain: Domain,
        techniques: LossOptions,
    ) -> None:
        self.start, self.frozen, self.domain, self.techniques = start, frozen, domain, techniques
        self.groups = grouped(blocks)
        self.blocks = [block for group in self.groups for block in group.blocks]
        self.weights = {block.residual.kind: 1.0 for block in blocks}
        self.linear = isinstance(start, Series) and frozen
        self.linear &= all(block.linear and not block.constants for block in blocks)
        self.names = [name for name in _arrays(start) if not (frozen and name == "w")]
        self.shapes = (*(_arrays(start)[n].shape for n in self.names), (len(blocks[0].constants),))

        self.columns = jax.device_put([group.columns for group in self.groups])
        self.rows: list[Any] = [None] * len(self.groups)  # each group's mini-batch, if any
        self._gradient = jax.jit(jax.value_and_grad(self._weighted, has_aux=True))
        self._jacobians = jax.jit(self._rows_of_J)

    def __call__(self, theta: Any) -> Iterate:
        """The gradient is left on the device, unless θ is a NumPy array."""
        beta = np.array([*self.weights.values(), 1])
        (_, figures), gradient = self._gradient(theta, beta, self.columns, self.rows)
        loss, *terms = np.asarray(figures).tolist()
        gradient = np.asarray(gradient) if isinstance(theta, np.ndarray) else gradient
        return Iterate(theta, loss, gradient, dict(zip(self.weights, terms, strict=True)))

    def move(self, blocks: Sequence[Block]) -> None:
        """Take these blocks as the loss's own: the same residuals, at as many other points."""
        self.groups = grouped(blocks)
        self.blocks = [block for group in self.groups for block in group.blocks]
        self.columns = jax.device_put([group.columns for group in self.groups])

    def draw(self, step: int) -> None:
        """Draw the mini-batch for this step."""
        self.rows = self.techniques.draw([(g.kind, len(g.columns[0])) for g in self.groups], step)

    def gradient_norms(self, theta: Any) -> dict[str, float]:
        """‖∇L_kind‖, for each term of the loss before weighting."""
        alone = zip(self.weights, np.eye(len(self.weights) + 1), strict=False)
        gradients = {k: self._gradient(theta, b, self.columns, self.rows)[1] for k, b in alone}
        return {kind: float(np.linalg.norm(gradient)) for kind, gradient in gradients.items()}

    def kernel_traces(self, theta: Any) -> dict[str, float]:
        """mean_i ‖∇r_i‖², the tangent kernel's mean diagonal, for each term."""
        rng, traces = np.random.default_rng(0), dict.fromkeys(self.weights, 0.0)
        rows = [rng.permutation(len(group.columns[0]))[:TRACE_POINTS] for group in self.groups]
        jacobians, _ = self._jacobians(theta, self.columns, rows)
        for group, (_, J) in zip(self.groups, jacobians, strict=True):
            traces[group.kind] += float(jnp.sum(J**2)) / len(J)
        return traces

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """r and J = ∂r/∂θ, weighted so that the loss is ‖r‖²."""
        n = sum(len(block.points) for block in self.blocks)
        check_memory(
            (4 * n + 3 * len(theta)) * len(theta),
            f"Gauss-Newton on {n} points and {len(theta)} parameters",
            "Use a smaller network, fewer points or SOAP",
        )
        jacobians, penalty = self._jacobians(theta, self.columns, self.rows)
        parts = []
        for group, (r, J) in zip(self.groups, jacobians, strict=True):
            weight = np.sqrt(self.weights[group.kind] / len(r))
            parts.append((weight * np.ravel(r.T), weight * np.vstack(np.swapaxes(J, 0, 1))))
        r, J = zip(*parts, *([penalty] if penalty[0] else []), strict=True)
        return np.hstack(r, dtype=float), np.asfortranarray(np.vstack(J), dtype=float)

    def pack(self, model: Series | Deep, constants: Array) -> Array:
        return np.concatenate([*(_arrays(model)[name].ravel() for name in self.names), constants])

    def unpack(self, theta: Any) -> tuple[Series | Deep, Array]:
        """The network and the unknown constants, as NumPy arrays."""
        arrays, constants = self._split(np.asarray(theta, dtype=float))
        if isinstance(self.start, Deep):
            return replace(self.start, arrays=arrays), constants
        return Series(arrays["ab"][0::2], arrays["ab"][1::2], arrays["w"]), constants

    # JAX compiles the methods below, so they must not change the object.

    def _split(self, theta: Any) -> tuple[Arrays, Any]:
        *trained, constants = self.pieces(theta)
        return _arrays(self.start) | dict(zip(self.names, trained, strict=True)), constants

    def _residuals(self, theta: Any, group: Group, columns: Columns, whole: bool) -> Any:
        arrays, constants = self._split(theta)
        if "w" in arrays:  # on a periodic axis, frequencies stay as they are, on the lattice
            arrays["w"] = jnp.where(self.domain.periodic, _arrays(self.start)["w"], arrays["w"])

        def fields(x: Any, lines: Any, requests: Any) -> list[Any]:
            if isinstance(self.start, Deep):
                return self.start.values(jnp, arrays, x, requests)
            return waves.values(arrays, x, lines, requests)

        return group.residuals(fields, constants, columns, whole)

    def _penalty(self, theta: Any) -> Any:
        if isinstance(self.start, Series):
            return 0.0
        return self.start.network._penalty(jnp, self._split(theta)[0])

    def _weighted(self, theta: Any, beta: Any, columns: Any, rows: Any) -> tuple[Any, Any]:
        """The loss; and again, followed by its terms. beta weights each kind, then the penalty."""
        loss, terms = beta[-1] * self._penalty(theta) ** 2, dict.fromkeys(self.weights, 0.0)
        for group, own, chosen in zip(self.groups, columns, rows, strict=True):
            own = _chosen(own, chosen)
            squares = (self._residuals(theta, group, own, chosen is None) ** 2).sum(axis=0)
            terms[group.kind] += squares.mean()
            if self.techniques.causal and group.kind == "equation":
                t = self.domain.names.index("t")
                progress = (own[0][:, t] - self.domain.low[t]) / self.domain.lengths[t]
                c = causal_weights(jnp, progress, squares, self.techniques.causal)
                squares = jax.lax.stop_gradient(c) * squares
            loss += beta[list(terms).index(group.kind)] * squares.mean()
        return loss, jnp.array([loss, *terms.values()])

    def _rows_of_J(self, theta: Any, columns: Any, rows: Any) -> tuple[list[Any], Any]:
        """For each group, r (n, blocks) and J (n, blocks, parameters); and the penalty's row."""

        def at_one_point(group: Group, row: Columns) -> tuple[Any, Any]:
            def r(theta: Any) -> Any:
                return self._residuals(theta, group, [entry[None] for entry in row], False)[:, 0]

            return r(theta), jax.jacrev(r)(theta)

        jacobians = [
            jax.vmap(functools.partial(at_one_point, group))(_chosen(own, chosen))
            for group, own, chosen in zip(self.groups, columns, rows, strict=True)
        ]
        return jacobians, jax.value_and_grad(self._penalty)(theta)


def _arrays(model: Series | Deep) -> Arrays:
    """The parameters by name. Those of a Series are in the same order as on the C backend."""
    if isinstance(model, Deep):
        return dict(model.arrays)
    return {"ab": np.hstack([model.a, model.b]).reshape(-1, len(model.w)), "w": model.w.real}


def _chosen(columns: Columns, rows: Any) -> Columns:
    return columns if rows is None else [column[rows] for column in columns]
