"""SOAP against its definition, and chained optimisers and time windows against their parts."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest

import minipinn as mp
from minipinn.core.loss import Iterate

RNG = np.random.default_rng(0)
A, B, TARGET = RNG.normal(size=(3, 4, 4))
HEAT = mp.catalog.get("heat-single")
NETWORK = mp.FourierNet(30, mp.Gaussian(1))
train = functools.partial(mp.train, points=(15, 15), progress=False)


def gradient(W):
    """Of ‖A·W·B − TARGET‖²."""
    return 2 * A.T @ (A @ W @ B - TARGET) @ B.T


class Quadratic(SimpleNamespace):
    def __call__(self, theta):
        return Iterate(theta, 0.0, gradient(theta.reshape(4, 4)).ravel(), {})

    def compiled(self, function, *fixed):
        return functools.partial(function, np, *fixed)

    def when(self, condition, function, value):
        return function(value) if condition else value


def ours(optimizer, shape, steps):
    objective, state = Quadratic(shapes=(shape,)), {}
    now = objective(np.ones(16))
    for _ in range(steps):
        now, state = optimizer._step(objective, now, state)
    return now.theta.reshape(4, 4)


def test_soap_follows_its_definition():
    """As published, M lives in the rotated basis and is carried over at each refresh."""
    lr, b1, b2, eps = 0.01, 0.9, 0.95, 1e-3
    W, M, V = np.ones((4, 4)), 0, 0
    G = gradient(W)
    L, R = (1 - b2) * G @ G.T, (1 - b2) * G.T @ G
    QL, QR = (np.linalg.eigh(S)[1][:, ::-1] for S in (L, R))
    for t in range(1, 21):
        G = gradient(W)
        rotated = QL.T @ G @ QR
        M, V = b1 * M + (1 - b1) * rotated, b2 * V + (1 - b2) * rotated**2
        W = W - lr * np.sqrt(1 - b2**t) / (1 - b1**t) * QL @ (M / (np.sqrt(V) + eps)) @ QR.T
        L, R = b2 * L + (1 - b2) * G @ G.T, b2 * R + (1 - b2) * G.T @ G
        if t % 3 == 0:
            plain = QL @ M @ QR.T
            rows, columns = (np.argsort(-np.diag(Q.T @ S @ Q)) for S, Q in ((L, QL), (R, QR)))
            QL, QR = np.linalg.qr(L @ QL[:, rows])[0], np.linalg.qr(R @ QR[:, columns])[0]
            M, V = QL.T @ plain @ QR, V[rows][:, columns]
    soap = mp.SOAP(lr, beta1=b1, beta2=b2, eps=eps, refresh=3)
    assert ours(soap, (4, 4), 20) == pytest.approx(W, abs=1e-7)
    assert abs(ours(soap, (16,), 20) - W).max() > 0.01


def test_soap_moves_by_at_most_its_rate_however_large_the_first_gradient():
    objective = Quadratic(shapes=((4, 4),))
    for G in 1e12 * np.random.default_rng(1).normal(size=(20, 16)):
        new, _ = mp.SOAP(0.01)._step(objective, Iterate(np.zeros(16), 0.0, G, {}), {})
        assert np.sqrt(np.mean(new.theta**2)) <= 0.01 * (1 + 1e-9)


def test_soap_on_a_fourier_network_ends_below_adam():
    soap, adam = (train(HEAT, NETWORK, kind(1e-2, 0.8, 50), 600) for kind in (mp.SOAP, mp.Adam))
    assert soap.history.loss[-1] < adam.history.loss[-1] / 2


def test_soap_leaves_periodic_frequencies_on_the_lattice():
    ring = mp.Problem("u_t = u_x", {"t": (0, 1), "x": (0, 1)}, "u(t=0) = sin(2*pi*x)", periodic="x")
    first, last = (train(ring, NETWORK, mp.SOAP(), steps).frequencies for steps in (0, 25))
    assert (first[:, 1] == last[:, 1]).all() and (first[:, 0] != last[:, 0]).all()


def test_a_chain_is_one_run_continued_by_another(tmp_path):
    chain = mp.Chain(mp.SOAP(), mp.LBFGS(), after=12)
    apart = train(HEAT, train(HEAT, NETWORK, mp.SOAP(), 12), mp.LBFGS(), 8)
    assert (train(HEAT, NETWORK, chain, 20).history.loss == apart.history.loss).all()
    train(HEAT, NETWORK, chain, 7).save(tmp_path / "part.npz")
    resumed = train(HEAT, mp.load(tmp_path / "part.npz"), chain, 13)
    assert resumed.history.loss == pytest.approx(apart.history.loss, rel=1e-9)


def test_windows_hand_over_the_value_and_the_velocity(tmp_path):
    spring = mp.Problem("u'' = -u", {"t": (0, 6)}, ["u(0) = 0", "u'(0) = 1"], exact="sin(t)")
    network = mp.FourierNet(12, mp.Gaussian(0.3), frozen=True)
    u = mp.train(spring, network, mp.GaussNewton(), 3, windows=3, progress=False)
    assert u.error() < 1e-6 and u.history.error[-1] == u.error() and "window 3 of 3" in u.message
    u.save(tmp_path / "u.npz")
    assert mp.load(tmp_path / "u.npz").diff("t")(t=5) == pytest.approx(np.cos(5), abs=1e-5)


def test_ctrl_c_between_windows_keeps_those_that_are_done(monkeypatch):
    build, calls = mp.Objective.__init__, []

    def build_twice(*given):
        calls.append(given)
        if len(calls) > 2:
            raise KeyboardInterrupt
        return build(*given)

    monkeypatch.setattr(mp.Objective, "__init__", build_twice)
    u = train(HEAT, NETWORK, mp.Adam(1e-3), 2, windows=4)
    assert u.status == "interrupted" and "window 2 of 4" in u.message
    assert np.isfinite(u(t=0.4, x=0.5)) and np.isnan(u(t=0.6, x=0.5))


def test_a_failed_window_ends_the_march():
    with pytest.warns(mp.ConvergenceWarning, match="window 1 of 4"):
        u = train(HEAT, NETWORK, mp.GD(1e3), 50, windows=4)
    assert np.isnan(u(t=0.9, x=0.5)) and not u.converged
