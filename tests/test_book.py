"""The built book is whole: it needs nothing from outside its folder, and loses no link."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import minipinn as mp

ROOT = Path(__file__).parents[1]
SITE = ROOT / "docs" / "_build" / "html"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def pages():
    """The HTML of each page, by its path."""
    pytest.importorskip("myst_nb", reason="needs the extra book")
    subprocess.run([sys.executable, ROOT / "docs" / "book" / "build.py"], check=True)
    return {path: path.read_text(encoding="utf-8") for path in SITE.rglob("*.html")}


def test_every_link_and_asset_is_in_the_folder(pages):
    assert SITE / "index.html" in pages
    first_seen = {}  # the sidebar's links are on every page
    for path, html in pages.items():
        for tag, address in re.findall(r'<(\w+) [^<>]*?\b(?:href|src)="([^"#][^"]*)"', html):
            first_seen.setdefault((tag, address, path.parent), path)
    for (tag, address, _), path in first_seen.items():
        url = urlsplit(address)
        if url.scheme or url.netloc:
            assert tag == "a" or url.scheme == "data", f"{path} loads {address}"
            continue
        target = (path.parent / unquote(url.path)).resolve()
        assert target.is_file() and target.is_relative_to(SITE), f"{path}: {address}"
        assert not url.fragment or f'id="{url.fragment}"' in pages[target], f"{path}: {address}"


def test_each_lesson_has_its_pictures_and_folded_answers(pages):
    lessons = list(ROOT.glob("tutorials/*.ipynb"))
    assert len(lessons) > 10
    for lesson in lessons:
        html, cells = (
            pages[SITE / "tutorials" / f"{lesson.stem}.html"],
            json.loads(lesson.read_bytes()),
        )
        outputs = [output for cell in cells["cells"] for output in cell.get("outputs", [])]
        pictures = sum("image/png" in output.get("data", {}) for output in outputs)
        answers = sum("".join(cell["source"]).count("<details>") for cell in cells["cells"])
        assert html.count('src="../_images/') >= pictures
        assert html.count("<details>") == html.count("</details>") == answers


def test_the_gallery_links_to_each_of_its_files(pages):
    files = [path for path in ROOT.glob("docs/gallery/[0-9]*") if path.suffix in (".py", ".toml")]
    gallery = pages[SITE / "docs" / "gallery.html"]
    assert files and all(f"source/docs/gallery/{path.name}.html" in gallery for path in files)


def test_each_public_name_has_a_page_that_links_to_its_source(pages):
    for name in ("Problem", "solve", "deep.MLP", "operators.tasks.building"):
        assert "source/minipinn/" in pages[SITE / "docs" / "api" / f"minipinn.{name}.html"]
    described = "".join(html for path, html in pages.items() if path.parent.name == "api")
    for name in mp.__all__:
        assert re.search(rf'id="(module-)?minipinn\.{name}"', described), name
