"""Features that sample points can miss: bumps, layers, holes and deltas."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import erf, exp1, expit

import minipinn as mp

from .case import UNIT, Bump, Case, Unbuilt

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


# Narrow features inside integrals


def sensor(draw):
    G, A, k = Bump(draw, "x"), draw.between(0.5, 3), draw.between(0.5, 4)
    conditions = ["u(0) = 0", f"u(1) + {A}*integral(u*G) = 1"]
    rod = mp.Problem(f"u'' = {k}^2*u", {"x": UNIT}, conditions, parameters={"G": G.text})
    size = 1 / (np.sinh(k) + A * G.weigh(lambda x: np.sinh(k * x)))
    return Case(rod, lambda x: size * np.sinh(k * x))


def feedback(draw):
    G, A, power = Bump(draw, "x"), draw.between(3, 30), draw.one_of(1, 2)
    equation = f"-u'' = 2 - 2*{A}*integral(u^{power}*{G.text})"
    rod = mp.Problem(equation, {"x": UNIT}, ["u = 0 on boundary"])
    gain = A * G.weigh(lambda x: (x * (1 - x)) ** power)
    size = brentq(lambda s: s + gain * s**power - 1, 0, 1, xtol=1e-15)
    return Case(rod, lambda x: size * x * (1 - x))


def reading(draw):
    G, a = Bump(draw, "x"), draw.between(0.5, 3)
    beam = mp.Problem(f"u' = -{a}*u", {"x": UNIT}, ["u(0) = 1"])

    def answer(x):
        return np.exp(-a * x)

    return Case(beam, answer, integrals={f"u*{G.text}": G.weigh(answer)})


def thermostat(draw):
    G, A, k = Bump(draw, "x"), draw.between(0.5, 3), draw.decades(-2, -1)
    equation = f"u_t = {k}*u_xx - {A}*integral(u*{G.text})"
    room = mp.Problem(equation, {"t": UNIT, "x": UNIT}, ["u(t=0) = 1", "u_n = 0 on boundary"])
    return Case(room, lambda t, x: np.exp(-A * G.once(1.0) * t))


# Deltas, made by differentiating a step or a kink


def _delta(draw, name, c):
    """One of the ways to write δ(name − c)."""
    z = f"{name} - {c}"
    return draw.one_of(
        f"diff(heaviside({z}), {name})",
        f"diff(sign({z}), {name})/2",
        f"diff(where({name} < {c}, 0, 1), {name})",
        f"diff(abs({z}), {name}, 2)/2",
        f"diff(max({z}, 0), {name}, 2)",
    )


def _tent(x, c):
    """Green's function of −u'' on (0, 1), with both ends fixed."""
    return np.minimum(x, c) * (1 - np.maximum(x, c))


def beads(draw):
    c, d, A = draw.between(0.1, 0.45), draw.between(0.55, 0.9), draw.between(1, 5)
    equation = f"-u'' = {A}*{_delta(draw, 'x', c)} + exp(x)*{_delta(draw, 'x', d)}"
    string = mp.Problem(equation, {"x": UNIT}, ["u = x on boundary"])
    return Case(string, lambda x: x + A * _tent(x, c) + np.exp(d) * _tent(x, d), {"x": [c, d]})


def hammer(draw):
    c, a = draw.between(0.1, 0.9), draw.between(2, 12)
    equation = f"u'' + {a}^2*u = {a}*{_delta(draw, 't', c)}"
    spring = mp.Problem(equation, {"t": UNIT}, ["u(0) = 1", "u'(0) = 0"])
    return Case(spring, lambda t: np.cos(a * t) + np.sin(a * np.maximum(t - c, 0)), {"t": [c]})


def line_source(draw):
    c, A = draw.between(0.2, 0.8), draw.between(2, 10)
    equation = f"-laplacian(u) = {A}*sin(pi*y)*{_delta(draw, 'x', c)}"
    plate = mp.Problem(equation, {"x": UNIT, "y": UNIT}, ["u = x on boundary"])

    def answer(x, y):
        across = np.sinh(np.pi * np.minimum(x, c)) * np.sinh(np.pi * (1 - np.maximum(x, c)))
        return x + A * np.sin(np.pi * y) * across / (np.pi * np.sinh(np.pi))

    return Case(plate, answer, {"x": [c]})


def dipole(draw):
    c, A = draw.between(0.1, 0.9), draw.between(0.5, 3)
    equation = f"u'' = {A}*diff({_delta(draw, 'x', c)}, x)"
    layer = Unbuilt(equation, {"x": UNIT}, ["u = x on boundary"])
    return Case(layer, lambda x: x + A * ((x > c) - x), {"x": [c]})


def point_source(draw):
    a, b, A = draw.between(0.2, 0.8), draw.between(0.2, 0.8), draw.between(1, 5)
    equation = f"-laplacian(u) = {A}*{_delta(draw, 'x', a)}*{_delta(draw, 'y', b)}"
    plate = Unbuilt(equation, {"x": UNIT, "y": UNIT}, ["u = x on boundary"])

    def strip(x, s):  # 4π × Green's function of 0 < x < 1, at a height s above the source
        far, near = (np.sin(np.pi * (x + c) / 2) ** 2 for c in (a, -a))
        return np.log((np.sinh(np.pi * s / 2) ** 2 + far) / (np.sinh(np.pi * s / 2) ** 2 + near))

    def answer(x, y):
        images = sum(strip(x, y - b - n) - strip(x, y + b - n) for n in range(-12, 13, 2))
        return x + A * images / (4 * np.pi)

    return Case(plate, answer, {"x": [a], "y": [b]})
