"""solve on problems with known answers, and on problems that have none."""

import pickle
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import minipinn as mp
from minipinn.adaptive.newton import Newton

CASES = tomllib.loads(
    (Path(__file__).parents[1] / "data" / "cases.toml").read_text(encoding="utf-8")
)
TABLE_1 = [name for name in mp.catalog.names() if "gd" in mp.catalog._entry(name)]
LINE, SQUARE, STRIP = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}, {"t": (0, 1), "x": (0, 1)}
ZERO = "u = 0 on boundary"
BRATU = mp.Problem("u'' + exp(u) = 0", LINE, ZERO)


def solve(problem, **options):
    return mp.solve(problem, progress=False, **options)


def fails(problem, message, **options):
    with pytest.warns(mp.ConvergenceWarning, match=message) as caught:
        result = solve(problem, **options)
    assert not result.converged
    assert result.message == str(caught[0].message)
    return result


@pytest.mark.parametrize(
    ("name", "error"),
    [
        *((name, 1e-10) for name in TABLE_1),
        ("driven-wave-4", 1e-7),
        ("diffusion-reaction", 1e-9),
        ("advection", 1e-10),
    ],
)
def test_catalogue(name, error):
    u = solve(mp.catalog.get(name))
    assert u.converged and u.residual <= 1e-8
    assert u.error() < error


@pytest.mark.parametrize("name", CASES)
def test_known_answers(name):
    u = solve(mp.Problem(**CASES[name]))
    assert u.converged
    assert u.error() < 1e-8


@pytest.mark.slow
def test_a_sensitive_oscillator_agrees_with_solve_ivp_across_its_windows(tmp_path):
    problem = mp.Problem(
        "y'' + 0.2*(y^2 - 1)*y' - y + y^3 = 0.53*cos(t)",
        {"t": (0, 50)},
        ["y(0) = 0.1", "y'(0) = -0.2"],
        fields="y",
    )

    def rate(t, state):
        y, v = state
        return v, 0.53 * np.cos(t) - 0.2 * (y**2 - 1) * v + y - y**3

    t = np.linspace(0, 50, 400)
    y, v = solve_ivp(rate, (0, 50), (0.1, -0.2), "DOP853", t, rtol=1e-12, atol=1e-13).y
    result = solve(problem)
    assert "windows" in result.message
    result.save(tmp_path / "y.npz")
    for same in (result, mp.load(tmp_path / "y.npz"), pickle.loads(pickle.dumps(result))):
        np.testing.assert_allclose(same(t=t), y, atol=1e-6)
        np.testing.assert_allclose(same.diff("t")(t=t), v, atol=1e-6)


@pytest.mark.slow
def test_windows_in_a_nonlinear_pde():
    soliton = "3*sech((x - t)/2/sqrt(0.1))^2"
    problem = mp.Problem(
        "u_t + u*u_x + 0.1*u_xxx = 0",
        {"t": (0, 1), "x": (-6, 7)},
        f"u(t=0) = {soliton}",
        periodic="x",
        exact=soliton,
    )
    u = solve(problem, tol=1e-5)
    assert "windows" in u.message and u.error() < 1e-5


def test_exact_is_never_read_and_the_seed_fixes_the_result():
    def exact(x):
        raise AssertionError("solve read `exact`")

    first = solve(mp.Problem("u'' + exp(u) = 0", LINE, ZERO, exact=exact), seed=3)
    assert first(x=0.3) == solve(BRATU, seed=3)(x=0.3)


def test_the_heat_equation_gets_decaying_frequencies_on_its_zero_set():
    w = solve(mp.catalog.get("heat-multiscale")).frequencies
    z = 2j * np.pi * w
    assert z[:, 0].real.min() < -100
    np.testing.assert_allclose(z[:, 0], 0.1 * z[:, 1] ** 2, rtol=1e-10, atol=1e-10)


def test_a_looser_tolerance_takes_fewer_frequencies():
    problem = mp.catalog.get("klein-gordon")
    loose, tight = solve(problem, tol=1e-3), solve(problem)
    assert len(loose.frequencies) < len(tight.frequencies) and loose.error() < 1e-3


def test_functions_as_coefficient_and_source():
    parameters = {
        "k": lambda x: 2 + np.sin(x),
        "f": lambda x: np.exp(x) * (2 + np.sin(x) + np.cos(x)),
    }
    problem = mp.Problem(
        "diff(k*u_x, x) = f", LINE, "u = exp(x) on boundary", parameters=parameters
    )
    assert solve(problem)(x=0.5) == pytest.approx(np.exp(0.5), rel=1e-9)


@pytest.mark.parametrize(
    "guess", ["16*x*(1 - x)", lambda x: 4 * np.sin(np.pi * x), {"u": "4*sin(pi*x)"}]
)
def test_a_guess_selects_the_other_solution(guess):
    upper = solve(BRATU, guess=guess)
    assert upper(x=0.5) == pytest.approx(4.09146724619, abs=1e-8)
    assert solve(BRATU, guess=upper)(x=0.5) == pytest.approx(upper(x=0.5))
    assert solve(BRATU)(x=0.5) == pytest.approx(0.14053921440, abs=1e-9)


def test_an_extra_condition_fixes_an_eigenvalue():
    problem = mp.Problem("u'' + k*u = 0", LINE, [ZERO, "u'(0) = 1"], infer={"k": 8})
    assert solve(problem).parameters["k"] == pytest.approx(np.pi**2, rel=1e-10)


@pytest.mark.parametrize(
    ("equation", "domain", "conditions", "message"),
    [
        ("-laplacian(u) = 1", SQUARE, "u_n = 0 on boundary", "may contradict each other"),
        ("u'' + pi^2*u = 1", LINE, ZERO, "may contradict each other"),
        ("u'' + pi^2*u = 0", LINE, ZERO, "zero solution.*one more condition.*amplitude"),
        ("u'' = -u", LINE, [ZERO, "u'(0) = 1"], "may contradict each other"),
        ("u'' + u = 0", LINE, "u(0) = 1", "order 2 in x, and has 1"),
        ("u_t + u*u_x = u_xx", STRIP, "u = 1 on boundary", "order 1 in t, and has 0"),
        ("laplacian(u) = cos(pi*x)", SQUARE, "u_n = 0 on boundary", "under-determined"),
        ("u_t = (1 + x)*u_xx", STRIP, ["u(t=0) = x", "u(x=0) = 0"], "under-determined"),
        ("u'' + 4*exp(u) = 0", LINE, ZERO, "found no solution"),
        ("u' = -1 - sqrt(u)", {"t": (0, 3)}, "u(0) = 1", "fractional power"),
    ],
)
def test_a_bad_problem_is_named(equation, domain, conditions, message):
    fails(mp.Problem(equation, domain, conditions), message)


def test_a_bare_edge_and_a_system_without_boundary_conditions():
    ring = {"where": ["x^2 + y^2 <= 1", "x^2 + y^2 >= 0.25"]}
    box = {"x": (-1, 1), "y": (-1, 1)}
    fails(mp.Problem("laplacian(u) = -4", box, "u = 0 on x^2 + y^2 = 1", **ring), "edge of .*0.25")
    system = ["u_t = 0.01*u_xx - v", "v_t = 0.01*v_xx + u"]
    fails(
        mp.Problem(system, STRIP, ["u(t=0) = x", "v(t=0) = 1"], fields=["u", "v"]), "order 4 in x"
    )


def test_a_tolerance_below_rounding_still_covers_the_domain():
    u = fails(mp.Problem("u' = -u^2", {"t": (0, 10)}, "u(0) = 1"), "Rounding", tol=1e-18)
    assert u(t=10) == pytest.approx(1 / 11, rel=1e-11)


@pytest.mark.slow
def test_a_blow_up_keeps_the_solution_until_then():
    u = fails(mp.Problem("u' = u^2", {"t": (0, 2)}, "u(0) = 1"), "Stopped at t = 1;.*blow up")
    assert u(t=0.9) == pytest.approx(10, rel=1e-8) and np.isnan(u(t=1.5))


@pytest.mark.slow
def test_a_small_residual_is_not_enough():
    """u = exp(−t), but any error grows like exp(t)."""
    equation = "u' = u - 2*exp(-t) + 1e-9*sin(u - exp(-t))"
    problem = mp.Problem(equation, {"t": (0, 40)}, "u(0) = 1")
    assert fails(problem, "sensitive|swamped").residual < 1e-8  # rounding decides which it says


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"where": "x^2 + y^2 < -1"}, "region is empty"),
        ({"conditions": "u = 0 on x^2 + y^2 = 9"}, "empty set"),
        ({"equation": "laplacian(u) = log(x - 0.5)"}, "NaN or infinite at x="),
        ({"equation": "laplacian(u) = sqrt(-1 - u^2 + x)"}, "fractional power"),
    ],
)
def test_what_cannot_be_started_is_refused(keywords, message):
    problem = {"equation": "laplacian(u) = 1", "domain": SQUARE, "conditions": ZERO} | keywords
    with pytest.raises(mp.ProblemError, match=message):
        solve(mp.Problem(**problem))


def test_ctrl_c_returns_the_best_so_far(monkeypatch):
    fits = iter([Newton.fit])

    def once(*arguments):
        for attempt in fits:
            return attempt(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Newton, "fit", once)
    assert 1e-8 < fails(mp.catalog.get("klein-gordon"), "Interrupted", guess=1).error() < 0.1


def manufactured(seed):
    """A random operator, solution, conditions and units. Some are ill-posed or near resonance."""
    rng = np.random.default_rng(seed)
    names = [["x"], ["t"], ["x", "y"], ["t", "x"]][seed % 4]
    size, lengths = 10 ** rng.uniform(-9, 9), 10 ** rng.uniform(-5, 5, len(names))
    starts = lengths * rng.choice([0, -0.5, 20], len(names))
    scaled = [f"(({n} - {s})/{L})" for n, s, L in zip(names, starts, lengths, strict=True)]
    phase = " + ".join(f"{rng.uniform(-8, 8)}*{s}" for s in scaled)
    exact = f"{size}*(sin({phase} + 1)*exp({rng.normal()}*{scaled[-1]}) + {rng.normal()})"

    orders = [rng.integers(1, 3) if n == "t" else rng.choice([2, 2, 4]) for n in names]
    orders = np.minimum(orders, 2) if len(names) > 1 else orders
    terms, conditions = [], []
    for name, order, low, L in zip(names, orders, starts, lengths, strict=True):
        varying = rng.choice(["1", f"(2 + sin(3*{scaled[0]}))"])
        sign = 1 if name == "t" else (-1) ** (order // 2)
        terms.append(f"{sign * L**order}*{varying}*diff(@, {name}, {order})")
        for k in range(order):
            end = low if name == "t" or k % 2 == 0 else low + L
            slope = f"{L}*diff(u - g, {name})"
            kinds = ["u - g", slope, f"u - g + {rng.normal()}*{slope}"]
            kind = kinds[k] if name == "t" else kinds[k // 2] if order == 4 else rng.choice(kinds)
            conditions.append(f"({kind})({name}={end}) = 0")
    terms.append(f"{rng.choice([0, 1, -(np.pi**2), rng.uniform(-60, 30)])}*@")
    terms.append(rng.choice(["0", f"@^3/{size**2}", f"{size}*sin(@/{size})"]))
    operator = " + ".join(terms)
    return mp.Problem(
        f"{operator.replace('@', 'u')} = {operator.replace('@', 'g')}",
        {n: (s, s + L) for n, s, L in zip(names, starts, lengths, strict=True)},
        conditions,
        parameters={"g": exact},
        exact="g",
    ), "^3" in operator or "sin(@" in operator


@pytest.mark.slow
def test_whenever_it_says_converged_the_error_is_small():
    converged = 0
    for seed in range(24):
        problem, nonlinear = manufactured(seed)
        with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
            # A nonlinear boundary value problem may have other solutions, so start near this one.
            u = solve(problem, guess="1.01*g" if nonlinear else None)
        converged += u.converged
        assert not u.converged or u.error() < 1e-7, (seed, u.message)
    assert converged >= 20
