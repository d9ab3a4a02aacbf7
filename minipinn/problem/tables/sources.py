"""Recognise the files that a problem was read from, so that no result is written over one.

A file has two fingerprints. That of its real path finds it after an edit. That of its text finds
it under any other name, or on another machine. Both are hashes, so a saved solution can keep them
and still tell nothing of the machine that it came from.
"""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

from minipinn.checks import ProblemError
from minipinn.problem.tables.csv_file import CsvFile
from minipinn.problem.tables.table import Table


def of_file(path: str | os.PathLike[str]) -> frozenset[str]:
    """The fingerprints of a text file. Anything else has none."""
    if not os.path.isfile(os.path.expanduser(path)):  # a pipe cannot be read twice
        return frozenset()
    try:
        return _fingerprints(CsvFile(path))
    except ProblemError:
        return frozenset()


def behind(values: Iterable[Any]) -> frozenset[str]:
    """The fingerprints of the files behind any Tables, Solutions and fields among the values."""
    found: frozenset[str] = frozenset()
    for value in values:
        if isinstance(value, Table) and value._file:
            found |= _fingerprints(value._file)
        problem = getattr(value, "problem", None) or getattr(value, "_problem", None)
        found |= getattr(problem, "_sources", frozenset())
    return found


def _fingerprints(file: CsvFile) -> frozenset[str]:
    place, text = os.fsencode(os.path.realpath(file.path)), "\n".join(file.lines).encode()
    return frozenset(hashlib.sha256(part).hexdigest() for part in (place, text))
