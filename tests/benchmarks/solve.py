"""The error and time of solve, with default arguments. Name one or more parts:

python tests/benchmarks/solve.py quick     Table 1 and tests/data/cases.toml, seeds 0 to 4
python tests/benchmarks/solve.py long      the rest of the catalogue, beside the classical solvers
python tests/benchmarks/solve.py fastlsq   linear problems beside FastLSQ (pip install fastlsq)
"""

import resource
import sys
import time
import tomllib
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

import minipinn as mp
from minipinn.catalog.reference import Cavity, Evolution
from minipinn.problem.collocation import at_random, collocate

NAMES = mp.catalog.names()


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def solve(problem, seed=0):
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        return timed(mp.solve, problem, seed=seed, progress=False)


def relative_error(problem, fields):
    """The error of functions of the coordinates, one for each field, at 4,000 random points."""
    region = problem.equations.region
    x = np.random.default_rng(0).uniform(region.low, region.high, (4000, region.d))
    exact = np.array([region.evaluate(formula, x) for formula in problem.exact_formulas.values()])
    return np.linalg.norm([f(*x.T) for f in fields] - exact) / np.linalg.norm(exact)


def quick():
    cases = tomllib.loads((Path(__file__).parents[1] / "data" / "cases.toml").read_text("utf-8"))
    problems = {name: mp.catalog.get(name) for name in NAMES[:12]}
    problems |= {name: mp.Problem(**keywords) for name, keywords in cases.items()}
    for name, problem in problems.items():
        runs, seconds = zip(*(solve(problem, seed) for seed in range(5)), strict=True)
        worst, converged = max(u.error() for u in runs), sum(u.converged for u in runs)
        times = f"median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s"
        print(f"{name:32} worst error {worst:.1e}, {converged}/5 converged, {times}", flush=True)


def long():
    for name in NAMES[12:]:
        problem = mp.catalog.get(name)
        u, seconds = solve(problem)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # on Linux
        print(f"{name}: {u.error():.1e} in {seconds:.1f} s, peak so far {peak:.2f} GB. {u.message}")
        if isinstance(problem.exact, Evolution):  # a coarser run, judged against the full one
            points, steps = problem.exact.points, problem.exact.steps
            steps = max(500, steps // 4000 * 1000)
            fields = [replace(problem.exact, points=points * 3 // 4, steps=steps)]
        elif isinstance(problem.exact, dict):
            peer = Cavity(100, 32)
            fields = [peer.u, peer.v]
        else:
            continue
        _, theirs = timed(fields[0], np.zeros(1), np.zeros(1))
        error = relative_error(problem, fields)
        print(
            f"  classical: {error:.1e} in {theirs:.2f} s, {seconds / theirs:.0f}x faster",
            flush=True,
        )


def fastlsq():
    """FastLSQ at its default sizes, at the best of four scales as judged by the exact solution."""
    import torch
    from fastlsq.linalg import solve_lstsq
    from fastlsq.solvers import FastLSQSolver

    torch.set_default_dtype(torch.float64)

    def fit(problem, scale):
        torch.manual_seed(0)
        net = FastLSQSolver(2, normalize=False)
        for _ in range(3):
            net.add_block(hidden_size=500, scale=scale)
        region, rng = problem.equations.region, np.random.default_rng(0)

        def place(residual):
            return at_random(region, 300**2 if residual.at else 4500, rng)(residual)

        rows, targets = [], []
        for block in collocate(problem.equations, place):
            zero, x = dict.fromkeys(block.outputs, 0.0), torch.tensor(block.points.x)
            weight = 1 if block.residual.kind == "equation" else 100
            parts = (float(block.slopes[t](zero)) * net.basis.derivative(x, t.orders) for t in zero)
            rows.append(weight * sum(parts))
            targets.append(-weight * block.value(zero) * np.ones(len(x)))
        net.beta = solve_lstsq(torch.cat(rows), torch.tensor(np.concatenate(targets))[:, None])
        return lambda *x: net.predict(torch.tensor(np.stack(x, axis=1))).numpy().ravel()

    for name in (
        "helmholtz",
        "transport-multiscale",
        "heat-multiscale",
        "wave-multiscale",
        "driven-wave-4",
    ):
        problem = mp.catalog.get(name)
        u, ours = solve(problem)
        runs = [timed(fit, problem, scale) for scale in (3.0, 10.0, 30.0, 100.0)]
        error, theirs = min((relative_error(problem, [f]), seconds) for f, seconds in runs)
        print(
            f"{name:22} minipinn {relative_error(problem, [u]):.1e} in {ours:.2f} s; "
            f"FastLSQ {error:.1e} in {theirs:.2f} s for that scale alone, {theirs / ours:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    for part in sys.argv[1:] or ["quick"]:
        {"quick": quick, "long": long, "fastlsq": fastlsq}[part]()
