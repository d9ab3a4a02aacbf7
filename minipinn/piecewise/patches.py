"""Fields made of several networks, each in charge of one patch of the region."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.kernels import Array, Operators, Points
from minipinn.problem.domain import Domain

Indices = np.ndarray


@dataclass(frozen=True, kw_only=True)
class Located(Points):
    """Points whose pieces are known already, which saves the search."""

    pieces: Indices  # (n,)


@dataclass(frozen=True, eq=False)
class Patches:
    """Piece k holds in `boxes[k]`, on the same side of every curve as the point `anchors[k]`.

    So a box that an interface crosses has one piece for each material. A smooth problem has a
    single piece, and the pieces of time windows follow one another.
    """

    pieces: tuple[Any, ...]  # each a Series, or a Deep of deep/model.py
    boxes: Array  # (pieces, 2, d): the low and the high corner
    anchors: Array  # (pieces, d)
    region: Domain
    curves: tuple[sympy.Expr, ...] = ()  # the level functions of the interfaces
    reached: Array | None = None  # (2, d): if a run stopped short, values outside it are NaN

    @classmethod
    def single(cls, piece: Any, region: Domain) -> "Patches":
        return cls((piece,), region.box[None], region.low[None], region)

    @classmethod
    def joined(cls, parts: Sequence["Patches"], region: Domain, reached: Array | None) -> "Patches":
        pieces = tuple(piece for part in parts for piece in part.pieces)
        boxes = np.concatenate([part.boxes for part in parts])
        anchors = np.concatenate([part.anchors for part in parts])
        curves = max((part.curves for part in parts), key=len)
        return cls(pieces, boxes, anchors, region, curves, reached)

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """The operators applied to one field at the points, as (q, n)."""
        if len(self.pieces) == 1 and self.reached is None:
            return self.pieces[0].apply(field, operators, points)
        if not isinstance(points, Located) and (k := self._holding_all(points.x)) is not None:
            return self.pieces[k].apply(field, operators, Points(points.x))
        x = self.region.wrapped(points.x)
        pieces = points.pieces if isinstance(points, Located) else self.locate(x)
        F = np.full((len(operators), len(x)), np.nan)
        for k, chosen in groups(pieces):
            F[:, chosen] = self.pieces[k].apply(field, operators, Points(x[chosen]))
        return F

    def _holding_all(self, x: Array) -> int | None:
        """The one piece for all the points, if that is plain to see, as for a frame in a window."""
        if self.curves or self.reached is not None or not len(x):
            return None
        low, high = np.array([(column.min(), column.max()) for column in x.T]).T
        first = np.argmax(((self.boxes[:, 0] <= high) & (low <= self.boxes[:, 1])).all(axis=1))
        return int(first) if _within(np.array([low, high]), *self.boxes[first]).all() else None

    def locate(self, x: Array) -> Indices:
        """The piece for each of the points x (n, d), or −1. Outside the region, a nearby one."""
        if len(self.pieces) == 1 and self.reached is None:
            return np.zeros(len(x), dtype=int)
        wanted = ~np.isnan(x).any(axis=1)
        if self.reached is not None:
            wanted &= _within(x, *self.reached)
        x = np.clip(x, self.boxes[:, 0].min(axis=0), self.boxes[:, 1].max(axis=0))
        levels = np.reshape(
            [self.region.evaluate(c, x) for c in self.curves], (len(self.curves), len(x))
        ).T
        piece_sides = self.region.sides(self.curves, self.anchors)
        found, least = np.full(len(x), -1), np.full(len(x), np.inf)
        for k, inside in self._search(x, np.flatnonzero(wanted), 0, len(self.pieces)):
            # Rounding can put a point of an edge outside every piece. Take the one it misses least.
            wrong = (levels[inside] > 0) != piece_sides[k]
            miss = np.nansum(wrong * (np.abs(levels[inside]) + np.finfo(float).tiny), axis=1)
            better = (miss < least[inside]) | (found[inside] < 0)
            found[inside[better]], least[inside[better]] = k, miss[better]
        if (lost := wanted & (found < 0)).any():
            from scipy.spatial import KDTree

            lengths = self.region.lengths
            found[lost] = KDTree(self.boxes.mean(axis=1) / lengths).query(x[lost] / lengths)[1]
        return found

    def cells(self, density: float) -> list[tuple[Array, Any]]:
        """For a quadrature: each box, with so many points an axis for each of its features."""
        found = {}
        for box, series in zip(self.boxes, self.pieces, strict=True):
            features = np.array([2 * len(np.unique(np.abs(w))) - 1 for w in series.w.T])
            found[box.tobytes()] = box, (density * features + 4).astype(int)
        return list(found.values())

    def _search(
        self, x: Array, chosen: Indices, first: int, last: int
    ) -> Iterator[tuple[int, Indices]]:
        """The points in each box. Boxes near in the list are near in space, so halve the list."""
        boxes = self.boxes[first:last]
        chosen = chosen[_within(x[chosen], boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0))]
        if len(chosen) and len(boxes) == 1:
            yield first, chosen
        elif len(chosen):
            yield from self._search(x, chosen, first, (first + last) // 2)
            yield from self._search(x, chosen, (first + last) // 2, last)


def groups(labels: Indices) -> list[tuple[int, Indices]]:
    """Each label that is not negative, with the positions at which it occurs."""
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    return [(int(labels[part[0]]), part) for part in np.split(order, starts)[1:]]


def _within(x: Array, low: Array, high: Array) -> np.ndarray:
    return np.asarray(((low <= x) & (x <= high)).all(axis=1))
