"""The papers' problems, by name. They are written in the public notation, in catalog.toml."""

import tomllib
from importlib import resources
from typing import Any

from minipinn.catalog import reference
from minipinn.checks import ProblemError, suggestion
from minipinn.problem.problem import Problem

__all__ = ["get", "names"]


def names() -> list[str]:
    """The name of every problem in the catalogue."""
    return list(_entries())


def get(name: str) -> Problem:
    """The problem called `name`.

    >>> list(mp.catalog.get("heat-single").domain)
    ['t', 'x']
    """
    entry = _entry(name)
    keywords, settings = entry["problem"], entry.get("reference")
    if settings and "reynolds" in settings:
        flow = reference.Cavity(**settings)
        keywords["exact"] = {"u": flow.u, "v": flow.v}
    elif settings:
        keywords["exact"] = reference.Evolution(Problem(**keywords), **settings)
    return Problem(**keywords)


def _entry(name: str) -> dict[str, Any]:
    """A problem's title, keywords and training settings."""
    entries = _entries()
    if name not in entries:
        raise ProblemError(f"The catalogue has no problem {name!r}. {suggestion(name, entries)}")
    return entries[name]


def _entries() -> dict[str, Any]:
    file = resources.files("minipinn.catalog") / "catalog.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))
