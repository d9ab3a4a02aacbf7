"""How well each axis is resolved, read from Chebyshev coefficients as Chebfun does.

A smooth function's coefficients fall off quickly, so the degree at which they become small says
how many features it needs. On a periodic axis, Fourier coefficients take their place. The tail at
a degree is the size of all the coefficients from there on.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import scipy.fft

from minipinn.kernels import Array, Operators, Points, tensor_product
from minipinn.notation.functions import evaluate
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.patches import Located, groups
from minipinn.problem.blocks.block import Formulas, Model
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.equations import Equations

TOP = 0.8  # a patch's tail starts at this share of its degree
# Where the lines along one axis cross each other axis: near both ends, where singularities
# usually are, and at irrational places between.
ACROSS = (0.001, 0.2361, 0.618, 0.999)
CHORD_SAMPLES = 48  # points at which a line is tested for lying in a patch
OVERSAMPLING = 1.3  # points on a line, for each degree
DATA_SAMPLES = (4096, 1024)  # along an axis, in one coordinate and in more


def samples(count: int, periodic: bool) -> Array:
    """Points in (0, 1) for `tails`."""
    s = (np.arange(count) + 0.5) / count
    return s if periodic else (1 - np.cos(np.pi * s)) / 2


def tails(values: Array, periodic: bool) -> Array:
    """For values (…, lines, count) on `samples`: the tail (…, degrees) of the worst line."""
    coefficients = np.abs(scipy.fft.rfft(values) if periodic else scipy.fft.dct(values))
    squares = np.cumsum(coefficients[..., ::-1] ** 2, axis=-1)[..., ::-1]
    return np.sqrt(squares.max(axis=-2)) / values.shape[-1]


def lines(boxes: Array, l: int) -> Array:
    """The two ends of some lines along axis l through each box, as (boxes, lines, 2, d)."""
    d = boxes.shape[2]
    axes = [np.array(ACROSS if d < 4 else ACROSS[::3])] * (d - 1)
    unit = tensor_product([*axes, np.array([0.0, 1.0])]).reshape(-1, 2, d)
    unit = unit[..., np.insert(np.arange(d - 1), l, d - 1)]
    return boxes[:, None, :1] + unit * np.diff(boxes, axis=1)[:, None]


def chords(ends: Array, holds: Callable[[Array], np.ndarray]) -> Array:
    """Lines (lines, 2, d), each cut down to its longest stretch on which `holds` is true."""
    x = ends[:, :1] + samples(CHORD_SAMPLES, False)[:, None] * np.diff(ends, axis=1)
    result = np.full(ends.shape, np.nan)
    for i, inside in enumerate(holds(x.reshape(-1, x.shape[2])).reshape(x.shape[:2])):
        first, after = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2).T
        if len(first):
            longest = np.argmax(after - first)
            result[i] = x[i, [first[longest], after[longest] - 1]]
    return result


def of_model(
    model: Model,
    sizes: Array,
    ends: Array,
    degree: float,
    periodic: bool,
    pieces: np.ndarray | None = None,
) -> Array:
    """The tails (boxes, degrees), past `degree`, along the lines `ends` (boxes, lines, 2, d).

    They are relative to the fields' `sizes` (boxes, fields). `pieces` says where each box lies.
    """
    d, count = ends.shape[3], int((1 + periodic) * OVERSAMPLING * degree) + 6
    x = ends[:, :, :1] + samples(count, periodic)[:, None] * np.diff(ends, axis=2)
    points = Points(x.reshape(-1, d))
    if pieces is not None:
        points = Located(points.x, pieces=np.repeat(pieces, x[0].size // d))
    identity = Operators.derivatives((0,) * d)
    values = [
        model.apply(field, identity, points).reshape(x.shape[:3]) / size[:, None, None]
        for field, size in enumerate(sizes.T)
    ]
    return tails(np.nan_to_num(np.concatenate(values, axis=1)), periodic)


def of_mesh(mesh: Mesh, model: Model, amplitudes: Array) -> tuple[Array, Array]:
    """By patch and axis: the tail at the TOP of the degree, and that over the tail at half."""
    degrees = np.array([patch.basis.degrees() for patch in mesh.patches])
    periodic = np.array([patch.basis.periodic & (not patch.is_cut) for patch in mesh.patches])
    top, middle = np.zeros((2, *degrees.shape))
    for l in range(mesh.region.d):
        ends = lines(mesh.frames, l)
        for k, patch in enumerate(mesh.patches):
            if patch.is_cut:
                if ("chords", l) not in patch.points:
                    holds = functools.partial(mesh.geometry.holds, patch.piece)
                    patch.points["chords", l] = chords(ends[k], holds)
                ends[k] = patch.points["chords", l]
        for wraps, chosen in groups(periodic[:, l].astype(int)):
            degree, each = degrees[chosen, l], np.arange(len(chosen))
            found = of_model(
                model, amplitudes[chosen], ends[chosen], degree.max(), bool(wraps), chosen
            )
            top[chosen, l] = found[each, (TOP * degree).astype(int)]
            middle[chosen, l] = found[each, (TOP * degree / 2).astype(int)]
    return top, top / np.maximum(middle, np.finfo(float).tiny)


def with_text(
    mesh: Mesh, tail: Array, decay: Array, residuals: Array
) -> tuple[Array, Array, Array]:
    """A fit's tails and decays (patches, d), with those of each narrow feature of the text.

    A fit may stay smooth by ignoring a rough coefficient, whose tails then name the axis. In the
    tails they count up to the patch's residual, and in the third result, the roughness, in full.
    """
    roughness = tail
    for feature in mesh.geometry.narrow:
        peaks = np.full((len(mesh.patches), 1), feature.peak)
        for l, value in feature.at:
            peaks[(value < mesh.frames[:, 0, l]) | (value > mesh.frames[:, 1, l])] = np.inf
        of_text, its_decay = of_mesh(mesh, Formulas(mesh.region, (feature.signal,)), peaks)
        roughness = np.maximum(roughness, of_text)
        of_text = np.minimum(of_text, residuals[:, None])
        tail, decay = np.maximum(tail, of_text), np.where(of_text > tail, its_decay, decay)
    return tail, decay, roughness


def data_sizes(equations: Equations, kinds: Sequence[str], accuracy: float) -> np.ndarray:
    """The features an axis needs for the sources of these kinds of residual; 0 if all are zero."""
    box = replace(equations.region, cuts=())
    residuals = [r for r in equations.residuals if r.kind in kinds and r.level is None]
    sizes, count = np.zeros(box.d, dtype=int), DATA_SAMPLES[box.d > 1]
    for l in range(box.d):
        counts = [count if k == l else 15 // (box.d - 1) for k in range(box.d)]
        unit = map(samples, counts, box.periodic)
        axes = [low + length * s for low, length, s in zip(box.low, box.lengths, unit, strict=True)]
        for residual in (r for r in residuals if l not in dict(r.at)):
            points = on_grid(box, axes)(residual)
            unknowns = dict.fromkeys(residual.formula.free_symbols, np.float64(0))
            known = unknowns | box.values(points.x)
            source = evaluate(residual.formula, known, len(points))
            shape = [1 if k in dict(residual.at) else n for k, n in enumerate(counts)]
            if np.isfinite(source).all() and source.any():
                lines = np.moveaxis(source.reshape(shape), l, -1).reshape(-1, count)
                tail = tails(lines / np.abs(lines).max(), box.periodic[l])
                sizes[l] = max(sizes[l], (1 + box.periodic[l]) * np.sum(tail > accuracy * tail[0]))
    return sizes
