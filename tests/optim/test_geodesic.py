"""GaussNewton for deep networks."""

import functools

import numpy as np
import pytest

import minipinn as mp
from minipinn.core.loss import Iterate
from minipinn.deep import MLP
from minipinn.optim import geodesic

train = functools.partial(mp.train, optimizer=mp.GaussNewton(), progress=False)


@pytest.mark.parametrize("shape", [(30, 7), (7, 30)])
def test_both_spaces_give_the_damped_least_squares_solution(shape):
    rng = np.random.default_rng(0)
    J, y = rng.normal(size=shape), rng.normal(size=shape[0])
    system = geodesic.NormalEquations(J)
    assert len(system.gram) == 7
    for damping in (1e-6, 2.0):
        system.damp(damping)
        U, s, Vt = np.linalg.svd(J, full_matrices=False)
        assert system.solve(y) == pytest.approx(Vt.T @ (s / (s**2 + damping) * (U.T @ y)))


class Rosenbrock:
    """Its valley is a parabola, which one accelerated step follows exactly."""

    def residuals(self, theta):
        return np.array([100 * (theta[1] - theta[0] ** 2), 1 - theta[0]])

    def linearise(self, theta):
        return self.residuals(theta), np.array([[-200 * theta[0], 100], [-1, 0]])

    def __call__(self, theta):
        r, J = self.linearise(theta)
        return Iterate(theta, r @ r, 2 * J.T @ r, {})


def test_the_acceleration_follows_a_curved_valley():
    new, _ = geodesic.geodesic_step(Rosenbrock(), np.array([0.6, 0.36]), {"lambda": 1e-9}, 1)
    assert new.theta == pytest.approx([1, 1], abs=1e-6)


@pytest.mark.slow
@pytest.mark.jax
def test_a_solution_far_from_zero_does_not_saturate_the_network():
    problem = mp.Problem(
        "u_t = 1e-5*u_xx",
        {"t": (0, 1000), "x": (0, 0.1)},
        ["u(t=0) = 300 + 50*sin(10*pi*x)", "u = 300 on boundary"],
        exact="300 + 50*sin(10*pi*x)*exp(-1e-3*pi^2*t)",
    )
    assert train(problem, MLP([10, 10]), steps=100, points=300, resample=5).error() < 3e-3


@pytest.mark.jax
def test_a_system_with_an_unknown_constant_and_more_parameters_than_points(tmp_path):
    t = np.linspace(0, 2, 9)
    problem = mp.Problem(
        ["u' = v", "v' = -k*u"],
        {"t": (0, 2)},
        ["u(0) = 0", "v(0) = 2"],
        fields=["u", "v"],
        infer={"k": 1},
        data={"t": t, "u": np.sin(2 * t)},
    )
    whole = train(problem, MLP([12, 12]), steps=60, points=(40,))
    assert whole.parameters["k"] == pytest.approx(4, rel=1e-5)
    assert whole["v"](t=t) == pytest.approx(2 * np.cos(2 * t), abs=1e-4)
    train(problem, MLP([12, 12]), steps=10, points=(40,)).save(tmp_path / "u.npz")
    resumed = train(problem, mp.load(tmp_path / "u.npz"), steps=10)
    assert resumed.history.loss == pytest.approx(whole.history.loss[:21], rel=1e-6)
