"""Evolutions on a box, which `solve` takes on a lattice."""

import pickle
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import minipinn as mp

DATA = Path(__file__).parents[1] / "data"
UNIT, TURN = (0, 1), (0, "2*pi")
ROD, RING = {"t": UNIT, "x": UNIT}, {"t": UNIT, "x": TURN}
SQUARE, TORUS = ROD | {"y": UNIT}, RING | {"y": TURN}
X, XY = {"periodic": "x"}, {"periodic": ["x", "y"]}
START, MOVING = "u = g on t = 0", "u_t = g_t on t = 0"
VALUES, SLOPES = "u = g on boundary", "u_n = g_n on boundary"


def solve(problem, **options):
    return mp.solve(problem, progress=False, **options)


def flagged(problem, message, **options):
    with pytest.warns(mp.ConvergenceWarning, match=message):
        return solve(problem, **options)


def made_for(g, operator, domain, conditions, keywords):
    """The problem whose solution is the formula g."""
    source = re.sub(r"\bu(?=\b|_)", "g", operator)
    equation = f"{operator} = {source}"
    return mp.Problem(equation, domain, conditions, parameters={"g": g}, exact="g", **keywords)


def is_right(s, error=1e-11):
    return "lattice" in s.message and s.converged and s.error() < min(error, 3 * s.estimate + 1e-13)


MANUFACTURED = {
    "a mixed derivative": ("exp(sin(x - t))", "u_t - u_txx + u*u_x", RING, [START], X),
    "backward": ("sin(x + t)", "u_t + u_xx/10 + u^2", RING, ["u = g on t = 1"], X),
    "Robin": (
        "exp(x*t) + sin(3*x)",
        "u_t - u_xx + u^2",
        ROD,
        [START, "u_x - 200*u = g_x - 200*g on x = 0", "u_x + u = g_x + g on x = 1"],
        {},
    ),
    "clamped": (
        "sin(5*x + t)",
        "u_t + u*u_x + u_xx + u_xxxx/100",
        ROD,
        [START, VALUES, SLOPES],
        {},
    ),
    "a wave": (
        "sin(x + 2*t)*cos(y)",
        "u_tt - laplacian(u) + sin(u)",
        SQUARE,
        [START, MOVING, VALUES],
        {},
    ),
    "fluxes": ("sin(x + t)*exp(x*y)", "u_t - laplacian(u) + u^3", SQUARE, [START, SLOPES], {}),
    "a channel": (
        "sin(y - t + x^2)",
        "u_t - laplacian(u)/10 + u*u_y",
        {"x": UNIT, "y": TURN, "t": UNIT},
        [START, VALUES],
        {"periodic": "y"},
    ),
    "a varying diffusion": (
        "sin(x + t)*cos(y)",
        "u_t - div((1 + u^2)*grad(u))",
        TORUS,
        [START],
        XY,
    ),
    "a cube": (
        "sin(x + t)*cos(y)*sin(pi*z)",
        "u_t - laplacian(u)/10 + u^3",
        TORUS | {"z": UNIT},
        [START, "u = 0 on boundary"],
        XY,
    ),
}


@pytest.mark.parametrize("name", MANUFACTURED)
def test_a_manufactured_solution(name):
    assert is_right(solve(made_for(*MANUFACTURED[name])))


@pytest.fixture(scope="module")
def soliton():
    exact, line = "2*sech(x + 2 - 4*t)^2", {"t": UNIT, "x": (-20, 20)}
    start = f"u = {exact} on t = 0"
    return solve(mp.Problem("u_t + 6*u*u_x + u_xxx = 0", line, start, exact=exact, **X))


def test_a_soliton_is_an_ordinary_solution(soliton, tmp_path):
    t, x = np.random.default_rng(0).uniform([0, -5], [1, 5], (50, 2)).T
    slope = -4 * np.tanh(x + 2 - 4 * t) / np.cosh(x + 2 - 4 * t) ** 2
    soliton.save(tmp_path / "u.npz")
    for s in (soliton, mp.load(tmp_path / "u.npz"), pickle.loads(pickle.dumps(soliton))):
        assert is_right(s) and s.residual < 1e-10
        np.testing.assert_allclose(s.diff("x")(t, x + 40), slope, atol=1e-10)
        np.testing.assert_allclose(s.diff("t")(t, x), -4 * slope, atol=1e-8)
    assert np.isnan(soliton(t=1.1, x=0))
    assert soliton.integral("x")(t=0.7) == pytest.approx(4, rel=1e-9)
    assert soliton.frequencies[1] == pytest.approx([0, 1 / 40])
    assert (
        soliton.plot_patches().get_title().startswith(re.search(r"in (\d+) w", soliton.message)[1])
    )


def test_format_3_keeps_its_values():
    s = mp.load(DATA / "format-3-lattice.npz")
    assert "lattice" in s.message and s.converged and s.error() < 1e-6
    assert s(t=0.3, x=1, y=0.4) == pytest.approx(np.sin(1.3) * np.exp(0.4), rel=1e-6)


def test_a_complex_field():
    exact, line = "sech(x - t)*exp(i*x)", {"t": UNIT, "x": (-32, 32)}
    equation = "i*u_t + u_xx/2 + abs(u)^2*u = 0"
    assert is_right(solve(mp.Problem(equation, line, f"u = {exact} on t = 0", exact=exact, **X)))


@pytest.mark.parametrize("gauge", ["p(x=0, y=0) = exp(-0.4*t)/2", "integral(p) = 0"])
def test_a_pressure_with_no_derivative_in_time(gauge):
    momentum = [f"{w}_t + u*{w}_x + v*{w}_y + p_{x} = laplacian({w})/10" for w, x in ("ux", "vy")]
    u, v = "sin(x)*cos(y)*exp(-0.2*t)", "-cos(x)*sin(y)*exp(-0.2*t)"
    problem = mp.Problem(
        [*momentum, "u_x + v_y = 0"],
        TORUS,
        [f"u = {u} on t = 0", f"v = {v} on t = 0", gauge],
        fields=["u", "v", "p"],
        exact=[u, v, "(cos(2*x) + cos(2*y))*exp(-0.4*t)/4"],
        **XY,
    )
    assert is_right(solve(problem))


def test_walls_with_zero_slopes_give_the_mirrored_periodic_solution():
    start, mu = "u(t=0) = 0.2*cos(2*x) + 0.1*cos(x)", {"mu": "u^3 - u - u_xx/20"}
    ring = solve(mp.Problem("u_t = mu_xx", RING, start, parameters=mu, **X))
    walls = [start, "u_n = 0 on boundary", "mu_n = 0 on boundary"]
    rod = solve(mp.Problem("u_t = mu_xx", RING | {"x": (0, "pi")}, walls, parameters=mu))
    x = np.linspace(0, np.pi, 9)
    assert "lattice" in rod.message
    np.testing.assert_allclose(rod(1, x), ring(1, x), atol=1e-11)


@pytest.mark.parametrize("k", [5, 8])
def test_an_initial_condition_with_few_but_high_harmonics(k):
    wave = f"0.9*exp(-{k}^2*t)"  # by Cole and Hopf
    exact = f"{2 * k}*{wave}*sin({k}*x)/(1 + {wave}*cos({k}*x))"
    short = RING | {"t": (0, 0.01)}
    assert is_right(
        solve(mp.Problem("u_t + u*u_x = u_xx", short, f"u = {exact} on t = 0", exact=exact, **X))
    )


@pytest.mark.parametrize("wave", ["cos(8*x)", "cos(9*x)^2", "cos(9*x)^4"])
def test_a_harmonic_beyond_a_stretch_of_empty_modes_is_found(wave):
    exact = f"{wave}/sqrt(1 + 2*t*({wave})^2)"
    assert is_right(solve(mp.Problem("u_t = -u^3", RING, f"u(t=0) = {wave}", exact=exact, **X)))
    source = mp.Problem(f"u_t = exp(-u)*(1 + 1e-5*{wave})", RING, "u(t=0) = 0", **X)
    assert is_right(solve(source.replace(exact=f"log(1 + t*(1 + 1e-5*{wave}))")))


@pytest.mark.parametrize("source", ["where(t < 0.37, 1, 0)", "exp(-1e4*(t - 0.37)^2)"])
def test_a_source_that_switches_or_flashes(source):
    s = solve(mp.Problem(f"u_t = u_xx - u^2 + {source}", RING, "u(t=0) = 0", **X))
    f = s[source]
    true = solve_ivp(
        lambda t, u: f(t, 0) - u**2, UNIT, [0], "DOP853", max_step=0.02, atol=1e-11, rtol=1e-11
    )
    assert "lattice" in s.message and s(1, 2) == pytest.approx(true.y[0, -1], abs=1e-8)


def test_a_narrow_bump_in_the_start_is_seen():
    start = "u(t=0) = 1 + exp(-1e5*(x - 0.4321)^2)"
    s = solve(mp.Problem("u_t + u*u_x = u_xx", ROD | {"t": (0, 0.1)}, start, **X), tol=1e-5)
    assert "lattice" in s.message
    assert s(0.1, np.arange(16) / 16).mean() == pytest.approx(1 + np.sqrt(np.pi / 1e5), rel=1e-8)


def test_a_tiny_seed_of_an_unstable_mode_is_followed_or_flagged():
    exact = "1 + 1e-13*exp(25*t)*sin(x)"
    equation = "u_t = laplacian(u) + 26*(u - 1)"
    s = flagged(
        mp.Problem(equation, TORUS, f"u = {exact} on t = 0", exact=exact, **XY), "sensitive"
    )
    assert s.error() < 3 * s.estimate < 0.1


def test_a_field_that_all_but_dies_out_and_comes_back():
    exact = "exp(-120*t*(1 - t) - t/50)*cos(x)*cos(y)"
    equation = "u_t = laplacian(u)/100 + 120*(2*t - 1)*u"
    assert is_right(solve(mp.Problem(equation, TORUS, f"u = {exact} on t = 0", exact=exact, **XY)))


def test_a_run_continues_from_an_earlier_result():
    heat = mp.Problem("u_t = laplacian(u)/10", TORUS, "u(t=0) = sin(x)*cos(y)", **XY)
    exact, earlier = "sin(x)*cos(y)*exp(-0.2*(t + 1))", {"s": solve(heat)}
    assert is_right(
        solve(heat.replace(conditions="u(t=0) = s(t=1)", parameters=earlier, exact=exact))
    )


def test_the_patches_take_over_what_a_lattice_cannot_judge():
    backward = made_for("sin(x + t)", "u_t + u_xx/10 + u^2", RING, [START], X)
    assert flagged(backward, "ill-posed").status == "ill-posed"


def test_ctrl_c_keeps_the_windows_that_are_done(soliton, monkeypatch):
    fits = iter(range(6))

    def update(_):
        if next(fits, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", update)
    s = flagged(soliton.problem, "Interrupted at t = ")
    assert s.status == "interrupted" and np.isnan(s(1, 0))
    assert s(0.01, -2) == pytest.approx(soliton(0.01, -2), rel=1e-10)


def test_a_run_too_large_for_the_memory_is_refused_with_an_interval_that_fits(soliton, monkeypatch):
    monkeypatch.setenv("MINIPINN_MEMORY_GB", "0.003")
    with pytest.raises(ValueError, match="would fit") as caught:
        solve(soliton.problem.replace(domain={"t": (0, 100), "x": (-20, 20)}))
    end = float(re.search(r"about (\S+) would fit", str(caught.value))[1])
    assert (
        end > 1 and solve(soliton.problem.replace(domain={"t": (0, end), "x": (-20, 20)})).converged
    )


def test_a_lattice_that_outgrows_the_memory_keeps_what_it_has(monkeypatch):
    monkeypatch.setenv("MINIPINN_MEMORY_GB", "0.01")
    front = mp.Problem(
        "u_t + u*u_x + u*u_y = laplacian(u)/1000", TORUS, "u(t=0) = sin(x + y)", **XY
    )
    s = flagged(front, "more modes than fit in memory")
    assert s(0.01, 1, 1) == pytest.approx(np.sin(2 - 0.02 * s(0.01, 1, 1)), rel=1e-4)


@pytest.mark.slow
def test_chaos_is_flagged_with_the_time_up_to_which_it_is_right():
    line, start = {"t": (0, 300), "x": (0, "32*pi")}, "u(t=0) = cos(x/16)*(1 + sin(x/16))"
    problem = mp.Problem("u_t + u*u_x + u_xx + u_xxxx = 0", line, start, **X)
    s = flagged(problem, "accurate up to t = ")
    until = float(re.search(r"up to t = (\d+)", s.message)[1])
    # The true solution stays odd about x = 8π, so any even part is error.
    even = abs(
        s([[until / 2], [300]], 8 * np.pi + np.arange(9))
        + s([[until / 2], [300]], 8 * np.pi - np.arange(9))
    )
    assert s.status == "sensitive" and even[0].max() < 1e-6 < even[1].max()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["kdv", "kuramoto-sivashinsky", "allen-cahn", "burgers-shock"])
def test_the_benchmarks_of_the_papers(name):
    s = solve(mp.catalog.get(name))
    assert "lattice" in s.message and s.converged and s.error() < max(1e-9, s.estimate)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vorticity", "cahn-hilliard"])
def test_patterns_in_two_dimensions(name):
    case = tomllib.loads((DATA / "evolutions.toml").read_text(encoding="utf-8"))[name]
    s, (t, x, y, right) = solve(mp.Problem(**case["problem"])), case["right"].values()
    assert s.converged
    np.testing.assert_allclose(s(t, x, y), right, atol=1e-8)


@pytest.mark.slow
def test_a_march_whose_errors_grew_is_repeated_more_strictly(monkeypatch):
    monkeypatch.setattr("minipinn.adaptive.on_lattice.budget.PER_STEP", 1e-2)  # so it economises
    line, start = {"t": (0, 150), "x": (0, "32*pi")}, "u(t=0) = cos(x/16)*(1 + sin(x/16))"
    problem = mp.Problem("u_t + u*u_x + u_xx + u_xxxx = 0", line, start, **X)
    s = solve(problem, tol=1e-6)
    assert s.converged and abs(s(150, 8 * np.pi)) < 1e-4
    monkeypatch.setattr("minipinn.adaptive.on_lattice.result.SECOND_TRY", 0)
    flagged(problem, "Not converged", tol=1e-6)


@pytest.mark.slow
def test_a_start_that_does_not_quite_suit_the_walls():
    start, odd = "u(t=0) = sin(pi*x)*sin(pi*y) + 1e-4", np.arange(1, 200, 2)
    s = solve(mp.Problem("u_t = laplacian(u)/10", SQUARE, [start, "u = 0 on boundary"]))
    of_one = np.sum(4 / np.pi / odd * np.sin(odd * np.pi / 2) * np.exp(-((odd * np.pi) ** 2) / 100))
    assert "lattice" in s.message and s.converged
    assert s(0.1, 0.5, 0.5) == pytest.approx(np.exp(-(np.pi**2) / 50) + 1e-4 * of_one**2, abs=1e-8)
