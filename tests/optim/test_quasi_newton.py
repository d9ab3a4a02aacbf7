"""L-BFGS, SS-BFGS and SS-Broyden: their updates, their line search, and what they reach."""

from unittest import mock

import numpy as np
import pytest
from scipy.optimize import LbfgsInvHessProduct, rosen, rosen_der

import minipinn as mp
from minipinn.core.loss import Iterate
from minipinn.optim import quasi_newton
from minipinn.optim.base import Finished
from minipinn.optim.quasi_newton import line_search

METHODS = [mp.LBFGS(), mp.SSBFGS(), mp.SSBroyden()]
SINE_GORDON, NET = mp.catalog.get("sine-gordon"), mp.FourierNet(100, mp.Gaussian(0.27))


def matrix(state):
    return np.array([mp.SSBroyden()._times(state, v) for v in np.eye(len(state["H"]))])


def rosenbrock(theta):
    return Iterate(theta, rosen(theta), rosen_der(theta), {})


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ((2, 1, 0), (0.7236067977, -0.4472135955, 0.8944271910, 1.1180339887)),
        ((0.5, 0.2, 0), (2.3336230625, -0.8340576562, 2.0851441406, 1.9183326093)),
    ],
)
def test_the_broyden_update(y, expected):
    s, y = np.eye(3)[0], np.array(y, dtype=float)
    state = mp.SSBroyden()._learn({"H": np.eye(3, order="F")}, s, -s, y - s, 1.0)
    assert matrix(state)[[0, 0, 1, 2], [0, 1, 1, 2]] == pytest.approx(expected)
    assert mp.SSBroyden()._times(state, y) == pytest.approx(s)


def test_self_scaled_bfgs_is_bfgs_on_a_scaled_matrix():
    s, y = np.array([1.0, 0.3, 0]), np.array([0.5, 0.2, 0.1])
    H = matrix(mp.SSBFGS()._learn({"H": np.eye(3, order="F")}, s, -s, y - s, s @ s))
    V = np.eye(3) - np.outer(s, y) / (y @ s)
    assert pytest.approx((s @ s * V @ V.T + np.outer(s, s)) / (y @ s)) == H


def test_delayed_updates_give_the_same_matrix_in_place_for_one_product_a_step(monkeypatch):
    curvatures, steps = np.geomspace(1, 100, 60), 40  # of a quadratic loss

    def learnt():
        g, state = np.ones(60), {"H": (D := np.eye(60, order="F"))}
        for _ in range(steps):
            p = -mp.SSBroyden()._times(state, g)
            alpha = -0.8 * (g @ p) / (p @ (curvatures * p))
            s, g_new = alpha * p, g + alpha * curvatures * p
            g, state = g_new, mp.SSBroyden()._learn(state, s, g, g_new, -alpha * s @ g)
        assert state["H"] is D
        return state

    with mock.patch.object(quasi_newton, "blas", wraps=quasi_newton.blas) as blas:
        delayed = learnt()
    assert (blas.dsyrk.call_count, blas.dsymv.call_count) == (2, steps + 2)
    monkeypatch.setattr(quasi_newton, "PENDING", 1)
    assert matrix(delayed) == pytest.approx(matrix(learnt()))


def test_lbfgs_agrees_with_scipy_on_its_last_pairs():
    rng, state = np.random.default_rng(0), {}
    s = rng.normal(size=(5, 8))
    y = s * rng.uniform(1, 3, 8)
    y /= y[-1] @ y[-1] / (y[-1] @ s[-1])  # so that our first H is I, like SciPy's
    for step, change in zip(s, y, strict=True):
        state = mp.LBFGS(3)._learn(state, step, 0 * change, change, 0.0)
    v = rng.normal(size=8)
    assert mp.LBFGS(3)._times(state, v) == pytest.approx(LbfgsInvHessProduct(s[2:], y[2:]) @ v)


def test_the_line_search_meets_the_strong_wolfe_conditions():
    now = rosenbrock(np.array([-1.2, 1.0]))
    for p in (-now.gradient, -1e-6 * now.gradient):
        new, alpha = line_search(rosenbrock, now, p)
        assert new.loss <= now.loss + 1e-4 * alpha * now.gradient @ p
        assert abs(new.gradient @ p) <= 0.9 * abs(now.gradient @ p)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_rosenbrock(method):
    now, state = rosenbrock(np.full(6, 0.2)), {}
    with pytest.raises(Finished):
        for _ in range(300):
            now, state = method._step(rosenbrock, now, state)
    assert now.theta == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_failed_line_search_ends_the_run_at_its_best_state(method):
    problem = mp.Problem("u = x^2", {"x": (0, 1)})
    s = mp.train(problem, mp.FourierNet(2, mp.Gaussian(1), True), method, 500, progress=False)
    assert "line search found no lower loss" in s.message and s.status == "stalled"
    assert s.history.loss[-1] == s.history.loss.min() < s.history.loss[0]


@pytest.mark.parametrize("method", METHODS, ids=repr)
def test_a_saved_run_continues_as_if_unbroken(method, tmp_path):
    options = {"points": (12, 12), "progress": False}
    mp.train(SINE_GORDON, NET, method, 6, **options).save(tmp_path / "s.npz")
    resumed = mp.train(SINE_GORDON, mp.load(tmp_path / "s.npz"), method, 6, **options)
    whole = mp.train(SINE_GORDON, NET, method, 12, **options)
    assert resumed.history.loss == pytest.approx(whole.history.loss, rel=1e-9)


def test_too_large_a_network_is_refused():
    with pytest.raises(ValueError, match=r"inverse Hessian.* 12.8 GB.*LBFGS"):
        mp.train(SINE_GORDON, mp.FourierNet(10_000, NET.init), mp.SSBroyden(), 1, progress=False)


@pytest.mark.slow
def test_ss_broyden_ends_a_hundred_times_below_adam():
    def error(optimizer):
        return mp.train(SINE_GORDON, NET, optimizer, 2000, progress=False).error()

    assert 100 * error(mp.SSBroyden()) < error(mp.Adam(1e-2, 0.9, 50))
