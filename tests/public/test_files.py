"""Saving and loading, and what happens when either goes wrong."""

import json
import os
import pickle

import numpy as np
import pytest

import minipinn as mp

X = np.linspace(0, 1, 5)


def run(problem, start=None):
    start = start or mp.FourierNet(5, mp.Gaussian(1))
    return mp.train(problem, start, mp.Adam(1e-3), 3, progress=False)


@pytest.fixture(scope="module")
def solution():
    problem = mp.Problem(
        ["u' = k*v", "v' = -c*u"],
        {"x": (0, "2*pi")},
        "u(0) = 1",
        fields=["u", "v"],
        parameters={"c": np.float32(0.5)},
        periodic="x",
        infer={"k": 1},
        exact={"u": "cos(x)"},
    )
    return run(problem)


@pytest.fixture
def path(solution, tmp_path):
    solution.save(tmp_path / "saved.npz")
    return tmp_path / "saved.npz"


def assert_same(copy, solution):
    np.testing.assert_array_equal(copy["v"].diff("x")(X), solution["v"].diff("x")(X))
    np.testing.assert_equal(vars(copy.history), vars(solution.history))
    for name in ("residual", "converged", "message", "parameters"):
        assert getattr(copy, name) == getattr(solution, name)
    assert copy.error() == solution.error()


def rewrite(path, change):
    """Let `change` edit the header and the arrays of a saved file."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def test_a_loaded_or_unpickled_solution_is_the_same(solution, path):
    assert_same(mp.load(path), solution)
    assert_same(pickle.loads(pickle.dumps(solution)), solution)


def test_python_functions_are_left_out_but_the_results_survive(tmp_path):
    problem = mp.Problem("u' = f", {"x": (0, 1)}, parameters={"f": np.cos}, exact=lambda x: x)
    original = run(problem)
    original.save(tmp_path / "s.npz")
    mp.load(tmp_path / "s.npz").save(tmp_path / "again.npz")
    copy = mp.load(tmp_path / "again.npz")
    assert (copy(0.3), copy.error()) == (original(0.3), original.error())
    assert run(problem, copy)(0.3) == run(problem, original)(0.3)
    with pytest.raises(mp.ProblemError, match="'f' was a Python function"):
        run(copy.problem, copy)


def test_a_truncated_or_foreign_file_is_reported(path):
    whole = path.read_bytes()
    np.savez(path, x=X)
    for data in (b"", b"x = 1\n", whole[: len(whole) // 2], whole[:-1], path.read_bytes()):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"saved\.npz is damaged"):
            mp.load(path)


def test_a_changed_byte_is_reported_or_harmless(solution, path):
    whole = path.read_bytes()
    for at in range(0, len(whole), 37):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :])
        try:
            copy = mp.load(path)
        except ValueError as error:
            assert "damaged" in str(error)
        else:
            assert_same(copy, solution)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: header.pop("problem"),
        lambda header, arrays: header["problem"].update(equation="u = ("),
        lambda header, arrays: arrays.clear(),
        lambda header, arrays: arrays.update({k: np.zeros(2) for k in arrays}),
        lambda header, arrays: arrays.update({k: v.astype(object) for k, v in arrays.items()}),
    ],
    ids=["no problem", "bad equation", "no arrays", "wrong shapes", "pickled arrays"],
)
def test_wrong_contents_are_reported(path, change):
    rewrite(path, change)
    with pytest.raises(ValueError, match="damaged"):
        mp.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, lambda header, _: header.update(format=99))
    with pytest.raises(ValueError, match="Upgrade"):
        mp.load(path)


def test_a_failed_save_leaves_the_old_file_whole(solution, path, monkeypatch):
    def disk_full(_):
        raise OSError("No space left on device")

    old = path.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        solution.save(path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_file_or_folder(solution, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npz"):
        mp.load(tmp_path / "absent.npz")
    with pytest.raises(FileNotFoundError, match="no folder"):
        solution.save(tmp_path / "absent" / "s.npz")


def test_a_table_of_straight_lines_stays_one(tmp_path):
    (tmp_path / "f.csv").write_text("x,f\n0,0\n0.5,1\n1,0\n")
    (tmp_path / "p.toml").write_text(
        'equation = "u = f"\ndomain = {x = [0, 1]}\nparameters.f = {table = "f.csv", degree = 1}'
    )
    run(mp.Problem.from_toml(tmp_path / "p.toml")).save(tmp_path / "s.npz")
    assert mp.load(tmp_path / "s.npz")["f"](0.25) == pytest.approx(0.5)
