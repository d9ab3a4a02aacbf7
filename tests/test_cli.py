"""The minipinn command."""

import csv
import subprocess
import sys

import pytest

import minipinn as mp
from minipinn.cli import main
from minipinn.experiments import operator_recipes, phrases, recipes
from minipinn.kernels.native import usable_builds

QUICK = ["--steps", "3", "--width", "10"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_version():
    printed = subprocess.check_output([sys.executable, "-m", "minipinn", "--version"], text=True)
    assert printed == f"minipinn {mp.__version__}\n"


def test_list(capsys):
    assert main(["list"]) == 0
    assert [row.split()[0] for row in capsys.readouterr().out.splitlines()] == mp.catalog.names()


@pytest.mark.skipif(not usable_builds(), reason="needs the C core")
def test_info(capsys, monkeypatch):
    monkeypatch.setenv("MINIPINN_THREADS", "3")
    assert main(["info"]) == 0
    expected = {"backend: c", f"instruction set: {usable_builds()[-1]}", "threads: 3"}
    assert expected <= set(capsys.readouterr().out.splitlines())


def test_compare_prints_the_errors_that_the_library_gives(capsys, tmp_path):
    assert main(["compare", "transport-gaussian", *QUICK]) == 0
    rows = {row.split()[0]: row for row in capsys.readouterr().out.splitlines()}
    problem = mp.catalog.get("transport-gaussian")
    for label, init in [("Gaussian", mp.Gaussian(2.1)), ("informed", mp.Informed(0.096))]:
        s = mp.train(problem, mp.FourierNet(10, init), mp.Adam(5e-4), 3, progress=False)
        assert f"{s.residual:.2e}  {s.error():.2e}" in rows[label]
    assert (tmp_path / "compare.png").read_bytes().startswith(b"\x89PNG")


def read(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_compare_over_seeds_writes_a_table_and_keeps_its_runs(tmp_path):
    options = ["--seeds", "3", "--workers", "1", "--csv", "a.csv", "--runs", "kept"]
    assert main(["compare", "heat-single", *QUICK, *options]) == 0
    for row in read("a.csv"):
        assert row["runs"] == "3" and float(row["best"]) < float(row["error"]) < float(row["worst"])
    assert len(list(tmp_path.glob("kept/*.npz"))) == 6


PINNS = [name for name, entry in recipes.recipes().items() if "task" not in entry]


@pytest.mark.parametrize("name", PINNS)
def test_every_recipe_gives_a_table_and_a_figure(name, tmp_path, monkeypatch):
    entry = recipes.recipe(name)
    if any(isinstance(setup, dict) for setup in entry["setups"].values()):
        pytest.importorskip("optuna")
    if "layers" in entry["quick"]:
        pytest.importorskip("jax")
        entry["setups"] = dict(list(entry["setups"].items())[-1:])  # each takes a while to compile
    tiny = {"width": 6, "layers": [4], "trials": 1, "problems": entry["names"]["problems"][:1]}
    monkeypatch.setattr(recipes, "recipe", lambda _: entry | {"quick": entry["quick"] | tiny})
    assert main(["reproduce", name, "--steps", "3", "--seeds", "1", "--workers", "1"]) == 0
    assert [row["runs"] for row in read(f"{name}.csv")] == ["1"] * len(entry["setups"])
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("size", ["quick", "paper"])
@pytest.mark.parametrize("name", PINNS)
def test_every_setup_can_be_read_and_every_published_figure_has_one(name, size):
    entry = recipes.recipe(name)
    labels = {key.rpartition(": ")[2] for key in entry["setups"]}
    for problem in entry["names"]["problems"]:
        known = recipes.VOCABULARY | entry["names"] | entry[size] | mp.catalog._entry(problem)
        for member in entry["setups"].values():
            text = member if isinstance(member, str) else member["setup"]
            assert phrases.read(text, known | known.get(problem, {})).steps >= 100
        assert entry.get("published", {}).get(problem, {}).keys() <= labels


@pytest.mark.parametrize("name", [name for name in recipes.recipes() if name not in PINNS])
def test_every_operator_recipe_gives_a_table_with_its_baseline(name, tmp_path, monkeypatch):
    entry = recipes.recipe(name)
    known = operator_recipes.VOCABULARY | entry["names"] | entry["paper"]
    assert all(phrases.read(text, known).epochs >= 100 for text in entry["setups"].values())
    labels = [*entry.get("shown", []), *(k for by in entry["published"].values() for k in by)]
    assert set(labels) <= entry["setups"].keys()

    pytest.importorskip("jax")
    label = next(iter(entry["setups"]))
    entry |= {"setups": {label: entry["setups"][label]}, "shown": [label] * ("shown" in entry)}
    entry["quick"] |= {"samples": 10, "length": 32}
    monkeypatch.setattr(recipes, "recipe", lambda _: entry)
    for _ in ("run", "resume"):
        assert main(["reproduce", name, "--steps", "2", "--workers", "1"]) == 0
        rows = read(f"{name}.csv")
        assert (rows[0]["set-up"], rows[-1]["set-up"]) == ("baseline: mean", label)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_lists_its_recipes_and_corrects_a_name(capsys):
    assert main(["reproduce"]) == 0
    assert "a-figure-12" in capsys.readouterr().out
    assert main(["reproduce", "a-clam"]) == 2
    assert "Did you mean 'a-claim'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "toml",
    [
        'equation = "u_xx = 1"\ndomain = {x = [0, 1]}\nconditions = ["u = 0 on boundary"]',
        'equation = "u_t = laplacian(u)"\ndomain = {t = [0, 1], x = [0, 1], y = [0, 1]}\n'
        'conditions = ["u(t=0) = x"]\nwhere = ["x + y < 1"]\nexact = "x"',
    ],
    ids=["one coordinate, no exact", "three coordinates, cut"],
)
def test_compare_reads_a_file(tmp_path, toml):
    (tmp_path / "mine.toml").write_text(toml)
    assert main(["compare", "mine.toml", "--out", "mine.pdf", *QUICK]) == 0
    assert (tmp_path / "mine.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["burger"], "Did you mean 'burgers'"),
        (["absent.toml"], "absent.toml"),
        (["burgers", "--steps", "-1"], "steps must"),
        (["burgers", "--width", "0"], "width must"),
        (["burgers", "--width", "10000000000"], "MINIPINN_MEMORY_GB"),
        (["burgers", "--out", "absent/a.png"], "folder that exists"),
        (["burgers", "--out", "a.docx"], ".png"),
    ],
)
def test_a_mistake_gives_a_message_and_no_file(capsys, tmp_path, arguments, message):
    assert main(["compare", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_solve_writes_a_figure_and_a_solution(capsys, tmp_path):
    assert main(["solve", "heat-single"]) == 0
    assert "Converged" in capsys.readouterr().out
    assert mp.load("heat-single.npz").error() < 1e-10
    assert (tmp_path / "heat-single.png").read_bytes().startswith(b"\x89PNG")


def test_solve_keeps_a_result_that_did_not_converge_and_says_so(capsys, tmp_path):
    (tmp_path / "bad.toml").write_text('equation = "u_xx = 1"\ndomain = {x = [0, 1]}')
    assert main(["solve", "bad.toml", "--out", "a.svg", "--save", "b.npz"]) == 1
    assert "under-determined" in capsys.readouterr().out
    assert not mp.load("b.npz").converged
