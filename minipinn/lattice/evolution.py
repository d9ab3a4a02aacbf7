"""A problem as a lattice needs it: an equation, initial values and walls for each field."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.lattice.axes import Axis, HalfWaves, Lattice, Waves
from minipinn.lattice.walls import Wall, features_between
from minipinn.notation.terms import Term, coordinate, integrals_of, terms_of, without_deltas
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

Orders = tuple[int, ...]


class Unsuited(Exception):
    """The problem is not one for a lattice."""


class Equation(NamedTuple):
    """Σ coefficient·term + rest + source = 0."""

    linear: dict[Term, float]
    rest: sympy.Expr  # nonlinear terms, and those whose coefficients vary
    source: sympy.Expr


class Gauge(NamedTuple):
    """What fixes a field that the equations leave free up to a constant, as a pressure is."""

    place: dict[int, float]  # a point, by axis; empty for the mean over the box
    value: sympy.Expr  # in time


@dataclass
class Evolution:
    """Fields are numbered as in `equations`, and axes of space from −1 downward, as in arrays."""

    equations: Equations
    t: int

    def __post_init__(self) -> None:
        equations, region = self.equations, self.equations.region
        self.space, self.time = region.space, coordinate(region.names[self.t])
        self.fields = range(len(equations.fields))
        is_square = len(equations.formulas) == len(equations.fields)
        if region.cuts or region.varied or not self.space or not is_square:
            raise Unsuited("It is no system of PDEs on a box.")
        if not all(r.is_local or integrals_of(r.formula) for r in equations.residuals):
            raise Unsuited("It reads a field elsewhere, or has a jump.")
        self.time_orders = [equations.order(name, self.t) for name in equations.fields]
        self.paired = [self._split(formula) for formula in self._by_field()]
        self.slopes = {  # of the rest of each equation, by each of its terms
            (e, term): without_deltas(rest.diff(term))
            for e, (_, rest, _) in enumerate(self.paired)
            for term in terms_of(rest)
        }
        self.grid_terms = terms_of(sympy.Tuple(*(rest for _, rest, _ in self.paired)))
        self.transforms = len(self.grid_terms) + sum(rest != 0 for _, rest, _ in self.paired)
        self.initial: dict[tuple[int, int], sympy.Expr] = {}  # by field, and order in time
        self.walls: dict[tuple[int, int], list[Wall]] = defaultdict(list)  # by field and axis
        self.gauges: dict[int, Gauge] = {}

        conditions = [r for r in equations.residuals if r.kind != "equation"]
        for condition in sorted(conditions, key=lambda r: len(terms_of(r.formula))):
            self._read(condition)
        wanted = {(f, q) for f in self.fields for q in range(self.time_orders[f])}
        if not wanted or self.initial.keys() != wanted:
            raise Unsuited("Its initial conditions do not match its derivatives in time.")

    def parts(self, term: Term) -> tuple[int, int, Orders]:
        """Its field, its order in time, and its orders in space."""
        orders = tuple(term.orders[l] for l in self.space)
        return self.equations.fields.index(term.field), term.orders[self.t], orders

    @property
    def is_semilinear(self) -> bool:
        """Has each equation constant coefficients on its highest derivatives in space and time?"""
        for linear, rest, _ in self.paired:
            for axes in ([self.t], self.space):
                constant, varying = (
                    max((sum(term.orders[l] for l in axes) for term in terms), default=0)
                    for terms in (linear, terms_of(rest))
                )
                if varying and varying >= constant:
                    return False
        return True

    def lattices(self) -> list[tuple[Lattice, ...]]:
        """The features that could serve, as a lattice of size zero for each field.

        Sines and cosines come first, and then polynomials in their place.
        """
        region = self.equations.region
        periodic = [l for l in self.space if region.periodic[l]]
        options: list[list[Sequence[type[Axis]]]] = []  # by axis, by preference and by field
        for i, l in enumerate(self.space, -len(self.space)):
            walls = [self.walls[f, i] for f in self.fields]
            if l in periodic:
                options.append([[HalfWaves if l == periodic[-1] else Waves] * len(walls)])
            else:
                options.append(features_between(self.equations, l, walls))
        if not all(options):
            raise Unsuited("No features suit the conditions on its walls.")
        low, lengths = region.low[self.space].tolist(), region.lengths[self.space].tolist()
        found = []
        for preference in (0, -1):
            sides = [*zip((each[preference] for each in options), low, lengths, strict=True)]
            found.append(
                tuple(Lattice(tuple(k[f](a, b, 0) for k, a, b in sides)) for f in self.fields)
            )
        return list(dict.fromkeys(found))

    # The equations.

    def _by_field(self) -> list[sympy.Expr]:
        """The equations, so that the f-th has the highest derivatives of the f-th field."""
        from scipy.optimize import linear_sum_assignment

        formulas = self.equations.formulas
        scores = np.zeros((len(formulas), len(formulas)))
        for e, formula in enumerate(formulas):
            self._require_local(formula)
            for f, q, orders in map(self.parts, terms_of(formula)):
                scores[f, e] = max(scores[f, e], 100 * q + 1 + sum(orders))  # time counts first
        return [formulas[e] for e in linear_sum_assignment(scores, maximize=True)[1]]

    def _require_local(self, formula: sympy.Expr) -> None:
        local = {term for term in terms_of(formula) if not term.at}
        if formula.free_symbols - local - set(map(coordinate, self.equations.region.names)):
            raise Unsuited("An equation is not local.")

    def _split(self, formula: sympy.Expr) -> Equation:
        linear: dict[Term, float] = defaultdict(float)
        rest: list[sympy.Expr] = []
        source: list[sympy.Expr] = []
        for summand in _summands(formula):
            number, term = summand.as_independent(Term, as_Add=False)
            if isinstance(term, Term) and number.is_number:
                linear[term] += float(number)
            else:
                (rest if summand.has(Term) else source).append(summand)
        return Equation(dict(linear), sympy.Add(*rest), sympy.Add(*source))

    # The conditions.

    def _read(self, condition: Residual) -> None:
        """Each is linear in one field: an initial value, a wall or a gauge."""
        region, at, formula = self.equations.region, dict(condition.at), condition.formula
        if condition.level is not None or condition.part is not None or condition.unless:
            raise Unsuited(f"{condition.text!r} does not hold on a whole face.")
        for integral in integrals_of(formula):
            is_whole = [*integral.axes] == self.space and not integral.on
            if not is_whole or not isinstance(integral.integrand, Term):
                raise Unsuited(f"{condition.text!r} is no mean of a field.")
            volume = np.prod(region.lengths[self.space])
            formula, at = formula.xreplace({integral: volume * integral.integrand}), {}
        face = next((i for i, l in enumerate(self.space, -len(self.space)) if {l} == {*at}), None)
        if face and not region.periodic[self.space[face]]:
            self._read_wall(formula, face, at)
            return

        weights, data = self._linear(formula, at)
        ((f, q, orders), weight), *others = weights.items()
        is_uniform = not {*region.axes_of(data)} & {*self.space}
        is_gauge = is_uniform and not q and {*at} in ({*self.space}, set())
        if others or any(orders):
            raise Unsuited(f"{condition.text!r} gives no value.")
        if {*at} == {self.t} and (f, q) not in self.initial:
            self.initial[f, q] = data / weight
        elif is_gauge and f not in self.gauges:
            self.gauges[f] = Gauge(at, data / weight)
        else:
            raise Unsuited(f"{condition.text!r} is no initial value, wall or gauge.")

    def _read_wall(self, formula: sympy.Expr, face: int, at: dict[int, float]) -> None:
        ((l, place),) = at.items()
        weights, data = self._linear(formula.xreplace(self._known_zeros(formula, face, place)), at)
        is_across = all(not q and sum(orders) == orders[face] for _, q, orders in weights)
        if not is_across or place not in self.equations.region.box[:, l]:
            raise Unsuited("A condition holds inside the box, or has a derivative along a wall.")
        by_order = {orders[face]: weight for (*_, orders), weight in weights.items()}
        row = tuple(by_order.get(k, 0.0) for k in range(max(by_order) + 1))
        f = next(iter(weights))[0]
        self.walls[f, face].append(Wall(place, row, sympy.S.Zero if data.is_zero else data))

    def _linear(
        self, formula: sympy.Expr, at: dict[int, float]
    ) -> tuple[dict[tuple[int, int, Orders], float], sympy.Expr]:
        """A condition as Σ weight·term = data, with each term given by its parts."""
        linear, rest, source = self._split(formula)
        self._require_local(source)
        is_here = all(dict(term.at) == at for term in linear)
        if rest != 0 or not is_here or len({term.field for term in linear}) != 1:
            raise Unsuited("A condition is not linear in one field at one place.")
        return {self.parts(term): weight for term, weight in linear.items()}, -source

    def _known_zeros(self, formula: sympy.Expr, face: int, place: float) -> dict[Term, sympy.Expr]:
        """If u_x = 0 along a wall, then so is u_xyy. That makes (Δu)_x = 0 into u_xxx = 0."""
        zeros = {}
        for term in terms_of(formula):
            f, _, orders = self.parts(term)
            if orders[face] in (w.vanishing for w in self.walls[f, face] if w.place == place):
                zeros[term] = sympy.S.Zero
        return zeros


def _summands(formula: sympy.Expr) -> list[sympy.Expr]:
    """Its terms, with each number multiplied into the bracket that it stands before."""
    if formula.is_Add:
        return [summand for part in formula.args for summand in _summands(part)]
    number, factor = formula.as_independent(*formula.free_symbols, as_Add=False)
    if factor.is_Add:
        return [number * summand for summand in _summands(factor)]
    return [formula]
