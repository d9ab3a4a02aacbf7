"""The examples in the README and the manual run, and their links lead somewhere."""

import inspect
import operator
import re
from pathlib import Path

import pytest

import minipinn as mp
from minipinn.solution.status import Status

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "tutorials" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A function that runs all the examples of a page in an empty folder, and gives their names."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {}
        exec("\n".join(blocks(ROOT / "docs" / page, "python")), names)
        return names

    return run


def test_the_readme_example_gives_ten_digits():
    names = {}
    exec("\n".join(blocks(ROOT / "README.md", "python")), names)
    assert names["u"].converged and names["u"].error() < 1e-10
    assert names["plate"].converged and names["v"].error() < 0.05


def test_the_notation_page_states_one_problem_twice(tmp_path):
    page, names = ROOT / "docs" / "notation.md", {}
    exec(blocks(page, "python")[0], names)
    (tmp_path / "rod.toml").write_text(blocks(page, "toml")[0])
    assert mp.Problem.from_toml(tmp_path / "rod.toml")._repr_latex_() == names["rod"]._repr_latex_()


def test_the_other_examples_of_the_notation_and_of_inference_run(run):
    run("notation.md")
    assert run("inputs.md")["rod"].parameters["u0"](x=0.5) == pytest.approx(1, abs=1e-4)
    assert run("inference.md")["s"]["k"](x=0.5) == pytest.approx(1.5, rel=0.05)


@pytest.mark.slow
def test_the_page_on_seeing_results_runs(run, tmp_path):
    run("seeing.md")
    assert {path.name for path in tmp_path.iterdir()} == {"rod.csv", "rod.gif"}


def test_the_spectral_bias_page_runs(run):
    assert len(run("spectral-bias.md")["d"].by_step) == 21


def test_the_page_on_experiments_runs(run):
    pytest.importorskip("optuna")
    errors = {row["set-up"]: row["residual"] for row in run("experiments.md")["result"].rows}
    assert errors["L-BFGS"] < errors["Adam"] / 100


def test_solve_gives_more_digits_than_train_as_choosing_says(run):
    names = run("choosing.md")
    assert names["solved"].error() < 1e-10 and 1e-3 < names["trained"].error() < 3e-2


def test_the_continued_run_of_the_page_on_training_improves(run):
    names = run("train.md")
    assert names["better"].residual < names["rough"].residual / 10
    assert names["better"].error() < 1e-3


@pytest.mark.parametrize("deep", [False, pytest.param(True, marks=pytest.mark.jax)])
def test_the_examples_of_extending_are_short_and_run(deep):
    first, *examples = blocks(ROOT / "docs" / "extending.md", "python")
    names = {}
    for example in [first, *(text for text in examples if ("mp.deep" in text) == deep)]:
        assert len(example.strip().splitlines()) < 16
        exec(example, names)
    assert deep or names["found"].parameters["k"] == pytest.approx(0.1, rel=0.05)


def test_the_page_on_solving_finds_both_of_bratus_solutions(run):
    names = run("solve.md")
    # u(1/2) = 2·log cosh(θ/4), at the two roots of θ = √2·cosh(θ/4)
    assert [names[u](x=0.5) for u in ("u", "hot")] == pytest.approx([0.140539, 4.091467], abs=1e-6)


def test_the_examples_of_how_solve_works_run(run):
    names = run("how-solve-works.md")
    assert names["u"](x=0.5, y=0.5) == pytest.approx(0.25, abs=1e-3)  # by symmetry
    assert names["solitons"].converged and "on a lattice" in names["solitons"].message


def test_the_small_examples_print_what_they_say(run, capsys):
    for page, printed in {
        "reading.md": "15.58",
        "file-format.md": "3 converged 0.367879",
        "reference.md": "heat-single",
    }.items():
        run(page)
        assert printed in capsys.readouterr().out


def test_the_example_of_the_results_has_its_digits(run):
    assert run("results.md")["u"].error() < 1e-11


def test_the_manual_has_every_status():
    listed = re.findall(r'`"([\w-]+)"`', text_of("solve.md") + text_of("train.md"))
    assert set(listed) >= set(Status)


def test_the_reference_has_every_public_name_and_only_real_keywords():
    reference = text_of("reference.md")
    assert [name for name in mp.__all__ if not re.search(rf"`{name}\b", reference)] == []
    calls = re.findall(r"`(s\.|)([\w.]+)\((.*?)\)`", reference)
    calls = [call for call in calls if call[0] or call[1].split(".")[0] in mp.__all__]
    assert len(calls) > 30
    for is_method, name, arguments in calls:
        function = operator.attrgetter(name)(mp.Solution if is_method else mp)
        keywords = set(re.findall(r"(\w+)=", arguments))
        assert keywords <= inspect.signature(function).parameters.keys(), name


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
def test_the_deep_page_runs(run):
    assert run("deep.md")["u"].error() < 1e-2


@pytest.mark.jax
def test_the_operators_page_runs(run):
    names = run("operators.md")
    assert mp.operators.errors(names["predicted"], names["roof"][100:])["field"] < 0.2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"(`+).*?\1", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for file, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)", prose):
        text = (page.parent / file if file else page).read_text(encoding="utf-8").lower()
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
