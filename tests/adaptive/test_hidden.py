"""What samples miss: narrow features, growth from small seeds, and ill-posed problems."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import minipinn as mp
from minipinn.notation.intervals import Interval, enclosure
from minipinn.notation.terms import coordinate
from minipinn.problem import narrow

LINE, SQUARE, STRIP = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}, {"t": (0, 1), "x": (0, 1)}
ZERO = "u = 0 on boundary"
TRUST = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "trust.py"))


def solve(*arguments, tol=1e-8, **keywords):
    return mp.solve(mp.Problem(*arguments, **keywords), tol=tol, progress=False)


@pytest.mark.parametrize(
    "text",
    [
        "sin(7*x)*cos(5*y) - x*y",
        "tan(3*x) + cot(y + 2.5)",
        "exp(-x^2/0.01) + y^3 - x^4",
        "1/(x - y) + 1/(x^2 + y^2)",
        "sqrt(abs(x)) + log(2.5 + y) + abs(x)^y",
        "tanh(9*x)*cosh(3*y)/sinh(x + 3) + coth(y)",
        "asin(x/2) - acos(y/2) + atan(9*x) + atan2(y, x)",
        "erf(x)*erfc(y) + asinh(x) + acosh(3 + y) + atanh(x/3)",
        "besselj(0, 9*x) - besselj(2.5, 9 + 4*y)",
        "min(x, y) - max(x, 0.3) + sign(y)*floor(3*x) + mod(x, 0.3)",
        "where(x < y and x <= 0.5 or y >= 0.7, x, where(y < 0, 2, -y)) + heaviside(x)",
    ],
)
def test_intervals_hold_every_value_and_narrow_with_the_box(text):
    problem = mp.Problem("u = 1", {"x": (-2, 2), "y": (-2, 2)}, exact=text)
    formula, rng = problem.exact_formulas["u"], np.random.default_rng(0)
    for size in (1, 0.1, 1e-7):
        low = rng.uniform(-1, 1, (500, 2))
        with np.errstate(all="ignore"):
            sides = {coordinate(x): Interval(a, a + size) for x, a in zip("xy", low.T, strict=True)}
            bounds = enclosure(formula)(sides)
        for _ in range(20):
            values = problem.equations.region.evaluate(formula, low + size * rng.random((500, 2)))
            assert ((bounds.low - 1e-9 <= values) & (values <= bounds.high + 1e-9)).all()
    assert np.median(bounds.high - bounds.low) < 1e-4


@pytest.mark.parametrize(
    ("source", "is_narrow"),
    [
        ("sin(x) + 1e-9*exp(-((x - 0.37)/1e-6)^2)", True),
        ("1/(x^2 - 0.74*x + 0.13690001)", True),  # a peak that the brackets do not show
        ("sin(8*x)^100", True),
        ("exp(sin(5*x))*sqrt(x)", False),
        ("log(x) + 1/x", False),
    ],
)
def test_only_narrow_functions_are_found(source, is_narrow):
    assert bool(narrow.features(mp.Problem(f"u'' = {source}", LINE, ZERO).equations)) == is_narrow


def test_two_narrow_sources_of_very_different_widths():
    bumps = "exp(-((x - 0.5)/1e-3)^2)/1e-3 + exp(-((x - 0.8123)/1e-6)^2)/1e-6"
    s = solve(f"-sqrt(pi)*u'' = {bumps}", LINE, ZERO)
    assert s.converged and s(0.25) == pytest.approx(0.25 * (0.5 + 1 - 0.8123), rel=1e-6)


def test_a_thin_front_between_two_materials_carries_the_flux():
    conditions, k = ["u(x=0) = 0", "u(x=1) = 1", "u_n = 0 on rest"], "2 + tanh((x - 0.4)/1e-5)"
    s = solve("div(k*grad(u)) = 0", SQUARE, conditions, parameters={"k": k}, tol=1e-6)
    assert s.converged and s(0.2, 0.5) == pytest.approx(0.2 / (0.4 + 0.6 / 3), rel=1e-4)


@pytest.mark.parametrize(("shape", "area"), [("exp(-s^2)", np.sqrt(np.pi)), ("1 - tanh(s)^2", 2)])
def test_a_thin_film_resists_by_its_integral_and_the_estimate_is_honest(shape, area):
    parameters = {"s": "(x - 0.34)/1e-6", "k": f"1/(1 + 1e6*({shape}))"}
    s = solve("diff(k*u_x, x) = 0", LINE, ["u(0) = 0", "u(1) = 1"], parameters=parameters)
    assert s.converged and abs(s(0.2) * (1 + area) / 0.2 - 1) < 30 * s.estimate


def test_a_loose_tolerance_does_not_hide_a_brief_coefficient():
    rate = "2 - 3*exp(-((t - 0.7)/0.0034)^2)/(0.0034*sqrt(pi))"
    s = solve(f"u' = ({rate})*u*(1 - u)", {"t": (0, 1)}, "u(0) = 0.5", tol=0.07)
    assert s.converged and s(1) == pytest.approx(expit(2 - 3), rel=0.01)


@pytest.mark.slow
def test_a_kick_whose_early_effect_underflows():
    s = solve("u'' + u = 5e3/cosh(1e4*(t - 3.3))^2", {"t": (0, 10)}, ["u(0) = 0", "u'(0) = 0"])
    assert s.converged and s(5) == pytest.approx(np.sin(5 - 3.3), rel=1e-7)


def test_windows_grow_again_after_a_pulse():
    pulse = "(1 - tanh((t - 0.72)/1.4e-5)^2)/2.8e-5"
    s = solve(f"u' = cos(8*t) + {pulse}", {"t": (0, 1)}, "u(0) = 1")
    assert s(1) == pytest.approx(2 + np.sin(8) / 8, rel=1e-9) and len(s.history.loss) < 150


@pytest.mark.slow
def test_a_source_that_one_grid_hits_by_luck():
    """By the maximum principle, the source must raise u above its edge."""
    spot = "exp(-((x - 0.4859)^2 + (y - 0.7321)^2)/4.05e-6^2)/(pi*4.05e-6^2)"
    assert solve(f"-laplacian(u) = {spot}", SQUARE, "u = 1 on boundary", tol=1e-3)(0.5, 0.7) > 1.3


def test_a_feature_that_cannot_be_covered_is_named():
    ring = "exp(-((x - 0.5)^2 + (y - 0.5)^2 - 0.09)^2/1e-12)*1e6"
    with pytest.warns(mp.ConvergenceWarning, match="too narrow.*near x="):
        s = solve(f"laplacian(u) = {ring}", SQUARE, "u = 1 on boundary")
    assert s.status == "exhausted" and s.estimate == np.inf


@pytest.mark.parametrize("tol", [1e-8, 1e-4, 1e-2])
def test_a_loose_tolerance_does_not_hide_a_departure_from_equilibrium(tol):
    s, t = solve("u' = u*(u - 1)", {"t": (0, 20)}, "u(0) = 0.9999", tol=tol), np.linspace(0, 20, 41)
    assert s.converged and np.abs(s(t) - expit(np.log(9999) - t)).max() < 3 * tol


def test_a_field_that_fades_and_returns():
    s = solve("u' = 2*(t - 7)*u", {"t": (0, 14)}, "u(0) = 1")
    assert s.converged and s(14) == pytest.approx(1, rel=1e-7)
    assert s(7) == pytest.approx(np.exp(-49), rel=1e-6, abs=0)


def test_waves_grow_from_a_seed_where_a_uniform_state_would_not():
    """Swift and Hohenberg's operator: only wavenumbers near one grow."""
    domain, start = {"t": (0, 100), "x": (0, 2 * np.pi)}, "u(t=0) = 1 + 1e-8*cos(x)"
    equation = "u_t = -0.8*(u - 1) - 2*u_xx - u_xxxx"
    s = solve(equation, domain, start, periodic="x", tol=1e-4)
    assert s.converged and s(100, 0) == pytest.approx(1 + 1e-8 * np.exp(20), rel=1e-3)


@pytest.mark.parametrize(
    ("equation", "domain", "conditions"),
    [
        ("u_t = 0.1*u_xx", STRIP, ["u(t=1) = sin(pi*x)", ZERO]),
        ("u_t = -(1 + u^2)*u_xx/100", STRIP, ["u(t=0) = sin(pi*x)/100", ZERO]),
        ("laplacian(u) = 0", SQUARE, ["u(x=0) = sin(pi*y)", "u_x(x=0) = 0", "u(y=0) = u(y=1) = 0"]),
    ],
)
def test_an_ill_posed_problem_says_so(equation, domain, conditions):
    with pytest.warns(mp.ConvergenceWarning, match="ill-posed"):
        s = solve(equation, domain, conditions)
    assert s.status == "ill-posed" and s.estimate == np.inf


@pytest.mark.slow
def test_a_quick_share_of_the_random_traps():
    seeds = [s for s in range(1000, 1045) if len(TRUST["problem"](s)[1].domain) == 1]
    rows = list(map(TRUST["attempt"], seeds))
    assert not any(map(TRUST["is_wrong"], rows))
    assert np.mean([row["status"] == "converged" for row in rows]) >= 0.9
    assert max(TRUST["ratio"](row) or 0 for row in rows) <= 30
