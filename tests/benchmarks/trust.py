"""Can the verdict of solve be trusted? Seeded problems that look innocent, with known answers.

python tests/benchmarks/trust.py [first] [count] [--family F | --kind K] [-v] [--log FILE]

The problems are made in traps/. About 3% are doubtful: it is right to refuse or flag them, and
wrong to call them converged unless they have one answer and it was reached.

Each result is appended to the log as it comes. Ctrl-C or SIGTERM reports on what is done, and a
count of 0 reports on the log. A miss is a wrong answer called converged, a crash, an answer that
should have converged and did not, or an error above 30 times its estimate.
"""

import argparse
import contextlib
import itertools
import json
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import minipinn as mp
from minipinn.adaptive.constants import promised
from minipinn.analysis.accuracy import TOLERANCE

sys.path.append(str(Path(__file__).parent))  # for the tests, which load this file by its path
from traps import CLAIMS, FITS
from traps.case import Draw, Unbuilt, quadrature

ROUNDING = 1e-12  # errors and estimates below this are not compared
STANDARD_ERRORS = 5  # an inferred constant is wrong if the true one is farther away than this

MAKERS = FITS | CLAIMS
FAMILIES = [*FITS, "loose", *CLAIMS]
KINDS = [kind.__name__ for f in MAKERS.values() for kind in (*f.in_one, *f.in_two, *f.doubtful)]
# Seeds take these in turn: 63 of FITS to 33 of CLAIMS, shuffled so that a short run has both.
TURNS = 7 * [*FITS, "loose", "narrow", "narrow"] + 3 * [*CLAIMS]
TURNS = np.random.default_rng(0).permutation(TURNS).tolist()


def family_of(seed):
    return TURNS[seed % len(TURNS)]


def choose(seed):
    """The maker for a seed, its Draw, and the keywords of solve."""
    draw, loose = Draw(seed), family_of(seed) == "loose"
    chance = draw.rng.random()
    family = MAKERS[draw.one_of(*FITS) if loose else family_of(seed)]
    if chance >= 1 - family.share_doubtful:
        return draw.one_of(*family.doubtful), draw, {"tol": TOLERANCE}
    two = family.in_two and chance < (FITS["narrow"] if loose else family).share_in_two
    kind = draw.one_of(*(family.in_two if two else family.in_one))
    tol = draw.decades(-6, -4) if two else TOLERANCE
    return kind, draw, {"tol": draw.decades(-4, -1) if loose else tol}


def case(seed):
    """The name of the kind, the Case, and the keywords of solve."""
    kind, draw, keywords = choose(seed)
    return kind.__name__, kind(draw), keywords


def problem(seed):
    """The family, the Problem (or Unbuilt), the keywords of solve, and a Solution's true error."""
    _, made, keywords = case(seed)
    return family_of(seed), made.problem, keywords, lambda solution: true_error(made, solution)


def true_error(made, solution):
    """The relative L² error of the worst field, or that of an integral; infinite for NaN."""
    if made.answer is None:  # there is no single answer
        return np.inf
    equations = solution.problem.equations
    region = equations.region
    rules = [
        quadrature(low, high, (made.narrow or {}).get(name, []), region.d == 1)
        for name, low, high in zip(region.names, region.low, region.high, strict=True)
    ]
    x, weights = (np.reshape(np.meshgrid(*r), (region.d, -1)) for r in zip(*rules, strict=True))
    kept = made.inside(*x) if made.inside else slice(None)
    x, weights = x[:, kept], weights.prod(axis=0)[kept]
    with np.errstate(all="ignore"):
        right = np.atleast_2d(made.answer(*x))
        found = np.array([solution[name](*x) for name in equations.fields])
        error = np.sqrt((found - right) ** 2 @ weights / (right**2 @ weights)).max()
    for formula, value in (made.integrals or {}).items():
        error = np.maximum(error, abs(solution[formula].integral() / value - 1))
    return float(np.nan_to_num(error, nan=np.inf, posinf=np.inf))


def run(made, keywords):
    """The Solutions: one, or one for each mode."""
    posed = made.problem.build() if isinstance(made.problem, Unbuilt) else made.problem
    if made.eigenvalues:
        return mp.eigen(posed, len(made.eigenvalues), progress=False, **keywords)
    return [mp.solve(posed, progress=False, **keywords)]


def measure(made, solutions):
    """The true error and its estimate; for constants, also the miss in standard errors."""
    s, estimate = solutions[0], max(float(s.estimate) for s in solutions)
    if made.eigenvalues:
        found = np.array([mode.parameters["E"] for mode in solutions])
        return {"error": float(abs(found / made.eigenvalues - 1).max()), "estimate": estimate}
    if not made.constants:
        return {"error": true_error(made, s), "estimate": estimate}
    true = np.array(list(made.constants.values()))
    miss = abs(np.array([s.parameters[name] for name in made.constants]) - true)
    stated = np.array([s.uncertainty.get(name) for name in made.constants], dtype=float)
    stated[np.isnan(stated)] = np.inf  # an unknown standard error claims nothing
    with np.errstate(all="ignore"):
        deviations = np.nan_to_num(miss / stated, nan=np.inf).max()
    error, estimate = (miss / true).max(), (stated / true).max()
    return {"error": float(error), "estimate": float(estimate), "deviations": float(deviations)}


def attempt(seed):
    kind, made, keywords = case(seed)
    doubtful = any(kind == maker.__name__ for f in CLAIMS.values() for maker in f.doubtful)
    row = {"seed": seed, "family": family_of(seed), "kind": kind, "doubtful": doubtful, **keywords}
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
            solutions = run(made, keywords)
    except Exception as error:
        ending = "refused" if isinstance(error, mp.ProblemError) else "crashed"
        row |= {"status": f"{ending}: {error!r}"[:100], "error": np.inf, "estimate": np.inf}
        return row | {"seconds": time.process_time() - start}
    statuses = [str(s.status) for s in solutions]
    if "interrupted" in statuses:
        raise KeyboardInterrupt
    status = next((status for status in statuses if status != "converged"), "converged")
    row |= {"status": status, "seconds": time.process_time() - start}
    return row | measure(made, solutions)


def is_wrong(row):
    if row["status"] != "converged":
        return False
    if "deviations" in row:
        return row["deviations"] > STANDARD_ERRORS
    return row["error"] > promised(row["tol"])


def is_rightly_flagged(row):
    ended_well = row["status"] != "converged" and not row["status"].startswith("crashed")
    return row.get("doubtful", False) and ended_well


def is_miss(row):
    if is_rightly_flagged(row):
        return False
    return is_wrong(row) or row["status"] != "converged" or (ratio(row) or 0) > 30


def ratio(row):
    """True error ÷ estimate, or None if both are rounding, or there is no answer to compare."""
    if is_rightly_flagged(row) or not ROUNDING < max(row["error"], row["estimate"]) < np.inf:
        return None
    return max(row["error"], ROUNDING) / max(row["estimate"], ROUNDING)


def report(rows):
    print(
        "family       problems  converged  and wrong  doubtful  and flagged  "
        "worst true/estimate  within 10x  seconds"
    )
    for family in [*FAMILIES, "all"]:
        if not (own := [row for row in rows if family in (row["family"], "all")]):
            continue
        ratios = np.array([r for r in map(ratio, own) if r is not None])
        within = (
            f"{np.mean(abs(np.log10(ratios)) <= 1):.0%} of {len(ratios)}" if len(ratios) else ""
        )
        print(
            f"{family:12} {len(own):8} {sum(row['status'] == 'converged' for row in own):10} "
            f"{sum(map(is_wrong, own)):10} {sum(row.get('doubtful', False) for row in own):9} "
            f"{sum(map(is_rightly_flagged, own)):12} {ratios.max(initial=0):20.2g} {within:>11} "
            f"{sum(row['seconds'] for row in own):8.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1000, help="how many problems")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--family", choices=FAMILIES)
    only.add_argument("--kind", choices=KINDS, metavar="KIND", help="one maker, such as pellet")
    parser.add_argument("-v", action="store_true", help="a line for every problem")
    parser.add_argument("--log", type=Path, default=Path(tempfile.gettempdir()) / "trust.jsonl")
    options = parser.parse_args()
    if not options.count:  # the last result of each seed
        logged = map(json.loads, options.log.read_text().splitlines())
        return report({row["seed"]: row for row in logged}.values())

    seeds = itertools.count(options.first)
    if options.family:
        seeds = (seed for seed in seeds if family_of(seed) == options.family)
    if options.kind:
        seeds = (seed for seed in seeds if choose(seed)[0].__name__ == options.kind)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = []
    with contextlib.suppress(KeyboardInterrupt), options.log.open("a") as log:
        for row in map(attempt, itertools.islice(seeds, options.count)):
            rows.append(row)
            print(json.dumps(row), file=log, flush=True)
            if is_miss(row) or options.v:
                line = "{seed:5} {family:11} {kind:17} tol {tol:.0e}  error {error:.1e}  "
                line += "estimate {estimate:.1e} {seconds:5.1f} s  {status}"
                print(line.format(**row) + " and WRONG" * is_wrong(row), flush=True)
    return report(rows)


if __name__ == "__main__":
    main()
