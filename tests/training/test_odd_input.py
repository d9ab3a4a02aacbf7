"""Odd arguments give the right result, a warning, or an error that names the remedy."""

import pickle
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup
from minipinn.experiments.jobs import Job

TX = {"t": (0, 1), "x": (0, 2)}
NETWORK, ADAM = mp.FourierNet(4, mp.Gaussian(1)), mp.Adam(1e-3)


def trained(problem, network=NETWORK, **keywords):
    return mp.train(problem, network, ADAM, 1, **{"points": 50, "progress": False} | keywords)


def circle(x, y):
    return x**2 + y**2


@pytest.fixture(scope="module")
def u():
    return trained(mp.Problem("u = t*x", TX, exact="t*x"))


def test_a_misleading_suffix_warns_and_the_file_still_loads(u, tmp_path):
    for _ in range(2):  # the second time, it replaces its own file
        with pytest.warns(UserWarning, match=r"never a \.csv file.*\.npz") as caught:
            u.save(tmp_path / "u.csv")
    assert caught[0].filename == __file__
    assert mp.load(tmp_path / "u.csv")(0.5, 1) == u(0.5, 1)


def test_saving_destroys_no_table(u, tmp_path):
    (tmp_path / "u.csv").write_text("t,x,u\n0,0,1\n")
    with zipfile.ZipFile(tmp_path / "u.xlsx", "w") as sheet:
        sheet.writestr("workbook.xml", "")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(ValueError, match="would destroy"):
            u.save(path)
        assert path.read_bytes() == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["u.npz", "u", "run-0.5"])
def test_a_path_may_start_at_home(u, tmp_path, monkeypatch, name):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    u.save(f"~/{name}")
    assert (tmp_path / name).exists() and mp.load(f"~/{name}")(0.5, 1) == u(0.5, 1)


def test_what_is_no_file(u, tmp_path):
    for call in (u.save, mp.load):
        with pytest.raises(TypeError, match="must be a path"):
            call(None)
    with pytest.raises(IsADirectoryError, match="is a folder"):
        u.save(tmp_path)


def test_text_is_no_switch():
    with pytest.raises(ValueError, match="frozen must be True or False; got 'False'"):
        mp.FourierNet(4, mp.Gaussian(1), frozen="False")


def test_an_array_is_no_switch(u):
    with pytest.raises(ValueError, match="progress must be True or False"):
        trained(u.problem, progress=np.zeros(3))
    with pytest.raises(ValueError, match="frozen must be True or False"):
        mp.FourierNet(4, mp.Gaussian(1), frozen=[True, False])


def test_a_slice_lies_in_the_domain(u):
    for plot in (u.plot, u.diff("x").plot, u.diagnose().plot_errors, u.diagnose().plot_signal):
        with pytest.raises(ValueError, match=r"t = 50 is outside.*from 0 to 1"):
            plot(t=50)
    for value in (np.nan, [[0, 1]], [0, np.nan], "end", None):
        with pytest.raises(ValueError, match="t must be one finite number"):
            u.plot(t=value)
    assert not plt.get_fignums()
    assert u.plot(t=1 + 1e-12).get_title() == "t = 1"
    assert trained(mp.Problem("u = t", TX, periodic="x")).plot(x=50).get_title() == "x = 50"


@pytest.mark.parametrize("ax", [0.5, 0, "u", [0.1, 0.2], {"t": 0.5}, np.zeros(3)], ids=repr)
def test_what_is_no_axes(u, ax):
    d = u.diagnose()
    for plot in (u.plot, u["u"].plot, u.history.plot, d.plot_errors, d.plot_error_spectrum):
        with pytest.raises(TypeError, match="ax must be matplotlib axes"):
            plot(ax)
    with pytest.raises(TypeError, match="ax must be matplotlib axes"):
        mp.symbol(u.problem).plot(ax=ax)


def test_a_loaded_solution_that_had_a_python_function_can_be_pickled(tmp_path):
    problem = mp.Problem("u = f", TX, parameters={"f": lambda t, x: t}, exact=lambda t, x: t)
    u = trained(problem)
    u.save(tmp_path / "u.npz")
    again = pickle.loads(pickle.dumps(mp.load(tmp_path / "u.npz")))
    assert again(0.5, 1) == u(0.5, 1) and again.error() == u.error()
    with pytest.raises(mp.ProblemError, match="was a Python function"):
        trained(again.problem)


def test_a_solution_whose_shape_is_a_python_function_can_be_pickled(tmp_path):
    square = {"x": (-1, 1), "y": (-1, 1)}
    u = trained(mp.Problem("u = 1", square, parameters={"r": circle}, where="r <= 1"))
    u.save(tmp_path / "u.npz")
    for s in (u, mp.load(tmp_path / "u.npz")):
        assert pickle.loads(pickle.dumps(s))(0.1, 0.2) == u(0.1, 0.2)


def test_a_sweep_knows_a_solution_by_its_values():
    def name(f):
        return Job(mp.Problem("u = f", TX, parameters={"f": f}), Setup(NETWORK, ADAM, 1), 0).name()

    line = mp.Problem("u = g", {"x": (0, 2)}, parameters={"g": lambda x: x})
    first, second = trained(line), trained(line, seed=1)
    assert name(first) == name(trained(line)) == name(first["u"])
    assert len({name(first), name(second), name(first.diff("x"))}) == 3


def test_patches_that_need_a_python_function_are_pickled_but_not_saved(tmp_path):
    parameters = {"r": circle, "k": "where(r < 0.25, 10, 1)"}
    square = {"x": (-1, 1), "y": (-1, 1)}
    plate = mp.Problem("div(k*grad(u)) = 0", square, ["u = x on boundary"], parameters=parameters)
    u = mp.solve(plate, tol=1e-2, progress=False)
    assert pickle.loads(pickle.dumps(u))(0.3, 0.3) == u(0.3, 0.3)
    with pytest.raises(ValueError, match="Python function 'r'"):
        u.save(tmp_path / "u.npz")
    assert not list(tmp_path.iterdir())
