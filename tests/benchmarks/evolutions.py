"""Evolutions on a lattice: error against time, beside ETDRK4 and, if it is installed, py-pde.

python tests/benchmarks/evolutions.py targets        default arguments, against known values
python tests/benchmarks/evolutions.py walls          the same problems between walls
python tests/benchmarks/evolutions.py race [NAME …]  all of RACES, or some
python tests/benchmarks/evolutions.py trust 0 90     90 deceptive problems, from seed 0

The peers are handed their lattice, their step and the equation's best form, and they keep only the
last time. Errors in the race are at that time, against ETDRK4 on a finer lattice with more steps.
Its own rounding is 3e-9 on Kuramoto-Sivashinsky, and 2e-11 on KdV.
"""

import importlib.util
import itertools
import resource
import sys
import time
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import fft
from traps.case import Draw
from traps.evolutions import MAKERS

import minipinn as mp
from minipinn.adaptive.constants import promised
from minipinn.catalog.reference import etdrk4

CASES = tomllib.loads((Path(__file__).parents[1] / "data" / "evolutions.toml").read_text("utf-8"))


def problem_of(name):
    return mp.Problem(**CASES[name]["problem"]) if name in CASES else mp.catalog.get(name)


def timed(function, *arguments, **keywords):
    began = time.process_time()
    return function(*arguments, **keywords), time.process_time() - began


def solve(problem, **options):
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        return timed(mp.solve, problem, progress=False, **options)


def relative(values, true):
    return np.linalg.norm(values - true) / np.linalg.norm(true)


def targets():
    for name, case in CASES.items():
        (s, seconds), (t, x, y, right) = solve(problem_of(name)), case["right"].values()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        error = relative(s(t, x, y), right)
        print(f"{name}: {error:.1e} in {seconds:.1f} s, {peak:.1f} GB. {s.message}")
        x, y = np.ix_(*(np.linspace(*s.problem.domain[name], 256) for name in "xy"))
        print(f"  a frame of 256 × 256: {1e3 * timed(s, t[0] / 2, x, y)[1]:.0f} ms", flush=True)


def walls():
    """Between walls that mirror it, a problem has the solution of a periodic one."""
    even = "u(t=0) = 0.2*cos(2*x)*cos(3*y) + 0.1*cos(x)*cos(2*y)"
    odd = "w(t=0) = sin(x)*sin(2*y) + sin(3*x)*sin(y) + sin(x)*sin(y)"
    for name, conditions in {
        "vorticity": [odd, "w = 0 on boundary", "p = 0 on boundary"],
        "cahn-hilliard": [even, "u_n = 0 on boundary", "lap_n = 0 on boundary"],
    }.items():
        problem = problem_of(name)
        ring, before = solve(problem.replace(conditions=[conditions[0], *problem.conditions[1:]]))
        named = {"lap": f"laplacian({problem.fields[0]})"}
        box, seconds = solve(problem.replace(conditions=conditions, periodic=(), parameters=named))
        at = problem.domain["t"][1], *grids(problem, COMMON)
        print(f"{name}: {relative(box(*at), ring(*at)):.0e}, in {seconds / before:.1f}× the time")


def trust(first, count):
    """The lattice alone. It is right to hand a problem over, or to flag it."""
    converged, wrong, worst = 0, 0, 0.0
    for seed in range(int(first), int(first) + int(count)):
        draw, maker = Draw(seed), MAKERS[seed % len(MAKERS)]
        problem, tol = maker(draw), draw.one_of(1e-8, 1e-8, draw.decades(-7, -1))
        label = f"{seed} {maker.__name__}, tol {tol:.0e}:"
        try:
            with mock.patch("minipinn.adaptive.solve.search", side_effect=NotImplementedError):
                s, seconds = solve(problem, tol=tol)
        except NotImplementedError:
            print(label, "handed over", flush=True)
            continue
        error = s.error()
        converged, wrong = converged + s.converged, wrong + (s.converged and error > promised(tol))
        worst = max(worst, error / max(s.estimate, 1e-12))
        print(
            label,
            f"{error:.0e}, estimate {s.estimate:.0e}, {seconds:.1f} s, {s.status}",
            flush=True,
        )
    print(f"{converged} converged, {wrong} wrong; an error was at most {worst:.2g} × its estimate")


# Each equation as u_t = L·u + N(u), from the frequencies z of each axis and the transforms.


def kdv(z, forward, back):
    return -(0.022**2) * z**3, lambda u: -z / 2 * forward(back(u) ** 2)


def kuramoto_sivashinsky(z, forward, back):
    L = -100 * (z / 16) ** 2 - 100 * (z / 16) ** 4
    return L, lambda u: -100 / 32 * z * forward(back(u) ** 2)


def vorticity(z_x, z_y, forward, back):
    laplacian = (z_x**2 + z_y**2).real
    stream = np.divide(-1, laplacian, where=laplacian != 0, out=np.zeros_like(laplacian))

    def advection(w):
        p = stream * w
        return forward(back(z_x * p) * back(z_y * w) - back(z_y * p) * back(z_x * w))

    return 0.02 * laplacian, advection


def cahn_hilliard(z_x, z_y, forward, back):
    laplacian = (z_x**2 + z_y**2).real

    def cubic(u):
        values = back(u)
        return laplacian * (forward(values * values * values) - 2 * u)

    return laplacian - 0.02 * laplacian**2, cubic


# The peer's equation; its runs, as points and steps, of which the last is the judge; and py-pde's.
RACES = {
    "kdv": (
        kdv,
        [(256, 1000), (320, 4000), (384, 16000), (512, 64000)],
        "-u*d_dx(u) - 0.022**2*d_dx(laplace(u))",
    ),
    "kuramoto-sivashinsky": (
        kuramoto_sivashinsky,
        [(256, 2000), (320, 8000), (384, 32000), (512, 96000)],
        "-6.25*u*d_dx(u) - 100/16**2*laplace(u) - 100/16**4*laplace(laplace(u))",
    ),
    "vorticity": (vorticity, [(64, 125), (80, 250), (96, 1000), (144, 4000)], None),
    "cahn-hilliard": (
        cahn_hilliard,
        [(96, 250), (128, 1000), (160, 4000), (192, 12000)],
        "laplace(u**3 - u - 0.02*laplace(u))",
    ),
}
COMMON = 16  # points on each axis, which all those grids have


def grids(problem, n):
    sides = list(problem.domain.values())[1:]
    return np.ix_(*(np.linspace(*side, n, endpoint=False) for side in sides))


def spectral(problem, equation, start, n, steps):
    lengths = problem.equations.region.lengths
    waves = [fft.fftfreq(n, 1 / n)] * (len(lengths) - 2) + [fft.rfftfreq(n, 1 / n)]
    z = np.ix_(*(2j * np.pi * j / length for j, length in zip(waves, lengths[1:], strict=True)))
    forward, back = (fft.rfft, fft.irfft) if len(z) == 1 else (fft.rfft2, fft.irfft2)
    L, N = equation(*z, forward, back)
    u = forward(start(0, *grids(problem, n)))
    march = etdrk4(
        L.ravel(), lambda v: N(v.reshape(L.shape)).ravel(), u.ravel(), lengths[0] / steps
    )
    last = back(next(itertools.islice(march, steps, None)).reshape(L.shape))
    return last[(slice(None, None, n // COMMON),) * len(z)]


def finite_differences(problem, rate, start, n):
    """Second-order differences, with steps chosen by py-pde. Its compilation is not counted."""
    import pde

    sides, end = list(problem.domain.values())[1:], problem.domain["t"][1]
    cells = [(low - (high - low) / n / 2, high - (high - low) / n / 2) for low, high in sides]
    state = pde.ScalarField(
        pde.CartesianGrid(cells, n, periodic=True), start(0, *grids(problem, n))
    )
    solver = pde.RungeKuttaSolver(pde.PDE({"u": rate}), adaptive=True, tolerance=1e-7)
    step = solver.make_stepper(state, dt=1e-7)
    step(state.copy(), 0.0, 1e-7)
    _, seconds = timed(step, state, 0.0, end)
    return state.data[(slice(None, None, n // COMMON),) * len(sides)], seconds


def race(*names):
    solve(mp.catalog.get("burgers"))  # so that no time below includes an import
    for name in names or RACES:
        problem, (equation, (*runs, judge), rate) = problem_of(name), RACES[name]
        ours = {tol: solve(problem, tol=tol) for tol in (0.1, 1e-4, 1e-8)}
        field, end = problem.fields[0], problem.domain["t"][1]
        start = ours[1e-8][0][next(c for c in problem.conditions if "t=0" in c).split("=")[-1]]
        right = spectral(problem, equation, start, *judge)
        print(name)
        for tol, (s, seconds) in ours.items():
            error = relative(s[field](end, *grids(problem, COMMON)), right)
            print(
                f"  solve, tol {tol:.0e}: {error:.0e} in {seconds:.2f} s, estimate {s.estimate:.0e}"
            )
        for n, steps in runs:
            last, seconds = timed(spectral, problem, equation, start, n, steps)
            error = relative(last, right)
            print(f"  ETDRK4, {n} points, {steps} steps: {error:.0e} in {seconds:.2f} s")
        if rate and importlib.util.find_spec("pde"):
            n = 512 if len(problem.domain) == 2 else 64
            last, seconds = finite_differences(problem, rate, start, n)
            print(f"  py-pde, {n} points: {relative(last, right):.0e} in {seconds:.2f} s")
        sys.stdout.flush()


if __name__ == "__main__":
    {"targets": targets, "walls": walls, "race": race, "trust": trust}[sys.argv[1]](*sys.argv[2:])
