"""The Jacobian of a block's residual by the network's coefficients, from the features kernel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from minipinn.fourier.network import Series
from minipinn.kernels import Array
from minipinn.problem.collocation import Block

Slopes = Mapping[sympy.Symbol, Any]  # ∂r/∂unknown, already weighted: a number or (n,) each


def allocate(blocks: Sequence[Block], columns: int) -> tuple[Array, list[Array]]:
    """A zero matrix in LAPACK's order, and for each block a (columns, n) view of its rows."""
    ends = np.cumsum([len(block.points) for block in blocks])
    transposed = np.zeros((columns, ends[-1]))
    return transposed.T, np.split(transposed, ends[:-1], axis=1)


def fill(rows: Array, block: Block, slopes: Slopes, series: Series) -> None:
    """Fill one block's view. Its order is a and b of each field in turn, …, the constants."""
    m, n = len(series.w), len(block.points)
    for probe in block.probes:
        G = np.array([np.broadcast_to(slopes[output], n) for output in probe.outputs])
        series.features(probe.operators, probe.points, G, rows[2 * m * probe.field :][: 2 * m])
    for row, constant in zip(
        rows[len(rows) - len(block.constants) :], block.constants, strict=True
    ):
        row[:] = slopes[constant]


def fill_frequencies(rows: Array, block: Block, slopes: Slopes, series: Series) -> None:
    """The (m·d, n) part for w: ∂/∂w_l Re c σ exp(z·x) = Re 2πi c (∂σ/∂z_l + σ x_l) exp(z·x)."""
    (m, d), n = series.w.shape, len(block.points)
    for probe in block.probes:
        G = np.array([np.broadcast_to(slopes[output], n) for output in probe.outputs])
        a, b = series.a[probe.field, :, None], series.b[probe.field, :, None]
        for l in range(d):
            part = np.zeros((2 * m, n))
            series.features(probe.operators.derivative(l), probe.points, G, part)
            series.features(probe.operators, probe.points, G * probe.points.x[:, l], part)
            rows[l::d] += 2 * np.pi * (b * part[:m] - a * part[m:])
