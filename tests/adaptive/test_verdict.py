"""The verdict of solve: what the problem leaves free is named, and a message has one cause."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.adaptive.inference.misfit import pattern
from minipinn.analysis.counting import floating, missing_condition, surplus

LINE, TIME, ZERO = {"x": (0, 1)}, {"t": (0, 1)}, "u = 0 on boundary"
LEFT, RIGHT = "(x + 1)^2 + y^2 = 0.64", "(x - 1)^2 + y^2 = 0.25"


def solve(problem):
    return mp.solve(problem, progress=False)


def fails(problem, status, message):
    with pytest.warns(mp.ConvergenceWarning, match=message):
        s = solve(problem)
    assert s.status == status and f"estimated error {s.estimate:.0e}" in s.message
    return s


def discs(source, *conditions):
    where = f"{LEFT} or {RIGHT}".replace("=", "<=")
    box = {"x": (-2, 2), "y": (-1, 1)}
    return mp.Problem(f"laplacian(u) = {source}", box, conditions, where=where)


def decay(rate, infer, noise=0.0):
    t = np.linspace(0, 1, 30)
    data = {"t": t, "u": np.exp(-2 * t) + noise * np.random.default_rng(0).normal(size=30)}
    return mp.Problem(f"u' = {rate}", TIME, "u(0) = 1", infer=infer, data=data)


# Pieces of the region


def test_a_piece_that_no_condition_reaches():
    problem = mp.Problem("u' = u", LINE, "u(0) = 1", where="abs(x - 0.5) >= 0.1")
    fails(problem, "undetermined", "has 0 condition.*piece of the region from x=0.6 to x=1")


@pytest.mark.parametrize(
    ("conditions", "missing"),
    [
        ([ZERO], False),
        (["u(0) = u(1) = 0", "u = 1 on abs(x - 0.513) = 1e-6"], False),
        (["u(0) = u(1) = 0", "u(0.2) = u(0.3) = 1"], True),
    ],
)
def test_conditions_are_counted_on_each_side_of_a_narrow_gap(conditions, missing):
    problem = mp.Problem("u'' = 1", LINE, conditions, where="abs(x - 0.513) >= 1e-6")
    assert bool(missing_condition(problem.equations)) == missing == bool(surplus(problem.equations))


def test_pieces_join_across_a_period():
    ring = mp.Problem("u' = u", LINE, "u(0.1) = 1", where="abs(x - 0.5) >= 0.1", periodic="x")
    assert not missing_condition(ring.equations) and not floating(ring.equations)


@pytest.mark.parametrize("right", [[], [f"u_n = 0 on {RIGHT}"]], ids=["nothing", "only fluxes"])
def test_the_disc_that_is_not_held_is_named(right):
    fails(discs(0, f"u = x on {LEFT}", *right), "undetermined", "piece of the region around x=1,")


def test_two_discs_that_are_held_are_right_on_their_very_edges():
    angle = np.linspace(0, 2 * np.pi, 50)
    s = solve(discs(1, ZERO))
    assert np.abs(s(x=1 + np.cos(angle) / 2, y=np.sin(angle) / 2)).max() < 1e-8
    assert np.abs(s(x=0.8 * np.cos(angle) - 1, y=0.8 * np.sin(angle))).max() < 1e-8


# Constants


@pytest.mark.parametrize(("count", "mu", "G"), [(11, 0.3, -1), (7, 1, -1), (24, 20, -3)])
def test_only_a_ratio(count, mu, G):
    x = np.linspace(0, 1, count)
    data = {"x": x, "u": x * (1 - x)}
    problem = mp.Problem("mu*u'' = G", LINE, ZERO, infer={"G": G, "mu": mu}, data=data)
    assert fails(problem, "undetermined", "only G/mu = -2 is determined").estimate == np.inf


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(
    ("rate", "infer", "message"),
    [
        ("-a*b*u", {"a": 1, "b": 1}, r"only a\*b = 2"),
        ("-(a + b)*u", {"a": 0.5, "b": 0.5}, r"only a \+ b = 2"),
        ("-a*b^2/c*u", {"a": 1, "b": 2, "c": 3}, r"only a\*b\^2/c = 2"),
        ("-(a*b + c)*u", {"a": 1, "b": 2, "c": 3}, "only 1 combination.* of a, b and c"),
        ("-a*u + where(t > 2, b, 0)", {"a": 1, "b": 1}, "value of b makes too little difference"),
    ],
)
def test_the_combination_is_named(rate, infer, message, noise):
    fails(decay(rate, infer, noise), "undetermined", message)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_units_do_not_make_a_constant_loose(noise):
    s = solve(decay("-1e9*a*u + 1e-12*b", {"a": 1e-9, "b": 1e12}, noise))
    assert s.parameters["a"] == pytest.approx(2e-9, rel=0.05)


def test_two_materials_between_fixed_temperatures_give_only_their_ratio():
    x = np.linspace(0, 1, 15)
    data = {"x": x, "u": np.minimum(x, 0.3 + x / 4) / 0.55}
    equation, conditions = "diff(where(x < 0.4, a, b)*u_x, x) = 0", ["u(0) = 0", "u(1) = 1"]
    wall = mp.Problem(equation, LINE, conditions, infer={"a": 1, "b": 2}, data=data)
    fails(wall, "undetermined", "only a/b = 0.25")


# Noise and patterns


def test_a_line_through_a_cubic():
    t = np.linspace(0, 1, 11)
    data = {"t": t, "u": np.round(t**3, 3)}
    line = mp.Problem("u' = k", TIME, "u(0) = 0", infer={"k": 1}, data=data)
    s = fails(line, "misfit", "does not fit.*near t=1")
    assert s.estimate > 0.1 and "guess" not in s.message


@pytest.mark.parametrize("count", [10, 15, 40, 200])
def test_noise_is_very_rarely_a_pattern(count):
    rng, alarms = np.random.default_rng(count), 0
    for trial in range(400):
        x = rng.random((count, 1 + trial % 2))
        noise = rng.normal(size=count) * np.exp(-(trial % 3) * 3 * x[:, 0])
        alarms += pattern(x, noise, np.zeros(count)) > 0
    assert alarms < 4


def test_rounding_is_not_a_pattern():
    t = np.linspace(0, 1, 200)
    u = 293 + np.exp(-5 * t)
    assert not pattern(t[:, None], np.round(u, 1), u)
    assert not pattern(t[:, None], np.round(16 * u) / 16, u)
    assert pattern(t[:, None], np.round(u + 0.3 * t, 1), u)


# Messages


@pytest.mark.parametrize(
    ("equation", "conditions", "status", "cause"),
    [
        ("u'' = -u", [ZERO, "u'(0) = 1"], "contradictory", "order 2 in x, and has 3 conditions"),
        ("u'' = 0", ["u(0) = 0", "u(0) = 1"], "contradictory", "two values to one thing"),
        ("u'' = 1", "u_n = 0 on boundary", "contradictory", "fluxes must balance"),
        ("u'' + pi^2*u = 1", ZERO, "contradictory", "resonance"),
        ("u'' + pi^2*u = 0", ZERO, "undetermined", "amplitude"),
        ("u'' = cos(pi*x)", "u_n = 0 on boundary", "undetermined", "Only derivatives of u"),
    ],
)
def test_a_linear_problem_gets_one_cause_and_no_guess(equation, conditions, status, cause):
    message = fails(mp.Problem(equation, LINE, conditions), status, cause).message
    assert "guess" not in message
    assert sum(word in message for word in ("Remove one", "balance", "resonance")) <= 1


# Restarts and inputs


@pytest.mark.parametrize(
    ("x", "noise", "guess"),
    [
        ([0.688, 0.783, 0.785], [0, 1e-3, -1e-3], 2.3),  # a smooth fit to these bends the wrong way
        ([0.5], 0, -50),
    ],
)
def test_a_constant_of_the_wrong_sign_is_restarted_and_not_refined(x, noise, guess):
    data = {"x": x, "u": 2 * np.array(x) * (1 - np.array(x)) + noise}
    s = solve(mp.Problem("-k*u'' = 8", LINE, ZERO, infer={"k": guess}, data=data))
    assert s.converged and s.parameters["k"] == pytest.approx(2, rel=0.01)
    assert len(s.history.loss) < 8


def test_the_error_of_a_table_is_carried_both_ways_from_an_inner_time():
    t = np.linspace(-1, 1, 41)
    table = {"f": mp.Table(np.cos(t).round(6), t=t)}
    s = solve(mp.Problem("u' = f", {"t": (-1, 1)}, "u(0) = 0", parameters=table, exact="sin(t)"))
    assert s.converged and s.error() < s.estimate < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("equation", "domain", "conditions", "tol"),
    [
        ("u' = -u", TIME, ["u(0) = 1", "u'(0) = 3"], 1e-8),
        ("u_t = u_xx", {"t": (0, 0.1)} | LINE, ["u(t=0) = sin(pi*x)", "u_t(t=0) = 0", ZERO], 1e-3),
    ],
)
def test_a_short_window_does_not_hide_an_initial_condition_too_many(
    equation, domain, conditions, tol
):
    with pytest.warns(mp.ConvergenceWarning, match="does not hold at t = 0.*Remove one"):
        mp.solve(mp.Problem(equation, domain, conditions), tol=tol, progress=False)


def test_an_initial_condition_too_many_that_agrees_is_harmless():
    s = solve(mp.Problem("u' = -1000*u^2", {"t": (0, 10)}, ["u(0) = 1", "u'(0) = -1000"]))
    assert s.converged and "windows" in s.message
