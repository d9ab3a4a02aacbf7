"""Linear least squares for matrices that are singular to working precision.

Fourier features on a box are a frame, not a basis: many sets of coefficients give the same
function. So minimise ‖J·x − y‖² + ridge²·‖x‖², which treats singular values below `ridge` as zero.
Householder QR keeps all the digits; the normal equations would lose half. Column pivoting finds
the same numerical rank, but LAPACK's pivoted QR is about four times slower.
"""

import functools
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from scipy.linalg import lapack, solve_triangular
from threadpoolctl import ThreadpoolController

from minipinn.kernels import Array
from minipinn.optim.substructuring import Substructured

RIDGE = 1e-15  # for columns of norm one


class LeastSquares:
    """Factor once, `damp`, and solve for many y. It overwrites J, best given in Fortran order.

    Columns are scaled to norm one, which removes the units of the unknowns. A column's norm counts
    as at least its entry in `floor`, so that one of pure rounding error is not magnified.
    """

    def __init__(self, J: Array, floor: Array | float = 0.0) -> None:
        self.rows, n = J.shape
        norms = np.hypot(np.sqrt(np.einsum("ij,ij->j", J, J)), floor)
        self.norms = np.where(norms > 0, norms, 1.0)
        if self.rows < n:
            J = np.pad(J, [(0, n - self.rows), (0, 0)])
        J /= self.norms
        with _threads(n):
            *self.first, _ = lapack.dgeqrt(min(n, 96), J, overwrite_a=True)  # J = Q₁R₁

    def damp(self, ridge: Array | float) -> None:
        """Set the ridge, or one for each column. It costs a small QR, of R₁ above the ridge."""
        n = len(self.norms)
        diagonal = np.zeros((n, n), order="F")
        np.fill_diagonal(diagonal, ridge)
        R1 = np.array(self.first[0][:n], order="F")  # LAPACK reads only its upper triangle
        with _threads(n):
            self.R, *self.second, _ = lapack.dtpqrt(
                n, min(n, 32), R1, diagonal, overwrite_a=True, overwrite_b=True
            )

    def solve(self, y: Array) -> Array:
        return self.back_substitute(self.project(y)[0])

    def project(self, y: Array) -> tuple[Array, float]:
        """Qᵀy, and the size of the rest of y, which no x can fit."""
        n = len(self.norms)
        y = np.pad(y, (0, max(0, n - self.rows)))[:, None]
        with _threads(0):
            y = lapack.dgemqrt(*self.first, y, trans="T")[0]
            g, ridged, _ = lapack.dtpmqrt(n, *self.second, y[:n], np.zeros((n, 1)), trans="T")
        return g[:, 0], float(np.hypot(np.linalg.norm(y[n:]), np.linalg.norm(ridged)))

    def basis(self, first: int) -> Array:
        """The columns of Q from `first` on."""
        n = len(self.norms)
        Q = lapack.dtpmqrt(n, *self.second, np.eye(n, n - first, -first), np.zeros((n, n - first)))[
            0
        ]
        return lapack.dgemqrt(*self.first, np.pad(Q, [(0, max(0, self.rows - n)), (0, 0)]))[0][
            : self.rows
        ]

    def back_substitute(self, g: Array) -> Array:
        """R⁻¹g: the change of x that moves the residual by g, in an orthonormal basis."""
        return solve_triangular(self.R, g, check_finite=False) / self.norms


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


def _threads(columns: int) -> AbstractContextManager[object]:
    """One BLAS thread for small work, where more gain little, and on a busy machine lose a lot."""
    return few_threads() if columns < 1300 else nullcontext()


def few_threads() -> AbstractContextManager[object]:
    return _pools().limit(limits=1, user_api="blas")


_pools = functools.cache(ThreadpoolController)
