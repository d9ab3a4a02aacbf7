"""The loss of a physics-informed network (Paper A, eq. 5), and its gradient.

    L = Σ_blocks β_kind · mean_i r_i²

Backpropagation takes the way from θ to L in reverse:

    θ     → F       the kernel `forward`        ∂L/∂F → ∂L/∂θ   its adjoint, `backward`
    F     → r       the block's residual        ∂L/∂r → ∂L/∂F   its pullback
    r     → L       the mean square             ∂L/∂r = 2β·r/n

F is linear in a and b, so it is a matrix times them. The adjoint applies that matrix's transpose.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from minipinn.core.block import Block
from minipinn.core.network import Layout, Series
from minipinn.kernels import Array, Kernels

Weights = Mapping[str, float]  # β, by the kind of block


class Iterate(NamedTuple):
    """The parameters θ, with the loss and its gradient there."""

    theta: Array
    loss: float
    gradient: Array
    terms: dict[str, float]  # the parts of the loss by kind, before weighting

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.loss) and np.isfinite(float(abs(self.gradient).max())))


@dataclass
class Loss:
    """Call it on θ. A kind of block that is not in `weights` has the weight 1."""

    blocks: Sequence[Block]
    layout: Layout
    weights: Weights = field(default_factory=dict)

    def __post_init__(self) -> None:
        ones = {block.kind: 1.0 for block in self.blocks}
        if unknown := self.weights.keys() - ones.keys():
            raise ValueError(f"No block is of the kind {unknown.pop()!r}. There are {list(ones)}.")
        self.weights = {**ones, **self.weights}

    @property
    def kernels(self) -> Kernels:
        return self.layout.first.kernels

    def __call__(self, theta: Array, weights: Weights | None = None) -> Iterate:
        """With other `weights`, only the kinds that they name count."""
        beta, f, kernels = weights or self.weights, self.layout.unpack(theta), self.kernels
        terms = dict.fromkeys(beta, 0.0)
        gradient = Series(np.zeros(f.a.shape), np.zeros(f.b.shape), np.zeros(f.w.shape))

        for block in (block for block in self.blocks if block.kind in beta):
            F = [f.apply(probe.field, probe.operators, probe.points) for probe in block.probes]
            r, pullback = block.residual(F)
            terms[block.kind] += float((r * r).sum()) / len(r)

            by_F = pullback(2 * beta[block.kind] / len(r) * r)
            for probe, G in zip(block.probes, by_F, strict=True):
                a, b = f.a[probe.field], f.b[probe.field]
                by_a, by_b, by_w = kernels.backward(
                    a, b, f.w.real, probe.operators, probe.points, G, self.layout.frozen
                )
                gradient.a[probe.field] += by_a
                gradient.b[probe.field] += by_b
                gradient.w[:] += by_w

        gradient.w[:, list(self.layout.periodic)] = 0
        total = sum(beta[kind] * terms[kind] for kind in terms)
        return Iterate(theta, total, self.layout.pack(gradient), terms)


class Weighted(Protocol):
    """A Loss, or anything that is called like one."""

    weights: Weights

    def __call__(self, theta: Array, weights: Weights | None = None) -> Iterate: ...


def gradient_norms(loss: Weighted, theta: Array) -> dict[str, float]:
    """‖∇L_kind‖, for each term of the loss before weighting."""
    return {kind: float(np.linalg.norm(loss(theta, {kind: 1.0}).gradient)) for kind in loss.weights}


def balanced(norms: Mapping[str, float]) -> dict[str, float]:
    """The β that give every term's gradient the norm of the equation's (eq. 35).

    Paper A sets them once, before training. They make the loss independent of the units that each
    line is written in. Where all terms are of one size already, weights of 1 can do better.
    """
    ratios = {kind: norms.get("equation", 0) / norm if norm else 0 for kind, norm in norms.items()}
    return {kind: ratio if 0 < ratio < np.inf else 1.0 for kind, ratio in ratios.items()}
