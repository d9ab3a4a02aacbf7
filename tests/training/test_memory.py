"""A request that is too large is refused before it allocates, and before any training."""

import tracemalloc

import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup, compare
from minipinn.operators import CNO, FNO, DeepOKAN, DeepONet, fit
from minipinn.training.loss import FourierLoss

HEAT = mp.catalog.get("heat-single")
WIDE, NARROW = mp.FourierNet(50_000, mp.Gaussian(1)), mp.FourierNet(5, mp.Gaussian(1))
ADAM, MANY = mp.Adam(1e-3), 10**9
SAMPLES = np.random.default_rng(0).normal(size=(4, 32))

REQUESTS = {
    "Gauss-Newton": lambda s: mp.train(HEAT, WIDE, mp.GaussNewton(), 1, points=100_000),
    "SS-BFGS": lambda s: mp.train(HEAT, WIDE, mp.SSBFGS(), 1),
    "L-BFGS": lambda s: mp.train(HEAT, WIDE, mp.LBFGS(10**5), 1),
    "a later optimiser": lambda s: mp.train(HEAT, WIDE, mp.Chain(ADAM, mp.SSBroyden(), 99), 100),
    "record": lambda s: mp.train(HEAT, NARROW, ADAM, MANY, record=MANY),
    "a listed record": lambda s: mp.train(HEAT, NARROW, ADAM, MANY, record=range(MANY)),
    "windows": lambda s: mp.train(HEAT, NARROW, ADAM, 1, windows=MANY),
    "seeds": lambda s: compare(HEAT, {"a": Setup(NARROW, ADAM, 1)}, MANY),
    "frames": lambda s: s.animate(MANY),
    "listed frames": lambda s: s.animate(t=range(MANY)),
    "curves": lambda s: s.plot(t=np.broadcast_to(0.1, MANY)),
    "a grid": lambda s: s.to_xarray(t=10**8, x=10**8),
    "a listed grid": lambda s: s.to_xarray(t=range(MANY)),
    "FNO": lambda s: fit(FNO(width=10**5), SAMPLES, SAMPLES, ADAM, 1),
    "CNO": lambda s: fit(CNO(width=10**5), SAMPLES, SAMPLES, ADAM, 1),
    "DeepONet": lambda s: fit(DeepONet([10**5] * 2), SAMPLES, SAMPLES, ADAM, 1),
    "DeepOKAN": lambda s: fit(DeepOKAN(latent=MANY), SAMPLES, SAMPLES, ADAM, 1),
}


@pytest.fixture(scope="module")
def solution():
    return mp.solve(HEAT)


@pytest.mark.parametrize("name", REQUESTS)
def test_a_large_request_is_refused_at_once(name, solution, monkeypatch):
    pytest.importorskip("xarray")
    monkeypatch.setattr(FourierLoss, "__call__", lambda *_: pytest.fail("training has begun"))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="MINIPINN_MEMORY_GB"):
            REQUESTS[name](solution)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50e6
