"""The examples in the README and the manual run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import minipinn as mp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "tutorials" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def test_the_readme_example_gives_ten_digits():
    names = {}
    exec("\n".join(blocks(ROOT / "README.md", "python")), names)
    assert names["u"].converged and names["u"].error() < 1e-10


def test_the_notation_page_states_one_problem_twice(tmp_path):
    page, names = ROOT / "docs" / "notation.md", {}
    exec(blocks(page, "python")[0], names)
    (tmp_path / "rod.toml").write_text(blocks(page, "toml")[0])
    assert mp.Problem.from_toml(tmp_path / "rod.toml")._repr_latex_() == names["rod"]._repr_latex_()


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


def test_the_reading_guide_names_code_that_exists():
    text = (ROOT / "docs" / "reading.md").read_text(encoding="utf-8")
    found = re.findall(r"`([\w/]+\.(?:py|toml|c|h))(?:: (\w+))?`", text)
    assert len(found) > 30
    for file, name in found:
        source = (ROOT / ("" if "csrc" in file else "minipinn") / file).read_text(encoding="utf-8")
        assert re.search(rf"^(def|class) {name}\b", source, re.MULTILINE) or not name


def test_the_deep_page_runs():
    pytest.importorskip("jax")
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "deep.md", "python")), names)
    assert names["u"].error() < 1e-2


def test_the_operators_page_runs():
    pytest.importorskip("jax")
    names = {}
    exec("\n".join(blocks(ROOT / "docs" / "operators.md", "python")), names)
    assert mp.operators.errors(names["guess"], names["roof"][100:])["field"] < 0.2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for file, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)", page.read_text(encoding="utf-8")):
        text = (page.parent / file if file else page).read_text(encoding="utf-8").lower()
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
