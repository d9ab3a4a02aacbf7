"""Hard constraints: a field is a formula T of the coordinates and of the network's output.

With u = x·(1 − x)·N, u vanishes at both ends whatever the network N does. Each derivative of u in a
residual becomes that derivative of T, and then the loss is an ordinary one in N.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array, Operators, Points
from minipinn.notation import places
from minipinn.notation.complex_parts import IMAGINARY
from minipinn.notation.jumps import pointwise
from minipinn.notation.parser import Parser, parse
from minipinn.notation.terms import Term, coordinate, elsewhere_in, terms_of
from minipinn.problem.blocks.block import FormulaBlock, Model, NamedProbe
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual

SAMPLES = 64  # points at which a condition is tried with random values of the network
REPEATS = 1e-9  # a periodic formula repeats to this share of its size
ROUNDING = 1e-12  # a smaller share of a condition's terms counts as zero


class Transform:
    """`given` is a formula, or a dict of them by field. In it, a field's name means N."""

    def __init__(self, problem: Problem, given: Any) -> None:
        if isinstance(given, str) and len(problem.fields) == 1:
            given = {problem.fields[0]: given}
        if not isinstance(given, Mapping) or not all(isinstance(t, str) for t in given.values()):
            raise TypeError(
                'transform must be a formula such as "x*(1 - x)*u"; for a system, a dict of them '
                f"by field. Got {given!r}."
            )
        self.problem, self.texts = problem, dict(given)
        self.formulas = problem.scope.by_real_field({name: self._read(name) for name in given})
        self.of_term = functools.cache(self._of_term)
        for axis in np.flatnonzero(problem.equations.region.periodic).tolist():
            self._require_periodic(axis)

    def _require_periodic(self, axis: int) -> None:
        """The network repeats along this axis. So the field does too, if T itself repeats."""
        equations, region = self.problem.equations, self.problem.equations.region
        x = np.random.default_rng(0).uniform(region.low, region.high, (SAMPLES, region.d))
        moved = x + region.lengths * (np.arange(region.d) == axis)
        identity = Operators.derivatives((0,) * region.d)
        for field in range(len(equations.fields)):
            here, there = (
                Transformed(Noise(), self).apply(field, identity, Points(at)) for at in (x, moved)
            )
            if not np.abs(here - there).max() <= REPEATS * np.abs(here).max():
                raise ProblemError(
                    f"{region.names[axis]} is periodic, but the transform does not repeat along "
                    f"it. Build it from functions of period {region.lengths[axis]:g}."
                )

    def _read(self, name: str) -> sympy.Expr:
        problem, text = self.problem, self.texts[name]
        if name not in problem.fields:
            raise ProblemError(
                f"transform has no field {name!r}. {suggestion(name, problem.fields)}"
            )
        formula = parse(Parser.scalar, text, problem.scope)
        inferred = formula.has(*map(coordinate, problem.infer))
        if inferred or elsewhere_in(formula) or any(term.at for term in terms_of(formula)):
            raise ProblemError(
                f"The transform {text!r} may use the coordinates, the parameters and the fields at "
                "the same point. Leave out integrals, places such as u(x=0), and what is inferred."
            )
        if not terms_of(formula):
            raise ProblemError(f"The transform {text!r} leaves nothing to train. Use {name} in it.")
        if formula.has(IMAGINARY) and not problem.equations.complex:
            raise ProblemError(f"The transform {text!r} is complex, but {name} is a real field.")
        return formula

    def _of_term(self, term: Term) -> sympy.Expr:
        """A derivative of a field, in those of the network."""
        scope, formula = self.problem.scope, self.formulas.get(term.field)
        if formula is None:
            return term
        for axis, order in enumerate(term.orders):
            formula = scope.derivative(formula, axis, order) if order else formula
        pointwise(formula, "The transform is not smooth enough: the problem")
        return places.fix(scope, formula, {l: sympy.Float(x) for l, x in term.at})

    def substituted(self, formula: sympy.Expr) -> sympy.Expr:
        changes = {term: self.of_term(term) for term in terms_of(formula)}
        changes |= {i: i.of(self.substituted(i.integrand)) for i in elsewhere_in(formula)}
        return formula.xreplace(changes)

    def applied(self, equations: Equations) -> Equations:
        """The equations for the network, without the conditions that hold whatever it does."""
        kept = []
        for residual in equations.residuals:
            new = replace(residual, formula=self.substituted(residual.formula))
            if residual.kind in ("equation", "data") or not self._meets(residual, new, equations):
                kept.append(new)
        return replace(equations, residuals=tuple(kept))

    def _meets(self, typed: Residual, new: Residual, equations: Equations) -> bool:
        """Try a condition on random networks. If they all give one residual, that must be zero."""
        region, c, noise = equations.region, equations.guesses, Noise()
        points = scattered(region, typed, SAMPLES, noise.rng)
        if not len(points):  # as on a face of the box that `where` cuts away
            return True
        if new.formula.has(*map(coordinate, equations.constants)):
            return False
        inside = scattered(region, equations.everywhere, SAMPLES, noise.rng)

        def unconstrained(probe: NamedProbe) -> Array:
            """Values from inside the region, which show how large the condition's terms can be."""
            F = Transformed(noise, self).apply(probe.field, probe.operators, inside)
            return np.nan_to_num(F[:, noise.rng.integers(len(inside), size=len(probe.points))])

        before, after = (FormulaBlock(residual, points, equations) for residual in (typed, new))
        free = np.array([before.value(before.gather(unconstrained, c)) for _ in range(2)])
        first, second = (after.value(after.inputs(noise, c)) for _ in range(2))
        if not np.abs(first - second).max() <= ROUNDING * np.abs(free[0] - free[1]).max():
            return False
        if (misses := np.abs(first) + np.zeros(len(points))).max() > ROUNDING * np.abs(free).max():
            raise ProblemError(
                f"The transform contradicts the condition {typed.text!r}: whatever the network "
                f"does, that misses by {misses.max():.3g} at "
                f"{region.name(points.x[misses.argmax()])}. Correct one of them."
            )
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Transform, (self.problem, self.texts)


class Noise:
    """In place of a network: random numbers for all its derivatives."""

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        return self.rng.uniform(0.5, 1.5, (len(operators), len(points)))


@dataclass(frozen=True)
class Transformed:
    """The fields that a network stands for."""

    raw: Model
    transform: Transform

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        equations, rows = self.transform.problem.equations, []
        for orders in operators.orders.tolist():
            term = Term(equations.fields[field], equations.region.names, tuple(orders))
            block = FormulaBlock(Residual("", "", self.transform.of_term(term)), points, equations)
            values = block.value(block.inputs(self.raw, equations.guesses))
            rows.append(np.broadcast_to(values, len(points)))
        return operators.weights @ rows


def raw(piece: Any) -> Any:
    """The network itself, without any transform."""
    return piece.raw if isinstance(piece, Transformed) else piece
