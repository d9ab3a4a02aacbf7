"""Sampling time for every row of Tables 2 and 3, and the two starts on transport-gaussian.

python tests/benchmarks/starts.py          the figures in docs/results.md
python tests/benchmarks/starts.py untuned  Informed() and Adam("auto"), against the retuned starts
python tests/benchmarks/starts.py others   the same, on problems that they were not tuned on
python tests/benchmarks/starts.py rates    the scan behind the Adam rates that are marked `ours`
python tests/benchmarks/starts.py why      one change at a time, where the informed start loses
"""

import multiprocessing
import sys
import time
import tomllib
import warnings
from concurrent.futures import ProcessPoolExecutor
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
        lr, sigma = ENTRIES[name]["adam"][start].values()
        errors = [run(name, build(sigma), lr, seed).error() for seed in range(3)]
        print(f"{name}, {start}: median error of 3 seeds {np.median(errors):.2e}")


def retuned():
    """For each problem, the better start's error in the column "Adam, retuned" of the results."""
    page = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    rows = [line.replace("*", "").split("|") for line in page.splitlines()]
    top = next(i for i, row in enumerate(rows) if " Adam, retuned " in row)
    column, body = rows[top].index(" Adam, retuned "), rows[top + 2 : top + 2 + 2 * len(ENTRIES)]
    errors = [float(row[column].split()[0]) / 100 for row in body]
    return {body[i][1].strip(): min(errors[i : i + 2]) for i in range(0, len(body), 2)}


def untuned(axis=50, seeds=3):
    """On the grid that the retuned starts had."""
    grid, ratios = (int(axis),) * 2, []
    setup = Setup(mp.FourierNet(2000, mp.Informed()), mp.Adam("auto"), 500, points=grid)
    for name, best in retuned().items():
        (row,) = compare(mp.catalog.get(name), {name: setup}, int(seeds), progress=False).rows
        ratios.append(row["error"] / best)
        errors = " ".join(f"{100 * row[key]:.2g}" for key in ("error", "best", "worst"))
        print(f"{name:22}percent: {errors:24}ratio {ratios[-1]:.2g}", flush=True)
    print(f"Within 2x on {sum(r <= 2 for r in ratios)}, and ahead on {sum(r < 1 for r in ratios)}")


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


def why():
    """The median error of 3 seeds. Changes to the weights and the steps apply to both starts."""
    lost = {
        "gd": ["laplace", "transport-multiscale", "cubic", "sine-gordon", "klein-gordon"],
        "adam": ["helmholtz", "laplace", "heat-multiscale", "klein-gordon"],
    }
    pool = ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))
    for table, name in ((table, name) for table, names in lost.items() for name in names):
        setups = {}
        for start, build in STARTS.items():
            given = ENTRIES[name][table][start]
            rule = mp.GD(given["lr"]) if table == "gd" else mp.Adam(given["lr"], 0.9, 50)
            base = setups[start] = Setup(mp.FourierNet(2000, build(given["sigma"])), rule, 500)
            setups[f"{start}, 2,000 steps"] = base.replace(steps=2000)
            setups[f"{start}, equal weights"] = base.replace(weighting={})
        sigma = given["sigma"]
        changes = [{"sigma": sigma / 10}, {"sigma": sigma * 10}, {"bound": 5}, {"k": 100}]
        for change in [*changes, {"lr": "auto" if table == "gd" else given["lr"] * 3}]:
            setups[f"informed, {change}"] = base.replace(**change)
        result = compare(mp.catalog.get(name), setups, 3, executor=pool, progress=False)
        print(f"{name}, {table}")
        print(*(f"  {row['set-up']:44}{row['error']:.1e}" for row in result.rows), sep="\n")


if __name__ == "__main__":
    commands = {f.__name__: f for f in (figures, untuned, others, rates, why)}
    commands[[*sys.argv, "figures"][1]](*sys.argv[2:])
