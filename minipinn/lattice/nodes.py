"""Time within one window: a polynomial through the start and m more nodes.

The nodes are Radau's, so the value at the window's end is right to order 2m − 1, and waves that are
too fast for the window die away. For values u (m,) at the nodes and u₀ at the start,

    u_t = D·(u − u₀)/h        and        D = V·diag(z)·V⁻¹

in a window of length h. The columns of V are to D what exp(z·t) is to ∂/∂t: the m waves in time.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from minipinn.kernels import Array

NODES = 12  # in a window, at most. More would save little, and V would lose too many digits


class Nodes(NamedTuple):
    times: Array  # (m,) in (0, 1]
    D: Array  # (m, m)
    z: np.ndarray  # (m,)
    V: np.ndarray  # (m, m) from waves to values. Its condition number is 1e6 at m = 12
    V_inverse: np.ndarray
    to_chebyshev: Array  # (m + 1, m + 1) from the start and the nodes, to a Chebyshev series
    to_start: Array  # (1, m) the start, for a field that has no initial condition

    def halved(self) -> "Nodes":
        """For real coefficients: one wave of each conjugate pair, whose real part counts twice."""
        kept = self.z.imag >= 0
        V = (self.V * np.where(self.z.imag > 0, 2, 1))[:, kept]
        return self._replace(z=self.z[kept], V=V, V_inverse=self.V_inverse[kept])


@functools.cache
def radau(m: int) -> Nodes:
    inner = legendre.legroots([0] * (m - 1) + [-1, 1])[:-1]  # the zeros of P_m − P_{m−1} but 1
    s = np.r_[-1, inner, 1]
    to_chebyshev = np.linalg.inv(chebyshev.chebvander(s, m))
    D = (2 * chebyshev_values(s, m, 1) @ to_chebyshev)[1:, 1:]
    z, V = np.linalg.eig(D)
    to_start = -to_chebyshev[-1:, 1:] / to_chebyshev[-1, 0]  # so that the top coefficient is zero
    return Nodes((1 + s[1:]) / 2, D, z, V, np.linalg.inv(V), to_chebyshev, to_start)


def chebyshev_values(s: Array, degree: int, order: int = 0) -> Array:
    """A derivative of T_0, …, T_degree at the points s (n,) of [−1, 1], as (n, degree + 1)."""
    slopes = chebyshev.chebder(np.eye(degree + 1), order)
    return chebyshev.chebvander(s, len(slopes) - 1) @ slopes
