"""The Jacobian of a FourierNet's residuals, for Gauss-Newton and for the tangent kernel.

It is the chain rule of core/loss.py without the sum over the points. With G_oi = ∂R/∂F_oi,

    ∂r_i/∂a_k + i·∂r_i/∂b_k = Σ_o G_oi σ_o(z_k) exp(z_k·x_i)
    ∂r_i/∂w_kl              = Σ_o G_oi Re 2πi c_k (∂σ_o/∂z_l + σ_o x_il) exp(z_k·x_i)
"""

from collections.abc import Sequence

import numpy as np

from minipinn.checks import check_memory
from minipinn.core.block import Probe
from minipinn.core.network import Layout, Series
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.blocks.block import FormulaBlock


def linearised(
    blocks: Sequence[FormulaBlock], beta: Sequence[float], layout: Layout, f: Series, c: Array
) -> tuple[Array, Array]:
    """r (n,) and J (n, P) at the network f and the constants c, such that the loss is ‖r‖²."""
    (fields, m), d = f.a.shape, f.w.shape[1]
    n, P = sum(len(block.points) for block in blocks), len(layout.pack(f)) + len(c)
    request = f"A {n} by {P} Jacobian"
    check_memory(2 * n * P, request, "Use frozen=True, a smaller width or fewer points")

    # LAPACK wants J by columns. So fill its transpose, through views that are laid out as θ is.
    r, transposed = np.empty(n), np.zeros((P, n))
    by_ab, by_w, by_c = np.split(transposed, [2 * fields * m, P - len(c)])
    by_ab, by_w = by_ab.reshape(fields, 2 * m, n), by_w.reshape(len(by_w) // d, d, n)
    rows = slice(0, 0)
    for block, of_block in zip(blocks, beta, strict=True):
        rows = slice(rows.stop, rows.stop + len(block.points))
        weight = np.sqrt(of_block / len(block.points))
        inputs = block.inputs(f, c)
        r[rows], slopes = weight * block.value(inputs), block.linearised(inputs, weight)
        by_c[:, rows] = block.by_constants(slopes, len(c)).T
        for probe, G, sums in block.by_probes(slopes):
            if sums:
                by_ab[probe.field, :, rows] += sums.of(
                    _features(f, probe.operators, probe.points, G)
                )
            else:
                f.kernels.features(
                    f.w, probe.operators, probe.points, G, by_ab[probe.field, :, rows]
                )
            if not layout.frozen:
                at_points = _by_frequencies(f, probe, G)
                by_w[:, :, rows] += sums.of(at_points) if sums else at_points
    by_w[:, list(layout.periodic)] = 0
    return r, transposed.T


def _features(f: Series, operators: Operators, points: Points, G: Array) -> Array:
    """Σ_o G_oi σ_o(z_k) exp(z_k·x_i): its real part above its imaginary part, as (2m, n)."""
    features = np.zeros((2 * len(f.w), len(points)))
    f.kernels.features(f.w, operators, points, G, features)
    return features


def _by_frequencies(f: Series, probe: Probe, G: Array) -> Array:
    """∂r/∂w, as (m, d, n)."""
    a, b, columns = f.a[probe.field, :, None], f.b[probe.field, :, None], []
    for l, x in enumerate(probe.points.x.T):
        through_symbol = _features(f, probe.operators.derivative(l), probe.points, G)
        through_wave = _features(f, probe.operators, probe.points, G * x)
        real, imaginary = np.split(through_symbol + through_wave, 2)
        columns.append(2 * np.pi * (b * real - a * imaginary))
    return np.stack(columns, axis=1)
