"""train: what it learns, that it repeats, and how it ends early."""

import tracemalloc
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import minipinn as mp
from minipinn.kernels.native import usable_builds

HEAT, BURGERS = mp.catalog.get("heat-single"), mp.catalog.get("burgers")
NET = mp.FourierNet(21, mp.Informed(0.1))
ADAM, GD = mp.Adam(1e-3, decay=0.5, every=3), mp.GD(1e-7, decay=0.5, every=3)
train = partial(mp.train, progress=False)
needs_c = pytest.mark.skipif(not usable_builds(), reason="needs the C core")


def probe(solution):
    return solution(np.linspace(0, 1, 7), np.linspace(0.9, 0.1, 7))


@pytest.mark.slow
@needs_c
def test_the_informed_start_is_ten_times_better_on_transport():
    """Paper A's Table 3."""
    problem, optimizer = mp.catalog.get("transport-gaussian"), mp.Adam(5e-4, decay=0.9, every=50)

    def error(init):
        network = mp.FourierNet(2000, init)
        return np.median(
            [train(problem, network, optimizer, 1000, seed=s).error() for s in range(3)]
        )

    assert error(mp.Informed(0.096)) < error(mp.Gaussian(2.1)) / 10


@pytest.mark.slow
def test_it_solves_a_system_and_infers_a_constant():
    problem = mp.Problem(
        ["u' = v", "v' = -k*u"],
        {"t": (0, 1)},
        ["u(0) = 0", "v(0) = 2", "u(1) = sin(2)", "v(1) = 2*cos(2)"],
        fields=["u", "v"],
        infer={"k": 3},
        exact={"u": "sin(2*t)", "v": "2*cos(2*t)"},
    )
    s = train(problem, mp.FourierNet(20, mp.Gaussian(0.5)), mp.Adam(2e-2, 0.8, 400), 3000)
    assert s.parameters == {"k": pytest.approx(4, rel=0.02)}
    assert s.error("u") < 0.02 and s.error("v") < 0.02


def test_it_solves_on_a_disc_with_a_robin_condition():
    problem = mp.Problem(
        "laplacian(u) = f",
        {"x": (-1, 1), "y": (-1, 1)},
        ["u_n + u = 3 on boundary"],
        parameters={"f": lambda x, y: 4},
        where="x^2 + y^2 <= 1",
        exact="x^2 + y^2",
    )
    network = mp.FourierNet(40, mp.Gaussian(0.2))
    assert train(problem, network, mp.Adam(1e-2, 0.8, 100), 1000, points=(20, 20)).error() < 0.05


@needs_c
@pytest.mark.parametrize("optimizer", [ADAM, GD], ids=["Adam", "GD"])
@pytest.mark.parametrize("points", [(11, 13), 101], ids=str)
def test_ten_steps_in_c_and_in_the_twin_agree(optimizer, points):
    c, twin = (train(BURGERS, NET, optimizer, 10, points=points, backend=b) for b in ("c", "numpy"))
    assert c.history.loss[-1] < c.history.loss[0]
    np.testing.assert_allclose(c.history.loss, twin.history.loss, rtol=1e-10)
    np.testing.assert_allclose(probe(c), probe(twin), rtol=1e-9)


def test_the_learning_rate_decays_in_steps():
    """Far from the answer the gradient hardly changes, so each gain is in proportion to lr."""
    loss = train(HEAT, NET, mp.GD(1e-8, decay=0.5, every=2), 5).history.loss
    assert np.diff(loss) / (loss[1] - loss[0]) == pytest.approx([1, 1, 0.5, 0.5, 0.25], rel=1e-2)


def test_the_same_seed_gives_the_same_result():
    first, again, other = (
        probe(train(BURGERS, NET, ADAM, 5, points=50, seed=s)) for s in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).all()


@pytest.mark.parametrize("optimizer", [ADAM, GD], ids=["Adam", "GD"])
@pytest.mark.parametrize(("points", "frozen"), [((11, 13), False), (101, True)], ids=str)
def test_a_continued_run_is_the_same_as_an_unbroken_one(tmp_path, optimizer, points, frozen):
    network = mp.FourierNet(21, mp.Informed(0.1), frozen=frozen)
    whole, part = (train(BURGERS, network, optimizer, n, points=points, seed=3) for n in (9, 4))
    part.save(tmp_path / "part.npz")
    for start in (part, part, mp.load(tmp_path / "part.npz")):  # twice: `part` must not change
        rest = train(BURGERS, start, optimizer, 5)
        np.testing.assert_array_equal(probe(rest), probe(whole))
        np.testing.assert_array_equal(rest.history.loss, whole.history.loss)
        np.testing.assert_array_equal(rest.history.error, whole.history.error)


def test_a_run_cannot_continue_on_other_coordinates():
    with pytest.raises(ValueError, match="same coordinates"):
        train(mp.catalog.get("laplace"), train(HEAT, NET, ADAM, 0), ADAM, 1)


def test_frozen_frequencies_stay_where_they_were_drawn():
    problem, init = mp.Problem("u = x", {"x": (0, 1)}), mp.Gaussian(1)
    k = 2 * np.pi * init.sample(problem, 1)[0, 0]
    for frozen in (True, False):
        u = train(problem, mp.FourierNet(1, init, frozen=frozen), mp.Adam(0.01), 20)
        assert np.isclose(u.diff("x", 2)(0.3) / u(0.3), -(k**2)) == frozen


def test_a_periodic_solution_stays_periodic():
    problem = mp.Problem("u_t = u_x", {"t": (0, 1), "x": (1, 4)}, "u(t=0) = 1", periodic="x")
    u = train(problem, NET, mp.Adam(0.01), 20)
    assert u(t=0.3, x=1.2) == pytest.approx(u(t=0.3, x=4.2), rel=1e-11)


def test_the_history_has_each_term_and_the_error():
    s = train(HEAT, NET, ADAM, 7)
    assert s.history.step.tolist() == list(range(8))
    assert set(s.history.terms) == {"equation", "initial", "boundary"}
    assert (s.history.error_step[-1], s.history.error[-1]) == (7, s.error())
    assert s.status == "completed" and s.residual > 1e-3


def test_exact_is_used_only_to_report():
    right, wrong = (mp.Problem("u' = 1", {"x": (0, 1)}, "u(0) = 0", exact=e) for e in ("x", "5"))
    assert train(right, NET, ADAM, 5)(0.5) == train(wrong, NET, ADAM, 5)(0.5)


@pytest.mark.parametrize("optimizer", [mp.GD(10), mp.GD(1e300), mp.Adam(1e300)], ids=repr)
def test_divergence_keeps_the_last_finite_state_and_suggests_a_rate(optimizer):
    with pytest.warns(mp.ConvergenceWarning, match="Diverged at step .* lr="):
        s = train(BURGERS, NET, optimizer, 100)
    assert s.status == "diverged" and len(s.history.loss) < 100
    assert np.isfinite(s.history.loss).all() and np.isfinite(probe(s)).all()


FAST_WAVE = mp.Problem("u = sin(60*x)", {"x": (0, 1)}, exact="sin(60*x)")
SLOW_NET = mp.FourierNet(10, mp.Gaussian(0.1), frozen=True)


def test_a_run_that_ends_far_from_a_solution_warns():
    with pytest.warns(mp.ConvergenceWarning, match="far from a solution") as caught:
        s = train(FAST_WAVE, SLOW_NET, mp.Adam(1e-3), 100)
    assert s.status == "completed" and s.error() > 0.9
    assert [warning.filename for warning in caught] == [__file__]


def test_a_short_trial_says_so_only_in_its_message():
    s = SLOW_NET
    for _ in range(3):  # however many of them are joined
        s = train(FAST_WAVE, s, mp.Adam(1e-3), 99)
        assert "far from a solution" in s.message


def test_a_rough_but_useful_result_does_not_warn():
    s = train(FAST_WAVE, mp.FourierNet(200, mp.Gaussian(10)), mp.Adam(1e-3), 100)
    assert 1e-4 < s.error() < 0.3 and "far from" not in s.message


@dataclass(frozen=True)
class InterruptedAdam(mp.Adam):
    def _step(self, objective, now, state):
        if state and state["done"] == 3:
            raise KeyboardInterrupt
        return super()._step(objective, now, state)


def test_ctrl_c_returns_the_run_so_far():
    s = train(HEAT, NET, InterruptedAdam(1e-3), 100)
    assert s.message.startswith("Interrupted after 3 of 100") and s.status == "interrupted"
    np.testing.assert_array_equal(probe(s), probe(train(HEAT, NET, mp.Adam(1e-3), 3)))


@pytest.mark.parametrize(("width", "points"), [(10**10, None), (5, 10**10), (5, (10**5, 10**5))])
def test_too_large_a_request_is_refused_before_allocating(width, points):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="MINIPINN_MEMORY_GB"):
            train(
                HEAT, mp.FourierNet(width, mp.Gaussian(1)), ADAM, 1, points=points, backend="numpy"
            )
        assert tracemalloc.get_traced_memory()[1] < 1e7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("setting", ["0.0001", "lots", "nan"])
def test_the_memory_limit_comes_from_the_environment(monkeypatch, setting):
    monkeypatch.setenv("MINIPINN_MEMORY_GB", setting)
    with pytest.raises(ValueError, match="MINIPINN_MEMORY_GB"):
        train(HEAT, NET, ADAM, 1)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"problem": "heat-single"}, "catalog.get"),
        ({"network": mp.Gaussian(1)}, "network must"),
        ({"optimizer": mp.Adam}, "optimizer must"),
        ({"steps": -1}, "steps must"),
        ({"steps": 2.5}, "steps must"),
        ({"seed": -1}, "seed must"),
        ({"record": np.array(3)}, "record must"),
        ({"batch": np.array([3, 4])}, "batch must"),
        ({"batch": (3, 0)}, "batch must"),
        ({"weighting": np.ones(2)}, "Unknown weighting"),
        ({"points": 0}, "points must"),
        ({"points": (10,)}, "one count for each of t, x"),
        ({"points": (10, 1)}, "at least 2"),
        ({"backend": "nunpy"}, "Did you mean 'numpy'"),
    ],
)
def test_bad_arguments_are_named(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(**{"problem": HEAT, "network": NET, "optimizer": ADAM, "steps": 1} | keywords)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mp.Adam(0), "lr must"),
        (lambda: mp.Adam(1e-3, beta1=1), "beta1 must"),
        (lambda: mp.GD(1e-3, decay=2), "decay must"),
        (lambda: mp.GD(1e-3, every=0), "every must"),
        (lambda: mp.FourierNet(0, mp.Gaussian(1)), "width must"),
        (lambda: mp.FourierNet(5, "informed"), "init must"),
    ],
)
def test_bad_descriptions_are_refused_at_once(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
