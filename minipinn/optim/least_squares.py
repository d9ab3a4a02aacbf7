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


def _threads(columns: int) -> AbstractContextManager[object]:
    """One BLAS thread for small work, where more gain little, and on a busy machine lose a lot."""
    return few_threads() if columns < 1300 else nullcontext()


def few_threads() -> AbstractContextManager[object]:
    return _pools().limit(limits=1, user_api="blas")


_pools = functools.cache(ThreadpoolController)
