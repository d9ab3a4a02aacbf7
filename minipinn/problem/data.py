"""Measurements: from a CSV file as people save it, or from arrays, to residuals."""

import csv
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array
from minipinn.notation.terms import Term
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual

MEASURED = sympy.Symbol("measured value", real=True)


def read(data: Any, domain: Domain, fields: Sequence[str]) -> dict[str, Array]:
    """A column (n,) for each coordinate, and for each field that was measured."""
    if isinstance(data, str | os.PathLike):
        columns, rows = _from_csv(Path(data), domain.names, fields)
        return _checked(columns, domain, lambda i: f"{data}, row {rows[i]}")
    if not hasattr(data, "keys"):
        raise ProblemError("`data` must be the path of a CSV file, or a dict of arrays by name.")
    return _checked(
        _from_arrays(data, domain.names, fields), domain, lambda i: f"`data`, entry {i}"
    )


def residuals(columns: Mapping[str, Array], names: tuple[str, ...]) -> list[Residual]:
    """u − measured = 0, at the measured points."""
    x = np.stack([columns[name] for name in names], axis=1)

    def residual(field: str) -> Residual:
        formula = Term(field, names, (0,) * len(names)) - MEASURED
        return Residual(
            f"{field} = data", "data", formula, x=x, given={MEASURED: lambda _: columns[field]}
        )

    return [residual(field) for field in columns if field not in names]


def _from_arrays(data: Any, names: Sequence[str], fields: Sequence[str]) -> dict[str, Array]:
    keys = [str(key) for key in data]
    for name in names:
        if name not in keys:
            raise ProblemError(f"`data` lacks the coordinate {name!r}. {suggestion(name, keys)}")
    wanted = [*names, *(field for field in fields if field in keys)]
    if len(wanted) == len(names):
        raise ProblemError(f"`data` has no values of any field. Add one of: {', '.join(fields)}.")
    try:
        columns = [np.asarray(data[name], dtype=float) for name in wanted]
        # A single number may stand for a whole column, as in t=0.5. Nothing else is stretched.
        n = max(column.size for column in columns)
        columns = [np.full(n, c) if c.ndim == 0 else c.reshape(n).copy() for c in columns]
        return dict(zip(wanted, columns, strict=True))
    except (TypeError, ValueError, OverflowError) as error:
        raise ProblemError(
            f"`data` must hold arrays of numbers, all of one length: {error}"
        ) from None


def _from_csv(
    path: Path, names: Sequence[str], fields: Sequence[str]
) -> tuple[dict[str, Array], list[int]]:
    """The columns, and the row of the file that each entry came from."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
        start, separator, header, positions = _find_header(path, lines, names, fields)
        table = {
            row: cells_of(line, separator) for row, line in enumerate(lines[start:], start + 1)
        }
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise ProblemError(f"Cannot read {path} as CSV in UTF-8: {error}.") from None
    table = {row: cells for row, cells in table.items() if cells != header and has_values(cells)}
    for row, cells in table.items():
        if not max(positions.values()) < len(cells) <= len(header):
            raise ProblemError(
                f"{path}, row {row} has {len(cells)} values, and the header has {len(header)}. "
                "Fill or delete the row. With decimal commas, separate columns with semicolons."
            )
    texts = {name: {row: cells[i] for row, cells in table.items()} for name, i in positions.items()}
    check_decimal_marks(path, [cell for column in texts.values() for cell in column.items()])
    columns = {
        n: np.array([number(path, row, n, text) for row, text in c.items()])
        for n, c in texts.items()
    }
    return columns, list(table)


def _find_header(
    path: Path, lines: list[str], names: Sequence[str], fields: Sequence[str]
) -> tuple[int, str, list[str], dict[str, int]]:
    """The first row that names every coordinate and a field. It shows the separator too."""
    declared = [*names, *fields]
    for row, line in enumerate(lines[:100], 1):
        for separator in ",;\t| ":
            header = cells_of(line.lstrip("#%"), separator)
            titles = [re.sub(r"\s*[(\[].*", "", cell) for cell in header]  # "x (m)" is x
            found = {}
            for name in declared:
                exact = [i for i, title in enumerate(titles) if title == name]
                loose = [
                    i
                    for i, t in enumerate(titles)
                    if t.lower() == name.lower() and t not in declared
                ]
                found[name] = exact or loose
            if all(found[name] for name in names) and any(found[field] for field in fields):
                for name, at in found.items():
                    if len(at) > 1:
                        raise ProblemError(
                            f"{path}, row {row} has {len(at)} columns for {name!r}. Keep one."
                        )
                if separator != " " or len(header) == len(
                    cells_of(next(filter(str.strip, lines[row:]), ""), " ")
                ):
                    return row, separator, header, {name: at[0] for name, at in found.items() if at}
    raise ProblemError(
        f"{path} has no header row. One row must name the columns {', '.join(names)} and "
        f"{' or '.join(fields)}; the first row is {lines[0][:60]!r}."
    )


def cells_of(line: str, separator: str) -> list[str]:
    """The cells of a line, without the empty ones at its end."""
    line = line.strip() if separator == " " else line
    cells = [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def has_values(cells: list[str]) -> bool:
    """Not an empty row, nor a comment. A spreadsheet's #DIV/0! or #N/A is no comment."""
    return bool(cells) and (cells[0][:1] != "#" or bool(re.fullmatch(r"#[A-Z/0]+[!?]?", cells[0])))


def check_decimal_marks(path: Path, cells: list[tuple[int, str]]) -> None:
    """A comma is a decimal mark, unless it might be separating thousands."""
    commas = [(row, text) for row, text in cells if "," in text]
    mixed = any("." in text for _, text in cells)
    if commas and (
        mixed or all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text) for _, text in commas)
    ):
        row, text = commas[0]
        raise ProblemError(
            f"{path}, row {row}: in {text!r} the comma could mark decimals or thousands. Save the "
            "file with one kind of decimal mark, and without thousands separators."
        )


def number(path: Path, row: int, name: str, text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        found = f"{text!r}, which is not a number" if text else "empty"
        raise ProblemError(
            f"{path}, row {row}: {name} is {found}. Correct or delete the row."
        ) from None


def _checked(
    columns: dict[str, Array], domain: Domain, entry: Callable[[Any], str]
) -> dict[str, Array]:
    if not len(columns[domain.names[0]]):
        raise ProblemError("The data has no rows of numbers. Add some, or leave `data` out.")
    for name, values in columns.items():
        for i in np.flatnonzero(~np.isfinite(values)):
            raise ProblemError(f"{entry(i)}: {name} is {values[i]}. Correct or delete it.")
    for name, low, high, wraps in zip(
        domain.names, domain.low, domain.high, domain.periodic, strict=True
    ):
        slack = np.inf if wraps else 1e-4 * (high - low)  # for values rounded when they were saved
        for i in np.flatnonzero((columns[name] < low - slack) | (columns[name] > high + slack)):
            raise ProblemError(
                f"{entry(i)}: {name} = {columns[name][i]:g} is outside the domain, "
                f"[{low:g}, {high:g}]. Check its units, or widen `domain`."
            )
    return columns
