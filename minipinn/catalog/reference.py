"""Classical spectral solvers, which supply `exact` where the catalogue has no formula.

They are for reporting errors only. Each runs when it is first asked for a value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from minipinn.kernels import Array
from minipinn.notation.functions import bind
from minipinn.notation.terms import coordinate, linear_part, terms_of
from minipinn.problem.problem import Problem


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
        return (
            2j * np.pi * np.arange(self.points // 2 + 1) / self.problem.equations.region.lengths[1]
        )

    @cached_property
    def _modes(self) -> Callable[[Array], np.ndarray]:
        """The Fourier coefficients as a function of time."""
        from scipy.interpolate import make_interp_spline

        region, z, n = self.problem.equations.region, self._z, self.points
        x = {coordinate(region.names[1]): region.low[1] + region.lengths[1] * np.arange(n) / n}
        equation, start = (residual.formula for residual in self.problem.equations.residuals[:2])
        linear = linear_part(equation)
        (rate,) = (c for term, c in linear.items() if term.orders[0])
        L = -sum((c * z ** t.orders[1] for t, c in linear.items() if not t.orders[0]), 0 * z) / rate
        rest = sum(part for part in equation.expand().args if not linear_part(part)) + 0 * equation
        pointwise, terms = bind(-rest / rate, x), terms_of(rest)
        symbols = np.array([z ** term.orders[1] for term in terms]).reshape(-1, len(z))

        def N(v: np.ndarray) -> np.ndarray:
            values = dict(zip(terms, np.fft.irfft(symbols * v), strict=True))
            return np.fft.rfft(pointwise(values) + np.zeros(n))

        # The weights cancel badly near hL = 0, so average them round a circle (Kassam, Trefethen).
        h = region.lengths[0] / self.steps
        s = h * L[:, None] + np.exp(2j * np.pi * (np.arange(64) + 0.5) / 64)
        whole, half, e = np.exp(h * L), np.exp(h * L / 2), np.exp(s)
        q = h * np.mean((np.exp(s / 2) - 1) / s, axis=1)
        f1 = h * np.mean((-4 - s + e * (4 - 3 * s + s**2)) / s**3, axis=1)
        f2 = h * np.mean((2 + s + e * (s - 2)) / s**3, axis=1)
        f3 = h * np.mean((-4 - 3 * s - s**2 + e * (4 - s)) / s**3, axis=1)

        v = np.fft.rfft(-bind(start, x)(dict.fromkeys(terms_of(start), 0.0)))
        every, kept = max(1, self.steps // 1000), [v]
        for step in range(1, self.steps + 1):
            Nv = N(v)
            a = half * v + q * Nv
            Na = N(a)
            Nb = N(half * v + q * Na)
            v = whole * v + f1 * Nv + 2 * f2 * (Na + Nb) + f3 * N(half * a + q * (2 * Nb - Nv))
            if step % every == 0:
                kept.append(v)
        twice = np.r_[1, np.full(len(z) - 2, 2), 1] / n  # for the negative frequencies
        return make_interp_spline(
            region.low[0] + h * every * np.arange(len(kept)), twice * kept, k=7
        )


@dataclass
class Cavity:
    """Steady flow in the unit square under a lid of speed one: u = ψ_y and v = −ψ_x.

    Galerkin's method for Δ²ψ = Re·(ψ_y Δψ_x − ψ_x Δψ_y), with `size` polynomials on each axis that
    vanish with their slope at both ends. The lid's corners are singular, so it gives three digits.
    """

    reynolds: float
    size: int

    def u(self, x: Array, y: Array) -> Array:
        return legendre.legval2d(2 * x - 1, 2 * y - 1, legendre.legder(self._psi, scl=2, axis=1))

    def v(self, x: Array, y: Array) -> Array:
        return -legendre.legval2d(2 * x - 1, 2 * y - 1, legendre.legder(self._psi, scl=2, axis=0))

    @cached_property
    def _psi(self) -> Array:
        """The Legendre coefficients of ψ."""
        from scipy.linalg import lu_factor, lu_solve
        from scipy.optimize import anderson

        n, k = self.size, np.arange(self.size)
        clamped = np.zeros((n + 4, n))  # column k holds the Legendre coefficients of polynomial k
        clamped[k, k], clamped[k + 2, k] = 1, -2 * (2 * k + 5) / (2 * k + 7)
        clamped[k + 4, k] = (2 * k + 3) / (2 * k + 7)
        s, weights = legendre.leggauss(2 * n)
        D = [legendre.legval(s, legendre.legder(np.eye(n + 4), j, scl=2)).T for j in range(5)]
        test = (D[0] @ clamped).T * weights
        M0, M2, M4 = (test @ D[j] @ clamped for j in (0, 2, 4))
        stokes = lu_factor(np.kron(M4, M0) + 2 * np.kron(M2, M2) + np.kron(M0, M4))

        # The lid's part of ψ: about one along x, times y²(y − 1), whose slope at the lid is one.
        across = clamped @ np.linalg.solve(M0, test.sum(axis=1))
        lid = np.outer(across, np.pad(legendre.poly2leg(np.array([-1, -1, 1, 1]) / 8), (0, n)))

        def correction(c: Array) -> Array:
            psi = lid + clamped @ c @ clamped.T

            def d(i: int, j: int) -> Array:
                return D[i] @ psi @ D[j].T

            carried = d(0, 1) * (d(3, 0) + d(1, 2)) - d(1, 0) * (d(2, 1) + d(0, 3))
            residual = d(4, 0) + 2 * d(2, 2) + d(0, 4) - self.reynolds * carried
            return -lu_solve(stokes, (test @ residual @ test.T).ravel()).reshape(n, n)

        c = anderson(
            correction,
            np.zeros((n, n)),
            alpha=0.5,
            M=10,
            f_tol=1e-10,
            line_search=None,
            maxiter=500,
        )
        return lid + clamped @ c @ clamped.T
