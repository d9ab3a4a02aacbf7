"""Sampling time for every row of Tables 2 and 3, and the two starts on transport-gaussian.

python tests/benchmarks/starts.py          the figures in docs/results.md
python tests/benchmarks/starts.py rates    the scan behind the Adam rates that are marked `ours`
"""

import sys
import time
import warnings

import numpy as np

import minipinn as mp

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


if __name__ == "__main__":
    rates() if sys.argv[1:] == ["rates"] else figures()
