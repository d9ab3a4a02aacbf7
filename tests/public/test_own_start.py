"""Arrays, and objects with `sample`, as a network's start."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup, compare

HEAT = mp.catalog.get("heat-single")
W = np.arange(6.0).reshape(3, 2) / 4


class Returns:
    def __init__(self, w):
        self.w = w

    def sample(self, problem, m, seed):
        return self.w


class Shifted(mp.Gaussian):
    def sample(self, problem, m, seed=0):
        return super().sample(problem, m, seed) + 7


def start(init, problem=HEAT, seed=0):
    network = mp.FourierNet(3, init)
    return mp.train(problem, network, mp.Adam(0.1), 0, points=(5, 5), seed=seed, progress=False)


@pytest.mark.parametrize("init", [W, W.tolist(), Returns(W)])
def test_the_frequencies_are_the_users(init):
    np.testing.assert_array_equal(start(init).frequencies, W)


def test_an_overridden_sample_is_used_with_the_seed_of_the_run():
    expected = mp.Gaussian(1).sample(HEAT, 3, 5) + 7
    np.testing.assert_array_equal(start(Shifted(1), seed=5).frequencies, expected)


def test_a_network_keeps_its_own_copy():
    w = W.copy()
    network = mp.FourierNet(3, w)
    w[:] = 0
    assert {network} == {mp.FourierNet(3, W)} != {mp.FourierNet(3, w)}
    assert Setup(network, mp.Adam(0.1), 1).replace(steps=2).network == network


@pytest.mark.jax
def test_a_deep_network_takes_them_too(tmp_path):
    network = mp.deep.MLP([4], features=mp.FourierNet(3, Returns(W), frozen=True))
    fit = mp.Problem("u = x", HEAT.domain)
    s = mp.train(fit, network, mp.Adam("auto"), 1, points=(5, 5), weighting={}, progress=False)
    s.save(tmp_path / "s.npz")
    np.testing.assert_array_equal(mp.load(tmp_path / "s.npz").frequencies, W)
    assert s.history.loss[-1] < s.history.loss[0]


def test_a_periodic_axis_stays_periodic():
    ring = mp.Problem("u_t = u_x", {"t": (0, 1), "x": (0, 2)}, "u(t=0) = 1", periodic="x")
    with pytest.warns(UserWarning, match="periodic x.*multiples of 1/2"):
        s = start(W, ring)
    assert s(0.3, 0) == pytest.approx(s(0.3, 2))


def test_kept_runs_know_a_start_by_its_frequencies(tmp_path):
    init = Returns(W)
    for w in (W, 2 * W, W):
        init.w = w
        setups = {"own": Setup(mp.FourierNet(3, init), mp.Adam(0.1), 0, points=(5, 5))}
        runs = compare(HEAT, setups, 1, folder=tmp_path, progress=False).runs
        np.testing.assert_array_equal(runs["own"][0].frequencies, w)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("w", "message"),
    [
        (W.T, r"shape \(2, 3\), but must have shape \(3, "),
        (W[:, :1], r"shape \(3, 1\), but must have shape \(3, 2\).*t, x"),
        (W[:, 0], r"shape \(3,\)"),
        (np.where(W == 0.75, np.nan, W), "NaN or infinity in row 1"),
        (W * 1j, "real part"),
        ([[1, 2], [3], [4, 5]], "array of real numbers"),
    ],
)
def test_bad_frequencies_are_named(w, message):
    with pytest.raises(ValueError, match=f"^init .*{message}"):
        start(w)
    with pytest.raises(ValueError, match=f"Returns.sample .*{message}"):
        start(Returns(w))


@pytest.mark.parametrize("init", [None, 2.0, "informed", mp.Informed])
def test_what_is_no_start_is_refused(init):
    with pytest.raises(TypeError, match="init must be"):
        mp.FourierNet(3, init)
