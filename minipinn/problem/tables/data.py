"""Measurements: from the columns of a CSV file, or from arrays, to residuals.

A field need not be measured at every point. Its column holds NaN where it was not. The column
`u_sigma` holds the standard deviations of the measurements of u.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.complex_parts import parts
from minipinn.notation.jumps import has_jump
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope
from minipinn.notation.terms import Flux, Term, normal, opened
from minipinn.problem.domain import Domain
from minipinn.problem.read_only import Columns
from minipinn.problem.residual import Residual
from minipinn.problem.tables.arrays import read_arrays
from minipinn.problem.tables.csv_columns import read_csv
from minipinn.problem.tables.csv_file import CsvFile
from minipinn.problem.tables.titles import (
    MissingColumn,
    complex_titles,
    owners_of_sigma,
    without_units,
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
        for name in (n for n in (*region.names, *self.fields) if n in self.columns):
            values = self.columns[name]
            for i in np.flatnonzero(measured.get(name, used) & ~np.isfinite(values)):
                raise ProblemError(f"{self.entry(i)}: {name} is {values[i]}. Correct or delete it.")
        for l in np.flatnonzero(~region.periodic & np.isin(region.names, list(self.columns))):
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


def read(data: Any, scope: Scope) -> Measurements:
    """From a path or a dict. The columns u_real and u_imag become one, u.

    Coordinates may be left out if nothing that is measured depends on them.
    """
    is_file = isinstance(data, str | os.PathLike)
    if not is_file and not hasattr(data, "keys"):
        raise ProblemError("`data` must be the path of a CSV file, or a dict of arrays by name.")
    axes = {key: scope.varying(f) for key, f in _measurable([] if is_file else data, scope).items()}
    errors = []
    for given in sorted(
        {frozenset(range(len(scope.box))), *map(frozenset, axes.values())}, key=len
    )[::-1]:
        names, fields = (
            [scope.names[l] for l in sorted(given)],
            [k for k in axes if axes[k] <= given],
        )
        try:
            if is_file:
                found, lines = read_csv(CsvFile(data), names, fields)
            else:
                found, lines = read_arrays(data, names, fields), []
            break
        except MissingColumn as error:
            errors.append(error)
    else:
        raise errors[0]

    def entry(i: int) -> str:
        return f"{data}, row {lines[i]}" if lines else f"`data`, entry {i}"

    columns, units = dict(found), dict(found.units)
    for field in fields:
        real, imaginary = complex_titles(field)
        if field not in columns and real in columns and real not in fields:
            columns[field] = columns.pop(real) + 1j * columns.pop(imaginary)
            units[field] = units.get(real, "")
    return Measurements(Columns(columns, units), [f for f in fields if f in columns], entry)


def _measurable(keys: Iterable[Any], scope: Scope) -> dict[str, sympy.Expr]:
    """The fields, and the named formulas and the keys that are formulas in them.

    In "T(K)" or "u (m)" the bracket holds a unit, so a place needs its name, as in "u(x=0)".
    """
    found = {}
    for key in dict.fromkeys([*scope.fields, *scope.values, *map(str, keys)]):
        has_unit = (
            re.fullmatch(r"(\w+)\s*\([^=()]*\)", key) and without_units([key])[0] in scope.fields
        )
        if not has_unit:
            with contextlib.suppress(ProblemError):
                found[key] = parse(
                    Parser.scalar, key, replace(scope, objections=None, keeps_fluxes=False)
                )
    return {
        key: f
        for key, f in found.items()
        if opened(f).has(Term) and not f.has(Flux, *map(normal, scope.space)) and not has_jump(f)
    }


def residuals(columns: Mapping[str, Array], scope: Scope, region: Domain) -> list[Residual]:
    """u − measured = 0, at the points where u was measured; with a sigma, times a weight."""
    formulas = {name: f for name, f in _measurable(columns, scope).items() if name in columns}
    sigmas, n = _sigmas(columns, list(formulas), scope), len(next(iter(columns.values())))
    anywhere = zip(scope.names, region.somewhere, strict=True)
    x = np.stack([columns.get(name, np.full(n, value)) for name, value in anywhere], axis=1)
    found = []
    for name, whole in formulas.items():
        measured = ~np.isnan(columns[name])
        values = columns[name][measured]
        for field, formula, part in zip(
            scope.real_fields(name), parts(whole), (values.real, values.imag), strict=False
        ):
            if formula == 0:  # a real formula in complex fields, such as abs(u)
                continue
            formula, given = formula - MEASURED, {MEASURED: _constant(part)}
            if name in sigmas:
                formula *= _weight(sigmas[name], [*sigmas.values()]) / SIGMA
                given[SIGMA] = _constant(sigmas[name])
            found.append(Residual(f"{field} = data", "data", formula, x=x[measured], given=given))
    return found


def subject(residual: Residual) -> str:
    """What was measured: the name of a field, or a formula."""
    return residual.text.removesuffix(" = data")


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


def _sigmas(columns: Mapping[str, Array], fields: list[str], scope: Scope) -> dict[str, Array]:
    """By field, the standard deviation of each of its measurements. A declared name is none."""
    found = {}
    for title in (title for title in columns if not scope.is_declared(title)):
        owners = owners_of_sigma(title, fields)
        if len(owners) > 1:
            raise ProblemError(
                f"`data` measures {' and '.join(owners)}, so {title!r} could belong to either. "
                f"Give each its own, as in '{owners[0]}_sigma'."
            )
        for field in owners:
            if field in found:
                raise ProblemError(
                    f"`data` has two standard deviations for {field!r}. Keep '{field}_sigma'."
                )
            measured, sigma = ~np.isnan(columns[field]), columns[title]
            usable = np.isreal(sigma) & np.isfinite(sigma) & (sigma.real > 0)
            for i in np.flatnonzero(measured & ~usable):
                place = ", ".join(
                    f"{name} = {columns[name][i]:g}" for name in scope.names if name in columns
                )
                raise ProblemError(
                    f"In `data`, {title} is {'missing' if np.isnan(sigma[i]) else sigma[i]} at "
                    f"{place}. Each measurement needs a standard deviation above zero. Give it "
                    "one; or, if the value is exact, make it a condition."
                )
            found[field] = sigma[measured].real
    return found
