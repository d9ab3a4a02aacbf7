"""Measurements: from the columns of a CSV file, or from arrays, to residuals.

A field need not be measured at every point. Its column holds NaN where it was not.
"""

import heapq
import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Term
from minipinn.problem.csv_file import NUMBER, CsvFile, Row, is_number
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual

MEASURED = sympy.Symbol("measured value", real=True)
NOT_MEASURED = ("", "NA", "#N/A")  # cells that mean NaN: R writes NA, and a spreadsheet #N/A
COMPLEX = rf"\(?(?:({NUMBER})(?=[-+]))?({NUMBER})[ij]\)?"  # 1+2i, 2j, or NumPy's (1+2j)
SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100  # above the header
ROUNDED = 1e-4  # a saved coordinate may lie this share of its interval outside it


def read(data: Any, domain: Domain, fields: Sequence[str]) -> dict[str, Array]:
    """A column (n,) for each coordinate, and for each field that was measured anywhere."""
    if isinstance(data, str | os.PathLike):
        columns, lines = _from_csv(CsvFile(data), domain.names, fields)
        return _checked(columns, domain, lambda i: f"{data}, row {lines[i]}")
    if not hasattr(data, "keys"):
        raise ProblemError("`data` must be the path of a CSV file, or a dict of arrays by name.")
    return _checked(
        _from_arrays(data, domain.names, fields), domain, lambda i: f"`data`, entry {i}"
    )


def residuals(columns: Mapping[str, Array], scope: Scope) -> list[Residual]:
    """u − measured = 0, at the points where u was measured."""
    names = scope.names
    x = np.stack([columns[name] for name in names], axis=1)

    def residual(field: str, column: Array, measured: np.ndarray) -> Residual:
        formula, values = Term(field, names, (0,) * len(names)) - MEASURED, column[measured]
        return Residual(
            f"{field} = data", "data", formula, x=x[measured], given={MEASURED: lambda _: values}
        )

    return [
        residual(field, part, ~np.isnan(column))
        for name, column in columns.items()
        if name not in names
        for field, part in zip(scope.real_fields(name), (column.real, column.imag), strict=False)
    ]


def table_columns(
    file: CsvFile, name: str, coordinates: Sequence[str]
) -> tuple[Array, dict[str, Array]]:
    """A table's values, and its coordinates: those of the problem's that the header names.

    The values are the column called `name`, or else the only other one that holds numbers.
    """
    for row, separator in _first_rows(file):
        titles = _titles(row)
        found = {x: _matches(x, titles, coordinates) for x in coordinates}
        names = [x for x in coordinates if found[x]]
        if not names or len(titles) < 2 or (separator == " " and not _heads_a_table(file, row)):
            continue
        below = [*itertools.islice(file.rows(separator, row.last_line), MAX_TITLE_LINES)]
        taken = {i for at in found.values() for i in at}
        others = [
            title for i, title in enumerate(titles)
            if title and i not in taken and any(re.match(NUMBER, r.cell(i)) for r in below)
        ]  # fmt: skip
        others = [others[i] for i in _matches(name, others, [])] or others
        if len(others) > 1:
            raise file.error(
                row.line, f" has the columns {others}, any of which could hold the values. Name "
                f"that one {name or 'after the parameter'!r}, or delete the others.",
            )  # fmt: skip
        if others:
            columns, _ = _from_csv(file, names, others)
            return columns.pop(others[0]), columns
    raise ProblemError(
        f"{file.path} has no header row above numbers. One row must name the coordinates, such as "
        f"{', '.join(coordinates) or 'x'}, and the values; the first row is {file.lines[0][:60]!r}."
    )


def _matches(name: str, titles: Sequence[str], declared: Sequence[str]) -> list[int]:
    """The titles that are `name`; failing that, those that differ from it only in case."""
    exact = [i for i, title in enumerate(titles) if title == name]
    return exact or [
        i
        for i, title in enumerate(titles)
        if title.lower() == name.lower() and title not in declared
    ]


def _from_arrays(data: Any, names: Sequence[str], fields: Sequence[str]) -> dict[str, Array]:
    keys = [str(key) for key in data]
    for name in names:
        if name not in keys:
            raise ProblemError(f"`data` lacks the coordinate {name!r}. {suggestion(name, keys)}")
    key_of = {name: name for name in names}
    for field in fields:
        found = [keys[i] for i in _matches(field, keys, [*names, *fields])]
        if len(found) > 1:
            raise ProblemError(f"`data` has the keys {found} for {field!r}. Keep one.")
        key_of |= {field: found[0]} if found else {}
    if len(key_of) == len(names):
        raise ProblemError(f"`data` has no values of any field. Add one of: {', '.join(fields)}.")
    try:
        arrays = {name: np.ma.asarray(data[key]) for name, key in key_of.items()}
        not_real = [name for name, a in arrays.items() if np.iscomplexobj(a) and a.imag.any()]
        # A single number may stand for a whole column, as in t=0.5. Nothing else is stretched.
        n = max(array.size for array in arrays.values())
        arrays = {name: a.repeat(n) if a.ndim == 0 else a.reshape(n) for name, a in arrays.items()}
        columns = {
            name: np.ma.filled(a if name in not_real else a.real.astype(float), np.nan)
            for name, a in arrays.items()
        }
    except (TypeError, ValueError, OverflowError) as error:
        raise ProblemError(
            f"`data` must hold arrays of numbers, all of one length: {error}"
        ) from None
    for name in set(not_real) & set(names):
        raise ProblemError(
            f"`data` has complex values of {name!r}, but a coordinate is real. Pass its real part."
        )
    nowhere = np.any([np.ma.getmaskarray(arrays[name]) for name in names], axis=0)
    return {
        name: c if name in names else np.where(nowhere, np.nan, c) for name, c in columns.items()
    }


class Header(NamedTuple):
    row: Row
    separator: str
    columns: dict[str, int]  # of each coordinate, and of each field that the file has


def _from_csv(
    file: CsvFile, names: Sequence[str], fields: Sequence[str]
) -> tuple[dict[str, Array], list[int]]:
    """The columns, and the line of the file that each entry came from."""
    header = _find_header(file, names, fields)
    titles, wanted = header.row.cells, list(header.columns.values())
    rows = [row for row in file.rows(header.separator, header.row.last_line) if row.cells != titles]
    labelled = _labelled_rows(file, header, rows, names)
    rows = [row for row in rows if row.has_values or row.line in labelled]
    rows = file.without_row_names(titles, rows, header.separator)
    rows = list(itertools.dropwhile(lambda row: _holds_units(row, wanted), rows))
    for row in rows:
        if row.width <= max(wanted) or len(row.cells) > len(titles):
            raise file.error(
                row.line,
                f" has {len(row.cells)} values, and the header has {len(titles)}. Fill or delete "
                "the row. With decimal commas, separate columns with semicolons.",
            )
    rows = [row for row in rows if any(map(row.cell, wanted))]  # others hold only a remark
    _check_letter_case(file, header, rows, names)
    file.check_decimal_marks(rows, wanted, header.separator)

    def value(row: Row, name: str) -> complex:
        text = row.cell(header.columns[name])
        if name in fields and (z := re.fullmatch(COMPLEX, text.replace(" ", ""))):
            return complex(*(file.number(row.line, name, part) for part in z.groups("0")))
        missing = name in fields and text in NOT_MEASURED
        return np.nan if missing else file.number(row.line, name, text)

    columns = {name: np.array([value(row, name) for row in rows]) for name in header.columns}
    return columns, [row.line for row in rows]


def _find_header(file: CsvFile, names: Sequence[str], fields: Sequence[str]) -> Header:
    """The first row that names every coordinate and a field. It shows the separator too."""
    declared = [*names, *fields]
    for row, separator in _first_rows(file):
        found = {name: _matches(name, _titles(row), declared) for name in declared}
        if not (all(found[name] for name in names) and any(found[field] for field in fields)):
            continue
        for name, columns in found.items():
            if len(columns) > 1:
                raise file.error(row.line, f" has {len(columns)} columns for {name!r}. Keep one.")
        if separator != " " or _heads_a_table(file, row):
            return Header(row, separator, {name: at[0] for name, at in found.items() if at})
    raise ProblemError(
        f"{file.path} has no header row. One row must name the columns {', '.join(names)} and "
        f"{' or '.join(fields)}; the first row is {file.lines[0][:60]!r}."
    )


def _first_rows(file: CsvFile) -> Iterator[tuple[Row, str]]:
    """Each row that could be the header, as each separator would cut it."""
    readings = (zip(file.rows(s, strip="#%"), itertools.repeat(s)) for s in SEPARATORS)
    merged = heapq.merge(*readings, key=lambda reading: reading[0].line)
    return itertools.takewhile(lambda reading: reading[0].line <= MAX_TITLE_LINES, merged)


def _titles(header: Row) -> list[str]:
    """The names in a header, without their units: "x (m)" is x."""
    return [re.split(r"\s*[(\[]", cell)[0] for cell in header.cells]


def _heads_a_table(file: CsvFile, row: Row) -> bool:
    """Are these words the titles of columns, and not a sentence such as "u against t and x"?"""
    below = next((other.cells for other in file.rows(" ", row.last_line) if other.cells), [])
    has_row_names = len(below) == len(row.cells) + 1 and any(map(is_number, below[1:]))
    return len(below) == len(row.cells) or has_row_names


def _holds_units(row: Row, columns: Sequence[int]) -> bool:
    """Is it a row such as "s, m, 1/K", in which nothing is meant for a number?"""
    numeric = r"\(.*\dj\)|(?!1/\D)[-+−.,]*\d|[-+]?(nan|inf)$|#"
    return not any(re.match(numeric, row.cell(i), re.IGNORECASE) for i in columns)


def _labelled_rows(
    file: CsvFile, header: Header, rows: list[Row], names: Sequence[str]
) -> set[int]:
    """The lines on which "#" starts a label in a spare first column, such as #1, not a comment."""
    if 0 in header.columns.values():
        return set()
    full = [row for row in rows if all(is_number(row.cell(header.columns[n])) for n in names)]
    marked = [row for row in full if not row.has_values and row.cells[0] != "#"]
    other_labels = [row.cells[0] for row in full if row.has_values]
    # Among the labels 1, 2 and 4, the label #3 is more likely a row that was commented out.
    may_count = not any(map(is_number, other_labels))
    labelled = {
        row.line
        for row in marked
        if not other_labels or (may_count and re.match(r"# ?\d", row.cells[0]))
    }
    for row in [row for row in marked if row.line not in labelled][:1]:
        file.warn(
            row.line,
            f" starts with {row.cells[0]!r}, and is skipped as a comment. If it is a measurement, "
            "remove the '#'.",
        )
    return labelled


def _check_letter_case(
    file: CsvFile, header: Header, rows: list[Row], names: Sequence[str]
) -> None:
    """In "time,x,T,u" the column T is no time. Another letter case is in doubt beside a rival."""
    titles = _titles(header.row)
    rivals = [
        title
        for i, title in enumerate(titles)
        if title and i not in header.columns.values() and any(is_number(r.cell(i)) for r in rows)
    ]
    for name in names:
        title = titles[header.columns[name]]
        if title == name or not rivals:
            continue
        times = [rival for rival in rivals if name == "t" and rival.lower().startswith("time")]
        doubt = f": either {title!r} or {(times or rivals)[0]!r} could be the coordinate {name!r}."
        remedy = f" Rename the one that is to {name!r}."
        if times:
            raise file.error(header.row.line, doubt + remedy)
        file.warn(header.row.line, f"{doubt} It is taken to be {title!r}.{remedy}")


def _checked(
    columns: dict[str, Array], domain: Domain, entry: Callable[[Any], str]
) -> dict[str, Array]:
    """The columns, without the rows and the fields in which nothing was measured."""
    if not len(columns[domain.names[0]]):
        raise ProblemError("The data has no rows of numbers. Add some, or leave `data` out.")
    fields = [name for name in columns if name not in domain.names]
    used = np.any([~np.isnan(columns[field]) for field in fields], axis=0)
    if not used.any():
        raise ProblemError(
            f"{entry(0)}: {fields[0]} is nan or empty, and nothing was measured anywhere else. Add "
            "measurements, or leave `data` out."
        )
    for name, values in columns.items():
        for i in np.flatnonzero(
            np.isinf(values) if name in fields else used & ~np.isfinite(values)
        ):
            raise ProblemError(f"{entry(i)}: {name} is {values[i]}. Correct or delete it.")
    for name, low, high, wraps in zip(
        domain.names, domain.low, domain.high, domain.periodic, strict=True
    ):
        slack, x = np.inf if wraps else ROUNDED * (high - low), columns[name]
        for i in np.flatnonzero(used & ((x < low - slack) | (x > high + slack))):
            raise ProblemError(
                f"{entry(i)}: {name} = {x[i]:g} is outside the domain, [{low:g}, {high:g}]. "
                "Check its units, or widen `domain`."
            )
    return {name: c[used] for name, c in columns.items() if not np.isnan(c).all()}
