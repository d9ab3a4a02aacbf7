"""Nothing that was typed is lost or misread: narrow integrands, delta functions, and names."""

import numpy as np
import pytest

import minipinn as mp

LINE, TIME = {"x": (0, 1)}, {"t": (0, 1)}
SQUARE, TX = {"x": (0, 1), "y": (0, 1)}, {"t": (0, 1), "x": (0, 1)}
ENDS = ["u(0) = 0", "u(1) = 0"]
NAMED = {"H": "heaviside(x - 0.5)", "D": "diff(H, x)"}
KICK = "diff(heaviside(t - 0.5), t)"


def solve(*arguments, **keywords):
    return mp.solve(mp.Problem(*arguments, **keywords), progress=False)


def bump(s, width):
    return f"(exp(-(({s})/{width})^2)/({width}*sqrt(pi)))"


def sensor(G):
    return mp.Problem(
        "u'' = 0", LINE, ["u(0) = 0", "u(1) + integral(u*G) = 1"], parameters={"G": G}
    )


@pytest.mark.parametrize(
    "G",
    [
        bump("x - 0.37", 1e-3),
        bump("x - 0.37", 1e-6),
        "sech((x - 0.37)/1e-5)^2/2e-5",
        "exp(-abs(x - 0.37)/1e-5)/2e-5",
        "(tanh((x - 0.36999)/1e-6) - tanh((x - 0.37001)/1e-6))/4e-5",
        f"({bump('x - 0.17', 1e-4)} + {bump('x - 0.57', 1e-6)})/2",
        lambda x: np.exp(-(((x - 0.37) / 1e-5) ** 2)) / (1e-5 * np.sqrt(np.pi)),
    ],
)
def test_a_narrow_sensor_in_a_condition(G):
    s = mp.solve(sensor(G), progress=False)
    assert s.converged and s(1) == pytest.approx(1 / 1.37, rel=1e-8)
    assert s["u*G"].integral() == pytest.approx(0.37 / 1.37, rel=1e-8)


def test_a_narrow_sensor_in_training():
    net = mp.FourierNet(30, mp.Gaussian(0.5), frozen=True)
    s = mp.train(sensor(bump("x - 0.37", 1e-5)), net, mp.GaussNewton(), 10, progress=False)
    assert s(1) == pytest.approx(1 / 1.37, rel=1e-4)


@pytest.mark.parametrize(
    ("G", "right"),
    [
        (bump("x - 0.37", 1e-3), np.exp(-1)),
        (bump("x - 0.2 - t/2", 1e-5), np.exp(-1)),
        pytest.param(bump("t - 0.37", 1e-3), np.exp(-1), marks=pytest.mark.slow),
    ],
)
def test_a_narrow_sensor_in_an_equation(G, right):
    conditions = ["u(t=0) = 1", "u_n = 0 on boundary"]
    s = solve("u_t = 0.01*u_xx - integral(u*G)", TX, conditions, parameters={"G": G})
    assert s.converged and s(1, 0.5) == pytest.approx(right, rel=1e-7)


def test_narrow_integrands_of_a_result():
    s = solve("u = x + y", SQUARE, where="x^2 + y^2 < 1")
    spot = "exp(-((x - 0.3)^2 + (y - 0.4)^2)/1e-12)/(pi*1e-12)"
    assert s[f"u*{spot}"].integral() == pytest.approx(0.7, rel=1e-8)
    product = f"u*{bump('x - 0.3', 1e-4)}*{bump('y - 0.4', 1e-3)}"
    assert s[f"integral(integral({product}, x), y)"](0, 0) == pytest.approx(0.7, rel=1e-8)
    assert s[f"integral({bump('x - 0.6', 1e-6)})"](0, 0) == pytest.approx(0.8, rel=1e-8)
    with pytest.raises(mp.ProblemError, match="too narrow to integrate"):
        s[bump("x - y", 1e-6)].integral()
    with pytest.raises(mp.ProblemError, match="too narrow to integrate"):
        s[bump("x - 0.37", 1e-18)].integral()


def test_a_narrow_function_of_the_result():
    s = solve("u = x^2", LINE)
    assert s[f"u_x*{bump('u - 0.37', 1e-6)}"].integral() == pytest.approx(1, rel=1e-7)
    assert s["u_x*exp(-((x - 0.37)/1e-4)^2 + u - x^2)"].integral() == pytest.approx(
        0.74e-4 * np.sqrt(np.pi), rel=1e-7
    )
    assert s["abs(u - x^2)"].integral() < 1e-10  # loose bounds alone are no feature


def test_a_point_source_is_not_dropped():
    source = "diff(heaviside(x - 0.4), x)*diff(heaviside(y - 0.6), y)"
    with pytest.raises(mp.ProblemError, match="For a point source, write a narrow bump"):
        solve(f"-laplacian(u) = {source}", SQUARE, "u = x on boundary")


@pytest.mark.parametrize(
    ("equation", "conditions", "x", "right"),
    [
        ("-u'' = D", ENDS, 0.5, 0.25),
        ("-u'' = (1 + x + u)*D", ENDS, 0.5, 0.5),
        ("-u'' = diff((x - 0.5)*H, x, 2)", ENDS, 0.5, 0.25),
        ("-u'' = diff(abs(x - 0.5)/(x - 0.5), x)", ENDS, 0.5, 0.5),
        ("-u'' = diff(max(x, 0.5), x, 2)", ENDS, 0.5, 0.25),
        ("-u'' = diff(acos(cos(x - 0.5)), x, 2)", ENDS, 0.5, 0.5),
        ("-u'' = diff(asin(sin(pi*x)), x, 2)", ENDS, 0.5, -np.pi / 2),
        ("-u'' = diff(atan(tan(pi*x)), x) - pi", ENDS, 0.5, -np.pi / 4),
        ("diff(u - H, x, 2) = 0", ENDS, 0.25, -0.25),
        ("diff(u'' - H, x, 2) = 0", [*ENDS, "u''(0) = u''(1) = 0"], 0.25, 1 / 128),
        ("diff((1 + H)*u', x)/(2 - H) = 0", ["u(0) = 0", "u(1) = 3"], 0.5, 2),
        (["u' = v", "v' = u*D"], ["u(0) = 1", "v(0) = 1"], 1, 2.75),
    ],
)
def test_a_delta_is_solved(equation, conditions, x, right):
    fields = "u" if isinstance(equation, str) else ["u", "v"]
    s = solve(equation, LINE, conditions, parameters=NAMED, fields=fields)
    assert s.converged and s["u"](x) == pytest.approx(right, rel=1e-8)


@pytest.mark.parametrize(
    ("equation", "domain", "conditions", "cause"),
    [
        (
            "-laplacian(u) = D*diff(heaviside(y - 0.6), y)",
            SQUARE,
            "u = x on boundary",
            "multiplies d",
        ),
        (
            "laplacian(u) = diff(H*heaviside(y - 0.6), x, y)",
            SQUARE,
            "u = x on boundary",
            "point source",
        ),
        ("laplacian(u) = laplacian(heaviside(x - y))", SQUARE, "u = x on boundary", "dipole"),
        ("u'' = diff(D, x)", LINE, ENDS, "dipole"),
        ("u'' = diff(abs(x - 0.5), x, 3)", LINE, ENDS, "dipole"),
        ("u'' = D^2", LINE, ENDS, "function of one"),
        ("u'' = sin(D)", LINE, ENDS, "function of one"),
        ("u'' = H*D", LINE, ENDS, "no one meaning"),
        ("u'' = (1 + u')*D", LINE, ENDS, "no one meaning"),
        ("(1 + H)*u'' = D", LINE, ENDS, "no one meaning"),
        ("u' = u*D", LINE, "u(0) = 1", "no one meaning"),
        ("u*u' = D", LINE, "u(0) = 1", "no one meaning"),
        ("u = D", LINE, (), "no derivative of a field balances"),
        ("u_t = D", TX, "u(t=0) = 0", "no derivative of a field balances"),
        ("u'' = diff(heaviside(x - 1), x)", LINE, ["u(0) = 0", "u'(1) = 0"], "on the edge"),
        ("u' = diff(floor(3*x), x)", LINE, "u(0) = 0", "on the edge"),
        ("u_t = diff(integral(heaviside(x - t)), t)", TX, "u(t=0) = 0", "jump in its integrand"),
    ],
)
def test_a_delta_is_refused(equation, domain, conditions, cause):
    problem = mp.Problem(equation, domain, conditions, parameters=NAMED)
    with pytest.raises(mp.ProblemError, match=cause):
        mp.solve(problem, progress=False)


def test_a_line_of_load_may_end_on_the_edge():
    s = solve("-u'' = diff(heaviside(x - a), x)", LINE, ENDS, vary={"a": (0.3, 0.6)})
    assert s.converged and s(0.5, 0.5) == pytest.approx(0.25, rel=1e-8)
    s = solve("laplacian(u) = 4*diff(heaviside(x - y), x)", SQUARE, "u = abs(x - y) on boundary")
    assert s.converged and s(0.7, 0.4) == pytest.approx(0.3, rel=1e-6)


def test_impulses_in_time():
    s = solve(f"u'' + u = {KICK}", TIME, ["u(0) = 0", "u'(0) = 0"])
    assert s.converged and s(1) == pytest.approx(np.sin(0.5), rel=1e-8)
    with pytest.raises(mp.ProblemError, match="first instant"):
        solve("u' + u = diff(heaviside(t), t)", TIME, "u(0) = 0")


def test_a_load_on_a_periodic_axis():
    with pytest.raises(mp.ProblemError, match="not periodic"):
        solve("u - u'' = D", LINE, parameters=NAMED, periodic="x")
    s = solve("u - u'' = diff(H - x, x) + 1", LINE, parameters=NAMED, periodic="x")
    assert s.converged and s(0.5) == pytest.approx(0.5 / np.tanh(0.5), rel=1e-8)


@pytest.mark.parametrize(
    ("equation", "names"),
    [
        ("laplacian(u) = 0", ["r", "theta"]),
        ("∇²u = 0", ["ρ"]),
        ("div(q) = 0", ["rho", "z"]),
        ("∇·∇u = 0", ["θ", "φ"]),
    ],
)
def test_cartesian_operators_are_refused_on_curved_coordinates(equation, names):
    parameters = {"q": "grad(u)"} if "q" in equation else {}
    problem = mp.Problem(
        equation, dict.fromkeys(names, (1, 2)), "u = 1 on boundary", parameters=parameters
    )
    assert problem._repr_latex_()
    with pytest.raises(mp.ProblemError, match=r"is Cartesian.*u_thetatheta"):
        mp.solve(problem, progress=False)
    with pytest.raises(mp.ProblemError, match="is Cartesian"):
        mp.train(problem, mp.FourierNet(5, mp.Gaussian(1)), mp.GaussNewton(), 1, progress=False)


def test_other_uses_of_the_name_r():
    s = solve("u_rr + u_r/r = 0", {"r": (1, 2)}, ["u(1) = 0", "u(2) = 1"])
    assert s(1.5) == pytest.approx(np.log2(1.5))
    with pytest.raises(mp.ProblemError, match="is Cartesian"):
        s["laplacian(u)"]
    assert solve("laplacian(u) = -r", LINE, ENDS, parameters={"r": 8})(0.5) == pytest.approx(1)


@pytest.mark.parametrize(
    ("equation", "name", "conditions"),
    [
        ("u_time = u_xx", "time", ["u = 0 on boundary"]),
        ("u_Time = laplacian(u)", "Time", ["u(x=0) = u(x=1) = 0"]),
        ("u_tau = laplacian(u)", "tau", ["u = 0 on rest"]),
        ("u_TT = 4*laplacian(u)", "T", ["u_T(T=0) = 0", "u(x=0) = u(x=1) = 0"]),
        ("u_tau = -integral(u)", "tau", []),
    ],
)
def test_a_time_of_another_name_is_refused(equation, name, conditions):
    conditions = [f"u({name}=0) = sin(pi*x)", *conditions]
    with pytest.warns(UserWarning, match="Rename it to t"):
        problem = mp.Problem(equation, {name: (0, 1)} | LINE, conditions)
    with pytest.raises(mp.ProblemError, match="Rename it to t"):
        mp.solve(problem, progress=False)


def test_such_names_work_where_nothing_is_misread():
    conditions = ["u(time=0) = sin(pi*x)", "u(x=0) = u(x=1) = 0"]
    with pytest.warns(UserWarning, match="Rename it to t"):
        heat = solve("u_time = u_xx/pi^2", {"time": (0, 1)} | LINE, conditions)
    assert heat(1, 0.5) == pytest.approx(np.exp(-1))
    plate = solve(
        "laplacian(u) = 0", {"tau": (0, 1)} | LINE, ["u(tau=0) = x", "u = x + tau on rest"]
    )
    assert plate(0.5, 0.25) == pytest.approx(0.75)
