"""The inside of a Problem: all that a solver may know of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.notation.complex_parts import coefficients
from minipinn.notation.terms import Flux, Term, coordinate, linear_part, terms_of
from minipinn.problem import switches
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual
from minipinn.problem.switches import Plane
from minipinn.problem.unknowns import DECAY, Expansion

ROUGH_GUESS = 1e-4  # a guess keeps no smaller features than this, so that it stays smooth


class Function(NamedTuple):
    """An unknown function."""

    axes: tuple[int, ...]
    guess: sympy.Expr
    region: Domain  # that has those axes: the problem's, or for k(u) the values of u


@dataclass(frozen=True, eq=False)
class Equations:
    """Residuals that should vanish on a region. There is no `exact`, so no solver can read it."""

    region: Domain
    fields: tuple[str, ...]
    residuals: tuple[Residual, ...]  # the equations, then the conditions, then the measurements
    constants: Mapping[str, float]  # what is inferred, with its first guess, or the mean of that
    data: Mapping[str, Array] | None = None  # a column for each coordinate and measured field
    functions: Mapping[str, Function] = field(default_factory=dict)  # those that are no constants
    complex: bool = False  # then fields and formulas come in pairs: a real and an imaginary part
    accuracy: float = 0.0  # the relative rounding error of the least precise table
    objections: tuple[str, ...] = ()  # why no solver may take them; see Scope.refuse
    absent: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # x, for a field L(t)
    past: Any = None  # in a time window of a problem with memory: the fields before it, as Patches

    @property
    def is_local(self) -> bool:
        """Has it no probe at other points, no delta or jump, and no field of fewer coordinates?"""
        return all(residual.is_local for residual in self.residuals)

    @property
    def formulas(self) -> list[sympy.Expr]:
        """The differential equations alone, each as left side minus right side."""
        return [residual.formula for residual in self.residuals if residual.kind == "equation"]

    @property
    def contacts(self) -> list[Residual]:
        """The conditions with jump(…), on inner surfaces."""
        return [residual for residual in self.residuals if residual.kind == "join"]

    @property
    def has_point_load(self) -> bool:
        """Is a delta left in an equation when the fields are zero?"""
        forms = [r.divergence_form for r in self.residuals if r.divergence_form is not None]
        return any(f.xreplace(dict.fromkeys(terms_of(f), sympy.S.Zero)).has(Flux) for f in forms)

    @property
    def everywhere(self) -> Residual:
        """For a placer of points: something that holds on the whole region."""
        return Residual("", "equation", sympy.S.Zero)

    @cached_property
    def expansions(self) -> dict[str, Expansion]:
        """The features of all that is inferred, and its place in the vector c."""
        result, first = {}, 0
        for name in self.constants:
            function = self.functions.get(name)
            axes, region = (list(function.axes), function.region) if function else ([], self.region)
            result[name] = Expansion(first, tuple(axes), region.box[:, axes], region.periodic[axes])
            first = result[name].columns.stop
        return result

    @cached_property
    def guesses(self) -> Array:
        """The first c."""
        found: list[float] = []
        for name, expansion in self.expansions.items():
            c = self.constants[name] * np.eye(1, len(expansion.indices))[0]
            if name in self.functions and (guess := self.functions[name].guess).free_symbols:
                nodes, region = expansion.nodes(), self.functions[name].region
                x = np.tile(region.somewhere, (len(nodes), 1))
                x[:, expansion.axes] = nodes
                values = np.nan_to_num(region.evaluate(guess, x), nan=c[0])
                c = np.linalg.lstsq(expansion.features(nodes.T), values, rcond=ROUGH_GUESS)[0]
            found += c.tolist()
        return np.array(found)

    def sizes(self, c: Array) -> Array:
        """For each entry of c, the size of its unknown: in c or in the guess, or else one."""
        sizes = np.maximum(np.abs(c), np.abs(self.guesses))
        for each in self.expansions.values():
            sizes[each.columns] = (sizes[each.columns] * DECAY**each.degrees).max() or 1.0
        return sizes

    def plain(self, c: Any) -> dict[str, Any]:
        """The entries of c (size, …) that are plain constants, by name."""
        return {name: c[each.first] for name, each in self.expansions.items() if not each.axes}

    @cached_property
    def linear_parts(self) -> tuple[list[dict[Term, Any]], bool]:
        """For each equation as typed, the constant coefficients of its symbol.

        The flag is False if that leaves out terms in conj(h), which have no symbol.
        """
        guesses = {coordinate(name): sympy.Float(guess) for name, guess in self.constants.items()}
        found = [linear_part(formula.xreplace(guesses)) for formula in self.formulas]
        if not self.complex or len(found) % 2:
            return [dict(part) for part in found], not self.complex
        parts, analytic = zip(*map(coefficients, found[::2], found[1::2]), strict=True)
        return list(parts), all(analytic)

    @cached_property
    def switches(self) -> tuple[list[Plane], list[sympy.Expr]]:
        """Where the text shows that the solution may not be smooth: planes, and curved interfaces.

        Planes come from every formula and from the region's edge. Curves come from the equations.
        """
        region, residuals = self.region, self.residuals
        inside = [r.as_typed for r in residuals]
        parts = [r.part for r in residuals if r.part is not None]
        found = [
            switches.levels(switches.at_limits(formula), region) for formula in (*inside, *parts)
        ]
        edges = [*region.cuts, *(level for each in found for level in each)]
        interfaces = [level for each in found[: len(self.formulas)] for level in each]
        contacts = [r.level for r in self.contacts]
        edges += contacts
        curved = [level for level in interfaces + contacts if len(level.free_symbols) > 1]
        planes = switches.passed_on(switches.surfaces(edges, region)[0], inside, region)
        return planes, switches.surfaces(curved, region)[1]

    @cached_property
    def edges(self) -> tuple[list[Plane], list[sympy.Expr]]:
        """The same with the curved edges of the region: all that an integral must not cross."""
        planes, interfaces = self.switches
        return planes, switches.surfaces([*self.region.cuts, *interfaces], self.region)[1]

    def order(self, field: str, *axes: int) -> int:
        """The highest derivative of a field along these axes together, in the equations."""
        formulas = self.formulas
        if field in self.absent:  # its own equation may be a condition on a face
            formulas = [r.formula for r in self.residuals if r.kind not in ("initial", "data")]
        terms = [term for f in formulas for term in terms_of(f) if term.field == field]
        return max((sum(term.orders[l] for l in axes) for term in terms), default=0)
