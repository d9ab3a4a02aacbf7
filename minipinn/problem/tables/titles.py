"""What the title of a column says: a coordinate, a field, a part of one, a sigma, and a unit."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from minipinn.checks import ProblemError


class MissingColumn(ProblemError):
    """A coordinate is not among the titles, or no field is."""


def without_units(cells: Sequence[str]) -> list[str]:
    """The names in a header: "x (m)" is x."""
    return [re.split(r"\s*[(\[]", cell)[0] for cell in cells]


def unit_in(title: str, names: Sequence[str]) -> str:
    """The "min" of "t (min)" or "t [min]". A pure number has none, and nor has "u(t, x)"."""
    if not (match := re.search(r"[(\[](.*)[)\]]", title)):
        return ""
    unit = " ".join(match[1].split())
    are_arguments = " (" not in title and set(re.split(r", ?", unit)) <= set(names)
    return "" if are_arguments or unit in ("1", "-") else unit


def matches(name: str, titles: Sequence[str], declared: Sequence[str]) -> list[int]:
    """The titles that are `name`; failing that, those that differ from it only in case."""
    exact = [i for i, title in enumerate(titles) if title == name]
    return exact or [
        i
        for i, title in enumerate(titles)
        if title.lower() == name.lower() and title not in declared
    ]


def wanted_columns(
    titles: Sequence[str], names: Sequence[str], fields: Sequence[str]
) -> dict[str, list[int]]:
    """The columns of each coordinate and field; of the parts u_real and u_imag; and of sigmas."""
    declared = [*names, *fields]
    found = {name: matches(name, titles, declared) for name in declared}
    for field in (field for field in fields if not found[field]):
        parts = {part: matches(part, titles, declared) for part in complex_titles(field)}
        if all(parts.values()) and parts.keys().isdisjoint(declared):
            found |= parts
    taken = {i for columns in found.values() for i in columns}
    for i, title in enumerate(titles):
        if i not in taken and owners_of_sigma(title, fields):
            found.setdefault(title, []).append(i)
    return {name: columns for name, columns in found.items() if columns}


def complex_titles(field: str) -> tuple[str, str]:
    """The titles under which `export` writes a complex field."""
    return f"{field}_real", f"{field}_imag"


def has_a_field(found: Mapping[str, Any], fields: Sequence[str]) -> bool:
    return any(field in found or complex_titles(field)[0] in found for field in fields)


def owners_of_sigma(title: str, fields: Sequence[str]) -> list[str]:
    """The fields whose standard deviation a column could be: u for "u_sigma", any for "sigma"."""
    words = [word for word in re.split(r"(?i)(?:^|[-_ ])(sigma|σ)(?:[-_ ]|$)", title) if word]
    others = [word for word in words if word.lower() not in ("sigma", "σ")]
    if len(words) != len(others) + 1 or len(others) > 1:
        return []
    return [fields[i] for i in matches(others[0], fields, [])] if others else list(fields)
