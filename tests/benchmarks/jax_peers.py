"""The wave-multiscale loss and its gradient in JAX, written four ways.

Each builder takes the blocks of minipinn's own loss, so the points, targets and weights are the
same, and returns a jitted function of (a, b, w).
"""

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)
TAU = 2 * np.pi


def terms(loss):
    """(points, operator, target, weight) for each block of a linear problem."""
    for block in loss.blocks:
        (probe,) = block.probes
        target = -np.broadcast_to(block.value({probe.outputs[0]: 0.0}), len(block.points))
        operator = list(
            zip(probe.operators.orders.tolist(), probe.operators.weights[0], strict=True)
        )
        yield block.points.x, operator, target, loss.weights[block.residual.kind]


def amplitude(a, b, w, operator):
    """The real and imaginary parts of σ(z)·c."""
    k = TAU * w
    sigma = sum(c * 1j ** (i + j) * k[:, 0] ** i * k[:, 1] ** j for (i, j), c in operator)
    C = sigma * (a - 1j * b)
    return C.real, C.imag


def jitted(loss, residual):
    parts = list(terms(loss))

    def total(theta):
        return sum(beta * jnp.mean((residual(*theta, x, op) - y) ** 2) for x, op, y, beta in parts)

    return jax.jit(jax.value_and_grad(total))


def nested(loss):
    """Derivatives by nested forward-mode autodiff, as in Paper A."""

    def residual(a, b, w, x, operator):
        def net(x):
            return jnp.cos(TAU * x @ w.T) @ a + jnp.sin(TAU * x @ w.T) @ b

        def along(f, l):
            return lambda x: jax.jvp(f, (x,), (jnp.zeros_like(x).at[:, l].set(1),))[1]

        result = 0
        for (i, j), c in operator:
            f = net
            for l in [0] * i + [1] * j:
                f = along(f, l)
            result += c * f(jnp.asarray(x))
        return result

    return jitted(loss, residual)


def dense(loss):
    """The symbol applied by hand, on a points-by-width matrix."""

    def residual(a, b, w, x, operator):
        re, im = amplitude(a, b, w, operator)
        phase = TAU * x @ w.T
        return jnp.cos(phase) @ re - jnp.sin(phase) @ im

    return jitted(loss, residual)


def separable(loss, by_hand):
    """One table an axis, shared by all blocks, and real matrix products on even and odd halves.

    The gradient comes from autodiff, or `by_hand` from the adjoint that the C core uses.
    """
    parts = list(terms(loss))
    axis = np.unique(parts[0][0][:, 0])
    half = len(axis) // 2
    s = axis[half:] - 0.5

    def fields(a, b, w):
        """For each block: the residual, and what its adjoint needs."""
        k = TAU * w
        tables = [
            (jnp.cos(k[:, l, None] * s), jnp.sin(k[:, l, None] * s)) for l in (0, 1)
        ]  # (m, half)
        tables = jax.lax.optimization_barrier(tables)
        for x, operator, target, beta in parts:
            along = 1 if np.ptp(x[:, 1]) else 0
            centres = np.where(np.arange(2) == along, 0.5, x[:: len(axis)])  # (lines, 2)
            if len(centres) == 1:
                E = jnp.exp(1j * k @ centres.T)
            else:
                upper = tables[0][0] + 1j * tables[0][1]
                E = jnp.exp(0.5j * k.sum(1))[:, None] * jnp.hstack([upper[:, ::-1].conj(), upper])
            E = jax.lax.optimization_barrier(E)
            re, im = amplitude(a, b, w, operator)
            A = (re + 1j * im)[:, None] * E  # (m, lines)
            even, odd = A.real.T @ tables[along][0], A.imag.T @ tables[along][1]
            F = jnp.hstack([(even + odd)[:, ::-1], even - odd])
            yield F - target.reshape(F.shape), beta, operator, E, tables[along], centres, along

    def total(theta):
        return sum(beta * jnp.mean(r**2) for r, beta, *_ in fields(*theta))

    def total_and_adjoint(theta):
        value, gradient = 0, [0, 0, 0]
        for r, beta, operator, E, (cos, sin), centres, along in fields(*theta):
            value += beta * jnp.mean(r**2)
            right, left = 2 * beta / r.size * r[:, half:], 2 * beta / r.size * r[:, half - 1 :: -1]
            even, odd = (right + left).T, (right - left).T
            B = E * jax.lax.complex(cos @ even, sin @ odd)
            M = E * jax.lax.complex(cos @ (s[:, None] * odd), sin @ (s[:, None] * even))
            S, T = B.sum(1), (B @ centres).at[:, along].add(M.sum(1))
            (re, im), pull = jax.vjp(lambda *p, op=operator: amplitude(*p, op), *theta)
            by_a, by_b, by_w = pull((S.real, -S.imag))
            by_w -= TAU * ((re + 1j * im)[:, None] * T).imag
            gradient = [g + new for g, new in zip(gradient, (by_a, by_b, by_w), strict=True)]
        return value, gradient

    return jax.jit(total_and_adjoint if by_hand else jax.value_and_grad(total))
