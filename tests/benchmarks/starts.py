"""Sampling time for every row of Tables 2 and 3, and the two starts on transport-gaussian.

python tests/benchmarks/starts.py          the figures in docs/results.md
python tests/benchmarks/starts.py rates    the scan behind the Adam rates that are marked `ours`
python tests/benchmarks/starts.py why      one change at a time, where the informed start loses
"""

import multiprocessing
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import minipinn as mp
from minipinn.experiments import Setup, compare

ENTRIES = {name: entry for name, entry in mp.catalog._entries().items() if "adam" in entry}
STARTS = {"gaussian": mp.Gaussian, "informed": mp.Informed}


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
    {"figures": figures, "rates": rates, "why": why}[[*sys.argv, "figures"][1]]()
