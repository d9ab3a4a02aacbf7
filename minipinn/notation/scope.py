"""What the words of the notation mean: names, function calls, derivatives and integrals.

parser.py reads the grammar and asks a Scope for the meaning. Errors raised here carry no
position; the parser adds it.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.notation import unsupported
from minipinn.notation.complex_parts import (
    IMAGINARY,
    applied,
    joined,
    part_names,
    parts,
    squared_modulus,
)
from minipinn.notation.functions import FUNCTIONS, AsReal, PythonFunction
from minipinn.notation.geometry.coordinates import Coordinates
from minipinn.notation.geometry.vectors import UnitVector, components, scalar, unit_vector
from minipinn.notation.jumps import across, has_jump, jumps, pointwise, unfolded
from minipinn.notation.limits import MAX_ORDER, checked, refuse_size, sizes
from minipinn.notation.terms import (
    Between,
    Elsewhere,
    Flux,
    Integrated,
    Moved,
    Term,
    UnknownFunction,
    coordinate,
    elsewhere_in,
    expanded,
    integrals_of,
    is_law,
    normal,
    opened,
    terms_of,
)

CONSTANTS = {"pi": sympy.pi, "π": sympy.pi, "e": sympy.E}
# Each is a method of Scope.
OPERATORS = (
    "diff",
    "integral",
    "laplacian",
    "grad",
    "div",
    "dot",
    "delta",
    "jump",
    "real",
    "imag",
    "conj",
)
RADII = ("r", "R", "rho", "ρ", "radius")
ANGLES = ("theta", "θ", "ϑ", "phi", "φ", "ϕ")


@dataclass
class Scope:
    """The declared names. `values` maps coordinates and parameters to their formulas."""

    box: dict[str, tuple[float, float]] = field(default_factory=dict)
    fields: tuple[str, ...] = ()
    values: dict[str, sympy.Expr] = field(default_factory=dict)
    cuts: list[sympy.Expr] = field(default_factory=list)  # of the region, once they are read
    scan: bool = True  # does a derivative heed the jumps in Python functions?
    keeps_fluxes: bool = False  # may fields jump? Then no derivative of a formula is multiplied out
    varied: tuple[str, ...] = ()  # the last names of `box`: the parameters of a family
    absent: dict[str, tuple[int, ...]] = field(default_factory=dict)  # x, for a field L(t)
    inferred: tuple[str, ...] = ()
    periodic: tuple[str, ...] = ()
    coordinates: Coordinates = field(default_factory=Coordinates)
    is_complex: bool = False  # are the fields?
    imaginary: sympy.Expr = IMAGINARY
    objections: list[str] | None = field(default_factory=list)  # None once the problem is built

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.box)

    @property
    def variables(self) -> tuple[str, ...]:
        """The coordinates of time and space."""
        return tuple(name for name in self.box if name not in self.varied)

    @property
    def space(self) -> list[int]:
        return [l for l, name in enumerate(self.variables) if name != "t"]

    def refuse(self, message: str) -> None:
        """Refuse a text that can be read, but not as it was meant.

        In a problem's own texts the error waits for a solver, so that a saved solution still opens.
        """
        if self.objections is None:
            raise ProblemError(message)
        self.objections.append(message)

    def real_fields(self, name: str) -> tuple[str, ...]:
        """What a solver has in place of a field."""
        return part_names(name) if self.is_complex else (name,)

    def by_real_field(self, formulas: Mapping[str, sympy.Expr]) -> dict[str, sympy.Expr]:
        """A formula for each of those, from one for each field."""
        return {
            real_field: part
            for name, formula in formulas.items()
            for real_field, part in zip(self.real_fields(name), parts(formula), strict=False)
        }

    def is_declared(self, name: str) -> bool:
        return name in self.values or name in self.fields

    def is_function(self, name: str) -> bool:
        return not self.is_declared(name) and (name in FUNCTIONS or name in OPERATORS)

    def axis(self, name: str) -> int:
        if name not in self.box:
            raise ProblemError(
                f"{name!r} is not a coordinate: the domain has {', '.join(self.box) or 'none'}."
            )
        return self.names.index(name)

    def arguments(self, formula: sympy.Expr) -> tuple[str, ...]:
        """The coordinates of a function such as u0(x), which need not be all of them."""
        if isinstance(formula, PythonFunction | UnknownFunction) and not is_law(formula):
            return tuple(x.name for x in formula.args if str(x) in self.box)
        if opened(formula).has(Term) and not self.absent:
            return ()
        return tuple(self.names[l] for l in sorted(self.varying(formula)))

    def varying(self, formula: sympy.Basic) -> set[int]:
        """The axes along which a formula can vary."""
        found = {l for l, name in enumerate(self.names) if formula.has(coordinate(name))}
        for term in terms_of(formula):
            found |= {*range(len(self.box))} - {*dict(term.at), *self.absent.get(term.field, ())}
        for symbol in elsewhere_in(formula):
            limits = self.cuts if isinstance(symbol, Integrated) else []
            found |= self.varying(sympy.Tuple(symbol.integrand, *limits)) - set(symbol.axes)
            outer = self.varying(sympy.Tuple(*symbol.formulas))
            found |= outer - set(symbol.axes) if isinstance(symbol, Integrated) else outer
        return found

    def moved(self, formula: sympy.Expr, to: Mapping[int, sympy.Expr]) -> sympy.Expr:
        """`formula` where some coordinates have other values, which may depend on the point."""
        for place in to.values():
            self._require_known(place, "The place of a field")
        changes = {coordinate(self.names[l]): AsReal(place) for l, place in to.items()}
        for part in formula.atoms(Term, Elsewhere, PythonFunction, UnknownFunction):
            axes = tuple(sorted(to.keys() & self.varying(part)))
            there = Moved(part, self.names, axes, tuple(to[l] for l in axes))
            if not is_law(part):
                changes[part] = there if axes else part
        return checked(formula.xreplace(changes))

    def _require_known(self, place: sympy.Expr, what: str) -> None:
        inferred = [self.values[name] for name in self.inferred]
        if place.has(Term, Elsewhere, UnknownFunction, IMAGINARY, UnitVector, *inferred):
            raise ProblemError(
                f"{what} must be a real formula in the coordinates. One that depends on a field or "
                "on `infer`, such as a state-dependent delay, is not supported: try values with "
                "`vary`, or map a moving interval onto a fixed one. For a product, write '*'."
            )

    # Names

    def lookup(self, name: str, differentiated: bool = False) -> sympy.Expr:
        """A declared name, a constant, or an unknown with a subscript such as u_xx."""
        if name in self.values:
            return self.values[name]
        for unknown in sorted(self.fields, key=len, reverse=True):
            if name == unknown or (name.startswith(f"{unknown}_") and not name.endswith("_")):
                return self.subscripted(self.field_itself(unknown), name[len(unknown) + 1 :])
        if name == "i":
            return self.imaginary
        if name in CONSTANTS:
            return CONSTANTS[name]
        if name.startswith("∂"):
            raise ProblemError(
                "Write a derivative as in ∂u/∂x or ∂²u/∂x², by coordinates in `domain`."
            )
        stem, _, subscript = name.rpartition("_")
        is_derivative = stem and subscript and not re.sub("|".join(self.box), "", subscript)
        varies = stem in self.values.keys() - self.box and not self.is_constant(stem)
        if varies and (is_derivative or subscript == "n"):
            return self.subscripted(self.values[stem], subscript)
        if stem == "n" and subscript in (self.names[l] for l in self.space):
            return normal(self.axis(subscript))
        if explanation := unsupported.explanation(name):
            raise ProblemError(explanation)
        if is_derivative and not self.is_declared(stem):
            name, differentiated = stem, True
        if differentiated:
            raise ProblemError(
                f"Unknown name {name!r}. If it is a function to solve for, name it in `fields`, "
                f"which is now {list(self.fields)}; if not, in `parameters`."
            )
        declared = [*self.values, *self.fields]
        hint = suggestion(name, [*declared, "pi", *OPERATORS, *FUNCTIONS])
        if not hint.endswith("?"):  # nothing is near, and a list of every function would not help
            hint = f"The declared names are {', '.join(declared) or 'none'}."
        raise ProblemError(
            f"Unknown name {name!r}. {hint} "
            "A new name must be declared in `parameters`, `fields` or `domain`."
        )

    def is_constant(self, name: str) -> bool:
        """Then k_x is more likely a name that was never declared than a derivative."""
        value = self.values[name]
        return not value.free_symbols or value == coordinate(name)

    def field_itself(self, name: str) -> sympy.Expr:
        terms = [Term(part, self.names, (0,) * len(self.box)) for part in self.real_fields(name)]
        return joined(*terms) if self.is_complex else terms[0]

    # Calls

    def call(self, name: str, arguments: Sequence[sympy.Expr]) -> sympy.Expr:
        if name in ("diff", "integral"):  # they take any number of arguments
            return getattr(self, name)(*arguments)
        build, count = FUNCTIONS.get(name) or (getattr(self, name), 2 if name == "dot" else 1)
        if name == "delta" and len(arguments) > 1:
            raise ProblemError(unsupported.POINT_SOURCE)
        if len(arguments) != count:
            raise ProblemError(f"{name} takes {count} argument(s), not {len(arguments)}.")
        if name in ("floor", "mod") and any(map(terms_of, arguments)):
            raise ProblemError(
                f"{name} cannot be applied to a field, since it would jump at many unknown places. "
                "Write the cases that matter with where, as in where(u < 1, 0, 1)."
            )
        is_complex = any(argument.has(IMAGINARY) for argument in arguments)
        if name in OPERATORS or (name == "where" and is_complex):
            return checked(build(*arguments))
        if name == "abs" and arguments[0].has(UnitVector, IMAGINARY):
            return checked(self._length(arguments[0]))
        if is_complex:
            return checked(applied(name, build, arguments[0]))
        return checked(build(*map(AsReal, arguments)))

    def _length(self, F: sympy.Expr) -> sympy.Expr:
        """|F| = √(Σ |F_l|²), for a vector or a complex number."""
        entries = components(F, self.space, "abs") if F.has(UnitVector) else [F]
        return sympy.sqrt(sympy.Add(*map(squared_modulus, entries)))

    def real(self, z: sympy.Expr) -> sympy.Expr:
        return parts(z)[0]

    def imag(self, z: sympy.Expr) -> sympy.Expr:
        return parts(z)[1]

    def conj(self, z: sympy.Expr) -> sympy.Expr:
        return z.xreplace({IMAGINARY: -IMAGINARY})

    def integral(self, formula: sympy.Expr, *over: sympy.Expr) -> sympy.Expr:
        """integral(u) over space, or over the only coordinate; integral(u, x) over x alone."""
        if not all(x.is_Symbol for x in over):
            raise ProblemError(
                "integral takes a formula and coordinates, as in integral(u, x), and then spans "
                "the domain. For a part of it, write integral(where(x < 0.5, u, 0)), or give "
                "limits, as in integral(u(s), s, 0, 0.5)."
            )
        axes = tuple(sorted({self.axis(str(x)) for x in over} or self.space or [0]))
        formula = pointwise(scalar(formula), "This integrand")
        if formula.has(*map(normal, self.space)):
            raise ProblemError("An integrand has no normal. Write it by components, as in u_x.")
        formula *= self.coordinates.jacobian(self.names[l] for l in axes)
        return joined(*(Integrated(part, self.names, axes) for part in parts(formula)))

    def between(self, formula: sympy.Expr, s: sympy.Symbol, *limits: sympy.Expr) -> sympy.Expr:
        """integral(formula, s, low, high). It has no Jacobian: it is what is printed."""
        formula = pointwise(formula, "This integrand")
        for limit in limits:
            self._require_known(limit, "A limit of an integral")
        if s.name in self.box:  # as in integral(u, x, 0, x)
            axis, s = self.axis(s.name), coordinate(f"{s.name}'")
            formula = self.moved(formula, {axis: s})
        if formula.has(*map(normal, self.space)):
            raise ProblemError("An integrand has no normal. Write it by components, as in u_x.")
        return joined(*(Between(part, self.names, (), limits, s) for part in parts(formula)))

    # Vectors. geometry/coordinates.py has the formulas.

    def laplacian(self, formula: sympy.Expr) -> sympy.Expr:
        if self.coordinates.radius:
            return self.div(self.grad(formula))
        return sympy.Add(*(self.derivative(formula, l, 2) for l in self._space_for("laplacian")))

    def grad(self, formula: sympy.Expr) -> sympy.Expr:
        axes = self._space_for("grad")
        return sympy.Add(*(unit_vector(l) * self._per_length(scalar(formula), l) for l in axes))

    def div(self, vector: sympy.Expr) -> sympy.Expr:
        axes, terms = self._space_for("div"), []
        for l, F in zip(axes, components(vector, axes, "div"), strict=True):
            name = self.names[l]
            h, w = self.coordinates.scale(name), self.coordinates.weight(name)
            terms += [self._per_length(F, l), F * w.diff(coordinate(name)) / (w * h)]
        return sympy.Add(*terms)

    def dot(self, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
        return sympy.Add(*map(sympy.Mul, *(components(v, self.space, "dot") for v in (a, b))))

    def _per_length(self, formula: sympy.Expr, axis: int) -> sympy.Expr:
        return self.derivative(formula, axis) / self.coordinates.scale(self.names[axis])

    def _space_for(self, operator: str) -> list[int]:
        if not self.space:
            raise ProblemError(f"{operator} needs a coordinate other than the time, t.")
        names = [self.names[l] for l in self.space]
        curved = [name for name in names if name in RADII or (name in ANGLES and len(names) > 1)]
        if curved and not self.coordinates.kind:
            r = next((name for name in names if name in RADII), "r")
            self.refuse(
                f"{operator} is Cartesian, but {curved[0]!r} names a polar, cylindrical or "
                'spherical coordinate. Say which, as in coordinates="polar", where the Laplacian '
                f"is u_{r}{r} + u_{r}/{r} + u_thetatheta/{r}^2. If {curved[0]!r} is a straight "
                'axis, pass coordinates="cartesian".'
            )
        return self.space

    # Inner surfaces

    def delta(self, s: sympy.Expr, order: int = 0) -> sympy.Expr:
        """δ(s), or a derivative of it by s. It is the derivative of a step: see Flux."""
        axes = [l for l in (*self.space, *range(len(self.variables))) if l in self.varying(s)]
        x = coordinate(self.names[axes[0]]) if axes else None
        if x is None or terms_of(opened(s)) or s.has(IMAGINARY) or not s.diff(x).is_number:
            raise ProblemError(
                "The argument of delta is linear in a coordinate, as in delta(x - a). For a ring, "
                f'use coordinates="polar" and delta(r - a). {unsupported.POINT_SOURCE}'
            )
        (low, high), slope = self.box[x.name], s.diff(x)
        if (root := sympy.expand(x - s / slope)).is_number and not low <= root <= high:
            raise ProblemError(
                f"This delta lies at {x} = {float(root):g}, which is outside the domain, where {x} "
                f"runs from {low:g} to {high:g}. Check its sign and its units."
            )
        # A periodic step is a sawtooth, whose slope must be given back.
        ramp = sympy.sign(slope) / (high - low) if x.name in self.periodic else 0
        result = (self.derivative(sympy.Heaviside(s) - ramp * x, axes[0]) + ramp) / slope
        return self.derivative(result, axes[0], order) / slope**order if order else result

    def jump(self, formula: sympy.Expr) -> sympy.Expr:
        """The value beyond a surface, less that on this side."""
        if pointwise(formula, "This").has(Elsewhere) or any(t.at for t in terms_of(formula)):
            raise ProblemError("jump takes the fields as they are on its surface, as in jump(u).")
        return across(formula, self.names) - formula

    # Derivatives

    def diff(self, formula: sympy.Expr, *by: sympy.Expr) -> sympy.Expr:
        """diff(u, x), diff(u, x, 2), diff(u, x, y) and so on."""
        if not by or not by[0].is_Symbol:
            raise ProblemError("diff takes a formula, a coordinate and an order: diff(u, x, 2).")
        rest = list(by)
        while rest:
            axis = self.axis(str(rest.pop(0)))
            order = rest.pop(0) if rest and rest[0].is_number else sympy.S.One
            if not order.is_Integer and order > 0:
                raise ProblemError(unsupported.FRACTIONAL)
            if not (order.is_Integer and 0 <= order <= MAX_ORDER):
                raise ProblemError(f"The order must be a whole number from 0 to {MAX_ORDER}.")
            formula = self.derivative(formula, axis, int(order))
        return formula

    def subscripted(self, formula: sympy.Expr, subscript: str) -> sympy.Expr:
        """The xxt of u_xxt, or the n of the normal derivative u_n = Σ n_l·∂u/∂x_l."""
        if subscript == "n" and "n" not in self.box:
            return sympy.Add(*(normal(l) * self._per_length(formula, l) for l in self.space))
        longest_first = sorted(self.box, key=len, reverse=True)
        for name in re.findall("|".join([*longest_first, "[^_]"]), subscript):
            formula = self.derivative(formula, self.axis(name))
        return formula

    def derivative(self, formula: sympy.Expr, axis: int, order: int = 1) -> sympy.Expr:
        """By the chain rule. Across a jump it stays a Flux, so that no delta function is lost."""
        name = self.names[axis]
        if has_jump(formula):
            raise ProblemError("Differentiate inside the jump, as in jump(u_t).")
        if any(axis in dict(term.at) for term in terms_of(formula)):
            raise ProblemError(
                f"This differentiates by {name} after fixing it. Differentiate first, as in "
                f"diff(u, {name})({name}=0)."
            )
        if self.absent and axis not in self.varying(formula):
            return sympy.S.Zero if order else formula
        self.require_fixed_limits(formula, axis)
        formula = unfolded(formula)
        for _ in range(order):
            smooth = expanded(formula, self.names)
            refuse_size(sizes(smooth)[1])
            across_a_jump = self.crosses_a_jump(smooth, axis) or formula.has(Flux)
            if self.keeps_fluxes and terms_of(formula) and axis in self.space:
                across_a_jump |= not all(f == 0 or isinstance(f, Term) for f in parts(formula))
            slope = checked(expanded(Flux(smooth, axis), self.names))
            flat = [t for t in terms_of(slope) if axis in self.absent.get(t.field, ())]
            slope = slope.xreplace({term: sympy.S.Zero for term in flat if term.orders[axis]})
            if any(sum(term.orders) > MAX_ORDER for term in terms_of(slope)):
                raise ProblemError(f"The order of a derivative is at most {MAX_ORDER}.")
            formula = Flux(formula, axis) if across_a_jump else slope
        return formula

    def require_fixed_limits(self, formula: sympy.Expr, axis: int) -> None:
        """A derivative goes under an integral, which is right only if no limit or jump moves."""
        x = coordinate(self.names[axis])
        edges = [*self.cuts, *(f for integral in integrals_of(formula) for f in integral.formulas)]
        moves = any(edge.has(x) and len(edge.free_symbols) > 1 for edge in edges)
        if moves and any(axis not in integral.axes for integral in integrals_of(formula)):
            raise ProblemError(
                f"This differentiates an integral whose limits move with {x}. Write out Leibniz's "
                "rule, with the derivative inside the integral."
            )
        for integral in elsewhere_in(opened(formula)):
            if axis not in integral.axes and list(jumps(integral.integrand, x, self.scan)):
                self.refuse(
                    f"An integral is differentiated by {x} across a jump in its integrand, which "
                    "makes a delta function. Take the step out of the integral, or smooth it, as "
                    "in (1 + tanh(s/0.01))/2 for a step at s = 0."
                )

    def crosses_a_jump(self, formula: sympy.Expr, axis: int) -> bool:
        """Does `formula` jump along this axis? The jump's place must be known in advance."""
        levels = list(jumps(formula, coordinate(self.names[axis]), self.scan))
        for level in levels:
            if not level.free_symbols <= set(map(coordinate, self.box)):
                raise ProblemError(
                    "This differentiates across a jump whose place depends on an unknown. Only a "
                    "jump at a place given by the coordinates can be differentiated. Smooth this "
                    "one, as in (1 + tanh(s/0.01))/2 for a step at s = 0."
                )
        return bool(levels)
