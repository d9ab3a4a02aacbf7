"""Which frequencies are in a problem's data: its sources, conditions and measurements.

The data of a residual is g = R(fields = 0), what is left of it without the unknowns. Frequencies ν
count cycles across the box here, ν_l = w_l·length_l, so nothing depends on units.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import toeplitz
from scipy.spatial.distance import pdist

from minipinn.kernels import Array, Points
from minipinn.notation.terms import Term
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.equations import Equations

LINES = 4  # along each axis, the data is transformed on this many lines
SAMPLES = (32, 1024)  # the least and the most points on a line
OVERSAMPLING = 4  # frequencies tried for each cycle across the box
REWEIGHTINGS = 8
RIDGE = 1e-6  # waves whose squared amplitude is a smaller share of the data's are left out
FLATTENING = 0.5  # draw ∝ amplitude^this, since the weak waves need features too
PAIRED = 500  # scattered points that are compared with one another
NEAREST = 20  # the fewest pairs that give a correlation
DECORRELATED = 0.6  # the correlation at which a length is read off


def inputs(block: FormulaBlock, equations: Equations, fields: Array | None = None) -> dict:
    """A block's inputs where the fields (fields, n) are flat and the constants at their guesses."""
    values: dict = block.at_zero(equations.guesses)
    for term in block.outputs:
        assert isinstance(term, Term)
        field = equations.fields.index(term.field)
        values[term] = np.float64(0) if fields is None or any(term.orders) else fields[field]
    return values


def finite(values: Array, n: int) -> Array:
    """The values as (n,), with zero wherever there is none."""
    return np.nan_to_num(np.broadcast_to(values, n), nan=0, posinf=0, neginf=0)


def data_of(block: FormulaBlock, equations: Equations) -> Array:
    """g at the block's points, as (n,)."""
    return finite(block.value(inputs(block, equations)), len(block.points))


def draw(
    block: FormulaBlock,
    equations: Equations,
    m: int,
    grid: Sequence[float],
    rng: np.random.Generator,
) -> Array:
    """m frequencies ν (m, d) of a block's data. Across a face they are zero, for want of data."""
    region, residual, g = equations.region, block.residual, data_of(block, equations)
    nu, free = np.zeros((m, region.d)), [l for l in range(region.d) if l not in dict(residual.at)]
    if not np.ptp(g):
        return nu
    g = g / np.abs(g).max()
    if residual.x is not None or residual.level is not None:  # no straight line lies in these
        some = rng.permutation(len(g))[:PAIRED]
        width = bandwidth(block.points.x[some] / region.lengths, g[some])
        nu[:, free] = rng.normal(scale=width, size=(m, len(free)))
        return nu

    # Each axis is drawn by itself. Its lines pass through points where the data is large.
    through = block.points.x[rng.choice(len(g), LINES, p=np.abs(g) / np.abs(g).sum())]
    for l in free if residual.given else region.axes_of(residual.formula):
        n, steps = int(np.clip(grid[l], *SAMPLES)), 1 if region.periodic[l] else OVERSAMPLING
        tried = np.arange(steps * n // 2) / steps
        starts = np.unique(np.where(np.arange(region.d) == l, region.low, through), axis=0)
        x = np.repeat(starts, n, axis=0)
        x[:, l] += region.lengths[l] * np.tile(np.arange(n) + 0.5, len(starts)) / n
        lines = data_of(FormulaBlock(residual, Points(x), equations), equations).reshape(-1, n)
        used = (region.contains(x) & residual.covers(region, x)).reshape(-1, n)
        chance = sum(amplitudes(*line, tried) for line in zip(lines, used, strict=True))
        chance = chance**FLATTENING
        if chance.any():
            nu[:, l] = rng.choice(tried, m, p=chance / chance.sum()) * rng.choice([-1, 1], m)
    return nu


def amplitudes(g: Array, used: np.ndarray, nu: Array) -> Array:
    """The amplitudes |c_k| (k,) of few waves ν_k that sum to g (n,), at its evenly spaced points.

    An FFT would take g to be periodic, and spread the jump between its ends over all frequencies.
    A window cures that, but hides what lies near the ends. So instead, fit g where it is `used` by
    more waves than there are points, and seek a sparse fit by iteratively reweighted least squares
    (FOCUSS: Gorodnitsky and Rao, 1997). With E_jk = exp(2πi ν_k j/n) and ρ the last |c|²,

        c = diag(ρ) Eᴴ (Re(E diag(ρ) Eᴴ) + ridge)⁻¹ g
    """
    E = np.exp(2j * np.pi * np.outer(np.arange(len(g)) / len(g), nu))  # (n, k)
    if not (largest := np.abs(g[used]).max(initial=0)):
        return np.zeros(len(nu))
    g, rho = g[used] / largest, 1 / (1 + nu**2)
    for _ in range(REWEIGHTINGS):
        gram = toeplitz(E.real @ rho)[np.ix_(used, used)]
        gram += RIDGE * len(g) * np.eye(len(g))
        rho = (rho * np.abs(np.linalg.solve(gram, g) @ E[used])) ** 2
    return largest * np.sqrt(rho)


def bandwidth(x: Array, g: Array) -> float:
    """The width s of a Gaussian spectrum that suits the values g (n,) at scattered x (n, d).

    Values a distance h apart then have the correlation exp(−2π²s²h²). It is measured by the
    variogram, mean (g_i − g_j)² = 2·variance·(1 − correlation), over the pairs up to each distance.
    """
    h, squares = pdist(x), pdist(g[:, None], "sqeuclidean")
    if not squares.any() or not h.any():
        return 0.0
    order = np.argsort(h)
    counts = np.arange(1, len(h) + 1)
    lost = np.cumsum(squares[order]) / counts / squares.mean()  # 1 − correlation; at last, 1
    mean_square_h = np.cumsum(h[order] ** 2) / counts
    enough = (counts >= min(NEAREST, len(h))) & (mean_square_h > 0)
    first = np.argmax(enough & (lost >= 1 - DECORRELATED))
    return float(np.sqrt(-np.log(DECORRELATED) / (2 * np.pi**2 * mean_square_h[first])))
