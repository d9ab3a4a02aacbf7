"""The whole method on one page: a physics-informed network with informed frequencies, in NumPy.

Run it, read it from the top, and change it. It does what this call does, and a test compares them:

    train(problem, FourierNet(m, Informed(sigma, bound=bound)), Adam(lr), steps, points=(n, n))

The problem is a pulse that is carried to the right, for t and x in [0, 1]:

    u_t + u_x = 0,    u(0, x) = pulse(0, x),    u(t, 0) = pulse(t, 0)

Throughout, m counts frequencies, n points and d coordinates. A point is a row (t, x).
"""

from typing import NamedTuple

import numpy as np

Array = np.ndarray

# A linear differential operator D is a sum of derivatives: {(order in t, order in x): factor}.
Operator = dict[tuple[int, int], float]
IDENTITY: Operator = {(0, 0): 1.0}
TRANSPORT: Operator = {(1, 0): 1.0, (0, 1): 1.0}  # ∂/∂t + ∂/∂x


# 1. The problem. Its equation and its conditions all read "D u = target, at these points".


class Block(NamedTuple):
    operator: Operator
    x: Array  # (n, d) collocation points
    target: Array  # (n,)


def pulse(x: Array) -> Array:
    """The exact solution at the points x (n, d). Training sees it only on two edges."""
    return np.exp(-100 * (x[:, 1] - x[:, 0] - 0.2) ** 2)


def grid(t: Array, x: Array) -> Array:
    """Every pair of a t and an x, as (n, d)."""
    return np.stack(np.meshgrid(t, x, indexing="ij"), axis=-1).reshape(-1, 2)


def transport(n: int) -> list[Block]:
    """The equation on an n × n grid, and then the initial and the boundary condition."""
    axis, zero = np.linspace(0, 1, n), np.zeros(1)
    inside, initial, edge = grid(axis, axis), grid(zero, axis), grid(axis, zero)
    return [
        Block(TRANSPORT, inside, np.zeros(len(inside))),
        Block(IDENTITY, initial, pulse(initial)),
        Block(IDENTITY, edge, pulse(edge)),
    ]


# 2. The symbol. Differentiating the wave exp(z·x) by coordinate l multiplies it by z_l. So
#
#        D exp(z·x) = σ(z)·exp(z·x),    where σ is D with each ∂/∂x_l replaced by z_l.
#
#    A wave of frequency w, in cycles per unit, has z = 2πi·w.


def symbol(operator: Operator, w: Array) -> Array:
    """σ at the frequencies w (m, d), as (m,)."""
    z = 2j * np.pi * w
    return sum(
        (factor * np.prod(z**orders, axis=1) for orders, factor in operator.items()),
        start=np.zeros(len(w)),
    )


def symbol_slope(operator: Operator, w: Array) -> Array:
    """∂σ/∂w, as (m, d). The power rule lowers one order, and ∂z/∂w is 2πi."""
    by_t = {(i - 1, j): i * factor for (i, j), factor in operator.items() if i}
    by_x = {(i, j - 1): j * factor for (i, j), factor in operator.items() if j}
    return 2j * np.pi * np.stack([symbol(by_t, w), symbol(by_x, w)], axis=1)


# 3. The initialisation. Waves with σ = 0 solve the equation, so the solution is made of them. Draw
#    the frequencies from the density ρ(w) ∝ exp(−|σ|²/ε²), which is a ridge of width ε around
#    them. As in minipinn, the argument `sigma` is 1/ε².


def informed(operator: Operator, m: int, sigma: float, bound: float, seed: int) -> Array:
    """m frequencies (m, d) with |w_l| ≤ bound, by rejection: propose evenly, and keep by chance."""
    rng, kept = np.random.default_rng(seed), np.empty((0, 2))
    while len(kept) < m:
        w = rng.uniform(-bound, bound, (10 * m, 2))
        chance = np.exp(-sigma * np.abs(symbol(operator, w)) ** 2)
        kept = np.vstack([kept, w[rng.random(len(w)) < chance]])
    return kept[:m]


# 4. The network is a sum of waves, called Fourier features. With c = a − ib,
#
#        f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x) = Re Σ_k c_k exp(z_k·x)
#        D f(x) = Re Σ_k σ(z_k) c_k exp(z_k·x)
#
#    So its derivatives need no automatic differentiation. The parameters θ are an (m, 2 + d)
#    array, whose row k is a_k, b_k, w_k.


def network(w: Array, seed: int) -> Array:
    """θ with these frequencies, and amplitudes near zero."""
    return np.c_[np.random.default_rng(seed).normal(0, 1e-3, (len(w), 2)), w]


def unpack(theta: Array) -> tuple[Array, Array]:
    """c (m,) and w (m, d)."""
    return theta[:, 0] - 1j * theta[:, 1], theta[:, 2:]


def waves(w: Array, x: Array) -> Array:
    """exp(z·x) for each point and each frequency, as (n, m)."""
    return np.exp(2j * np.pi * (x @ w.T))


def values(theta: Array, x: Array) -> Array:
    """f at the points x (n, d), as (n,)."""
    c, w = unpack(theta)
    return (waves(w, x) @ c).real


# 5. The loss. A block's residual is r = D f − target, and its term of the loss is mean r².
#    Backpropagation is the chain rule, from that term back to θ. With G_i = ∂L/∂r_i = 2 r_i / n,
#
#        S_k = Σ_i G_i exp(z_k·x_i)            ∂L/∂a_k = Re σ_k S_k,    ∂L/∂b_k = Im σ_k S_k
#        T_k = Σ_i G_i x_i exp(z_k·x_i)        ∂L/∂w_k = Re c_k (S_k ∂σ_k/∂w + 2πi σ_k T_k)


def term(theta: Array, block: Block) -> tuple[float, Array]:
    """One block's term of the loss, and its gradient, which has the shape of θ."""
    c, w = unpack(theta)
    E, symbols = waves(w, block.x), symbol(block.operator, w)
    r = (E @ (symbols * c)).real - block.target  # (n,)

    G = 2 * r / len(r)
    S, T = E.T @ G, E.T @ (G[:, None] * block.x)  # (m,) and (m, d)
    through_symbol = S[:, None] * symbol_slope(block.operator, w)
    through_wave = 2j * np.pi * symbols[:, None] * T
    by_w = (c[:, None] * (through_symbol + through_wave)).real
    return np.mean(r**2), np.c_[(symbols * S).real, (symbols * S).imag, by_w]


def balanced(theta: Array, blocks: list[Block]) -> Array:
    """Weights β that make each term's gradient as long as the equation's, before training."""
    lengths = np.array([np.linalg.norm(term(theta, block)[1]) for block in blocks])
    return lengths[0] / lengths


def loss(theta: Array, blocks: list[Block], beta: Array) -> tuple[float, Array]:
    """L = Σ β·term, and ∂L/∂θ."""
    terms, gradients = zip(*(term(theta, block) for block in blocks), strict=True)
    return float(beta @ terms), np.tensordot(beta, gradients, axes=1)


# 6. Adam. It keeps running means of the gradient and of its square, and steps by their ratio. So
#    each parameter moves by about lr, however steep the loss is in its direction.


def train(theta: Array, blocks: list[Block], lr: float, steps: int) -> tuple[Array, list[float]]:
    """The trained θ, and the loss before each step."""
    beta, losses = balanced(theta, blocks), []
    mean, square = np.zeros_like(theta), np.zeros_like(theta)
    for step in range(1, steps + 1):
        value, gradient = loss(theta, blocks, beta)
        losses.append(value)
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        # Both means began at zero, and dividing by 1 − 0.9^step and 1 − 0.999^step undoes that.
        direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        theta = theta - lr * direction
    return theta, losses


# 7. The experiment: the same network and training, from two initialisations.


def relative_error(theta: Array) -> float:
    """On points that training never saw."""
    x = np.random.default_rng(1).random((2000, 2))
    return float(np.linalg.norm(values(theta, x) - pulse(x)) / np.linalg.norm(pulse(x)))


def experiment(m: int = 150, n: int = 30, steps: int = 500) -> dict[str, float]:
    frequencies = {
        "Gaussian": np.random.default_rng(0).normal(0, 3, (m, 2)),
        "informed": informed(TRANSPORT, m, sigma=0.1, bound=10, seed=0),
    }
    return {
        name: relative_error(train(network(w, seed=1), transport(n), 2e-3, steps)[0])
        for name, w in frequencies.items()
    }


if __name__ == "__main__":
    for name, error in experiment().items():
        print(f"{name}: relative error {error:.1e}")
