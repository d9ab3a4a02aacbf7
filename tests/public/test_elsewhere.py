"""Probes at other points: delays, kernels, fields of fewer coordinates, and surface integrals."""

import numpy as np
import pytest

import minipinn as mp

LINE, TIME, SQUARE = {"x": (0, 1)}, {"t": (0, 3)}, {"x": (-1, 1), "y": (-1, 1)}
TX, HEAT = {"t": (0, 1)} | LINE, ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]
GREEN = "integral(min(x, s)*(1 - max(x, s))*u(s), s, 0, 1)"
JAX = pytest.param("jax", marks=[pytest.mark.jax, pytest.mark.slow])
PROBLEMS = {
    "pantograph": mp.Problem("u' = u/2 + exp(t/2)*u(t/2)/2", TIME, "u(0) = 1", exact="exp(t)"),
    "a look ahead": mp.Problem("u' = u(3 - t) + 2*t - (3 - t)^2", TIME, "u(0) = 0", exact="t^2"),
    "neutral": mp.Problem(
        "u' = where(t < 1, 1, -u'(t - 1))", TIME, "u(0) = 0", exact="1 - abs(1 - mod(t, 2))"
    ),
    "history in Python": mp.Problem(
        "u' = e*where(t < 1, f(t - 1), u(t - 1))",
        TIME,
        "u(0) = 1",
        parameters={"f": np.exp},
        exact="exp(t)",
    ),
    "kinked kernel": mp.Problem(f"u = sin(pi*x)*(1 - 1/pi^2) + {GREEN}", LINE, exact="sin(pi*x)"),
    "across patches": mp.Problem(
        "u = abs(x - 0.5) - x/8 + integral(x*s*u(s), s, 0, 1)", LINE, exact="abs(x - 0.5)"
    ),
    "convolution": mp.Problem(
        "u' = 1 + t^3/6 - integral(u(s)*u(t - s), s, 0, t)", TIME, "u(0) = 0", exact="t"
    ),
    "Abel": mp.Problem(
        "u = t + 4/3*t^1.5 - integral(2*u(t - q^2), q, 0, sqrt(t))", TIME, exact="t"
    ),
    "Leibniz": mp.Problem(
        "diff(integral(exp(t - s)*u(s), s, 0, t), t) = exp(t)*(1 + t)", TIME, exact="exp(t)"
    ),
    "limits in a condition": mp.Problem(
        "u'' = 2", LINE, ["u(0) = 0", "integral(u, x, 0.5, 0) = -1/24"], exact="x^2"
    ),
    "round a period": mp.Problem(
        "u_t = integral(cos(s)*u(t, x - s), s, -pi, pi)/pi + u(x - pi)",
        {"t": (0, 1), "x": (0, "2*pi")},
        "u(t=0) = sin(x) + cos(2*x)",
        periodic="x",
        exact="sin(x) + exp(t)*cos(2*x)",
    ),
    "thermostat": mp.Problem(
        "u_t = u_xx",
        TX,
        [
            "u(t=0) = exp(x)",
            "u(x=0) = exp(t)",
            "u(x=1) = where(t < 0.5, e^(1 + t), e^1.5*u(t - 0.5, 0))",
        ],
        exact="exp(x + t)",
    ),
    "Stefan": mp.Problem(
        ["u_t = u_xx/L^2 + x*L'/L*u_x", "L' = -u_x(x=1)/L"],
        TX,
        ["u(t=0) = exp(1 - x) - 1", "u(x=0) = exp(1 + t) - 1", "u(x=1) = 0", "L(0) = 1"],
        fields=["u", "L(t)"],
        exact=["exp((1 + t)*(1 - x)) - 1", "1 + t"],
    ),
    "tank": mp.Problem(
        ["u_t = u_xx", "L' = u_x(x=1)"],
        TX,
        ["u(t=0) = exp(x)", "u(x=0) = exp(t)", "u(x=1) = L", "L(0) = e"],
        fields=["u", "L(t)"],
        exact=["exp(x + t)", "exp(1 + t)"],
    ),
    "unknown source": mp.Problem(
        "u_t = u_xx + q",
        TX,
        ["u(t=0) = x^2", "u_n = 2*x on boundary", "integral(u) = 1/3 + sin(t)"],
        fields=["u", "q(t)"],
        exact=["x^2 + sin(t)", "cos(t) - 2"],
    ),
}


def solve(*arguments, **keywords):
    return mp.solve(mp.Problem(*arguments, **keywords), progress=False)


@pytest.mark.parametrize("name", PROBLEMS)
def test_it_is_solved_shown_and_saved(name, tmp_path):
    s = mp.solve(PROBLEMS[name], progress=False)
    assert s.converged and s.error() < min(1e-9, max(10 * s.estimate, 1e-12))
    assert s.problem._repr_latex_() and not s.problem.equations.is_local
    s.save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz").error() == s.error()


def test_a_delay_ends_a_window_at_each_kink():
    s = solve("u' = -where(t < 1, 1, u(t - 1))", {"t": (0, 4)}, "u(0) = 1")
    assert s._model.boxes[:, 1, 0].tolist() == [1, 2, 3, 4] and s(4) == pytest.approx(5 / 24)
    assert s["u(t - 1)"]([0.5, 1.5]) == pytest.approx([np.nan, 0.5], nan_ok=True)


def test_the_estimate_follows_errors_that_grow_through_the_past():
    equation = "u' = -3*where(t < 1, exp(1 - t), u(t - 1)) + (3*e - 1)*exp(-t)"
    s = solve(equation, {"t": (0, 36)}, "u(0) = 1", exact="exp(-t)")
    assert 1e-11 < s.error() < 10 * s.estimate < 1e4 * s.error()


@pytest.mark.slow
@pytest.mark.parametrize(
    "equation",
    [
        "u - integral(log(abs(x - s))*u(s), s, 0, 1) = 2 - x*log(x) - (1 - x)*log(1 - x)",
        "u + integral(exp(-((x - s)/w)^2)*u(s), s, 0, 1)/w = 1 + (erf(x/w) + erf((1 - x)/w))*c",
    ],
)
def test_steep_kernels(equation):
    s = solve(equation, LINE, parameters={"w": 1e-3, "c": "sqrt(pi)/2"}, exact="1")
    assert s.converged and s.error() < 1e-10


@pytest.mark.parametrize("backend", [None, JAX])
@pytest.mark.parametrize(
    ("name", "options"),
    [("convolution", {}), ("history in Python", {"windows": 2}), ("tank", {"points": (9, 9)})],
)
def test_it_trains(name, options, backend):
    net = mp.FourierNet(50, mp.Gaussian(0.25), frozen=True)
    options = {"points": (30,), "backend": backend, "progress": False} | options
    assert mp.train(PROBLEMS[name], net, mp.GaussNewton(), 12, **options).error() < 1e-3


@pytest.mark.parametrize(
    ("equation", "conditions", "right"),
    [
        (f"u = lam*{GREEN}", (), np.pi**2 * np.array([1, 4, 9])),
        ("u = lam*integral(x*s*u(s), s, 0, 1)", (), [3]),
        ("-u'' + 5*integral(u) = lam*u", "u_n = 0 on boundary", [5, np.pi**2]),
        ("-u'' + u(1 - x) = lam*u", "u = 0 on boundary", [np.pi**2 + 1, 4 * np.pi**2 - 1]),
    ],
)
def test_eigenvalues(equation, conditions, right):
    problem = mp.Problem(equation, LINE, conditions, infer={"lam": 0})
    modes = mp.eigen(problem, len(right), progress=False)
    assert [mode.parameters["lam"] for mode in modes] == pytest.approx(right, rel=1e-9)


@pytest.mark.parametrize(("key", "factor"), [("integral(u)", 2 / np.pi), ("u_x(x=0)", np.pi)])
def test_a_measured_formula(key, factor, tmp_path):
    t, noise = np.linspace(0, 1, 30), np.random.default_rng(0).normal(0, 0.003, 30)
    data = {"t": t, key: factor * (np.exp(-0.1 * np.pi**2 * t) + noise)}
    solve("u_t = k*u_xx", TX, HEAT, infer={"k": 0.3}, data=data).save(tmp_path / "s.npz")
    s = mp.load(tmp_path / "s.npz")
    assert abs(s.parameters["k"] - 0.1) < 3 * s.uncertainty["k"] < 0.002


def test_a_file_measures_a_named_formula(tmp_path):
    (tmp_path / "m.csv").write_text("t (s),mass (kg)\n0.5,0.5\n1,0.25\n")
    problem = mp.Problem(
        "u_t = -u", TX, parameters={"mass": "integral(u)"}, data=tmp_path / "m.csv"
    )
    assert problem.data["mass"].tolist() == [0.5, 0.25] and "x" not in problem.data


@pytest.mark.slow
def test_integrals_over_surfaces():
    s = solve("-laplacian(u) = 1", SQUARE, "u = (x - x^2)/2 on boundary", where="x^2 + y^2 < 1")
    assert s["u_n"].integral(on="boundary") == pytest.approx(-np.pi, rel=1e-10)
    assert s["1"].integral(on="boundary and x > 0.5") == pytest.approx(2 * np.pi / 3, rel=1e-10)
    assert s["x*n_x"].integral(on="x^2 + y^2 = 0.25") == pytest.approx(np.pi / 4, rel=1e-10)
    assert s["n_x"].integral(on="x = 0.6") == pytest.approx(1.6, rel=1e-10)
    with pytest.raises(mp.ProblemError, match="No point of the region"):
        s.integral(on="x^2 + y^2 = 9")
    with pytest.raises(mp.ProblemError, match="no meaning inside"):
        s["u_n"](0, 0)

    hook = "polygon((-1, -1), (0, -1), (0, 0), (1, 0), (0, 1), (-1, 1))"
    s = solve("-laplacian(u) = 1", SQUARE, ["u(x=-1) = -1/2", "u = -x^2/2 on rest"], where=hook)
    assert s["u_n"].integral(on="boundary") == pytest.approx(-2.5, rel=1e-10)
    assert s["1"].integral(on="rest") == pytest.approx(4 + np.sqrt(2), rel=1e-10)


def test_surfaces_in_time_and_on_a_sphere():
    s = solve("u_t = u_xx", TX, ["u(t=0) = exp(x)", "u = exp(x + t) on boundary"])
    assert s["2*u_n"].integral(on="boundary")(t=0.5) == pytest.approx(2 * np.e**0.5 * (np.e - 1))
    ball = {"r": (0, 1), "theta": (0, "pi")}
    s = solve("laplacian(u) = 6", ball, "u = 1 on boundary", coordinates="spherical")
    assert s["u_n"].integral(on="boundary") == pytest.approx(8 * np.pi)
    assert s["1"].integral(on="r*cos(theta) = 0.6") == pytest.approx(0.64 * np.pi)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        ("u' = -u(t - 1)", "At t=0.*at t=-1.*needs a history"),
        ("u' = where(t < 0.999, 1, u(t - 1))", "needs a history"),
        ("u' = u(2*t)", "outside the domain. Widen"),
        ("u = integral(u(s), s, 0, 4)", "outside the domain"),
        ("u' = u(t - u)", "state-dependent delay"),
        ("u' = u(1 - u)", r"write '\*'"),
        ("u = 1 + integral(u(s)/sqrt(t - s), s, 0, t)", "singular.*at t=.*Substitute"),
        ("u = 1 + integral(u(s)/(t - s), s, 0, 3)", "singular"),
        ("u = integral(u(s), s, 0, inf)", "infinite interval"),
        ("u = integral(u, u, 0, 1)", "another name"),
        ("u = s + integral(u(s), s, 0, 1)", "Unknown name 's'"),
    ],
)
def test_bad_input(equation, message):
    with pytest.raises(mp.ProblemError, match=message):
        mp.Problem(equation, TIME)


def test_a_field_of_time_cannot_follow_one_of_space():
    with pytest.raises(mp.ProblemError, match=r"More equations vary with x.*u\(x=0\)"):
        mp.Problem(["u_t = u_xx", "L' = u"], TX, fields=["u", "L(t)"])
