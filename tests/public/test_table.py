"""Tables as functions, and functions of only some of the coordinates."""

import pickle

import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

import minipinn as mp

X, LINE = np.linspace(0, 1, 200), {"x": (0, 1)}
ROD = mp.Problem(
    "u_t = 0.1*u_xx",
    {"t": (0, 1), "x": (0, 1)},
    ["u(t=0) = u0(x)", "u = 0 on boundary"],
    parameters={"u0": "sin(pi*x)"},
    exact="sin(pi*x)*exp(-0.1*pi^2*t)",
)


def solved(u0):
    return mp.solve(ROD.replace(parameters={"u0": u0}), progress=False)


def test_rounding_is_noise_and_the_table_is_saved(tmp_path):
    u = solved(mp.Table(np.sin(np.pi * X).round(4), x=X))
    assert u.converged and u.error() < 1e-5 < u.estimate < 1e-4 and "rounding" in u.message
    u.save(tmp_path / "u.npz")
    for again in (mp.load(tmp_path / "u.npz"), pickle.loads(pickle.dumps(u))):
        assert again["u0"](0.3) == u["u0"](0.3) and "u_{0}" in again.problem._repr_latex_()


def test_full_digits_are_kept():
    assert solved(mp.Table(np.sin(np.pi * X)[::-1], x=X[::-1])).error() < 1e-11


@pytest.mark.parametrize("u0", [lambda x: np.sin(np.pi * x), lambda s: np.sin(np.pi * s)])
def test_a_python_function_of_one_coordinate(u0, tmp_path):
    u = solved(u0)
    u.save(tmp_path / "u.npz")
    assert u.error() == mp.load(tmp_path / "u.npz").error() < 1e-11


def test_a_named_formula_takes_any_argument():
    u = solved("sin(pi*x)")
    assert u["u0(x - t)"](0.1, 0.6) == pytest.approx(1) and u["u0(0.5)"]() == 1


def test_two_coordinates_are_matched_by_name():
    xs, ts = np.linspace(0, 1, 30), np.linspace(0, 1, 20)
    x, t = np.meshgrid(xs, ts, indexing="ij")
    anywhere = np.random.default_rng(0).random((2, 400))
    for table, error in [
        (mp.Table(np.sin(x + 3 * t), x=xs, t=ts), 1e-7),
        (mp.Table(np.sin(x + 3 * t).ravel(), t=t.ravel(), x=x.ravel()), 1e-7),
        (mp.Table(np.sin(anywhere[0] + 3 * anywhere[1]), x=anywhere[0], t=anywhere[1]), 1e-3),
    ]:
        problem = ROD.replace(parameters={"f": table})
        u = mp.train(problem, mp.FourierNet(1, mp.Gaussian(1)), mp.GD(0.1), 0, progress=False)
        assert u["f"](t=0.2, x=0.7) == pytest.approx(np.sin(1.3), abs=error)


def test_few_values_and_steps_are_followed():
    assert mp.Table([1, 2, 5], x=[0, 1, 2])([0, 1, 2]) == pytest.approx([1, 2, 5])
    step = mp.Table(1.0 * (X > 0.5), x=X)(np.linspace(0, 1, 999))
    assert step.min() == 0 and step.max() == pytest.approx(1)


@pytest.mark.parametrize(
    ("header", "row"),
    [("x,u0", "{x},{u}"), ("A rod\n\nT (K);X [m]", "{u};{x}"), ("run\tx\tu0", "7\t{x}\t{u}")],
)
def test_from_a_file_named_in_toml(header, row, tmp_path):
    rows = [row.format(x=x, u=np.sin(np.pi * x)) for x in X]
    (tmp_path / "u0.csv").write_text("\n".join([header, *rows]))
    (tmp_path / "p.toml").write_text(
        'equation = "u = u0"\ndomain = {x = [0, 1]}\nparameters = {u0 = {table = "u0.csv"}}'
    )
    table = mp.Problem.from_toml(tmp_path / "p.toml").parameters["u0"]
    assert table(x=0.25) == pytest.approx(np.sqrt(0.5))


@pytest.mark.parametrize(
    ("build", "match"),
    [
        (lambda: mp.Table(X, x=X / 2), "covers x from 0 to 0.5"),
        (lambda: mp.Table(X, y=X), "is along 'y'"),
        (lambda: mp.Table([1, 2, 3], x=[0, 1, 1]), "repeats the point x=1"),
        (lambda: mp.Table([1, np.nan], x=[0, 1]), "no finite value at x=1"),
        (lambda: mp.Table(X, x=X[1:]), "shape"),
        (lambda: mp.Table(X), "one or two coordinates"),
        (lambda: mp.Table(X, x=X, degree=3), "can only be 1"),
        (lambda: mp.Table(X, x=X, degree="1"), "can only be 1"),
        (lambda: mp.Table(X, x=X, t=X**2, degree=1), "full grid"),
        (lambda: X, r"Table\(values, x=xs\)"),
        (lambda: [1, 2], r"Table\(values, x=xs\)"),
    ],
)
def test_bad_input(build, match):
    with pytest.raises(mp.ProblemError, match=match):
        ROD.replace(parameters={"u0": build()})


def sine(rows, digits=17):
    x = np.linspace(0, 1, rows)
    return {"f": mp.Table(np.sin(9 * x).round(digits), x=x)}


@pytest.mark.parametrize(("rows", "digits"), [(6, 17), (7, 17), (8, 4), (12, 17)])
def test_few_rows_are_not_converged(rows, digits):
    problem = mp.Problem(
        "u' = 9*f", LINE, "u(0) = 0", parameters=sine(rows, digits), exact="1 - cos(9*x)"
    )
    with pytest.warns(mp.ConvergenceWarning, match="table 'f'.*degree=1"):
        u = mp.solve(problem, progress=False)
    assert u.error() < u.estimate


@pytest.mark.parametrize(("rows", "digits"), [(50, 17), (200, 4), (200, 2)])
def test_a_derivative_magnifies_the_error_of_a_table(rows, digits):
    problem = mp.Problem("u = diff(f, x)", LINE, parameters=sine(rows, digits), exact="9*cos(9*x)")
    u = mp.solve(problem, tol=1e-6, progress=False)
    assert u.converged and u.error() < u.estimate < 10 * u.error()


def test_straight_lines_are_solved_exactly():
    x, v = np.linspace(0, 1, 150), np.random.default_rng(0).normal(size=150).round(3)
    table = pickle.loads(pickle.dumps(mp.Table(v, x=x, degree=1)))
    assert table(X) == pytest.approx(np.interp(X, x, v), abs=1e-13)
    twice = make_interp_spline(x, v, 1).antiderivative(2)
    problem = mp.Problem("u'' = f", LINE, "u = 0 on boundary", parameters={"f": table})
    u = mp.solve(problem, progress=False)
    assert u.converged and u.estimate < 1e-10
    assert u(X) == pytest.approx(twice(X) - X * twice(1), abs=1e-13)


def test_straight_lines_on_a_grid_and_from_a_file(tmp_path):
    grid = mp.Table([[0, 0], [1, 2], [0, 0]], x=[0, 0.3, 1], y=[0, 1], degree=1)
    problem = mp.Problem(
        "u = f", LINE | {"y": (0, 1)}, parameters={"f": grid}, exact="min(x/.3, (1-x)/.7)*(1 + y)"
    )
    assert mp.solve(problem, progress=False).error() < 1e-11
    (tmp_path / "f.csv").write_text("x,f\n0,0\n0.5,1\n1,0")
    assert pickle.loads(pickle.dumps(mp.Table(tmp_path / "f.csv", degree=1)))(x=0.25) == 0.5
