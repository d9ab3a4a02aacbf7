"""k(u) as a formula, a Python function, a table or an unknown; and the extremes of a field."""

import numpy as np
import pytest
from scipy.optimize import newton

import minipinn as mp

LINE, SQUARE = {"x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}
X, US = np.linspace(0, 1, 100), np.linspace(0, 1.5, 12)
U = newton(lambda u: u + u**3 / 3 - 2 * X, X, tol=1e-14)  # so that (1 + u²)·u′ = 2
ROD = mp.Problem(
    "(k(u)*u')' = 0", LINE, ["u(0) = 0", "k(u)*u' = 2 on x = 1"], parameters={"k": "1 + u^2"}
)


def solve(problem, **keywords):
    return mp.solve(problem.replace(**keywords), progress=False)


@pytest.mark.parametrize(
    "k",
    [
        "1 + u^2",
        lambda s: 1 + s**2,
        pytest.param(mp.Table(1 + US**2, u=US), marks=pytest.mark.slow),
    ],
)
def test_a_known_function(k, tmp_path):
    s = solve(ROD, parameters={"k": k})
    assert s["k(u/2)"](X) == pytest.approx(1 + U**2 / 4) and s.problem._repr_latex_()
    s.save(tmp_path / "s.npz")
    assert s.converged and mp.load(tmp_path / "s.npz")(X) == pytest.approx(U, abs=1e-9)


def test_a_kernel_in_python():
    equation, K = "u = exp(x) - x + integral(K(x, s)*u(s), s, 0, 1)", {"K": lambda x, s: x * s}
    assert solve(mp.Problem(equation, LINE, parameters=K, exact="exp(x)")).error() < 1e-12


@pytest.mark.slow
@pytest.mark.parametrize(
    ("k", "message"),
    [
        (mp.Table(1 + US[:9] ** 2, u=US[:9]), "known from 0 to 1.09.*Extend the table"),
        (lambda u: np.where(u < 0.5, 1, 2), "jumps at 0.5"),
    ],
)
def test_what_shows_only_after_the_fit(k, message):
    with pytest.warns(mp.ConvergenceWarning, match=message):
        solve(ROD, parameters={"k": k}, conditions=["u(0) = 0", "u(1) = 1.15"])


def test_an_unknown_function(tmp_path):
    noisy = U + 0.01 * np.sqrt(np.mean(U**2)) * np.random.default_rng(0).normal(size=100)
    solve(ROD, infer={"k(u)": 1}, data={"x": X, "u": noisy}).save(tmp_path / "s.npz")
    s = mp.load(tmp_path / "s.npz")
    miss, band = np.abs(s["k"](u=U) - 1 - U**2), s.uncertainty["k"](u=U)
    assert s.converged and (miss < np.minimum(3 * band, 0.05 * (1 + U**2))).all()
    assert s["k(u)"](X) == pytest.approx(s["k"](s(X))) == s["k"](x=X)
    assert s["k"].plot().get_xlabel() == "u" and len(s.plot().figure.axes) == 2
    with pytest.raises(mp.ProblemError, match="needs the range of u"):
        ROD.replace(infer={"k(u)": 1})


def test_an_unknown_function_needs_no_bracket_in_the_text():
    plain = {"equation": "(k*u')' = 0", "conditions": ["u(0) = 0", "k*u' = 2 on x = 1"]}
    s = solve(ROD, **plain, infer={"k(u)": 1}, data={"x": X, "u": U})
    assert s["k"](u=0.5) == pytest.approx(1.25, rel=1e-4)


def test_the_gradient_of_the_loss_by_an_unknown_function():
    problem = ROD.replace(infer={"k(u)": "1 + u"}, data={"x": X, "u": 3 * U - 2})
    loss = mp.Objective(problem, mp.FourierNet(4, mp.Gaussian(1), sigma_a=0.1), points=(9,))
    step = 1e-6 * np.random.default_rng(0).normal(size=len(loss.theta))
    ahead, behind = (loss.value_and_gradient(loss.theta + k * step)[0] for k in (1, -1))
    slope = loss.value_and_gradient(loss.theta)[1] @ step
    assert (ahead - behind) / 2 == pytest.approx(slope, rel=1e-5)


def test_extremes():
    s = solve(
        mp.Problem("laplacian(u) = 0", SQUARE, "u = 3*x + 4*y on boundary", where="x^2 + y^2 < 1")
    )
    assert (s.min(), s.max(), s["u(y=0.6)"].max()) == pytest.approx((-5, 5, 4.8), abs=1e-9)
    assert s["u*(2 - u)"].max() == pytest.approx(1, abs=1e-9)
    assert s["cos(40*x - 9)*cos(31*y) - (x - 9/40)^2 - y^2"].max() == pytest.approx(1, abs=1e-9)
    with pytest.raises(ValueError, match="no order"):
        s["i*u"].max()
