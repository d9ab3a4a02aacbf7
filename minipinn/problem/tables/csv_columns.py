"""Find the header of a CSV file, and read the columns that a problem or a Table needs."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minipinn.kernels import Array
from minipinn.problem.read_only import Columns
from minipinn.problem.tables.csv_file import NUMBER, CsvFile, Row, is_number
from minipinn.problem.tables.titles import (
    MissingColumn,
    has_a_field,
    matches,
    unit_in,
    wanted_columns,
    without_units,
)

NOT_MEASURED = ("", "NA", "#N/A")  # cells that mean NaN: R writes NA, and a spreadsheet #N/A
COMPLEX = rf"\(?(?:({NUMBER})(?=[-+]))?({NUMBER})[ij]\)?"  # 1+2i, 2j, or NumPy's (1+2j)
SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100  # above the header


class Header(NamedTuple):
    row: Row
    separator: str
    columns: dict[str, int]  # of each coordinate, and of each field and sigma that the file has


def read_csv(
    file: CsvFile, names: Sequence[str], fields: Sequence[str]
) -> tuple[Columns, list[int]]:
    """The columns of these coordinates and fields, and the line that each entry came from."""
    header = _find_header(file, names, fields)
    unit_rows, rows = _body(file, header, names)
    _check_letter_case(file, header, rows, names)
    file.check_decimal_marks(rows, list(header.columns.values()), header.separator)

    def value(row: Row, name: str) -> complex:
        text = row.cell(header.columns[name])
        if name in fields and (z := re.fullmatch(COMPLEX, text.replace(" ", ""))):
            return complex(*(file.number(row.line, name, part) for part in z.groups("0")))
        missing = name not in names and text in NOT_MEASURED
        return np.nan if missing else file.number(row.line, name, text)

    columns = {name: np.array([value(row, name) for row in rows]) for name in header.columns}
    return Columns(columns, _units(file, header, unit_rows, names)), [row.line for row in rows]


def read_table(
    file: CsvFile, name: str, coordinates: Sequence[str]
) -> tuple[Array, dict[str, Array]]:
    """A table's values, and its coordinates: those of the problem's that the header names.

    The values are the column called `name`, or else the only other one that holds numbers.
    """
    for row, separator in _possible_headers(file):
        titles = without_units(row.cells)
        found = {x: matches(x, titles, coordinates) for x in coordinates}
        names = [x for x in coordinates if found[x]]
        if not names or _is_a_sentence(file, row, separator):
            continue
        below = list(itertools.islice(file.rows(separator, row.last_line), MAX_TITLE_LINES))
        taken = set(itertools.chain(*found.values()))
        spare = [i for i, title in enumerate(titles) if title and i not in taken]
        others = [titles[i] for i in spare if any(re.match(NUMBER, r.cell(i)) for r in below)]
        others = [others[i] for i in matches(name, others, [])] or others
        if len(others) > 1:
            raise file.error(
                row.line,
                f" has the columns {others}, any of which could hold the values. Name that one "
                f"{name or 'after the parameter'!r}, or delete the others.",
            )
        if others:
            columns, _ = read_csv(file, names, others)
            return columns[others[0]], {x: columns[x] for x in names}
    raise MissingColumn(
        f"{file.path} has no header row above numbers. One row must name the coordinates, such as "
        f"{', '.join(coordinates) or 'x'}, and the values; the first row is {file.lines[0][:60]!r}."
    )


def _find_header(file: CsvFile, names: Sequence[str], fields: Sequence[str]) -> Header:
    """The first row that names every coordinate and a field. It shows the separator too."""
    for row, separator in _possible_headers(file):
        found = wanted_columns(without_units(row.cells), names, fields)
        if not (found.keys() >= set(names) and has_a_field(found, fields)):
            continue
        for name, columns in found.items():
            if len(columns) > 1:
                raise file.error(row.line, f" has {len(columns)} columns for {name!r}. Keep one.")
        if not _is_a_sentence(file, row, separator):
            return Header(row, separator, {name: at[0] for name, at in found.items()})
    raise MissingColumn(
        f"{file.path} has no header row. One row must name the columns {', '.join(names)} and "
        f"{' or '.join(fields)}; the first row is {file.lines[0][:60]!r}."
    )


def _possible_headers(file: CsvFile) -> Iterator[tuple[Row, str]]:
    """Each of the first rows, as each separator would cut it."""
    for row, separator in file.readings(SEPARATORS, strip="#%"):
        if row.line > MAX_TITLE_LINES:
            return
        yield replace(row, cells=_units_rejoined(row.cells)) if separator == " " else row, separator


def _units_rejoined(words: list[str]) -> list[str]:
    """Between spaces, a unit has been cut from its title, as in "x y u (W/(m K))"."""
    cells: list[str] = []
    for word in words:
        last = cells[-1] if cells else ""
        in_brackets = last.count("(") + last.count("[") > last.count(")") + last.count("]")
        if in_brackets or (cells and word.startswith(("(", "["))):
            cells[-1] += f" {word}"
        else:
            cells.append(word)
    return cells


def _is_a_sentence(file: CsvFile, row: Row, separator: str) -> bool:
    """Words such as "u against t and x" are titles only if as many columns lie below them."""
    if separator != " ":
        return False
    below = next((other.cells for other in file.rows(" ", row.last_line) if other.cells), [""])
    if row.cell(0).endswith(":") or below[0].startswith("%"):  # as in "% Description: x velocity"
        return True
    has_row_names = len(below) == len(row.cells) + 1 and any(map(is_number, below[1:]))
    return len(below) != len(row.cells) and not has_row_names


def _body(file: CsvFile, header: Header, names: Sequence[str]) -> tuple[list[Row], list[Row]]:
    """Below the header: the rows of units, and those of values. Comments and remarks are gone."""
    titles, wanted = header.row.cells, list(header.columns.values())
    rows = [row for row in file.rows(header.separator, header.row.last_line) if row.cells != titles]
    labelled = _labelled_rows(file, header, rows, names)
    rows = [row for row in rows if row.has_values or row.line in labelled]
    rows = file.without_row_names(titles, rows, header.separator)
    unit_rows = list(itertools.takewhile(lambda row: _holds_units(row, wanted), rows))
    rows = rows[len(unit_rows) :]
    for row in rows:
        if row.width <= max(wanted) or len(row.cells) > len(titles):
            raise file.error(
                row.line,
                f" has {len(row.cells)} values, and the header has {len(titles)}. Fill or delete "
                "the row. With decimal commas, separate columns with semicolons.",
            )
    return unit_rows, [row for row in rows if any(map(row.cell, wanted))]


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
    titles = without_units(header.row.cells)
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


def _units(file: CsvFile, header: Header, below: list[Row], names: Sequence[str]) -> dict[str, str]:
    """Each column's unit: in its title, in a row `below` it, or in COMSOL's line for lengths."""
    comments = "\n".join(file.lines[: header.row.line])
    length = re.search(r"^% Length unit[:,] *(\S+)", comments, re.MULTILINE)
    units = {}
    for name, i in header.columns.items():
        cell = below[-1].cell(i) if below else ""
        places = [header.row.cells[i], cell if cell.startswith(("(", "[")) else f" ({cell})"]
        if length and name in names and name != "t":
            places.append(f" ({length[1]})")
        units[name] = next(filter(None, (unit_in(place, names) for place in places)), "")
    return units
