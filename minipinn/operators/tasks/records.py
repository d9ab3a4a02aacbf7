"""A record of ground acceleration in units of gravity, from a PEER .AT2 file or a CSV file."""

import csv
import os
import re
from pathlib import Path

import numpy as np

from minipinn.kernels import Array
from minipinn.problem import data

NUMBER = r"[-+−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
OTHER_UNITS = (
    r"(?:c?m|in|ft)\s*/\s*s|(?<![a-z])(?:[cm]?m[ _.·]?p?s\^?[-⁻]?[2²]|gals?\b|mg\b)"
    r"|%\s*g\b|velocity|displacement"
)


def read(file: str | os.PathLike[str]) -> tuple[Array, float]:
    """The accelerations, and their spacing in seconds."""
    path = Path(file)
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        motion, dt = (_at2 if path.suffix.lower() == ".at2" else _table)(path, lines)
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise ValueError(f"Cannot read {path} as text in UTF-8: {error}.") from None
    if len(motion) < 2 or not np.isfinite(motion).all():
        raise ValueError(
            f"{path} needs two or more accelerations, and none that is NaN or infinite."
        )
    if not 1e-4 <= dt <= 0.5:  # a step of 1 counts rows or milliseconds
        raise ValueError(f"{path} has a time step of {dt:g}. Give times in seconds.")
    return motion, dt


def _at2(path: Path, lines: list[str]) -> tuple[Array, float]:
    """Titles; a line with the count NPTS and then the step DT; values, several to a line."""
    found = [i for i, line in enumerate(lines) if re.search("NPTS.*DT", line, re.IGNORECASE)]
    sizes = re.findall(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?", lines[found[0]]) if found else []
    if len(sizes) < 2:
        raise ValueError(f"{path} lacks a line such as 'NPTS= 4000, DT= .0050 SEC'. Add it.")
    _check_units(path, [*filter(str.strip, lines[: found[0]])][-1:])
    values = [
        data.number(path, row, "an acceleration", text)
        for row, line in enumerate(lines[found[0] + 1 :], start=found[0] + 2)
        for text in re.sub(r"(?<=\d)-", " -", line).split()  # a minus sign may fill the gap
    ]
    if len(values) != float(sizes[0]):
        raise ValueError(
            f"{path} has {len(values)} values, but says NPTS={sizes[0]}. Fetch it again."
        )
    return np.array(values), float(sizes[1])


def _table(path: Path, lines: list[str]) -> tuple[Array, float]:
    """Two columns in either order, below any titles. Time is the one that rises evenly."""
    starts = (
        (i, separator)
        for i, line in enumerate(lines)
        for separator in ";\t|, "
        if len(cells := _cells(line, separator)) > 1 and all(map(_is_number, cells))
    )
    start, separator = next(starts, (len(lines), ","))
    header: list[str] = []
    for i in reversed(range(start)):
        cells = _cells(lines[i], separator)
        if any(map(_is_number, cells[:2])):  # a faulty row, and no header
            start = i
        elif header := cells:
            break
    table = {row: _cells(line, separator) for row, line in enumerate(lines[start:], start + 1)}
    table = {
        row: cells for row, cells in table.items() if data.has_values(cells) and cells != header
    }
    titles = [line for line in lines[:start] if re.search(r"\bunits?\b", line, re.IGNORECASE)]
    _check_units(path, [*titles, *header, *(lines[row - 1] for row in table)])
    for row, cells in table.items():
        if len(cells) != 2:
            raise ValueError(
                f"{path}, row {row} must have two values, the time and the acceleration; it has "
                f"{len(cells)}. With decimal commas, separate columns with semicolons."
            )
    if len(table) < 2:
        raise ValueError(f"{path} needs rows of two numbers: the time and the acceleration.")
    data.check_decimal_marks(path, [(row, text) for row, cells in table.items() for text in cells])
    rows = [[data.number(path, row, "a value", text) for text in c] for row, c in table.items()]
    for row, values in zip(table, rows, strict=True):
        if not np.isfinite(values).all():
            raise ValueError(f"{path}, row {row} has a value that is NaN or infinite. Correct it.")
    for t, motion in (np.transpose(rows), np.transpose(rows)[::-1]):
        dt = (t[-1] - t[0]) / (len(t) - 1)
        if np.ptp(t - dt * np.arange(len(t))) < 0.3 * dt:  # times may be rounded, but not drift
            return motion, float(dt)
    raise ValueError(f"No column of {path} rises in even steps, as time must. Is a row missing?")


def _cells(line: str, separator: str) -> list[str]:
    """The cells of a row, without any remarks to the right of the two columns."""
    cells = data.cells_of(line, separator)
    return cells if separator == " " or any(map(_is_number, cells[2:])) else cells[:2]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(NUMBER, cell))


def _check_units(path: Path, texts: list[str]) -> None:
    if found := re.search(OTHER_UNITS, " ".join(texts), re.IGNORECASE):
        raise ValueError(f"{path} mentions {found[0]!r}. Give accelerations, in units of g.")
