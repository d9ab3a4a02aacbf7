"""Python functions as parameters: their jumps, kinks and narrow features are found and solved."""

import functools
import itertools
import pickle
import sys
import time

import numpy as np
import pytest
from scipy.special import erf

import minipinn as mp
from minipinn.kernels import Points
from minipinn.notation import python
from minipinn.problem.blocks.block import FormulaBlock, Formulas

LINE, SQUARE = {"x": (0, 1)}, {"x": (0, 1), "y": (0, 1)}
EDGES, LAYERS = np.linspace(0, 1, 21), np.random.default_rng(0).uniform(0.1, 10, 20)


def wall(k, resistance):
    """(k·u')' = 0 is solved by the resistance ∫dx/k, scaled to end at 1."""
    return mp.Problem(
        "diff(k*u_x, x) = 0",
        LINE,
        ["u(0) = 0", "u(1) = 1"],
        parameters={"k": k},
        exact=lambda x: (resistance(x) - resistance(0.0)) / (resistance(1.0) - resistance(0.0)),
    )


def assert_solved(problem, error=1e-8):
    solution = mp.solve(problem, progress=False)
    assert solution.converged
    assert solution.error() < error
    return solution


def switches(f, domain=LINE, **keywords):
    return mp.Problem("u = f", domain, parameters={"f": f}, **keywords).equations.switches


WALLS = {
    "step": (lambda x: np.where(x < 0.3, 1, 0.01), lambda x: x + 99 * np.maximum(x - 0.3, 0)),
    "faint": (lambda x: 1 / (1 + 1e-5 * (x > 0.7)), lambda x: x + 1e-5 * np.maximum(x - 0.7, 0)),
    "film": (
        lambda x: np.where((x > 0.6) & (x < 0.60001), 1e-4, 1),
        lambda x: x + 9999 * np.clip(x - 0.6, 0, 1e-5),
    ),
    "layers": (
        lambda x: LAYERS[np.clip((20 * x).astype(int), 0, 19)],
        lambda x: np.interp(x, EDGES, np.r_[0, np.cumsum(1 / LAYERS)]),
    ),
    "table": (
        lambda x: np.interp(x, [0, 0.4, 1], [1, 3, 3]),
        lambda x: np.log(1 + 5 * np.minimum(x, 0.4)) / 5 + np.maximum(x - 0.4, 0) / 3,
    ),
    "tanh": (
        lambda x: 1 / (2 + np.tanh((x - 0.3) / 2e-4)),
        lambda x: 2 * x + 2e-4 * np.logaddexp((x - 0.3) / 2e-4, (0.3 - x) / 2e-4),
    ),
    "ripples": (lambda x: 1 / (2 + np.cos(200 * x)), lambda x: 2 * x + np.sin(200 * x) / 200),
}


@pytest.mark.parametrize("name", WALLS)
def test_a_conductivity_inside_diff(name):
    assert_solved(wall(*WALLS[name]))


def test_a_jump_is_located_to_rounding():
    assert switches(lambda x: np.exp(x) * (x >= 1 / 3)) == ([(0, 1 / 3)], [])


@pytest.mark.parametrize(
    "f",
    [
        np.sin,
        np.sqrt,
        np.log,
        lambda x: np.exp(-(((x - 0.4) / 0.02) ** 2)).astype("f"),
        lambda x: np.sin(900 * x),
        lambda x: np.exp(x).astype("f"),
    ],
)
def test_a_smooth_function_gets_no_planes(f):
    equations = mp.Problem("u = f", LINE, parameters={"f": f}).equations
    assert equations.switches == ([], [])
    assert not python.unsolved(equations.formulas)


@pytest.mark.parametrize("w", [1e-3, 1e-4, 2e-6])
def test_a_narrow_source(w):
    def u(x):
        z = (x - 0.3713) / w
        return w * (z * erf(z) + np.exp(-(z**2)) / np.sqrt(np.pi))

    parameters = {"f": lambda x: 2 * np.exp(-(((x - 0.3713) / w) ** 2)) / w / np.pi**0.5, "g": u}
    assert_solved(mp.Problem("u'' = f", LINE, "u = g on boundary", parameters=parameters, exact=u))


def test_a_kick_in_time():
    kick = {"f": np.vectorize(lambda t: 1e3 if 0.37 < t < 0.371 else 0.0)}
    exact = "1 + 1000*min(max(t - 0.37, 0), 0.001)"
    assert_solved(mp.Problem("u' = f", {"t": (0, 1)}, "u(0) = 1", parameters=kick, exact=exact))


def test_the_second_derivative_of_a_kink_is_a_point_load():
    def f(x):
        return np.abs(x - 0.37) + np.sin(x)

    equation = "u'' = diff(f, x, 2)"
    assert_solved(mp.Problem(equation, LINE, "u = f on boundary", parameters={"f": f}, exact=f))


def plate(k, edge="x"):
    parameters = {"k": k, "g": edge}
    return mp.Problem(
        "div(k*grad(u)) = 0", SQUARE, "u = g on boundary", parameters=parameters, exact=edge
    )


def test_an_oblique_interface(tmp_path):
    def k(x, y):
        return np.where(x + y / 2 < 0.7, 1, 4)

    solution = assert_solved(plate(k, lambda x, y: (x + y / 2 - 0.7) / k(x, y)))
    solution.save(tmp_path / "plate.npz")
    assert mp.load(tmp_path / "plate.npz")(0.6, 0.6) == pytest.approx(0.05)


def test_a_circle_is_fitted_to_rounding():
    problem = plate(lambda x, y: 1.0 + ((x - 0.4) ** 2 + (y - 0.5) ** 2 < 0.04))
    (curve,), region = problem.equations.switches[1], problem.equations.region
    angles = np.arange(7.0)
    for radius, sign in [(0.2 - 1e-13, 1), (0.2 + 1e-13, -1)]:
        x = [0.4, 0.5] + radius * np.c_[np.cos(angles), np.sin(angles)]
        centre = region.evaluate(curve, np.array([[0.4, 0.5]]))
        assert (sign * centre * region.evaluate(curve, x) > 0).all()


@pytest.mark.slow
def test_another_curve_is_never_converged():
    problem = plate(lambda x, y: 1 + 0.5 * (x < 0.5 + 0.1 * np.sin(5 * y)))
    with pytest.warns(mp.ConvergenceWarning, match=r"'k' jumps.*where\(\)"):
        assert not mp.solve(problem, tol=0.1, progress=False).converged


def test_the_message_states_what_could_be_missed():
    problem = mp.Problem("u' = f", LINE, "u(0) = 0", parameters={"f": np.cos}, exact="sin(x)")
    solution = assert_solved(problem)
    assert "In the Python function 'f', a feature narrower than" in solution.message
    assert pickle.loads(pickle.dumps(solution)).message == solution.message


def test_the_scan_stays_in_the_region():
    def f(x, y):
        assert (x**2 + y**2 <= 1).all()
        return 1.0 * (x > 0.25)

    assert switches(f, SQUARE, where="x^2 + y^2 <= 1")[0] == [(0, pytest.approx(0.25, abs=1e-15))]


def test_a_function_that_fails_in_the_scan_is_named():
    formulas = mp.Problem("u = f", LINE, parameters={"f": lambda x: 1 // 0}).equations.formulas
    assert "failed when it was scanned" in python.could_be_missed(formulas)


def spacing(f):
    ((_, seen),) = python.scanned(mp.Problem("u = f", LINE, parameters={"f": f}).equations.formulas)
    return seen.found.spacing[0]


def test_a_slow_function_is_scanned_once_and_coarsely():
    points = []

    @functools.partial(np.vectorize, otypes=[float])
    def f(x):
        points.append(x)
        return x + sum(0 for _ in range(700))

    equations = mp.Problem("u = f", LINE, parameters={"f": f}).equations
    assert not points
    assert equations.switches == ([], [])
    assert "narrower than 0.0002 in x" in python.could_be_missed(equations.formulas)
    assert len(points) < 10_000


def test_a_cheap_loop_over_the_points_is_scanned_in_full():
    assert spacing(lambda x: np.array([value if value < 2 else 2.0 for value in x])) == 2**-18


def test_the_clock_decides_only_whether_a_scan_is_announced(monkeypatch):
    def spike(x):
        return np.exp(-(((x - 0.3713) / 2e-6) ** 2))

    on_an_idle_machine = switches(spike)
    monkeypatch.setattr(time, "perf_counter", functools.partial(next, itertools.count(step=100)))
    with pytest.warns(UserWarning, match="'f' is slow.*Table"):
        assert switches(spike) == on_an_idle_machine != ([], [])


def test_a_scan_leaves_a_debugger_in_place():
    before = sys.gettrace()
    sys.settrace(debugger := lambda *_: None)
    try:
        assert spacing(np.sin) == 2**-18 and sys.gettrace() is debugger
    finally:
        sys.settrace(before)


def test_a_condition_may_differentiate_a_function_that_jumps_elsewhere():
    conditions = ["u(0) = 0", "diff(k*u, x)(x=1) = 2"]
    parameters = {"k": lambda x: 1.0 + (x > 0.5)}
    assert_solved(mp.Problem("u'' = 0", LINE, conditions, parameters=parameters, exact="x"))


@pytest.mark.filterwarnings("ignore::minipinn.ConvergenceWarning")
def test_train_warns_and_goes_on():
    with pytest.warns(UserWarning, match="differentiates across a jump"):
        mp.train(
            wall(*WALLS["step"]),
            mp.FourierNet(16, mp.Gaussian(3)),
            mp.Adam(1e-3),
            steps=2,
            progress=False,
        )


@pytest.mark.parametrize(
    ("k", "text", "domain"),
    [
        (lambda T: 1 + T, "k", LINE),
        (lambda T=300: 1 + T, "k", LINE),
        (lambda T, slope=1: 1 + slope * T, "k", LINE),
        (lambda x, T: 1 + T + 0 * x, "k", LINE),
        (lambda T, x: 1 + T + 0 * x, "k(x, T)", LINE),
        (functools.partial(lambda a, T: a + T, 1), "k", LINE),
        (np.vectorize(lambda T: 1 + T), "k", LINE),
        (np.sqrt, "k((1 + T)^2)", LINE),
        (mp.Table([1, 2], T=[0, 1]), "k", LINE),
    ],
)
def test_a_function_may_take_a_field(k, text, domain):
    conditions, exact = ["T(0) = 0", "T(1) = 1"], "sqrt(1 + 3*x) - 1"
    problem = mp.Problem(
        f"div({text}*grad(T)) = 0", domain, conditions, fields="T", parameters={"k": k}, exact=exact
    )
    block = FormulaBlock(
        problem.equations.residuals[0], Points(np.array([[0.5]])), problem.equations
    )
    model = Formulas(problem.equations.region, (problem.exact_formulas["T"],))
    assert abs(block.value(block.inputs(model, np.zeros(0)))) < 1e-11


@pytest.mark.parametrize("k", [lambda temp: temp, lambda dTdx: dTdx])
def test_a_name_that_only_suggests_a_field_is_refused(k):
    with pytest.raises(mp.ProblemError, match=r"field 'T'.*as in k\(T\)"):
        mp.Problem("div(k*grad(T)) = 0", LINE, fields="T", parameters={"k": k})


def value_of(f, text="f", fields="u"):
    problem = mp.Problem(
        f"{fields} = {text}", {"t": (0, 1), "y": (0, 1)}, fields=fields, parameters={"f": f}
    )
    return problem.equations.region.evaluate(problem.scope.values["f"], np.array([[0.25, 0.5]]))[0]


def test_arguments_are_matched_by_name():
    assert value_of(lambda y, t: y - t) == value_of(lambda a, b: b - a) == 0.25
    assert value_of(lambda y, u=3: u * y) == value_of(lambda s, a=3: a * s, "f(y)") == 1.5
    assert value_of(lambda _, y: y) == 0.5
    assert value_of(np.sinc, "f(y)", fields="x") == pytest.approx(2 / np.pi)
    with pytest.raises(mp.ProblemError, match="its 'y' would be given t"):
        value_of(lambda y, time: y)
    assert value_of(np.vectorize(lambda y, t: y - t)) == 0.25


@pytest.mark.parametrize(
    ("f", "domain", "match"),
    [
        (lambda x, a: a * x, SQUARE, "takes 'a', which is a parameter"),
        (lambda D: D, LINE, "takes 'D'.*inferred"),
        (lambda r, theta: r, SQUARE, "its 'r' would be given x"),
        (lambda x, y: x, {"r": (1, 2), "θ": (0, 1)}, "its 'x' would be given r"),
    ],
)
def test_other_misleading_arguments_are_refused(f, domain, match):
    with pytest.raises(mp.ProblemError, match=match):
        mp.Problem("u = D*f", domain, parameters={"f": f, "a": 2}, infer={"D": 1})
