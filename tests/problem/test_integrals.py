"""Integrals in equations, in conditions and of results; and families of problems."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.problem.blocks.quadrature import rule
from minipinn.training import backend as backends

LINE, SQUARE = {"x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}
TX = {"t": (0, 1), "x": (0, 1)}
REACTION = mp.Problem(
    "u_t = u_xx/10 + u*(1 - integral(u))",
    TX,
    ["u(t=0) = 0.5 + 0.2*cos(pi*x)", "u_n = 0 on boundary"],
    exact="(1 + 0.4*cos(pi*x)*exp(-pi^2*t/10))/(1 + exp(-t))",
)
PROBLEMS = {
    "reaction": REACTION,
    "density": mp.Problem(
        "(x*u + u'/2)' = 0",
        {"x": (-6, 6)},
        ["x*u + u'/2 = 0 on boundary", "integral(u) = 1"],
        exact="exp(-x^2)/sqrt(pi)",
    ),
    "mean on a disc": mp.Problem(
        "laplacian(u) = 4",
        SQUARE,
        ["u_n = 2 on boundary", "integral(u) = 0"],
        where="x^2 + y^2 < 1",
        exact="x^2 + y^2 - 0.5",
    ),
    "Fredholm": mp.Problem("u' = integral(t*u)", {"t": (0, 1)}, "u(0) = 1", exact="1 + 0.75*t"),
    "Kirchhoff": mp.Problem(
        "-(1 + integral(u'^2))*u'' = (1 + pi^2/2)*pi^2*sin(pi*x)",
        LINE,
        "u = 0 on boundary",
        exact="sin(pi*x)",
    ),
    "across patches": mp.Problem(
        "(where(x < 0.5, 1, 2)*u')' = 0",
        LINE,
        ["u(0) = 0", "integral(u) = 7/16"],
        exact="where(x < 0.5, x, 0.25 + x/2)",
    ),
    "mass in time": mp.Problem(
        "u_t = u_xx",
        TX,
        ["u(t=0) = x^2", "u_x(x=0) = 0", "integral(u) = 1/3 + 2*t"],
        exact="x^2 + 2*t",
    ),
    "nested, and of known text": mp.Problem(
        "u = x/integral(x) + integral((u - integral(u))^2)", LINE, exact="2*x + 1/3"
    ),
    "complex": mp.Problem("u' = i*u", LINE, "integral(u) = 1", exact="i*exp(i*x)/(exp(i) - 1)"),
    "family": mp.Problem(
        "-k*u'' = integral(1)", LINE, "u(0) = u(1) = 0", vary={"k": (1, 2)}, exact="x*(1-x)/(2*k)"
    ),
    "family in time": mp.Problem(
        "u'' + w^2*u = 0",
        {"t": (0, 5)},
        ["u(0) = 1", "u'(0) = 0"],
        vary={"w": (1, 2)},
        exact="cos(w*t)",
    ),
    "family of conditions": mp.Problem(
        "laplacian(u) = 0", LINE, "u = a^2*x on boundary", vary={"a": (0, 1)}, exact="a^2*x"
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_is_solved_shown_and_saved(name, tmp_path):
    u = mp.solve(PROBLEMS[name], progress=False)
    assert u.converged and u.error() < 1e-9
    assert any(word in u.problem._repr_latex_() for word in ("int", "varied"))
    u.save(tmp_path / "u.npz")
    assert mp.load(tmp_path / "u.npz").error() == u.error()


@pytest.mark.slow
def test_a_family_on_a_disc():
    problem = mp.Problem(
        "-k*laplacian(u) = 1",
        SQUARE,
        "u = 0 on boundary",
        where="x^2 + y^2 < 1",
        vary={"k": (1, 2)},
        exact="(1 - x^2 - y^2)/(4*k)",
    )
    u = mp.solve(problem, progress=False)
    assert u.converged and u.error() < 1e-10
    assert u.integral()(k=1.5) == pytest.approx(np.pi / 12, rel=1e-10)


def test_a_parameter_moves_into_a_family_and_back():
    one = PROBLEMS["family"].replace(parameters={"k": 2})
    assert list(one.domain) == ["x"] and not one.vary
    assert repr(one.replace(vary={"k": (1, 2)})) == repr(PROBLEMS["family"])


@pytest.mark.parametrize(
    ("where", "volume"),
    [
        ("x^2 + y^2 < 1", np.pi),
        ("(x - 0.3)^2 + y^2 > 1e-4", 4 - np.pi * 1e-4),
        ("x < 0 or y < 0", 3),
        ("abs(x) + abs(y) < 0.8", 1.28),
        ("(x - 0.5)^2 + y^2 < 1 and (x + 0.5)^2 + y^2 < 1", 2 * np.pi / 3 - np.sqrt(3) / 2),
        ("y < 0.5*sin(7*x) + 0.2", 2.4),
        ("x^2 + y^2 + z^2 < 0.81", 4 / 3 * np.pi * 0.729),
    ],
)
def test_the_volumes_of_shapes(where, volume):
    domain = SQUARE | ({"z": (-1, 1)} if "z" in where else {})
    equations = mp.Problem("u = 1", domain, where=where).equations
    found = rule(equations.region, equations.edges, range(len(domain)), np.zeros((1, len(domain))))
    assert found.weights.sum() == pytest.approx(volume, rel=1e-11)


def test_integrals_of_a_result():
    u = mp.solve(REACTION, progress=False)
    assert u.integral() == pytest.approx(np.log((1 + np.e) / 2), rel=1e-11)
    mass, logistic = u["u"].integral("x"), 1 / (1 + np.exp(-0.5))
    assert mass(t=0.5) == mass(0.5) == pytest.approx(logistic, rel=1e-11)
    assert mass.diff("t")(0.5) == pytest.approx(logistic * (1 - logistic), rel=1e-9)
    assert u["where(x < 0.3, sin(200*x), 0)"].integral() == pytest.approx((1 - np.cos(60)) / 200)
    assert mass.plot().get_xlabel() == "t"
    with pytest.warns(UserWarning, match="known only to about"):
        u["x^-0.9"].integral()


def loss_of(backend):
    problem = mp.Problem(
        "u_t = (k*u_x)_x + a*u*integral(k*u^2*integral(u_x))",
        TX,
        ["u(t=0) = x", "integral(u) = 1", "k(0) = 1"],
        infer={"a": 0.5, "k(x)": "1 + x"},
    )
    net = mp.FourierNet(3, mp.Gaussian(1), sigma_a=0.5)
    whole = mp.Objective(problem, net, points=(4, 5), backend=backend, weighting={})
    return whole._loss, whole.theta


def test_the_derivatives_of_the_loss_against_finite_differences():
    loss, theta = loss_of(None)
    (r, J), step = loss.linearise(theta), 1e-6 * np.random.default_rng(0).normal(size=len(theta))
    change = (loss.linearise(theta + step)[0] - loss.linearise(theta - step)[0]) / 2
    assert J @ step == pytest.approx(change, rel=1e-6, abs=1e-12)
    assert loss(theta).gradient == pytest.approx(2 * r @ J, rel=1e-9, abs=1e-9)


@pytest.mark.slow
@pytest.mark.jax
def test_jax_agrees():
    with backends.precision("jax", "float64"):
        (ours, theta), (theirs, _) = loss_of(None), loss_of("jax")
        assert theirs(theta).gradient == pytest.approx(ours(theta).gradient, rel=1e-8, abs=1e-8)
        J, other = ours.linearise(theta)[1], theirs.linearise(theta)[1]
    assert other.T @ other == pytest.approx(J.T @ J, rel=1e-8, abs=1e-6)


@pytest.mark.parametrize("name", ["reaction", "family"])
def test_it_trains(name):
    net = mp.FourierNet(80, mp.Gaussian(0.5), frozen=True)
    u = mp.train(PROBLEMS[name], net, mp.GaussNewton(), 15, points=(15, 15), progress=False)
    assert u.error() < 1e-3


@pytest.mark.parametrize(
    ("keywords", "match"),
    [
        ({"conditions": "integral(u, 0, 1) = 1"}, r"integral\(where"),
        ({"conditions": "integral(u, q) = 1"}, "Unknown name 'q'"),
        ({"domain": {"t": (0, 1), "x": (0, np.inf)}}, "must be finite.*Cut it off"),
        ({"domain": {"t": (0, 1), "x": ("-inf", 0)}}, "must be finite.*Cut it off"),
        ({"vary": {"k": 1}}, "must be a pair"),
        ({"vary": {"x": (0, 1)}}, "declared twice"),
        ({"equation": "u = diff(integral(u), t)", "where": "x < 1 - t/2"}, "Leibniz"),
    ],
)
def test_bad_input(keywords, match):
    with pytest.raises(mp.ProblemError, match=match):
        REACTION.replace(**keywords)
