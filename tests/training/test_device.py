"""What a GPU relies on, as far as a CPU shows it: the compiled loop, and the backend's choice."""

import functools
import importlib
import signal
import warnings

import numpy as np
import pytest

import minipinn as mp
from minipinn.deep import MLP

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.jax
LOSS, TRAIN = map(
    importlib.import_module, ("minipinn.deep.jax_backend.loss", "minipinn.training.train")
)

T = np.linspace(0, 1, 9)
DECAY = mp.Problem(
    "u' = -k*u", {"t": (0, 1)}, "u(0) = 1", infer={"k": 1}, data={"t": T, "u": np.exp(-2 * T)}
)
WAVES = mp.FourierNet(4, mp.Gaussian(0.5), sigma_a=0.3)
train = functools.partial(mp.train, points=20, backend="jax", progress=False)
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@pytest.fixture
def calls(monkeypatch):
    """Runs of any length use the loop. This lists its calls, in which no data may move."""
    made, compile_loop = [], LOSS.compile_loop

    def guarded(*key):
        def loop(*arguments):
            made.append((compile_loop(*key), arguments))
            with jax.transfer_guard("disallow_explicit"):
                return jax.block_until_ready(made[-1][0](*arguments))

        return loop

    monkeypatch.setattr(TRAIN, "FEWEST_FOR_LOOP", 0)
    monkeypatch.setattr(LOSS, "compile_loop", guarded)
    return made


def steps_in(calls):
    return sum(int(arguments[1]) for _, arguments in calls)


def assert_same_without_the_loop(run, tolerance=1e-9):
    """A callback sees every step, so it keeps a run out of the loop."""
    fast, single = run(), run(callback=lambda *_: None)
    close = functools.partial(np.testing.assert_allclose, rtol=tolerance)
    close(fast.history.loss, single.history.loss)
    close(fast.history.error, single.history.error)
    for part in ("terms", "weights", "parameters"):
        for name, values in getattr(single.history, part).items():
            close(getattr(fast.history, part)[name], values)
    assert fast._snapshots.keys() == single._snapshots.keys()
    assert (
        fast._state.keys() == single._state.keys() and fast._state["done"] == single._state["done"]
    )
    assert (fast.status, fast.message) == (single.status, single.message)
    close(fast(T), single(T))
    return fast


@pytest.mark.parametrize(
    ("network", "optimizer", "options", "single_steps"),
    [
        (WAVES, mp.Adam(1e-2, 0.5, 30), {"record": [7, 60]}, 4),
        slow(WAVES, mp.GD(1e-3, 0.9, 7), {"resample": 25}, 7),
        slow(WAVES, mp.Chain(mp.Adam(1e-2), mp.GD(1e-4), after=50), {}, 3),
        slow(WAVES, mp.Adam("auto"), {}, 2),
        slow(MLP([4]), mp.Adam(1e-2), {"batch": 6, "causal": 1, "weighting": "grad-norm"}, 3),
        slow(MLP([4]), mp.SOAP(refresh=3), {}, 2),
        slow(MLP([4]), mp.Adam(1e-2), {"dtype": "float32"}, 2),
    ],
    ids=repr,
)
def test_the_loop_takes_the_same_steps(network, optimizer, options, single_steps, calls):
    run = functools.partial(train, DECAY, network, optimizer, 150, **options)
    assert_same_without_the_loop(run, 1e-4 if "dtype" in options else 1e-9)
    assert steps_in(calls) == 150 - single_steps


@pytest.mark.slow
def test_it_continues_a_saved_run_and_measures_its_error(calls, tmp_path):
    problem, adam = DECAY.replace(exact="exp(-2*t)"), mp.Adam(1e-2, 0.5, 30)
    whole = train(problem, WAVES, adam, 300, resample=40)
    train(problem, WAVES, adam, 130, resample=40).save(tmp_path / "u.npz")
    rest = train(problem, mp.load(tmp_path / "u.npz"), adam, 170, resample=40)
    np.testing.assert_allclose(rest.history.loss, whole.history.loss, rtol=1e-9)
    assert whole.history.error_step.tolist() == [*range(0, 301, 6)] and steps_in(calls) > 400
    assert len({loop for loop, _ in calls}) == 1


@pytest.mark.slow
def test_divergence_in_the_loop_ends_at_the_same_step(calls):
    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        u = assert_same_without_the_loop(functools.partial(train, DECAY, WAVES, mp.GD(0.04), 150))
    assert u.status == "diverged" and 3 < len(u.history.loss) < 100 and calls


def test_ctrl_c_in_the_loop_keeps_the_steps_before_it(calls, monkeypatch):
    guarded, adam = LOSS.compile_loop, mp.Adam(1e-2)

    def interrupted(*key):
        if steps_in(calls) > 10:
            signal.raise_signal(signal.SIGINT)
        return guarded(*key)

    monkeypatch.setattr(LOSS, "compile_loop", interrupted)
    u = train(DECAY, WAVES, adam, 1000)
    steps = 1 + steps_in(calls)
    assert u.status == "interrupted" and f"after {steps} of 1000" in u.message
    same = train(DECAY, WAVES, adam, steps, callback=lambda *_: None)
    np.testing.assert_allclose([*u.history.loss, *u(T)], [*same.history.loss, *same(T)], rtol=1e-9)


def test_a_subclass_keeps_its_own_step(calls):
    class Still(mp.Adam):
        def step(self, theta, gradient, state):
            return theta, state

    assert len(set(train(DECAY, WAVES, Still(1e-2), 20).history.loss)) == 1 and not calls


@pytest.mark.parametrize(
    ("network", "optimizer", "options"),
    [(WAVES, mp.Adam(1e-2), {}), slow(MLP([4]), mp.SOAP(refresh=3), {"batch": 6})],
    ids=repr,
)
def test_the_loop_lowers_for_cuda_with_no_call_to_the_host(network, optimizer, options, calls):
    train(DECAY, network, optimizer, 4, **options)
    loop, arguments = calls[0]
    with TRAIN.backends.precision("jax", "float64"):
        flat, tree = jax.tree.flatten(arguments)  # export can save only plain containers
        function = jax.jit(lambda *leaves: loop(*jax.tree.unflatten(tree, leaves)))
        code = jax.export.export(function, platforms=["cuda"])(*flat).mlir_module()
    assert "stablehlo.while" in code and ("cusolver" in code) == isinstance(optimizer, mp.SOAP)
    assert not any(word in code for word in ("callback", "lapack", "infeed", "outfeed"))
