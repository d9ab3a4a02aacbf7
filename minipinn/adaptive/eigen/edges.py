"""Surface states: modes that cling to a boundary or an interface, and decay away from it.

Freeze the coefficients at a point of the surface. At the depth z, and the distance y along it, such
a mode is a sum of the waves exp(s·z + ik·y), Re s < 0, that solve the equation. It exists at those
k where a sum of them also meets the conditions: there the Lopatinskii determinant vanishes.

For −∇²u = λu with ∂u/∂n = h·u, the equation gives s = −√(k² − λ), and the condition s = −h.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from minipinn.adaptive.evolution.stability import companion
from minipinn.kernels import Array, Points
from minipinn.notation.jumps import BEYOND
from minipinn.notation.terms import Place, normal
from minipinn.piecewise.nodes import Nodes, Runs
from minipinn.piecewise.system import on_mesh
from minipinn.problem.blocks.block import FormulaBlock

LADDER = np.r_[0, np.geomspace(1, 1e7, 150)]  # the k that are tried, times the size of the region
TURN = np.pi / 6  # a phase that turns this far between two of them has passed close to a zero
DEPTH = 1e-4  # coefficients are read this share of the region inside, since 1/r has no value at 0
SAMPLES = (16, 2)  # points on a surface, and the least on each patch of it
HIGH_ORDER = 6  # from experiment: past second order, a layer counts as this many times thinner
REGULAR = 1e12  # the largest condition number with which the top derivatives can be solved for


class Side(NamedTuple):
    """Where conditions read the fields. An interface has two sides, and so have linked faces."""

    at: Place
    x: Array  # (n, d)
    inward: Array  # (n, d) unit normals
    patches: np.ndarray  # (n,)


def surface_states(nodes: Nodes) -> tuple[Array, Array]:
    """The largest wavenumber and decay rate of such a mode on each axis, both as (patches, d)."""
    region = nodes.mesh.region
    waves, decays = np.zeros((2, len(nodes.mesh.patches), region.d))
    k = LADDER / region.lengths.max() if region.d > 1 else np.zeros(1)
    for blocks, chosen in _surfaces(nodes):
        sides = _sides(nodes, blocks, chosen)
        tangents = np.array([scipy.linalg.svd(n[None])[2][-1] for n in sides[0].inward])
        along = 1j * k[:, None] * tangents[:, None]  # (n, k, d)
        found = [_decaying(nodes, side, along) for side in sides]
        matrices = [
            _symbol(nodes, blocks, chosen, side.at, side.inward, along) @ each.derivatives
            for side, each in zip(sides, found, strict=True)
        ]
        # k = 0 always counts: its mode may be at any λ in the range, even a complex one.
        bound = np.c_[np.ones(len(chosen), dtype=bool), _passes_zero(matrices, found)]
        for side, each in zip(sides, found, strict=True):
            rate = (bound * np.abs(each.s.real).max(axis=2, initial=0)).max(axis=1, keepdims=True)
            rate *= HIGH_ORDER if _orders(nodes, side.inward).max() > 2 else 1
            wave = (bound * k).max(axis=1, keepdims=True)
            np.maximum.at(decays, side.patches, rate * np.abs(side.inward))
            np.maximum.at(waves, side.patches, wave * np.sqrt(np.abs(1 - side.inward**2)))
    return waves, decays


def _surfaces(nodes: Nodes) -> Iterator[tuple[list[FormulaBlock], np.ndarray]]:
    """The conditions or joins on each surface that could bind a mode, and some of their points."""
    equations, geometry = nodes.mesh.equations, nodes.mesh.geometry
    groups: dict[object, tuple[list[FormulaBlock], Runs]] = {}
    for block, runs in zip(nodes.blocks, nodes.runs, strict=True):
        r, places = block.residual, frozenset(term.at for term in block.outputs)
        if r.kind != "equation" and len(r.at) + (r.level is not None) < 2:  # not at a corner
            where = block.points.x.tobytes() if len(places) == 1 or r.kind == "join" else places
            groups.setdefault(where, ([], runs))[0].append(block)

    is_system = len(equations.fields) > (2 if equations.complex else 1)
    for blocks, runs in groups.values():
        # A single field is bound only by a condition with a length of its own, such as 1/h.
        has_length = any(len({sum(term.orders) for term in b.outputs}) > 1 for b in blocks)
        if not (is_system or has_length):
            continue
        counts = np.bincount(runs.run)
        each = max(SAMPLES[0] // len(counts), SAMPLES[1])
        chosen = np.unique(np.linspace(counts.cumsum() - counts, counts.cumsum() - 1, each).round())
        chosen = chosen.astype(int)
        if blocks[0].residual.kind == "join":  # leave out those that only refinement made
            x = blocks[0].points.x[chosen]
            cells = [[nodes.mesh.patches[p].cell for p in pair] for pair in runs.patches]
            on_curve = np.array([a is b for a, b in cells])[runs.run[chosen]]
            on_plane = [x[:, l] == value for l, value in geometry.planes]
            chosen = chosen[np.any([on_curve, *on_plane], axis=0)]
        if len(chosen) and len({len(block.points) for block in blocks}) == 1:
            yield blocks, chosen


def _sides(nodes: Nodes, blocks: Sequence[FormulaBlock], chosen: np.ndarray) -> list[Side]:
    region, first, sides = nodes.mesh.region, blocks[0], []
    probes = {probe.outputs[0].at: probe for block in blocks for probe in block.probes}
    for at, probe in probes.items():
        x, patches = probe.points.x[chosen], on_mesh(probe).patch
        if first.residual.kind == "join":
            n = np.transpose([first.known[normal(l)][chosen] for l in range(region.d)])
            inward = n if at == BEYOND else -n
        elif first.residual.level is not None:
            _, beyond, n = nodes.mesh.geometry.astride(first.residual.level, x)
            inward = np.where(region.contains(beyond)[:, None], n, -n)
        else:
            l, value = at[0]
            n = np.tile(np.eye(region.d)[l], (len(x), 1))
            inward = -n if value == region.high[l] else n
        sides.append(Side(at, x, inward, patches[chosen]))
    return sides


def _orders(nodes: Nodes, inward: Array) -> np.ndarray:
    """The highest derivative of each field across the surface."""
    equations, axes = nodes.mesh.equations, np.flatnonzero(inward.any(axis=0)).tolist()
    return np.array([equations.order(field, *axes) for field in equations.fields])


def _symbol(
    nodes: Nodes,
    blocks: Sequence[FormulaBlock],
    chosen: np.ndarray,
    at: Place,
    inward: Array,
    along: Array,
) -> np.ndarray:
    """The blocks' coefficients of u, u_z, … up to each field's top, as (n, k, blocks, columns)."""
    fields, orders = nodes.mesh.equations.fields, _orders(nodes, inward)
    result = np.zeros((*along.shape[:2], len(blocks), len(fields), orders.max() + 1), dtype=complex)
    for i, block in enumerate(blocks):
        for term in (term for term in block.outputs if term.at == at):
            powers = np.zeros_like(result[:, :, 0, 0])  # a polynomial in ∂/∂z, lowest power first
            slope = np.broadcast_to(block.slopes[term]({}), len(block.points))
            powers[..., 0] = slope[chosen, None]
            for l in np.repeat(range(len(term.orders)), term.orders):  # ∂/∂x = ik·t + n·∂/∂z
                raised = np.pad(powers[..., :-1], [(0, 0), (0, 0), (1, 0)])
                powers = along[..., l, None] * powers + inward[:, None, l, None] * raised
            result[:, :, i, fields.index(term.field)] += powers
    up_to_top = np.arange(orders.max() + 1) <= orders[:, None]
    return np.nan_to_num(result[..., up_to_top], posinf=0, neginf=0)


class Waves(NamedTuple):
    """The half of the equation's waves that decay fastest, at n points and for each k."""

    s: np.ndarray  # (n, k, m)
    span: np.ndarray  # (n, k, states, m) orthonormal, with each ∂/∂z in units of the largest |s|
    derivatives: np.ndarray  # (n, k, columns, m) the same, in the columns of `_symbol`
    usable: np.ndarray  # (n, k) do they all decay, and did the equation determine them?


def _decaying(nodes: Nodes, side: Side, along: Array) -> Waves:
    equations, orders = nodes.mesh.equations, _orders(nodes, side.inward)
    inside = Points(side.x + DEPTH * equations.region.lengths * side.inward)
    blocks = [
        FormulaBlock(r, inside, equations) for r in equations.residuals[: len(equations.formulas)]
    ]
    symbol = _symbol(nodes, blocks, np.arange(len(inside)), (), side.inward, along)

    # 1. Solve for the top derivatives. The states v = (u, u_z, …) then have v′ = C·v.
    C, columns, leading = companion(symbol, np.cumsum(orders + 1) - 1)
    identity, m = np.eye(C.shape[2]), C.shape[2] // 2
    s: np.ndarray = np.linalg.eigvals(C)
    s = np.take_along_axis(s, np.argsort(s.real), axis=2)

    # 2. The product of C − s over the other roots leaves only the waves that decay. Unlike
    #    eigenvectors, it stays accurate where roots coincide.
    largest = np.abs(s).max(axis=2, initial=1 / equations.region.lengths.max())[..., None, None]
    units = largest ** np.concatenate([np.arange(order) for order in orders])
    product = identity
    for root in np.moveaxis(s[..., m:, None, None], 2, 0):
        product = product @ (C * units / units.mT - root * identity) / largest
    span = np.linalg.svd(product * np.ones_like(C))[0][..., :m]
    decay = (s[..., :m].real < -np.abs(s[..., :m]) / 100).all(axis=2)
    regular = np.linalg.cond(leading) < REGULAR
    return Waves(s[..., :m], span, columns * units @ span, decay & regular)


def _passes_zero(matrices: Sequence[np.ndarray], found: Sequence[Waves]) -> np.ndarray:
    """Does the matrix M of the conditions become singular on the way to each k? As (n, k − 1).

    Then M(k)⁻¹·M(next k) has a negative eigenvalue, once both are written for like waves.
    """
    M = np.concatenate(matrices, axis=3)
    aligned = [
        part[:, 1:] @ each.span[:, 1:].mT.conj() @ each.span[:, :-1]
        for part, each in zip(matrices, found, strict=True)
    ]
    sizes = np.abs(M[:, :-1]).max(axis=3, keepdims=True, initial=np.finfo(float).tiny)
    ratios = np.linalg.pinv(M[:, :-1] / sizes) @ (np.concatenate(aligned, axis=3) / sizes)
    turned = (np.abs(np.angle(np.linalg.eigvals(np.nan_to_num(ratios)))) > TURN).any(axis=2)
    usable = np.all([each.usable for each in found], axis=0) & (M.shape[2] == M.shape[3])
    return np.asarray(turned & usable[:, 1:] & usable[:, :-1])
