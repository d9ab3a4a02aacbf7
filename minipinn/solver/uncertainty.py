"""Standard errors of what was inferred, from the problem linearised at its solution.

A change y of the rows moves the constants by R⁻¹Qᵀy, where Q·R is the part of their columns that
the fields cannot take up. Each row's noise is judged by its own misfit r, enlarged for its
leverage h = ‖Q_row‖²; so the noise may differ between fields and places. This is the sandwich
estimator HC3 (MacKinnon and White, 1985). Unknown functions have a prior, which prior.py spreads.
"""

import numpy as np
from scipy.linalg import solve_triangular

from minipinn.kernels import Array
from minipinn.solver import prior
from minipinn.solver.constants import Constants
from minipinn.solver.estimate import Result
from minipinn.solver.newton import Kept, Newton, Start
from minipinn.solver.nodes import Nodes

MOST_LEVERAGE = 0.9  # a row that alone fixes a constant has no misfit to judge by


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
        return prior.spread(newton.priors(factors, newton.target(G, F, r)))
    Q = factors.constant_basis
    noise = r / (1 - np.minimum((Q**2).sum(axis=1), MOST_LEVERAGE))
    root = np.transpose(np.linalg.qr(Q * noise[:, None], mode="r"))  # of Qᵀ·diag(noise²)·Q
    return solve_triangular(factors.constant_factor, root, check_finite=False)
