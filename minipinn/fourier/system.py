"""The residuals r as functions of θ, with their derivatives, for `train` and `solve` alike.

    r_i = R(x_i, F_1i, …, F_qi, constants),        F_oi = D_o f(x_i)

The kernels give F, and the chain rule needs only the slopes G_oi = ∂R/∂F_oi. `jacobian` keeps one
row for each point. `gradient` sums over the points, which is the adjoint, or backpropagation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.fourier.network import Series
from minipinn.fourier.space import Space
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.collocation import Block, Probe

Values = list[dict[sympy.Symbol, Any]]  # for each block, a number or (n,) for each of its unknowns


class Jacobian(NamedTuple):
    """∂r/∂θ, which is zero except where a row's point lies in a column's patch."""

    rows: list[np.ndarray]  # for each patch, the rows that touch it
    blocks: list[Array]  # and the entries there: (its rows, its columns), in LAPACK's order
    constants: Array  # (all rows, constants)

    def dense(self) -> Array:
        """As one matrix. There must be a single patch."""
        (J,) = self.blocks
        return np.vstack([J.T, self.constants.T]).T if self.constants.size else J


class System:
    """Blocks of residuals, on a space of functions."""

    def __init__(self, blocks: Sequence[Block], space: Space) -> None:
        self.blocks, self.space = blocks, space
        self.starts = np.cumsum([0, *(len(block.points) for block in blocks)])  # of their rows
        self.linear = space.frozen and all(b.linear and not b.constants for b in blocks)

    def inputs(self, theta: Array) -> Values:
        """F and the constants."""
        pieces, constants = self.space.unpack(theta)
        result = [dict(zip(block.constants, constants, strict=True)) for block in self.blocks]
        for block, values in zip(self.blocks, result, strict=True):
            for probe in block.probes:
                F = np.empty((len(probe.outputs), len(probe.points)))
                for k, chosen, points in probe.patches:
                    F[:, chosen] = pieces[k].apply(probe.field, probe.operators, points)
                values.update(zip(probe.outputs, F, strict=True))
        return result

    def residuals(self, F: Values) -> list[Array]:
        return [block.value(values) for block, values in zip(self.blocks, F, strict=True)]

    def slopes(self, F: Values, weights: Sequence[Array | float]) -> Values:
        """G, with each block's rows multiplied by its weights."""
        return [
            {unknown: weight * slope(values) for unknown, slope in block.slopes.items()}
            for block, values, weight in zip(self.blocks, F, weights, strict=True)
        ]

    def gradient(self, theta: Array, G: Values) -> Array:
        """The sum of the Jacobian's rows. With weights ∂L/∂r in G, that is ∂L/∂θ."""
        gradient = np.zeros_like(theta)
        (pieces, _), (by_pieces, by_constants) = map(self.space.unpack, (theta, gradient))
        for block, slopes in zip(self.blocks, G, strict=True):
            by_constants += [np.sum(slopes[constant]) for constant in block.constants]
            for probe in block.probes:
                for k, chosen, points in probe.patches:
                    f, field, own = pieces[k], probe.field, _stacked(probe, slopes)[:, chosen]
                    by_a, by_b, by_w = f.kernels.backward(
                        f.a[field], f.b[field], f.w.real, probe.operators, points, own,
                        self.space.frozen,
                    )  # fmt: skip
                    by_pieces[k].a[field] += by_a
                    by_pieces[k].b[field] += by_b
                    if not self.space.frozen:
                        by_pieces[k].w[:] += by_w
        return gradient

    def jacobian(self, theta: Array, G: Values) -> Jacobian:
        """θ matters only to the columns of trained frequencies."""
        pieces, constants = self.space.unpack(theta)
        by_constants = np.zeros((self.starts[-1], len(constants)))
        calls: list[list[tuple[np.ndarray, Probe, Points, Array]]] = [[] for _ in pieces]
        for start, block, slopes in zip(self.starts, self.blocks, G, strict=False):
            rows = start + np.arange(len(block.points))
            for column, constant in enumerate(block.constants):
                by_constants[rows, column] = slopes[constant]
            for probe in block.probes:
                own = _stacked(probe, slopes)
                for k, chosen, points in probe.patches:
                    calls[k].append((rows[chosen], probe, points, own[:, chosen]))

        J = Jacobian([], [], by_constants)
        for k, series in enumerate(pieces):
            touched = np.unique(np.concatenate([call[0] for call in calls[k]]))
            transposed = np.zeros((self.space.widths[k], len(touched)))
            by_ab, by_w = self.space.split(k, transposed)
            for rows, probe, points, own in calls[k]:
                at = np.searchsorted(touched, rows)
                if at[-1] - at[0] < len(at):  # consecutive rows, which the kernel fills in place
                    view = slice(at[0], at[-1] + 1)
                    series.features(probe.operators, points, own, by_ab[probe.field, :, view])
                else:
                    by_ab[probe.field][:, at] += _features(series, probe.operators, points, own)
                if by_w.size:
                    by_w[:, :, at] += _by_frequencies(series, probe, points, own)
            J.rows.append(touched)
            J.blocks.append(transposed.T)
        return J


def _stacked(probe: Probe, slopes: dict[sympy.Symbol, Any]) -> Array:
    """The slopes by one probe's outputs, as (q, n)."""
    return np.array([np.broadcast_to(slopes[name], len(probe.points)) for name in probe.outputs])


def _features(series: Series, operators: Operators, points: Points, G: Array) -> Array:
    columns = np.zeros((2 * len(series.w), len(points)))
    series.features(operators, points, G, columns)
    return columns


def _by_frequencies(series: Series, probe: Probe, points: Points, G: Array) -> Array:
    """∂/∂w_l Re c σ exp(z·x) = Re 2πi c (∂σ/∂z_l + σ x_l) exp(z·x), as (m, d, n)."""
    a, b = series.a[probe.field, :, None], series.b[probe.field, :, None]
    columns = []
    for l, x in enumerate(points.x.T):
        part = _features(series, probe.operators.derivative(l), points, G)
        real, imaginary = np.split(part + _features(series, probe.operators, points, G * x), 2)
        columns.append(2 * np.pi * (b * real - a * imaginary))
    return np.stack(columns, axis=1)
