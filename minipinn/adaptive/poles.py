"""Keep the fields from crossing a pole of the equations.

In c″ = 50·c/(0.1 + c), a long step of Gauss-Newton can carry c past −0.1. No point lies exactly on
the pole, so the residual never shows it, and the fit goes on to a function that solves nothing.
So a denominator must have one sign over the region, and a step must keep that sign.

A zero of a denominator is harmless where the numerator vanishes too, as in sin(u)/u. To tell the
two apart, walk from a state on one side to a state on the other, and watch the residual.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import sympy

from minipinn.kernels import Array
from minipinn.notation.functions import AsReal, bind
from minipinn.notation.terms import opened, terms_of
from minipinn.piecewise.system import Values
from minipinn.problem.blocks.block import FormulaBlock, inside

DISTANCES = np.array([1e-3, 1e-4, 1e-5, 1e-6])  # from the zero, as shares of the walk
DIVERGING = 0.5  # at a pole, the residual's increments keep at least this share of their size


class Denominator(NamedTuple):
    """One denominator of a block's formula, at the block's points."""

    formula: sympy.Expr
    block: FormulaBlock
    inputs: dict[Any, Any]
    values: Array  # (n,)

    @property
    def changes_sign(self) -> bool:
        return bool(self.values.min() < 0 < self.values.max())

    def state(self, i: np.intp) -> dict[sympy.Symbol, float]:
        """The value of each symbol of the block's formula at point i."""
        n = len(self.values)
        return {
            symbol: np.broadcast_to(self.block.bound(symbol)(self.inputs), n)[i]
            for symbol in self.block.formula.free_symbols
        }


def within(blocks: Sequence[FormulaBlock], F: Values) -> tuple[str, Array] | None:
    """The text and the place (d,) of a pole that the fields pass within the region, if any."""
    for each in _evaluated(blocks, F):
        if each.changes_sign:
            below = np.argmin(np.where(each.values < 0, -each.values, np.inf))
            above = np.argmin(np.where(each.values > 0, each.values, np.inf))
            lowest, highest = each.state(each.values.argmin()), each.state(each.values.argmax())
            if _is_pole(each, lowest, highest):
                return each.block.residual.text, each.block.points.x[[below, above]].mean(axis=0)
    return None


def between(blocks: Sequence[FormulaBlock], F: Values, trial: Values) -> bool:
    """Does a step from F to `trial` cross a pole? A denominator of both signs has none to keep."""
    for old, new in zip(_evaluated(blocks, F), _evaluated(blocks, trial), strict=True):
        products = old.values * new.values
        if products.min() < 0 and not old.changes_sign:
            worst = products.argmin()
            if _is_pole(old, old.state(worst), new.state(worst)):
                return True
    return False


@functools.lru_cache(maxsize=256)
def denominators(formula: sympy.Expr) -> list[sympy.Expr]:
    """The parts of a formula that hold a field, and at whose zeros it may be infinite."""
    found = [power.base for power in formula.atoms(sympy.Pow) if power.exp.is_negative]
    found += [part.args[0] for part in formula.atoms(sympy.log, sympy.coth)]
    found += [sympy.cos(part.args[0]) for part in formula.atoms(sympy.tan)]
    found += [sympy.sin(part.args[0]) for part in formula.atoms(sympy.cot)]
    factors = {factor for part in found for factor in signed_factors(part)}
    return sorted(factors, key=sympy.default_sort_key)


def signed_factors(formula: sympy.Expr) -> Iterator[sympy.Expr]:
    """Factors with a field that change sign where `formula` vanishes: u, for x·|u| or u²."""
    if formula.is_Mul or isinstance(formula, sympy.Abs | AsReal):
        for factor in formula.args:
            yield from signed_factors(factor)
    elif formula.is_Pow:
        yield from signed_factors(formula.base)
    elif terms_of(opened(formula)):
        yield formula


def _evaluated(blocks: Sequence[FormulaBlock], F: Values) -> Iterator[Denominator]:
    """Every denominator of the blocks, and of their integrands."""
    for block, inputs in zip(blocks, F, strict=True):
        for formula in denominators(block.formula):
            yield Denominator(formula, block, inputs, block.bound(formula)(inputs))
        for integral, inner in block.integrals.items():
            yield from _evaluated([inner.block], [inside(inputs, integral)])


def _is_pole(denominator: Denominator, first: dict, last: dict) -> bool:
    """Does the residual diverge on the line between two states, where the denominator is zero?"""

    def along(formula: sympy.Expr, s: Any) -> Any:
        return bind(formula, {name: (1 - s) * first[name] + s * last[name] for name in first})({})

    try:
        zero = scipy.optimize.brentq(functools.partial(along, denominator.formula), 0, 1)
    except ValueError:  # it has no value on the way
        return True
    for side in (-zero, 1 - zero):
        residuals = along(denominator.block.formula, zero + side * DISTANCES)
        far, _, near = np.abs(np.diff(residuals))
        if not near <= DIVERGING * far + 1e-6 * np.abs(residuals[0]):  # the rest is rounding
            return True
    return False
