"""The patches: the pieces of the boxes of a k-d tree, whose faces need not match."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minipinn.kernels import Array
from minipinn.piecewise.basis import Basis
from minipinn.piecewise.geometry import Geometry, Piece, cut
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.space import BoxSeries, Space
from minipinn.problem.blocks.collocation import require_usable
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations


@dataclass(frozen=True, eq=False)
class Cell:
    """A leaf of the tree."""

    box: Array  # (2, d): the low and the high corner
    basis: Basis
    path: tuple[int, ...]  # its root, then 0 or 1 for each halving: siblings differ in the last

    def halves(self, l: int) -> list["Cell"]:
        lower, upper = cut(self.box, l, self.box[:, l].mean())
        return [Cell(lower, self.basis, (*self.path, 0)), Cell(upper, self.basis, (*self.path, 1))]


@dataclass(frozen=True, eq=False)
class Patch:
    """One piece of a cell, with features that are scaled to its frame."""

    cell: Cell
    piece: Piece
    basis: Basis
    points: dict[Any, Any] = field(default_factory=dict)  # those placed so far, for the next fit

    @property
    def frame(self) -> Array:
        return self.piece.frame

    @property
    def is_cut(self) -> bool:
        return self.piece.fill < 1


class Mesh:
    """The patches of some cells, on the region of `equations`, which may be one time window.

    It takes over from an `earlier` mesh the patches of the cells that they share.
    """

    def __init__(
        self,
        equations: Equations,
        geometry: Geometry,
        cells: Sequence[Cell],
        earlier: "Mesh | None" = None,
    ) -> None:
        self.equations, self.geometry = equations, geometry
        known = earlier.by_cell if earlier else {}
        found = {cell: known.get(cell) or _patches(cell, geometry) for cell in cells}
        self.by_cell: dict[Cell, list[Patch]] = {cell: found[cell] for cell in cells if found[cell]}
        self.patches = [patch for patches in self.by_cell.values() for patch in patches]
        if not self.patches:
            require_usable(equations, [])
        self.frames = np.array([p.frame for p in self.patches]).reshape(-1, 2, geometry.region.d)
        self.lengths = self.frames[:, 1] - self.frames[:, 0]  # (patches, d)
        volumes = (self.lengths / equations.region.lengths).prod(axis=1)
        volumes *= [patch.piece.fill for patch in self.patches]
        self.volumes = volumes / volumes.sum()  # as shares of the region

        pieces = []
        for patch in self.patches:
            zeros = np.zeros((len(equations.fields), len(patch.basis.w)))
            pieces.append(BoxSeries(zeros, zeros, patch.basis.w, patch.frame))
        absent = [equations.absent.get(field, ()) for field in equations.fields]
        self.space = Space(pieces, len(equations.guesses), absent)

    @property
    def region(self) -> Domain:
        return self.equations.region

    def with_cells(self, cells: Sequence[Cell]) -> "Mesh":
        return Mesh(self.equations, self.geometry, cells, self)

    def model(self, theta: Array) -> Patches:
        """The fields for the coefficients θ."""
        boxes = np.array([patch.cell.box for patch in self.patches])
        anchors = np.array([patch.piece.anchor for patch in self.patches])
        curves = tuple(self.geometry.curves) if len(self.patches) > len(self.by_cell) else ()
        return Patches(self.space.unpack(theta)[0], boxes, anchors, self.region, curves)


def _patches(cell: Cell, geometry: Geometry) -> list[Patch]:
    pieces = geometry.pieces(cell.box)
    return [Patch(cell, piece, cell.basis.on(piece.frame, geometry.region)) for piece in pieces]


def in_window(cells: Sequence[Cell], region: Domain, t: int) -> list[Cell]:
    """The same cells in space, over the times of another window."""
    along = np.arange(region.d) == t
    return [replace(cell, box=np.where(along, region.box, cell.box)) for cell in cells]
