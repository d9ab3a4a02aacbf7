"""Where a formula jumps, and so cannot be differentiated point by point.

The derivative of a jump is a delta function, which collocation points would never see.
"""

from collections.abc import Iterator

import sympy

from minipinn.checks import ProblemError
from minipinn.notation.functions import AsReal, Floor
from minipinn.notation.python import scanned
from minipinn.notation.terms import Flux, Place, Term, UnknownFunction, coordinate, terms_of

ROUNDING = 1e-12  # a smaller gap between two branches is no jump
BEYOND: Place = ((-1, 0.0),)  # the place of a Term on the far side of an inner surface


class Beyond(sympy.Symbol):
    """A coordinate just across an inner surface, where a coefficient takes its other value."""


def beyond(name: str) -> Beyond:
    return Beyond(f"{name} beyond", real=True)


def across(formula: sympy.Expr, names: tuple[str, ...]) -> sympy.Expr:
    """`formula` with the two sides of a surface exchanged. What is inferred does not jump."""
    terms = {term: term.placed(() if term.at else BEYOND) for term in terms_of(formula)}
    smooth = {call: call.xreplace(terms) for call in formula.atoms(UnknownFunction)}
    x = {coordinate(name): beyond(name) for name in names}
    return formula.xreplace(terms | smooth | x | {far: near for near, far in x.items()})


def has_jump(formula: sympy.Basic) -> bool:
    """Was jump(…) typed in it?"""
    return formula.has(Beyond) or any(term.at == BEYOND for term in terms_of(formula))


def jumps(formula: sympy.Basic, x: sympy.Symbol, scan: bool = True) -> Iterator[sympy.Expr]:
    """For each jump that a change of x can cross, the formula whose value decides the branch.

    With `scan`, those in Python functions count too. A kink is a jump in a derivative.
    """
    for call, seen in scanned([formula] * scan):
        yield from (f for f in seen.jumps + seen.kinks * bool(call.order) if f.has(x))
    for part in formula.atoms(sympy.sign, sympy.Heaviside, Floor):
        if part.args[0].has(x, Term):
            yield part.args[0]
    for product in formula.atoms(sympy.Mul):  # |s|/s and s/|s| are sign(s)
        powers = product.as_powers_dict()
        for part in product.atoms(sympy.Abs) & powers.keys():
            s = part.args[0]
            cancels = powers[part] + powers.get(s, 0) + powers.get(-s, 0) == 0
            if cancels and s.has(x) and not s.has(Term):
                yield s
    for part in formula.atoms(sympy.Piecewise):
        for test in set().union(*(case.cond.atoms(sympy.Rel) for case in part.args)):
            if test.has(x, Term) and not _branches_meet(part, test, x):
                yield test.lhs - test.rhs


def unfolded(formula: sympy.Expr) -> sympy.Expr:
    """`formula` with waves such as asin(sin(s)) written by floor and abs, so their corners show."""
    pi = sympy.pi

    def sawtooth(s: sympy.Expr, period: sympy.Expr) -> sympy.Expr:
        return s - period * Floor(s / period + sympy.S.Half)

    waves = {}
    for part in formula.atoms(sympy.asin, sympy.acos, sympy.atan):
        inner = part.args[0].replace(AsReal, lambda s: s)
        if inner.has(Term):
            continue
        if part.func == sympy.atan and inner.func == sympy.tan:
            waves[part] = sawtooth(inner.args[0], pi)
        elif part.func != sympy.atan and inner.func in (sympy.sin, sympy.cos):
            s = inner.args[0] - (pi / 2 if inner.func == sympy.sin else 0)
            triangle = abs(sawtooth(s, 2 * pi))  # acos(cos(s))
            waves[part] = triangle if part.func == sympy.acos else pi / 2 - triangle
    return formula.xreplace(waves)


def _branches_meet(cases: sympy.Piecewise, test: sympy.Rel, x: sympy.Symbol) -> bool:
    """Is `cases` surely continuous where `test` changes? Only a test linear in x is solved."""
    level = test.lhs - test.rhs
    slope = level.diff(x)
    if not slope.is_number or slope == 0:
        return False
    root = -level.xreplace({x: 0}) / slope
    above, below = (
        cases.xreplace({test: side}).xreplace({x: root}) for side in (sympy.true, sympy.false)
    )
    return bool((above - below).n(chop=ROUNDING) == 0)


def pointwise(formula: sympy.Basic, what: str) -> sympy.Basic:
    """`formula`, if it has a value at each point. `what` names it, for the error."""
    if has_jump(formula):
        raise ProblemError(
            f"{what} has jump(…), which belongs in a condition on an inner surface, outside any "
            "derivative or integral, as in k*u_x = h*jump(u) on x = 0.3."
        )
    if formula.has(Flux):
        raise ProblemError(
            f"{what} has a delta or differentiates across a jump, which only an equation may do. "
            "Keep what jumps outside the derivative, as in k*u_x, or write each side's formula "
            "with where. For a point mass in an initial condition, write a narrow bump."
        )
    return formula


def level_of(test: sympy.Basic) -> sympy.Expr:
    """A formula that is at most zero exactly where `test` holds."""
    if isinstance(test, sympy.And | sympy.Or):
        extreme = sympy.Max if isinstance(test, sympy.And) else sympy.Min
        return extreme(*map(level_of, test.args), evaluate=False)
    if test.is_Relational:
        return test.lts - test.gts
    return sympy.Integer(-1 if test else 1)
