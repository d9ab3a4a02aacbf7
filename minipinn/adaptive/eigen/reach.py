"""Refine until no mode in a range of eigenvalues can hide from the mesh.

A residual speaks only for the modes that were found. On a long strip, say, the mesh may suit those
with many waves across it, and miss those with many waves along it. But the symbol knows them all:
near each point, a mode is made of the waves exp(ik·x) at which the symbol of A − λB vanishes.
Those that decay count only beside a surface that can bind them, as edges.py finds.
"""

from dataclasses import replace

import numpy as np

from minipinn.adaptive.eigen.edges import surface_states
from minipinn.adaptive.eigen.pencil import Pencil
from minipinn.adaptive.estimate.sample import SAMPLES, SAMPLES_IN_A_PATCH
from minipinn.adaptive.evolution import stability
from minipinn.kernels import Array
from minipinn.piecewise.marching import Time
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.substructuring import TooLarge

DAMPED = 0.5  # a wave that decays faster than this, per radian, is not one of a mode's
MOST = 0.98  # the waves at this share of a patch's points count, since k is unbounded at a pole
SPARE = (1.1, 6)  # a wave shows with this many times the least number of features, and so many more
ALONE = (800, 3000, 3000, 3000)  # the most features on a single patch, by the number of coordinates
MOST_FEATURES = 100_000
# Both from experiment. A surface state's λ = k² − s² may be small, so it needs more features.
CANCELLING = 1.7
DECAYS_PER_FEATURE = 1.3  # n features show exp(−s·x) on a length h, if s·h is below this × n


def resolving(
    mesh: Mesh,
    pencil: Pencil,
    reach: Array,
    limits: tuple[int, int],
    rng: np.random.Generator,
) -> Mesh:
    """`mesh`, with features enough for the waves at each λ in `reach`."""
    d = mesh.region.d
    while True:
        k, decays = np.max([_rates(mesh, pencil, lam, rng) for lam in reach], axis=0)
        # A period needs two features for each wave, and an interval π, as for polynomials.
        periodic = np.array([patch.basis.periodic for patch in mesh.patches])
        needed = SPARE[0] * k * mesh.lengths / np.where(periodic, np.pi, 2) + SPARE[1]
        # A few halvings reach a thin layer on a plane. Along a curve, it takes a chain of patches.
        layers = decays * mesh.lengths / DECAYS_PER_FEATURE
        is_cut = np.array([[patch.is_cut] for patch in mesh.patches])
        needed = np.maximum(needed, np.where(is_cut, layers, layers.clip(max=limits[1])))
        if not needed.prod(axis=1).sum() < MOST_FEATURES:
            raise TooLarge
        room = ALONE[d - 1] if len(mesh.patches) == 1 else limits[1] ** d
        cells, split = [], False
        for cell in mesh.by_cell:
            in_cell = [patch.cell is cell for patch in mesh.patches]
            wanted, layer = needed[in_cell].max(axis=0), layers[in_cell].max(axis=0)
            too_thin = layer > np.maximum(wanted, cell.basis.sizes)
            if (np.maximum(wanted, layer) <= cell.basis.sizes).all():
                cells.append(cell)
            elif wanted.prod() <= room and not too_thin.any():
                sizes = np.maximum(wanted, cell.basis.sizes)
                cells.append(replace(cell, basis=cell.basis.resized(sizes)))
            else:
                basis, split = cell.basis.resized(cell.basis.sizes.clip(*limits)), True
                cells += replace(cell, basis=basis).halves(int(np.maximum(wanted, layer).argmax()))
        mesh = mesh.with_cells(cells)
        if not split:
            return mesh


def _rates(mesh: Mesh, pencil: Pencil, lam: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The largest wavenumber and decay rate of a mode along each axis, both as (patches, d)."""
    pencil.w = None
    nodes = Nodes(Mesh(pencil.shifted(float(lam)), mesh.geometry, list(mesh.by_cell), mesh), False)
    runs, d, count = nodes.runs[0], mesh.region.d, len(nodes.runs[0].patches)
    each = max(SAMPLES // count, SAMPLES_IN_A_PATCH)
    # In each run, points spread evenly by volume: its weights sum to one.
    shares = np.arange(count)[:, None] + rng.uniform(size=(count, each))
    chosen = np.searchsorted(np.cumsum(runs.quadrature), shares.ravel()).clip(max=len(runs.run) - 1)
    result, F = np.zeros((len(mesh.patches), d)), nodes.system.inputs(np.zeros(mesh.space.size))
    across = stability.lowest_wave(mesh.equations)[None]  # the other axes take at least this much
    for l in range(d):
        s = stability.growth_rates(
            nodes.mesh.equations, nodes.blocks, F, chosen, Time(l, 1), across, even=True
        )
        k = np.where(np.abs(s.real) < DAMPED * s.imag, s.imag, 0).max(axis=(1, 2), initial=0)
        result[runs.patches[:, 0], l] = np.quantile(k.reshape(count, each), MOST, axis=1)
    waves, decays = surface_states(nodes)
    return np.maximum(result, CANCELLING * waves), decays
