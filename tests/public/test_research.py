"""Objective, hard constraints, a weight for each line, and networks of one's own."""

import functools
import pickle

import numpy as np
import pytest
import scipy.optimize

import minipinn as mp
from minipinn.experiments import Setup, compare

START, ENDS = "u(t=0) = sin(pi*x)", "u = 0 on boundary"
LINE, STRIP = {"x": (0, 1)}, {"t": (0, 1), "x": (0, 1)}
HEAT = mp.Problem("u_t = 0.1*u_xx", STRIP, [START, ENDS], exact="exp(-0.1*pi^2*t)*sin(pi*x)")
BAR = mp.Problem("-u'' = pi^2*sin(pi*x)", LINE, ENDS, exact="sin(pi*x)")
WAVES, FROZEN = mp.FourierNet(12, mp.Gaussian(0.5)), mp.FourierNet(40, mp.Gaussian(0.5), True)
BACKENDS = [None, pytest.param("jax", marks=pytest.mark.jax)]
train = functools.partial(mp.train, points=100, progress=False)


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"weighting": {START: 100}, "transform": "x*(1 - x)*u", "seed": 3},
        pytest.param({"batch": 20, "weighting": "grad-norm"}, marks=pytest.mark.jax),
    ],
)
def test_a_loop_of_ones_own_on_an_objective_is_train(keywords):
    loss, values = mp.Objective(HEAT, WAVES, points=100, **keywords), []
    theta = loss.theta
    for _ in range(5):
        value, gradient = loss.value_and_gradient(theta)
        values.append(value)
        last, theta = theta, theta - 1e-4 * gradient
    s = train(HEAT, WAVES, mp.GD(1e-4), 4, **keywords)
    np.testing.assert_allclose(values, s.history.loss, rtol=1e-12)
    assert loss.solution(last)(0.3, 0.4) == pytest.approx(s(0.3, 0.4), rel=1e-12)


def test_scipy_infers_a_constant_from_the_residuals(tmp_path):
    t = np.linspace(0, 1, 9)
    data = {"t": t, "u": np.exp(-1.5 * t)}
    decay = mp.Problem("u' = -k*u", {"t": (0, 1)}, "u(0) = 1", infer={"k": 1}, data=data)
    loss = mp.Objective(decay, mp.FourierNet(6, mp.Gaussian(0.3), True), points=30)
    assert list(loss.residuals(loss.theta)) == ["u' = -k*u", "u(0) = 1", "data"]
    found = scipy.optimize.least_squares(
        lambda theta: np.concatenate([*loss.residuals(theta).values()]), loss.theta
    )
    loss.solution(found.x).save(tmp_path / "s.npz")
    s = mp.load(tmp_path / "s.npz")
    assert s.parameters["k"] == pytest.approx(1.5, rel=1e-4)
    assert mp.train(decay, s, mp.Adam(1e-9), 1, progress=False).residual < 1e-3


@pytest.mark.jax
@pytest.mark.parametrize("network", [WAVES, mp.deep.MLP([5])])
def test_jax_differentiates_the_residuals(network):
    import jax

    loss = mp.Objective(HEAT, network, points=(6, 7), backend="jax", weighting={ENDS: 0})

    def mean_squares(theta):
        r = loss.residuals(theta)
        return (r["u_t = 0.1*u_xx"] ** 2).mean() + (r[START] ** 2).mean()

    value, gradient = loss.value_and_gradient(loss.theta)
    assert mean_squares(loss.theta) == pytest.approx(value, rel=1e-12)
    in_float32 = jax.jit(jax.grad(mean_squares))(loss.theta)
    np.testing.assert_allclose(in_float32, gradient, atol=1e-4 * np.abs(gradient).max())


def test_an_objective_refuses_what_it_cannot_use():
    with pytest.raises(TypeError, match="no keyword 'windows'"):
        mp.Objective(HEAT, WAVES, windows=2)
    loss = mp.Objective(HEAT, WAVES, points=20)
    with pytest.raises(ValueError, match=r"shape \(48,\)"):
        loss.residuals(np.zeros(3))
    with pytest.raises(ValueError, match="not finite"):
        loss.solution(np.nan * loss.theta)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_line_has_its_own_weight(backend, tmp_path):
    rod = HEAT.replace(conditions=[START, "u(x=0) = 1", "u(x=1) = 2"])
    weighting = {"u(x=1)=2": 100, "boundary": 3}
    s = train(rod, WAVES, mp.Adam(1e-3), 2, weighting=weighting, backend=backend)
    s.save(tmp_path / "s.npz")
    history = train(rod, mp.load(tmp_path / "s.npz"), mp.Adam(1e-3), 2, backend=backend).history
    expected = {"equation": 1, "initial": 1, "boundary": 3, "u(x=1) = 2": 100}
    assert {k: list(v) for k, v in history.weights.items()} == {
        k: [v] * 5 for k, v in expected.items()
    }
    assert history.terms["u(x=1) = 2"][0] == pytest.approx(4, rel=0.02)
    assert history.loss == pytest.approx(sum(w * history.terms[k] for k, w in expected.items()))
    with pytest.raises(ValueError, match=r"Did you mean 'u\(x=1\) = 2'"):
        train(rod, WAVES, mp.Adam(1e-3), 2, weighting={"u(x=1) = 2.": 1})


def test_a_weight_follows_its_schedule_also_in_a_continued_run(tmp_path):
    pytest.importorskip("jax")
    weighting = {"boundary": {300: 100, 100: 1}, "initial": 7}
    whole = train(HEAT, WAVES, mp.Adam(1e-4), 410, weighting=weighting)
    weights = whole.history.weights
    assert weights["boundary"][[0, 150, 250, 350, 410]] == pytest.approx([1, 1, 10, 100, 100])
    assert set(weights["initial"]) == {7}
    assert whole.history.loss == pytest.approx(
        sum(w * whole.history.terms[k] for k, w in weights.items())
    )

    train(HEAT, WAVES, mp.Adam(1e-4), 250, weighting=weighting).save(tmp_path / "s.npz")
    rest = train(HEAT, mp.load(tmp_path / "s.npz"), mp.Adam(1e-4), 160, weighting=weighting)
    assert rest.history.weights["boundary"] == pytest.approx(weights["boundary"])
    assert rest.history.loss == pytest.approx(whole.history.loss)


@pytest.mark.parametrize(
    ("schedule", "optimizer", "message"),
    [
        ({}, mp.Adam(1e-3), "empty schedule"),
        ({-1: 2}, mp.Adam(1e-3), "A step in the schedule of 'boundary'"),
        ({0: 0, 10: 1}, mp.Adam(1e-3), "'boundary' at step 0"),
        ({0: 1, 10: 2}, mp.LBFGS(), "compares the loss between steps"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, optimizer, message):
    with pytest.raises(ValueError, match=message):
        train(HEAT, WAVES, optimizer, 1, weighting={"boundary": schedule})


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_transform_holds_exactly_and_is_kept(backend, tmp_path):
    hard = "sin(pi*x)*(1 + t*u)"
    s = train(HEAT, FROZEN, mp.GaussNewton(), 3, transform=hard, backend=backend, record=2)
    assert list(s.history.terms) == ["equation"] and s.error() < 1e-4
    s.save(tmp_path / "s.npz")
    for again in (mp.load(tmp_path / "s.npz"), pickle.loads(pickle.dumps(s))):
        assert again(0, 0.3) == pytest.approx(np.sin(0.3 * np.pi), rel=1e-15)
        assert again.diff("x")(0.5, 0.2) == pytest.approx(s.diff("x")(0.5, 0.2), rel=1e-12)
        assert train(HEAT, again, mp.Adam(1e-12), 1).error() < 1e-4
    with pytest.raises(ValueError, match="cannot continue with another"):
        train(HEAT, s, mp.Adam(1e-3), 1, transform="u")


DISC = {"domain": {"x": (-1, 1), "y": (-1, 1)}, "where": "x^2 + y^2 < 1"}


@pytest.mark.parametrize(
    ("problem", "transform", "terms"),
    [
        (mp.Problem("-laplacian(u) = 4", conditions=ENDS, exact="1 - x^2 - y^2", **DISC),
         "(1 - x^2 - y^2)*u", ["equation"]),
        (BAR, "x*u", ["equation", "boundary"]),
        (BAR.replace(conditions=["u(0) = 0", "1e-20*u'(0.5) = 0"]),
         "x*u", ["equation", "boundary"]),
        (mp.Problem("u'' = -u", LINE, ["u(0) = 1", "u'(0) = 0"], exact="cos(x)"),
         "1 + x^2*u", ["equation"]),
        (mp.Problem("u' = integral(u)", LINE, "u(0) = 1", exact="1 + 2*x"),
         "1 + x*u", ["equation"]),
        (mp.Problem("u' = 1j*u", LINE, "u(0) = 1", exact="exp(1j*x)"), "1 + x*u", ["equation"]),
        (mp.Problem(["u' = v", "v' = -u"], LINE, ["u(0) = 0", "v(0) = 1"], fields=["u", "v"],
                    exact={"u": "sin(x)"}), {"v": "1 + x*v"}, ["equation", "boundary"]),
        (mp.Problem("u' = -u", LINE, "u(0) = 1", exact="exp(-x)"), "exp(x*u)", ["equation"]),
    ],
)  # fmt: skip
def test_transforms_of_many_kinds(problem, transform, terms):
    s = train(problem, FROZEN, mp.GaussNewton(), 8, transform=transform)
    assert list(s.history.terms) == terms and s.error() < 1e-4


def test_a_transform_in_windows_and_with_resampling():
    options = {"transform": "x*(1 - x)*u", "windows": 2, "resample": 2}
    s = train(HEAT, FROZEN, mp.GaussNewton(), 3, **options)
    assert s(0.8, 1) == 0 and s.error() < 1e-3


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ("1 + x*(1 - x)*u", "contradicts the condition 'u = 0 on boundary'.* 1 at x=0"),
        ("x*(1 - x)", "nothing to train"),
        ("u - u(0)", "places such as"),
        ("min(x, 1 - x)*u", "not smooth enough"),
        ({"w": "u"}, "no field 'w'"),
    ],
)
def test_a_bad_transform(transform, message):
    with pytest.raises(mp.ProblemError, match=message):
        train(BAR, WAVES, mp.Adam(1e-3), 1, transform=transform)


def test_a_transform_must_keep_a_period():
    ring = mp.Problem("u_t + u_x = 0", STRIP, "u(t=0) = sin(2*pi*x)", periodic="x")
    assert train(ring, WAVES, mp.Adam(1e-3), 1, transform="sin(2*pi*x) + t*u")(0, 0.25) == 1
    with pytest.raises(mp.ProblemError, match="does not repeat"):
        train(ring, WAVES, mp.Adam(1e-3), 1, transform="sin(2*pi*x) + t*x*u")


def first_layers(key, inputs, outputs):
    import jax

    first, second = jax.random.split(key)
    hidden = {"W": 2 * jax.random.normal(first, (inputs + 1, 8))}
    return hidden, 0.1 * jax.random.normal(second, (8, outputs))


def two_layers(parameters, x, activation="tanh"):
    import jax

    hidden, last = parameters
    return getattr(jax.nn, activation)(x @ hidden["W"][1:] + hidden["W"][0]) @ last


OWN = mp.deep.Network(first_layers, two_layers)


@pytest.mark.jax
def test_a_network_of_ones_own_learns_and_is_saved(tmp_path):
    s = train(BAR, OWN, mp.GaussNewton(), 30, transform="x*(1 - x)*u")
    assert s.error() < 1e-5
    s.save(tmp_path / "s.npz")
    again = mp.load(tmp_path / "s.npz", network=OWN)
    assert again.diff("x")(0.25) == pytest.approx(np.pi / np.sqrt(2), rel=1e-4)
    with pytest.raises(ValueError, match=r"^This file holds .* network=deep\.Network"):
        mp.load(tmp_path / "s.npz")


@pytest.mark.jax
@pytest.mark.slow
def test_a_network_of_ones_own_under_every_technique(tmp_path):
    options = {"batch": 30, "causal": 1, "weighting": "ntk", "resample": 20, "record": 2}
    s = train(HEAT, OWN, mp.SOAP(3e-2, 0.5, 100), 500, **options)
    assert s.error() < 0.1 and np.isfinite(s.diagnose().ring_errors).all()
    assert train(HEAT, pickle.loads(pickle.dumps(s)), mp.LBFGS(), 50).error() < s.error()
    assert mp.theory.stable_rate(s) > 0
    setups = {"own": Setup(OWN, mp.Adam("auto"), 3, points=50, dtype="float32")}
    first, second = (compare(HEAT, setups, 1, folder=tmp_path, progress=False) for _ in range(2))
    assert first.rows == second.rows  # the seconds too, so the run was kept


@pytest.mark.jax
@pytest.mark.slow
def test_an_equinox_model_learns():
    import jax

    eqx = pytest.importorskip("equinox")

    def parts(key, inputs, outputs):
        model = eqx.nn.MLP(inputs, outputs, 8, 2, jax.numpy.tanh, key=key)
        return eqx.partition(model, eqx.is_array)

    static = parts(jax.random.key(0), 1, 1)[1]
    network = mp.deep.Network(lambda *a: parts(*a)[0], lambda p, x: eqx.combine(p, static)(x))
    assert train(BAR, network, mp.GaussNewton(), 60).error() < 1e-4


@pytest.mark.jax
@pytest.mark.parametrize(
    ("problem", "apply", "message"),
    [
        (BAR, lambda p, x: two_layers(p, x)[0], r"shape \(1,\).* gave \(\)"),
        (BAR, functools.partial(two_layers, activation="relu"), "none of order 2"),
        (mp.Problem("u' + u = sin(2*pi*x)", LINE, periodic="x"), two_layers, "does not repeat"),
    ],
)
def test_a_bad_network_is_refused(problem, apply, message):
    with pytest.raises(ValueError, match=message):
        train(problem, mp.deep.Network(first_layers, apply), mp.Adam(1e-3), 1)
