"""The error and CPU time of solve, with default arguments. Name one or more parts:

python tests/benchmarks/solve.py quick     Table 1 and tests/data/cases.toml, seeds 0 to 2
python tests/benchmarks/solve.py long      the rest of the catalogue, beside the classical solvers
python tests/benchmarks/solve.py rough     tests/data/rough.toml and slow.toml
python tests/benchmarks/solve.py flows     two steady flows, against finite elements
python tests/benchmarks/solve.py scaling   one fit on ever more patches
python tests/benchmarks/solve.py crowded   a solve while another process holds a core
python tests/benchmarks/solve.py ablation  each rule of tests/data/rules.toml taken out
python tests/benchmarks/solve.py fastlsq   linear problems beside FastLSQ (pip install fastlsq)
"""

import functools
import inspect
import pkgutil
import resource
import subprocess
import sys
import textwrap
import time
import tomllib
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import minipinn as mp
from minipinn.adaptive.actions import Estimate, Stop
from minipinn.adaptive.policy import Policy
from minipinn.catalog.reference import Cavity
from minipinn.problem.blocks.collocation import at_random, collocate
from minipinn.solution.status import Status

TABLE_1 = [name for name in mp.catalog.names() if "gd" in mp.catalog._entry(name)]


def read(*files):
    paths = [Path(__file__).parents[1] / "data" / f"{file}.toml" for file in files]
    return {k: v for path in paths for k, v in tomllib.loads(path.read_text("utf-8")).items()}


def error_of(u, case):
    """Against `exact`, or else against the values in `right`."""
    if "right" not in case:
        return u.error()
    x = {name: case["right"][name] for name in u.problem.domain}
    right = {name: values for name, values in case["right"].items() if name not in x}
    found = np.array([u[name](**x) for name in right])
    return np.linalg.norm(found - [*right.values()]) / np.linalg.norm([*right.values()])


def peak():
    return f"peak so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"  # Linux


def timed(function, *arguments, clock=time.process_time, **keywords):
    start = clock()
    return function(*arguments, **keywords), clock() - start


def solve(problem, seed=0, clock=time.process_time):
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        return timed(mp.solve, problem, clock=clock, seed=seed, progress=False)


def relative_error(problem, fields):
    """The error of functions of the coordinates, one for each field, at 4,000 random points."""
    region = problem.equations.region
    x = np.random.default_rng(0).uniform(region.low, region.high, (4000, region.d))
    exact = np.array([region.evaluate(formula, x) for formula in problem.exact_formulas.values()])
    return np.linalg.norm([f(*x.T) for f in fields] - exact) / np.linalg.norm(exact)


def quick():
    problems = {name: mp.catalog.get(name) for name in TABLE_1}
    problems |= {name: mp.Problem(**keywords) for name, keywords in read("cases").items()}
    for name, problem in problems.items():
        runs, seconds = zip(*(solve(problem, seed) for seed in range(3)), strict=True)
        worst, converged = max(u.error() for u in runs), sum(u.converged for u in runs)
        times = f"median {np.median(seconds):.2f} s, longest {max(seconds):.2f} s"
        print(f"{name:32} worst error {worst:.1e}, {converged}/3 converged, {times}", flush=True)


def long():
    for name in (name for name in mp.catalog.names() if name not in TABLE_1):
        problem = mp.catalog.get(name)
        u, seconds = solve(problem)
        print(f"{name}: {u.error():.1e} in {seconds:.1f} s, {peak()}. {u.message}")
        if isinstance(problem.exact, dict):  # a coarser run, judged against the full one
            peer = Cavity(100, 32)
            _, theirs = timed(peer.u, np.zeros(1), np.zeros(1))
            error = relative_error(problem, [peer.u, peer.v])
            print(f"  classical: {error:.1e} in {theirs:.2f} s", flush=True)


def rough(files=("rough", "slow")):
    for name, case in read(*files).items():
        u, seconds = solve(mp.Problem(**case["problem"]))
        target = "(target {error:.0e} in {seconds} s)".format(**case) if "error" in case else ""
        print(
            f"{name:22} {error_of(u, case):.1e} in {seconds:.1f} s {target}, {u.status}, "
            f"estimate {u.estimate:.0e}, {peak()}",
            flush=True,
        )


def flows():
    rough(["flows"])


def scaling():
    """Planes in the text make the patches, and a loose tol stops at the first fit."""
    times = []
    for n in (6, 19):
        source = f"mod(floor({n}*x) + floor({n}*y), 2)"
        equation = f"(2 + x*y)*laplacian(u) = 1 + 1e-9*{source}"  # no two patches are alike
        problem = mp.Problem(equation, {"x": (0, 1), "y": (0, 1)}, "u = 0 on boundary")
        with mock.patch.object(Policy, "decide", lambda *_: Stop(Status.EXHAUSTED)):
            times.append(min(solve(problem)[1] for _ in range(3)))
        print(f"{n * n} patches: {times[-1]:.2f} s, {times[-1] / times[0]:.1f}x", flush=True)


def crowded():
    problems = {name: mp.catalog.get(name) for name in ("cubic", "klein-gordon")}
    problems["hot-edge"] = mp.Problem(**read("rough")["hot-edge"]["problem"])
    for name, problem in problems.items():
        alone = min(solve(problem, clock=time.perf_counter)[1] for _ in range(2))
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            shared = max(solve(problem, clock=time.perf_counter)[1] for _ in range(2))
            other.kill()
        print(f"{name}: {alone:.2f} s alone, {shared / alone:.1f}x beside a busy process")


def ablation():
    rules = read("rules")
    for title, rule in (rules["cheap"] | rules["dear"]).items():
        print(f"without {title}: {rule[-1]}: {harm(*rule) or 'NO HARM'}", flush=True)


def harm(where, old, new, name):
    """What a case loses if a function has `new` for `old`: convergence, a digit, or work."""
    was_converged, error, work = usual_outcome(name)
    function, code = mutated(where, old, new)
    usual, function.__code__ = function.__code__, code
    try:
        converged, after, _ = outcome(name, most_work=1.2 * work)
    except TimeoutError:
        return "over 1.2x the work"
    finally:
        function.__code__ = usual
    if was_converged and not converged:
        return "not converged"
    return f"error {error:.0e} to {after:.0e}" if after > max(10 * error, 1e-11) else ""


def mutated(where, old, new):
    """A function of minipinn.adaptive, and its code with the one `old` in its text replaced."""
    function, names = pkgutil.resolve_name(f"minipinn.adaptive.{where}"), {}
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"{where} has {old!r} {source.count(old)} times"
    exec(source.replace(old, new), function.__globals__, names)
    return function, names[function.__name__].__code__


@functools.cache
def named_case(name):
    """The problem and its entry. `measured` asks for so many values of `exact`, with such noise."""
    quick = {key: {"problem": keywords} for key, keywords in read("cases").items()}
    case = (quick | read("rough", "slow") | read("rules")["cases"]).get(name, {})
    problem = mp.Problem(**case["problem"]) if case else mp.catalog.get(name)
    if "measured" in case:
        (count, noise), region = case["measured"], problem.equations.region
        x = np.linspace(region.low, region.high, count)
        u = region.evaluate(problem.exact_formulas["u"], x)
        u = u + noise * np.random.default_rng(0).normal(size=count)
        problem = problem.replace(data={region.names[0]: x[:, 0], "u": u})
    return problem, case


def outcome(name, most_work=np.inf):
    """On patches: is it converged; its error, if known; and its operations, which are exact."""
    (problem, case), work = named_case(name), []

    def counted(**fields):
        work.append(fields["work"])
        if sum(work) > most_work:
            raise TimeoutError
        return Estimate(**fields)

    options = {"tol": case.get("tol", 1e-8), "progress": False}
    counting = mock.patch("minipinn.adaptive.estimate.estimate.Estimate", counted)
    on_patches = mock.patch("minipinn.adaptive.solve.attempt", return_value=None)
    with counting, on_patches, warnings.catch_warnings(action="ignore"):
        if "modes" in case:
            modes = mp.eigen(problem, case["modes"], **options)
            return all(mode.converged for mode in modes), 0.0, sum(work)
        u = mp.solve(problem, **options)
    return u.converged, error_of(u, case) if problem.exact or "right" in case else 0.0, sum(work)


usual_outcome = functools.cache(outcome)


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
        parts = (quick, long, rough, flows, scaling, crowded, ablation, fastlsq)
        {function.__name__: function for function in parts}[part]()
