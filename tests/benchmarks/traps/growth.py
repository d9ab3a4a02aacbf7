"""Problems that magnify a small error: in time, or from one field to another."""

import numpy as np
from scipy.special import expit

import minipinn as mp

from .case import UNIT, Case

# Instability: a small seed grows to the size of the field.


def _seed(draw):
    """A seed that 1 ± seed holds exactly, a rate, and a time by which it has grown to about 1."""
    seed, rate = 2.0 ** -round(draw.between(10, 33)), draw.decades(-0.5, 1.5)
    return seed, rate, float(f"{(draw.between(0, 2) - np.log(seed)) / rate:.4g}")


def epidemic(draw):
    N, rate = round(draw.decades(3, 10)), draw.between(0.2, 2)
    end = round(draw.between(1.3, 2) * np.log(N) / rate)
    equation, conditions = f"S' = -{rate}*S*({N} - S)/{N}", [f"S(0) = {N} - 1"]
    nation = mp.Problem(equation, {"t": (0, end)}, conditions, fields="S")
    return Case(nation, lambda t: N * expit(np.log(N - 1) - rate * t))


def tipping(draw):
    seed, a, end = _seed(draw)
    state = mp.Problem(f"u' = {a}*u*(u - 1)", {"t": (0, 1.5 * end)}, [f"u(0) = {1 - seed}"])
    return Case(state, lambda t: expit(np.log(1 / seed - 1) - a * t))


def pitchfork(draw):
    seed, a, end = _seed(draw)
    state = mp.Problem(f"u' = {a}*(u - u^3)", {"t": (0, 1.5 * end)}, [f"u(0) = {seed}"])
    return Case(state, lambda t: (1 + (seed**-2 - 1) * np.exp(-2 * a * t)) ** -0.5)


def balanced_pole(draw):
    seed, a, end = _seed(draw)
    conditions = [f"u(0) = {1 + seed}", "u'(0) = 0"]
    pole = mp.Problem(f"u'' = {a}^2*(u - 1)", {"t": (0, end)}, conditions)
    return Case(pole, lambda t: 1 + seed * np.cosh(a * t))


def unstable_orbit(draw):
    seed, a, end = _seed(draw)
    equation = f"u' = {a}*(u - cos({a}*t/4)) - {a}/4*sin({a}*t/4)"
    orbit = mp.Problem(equation, {"t": (0, end)}, [f"u(0) = {1 + seed}"])
    return Case(orbit, lambda t: np.cos(a * t / 4) + seed * np.exp(a * t))


def unstable_rod(draw):
    seed, k, n = draw.decades(-9, -4), draw.decades(-2.5, -1.5), draw.one_of(1, 2, 3)
    a = round(1 - np.log(seed) + k * (n * np.pi) ** 2)
    conditions = [f"u(t=0) = 1 + {seed}*sin({n}*pi*x)", "u = 1 on boundary"]
    rod = mp.Problem(f"u_t = {k}*u_xx + {a}*(u - 1)", {"t": UNIT, "x": UNIT}, conditions)
    rate = a - k * (n * np.pi) ** 2
    return Case(rod, lambda t, x: 1 + seed * np.exp(rate * t) * np.sin(n * np.pi * x))


# Regrowth: the field falls by a factor of e^depth, and comes back.


def valley(draw):
    depth, c = draw.between(10, 80), draw.decades(-1, 1.5)
    state = mp.Problem(f"u' = 2*{depth}*(t - {c})/{c}^2*u", {"t": (0, 2 * c)}, ["u(0) = 1"])
    return Case(state, lambda t: np.exp(depth * t * (t - 2 * c) / c**2), {"t": [0, 2 * c]})


def seasons(draw):
    depth, end = draw.between(10, 60), draw.between(6.5, 14)
    state = mp.Problem(f"u' = -{depth}/2*sin(t)*u", {"t": (0, end)}, ["u(0) = 1"])
    return Case(state, lambda t: np.exp(depth / 2 * (np.cos(t) - 1)))


def relapse(draw):
    depth, c = draw.between(10, 60), draw.between(1, 10)
    equation = f"u' = where(t < {c}, -1, 1)*{depth}/{c}*u*(1 - u)"
    state = mp.Problem(equation, {"t": (0, 2.5 * c)}, ["u(0) = 0.5"])
    return Case(state, lambda t: expit(depth * (abs(t - c) / c - 1)), {"t": [0, c]})


def fading_rod(draw):
    depth, k = draw.between(10, 50), draw.decades(-2, -1)
    conditions = ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]
    rod = mp.Problem(f"u_t = {k}*u_xx + 4*{depth}*(2*t - 1)*u", {"t": UNIT, "x": UNIT}, conditions)

    def answer(t, x):
        return np.exp(4 * depth * t * (t - 1) - k * np.pi**2 * t) * np.sin(np.pi * x)

    return Case(rod, answer, {"t": UNIT})


# Growth away from conditions that are not at the first time


def start_inside(draw):
    seed, a, end = _seed(draw)
    domain = {"t": (-draw.between(0.02, 0.5) * end, end)}
    if draw.one_of(True, False):
        state = mp.Problem(f"u' = {a}*(u - 1)", domain, [f"u(0) = {1 + seed}"])
        return Case(state, lambda t: 1 + seed * np.exp(a * t))
    pole = mp.Problem(f"u'' = {a}^2*(u - 1)", domain, [f"u(0) = {1 + seed}", "u'(0) = 0"])
    return Case(pole, lambda t: 1 + seed * np.cosh(a * t))


def tipping_inside(draw):
    seed, a, end = _seed(draw)
    c = draw.between(0.05 * end, 0.5 * end)
    state = mp.Problem(f"u' = {a}*u*(u - 1)", {"t": (0, c + 1.5 * end)}, [f"u({c}) = {1 - seed}"])
    return Case(state, lambda t: expit(np.log(1 / seed - 1) - a * (t - c)))


def hindsight(draw):
    """A cup that has nearly cooled is traced back in time, from the last time or near it."""
    seed, a, c = _seed(draw)
    domain = {"t": (0, c * draw.one_of(1, 1.25))}
    cup = mp.Problem(f"u' = -{a}*(u - 1)", domain, [f"u({c}) = {1 + seed}"])
    return Case(cup, lambda t: 1 + seed * np.exp(a * (c - t)))


def upright_pendulum(draw):
    """The push is about as small as the rounding in pi."""
    push = draw.decades(-14, -10)
    end = round(draw.between(1, 5) - np.log(push))
    pendulum = mp.Problem("u'' = -sin(u)", {"t": (-1, end)}, ["u(0) = pi", f"u'(0) = {push}"])
    # The separatrix, with an error of the order of the push
    return Case(pendulum, lambda t: np.pi + 4 * np.arctan(push * np.sinh(t) / 4))


# One field magnifies the error of another, by a factor of e^depth.


def rescaled(draw, depths=(3, 12)):
    a, depth = draw.decades(-1, 1), draw.between(*depths)
    second, conditions, v = draw.one_of(
        (f"v = u*exp({a}*t)", [], np.ones_like),
        (f"v' = u*exp({a}*t)", ["v(0) = 0"], lambda t: t),
        ("v = log(u)", [], lambda t: -a * t),
        ("v*u = u + u^2", [], lambda t: 1 + np.exp(-a * t)),
    )
    equations, domain = [f"u' = -{a}*u", second], {"t": (0, depth / a)}
    pair = mp.Problem(equations, domain, ["u(0) = 1", *conditions], fields=["u", "v"])
    return Case(pair, lambda t: (np.exp(-a * t), v(t)))


def difference(draw, depths=(3, 12)):
    gap, end = 2.0 ** -round(draw.between(*depths) / np.log(2)), draw.between(1, 5)
    equations = ["u' = -u", f"w' = -(1 + {gap})*w", f"v = (u - w)/{gap}"]
    twins = mp.Problem(equations, {"t": (0, end)}, ["u(0) = 1", "w(0) = 1"], fields=["u", "w", "v"])

    def answer(t):
        return np.exp(-t), np.exp(-(1 + gap) * t), -np.exp(-t) * np.expm1(-gap * t) / gap

    return Case(twins, answer)


def amplified_tail(draw, depths=(3, 12)):
    m = draw.between(*depths)
    equations, conditions = [f"u'' = {m}^2*u", f"v = u*exp({m}*x)"], ["u(0) = 1", "u(1) = 0"]
    fin = mp.Problem(equations, {"x": UNIT}, conditions, fields=["u", "v"])

    def answer(x):
        v = np.expm1(2 * m * (x - 1)) / np.expm1(-2 * m)
        return v * np.exp(-m * x), v

    return Case(fin, answer, {"x": UNIT})


def below_rounding(draw):
    """The same, so deep that the digits which matter are lost in the rounding of u."""
    return draw.one_of(rescaled, difference, amplified_tail)(draw, depths=(25, 35))
