"""Standard errors of what was inferred, from the problem linearised at its solution.

A change y of the rows moves the constants by R⁻¹Qᵀy, where Q·R is the part of their columns that
the fields cannot take up. So all that is needed is the noise of each row. It is, field by field:

    with a sigma       that sigma
    many to spare      the row's own misfit r, enlarged for its leverage h = ‖Q_row‖², so the noise
                       may differ between places: the estimator HC3 (MacKinnon and White, 1985)
    few to spare       √(Σr²/ν) for ν degrees of freedom, widened by Student's t
    none to spare      unknown, since the fit would pass through the data whatever its noise

Unknown functions have a prior, which prior.py spreads.
"""

from typing import NamedTuple

import numpy as np
import scipy.special
from scipy.linalg import solve_triangular

from minipinn.adaptive.constants import Constants
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference import prior
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.kernels import Array
from minipinn.piecewise.factors import Bordered, Dense
from minipinn.piecewise.nodes import Nodes
from minipinn.problem.tables.data import MEASURED, SIGMA
from minipinn.solution.inferred import Z_95

MOST_LEVERAGE = 0.9  # a row that alone fixes a constant has no misfit to judge by
MANY = 30  # degrees of freedom, from which Student's t is nearly normal
FEWEST = 0.9  # a field with fewer borrows the noise of the others; one, less some rounding
SAFETY, FLOOR = 3, 1e-11  # the equations' rows are uncertain by this many residuals, or by this
PROBES = 32  # the degrees of freedom are counted exactly among this many measurements


class Noise(NamedTuple):
    """Of the measurements of one field, in the units of the weighted rows."""

    rows: slice
    size: float  # ±1.96 of it holds the noise 95 times in 100
    is_given: bool
    freedom: float


def newton_at(result: Result, policy: Constants, data_weight: float | None = None) -> Newton:
    """Gauss-Newton on the mesh of a finished fit, whose own factors are of an earlier iterate.

    By default the data's weight is far below 1, so that the fields keep to the equations, and far
    above the residual, so that the data is not lost in it.
    """
    data_weight = data_weight or min(equations_noise(result) ** (1 / 3), 1.0)
    start = Start(result.model, result.constants, result.magnitudes, data_weight)
    return Newton(Nodes(result.mesh, checking=False), start, policy, Kept(), (np.inf, np.inf))


def equations_noise(result: Result) -> float:
    return max(SAFETY * result.estimate.residual, FLOOR)


def spread(result: Result, policy: Constants) -> Array:
    """L (size, …), with L·Lᵀ the covariance of c: from noise, and from the fit's error."""
    from_noise = _from_noise(newton_at(result, policy, result.estimate.data_weight), result.theta)
    return np.hstack([from_noise, np.diag(result.error * result.constants)])


def _from_noise(newton: Newton, theta: Array) -> Array:
    F, unknown = newton.inputs(theta), np.diag(np.full(len(newton.typical), np.inf))
    G, r = newton.slopes(F), newton.residual(F)
    if not np.isfinite(r).all():
        return unknown
    factors = newton.factor(G, 0.0)
    if newton.equations.functions:
        sigmas = list(_sigmas(newton).values())
        sigma = sigmas[0] if sigmas and all(sigmas) else None
        y = newton.target(G, F, r)
        return prior.spread(prior.families(newton.equations, factors, y, sigma))
    Q = factors.constant_basis
    leverage = (Q**2).sum(axis=1)
    noise = r / (1 - np.minimum(leverage, MOST_LEVERAGE))
    for rows, size, is_given, freedom in noises(newton, factors, r):
        if size == np.inf:
            return unknown
        judged_by_misfit = (leverage[rows] < MOST_LEVERAGE) & (freedom >= MANY and not is_given)
        noise[rows] = np.where(judged_by_misfit, noise[rows], size)
    root = np.transpose(np.linalg.qr(Q * noise[:, None], mode="r"))  # of Qᵀ·diag(noise²)·Q
    return solve_triangular(factors.constant_factor, root, check_finite=False)


def noises(newton: Newton, factors: Dense | Bordered, r: Array) -> list[Noise]:
    """The noise of each measured field, from the residual r of a fit and its factors."""
    starts, given = newton.system.starts, _sigmas(newton)
    rows = {i: slice(starts[i], starts[i + 1]) for i in given}
    freedom = {i: _freedom(factors, rows[i], len(r)) for i in rows if not given[i]}
    found = []
    for i in rows:
        pool = [i] if freedom.get(i, 0) >= FEWEST else list(freedom)
        nu, squares = sum(freedom[j] for j in pool), sum(r[rows[j]] @ r[rows[j]] for j in pool)
        if given[i]:
            size = given[i]
        elif nu < FEWEST:
            size = np.inf
        else:
            widening = scipy.special.stdtrit(nu, 0.975) / Z_95 if nu < MANY else 1.0
            size = float(widening * np.sqrt(squares / nu))
        found.append(Noise(rows[i], size, bool(given[i]), nu))
    return found


def _sigmas(newton: Newton) -> dict[int, float]:
    """For each block of measurements, the weighted residual of a miss by one sigma; or 0."""
    sigmas = {}
    for i, residual in enumerate(block.residual for block in newton.nodes.blocks):
        if residual.kind == "data":
            per_sigma = -residual.formula.diff(MEASURED) * SIGMA if SIGMA in residual.given else 0
            sigmas[i] = float(per_sigma) * float(newton.rows.weights[i][0])
    return sigmas


def _freedom(factors: Dense | Bordered, rows: slice, length: int) -> float:
    """ν: how many of these measurements are to spare, once all that is free has been fitted.

    Missing conditions use them up as constants do. ν is the trace of the projection onto what no
    fit can follow, and is summed over orthonormal probes.
    """
    n = rows.stop - rows.start
    probes = np.zeros((min(n, PROBES), length))
    probes[:, rows] = np.linalg.qr(np.random.default_rng(0).normal(size=(n, len(probes))))[0].T
    return n * float(np.mean([factors.reduced(probe)[1] ** 2 for probe in probes]))
