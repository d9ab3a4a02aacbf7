"""Activations and bases. Each returns [f(z), f′(z), …, f⁽ᴷ⁾(z)], for Taylor.through.

A basis takes z of shape (…, 1), and puts its B functions along that last axis.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial


def sin_cos(xp: Any, z: Any) -> tuple[Any, Any]:
    """For JAX, Taylor's series at the nearest multiple of π: several times faster on a CPU."""
    if xp is np:
        return np.sin(z), np.cos(z)
    n = xp.round(z / np.pi)
    r, sign = z - n * np.pi, 1 - 2 * (n - 2 * xp.floor(n / 2))
    s, c = (
        _horner([(-1) ** k / math.factorial(2 * k + odd) for k in range(11)], r * r)
        for odd in (1, 0)
    )
    return sign * r * s, sign * c


def sine(xp: Any, z: Any, K: int) -> list[Any]:
    s, c = sin_cos(xp, z)
    return [(s, c, -s, -c)[k % 4] for k in range(K + 1)]


def cosine(xp: Any, z: Any, K: int) -> list[Any]:
    return sine(xp, z, K + 1)[1:]


def tanh(xp: Any, z: Any, K: int) -> list[Any]:
    """Each derivative is a polynomial in y = tanh z, since y′ = 1 − y²."""
    y, polynomial = xp.tanh(z), Polynomial([0, 1])
    result = [y]
    for _ in range(K):
        polynomial = polynomial.deriv() * Polynomial([1, 0, -1])
        result.append(_horner([*map(float, polynomial.coef)], y))
    return result


def silu(xp: Any, z: Any, K: int) -> list[Any]:
    """z·s(z), with the sigmoid s = (1 + tanh(z/2))/2. By Leibniz, (z·s)⁽ᵏ⁾ = z·s⁽ᵏ⁾ + k·s⁽ᵏ⁻¹⁾."""
    s = [((k == 0) + t) / 2 ** (k + 1) for k, t in enumerate(tanh(xp, z / 2, K))]
    return [z * s[k] + k * s[k - 1] for k in range(K + 1)]


def gaussians(xp: Any, z: Any, K: int, count: int) -> list[Any]:
    """exp(−s²), s = (z − centre)/h, for `count` centres that are h apart on [−2, 2].

    By s, the derivatives follow Hermite's recurrence g_{k+1} = −2s·g_k − 2k·g_{k−1}.
    """
    h = 4 / (count - 1)
    s = (z + 2) / h - xp.arange(count, dtype=z.dtype)
    g = [xp.exp(-(s**2))]
    for k in range(K):
        g.append(-2 * s * g[k] - 2 * k * g[k - 1])
    return [g_k / h**k for k, g_k in enumerate(g)]


def b_splines(xp: Any, z: Any, K: int, degree: int, intervals: int) -> list[Any]:
    """The B-splines on `intervals` equal parts of [−1, 1], by the recursion of Cox and de Boor.

    With s the distance from knot j in steps h, B_{j,p} = [s·B_{j,p−1} + (p+1−s)·B_{j+1,p−1}]/p.
    A derivative is a difference of the degree below: B′_{j,p} = (B_{j,p−1} − B_{j+1,p−1})/h.
    """
    h, knots = 2 / intervals, xp.arange(-degree, intervals + degree, dtype=z.dtype)
    B = [(xp.floor((z + 1) / h) == knots).astype(z.dtype)]
    for p in range(1, degree + 1):
        s = (z + 1) / h - knots[:-p]
        B.append((s * B[-1][..., :-1] + (p + 1 - s) * B[-1][..., 1:]) / p)
    return [
        xp.diff(B[degree - k], k) / (-h) ** k if k <= degree else 0 * B[-1] for k in range(K + 1)
    ]


def _horner(coefficients: list[float], y: Any) -> Any:
    """Σ_k c_k yᵏ, by Horner's rule."""
    value, *lower = reversed(coefficients)
    for c in lower:
        value = value * y + c if c else value * y
    return value
