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
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Each worker builds its own."""
    pytest.importorskip("myst_nb", reason="needs the extra book")
    folder = tmp_path_factory.mktemp("book").resolve()
    subprocess.run([sys.executable, ROOT / "docs" / "book" / "build.py", folder], check=True)
    return folder / "html"


@pytest.fixture(scope="module")
def pages(site):
    """The HTML of each page, by its path."""
    return {path: path.read_text(encoding="utf-8") for path in site.rglob("*.html")}


def test_every_link_and_asset_is_in_the_folder(site, pages):
    assert site / "index.html" in pages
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
        assert target.is_file() and target.is_relative_to(site), f"{path}: {address}"
        assert not url.fragment or f'id="{url.fragment}"' in pages[target], f"{path}: {address}"


def test_each_lesson_has_its_pictures_and_folded_answers(site, pages):
    lessons = list(ROOT.glob("tutorials/*.ipynb"))
    assert len(lessons) > 10
    for lesson in lessons:
        html, cells = (
            pages[site / "tutorials" / f"{lesson.stem}.html"],
            json.loads(lesson.read_bytes()),
        )
        outputs = [output for cell in cells["cells"] for output in cell.get("outputs", [])]
        pictures = sum("image/png" in output.get("data", {}) for output in outputs)
        answers = sum("".join(cell["source"]).count("<details>") for cell in cells["cells"])
        assert html.count('src="../_images/') >= pictures
        assert html.count("<details>") == html.count("</details>") == answers


def test_the_gallery_links_to_each_of_its_files(site, pages):
    files = [path for path in ROOT.glob("docs/gallery/[0-9]*") if path.suffix in (".py", ".toml")]
    gallery = pages[site / "docs" / "gallery.html"]
    assert files and all(f"source/docs/gallery/{path.name}.html" in gallery for path in files)


def test_each_public_name_has_a_page_that_links_to_its_source(site, pages):
    for name in ("Problem", "solve", "deep.MLP", "operators.tasks.building"):
        assert "source/minipinn/" in pages[site / "docs" / "api" / f"minipinn.{name}.html"]
    described = "".join(html for path, html in pages.items() if path.parent.name == "api")
    for name in mp.__all__:
        assert re.search(rf'id="(module-)?minipinn\.{name}"', described), name
