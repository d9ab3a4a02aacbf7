"""The least-squares solver, the Jacobian, and GaussNewton in train."""

from dataclasses import replace

import numpy as np
import pytest

import minipinn as mp
from minipinn.core.loss import balanced, gradient_norms
from minipinn.core.network import Layout
from minipinn.optim.least_squares import LeastSquares
from minipinn.problem.blocks.collocation import collocate, on_grid
from minipinn.training.loss import FourierLoss


@pytest.mark.parametrize("shape", [(1, 1), (40, 7), (7, 40), (300, 130)])
def test_least_squares_agrees_with_the_svd_on_a_singular_matrix(shape):
    rng = np.random.default_rng(0)
    rank = (min(shape) + 1) // 2
    J = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    J *= 10.0 ** rng.uniform(-8, 8, shape[1])
    y, norms = rng.normal(size=shape[0]), np.linalg.norm(J, axis=0)
    system = LeastSquares(np.array(J, order="F"))
    for ridge in (1e-4, 0.3):
        system.damp(ridge)
        U, s, Vt = np.linalg.svd(J / norms, full_matrices=False)
        expected = Vt.T @ (s / (s**2 + ridge**2) * (U.T @ y))
        np.testing.assert_allclose(system.solve(y) * norms, expected, atol=1e-6)


@pytest.mark.parametrize("backend", [None, "numpy"])
@pytest.mark.parametrize("frozen", [False, True])
def test_the_jacobian_agrees_with_finite_differences(frozen, backend):
    problem = mp.Problem(
        ["u_t + c*u*v_x = u_xx", "v_t = x*sin(u)"],
        {"t": (0, 1), "x": (0, 1)},
        ["u(x=0) = c*v_x(x=1)"],
        fields=["u", "v"],
        infer={"c": 2},
    )
    region = problem.equations.region
    start = mp.FourierNet(5, mp.Gaussian(1), sigma_a=0.3)._start(problem, (9, 9), 0)
    start = replace(start, backend=backend)
    blocks = collocate(problem.equations, on_grid(region, region.axes((6, 7))), merge=True)
    loss = FourierLoss(blocks, Layout(start, frozen, tuple(np.flatnonzero(region.periodic))))
    theta = loss.pack(start, np.array([2.0]))
    loss.weights = balanced(gradient_norms(loss, theta))
    r, J = loss.linearise(theta)
    steps = 1e-6 * np.eye(len(theta))
    columns = [(loss.linearise(theta + h)[0] - loss.linearise(theta - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(J, np.transpose(columns), atol=1e-7 * np.abs(J).max())
    assert r @ r == pytest.approx(loss(theta).loss)


def run(name, net, steps):
    problem = mp.catalog.get(name)
    return mp.train(problem, net, mp.GaussNewton(), steps, points=(40, 40), progress=False)


def test_one_step_solves_a_linear_problem():
    u = run("helmholtz", mp.FourierNet(150, mp.Informed(0.1), frozen=True), 1)
    assert u.converged and u.error() < 1e-9


def test_it_solves_a_nonlinear_problem_and_then_stops():
    u = run("burgers", mp.FourierNet(100, mp.Gaussian(0.4), frozen=True), 100)
    assert u.error() < 1e-9 and "no Gauss-Newton step" in u.message and u.status == "converged"
    assert (np.diff(u.history.loss) < 0).all()


def test_it_moves_frequencies():
    problem = mp.Problem("u = sin(7*x)", {"x": (0, 1)})
    net = mp.FourierNet(1, mp.Gaussian(3), sigma_a=0.1)
    u = mp.train(problem, net, mp.GaussNewton(), 50, progress=False)
    assert abs(u.frequencies.item()) == pytest.approx(7 / (2 * np.pi))


def test_a_jacobian_too_large_is_refused():
    with pytest.raises(ValueError, match=r"Gauss-Newton on .* GB.*frozen=True"):
        run("laplace", mp.FourierNet(10_000, mp.Gaussian(1)), 1)


def test_fitting_the_points_but_not_between_them_is_reported():
    net = mp.FourierNet(100, mp.Informed(1), frozen=True)
    with pytest.warns(mp.ConvergenceWarning, match="more points"):
        u = mp.train(
            mp.Problem("u = sin(380*x)", {"x": (0, 1)}), net, mp.GaussNewton(), 1, progress=False
        )
    assert u.status == "overfitted"
