"""What the notation means: formulas against NumPy, and shorthands against their long forms."""

import numpy as np
import pytest
import scipy.special

import minipinn as mp

TX, XY = {"t": (0, 1), "x": (0, 1)}, {"x": (-1, 1), "y": (-1, 1)}


def values(text, x, **keywords):
    """The formula `text` at the points x, read as an exact solution."""
    problem = mp.Problem("u = 0", {"x": (0, 1)}, exact=text, **keywords)
    return problem.equations.region.evaluate(problem.exact_formulas["u"], x[:, None])


def residuals(equation, conditions=(), domain=TX, **keywords):
    problem = mp.Problem(equation, domain, conditions, **keywords)
    return [(r.kind, r.formula.expand(), r.at) for r in problem.equations.residuals]


FORMULAS = {
    "1 - 2 - 3*x/4/5": lambda x: -1 - 0.15 * x,
    "-x^2 + 2^-x + 2^3^2": lambda x: -(x**2) + 2**-x + 512,
    "x**2 + 1e-3 + .5 + 2.E1": lambda x: x**2 + 20.501,
    "−2·π×x² + x³": lambda x: -2 * np.pi * x**2 + x**3,
    "e^x + ln(x) + log10(x) + sqrt(x)": lambda x: np.exp(x) + np.log(x) + np.log10(x) + x**0.5,
    "sech(x) + csch(x) + coth(x)": lambda x: 1 / np.cosh(x) + (1 + np.cosh(x)) / np.sinh(x),
    "sec(x) + csc(x) + cot(x)": lambda x: 1 / np.cos(x) + (1 + np.cos(x)) / np.sin(x),
    "asin(x) + arccosh(1 + x)": lambda x: np.arcsin(x) + np.arccosh(1 + x),
    "atan2(x, -1) + erf(x)": lambda x: np.arctan2(x, -1) + scipy.special.erf(x),
    "abs(x - 0.5) + sign(x - 0.5)": lambda x: np.abs(x - 0.5) + np.sign(x - 0.5),
    "abs(log(x)) + abs(sqrt(x) - 0.5)": lambda x: np.abs(np.log(x)) + np.abs(x**0.5 - 0.5),
    "min(x, 0.3) + max(x, 1 - x)": lambda x: np.minimum(x, 0.3) + np.maximum(x, 1 - x),
    "where(0.2 < x <= 0.6, x, 2)": lambda x: np.where((x > 0.2) & (x <= 0.6), x, 2),
    "where((x < 0.2) or x > 0.4 and x < 0.6, 1, 0)": lambda x: (x < 0.2) | (abs(x - 0.5) < 0.1),
    "where(x > 0.5, sqrt(x - 0.5), 0)": lambda x: np.sqrt(np.maximum(x - 0.5, 0)),
    "where(1 < 2, x, 5) + where(x < 0.5, 1, 1)": lambda x: x + 1,
    "diff(sin(3*x), x, 3)": lambda x: -27 * np.cos(3 * x),
    "diff(tanh(x) + cosh(x), x)": lambda x: 1 / np.cosh(x) ** 2 + np.sinh(x),
    "diff(besselj(0, x), x)": lambda x: -scipy.special.j1(x),
    "diff(abs(log(2*x)), x)": lambda x: np.sign(x - 0.5) / x,
    "diff(max(x^2, 0.25) + min(x, 0.5), x)": lambda x: np.where(x > 0.5, 2 * x, 1),
    "diff(where(x < 0.5, x, 1 - x), x)": lambda x: np.where(x < 0.5, 1, -1),
    "diff(abs(x - 0.5)^3, x)": lambda x: 3 * (x - 0.5) * np.abs(x - 0.5),
    "diff(abs(x - 0.5)^2, x, 2)": lambda x: 2 + 0 * x,
}


@pytest.mark.parametrize("text", FORMULAS)
def test_formulas(text):
    x = np.linspace(0.05, 0.95, 10)
    np.testing.assert_allclose(values(text, x), FORMULAS[text](x), rtol=1e-13)


@pytest.mark.parametrize("name", ["E", "I", "N", "S", "beta", "gamma", "lambda", "pi", "sin", "ν"])
def test_a_declared_name_wins(name):
    assert values(f"{name}*x", np.ones(1), parameters={name: 7}) == 7


def test_a_ratio_of_declared_names_is_no_derivative():
    assert values("dp/dx + d/dx", np.ones(1), parameters={"dp": 6, "dx": 2, "d": 8, "p": "x"}) == 7
    assert values("d*d^2p/dx^2", np.ones(1), parameters={"d": 8, "p": "x^2"}) == 16


def test_exact_may_be_a_list_in_the_order_of_the_fields():
    problem = mp.Problem(["u' = v", "v' = 0"], {"t": (0, 1)}, fields=["v", "u"], exact=[1, "t"])
    assert problem.exact == {"v": 1, "u": "t"}


def test_parameters_may_be_formulas_and_python_functions():
    x, parameters = np.linspace(0, 1, 5), {"k": 3, "f": np.sin, "g": "k*f"}
    np.testing.assert_allclose(
        values("g + g(1)", x, parameters=parameters), 3 * (np.sin(x) + np.sin(1))
    )
    np.testing.assert_allclose(values("diff(g, x)", x, parameters=parameters), 3 * np.cos(x))


def test_a_python_function_gets_the_coordinates_in_domain_order():
    problem = mp.Problem("u = 0", {"y": (0, 1), "x": (0, 1)}, exact=lambda y, x: y - 2 * x)
    assert (
        problem.equations.region.evaluate(problem.exact_formulas["u"], np.array([[1.0, 0.25]]))
        == 0.5
    )


def test_an_interval_may_be_a_formula():
    problem = mp.Problem("u = 0", {"x": ("-a", "L")}, parameters={"a": 3, "L": "2*pi"})
    assert problem.domain == {"x": (-3, 2 * np.pi)}


@pytest.mark.parametrize(
    ("short", "long", "domain"),
    [
        ("u'' + u' = 0", "u_xx + u_x = 0", {"x": (0, 1)}),
        ("u_xy = 0", "diff(diff(u, y), x) = 0", XY),
        ("u_yx = 0", "diff(u, x, y) = 0", XY),
        ("laplacian(u) = 0", "u_xx + u_yy = 0", XY),
        ("u_t = laplacian(u)", "u_t = u_xx", TX),
        ("diff(x*u*u_x, x) = 0", "u*u_x + x*u_x^2 + x*u*u_xx = 0", TX),
        ("diff(u, theta, 2) = u_t", "u_thetatheta = u_t", {"t": (0, 1), "theta": (0, 1)}),
        ("d^2u/dx^2 + x*du/dx*u = d³u/dx³", "u'' + x*u'*u = u'''", {"x": (0, 1)}),
        ("∂²u/∂x∂y + ∂^3u/∂x^2∂y = (∂u/∂y)²", "u_xy + u_xxy = u_y^2", XY),
        ("d/dx(x*du/dx)*t = d²/dt²(u)", "t*diff(x*u_x, x) = u_tt", TX),
        ("(x*u_x)_xt = (u)_t^2", "diff(x*u_x, x, t) = u_t^2", TX),
        ("∇²u*u = ∇^2(x*u) + ∇²∇²u", "u*u_xx = diff(x*u, x, 2) + u_xxxx", TX),
        ("u_t(t, x) == u(t, x)", "u_t = u", TX),
    ],
)
def test_equations_that_mean_the_same(short, long, domain):
    assert residuals(short, domain=domain) == residuals(long, domain=domain)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("u(t, 0) = 1", ["u(x=0) = 1"]),
        ("u(0, 1) = 1", ["u(x=1, t=0) = 1"]),
        ("u = t on x = 1", ["u(x=1) = t"]),
        ("du/dx = t at x = 1", ["u_x(x=1) = t"]),
        ("du/dx(t, 1) = t", ["u_x(x=1) = t"]),
        ("u = x at t = 0", ["u(t=0) = x"]),
        ("u = 3 on the boundary", ["u = 3 on boundary"]),
        ("u = 3 on boundary", ["u(x=0) = 3", "u(x=1) = 3"]),
        ("u_n = 2 on boundary", ["-u_x(x=0) = 2", "u_x(x=1) = 2"]),
        ("u(x=0) = u(x=1) = 5", ["u(x=0) = 5", "u(x=1) = 5"]),
        ("diff(u, x)(x=1) = 0", ["u_x(x=1) = 0"]),
    ],
)
def test_conditions_that_mean_the_same(short, long):
    assert residuals("u_t = u_xx", short) == residuals("u_t = u_xx", long)


def test_only_the_start_of_time_is_initial():
    read = residuals("u_tt = u_xx", ["u(t=0) = x", "u_t(t=0) = 0", "u(t=1) = 0", "u(x=0) = 0"])
    assert [kind for kind, *_ in read] == ["equation", "initial", "initial", "boundary", "boundary"]


def test_a_periodic_axis_has_no_boundary():
    read = residuals("laplacian(u) = 1", "u = 0 on boundary", XY, periodic="x")
    assert [at for *_, at in read[1:]] == [((1, -1),), ((1, 1),)]


def test_where_cuts_the_box():
    problem = mp.Problem("laplacian(u) = 1", XY, where=["x^2 + y^2 <= 1", "x > 0 or y > 0"])
    x = np.array([[0.5, -0.5], [0.6, 0.8], [0.9, 0.9], [-0.5, -0.5]])
    assert problem.equations.region.contains(x).tolist() == [True, True, False, False]
