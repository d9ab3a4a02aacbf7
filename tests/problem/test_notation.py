"""What the notation means: formulas against NumPy, and shorthands against their long forms."""

import numpy as np
import pytest
import scipy.special
import sympy

import minipinn as mp
from minipinn.notation.functions import bind
from minipinn.notation.terms import Flux, Term, coordinate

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
    "heaviside(x - 0.5) + 2*heaviside(0) + 4*heaviside(-1)": lambda x: (x >= 0.5) + 2,
    "floor(7*x - 3) + floor(-2.5)": lambda x: np.floor(7 * x - 3) - 3,
    "mod(x - 0.5, 0.3) - mod(x, -0.4)": lambda x: np.mod(x - 0.5, 0.3) - np.mod(x, -0.4),
    "abs(grad(cos(3*x))) + div(x*grad(x^2))": lambda x: 3 * np.sin(3 * x) + 4 * x,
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


@pytest.mark.parametrize(
    "name",
    [
        "E",
        "I",
        "N",
        "S",
        "beta",
        "gamma",
        "lambda",
        "pi",
        "sin",
        "ν",
        "div",
        "grad",
        "mod",
        "floor",
        "heaviside",
        "rest",
    ],
)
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
        ("div(x*grad(u)) = 0", "diff(x*u_x, x) + x*u_yy = 0", XY),
        ("∇·(x*∇u) = ∇⋅∇(y*u)", "div(x*grad(u) - grad(y*u)) = 0", XY),
        ("u_t = div(u*grad(u))", "u_t = u_x^2 + u*u_xx", TX),
        ("abs(2*grad(u))^2 = 1", "4*u_x^2 + 4*u_y^2 = 1", XY),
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
        ("u = 3 on the rest", ["u = 3 on boundary"]),
        ("div(grad(u))(x=1) = 0", ["u_xx(x=1) = 0"]),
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


def test_a_parameter_may_be_a_vector():
    short = residuals("div(q) = 1", domain=XY, parameters={"q": "-x*grad(u)"})
    assert short == residuals("-diff(x*u_x, x) - x*u_yy = 1", domain=XY)


def test_a_derivative_across_a_jump_is_kept_in_divergence_form():
    problem = mp.Problem("div(k*grad(u)) = 1", XY, parameters={"k": "where(x < 0, 2, 3)"})
    (equation,), k = problem.equations.residuals, problem.scope.values["k"]
    u_x, u_xx, u_yy = (Term("u", ("x", "y"), orders) for orders in [(1, 0), (2, 0), (0, 2)])
    assert equation.divergence_form == Flux(k * u_x, 0) + k * u_yy - 1
    assert equation.formula == k * u_xx + k * u_yy - 1


@pytest.mark.parametrize(
    ("text", "each_side", "fluxes"),
    [
        ("u'' = diff(heaviside(x - 0.5), x)", "u'' = 0", 1),
        ("u'' = diff(abs(x - 0.5), x, 2)", "u'' = 0", 1),
        ("diff(sign(x - 0.5)*u, x, 2) = 0", "sign(x - 0.5)*u'' = 0", 2),
        ("diff(mod(x, 2)*u, x) = 0", "mod(x, 2)*u' + u = 0", 1),
        ("heaviside(x - 0.5)*u'' = floor(x)", "where(x - 0.5 >= 0, 1, 0)*u'' = floor(x)", 0),
        (
            "diff(where(x < 1, x, 1)*u, x) = 0",
            "where(x < 1, x, 1)*u' + where(x < 1, 1, 0)*u = 0",
            0,
        ),
    ],
)
def test_the_formula_holds_on_each_side_of_a_jump(text, each_side, fluxes):
    line = {"x": (0, 3)}
    assert residuals(text, domain=line) == residuals(each_side, domain=line)
    form = mp.Problem(text, line).equations.residuals[0].divergence_form
    assert form.count(Flux) == fluxes if fluxes else form is None


def test_the_strength_of_a_point_load_may_be_inferred():
    problem = mp.Problem("u'' = P*diff(heaviside(x), x)", {"x": (-1, 1)}, infer={"P": 1})
    assert problem.equations.residuals[0].divergence_form.has(coordinate("P"))


EDGE_POINTS = {
    "west": (-1, 0.2),
    "east": (1, 0.2),
    "south": (0.2, -1),
    "northwest": (-0.5, 1),
    "northeast": (0.5, 1),
    "hole": (0.1 * np.cos(1), 0.1 * np.sin(1)),
    "near the hole": (0.1 + 1e-10, 0),
}


@pytest.mark.parametrize(
    ("condition", "others", "expected"),
    [
        ("u = 0 on y = 1 and x < 0", [], "northwest"),
        ("u = 0 on boundary and x < 0 or y < 0", [], "west south northwest"),
        ("u = 0 on 100*(x^2 + y^2) = 1 and y >= 0", [], "hole"),
        ("u = 0 on rest", [], "west east south northwest northeast hole"),
        (
            "u = 0 on rest",
            ["u_n = 1 on y = 1 and x < 0", "u(x=1) = 2"],
            "west south northeast hole",
        ),
        ("u = 0 on rest", ["u(x=-1) = u(x=1)"], "south northwest northeast hole"),
        ("u = 0 on rest and y > 0", ["u = 1 on sqrt(x^2 + y^2) = 0.1", "u(y=1) = 1"], "west east"),
        ("u = 0 on rest and y < 0", ["v(y=-1) = 1", "u(0.2, -1) = 0", "u_n = 0 on rest"], "south"),
    ],
)
def test_where_a_condition_applies(condition, others, expected):
    x = np.array([*EDGE_POINTS.values()])
    for conditions in ([condition, *others], [*others, condition]):
        equations = mp.Problem(
            ["∇²u = v", "∇²v = 0"], XY, conditions, fields=["u", "v"], where="x^2 + y^2 >= 0.01"
        ).equations
        own = [r.covers(equations.region, x) for r in equations.residuals if r.text == condition]
        assert " ".join(np.array([*EDGE_POINTS])[np.any(own, axis=0)]) == expected


def test_an_initial_condition_leaves_the_rest_whole():
    equations = mp.Problem("u_t = u_xx", TX, ["u(t=0) = 1", "u = 0 on rest"]).equations
    assert [r.unless for r in equations.residuals] == [()] * 4


def test_rest_may_be_a_declared_name():
    short = residuals("u_t = u_xx", "u = 0 on rest = x", parameters={"rest": 0.5})
    assert short == residuals("u_t = u_xx", "u = 0 on 0.5 = x")


def test_bind_keeps_each_largest_known_part_once():
    x, u = sympy.symbols("x u", real=True)
    kept = []

    def keep(part, value):
        kept.append(part)
        return lambda _: value

    function = bind(sympy.sin(sympy.exp(x) + 1) * u, {x: np.zeros(1)}, {sympy.Mul: np.add}, keep)
    assert kept == [sympy.sin(sympy.exp(x) + 1)]
    assert function({u: 3.0}) == 3 + np.sin(2)  # by the table given, in which a product is a sum
