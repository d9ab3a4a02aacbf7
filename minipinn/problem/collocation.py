"""Collocation: ask each residual to vanish at a finite set of points."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy

from minipinn.checks import ProblemError, whole_number
from minipinn.kernels import GRID_LIMIT, Array, Operators, Points
from minipinn.notation.functions import Bound, Values, bind
from minipinn.notation.terms import (
    Integrated,
    Place,
    Term,
    UnknownFunction,
    coordinate,
    integrals_of,
    is_linear,
    normal,
    terms_of,
    without_deltas,
)
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.evolution import refuse_time_as_space
from minipinn.problem.quadrature import Rule, rule
from minipinn.problem.residual import Residual

PointCount = int | tuple[int, ...]  # scattered points, or the shape of a grid
Placer = Callable[[Residual], Points]

DEFAULT_AXIS = {1: 100, 2: 100, 3: 30, 4: 12}  # points an axis, by the number of coordinates
DEFAULT_SCATTERED = 10_000  # points in all, with more coordinates than that


class Share(NamedTuple):
    """The points of a probe that lie in one patch."""

    patch: int
    chosen: np.ndarray | slice  # their positions in the block
    points: Points


@dataclass(frozen=True)
class Probe:
    """q operators applied to one field at n points: one call of a kernel for each patch."""

    field: int
    points: Points
    operators: Operators
    outputs: list[sympy.Symbol]  # (q,) the names of the results in the block's formula
    patches: list[Share]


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


Locator = Callable[[Place], tuple[Points, list[Share]]]  # for the terms at one place
Ruler = Callable[[Integrated, Array], tuple[Rule, Locator | None]]  # for an integral through points

CONSTANTS = "the vector c"  # its key among a block's inputs


class Inner(NamedTuple):
    """An integral in a block: the block of its integrand, at the points of a quadrature rule."""

    block: "Block"
    rule: Rule

    def total(self, values: Array) -> Array:
        """From values (q, …) at the rule's points, the integrals (n, …) at the outer block's."""
        values = values if np.ndim(values) else np.full(len(self.rule.x), values)
        return self.rule.spread @ (self.rule.weights @ values)


def inside(values: Values, integral: Integrated) -> dict[Any, Any]:
    """The entries that belong to an integrand. Their keys are (integral, its own key)."""
    return {key[1]: v for key, v in values.items() if isinstance(key, tuple) and key[0] == integral}


class Block:
    """A residual at its points: r_i = R(x_i, F_1i, …, F_qi, constants), with F_o = D_o f.

    `value` is R, and `slopes` holds ∂R by each of the F_o, the constants and the integrals; all are
    functions of the dict that `inputs` returns. With `merge`, terms with constant coefficients
    become one operator, so that u_tt − u_xx costs one pass through a kernel rather than two.
    """

    def __init__(
        self,
        residual: Residual,
        points: Points,
        equations: Equations,
        merge: bool = False,
        locate: Locator | None = None,
        known: Values | None = None,
        ruler: Ruler | None = None,
    ) -> None:
        """With several patches, `locate` shares the points out. `known` overrides coordinates."""
        self.residual, self.points, domain = residual, points, equations.region
        compiled = _compile(residual.formula, tuple(equations.plain(equations.guesses)), merge)
        self.formula, self.linear, self.partials, calls, inferred = compiled
        self.probes = []
        for field, at, operators, outputs in calls:
            if locate:
                where, shares = locate(at)
            else:
                where = points if at in ((), residual.at) else points.moved(dict(at))
                shares = [Share(0, slice(None), where)]
            field_index = equations.fields.index(field)
            self.probes.append(Probe(field_index, where, operators, outputs, shares))
        self.outputs = [output for probe in self.probes for output in probe.outputs]

        # Each constant or unknown function is φ·c, for its own entries of c.
        self.unknown_constants = len(equations.guesses)
        self.constants: dict[sympy.Symbol, tuple[slice, Array]] = {}
        for symbol, call in inferred.items():
            own = equations.expansions[(symbol if call is None else call.args[0]).name]
            x = [] if call is None else [domain.evaluate(x, points.x) for x in call.x]
            self.constants[symbol] = own.columns, own.features(x, call.orders if x else ())

        self.integrals: dict[Integrated, Inner] = {}
        for integral in integrals_of(self.formula):
            if ruler:
                found, within = ruler(integral, points.x)
            else:
                found = rule(
                    domain, equations.edges, integral.axes, points.x, None, integral.integrand
                )
                within = None
            integrand = Residual(residual.text, residual.kind, integral.integrand)
            inner = Block(integrand, Points(found.x), equations, False, within, None, ruler)
            self.integrals[integral] = Inner(inner, found)

        self.known = domain.values(points.x) | dict(known or {})
        self.known |= {name: function(points.x) for name, function in residual.given.items()}
        if residual.level is not None and self.formula.has(*map(normal, range(domain.d))):
            normals = domain.normals(residual.level, points.x)
            self.known |= {normal(l): n for l, n in enumerate(normals.T)}
        self.value = self.bound(self.formula)

    @functools.cached_property
    def slopes(self) -> dict[Any, Bound]:
        return {name: self.bound(slope) for name, slope in self.partials.items()}

    def bound(self, formula: sympy.Expr) -> Bound:
        """A formula in this block's symbols, as a function of its inputs."""
        function, used = bind(formula, self.known), self.integrals.keys() & formula.free_symbols

        def with_integrals(values: Values) -> Any:
            inner = {i: self.integrals[i].block.value(inside(values, i)) for i in used}
            return function({**values, **{i: self.integrals[i].total(inner[i]) for i in used}})

        return with_integrals if used else function

    def inputs(self, model: Model, constants: Array) -> dict[Any, Any]:
        return self.gather(lambda p: model.apply(p.field, p.operators, p.points), constants)

    def at_zero(self, constants: Array) -> dict[Any, Any]:
        """The inputs where all the fields vanish."""
        return self.gather(lambda p: np.zeros((len(p.outputs), len(p.points))), constants)

    def gather(self, apply: Callable[[Probe], Array], constants: Array) -> dict[Any, Any]:
        """The inputs, from a function that gives each probe's F (q, n)."""
        values: dict[Any, Any] = {CONSTANTS: constants}
        values |= {name: phi @ constants[own] for name, (own, phi) in self.constants.items()}
        for probe in self.probes:
            values.update(zip(probe.outputs, apply(probe), strict=True))
        for integral, inner in self.integrals.items():
            values |= {(integral, k): v for k, v in inner.block.gather(apply, constants).items()}
        return values

    def linearised(self, values: Values, weight: Array | float) -> dict[Any, Any]:
        """G: the slopes times a weight for each row, and those of each integrand."""
        G = {name: weight * slope(values) for name, slope in self.slopes.items()}
        for integral, inner in self.integrals.items():
            own = inner.block.linearised(inside(values, integral), 1.0)
            G |= {(integral, name): slope for name, slope in own.items()}
        return G

    def change(self, G: Values, step: Values) -> Array:
        """G·step: how the residuals (n,) change with their inputs, to first order."""
        names = [*self.outputs, *self.constants]
        total = sum((G[name] * step[name] for name in names), np.zeros(len(self.points)))
        for i, inner in self.integrals.items():
            own = inner.block.change(inside(G, i), inside(step, i))
            total += G[i] * inner.total(own)
        return total

    def by_constants(self, G: Values, size: int) -> Array:
        """∂r/∂c, as (n, size)."""
        J = np.zeros((len(self.points), size))
        for name, (own, phi) in self.constants.items():
            J[:, own] += np.reshape(G[name], (-1, 1)) * phi
        for i, inner in self.integrals.items():
            J += np.reshape(G[i], (-1, 1)) * inner.total(
                inner.block.by_constants(inside(G, i), size)
            )
        return J


def collocate(equations: Equations, place: Placer, merge: bool = False) -> list[Block]:
    """A block for each residual, at the points that `place` gives it."""
    blocks = []
    for residual in equations.residuals:
        points = place(residual) if residual.x is None else Points(residual.x)
        if residual.part is not None or residual.unless:
            points = points.select(residual.covers(equations.region, points.x))
        if len(points):
            blocks.append(Block(residual, points, equations, merge))
    require_usable(equations, blocks)
    return blocks


def require_usable(equations: Equations, blocks: Sequence[Block]) -> None:
    """Refuse a residual that has no points, or whose sources have no value at them.

    Every solver passes here, and opening a saved solution does not. So this is also where a text
    is refused that can be read, but not as it was meant.
    """
    for residual in equations.residuals:
        if residual.objections:
            raise ProblemError(residual.objections[0])
    refuse_time_as_space(equations)
    for block in blocks:
        _refuse_undefined_data(block.residual, block.known, block.points, equations.region)
    held = {block.residual.text for block in blocks}
    for residual in equations.residuals:
        if residual.text in held:
            continue
        if residual.kind == "equation":
            raise ProblemError(
                "The region is empty: no point of the box satisfies every inequality in `where`. "
                "Check their signs, or shrink the box around a small region."
            )
        raise ProblemError(
            f"The condition {residual.text!r} holds on an empty set: no point of the region is "
            "there. Check it against `domain` and `where`."
        )


def on_grid(domain: Domain, axes: Sequence[Array]) -> Placer:
    """A tensor grid. A face of the box is a grid with one point on an axis."""

    def place(residual: Residual) -> Points:
        at = dict(residual.at)
        own = list(axes)
        if residual.level is not None:  # a surface may lie beyond the outermost point
            own = [np.union1d(axis, (domain.low[l], domain.high[l])) for l, axis in enumerate(axes)]
        own = [np.array([at[l]]) if l in at else axis for l, axis in enumerate(own)]
        if residual.level is None:
            return domain.grid(own)
        x = domain.crossings(residual.level, own)
        return Points(x[domain.contains(x)])

    return place


def at_random(domain: Domain, n: int, rng: np.random.Generator) -> Placer:
    """n uniform random points inside, and as many on a face as a grid of n points would have.

    Residuals at one place get the same points, so that a deep network is evaluated once for all.
    """
    per_axis = max(2, round(n ** (1 / domain.d)))
    drawn: dict[Any, Points] = {}

    def place(residual: Residual) -> Points:
        key = residual.at, residual.level
        if key not in drawn:
            drawn[key] = draw(residual)
        return drawn[key]

    def draw(residual: Residual) -> Points:
        if residual.level is not None:
            shifted = list(rng.uniform(domain.low, domain.high, (max(per_axis, 20), domain.d)).T)
            return on_grid(domain, shifted)(residual)
        at = dict(residual.at)
        wanted = per_axis ** (domain.d - len(at)) if at else n
        x = np.empty((0, domain.d))
        for _ in range(100):  # the region may be a small part of its box
            draws = Points(rng.uniform(domain.low, domain.high, (wanted, domain.d))).moved(at).x
            x = np.concatenate([x, draws[domain.contains(draws)]])
            if len(x) >= wanted:
                break
        return Points(x[:wanted])

    return place


def check_points(points: Any, domain: Domain) -> PointCount:
    if points is None:
        return DEFAULT_SCATTERED if domain.d > GRID_LIMIT else (DEFAULT_AXIS[domain.d],) * domain.d
    if not isinstance(points, tuple | list):
        return whole_number("points", points)
    if domain.d > GRID_LIMIT:
        raise ValueError(
            f"A grid has too many points in more than {GRID_LIMIT} coordinates. Give a number of "
            "scattered ones, as in points=3000."
        )
    if len(points) != domain.d:
        raise ValueError(
            f"points needs one count for each of {', '.join(domain.names)}; got {points}."
        )
    return tuple(whole_number("Each count in points", count, least=2) for count in points)


def total(points: PointCount) -> int:
    return points if isinstance(points, int) else math.prod(points)


class _Compiled(NamedTuple):
    formula: sympy.Expr  # R, in the probes' outputs
    linear: bool
    partials: dict[sympy.Symbol, sympy.Expr]  # ∂R by each output and constant
    calls: list[tuple[str, Place, Operators, list[sympy.Symbol]]]  # one for each probe
    inferred: dict[sympy.Symbol, Any]  # a symbol for each UnknownFunction, and None for a constant


@functools.lru_cache(maxsize=256)
def _compile(formula: sympy.Expr, constants: tuple[str, ...], merge: bool) -> _Compiled:
    """The symbolic work for a block, which does not depend on its points."""
    linear, calls = is_linear(formula), []
    symbols = {call: sympy.Symbol(str(call), real=True) for call in formula.atoms(UnknownFunction)}
    inferred = dict.fromkeys(map(coordinate, constants))
    inferred |= {symbols[call]: call for call in sorted(symbols, key=str)}
    formula = formula.xreplace(symbols)
    groups: dict[tuple[str, Place], list[Term]] = {}
    for term in terms_of(formula):
        groups.setdefault((term.field, term.at), []).append(term)
    for (field, at), terms in groups.items():
        formula, operators, outputs = _operators(formula, terms, merge)
        calls.append((field, at, operators, outputs))
    unknowns = [*(o for *_, outputs in calls for o in outputs), *inferred, *integrals_of(formula)]
    partials = {name: _slope(formula, name) for name in unknowns}
    return _Compiled(formula, linear, partials, calls, inferred)


def _operators(
    formula: sympy.Expr, terms: list[Term], merge: bool
) -> tuple[sympy.Expr, Operators, list[sympy.Symbol]]:
    """The operators for the terms of one field, their outputs, and `formula` in those outputs."""
    slopes = {term: formula.diff(term) for term in terms}
    switches = formula.atoms(sympy.Rel)  # in where(u < 0, …), u matters though its slope is zero
    linear = [
        t for t in terms if merge and slopes[t].is_number and not any(s.has(t) for s in switches)
    ]
    outputs = [term for term in terms if term not in linear]
    weights = [[float(term == output) for term in terms] for output in outputs]
    if linear:
        outputs.append(sympy.Symbol(f"linear {terms[0].name}", real=True))
        weights.append([float(slopes[term]) if term in linear else 0.0 for term in terms])
        formula = formula.xreplace(dict.fromkeys(linear, sympy.S.Zero)) + outputs[-1]
    orders = np.array([term.orders for term in terms], dtype=np.intc)
    return formula, Operators(orders, np.array(weights)), outputs


def _slope(formula: sympy.Expr, unknown: sympy.Symbol) -> sympy.Expr:
    """∂R/∂unknown. A step such as sign(u) counts as flat.

    So does a power such as max(u, 0)^½ where its base is held at zero. The chain rule alone would
    give ∞·0 there.
    """

    def is_clipped_power(part: sympy.Basic) -> bool:
        if not part.is_Pow or part.exp.is_Integer or not part.has(unknown):
            return False
        return part.base.has(sympy.Max, sympy.Min, sympy.Piecewise, sympy.Abs)

    def by_cases(power: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((0, sympy.Eq(power.base, 0)), (power, True))

    return without_deltas(formula.replace(is_clipped_power, by_cases).diff(unknown))


def _refuse_undefined_data(
    residual: Residual, known: Values, points: Points, domain: Domain
) -> None:
    """Sources and coefficients are the largest parts of a formula that hold no unknown."""
    parts = sympy.preorder_traversal(residual.formula)
    for part in parts:
        if part.is_Piecewise and not part.free_symbols <= known.keys():
            parts.skip()  # a branch need not be defined where it is not taken
        elif isinstance(part, sympy.Expr) and part.free_symbols <= known.keys():
            parts.skip()
            bad = ~np.isfinite(np.broadcast_to(bind(part, known)({}), len(points)))
            if bad.any():
                where = domain.name(points.x[bad][0])
                raise ProblemError(
                    f"A source or coefficient in {residual.text!r} is NaN or infinite at {where}. "
                    "Keep the domain away from there, or multiply the equation through."
                )
