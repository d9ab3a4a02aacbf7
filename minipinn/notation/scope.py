"""What the words of the notation mean: names, derivatives, places and function calls.

parser.py reads the grammar and asks a Scope for the meaning. Errors raised here carry no
position; the parser adds it.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.notation.complex_parts import (
    IMAGINARY,
    applied,
    joined,
    part_names,
    parts,
    squared_modulus,
)
from minipinn.notation.functions import FUNCTIONS, AsReal, PythonFunction, real_value
from minipinn.notation.jumps import jumps, pointwise, unfolded
from minipinn.notation.terms import (
    Flux,
    Integrated,
    Term,
    UnknownFunction,
    coordinate,
    expanded,
    integrals_of,
    normal,
    opened,
    terms_of,
)
from minipinn.notation.vectors import UnitVector, components, scalar, unit_vector

MAX_ORDER = 16  # of a derivative
MAX_POWER = 100  # of anything but a plain number
MAX_NODES = 10_000  # in a formula, once its derivatives and parameters are written out
MAX_EXACT = 12  # parts in a constant; SymPy is slow on longer ones, so they become floats
OPERATORS = ("diff", "integral", "laplacian", "grad", "div", "real", "imag", "conj")  # methods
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
    varied: tuple[str, ...] = ()  # the last names of `box`: the parameters of a family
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

    def object(self, message: str) -> None:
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
        pairs = (
            zip(self.real_fields(name), parts(f), strict=False) for name, f in formulas.items()
        )
        return dict(itertools.chain(*pairs))

    def is_declared(self, name: str) -> bool:
        return name in self.values or name in self.fields

    def is_function(self, name: str) -> bool:
        return not self.is_declared(name) and (name in FUNCTIONS or name in OPERATORS)

    def lookup(self, name: str, differentiated: bool = False) -> sympy.Expr:
        """A declared name, pi, or a field with a subscript such as u_xx."""
        if name in self.values:
            return self.values[name]
        for unknown in sorted(self.fields, key=len, reverse=True):
            if name == unknown or (name.startswith(f"{unknown}_") and not name.endswith("_")):
                terms = [
                    Term(f, self.names, (0,) * len(self.box)) for f in self.real_fields(unknown)
                ]
                whole = joined(*terms) if self.is_complex else terms[0]
                return self.subscripted(whole, name[len(unknown) + 1 :])
        if name == "i":
            return self.imaginary
        if name in ("pi", "π"):
            return sympy.pi
        if name == "e":
            return sympy.E
        if name.startswith("∂"):
            raise ProblemError(
                "Write a derivative as in ∂u/∂x or ∂²u/∂x², by coordinates in `domain`."
            )
        stem, _, subscript = name.rpartition("_")
        by_coordinates = subscript and not re.sub("|".join(self.box), "", subscript)
        if by_coordinates and isinstance(self.values.get(stem), UnknownFunction):
            return self.subscripted(self.values[stem], subscript)
        if stem and by_coordinates and not self.is_declared(stem):
            name, differentiated = stem, True
        if differentiated:
            raise ProblemError(
                f"Unknown name {name!r}. If it is a function to solve for, name it in `fields`, "
                f"which is now {list(self.fields)}; if not, in `parameters`."
            )
        known = [*self.values, *self.fields, "pi", *OPERATORS, *FUNCTIONS]
        raise ProblemError(
            f"Unknown name {name!r}. {suggestion(name, known)} "
            "A new name must be declared in `parameters`, `fields` or `domain`."
        )

    def subscripted(self, formula: sympy.Expr, subscript: str) -> sympy.Expr:
        if subscript == "n" and "n" not in self.box:
            return sympy.Add(*(normal(l) * self.derivative(formula, l) for l in self.space))
        for name in re.findall(
            "|".join(sorted(self.box, key=len, reverse=True)) + "|[^_]", subscript
        ):
            formula = self.derivative(formula, self.axis(name))
        return formula

    def axis(self, name: str) -> int:
        if name not in self.box:
            raise ProblemError(
                f"{name!r} is not a coordinate: the domain has {', '.join(self.box) or 'none'}."
            )
        return self.names.index(name)

    def derivative(self, formula: sympy.Expr, axis: int, order: int = 1) -> sympy.Expr:
        name = self.names[axis]
        if any(axis in dict(term.at) for term in terms_of(formula)):
            raise ProblemError(
                f"This differentiates by {name} after fixing it. Differentiate first, as in "
                f"diff(u, {name})({name}=0)."
            )
        self.require_fixed_limits(formula, axis)
        formula = unfolded(formula)
        for _ in range(order):
            smooth = expanded(formula, self.names)
            _refuse_size(_sizes(smooth)[1])
            across_a_jump = self.crosses_a_jump(smooth, axis) or formula.has(Flux)
            slope = checked(expanded(Flux(smooth, axis), self.names))
            if any(sum(term.orders) > MAX_ORDER for term in terms_of(slope)):
                raise ProblemError(f"The order of a derivative is at most {MAX_ORDER}.")
            formula = Flux(formula, axis) if across_a_jump else slope
        return formula

    def require_fixed_limits(self, formula: sympy.Expr, axis: int) -> None:
        """A derivative goes under an integral, which is right only if no limit or jump moves."""
        x = coordinate(self.names[axis])
        moves = any(cut.has(x) and len(cut.free_symbols) > 1 for cut in self.cuts)
        if moves and any(axis not in integral.axes for integral in integrals_of(formula)):
            raise ProblemError(
                f"This differentiates an integral whose limits move with {x}. Write out Leibniz's "
                "rule, with the derivative inside the integral."
            )
        for integral in integrals_of(opened(formula)):
            if axis not in integral.axes and list(jumps(integral.integrand, x, self.scan)):
                self.object(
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

    def call(self, name: str, arguments: Sequence[sympy.Expr]) -> sympy.Expr:
        if name in ("diff", "integral"):
            return getattr(self, name)(*arguments)
        build, count = FUNCTIONS[name] if name in FUNCTIONS else (getattr(self, name), 1)
        if len(arguments) != count:
            raise ProblemError(f"{name} takes {count} argument(s), not {len(arguments)}.")
        if name in ("floor", "mod") and any(map(terms_of, arguments)):
            raise ProblemError(
                f"{name} cannot be applied to a field, since it would jump at many unknown places. "
                "Write the cases that matter with where, as in where(u < 1, 0, 1)."
            )
        if name == "abs" and arguments[0].has(UnitVector):
            return checked(self.length(arguments[0]))
        if name in FUNCTIONS and name != "where" and any(a.has(IMAGINARY) for a in arguments):
            if name == "abs":
                return checked(sympy.sqrt(squared_modulus(arguments[0])))
            return checked(applied(name, build, arguments[0]))
        if name == "where" and any(a.has(IMAGINARY) for a in arguments):
            return checked(build(*arguments))
        return checked(build(*(map(AsReal, arguments) if name in FUNCTIONS else arguments)))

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
                "integral takes a formula and coordinates, as in integral(u, x), and spans the "
                "domain. For a part of it, write integral(where(x < 0.5, u, 0))."
            )
        axes = tuple(sorted({self.axis(str(x)) for x in over} or self.space or [0]))
        formula = pointwise(scalar(formula), "This integrand")
        if formula.has(*map(normal, self.space)):
            raise ProblemError("An integrand has no normal. Write it by components, as in u_x.")
        return joined(*(Integrated(part, self.names, axes) for part in parts(formula)))

    def laplacian(self, formula: sympy.Expr) -> sympy.Expr:
        return sympy.Add(*(self.derivative(formula, l, 2) for l in self._space_for("laplacian")))

    def grad(self, formula: sympy.Expr) -> sympy.Expr:
        """∇F = Σ e_l ∂F/∂x_l"""
        axes = self._space_for("grad")
        return sympy.Add(*(unit_vector(l) * self.derivative(scalar(formula), l) for l in axes))

    def div(self, vector: sympy.Expr) -> sympy.Expr:
        """∇·F = Σ ∂F_l/∂x_l"""
        axes = self._space_for("div")
        return sympy.Add(*map(self.derivative, components(vector, axes, "div"), axes))

    def length(self, vector: sympy.Expr) -> sympy.Expr:
        """|F| = √(Σ F_l²)"""
        return sympy.sqrt(sympy.Add(*map(squared_modulus, components(vector, self.space, "abs"))))

    def _space_for(self, operator: str) -> list[int]:
        if not self.space:
            raise ProblemError(f"{operator} needs a coordinate other than the time, t.")
        names = [self.names[l] for l in self.space]
        curved = [name for name in names if name in RADII or (name in ANGLES and len(names) > 1)]
        if curved:
            r = next((name for name in names if name in RADII), "r")
            self.object(
                f"{operator} is Cartesian, but {curved[0]!r} names a polar, cylindrical or "
                f"spherical coordinate. Write the operator out. The Laplacian is u_{r}{r} + "
                f"u_{r}/{r} + u_thetatheta/{r}^2 in polar coordinates, with + u_zz in a cylinder, "
                f"and u_{r}{r} + 2*u_{r}/{r} in a sphere with no angles. If {curved[0]!r} is a "
                "straight axis, rename it."
            )
        return self.space

    def diff(self, formula: sympy.Expr, *by: sympy.Expr) -> sympy.Expr:
        """diff(u, x), diff(u, x, 2), diff(u, x, y) and so on."""
        if not by or not by[0].is_Symbol:
            raise ProblemError("diff takes a formula, a coordinate and an order: diff(u, x, 2).")
        rest = list(by)
        while rest:
            axis = self.axis(str(rest.pop(0)))
            order = rest.pop(0) if rest and rest[0].is_number else sympy.S.One
            if not (order.is_Integer and 0 <= order <= MAX_ORDER):
                raise ProblemError(f"The order must be a whole number from 0 to {MAX_ORDER}.")
            formula = self.derivative(formula, axis, int(order))
        return formula

    def place(
        self, formula: sympy.Expr, arguments: Sequence[tuple[str | None, sympy.Expr]]
    ) -> sympy.Expr:
        """formula(x=0) or formula(t, 0): the formula with some coordinates fixed."""
        positional = [value for name, value in arguments if name is None]
        orders = (self.names, self.variables, self.arguments(formula))
        if order := next((names for names in orders if len(names) == len(positional)), None):
            named = [*zip(order, positional, strict=True), *(a for a in arguments if a[0])]
        elif len(positional) < len(arguments) and all(value.is_Symbol for value in positional):
            named = [(name or str(value), value) for name, value in arguments]
        else:
            raise ProblemError(
                f"Give every coordinate, in the order ({', '.join(self.box)}), or name those to "
                "fix, as in u(x=0). For a product, write '*' before the bracket."
            )
        if len({name for name, _ in named}) < len(named):
            raise ProblemError("A coordinate is given twice.")
        fixed = {
            self.axis(str(name)): value for name, value in named if value != coordinate(str(name))
        }
        is_text = not opened(formula).has(Term, Integrated, PythonFunction, UnknownFunction, Flux)
        if is_text and all(
            v.free_symbols and not opened(v).has(Term, IMAGINARY) for v in fixed.values()
        ):
            changes = {coordinate(self.names[l]): AsReal(v) for l, v in fixed.items()}
            return checked(formula.xreplace(changes))  # as in u0(x - c*t)
        return self.fix(formula, fixed)

    def arguments(self, formula: sympy.Expr) -> tuple[str, ...]:
        """The coordinates of a function such as u0(x), which need not be all of them."""
        if isinstance(formula, PythonFunction | UnknownFunction):
            return tuple(x.name for x in formula.args if str(x) in self.box)
        own = (name for name in self.box if formula.has(coordinate(name)))
        return () if terms_of(formula) else tuple(own)

    def fix(self, formula: sympy.Expr, fixed: dict[int, sympy.Expr]) -> sympy.Expr:
        """`formula` on a face, line or point of the box."""
        pointwise(formula, "This")
        at = {l: self._inside(l, value) for l, value in fixed.items()}
        changes = {coordinate(self.names[l]): value for l, value in fixed.items()}
        for term in terms_of(formula):
            changes[term] = term.placed(tuple(sorted((at | dict(term.at)).items())))
        for integral in integrals_of(formula):
            free = {l: value for l, value in fixed.items() if l not in integral.axes}
            changes[integral] = integral.of(self.fix(integral.integrand, free))
        ends = {l: self.box[self.names[l]] for l in at if l in self.space}
        faces = {l: 2 * ends[l].index(at[l]) - 1 for l in ends if at[l] in ends[l]}
        if len(faces) == 1:
            changes |= {normal(l): sympy.Integer(faces.get(l, 0)) for l in self.space}
        return checked(formula.xreplace(changes))

    def _inside(self, axis: int, value: sympy.Expr) -> float:
        name = self.names[axis]
        if not value.is_number:
            raise ProblemError(
                f"Here {name} must be a number, or {name} itself. Arguments follow the order of "
                f"`domain`, ({', '.join(self.box)}); or name them, as in u({name}=0)."
            )
        number, (low, high) = float(value), self.box[name]
        for end in (low, high):
            if abs(number - end) <= 1e-12 * (high - low):
                return end
        if not low < number < high:
            raise ProblemError(
                f"{name} = {number} is outside the domain, where {name} runs from {low} to {high}."
            )
        return number


def number(value: float) -> sympy.Expr:
    """Whole numbers stay exact, so that u^2 is a polynomial and sin(2*pi) is zero."""
    if not math.isfinite(value):
        raise ProblemError("This number is not finite in double precision.")
    return (
        sympy.Integer(int(value))
        if value == int(value) and abs(value) < 2**53
        else sympy.Float(value)
    )


def power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """base^exponent. SymPy would work out 10^10^10 in full, so large powers go through floats."""
    if exponent.has(IMAGINARY) or (base.has(IMAGINARY) and not exponent.is_Integer):
        log = applied("log", sympy.log, base) if base.has(IMAGINARY) else sympy.log(AsReal(base))
        return checked(applied("exp", sympy.exp, exponent * log))
    if exponent.is_number and abs(float(exponent)) > MAX_POWER:
        if not base.is_number:
            raise ProblemError(f"This power is too large: the limit is {MAX_POWER}.")
        base, exponent = sympy.Float(float(base)), sympy.Float(float(exponent))
    return checked(base**exponent)


def ordered(formula: sympy.Expr) -> sympy.Expr:
    """`formula`, if it can be compared."""
    real, imaginary = parts(formula)
    if imaginary != 0:
        raise ProblemError(
            "Complex values have no order. Compare abs(…), real(…) or imag(…), as in abs(u) < 1."
        )
    return real


def checked(formula: sympy.Expr) -> sympy.Expr:
    """`formula`, if it is of a workable size and its constants are finite real numbers."""
    nodes = list(itertools.islice(sympy.preorder_traversal(formula), MAX_NODES + 1))
    _refuse_size(len(nodes))
    long_fractions = {}
    for node in set(nodes):
        if not isinstance(node, sympy.Expr):
            continue
        if node.is_number and not math.isfinite(real_value(node)):
            raise ProblemError(
                "This is not a finite real number: look for a division by zero, too large a "
                "power, or the root or logarithm of a negative number."
            )
        if node.is_Pow and node.exp.is_number and abs(real_value(node.exp)) > MAX_POWER:
            raise ProblemError(f"This power is too large: the limit is {MAX_POWER}.")
        if node.is_Rational and max(abs(node.p), node.q) > 2**53:
            long_fractions[node] = sympy.Float(float(node))
    if formula.is_number and len(nodes) > MAX_EXACT:
        return sympy.Float(float(formula))
    return formula.xreplace(long_fractions)


def _sizes(formula: sympy.Basic) -> tuple[int, int]:
    """The parts in a formula, and about how many the product and chain rules would write out."""
    inner = [_sizes(argument) for argument in formula.args]
    size, slopes = 1 + sum(n for n, _ in inner), [n for _, n in inner if n]
    if not slopes:
        return size, int(formula.is_Symbol)
    return size, sum(slopes) + (0 if formula.is_Add else size * len(slopes))


def _refuse_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise ProblemError(f"Written out, this formula has over {MAX_NODES} parts. Simplify it.")
