"""Measurements: from the columns of a CSV file, or from arrays, to residuals.

A field need not be measured at every point. Its column holds NaN where it was not. The column
`u_sigma` holds the standard deviations of the measurements of u.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Term
from minipinn.problem.domain import Domain
from minipinn.problem.read_only import Columns
from minipinn.problem.residual import Residual
from minipinn.problem.tables.arrays import read_arrays
from minipinn.problem.tables.csv_columns import read_csv
from minipinn.problem.tables.csv_file import CsvFile
from minipinn.problem.tables.titles import (
    complex_titles,
    owners_of_sigma,
)

MEASURED = sympy.Symbol("measured value", real=True)
SIGMA = sympy.Symbol("its standard deviation", positive=True)
ROUNDED = 1e-4  # a saved coordinate may lie this share of its interval outside it


@dataclass(frozen=True)
class Measurements:
    """A column (n,) for each coordinate, field and sigma that the user gave."""

    columns: Columns
    fields: Sequence[str]  # those among the columns
    entry: Callable[[Any], str]  # where the user finds entry i, for errors

    @property
    def is_complex(self) -> bool:
        return any(np.iscomplexobj(self.columns[field]) for field in self.fields)

    def within(self, region: Domain) -> Columns:
        """The columns, without the rows and the fields in which nothing was measured."""
        measured = {field: ~np.isnan(self.columns[field]) for field in self.fields}
        used = np.any(list(measured.values()), axis=0)
        if not len(used):
            raise ProblemError("The data has no rows of numbers. Add some, or leave `data` out.")
        if not used.any():
            raise ProblemError(
                f"{self.entry(0)}: {self.fields[0]} is nan or empty, and nothing was measured "
                "anywhere else. Add measurements, or leave `data` out."
            )
        for name in (*region.names, *self.fields):
            values = self.columns[name]
            for i in np.flatnonzero(measured.get(name, used) & ~np.isfinite(values)):
                raise ProblemError(f"{self.entry(i)}: {name} is {values[i]}. Correct or delete it.")
        for l in np.flatnonzero(~region.periodic):
            name, (low, high) = region.names[l], region.box[:, l]
            x, slack = self.columns[name], ROUNDED * (high - low)
            for i in np.flatnonzero(used & ((x < low - slack) | (x > high + slack))):
                raise ProblemError(
                    f"{self.entry(i)}: {name} = {x[i]:g} is outside the domain, "
                    f"[{low:g}, {high:g}]. Check its units, or widen `domain`."
                )
        empty = [field for field in self.fields if not measured[field].any()]
        kept = [name for name in self.columns if name not in empty]
        return Columns({name: self.columns[name][used] for name in kept}, self.columns.units)


def read(data: Any, coordinates: Sequence[str], fields: Sequence[str]) -> Measurements:
    """From a path or a dict. The columns u_real and u_imag become one, u."""
    if isinstance(data, str | os.PathLike):
        found, lines = read_csv(CsvFile(data), coordinates, fields)
    elif hasattr(data, "keys"):
        found, lines = read_arrays(data, coordinates, fields), []
    else:
        raise ProblemError("`data` must be the path of a CSV file, or a dict of arrays by name.")

    def entry(i: int) -> str:
        return f"{data}, row {lines[i]}" if lines else f"`data`, entry {i}"

    columns, units = dict(found), dict(found.units)
    for field in fields:
        real, imaginary = complex_titles(field)
        if field not in columns and real in columns and real not in fields:
            columns[field] = columns.pop(real) + 1j * columns.pop(imaginary)
            units[field] = units.get(real, "")
    return Measurements(Columns(columns, units), [f for f in fields if f in columns], entry)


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
        owners = owners_of_sigma(title, fields)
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
