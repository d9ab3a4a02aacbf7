"""Did a change alter any result? Record every stored problem before it and after it, and compare.

python tests/benchmarks/regression.py record FILE [PART ...]   quick, train, eigen, rough, long
python tests/benchmarks/regression.py compare OLD NEW

A line of the comparison is a loss: of a status, of a digit below 1e-11, of more than a fifth of
the time, or of a training history to 1e-10.
"""

import json
import runpy
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import minipinn as mp

SOLVE, EIGEN = (
    SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name(name))))
    for name in ("solve.py", "eigen.py")
)


def solved(cases):
    for name, case in cases.items():
        problem = mp.Problem(**case["problem"]) if case else mp.catalog.get(name)
        u, seconds = SOLVE.solve(problem)
        yield name, summary(u, SOLVE.error_of(u, case), seconds)


def summary(u, error, seconds):
    figures = {"error": float(error), "estimate": float(u.estimate), "seconds": seconds}
    return figures | {"status": str(u.status), "fits": len(u.history.loss)}


def quick():
    cases = {name: {"problem": keywords} for name, keywords in SOLVE.read("cases").items()}
    return solved({name: {} for name in SOLVE.TABLE_1} | cases)


def rough():
    return solved(SOLVE.read("rough"))


def long():
    others = {name: {} for name in mp.catalog.names() if name not in SOLVE.TABLE_1}
    return solved(others | SOLVE.read("slow", "flows"))


def eigen():
    for name, (problem, count, true) in EIGEN.cases().items():
        modes, seconds = SOLVE.timed(mp.eigen, problem, count, progress=False)
        found = np.array([mode.parameters["lam"] for mode in modes])
        error = (np.abs(found[:, None] - true).min(axis=1) / np.maximum(abs(found), 1)).max()
        yield f"eigen {name}", summary(max(modes, key=lambda s: s.estimate), error, seconds)


def train():
    t, x = np.random.default_rng(0).random((2, 50))
    square, start = {"t": (0, 1), "x": (0, 1)}, ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]
    data = {"t": t, "x": x, "u": np.exp(-t) * np.sin(np.pi * x)}
    problems = {name: mp.catalog.get(name) for name in ("burgers", "helmholtz", "kdv", "cavity")}
    problems["constant"] = mp.Problem("u_t = k*u_xx", square, start, data=data, infer={"k": 0.3})
    problems["function"] = problems["constant"].replace(infer={"k(x)": 0.3})
    problems["integral"] = mp.Problem("u_t = 0.1*u_xx - u*integral(u^2)", square, start)
    problems["complex"] = mp.Problem("1j*u_t = u_xx/9 + abs(u)^2*u", square, start)
    informed, frozen = mp.FourierNet(30, mp.Informed(0.1)), mp.FourierNet(30, mp.Gaussian(1), True)
    setups = {
        "adam": (informed, mp.Adam(1e-3, 0.9, 5), {}),
        "auto": (mp.FourierNet(30, mp.Informed()), mp.Adam("auto"), {"resample": 7}),
        "gd": (frozen, mp.GD("auto"), {"backend": "numpy"}),
        "soap": (informed, mp.SOAP(1e-3), {}),
        "lbfgs": (frozen, mp.LBFGS(), {}),
        "gauss-newton": (informed, mp.GaussNewton(), {}),
    }
    for name, problem in problems.items():
        for setup, (network, optimizer, options) in setups.items():
            steps, began = 3 if setup == "gauss-newton" else 20, time.process_time()
            s = mp.train(
                problem, network, optimizer, steps, points=(12, 14), progress=False, **options
            )
            row = {"history": [*s.history.loss.tolist(), s.residual], "status": str(s.status)}
            yield f"{name} by {setup}", row | {"seconds": time.process_time() - began}


def record(path, *parts):
    warnings.simplefilter("ignore")
    known = {part.__name__: part for part in (quick, train, eigen, rough, long)}
    with open(path, "a") as file:
        for part in parts or known:
            for name, row in known[part]():
                print(json.dumps([name, row]), file=file, flush=True)


def losses(old, new):
    if old["status"] != new["status"]:
        yield f"{old['status']} became {new['status']}"
    if "error" in old and not new["error"] <= max(10 * old["error"], 1e-11):
        yield f"error {old['error']:.1e} became {new['error']:.1e}"
    if "history" in old:
        before, after = old["history"], new["history"]
        if len(before) != len(after) or not np.allclose(before, after, rtol=1e-10, atol=0):
            yield f"history ending {before[-2]:.12e} became {after[-2]:.12e}"
    if new["seconds"] > 1.2 * old["seconds"] + 0.1:
        yield f"{old['seconds']:.2f} s became {new['seconds']:.2f} s"


def compare(*paths):
    old, new = (dict(map(json.loads, Path(path).read_text().splitlines())) for path in paths)
    both = [name for name in old if name in new]
    for name in both:
        for loss in losses(old[name], new[name]):
            print(f"{name}: {loss}")
    same = sum(old[name] | {"seconds": 0} == new[name] | {"seconds": 0} for name in both)
    before, after = (sum(rows[name]["seconds"] for name in both) for rows in (old, new))
    print(f"{len(both)} cases, {same} unchanged to the last bit; {after / before:.2f}x the time")


if __name__ == "__main__":
    {"record": record, "compare": compare}[sys.argv[1]](*sys.argv[2:])
