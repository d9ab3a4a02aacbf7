"""The residuals r on a mesh as functions of θ, and their Jacobian.

    r_i = R(x_i, F_1i, …, F_qi, constants),        F_oi = D_o f(x_i)

F is linear in the coefficients. So row i of the Jacobian is Σ_o G_oi·D_o of each feature at x_i,
with the slopes G_oi = ∂R/∂F_oi. Only the features of the patch that holds x_i take part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from minipinn.kernels import Array, Points
from minipinn.piecewise.patches import groups
from minipinn.piecewise.space import BoxSeries, Space
from minipinn.problem.blocks.block import FormulaBlock, NamedProbe, Sums

Values = list[dict[Any, Any]]  # for each block, a number or (n,) for each of its unknowns


@dataclass(frozen=True, kw_only=True)
class MeshPoints(Points):
    """The points of a probe on a mesh."""

    patch: np.ndarray  # (n,) the patch that each lies in

    @cached_property
    def by_patch(self) -> list[tuple[int, np.ndarray, Points]]:
        """Each patch that has any, with their positions, and those points."""
        return [(k, chosen, Points(self.x[chosen])) for k, chosen in groups(self.patch)]


def on_mesh(probe: NamedProbe) -> MeshPoints:
    assert isinstance(probe.points, MeshPoints)
    return probe.points


class Jacobian(NamedTuple):
    """∂r/∂θ, which is zero except where a row's point lies in a column's patch."""

    rows: list[np.ndarray]  # for each patch, the rows that touch it
    blocks: list[Array]  # and the entries there: (its rows, its columns), in LAPACK's order
    constants: Array  # (all rows, constants)

    def dense(self) -> Array:
        """As one matrix. There must be a single patch."""
        (J,) = self.blocks
        return np.vstack([J.T, self.constants.T]).T if self.constants.size else J


class Part(NamedTuple):
    """What one probe adds to the Jacobian on one patch."""

    rows: np.ndarray
    probe: NamedProbe
    points: Points  # those of the probe's that lie in the patch
    G: Array  # (q, n) the slopes there
    sums: Sums | None  # under an integral, how those points add up to the rows


class System:
    """Blocks of residuals, on a space of functions."""

    def __init__(self, blocks: Sequence[FormulaBlock], space: Space) -> None:
        self.blocks, self.space = blocks, space
        self.starts = np.cumsum([0, *(len(block.points) for block in blocks)])  # of their rows
        self.linear = all(block.linear and not block.unknown_constants for block in blocks)

    def inputs(self, theta: Array) -> Values:
        """F and the constants."""
        pieces, constants = self.space.unpack(theta)

        def apply(probe: NamedProbe) -> Array:
            F = np.empty((len(probe.outputs), len(probe.points)))
            for k, chosen, points in on_mesh(probe).by_patch:
                F[:, chosen] = pieces[k].apply(probe.field, probe.operators, points)
            return F

        return [block.gather(apply, constants) for block in self.blocks]

    def residuals(self, F: Values) -> list[Array]:
        return [block.value(values) for block, values in zip(self.blocks, F, strict=True)]

    def slopes(self, F: Values, weights: Sequence[Array | float]) -> Values:
        """G, with each block's rows multiplied by its weights."""
        return list(map(FormulaBlock.linearised, self.blocks, F, weights))

    def jacobian(self, G: Values) -> Jacobian:
        pieces, constants = self.space.pieces, self.space.size - self.space.constants.start
        J = Jacobian([], [], np.zeros((self.starts[-1], constants)))
        parts: list[list[Part]] = [[] for _ in pieces]
        fieldless = []  # rows that may touch no patch go with the first
        for start, block, slopes in zip(self.starts, self.blocks, G, strict=False):
            rows = start + np.arange(len(block.points))
            J.constants[rows] = block.by_constants(slopes, constants)
            if not block.probes:
                fieldless.append(rows)
            for probe, of_probe, sums in block.by_probes(slopes):
                for k, chosen, points in on_mesh(probe).by_patch:
                    reached, within = _restricted(sums, chosen) if sums else (chosen, None)
                    parts[k].append(Part(rows[reached], probe, points, of_probe[:, chosen], within))

        for k, series in enumerate(pieces):
            touching = [part.rows for part in parts[k]] + (fieldless if k == 0 else [])
            J.rows.append(np.unique(np.concatenate(touching)))
            J.blocks.append(_on_patch(series, J.rows[k], parts[k])[self.space.used[k]].T)
        return J


def _on_patch(series: BoxSeries, rows: np.ndarray, parts: Sequence[Part]) -> Array:
    """The entries of one patch, transposed: (coefficients, rows)."""
    fields, m = series.a.shape
    transposed = np.zeros((fields, 2 * m, len(rows)))
    for part in parts:
        at, of_field = np.searchsorted(rows, part.rows), transposed[part.probe.field]
        if not part.sums and at[-1] - at[0] < len(at):  # consecutive rows are filled in place
            view = of_field[:, at[0] : at[-1] + 1]
            series.features(part.probe.operators, part.points, part.G, view)
            continue
        features = np.zeros((2 * m, len(part.points)))
        series.features(part.probe.operators, part.points, part.G, features)
        of_field[:, at] += part.sums.of(features) if part.sums else features
    return transposed.reshape(2 * fields * m, len(rows))


def _restricted(sums: Sums, chosen: np.ndarray) -> tuple[np.ndarray, Sums]:
    """The rows that the chosen points reach, and the sums from those points to those rows."""
    weights = sums.weights[:, chosen]
    reached = np.flatnonzero((sums.to_rows != 0) @ weights.sum(axis=1))
    return reached, Sums(sums.to_rows[reached], weights)
