"""The layout of θ, the flat vector of unknowns. Nothing else knows it.

θ holds each patch in turn, and then the unknown constants. A patch holds a and b of each field in
turn, and then its frequencies w if they are trained.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from minipinn.fourier.network import Series
from minipinn.kernels import Array


class Space:
    """All the functions that these series can stand for. Their own a and b give only the shapes."""

    def __init__(self, pieces: Sequence[Series], constants: int, frozen: bool = True) -> None:
        self.pieces, self.frozen = tuple(pieces), frozen
        self.widths = [2 * s.a.size + (0 if frozen else s.w.size) for s in pieces]
        ends = [0, *itertools.accumulate(self.widths)]
        self.columns = [slice(*pair) for pair in itertools.pairwise(ends)]  # of each patch
        self.constants = slice(ends[-1], ends[-1] + constants)
        self.size = ends[-1] + constants

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """θ as matrices one after another, for optimisers such as SOAP."""
        shapes: list[tuple[int, ...]] = []
        for series in self.pieces:
            shapes += [(2 * len(series.a), len(series.w))] + [series.w.shape] * (not self.frozen)
        return (*shapes, (self.size - self.constants.start,))

    def split(self, k: int, part: Array) -> tuple[Array, Array]:
        """Patch k's part of θ, or of a Jacobian, as views (fields, 2m, …) and (m, d, …)."""
        (fields, m), rest = self.pieces[k].a.shape, part.shape[1:]
        ab, w = part[: 2 * fields * m], part[2 * fields * m :]
        return ab.reshape(fields, 2 * m, *rest), w.reshape(m, len(w) // m, *rest)

    def unpack(self, theta: Array) -> tuple[tuple[Series, ...], Array]:
        """The series of each patch, and the unknown constants, as views of θ."""
        pieces = []
        for k, series in enumerate(self.pieces):
            (ab, w), m = self.split(k, theta[self.columns[k]]), len(series.w)
            pieces.append(replace(series, a=ab[:, :m], b=ab[:, m:], w=w if w.size else series.w))
        return tuple(pieces), theta[self.constants]

    def pack(self, pieces: Sequence[Series], constants: Array) -> Array:
        theta = np.empty(self.size)
        views, theta[self.constants] = self.unpack(theta)[0], constants
        for view, series in zip(views, pieces, strict=True):
            view.a[:], view.b[:] = series.a, series.b
            if not self.frozen:
                view.w[:] = series.w.real
        return theta

    def by_field(self, values: Array) -> Array:
        """A vector like θ, with values[k, field] for each coefficient, and zero for the rest."""
        theta = np.zeros(self.size)
        for k, columns in enumerate(self.columns):
            self.split(k, theta[columns])[0][:] = values[k][:, None]
        return theta
