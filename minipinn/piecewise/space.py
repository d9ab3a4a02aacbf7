"""The functions on a mesh: a series of frozen features on each patch, and their layout in θ.

θ holds each patch in turn, and then the unknown constants. A patch holds a and b of each field in
turn.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from minipinn.core.network import Series
from minipinn.kernels import Array, Operators, Points


@dataclass(frozen=True)
class BoxSeries(Series):
    """A series in ξ, which is x rescaled so that `box` becomes [−1, 1]^d.

    Its frequencies may be complex, for features that grow or decay: see kernels/twin.py.
    """

    box: Array  # (2, d): the low and the high corner

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        return super().apply(field, *self._rescaled(operators, points))

    def features(self, operators: Operators, points: Points, G: Array, J: Array) -> None:
        """Add to J (2m, n) the derivatives of Σ_o G[o] D_o f by a field's a and b."""
        self.kernels.features(self.w, *self._rescaled(operators, points), G, J)

    def _rescaled(self, operators: Operators, points: Points) -> tuple[Operators, Points]:
        low, half = self.box[0], (self.box[1] - self.box[0]) / 2
        weights = operators.weights / (half**operators.orders).prod(axis=1)
        return Operators(operators.orders, weights), Points((points.x - low) / half - 1)


class Space:
    """All the functions that these series can stand for. Their own a and b give only the shapes."""

    def __init__(self, pieces: Sequence[BoxSeries], constants: int) -> None:
        self.pieces, self.widths = tuple(pieces), [2 * series.a.size for series in pieces]
        ends = [0, *itertools.accumulate(self.widths)]
        self.columns = [slice(*pair) for pair in itertools.pairwise(ends)]  # of each patch
        self.constants = slice(ends[-1], ends[-1] + constants)
        self.size = ends[-1] + constants

    def unpack(self, theta: Array) -> tuple[tuple[BoxSeries, ...], Array]:
        """The series of each patch, and the unknown constants, as views of θ."""
        pieces = []
        for series, columns in zip(self.pieces, self.columns, strict=True):
            ab = theta[columns].reshape(len(series.a), 2, -1)
            pieces.append(replace(series, a=ab[:, 0], b=ab[:, 1]))
        return tuple(pieces), theta[self.constants]

    def by_field(self, values: Array) -> Array:
        """Like θ, with values[patch, field] for each coefficient, and zero for the constants."""
        theta = np.zeros(self.size)
        for row, series, columns in zip(values, self.pieces, self.columns, strict=True):
            theta[columns] = np.repeat(row, 2 * len(series.w))
        return theta
