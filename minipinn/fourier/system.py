"""The residuals r as functions of θ, with their derivatives, for `train` and `solve` alike.

    r_i = R(x_i, F_1i, …, F_qi, constants),        F_oi = D_o f(x_i)

The kernels give F, and the chain rule needs only the slopes G_oi = ∂R/∂F_oi. `jacobian` keeps one
row for each point. `gradient` sums over the points, which is the adjoint, or backpropagation.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.sparse import csr_array

from minipinn.fourier.network import Series
from minipinn.fourier.space import Space
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.collocation import Block, Probe, inside

Values = list[dict[Any, Any]]  # for each block, a number or (n,) for each of its unknowns
Sums = tuple[csr_array, csr_array] | None  # two matrices whose product is (rows, points)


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
        has_constants = space.constants.stop > space.constants.start
        self.linear = space.frozen and not has_constants and all(b.linear for b in blocks)

    def inputs(self, theta: Array) -> Values:
        """F and the constants."""
        pieces, constants = self.space.unpack(theta)

        def apply(probe: Probe) -> Array:
            F = np.empty((len(probe.outputs), len(probe.points)))
            for k, chosen, points in probe.patches:
                F[:, chosen] = pieces[k].apply(probe.field, probe.operators, points)
            return F

        return [block.gather(apply, constants) for block in self.blocks]

    def residuals(self, F: Values) -> list[Array]:
        return [block.value(values) for block, values in zip(self.blocks, F, strict=True)]

    def slopes(self, F: Values, weights: Sequence[Array | float]) -> Values:
        """G, with each block's rows multiplied by its weights."""
        return list(map(Block.linearised, self.blocks, F, weights))

    def gradient(self, theta: Array, G: Values) -> Array:
        """The sum of the Jacobian's rows. With weights ∂L/∂r in G, that is ∂L/∂θ."""
        gradient = np.zeros_like(theta)
        (pieces, _), (by_pieces, by_constants) = map(self.space.unpack, (theta, gradient))
        for block, slopes in zip(self.blocks, G, strict=True):
            if by_constants.size:
                by_constants += block.by_constants(slopes, len(by_constants)).sum(axis=0)
            for probe, stacked, sums in _probes(block, slopes):
                if sums:  # the adjoint of a sum hands each point its weight
                    stacked = stacked * (sums[0].sum(axis=0) @ sums[1])
                for k, chosen, points in probe.patches:
                    f, field, own = pieces[k], probe.field, stacked[:, chosen]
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
        calls: list[list[tuple[np.ndarray, Probe, Points, Array, Sums]]] = [[] for _ in pieces]
        fieldless = []  # rows that may touch no patch go with the first
        for start, block, slopes in zip(self.starts, self.blocks, G, strict=False):
            rows = start + np.arange(len(block.points))
            by_constants[rows] = block.by_constants(slopes, len(constants))
            if not block.probes:
                fieldless.append(rows)
            for probe, own, sums in _probes(block, slopes):
                for k, chosen, points in probe.patches:
                    reached, here = _within(sums, chosen)
                    calls[k].append((rows[reached], probe, points, own[:, chosen], here))

        J = Jacobian([], [], by_constants)
        for k, series in enumerate(pieces):
            touched = np.unique(
                np.concatenate([call[0] for call in calls[k]] + fieldless * (k == 0))
            )
            transposed = np.zeros((self.space.widths[k], len(touched)))
            by_ab, by_w = self.space.split(k, transposed)
            for rows, probe, points, own, sums in calls[k]:
                at = np.searchsorted(touched, rows)
                if not sums and at[-1] - at[0] < len(at):  # consecutive rows are filled in place
                    view = slice(at[0], at[-1] + 1)
                    series.features(probe.operators, points, own, by_ab[probe.field, :, view])
                else:
                    features = _features(series, probe.operators, points, own)
                    by_ab[probe.field][:, at] += _summed(sums, features)
                if by_w.size:
                    by_w[:, :, at] += _summed(sums, _by_frequencies(series, probe, points, own))
            J.rows.append(touched)
            J.blocks.append(transposed.T)
        return J


def _probes(block: Block, G: Any, sums: Sums = None) -> Iterator[tuple[Probe, Array, Sums]]:
    """Each probe, with its slopes (q, n); and under an integral, how its points add up to rows."""
    for probe in block.probes:
        yield probe, _stacked(probe, G), sums
    for integral, (inner, rule) in block.integrals.items():
        left = rule.spread * np.reshape(G[integral], (-1, 1))
        left = sums[0] @ (sums[1] @ left) if sums else left
        yield from _probes(inner, inside(G, integral), (left.tocsr(), rule.weights))


def _within(sums: Sums, chosen: np.ndarray | slice) -> tuple[np.ndarray | slice, Sums]:
    """The rows that the chosen points reach, and the sums from those points to those rows."""
    if not sums:
        return chosen, None
    weights = sums[1][:, chosen]
    reached = np.flatnonzero((sums[0] != 0) @ weights.sum(axis=1))
    return reached, (sums[0][reached], weights)


def _summed(sums: Sums, columns: Array) -> Array:
    """From (…, points) to (…, rows)."""
    if not sums:
        return columns
    rows = sums[0] @ (sums[1] @ columns.reshape(-1, columns.shape[-1]).T)
    return rows.T.reshape(*columns.shape[:-1], len(rows))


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
