"""Is what the result leaves of the data noise, or a pattern?

Noise at one point says nothing of the noise at the next. So join each point to its neighbours, and
ask whether the misses m at the two ends of an edge agree more than chance allows. Where the
standard deviations σ are given, χ² = Σ (m/σ)² also tests the size of the misses.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.special

from minipinn.adaptive.estimate.estimate import Result
from minipinn.analysis.accuracy import rms
from minipinn.kernels import Array, Points
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.residual import Residual
from minipinn.problem.tables.data import MEASURED, observed, subject

PATTERN, HOPELESS = 0.02, 0.75  # the largest pattern and misfit, as shares of the data's spread
UNLIKELY = 1e-3  # a χ² that chance reaches less often than this is too large
SIGMAS = 3  # chance passes this many standard deviations about once in 700 times
FEW = 0.62  # z below is at most √edges, so among few points this share of that is enough
NEIGHBOURS = 8  # candidates for the edges of each point
DIGITS = 7  # data with more significant digits counts as not rounded
COARSEST = 0.5  # a step above this share of the spread is the signal, not rounding


class Misfit(NamedTuple):
    """Of one measured field. Sizes are root mean squares, as shares of the data's spread."""

    pattern: float  # the part that neither noise nor rounding explains
    size: float
    field: str
    place: Array  # (d,) where it is largest
    points: int
    noise: float | None = None  # the usual σ, if it is given, as in rows.py: over twice the field
    chi_square: float = 0.0  # per degree of freedom
    chance: float = 1.0  # that noise of the given σ would make χ² so large

    @property
    def is_poor(self) -> bool:
        too_large = self.size > HOPELESS if self.noise is None else self.chance < UNLIKELY
        return self.pattern > PATTERN or too_large


def misfits(result: Result) -> list[Misfit]:
    equations, found = result.mesh.equations, []
    measured = [residual for residual in equations.residuals if residual.x is not None]
    count = sum(len(observed(residual)[0]) for residual in measured)
    for residual in measured:
        (x, y, sigma), fitted = observed(residual), at_data(result, residual)
        weights = np.ones(len(x)) if sigma is None else 1 / sigma / rms(1 / sigma)
        spread, misses = float(np.std(y)) or rms(fitted) or 1.0, weights * (fitted - y)
        shared = pattern(x / equations.region.lengths, y, fitted, weights) / spread
        field, place = subject(residual), x[np.argmax(np.abs(misses))]
        misfit = Misfit(shared, rms(misses) / spread, field, place, len(x))
        if sigma is not None:  # each constant uses up a degree of freedom, which the fields share
            freedom = max(len(x) * (1 - len(equations.constants) / count), 1)
            total = float(np.sum(((fitted - y) / sigma) ** 2))
            misfit = misfit._replace(
                noise=np.exp(np.log(sigma).mean()) / (rms(y) + rms(fitted) or 1.0),
                chi_square=total / freedom,
                chance=scipy.special.chdtrc(freedom, total),
            )
        found.append(misfit)
    return found


def at_data(result: Result, residual: Residual) -> Array:
    """What the fit gives for the measurements, as (n,)."""
    formula = (residual.formula / -residual.formula.diff(MEASURED)).xreplace({MEASURED: 0})
    points, equations = Points(observed(residual)[0]), result.mesh.equations
    block = FormulaBlock(replace(residual, formula=formula), points, equations)
    return block.value(block.inputs(result.model, result.constants))


def pattern(x: Array, y: Array, fitted: Array, weights: Array | float = 1.0) -> float:
    """The size of the misfit that neighbours share, or 0 if chance or rounding explains it.

    x is (n, d), and y and fitted are (n,). Two tests must agree, with sums over the edges (i, j):

        ρ = 1 − Σ(mᵢ − mⱼ)² / (2·edges·mean m²)    atanh(ρ)·√edges is about standard normal
        z = Σ mᵢmⱼ / √Σ(mᵢmⱼ)²                     so is z, even if the noise varies in size

    The first is von Neumann's, and is sharp among few points. The second guards it.
    """
    size = rms(weights * (fitted - y))
    if len(x) < 3 or not rounding_step(y) / 2 < size < np.inf:
        return 0.0
    m, (i, j) = weights * (fitted - y) / size, _edges(x)
    rho, products = 1 - np.mean((m[i] - m[j]) ** 2) / 2, m[i] * m[j]
    smooth = rho > np.tanh(SIGMAS / np.sqrt(len(i)))
    steady = products.sum() > min(SIGMAS, FEW * np.sqrt(len(i))) * np.linalg.norm(products)
    return size * float(np.sqrt(rho)) if smooth and steady else 0.0


def rounding_step(y: Array) -> float:
    """The step of which all differences of y are multiples, such as 0.1 or 0.25; or 0."""
    if not np.ptp(y):
        return 0.0
    unit = 10.0 ** (np.ceil(np.log10(np.abs(y).max())) - DIGITS)
    whole = np.rint(y / unit)
    if not np.allclose(y / unit, whole, rtol=0, atol=1e-6):
        return 0.0
    return min(unit * np.gcd.reduce(np.diff(whole).astype(np.int64)), COARSEST * float(np.std(y)))


def _edges(x: Array) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each edge of the shortest tree through the points. On a line, a chain."""
    from scipy.sparse import coo_matrix, csgraph
    from scipy.spatial import KDTree

    distances, j = KDTree(x).query(x, k=min(NEIGHBOURS + 1, len(x)))
    i = np.repeat(np.arange(len(x)), j.shape[1])
    graph = coo_matrix((1 + distances.ravel(), (i, j.ravel())))  # a length of 0 would be no edge
    return csgraph.minimum_spanning_tree(graph).nonzero()
