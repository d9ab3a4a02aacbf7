"""An eigenvalue problem as a source problem, which the machinery of `solve` can fit and examine.

Every residual has the form A·u − λ·B·u. For a shift σ that is no eigenvalue, let T·w be the
solution v of

    (A − σB)·v = B·w.

A mode u has T·u = u/(λ − σ), so the modes nearest to σ are those that T magnifies most. On a mesh,
T is one least-squares solve, always with the same factors.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from minipinn.adaptive.newton import Newton
from minipinn.analysis.counting import missing_condition
from minipinn.checks import ProblemError
from minipinn.kernels import Array, Points
from minipinn.notation.functions import evaluate
from minipinn.notation.jumps import BEYOND
from minipinn.notation.terms import (
    Elsewhere,
    Term,
    coordinate,
    elsewhere_in,
    is_linear,
    opened,
    terms_of,
)
from minipinn.piecewise.factors import Dense
from minipinn.piecewise.joins import joins
from minipinn.piecewise.marching import time_of
from minipinn.piecewise.nodes import QUADRATURE
from minipinn.piecewise.patches import Patches
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.blocks.elsewhere import rule_for
from minipinn.problem.blocks.quadrature import Rule
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

POWERS = (1, 2, 4)  # of the constant, that may stand for λ
# A single patch gets this ridge, a hundred times solve's. With less, a rough source has such huge
# coefficients that T is linear only to two digits, and Arnoldi's method stalls near 1e-8.
RIDGE = 1e-13
LAMBDA, SOURCE = sympy.Dummy("lambda", real=True), sympy.Dummy("Bw", real=True)


class Pencil:
    """The residuals A − λB, where λ is the constant in `infer`, or a `power` of it."""

    def __init__(self, equations: Equations) -> None:
        _require_eigenproblem(equations)
        self.equations, ((self.name, self.guess),) = equations, equations.constants.items()
        self.power, self.residuals = _in_lambda(equations, self.name)
        self.parts = [  # B, of each residual
            replace(r, formula=-r.formula.diff(LAMBDA), divergence_form=None)
            for r in self.residuals
        ]
        _require_plain_joins(replace(equations, residuals=self.residuals), self.name)
        self.copies = 2 if equations.complex else 1  # as real fields, u and i·u are two modes
        self.w: Patches | None = None  # the function in the source of all `shifted` equations
        self._shifted: dict[float, Equations] = {}

    @property
    def centre(self) -> float:
        """The guess, as a λ."""
        return float(self.guess**self.power)

    def constant(self, lam: np.ndarray) -> np.ndarray:
        """The constant for each λ. Of its two signs under an even power, it has the guess's."""
        if self.power == 1:
            return lam
        return np.asarray(lam, dtype=complex) ** (1 / self.power) * (-1 if self.guess < 0 else 1)

    def distance(self, lam: np.ndarray) -> Array:
        return np.abs(self.constant(lam) - self.guess)

    def reach(self, lam: np.ndarray, count: int) -> Array:
        """The least and the largest λ that would be among the `count` nearest to the guess."""
        distance = np.sort(self.distance(lam))[:count].max(initial=0)
        if self.power == 1:
            return self.guess + np.array([-distance, distance])
        ends = abs(self.guess) + np.array([-distance, distance])
        return np.sign(ends) * ends**self.power

    def shifted(self, sigma: float) -> Equations:
        """(A − σB)·v − B·w, with no unknown constant."""
        if sigma not in self._shifted:
            residuals = []
            for residual, part in zip(self.residuals, self.parts, strict=True):
                r = _substituted(residual, LAMBDA, sympy.Float(sigma))
                if part.formula != 0:
                    given: dict[Any, Any] = {**r.given, SOURCE: _Source(self, part)}
                    r = replace(r, formula=r.formula - SOURCE, given=given)
                residuals.append(r)
            self._shifted[sigma] = replace(self.equations, residuals=tuple(residuals), constants={})
        return self._shifted[sigma]


class _Source:
    """B·w of one residual, at points x (n, d)."""

    def __init__(self, pencil: Pencil, part: Residual) -> None:
        self.pencil, self.part = pencil, part

    def __call__(self, x: Array) -> Array:
        if (w := self.pencil.w) is None:
            return np.zeros(len(x))
        equations = replace(self.pencil.equations, constants={})

        def make_rule(symbol: Elsewhere, region: Domain, x: Array) -> tuple[Rule, None]:
            return rule_for(symbol, region, equations.edges, x, w.cells(QUADRATURE[1])), None

        block = FormulaBlock(self.part, Points(x), equations, make_rule=make_rule)
        return np.asarray(block.value(block.inputs(w, np.empty(0))))


class Resolvent:
    """T on one mesh, in two halves: `B` takes coefficients to weighted rows, and `solve` back."""

    def __init__(self, newton: Newton) -> None:
        self.newton, self.factors = newton, newton.fit().factors
        if isinstance(self.factors, Dense):
            self.factors.qr.damp(RIDGE)
        system, self.space = newton.system, newton.system.space
        self.size, self.solves = int(system.starts[-1]), 0
        G = [
            block.linearised(block.at_zero(np.empty(0)), 1.0)  # for the slopes of its integrands
            | {term: weights * slope for term, slope in _slopes_of_B(block).items()}
            for block, weights in zip(system.blocks, newton.rows.weights, strict=True)
        ]
        self.matrix = system.jacobian(G)

    def __call__(self, y: Array) -> Array:
        """T on rows, since very different coefficients can stand for one function."""
        return self.B(self.solve(y))

    def B(self, theta: Array) -> Array:
        y = np.zeros(self.size)
        for rows, block, columns in zip(*self.matrix[:2], self.space.columns, strict=True):
            y[rows] += block @ theta[columns]
        return y

    def solve(self, y: Array) -> Array:
        self.solves += 1
        return self.factors.solve(self.newton.rows.conserving(y))


def natural_unit(blocks: Sequence[FormulaBlock], lengths: Array) -> float:
    """The λ at which B balances the derivatives in A, for a wave as long as the box."""
    a = b = 0.0
    for block in (block for block in blocks if SOURCE in block.residual.given):
        slopes = _slopes_of_B(block)
        for term in block.outputs:
            size, slope = 1 / np.prod(lengths**term.orders), slopes[term]
            a += size * np.mean(np.abs(block.slopes[term]({}))) * any(term.orders)
            b += size * np.mean(np.abs(slope))
    return float(a / b) if a and b else 1.0


def _slopes_of_B(block: FormulaBlock) -> dict[Any, Array]:
    source = block.residual.given.get(SOURCE)
    B = source.part.formula if isinstance(source, _Source) else sympy.S.Zero
    names = [*block.outputs, *block.integrals]
    return {name: evaluate(B.diff(name), block.known, len(block.points)) for name in names}


def _substituted(residual: Residual, old: sympy.Symbol, new: sympy.Expr) -> Residual:
    formula, form = residual.formula.xreplace({old: new}), residual.divergence_form
    return replace(
        residual,
        formula=formula,
        divergence_form=None if form is None else form.xreplace({old: new}),
    )


def _require_eigenproblem(equations: Equations) -> None:
    for name in equations.functions:
        raise ProblemError(
            f"An eigenvalue is a constant, but `infer` has the function {name}. Give {name} a "
            "formula in `parameters`, and infer one constant, as in infer={'lam': 0}."
        )
    for name in equations.region.names[equations.region.d - equations.region.varied :]:
        raise ProblemError(
            f"eigen takes no `vary`, since the eigenvalues would change with {name}. Call it for "
            f"each value, on problem.replace(parameters={{{name!r}: value}})."
        )
    if len(equations.constants) != 1:
        found = ", ".join(equations.constants) or "none"
        raise ProblemError(
            "eigen needs exactly one constant in `infer`, the eigenvalue; this problem has "
            f"{found}. Write, say, '-laplacian(u) = lam*u' with infer={{'lam': 0}}, and give any "
            "other constant a value in `parameters`."
        )
    if equations.data:
        raise ProblemError(
            "An eigenvalue problem has no use for measurements. Remove `data`, or use solve to fit "
            "the constant to them."
        )
    for r in equations.residuals:
        if any(opened(s).has(coordinate(*equations.constants)) for s in elsewhere_in(r.formula)):
            raise ProblemError(
                f"In {r.text!r}, the eigenvalue is under an integral. Write it in front."
            )
        if not is_linear(r.formula):
            raise ProblemError(
                f"eigen needs a linear problem, but {r.text!r} is nonlinear in its fields. "
                "Linearise it; or use solve, with one more condition to fix the amplitude and a "
                "guess= near the mode. If the line only fixes the amplitude, remove it."
            )
        if not _with_terms(r.formula, lambda _: sympy.S.Zero).is_zero:
            raise ProblemError(
                f"eigen needs a homogeneous problem, which zero solves, but {r.text!r} has a term "
                "without a field. Set that term to 0, as in 'u = 0 on boundary'. If the line only "
                "fixes the amplitude, remove it: eigen scales each mode itself. For a forced "
                "problem, use solve."
            )
    if equations.complex:
        _require_analytic(equations)
    ((name, guess),) = equations.constants.items()
    value = sympy.Float(guess or 1)
    at_guess = tuple(_substituted(r, coordinate(name), value) for r in equations.residuals)
    formulas = sympy.Tuple(*equations.formulas)
    if not any(any(term.orders) for term in terms_of(formulas)) and not formulas.has(Elsewhere):
        raise ProblemError("eigen needs a derivative or an integral, but this has no derivative.")
    if time := time_of(replace(equations, constants={}, residuals=at_guess)):
        name = equations.region.names[time.axis]
        raise ProblemError(
            f"All the conditions in {name} are at one end, so only zero solves this, and it "
            f"has no eigenvalues. Move one to the other end; or, if {name} is time, leave it out."
        )
    if text := missing_condition(equations):
        raise ProblemError(f"{text} Without it, every number is an eigenvalue.")


def _with_terms(formula: sympy.Expr, change: Callable[[Term], sympy.Expr]) -> sympy.Expr:
    """With each Term changed, under integrals too. A sign goes in front of those."""
    changes = {term: change(term) for term in terms_of(formula)}
    for symbol in elsewhere_in(formula):
        inner = _with_terms(symbol.integrand, change)
        is_turned = inner.could_extract_minus_sign() != symbol.integrand.could_extract_minus_sign()
        changes[symbol] = -symbol.of(-inner) if is_turned else symbol.of(inner)
    return formula.xreplace(changes)


def _require_analytic(equations: Equations) -> None:
    """With each mode u, i·u must be one: putting it in must turn each residual into another."""
    fields, formulas = equations.fields, [r.formula for r in equations.residuals]

    def turned(term: Term) -> sympy.Expr:
        k = fields.index(term.field)  # even for a real part
        return (1 if k % 2 else -1) * Term(fields[k ^ 1], term.names, term.orders, term.at)

    for r in equations.residuals:
        new = _with_terms(r.formula, turned)
        if all((new + sign * other).expand() != 0 for other in formulas for sign in (1, -1)):
            raise ProblemError(
                f"eigen needs a problem that is linear over the complex numbers, but {r.text!r} "
                "has conj, real or imag of a field. Write the two parts as two real fields."
            )


def _in_lambda(equations: Equations, name: str) -> tuple[int, tuple[Residual, ...]]:
    """The power of the constant in which all the residuals are linear, and them with λ for it."""
    for power in POWERS:
        root = LAMBDA ** sympy.Rational(1, power)
        residuals = tuple(_substituted(r, coordinate(name), root) for r in equations.residuals)
        if not any(r.formula.diff(LAMBDA).has(LAMBDA) for r in residuals):
            return power, residuals
    raise ProblemError(
        f"eigen needs a problem that is linear in {name}, or in {name}^2 or {name}^4 alone. Give "
        f"the function of {name} a name of its own, and infer that. If both {name} and {name}^2 "
        f"occur, add a field v with the equation v = {name}*u, and write {name}*v for {name}^2*u."
    )


def _require_plain_joins(equations: Equations, name: str) -> None:
    """The joins have no source, so λ may multiply only jumps that other joins hold at zero."""
    for l in range(equations.region.d):
        formulas = [r.formula for r in joins(equations, {l: sympy.S.One})]
        terms = {term for formula in formulas for term in terms_of(formula) if not term.at}
        same = {t.placed(BEYOND): t for t in terms if t - t.placed(BEYOND) in formulas}
        if any(formula.diff(LAMBDA).xreplace(same) != 0 for formula in formulas):
            raise ProblemError(
                f"eigen cannot take {name} as part of a flux whose coefficient jumps. Give the "
                f"whole flux a field of its own, as in q = u_xxx + {name}*N*u_x with q_x = 0."
            )
