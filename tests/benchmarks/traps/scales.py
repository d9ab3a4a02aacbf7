"""Mixed units, and reactions whose rates differ by many decades."""

import numpy as np

import minipinn as mp

from .case import Case, trajectory

# Mixed units


def circuit(draw):
    L, C, V = draw.decades(-9, 0), draw.decades(-12, -3), draw.decades(-6, 5)
    omega = (L * C) ** -0.5
    domain, equations = {"t": (0, draw.between(3, 40) / omega)}, [f"{C}*v' = -j", f"{L}*j' = v"]
    loop = mp.Problem(equations, domain, [f"v(0) = {V}", "j(0) = 0"], fields=["v", "j"])
    return Case(loop, lambda t: (V * np.cos(omega * t), V * C * omega * np.sin(omega * t)))


def decay_chain(draw):
    N, a = draw.decades(0, 24), draw.decades(-17, 3)
    b = a * draw.decades(1, 9)
    equations, conditions = [f"u' = -{a}*u", f"v' = {a}*u - {b}*v"], [f"u(0) = {N}", "v(0) = 0"]
    chain = mp.Problem(equations, {"t": (0, 3 / a)}, conditions, fields=["u", "v"])

    def answer(t):
        return N * np.exp(-a * t), N * a / (b - a) * (np.exp(-a * t) - np.exp(-b * t))

    return Case(chain, answer, {"t": [0]})


def cantilever(draw):
    L, EI, q = draw.decades(-6, 2), draw.decades(-15, 10), draw.decades(-6, 5)
    conditions = ["u(0) = 0", "u'(0) = 0", f"u''({L}) = 0", f"u'''({L}) = 0"]
    beam = mp.Problem(f"{EI}*u'''' = {q}", {"x": (0, L)}, conditions)
    return Case(beam, lambda x: q * x**2 * (6 * L**2 - 4 * L * x + x**2) / (24 * EI))


def cooling_fin(draw):
    L, rise, m = draw.decades(-7, 3), draw.decades(-3, 3), draw.between(1, 30)
    conditions = [f"u(0) = 293 + {rise}", f"u'({L}) = 0"]
    fin = mp.Problem(f"u'' = ({m}/{L})^2*(u - 293)", {"x": (0, L)}, conditions)
    return Case(fin, lambda x: 293 + rise * np.cosh(m * (1 - x / L)) / np.cosh(m))


def wafer(draw):
    L, D, c = draw.decades(-8, 3), draw.decades(-18, 0), draw.decades(-9, 24)
    conditions = [f"u(t=0) = {c}*(1 + cos(pi*x/{L}))", "u_n = 0 on boundary"]
    slab = mp.Problem(f"u_t = {D}*u_xx", {"t": (0, 0.3 * L**2 / D), "x": (0, L)}, conditions)
    return Case(
        slab, lambda t, x: c + c * np.exp(-D * t * (np.pi / L) ** 2) * np.cos(np.pi * x / L)
    )


# Stiff kinetics


def robertson(draw):
    p, q, r = draw.decades(-2, -1), draw.decades(3, 4.5), draw.decades(6, 8)
    equations = [f"a' = -{p}*a + {q}*b*c", f"b' = {p}*a - {q}*b*c - {r}*b^2", f"c' = {r}*b^2"]
    end, conditions = draw.decades(0, 5), ["a(0) = 1", "b(0) = 0", "c(0) = 0"]
    flask = mp.Problem(equations, {"t": (0, end)}, conditions, fields=["a", "b", "c"])

    def rates(a, b, c):
        return -p * a + q * b * c, p * a - q * b * c - r * b**2, r * b**2

    return Case(flask, trajectory(rates, [1, 0, 0], end), {"t": [0]})


def enzyme(draw):
    on, K, total = draw.decades(2, 6), draw.between(0.2, 2), draw.decades(-3, -1)
    binding, end = f"{on}*(s*({total} - c) - {K}*c)", draw.between(1, 4) / total
    equations, conditions = [f"s' = -{binding}", f"c' = {binding} - c"], ["s(0) = 1", "c(0) = 0"]
    flask = mp.Problem(equations, {"t": (0, end)}, conditions, fields=["s", "c"])

    def rates(s, c):
        bound = on * (s * (total - c) - K * c)
        return -bound, bound - c

    return Case(flask, trajectory(rates, [1, 0], end), {"t": [0]})


def radicals(draw):
    """They are made at a steady rate, and recombine in pairs."""
    made, lost, lifetimes = draw.decades(-3, 0), draw.decades(4, 9), draw.decades(2, 7)
    rate = np.sqrt(made * lost)
    flask = mp.Problem(f"u' = {made} - {lost}*u^2", {"t": (0, lifetimes / rate)}, ["u(0) = 0"])
    return Case(flask, lambda t: made / rate * np.tanh(rate * t), {"t": [0]})
