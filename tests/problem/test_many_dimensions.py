"""Up to 20 coordinates: scattered points, and nothing that grows like a grid."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import minipinn as mp
from minipinn.analysis.counting import missing_condition
from minipinn.problem.blocks.scatter import scattered

train = partial(mp.train, progress=False)


def names(d):
    return [f"x{l}" for l in range(1, d + 1)]


def heat_in_a_ball(d, conditions=("u(t=0) = g", "u = g on boundary")):
    squares = " + ".join(f"{x}^2" for x in names(d))
    return mp.Problem(
        "u_t = laplacian(u)",
        {"t": (0, 1)} | dict.fromkeys(names(d), (-1, 1)),
        conditions,
        parameters={"g": f"t + ({squares})/{2 * d}"},
        where=f"{squares} <= 1",
        exact="g",
    )


BALL = heat_in_a_ball(5)


@pytest.mark.parametrize("d", [5, 19])
def test_points_are_uniform_in_a_ball_and_on_its_sphere(d):
    """The volume within radius r is r^d, and on a sphere (1 + x)/2 has a beta distribution."""
    equations, rng = heat_in_a_ball(d).equations, np.random.default_rng(0)
    inside, initial, face, *_, sphere = (
        partial(scattered, equations.region, r, 500, rng) for r in equations.residuals
    )
    for x in (inside().x, initial().x):
        assert len(x) == 500
        assert stats.kstest(np.linalg.norm(x[:, 1:], axis=1) ** d, "uniform").statistic < 0.1
    x = sphere().x
    np.testing.assert_allclose(np.linalg.norm(x[:, 1:], axis=1), np.ones(500), rtol=1e-12)
    assert stats.kstest((1 + x[:, 1]) / 2, stats.beta((d - 1) / 2, (d - 1) / 2).cdf).statistic < 0.1
    assert stats.kstest(x[:, 0], "uniform").statistic < 0.1
    assert not face()


def test_a_two_layer_network_solves_in_five_coordinates_and_reports(tmp_path):
    total = " + ".join(names(5))
    problem = mp.Problem(
        "laplacian(u) = -5*g",
        dict.fromkeys(names(5), (0, 1)),
        "u = g on boundary",
        parameters={"g": lambda *x: np.sin(sum(x))},
        exact=f"sin({total})",
    )
    network = mp.FourierNet(150, mp.Gaussian(0.1), frozen=True)
    s = train(problem, network, mp.GaussNewton(), 1, points=1000)
    x = np.random.default_rng(1).random((5, 5000))
    true = np.sin(x.sum(axis=0))
    assert s.error() == pytest.approx(np.linalg.norm(s(*x) - true) / np.linalg.norm(true), rel=0.2)
    assert s.error() < 1e-2
    s.save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz")(*x[:, 0]) == s(*x[:, 0])
    assert "x1 = 0.1" in s.plot().get_title()
    with pytest.raises(ValueError, match="too large in 5 coordinates"):
        s.diagnose()


def test_a_missing_condition_is_found_without_a_grid():
    assert missing_condition(BALL.equations) == ""
    assert "needs a condition" in missing_condition(heat_in_a_ball(5, "u(t=0) = g").equations)


def test_what_needs_a_grid_or_the_c_core_says_what_to_use():
    run = partial(train, BALL, mp.FourierNet(5, mp.Gaussian(1)), mp.Adam(1e-3), 1)
    with pytest.raises(mp.ProblemError, match=r"up to 4 coordinates.*Use train"):
        mp.solve(BALL)
    with pytest.raises(ValueError, match="points=3000"):
        run(points=(3,) * 6)
    with pytest.raises(ValueError, match="leave backend out"):
        run(backend="c")
