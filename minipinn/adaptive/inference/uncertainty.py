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
PROBES = 32  # the degrees of freedom are counted exactly among this many measurements


class Noise(NamedTuple):
    """Of the measurements of one field, in the units of the weighted rows."""

    rows: slice
    size: float  # ±1.96 of it holds the noise 95 times in 100
    is_given: bool
    freedom: float


def spread(result: Result, policy: Constants) -> Array:
    """L (size, …), with L·Lᵀ the covariance of c: from noise, and from the fit's error."""
    return np.hstack([_from_noise(result, policy), np.diag(result.error * result.constants)])


def _from_noise(result: Result, policy: Constants) -> Array:
    start = Start(result.model, result.constants, result.magnitudes, result.estimate.data_weight)
    newton = Newton(Nodes(result.mesh, checking=False), start, policy, Kept(), (np.inf, np.inf))
    F = newton.inputs(result.theta)
    G, r = newton.slopes(F), newton.residual(F)
    if not np.isfinite(r).all():
        return np.diag(np.full(len(result.constants), np.inf))
    factors = newton.factor(G, 0.0)
    if result.mesh.equations.functions:
        sigmas = [_given(newton, i) for i in _measured(newton)]
        sigma = sigmas[0] if all(sigmas) and sigmas else None
        factors.damp(0 * result.constants)
        R, (z, e) = factors.constant_factor, factors.reduced(newton.target(G, F, r))
        found = prior.families(result.mesh.equations, R, z, e, factors.constant_norms, sigma)
        return prior.spread(list(found))
    Q = factors.constant_basis
    leverage = (Q**2).sum(axis=1)
    noise = r / (1 - np.minimum(leverage, MOST_LEVERAGE))
    for rows, size, is_given, freedom in noises(newton, factors, r):
        if size == np.inf:
            return np.diag(np.full(len(result.constants), np.inf))
        shows_its_own = (leverage[rows] < MOST_LEVERAGE) & (freedom >= MANY and not is_given)
        noise[rows] = np.where(shows_its_own, noise[rows], size)
    root = np.transpose(np.linalg.qr(Q * noise[:, None], mode="r"))  # of Qᵀ·diag(noise²)·Q
    return solve_triangular(factors.constant_factor, root, check_finite=False)


def noises(newton: Newton, factors: Dense | Bordered, r: Array) -> list[Noise]:
    """The noise of each measured field, from the residual r of a fit and its factors."""
    starts = newton.system.starts
    rows = {i: slice(starts[i], starts[i + 1]) for i in _measured(newton)}
    given = {i: _given(newton, i) for i in rows}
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


def _measured(newton: Newton) -> list[int]:
    """Which of the blocks hold measurements."""
    return [i for i, block in enumerate(newton.nodes.blocks) if block.residual.kind == "data"]


def _given(newton: Newton, i: int) -> float:
    """What a miss of one sigma makes of a row of block i, or 0. It is the same for all rows."""
    residual = newton.nodes.blocks[i].residual
    if SIGMA not in residual.given:
        return 0.0
    return float(-residual.formula.diff(MEASURED) * SIGMA) * float(newton.rows.weights[i][0])


def _freedom(factors: Dense | Bordered, rows: slice, length: int) -> float:
    """ν: how many of these measurements are to spare, once all that is free has been fitted.

    Missing conditions use them up as constants do. ν is the trace of the projection onto what no
    fit can follow, and is summed over orthonormal probes.
    """
    n = rows.stop - rows.start
    probes = np.zeros((min(n, PROBES), length))
    probes[:, rows] = np.linalg.qr(np.random.default_rng(0).normal(size=(n, len(probes))))[0].T
    return n * float(np.mean([factors.reduced(probe)[1] ** 2 for probe in probes]))
