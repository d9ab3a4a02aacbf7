"""Refuse the delta functions that the joins between patches cannot carry.

A join solves Σ c·n_l·[F] = 0, as joins.py explains. That is the whole of an equation's singular
part only if the delta lies inside the region, is not multiplied by another, has
a continuous coefficient c, and can be balanced by a jump in a field. Each of these is tested at
points on both sides of the surface, with random values for the unknowns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.functions import evaluate
from minipinn.notation.terms import Flux, Term, expanded, normal, terms_of
from minipinn.notation.unsupported import POINT_SOURCE
from minipinn.piecewise import joins
from minipinn.problem import switches
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

SAMPLES = 200  # points on a plane
LINES = {1: SAMPLES, 2: 60, 3: 16, 4: 8}  # an axis, of the grid that finds points on a curve
JUMP = 1e-7  # a smaller share of a formula's size is no jump

SMOOTH_IT = "write a narrow bump in its place, as in exp(-((x - 0.5)/0.01)^2)/(0.01*sqrt(pi))"
ON_EDGE = (
    "has a point load on the edge of the domain, or at the first instant, where it is unclear how "
    "much of it acts. Put it into the condition there, or move it inside."
)
NOT_PERIODIC = (
    "differentiates a step that is not periodic, which adds an opposite load where the ends meet. "
    "For one load in each period, write delta(x - a)."
)
DIFFERENTIATED = (
    "differentiates a step twice, as a dipole, a point moment or a point source does. That can be "
    f"solved on a plane, if it is typed as delta'(x - 0.5). Otherwise {SMOOTH_IT}."
)
MULTIPLIED = f"multiplies delta functions, or takes a function of one. {POINT_SOURCE}"
UNBALANCED = (
    "has a delta function that no derivative of a field balances, so a field would be infinite "
    f"there. Solve for its integral, or {SMOOTH_IT}."
)
AMBIGUOUS = (
    "multiplies a delta function by something that jumps at the same place, which has no one "
    f"meaning. Put that factor inside the derivative, as in diff(k*u_x, x), or {SMOOTH_IT}."
)


@dataclass
class Sides:
    """Pairs of points (2, m, d) astride one surface, and made-up values for the unknowns there."""

    region: Domain
    x: Array
    n: joins.Normal
    normals: Array  # (m, d)
    free: set[Term] = field(default_factory=set)  # the terms that may jump

    def values(self, formula: sympy.Expr, x: Array) -> Array:
        """`formula` at the points x (2, m, d), as (2, m)."""
        formula, shape = expanded(formula, self.region.names), x.shape[:2]
        known = {}
        for symbol in formula.free_symbols:
            draws = np.random.default_rng(list(symbol.name.encode())).uniform(0.3, 0.9, (2, 1))
            known[symbol] = draws if symbol in self.free else draws[0]
        known |= {normal(l): n for l, n in enumerate(self.normals.T)}
        known |= self.region.values(x.swapaxes(1, 2))
        return evaluate(formula, known, shape)

    def jump(self, formula: sympy.Expr, x: Array | None = None) -> Array:
        """[formula] as (m,), and exactly zero where it is within rounding."""
        near, far = self.values(formula, self.x if x is None else x)
        anywhere = np.random.default_rng(0).uniform(self.region.low, self.region.high, self.x.shape)
        size = np.nanmax(np.abs([near, far, *self.values(formula, anywhere)]), initial=0)
        return np.where(np.abs(far - near) > JUMP * size, far - near, 0.0)


def refuse_unsolvable_deltas(equations: Equations) -> None:
    region, forms = equations.region, joins.forms(equations)
    for contact in equations.contacts:
        _require_a_join(contact, equations)
    for x, n, normals in _surfaces(forms, region):
        within = ((region.low <= x) & (x <= region.high)).all(axis=2)  # (2, m)
        inside = within & np.array([region.contains(side) for side in x])
        edge, both = inside[0] != inside[1], inside.all(axis=0)
        faults = [
            *_on_edge(forms, equations, Sides(region, x[:, edge], n, normals[edge])),
            *_inside(forms, equations, Sides(region, x[:, both], n, normals[both])),
        ]
        for k, fault in faults:
            raise ProblemError(f"{equations.residuals[k].text!r} {fault}")


def _require_a_join(contact: Residual, equations: Equations) -> None:
    """A condition with jump(…) must lie inside the region, and replace some continuity."""
    region, rng = equations.region, np.random.default_rng(0)
    x = scattered(region, contact, SAMPLES, rng).x
    step = 100 * region.rounding * np.sign(region.gradient(contact.level, x))
    if not len(x) or not (region.contains(x - step) & region.contains(x + step)).any():
        raise ProblemError(
            f"{contact.text!r} needs the region on both sides of its surface. Check it against "
            "`domain` and `where`."
        )
    planes, curves = switches.surfaces([contact.level], region)
    normals = [{l: sympy.S.One} for l in dict(planes)]
    for n in normals + [{l: normal(l) for l in region.axes_of(curve)} for curve in curves]:
        if any(other is contact for other in joins.with_contacts(equations, n)[1]):
            raise ProblemError(
                f"{contact.text!r} has no continuity to replace. An equation of order q keeps a "
                "field and its first q - 1 derivatives continuous, and each of those may have one "
                "condition with its jump."
            )


def _surfaces(
    forms: list[sympy.Expr], region: Domain
) -> Iterator[tuple[Array, joins.Normal, Array]]:
    """Wherever a Flux may jump: points (2, m, d) on both sides, and the normal, also as (m, d)."""
    found = {flux for form in forms for flux in form.atoms(Flux)}
    if not found:
        return
    planes, curves = switches.surfaces(switches.levels(sympy.Tuple(*found), region), region)
    planes += [(l, region.high[l]) for l in np.flatnonzero(region.periodic).tolist()]
    anywhere = np.random.default_rng(0).uniform(region.low, region.high, (SAMPLES, region.d))
    astride = 10 * region.rounding * np.array([-1, 1])[:, None, None]
    for l, value in planes:
        normals = np.tile(np.eye(region.d)[l], (SAMPLES, 1))
        yield np.where(normals, value, anywhere) + astride * normals, {l: sympy.S.One}, normals
    for curve in curves:
        # A curve may end on the edge. A random grid has no line through that place.
        lines = np.sort(anywhere[: LINES[region.d]], axis=0)
        x = region.crossings(curve, list(lines.T))
        normals = region.gradient(curve, x)
        yield x + astride * np.sign(normals), {l: normal(l) for l in region.axes_of(curve)}, normals


def _on_edge(
    forms: list[sympy.Expr], equations: Equations, sides: Sides
) -> Iterator[tuple[int, str]]:
    """The equations that have a load on the edge of the region, where there is no join."""
    region, l = sides.region, min(sides.n)
    if not sides.x.size:
        return
    is_face = len(sides.n) == 1
    in_time = is_face and region.names[l] == "t" and not region.periodic[l]
    if in_time and sides.x[1, 0, l] > region.high[l]:
        return  # an impulse at the last instant changes nothing before it
    has_seam = (
        is_face and region.periodic[l] and l in dict(switches.inner(equations.edges[0], region))
    )
    wrapped = np.array([region.wrapped(side) for side in sides.x])
    for k, form in enumerate(forms):
        # Beside a flux such as k*u_x, a step is a material's, and it does jump at the seam.
        is_layered = any(terms_of(flux) for flux in form.atoms(Flux))
        for flux in form.atoms(Flux):
            load = sympy.Add(*(f for f in sympy.Add.make_args(flux.args[0]) if not terms_of(f)))
            if int(flux.args[1]) not in sides.n or (has_seam and is_layered):
                continue
            typed = sides.jump(load)
            joined = sides.jump(load, wrapped) if has_seam else 0.0
            if not np.allclose(typed, joined, atol=0):
                yield k, ON_EDGE if typed.any() else NOT_PERIODIC


def _inside(
    forms: list[sympy.Expr], equations: Equations, sides: Sides
) -> Iterator[tuple[int, str]]:
    """The equations that have a delta inside the region which their join would get wrong."""
    n, names = sides.n, sides.region.names
    across = [flux for form in forms for flux in form.atoms(Flux) if int(flux.args[1]) in n]
    if not sides.x.size or not any(sides.jump(flux.args[0]).any() for flux in across):
        return
    if joins.has_dipole(equations, n):
        yield from _at_a_dipole(forms, equations, sides)
        return
    pairs = [joins.fluxes(form, n, names) for form in forms]
    orders = joins.continuous_orders(equations, n)
    parts = [expanded(part, names) for each in pairs for pair in each for part in pair]
    terms = terms_of(sympy.Tuple(*parts))
    sides.free = {term for term in terms if sum(term.orders[l] for l in n) >= orders[term.field]}
    for each in pairs:  # an equation with one delta, of strength [u], says that u is continuous
        jumping = [F for _, F in each if sides.jump(F).any()]
        if len(jumping) == 1:
            sides.free.discard(jumping[0])

    for k, form in enumerate(forms):
        deltas = [(c, F) for c, F in pairs[k] if sides.jump(F).any()]
        loads = [c for c, F in deltas if not terms_of(F)]
        if any(not terms_of(F) and sides.jump(F).any() for F in joins.inner_fluxes(form, n)):
            yield k, DIFFERENTIATED
        if any(c.has(Flux) for c in loads):
            yield k, MULTIPLIED
        # (deltas, 2, m): the strength of each delta, with its coefficient from either side
        strengths = np.array([sides.values(c, sides.x) * sides.jump(F) for c, F in deltas])
        if len(loads) == len(deltas):
            if (np.abs(strengths.sum(axis=0)) > JUMP * np.abs(strengths).sum(axis=0)).any():
                yield k, UNBALANCED
            continue
        # Both sides must give one balance, up to a common factor: the vectors must be parallel.
        near, far = (strengths / np.linalg.norm(strengths, axis=0)).swapaxes(0, 1)
        if (np.abs((near * far).sum(axis=0)) < 1 - JUMP).any():
            yield k, AMBIGUOUS


def _at_a_dipole(
    forms: list[sympy.Expr], equations: Equations, sides: Sides
) -> Iterator[tuple[int, str]]:
    """The same where deltas are differentiated. Each time, one more derivative of a field jumps."""
    (l,), names = sides.n, sides.region.names
    for k, form in enumerate(forms):
        part = joins.singular_part(form, l, names)
        loads = [(m, c) for m, c, F in part if not terms_of(F) and sides.jump(F).any()]
        top = max((m for m, _ in loads), default=0)
        terms = terms_of(sympy.Tuple(*(expanded(f, names) for _, *pair in part for f in pair)))
        sides.free = {t for t in terms if t.orders[l] >= equations.order(t.field, l) - 1 - top}
        if any(c.has(Flux) for _, c in loads):
            yield k, MULTIPLIED
        if loads and not any(m == top and terms_of(F) for m, _, F in part):
            yield k, UNBALANCED
        if loads and any(sides.jump(c).any() and sides.jump(F).any() for _, c, F in part):
            yield k, AMBIGUOUS
