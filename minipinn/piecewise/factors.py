"""The factored Jacobian of a fit, with unknown constants set apart: on one patch, and on many."""

import numpy as np
from scipy.linalg import solve_triangular

from minipinn.kernels import Array
from minipinn.optim.least_squares import RIDGE, LeastSquares
from minipinn.piecewise.substructuring import Substructured


class Dense:
    """A LeastSquares whose last columns, those of some `constants`, are damped apart.

    Its methods are those of Bordered, so `solve` treats one patch and many alike.
    """

    def __init__(self, J: Array, floor: Array, constants: int) -> None:
        self.qr, self.others = LeastSquares(J, floor), J.shape[1] - constants
        self.constant_norms = self.qr.norms[self.others :]
        self.work = (2.0 * len(J) + J.shape[1]) * J.shape[1] ** 2
        self.damping: Array | None = None

    def damp(self, damping: Array, ridge: float = 0.0) -> None:
        """Add ‖damping·x‖² for the constants, and a larger `ridge` for the other columns."""
        wanted = RIDGE + np.r_[np.full(self.others, ridge), damping / self.constant_norms]
        if self.damping is None or (wanted != self.damping).any():
            self.damping = wanted
            self.qr.damp(wanted)

    @property
    def constant_factor(self) -> Array:
        """R such that a change δ of the constants costs ‖R·δ‖, once the others have adapted."""
        return np.triu(self.qr.R[self.others :, self.others :]) * self.constant_norms

    @property
    def constant_basis(self) -> Array:
        """The Q (rows, constants) that goes with that R."""
        return self.qr.basis(self.others)

    def reduced(self, y: Array) -> tuple[Array, float]:
        """z and e, such that constants x leave ‖R·x − z‖² + e² of y."""
        g, rest = self.qr.project(y)
        return g[self.others :], rest

    def solve(self, y: Array) -> Array:
        return self.qr.solve(y)

    def response(self, shifts: Array, rng: np.random.Generator) -> Array:
        return np.sqrt(np.mean(shifts**2)) * self.weakest(rng)

    def weakest(self, rng: np.random.Generator) -> Array:
        return self.qr.back_substitute(rng.normal(size=len(self.qr.norms)))


class Bordered:
    """The matrix [J C], for a factored block-sparse J and a few dense columns C (rows, constants).

    Only the part of C that J cannot fit, P = C − J·J⁺C, says anything of the constants. They come
    from that small problem, and the rest from J⁺(y − C·constants). This is variable projection.
    """

    def __init__(self, J: Substructured, C: Array) -> None:
        self.J, self.C, self.work = J, C, J.work
        self.P = np.array([J.remainder(column) for column in C.T]).reshape(-1, len(C)).T
        self.constant_norms = np.maximum(np.linalg.norm(C, axis=0), np.finfo(float).tiny)

    def damp(self, damping: Array) -> None:
        stacked = np.vstack([self.P, np.diag(damping + RIDGE * self.constant_norms)])
        self.Q, self.R = np.linalg.qr(stacked)

    @property
    def constant_factor(self) -> Array:
        return self.R

    @property
    def constant_basis(self) -> Array:
        return self.Q[: len(self.C)]

    def reduced(self, y: Array) -> tuple[Array, float]:
        z = (left := self.J.remainder(y)) @ self.constant_basis
        return z, float(np.linalg.norm(left - self.constant_basis @ z))

    def solve(self, y: Array) -> Array:
        if not self.C.size:
            return self.J.solve(y)
        constants = solve_triangular(self.R, self.J.remainder(y) @ self.Q[: len(y)])
        return np.r_[self.J.solve(y - self.C @ constants), constants]

    def response(self, shifts: Array, rng: np.random.Generator) -> Array:
        """The change of x if the rows are shifted by these random amounts."""
        return self._with_constants(self.J.response(shifts, rng), shifts @ self.Q[: len(shifts)])

    def weakest(self, rng: np.random.Generator) -> Array:
        """An x that the rows determine poorly, of the size that moves the residual by about one."""
        return self._with_constants(self.J.weakest(rng), rng.normal(size=len(self.R)))

    def _with_constants(self, x: Array, g: Array) -> Array:
        if not self.C.size:
            return x
        constants = solve_triangular(self.R, g)
        return np.r_[x - self.J.solve(self.C @ constants), constants]
