"""solve on corners, jumps, layers and holes, with default arguments."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import minipinn as mp

ROUGH = tomllib.loads(
    (Path(__file__).parents[1] / "data" / "rough.toml").read_text(encoding="utf-8")
)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROUGH)
def test_it_reaches_the_target(name):
    case = ROUGH[name]
    problem = mp.Problem(**case["problem"])
    s = mp.solve(problem, progress=False)
    if "right" in case:
        (field,) = case["right"].keys() - problem.domain.keys()
        right = np.array(case["right"][field])
        found = s[field](**{x: case["right"][x] for x in problem.domain})
        error = np.linalg.norm(found - right) / np.linalg.norm(right)
    else:
        error = s.error()
        assert error < 10 * s.estimate + 1e-12
    assert s.converged and error < case["error"]
