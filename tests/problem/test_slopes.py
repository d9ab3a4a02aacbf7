"""The slope of a clipped power, such as sqrt(max(u, 0)), is zero where its base is."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.kernels import Points
from minipinn.problem.blocks.block import FormulaBlock


@pytest.mark.parametrize(
    "root", ["sqrt(max(u, 0))", "where(u > 0, u, 0)^0.5", "sqrt((u + abs(u))/2)", "max(u, 0)^p"]
)
def test_a_clipped_root_is_flat(root):
    inferred = {"infer": {"p": 1}, "data": {"x": [0.5], "u": [1]}} if "^p" in root else {}
    equations = mp.Problem(f"{root} = 1", {"x": (0, 1)}, **inferred).equations
    block = FormulaBlock(equations.residuals[0], Points(np.zeros((3, 1))), equations)
    values = block.gather(lambda _: np.array([[-1, 0, 1 / 16]]), np.array([0.5]))
    with np.errstate(all="ignore"):
        slopes = np.array([slope(values) for slope in block.slopes.values()])
    assert not slopes[:, :2].any() and slopes[0, 2] == pytest.approx(2)


@pytest.mark.slow
def test_a_tank_drains_and_stays_empty():
    tank = mp.Problem("h' = -sqrt(max(h, 0))", {"t": (0, 3)}, "h(0) = 1", fields="h")
    assert mp.solve(tank, progress=False)([1, 2.5]) == pytest.approx([0.25, 0], abs=1e-6)
