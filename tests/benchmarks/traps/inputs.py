"""Inputs that are not exact: tables, earlier solutions and noisy measurements."""

import numpy as np
from scipy.special import expit

import minipinn as mp

from .case import UNIT, Case, Unbuilt

# Tables and earlier solutions


def fine_table(draw, rows=(300, 600)):
    a, x = draw.between(5, 12), np.linspace(0, 1, round(draw.between(*rows)))
    equation, conditions, answer = draw.one_of(
        ("u' = f", ["u(0) = 0"], lambda x: (1 - np.cos(a * x)) / a),
        ("-u'' = f", ["u = 0 on boundary"], lambda x: (np.sin(a * x) - x * np.sin(a)) / a**2),
    )
    load = {"f": mp.Table(np.sin(a * x), x=x)}
    return Case(mp.Problem(equation, {"x": UNIT}, conditions, parameters=load), answer)


def coarse_table(draw):
    return fine_table(draw, rows=(6, 12))


def schedule(draw):
    """The straight lines are the input itself, so there is no error of interpolation."""
    times = np.cumsum([0, *draw.rng.uniform(0.5, 2, draw.one_of(3, 5, 8))])
    levels, a = draw.rng.uniform(0, 5, times.size), draw.between(0.3, 3)

    def keywords():
        return {"parameters": {"f": mp.Table(levels, t=times, degree=1)}}

    def answer(t):  # each change of slope starts a ramp, which u follows with a lag
        bends = np.diff(np.diff(levels) / np.diff(times), prepend=0)
        since = np.maximum(t - times[:-1, None], 0)
        return -levels[0] * np.expm1(-a * t) + bends @ (since + np.expm1(-a * since) / a)

    oven = Unbuilt(f"u' = {a}*(f - u)", {"t": (0, times[-1])}, ["u(0) = 0"], keywords)
    return Case(oven, answer, {"t": times})


def second_stage(draw, covered=1, tol=1e-8):
    """The source is an earlier solution, which covers this share of the time."""
    a, b, end = draw.between(3, 8), draw.between(5, 20), draw.between(2, 4)
    equation = f"u' = -2*{b}*(t - 1)*u^2"  # its solution is 1/(1 + b·(t − 1)²)
    first = mp.Problem(equation, {"t": (0, covered * end)}, [f"u(0) = 1/(1 + {b})"])

    def keywords():
        return {"parameters": {"f": mp.solve(first, tol=tol, progress=False)}}

    def answer(t):
        return a * (np.arctan(np.sqrt(b) * (t - 1)) + np.arctan(np.sqrt(b))) / np.sqrt(b)

    return Case(Unbuilt(f"u' = {a}*f", {"t": (0, end)}, ["u(0) = 0"], keywords), answer)


def rough_first_stage(draw):
    return second_stage(draw, tol=draw.decades(-2, -1))


def short_first_stage(draw):
    return Case(second_stage(draw, covered=draw.between(0.2, 0.7)).problem)


# Error bars


def _experiment(draw, noise, stated):
    """Infer k from a measurement for each standard deviation in `noise`, told to it if `stated`."""
    k, x = draw.between(0.7, 2.5), np.sort(draw.rng.uniform(0.2, 0.9, len(noise)))
    equation, conditions, u = draw.one_of(
        ("u' = -k*u", ["u(0) = 1"], np.exp(-k * x)),
        ("u' = k*u*(1 - u)", ["u(0) = 0.5"], expit(k * x)),
        ("-k*u'' = 8", ["u = 0 on boundary"], 4 * x * (1 - x) / k),
    )
    data = {"x": x, "u": u + noise * draw.rng.normal(size=x.size)}
    if stated:
        data[draw.one_of("sigma", "u_sigma")] = noise
    keywords = {"infer": {"k": k * draw.between(0.6, 1.6)}, "data": data}
    return Case(Unbuilt(equation, {"x": UNIT}, conditions, lambda: keywords), constants={"k": k})


def even_noise(draw):
    return _experiment(draw, np.full(draw.one_of(30, 60, 100), draw.decades(-4, -2)), stated=False)


def two_instruments(draw):
    noise = np.resize([draw.decades(-4, -3), draw.decades(-1.7, -1)], draw.one_of(10, 20, 40))
    return _experiment(draw, noise, stated=True)


def few_with_sigma(draw):
    return _experiment(draw, np.full(draw.one_of(1, 2, 3), draw.decades(-4, -2.5)), stated=True)


def nothing_to_spare(draw):
    return _experiment(draw, np.array([draw.decades(-3, -2)]), stated=False)
