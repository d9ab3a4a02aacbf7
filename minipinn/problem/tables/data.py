"""Measurements: from the columns of a CSV file, or from arrays, to residuals.

A field need not be measured at every point. Its column holds NaN where it was not. The column
`u_sigma` holds the standard deviations of the measurements of u.
"""

import heapq
import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Term
from minipinn.problem.domain import Domain
from minipinn.problem.read_only import Columns
from minipinn.problem.residual import Residual
from minipinn.problem.tables.csv_file import NUMBER, CsvFile, Row, is_number
from minipinn.problem.tables.grids import as_columns

MEASURED = sympy.Symbol("measured value", real=True)
SIGMA = sympy.Symbol("its standard deviation", positive=True)
NOT_MEASURED = ("", "NA", "#N/A")  # cells that mean NaN: R writes NA, and a spreadsheet #N/A
COMPLEX = rf"\(?(?:({NUMBER})(?=[-+]))?({NUMBER})[ij]\)?"  # 1+2i, 2j, or NumPy's (1+2j)
SEPARATORS = ",;\t| "
MAX_TITLE_LINES = 100  # above the header
ROUNDED = 1e-4  # a saved coordinate may lie this share of its interval outside it


def read(data: Any, domain: Domain, fields: Sequence[str]) -> Columns:
    """A column (n,) for each coordinate, each field that was measured anywhere, and each sigma."""
    if isinstance(data, str | os.PathLike):
        columns, lines = _from_csv(CsvFile(data), domain.names, fields)
        return _checked(columns, domain, fields, lambda i: f"{data}, row {lines[i]}")
    if not hasattr(data, "keys"):
        raise ProblemError("`data` must be the path of a CSV file, or a dict of arrays by name.")
    columns = _from_arrays(data, domain.names, fields)
    return _checked(columns, domain, fields, lambda i: f"`data`, entry {i}")


def residuals(columns: Mapping[str, Array], scope: Scope) -> list[Residual]:
    """u − measured = 0, at the points where u was measured; with a sigma, times a weight."""
    names, sigmas = scope.names, _sigmas(columns, scope)
    x = np.stack([columns[name] for name in names], axis=1)
    found = []
    for name in (name for name in scope.fields if name in columns):
        measured = ~np.isnan(columns[name])
        values = columns[name][measured]
        for field, part in zip(scope.real_fields(name), (values.real, values.imag), strict=False):
            formula = Term(field, names, (0,) * len(names)) - MEASURED
            given = {MEASURED: _constant(part)}
            if name in sigmas:
                formula *= _weight(sigmas[name], [*sigmas.values()]) / SIGMA
                given[SIGMA] = _constant(sigmas[name])
            found.append(Residual(f"{field} = data", "data", formula, x=x[measured], given=given))
    return found


def observed(residual: Residual) -> tuple[Array, Array, Array | None]:
    """The points (n, d) of a field's measurements, their values (n,), and any sigmas (n,)."""
    x, given = residual.x, residual.given
    assert x is not None
    return x, given[MEASURED](x), given[SIGMA](x) if SIGMA in given else None


def units_note(data: Mapping[str, Array] | None) -> str:
    """For the message of a result."""
    if not isinstance(data, Columns) or not data.units:
        return ""
    return (
        f" The data has the units {', '.join(map(data.title, data.units))}. They were not "
        "converted, so the problem's numbers and all results are in these units too."
    )


def _constant(values: Array) -> Callable[[Array], Array]:
    return lambda _: values


def _weight(sigma: Array, of_all: list[Array]) -> float:
    """The s for one field, in its residual s·(u − measured)/σ.

    A loss adds up each field's mean square. With s² in proportion to the number of measurements,
    that sum is a multiple of χ². The multiple gives the weights s/σ a mean square of one.
    """
    return float(np.sqrt(len(sigma) / np.mean([np.sum(each**-2.0) for each in of_all])))


def _sigmas(columns: Mapping[str, Array], scope: Scope) -> dict[str, Array]:
    """By field, the standard deviation of each of its measurements. A declared name is none."""
    fields, found = [name for name in scope.fields if name in columns], {}
    for title in (title for title in columns if not scope.is_declared(title)):
        owners = _owners(title, fields)
        if len(owners) > 1:
            raise ProblemError(
                f"`data` measures {' and '.join(owners)}, so {title!r} could belong to either. "
                f"Give each its own, as in '{owners[0]}_sigma'."
            )
        for field in owners:
            if field in found:
                raise ProblemError(f"`data` has two sigmas for {field!r}. Keep '{field}_sigma'.")
            measured, sigma = ~np.isnan(columns[field]), columns[title]
            usable = np.isreal(sigma) & np.isfinite(sigma) & (sigma.real > 0)
            for i in np.flatnonzero(measured & ~usable):
                place = ", ".join(f"{name} = {columns[name][i]:g}" for name in scope.names)
                raise ProblemError(
                    f"In `data`, {title} is {'missing' if np.isnan(sigma[i]) else sigma[i]} at "
                    f"{place}. Each measurement needs a standard deviation above zero. Give it "
                    "one; or, if the value is exact, make it a condition."
                )
            found[field] = sigma[measured].real
    return found


def _owners(title: str, fields: Sequence[str]) -> list[str]:
    """The fields whose standard deviation a column could be: u for "u_sigma", any for "sigma"."""
    words = [word for word in re.split(r"(?i)(?:^|[-_ ])(sigma|σ)(?:[-_ ]|$)", title) if word]
    others = [word for word in words if word.lower() not in ("sigma", "σ")]
    if len(words) != len(others) + 1 or len(others) > 1:
        return []
    return [fields[i] for i in _matches(others[0], fields, [])] if others else list(fields)


def table_columns(
    file: CsvFile, name: str, coordinates: Sequence[str]
) -> tuple[Array, dict[str, Array]]:
    """A table's values, and its coordinates: those of the problem's that the header names.

    The values are the column called `name`, or else the only other one that holds numbers.
    """
    for row, separator in _first_rows(file):
        titles = _titles(row.cells)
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
            return columns[others[0]], {x: columns[x] for x in names}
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


def _wanted(
    titles: Sequence[str], names: Sequence[str], fields: Sequence[str]
) -> dict[str, list[int]]:
    """The columns of each coordinate and field; of the parts u_real and u_imag; and of sigmas."""
    declared = [*names, *fields]
    found = {name: _matches(name, titles, declared) for name in declared}
    for field in (field for field in fields if not found[field]):
        parts = {part: _matches(part, titles, declared) for part in _parts(field)}
        if all(parts.values()) and parts.keys().isdisjoint(declared):
            found |= parts
    taken = {i for columns in found.values() for i in columns}
    for i, title in enumerate(titles):
        if i not in taken and _owners(title, fields):
            found.setdefault(title, []).append(i)
    return {name: columns for name, columns in found.items() if columns}


def _parts(field: str) -> tuple[str, str]:
    """The titles under which `export` writes a complex field."""
    return f"{field}_real", f"{field}_imag"


def _has_a_field(found: Mapping[str, Any], fields: Sequence[str]) -> bool:
    return any(field in found or _parts(field)[0] in found for field in fields)


def _unit(title: str, names: Sequence[str]) -> str:
    """The "min" of "t (min)" or "t [min]". A pure number has none, and nor has "u(t, x)"."""
    if not (match := re.search(r"[(\[](.*)[)\]]", title)):
        return ""
    unit = " ".join(match[1].split())
    are_arguments = " (" not in title and set(re.split(r", ?", unit)) <= set(names)
    return "" if are_arguments or unit in ("1", "-") else unit


def _from_arrays(data: Any, names: Sequence[str], fields: Sequence[str]) -> Columns:
    keys = list(data)
    titles = _titles([str(key) for key in keys])
    found = _wanted(titles, names, fields)
    for name in names:
        if name not in titles:
            raise ProblemError(f"`data` lacks the coordinate {name!r}. {suggestion(name, titles)}")
    for name, columns in found.items():
        if len(columns) > 1:
            twins = [keys[i] for i in columns]
            raise ProblemError(f"`data` has the keys {twins} for {name!r}. Keep one.")
    if not _has_a_field(found, fields):
        raise ProblemError(f"`data` has no values of any field. Add one of: {', '.join(fields)}.")
    key_of = {name: keys[columns[0]] for name, columns in found.items()}
    listed = sorted(names, key=titles.index)
    try:
        arrays = as_columns({name: data[key] for name, key in key_of.items()}, names, listed)
        not_real = [name for name, a in arrays.items() if np.iscomplexobj(a) and a.imag.any()]
        values = {
            name: np.ma.filled(a if name in not_real else a.real.astype(float), np.nan)
            for name, a in arrays.items()
        }
    except ProblemError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise ProblemError(
            f"`data` must hold arrays of numbers, all of one length: {error}"
        ) from None
    for name in set(not_real) & set(names):
        raise ProblemError(
            f"`data` has complex values of {name!r}, but a coordinate is real. Pass its real part."
        )
    nowhere = np.any([np.ma.getmaskarray(arrays[name]) for name in names], axis=0)
    values = {n: c if n in names else np.where(nowhere, np.nan, c) for n, c in values.items()}
    units = {name: _unit(str(key), names) for name, key in key_of.items()}
    return Columns(values, data.units if isinstance(data, Columns) else units)


class Header(NamedTuple):
    row: Row
    separator: str
    columns: dict[str, int]  # of each coordinate, and of each field and sigma that the file has


def _from_csv(
    file: CsvFile, names: Sequence[str], fields: Sequence[str]
) -> tuple[Columns, list[int]]:
    """The columns, and the line of the file that each entry came from."""
    header = _find_header(file, names, fields)
    titles, wanted = header.row.cells, list(header.columns.values())
    rows = [row for row in file.rows(header.separator, header.row.last_line) if row.cells != titles]
    labelled = _labelled_rows(file, header, rows, names)
    rows = [row for row in rows if row.has_values or row.line in labelled]
    rows = file.without_row_names(titles, rows, header.separator)
    above = list(itertools.takewhile(lambda row: _holds_units(row, wanted), rows))
    rows = rows[len(above) :]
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
        missing = name not in names and text in NOT_MEASURED
        return np.nan if missing else file.number(row.line, name, text)

    columns = {name: np.array([value(row, name) for row in rows]) for name in header.columns}
    return Columns(columns, _units(file, header, above, names)), [row.line for row in rows]


def _units(file: CsvFile, header: Header, below: list[Row], names: Sequence[str]) -> dict[str, str]:
    """Each column's unit: in its title, in a row `below` it, or in COMSOL's line for lengths."""
    comments = "\n".join(file.lines[: header.row.line])
    length = re.search(r"^% Length unit[:,] *(\S+)", comments, re.MULTILINE)
    units = {}
    for name, i in header.columns.items():
        cells = [row.cell(i) for row in below[-1:]]
        places = [
            header.row.cells[i],
            *(c if c.startswith(("(", "[")) else f" ({c})" for c in cells),
        ]
        if length and name in names and name != "t":
            places.append(f" ({length[1]})")
        units[name] = next(filter(None, (_unit(place, names) for place in places)), "")
    return units


def _find_header(file: CsvFile, names: Sequence[str], fields: Sequence[str]) -> Header:
    """The first row that names every coordinate and a field. It shows the separator too."""
    for row, separator in _first_rows(file):
        found = _wanted(_titles(row.cells), names, fields)
        if not (found.keys() >= set(names) and _has_a_field(found, fields)):
            continue
        for name, columns in found.items():
            if len(columns) > 1:
                raise file.error(row.line, f" has {len(columns)} columns for {name!r}. Keep one.")
        if separator != " " or _heads_a_table(file, row):
            return Header(row, separator, {name: at[0] for name, at in found.items()})
    raise ProblemError(
        f"{file.path} has no header row. One row must name the columns {', '.join(names)} and "
        f"{' or '.join(fields)}; the first row is {file.lines[0][:60]!r}."
    )


def _first_rows(file: CsvFile) -> Iterator[tuple[Row, str]]:
    """Each row that could be the header, as each separator would cut it."""
    readings = (zip(file.rows(s, strip="#%"), itertools.repeat(s)) for s in SEPARATORS)
    merged = heapq.merge(*readings, key=lambda reading: reading[0].line)
    for row, separator in itertools.takewhile(lambda r: r[0].line <= MAX_TITLE_LINES, merged):
        if separator == " ":  # then a unit is a word of its own, as in "x y u (K)"
            cells: list[str] = []
            for word in row.cells:
                within = cells and sum(map(cells[-1].count, "([")) > sum(map(cells[-1].count, ")]"))
                if within or (cells and word.startswith(("(", "["))):
                    cells[-1] += f" {word}"
                else:
                    cells.append(word)
            row = replace(row, cells=cells)
        yield row, separator


def _titles(cells: Sequence[str]) -> list[str]:
    """The names in a header, without their units: "x (m)" is x."""
    return [re.split(r"\s*[(\[]", cell)[0] for cell in cells]


def _heads_a_table(file: CsvFile, row: Row) -> bool:
    """Are these words the titles of columns, and not a sentence such as "u against t and x"?"""
    below = next((other.cells for other in file.rows(" ", row.last_line) if other.cells), [""])
    if row.cell(0).endswith(":") or below[0].startswith("%"):  # as in "% Description: x velocity"
        return False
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
    titles = _titles(header.row.cells)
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
    read: Columns, domain: Domain, fields: Sequence[str], entry: Callable[[Any], str]
) -> Columns:
    """The columns, without the rows and the fields in which nothing was measured."""
    columns, units = dict(read), dict(read.units)
    for field in fields:
        real, imaginary = _parts(field)
        if field not in columns and real in columns and real not in fields:
            columns[field] = columns.pop(real) + 1j * columns.pop(imaginary)
            units[field] = units.get(real, "")
    if not len(columns[domain.names[0]]):
        raise ProblemError("The data has no rows of numbers. Add some, or leave `data` out.")
    fields = [name for name in fields if name in columns]
    used = np.any([~np.isnan(columns[field]) for field in fields], axis=0)
    if not used.any():
        raise ProblemError(
            f"{entry(0)}: {fields[0]} is nan or empty, and nothing was measured anywhere else. Add "
            "measurements, or leave `data` out."
        )
    for name in (*domain.names, *fields):
        values = columns[name]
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
    empty = [name for name in fields if np.isnan(columns[name]).all()]
    return Columns({name: c[used] for name, c in columns.items() if name not in empty}, units)
