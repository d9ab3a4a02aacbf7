"""The examples in the README and the manual run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import minipinn as mp
from minipinn.adaptive.constants import Constants
from minipinn.solution.status import Status

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "tutorials" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def section(text, title):
    return text.split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_the_readme_example_gives_ten_digits():
    names = {}
    exec("\n".join(blocks(ROOT / "README.md", "python")), names)
    assert names["u"].converged and names["u"].error() < 1e-10
    assert names["plate"].converged


def test_the_notation_page_states_one_problem_twice(tmp_path):
    page, names = ROOT / "docs" / "notation.md", {}
    exec(blocks(page, "python")[0], names)
    (tmp_path / "rod.toml").write_text(blocks(page, "toml")[0])
    assert mp.Problem.from_toml(tmp_path / "rod.toml")._repr_latex_() == names["rod"]._repr_latex_()


def test_the_other_examples_of_the_notation_and_of_inference_run():
    names = {}
    for page in ("notation.md", "inference.md"):
        exec("\n".join(blocks(ROOT / "docs" / page, "python")), names)
    assert names["s"]["k"](x=0.5) == pytest.approx(1.5, rel=0.05)


@pytest.mark.slow
def test_the_page_on_seeing_results_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(ROOT / "docs" / "seeing.md", "python")), {})
    assert {path.name for path in tmp_path.iterdir()} == {"rod.csv", "rod.gif"}


def test_the_spectral_bias_page_runs():
    pytest.importorskip("optuna")
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "spectral-bias.md", "python")), names)
    errors = {row["set-up"]: row["residual"] for row in names["result"].rows}
    assert errors["L-BFGS"] < errors["Adam"] / 100


def test_the_example_of_choosing_runs():
    names = {}
    exec(blocks(ROOT / "docs" / "choosing.md", "python")[0], names)
    assert names["better"].error() < 1e-3


@pytest.mark.parametrize("deep", [False, pytest.param(True, marks=pytest.mark.jax)])
def test_the_examples_of_extending_are_short_and_run(deep):
    names = {}
    for example in blocks(ROOT / "docs" / "extending.md", "python"):
        assert len(example.strip().splitlines()) < 16
        if deep or "mp.deep" not in example:
            exec(example, names)
    assert names["found"].parameters["k"] == pytest.approx(0.1, rel=0.05)


def test_the_example_of_solve_runs():
    names = {}
    exec(blocks(ROOT / "docs" / "solve.md", "python")[0], names)
    assert names["u"](x=0.5, y=0.5) == pytest.approx(0.25, abs=1e-3)  # by symmetry


def test_the_manual_has_every_status_and_only_real_budgets():
    solve, reference = (
        (ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("solve.md", "reference.md")
    )
    assert set(re.findall(r'`"([\w-]+)"`', solve + reference)) >= set(Status)
    names = re.findall(r"`([a-z_]+)`", section(solve, "Budgets"))
    assert names and {name for name in names if not hasattr(Constants, name)} == set()


def test_the_reading_guide_tours_every_file_of_the_core():
    guide = (ROOT / "docs" / "reading.md").read_text(encoding="utf-8")
    package = Path(mp.__file__).parent
    files = [*package.glob("core/[a-z]*.py"), *package.glob("kernels/[a-z]*.py")]
    assert len(files) > 10
    assert [f for f in files if f"`{f.relative_to(package).as_posix()}" not in guide] == []


@pytest.mark.parametrize("page", ["reading.md", "papers.md"])
def test_the_guides_name_code_that_exists(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(r"`([\w/]+\.(?:py|toml|c|h))(?:: (\w+))?`", text)
    assert len(found) > 20
    for file, name in found:
        source = (ROOT / ("" if "csrc" in file else "minipinn") / file).read_text(encoding="utf-8")
        assert re.search(rf"^(def|class) {name}\b", source, re.MULTILINE) or not name


@pytest.mark.jax
def test_the_deep_page_runs():
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "deep.md", "python")), names)
    assert names["u"].error() < 1e-2


@pytest.mark.jax
def test_the_operators_page_runs():
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "operators.md", "python")), names)
    assert mp.operators.errors(names["guess"], names["roof"][100:])["field"] < 0.2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"(`+).*?\1", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for file, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)", prose):
        text = (page.parent / file if file else page).read_text(encoding="utf-8").lower()
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
