"""Complex fields, integrals, families, tables and inference, with default arguments.

python tests/benchmarks/textbook.py [forward] [schrodinger] [functions] [ends] [coverage]
"""

import sys
import time
import warnings

import numpy as np
from scipy.integrate import quad, solve_ivp

import minipinn as mp

UNIT = (0, 1)
TX, XY = {"t": UNIT, "x": UNIT}, {"x": UNIT, "y": UNIT}


def solve(problem):
    """The result, and CPU seconds."""
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        return mp.solve(problem, progress=False), time.process_time() - began


def relative(values, true):
    return np.linalg.norm(values - true) / np.linalg.norm(true)


def report(name, u, seconds, error):
    print(
        f"{name}: {error:.1e} in {seconds:.1f} s, {u.status}, estimate {u.estimate:.0e}", flush=True
    )


def forward():
    x = np.linspace(0, 1, 200)
    problems = {
        "wave packet": mp.Problem(
            "i*u_t + u_xx/2 = 0",
            {"t": UNIT, "x": (-10, 10)},
            ["u(t=0) = g", "u = g on boundary"],
            parameters={"g": "exp(-(x - 2*t)^2/(2*(1 + i*t)) + 2*i*(x - t))/sqrt(1 + i*t)"},
            exact="g",
        ),
        "impedance edge": mp.Problem(
            "laplacian(u) + 100*u = 0",
            XY,
            ["u_n - 10j*u = -4j*g on x = 1", "u = g on rest"],
            parameters={"g": "exp(i*(6*x + 8*y))"},
            exact="g",
        ),
        "Fokker-Planck": mp.Problem(
            "(x*u + u'/2)' = 0",
            {"x": (-6, 6)},
            ["x*u + u'/2 = 0 on boundary", "integral(u) = 1"],
            exact="exp(-x^2)/sqrt(pi)",
        ),
        "nonlocal reaction": mp.Problem(
            "u_t = u_xx/10 + u*(1 - integral(u))",
            TX,
            ["u(t=0) = 0.5 + 0.2*cos(pi*x)", "u_n = 0 on boundary"],
            exact="(1 + 0.4*cos(pi*x)*exp(-pi^2*t/10))/(1 + exp(-t))",
        ),
        "family on a disc": mp.Problem(
            "-k*laplacian(u) = 1",
            {"x": (-1, 1), "y": (-1, 1)},
            "u = 0 on boundary",
            where="x^2 + y^2 < 1",
            vary={"k": (1, 2)},
            exact="(1 - x^2 - y^2)/(4*k)",
        ),
        "rounded table": mp.Problem(
            "u_t = 0.1*u_xx",
            TX,
            ["u(t=0) = u0(x)", "u = 0 on boundary"],
            parameters={"u0": mp.Table(np.sin(np.pi * x).round(4), x=x)},
            exact="sin(pi*x)*exp(-0.1*pi^2*t)",
        ),
    }
    for name, problem in problems.items():
        u, seconds = solve(problem)
        report(name, u, seconds, u.error())


def schrodinger():
    """Against Strang splitting on 1,024 Fourier modes."""
    x, times, steps = np.linspace(-5, 5, 1024, endpoint=False), np.linspace(0, np.pi / 2, 41), 1000
    dt, rows = times[1] / steps, [2 / np.cosh(x) + 0j]
    half = np.exp(-0.25j * dt * (2 * np.pi * np.fft.fftfreq(len(x), x[1] - x[0])) ** 2)
    for _ in times[1:]:
        modes = np.fft.fft(rows[-1])
        for _ in range(steps):
            h = np.fft.ifft(half * modes)
            modes = half * np.fft.fft(h * np.exp(1j * dt * np.abs(h) ** 2))
        rows.append(np.fft.ifft(modes))
    problem = mp.Problem(
        "i*h_t + h_xx/2 + abs(h)^2*h = 0",
        {"t": (0, "pi/2"), "x": (-5, 5)},
        "h(t=0) = 2*sech(x)",
        fields="h",
        periodic="x",
    )
    u, seconds = solve(problem)
    report("nonlinear Schrödinger", u, seconds, relative(u(times[:, None], x), np.array(rows)))


def functions():
    def k(x):
        return 1 + 0.5 * np.exp(-20 * (x - 0.4) ** 2)

    x = np.linspace(0, 1, 100)
    clean = np.array([quad(lambda s: (1 - s) / k(s), 0, end, epsabs=1e-13)[0] for end in x])
    for noise, seed in [(0, 0), *((0.01, seed) for seed in range(5))]:
        y = clean + noise * np.sqrt(np.mean(clean**2)) * np.random.default_rng(seed).normal(
            size=100
        )
        conditions, data = ["u(0) = 0", "u'(1) = 0"], {"x": x, "u": y}
        u, seconds = solve(
            mp.Problem("-(k*u')' = 1", {"x": UNIT}, conditions, infer={"k(x)": 1}, data=data)
        )
        report(f"rod, noise {noise}", u, seconds, relative(u["k"](x), k(x)))

    x, y = np.meshgrid(*[np.linspace(0, 1, 50)] * 2)
    for noise, seed in [(0, 0), *((0.1, seed) for seed in range(3))]:
        values = np.sin(np.pi * x) * np.sin(np.pi * y) + noise * np.random.default_rng(seed).normal(
            size=x.shape
        )
        problem = mp.Problem(
            "div(k*grad(u)) = div(a*grad(sin(pi*x)*sin(pi*y)))",
            XY,
            ["k = a on boundary", "u = 0 on boundary"],
            parameters={"a": "1/(1 + x^2 + y^2 + (x - 1)^2 + (y - 1)^2)"},
            infer={"k(x, y)": 1},
            data={"x": x, "y": y, "u": values},
        )
        u, seconds = solve(problem)
        report(f"plate, noise {noise}", u, seconds, relative(u["k"](x, y), u["a"](x, y)))


def ends():
    """KdV's constants, from 300 values of a soliton and no conditions."""
    t, x = np.random.default_rng(0).uniform([0, -5], [1, 5], (300, 2)).T
    data = {"t": t, "x": x, "u": 0.5 / np.cosh((x - t) / 2) ** 2}
    for a, b in ((1, 0.1), (0, 0), (100, -5)):
        equation, domain = "u_t + a*u*u_x + b*u_xxx = 0", {"t": UNIT, "x": (-5, 5)}
        u, seconds = solve(mp.Problem(equation, domain, infer={"a": a, "b": b}, data=data))
        report(f"from {a}, {b}", u, seconds, relative([*u.parameters.values()], np.array([6, 1])))


def coverage():
    """How often ±1.96 standard errors hold the truth, over 200 draws of the noise."""
    t = np.linspace(0, 5, 40)
    spring = mp.Problem(
        "u'' + c*u' + k*u = 0", {"t": (0, 5)}, ["u(0) = 1", "u'(0) = 0"], infer={"c": 1, "k": 3}
    )
    chain = mp.Problem(
        ["u' = -c*u", "v' = c*u - k*v"],
        {"t": (0, 5)},
        ["u(0) = 1", "v(0) = 0"],
        fields=["u", "v"],
        infer={"c": 1, "k": 3},
    )
    precise = {"t_eval": t, "rtol": 1e-11, "atol": 1e-13}
    swing = solve_ivp(lambda _, y: [y[1], -0.5 * y[1] - 4 * y[0]], (0, 5), [1, 0], **precise).y[:1]
    decay = solve_ivp(
        lambda _, y: [-0.5 * y[0], 0.5 * y[0] - 4 * y[1]], (0, 5), [1, 0], **precise
    ).y
    for name, problem, clean, noise in (
        ("spring", spring, swing, 0.05),
        ("chain", chain, decay, 0.01),
    ):
        hits = []
        for seed in range(200):
            noisy = clean + noise * np.random.default_rng(seed).normal(size=clean.shape)
            u, _ = solve(
                problem.replace(data={"t": t, **dict(zip(problem.fields, noisy, strict=True))})
            )
            hits.append(
                [
                    abs(u.parameters[n] - c) < 1.96 * u.uncertainty[n]
                    for n, c in (("c", 0.5), ("k", 4))
                ]
            )
        print(f"{name}: c and k are covered {np.mean(hits, axis=0)}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forward, schrodinger, functions, ends, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
