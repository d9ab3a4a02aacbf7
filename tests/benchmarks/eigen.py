"""Errors and times of eigen, on problems whose spectra are known.

python tests/benchmarks/eigen.py [NAME ...] [--seed N] [--tol X]

The error is the largest over the eigenvalues, relative to each or to 1, whichever is larger. Beside
it stands the largest estimate, which also covers the modes. Times are of the processor.
"""

import argparse
import itertools
import time
import warnings

import numpy as np
from scipy.optimize import brentq
from scipy.special import ai_zeros, jn_zeros, jnp_zeros, mathieu_a, mathieu_b, spherical_jn

import minipinn as mp

PI, N = np.pi, np.arange(1, 200)
UNIT, SQUARE = {"x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}
DRUM, HELD, FREE = "-laplacian(u) = lam*u", "u = 0 on boundary", "u_n = 0 on boundary"
DISC, ELL = "x^2 + y^2 < 1", "x < 0 or y < 0"
# Trefethen and Betcke, Computed eigenmodes of planar regions. The third is 2π².
L_SHAPE = [9.639723844022, 15.197251926454, 2 * PI**2, 29.521481114145, 31.912635957138]


def problem(equation, domain, conditions=(), guess=0, **keywords):
    return mp.Problem(equation, domain, conditions, infer={"lam": guess}, **keywords)


def roots(f, end):
    x = np.linspace(1e-3, end, 20_000)
    return np.array(
        [brentq(f, x[i], x[i + 1], xtol=1e-15) for i in np.flatnonzero(np.diff(f(x) > 0))]
    )


def box(*sides, first=1):
    waves = [(PI * np.arange(first, 120 // len(sides) + 20) / side) ** 2 for side in sides]
    return np.array([sum(each) for each in itertools.product(*waves)])


def disc(zeros):
    return np.concatenate([zeros(abs(m), 20) ** 2 for m in range(-30, 31)])


def stepped(k):
    """Stiffness 1 on the left half and 4 on the right: u and the flux are continuous."""
    return np.cos(k / 2) * np.sin(k / 4) + 2 * np.sin(k / 2) * np.cos(k / 4)


def cases():
    """By name: the problem, the count, and all the true eigenvalues near the guess."""
    well = {"x": (-12, 12)}
    clamped = [HELD, "u_x = 0 on boundary"]
    tip = ["u(x=0) = 0", "u_x(x=0) = 0", "u_xx(x=1) = 0"]
    plate = {"x": (0, 1), "y": (0, 1)}
    mathieu = [mathieu_a(m, 5) for m in range(0, 12, 2)] + [
        mathieu_b(m, 5) for m in range(2, 12, 2)
    ]
    ball = [
        np.repeat(roots(lambda k, l=l: spherical_jn(l, k), 9) ** 2, 2 * l + 1) for l in range(3)
    ]
    return {
        "disc": (problem(DRUM, SQUARE, HELD, where=DISC), 6, disc(jn_zeros)),
        "l-shape": (problem(DRUM, SQUARE, HELD, where=ELL), 1, L_SHAPE),
        "l-shape-5": (problem(DRUM, SQUARE, HELD, where=ELL), 5, L_SHAPE),
        "harmonic-well": (problem("-u_xx/2 + x^2/2*u = lam*u", well, HELD), 20, N - 0.5),
        "string-100": (problem(DRUM, UNIT, HELD), 100, box(1)),
        "exact-guess": (problem(DRUM, plate, HELD, 5 * PI**2), 4, box(1, 1)),
        "weight": (
            problem("-u_xx = lam*u/(1 + x)^2", UNIT, HELD), 8, 0.25 + (N * PI / np.log(2)) ** 2
        ),
        "free-disc": (problem(DRUM, SQUARE, FREE, where=DISC), 6, np.r_[0, disc(jnp_zeros)]),
        "mathieu": (
            problem("-u_xx + 10*cos(2*x)*u = lam*u", {"x": (0, PI)}, periodic="x"), 9, mathieu
        ),
        "torus": (
            problem(DRUM, {"x": (0, 2 * PI), "y": (0, 2 * PI)}, periodic=["x", "y"]), 21,
            [m * m + n * n for m in range(-6, 7) for n in range(-6, 7)],
        ),
        "beam": (
            problem("u_xxxx = lam*u", UNIT, clamped), 6,
            roots(lambda k: np.cos(k) - 1 / np.cosh(k), 30)[-9:] ** 4,
        ),
        "buckling": (
            problem("u_xxxx + lam*u_xx = 0", UNIT, [*tip, "u_xxx(x=1) + lam*u_x(x=1) = 0"]), 4,
            ((N - 0.5) * PI) ** 2,
        ),
        "two-materials": (
            problem("-diff(where(x < 0.5, 1, 4)*u_x, x) = lam*u", UNIT, HELD), 6,
            roots(stepped, 50) ** 2,
        ),
        "strip": (problem(DRUM, {"x": (0, 1), "y": (0, 10)}, HELD, 400), 4, box(1, 10)),
        "hydrogen": (
            problem("-u_xx/2 - u/x = lam*u", {"x": (0, 150)}, HELD, -1), 4, -0.5 / N**2
        ),
        "legendre": (problem("-diff((1 - x^2)*u_x, x) = lam*u", {"x": (-1, 1)}), 8, N * (N - 1)),
        "wedge": (problem("-u_xx + x*u = lam*u", {"x": (0, 25)}, HELD), 5, -ai_zeros(9)[0]),
        "steklov": (
            problem("laplacian(u) = 0", SQUARE, "u_n = lam*u on boundary", where=DISC), 7, N // 2
        ),
        "convection": (problem("-u_xx + 10*u_x = lam*u", UNIT, HELD), 5, 25 + box(1)),
        "surface-state": (
            problem(DRUM, UNIT, ["u_x(x=0) = -100*u(x=0)", "u(x=1) = 0"], -1e4), 1, [-1e4]
        ),
        "cube": (problem(DRUM, plate | {"z": (0, 1)}, HELD), 4, box(1, 1, 1)),
        "ball": (
            problem(DRUM, SQUARE | {"z": (-1, 1)}, HELD, where="x^2 + y^2 + z^2 < 1"), 4,
            np.concatenate(ball),
        ),
    }  # fmt: skip


def measure(name, problem, count, known, **keywords):
    known = np.asarray(known, dtype=float)
    (guess,) = problem.infer.values()
    true = np.sort(known[np.argsort(np.abs(known - guess))[:count]])
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        modes = mp.eigen(problem, count, progress=False, **keywords)
    seconds = time.process_time() - began
    found = np.array([value for mode in modes for value in mode.parameters.values()])
    error = np.max(np.abs(found - true) / np.maximum(np.abs(true), 1))
    worst = max(modes, key=lambda mode: mode.estimate)
    print(
        f"{name:16}{count:6}{error:9.0e}{worst.estimate:9.0e}{seconds:8.1f}  {worst.status}",
        flush=True,
    )
    return modes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tol", type=float, default=1e-8)
    arguments, every = parser.parse_args(), cases()
    print(f"{'problem':16}{'count':>6}{'error':>9}{'estimate':>9}{'seconds':>8}  status")
    for name in arguments.names or every:
        measure(name, *every[name], seed=arguments.seed, tol=arguments.tol)
