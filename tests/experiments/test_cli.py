"""The minipinn command."""

import csv
import io
import itertools
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import minipinn as mp
from minipinn import cli
from minipinn.cli import main
from minipinn.experiments import Setup
from minipinn.experiments.benchmarks import CatalogProblem, DataSet
from minipinn.experiments.jobs import OperatorJob
from minipinn.experiments.papers import RECIPES, a_basic
from minipinn.experiments.recipes import Recipe, Row, Size, reproduce
from minipinn.experiments.setup import Fit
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


OPERATORS = [name for name, recipe in RECIPES.items() if recipe.benchmark is DataSet]
PINNS = [name for name in RECIPES if name not in OPERATORS]
DEEP = [name for name in PINNS if not RECIPES[name].rows.__module__.endswith("a_basic")]


def tiny(name):
    """A size with one problem, small networks and 3 steps; and its rows."""
    recipe = RECIPES[name]
    size = recipe.quick.replace(steps=3, width=6, trials=1, problems=recipe.problems[:1])
    size = size.replace(layers=[4], mlp=[4], kan=[2])
    return size, list(recipe.rows(size.problems[0], size))


def assert_reproduces(name, size, rows, monkeypatch):
    small = replace(RECIPES[name], rows=lambda *_: rows, quick=size, problems=size.problems)
    monkeypatch.setitem(RECIPES, name, small)
    assert main(["reproduce", name, "--seeds", "1", "--workers", "1"]) == 0
    assert [row["runs"] for row in read(f"{name}.csv")] == ["1"] * len(rows)
    assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * ("b-figure" in n)) for n in PINNS]
)
def test_every_recipe_gives_a_table_and_a_figure(name, monkeypatch):
    monkeypatch.setattr(a_basic, "WIDTH", 6)
    size, rows = tiny(name)
    if name in DEEP:  # a stand-in needs no compiling; the next test runs the real set-ups
        stand_in = Setup(mp.FourierNet(6, mp.Gaussian(1)), mp.Adam(1e-3), 3, points=50)
        stand_in = stand_in.replace(record=2)
        rows = [replace(rows[-1], setup=stand_in, tune=None)]
        size = size.replace(problems=["heat-single"])
    if any(row.tune for row in rows):
        pytest.importorskip("optuna")
    assert_reproduces(name, size, rows, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in DEEP if n == "b-figure-b1" or "b-figure" not in n])
@pytest.mark.jax
def test_the_first_and_last_rows_of_a_deep_recipe_run(name, monkeypatch):
    size, rows = tiny(name)
    assert_reproduces(name, size.replace(trials=0), [rows[0], rows[-1]], monkeypatch)


@pytest.mark.slow
@pytest.mark.jax
def test_ss_broyden_learns_the_first_driven_wave_as_its_recipe_sets_it_up():
    recipe = RECIPES["b-table-c1"]
    rows = recipe.rows("driven-wave-1", recipe.quick.replace(steps=20_000))  # it takes a 20th
    (setup,) = (row.setup for row in rows if row.label == "SS-Broyden, tanh")
    assert mp.train(mp.catalog.get("driven-wave-1"), **vars(setup), progress=False).error() < 2e-3


@pytest.mark.parametrize("size", ["quick", "paper"])
@pytest.mark.parametrize(
    ("figure", "table"),
    [("1", "table-1"), ("5", "table-2"), ("6", "figure-3"), ("7", "table-c1"), ("8", "table-4")],
)
def test_a_figure_of_paper_b_reuses_the_runs_of_a_table(figure, table, size):
    recipes = RECIPES[f"b-figure-{figure}"], RECIPES[f"b-{table}"]
    problem = recipes[0].problems[0]
    drawn, kept = ([row.setup for row in r.rows(problem, getattr(r, size))] for r in recipes)
    assert len(drawn) >= 4 and all(setup in kept for setup in drawn)


def test_kdv_balances_gradients_except_under_a_line_search():
    recipe = RECIPES["b-table-2"]
    setups = {row.label: row.setup for row in recipe.rows("kdv", recipe.paper)}
    assert setups["SOAP, SIREN"].weighting == setups["Adam, tanh"].weighting == "grad-norm"
    assert setups["SS-Broyden, SIREN"].weighting == {"initial": 25}
    assert setups["SS-Broyden, SIREN"].network == mp.deep.MLP([50] * 6, "sine")


def test_a_size_can_end_a_problem_early():
    size = Size(seeds=1, until={"heat-single": 0.1})
    assert CatalogProblem("heat-single", size, None).problem.domain["t"] == (0, 0.1)
    rows = [Row("only", Setup(mp.FourierNet(6, mp.Gaussian(1)), mp.Adam(1e-3), 1, points=50))]
    result = reproduce(Recipe(lambda *_: rows, ["heat-single"], size, size), size, progress=False)
    assert result.rows[0]["problem"] == result.draw()[0, 0].get_title() == "heat-single, t ≤ 0.1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", RECIPES)
def test_every_row_can_be_built_in_both_sizes_and_has_its_own_label(name):
    recipe = RECIPES[name]
    for size, problem in itertools.product([recipe.quick, recipe.paper], recipe.problems):
        rows = list(recipe.rows(problem, size))
        assert len({(row.group, row.label) for row in rows}) == len(rows) > 0
        assert name in OPERATORS or problem in mp.catalog.names()


@pytest.fixture(scope="module")
def fits():
    """One fitted operator for each data set."""
    return {}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n == "b-table-5")) for n in OPERATORS]
)
@pytest.mark.jax
def test_every_operator_recipe_gives_a_table_with_its_baseline(name, fits, tmp_path, monkeypatch):
    recipe = RECIPES[name]

    def rows(problem, size):  # one small model under every label, fitted once
        setup = Fit(mp.operators.FNO(2, 2, 1), mp.Adam(1e-3), size.steps, "bsp")
        return [replace(row, setup=setup) for row in recipe.rows(problem, size)]

    (data,), run = recipe.problems, OperatorJob.run
    monkeypatch.setattr(
        OperatorJob, "run", lambda *a: fits.setdefault(data, fits.get(data) or run(*a))
    )
    small = replace(recipe, rows=rows, quick=recipe.quick.replace(samples=10, length=32))
    monkeypatch.setitem(RECIPES, name, small)
    for _ in ("run", "resume"):
        assert main(["reproduce", name, "--steps", "2", "--seeds", "1", "--workers", "1"]) == 0
        labels = [row["set-up"] for row in read(f"{name}.csv")]
        assert labels[0] == "baseline: mean" and labels[-1] == rows("", small.quick)[-1].label
        assert len(fits[data].history.loss) == 2
        monkeypatch.delattr(OperatorJob, "run", raising=False)
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_lists_its_recipes_and_corrects_a_name(capsys):
    assert main(["reproduce"]) == 0
    assert (
        "a-figure-12         An informed initialisation from the wrong symbol\n"
        in capsys.readouterr().out
    )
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
        (["burgers", "--csv", "compare.png"], "its own name"),
        (["burgers", "--csv", "x" * 300], "x" * 300),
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


ROD = 'equation = "u_xx = 1"\ndomain = {x = [0, 1]}\nconditions = ["u = 0 on boundary"]\n'


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", "p.toml", "--csv", "p.toml"], "overwrite an input"),
        (["compare", "p.toml", "--csv", "sub/../p.toml"], "overwrite an input"),
        (["compare", "p.toml", "--csv", "sub/u.csv"], "overwrite an input"),
        (["compare", "p.toml", "--runs", "p.toml/runs"], "Cannot write in"),
        (["solve", "p.toml", "--out", "a.png", "--save", "p.toml"], "overwrite an input"),
        (["compare", "heat-single", "--csv", "p.toml"], "--overwrite"),
        (["compare", "heat-single", "--csv", "sub/u.csv"], "--overwrite"),
        (["compare", "p.toml", "--csv", "sub/u.csv", "--overwrite"], "overwrite an input"),
        (["solve", "p.toml", "--out", "a.png", "--save", "mine-2.npz"], "--overwrite"),
        (["solve", "p.toml", "--out", "mine-2.png"], "--overwrite"),
        (["solve", "p.toml"], "--overwrite"),
        (["eigen", "p.toml", "--out", "a.png", "--save", "mine.npz"], "--overwrite"),
        (["reproduce", "a-figure-4", "--out", "sub/u.png"], "--overwrite"),
        (["reproduce", "a-figure-4", "--runs", "p.toml"], "Cannot write in"),
        (["reproduce", "a-figure-4", "--out", "."], "folder that exists"),
    ],
)
def test_outputs_are_checked_before_any_work(capsys, tmp_path, arguments, message):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "u.csv").write_text("x,u\n0.5,-0.125\n")
    (tmp_path / "p.toml").write_text(ROD + 'data = "sub/u.csv"')
    (tmp_path / "p.png").write_bytes(b"\x89PNG, a photograph")
    np.savez(tmp_path / "mine-2.npz", x=[1.0])

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out and files() == before


@pytest.mark.parametrize(
    ("arguments", "written"),
    [
        (["solve", "heat-single"], ["heat-single.npz", "heat-single.png"]),
        (["compare", "heat-single", *QUICK, "--csv", "a.csv"], ["a.csv", "compare.png"]),
    ],
)
def test_files_are_written_even_if_the_results_cannot_be_printed(
    tmp_path, monkeypatch, arguments, written
):
    class Closed(io.StringIO):
        def write(self, text):
            if "residual" in text or "Time" in text:
                raise BrokenPipeError
            return super().write(text)

    monkeypatch.setattr(sys, "stdout", Closed())
    assert main(arguments) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == written


def test_a_console_without_greek_letters(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["reproduce"]) == 0
    assert rb"1/(\u03c3p" in sys.stdout.buffer.getvalue()


def test_paths_may_start_at_home(tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(home))
    (home / "p.toml").write_text(ROD)
    assert (
        main(["compare", "~/p.toml", *QUICK, "--out=~/a.png", "--csv=~/a.csv", "--runs=~/r"]) == 0
    )
    assert sorted(path.name for path in home.iterdir()) == ["a.csv", "a.png", "p.toml", "r"]


@pytest.mark.parametrize("figure", ["a.png", "a.pdf", "a.svg", "a.jpg"])
def test_a_command_may_overwrite_if_told_and_then_replaces_its_own_results(figure):
    for name in (figure, "a.npz"):
        Path(name).write_text("mine")
    assert main(["solve", "heat-single", "--out", figure, "--overwrite"]) == 0
    assert main(["solve", "heat-single", "--out", figure]) == 0
    assert mp.load("a.npz").converged


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    monkeypatch.setattr(cli, "ProcessPoolExecutor", Mock())
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("MINIPINN_THREADS", "128")
    cli._pool(None)
    assert cli.ProcessPoolExecutor.call_args[0][0] == 61
