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
from minipinn.notation.terms import Integrated, Place, coordinate, normal, terms_of
from minipinn.piecewise.joins import BEYOND, beyond
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.placing import Placed, Placer
from minipinn.piecewise.system import MeshPoints, System
from minipinn.problem.blocks.block import FormulaBlock, Locator
from minipinn.problem.blocks.quadrature import Rule, rule
from minipinn.problem.residual import Residual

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
            self._add(residual, list(self._of(residual)))
        if len(mesh.patches) > 1:
            joined = {l: list(self._across_faces(l)) for l in range(mesh.region.d)}
            joined |= {c: list(self._across_curve(i)) for i, c in enumerate(geometry.curves)}
            for surface, runs in joined.items():
                for residual in geometry.joins(surface) if runs else ():
                    self._add(residual, runs)
        self.system = System(self.blocks, mesh.space)

    def _of(self, residual: Residual) -> Iterator[Run]:
        if residual.x is not None:
            yield Run(residual.x, np.zeros(len(residual.x)), 0, 0)
            return
        mesh, slack = self.mesh, self.mesh.region.rounding
        planes, curves = mesh.geometry.surfaces.get(residual.level, ([], []))
        # Residuals at one place share their points.
        where = residual.level, residual.part, id(residual) * bool(residual.unless)
        for place in (
            [residual.at] if residual.level is None else [(*residual.at, p) for p in planes]
        ):
            reached = np.ones(len(mesh.patches), dtype=bool)
            for l, value in place:
                reached &= np.abs(np.clip(value, *mesh.frames[:, :, l].T) - value) <= slack[l]
            for k in np.flatnonzero(reached).tolist():
                yield Run(
                    *self._kept(k, (place, where), self.placer.on_plane, residual, place), k, k
                )
        for curve, (k, patch) in itertools.product(curves, enumerate(mesh.patches)):
            if patch.is_cut or curve not in mesh.geometry.curves:
                key = curve, residual.at, where
                yield Run(*self._kept(k, key, self.placer.on_curve, residual, curve), k, k)

    def _across_faces(self, l: int) -> Iterator[Run]:
        """The joins of each patch with those just above it on axis l."""
        region, (low, high) = self.mesh.region, self.mesh.frames.swapaxes(0, 1)
        wraps = region.periodic[l] & (high[:, l] == region.high[l]) & (low[:, l] > region.low[l])
        i, j = np.nonzero(np.where(wraps, region.low[l], high[:, l])[:, None] == low[:, l])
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
        curve = geometry.curves[which]
        for siblings in self.mesh.by_cell.values():
            for patch, other in itertools.permutations(siblings, 2):
                if other.piece.sides[which] and not patch.piece.sides[which]:
                    k = index[patch]
                    x, quadrature = self._kept(
                        k, (curve, other), self.placer.on_interface, other, curve
                    )
                    yield Run(x, quadrature, k, index[other], x, geometry.astride(curve, x)[2])

    def _kept(self, k: int, key: Any, place: Callable[..., Placed], *arguments: Any) -> Placed:
        """place(patch k, …), computed once for as long as that patch lasts."""
        patch, key = self.mesh.patches[k], (self.placer.checking, key)
        if key not in patch.points:
            patch.points[key] = place(patch, *arguments)
        return patch.points[key]

    def _add(self, residual: Residual, runs: list[Run]) -> None:
        if not (runs := [run for run in runs if len(run.x)]):
            return
        region, x = self.mesh.region, np.concatenate([run.x for run in runs])
        index = np.repeat(np.arange(len(runs)), [len(run.x) for run in runs])
        patches = np.array([(run.patch, run.other) for run in runs])
        quadrature = np.concatenate([run.quadrature for run in runs])
        if len({term.at for term in terms_of(residual.formula)} - {BEYOND}) > 1:
            quadrature[:] = 0  # its other end, as in u(x=0) = u(x=1), may lie in several patches

        known, far = {}, x
        if residual.kind == "join":  # a coefficient that jumps is read just on each side
            far = np.concatenate([run.far for run in runs])
            normals = np.concatenate([run.normals for run in runs])
            nudge = self.mesh.geometry.nudge * np.sign(normals)
            for l, name in enumerate(region.names):
                known[coordinate(name)] = x[:, l] - nudge[:, l]
                known[beyond(name)], known[normal(l)] = far[:, l] + nudge[:, l], normals[:, l]

        @functools.cache
        def locate(at: Place) -> MeshPoints:
            if at in ((), residual.at, BEYOND) and residual.x is None:
                where, owners = (far, patches[index, 1]) if at == BEYOND else (x, patches[index, 0])
                return MeshPoints(where, patch=owners)
            return self._located(x, at)

        equations = self.mesh.equations
        self.blocks.append(
            FormulaBlock(residual, Points(x), equations, False, locate, known, self._make_rule)
        )
        self.runs.append(Runs(index, quadrature, patches))

    def _located(self, x: Array, at: Place) -> MeshPoints:
        where = Points(x).moved(dict(at)).x
        return MeshPoints(
            where, patch=self.mesh.model(np.zeros(self.mesh.space.size)).locate(where)
        )

    def _make_rule(self, integral: Integrated, through: Array) -> tuple[Rule, Locator]:
        """Quadrature cell by cell. The check has other points, so it shows the rule's error too."""
        mesh, density = self.mesh, QUADRATURE[self.placer.checking]
        cells = [(cell.box, (density * cell.basis.widest + 4).astype(int)) for cell in mesh.by_cell]
        found = rule(
            mesh.region, mesh.equations.edges, integral.axes, through, cells, integral.integrand
        )
        return found, functools.partial(self._located, found.x)
