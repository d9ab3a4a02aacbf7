"""A script can be run twice, and destroys none of the user's files."""

import copy
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import minipinn as mp
from minipinn.experiments import Setup, compare

TOML = """equation = "u' = f"
domain = {x = [0, 1]}
conditions = "u(0) = 0"
parameters = {f = {table = "f.csv"}}
data = "d.csv"
"""
INPUTS = {"p.toml": TOML, "f.csv": "x,f\n0,2\n1,2\n", "d.csv": "x,u\n0.25,0.5\n0.5,1\n"}


@pytest.fixture
def s(tmp_path, monkeypatch):
    """A solution of a problem that reads three files, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    return mp.solve(mp.Problem.from_toml("p.toml"))


def assert_kept(write, path):
    before = Path(path).read_bytes()
    with pytest.raises(ValueError, match="overwrite=True"):
        write(path)
    assert Path(path).read_bytes() == before


def test_save_replaces_only_what_it_saved(s):
    Path("script.py").write_text("print(1)\n")
    np.savez("mine.npz", x=[1.0])
    np.savez("headed.npz", header=np.frombuffer(b'{"format": 1}', np.uint8))
    for name in ("script.py", "mine.npz", "headed.npz", "d.csv"):
        assert_kept(s.save, name)
    with pytest.raises(ValueError, match="True or False"):
        s.save("mine.npz", overwrite="no")
    s.save("mine.npz", overwrite=True)
    Path("empty.npz").touch()
    for name in ("mine.npz", "empty.npz"):
        s.save(name)
        assert mp.load(name)(0.5) == s(0.5)


def test_save_replaces_files_of_every_format(s):
    samples = list((Path(__file__).parents[1] / "data").rglob("*.npz"))
    assert samples
    for sample in samples:
        s.save(shutil.copy(sample, "old.npz"))
        assert mp.load("old.npz")(0.5) == s(0.5)


def test_export_keeps_an_input_under_any_name(s, tmp_path, monkeypatch):
    Path("sub").mkdir()
    Path("soft.nc").symlink_to("p.toml")
    Path("hard.csv").hardlink_to("d.csv")
    monkeypatch.chdir("sub")
    for name in ("d.csv", "f.csv", "sub/../d.csv", "soft.nc", "hard.csv"):
        assert_kept(s.export, f"../{name}")
    (tmp_path / "d.csv").write_text(INPUTS["d.csv"] + "0.75,1.5\n")
    assert_kept(s.export, tmp_path / "d.csv")


def test_inputs_are_remembered_wherever_a_problem_goes(s, tmp_path):
    s.save("s.npz")
    assert tmp_path.name.encode() not in Path("s.npz").read_bytes()
    problems = [s.problem.replace(exact="2*x"), copy.deepcopy(s.problem)]
    for earlier in (s, s["u_x"]):
        problems.append(mp.Problem("u = g", {"x": (0, 1)}, parameters={"g": earlier}))
    for later in (*map(mp.solve, problems), pickle.loads(pickle.dumps(s)), mp.load("s.npz")):
        assert_kept(later.export, "d.csv")
        assert_kept(later.export, "f.csv")


def test_export_replaces_other_files_and_an_input_if_told(s):
    Path("u.csv").write_text("anything")
    for _ in range(2):
        s.export("u.csv", x=3)
    s.export("d.csv", overwrite=True, x=3)
    assert Path("d.csv").read_bytes() == Path("u.csv").read_bytes()
    assert Path("u.csv").read_bytes().startswith(b"x,u")


def test_a_table_of_results_replaces_only_another(s):
    setup = Setup(mp.FourierNet(5, mp.Gaussian(1)), mp.Adam(1e-3), 1, points=10)
    table = compare(s.problem, {"σ = 1": setup}, 1, progress=False)
    for name in INPUTS:
        assert_kept(table.to_csv, name)
    table.to_csv("d.csv", overwrite=True)
    assert Path("d.csv").read_text("utf-8").startswith("\ufeffset-up,")  # for Excel
    replace(table, rows=table.rows * 2).to_csv("d.csv")
    assert Path("d.csv").read_text("utf-8").count("σ") == 2
