"""A page for each public name, from its docstring, and links to it from wherever it is named.

The docstrings are plain text, written for `help()`. They have four kinds of paragraph: prose,
an indented formula, an example after >>>, and a list of "name: meaning". Code is in backticks.
"""

import inspect
import pkgutil
import re
import shutil
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

import minipinn

# Nobody builds or imports these, but the public functions return them.
RESULTS = [
    "minipinn.solution.field.Field",
    "minipinn.solution.history.History",
    "minipinn.solution.diagnostics.Diagnostics",
    "minipinn.fourier.symbol.Symbol",
    "minipinn.theory.Prediction",
    "minipinn.theory.TangentKernel",
    "minipinn.experiments.comparison.Comparison",
    "minipinn.experiments.tuning.Tuning",
    "minipinn.operators.result.FittedOperator",
]
TERM = re.compile(r'([\w"-]+(?:\(.*?\))?(?:, [\w ]+)*): +(.*)', re.DOTALL)
CODE = re.compile(r"(`[^`]+`|docs/[\w-]+\.md)")


def public(module: ModuleType = minipinn) -> Iterator[tuple[str, Any]]:
    """Each public name in full, with its object. A module comes just before its own names."""
    members = {name: getattr(module, name) for name in module.__all__}
    for name in sorted(members, key=lambda name: (inspect.ismodule(members[name]), name.lower())):
        yield f"{module.__name__}.{name}", members[name]
        if inspect.ismodule(members[name]):
            yield from public(members[name])


def prose(text: str) -> str:
    """To reStructuredText the |, * and _ of a formula would be markup. w_k gets a subscript."""
    escaped = re.sub(r"([\\|*_])", r"\\\1", text)
    return re.sub(r"\b([^\W_])\\_([A-Za-z]{1,3})\b", r"\1\\ :sub:`\2`\\ ", escaped)


def code(text: str) -> str:
    """Link a page of the manual, a class of results or a member. `link_names` does the rest."""
    if text.startswith("docs/"):
        return f":doc:`/{text.removesuffix('.md')}`"
    name = text.strip("`")
    if result := next((full for full in RESULTS if full.endswith(f".{name}")), None):
        return f":py:obj:`~{result}`"
    is_near = name.isidentifier() and name not in minipinn.__all__
    return f":py:obj:`{name}`" if is_near else f"``{name}``"


def inline(text: str) -> str:
    """Running text as one line of reStructuredText, in which an escaped space is no space."""
    pieces = CODE.split(" ".join(text.split()))
    pieces[::2], pieces[1::2] = map(prose, pieces[::2]), map(code, pieces[1::2])
    return "\\ ".join(filter(None, pieces)).removesuffix("\\ ")


def paragraph(text: str) -> str:
    """One paragraph of a docstring as reStructuredText."""
    if text.startswith(">>>"):
        return text
    if text.startswith(" "):
        return f"::\n\n{text}"
    items = re.split(r"\n(?! )", text)  # in a list, an indented line continues the item above
    terms = [term for item in items if (term := TERM.fullmatch(item))]
    if len(terms) < len(items) or text[0].isupper():
        return inline(text)
    return "\n".join(f"``{term[1]}``\n    {inline(term[2])}" for term in terms)


def convert(app: Sphinx, what: str, name: str, obj: Any, options: Any, lines: list[str]) -> None:
    paragraphs = "\n".join(lines).strip().split("\n\n")
    lines[:] = [*"\n\n".join(paragraph(text) for text in paragraphs if text).splitlines(), ""]


def page(name: str, obj: Any, title: str) -> str:
    module, _, short = name.rpartition(".")
    if inspect.isfunction(obj):
        directive = f"autofunction:: {short}"
    elif issubclass(obj, BaseException):
        directive = f"autoexception:: {short}\n   :show-inheritance:"
    else:
        is_result = name in RESULTS or obj is minipinn.Solution
        directive = f"autoclass:: {short}{'()' * is_result}\n   :members:"
        directive += "\n   :special-members: __call__, __getitem__"
        if not issubclass(obj, minipinn.Optimizer):  # only its own page needs `step`
            directive += "\n   :inherited-members:"
    return f"{heading(title, '=')}.. currentmodule:: {module}\n\n.. {directive}\n"


def heading(title: str, rule: str) -> str:
    return f"{title}\n{rule * len(title)}\n\n"


def listing(names: dict[str, Any]) -> str:
    """A table of names, each with the first sentence of its docstring, and their pages."""
    text = ".. list-table::\n   :class: names\n\n"
    for name, obj in names.items():
        opening = " ".join(inspect.getdoc(obj).split("\n\n")[0].split())
        sentence = re.split(r"(?<=\.) (?=[A-Z`]|lr|docs/)", opening)[0]
        text += f"   * - :doc:`{name}`\n     - {inline(sentence)}\n"
    return text + "\n.. toctree::\n   :hidden:\n\n" + "".join(f"   {n}\n" for n in names) + "\n"


def pages() -> dict[str, str]:
    """The text of each page, by its name."""
    names = dict(public())
    modules = {"minipinn": minipinn} | {n: obj for n, obj in names.items() if inspect.ismodule(obj)}
    index, result = heading("Every public name", "="), {}
    for module in modules:
        inside = {
            name: obj
            for name, obj in names.items()
            if name.rpartition(".")[0] == module and name not in modules
        }
        result |= {n: page(n, obj, n.removeprefix("minipinn.")) for n, obj in inside.items()}
        index += heading(module, "-") + f".. automodule:: {module}\n\n" + listing(inside)
    returned = {name: pkgutil.resolve_name(name) for name in RESULTS}
    result |= {name: page(name, obj, obj.__name__) for name, obj in returned.items()}
    return result | {"index": index + heading("What they return", "-") + listing(returned)}


def write_pages(app: Sphinx) -> None:
    """Write docs/api, which git ignores."""
    folder = app.srcdir / "docs" / "api"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in pages().items():
        (folder / f"{name}.rst").write_text(text, encoding="utf-8")


def link_names(app: Sphinx, tree: nodes.document) -> None:
    """On any page, code such as `solve` or `deep.MLP(…)` links to its page."""
    names = dict(public())
    for span in list(tree.findall(nodes.literal)):
        name = "minipinn." + span.astext().removeprefix("mp.").split("(")[0]
        if name in names and isinstance(span.parent, nodes.paragraph):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=name)
            span.replace_self(link)
            link += span


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", convert)
    app.connect("doctree-read", link_names)
