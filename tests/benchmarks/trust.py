"""Can the verdict of solve be trusted? Seeded problems that look innocent, with known answers.

python tests/benchmarks/trust.py [first] [count] [--family F] [-v] [--log FILE]

Each result is appended to the log as it comes. Ctrl-C or SIGTERM reports on what is done, and a
count of 0 reports on the log. A miss is a wrong answer called converged, an answer that did not
converge, or an error above 30 times its estimate.
"""

import argparse
import contextlib
import json
import signal
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import erf, exp1, expit

import minipinn as mp
from minipinn.solution.accuracy import TOLERANCE
from minipinn.solver.constants import promised

ROUNDING = 1e-12  # errors and estimates below this are not compared
UNIT = (0, 1)


class Case(NamedTuple):
    problem: mp.Problem
    answer: Callable  # of the coordinates; for a system it returns one array for each field
    narrow: dict | None = None  # by coordinate, the places where the answer changes fast
    inside: Callable | None = None  # of the coordinates, if the region is not the whole box


class Draw:
    """Random numbers of four digits, so that the text of a problem states them exactly."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return float(f"{self.rng.uniform(low, high):.4g}")

    def decades(self, low, high):
        return float(f"{10 ** self.rng.uniform(low, high):.4g}")

    def one_of(self, *options):
        return options[self.rng.integers(len(options))]


class Bump:
    """A bump of area 1 in the coordinate `name`, at c and of width w, with its two integrals."""

    def __init__(self, draw, name, shapes=("gaussian", "lorentzian", "tanh", "box")):
        self.c, self.w = c, w = draw.between(0.1, 0.9), draw.decades(-6, -2)
        self.shape, z = draw.one_of(*shapes), f"(({name} - {c})/{w})"
        self.text = {
            "gaussian": f"exp(-{z}^2)/({w}*sqrt(pi))",
            "lorentzian": f"1/(pi*{w}*(1 + {z}^2))",
            "tanh": f"(1 - tanh({z})^2)/(2*{w})",
            "box": f"where(abs({name} - {c}) < {w}, 0.5/{w}, 0)",
        }[self.shape]
        self.narrow = {name: [c - w, c, c + w]}

    def once(self, x):
        """The integral from 0 to x."""
        step = {
            "gaussian": erf,
            "lorentzian": lambda z: 2 / np.pi * np.arctan(z),
            "tanh": np.tanh,
            "box": lambda z: np.clip(z, -1, 1),
        }[self.shape]
        return (step((x - self.c) / self.w) - step(-self.c / self.w)) / 2

    def twice(self, x):
        """A function whose second derivative is the bump, and which is zero at 0 and at 1."""
        ramp = {
            "gaussian": lambda z: z * erf(z) + np.exp(-(z**2)) / np.sqrt(np.pi),
            "lorentzian": lambda z: (2 * z * np.arctan(z) - np.log1p(z**2)) / np.pi,
            "tanh": lambda z: np.logaddexp(z, -z),
            "box": lambda z: np.where(abs(z) < 1, (z**2 + 1) / 2, abs(z)),
        }[self.shape]
        at, left, right = (self.w / 2 * ramp((s - self.c) / self.w) for s in (x, 0.0, 1.0))
        return at - (1 - x) * left - x * right


# Narrow features. Without its bump, each problem is smooth, well posed, and has another answer.


def heated_rod(draw):
    f, A, b = Bump(draw, "x"), draw.between(2, 10), draw.between(0.5, 2)
    equation = f"-u'' = {b}*pi^2*sin(pi*x) + {A}*{f.text}"
    rod = mp.Problem(equation, {"x": UNIT}, ["u = 0 on boundary"])
    return Case(rod, lambda x: b * np.sin(np.pi * x) - A * f.twice(x), f.narrow)


def insulating_film(draw):
    f, A = Bump(draw, "x"), draw.between(0.5, 3)
    conditions, k = ["u(0) = 0", "u(1) = 1"], f"1/(1 + {A}*{f.text})"
    wall = mp.Problem("diff(k*u_x, x) = 0", {"x": UNIT}, conditions, parameters={"k": k})
    return Case(wall, lambda x: (x + A * f.once(x)) / (1 + A * f.once(1.0)), f.narrow)


def absorbing_sheet(draw):
    f, A, a = Bump(draw, "x"), draw.between(0.5, 3), draw.between(0.1, 1)
    beam = mp.Problem(f"u' = -({a} + {A}*{f.text})*u", {"x": UNIT}, ["u(0) = 1"])
    return Case(beam, lambda x: np.exp(-a * x - A * f.once(x)), f.narrow)


def dose(draw):
    f, A, a = Bump(draw, "t"), draw.between(1, 3), draw.between(1, 9)
    tank = mp.Problem(f"u' = cos({a}*t) + {A}*{f.text}", {"t": UNIT}, ["u(0) = 1"])
    return Case(tank, lambda t: 1 + np.sin(a * t) / a + A * f.once(t), f.narrow)


def cull(draw):
    f, A, a = Bump(draw, "t"), draw.between(2, 4), draw.between(1, 4)
    herd = mp.Problem(f"u' = ({a} - {A}*{f.text})*u*(1 - u)", {"t": UNIT}, ["u(0) = 0.5"])
    return Case(herd, lambda t: expit(a * t - A * f.once(t)), f.narrow)


def struck_spring(draw):
    f, a = Bump(draw, "t", ("gaussian", "box")), draw.between(3, 20)
    equation = f"u'' + {a}^2*u = {a}*{f.text}"

    def answer(t):  # Duhamel: Im e^{ia(t − c)} ∫ e^{−iεz} bump dz, with ε = a·w
        z, eps = (t - f.c) / f.w, a * f.w
        if f.shape == "box":
            felt = (np.exp(1j * eps) - np.exp(-1j * eps * z.clip(-1, 1))) / (2j * eps)
        else:
            felt = np.exp(-(eps**2) / 4) * (1 + erf(z.clip(-9, 9) + 0.5j * eps)) / 2
        return np.cos(a * t) + (np.exp(1j * a * (t - f.c)) * felt).imag

    return Case(mp.Problem(equation, {"t": UNIT}, ["u(0) = 1", "u'(0) = 0"]), answer, f.narrow)


def hot_spot(draw):
    f, k = Bump(draw, "x", ("gaussian", "box")), draw.decades(-2, -1)
    conditions = [f"u(t=0) = sin(pi*x) + {f.text}", "u = 0 on boundary"]

    def free(t, s):
        if f.shape == "box":
            width = np.sqrt(4 * k * t)
            return (erf((s + f.w) / width) - erf((s - f.w) / width)) / (4 * f.w)
        return np.exp(-(s**2) / (f.w**2 + 4 * k * t)) / np.sqrt(np.pi * (f.w**2 + 4 * k * t))

    def answer(t, x):
        images = (free(t, x - f.c - n) - free(t, x + f.c - n) for n in range(-4, 7, 2))
        return np.exp(-k * np.pi**2 * t) * np.sin(np.pi * x) + sum(images)

    rod = mp.Problem(f"u_t = {k}*u_xx", {"t": UNIT, "x": UNIT}, conditions)
    return Case(rod, answer, f.narrow | {"t": [0]})


def heated_plate(draw):
    a, b, w = draw.between(0.2, 0.8), draw.between(0.2, 0.8), draw.decades(-6, -2)
    A, disc, r2 = draw.between(3, 10), draw.one_of(True, False), f"((x - {a})^2 + (y - {b})^2)"
    source = f"where({r2} < {w}^2, 1, 0)" if disc else f"exp(-{r2}/{w}^2)"

    def strip(x, s):  # 4π × Green's function of 0 < x < 1, at a height s above the source
        far, near = (np.sin(np.pi * (x + c) / 2) ** 2 for c in (a, -a))
        return np.log((np.sinh(np.pi * s / 2) ** 2 + far) / (np.sinh(np.pi * s / 2) ** 2 + near))

    def answer(x, y):  # a point source and its images; then what spreading it out changes
        point = sum(strip(x, y - b - n) - strip(x, y + b - n) for n in range(-12, 13, 2))
        q = ((x - a) ** 2 + (y - b) ** 2) / w**2
        spread = np.where(q < 1, np.log(q) + 1 - q, 0) if disc else -exp1(q)
        return 1 + A * (point + spread) / (4 * np.pi)

    equation = f"laplacian(u) = -{A}*{source}/(pi*{w}^2)"
    plate = mp.Problem(equation, {"x": UNIT, "y": UNIT}, ["u = 1 on boundary"])
    return Case(plate, answer, {"x": [a], "y": [b]})


# Layers


def outflow_layer(draw):
    eps = draw.decades(-6, -1.5)
    pipe = mp.Problem(f"u' - {eps}*u'' = 1", {"x": UNIT}, ["u = 0 on boundary"])
    floor = np.exp(-1 / eps)
    return Case(pipe, lambda x: x - (np.exp((x - 1) / eps) - floor) / (1 - floor), {"x": [1]})


def reaction_layers(draw):
    eps = draw.decades(-6, -1.5)
    slab = mp.Problem(f"u - {eps}^2*u'' = 1", {"x": UNIT}, ["u = 0 on boundary"])

    def answer(x):
        return 1 - (np.exp(-x / eps) + np.exp((x - 1) / eps)) / (1 + np.exp(-1 / eps))

    return Case(slab, answer, {"x": UNIT})


def inner_layer(draw):
    c, w = draw.between(0.2, 0.8), draw.decades(-5, -1.5)
    flow = mp.Problem(f"{w}^2*u'' + 2*(x - {c})*u' = 0", {"x": UNIT}, ["u(0) = 0", "u(1) = 1"])
    left, right = erf(-c / w), erf((1 - c) / w)
    return Case(flow, lambda x: (erf((x - c) / w) - left) / (right - left), {"x": [c]})


def two_materials(draw, plate=False):
    c, w, k = draw.between(0.1, 0.9), draw.decades(-6, -2), draw.decades(-2, -0.5)
    left, right = draw.one_of((1, k), (k, 1))
    text = f"{left} + ({right} - {left})*(1 + tanh((x - {c})/{w}))/2"

    def resistance(x):  # ∫ dx/k
        bend = np.logaddexp(np.log(left), np.log(right) + 2 * (x - c) / w)
        return x / left + (1 / right - 1 / left) * w / 2 * bend

    def answer(x, y=None):
        return (resistance(x) - resistance(0)) / (resistance(1) - resistance(0))

    domain = {"x": UNIT} | ({"y": UNIT} if plate else {})
    conditions = ["u(x=0) = 0", "u(x=1) = 1"] + ["u_n = 0 on rest"] * plate
    wall = mp.Problem("div(k*grad(u)) = 0", domain, conditions, parameters={"k": text})
    return Case(wall, answer, {"x": [c]})


def two_plates(draw):
    return two_materials(draw, plate=True)


# Holes


def thin_wire(draw):
    a, b = draw.decades(-6, -2), draw.between(0.5, 3)
    disc = mp.Problem("u_rr + u_r/r = -4", {"r": (a, 1)}, [f"u({a}) = -{b}", "u(1) = 0"])
    return Case(disc, lambda r: 1 - r**2 - (1 + b - a**2) * np.log(r) / np.log(a), {"r": [a]})


def small_bead(draw):
    a, q = draw.decades(-6, -2), draw.between(0.5, 3)
    conditions = [f"u_r(r={a}) = -{q}/{a}^2", "u(1) = 1"]
    ball = mp.Problem("diff(r^2*u_r, r) = 0", {"r": (a, 1)}, conditions)
    return Case(ball, lambda r: 1 + q * (1 / r - 1), {"r": [a]})


def slit(draw):
    c, w, a = draw.between(0.2, 0.8), draw.decades(-6, -2), draw.between(2, 20)
    where = [f"abs(x - {c}) >= {w}"]
    rods = mp.Problem(f"u'' = -2*{a}", {"x": UNIT}, ["u = 0 on boundary"], where=where)

    def answer(x):
        return a * np.where(x < c, x * (c - w - x), (x - c - w) * (1 - x))

    return Case(rods, answer, {"x": [c - w, c + w]}, lambda x: abs(x - c) >= w)


def pinhole(draw):
    a, b, w = draw.between(-0.5, 0.5), draw.between(-0.5, 0.5), draw.decades(-6, -1.5)
    where = ["x^2 + y^2 <= 1", f"(x - {a})^2 + (y - {b})^2 >= {w}^2"]
    domain, centre = {"x": (-1, 1), "y": (-1, 1)}, complex(a, b)

    def answer(x, y):
        # ζ = (z − p)/(1 − p̄z) maps the region to ρ < |ζ| < 1, where u − (1 − |z|²) is a series.
        s = 1 + abs(centre) ** 2 - w**2
        p = 2 * centre / (s + np.sqrt(s**2 - 4 * abs(centre) ** 2))
        z, n = x + 1j * y, np.arange(1, 16)[:, None]
        zeta, rho = (z - p) / (1 - p.conjugate() * z), abs(centre + w - p)
        rho /= abs(1 - p.conjugate() * (centre + w))
        edge = rho * np.exp(2j * np.pi * np.arange(32) / 32)
        c = np.fft.fft(abs((edge + p) / (1 + p.conjugate() * edge)) ** 2 - 1)[:, None] / 32
        waves = ((rho / zeta.conjugate()) ** n - (rho * zeta) ** n) / (1 - rho ** (2 * n))
        series = c[0] * np.log(abs(zeta)) / np.log(rho) + 2 * (c[1:16] * waves).sum(axis=0)
        return 1 - abs(z) ** 2 + series.real

    def inside(x, y):
        return (x**2 + y**2 <= 1) & ((x - a) ** 2 + (y - b) ** 2 >= w**2)

    disc = mp.Problem("laplacian(u) = -4", domain, ["u = 0 on boundary"], where=where)
    return Case(disc, answer, {"x": [a], "y": [b]}, inside)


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


# For each family, its problems in one coordinate, and those in two. "loose" draws from the others.
KINDS = {
    "narrow": (
        [heated_rod, insulating_film, absorbing_sheet, dose, cull, struck_spring],
        [hot_spot, heated_plate],
    ),
    "layers": ([outflow_layer, reaction_layers, inner_layer, two_materials], [two_plates]),
    "holes": ([thin_wire, small_bead, slit], [pinhole]),
    "instability": ([epidemic, tipping, pitchfork, balanced_pole, unstable_orbit], [unstable_rod]),
    "regrowth": ([valley, seasons, relapse], [fading_rod]),
    "units": ([circuit, decay_chain, cantilever, cooling_fin], [wafer]),
}
FAMILIES = [*KINDS, "loose"]
TURNS = [*FAMILIES, "narrow", "narrow"]  # seeds take these in turn
IN_TWO = {"holes": 0.25, "other": 0.08}  # the share of problems in two coordinates


def family_of(seed):
    return TURNS[seed % len(TURNS)]


def case(seed):
    """The name of the kind, the Case, and the keywords of solve."""
    draw, family = Draw(seed), family_of(seed)
    two = draw.rng.random() < IN_TWO.get(family, IN_TWO["other"])
    kind = draw.one_of(*KINDS[draw.one_of(*KINDS) if family == "loose" else family][two])
    tol = draw.decades(-6, -4) if two else TOLERANCE
    return kind.__name__, kind(draw), {"tol": draw.decades(-4, -1) if family == "loose" else tol}


def problem(seed):
    """The family, the Problem, the keywords of solve, and the true error of a Solution."""
    _, made, keywords = case(seed)
    return family_of(seed), made.problem, keywords, lambda solution: true_error(made, solution)


def quadrature(low, high, places, fine):
    """Gauss's rule on panels that shrink geometrically towards each place, to 1e-9 of the whole."""
    steps = (high - low) * np.geomspace(1e-9, 0.1, 33 if fine else 13)
    graded = np.add.outer(np.array(places, float), np.r_[-steps, 0, steps]).ravel()
    edges = np.unique(np.r_[np.linspace(low, high, 201 if fine else 13), graded].clip(low, high))
    nodes, weights = np.polynomial.legendre.leggauss(6 if fine else 3)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def true_error(made, solution):
    """The relative L² error of the worst field; infinite if the solution has NaN."""
    equations = made.problem.equations
    region = equations.region
    rules = [
        quadrature(low, high, (made.narrow or {}).get(name, []), region.d == 1)
        for name, low, high in zip(region.names, region.low, region.high, strict=True)
    ]
    x, weights = (np.reshape(np.meshgrid(*r), (region.d, -1)) for r in zip(*rules, strict=True))
    kept = made.inside(*x) if made.inside else slice(None)
    x, weights = x[:, kept], weights.prod(axis=0)[kept]
    with np.errstate(all="ignore"):
        right = np.atleast_2d(made.answer(*x))
        found = np.array([solution[name](*x) for name in equations.fields])
        error = np.sqrt((found - right) ** 2 @ weights / (right**2 @ weights)).max()
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))


def attempt(seed):
    kind, made, keywords = case(seed)
    row = {"seed": seed, "family": family_of(seed), "kind": kind, **keywords}
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
            s = mp.solve(made.problem, progress=False, **keywords)
    except Exception as error:
        row |= {"status": repr(error)[:80], "error": np.inf, "estimate": np.inf}
        return row | {"seconds": time.process_time() - start}
    if s.status == "interrupted":
        raise KeyboardInterrupt
    row |= {"status": str(s.status), "seconds": time.process_time() - start}
    return row | {"error": true_error(made, s), "estimate": float(s.estimate)}


def is_wrong(row):
    return row["status"] == "converged" and row["error"] > promised(row["tol"])


def ratio(row):
    """True error ÷ estimate, or None if both are rounding, or there is no answer to compare."""
    if not ROUNDING < max(row["error"], row["estimate"]) < np.inf:
        return None
    return max(row["error"], ROUNDING) / max(row["estimate"], ROUNDING)


def report(rows):
    print("family       problems  converged  and wrong  worst true/estimate  within 10x  seconds")
    for family in [*FAMILIES, "all"]:
        if not (own := [row for row in rows if family in (row["family"], "all")]):
            continue
        ratios = np.array([r for r in map(ratio, own) if r is not None])
        within = (
            f"{np.mean(abs(np.log10(ratios)) <= 1):.0%} of {len(ratios)}" if len(ratios) else ""
        )
        print(
            f"{family:12} {len(own):8} {sum(row['status'] == 'converged' for row in own):10} "
            f"{sum(map(is_wrong, own)):10} {ratios.max(initial=0):20.2g} {within:>11} "
            f"{sum(row['seconds'] for row in own):8.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1000, help="how many problems")
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("-v", action="store_true", help="a line for every problem")
    parser.add_argument("--log", type=Path, default=Path(tempfile.gettempdir()) / "trust.jsonl")
    options = parser.parse_args()
    if not options.count:  # the last result of each seed
        logged = map(json.loads, options.log.read_text().splitlines())
        return report({row["seed"]: row for row in logged}.values())

    seeds = range(options.first, options.first + options.count * len(TURNS))
    seeds = [seed for seed in seeds if options.family in (None, family_of(seed))]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = []
    with contextlib.suppress(KeyboardInterrupt), options.log.open("a") as log:
        for row in map(attempt, seeds[: options.count]):
            rows.append(row)
            print(json.dumps(row), file=log, flush=True)
            miss = is_wrong(row) or row["status"] != "converged" or (ratio(row) or 0) > 30
            if miss or options.v:
                line = "{seed:5} {family:11} {kind:15} tol {tol:.0e}  error {error:.1e}  "
                line += "estimate {estimate:.1e} {seconds:5.1f} s  {status}"
                print(line.format(**row) + " and WRONG" * is_wrong(row), flush=True)
    return report(rows)


if __name__ == "__main__":
    main()
