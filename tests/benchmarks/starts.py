"""Sampling time for every row of Tables 2 and 3, and the two starts on transport-gaussian.

python tests/benchmarks/starts.py          the figures in docs/results.md
python tests/benchmarks/starts.py untuned  Informed() and Adam("auto"), on Table 1
python tests/benchmarks/starts.py others   the same, on problems that they were not tuned on
python tests/benchmarks/starts.py rates    the scan behind the Adam rates that are marked `ours`
"""

import sys
import time
import tomllib
import warnings
from pathlib import Path

import numpy as np

import minipinn as mp
from minipinn.experiments import Setup, compare, starts

ENTRIES = {name: entry for name, entry in mp.catalog._entries().items() if "adam" in entry}
STARTS = {"gaussian": mp.Gaussian, "informed": mp.Informed}
ROOT = Path(__file__).parents[2]


def run(name, init, lr, seed=0):
    net, adam = mp.FourierNet(2000, init), mp.Adam(lr, decay=0.9, every=50)
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        return mp.train(mp.catalog.get(name), net, adam, 1000, seed=seed, progress=False)


def figures():
    seconds = []
    for name, entry in ENTRIES.items():
        for table in ("gd", "adam"):
            problem, start = mp.catalog.get(name), time.perf_counter()
            mp.Informed(entry[table]["informed"]["sigma"]).sample(problem, 2000)
            seconds.append(time.perf_counter() - start)
    print(
        f"2,000 informed frequencies: median {np.median(seconds):.2f} s, most {max(seconds):.2f} s"
    )

    name = "transport-gaussian"
    for start, build in STARTS.items():
        lr, sigma = (ENTRIES[name]["adam"][start][key] for key in ("lr", "sigma"))
        errors = [run(name, build(sigma), lr, seed).error() for seed in range(3)]
        print(f"{name}, {start}: median error of 3 seeds {np.median(errors):.2e}")


def untuned(axis=50, seeds=3):
    grid = (int(axis),) * 2
    setup = Setup(mp.FourierNet(2000, mp.Informed()), mp.Adam("auto"), 500, points=grid)
    for name in ENTRIES:
        (row,) = compare(mp.catalog.get(name), {name: setup}, int(seeds), progress=False).rows
        errors = " ".join(f"{100 * row[key]:.2g}" for key in ("error", "best", "worst"))
        print(f"{name:22}percent: {errors}", flush=True)


def others(*names):
    """The two runs of `minipinn compare` on a user's file, at width 1,000 and on fewer points."""
    cases = tomllib.loads((ROOT / "tests" / "data" / "starts.toml").read_text(encoding="utf-8"))
    for name in names or cases:
        problem = mp.Problem(**cases[name])
        region = problem.equations.region
        if problem.infer:  # measurements, with noise of 0.01
            rng = np.random.default_rng(0)
            x = rng.uniform(region.low, region.high, (200, region.d))
            u = region.evaluate(problem.exact_formulas["u"], x) + rng.normal(0, 0.01, len(x))
            problem = problem.replace(data=dict(zip(region.names, x.T, strict=True)) | {"u": u})
        grid = ({1: 100, 2: 50, 3: 20}[region.d],) * region.d
        setups = {k: s.replace(points=grid) for k, s in starts.untuned(problem, 1000, 500).items()}
        result = compare(problem, setups, 1, progress=False)
        errors = "  ".join(f"{row['set-up']} {100 * row['error']:.2g}%" for row in result.rows)
        print(f"{name:26}{errors}", result.runs["informed"][0].parameters or "", flush=True)


def rates():
    for name, entry in ENTRIES.items():
        for start, build in STARTS.items() if "ours" in entry["adam"] else ():
            init = build(entry["adam"][start]["sigma"])
            residuals = {lr: run(name, init, lr).residual for lr in (1e-4, 1e-3, 1e-2)}
            print(
                name,
                start,
                {lr: f"{residual:.1e}" for lr, residual in residuals.items()},
                flush=True,
            )


if __name__ == "__main__":
    commands = {f.__name__: f for f in (figures, untuned, others, rates)}
    commands[[*sys.argv, "figures"][1]](*sys.argv[2:])
