"""A typed residual at its collocation points, with what it reads elsewhere and its constants."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy
from scipy.sparse import csr_array

from minipinn.core.block import Probe
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import Bound, Values, bind
from minipinn.notation.terms import (
    Elsewhere,
    Moved,
    Place,
    UnknownFunction,
    coordinate,
    elsewhere_in,
    normal,
    without_deltas,
)
from minipinn.problem.blocks.compiling import compile_formula
from minipinn.problem.blocks.elsewhere import only, reading, rule_for, targets
from minipinn.problem.blocks.quadrature import Rule
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual


@dataclass(frozen=True, eq=False)
class NamedProbe(Probe):
    outputs: list[sympy.Symbol]  # (q,) the names of its values in the block's formula


class Model(Protocol):
    """Anything that stands for the fields: a network, or a finished solution."""

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """The operators applied to one field at the points, as (q, n)."""


@dataclass(frozen=True)
class Formulas:
    """A formula in the coordinates for each field."""

    domain: Domain
    formulas: tuple[sympy.Expr, ...]

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        x = [coordinate(name) for name in self.domain.names]
        derivatives = [
            self.formulas[field].diff(*zip(x, orders, strict=True))
            for orders in operators.orders.tolist()
        ]
        smooth = [without_deltas(d) for d in derivatives]
        return operators.weights @ [self.domain.evaluate(d, points.x) for d in smooth]


Locator = Callable[[Place], Points]  # where the terms at one place are read
RuleMaker = Callable[[Elsewhere, Domain, Array], tuple[Rule, Locator | None]]  # as rule_for

CONSTANTS = "the vector c"  # its key among a block's inputs


class Inner(NamedTuple):
    """What a block reads elsewhere: the block of an integrand, at the points of a rule.

    In a time window, the points that lie before it have a block of their own. The fields are known
    there, so that part of the sum is a fixed `offset`.
    """

    block: "FormulaBlock"
    rule: Rule
    past: "Inner | None" = None
    offset: Array | float = 0.0

    def total(self, values: Array) -> Array:
        """From values (q, …) at the rule's points, the integrals (n, …) at the outer block's."""
        values = values if np.ndim(values) else np.full(len(self.rule.x), values)
        return self.rule.spread @ (self.rule.weights @ values)


class Sums(NamedTuple):
    """How the points under an integral add up to a block's rows: by to_rows @ weights."""

    to_rows: csr_array  # (rows, integrals): ∂r by the value of each integral
    weights: csr_array  # (integrals, points): those of the quadrature rule

    def of(self, values: Array) -> Array:
        """From (…, points) to (…, rows)."""
        rows = self.to_rows @ (self.weights @ values.reshape(-1, values.shape[-1]).T)
        return rows.T.reshape(*values.shape[:-1], len(rows))


class ProbeSlopes(NamedTuple):
    probe: NamedProbe
    G: Array  # (q, n): the slope of its formula by each of its values
    sums: Sums | None  # None unless it lies under an integral


def inside(values: Values, integral: Elsewhere) -> dict[Any, Any]:
    """The entries that belong to an integrand. Their keys are (integral, its own key)."""
    return {key[1]: v for key, v in values.items() if isinstance(key, tuple) and key[0] == integral}


class FormulaBlock:
    """A residual at its points: r_i = R(x_i, F_1i, …, F_qi, constants), with F_o = D_o f.

    `value` is R, and `slopes` holds ∂R by each of the F_o, the constants and the integrals; all are
    functions of the dict that `inputs` returns. compiling.py explains `merge`.
    """

    def __init__(
        self,
        residual: Residual,
        points: Points,
        equations: Equations,
        merge: bool = False,
        locate: Locator | None = None,
        known: Values | None = None,
        make_rule: RuleMaker | None = None,
        domain: Domain | None = None,
    ) -> None:
        """On a mesh, `locate` gives each point its patch. `known` overrides coordinates.

        Under an integral with limits, the points lie in a `domain` that also has its dummy.
        """
        self.residual, self.points, self.equations = residual, points, equations
        self.domain = domain = domain or equations.region
        own = (
            points if domain.d == equations.region.d else Points(points.x[:, : equations.region.d])
        )
        compiled = compile_formula(
            residual.formula, tuple(equations.plain(equations.guesses)), merge
        )
        self.formula, self.linear, self.partials, calls, inferred = compiled
        self.probes = []
        for field, at, operators, outputs in calls:
            if locate:
                where = locate(at)
            else:
                where = own if at in ((), residual.at) else own.moved(dict(at))
            self.probes.append(NamedProbe(equations.fields.index(field), operators, where, outputs))
        self.outputs = [output for probe in self.probes for output in probe.outputs]

        # Each constant or unknown function is φ·c, for its own entries of c.
        self.unknown_constants = len(equations.guesses)
        self.constants: dict[sympy.Symbol, tuple[slice, Array]] = {}
        for symbol, call in inferred.items():
            expansion = equations.expansions[(symbol if call is None else call.args[0]).name]
            x = [] if call is None else [domain.evaluate(x, points.x) for x in call.x]
            self.constants[symbol] = (
                expansion.columns,
                expansion.features(x, call.orders if x else ()),
            )

        self.integrals = {s: self._inner(s, make_rule) for s in elsewhere_in(self.formula)}

        self.known = domain.values(points.x) | dict(known or {})
        self.known |= {name: function(points.x) for name, function in residual.given.items()}
        self.laws = [call for call in self.partials if isinstance(call, UnknownFunction)]
        self.known |= {k.args[0]: equations.constants[k.args[0].name] for k in self.laws}
        if residual.level is not None and self.formula.has(*map(normal, range(domain.d))):
            normals = domain.normals(residual.level, points.x)
            self.known |= {normal(l): n for l, n in enumerate(normals.T)}
        self.value = self.bound(self.formula)

    def _inner(self, symbol: Elsewhere, make_rule: RuleMaker | None) -> Inner:
        equations, domain, x = self.equations, self.domain, self.points.x
        integrand = Residual(self.residual.text, self.residual.kind, symbol.integrand)

        def block(rule: Rule, equations: Equations, locate: Locator | None) -> FormulaBlock:
            points, known = Points(rule.x), rule.known
            return FormulaBlock(
                integrand, points, equations, False, locate, known, make_rule, rule.region
            )

        if make_rule:
            rule, locate = make_rule(symbol, domain, x)
        else:
            rule, locate = rule_for(symbol, domain, equations.edges, x), None
        inner = Inner(block(rule, equations, locate), rule)
        if equations.past is None or not isinstance(symbol, Moved) or symbol.is_anywhere:
            return inner
        whole, y = equations.past.region, targets(symbol, domain, x)
        start = np.r_[whole.low, domain.low[whole.d :]]
        earlier = ((start < domain.low) & (y < domain.low)).any(axis=1)
        y = np.where(earlier[:, None], np.clip(y, start, domain.high), start)
        before = only(reading(y, replace(domain, low=start)), 1.0 * earlier)
        past = Inner(block(before, replace(equations, region=whole, past=None), None), before)
        offset = past.total(past.block.value(past.block.inputs(equations.past, np.zeros(0))))
        return Inner(inner.block, only(rule, 1.0 - earlier), past, offset)

    @functools.cached_property
    def slopes(self) -> dict[Any, Bound]:
        return {name: self.bound(slope) for name, slope in self.partials.items()}

    def bound(self, formula: sympy.Expr) -> Bound:
        """A formula in this block's symbols, as a function of its inputs."""
        laws = {call: sympy.Dummy(real=True) for call in formula.atoms(UnknownFunction)}
        function = bind(formula.xreplace(laws), self.known)
        used = self.integrals.keys() & formula.free_symbols

        def with_the_rest(values: Values) -> Any:
            inner = {i: self.integrals[i].block.value(inside(values, i)) for i in used}
            sums = {i: self.integrals[i].total(inner[i]) + self.integrals[i].offset for i in used}
            of_fields = {
                k: self._features(call, values) @ values[CONSTANTS] for call, k in laws.items()
            }
            return function({**values, **sums, **of_fields})

        return with_the_rest if used or laws else function

    def _features(self, call: UnknownFunction, values: Values) -> Array:
        """φ (n, size) of an unknown function k(u) = φ(u)·c. It is flat beyond its box."""
        expansion = self.equations.expansions[call.args[0].name]
        u = np.broadcast_to(self.bound(call.x[0])(values), len(self.points))
        held, phi = np.clip(u, *expansion.box), np.zeros((len(u), self.unknown_constants))
        phi[:, expansion.columns] = expansion.features([held], call.orders)
        return phi * (held == u)[:, None] if any(call.orders) else phi

    def inputs(self, model: Model, constants: Array) -> dict[Any, Any]:
        return self.gather(lambda p: model.apply(p.field, p.operators, p.points), constants)

    @property
    def all_probes(self) -> list[NamedProbe]:
        """Its own, and then those of each integrand."""
        inner = (probe for each in self.integrals.values() for probe in each.block.all_probes)
        return [*self.probes, *inner]

    def at_zero(self, constants: Array) -> dict[Any, Any]:
        """The inputs where all the fields vanish."""
        return self.gather(lambda p: np.zeros((len(p.outputs), len(p.points))), constants)

    def gather(self, apply: Callable[[NamedProbe], Array], constants: Array) -> dict[Any, Any]:
        """The inputs, from a function that gives each probe's F (q, n)."""
        values: dict[Any, Any] = {CONSTANTS: constants}
        values |= {name: phi @ constants[part] for name, (part, phi) in self.constants.items()}
        for probe in self.probes:
            values.update(zip(probe.outputs, apply(probe), strict=True))
        for integral, inner in self.integrals.items():
            values |= {(integral, k): v for k, v in inner.block.gather(apply, constants).items()}
        return values

    def linearised(self, values: Values, weight: Array | float) -> dict[Any, Any]:
        """G: the slopes times a weight for each row, and those of each integrand."""
        G = {name: weight * slope(values) for name, slope in self.slopes.items()}
        if self.laws:
            G[CONSTANTS] = sum(
                np.reshape(G[k], (-1, 1)) * self._features(k, values) for k in self.laws
            )
        for integral, inner in self.integrals.items():
            of_integrand = inner.block.linearised(inside(values, integral), 1.0)
            G |= {(integral, name): slope for name, slope in of_integrand.items()}
        return G

    def by_probes(self, G: Any, sums: Sums | None = None) -> Iterator[ProbeSlopes]:
        """G as an array for each of `all_probes`. Under an integral, `sums` lead to the rows."""
        for probe in self.probes:
            slopes = [np.broadcast_to(G[name], len(probe.points)) for name in probe.outputs]
            yield ProbeSlopes(probe, np.array(slopes), sums)
        for integral, (integrand, quadrature, *_) in self.integrals.items():
            to_rows = quadrature.spread * np.reshape(G[integral], (-1, 1))
            if sums:  # an integral within another
                to_rows = sums.to_rows @ (sums.weights @ to_rows)
            within = Sums(to_rows.tocsr(), quadrature.weights)
            yield from integrand.by_probes(inside(G, integral), within)

    def change(self, G: Values, step: Values) -> Array:
        """G·step: how the residuals (n,) change with their inputs, to first order."""
        names = [*self.outputs, *self.constants]
        total = sum((G[name] * step[name] for name in names), np.zeros(len(self.points)))
        total += G[CONSTANTS] @ step[CONSTANTS] if self.laws else 0
        for i, inner in self.integrals.items():
            of_integrand = inner.block.change(inside(G, i), inside(step, i))
            total += G[i] * inner.total(of_integrand)
        return total

    def inherited(self, G: Values, error: Model) -> Array:
        """How the residuals (n,) would change if the fields of the past were off by `error`."""
        total, c = np.zeros(len(self.points)), np.zeros(0)
        for i, inner in self.integrals.items():
            total += G[i] * inner.total(inner.block.inherited(inside(G, i), error))
            if past := inner.past:
                slopes = past.block.linearised(past.block.inputs(self.equations.past, c), 1.0)
                total += G[i] * past.total(past.block.change(slopes, past.block.inputs(error, c)))
        return total

    def by_constants(self, G: Values, size: int) -> Array:
        """∂r/∂c, as (n, size)."""
        J = G[CONSTANTS].copy() if self.laws else np.zeros((len(self.points), size))
        for name, (part, phi) in self.constants.items():
            J[:, part] += np.reshape(G[name], (-1, 1)) * phi
        for i, inner in self.integrals.items():
            J += np.reshape(G[i], (-1, 1)) * inner.total(
                inner.block.by_constants(inside(G, i), size)
            )
        return J
