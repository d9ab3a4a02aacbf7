"""The functions on a mesh: a series of frozen features on each patch, and their layout in θ.

θ holds each patch in turn, and then the unknown constants. A patch holds a and b of each field in
turn. A field of fewer coordinates, such as L(t), has only the features that are constant in x.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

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

    def __init__(
        self, pieces: Sequence[BoxSeries], constants: int, absent: Sequence[Sequence[int]] = ()
    ) -> None:
        """`absent` holds, for each field, the axes that it does not depend on."""
        self.pieces, self.widths = tuple(pieces), [2 * series.a.size for series in pieces]
        self.used: list[Any] = [slice(None)] * len(pieces)  # which of each patch's a and b
        for k, series in enumerate(pieces if any(absent) else ()):
            flat = [~series.w[:, list(axes)].any(axis=1) for axes in absent]
            self.used[k] = np.repeat(flat, 2, axis=0).ravel()
            self.widths[k] = int(self.used[k].sum())
        ends = [0, *itertools.accumulate(self.widths)]
        self.columns = [slice(*pair) for pair in itertools.pairwise(ends)]  # of each patch
        self.constants = slice(ends[-1], ends[-1] + constants)
        self.size = ends[-1] + constants

    def unpack(self, theta: Array) -> tuple[tuple[BoxSeries, ...], Array]:
        """The series of each patch, and the unknown constants."""
        pieces = []
        for series, columns, used in zip(self.pieces, self.columns, self.used, strict=True):
            ab = np.zeros((len(series.a), 2, len(series.w)))
            ab.ravel()[used] = theta[columns]
            pieces.append(replace(series, a=ab[:, 0], b=ab[:, 1]))
        return tuple(pieces), theta[self.constants]

    def by_field(self, values: Array) -> Array:
        """Like θ, with values[patch, field] for each coefficient, and zero for the constants."""
        theta = np.zeros(self.size)
        for k, series in enumerate(self.pieces):
            theta[self.columns[k]] = np.repeat(values[k], 2 * len(series.w))[self.used[k]]
        return theta
