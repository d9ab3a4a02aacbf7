"""Point loads, point moments, and conditions with jump(…)."""

import math

import pytest

import minipinn as mp

LINE, TIME, SQUARE = {"x": (0, 1)}, {"t": (0, 2)}, {"x": (-1, 1), "y": (-1, 1)}
ENDS = ["u(0) = u(1) = 0"]
PINNED = [*ENDS, "u''(0) = u''(1) = 0"]
CLAMPED = ["u(0) = u'(0) = 0", "u'''(1) = 0"]
NAMED = {"H": "heaviside(x - 0.5)", "R": "max(x - 0.5, 0)", "EI": "where(x < 0.25, 2, 1)"}


def solve(*arguments, **keywords):
    s = mp.solve(mp.Problem(*arguments, **keywords), progress=False)
    assert s.converged and s.problem._repr_latex_()
    return s


@pytest.mark.parametrize(
    ("equation", "conditions", "exact"),
    [
        ("-u'' = delta(1 - 2*x)", ENDS, "x/4 - R/2"),
        ("u'''' = delta'(x - 0.5)", PINNED, "R^2/2 - x^3/6 + x/24"),
        ("u'''' = diff(delta(x - 0.5), x, 2)", PINNED, "R - x/2"),
        ("u'' = (1 + x)*delta'(x - 0.5)", ENDS, "1.5*H - R - x"),
        ("(1 + x)*u'' + u' = delta'(x - 0.5)", "u(0) = u'(0) = 0", "H/1.5"),
        (
            "(EI*u'')'' = delta'(x - 0.5)",
            [*CLAMPED, "u''(1) = 0"],
            "R^2/2 - x^2/4 - max(x - 0.25, 0)^2/4",
        ),
        ("u'''' = 0", [*CLAMPED, "u''(1) = 1", "u'' = 2*jump(u') on x = 0.5"], "x^2/2 + R/2"),
        ("u'' = 0", [*ENDS, "jump(u) = 1 on x = 0.5", "jump(u') = 2 on x = 0.5"], "H + 2*R - 2*x"),
        (
            "(u*u')' = 0",
            ["u(0) = 1", "u(1) = sqrt(10)", "jump(u^2) = 7*u*u' on 0.5 = x"],
            "sqrt(1 + 2*x + 7*H)",
        ),
    ],
)
def test_on_a_line(equation, conditions, exact):
    assert solve(equation, LINE, conditions, parameters=NAMED, exact=exact).error() < 1e-10


@pytest.mark.parametrize(
    ("equation", "conditions"),
    [("u - u'' = delta'(x - 0.3)", []), ("u = u''", "jump(u) = -1 on x = 0.3")],
)
def test_nothing_acts_where_the_ends_of_a_period_meet(equation, conditions):
    exact = "sinh(mod(x - 0.3, 1) - 0.5)/(2*sinh(0.5))"
    assert solve(equation, LINE, conditions, periodic="x", exact=exact).error() < 1e-10


def test_in_time():
    harvest = ["u(0) = 1", "jump(u) = -u/2 on t = 1"]
    assert solve("u' = u", TIME, harvest, exact="exp(t)*where(t < 1, 1, 0.5)").error() < 1e-10
    kicked = solve(
        "u_t = u_xx/pi^2 + sin(pi*x)*(1 + delta(t - 1))",
        TIME | LINE,
        ["u(t=0) = sin(pi*x)", "u = 0 on boundary"],
        exact="sin(pi*x)*(1 + heaviside(t - 1)*exp(1 - t))",
    )
    assert kicked.error() < 1e-10
    conditions = ["u(t=0) = U", "u = U on boundary", "u_x = jump(u) on x = 0"]
    U = {"U": "exp(t)*(sinh(x) + sign(x)*cosh(x)/2)"}
    contact = solve("u_t = u_xx", TIME | {"x": (-1, 1)}, conditions, parameters=U, exact="U")
    assert contact.error() < 1e-10


@pytest.mark.slow
def test_a_point_source_that_is_switched_on():
    s = solve("u_t = u_xx + delta(x - 0.5)", TIME | LINE, ["u(t=0) = 0", "u = 0 on boundary"])
    assert s(1e-3, 0.5) == pytest.approx((1e-3 / math.pi) ** 0.5, rel=1e-7)  # as on a whole line
    assert s(2, 0.5) == pytest.approx(0.25, rel=1e-8)


def test_a_contact_between_two_shells():
    s = solve(
        "div(k*grad(u)) = 0",
        {"r": (1, 3)},
        ["u(1) = -1", "u(3) = 5/6", "k*u_n = jump(u)/5 on r = 2"],
        parameters={"k": "where(r < 2, 1, 2)"},
        coordinates="spherical",
        exact="where(r < 2, -1/r, 1 - 1/(2*r))",
    )
    assert s.error() < 1e-10


@pytest.mark.slow
def test_a_contact_on_a_circle():
    named = {"q": "x^2 + y^2", "k": "where(q < 0.25, 0.5, 1)", "U": "x + x/q/8"}
    conditions = ["u = U on boundary", "k*u_n = 2*jump(u) on q = 0.25"]
    exact = "where(q < 0.25, x, U)"
    s = solve("div(k*grad(u)) = 0", SQUARE, conditions, parameters=named, exact=exact)
    assert s.error() < 1e-9


def test_a_contact_binds_a_mode():
    conditions = ["u = 0 on boundary", "jump(u') = -4*u on x = 0"]
    well = mp.Problem("-u'' = lam*u", {"x": (-12, 12)}, conditions, infer={"lam": -5})
    assert mp.eigen(well, 1, progress=False)[0].parameters["lam"] == pytest.approx(-4)
    with pytest.raises(mp.ProblemError, match=r"has a jump.*Use solve"):
        mp.train(well, mp.FourierNet(5, mp.Gaussian(1)), mp.GD(1e-3), 1, progress=False)


@pytest.mark.parametrize(
    ("equation", "condition", "message"),
    [
        ("u' = delta'(x - 0.5)", [], "no derivative of a field balances"),
        ("u'' = u*delta'(x - 0.5)", [], "no one meaning"),
        ("u'' = delta(x - 2)", [], "x = 2, which is outside"),
        ("u'' = delta(x^2 - 0.5)", [], "linear in a coordinate"),
        ("u'' = delta(x, x)", [], "point source in a plane"),
        ("u'' = jump(u)", [], "Move it to `conditions`"),
        ("u'' = 0", ["jump(u) = 1"], "on an inner surface"),
        ("u'' = 0", ["jump(u) = 1 on x = 1"], "inside the domain"),
        ("u'' = 0", ["jump(u'') = 1 on x = 0.5"], "no continuity to replace"),
    ],
)
def test_bad_input(equation, condition, message):
    with pytest.raises(mp.ProblemError, match=message):
        solve(equation, LINE, ENDS + condition)
