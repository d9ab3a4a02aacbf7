"""s["formula"] and s.residuals, against exact solutions and finite differences."""

import pickle

import numpy as np
import pytest

import minipinn as mp

X = np.linspace(0, 1, 5)


@pytest.fixture(scope="module")
def heat():
    conditions = ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]
    domain, parameters = {"t": (0, 1), "x": (0, 1)}, {"k": 0.1, "mode": "sin(pi*x)"}
    problem = mp.Problem("u_t = k*u_xx", domain, conditions, parameters=parameters)
    return mp.solve(problem, progress=False)


def untrained(problem):
    network = mp.FourierNet(9, mp.Gaussian(0.5), sigma_a=1)
    points = (5,) * len(problem.domain)
    return mp.train(problem, network, mp.Adam(0.1), 2, points=points, progress=False)


def test_formulas_match_the_exact_solution(heat, tmp_path):
    heat.save(tmp_path / "heat.npz")
    fade, sin, cos = np.exp(-0.1 * np.pi**2 * 0.3), np.sin(np.pi * X), np.cos(np.pi * X)
    expected = {
        "k*u_x": 0.1 * np.pi * fade * cos,
        "u^2 + t": (fade * sin) ** 2 + 0.3,
        "abs(grad(u))": np.pi * fade * np.abs(cos),
        "u - u(t=0)": (fade - 1) * sin,
        "u_n(x=1)": -np.pi * fade + 0 * X,
        "mode": sin,
        "2": 2 + 0 * X,
    }
    for s in (heat, mp.load(tmp_path / "heat.npz")):
        for text, values in expected.items():
            assert s[text](t=0.3, x=X) == pytest.approx(values, abs=1e-7), text
        assert np.abs(s.residuals[0](0.3, X)).max() < 1e-7
    assert pickle.loads(pickle.dumps(heat["k*u_x"]))(0.3, 0.1) == heat["k*u_x"](0.3, 0.1)


@pytest.mark.parametrize("text", ["x*sin(u)*u_t", "t*u_t(t=0) + u(x=1)", "where(x < 2, u^2, 0)"])
def test_derivatives_match_finite_differences(heat, text):
    f, h = heat[text], 1e-5
    assert f.diff("x")(0.3, X) == pytest.approx((f(0.3, X + h) - f(0.3, X - h)) / (2 * h), abs=1e-6)
    assert f.diff("t")(0.3, X) == pytest.approx((f(0.3 + h, X) - f(0.3 - h, X)) / (2 * h), abs=1e-6)


def test_residuals_are_those_of_the_loss_with_the_inferred_constant():
    problem = mp.Problem(["u' = c*v", "v' = u^2"], {"x": (0, 1)}, fields=["u", "v"], infer={"c": 2})
    s = untrained(problem)
    c, (first, second) = s.parameters["c"], s.residuals
    assert abs(c - 2) > 0.05 and s["c"](0.5) == c
    assert first(X) == pytest.approx(s.diff("x")(X) - c * s["v"](X))
    assert np.mean(first(X) ** 2 + second(X) ** 2) == pytest.approx(s.history.terms["equation"][-1])
    assert second.plot().get_ylabel() == "residual 2"


@pytest.mark.parametrize("k", ["where(x < 0.5, 1, 10)", "where(x <= 0.5, 1, 10)"])
def test_a_flux_is_continuous_even_on_the_interface(k):
    conditions, parameters = ["u(0) = 0", "u(1) = 1"], {"k": k}
    rod = mp.Problem("(k*u_x)_x = 0", {"x": (0, 1)}, conditions, parameters=parameters)
    s = mp.solve(rod, progress=False)
    assert s["k*u_x"](X) == pytest.approx(1 / 0.55)
    assert s["div(k*grad(u))"](X) == pytest.approx(0, abs=1e-6)


def test_a_picture_is_labelled_and_blank_outside_the_region(heat):
    assert heat["k*u_x"].diff("x", 2).plot(t=0).get_ylabel() == "(k*u_x)_xx"
    disc = mp.Problem("laplacian(u) = 1", {"x": (-1, 1), "y": (-1, 1)}, where="x^2 + y^2 < 1")
    blank = untrained(disc)["where(x < 0, 1, 2)"].plot().images[0].get_array().mask
    assert blank.mean() == pytest.approx(1 - np.pi / 4, abs=0.01)


def test_a_python_function_works_until_the_solution_is_saved(tmp_path):
    s = untrained(mp.Problem("u' = f", {"x": (0, 1)}, parameters={"f": lambda x: np.exp(x)}))
    assert s.residuals[0](X) == pytest.approx(s.diff("x")(X) - np.exp(X))
    s.save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz")["2*u"](X) == pytest.approx(2 * s(X))
    with pytest.raises(mp.ProblemError, match="was a Python function"):
        mp.load(tmp_path / "s.npz").residuals[0](X)


def test_mistakes_are_named(heat):
    for text, message in [
        ("2*v", "Unknown name 'v'"),
        ("grad(u)", "gives a vector"),
        ("u_n", "normal derivative"),
        ("u = 0", "Expected the end"),
        ("u(x=3)", "outside the domain"),
    ]:
        with pytest.raises(mp.ProblemError, match=message):
            heat[text](0.5, 0.5)
    for call in (lambda: heat["v"], lambda: heat[0], lambda: heat.diagnose("u_x")):
        with pytest.raises(KeyError, match="is not a field"):
            call()
