"""Comparisons, tuning and recipes: on executors, interrupted, and with runs that fail."""

import csv
import multiprocessing
import shutil
import sys
import textwrap
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import Mock

import kept_runs
import numpy as np
import pytest
import threadpoolctl

import minipinn as mp
from minipinn import kernels
from minipinn.experiments import Setup, compare, jobs, migrate, recipes, tune
from minipinn.experiments.jobs import OperatorJob
from minipinn.experiments.setup import Fit

FIT = mp.Problem("u = sin(25*x)", {"x": (0, 1)}, exact="sin(25*x)")
NARROW = Setup(mp.FourierNet(30, mp.Gaussian(0.3), frozen=True), mp.Adam(1e-2), 60)
SETUPS = {"narrow": NARROW, "wide": NARROW.replace(sigma=4)}
QUIET = {"progress": False}


@dataclass(frozen=True)
class Failing(mp.Gaussian):
    def _draw(self, *_):
        raise ZeroDivisionError("no luck")


def errors(comparison):
    return {label: [s.error() for s in runs] for label, runs in comparison.runs.items()}


@pytest.fixture
def calls(monkeypatch):
    """The seed of each run that is really trained."""
    seeds = []
    monkeypatch.setattr(jobs, "train", lambda *a, **k: seeds.append(k["seed"]) or mp.train(*a, **k))
    return seeds


def test_the_table_holds_medians_and_ranges():
    result = compare(FIT, SETUPS, 3, **QUIET)
    wide = SETUPS["wide"]
    each = [mp.train(FIT, wide.network, wide.optimizer, 60, seed=s, **QUIET) for s in range(3)]
    row = result.rows[1]
    assert [row["best"], row["error"], row["worst"]] == sorted(s.error() for s in each)
    assert row["error"] < result.rows[0]["error"] / 3
    assert [len(panel.collections) for panel in result.plot()] == [2, 2]


def test_labels_stay_text(tmp_path):
    label = '=1+<b>$x$</b>,"'
    result = compare(FIT, {label: NARROW}, 1, **QUIET)
    result.to_csv(tmp_path / "t.csv")
    (row,) = csv.DictReader((tmp_path / "t.csv").read_text().splitlines())
    assert row["set-up"] == f"'{label}" and float(row["error"]) == result.rows[0]["error"]
    assert "<b>" not in result._repr_html_()
    assert result.plot()[0].get_legend().get_texts()[0].get_text() == label


def test_processes_give_the_same_runs():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        there = compare(FIT, SETUPS, 2, executor=pool, **QUIET)
    assert errors(there) == errors(compare(FIT, SETUPS, 2, **QUIET))


def test_a_dask_cluster_gives_the_same_runs(tmp_path):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        there = compare(FIT, SETUPS, 2, executor=client.get_executor(), folder=tmp_path, **QUIET)
    assert errors(there) == errors(compare(FIT, SETUPS, 2, **QUIET))
    assert len(list(tmp_path.iterdir())) == 4


def test_runs_on_an_executor_keep_to_one_core(monkeypatch):
    def threads():
        return max(kernels.thread_count(), *(p["num_threads"] for p in pools.info()))

    pools, seen = threadpoolctl.ThreadpoolController(), []
    monkeypatch.setenv("MINIPINN_THREADS", "3")
    monkeypatch.setattr(jobs, "train", lambda *a, **k: seen.append(threads()) or mp.train(*a, **k))
    with ThreadPoolExecutor(2) as pool:
        compare(FIT, SETUPS, 2, executor=pool, **QUIET)
    assert seen == [1] * 4 and kernels.thread_count() == 3


def test_an_interrupted_sweep_resumes(tmp_path, monkeypatch, calls):
    def until_seed_2(*arguments, **keywords):
        if keywords["seed"] == 2:
            raise KeyboardInterrupt
        return mp.train(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="2 of 4 runs"):
        patch.setattr(jobs, "train", until_seed_2)
        assert len(compare(FIT, {"a": NARROW}, 4, folder=tmp_path, **QUIET).runs["a"]) == 2
    resumed = compare(FIT, {"a": NARROW}, 4, folder=tmp_path, **QUIET)
    assert calls == [2, 3] and errors(resumed) == errors(compare(FIT, {"a": NARROW}, 4, **QUIET))


def test_a_run_from_disk_regains_an_exact_solution_that_no_file_can_hold(tmp_path, calls):
    problem = mp.Problem("u = sin(x)", {"x": (0, 1)}, exact=lambda x: np.sin(x))
    fresh, kept = (compare(problem, {"a": NARROW}, 1, folder=tmp_path, **QUIET) for _ in range(2))
    assert len(calls) == 1
    assert kept.runs["a"][0].diagnose().barron_error == fresh.runs["a"][0].diagnose().barron_error


def test_curves_beyond_the_last_colour_stay_distinct():
    run = compare(FIT, {"a": NARROW}, 1, **QUIET)
    labels = ["Gaussian, wide", "Gaussian, narrow", *"abcdefghi"]
    lines = replace(run, runs=dict.fromkeys(labels, run.runs["a"])).plot()[0].get_lines()
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == len(labels)


def test_a_changed_or_damaged_run_is_done_again(tmp_path, calls):
    def run(k, setup=NARROW):
        problem = mp.Problem("u = f", {"x": (0, 1)}, parameters={"f": lambda x: np.sin(k * x)})
        compare(problem, {"a": setup}, 1, folder=tmp_path, **QUIET)
        return len(calls)

    assert [run(1), run(1), run(2), run(1, NARROW.replace(lr=0.02))] == [1, 1, 2, 3]
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    assert [run(1), run(1)] == [4, 4]


def test_a_failed_run_loses_no_other():
    setups = {"bad": NARROW.replace(init=Failing(1)), "wild": Setup(NARROW.network, mp.GD(9), 50)}
    with pytest.warns(UserWarning, match="no luck"):
        result = compare(FIT, setups | SETUPS, 2, **QUIET)
    counts = [(row["runs"], row["failed"], row["diverged"]) for row in result.rows]
    assert counts == [(0, 2, 0), (2, 0, 2), (2, 0, 0), (2, 0, 0)]
    assert list(result.failures) == [("bad", 0), ("bad", 1)] and "n/a" in repr(result)
    with pytest.raises(ZeroDivisionError):
        compare(FIT, {"bad": setups["bad"]}, 2, **QUIET)


def test_tuning_finds_sigma_without_the_exact_solution():
    lying = mp.Problem("u = sin(25*x)", {"x": (0, 1)}, exact="x")
    one, other = (tune(p, NARROW, {"sigma": (0.1, 100)}, 12, **QUIET) for p in (FIT, lying))
    assert 2 < one.values["sigma"] < 15 and one.rows == other.rows
    assert one.best == NARROW.replace(**one.values)
    assert 0.3 in [row["sigma"] for row in one.rows]


def test_tuning_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match=r'pip install ".\[tune\]"'):
        tune(FIT, NARROW, {"sigma": (1, 2)})


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: compare(FIT, [NARROW]), "must be a dict"),
        (lambda: compare(FIT, SETUPS, 0), "seeds"),
        (lambda: compare(FIT, SETUPS, executor=4), "concurrent.futures"),
        (lambda: Setup(mp.Adam(1), NARROW.network, 1), "a network, an optimiser"),
        (lambda: tune(FIT, NARROW, {"sigm": (1, 2)}), "Did you mean 'sigma'"),
        (lambda: tune(FIT, NARROW, {"sigma": 3}), "least, greatest"),
        (lambda: tune(FIT, NARROW, {"sigma": (0, 1)}), "above 0"),
        (lambda: tune(FIT, NARROW, {3: (1, 2)}), "ranges must be a dict"),
        (lambda: tune(FIT, NARROW, {"sigma": (1, 2)}, score="error"), "score must be a function"),
        (lambda: tune(FIT, NARROW, {"sigma": (1, 2)}, score=str), "score must return one number"),
        (lambda: compare(FIT, SETUPS, folder=3), "folder must be a path"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    compare(FIT, {"a": NARROW}, 1, folder="~/runs", **QUIET).to_csv("~/a.csv")
    assert sorted(path.suffix for path in (tmp_path / "home").rglob("*.*")) == [".csv", ".npz"]


def test_a_folder_that_cannot_be_made_is_refused_before_any_run(tmp_path, calls):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match="Cannot write in"):
        compare(FIT, SETUPS, 1, folder=tmp_path / "file" / "runs", **QUIET)
    assert calls == []


@pytest.mark.filterwarnings("error")
def test_a_sweep_reports_runs_that_are_far_from_a_solution_without_warnings():
    (run,) = compare(FIT, {"a": NARROW.replace(steps=100, lr=1e-5)}, 1, **QUIET).runs["a"]
    assert "far from a solution" in run.message


@pytest.fixture
def released_runs(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "data" / "runs-6ec560a", tmp_path / "runs")


def test_the_runs_of_a_release_are_renamed_and_reused(released_runs, calls):
    before = {file.read_bytes() for file in released_runs.iterdir()}
    for _ in ("migrate", "use"):
        compare(kept_runs.PROBLEM, kept_runs.SETUPS, 1, folder=released_runs, **QUIET)
    names = [jobs.Job(kept_runs.PROBLEM, setup, 0).name() for setup in kept_runs.SETUPS.values()]
    assert calls == [] and {file.stem for file in released_runs.iterdir()} == set(names)
    assert {file.read_bytes() for file in released_runs.iterdir()} == before


def test_the_runs_of_a_release_are_read_where_they_cannot_be_renamed(
    released_runs, calls, monkeypatch
):
    monkeypatch.setattr(Path, "rename", Mock(side_effect=PermissionError))
    compare(kept_runs.PROBLEM, kept_runs.SETUPS, 1, folder=released_runs, **QUIET)
    assert calls == []


def test_a_function_is_known_by_the_coordinates_that_it_is_given():
    def name(f):
        return jobs.Job(kept_runs.PROBLEM.replace(parameters={"f": f}), NARROW, 0).name()

    assert name(lambda t, x: x) == name(lambda x, t: x) == name(lambda x: x) != name(lambda t, x: t)


def test_the_name_of_a_run_changes_only_with_a_step_in_migrate():
    """Or an upgrade would repeat every finished run."""
    setup = Setup(mp.FourierNet(2000, mp.Informed(0.62)), mp.GD("auto"), 1500)
    job = jobs.Job(mp.catalog.get("transport-gaussian"), setup, 0)
    assert migrate._released_name(job) == "23692a9ee8f3846dc9fe"
    assert job.name() == "e78e04ecef981e482461"
    fit = Fit(mp.operators.FNO(), mp.SOAP(), 30, "bsp")
    assert OperatorJob(np.zeros((2, 8)), np.ones((2, 8)), fit, 0).name() == "244cb18920f461466f76"


def test_the_template_of_a_recipe_runs():
    names = vars(mp) | vars(recipes) | {"Setup": Setup, "Iterator": Iterator}
    template = textwrap.dedent(recipes.__doc__.partition("copy:")[2])
    exec(template.replace("steps=300", "steps=2"), names)
    rows = [(row["problem"], row["set-up"], row["runs"]) for row in names["result"].rows]
    assert rows == [(p, f"sigma = {s}", 3) for p in ("cubic", "burgers") for s in (0.3, 3)]


def test_a_recipe_tunes_and_ranks_each_group_apart():
    @recipes.recipe(["fit-jump"], quick=recipes.Size(seeds=2, trials=1), paper=None)
    def two_groups(problem, size):
        idle = NARROW.replace(steps=0)
        yield recipes.Row("a", NARROW, group="first", published=0.5)
        yield recipes.Row("a", idle, group="second")
        yield recipes.Row("b", idle, group="first")
        yield recipes.Row("b", NARROW, group="second", tune={"lr": (0.02, 0.02)})

    result = recipes.reproduce(two_groups, two_groups.quick, **QUIET)
    columns = ("group", "set-up", "steps", "published", "lr")
    assert [tuple(map(row.get, columns)) for row in result.rows] == [
        ("first", "a", 60, 0.5, None),
        ("first", "b", 0, None, None),
        ("second", "a", 0, None, None),
        ("second", "b", 60, None, 0.02),
    ]
    assert "lr=0.02" in result.comparisons["second", "fit-jump"].runs["b"][1]._run["optimizer"]
    assert result.winners() == [
        "Lowest median error, first: a on 1 of 1",
        "Lowest median error, second: b on 1 of 1",
    ]
