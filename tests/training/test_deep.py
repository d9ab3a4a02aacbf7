"""Deep networks on NumPy alone: their formulas, their derivatives and their refusals."""

import sys

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval
from scipy.interpolate import BSpline

import minipinn as mp
from minipinn.deep import KAN, MLP, activations, causal, functions
from minipinn.kernels import Operators, Points
from minipinn.training import techniques

PROBLEM = mp.Problem("u_t = u_xx", {"t": (0, 2), "x": (1, 4)})
RING = mp.Problem("u_t = u_xx", {"t": (0, 2), "x": (1, 4)}, periodic="x")
FEATURES = mp.FourierNet(4, mp.Gaussian(0.3))
NETWORKS = [
    MLP([5, 4]),
    MLP([5, 4], "siren", omega=3),
    MLP([5, 4], "adaptive-tanh"),
    MLP([5, 4], "z*erf(z) + log(1 + exp(z))"),
    MLP([5], time_period=0.7),
    MLP([5, 5], features=FEATURES, modified=True, factorised=True),
    KAN([3], "chebyshev", 3),
    KAN([3, 2], "tanh-chebyshev", 3),
    KAN([3], "rbf"),
    KAN([3], "b-spline", 6, harmonics=[1, 2]),
]
X = np.random.default_rng(0).uniform((0, 1), (2, 4), (20, 2))
XI = (X - (1, 2.5)) / (1, 1.5)


def start(network, problem=PROBLEM):
    """The network with every parameter disturbed, so that none is 0 or 1."""
    model, rng = network._start(problem, (10, 10), 0), np.random.default_rng(1)
    for name in model.arrays.keys() - {"w"}:
        model.arrays[name] += rng.uniform(0.01, 0.1, model.arrays[name].shape)
    return model


def at(model, x, orders=(0, 0)):
    return model.apply(0, Operators.derivatives(orders), Points(x))[0]


@pytest.mark.filterwarnings("ignore:harmonics=")
@pytest.mark.parametrize("problem", [PROBLEM, RING], ids=["box", "periodic"])
@pytest.mark.parametrize("network", NETWORKS, ids=repr)
def test_each_derivative_is_the_slope_of_the_one_before(network, problem):
    model, orders = start(network, problem), np.zeros(2, int)
    for axis in (1, 0, 1, 1):
        h = 1e-6 * np.eye(2)[axis]
        slope = (at(model, X + h, tuple(orders)) - at(model, X - h, tuple(orders))) / 2e-6
        orders[axis] += 1
        assert at(model, X, tuple(orders)) == pytest.approx(slope, abs=1e-6 * abs(slope).max())


@pytest.mark.parametrize("network", NETWORKS, ids=repr)
def test_a_periodic_coordinate_repeats_exactly(network):
    model = start(network, RING)
    assert at(model, X + np.array([0, 3])) == pytest.approx(at(model, X), abs=1e-12)
    assert at(model, X + np.array([0, 1])) != pytest.approx(at(model, X), abs=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "siren", "sine", "adaptive-tanh"])
def test_the_perceptron_by_hand(activation):
    model = start(MLP([5, 4], activation))
    p, f = model.arrays, np.sin if activation in ("siren", "sine") else np.tanh
    first, second = p.get("slopes", (30 if f is np.sin else 1, 1))
    h = f(second * (f(first * (XI @ p["W0"] + p["b0"])) @ p["W1"] + p["b1"]))
    assert at(model, X) == pytest.approx((h @ p["W2"] + p["b2"])[:, 0])


@pytest.mark.parametrize(
    ("activation", "f"), [("ReLU", lambda z: z.clip(0)), ("z*tanh(z)", lambda z: z * np.tanh(z))]
)
def test_a_formula_by_hand(activation, f):
    model = start(MLP([5], activation))
    p = model.arrays
    assert at(model, X) == pytest.approx((f(XI @ p["W0"] + p["b0"]) @ p["W1"] + p["b1"])[:, 0])


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("heaviside(z - 0.3)", 1),
        ("relu", 2),
        ("abs(z)", 2),
        ("where(z > 0, z, exp(z) - 1)", 3),
        ("max(z, 0)^3", 4),
        ("sin(30*z)", None),
        ("exp(-z^2)", None),
        ("z/(1 + exp(-z))", None),
        ("z^2", None),
    ],
)
def test_the_first_derivative_that_an_activation_lacks(text, missing):
    assert activations.missing_order(text, 4) == missing


@pytest.mark.parametrize("features", [None, mp.FourierNet(4, mp.Gaussian(3))])
def test_a_period_in_time_follows_its_parameter(features):
    model = start(MLP([5], features=features, time_period=0.7))
    period = np.array([0.7 / model.arrays["speed"][0], 0])
    assert at(model, X + period) == pytest.approx(at(model, X), abs=1e-12)
    assert at(model, X + np.array([0.7, 0])) != pytest.approx(at(model, X), abs=1e-4)


def test_the_modified_perceptron_by_hand():
    model = start(MLP([5], features=FEATURES, modified=True, factorised=True))
    p = model.arrays
    waves = np.hstack([f(2 * np.pi * X @ p["w"].T) for f in (np.cos, np.sin)])
    U, V, h = (np.tanh(waves @ p[f"W{k}"] @ np.diag(p[f"g{k}"]) + p[f"b{k}"]) for k in "UV0")
    assert at(model, X) == pytest.approx(
        ((h * U + (1 - h) * V) @ p["W1"] * p["g1"] + p["b1"])[:, 0]
    )


def test_the_chebyshev_network_by_hand():
    model, h = start(KAN([3], degree=4)), XI
    for C in (model.arrays["C0"], model.arrays["C1"]):
        h = sum(chebval(np.tanh(column), edge).T for column, edge in zip(h.T, C, strict=True))
    assert at(model, X) == pytest.approx(h[:, 0])


def test_splines_are_scipys():
    z = np.linspace(-0.99, 0.99, 37)
    splines = BSpline(np.arange(-3, 9) * 0.4 - 1, np.eye(8), 3)
    for k, ours in enumerate(functions.b_splines(np, z[:, None], 2, degree=3, intervals=5)):
        assert ours == pytest.approx(splines(z, k), abs=1e-12)


def test_causal_weights_by_hand():
    progress, squares = np.array([0, 0.01, 0.5, 1]), np.array([1.0, 3, 5, 7])
    weights = causal.causal_weights(np, progress, squares, 0.1)
    assert weights == pytest.approx(np.exp([0, 0, -0.2, -0.7]))


def test_adapted_weights_settle_where_all_terms_pull_equally():
    weights, norms = {"a": 1.0, "b": 1.0}, {"a": 30.0, "b": 2.0}
    for _ in range(200):
        weights = techniques.adapted(weights, norms)
    assert 30 * weights["a"] == pytest.approx(2 * weights["b"], rel=1e-3)


def train(network=NETWORKS[0], optimizer=None, problem=PROBLEM, **options):
    return mp.train(problem, network, optimizer or mp.Adam(1e-3), 1, progress=False, **options)


STEADY = mp.Problem("u'' = 1", {"x": (0, 1)}, "u = 0 on boundary")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP(32), r"list of whole numbers, such as \[32, 32\]"),
        (lambda: MLP(np.array(32)), "list of whole numbers"),
        (lambda: MLP([32, 0]), "Each of widths"),
        (lambda: MLP([8], "sirn"), "Did you mean 'siren'"),
        (lambda: MLP([8], "gelu"), "formula in z"),
        (lambda: MLP([8], np.tanh), "formula in z as text"),
        (lambda: MLP([8], "x*tanh(x)"), "formula in z.*Unknown name 'x'"),
        (lambda: MLP([8], "__import__('os').getcwd()"), "formula in z"),
        (lambda: MLP([8], "sqrt(z)"), "no value at z = -"),
        (lambda: MLP([8], "2"), "does not depend on z"),
        (lambda: MLP([8], time_period=0), "time_period"),
        (lambda: MLP([8], time_period=1)._start(STEADY, (5,), 0), "coordinate named t"),
        (lambda: MLP([8, 4], modified=True), "equal widths"),
        (lambda: MLP([8], features=mp.Gaussian(1)), "must be a FourierNet"),
        (lambda: KAN([8], "spline"), "b-spline"),
        (lambda: train(backend="c"), 'deep network. Use backend="jax"'),
        (lambda: train(FEATURES, backend="numpy", batch=8), 'batch=8. Use backend="jax"'),
        (lambda: train(optimizer=mp.SSBroyden(), batch=8), "Use Adam or SOAP"),
        (lambda: train(optimizer=mp.Chain(mp.Adam(1), mp.LBFGS(), 5), causal=True), "causal=True"),
        (lambda: train(weighting="gradnorm"), "Did you mean 'grad-norm'"),
        (lambda: train(dtype="float16"), "float32"),
        (lambda: train(problem=STEADY, causal=True), "coordinate named t"),
        (lambda: train(FEATURES, weighting={"boundry": 1}, problem=STEADY), "'boundary'"),
        (lambda: train(FEATURES, windows=2, record=2), "record"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP([8], omega=5), 'omega=5 has no effect .*"siren"'),
        (lambda: MLP([8], "siren", slope_recovery=1), "slope_recovery=1 has no effect"),
        (lambda: MLP([8], features=FEATURES, harmonics=[1, 2]), "without `features`"),
        (lambda: KAN([8], features=FEATURES, harmonics=[2]), "without `features`"),
        (lambda: KAN([8], grid=5), "grid=5 has no effect"),
        (lambda: KAN([8], "rbf", 3), "degree=3 has no effect"),
    ],
)
def test_a_setting_without_effect_warns_at_the_callers_line(call, message):
    with pytest.warns(UserWarning, match=message) as caught:
        call()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("error")
def test_harmonics_need_a_periodic_coordinate():
    network = MLP([8], "siren", omega=5, harmonics=[1, 2])
    start(network, RING)
    with pytest.warns(UserWarning, match="periodic coordinate"):
        start(network, PROBLEM)


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(ImportError, match=r"pip install .*\[jax\]"):
        train()
