"""Read rows of numbers from a text file, as people, spreadsheets and R save it.

This file knows encodings, quotes, comments, row names and decimal marks. What the columns mean is
left to its callers: csv_columns.py, and operators/tasks/records.py for ground motions.
"""

import csv
import heapq
import io
import itertools
import math
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import charset_normalizer

from minipinn.checks import ProblemError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
MAX_LINES_IN_A_ROW = 100  # a quoted cell may hold line breaks
NUMBER = r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
GROUPED = r"[-+−]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"  # 1,200 or 1.200: digits in groups of three


@dataclass(frozen=True)
class Row:
    line: int  # where it starts in the file, counting from 1
    text: str  # as it is in the file
    cells: list[str]  # without the empty ones at its end
    width: int  # the number of cells, with those

    @property
    def last_line(self) -> int:
        return self.line + self.text.count("\n")

    @property
    def has_values(self) -> bool:
        """Not an empty row, nor a comment. A spreadsheet's #DIV/0! or #N/A is no comment."""
        first = self.cell(0)
        is_error_value = re.fullmatch(r"#[A-Z][A-Z/0]*[!?]?", first)
        is_comment = first.startswith(("#", "%")) and not is_error_value
        return bool(self.cells) and not is_comment

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class CsvFile:
    """The lines of a file, and the rules for cutting them into cells and reading those."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(os.path.expanduser(path))
        try:
            content = self.path.read_bytes()
        except (OSError, ValueError) as error:
            raise ProblemError(f"Cannot read {path}: {error}.") from None
        # A table has too few words to judge by, so the first encoding that fits its bytes is taken.
        text = charset_normalizer.from_bytes(
            content, cp_isolation=ENCODINGS, steps=1, chunk_size=1, threshold=math.inf
        ).best()
        if text is None:
            raise ProblemError(f"Cannot read {path} as text. Save it as CSV in UTF-8.")
        self.lines = io.StringIO(str(text), newline=None).read().split("\n")

    def error(self, line: int, message: str) -> ProblemError:
        return ProblemError(f"{self.path}, row {line}{message}")

    def warn(self, line: int, message: str) -> None:
        warnings.warn(f"{self.path}, row {line}{message}", stacklevel=2)

    def rows(self, separator: str, start: int = 0, strip: str = "") -> Iterator[Row]:
        """The rows after the first `start` lines, with the characters `strip` cut from the left."""
        while start < len(self.lines):
            text = "\n".join(self.lines[start : start + self._span(start, separator)])
            cells = self._cells(text.lstrip(strip), separator, start + 1)
            filled = max((i + 1 for i, cell in enumerate(cells) if cell), default=0)
            row = Row(start + 1, text, cells[:filled], len(cells))
            yield row
            start = row.last_line

    def readings(self, separators: str, strip: str = "") -> Iterator[tuple[Row, str]]:
        """Each row as each of the separators would cut it, in the order of the lines."""
        each = (zip(self.rows(s, strip=strip), itertools.repeat(s)) for s in separators)
        return iter(heapq.merge(*each, key=lambda reading: reading[0].line))

    def _cells(self, text: str, separator: str, line: int) -> list[str]:
        text = text.strip() if separator == " " else text
        try:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise self.error(line, f" is not CSV: {error}. Save the file as CSV.") from None
        return [cell.strip() for cell in cells]

    def _span(self, start: int, separator: str) -> int:
        """How many lines a row takes. A stray quote, such as a ditto mark, swallows no rows."""
        if '"' not in self.lines[start]:
            return 1
        lines = self.lines[start : start + MAX_LINES_IN_A_ROW]
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            next(reader)
        except csv.Error:
            return 1
        if reader.line_num == 1:
            return 1
        first, *middle, last = (  # the columns that hold numbers, if each line is read alone
            {i for i, cell in enumerate(self._cells(line, separator, start + 1)) if is_number(cell)}
            for line in lines[: reader.line_num]
        )
        are_rows = any(len(found) > 1 for found in middle) or (len(first) > 1 and first <= last)
        return 1 if are_rows else reader.line_num

    def without_row_names(
        self, header: Sequence[str], rows: list[Row], separator: str
    ) -> list[Row]:
        """R's write.table starts each row with a name, for which the header has no title."""
        if not rows or any(len(row.cells) != len(header) + 1 for row in rows):
            return rows
        quoted = all(r.text.startswith('"') and r.text.count('"') < 2 * len(r.cells) for r in rows)
        if not quoted:  # then only 1, 2, 3, … will do; and with commas, 1,0,5 may be 1 and 0.5
            if separator == "," or any(r.cells[0] != str(i) for i, r in enumerate(rows, 1)):
                return rows
            self.warn(
                rows[0].line,
                " has one value more than the header, so the first column is taken for row "
                "numbers. If it is not, give every column a title.",
            )
        return [replace(row, cells=row.cells[1:], width=row.width - 1) for row in rows]

    def number(self, line: int, name: str, text: str) -> float:
        try:
            return float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            found = f"{text!r}, which is not a number" if text else "empty"
            raise self.error(line, f": {name} is {found}. Correct or delete the row.") from None

    def check_decimal_marks(self, rows: list[Row], columns: Sequence[int], separator: str) -> None:
        """A comma or a point is a decimal mark, unless it might be separating thousands."""
        cells = [(row.line, column, row.cell(column)) for row in rows for column in columns]
        commas, points = ([cell for cell in cells if mark in cell[2]] for mark in ",.")
        doubt = (
            ": in {!r} the {} could mark decimals or thousands. Save the file with one kind of "
            "decimal mark, and without thousands separators."
        )
        if commas and (points or all(re.fullmatch(GROUPED.format(","), c[2]) for c in commas)):
            raise self.error(commas[0][0], doubt.format(commas[0][2], "comma"))
        # Semicolons come from places where 1.200 is twelve hundred.
        if separator != ";" or not all(re.fullmatch(GROUPED.format("."), c[2]) for c in points):
            return
        has_whole_numbers = {i for _, i, text in cells if re.fullmatch(r"[-+−]?[1-9]\d*", text)}
        for line, column, text in points:
            if text.endswith("0") and column in has_whole_numbers:  # no format writes 1.200 and 950
                raise self.error(line, doubt.format(text, "point"))
        if points:
            message = doubt.format(points[0][2], "point") + " It is read as a decimal mark."
            self.warn(points[0][0], message)


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell))
