"""The JAX backend, against the C core and against finite differences. It needs the extra `jax`."""

import functools
import subprocess
import sys

import numpy as np
import pytest
from test_loss import PROBLEMS

import minipinn as mp
from minipinn.deep import KAN, MLP
from minipinn.deep.functions import sin_cos
from minipinn.training import backend
from minipinn.training.techniques import Techniques

jax = pytest.importorskip("jax")
pytestmark = pytest.mark.jax

HEAT = mp.Problem(
    "u_t = u_xx / 10",
    {"t": (0, 1), "x": (0, 1)},
    ["u(t=0) = sin(pi*x)", "u = 0 on boundary"],
    exact="exp(-pi^2*t/10) * sin(pi*x)",
)
WAVES = mp.FourierNet(7, mp.Gaussian(0.5), sigma_a=0.3)
train = functools.partial(mp.train, points=(12, 12), progress=False)


def same(first, second, tolerance=1e-8):
    domain = first.problem.equations.region
    x = np.random.default_rng(0).uniform(domain.low, domain.high, (20, domain.d)).T
    at = dict(zip(domain.names, x, strict=True))
    assert first.history.loss == pytest.approx(second.history.loss, rel=tolerance)
    assert first.parameters == pytest.approx(second.parameters, rel=tolerance)
    for name in first.problem.fields:
        assert first[name](**at) == pytest.approx(second[name](**at), abs=tolerance)


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_agrees_with_c_after_20_adam_steps(name):
    problem = PROBLEMS[name]
    points = 40 if len(name) % 2 else (7,) * len(problem.domain)
    run = functools.partial(train, problem, WAVES, mp.Adam(1e-3), 20, points=points)
    same(run(backend="jax"), run())


@pytest.mark.parametrize(
    "optimizer",  # a longer axis would give SOAP a null space, whose basis rounding decides
    [mp.GD("auto"), mp.SOAP(largest=2), mp.SSBroyden(), mp.GaussNewton()],
    ids=repr,
)
def test_every_optimiser_agrees_with_c(optimizer):
    run = functools.partial(train, HEAT, WAVES, optimizer, 4)
    same(run(backend="jax"), run(), 1e-5)


@pytest.mark.parametrize("points", [(12, 12), 100])
def test_chunks_change_nothing(points, monkeypatch):
    monkeypatch.setattr("minipinn.deep.jax_backend.waves.TABLE", 100)
    run = functools.partial(train, HEAT, WAVES, mp.Adam(1e-3), 3, points=points)
    same(run(backend="jax"), run())


def test_the_fast_sine_and_cosine_are_numpys():
    z = np.r_[np.linspace(-7, 7, 1001), np.geomspace(1, 1e6, 1000)]
    with backend.precision("jax", "float64"):
        miss = np.array(sin_cos(jax.numpy, jax.numpy.asarray(z))) - sin_cos(np, z)
    assert (abs(miss) < 5e-16 * (1 + abs(z))).all()


def test_parameters_stay_on_the_device_between_steps():
    kinds = []

    class Watched(mp.Adam):
        def _step(self, objective, now, state):
            kinds.append(
                {type(array) for array in (now.theta, now.gradient, *state.get("means", ()))}
            )
            return super()._step(objective, now, state)

    train(HEAT, WAVES, Watched(1e-3), 3, backend="jax")
    assert kinds[1] == kinds[2] == {type(jax.numpy.zeros(1))}


def test_float32_is_close_and_the_users_settings_are_untouched():
    single, double = (train(HEAT, MLP([8]), mp.Adam(1e-3), 5, dtype=t) for t in (np.float32, float))
    same(single, double, 1e-4)
    assert abs(single.history.loss / double.history.loss - 1).max() > 1e-10
    assert jax.numpy.zeros(1).dtype == np.float32


@pytest.mark.parametrize(
    "network",
    [
        MLP([4, 4], "adaptive-tanh", slope_recovery=0.1),
        MLP(
            [4],
            "siren",
            mp.FourierNet(3, mp.Informed(0.1)),
            omega=2,
            modified=True,
            factorised=True,
        ),
        KAN([2], "tanh-chebyshev", 3),
        KAN([2], "rbf", grid=4),
        KAN([2], "b-spline", 4, grid=3),
    ],
    ids=repr,
)
def test_a_deep_loss_against_numpy_and_finite_differences(network):
    with backend.precision("jax", "float64"):
        whole = mp.Objective(PROBLEMS["inferred"], network, points=30, weighting={})
        loss, theta = whole._loss, whole.theta
        now, v = loss(theta), np.random.default_rng(0).normal(size=len(theta))
        slope = (loss(theta + 1e-6 * v).loss - loss(theta - 1e-6 * v).loss) / 2e-6
        r, J = loss.linearise(theta)
    by_numpy = sum(np.mean(b.value(b.inputs(*loss.unpack(theta))) ** 2) for b in loss.blocks)
    penalty = 0.1 / np.e if getattr(network, "activation", "") == "adaptive-tanh" else 0
    assert now.loss == pytest.approx(by_numpy + penalty) == r @ r
    assert now.gradient @ v == pytest.approx(slope, rel=1e-6)
    assert 2 * J.T @ r == pytest.approx(now.gradient, abs=1e-9 * abs(now.gradient).max())


@pytest.mark.parametrize(
    ("optimizer", "steps", "error"),
    [
        (mp.SOAP(1e-2, 0.7, 50), 400, 1e-2),
        (mp.Chain(mp.Adam(1e-2), mp.LBFGS(), after=50), 400, 1e-2),
        (mp.SSBroyden(), 400, 1e-3),
        (mp.GaussNewton(), 60, 1e-3),
    ],
    ids=repr,
)
def test_a_deep_network_learns(optimizer, steps, error):
    assert train(HEAT, MLP([8, 8]), optimizer, steps).error() < error


@pytest.mark.parametrize("weighting", ["grad-norm", "ntk"])
def test_a_run_with_every_technique_continues_from_a_file(weighting, tmp_path):
    network = MLP([8, 8], features=WAVES, modified=True, factorised=True)
    options = {"weighting": weighting, "causal": True, "batch": 32, "points": 500}
    run = functools.partial(train, HEAT, optimizer=mp.Adam(1e-2), **options)
    whole = run(network, steps=300)
    run(network, steps=150, record=2).save(tmp_path / "half.npz")
    resumed = run(mp.load(tmp_path / "half.npz"), steps=150)
    same(whole, resumed)
    assert whole.error() < 0.15 and whole._run["weights"]["initial"] != 1
    assert list(resumed.diagnose().by_step) == [0, 150]
    assert (resumed.frequencies == whole.frequencies).all()


@pytest.mark.parametrize(("batch", "sizes"), [(20, [20, 5, 20]), ((20, 30), [20, 30, 20])])
def test_a_batch_has_its_own_size_for_conditions(batch, sizes):
    rows = Techniques(batch=batch).draw([("equation", 99), ("initial", 99), ("data", 99)], 0)
    assert [len(set(each)) for each in rows] == sizes


def test_each_step_gets_a_new_batch():
    still = train(HEAT, MLP([4]), mp.GD(1e-30), 20, points=500, batch=10).history.loss
    assert len(set(still)) == 21


def test_the_kernel_traces_are_those_of_the_tangent_kernel():
    start = train(HEAT, MLP([4]), mp.Adam(1e-3), 0, points=(6, 6), weighting={})
    with backend.precision("jax", "float64"):
        whole = mp.Objective(HEAT, start)
        traces = whole._loss.kernel_traces(whole.theta)
    assert sum(traces.values()) == pytest.approx(np.trace(mp.theory.tangent_kernel(start).matrix))


def test_a_saved_network_opens_without_jax(tmp_path):
    u = train(HEAT, KAN([3], "rbf"), mp.Adam(1e-2), 3, windows=2)
    u.save(tmp_path / "u.npz")
    code = "import sys; sys.modules['jax'] = None; import minipinn as mp\n"
    code += "print(float(mp.load(sys.argv[1]).diff('x')(t=0.7, x=0.2)))"
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "u.npz"])
    assert float(printed) == pytest.approx(u.diff("x")(t=0.7, x=0.2), rel=1e-12)


def test_a_deep_result_is_a_guess_for_solve():
    rough = train(HEAT, MLP([4]), mp.Adam(1e-2), 3)
    assert mp.solve(HEAT, guess=rough, progress=False).error() < 1e-9


def test_other_points_and_a_continued_run_trace_nothing_again(monkeypatch, tmp_path):
    first = train(HEAT, MLP([3]), mp.GaussNewton(), 1, points=50)
    first.save(tmp_path / "u.npz")
    monkeypatch.setattr("minipinn.deep.jax_backend.program.Program._residuals", None)
    loaded = mp.load(tmp_path / "u.npz")
    train(loaded.problem, loaded, mp.GaussNewton(), 1, points=50)
    other = train(HEAT, MLP([3]), mp.GaussNewton(), 1, points=50, seed=1)
    assert other.history.loss[0] != first.history.loss[0]


def test_problems_that_differ_in_a_number_share_no_code():
    def loss(equation):
        problem = mp.Problem(equation, {"x": (0, 1)})
        return train(problem, MLP([2]), mp.GD(1), 0, points=(5,)).history.loss[0]

    assert len({loss(f"{a}*u' + {b}*u^2 = x") for a, b in ((2, 2), (3, 2), (2, 3))}) == 3


def test_a_formula_trains_as_the_built_in_activation_does():
    unused_branch = "where(z < 50, tanh(z), sqrt(z - 50) + 1)"  # NaN where it is not taken
    run = functools.partial(train, HEAT, optimizer=mp.Adam(1e-2), steps=5)
    same(run(MLP([8], unused_branch)), run(MLP([8])))


def test_relu_warns_and_is_never_called_converged(tmp_path):
    line = mp.Problem("u'' = 0", {"x": (0, 1)}, ["u(0) = 0", "u(1) = 1"])
    with pytest.warns(UserWarning, match="'relu'.*second derivative is zero") as caught:
        u = train(line, MLP([8], "relu"), mp.GaussNewton(), 15, points=(20,))
    assert caught[0].filename == __file__
    assert u.history.loss[-1] < 1e-20 and abs(u(x=0.5) - 0.5) > 1e-3 and not u.converged
    u.save(tmp_path / "u.npz")
    assert mp.load(tmp_path / "u.npz")(x=0.3) == u(x=0.3)


def test_a_period_in_time_is_learnt(tmp_path):
    problem = mp.Problem("u = sin(2*pi*t/1.1)", {"t": (0, 4)})
    u = train(problem, MLP([4], time_period=1), mp.GaussNewton(), 40, points=(60,))
    u.save(tmp_path / "u.npz")
    t = np.linspace(20, 21, 7)  # far beyond the training points
    assert mp.load(tmp_path / "u.npz")(t=t) == pytest.approx(np.sin(2 * np.pi * t / 1.1), abs=1e-2)


def test_rough_splines_are_refused_or_warned_about():
    with pytest.raises(ValueError, match=r"too rough.*degree=4"):
        train(HEAT, KAN([2], "b-spline", 1), mp.Adam(1e-3), 0)
    with pytest.warns(UserWarning, match="jump at every knot"):
        train(HEAT, KAN([2], "b-spline", 2), mp.Adam(1e-3), 0)
