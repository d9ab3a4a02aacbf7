"""Problems with a second answer within reach: past a pole, or just as good."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import wrightomega

import minipinn as mp

from .case import UNIT, Case, Unbuilt, trajectory

# Poles, roots and logarithms that a fit could cross


def pellet(draw):
    K, m = draw.decades(0.7, 1.9), draw.decades(-1.5, -0.3)
    conditions = ["c'(0) = 0", "c(1) = 1"]
    slab = mp.Problem(f"c'' = {K}*c/({m} + c)", {"x": UNIT}, conditions, fields="c")

    def shot(centre):  # w = log(c) obeys w'' + w'² = K/(m + c)
        return trajectory(lambda w, p: (p, K / (m + np.exp(w)) - p**2), [centre, 0], 1, "DOP853")

    def answer(x):
        centre = brentq(lambda w: shot(w)(1)[0], -np.sqrt(K / m) - 1, 0, xtol=1e-12)
        return np.exp(shot(centre)(x)[0])

    return Case(slab, answer)


def fermenter(draw):
    V, m, end = draw.decades(-1, 1), draw.decades(-2.5, -0.5), draw.between(1.2, 3)
    vat = mp.Problem(f"u' = -{V}*u/({m} + u)", {"t": (0, end / V)}, ["u(0) = 1"])
    return Case(vat, lambda t: m * wrightomega((1 - V * t) / m - np.log(m)), {"t": [1 / V]})


def tumour(draw):
    a, start, end = draw.decades(-1, 1), draw.decades(-6, -1), draw.between(3, 10)
    cells = mp.Problem(f"u' = -{a}*u*log(u)", {"t": (0, end / a)}, [f"u(0) = {start}"])
    return Case(cells, lambda t: start ** np.exp(-a * t))


def cold_wall(draw):
    """The conductivity k vanishes or is infinite at u = 0. Its integral over u is linear in x."""
    cold = draw.decades(-3, -1)
    k, integral, inverse = draw.one_of(
        ("sqrt(u)", lambda u: u**1.5, lambda v: v ** (2 / 3)),
        ("1/sqrt(u)", np.sqrt, np.square),
        ("1/u", np.log, np.exp),
    )
    wall = mp.Problem(f"diff({k}*u_x, x) = 0", {"x": UNIT}, [f"u(0) = {cold}", "u(1) = 1"])
    return Case(wall, lambda x: inverse((1 - x) * integral(cold) + x * integral(1)), {"x": [0]})


# Several answers, each beside a problem that looks the same and has only one


def tank(draw, spans=(0.5, 0.95)):
    k, full = draw.decades(-1, 1), draw.decades(-1, 1)
    empty, depth = 2 * np.sqrt(full) / k, draw.one_of("h", "abs(h)")
    domain = {"t": (0, draw.between(*spans) * empty)}
    vat = Unbuilt(f"h' = -{k}*sqrt({depth})", domain, [f"h(0) = {full}"], lambda: {"fields": "h"})
    return Case(vat, lambda t: full * np.maximum(1 - t / empty, 0) ** 2, {"t": [empty]})


def emptied_tank(draw):
    return tank(draw, spans=(1.2, 2))


def outflow(draw):
    """Burgers' equation. The flow leaves at both ends, so they need no condition."""
    b, c = draw.between(0.3, 2), draw.between(0.2, 0.8)
    flow = mp.Problem("u_t + u*u_x = 0", {"t": UNIT, "x": UNIT}, [f"u(t=0) = {b}*(x - {c})"])
    return Case(flow, lambda t, x: b * (x - c) / (1 + b * t))


def missing_inflow(draw):
    a, b, sign = draw.between(0.5, 2), draw.between(0.3, 2), draw.one_of("+", "-")
    equation = f"u_t {sign} {draw.one_of('u', 'u^2', '(1 + u)')}*u_x = 0"
    return Case(Unbuilt(equation, {"t": UNIT, "x": UNIT}, [f"u(t=0) = {a} + {b}*x"]))


def absorption(draw, unknown_volume=False):
    """Only c is measured. If V is unknown too, then (b, a, V·b/a) fits as well as (a, b, V)."""
    true = {"a": draw.between(1, 3), "b": draw.between(0.15, 0.4), "V": draw.between(0.5, 3)}
    (a, b, V), t = true.values(), np.linspace(0.1, 12, 60)
    c = a / (V * (a - b)) * (np.exp(-b * t) - np.exp(-a * t))
    known = {} if unknown_volume else {"V": true.pop("V")}
    body = mp.Problem(
        ["g' = -a*g", "c' = a*g/V - b*c"],
        {"t": (0, 12)},
        ["g(0) = 1", "c(0) = 0"],
        fields=["g", "c"],
        parameters=known,
        infer={name: value * draw.between(0.6, 1.6) for name, value in true.items()},
        data={"t": t, "c": c + draw.decades(-3, -2) * c.max() * draw.rng.normal(size=t.size)},
    )
    return Case(body) if unknown_volume else Case(body, constants=true)


def swapped_rates(draw):
    return absorption(draw, unknown_volume=True)
