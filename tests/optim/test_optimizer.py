"""An optimiser that the user writes."""

import functools

import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup
from minipinn.experiments.jobs import Job

PROBLEM = mp.catalog.get("helmholtz")
NET = mp.FourierNet(6, mp.Gaussian(1), sigma_a=0.1)
train = functools.partial(mp.train, PROBLEM, points=(8, 8), progress=False)


class OwnAdam(mp.Optimizer):
    """It overwrites its arguments, and keeps a plain int among its arrays."""

    def __init__(self, lr):
        self.lr = lr

    def step(self, theta, gradient, state):
        t = state["t"] = int(state.get("t", 0)) + 1
        m = state["m"] = 0.9 * state.get("m", 0) + 0.1 * gradient
        v = state["v"] = 0.999 * state.get("v", 0) + 0.001 * gradient**2
        theta -= self.lr * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        return theta, state


def returning(function):
    return type("Mine", (mp.Optimizer,), {"step": lambda _, theta, g, state: function(theta)})()


@pytest.mark.parametrize(
    "options",
    [{}, {"backend": "numpy"}, pytest.param({"batch": 20}, marks=pytest.mark.jax)],
    ids=["c", "numpy", "jax"],
)
def test_a_written_adam_is_adam(options):
    own, ours = (train(NET, rule(1e-2), 10, **options) for rule in (OwnAdam, mp.Adam))
    assert own.history.loss == pytest.approx(ours.history.loss, rel=1e-7)


@pytest.mark.parametrize(
    "rule", [lambda: OwnAdam(1e-2), lambda: mp.Chain(mp.GD(1e-6), OwnAdam(1e-2), after=2)]
)
def test_it_continues_from_a_file_with_a_new_instance(rule, tmp_path):
    train(NET, rule(), 5).save(tmp_path / "half.npz")
    resumed = train(mp.load(tmp_path / "half.npz"), rule(), 5)
    assert resumed.history.loss == pytest.approx(train(NET, rule(), 10).history.loss, rel=1e-12)


def test_a_step_overrides_a_built_in_rule():
    class Still(mp.Adam):
        def step(self, theta, gradient, state):
            return theta, state

    assert np.ptp(train(NET, Still(0.1), 3).history.loss) == 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda theta: theta, "Mine.step must end with `return theta, state`"),
        (lambda theta: (theta[1:], {}), r"shape \(23,\), but was given one of shape \(24,\)"),
        (lambda theta: (theta * 1j, {}), "theta as a real number"),
        (lambda theta: (theta, {"past": [[1], [1, 2]]}), r"state\['past'\]"),
        (lambda theta: (theta, {1: theta}), "by text"),
    ],
)
def test_a_faulty_step_is_named(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        train(NET, returning(function), 2)


def test_a_step_that_returns_nan_is_named_and_the_run_so_far_is_kept():
    class Fragile(OwnAdam):
        def step(self, theta, gradient, state):
            theta, state = super().step(theta, gradient, state)
            return theta * (np.nan if state["t"] == 4 else 1), state

    with pytest.warns(UserWarning) as caught:
        u = train(NET, Fragile(1e-2), 10)
    assert "Fragile.step returned NaN" in str(caught[0].message) and caught[0].filename == __file__
    assert u.status == "diverged"
    assert u.error() == train(NET, OwnAdam(1e-2), 3).error()


def test_a_missing_step_is_named():
    with pytest.raises(NotImplementedError, match=r"has no step\(theta, gradient, state\)"):
        train(NET, mp.Optimizer(), 1)


def test_a_sweep_does_not_mistake_an_edited_step_for_the_old_one():
    def name(step):
        return Job(
            PROBLEM, Setup(NET, type("Mine", (mp.Optimizer,), {"step": step})(), 1), 0
        ).name()

    old = name(lambda _, theta, g, state: (theta - 0.1 * g, state))
    assert old == name(lambda _, theta, g, state: (theta - 0.1 * g, state))
    assert old != name(lambda _, theta, g, state: (theta - 0.2 * g, state))
