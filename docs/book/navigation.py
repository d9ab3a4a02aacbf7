"""The sidebar, read from the two pages of contents: docs/README.md and tutorials/README.md.

Each `##` heading there is a group, and the link that opens an item or a row is one of its pages.
So the repository and the site have one table of contents, and the pages hold nothing of Sphinx's.
"""

import posixpath
import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

BOOK, COURSE = "docs/README", "tutorials/README"
ITEM = re.compile(r"^[-|] \[[^\]]+\]\(([^)#]+)\.(?:md|ipynb)\)", re.MULTILINE)


def groups(root: Path, contents: str) -> dict[str, list[str]]:
    """The pages under each heading, named as Sphinx names them: from the root, with no suffix."""
    text, folder = (root / f"{contents}.md").read_text(encoding="utf-8"), Path(contents).parent
    return {
        part.splitlines()[0]: [posixpath.normpath(f"{folder}/{to}") for to in ITEM.findall(part)]
        for part in text.split("\n## ")[1:]
    }


def sidebar(root: Path, pages: set[str]) -> dict[str, list[str]]:
    """The book's groups, with the course's parts in their place. Every page is in one group."""
    result = {}
    for caption, members in groups(root, BOOK).items():
        result[caption] = members
        if COURSE in members:
            result |= groups(root, COURSE)
    next(iter(result.values())).insert(0, BOOK)
    result["Reference"].insert(1, "docs/api/index")
    result["More"] = sorted(page for page in pages if not page.startswith(("README", "docs/api/")))
    placed: set[str] = set()
    for caption, members in result.items():
        result[caption] = [page for page in members if page not in placed]
        placed.update(members)
    return {caption: members for caption, members in result.items() if members}


def add_to_front_page(app: Sphinx, page: str, source: list[str]) -> None:
    if page == app.config.root_doc:
        for caption, members in sidebar(Path(app.srcdir), app.env.found_docs).items():
            lines = ["```{toctree}", ":hidden:", f":caption: {caption}", "", *members, "```"]
            source[0] += "\n" + "\n".join(lines) + "\n"


def write_index(app: Sphinx, failure: Exception | None) -> None:
    """The front page is the README, but a browser looks for index.html."""
    if not failure:
        shutil.copy(app.outdir / f"{app.config.root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_to_front_page)
    app.connect("build-finished", write_index)
