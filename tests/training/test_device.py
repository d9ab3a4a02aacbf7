"""What a GPU relies on, as far as a CPU shows it: the compiled loop, and the backend's choice."""

import functools
import importlib
import subprocess
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import minipinn as mp
from minipinn.cli import main
from minipinn.deep import MLP
from minipinn.training import backend
from minipinn.training.preparing import Options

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
            raise KeyboardInterrupt  # a real signal would be ignored in a background job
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
    with backend.precision("jax", "float64"):
        flat, tree = jax.tree.flatten(arguments)  # export can save only plain containers
        function = jax.jit(lambda *leaves: loop(*jax.tree.unflatten(tree, leaves)))
        code = jax.export.export(function, platforms=["cuda"])(*flat).mlir_module()
    assert "stablehlo.while" in code and ("cusolver" in code) == isinstance(optimizer, mp.SOAP)
    assert not any(word in code for word in ("callback", "lapack", "infeed", "outfeed"))


@pytest.fixture
def gpu(monkeypatch):
    """JAX reports a GPU, and goes on computing on the CPU."""
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(jax, "devices", lambda: [SimpleNamespace(device_kind="Card 9")])


@pytest.fixture
def all_is_large(monkeypatch):
    monkeypatch.setattr(backend, "LEAST_STEP", 0)
    monkeypatch.setattr(backend, "LEAST_RUN", 0)


@pytest.mark.parametrize(
    ("width", "steps", "keywords", "chosen"),
    [
        (20_000, 2000, {}, True),
        (20_000, 100, {}, False),  # too short to pay for compiling
        (2000, 10**6, {}, False),  # each step is too quick
        (2000, 2000, {"points": 10_000}, True),
        (2000, 2000, {"resample": 50}, True),
        (20_000, 2000, {"backend": "c"}, False),
        (20_000, 2000, {"optimizer": mp.LBFGS()}, True),
        (20_000, 2000, {"optimizer": mp.GaussNewton()}, False),
        (20_000, 2000, {"optimizer": mp.Chain(mp.Adam(1e-3), mp.SSBroyden(), 10)}, False),
    ],
)
def test_a_gpu_is_chosen_for_large_work(width, steps, keywords, chosen, gpu):
    keywords = {"points": (10_000,), "optimizer": mp.Adam(1e-3)} | keywords
    options = Options.read(DECAY, WAVES, **keywords)
    assert backend.worthwhile_gpu(options, width, steps) == ("Card 9" if chosen else None)


def test_train_says_that_it_chose_the_gpu(gpu, all_is_large, calls, capsys):
    u = train(DECAY, WAVES, mp.Adam(1e-2), 20, backend=None, progress=True)
    assert calls and "GPU (Card 9)" in u.message and "GPU (Card 9)" in capsys.readouterr().err
    on_cpu = train(DECAY, WAVES, mp.Adam(1e-2), 20, backend="numpy")
    np.testing.assert_allclose(u.history.loss, on_cpu.history.loss, rtol=1e-9)
    assert "GPU" not in on_cpu.message


def test_what_jax_cannot_do_stays_on_the_cpu(gpu, all_is_large):
    problem = mp.Problem("u' = besselj(0, u)", {"t": (0, 1)}, "u(0) = 1")
    u = train(problem, WAVES, mp.Adam(1e-2), 3, backend=None)
    assert "was not used: JAX cannot apply" in u.message and len(u.history.loss) == 4


@pytest.mark.parametrize("fault", ["no GPU", "no JAX", "no driver"])
def test_large_work_runs_without_a_gpu(fault, all_is_large, monkeypatch):
    def default_backend():
        if fault == "no driver":
            raise RuntimeError("Unable to initialize backend 'cuda'")
        return "cpu"

    monkeypatch.setattr(jax, "default_backend", default_backend)
    monkeypatch.setitem(sys.modules, "jax", None if fault == "no JAX" else jax)
    assert "GPU" not in train(DECAY, WAVES, mp.Adam(1e-2), 3, backend=None).message


def test_info_names_the_gpu(gpu, capsys):
    assert main(["info"]) == 0 and "device: Card 9" in capsys.readouterr().out.splitlines()


@pytest.mark.slow
def test_small_work_does_not_import_jax():
    code = "import sys, minipinn as mp\n"
    code += "net = mp.FourierNet(50, mp.Informed())\n"
    code += "mp.train(mp.catalog.get('burgers'), net, mp.Adam(1e-3), 5)\n"
    code += "print('jax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
