"""The largest stable learning rate (Paper A, section 6.1.1).

Along an eigenvector of the Hessian with eigenvalue λ, a step of gradient descent multiplies the
error by 1 − lr·λ. So it is stable only for lr < 2/λ_max.
"""

import numpy as np
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from minipinn.kernels import Array
from minipinn.optim.base import Iterate, Objective


def stable_rate(objective: Objective, now: Iterate) -> float:
    """2/λ_max, by Lanczos iteration. It needs only products H·v, each a difference of gradients."""
    n, norm = len(now.theta), float(np.linalg.norm(now.theta)) or 1.0
    h = norm * (1e-3 if now.gradient.dtype == np.float32 else 1e-6)

    def hessian_times(v: Array) -> Array:
        return np.asarray(objective(now.theta + h * v).gradient - now.gradient) / h

    hessian = LinearOperator((n, n), hessian_times, dtype=float)
    start = np.random.default_rng(0).normal(size=n)
    try:
        (top,) = eigsh(hessian, 1, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)
    except ArpackError:
        top = 0
    if not top > 0:
        raise ValueError("The loss has no curvature here to set a rate by. Give lr as a number.")
    return 2 / float(top)
