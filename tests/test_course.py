"""The lessons are fit to publish as they are stored, and their student copies give nothing away.

tutorials/run_lessons.py runs the lessons themselves.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

COURSE = Path(__file__).parents[1] / "tutorials"
LESSONS = sorted(COURSE.glob("*.ipynb"))
each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)


def cells(lesson, kind):
    notebook = json.loads(lesson.read_text(encoding="utf-8"))
    chosen = [cell for cell in notebook["cells"] if cell["cell_type"] == kind]
    return [cell | {"source": "".join(cell["source"])} for cell in chosen]


def text(lesson, kind):
    return "\n".join(cell["source"] for cell in cells(lesson, kind))


def broken_links(lesson):
    prose = re.sub(r"(`+).*?\1", "", text(lesson, "markdown"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!http)([^)#]+)", prose)
    return [target for target in targets if not (lesson.parent / target).is_file()]


def write_copies(folder):
    command = [sys.executable, COURSE / "student_copies.py", folder]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_contents_list_the_lessons_in_order():
    contents = (COURSE / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \[(\d+)\. .*?\]\((.*?)\)", contents, re.MULTILINE)
    assert rows == [(str(n), lesson.name) for n, lesson in enumerate(LESSONS, start=1)]


def test_no_lesson_without_jax_depends_on_one_with_it():
    with_jax = {int(p.name[:2]) for p in LESSONS if "needs_jax()" in text(p, "code")}
    contents = (COURSE / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| \[(\d+)\. .*\|([\d, ]*)\|$", contents, re.MULTILINE)
    assert with_jax and len(rows) == len(LESSONS)
    for (number, before), lesson in zip(rows, LESSONS, strict=True):
        if int(number) not in with_jax:
            assert not with_jax & set(map(int, re.findall(r"\d+", before)))
            assert not re.search(r"jax|\.deep|mp\.operators", text(lesson, "code"))


@each_lesson
def test_a_lesson_says_how_to_run_it_and_its_links_lead_somewhere(lesson):
    first = cells(lesson, "markdown")[0]["source"]
    assert first.startswith(f"# {int(lesson.name[:2])}. ") and "hosted notebook" in first
    assert broken_links(lesson) == []


@each_lesson
def test_the_stored_outputs_are_complete_clean_and_small(lesson):
    code = [cell for cell in cells(lesson, "code") if "\ncheck(" not in cell["source"]]
    assert all(cell["execution_count"] for cell in code)
    outputs = [output for cell in code for output in cell["outputs"]]
    assert [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"] == []
    assert any("image/png" in output.get("data", ()) for output in outputs)
    printed = "".join("".join(o.get("text") or o["data"]["text/plain"]) for o in outputs)
    assert not re.search(r"(?<!\S)(/\w+/|[A-Z]:\\)|%\|", printed)  # a path, or a progress bar
    assert lesson.stat().st_size < 500_000


def test_student_copies_keep_the_exercises_and_lose_the_answers(tmp_path):
    assert write_copies(tmp_path / "handout").returncode == 0
    assert (tmp_path / "handout" / "course.py").is_file()
    for lesson in LESSONS:
        copy, answers = tmp_path / "handout" / lesson.name, text(lesson, "code").count("\ncheck(")
        assert text(copy, "code") == text(lesson, "code") and answers >= 3
        assert len(cells(copy, "markdown")) == len(cells(lesson, "markdown")) - answers
        assert "<details" not in text(copy, "markdown")
        assert not any(cell["outputs"] or cell["execution_count"] for cell in cells(copy, "code"))
        assert broken_links(copy) == []


def test_student_copies_overwrite_nothing(tmp_path):
    work = tmp_path / LESSONS[-1].name
    work.write_text("a student's work")
    refused = write_copies(tmp_path)
    assert refused.returncode != 0 and "Name a new folder" in refused.stderr
    assert list(tmp_path.iterdir()) == [work] and work.read_text() == "a student's work"
