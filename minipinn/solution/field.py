"""A formula in a solution's fields, as a function that can be called, differentiated and drawn.

The formula may be as plain as u. The model gives each derivative of a field that occurs in it, and
the rest is algebra, just as for a residual in training.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from minipinn.checks import ProblemError, check_memory, suggestion, whole_number
from minipinn.kernels import Array, Points
from minipinn.lattice.series import LatticeSeries
from minipinn.notation.complex_parts import IMAGINARY, joined, parts
from minipinn.notation.functions import PythonFunction
from minipinn.notation.jumps import jumps, pointwise
from minipinn.notation.limits import checked
from minipinn.notation.parser import Parser, parse
from minipinn.notation.terms import (
    Elsewhere,
    Integrated,
    Term,
    UnknownFunction,
    coordinate,
    expanded,
    is_law,
    normal,
    opened,
    terms_of,
    total_derivative,
    without_deltas,
)
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.space import BoxSeries
from minipinn.problem.blocks.block import FormulaBlock, Model, RuleMaker
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual, read_conditions
from minipinn.solution import extremes, integration, pictures

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def read(text: str, problem: Problem) -> sympy.Expr:
    """A formula in the problem's notation. A derivative across a jump is taken on each side."""
    scope = replace(problem.scope, scan=False)
    formula = checked(expanded(parse(Parser.scalar, text, scope), scope.names))
    pointwise(formula, repr(text))
    return formula


def _refuse_normals(formula: sympy.Expr, text: str, space: list[int]) -> None:
    if formula.has(*map(normal, space)):
        raise ProblemError(
            f"{text!r} has a normal derivative, which has no meaning inside the region. Name a "
            'face of the box, as in u_n(x=1), or integrate: s["k*u_n"].integral(on="boundary").'
        )


@dataclass(frozen=True, repr=False)
class Field:
    """One function of a solution, such as `s["u"]`, `s["k*u_x"]` or `s.diff("x")`."""

    _problem: Problem
    _model: Model
    _formula: sympy.Expr  # in the coordinates, the fields' derivatives and the inferred constants
    _text: str  # what to call it
    _constants: Array = field(default_factory=lambda: np.zeros(0))  # c, as it was inferred
    _band: "Field | None" = None  # its standard error, if it is an unknown function
    _composed: "Field | None" = None  # k(u(x)), if it is an unknown function of a field
    _origin: Any = field(default=None, compare=False)  # the Solution that it is part of
    _extrapolates: bool = False  # does it give values outside the domain even after `solve`?

    def __call__(self, /, *by_position: ArrayLike, **by_name: ArrayLike) -> Any:
        """The values at the given coordinates, which broadcast like NumPy's arguments.

        Those that it does not depend on may be left out, as t is in s["k"](x=0.5).
        Outside the domain, a result of `solve` or `eigen` is NaN. A trained network extrapolates.
        """
        if self._composed and by_name.keys() & self._composed._names:
            return self._composed(*by_position, **by_name)
        names, columns = self._names, self._columns(by_position, by_name)
        floats = (4 * len(names) + len(terms_of(self._formula))) * columns[0].size
        if self._formula.has(UnknownFunction):
            floats += 3 * len(self._constants) * columns[0].size
        check_memory(floats, "Evaluating there", "Do it in parts")
        x = np.stack(columns, axis=-1).reshape(-1, len(names))
        known = ~np.isnan(x).any(axis=1)
        if self._is_piecewise and not self._extrapolates:
            known &= self._covers(x)
            x[known] = self._problem.equations.region.wrapped(x[known])
        values = np.full(len(x), complex(np.nan, np.nan) if self._is_complex else np.nan)
        if known.any():
            values[known] = self._at(Points(self._off_interfaces(x[known])))
        return values.reshape(columns[0].shape)[()]

    def _columns(self, by_position: Sequence[Any], by_name: dict[str, Any]) -> Sequence[Array]:
        """The arguments of a call, as arrays of one shape for all of the problem's coordinates."""
        needed, count = list(self._coordinates), len(by_position) + len(by_name)
        for name in by_name:
            self._axis(name)
        order = needed if count == len(needed) else self._names
        given = dict(zip(order, by_position, strict=False)) | by_name
        if len(given) < count or not given.keys() >= set(needed):
            raise TypeError(f"Give each coordinate once: ({', '.join(f'{n}=…' for n in needed)}).")
        if count < len(self._names):  # any value will do for the others
            somewhere = self._problem.equations.region.somewhere
            given = dict(zip(self._names, somewhere, strict=True)) | given
        return np.broadcast_arrays(*(np.asarray(given[name], dtype=float) for name in self._names))

    @property
    def _is_piecewise(self) -> bool:
        """Is it from `solve` or `eigen`? Their features hold only in their own boxes."""
        return isinstance(self._model, Patches) and isinstance(
            self._model.pieces[0], BoxSeries | LatticeSeries
        )

    def _covers(self, x: Array) -> np.ndarray:
        """At which of the points x (n, d) all that it reads lies where the problem was solved."""
        region, axes = self._problem.equations.region, set(map(self._axis, self._coordinates))
        reached = getattr(self._model, "reached", None)
        with np.errstate(invalid="ignore"):  # infinity wraps to NaN
            x = region.wrapped(x)
        covered = region.near(x, axes)
        for at in {term.at for term in terms_of(self._formula)}:
            there = Points(x).moved(dict(at)).x
            if at:
                covered &= region.near(there, axes | dict(at).keys())
            if reached is not None:
                covered &= ((reached[0] <= there) & (there <= reached[1])).all(axis=1)
        return covered

    def _at(self, points: Points) -> Array:
        """The values at n points, as (n,)."""
        equations, residual = self._problem.equations, Residual("", "", self._formula)

        def values(make_rule: RuleMaker | None) -> Array:
            block = FormulaBlock(
                residual, Points(points.x) if make_rule else points, equations, make_rule=make_rule
            )
            found = block.value(block.inputs(self._model, self._constants))
            return np.broadcast_to(found, len(points))

        _refuse_normals(self._formula, self._text, self._problem.scope.space)
        if not self._formula.has(Elsewhere):
            return values(None)
        return integration.refined(values, self._model, equations, self._formula, self._constants)

    def _off_interfaces(self, x: Array) -> Array:
        """The points x (n, d), moved by a rounding error if the formula jumps between patches.

        Exactly on an interface, k*u_x could take k from one side and u_x from the other. The step
        is inwards, and differs by axis so that it also leaves a diagonal.
        """
        if not self._jumps_between_patches:
            return x
        region = self._problem.equations.region
        step = region.rounding * np.sqrt(1 + np.arange(region.d))
        return np.where(x > region.box.mean(axis=0), x - step, x + step)

    @cached_property
    def _jumps_between_patches(self) -> bool:
        several = isinstance(self._model, Patches) and len(self._model.pieces) > 1
        levels = (level for name in self._names for level in jumps(self._formula, coordinate(name)))
        return several and bool(terms_of(self._formula)) and next(levels, None) is not None

    def diff(self, coordinate: str, order: int = 1) -> "Field":
        """The exact derivative of this function, as another. At a jump, that of either side."""
        formula, axis = self._formula, self._axis(coordinate)
        if whole_number("order", order, least=0) > 100:
            raise ValueError(f"order must be at most 100; got {order}.")
        self._problem.scope.require_fixed_limits(formula, axis)
        for _ in range(order):
            formula = checked(without_deltas(total_derivative(formula, self._names, axis)))
        text = f"({self._label})_{coordinate * order}" if order else self._text
        return replace(self, _formula=formula, _text=text, _band=None, _composed=None)

    def integral(self, *coordinates: str, on: str | None = None) -> Any:
        """The integral over these coordinates, or over all but those of `vary`.

        on: a surface to integrate over instead, as a condition names it: "boundary", "x = 1"

        It is a field of the coordinates that are left, or a number if there are none.
        """
        scope = self._problem.scope
        if on is not None and coordinates:
            raise TypeError("Give coordinates or on=, not both: .integral(on=…).integral('t').")
        names = coordinates or [n for n in self._coordinates if n not in scope.varied]
        if on is None:
            names = names or scope.variables
            axes = (coordinate(self._names[self._axis(name)]) for name in names)
            formula = scope.integral(self._formula, *axes)
        else:
            names = [self._names[l] for l in scope.space or [0]]
            formula = self._on_surface(on, names)
        text = f"integral({self._label}, {on or ', '.join(names)})"
        result = replace(self, _formula=formula, _text=text, _band=None)
        return result if set(self._coordinates) - set(names) else result().item()

    def _on_surface(self, on: str, names: Sequence[str]) -> sympy.Expr:
        """The surface is read as that of one more condition on this formula's first field."""
        problem, scope = self._problem, self._problem.scope
        used = {term.field for term in terms_of(opened(self._formula))}
        name = min(problem.fields, key=lambda name: used.isdisjoint(scope.real_fields(name)))
        text, region = f"{name} = 0 on {on}", problem.equations.region
        found = read_conditions([*problem.conditions, text], scope, region)
        pieces = tuple(residual for residual in found if residual.text == text)
        if not any(len(scattered(region, r, 100, np.random.default_rng(0))) for r in pieces):
            raise ProblemError(f"No point of the region is on {on!r}. Check it against the domain.")
        axes, integrand = tuple(map(scope.axis, names)), scope.coordinates.jacobian(names)
        each = parts(self._formula * integrand)
        surfaces = tuple(f for r in pieces for f in (r.level, r.part) if f is not None)
        return joined(*(Integrated(part, self._names, axes, surfaces, pieces) for part in each))

    def max(self) -> float:
        """The largest value, over all its coordinates. For one time, take s["u(t=1)"].max()."""
        return self._extreme(1)

    def min(self) -> float:
        """The least value, over all its coordinates."""
        return self._extreme(-1)

    def _extreme(self, sign: int) -> float:
        if self._is_complex:
            raise ValueError('Complex values have no order. Take a part, as in s["abs(u)"].max().')
        region, axes = self._problem.equations.region, list(map(self._axis, self._coordinates))
        if not axes:
            return float(self())
        if len(places := {term.at for term in terms_of(self._formula)}) == 1:  # on one slice
            fixed = {coordinate(self._names[l]): sympy.Float(x) for l, x in places.pop()}
            region = replace(region, cuts=tuple(cut.xreplace(fixed) for cut in region.cuts))
        boxes = np.clip(getattr(self._model, "boxes", region.box[None]), *region.box)
        return sign * extremes.largest(lambda x: sign * self(*x.T), region, axes, boxes)

    def plot(self, ax: Any = None, **keywords: Any) -> "Axes":
        """Draw a curve in one coordinate, or a map in two. The keywords are as in Solution.plot.

        While more than two coordinates are free, one is fixed at the middle of its interval.
        A complex function shows its modulus, and unless `ax` is one panel, its phase.
        """
        return pictures.plot([self], ax, keywords, three=False)

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(self._problem.domain)

    @cached_property
    def _coordinates(self) -> dict[str, tuple[float, float]]:
        """Those that it depends on, with their intervals."""
        domain, formula = self._problem.domain, self._formula
        if isinstance(formula, UnknownFunction | PythonFunction) and not is_law(formula):
            return {name: domain[name] for name in self._problem.scope.arguments(formula)}
        scope = self._problem.scope
        is_text = not formula.has(Term, Elsewhere)  # such a formula is shown over the whole region
        axes = scope.varying(formula) if formula.is_number or not is_text else range(len(domain))
        return {name: domain[name] for l, name in enumerate(domain) if l in axes}

    @property
    def _is_complex(self) -> bool:
        return bool(self._formula.has(IMAGINARY))

    def _real(self) -> "Field":
        """Its real part, for pictures and measures that need one."""
        return replace(self, _formula=parts(self._formula)[0]) if self._is_complex else self

    @property
    def _label(self) -> str:
        term = self._formula
        if not isinstance(term, Term) or term.at:
            return self._text
        subscript = "".join(n * k for n, k in zip(term.names, term.orders, strict=True))
        return f"{term.field}_{subscript}" if subscript else term.field

    def _axis(self, name: str) -> int:
        if name not in self._names:
            raise ValueError(f"{name!r} is not a coordinate. {suggestion(name, self._names)}")
        return self._names.index(name)

    def __repr__(self) -> str:
        label = self._label if self._label.isidentifier() else f"[{self._label}]"
        return f"<Field {label}({', '.join(self._coordinates)})>"
