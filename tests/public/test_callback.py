"""Watching a run: the callback, and the history of the inferred constants."""

import pickle
from functools import partial

import numpy as np
import pytest

import minipinn as mp

DECAY = mp.Problem(
    "u' = -k*u", {"t": (0, 1)}, ["u(0) = 1", "u(1) = exp(-2)"], infer={"k": 1}, exact="exp(-2*t)"
)
NET, ADAM = mp.FourierNet(8, mp.Gaussian(0.5)), mp.Adam(1e-2)
train = partial(mp.train, progress=False)


@pytest.mark.parametrize("optimizer", [ADAM, mp.SSBroyden()], ids=["Adam", "SSBroyden"])
def test_it_sees_what_a_run_of_that_length_returns_and_can_continue_from_it(optimizer, tmp_path):
    seen = {}
    whole = train(DECAY, NET, optimizer, 6, callback=seen.__setitem__)
    assert list(seen) == [1, 2, 3, 4, 5, 6]
    short = train(DECAY, NET, optimizer, 3)
    seen[3].save(tmp_path / "s.npz")
    for s in (seen[3], mp.load(tmp_path / "s.npz"), pickle.loads(pickle.dumps(seen[3]))):
        assert (s(0.3), s.residual, s.parameters) == (short(0.3), short.residual, short.parameters)
        np.testing.assert_array_equal(s.history.loss, short.history.loss)
        rest = train(DECAY, s, optimizer, 3)
        np.testing.assert_array_equal(rest.history.loss, whole.history.loss)
        np.testing.assert_array_equal(rest.history.parameters["k"], whole.history.parameters["k"])
    assert whole.history.parameters["k"].tolist() == [
        1,
        *(s.parameters["k"] for s in seen.values()),
    ]


def test_only_true_ends_the_run():
    s = train(DECAY, NET, ADAM, 9, callback=lambda step, s: np.int64(step) == 4)
    assert s.status == "interrupted" and "4 of 9 steps: the callback returned True" in s.message
    assert train(DECAY, NET, ADAM, 9, callback=lambda step, s: s).status == "completed"


def test_an_error_in_it_does_not_lose_the_run():
    with pytest.warns(
        UserWarning, match="(?s)step 3 .* ZeroDivisionError.*test_callback"
    ) as caught:
        s = train(DECAY, NET, ADAM, 9, callback=lambda step, s: 1 / (3 - step))
    assert caught[0].filename == __file__
    assert s.status == "interrupted" and s(0.3) == train(DECAY, NET, ADAM, 3)(0.3)


def test_its_steps_count_on_through_earlier_runs_and_windows():
    steps = []
    train(DECAY, train(DECAY, NET, ADAM, 3), ADAM, 2, callback=lambda step, s: steps.append(step))
    assert steps == [4, 5]
    problem = mp.Problem("u' = -u", {"t": (0, 1)}, "u(0) = 1")
    s = train(problem, NET, ADAM, 2, windows=3, callback=lambda step, s: step == 3)
    assert s.history.step[-1] == 3 and "window 2 of 3" in s.message
