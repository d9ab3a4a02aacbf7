"""Textbook problems, typed as they are printed, against closed forms and series."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import minipinn as mp

CASES = tomllib.loads((Path(__file__).parents[1] / "data" / "reach.toml").read_text("utf-8"))
SLOW = ("cooling-cylinder", "pressurised-pipe", "shaken-beam")
ROUNDING = 3e-10  # of the right values


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in CASES]
)
def test_it_is_solved_with_an_honest_estimate_and_saved(name, tmp_path):
    case = CASES[name]
    *places, (field, right) = case["right"].items()
    mp.solve(mp.Problem(**case["problem"]), progress=False).save(tmp_path / "s.npz")
    s = mp.load(tmp_path / "s.npz")
    error = np.linalg.norm(s[field](**dict(places)) - right) / np.linalg.norm(right)
    assert s.converged and error < min(case["error"], 3 * s.estimate + ROUNDING)
