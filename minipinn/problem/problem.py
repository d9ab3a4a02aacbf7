"""A PDE as the user typed it, checked and turned into residuals."""

import dataclasses
import functools
import inspect
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.notation import latex
from minipinn.notation.complex_parts import parts
from minipinn.notation.jumps import level_of, pointwise
from minipinn.notation.parser import Parser, parse
from minipinn.notation.terms import coordinate, opened, terms_of
from minipinn.problem import declarations
from minipinn.problem.callables import signature
from minipinn.problem.coverage import require_cover, require_readable
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.evolution import time_taken_for_space, warn_if_t_is_no_time
from minipinn.problem.read_only import CANNOT_CHANGE, plain, read_only
from minipinn.problem.residual import (
    Residual,
    read_conditions,
    read_equation,
    single_valued,
    uniform,
)
from minipinn.problem.tables import data as measurements
from minipinn.problem.tables import sources
from minipinn.problem.tables.table import Table

Formula = str | complex | Callable[..., Any]
MOVABLE = ("parameters", "infer", "vary")  # the keywords between which `replace` moves a name


class Problem:
    """A differential equation, with its domain and conditions. docs/notation.md has the notation.

    >>> rod = mp.Problem("u_t = k*u_xx", {"t": (0, 1), "x": (0, 1)},
    ...                  ["u(t=0) = sin(pi*x)", "u = 0 on boundary"], parameters={"k": 0.1})
    >>> rod.replace(parameters={"k": 2}).parameters["k"]
    2

    equation:   a string, or a list of strings for a system; None for a plain fit to `data`
    domain:     the interval of each coordinate; time is the one named "t"
    conditions: initial and boundary conditions, as a string or a list of strings
    coordinates: "polar", "cylindrical", "spherical" or "cartesian"
    fields:     the names of the unknown functions; "L(t)" is one of fewer coordinates
    parameters: numbers, formulas, Tables, or Python functions of the coordinates or the fields
    periodic:   the coordinates along which the solution repeats
    where:      inequalities that cut the box
    infer:      unknown constants, or functions such as "k(x)", with first guesses
    vary:       parameters with an interval each, to solve for all their values at once
    data:       measurements: a CSV file, or a dict of arrays by coordinate and field
    exact:      the solution, or a list or dict of them by field; used only to report errors

    A Problem cannot be changed. `replace` makes a new one.
    """

    def __init__(
        self,
        equation: str | Sequence[str] | None,
        domain: Mapping[str, Sequence[float | str]],
        conditions: str | Sequence[str] = (),
        *,
        fields: str | Sequence[str] = ("u",),
        parameters: Mapping[str, Formula] | None = None,
        periodic: str | Sequence[str] = (),
        where: str | Sequence[str] = (),
        coordinates: str | None = None,
        infer: Mapping[str, float | str] | None = None,
        vary: Mapping[str, Sequence[float | str]] | None = None,
        data: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        exact: Formula | Sequence[Formula] | Mapping[str, Formula] | None = None,
    ) -> None:
        self.equation = declarations.texts("equation", () if equation is None else equation)
        self.conditions = declarations.texts("conditions", conditions)
        self._typed_fields = declarations.texts("fields", fields)
        self.fields = [signature(field)[0] for field in self._typed_fields]
        self.periodic = declarations.texts("periodic", periodic)
        self.where = declarations.texts("where", where)
        self.coordinates = coordinates
        domain, vary = declarations.table("domain", domain), declarations.table("vary", vary)
        parameters = declarations.table("parameters", parameters)
        infer = declarations.table("infer", infer)

        # 1. Read the files, and remember them, so that no result is written over one.
        names = [*domain, *vary]
        self.parameters = {
            name: value._on(name, names, self.fields) if isinstance(value, Table) else value
            for name, value in parameters.items()
        }
        statements = self.equation + self.conditions
        declared = declarations.Declarations(
            domain,
            vary,
            self._typed_fields,
            self.parameters,
            infer,
            self.periodic,
            statements,
            coordinates,
        )
        self.exact = self._by_field(exact)
        exacts = self.exact.values() if isinstance(self.exact, dict) else [self.exact]
        self._sources = sources.behind([*parameters.values(), *exacts])
        if isinstance(data, str | os.PathLike):
            self._sources |= sources.of_file(data)

        # 2. Give each name its meaning, and find the region.
        scope = declared.scope(declared.is_complex)
        measured = None if data is None else measurements.read(data, scope)
        if measured and measured.is_complex and not scope.is_complex:
            scope = declared.scope(is_complex=True)
        self.scope, self.domain = scope, scope.box
        self.vary = {name: self.domain[name] for name in vary}
        self._intervals = declarations.with_named_ends(domain, scope)
        region = self._read_region()
        scope.cuts += region.cuts
        region = self._closed(region)
        self.data = measured.within(region) if measured else None
        self.exact_formulas = self._read_exact()  # by field

        # 3. Turn the equations, the conditions and the measurements into residuals.
        residuals = [r for text in self.equation for r in read_equation(text, scope)]
        on_edges = read_conditions(self.conditions, scope, region)
        self._check_fields(residuals, on_edges)
        residuals += on_edges + uniform(scope) + single_valued(residuals, scope, region)
        if self.data:
            residuals += measurements.residuals(self.data, scope, region)
        constants, functions = declarations.guesses(infer, scope, region, residuals)
        self.infer = {key: constants.get(key, guess) for key, guess in infer.items()}
        self._check_unknowns(constants, residuals)
        scope.keeps_fluxes = False
        objections, scope.objections = tuple(scope.objections or ()), None

        vars(self).update({name: read_only(value) for name, value in vars(self).items()})
        fields = tuple(part for name in self.fields for part in scope.real_fields(name))
        tables = [value for value in self.parameters.values() if isinstance(value, Table)]
        accuracy = max((table._accuracy for table in tables), default=0.0)
        equations = Equations(
            region, fields, tuple(residuals), read_only(constants), self.data, functions,
            scope.is_complex, accuracy, absent=scope.absent,
        )  # fmt: skip
        objections += tuple(time_taken_for_space(equations))
        self.equations = dataclasses.replace(equations, objections=objections)
        require_cover(self.equations)
        require_readable(self.equations)
        warn_if_t_is_no_time(self.equations)

    def replace(self, **keywords: Any) -> "Problem":
        """A new Problem with these keywords changed. A dict of `parameters` is merged.

        A name that moves between `parameters`, `infer` and `vary` need only be given its new place.
        """
        old = self._keywords()
        for key in keywords:
            if key not in old:
                hint = suggestion(key, old)
                if key in self.parameters:
                    hint = f"Write replace(parameters={{{key!r}: ...}})."
                raise ProblemError(f"A Problem has no keyword {key!r}. {hint}")
        new = {key: declarations.table(key, keywords.get(key)) for key in MOVABLE}
        given = {signature(name)[0] for key in MOVABLE for name in new[key]}
        for key in MOVABLE:
            moved = [k for k in old[key] if signature(k)[0] in given and k not in new[key]]
            old[key] = {name: value for name, value in old[key].items() if name not in moved}
        keywords["parameters"] = old["parameters"] | new["parameters"]
        return Problem(**old | keywords)._read_from(self._sources)

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Problem":
        """Read a problem from a TOML file whose keys are the keywords of Problem."""
        path = os.path.expanduser(path)
        try:
            keywords = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise ProblemError(f"{path} is not valid TOML in UTF-8: {error}.") from None
        known = inspect.signature(cls).parameters
        for key, value in keywords.items():
            if key not in known:
                raise ProblemError(f"{path} has an unknown key {key!r}. {suggestion(key, known)}")
            if isinstance(value, dict) and (strays := sorted(value.keys() & known.keys())):
                raise ProblemError(
                    f"In {path}, {strays[0]!r} falls inside the table [{key}]. Move it to the top."
                )
        for key in ("domain",) if "data" in keywords else ("equation", "domain"):
            if key not in keywords:
                raise ProblemError(f"{path} lacks the key {key!r}, which every problem needs.")
        _resolve_files(keywords, Path(path).parent)
        return cls(keywords.pop("equation", None), **keywords)._read_from(sources.of_file(path))

    def _read_region(self) -> Domain:
        for name in self.periodic:
            if name not in self.domain:
                hint = suggestion(name, self.domain)
                raise ProblemError(f"`periodic` names {name!r}, which is not a coordinate. {hint}")
        cuts = tuple(level_of(parse(Parser.test, text, self.scope)) for text in self.where)
        for text, cut in zip(self.where, cuts, strict=True):
            self._require_coordinates_only(cut, f"`where` ({text!r})")
        low, high = np.array(list(self.domain.values())).T
        periodic = np.isin(self.scope.names, self.scope.periodic)
        scope, texts = self.scope, tuple(self.where)
        return Domain(
            scope.names, low, high, periodic, cuts, texts, len(self.vary), scope.coordinates
        )

    def _closed(self, region: Domain) -> Domain:
        """A full turn is periodic, unless a condition along one of its ends makes a slit there."""
        scope, name = self.scope, self.scope.coordinates.azimuth
        if (
            name is None
            or name in self.periodic
            or not scope.coordinates.is_full_turn(*scope.box[name])
        ):
            return region
        conditions = [r for r in read_conditions(self.conditions, scope, region) if r.at]
        fixed = [dict(r.at).keys() & region.space for r in conditions if not r.on_boundary]
        if {scope.axis(name)} not in fixed:
            scope.periodic += (name,)
        return dataclasses.replace(region, periodic=np.isin(scope.names, scope.periodic))

    def _by_field(self, exact: Any) -> Any:
        """`exact` as a dict if it holds several formulas, and otherwise as it is."""
        if isinstance(exact, str) or not isinstance(exact, Sequence):
            return dict(exact) if isinstance(exact, Mapping) else exact
        if len(exact) != len(self.fields):
            raise ProblemError(
                f"`exact` lists {len(exact)} formula(s), but `fields` is {self.fields}. Give "
                "one for each field, in that order."
            )
        return dict(zip(self.fields, exact, strict=True))

    def _read_exact(self) -> dict[str, sympy.Expr]:
        if self.exact is None:
            return {}
        if not isinstance(self.exact, dict) and len(self.fields) > 1:
            raise ProblemError("With several fields, `exact` must be a list or a dict by field.")
        given = self.exact if isinstance(self.exact, dict) else {self.fields[0]: self.exact}
        formulas = {}
        for name, value in given.items():
            if name not in self.fields:
                hint = suggestion(name, self.fields)
                raise ProblemError(f"`exact` names {name!r}, which is not a field. {hint}")
            formulas[name] = self._known("exact", value)
        return formulas

    def _known(self, keyword: str, value: Any) -> sympy.Expr:
        """A formula in the coordinates alone, for a field."""
        formula = declarations.formula(keyword, value, self.scope)
        self._require_coordinates_only(formula, f"`{keyword}`")
        if not self.scope.is_complex and parts(formula)[1] != 0:
            raise ProblemError(
                f"`{keyword}` is complex, but the problem is real. Take its real part, or write i "
                "in the equation or a condition."
            )
        return formula if self.scope.is_complex else parts(formula)[0]

    def _require_coordinates_only(self, formula: sympy.Expr, what: str) -> None:
        if not pointwise(formula, what).free_symbols <= set(map(coordinate, self.domain)):
            raise ProblemError(f"{what} may use coordinates and parameters, but no unknowns.")

    def _check_fields(self, equations: list[Residual], conditions: list[Residual]) -> None:
        if not equations and not (self.data and self.data.keys() >= set(self.fields)):
            raise ProblemError(
                "A problem with no equation needs `data` for every field. Add one or the other."
            )
        used = {term.field for equation in equations for term in terms_of(opened(equation.formula))}
        in_conditions = {term.field for r in conditions for term in terms_of(opened(r.formula))}
        used |= in_conditions & self.scope.absent.keys()  # a field such as L(t) may live on a face
        for name in self.fields if equations else ():
            if used.isdisjoint(self.scope.real_fields(name)):
                raise ProblemError(
                    f"The field {name!r} is in no equation. Add one, or remove it from `fields`."
                )
        for l in {l for axes in self.scope.absent.values() for l in axes}:
            varying = [r.text for r in equations if l in self.scope.varying(r.formula)]
            if len(varying) > sum(l not in self.scope.absent.get(field, ()) for field in used):
                x = self.scope.names[l]
                raise ProblemError(
                    f"More equations vary with {x} than fields do: {varying}. In that of a field "
                    f"without {x}, give each other field a place, as in u({x}=0), or integrate it."
                )

    def _check_unknowns(self, names: Iterable[str], residuals: list[Residual]) -> None:
        for name in names:
            if not any(opened(r.as_typed).has(coordinate(name)) for r in residuals):
                raise ProblemError(f"`infer` names {name!r}, which no equation or condition uses.")

    def _keywords(self) -> dict[str, Any]:
        """The arguments that build this problem again, in ordinary lists and dicts."""
        keywords = {name: getattr(self, name) for name in inspect.signature(Problem).parameters}
        keywords |= {"domain": self._intervals, "fields": self._typed_fields}
        return {name: plain(value) for name, value in keywords.items()}

    def _read_from(self, fingerprints: Iterable[str]) -> "Problem":
        """This new problem, which now remembers more of the files that it came from."""
        vars(self)["_sources"] = self._sources.union(fingerprints)
        return self

    def _with(self, equations: Equations) -> "Problem":
        """This problem on one of its time windows."""
        window = object.__new__(Problem)
        vars(window).update(vars(self), equations=equations)
        return window

    def __setattr__(self, name: str, value: Any) -> None:
        if "equations" in vars(self):  # building ends with those
            raise AttributeError(CANNOT_CHANGE)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(CANNOT_CHANGE)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Problem, **self._keywords()), (), {"_sources": self._sources}

    def __repr__(self) -> str:
        shown = {key: value for key, value in self._keywords().items() if key != "data" and value}
        return f"Problem({', '.join(f'{key}={value!r}' for key, value in shown.items())})"

    def _repr_latex_(self) -> str:
        return latex.describe(self._keywords(), self.scope)


def _resolve_files(keywords: dict[str, Any], folder: Path) -> None:
    """In TOML, a path is relative to the file, and a Table is { table = "u0.csv" }."""
    if isinstance(keywords.get("data"), str):
        keywords["data"] = folder / os.path.expanduser(keywords["data"])
    parameters = declarations.table("parameters", keywords.get("parameters"))
    for name, value in parameters.items():
        is_table = isinstance(value, dict) and value.keys() <= {"table", "degree"}
        if is_table and isinstance(value.get("table"), str):
            file = folder / os.path.expanduser(value["table"])
            keywords["parameters"][name] = Table(file, degree=value.get("degree"))


def require_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise TypeError(
            f"Expected a Problem, but got {problem!r}. Build one with minipinn.Problem(...) or "
            "minipinn.catalog.get(name)."
        )
    return problem
