"""The inside of a Problem: all that a solver may know of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.notation.terms import terms_of
from minipinn.problem import switches
from minipinn.problem.domain import Domain
from minipinn.problem.residual import Residual


@dataclass(frozen=True, eq=False)
class Equations:
    """Residuals that should vanish on a region. There is no `exact`, so no solver can read it."""

    region: Domain
    fields: tuple[str, ...]
    residuals: tuple[Residual, ...]  # the equations, then the conditions, then the measurements
    constants: Mapping[str, float]  # the unknown constants, with their first guesses
    data: Mapping[str, Array] | None = None  # a column for each coordinate and measured field

    @property
    def formulas(self) -> list[sympy.Expr]:
        """The differential equations alone, each as left side minus right side."""
        return [residual.formula for residual in self.residuals if residual.kind == "equation"]

    @property
    def guesses(self) -> Array:
        return np.array([*self.constants.values()], dtype=float)

    @cached_property
    def switches(self) -> tuple[list[switches.Plane], list[sympy.Expr]]:
        """Where the text shows that the solution may not be smooth: planes, and curved interfaces.

        Planes come from every formula and from the region's edge. Curves come from the equations.
        """
        region, residuals = self.region, self.residuals
        inside = [r.formula if r.divergence_form is None else r.divergence_form for r in residuals]
        parts = [r.part for r in residuals if r.part is not None]
        found = [switches.levels(formula, region) for formula in (*inside, *parts)]
        edges = [*region.cuts, *(level for each in found for level in each)]
        interfaces = [level for each in found[: len(self.formulas)] for level in each]
        curved = [level for level in interfaces if len(level.free_symbols) > 1]
        return switches.surfaces(edges, region)[0], switches.surfaces(curved, region)[1]

    def order(self, field: str, *axes: int) -> int:
        """The highest derivative of a field along these axes together, in the equations."""
        terms = [term for f in self.formulas for term in terms_of(f) if term.field == field]
        return max((sum(term.orders[l] for l in axes) for term in terms), default=0)
