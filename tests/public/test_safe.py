"""Problems whose fit has a small residual and is wrong all the same: each is solved, or flagged."""

import numpy as np
import pytest
from scipy.integrate import solve_bvp, solve_ivp

import minipinn as mp

LINE = {"x": (0, 1)}


def solve(equation, domain, conditions, **keywords):
    return mp.solve(mp.Problem(equation, domain, conditions, **keywords), progress=False)


def flagged(message, *problem, **keywords):
    with pytest.warns(mp.ConvergenceWarning, match=message):
        s = solve(*problem, **keywords)
    assert not s.converged
    return s


def error(found, right):
    return np.linalg.norm(found - right) / np.linalg.norm(right)


# Poles


@pytest.mark.parametrize(
    ("rate", "function"),
    [
        ("50*c/(0.1 + c)", lambda c: 50 * c / (0.1 + c)),
        ("400*c/(1 + 5*c)^2", lambda c: 400 * c / (1 + 5 * c) ** 2),  # it must start from zero
    ],
)
def test_a_pellet_keeps_its_concentration_on_one_side_of_the_pole(rate, function):
    s = solve(f"c'' = {rate}", LINE, ["c'(0) = 0", "c(1) = 1"], fields=["c"])
    x = np.linspace(0, 1, 200)
    start = np.exp(10 * (x - 1)) * [[1], [10]]
    peer = solve_bvp(
        lambda _, c: [c[1], function(c[0])], lambda a, b: [a[1], b[0] - 1], x, start, tol=1e-8
    )
    assert s.converged and error(s(x), peer.sol(x)[0]) < 1e-6


def test_a_solution_beyond_a_pole_from_the_first_guess_is_still_found():
    s = solve("u'' = 1/(u - 2)", LINE, ["u(0) - u'(0) = 6", "u(1) + u'(1) = 6"])
    assert s.converged and 5 < s(0.5) < 6


def test_a_fit_through_a_pole_is_no_solution():
    flagged("passes through a pole.*near x=0.5", "u'' = 1/u^2", LINE, ["u(0) = u(1) = 0.2"])


def test_a_removable_singularity_may_be_crossed():
    s = solve("u' = sin(u)/u", {"t": (0, 2)}, "u(0) = -1")
    peer = solve_ivp(lambda _, u: np.sinc(u / np.pi), (0, 2), [-1], rtol=1e-12, atol=1e-12)
    assert s.converged and s(2) == pytest.approx(peer.y[0, -1], rel=1e-8)


# Growth


@pytest.mark.parametrize("sign", [1, -1])
def test_growth_from_an_inner_time(sign):
    s = solve(f"u' = {sign}*(u - 1)", {"t": sorted([-sign, 25 * sign])}, "u(0) = 1 + 1e-8")
    t = np.array([-1, 20, 25])
    assert s.converged and error(s(sign * t), 1 + 1e-8 * np.exp(t)) < 1e-6


def test_a_balanced_pendulum_falls():
    s = flagged("errors grow", "u'' = -sin(u)", {"t": (-1, 40)}, ["u(0) = pi", "u'(0) = 1e-10"])
    t = np.array([24, 30])
    assert error(s(t), np.pi + 4 * np.arctan(1e-10 * np.exp(t) / 8)) < 1e-3


@pytest.mark.parametrize(
    ("equation", "conditions"),
    [
        ("u'' = u - 1", ["u(0) = 1 + 1e-9", "u(1) = 1 + 1e-9*exp(1)"]),
        ("u' = u - 1", ["u(0) + u(1) = 2 + 1e-9*(1 + exp(1))"]),
    ],
)
def test_growth_without_windows_is_flagged(equation, conditions):
    flagged("errors grow", equation, {"t": (0, 28)}, conditions)


def test_a_condition_at_each_end_holds_the_growth():
    s, t = solve("u'' = u - 1", {"t": (0, 60)}, "u(0) = u(60) = 0"), np.linspace(0, 60, 61)
    assert s.converged and error(s(t), 1 - np.cosh(t - 30) / np.cosh(30)) < 1e-9


# One field magnifies another's error


@pytest.mark.parametrize(
    ("second", "end", "conditions", "right"),
    [
        ("v = u*exp(t)", 30, [], 1),
        ("v' = u*exp(t)", 50, ["v(0) = 0"], 50),
        ("v = log(u)", 40, [], -40),
    ],
)
def test_a_faded_field_is_followed_while_another_needs_it(second, end, conditions, right):
    s = solve(["u' = -u", second], {"t": (0, end)}, ["u(0) = 1", *conditions], fields=["u", "v"])
    assert s.converged and s["v"](end) == pytest.approx(right, rel=1e-6)


def test_a_small_difference_has_its_own_relative_error():
    equations = ["u' = cos(t)", "w' = cos(t) + 1e-11", "v = w - u"]
    problem = equations, {"t": (0, 5)}, ["u(0) = 1", "w(0) = 1"]
    s, t = flagged("v magnifies", *problem, fields=["u", "w", "v"]), np.linspace(0, 5, 50)
    assert error(s["v"](t), 1e-11 * t) < 3 * s.estimate < 1e-2


def test_a_field_that_is_zero_gets_an_absolute_error():
    equations = ["u' = cos(t)", "w' = cos(t)", "v = w - u"]
    s = solve(equations, {"t": (0, 5)}, ["u(0) = 1", "w(0) = 1"], fields=["u", "w", "v"])
    assert s.converged and "v is zero to within" in s.message


# Several answers


@pytest.mark.parametrize("seed", range(3))
def test_a_tank_empties_and_stays_empty(seed):
    tank = mp.Problem("h' = -sqrt(max(h, 0))", {"t": (0, 3)}, "h(0) = 1", fields=["h"])
    s, t = mp.solve(tank, seed=seed, progress=False), np.arange(4)
    assert s.converged and s(t) == pytest.approx([1, 0.25, 0, 0], abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equation", "start", "message"),
    [
        ("u' = -sqrt(u)", 1, r"near t=2\. .* write max\(h, 0\)"),
        ("u' = -sqrt(abs(u))", 1, "not unique from about t = 2 on, where u is zero"),
        ("u*u' = t - 1", -1, "not unique from about t = 1 on, where u is zero"),
    ],
)
def test_a_root_that_reaches_zero_is_named(equation, start, message):
    flagged(message, equation, {"t": (0, 3)}, f"u(0) = {start}")


@pytest.mark.slow
def test_a_start_at_a_branch_point():
    s = flagged("not unique from about t = 0 on", "u' = sqrt(u)", {"t": (0, 3)}, "u(0) = 0")
    assert s.status == "undetermined"


def test_a_root_that_is_left_at_a_finite_speed_is_unique():
    s = solve("u' = 1 - sqrt(abs(u))", {"t": (0, 3)}, "u(0) = 0")
    root = np.sqrt(s(3))
    assert s.converged and -2 * (root + np.log(1 - root)) == pytest.approx(3)


@pytest.mark.parametrize(
    ("equation", "conditions", "face"),
    [
        ("u_t + u*u_x = 0", ["u(t=0) = 1 + x"], 0),
        ("u_t + u*u_x = 0", ["u(t=0) = 1 + x", "u(x=1) = 2/(1 + t)"], 0),
        ("u_t + diff(u*(1 - u), x) = 0", ["u(t=0) = 0.8 + 0.1*x"], 1),
        ("u_t + cos(3*t)*u_x = 0", ["u(t=0) = x", "u(x=0) = -sin(3*t)/3"], 1),
    ],
)
def test_an_inflow_needs_a_condition(equation, conditions, face):
    s = flagged(f"Add a condition at x = {face}", equation, {"t": (0, 1)} | LINE, conditions)
    assert s.status == "undetermined"


@pytest.mark.parametrize(
    ("equation", "conditions", "right"),
    [
        ("u_t + u*u_x = 0", ["u(t=0) = 1 + x", "u(x=0) = 1/(1 + t)"], 0.75),
        ("u_t + u*u_x = 0", ["u(t=0) = x"], 0.25),  # it stands still at x = 0
        ("u_t = u_xx + u_x/x", ["u(t=0) = 1 - x^2", "u(x=1) = -4*t"], -3.25),
    ],
)
def test_an_outflow_or_an_axis_needs_none(equation, conditions, right):
    s = solve(equation, {"t": (0, 1)} | LINE, conditions)
    assert s.converged and s(t=1, x=0.5) == pytest.approx(right)


# Diagnoses


@pytest.mark.slow
def test_robertsons_stiff_kinetics():
    equations = ["a' = -0.04*a + 1e4*b*c", "b' = 0.04*a - 1e4*b*c - 3e7*b^2", "c' = 3e7*b^2"]
    s = solve(equations, {"t": (0, 1e5)}, ["a(0) = 1", "b(0) = 0", "c(0) = 0"], fields=[*"abc"])
    by_radau = [9.66459737333e-01, 6.17234882396e-01, 1.78659211421e-02]
    assert s.converged and s["a"]([1, 100, 1e5]) == pytest.approx(by_radau, rel=1e-8)


def test_a_weak_robin_condition_is_no_contradiction():
    s = solve("-u'' = 1", LINE, ["u'(0) = 0", "u'(1) + 1e-12*u(1) = 0"])
    assert s.converged and s(1) == pytest.approx(1e12, rel=1e-8)


def test_a_kink_asks_for_a_guess():
    flagged("Pass a guess=", "0.01*u'' + u - u^3 = 0", {"x": (-1, 1)}, ["u(-1) = -1", "u(1) = 1"])


@pytest.mark.slow
def test_a_spike_of_heat_that_the_fit_loses_is_not_forgiven():
    k, w, x = 0.04249, 1.093e-6, np.linspace(0, 1, 11)
    start = f"u(t=0) = sin(pi*x) + exp(-((x - 0.2606)/{w})^2)/({w}*sqrt(pi))"
    rod = mp.Problem(f"u_t = {k}*u_xx", {"t": (0, 1), "x": (0, 1)}, [start, "u = 0 on boundary"])
    with pytest.warns(mp.ConvergenceWarning):
        s = mp.solve(rod, tol=3.674e-6, progress=False)
    n = np.pi * np.arange(1, 20)
    right = (2 * np.sin(0.2606 * n) + (n == np.pi)) * np.exp(-k * n**2) @ np.sin(np.outer(n, x))
    assert np.linalg.norm(s(1, x) - right) / np.linalg.norm(right) < 2 * s.estimate


def test_a_field_that_is_lost_in_rounding_is_not_called_zero():
    equations = ["u' = -u", "w' = -(1 + 1e-14)*w", "v = (u - w)/1e-14"]  # v = t·exp(−t)
    problem = mp.Problem(equations, {"t": (0, 3)}, "u(0) = w(0) = 1", fields=["u", "w", "v"])
    with pytest.warns(mp.ConvergenceWarning):
        assert mp.solve(problem, progress=False).estimate > 0.1


def test_a_solution_that_falls_by_thirty_digits_and_rises_again():
    valley = mp.Problem("u' = 2*68*(t - 6)/36*u", {"t": (0, 12)}, "u(0) = 1")
    assert mp.solve(valley, progress=False)(12) == pytest.approx(1, rel=1e-8)


def test_a_solution_that_is_swamped_while_it_still_decays():
    seasons = mp.Problem("u' = -28.6*sin(t)*u", {"t": (0, 6.7)}, "u(0) = 1")
    assert mp.solve(seasons, progress=False)(2 * np.pi) == pytest.approx(1, rel=1e-8)


def test_a_sensor_that_is_narrow_for_a_quadrature_but_not_for_a_fit():
    sensor = "integral(u*(1 - tanh((x - 0.82)/0.0099)^2)/(2*0.0099))"
    rod = mp.Problem(f"-u'' = 2 - 13*{sensor}", {"x": (0, 1)}, "u = 0 on boundary")
    mean = 0.82 * 0.18 - (np.pi * 0.0099) ** 2 / 12  # of x·(1 − x), under the sensor
    assert mp.solve(rod, progress=False)(0.5) == pytest.approx(0.5 / (2 + 13 * mean), rel=1e-9)
