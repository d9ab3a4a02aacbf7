"""A page for each source file that the book links to or names, so that the site needs no clone."""

import inspect
import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from docutils import nodes
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound
from sphinx import addnodes
from sphinx.application import Sphinx

import minipinn

NAMED = re.compile(r"([\w/.-]+\.(?:py|toml|c|h))(?:: (\w+))?")  # as in core/loss.py: Loss
PACKAGE = Path(minipinn.__file__).parent


def address(file: str, line: int | None = None) -> str:
    """From the top of the site."""
    return f"source/{file}.html" + (f"#line-{line}" if line else "")


def link_files(app: Sphinx, tree: nodes.document) -> None:
    """Point each link to a file at its page, and make a link of each file named in code font."""
    root, up = Path(app.srcdir), "../" * app.env.docname.count("/")

    def link(path: Path, line: int | None = None) -> nodes.reference:
        file = path.resolve().relative_to(root).as_posix()
        return nodes.reference(refuri=up + address(file, line), internal=True)

    for download in list(tree.findall(addnodes.download_reference)):
        path = Path(app.env.relfn2path(download["reftarget"])[1])
        if path.is_file() and b"\0" not in path.read_bytes():
            download.replace_self(reference := link(path))
            reference += download.children
    for code in list(tree.findall(nodes.literal)):
        named = NAMED.fullmatch(code.astext())
        if not named or not isinstance(code.parent, nodes.paragraph):
            continue
        for path in filter(Path.is_file, (root / named[1], root / "minipinn" / named[1])):
            reference = link(path, line_of(named[2], path))
            code.replace_self(reference)
            reference += code
            break


def line_of(name: str | None, path: Path) -> int | None:
    """Where a function or a class is defined."""
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(), start=1)
    return next((n for n, line in lines if re.match(rf"(def|class) {name}\b", line)), None)


def link_definition(domain: str, info: dict[str, str]) -> str | None:
    """The [source] link of a public name, from its page in docs/api."""
    obj = pkgutil.resolve_name(f"{info['module']}:{info['fullname']}")
    obj = inspect.unwrap(getattr(obj, "fget", None) or getattr(obj, "func", obj))
    if not callable(obj):
        return None
    file = Path(inspect.getfile(obj)).relative_to(PACKAGE.parent).as_posix()
    return "../../" + address(file, inspect.getsourcelines(obj)[1])


def listings(app: Sphinx) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Every file that some page points at, as a page with numbered lines."""
    links = (
        re.fullmatch(r"(?:\.\./)*source/(.+)\.html(?:#.*)?", reference.get("refuri", ""))
        for page in app.env.found_docs
        for reference in app.env.get_doctree(page).findall(nodes.reference)
    )
    for file in sorted({link[1] for link in links if link}):
        path = app.srcdir / file
        try:
            lexer = get_lexer_for_filename(path, stripnl=False)
        except ClassNotFound:
            lexer = TextLexer()
        style = HtmlFormatter(linenos="inline", linespans="line")
        text = path.read_text(encoding="utf-8")
        body = (
            f'<h1>{file}</h1><p><a href="data:text/plain;charset=utf-8,{quote(text)}" '
            f'download="{path.name}">Save this file</a></p>'
            f'<div class="listing">{highlight(text, lexer, style)}</div>'
        )
        yield f"source/{file}", {"title": file, "body": body}, "page.html"


def setup(app: Sphinx) -> None:
    app.config.linkcode_resolve = link_definition
    app.connect("doctree-read", link_files, priority=400)  # before Sphinx collects the downloads
    app.connect("html-collect-pages", listings)
