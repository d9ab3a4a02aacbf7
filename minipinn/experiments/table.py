"""A table of results, for a terminal, a notebook or a spreadsheet."""

import csv
import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minipinn.checks import file_path
from minipinn.solution.files import outputs


def is_table(path: Path) -> bool:
    """Does the file have the columns of a comparison, or those of a tuning?"""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        titles = set(file.readline(10_000).strip().split(","))
    return titles >= {"set-up", "seconds"} or titles >= {"trial", "score", "note"}


@dataclass(frozen=True, repr=False)
class Table:
    """`rows` is a list of dicts, so pandas.DataFrame(table.rows) works. None is a missing value."""

    rows: list[dict[str, Any]]

    def to_csv(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write every digit. Text that a spreadsheet would run as a formula gets an apostrophe.

        Without `overwrite`, it replaces only an earlier table of results.
        """

        def inert(value: Any) -> Any:
            is_formula = isinstance(value, str) and value.lstrip().startswith(tuple("=+-@"))
            return f"'{value}" if is_formula else value

        target, cells = file_path("path", path), self._cells()
        outputs.check_replaceable(target, is_table, overwrite)
        with target.open("w", newline="", encoding=outputs.csv_encoding(str(cells))) as file:
            csv.writer(file).writerows(map(inert, row) for row in cells)

    def _cells(self) -> list[list[Any]]:
        header = list(dict.fromkeys(name for row in self.rows for name in row))
        return [header, *([row.get(name) for name in header] for row in self.rows)]

    def _text(self) -> list[list[str]]:
        def text(value: Any) -> str:
            if isinstance(value, float):
                if value.is_integer() and abs(value) < 1e7:
                    return f"{value:.0f}"
                return f"{value:.3g}" if 1 <= value < 1000 else f"{value:.2e}"
            return "n/a" if value is None else str(value)

        return [list(map(text, row)) for row in self._cells()]

    def __repr__(self) -> str:
        rows = self._text()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        def line(row: list[str], tag: str) -> str:
            # The classes keep MathJax from typesetting a label that holds $.
            opening = f'<{tag} class="tex2jax_ignore mathjax_ignore" style="text-align: left">'
            return "".join(f"{opening}{html.escape(cell)}</{tag}>" for cell in row)

        header, *rows = self._text()
        lines = [line(header, "th"), *(line(row, "td") for row in rows)]
        return f"<table>{''.join(f'<tr>{cells}</tr>' for cells in lines)}</table>"
