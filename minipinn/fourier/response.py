"""The waves with which an equation answers its data: a forecast of the solution's spectrum.

Paper A's density knows the symbol σ but not the data, so it spends most features on frequencies
that the solution does not have. Here the data comes first:

1. Draw a frequency from the spectrum of a condition along its face, or of a source.
2. Solve σ = 0 for the component across the face. A source also keeps waves as they are.
3. Estimate the amplitude that the data asks of that wave, and prefer the large ones.

Nothing is fitted to the equation. Frequencies ν count cycles across the box, as in
data_spectrum.py, and a complex one is a wave that grows or decays.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minipinn.fourier import data_spectrum
from minipinn.fourier.data_spectrum import FLATTENING, data_of, finite, inputs
from minipinn.kernels import Array
from minipinn.notation.terms import Term
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.collocation import collocate
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.equations import Equations

# These come from experiment on Paper A's Table 1: see tests/benchmarks/starts.py.
POINTS = 2000  # random points at which the data and the coefficients are looked at
SIZING_GRID = 64  # points an axis, where only the sizes are wanted
POOL = 4000  # candidate frequencies, shared among the residuals that have data
FREE = 0.5  # the share of a source's waves that become solutions of σ = 0
MIXED = 0.3  # where waves interact, the share that are the sum of two
ALONG = 0.7  # cycles of Gaussian noise, before σ = 0 is solved
ACROSS = 0.3  # and after it
DECAY = 0.7  # a root's imaginary part adds noise of this many times its size
SLOWEST = 0.25  # no wave counts as flatter than this many cycles
NEGLIGIBLE = 1e-11  # of a polynomial's largest coefficient
UNRESOLVED = 1e-6  # the weight left to a wave beyond the bound


class Forecast(NamedTuple):
    """Candidate waves, with the chance that each deserves; and the likely size of each field."""

    nu: np.ndarray  # (pool, d), complex
    chance: Array  # (pool,)
    sizes: Array  # (fields,)


def draw(equations: Equations, m: int, grid: Array, rng: np.random.Generator) -> Array:
    """m real frequencies (m, d) in cycles per unit, which grid[l] points on axis l can resolve."""
    region, reach = equations.region, (grid - 1) / 2
    reach = np.where(region.periodic, np.floor(reach + 1e-9), reach)
    pool, chance, _ = forecast(equations, grid.tolist(), rng)
    chance = chance * np.where((np.abs(pool.real) <= reach).all(axis=1), 1, UNRESOLVED)
    nu = pool[rng.choice(len(pool), m, p=chance / chance.sum())]

    # Real waves can follow a decay exp(−2π·s·x) if their frequencies spread by about s.
    spread = np.minimum(np.hypot(DECAY * nu.imag, ACROSS * ~region.periodic), reach / 2)
    nu = rng.normal(nu.real, spread)
    nu = np.where(region.periodic, np.round(nu), nu)
    return np.clip(nu, -reach, reach) / region.lengths


def sizes(equations: Equations) -> Array:
    """About how large each field will be, as (fields,)."""
    return forecast(equations, [SIZING_GRID] * equations.region.d, np.random.default_rng(0)).sizes


@np.errstate(all="ignore")  # `finite` deals with data and coefficients that have no value
def forecast(equations: Equations, grid: Sequence[float], rng: np.random.Generator) -> Forecast:
    blocks = collocate(equations, lambda r: scattered(equations.region, r, POINTS, rng))
    data = [_rms(data_of(block, equations)) for block in blocks]
    driving = [k for k, size in enumerate(data) if size] or [0]
    count = max(POOL // len(driving), 100)
    given = {k: data_spectrum.draw(blocks[k], equations, count, grid, rng) for k in driving}

    # A nonlinear equation is linearised first at zero, and then at fields of the sizes found.
    sizes: Array = np.zeros(len(equations.fields))
    for _ in range(1 if all(block.linear for block in blocks) else 2):
        slopes = [_slopes(block, equations, sizes, rng) for block in blocks]
        waves = {k: _answer(blocks[k], nu, slopes, equations, rng) for k, nu in given.items()}
        pool = np.concatenate([*waves.values()])
        gains = [_gains(s, waves.get(k, pool), equations) for k, s in enumerate(slopes)]
        sizes = _sizes(np.array(data), np.array([np.median(gain, axis=0) for gain in gains]))

    # To match data g, a wave needs the amplitude g / gain, as a share of the fields' sizes.
    amplitudes = np.concatenate([data[k] / (gains[k] @ sizes) for k in driving])
    amplitudes /= np.sqrt(1 + 4 * np.pi * np.abs(pool.imag).sum(axis=1))  # the rms of a decay
    chance = finite(amplitudes, len(pool)) ** FLATTENING
    return Forecast(pool, chance if chance.any() else np.ones(len(pool)), sizes)


Slopes = dict[Term, Array]  # ∂R/∂term at each point of a block: the coefficients of its symbol


def _slopes(
    block: FormulaBlock, equations: Equations, sizes: Array, rng: np.random.Generator
) -> Slopes:
    """The residual, linearised at random values of the fields."""
    n = len(block.points)
    values = inputs(block, equations, sizes[:, None] * rng.uniform(-1.5, 1.5, (len(sizes), n)))
    return {term: finite(block.slopes[term](values), n) for term in block.outputs}


def _answer(
    block: FormulaBlock,
    nu: Array,
    slopes: list[Slopes],
    equations: Equations,
    rng: np.random.Generator,
) -> np.ndarray:
    """The waves (m, d) with which the equations answer those of a block's data, ν (m, d)."""
    region, m, slopes = equations.region, len(nu), slopes[: len(equations.formulas)]
    if any(np.ptp(slope) for each in slopes for slope in each.values()):
        nu = nu + (rng.random((m, 1)) < MIXED) * rng.permutation(nu)  # a product adds frequencies
    nu = rng.normal(nu, ALONG)
    nu = np.where(region.periodic, np.round(nu), nu).astype(complex)

    fixed = [l for l, _ in block.residual.at]
    axes = rng.choice(fixed or [*np.flatnonzero(~region.periodic)] or region.d, m)
    solved = rng.random(m) < (1 if fixed else FREE)
    for l in np.unique(axes[solved]):
        rows = solved & (axes == l)
        nu[rows, l] = _roots(slopes, nu[rows], l, equations, rng)
    return nu


def _roots(
    slopes: list[Slopes], nu: np.ndarray, l: int, equations: Equations, rng: np.random.Generator
) -> np.ndarray:
    """For each ν (m, d), a random ν_l at which σ = 0; or its own, if there is none.

    Each has the coefficients of one random point. For a system σ is a determinant. It is a
    polynomial in ν_l, so an FFT of its values round a circle gives its coefficients.
    """
    fields, m, roots = equations.fields, len(nu), nu[:, l].copy()
    degree = sum(max(term.orders[l] for term in each) for each in slopes)
    if len(slopes) != len(fields) or not degree:
        return roots
    radius = np.maximum(np.abs(nu).max(axis=1), 1)
    circle = np.repeat(nu[:, None], degree + 1, axis=1)  # (m, degree + 1, d)
    circle[:, :, l] = np.outer(radius, np.exp(2j * np.pi * np.arange(degree + 1) / (degree + 1)))
    z, point = 2j * np.pi * circle / equations.region.lengths, rng.random(m)
    matrix = np.zeros((m, degree + 1, len(fields), len(fields)), dtype=complex)
    for row, each in enumerate(slopes):
        for term, slope in each.items():
            here = slope[(point * len(slope)).astype(int), None]
            matrix[..., row, fields.index(term.field)] += here * np.prod(z**term.orders, axis=-1)
    c = np.nan_to_num(np.fft.fft(np.linalg.det(matrix)))  # (m, degree + 1), lowest power first

    # The roots of a polynomial are the eigenvalues of its companion matrix.
    present = np.abs(c) > NEGLIGIBLE * np.abs(c).max(axis=1, keepdims=True)
    degrees = (present * np.arange(degree + 1)).max(axis=1)
    for k in np.unique(degrees[degrees > 0]):
        rows = np.flatnonzero(degrees == k)
        companion = np.tile(np.eye(k, k=-1, dtype=complex), (len(rows), 1, 1))
        companion[:, :, -1] = -c[rows, :k] / c[rows, k, None]
        every = np.linalg.eigvals(companion)
        roots[rows] = radius[rows] * every[np.arange(len(rows)), rng.integers(k, size=len(rows))]
    return roots


def _gains(slopes: Slopes, nu: np.ndarray, equations: Equations) -> Array:
    """Σ |coefficient|·|2πw|^orders: the size of a residual's terms for unit waves, (m, fields)."""
    k = 2 * np.pi * np.hypot(np.abs(nu), SLOWEST) / equations.region.lengths
    gains = np.zeros((len(nu), len(equations.fields)))
    for term, slope in slopes.items():
        size = np.abs(slope).mean() * np.prod(k**term.orders, axis=1)
        gains[:, equations.fields.index(term.field)] += size
    return gains


def _sizes(data: Array, gains: Array) -> Array:
    """The size of each field, from each residual's data (residuals,) and gains (residuals, fields).

    A residual in one field asks for data / gain. A field of which nothing is asked, such as a
    pressure, takes the least size at which it balances the rest of a residual.
    """
    alone = (gains > 0) & ((gains > 0).sum(axis=1, keepdims=True) == 1)
    sizes = np.where(alone, data[:, None] / gains, 0).max(axis=0)
    for _ in sizes:
        balancing = (data + gains @ sizes)[:, None] / gains
        least = np.where(balancing > 0, balancing, np.inf).min(axis=0)
        sizes = np.where(sizes > 0, sizes, finite(least, len(sizes)))
    return np.where(sizes > 0, sizes, 1.0)


def _rms(values: Array) -> float:
    return float(np.linalg.norm(values) / np.sqrt(len(values)))
