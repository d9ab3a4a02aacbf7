"""The page of the papers' results is what its data builds, and leaves nothing out."""

import importlib.util
import re
import shutil
from pathlib import Path

import pytest

from minipinn.cli import main
from minipinn.experiments.papers import RECIPES

DOCS = Path(__file__).parents[2] / "docs"
CAPTIONS = {
    "a": {"Figure": "1 2 3 4 5 6 7 8 9 10 11 12", "Table": "1 2 3 4 5"},
    "b": {
        "Figure": "1 2 3 4 5 6 7 8 9 10 B.1 D.2 D.3 E.4 E.5 E.6 E.7",
        "Table": "1 2 3 4 5 6 C.1 E.2 E.3 E.4",
    },
}


@pytest.fixture
def build():
    spec = importlib.util.spec_from_file_location("build", DOCS / "papers" / "build.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_committed_page_is_what_the_data_builds(build):
    page = (DOCS / "papers.md").read_text(encoding="utf-8")
    assert page == build.page(), "Run python docs/papers/build.py"
    pictures = {path.relative_to(DOCS).as_posix() for path in DOCS.glob("papers/**/*.png")}
    assert pictures == set(re.findall(r"\]\((\S+\.png)\)", page))


@pytest.mark.parametrize("paper", "ab")
def test_every_table_figure_and_recipe_is_listed(build, paper):
    entries = build.entries(paper)
    captions = {f"{kind} {n}" for kind, numbers in CAPTIONS[paper].items() for n in numbers.split()}
    assert captions <= {entry["item"] for entry in entries}
    listed = {entry["recipe"] for entry in entries if "recipe" in entry}
    assert listed == {name for name in RECIPES if name[0] == paper}
    assert {row["recipe"] for row in build.read(build.HERE / f"{paper}.csv")} <= listed


def test_part_of_a_recipe_runs_and_joins_the_page(build, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    build.HERE = shutil.copytree(build.HERE, tmp_path / "papers")
    before = build.read(build.HERE / "a.csv")
    command = [
        "reproduce",
        "a-figure-5",
        "--steps",
        "1",
        "--seeds",
        "1",
        "--workers",
        "1",
        "--problems",
    ]
    assert main([*command, "heat-single", "--rows", "Gauss"]) == 0
    for _ in range(2):  # the second replaces the first
        build.add("a-figure-5", "one step", "a-figure-5.csv", "a-figure-5.png")
    *old, new = build.read(build.HERE / "a.csv")
    assert len(old) == len(before)
    assert (new["problem"], new["set-up"]) == ("heat-single", "Gaussian")
    assert float(new["error"]) == pytest.approx(1, abs=0.1)
    assert "| one step | heat-single |" in build.page()

    assert main([*command, "heat-singel"]) == main([*command, "cubic", "--rows", "SOAP"]) == 2
    errors = capsys.readouterr().err
    assert "heat-single" in errors and "Choose from ['Gaussian', 'informed']" in errors


def test_a_problem_without_the_chosen_rows_is_left_out():
    claim = RECIPES["a-claim"]
    part = claim.part(claim.paper, ["laplace", "cubic"], ["Adam"])  # Table 3 has no laplace
    assert part.problems == ["cubic"]
    assert [row.name for row in part.rows("cubic", claim.paper)] == [
        "Adam, Gaussian",
        "Adam, informed",
    ]
