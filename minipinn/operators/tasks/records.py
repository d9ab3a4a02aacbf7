"""A record of ground acceleration in units of gravity, from a PEER .AT2 file or a CSV file."""

import itertools
import os
import re
from dataclasses import replace

import numpy as np

from minipinn.kernels import Array
from minipinn.problem.tables.csv_file import CsvFile, Row, is_number

SEPARATORS = ";\t|, "  # with no header to go by, commas come late: they may be decimal marks
STEPS = (1e-4, 0.5)  # the time steps that can be in seconds; a step of 1 counts rows or ms
JITTER = 0.3  # of a step: times may be rounded, but may not drift
OTHER_UNITS = (
    r"(?:c?m|in|ft)\s*/\s*s|(?<![a-z])(?:[cm]?m[ _.·]?p?s\^?[-⁻]?[2²]|gals?\b|mg\b)"
    r"|%\s*g\b|velocity|displacement"
)
OTHER_ACCELERATIONS = (
    r"(?<![a-z])(?:(?:[cm]?m|in|ft)[ _.·/p]*s(?:ec)?(?:(?:\^|\*\*)?[-⁻]?[2²]|\s*/\s*s(?:ec)?)"
    r"|gals?\b)"
)
# A unit that belongs to one number, as in "PGA = 341 cm/s2" or "Peak (gal): 341".
QUANTITY = rf"\d\s*[(\[]?{OTHER_ACCELERATIONS}|{OTHER_ACCELERATIONS}[)\]]?\s*[:=,;]\s*[-+.]?\d"
CLOSING = r"(?i)[\W_]*end\b"  # a last line such as "*** End Data ***"
IN_G = r"[(\[]g[)\]]|\b(?:in|of)\s+g\b"


def read(path: str | os.PathLike[str]) -> tuple[Array, float]:
    """The accelerations, and their spacing in seconds."""
    file = CsvFile(path)
    motion, dt = (_at2 if file.path.suffix.lower() == ".at2" else _table)(file)
    if len(motion) < 2 or not np.isfinite(motion).all():
        raise ValueError(
            f"{path} needs two or more accelerations, and none that is NaN or infinite."
        )
    if not STEPS[0] <= dt <= STEPS[1]:
        raise ValueError(f"{path} has a time step of {dt:g}. Give times in seconds.")
    return motion, dt


def _at2(file: CsvFile) -> tuple[Array, float]:
    """Titles; a line with the count NPTS and then the step DT; values, several to a line."""
    path, lines = file.path, file.lines
    found = [i for i, line in enumerate(lines) if re.search("NPTS.*DT", line, re.IGNORECASE)]
    sizes = re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", lines[found[0]]) if found else []
    if len(sizes) < 2:
        raise ValueError(f"{path} lacks a line such as 'NPTS= 4000, DT= .0050 SEC'. Add it.")
    start, count = found[0] + 1, float(sizes[0])
    _check_units(file, [*filter(str.strip, lines[: start - 1])][-1:], lines[:start])
    body = itertools.takewhile(lambda line: not re.match(CLOSING, line), lines[start:])
    values = [
        file.number(row, "an acceleration", text)
        for row, line in enumerate(body, start + 1)
        for text in re.sub(r"(?<=\d)-", " -", line).split()  # a minus sign may fill the gap
    ]
    while len(values) > max(count, 0) and values[-1] == 0:  # zeros may fill the last line
        values.pop()
    if len(values) != count:
        raise ValueError(
            f"{path} has {len(values)} values, but says NPTS={sizes[0]}. Fetch it again."
        )
    return np.array(values), float(sizes[1])


def _table(file: CsvFile) -> tuple[Array, float]:
    """Two columns in either order, below any titles. Time is the one that rises evenly."""
    rows, separator = _rows(file)
    for row in rows:
        if len(row.cells) != 2:
            raise file.error(
                row.line,
                f" must have two values, the time and the acceleration; it has {len(row.cells)}. "
                "With decimal commas, separate columns with semicolons.",
            )
    if len(rows) < 2:
        raise ValueError(f"{file.path} needs rows of two numbers: the time and the acceleration.")
    file.check_decimal_marks(rows, (0, 1), separator)
    table = np.array([[file.number(r.line, "a value", text) for text in r.cells] for r in rows])
    for i in np.flatnonzero(~np.isfinite(table).all(axis=1)):
        raise file.error(rows[i].line, " has a value that is NaN or infinite. Correct it.")
    for t, motion in (table.T, table.T[::-1]):
        dt = (t[-1] - t[0]) / (len(t) - 1)
        if np.ptp(t - dt * np.arange(len(t))) < JITTER * dt:
            return motion, float(dt)
    raise ValueError(
        f"No column of {file.path} rises in even steps, as time must. Is a row missing?"
    )


def _rows(file: CsvFile) -> tuple[list[Row], str]:
    """The rows below the header, and their separator. The first row of numbers shows both."""
    starts = (
        (row.line, separator)
        for row, separator in file.readings(SEPARATORS)
        if len(cells := _without_remarks(row, separator).cells) > 1 and all(map(is_number, cells))
    )
    start, separator = next(starts, (len(file.lines) + 1, ","))
    everything = [_without_remarks(row, separator) for row in file.rows(separator)]
    header: list[str] = []
    for row in reversed([row for row in everything if row.line < start]):
        if any(map(is_number, row.cells[:2])):  # a faulty row, and no header
            start = row.line
        elif header := row.cells:
            break
    rows = [r for r in everything if r.line >= start and r.has_values and r.cells != header]
    titles = file.lines[: start - 1]
    on_units = [line for line in titles if re.search(r"\bunits?\b", line, re.IGNORECASE)]
    _check_units(file, [*on_units, *header, *(row.text for row in rows)], titles)
    return file.without_row_names(header, rows, separator), separator


def _without_remarks(row: Row, separator: str) -> Row:
    """A row without any remarks to the right of its two columns."""
    is_whole = separator == " " or any(map(is_number, row.cells[2:]))
    return row if is_whole else replace(row, cells=row.cells[:2])


def _check_units(file: CsvFile, labels: list[str], titles: list[str]) -> None:
    """`labels` surely describe the values. `titles` may also speak of the site, or of a peak."""
    found = re.search(OTHER_UNITS, " ".join(labels), re.IGNORECASE)
    if not found and not re.search(IN_G, " ".join(labels), re.IGNORECASE):
        headings = " ".join(re.sub(QUANTITY, "", title, flags=re.IGNORECASE) for title in titles)
        found = re.search(OTHER_ACCELERATIONS, headings, re.IGNORECASE)
    if found:
        raise ValueError(f"{file.path} mentions {found[0]!r}. Give accelerations, in units of g.")
