"""The PINN loss of a Fourier-feature network, and its gradient (Paper A, eq. 5).

    L = Σ_blocks β_kind · mean_i r_i²,     r_i = R(x_i, F_1i, …, F_qi),     F_o = D_o f

The kernels give F. The chain rule through R gives G_oi = ∂L/∂F_oi, and the kernels carry G back
to a, b and w. An optimiser sees one flat vector, θ = (a, b, w unless frozen, unknown constants).
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.checks import check_memory
from minipinn.fourier import jacobian
from minipinn.fourier.network import Series
from minipinn.kernels import Array
from minipinn.optim.base import Iterate
from minipinn.problem.collocation import Block


def balanced(norms: Mapping[str, float]) -> dict[str, float]:
    """The β that give every term's gradient the norm of the equation's (eq. 35)."""
    ratios = {kind: norms["equation"] / norm if norm else 0.0 for kind, norm in norms.items()}
    return {kind: ratio if 0 < ratio < np.inf else 1.0 for kind, ratio in ratios.items()}


class Loss:
    """Call it on θ. `start` gives the shapes, and the frequencies if they are frozen."""

    def __init__(
        self, blocks: Sequence[Block], start: Series, frozen: bool, periodic: np.ndarray
    ) -> None:
        self.blocks, self.start, self.frozen, self.periodic = blocks, start, frozen, periodic
        self.kernels = start.kernels
        self.linear = frozen and all(block.linear and not block.constants for block in blocks)
        self.weights = {block.residual.kind: 1.0 for block in blocks}
        moving = [] if frozen else [start.w.shape]
        self.shapes = ((2 * len(start.a), len(start.w)), *moving, (len(blocks[0].constants),))

    def __call__(self, theta: Array) -> Iterate:
        return self._weighted(theta, self.weights)

    def gradient_norms(self, theta: Array) -> dict[str, float]:
        """‖∇L_kind‖, for each term of the loss before weighting."""
        gradients = {kind: self._weighted(theta, {kind: 1.0}).gradient for kind in self.weights}
        return {kind: float(np.linalg.norm(gradient)) for kind, gradient in gradients.items()}

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        return functools.partial(function, np, *fixed)

    def pack(self, series: Series, constants: Array) -> Array:
        w = np.empty(0) if self.frozen else series.w.real
        return np.concatenate([np.hstack([series.a, series.b]).ravel(), w.ravel(), constants])

    def unpack(self, theta: Array) -> tuple[Series, Array]:
        """The network and the unknown constants, as views of θ."""
        series, rest = self.start.with_coefficients(theta), theta[2 * self.start.a.size :]
        if self.frozen:
            return series, rest
        w, constants = np.split(rest, [series.w.size])
        return replace(series, w=w.reshape(series.w.shape)), constants

    def linearise(self, theta: Array) -> tuple[Array, Array]:
        """r and J = ∂r/∂θ, weighted so that the loss is ‖r‖²."""
        n = sum(len(block.points) for block in self.blocks)
        check_memory(
            (1.5 * n + 3 * len(theta)) * len(theta),
            f"Gauss-Newton on {n} points and {len(theta)} parameters",
            "Use frozen=True, a smaller width, fewer points or Adam",
        )
        net, constants = self.unpack(theta)
        J, views = jacobian.allocate(self.blocks, len(theta))
        r = []
        for block, rows in zip(self.blocks, views, strict=True):
            values = block.inputs(net, constants)
            weight = np.sqrt(self.weights[block.residual.kind] / len(block.points))
            r.append(weight * block.value(values))
            slopes = {unknown: weight * slope(values) for unknown, slope in block.slopes.items()}
            jacobian.fill(rows, block, slopes, net)
            if not self.frozen:
                by_w = rows[2 * net.a.size :][: net.w.size]
                jacobian.fill_frequencies(by_w, block, slopes, net)
                by_w[np.tile(self.periodic, len(net.w))] = 0
        return np.concatenate(r), J

    def _weighted(self, theta: Array, weights: dict[str, float]) -> Iterate:
        net, constants = self.unpack(theta)
        gradient = np.zeros_like(theta)
        by_net, by_constants = self.unpack(gradient)
        terms = dict.fromkeys(weights, 0.0)
        for block in self.blocks:
            kind = block.residual.kind
            if kind not in weights:
                continue
            values = block.inputs(net, constants)
            r = block.value(values)
            terms[kind] += float((r * r).sum()) / len(r)

            by_r = 2 * weights[kind] / len(r) * r
            by_constants += [np.sum(by_r * block.slopes[c](values)) for c in block.constants]
            for probe in block.probes:
                G = np.array([by_r * block.slopes[output](values) for output in probe.outputs])
                a, b = net.a[probe.field], net.b[probe.field]
                by_a, by_b, by_w = self.kernels.backward(
                    a, b, net.w.real, probe.operators, probe.points, G, self.frozen
                )
                by_net.a[probe.field] += by_a
                by_net.b[probe.field] += by_b
                if not self.frozen:
                    by_net.w[:] += by_w
        if not self.frozen:
            by_net.w[:, self.periodic] = 0  # they must stay on the lattice
        return Iterate(theta, sum(weights[kind] * terms[kind] for kind in terms), gradient, terms)
