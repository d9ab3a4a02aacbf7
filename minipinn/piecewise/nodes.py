"""Every residual of a mesh at its collocation points, joins included.

Each residual becomes one block, over all patches. Its points come in runs: a run is the inside of
one patch, one of its faces, or one join.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from minipinn.kernels import Array, Points
from minipinn.notation.jumps import BEYOND, beyond
from minipinn.notation.terms import Elsewhere, Place, coordinate, normal, terms_of
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.placing import Placed, Placer
from minipinn.piecewise.system import MeshPoints, System
from minipinn.problem.blocks.block import FormulaBlock, Locator
from minipinn.problem.blocks.elsewhere import rule_for
from minipinn.problem.blocks.quadrature import Rule
from minipinn.problem.domain import Domain
from minipinn.problem.residual import UNIFORM, Residual

QUADRATURE = (1.6, 2.1)  # points an axis for each feature, in an integral: to fit, and to check


class Run(NamedTuple):
    x: Array  # (n, d)
    quadrature: Array  # (n,) weights that give the mean over the run; zeros if it has none
    patch: int
    other: int  # the patch beyond a join, and otherwise the same one
    far: Array | None = None  # (n, d) the points as that patch has them, across a period
    normals: Array | None = None  # (n, d) from `patch` to `other`


class Runs(NamedTuple):
    """The runs of one block."""

    run: np.ndarray  # (n,) the run of each point
    quadrature: Array  # (n,)
    patches: np.ndarray  # (runs, 2)


class Nodes:
    """The blocks to fit on, or those for `checking` the fit."""

    def __init__(self, mesh: Mesh, checking: bool) -> None:
        self.mesh, self.placer, geometry = mesh, Placer(mesh, checking), mesh.geometry
        self.blocks: list[FormulaBlock] = []
        self.runs: list[Runs] = []
        for residual in mesh.equations.residuals:
            if residual.kind not in (UNIFORM, "join"):  # the features and the joins see to those
                self._add(residual, list(self._of(residual)))
        if len(mesh.patches) > 1:
            joined = {l: list(self._across_faces(l)) for l in range(mesh.region.d)}
            joined |= {c: list(self._across_curve(i)) for i, c in enumerate(geometry.curves)}
            for surface, runs in joined.items():
                for residual in geometry.joins(surface) if runs else ():
                    self._add(residual, runs)
        self.system = System(self.blocks, mesh.space)

    def _of(self, residual: Residual) -> Iterator[Run]:
        """Its measurements; or a run on each patch that its planes or curves may reach."""
        if residual.x is not None:
            yield Run(residual.x, np.zeros(len(residual.x)), 0, 0)
            return
        mesh, planes, curves = self.mesh, [residual.at], list[Any]()
        if residual.level is not None:
            found, curves = mesh.geometry.surfaces[residual.level]
            planes = [(*residual.at, plane) for plane in found]
        # Residuals that hold at one place share their points, unless they give way to others.
        place = residual.at, residual.level, residual.part, id(residual) if residual.unless else 0
        for plane in planes:
            for k in self._touching(plane):
                placed = self._kept(k, (plane, place), self.placer.on_plane, residual, plane)
                yield Run(*placed, k, k)
        for curve, (k, patch) in itertools.product(curves, enumerate(mesh.patches)):
            if patch.is_cut or curve not in mesh.geometry.curves:
                placed = self._kept(k, (curve, place), self.placer.on_curve, residual, curve)
                yield Run(*placed, k, k)

    def _touching(self, plane: Place) -> list[int]:
        frames, slack = self.mesh.frames, self.mesh.region.rounding
        touches = np.ones(len(frames), dtype=bool)
        for l, value in plane:
            touches &= np.abs(np.clip(value, frames[:, 0, l], frames[:, 1, l]) - value) <= slack[l]
        return np.flatnonzero(touches).tolist()

    def _across_faces(self, l: int) -> Iterator[Run]:
        """The joins of each patch with those just above it on axis l, or across its period."""
        region, (low, high) = self.mesh.region, self.mesh.frames.swapaxes(0, 1)
        wraps = region.periodic[l] & (high[:, l] == region.high[l]) & (low[:, l] > region.low[l])
        tops = np.where(wraps, region.low[l], high[:, l])
        i, j = np.nonzero(tops[:, None] == low[:, l])  # the top of patch i is level with j's bottom
        overlap = np.minimum(high[i], high[j]) > np.maximum(low[i], low[j])
        for k, other in np.c_[i, j][np.delete(overlap, l, axis=1).all(axis=1)].tolist():
            above = self.mesh.patches[other]
            x, quadrature = self._kept(k, (l, above), self.placer.on_face, above, l)
            far, normals = x.copy(), np.zeros(x.shape)
            far[:, l], normals[:, l] = low[other, l], 1
            yield Run(x, quadrature, k, other, far, normals)

    def _across_curve(self, which: int) -> Iterator[Run]:
        """The joins between the patches of one cell that lie on the two sides of a curve."""
        geometry, index = self.mesh.geometry, {p: k for k, p in enumerate(self.mesh.patches)}
        curve, place = geometry.curves[which], self.placer.on_interface
        for siblings in self.mesh.by_cell.values():
            negative = [patch for patch in siblings if not patch.piece.sides[which]]
            positive = [patch for patch in siblings if patch.piece.sides[which]]
            for k, other in itertools.product(map(index.__getitem__, negative), positive):
                x, quadrature = self._kept(k, (curve, other), place, other, curve)
                yield Run(x, quadrature, k, index[other], x, geometry.astride(curve, x)[2])

    def _kept(self, k: int, key: Any, place: Callable[..., Placed], *arguments: Any) -> Placed:
        """place(patch k, …), computed once for as long as that patch lasts."""
        patch, key = self.mesh.patches[k], (self.placer.checking, key)
        if key not in patch.points:
            patch.points[key] = place(patch, *arguments)
        return patch.points[key]

    def _add(self, residual: Residual, runs: list[Run]) -> None:
        """Make one block of these runs."""
        if not (runs := [run for run in runs if len(run.x)]):
            return
        x = np.concatenate([run.x for run in runs])
        index = np.repeat(np.arange(len(runs)), [len(run.x) for run in runs])
        patches = np.array([(run.patch, run.other) for run in runs])
        quadrature = np.concatenate([run.quadrature for run in runs])
        if len({term.at for term in terms_of(residual.formula)} - {BEYOND}) > 1:
            quadrature[:] = 0  # its other end, as in u(x=0) = u(x=1), may lie in several patches

        # Where a term is read at the run's points, their patch is known. Otherwise, search.
        located, known = dict[Place, MeshPoints](), dict[Any, Array]()
        if residual.x is None:
            located[()] = located[residual.at] = MeshPoints(x, patch=patches[index, 0])
        if residual.kind == "join":
            far = np.concatenate([run.far for run in runs])
            located[BEYOND] = MeshPoints(far, patch=patches[index, 1])
            known = self._on_both_sides(x, far, np.concatenate([run.normals for run in runs]))

        @functools.cache
        def locate(at: Place) -> MeshPoints:
            return located[at] if at in located else self._located(x, at)

        equations, make_rule = self.mesh.equations, self._make_rule
        block = FormulaBlock(residual, Points(x), equations, False, locate, known, make_rule)
        self.blocks.append(block)
        self.runs.append(Runs(index, quadrature, patches))

    def _on_both_sides(self, x: Array, far: Array, normals: Array) -> dict[Any, Array]:
        """The symbols of a join. A coefficient that jumps is read just on each side of it."""
        known, nudge = dict[Any, Array](), self.mesh.geometry.nudge * np.sign(normals)
        for l, name in enumerate(self.mesh.region.names):
            known[coordinate(name)] = x[:, l] - nudge[:, l]
            known[beyond(name)] = far[:, l] + nudge[:, l]
            known[normal(l)] = normals[:, l]
        return known

    def _located(self, x: Array, at: Place) -> MeshPoints:
        x, zero = Points(x).moved(dict(at)).x, self.mesh.model(np.zeros(self.mesh.space.size))
        return MeshPoints(x, patch=zero.locate(x))

    def _make_rule(self, symbol: Elsewhere, region: Domain, x: Array) -> tuple[Rule, Locator]:
        """Quadrature cell by cell. The check has other points, so it shows the rule's error too."""
        mesh, density = self.mesh, QUADRATURE[self.placer.checking]
        cells = [(cell.box, (density * cell.basis.widest + 4).astype(int)) for cell in mesh.by_cell]
        if mesh.equations.past:
            cells += mesh.equations.past.cells(density)
        found = rule_for(symbol, region, mesh.equations.edges, x, cells)
        return found, functools.partial(self._located, found.x[:, : mesh.region.d])
