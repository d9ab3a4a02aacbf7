"""The kernels in plain NumPy: the formulas that csrc/ makes fast.

With d coordinates, m features, n points and q operators, and z = 2πi·w, c = a − ib:

    f(x)     = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x) = Re Σ_k c_k exp(z_k·x)
    D_o f(x) = Re Σ_k σ_o(z_k) c_k exp(z_k·x)

On exp(z·x), ∂/∂x_l is multiplication by z_l. So the operator D_o is multiplication by a
polynomial σ_o(z), its symbol.

`forward` and `features` also take complex w, for features that grow or decay. Each of those is
divided by its largest size on the box [−1, 1]^d.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minipinn.kernels.points import Array, Points

Complex = NDArray[np.complexfloating]
Frequencies = Array | Complex  # (m, d)
Gradient = tuple[Array, Array, Array]  # by a (m,), b (m,) and w (m, d)


@dataclass(frozen=True)
class Operators:
    """q constant-coefficient operators: σ_o(z) = Σ_t weights[o, t] Π_l z_l^orders[t, l]."""

    orders: NDArray[np.intc]  # (terms, d)
    weights: Array  # (q, terms)

    @classmethod
    def of(cls, *operators: Mapping[tuple[int, ...], float]) -> "Operators":
        """From coefficients by orders. In (t, x), ∂_t − 0.1·∂_xx is {(1, 0): 1, (0, 2): −0.1}."""
        orders = sorted({alpha for operator in operators for alpha in operator})
        weights = [[operator.get(alpha, 0.0) for alpha in orders] for operator in operators]
        return cls(np.array(orders, dtype=np.intc), np.array(weights, dtype=float))

    @classmethod
    def derivatives(cls, *orders: tuple[int, ...]) -> "Operators":
        """One plain derivative for each tuple of orders: (0, 2) is ∂²/∂x₂²."""
        return cls(np.array(orders, dtype=np.intc), np.eye(len(orders)))

    def __len__(self) -> int:
        return len(self.weights)

    def symbols(self, z: Complex) -> Complex:
        """σ_o(z_k), as (q, m), for z of shape (m, d)."""
        return self.weights @ np.prod(z ** self.orders[:, None, :], axis=-1)

    def derivative(self, l: int) -> "Operators":
        """The operators whose symbols are ∂σ_o/∂z_l."""
        lowered = self.orders.copy()
        lowered[:, l] = np.maximum(lowered[:, l] - 1, 0)
        return Operators(lowered, self.weights * self.orders[:, l])


def forward(a: Array, b: Array, w: Frequencies, operators: Operators, points: Points) -> Array:
    """F[o, i] = D_o f(x_i), as (q, n).

    This is (C @ exp(z @ x.T)).real, for the points x = points.x (n, d). The rest is for speed and
    memory alone: on a grid, `_separate` saves most of the exponentials.
    """
    z = 2j * np.pi * w
    C = operators.symbols(z) * (a - 1j * b)  # (q, m)
    centres, offsets, index = _separate(Points(points.x) if np.iscomplexobj(w) else points)
    along = C[:, :, None] * np.exp(z @ offsets.T)  # (q, m, offsets)
    F = np.empty((len(operators), len(centres), len(offsets)))
    for rows in _chunks(len(centres), len(w)):
        F[:, rows] = (_exponentials(centres[rows], z) @ along).real
    return F.reshape(len(operators), len(centres) * len(offsets))[:, index]


def backward(
    a: Array, b: Array, w: Array, operators: Operators, points: Points, G: Array, frozen: bool
) -> Gradient:
    """The gradient of a loss L, from G = ∂L/∂F (q, n). By w it is zero if `frozen`.

    Let S_ok = Σ_j G_oj exp(z_k·x_j) over the points j, and T_okl be that sum with a factor x_jl.
    w is in both the symbol and the wave, so the product rule gives it two terms:

        ∂L/∂a + i ∂L/∂b = Σ_o σ_o S_o
        ∂L/∂w_l         = Σ_o Re 2πi c (S_o ∂σ_o/∂z_l + σ_o T_ol)
    """
    z = 2j * np.pi * w
    sigma = operators.symbols(z)
    factors = [np.ones(len(points))] if frozen else [np.ones(len(points)), *points.x.T]
    S, *T = _sum_over_points(z, points, np.array([G * factor for factor in factors]))
    by_c = (sigma * S).sum(axis=0)
    by_w = np.zeros(w.shape)
    for l, T_l in enumerate(T):
        by_z = (S * operators.derivative(l).symbols(z) + sigma * T_l).sum(axis=0)
        by_w[:, l] = (2j * np.pi * (a - 1j * b) * by_z).real
    return by_c.real, by_c.imag, by_w


def features(w: Frequencies, operators: Operators, points: Points, G: Array, J: Array) -> None:
    """Add to J (2m, n) the derivatives of Σ_o G[o, i] F[o, i]: by each a_k, then by each b_k."""
    z = 2j * np.pi * w
    sigma = operators.symbols(z)
    for rows in _chunks(len(points), len(w)):
        entries = (sigma.T @ G[:, rows]) * _exponentials(points.x[rows], z).T  # (m, rows)
        J[:, rows] += np.concatenate([entries.real, entries.imag])


def gd(theta: Array, gradient: Array, lr: float) -> Array:
    """θ after one step of gradient descent. JAX compiles this and `adam` as they stand."""
    return theta - lr * gradient


def adam(
    theta: Array,
    gradient: Array,
    mean: Array,
    square: Array,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    count: int,
) -> tuple[Array, Array, Array]:
    """θ and the two running means after step number `count` (from 1) of Adam."""
    mean = beta1 * mean + (1 - beta1) * gradient
    square = beta2 * square + (1 - beta2) * gradient**2
    move = mean / (1 - beta1**count) / ((square / (1 - beta2**count)) ** 0.5 + eps)
    return theta - lr * move, mean, square


def _exponentials(x: Array, z: Complex) -> Complex:
    """exp(z_k·x_i), as (n, m). The subtracted term scales a growing wave, and is 0 for real w."""
    return np.exp(x @ z.T - np.abs(z.real).sum(axis=1))


def _sum_over_points(z: Complex, points: Points, G: Array) -> Complex:
    """Σ_i G[..., i] exp(z_k·x_i), as (..., m)."""
    centres, offsets, index = _separate(points)
    table = np.zeros((*G.shape[:-1], len(offsets) * len(centres)))
    table[..., index] = G
    table = table.reshape(*G.shape[:-1], len(centres), len(offsets)).swapaxes(-1, -2)
    across = np.zeros((*table.shape[:-1], len(z)), dtype=complex)  # (..., offsets, m)
    for rows in _chunks(len(centres), len(z)):
        across += table[..., rows] @ _exponentials(centres[rows], z)
    return (across * np.exp(offsets @ z.T)).sum(axis=-2)


def _separate(points: Points) -> tuple[Array, Array, NDArray[np.intp]]:
    """Write each point as centre + offset, so that exp(z·x) = exp(z·centre) exp(z·offset)."""
    lines = points.lines
    if lines is None:
        return points.x, np.zeros((1, points.x.shape[1])), np.arange(len(points))
    return lines.centres, lines.offsets, lines.index


def _chunks(n: int, m: int) -> Iterator[slice]:
    """Slices of n points, short enough that a points-by-width table stays near 16 MB."""
    size = 1 + 10**6 // (m + 1)
    return (slice(start, start + size) for start in range(0, n, size))
