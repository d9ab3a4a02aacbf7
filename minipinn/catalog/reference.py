"""Classical spectral solvers, which supply `exact` where the catalogue has no formula.

They are for reporting errors only. Each runs when it is first asked for a value.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import sympy
from numpy.polynomial import legendre

from minipinn.kernels import Array
from minipinn.notation.functions import bind
from minipinn.notation.terms import coordinate, linear_part, terms_of
from minipinn.problem.problem import Problem

FINER = 128  # how many times more points sample the start than carry the solution
KEPT = 1000  # about this many steps are kept, to interpolate between


@dataclass
class Evolution:
    """u(t, x) for u_t = L·u + N(u, u_x, …), periodic in x, with one initial condition first.

    Fourier collocation at `points` points, and `steps` steps of the exponential Runge-Kutta method
    ETDRK4 (Cox and Matthews), which treats the stiff linear part L exactly.
    """

    problem: Problem
    points: int
    steps: int

    def __call__(self, t: Array, x: Array) -> Array:
        (times, when), (places, where) = (np.unique(v, return_inverse=True) for v in (t, x))
        modes = self._modes(times)  # (times, modes)
        waves = np.exp(np.outer(places - self.problem.equations.region.low[1], self._z))
        pairs = zip(when.ravel(), where.ravel(), strict=True)
        return np.reshape([(modes[i] * waves[j]).sum().real for i, j in pairs], np.shape(t))

    @property
    def _z(self) -> np.ndarray:
        period = self.problem.equations.region.lengths[1]
        return 2j * np.pi * np.arange(self.points // 2 + 1) / period

    @cached_property
    def _modes(self) -> Callable[[Array], np.ndarray]:
        """The Fourier coefficients as a function of time."""
        from scipy.interpolate import make_interp_spline

        region, z, n = self.problem.equations.region, self._z, self.points

        def grid(m: int) -> dict:
            x = region.low[1] + region.lengths[1] * np.arange(m) / m
            return {coordinate(region.names[1]): x}

        equation, start = (residual.formula for residual in self.problem.equations.residuals[:2])
        linear = linear_part(equation)
        (rate,) = (c for term, c in linear.items() if term.orders[0])
        L = -sum((c * z ** t.orders[1] for t, c in linear.items() if not t.orders[0]), 0 * z) / rate
        rest = sum(part for part in equation.expand().args if not linear_part(part)) + 0 * equation
        pointwise, terms = bind(-rest / rate, grid(n)), terms_of(rest)
        symbols = np.array([z ** term.orders[1] for term in terms]).reshape(-1, len(z))

        def N(v: np.ndarray) -> np.ndarray:
            values = dict(zip(terms, np.fft.irfft(symbols * v), strict=True))
            return np.fft.rfft(pointwise(values) + np.zeros(n))

        # A kink in the start has modes that fall only as 1/k², and on n points they would alias
        # onto the low ones for good. So take the start's modes from a much finer grid.
        first = -bind(start, grid(FINER * n))(dict.fromkeys(terms_of(start), 0.0))
        v = np.fft.rfft(first)[: len(z)] / FINER
        h, every = region.lengths[0] / self.steps, max(1, self.steps // KEPT)
        kept = list(itertools.islice(etdrk4(L, N, v, h), 0, self.steps + 1, every))
        twice = np.r_[1, np.full(len(z) - 2, 2), 1] / n  # for the negative frequencies
        times = region.low[0] + h * every * np.arange(len(kept))
        return make_interp_spline(times, twice * kept, k=7)


def etdrk4(
    L: np.ndarray, N: Callable[[np.ndarray], np.ndarray], v: np.ndarray, h: float
) -> Iterator[np.ndarray]:
    """v at the times 0, h, 2h, … for v' = L·v + N(v), with L (modes,) diagonal."""
    # The weights cancel badly near hL = 0, so average them round a circle (Kassam, Trefethen).
    s = h * L[:, None] + np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64)
    whole, half, e = np.exp(h * L), np.exp(h * L / 2), np.exp(s)
    q = h * np.mean((np.exp(s / 2) - 1) / s, axis=1)
    f1 = h * np.mean((-4 - s + e * (4 - 3 * s + s**2)) / s**3, axis=1)
    f2 = h * np.mean((2 + s + e * (s - 2)) / s**3, axis=1)
    f3 = h * np.mean((-4 - 3 * s - s**2 + e * (4 - s)) / s**3, axis=1)
    while True:
        yield v
        Nv = N(v)
        a = half * v + q * Nv
        Na = N(a)
        Nb = N(half * v + q * Na)
        v = whole * v + f1 * Nv + 2 * f2 * (Na + Nb) + f3 * N(half * a + q * (2 * Nb - Nv))


@dataclass
class Cavity:
    """Steady flow in the unit square under a lid of speed one: u = ψ_y and v = −ψ_x.

    Galerkin's method for Δ²ψ = Re·(ψ_y Δψ_x − ψ_x Δψ_y), with `size` polynomials on each axis that
    vanish with their slope at both ends. They are added to `_lid`, which meets the conditions and
    holds the jumps of the velocity at the two upper corners.
    """

    reynolds: float
    size: int

    def u(self, x: Array, y: Array) -> Array:
        slope = legendre.legder(self._psi, scl=2, axis=1)
        return _lid()(x, y)[1] + legendre.legval2d(2 * x - 1, 2 * y - 1, slope)

    def v(self, x: Array, y: Array) -> Array:
        slope = legendre.legder(self._psi, scl=2, axis=0)
        return -_lid()(x, y)[0] - legendre.legval2d(2 * x - 1, 2 * y - 1, slope)

    @cached_property
    def _psi(self) -> Array:
        """The Legendre coefficients of ψ, less the lid's part."""
        from scipy.linalg import lu_factor, lu_solve
        from scipy.optimize import anderson

        n, k = self.size, np.arange(self.size)
        clamped = np.zeros((n + 4, n))  # column k holds the Legendre coefficients of polynomial k
        clamped[k, k], clamped[k + 2, k] = 1, -2 * (2 * k + 5) / (2 * k + 7)
        clamped[k + 4, k] = (2 * k + 3) / (2 * k + 7)
        s, weights = legendre.leggauss(2 * n)
        D0, D1, D2 = (legendre.legval(s, legendre.legder(clamped, j, scl=2)).T for j in range(3))
        T0, T1, T2 = (D.T * weights for D in (D0, D1, D2))  # each integrates against a derivative
        M0, M1, M2 = T0 @ D0, T1 @ D1, T2 @ D2
        stokes = lu_factor(np.kron(M2, M0) + 2 * np.kron(M1, M1) + np.kron(M0, M2))
        lid_x, lid_y, lid_laplacian = _lid()((1 + s[:, None]) / 2, (1 + s) / 2)

        def correction(c: Array) -> Array:
            """From the weak form: ∫ Δψ·(Δφ + Re·(ψ_y φ_x − ψ_x φ_y)) = 0 for each polynomial φ."""
            psi_x, psi_y = lid_x + D1 @ c @ D0.T, lid_y + D0 @ c @ D1.T
            w = lid_laplacian + D2 @ c @ D0.T + D0 @ c @ D2.T
            carried = T1 @ (w * psi_y) @ T0.T - T0 @ (w * psi_x) @ T1.T
            residual = T2 @ w @ T0.T + T0 @ w @ T2.T + self.reynolds * carried
            return -lu_solve(stokes, residual.ravel()).reshape(n, n)

        first = np.zeros((n, n))
        c = anderson(correction, first, alpha=0.5, M=10, f_tol=1e-10, line_search=None, maxiter=500)
        return clamped @ c @ clamped.T


@cache
def _lid() -> Callable[[Array, Array], list[Array]]:
    """ψ_x, ψ_y and Δψ for Taylor's Stokes flow in each upper corner, faded toward the far walls."""
    a, b = sympy.symbols("a b", real=True)  # the distances from the side wall and from the lid
    right = np.pi / 2
    stokes = (sympy.atan2(b, a) * (a + right * b) - right**2 * b) / (right**2 - 1)
    psi = stokes * (1 - 3 * a**2 + 2 * a**3) * (1 - 3 * b**2 + 2 * b**3)
    parts = [psi.diff(a), psi.diff(b), psi.diff(a).diff(a) + psi.diff(b).diff(b)]
    corner = sympy.lambdify((a, b), parts, "numpy", cse=True)

    def both(x: Array, y: Array) -> list[Array]:
        near, far = (corner(side + 1e-30, 1 - y) for side in (x, 1 - x))  # finite at a = b = 0
        return [near[0] - far[0], -near[1] - far[1], near[2] + far[2]]

    return both
