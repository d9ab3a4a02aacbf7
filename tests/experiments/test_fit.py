"""Fitting neural operators. It needs the extra `jax`."""

import functools

import numpy as np
import pytest

import minipinn as mp
from minipinn import operators
from minipinn.operators import CNO, FNO, DeepOKAN, DeepONet
from minipinn.operators.spectrum import log_spectrum
from minipinn.training import backend

pytestmark = pytest.mark.jax
fit = functools.partial(operators.fit, progress=False)


def integrals(n, samples=250):
    """Random smooth functions on n points, and their exact integrals from 0."""
    x, k = np.arange(n) / n, np.pi * np.arange(1, 7)[:, None]
    c = np.random.default_rng(0).normal(size=(samples, 6)) / np.arange(1, 7)
    return c @ np.cos(k * x), c @ (np.sin(k * x) / k)


def field_error(operator, a, v):
    return operators.errors(operator(a), v)["field"]


def test_an_fno_learns_to_integrate_and_does_so_on_a_finer_grid():
    a, v = integrals(64)
    operator = fit(FNO(), a[:200], v[:200], mp.Adam(1e-3), 100)
    assert field_error(operator, a[200:], v[200:]) < 0.03
    assert field_error(operator, *(u[200:] for u in integrals(256))) < 0.06
    with pytest.raises(ValueError, match="only finer"):
        operator(a[:, ::2])


@pytest.mark.parametrize(
    "model", [DeepONet(), DeepONet(activation="tanh", causal=True), DeepOKAN(), CNO()], ids=repr
)
def test_every_model_learns_between_two_grids_and_is_saved(model, tmp_path):
    a, v = integrals(32)[0], integrals(16)[1]
    operator = fit(model, a[:200], v[:200], mp.SOAP(3e-3, 0.8, 40), 25)
    assert field_error(operator, a[200:], v[200:]) < 0.15
    operator.save(tmp_path / "operator.npz")
    again = mp.load(tmp_path / "operator.npz")
    assert (again(a) == operator(a)).all() and again(a[0]) == pytest.approx(operator(a)[0])
    assert repr(again) == repr(operator) and len(again.history.plot()) == 1


@pytest.mark.parametrize("model", [DeepONet([4]), DeepOKAN([3]), FNO(3, 4), CNO(width=2)], ids=repr)
def test_the_loss_in_two_dimensions_against_numpy_and_finite_differences(model):
    from minipinn.operators.loss import OperatorLoss

    rng, grids = np.random.default_rng(0), ((4, 5), (8, 10))
    a, v = (rng.normal(size=(3, *grid)) for grid in grids)
    model = model._for_grids(*grids)
    arrays = model._initial(*grids, rng)
    theta = np.concatenate([array.ravel() for array in arrays.values()])
    with backend.precision("jax", "float64"):
        loss = OperatorLoss(model, arrays, a, v, np.arange(3), 0.5)
        h = 1e-7 * rng.normal(size=len(theta))
        now, change = loss(theta), loss(theta + h).loss - loss(theta - h).loss
    guess, B = model._apply(np, arrays, a, grids[1]), log_spectrum(np, v)
    field = np.sqrt(np.mean((guess - v) ** 2, axis=(1, 2))).mean() / np.ptp(v)
    spectrum = np.sqrt(np.mean((log_spectrum(np, guess) - B) ** 2, axis=1)).mean() / np.ptp(B)
    assert now.loss == pytest.approx(field + 0.5 * spectrum)
    assert 2 * np.asarray(now.gradient) @ h == pytest.approx(change, rel=1e-4)


def test_the_spectral_loss_restores_energy_that_the_input_does_not_place():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 32))
    v = a.mean(axis=1, keepdims=True) * 6 + 0.3 * rng.normal(size=a.shape)
    plain, bsp = (
        fit(FNO(), a[:150], v[:150], mp.Adam(1e-2), 20, loss=k, spectral_weight=1)
        for k in ("l2", "bsp")
    )
    before, after = (operators.errors(run(a[150:]), v[150:])["Barron"] for run in (plain, bsp))
    assert after < before / 1.5
    assert np.isnan(plain.history.cosine).all() and (abs(bsp.history.cosine) <= 1).all()
    assert len(bsp.history.plot()) == 2


def test_constant_data_gives_that_constant():
    operator = fit(FNO(), np.ones((5, 8)), np.full((5, 8), 0.1), mp.SOAP(), 3, loss="bsp")
    assert operator(np.ones(8)) == pytest.approx(0.1) and np.isfinite(operator.history.loss).all()


def test_ctrl_c_and_divergence_keep_the_best_model(tmp_path):
    class Interrupted(mp.Adam):
        def _step(self, objective, now, state):
            if state.get("done") == 10:
                raise KeyboardInterrupt
            return super()._step(objective, now, state)

    a, v = integrals(16, samples=50)  # three steps an epoch
    stopped, whole = fit(FNO(), a, v, Interrupted(1e-3), 9), fit(FNO(), a, v, mp.Adam(1e-3), 3)
    assert stopped.message.startswith("Interrupted after 3 of 9") and (stopped(a) == whole(a)).all()
    assert (stopped.status, whole.status) == ("interrupted", "completed")
    with pytest.warns(mp.ConvergenceWarning, match="smaller learning rate"):
        wild = fit(FNO(), a, v, mp.GD(1e12), 5)
    wild.save(tmp_path / "wild.npz")
    assert np.isfinite(wild(a)).all() and mp.load(tmp_path / "wild.npz").status == "diverged"


def test_the_best_epoch_is_kept_and_not_the_last():
    a, v = np.random.default_rng(0).normal(size=(2, 30, 8))  # noise can only be learnt by heart
    long = fit(DeepONet(), a, v, mp.Adam(1e-2), 40)
    best = int(long.history.validation.argmin()) + 1
    assert best < 40 and (fit(DeepONet(), a, v, mp.Adam(1e-2), best)(a) == long(a)).all()
