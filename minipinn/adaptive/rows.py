"""The weights of the rows, which make a residual free of units and of the size of its patch.

A row is divided by the size that its terms would have if nothing cancelled, Σ |∂R/∂F|·|F|. Among
many patches, |F| is taken as U/hᵅ for a derivative of order α, on a patch of size h, of a field of
size U. So a residual of 1e-6 means about the same on every patch: an error of 1e-6·U or less.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from minipinn.analysis import accuracy
from minipinn.analysis.accuracy import Magnitudes
from minipinn.kernels import Array
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.system import Jacobian, Values, on_mesh
from minipinn.problem.tables.data import SIGMA

CONSERVATION = 100.0  # the weight of a run's mean residual
COLUMN_FLOOR = 0.1  # a feature's column counts as at least this, per unit of its field


class Rows:
    """The scales of the rows of `nodes`, where the fields have the values F."""

    def __init__(self, nodes: Nodes, F: Values, magnitudes: Magnitudes, data_weight: float) -> None:
        mesh, self.several = nodes.mesh, len(nodes.mesh.patches) > 1
        self.magnitudes = magnitudes
        self.amplitudes = accuracy.field_sizes(magnitudes)[None]  # U, as (patches, fields)
        terms: Sequence[Mapping] = [accuracy.by_term(block, magnitudes) for block in nodes.blocks]
        if self.several:
            self.amplitudes = _amplitudes(nodes, F, magnitudes)
            weights = 2 ** np.floor(np.log2(_thinness(mesh)) / 2)  # its root, as a power of two
            terms = _terms(nodes, self.amplitudes, mesh.lengths, weights)
        scales, self.sources = zip(
            *map(accuracy.scale, nodes.blocks, F, terms, (runs.run for runs in nodes.runs)),
            strict=True,
        )
        self.scales = _keeping_sigmas(nodes, scales)
        # Each run counts alike, however many points it has.
        self.shares = [np.bincount(runs.run)[runs.run] ** -0.5 for runs in nodes.runs]
        self.weights = [
            (data_weight if block.residual.kind == "data" else 1) * share / scale
            for block, share, scale in zip(nodes.blocks, self.shares, self.scales, strict=True)
        ]
        self.floor = mesh.space.by_field(COLUMN_FLOOR / self.amplitudes)

        firsts = np.cumsum([0, *(len(runs.patches) for runs in nodes.runs)])
        self.run = np.concatenate(
            [n + runs.run for n, runs in zip(firsts, nodes.runs, strict=False)]
        )
        self.quadrature = CONSERVATION * np.concatenate([r.quadrature for r in nodes.runs])

    def relative_to(self, other: "Rows") -> float:
        """How much larger these scales are than the `other`'s, at most."""
        if self.several:
            return float((self.amplitudes / other.amplitudes).max())
        return max(size / other.magnitudes[key] for key, size in self.magnitudes.items())

    def weighted(self, residuals: Sequence[Array]) -> Array:
        """The blocks' residuals as one vector, whose norm the fit minimises."""
        return self.conserving(np.concatenate(list(map(np.multiply, self.weights, residuals))))

    def on_whole_runs(self, J: Jacobian) -> Jacobian:
        """A probe may reach a patch from only some rows of a run. Through the mean, all do."""
        with_mean, counts = np.bincount(self.run, self.quadrature) > 0, np.bincount(self.run)
        for k, rows in enumerate(J.rows):
            reached = with_mean & (np.bincount(self.run[rows], minlength=len(with_mean)) > 0)
            if reached[self.run[rows]].sum() < counts[reached].sum():
                J.rows[k] = np.union1d(rows, np.flatnonzero(reached[self.run]))
                block = np.zeros((len(J.rows[k]), J.blocks[k].shape[1]), order="F")
                block[np.searchsorted(J.rows[k], rows)] = J.blocks[k]
                J.blocks[k] = block
        return J

    def conserving(self, values: Array, rows: np.ndarray | slice = slice(None)) -> Array:
        """Add to each row a large multiple of the mean over its run. It overwrites `values`.

        Plain least squares lets a little flux leak away near a singular point, and that error
        spreads everywhere. With the means held near zero, what enters a patch leaves it again.
        """
        if not self.several or not values.size:
            return values
        run, quadrature = self.run[rows], self.quadrature[rows]
        if values.ndim == 1:
            return values + np.bincount(run, quadrature * values)[run]
        starts = np.flatnonzero(np.diff(run, prepend=-1))
        for start, end in zip(starts, [*starts[1:], len(run)], strict=True):
            if quadrature[start:end].any():
                values[start:end] += quadrature[start:end] @ values[start:end]
        return values


def _keeping_sigmas(nodes: Nodes, scales: Sequence[Array]) -> list[Array]:
    """Measurements with a sigma share one scale. Their own would cancel their weights 1/σ."""
    weighted = [i for i, block in enumerate(nodes.blocks) if SIGMA in block.residual.given]
    shared = max((np.exp(np.log(scales[i]).mean()) for i in weighted), default=1.0)
    return [np.full(len(s), shared) if i in weighted else s for i, s in enumerate(scales)]


def _amplitudes(nodes: Nodes, F: Values, magnitudes: Magnitudes) -> Array:
    """U for each patch and field, rounded to a power of two so that unchanged rows stay the same.

    On a small patch a field may have to be larger than elsewhere to balance the others, as the
    pressure is at the corner of a moving lid.
    """
    mesh = nodes.mesh
    U = np.tile(
        accuracy.variations(magnitudes, mesh.geometry.region.lengths), (len(mesh.patches), 1)
    )
    if U.shape[1] > 1:
        balanced = np.full(U.shape, np.inf)
        terms = _terms(nodes, U, mesh.lengths)
        for i in range(len(mesh.equations.formulas)):
            block, patch = nodes.blocks[i], nodes.runs[i].patches[nodes.runs[i].run, 0]
            parts = np.zeros(U.shape)
            for probe in block.probes:
                sizes = sum(np.abs(block.slopes[t](F[i])) * terms[i][t] for t in probe.outputs)
                parts[:, probe.field] += np.bincount(patch, sizes, len(U))
            balanced = np.fmin(balanced, U * (parts.sum(axis=1, keepdims=True) - parts) / parts)
        U = np.maximum(U, np.nan_to_num(balanced, posinf=0))
    return 2 ** np.round(np.log2(U))


def _thinness(mesh: Mesh) -> Array:
    """For each patch, the energy ∫|∇u|² of a unit change across it, if that is above one.

    It is large on a thin patch that much flux must cross. Without this weight, a fit could lose
    all of that flux there, at almost no cost in its residual.
    """
    space = mesh.region.space or [0]
    h = (mesh.lengths / mesh.geometry.region.lengths)[:, space]
    return np.maximum(h.prod(axis=1) / h.min(axis=1) ** 2, 1)


def _terms(nodes: Nodes, U: Array, h: Array, weights: Array | float = 1.0) -> Values:
    """U/hᵅ for each term of each block, at each point; over `weights` for a derivative."""
    result: Values = []
    for block in nodes.blocks:
        result.append({})
        for probe in block.probes:
            patch = on_mesh(probe).patch
            for term in probe.outputs:
                sizes = U[:, probe.field] / np.prod(h**term.orders, axis=1)
                result[-1][term] = (sizes / weights if any(term.orders) else sizes)[patch]
    return result
