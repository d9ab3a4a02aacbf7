"""Unknown functions, standard errors, and fits with no equation."""

import numpy as np
import pytest
from scipy.integrate import quad

import minipinn as mp

X, LINE = np.linspace(0, 1, 100), {"x": (0, 1)}


def conductivity(x):
    return 1 + 0.5 * np.exp(-20 * (x - 0.4) ** 2)


CLEAN = np.array([quad(lambda s: (1 - s) / conductivity(s), 0, x, epsabs=1e-13)[0] for x in X])


def rod(noise, count=100, seed=0):
    u = CLEAN + noise * np.sqrt(np.mean(CLEAN**2)) * np.random.default_rng(seed).normal(size=100)
    data = {"x": X[:count], "u": u[:count]}
    return mp.Problem("-(k*u')' = 1", LINE, ["u(0) = 0", "u'(1) = 0"], infer={"k(x)": 1}, data=data)


def error(values, true):
    return np.linalg.norm(values - true) / np.linalg.norm(true)


def test_clean_data_give_the_function():
    u = mp.solve(rod(0), progress=False)
    assert u.converged and error(u["k"](X), conductivity(X)) < 1e-7
    assert u["k(0.4)"]() == pytest.approx(1.5) and u["k_x"](0.4) == pytest.approx(0, abs=1e-6)


def test_noisy_data_give_a_smooth_function_inside_its_band(tmp_path):
    u = mp.solve(rod(0.01), progress=False)
    k, band = u["k"](X), u.uncertainty["k"](X)
    assert u.converged and error(k, conductivity(X)) < 0.05 and not u.parameters
    assert (np.abs(k - conductivity(X)) < 2 * band).mean() > 0.9
    assert band[30] < 0.1 < band[-1] and "near x=1" in u.message  # no flux passes that end
    assert u.plot().figure.axes[1].get_legend().get_texts()[0].get_text() == "95% band"
    u.save(tmp_path / "u.npz")
    again = mp.load(tmp_path / "u.npz")
    assert (again["k"](X) == k).all() and (again.uncertainty["k"](X) == band).all()
    assert "k(x)" in again.problem._repr_latex_()


def test_a_function_that_the_data_cannot_see():
    with pytest.warns(mp.ConvergenceWarning, match="does not fix k"):
        u = mp.solve(rod(0.01, count=8), progress=False)
    assert u.uncertainty["k"](0.9) > 5 * u.uncertainty["k"](0.03)


def test_a_source_in_time_beside_a_constant():
    t, x = np.random.default_rng(0).random((2, 150))
    problem = mp.Problem(
        "u_t = D*u_xx + q(t)*sin(pi*x)",
        {"t": (0, 1), "x": (0, 1)},
        ["u(t=0) = sin(2*pi*x)", "u = 0 on boundary", "q(0) = 1"],
        infer={"D": 0.3, "q(t)": 0},
        data={
            "t": t,
            "x": x,
            "u": t * np.sin(np.pi * x) + np.exp(-0.4 * np.pi**2 * t) * np.sin(2 * np.pi * x),
        },
    )
    u = mp.solve(problem, progress=False)
    assert u.converged and u.parameters == {"D": pytest.approx(0.1)}
    assert u["q"](t=X) == pytest.approx(1 + 0.1 * np.pi**2 * X, rel=1e-6)


def test_a_periodic_function():
    x = 2 * np.pi * X[:-1]
    problem = mp.Problem(
        "u'' - u = f",
        {"x": (0, "2*pi")},
        periodic="x",
        infer={"f(x)": 0},
        data={"x": x, "u": np.sin(2 * x)},
    )
    u = mp.solve(problem, progress=False)
    assert u["f'"](x) == pytest.approx(-10 * np.cos(2 * x), abs=1e-6)


def test_training_finds_the_function_and_continues():
    net = mp.FourierNet(30, mp.Gaussian(1.5), frozen=True)
    u = mp.train(rod(0), net, mp.GaussNewton(), 30, progress=False)
    assert error(u["k"](X[:90]), conductivity(X[:90])) < 0.01
    again = mp.train(rod(0), u, mp.GaussNewton(), 0, progress=False)
    assert again["k"](0.3) == u["k"](0.3) and u.uncertainty["k"](0.3) == np.inf


def test_standard_errors_are_those_of_the_fitted_formula():
    """For u = exp(−a·t) the sandwich estimator can be written out."""
    y = np.exp(-2 * X) + 0.02 * np.random.default_rng(1).normal(size=100)
    problem = mp.Problem(
        "u' = -a*u", {"t": (0, 1)}, "u(0) = 1", infer={"a": 1}, data={"t": X, "u": y}
    )
    u = mp.solve(problem, progress=False)
    slope, miss = X * u(X), u(X) - y
    leverage = slope**2 / (slope @ slope)
    expected = np.linalg.norm(slope * miss / (1 - leverage)) / (slope @ slope)
    assert u.uncertainty == {"a": pytest.approx(expected, rel=1e-3)}
    assert f"± {expected:.2g}" in u.message and "±" in u.plot().figure.get_suptitle()


def test_a_plain_fit():
    problem = mp.Problem(None, LINE, data={"x": X, "u": np.sin(5 * X)}, exact="sin(5*x)")
    assert mp.solve(problem, progress=False).error() < 1e-4
    for init in (mp.Gaussian(1), mp.Informed()):
        u = mp.train(problem, mp.FourierNet(50, init), mp.Adam("auto"), 300, progress=False)
        assert u.error() < 0.03 and list(u.history.terms) == ["data"] and not u.converged
    with pytest.raises(mp.ProblemError, match="no equation needs `data`"):
        problem.replace(data=None)


@pytest.mark.parametrize(
    ("infer", "match"),
    [
        ({"k(x, u)": 1}, "different coordinates"),
        ({"k(x)": "u"}, "may use only x"),
        ({"k(x)": 1j}, "finite real number"),
        ({"k(x)": 1, "k": 1}, "declared twice"),
        ({"k(x)": 1, "q(x)": 1}, "no equation or condition uses"),
    ],
)
def test_bad_input(infer, match):
    with pytest.raises(mp.ProblemError, match=match):
        rod(0).replace(infer=infer)
