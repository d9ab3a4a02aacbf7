"""The inside of a Problem: all that a solver may know of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.notation.terms import terms_of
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

    def order(self, field: str, *axes: int) -> int:
        """The highest derivative of a field along these axes together, in the equations."""
        terms = [term for f in self.formulas for term in terms_of(f) if term.field == field]
        return max((sum(term.orders[l] for l in axes) for term in terms), default=0)
