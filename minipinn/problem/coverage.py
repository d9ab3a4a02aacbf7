"""All that a problem reads must be there: an earlier result, and its own fields at other points."""

import contextlib
from collections.abc import Iterator

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import GRID_LIMIT, Array, Points
from minipinn.notation.functions import PythonFunction
from minipinn.notation.terms import Between, Elsewhere, Moved, coordinate, opened
from minipinn.problem.blocks.block import FormulaBlock, NamedProbe, inside
from minipinn.problem.blocks.collocation import at_random, on_grid
from minipinn.problem.blocks.elsewhere import rule_for, targets
from minipinn.problem.blocks.quadrature import Rule
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

POINTS = 20_000  # at which the region is checked
FEW = 150  # of them, where each has an integral of its own
RULES = (23, 32)  # Gauss points on a stretch, in two rules,
AGREED = 1e-9  # that must agree this closely
STRAY = 1e-9  # a probe may leave the box by this share of it, through rounding


def require_cover(equations: Equations) -> None:
    for residual in equations.residuals:
        if residual.kind == "join" or not _has_result(residual.formula):
            continue
        for call, x in _reads(residual.formula, _points(residual, equations), equations):
            source, old = call.source, call.source.function._problem.equations.region
            names = list(map(str, source.x))
            there = np.tile(old.somewhere, (len(x), 1))
            for name, argument in zip(names, call.args, strict=True):
                there[:, old.names.index(name)] = equations.region.evaluate(argument, x)
            if (covered := source.function._covers(there)).all():
                continue
            point = dict(zip(old.names, there[~covered][-1], strict=True))
            raise ProblemError(
                f"{residual.text!r} reads the earlier result {source.name!r} at "
                f"{', '.join(f'{name}={point[name]:.4g}' for name in names)}, but that "
                f"covers only {_extent(call)}. Solve the earlier problem on a domain that includes "
                "that place, or keep this one within it."
            )


def _has_result(formula: sympy.Basic) -> bool:
    return any(call.source.kind == "result" for call in opened(formula).atoms(PythonFunction))


def _points(residual: Residual, equations: Equations, n: int = POINTS) -> Array:
    """Points (n, d) at which a residual applies, with the edges of the box among them."""
    region = equations.region
    if residual.x is not None:
        return residual.x
    if region.d > GRID_LIMIT:
        place = at_random(region, n, np.random.default_rng(0))
    else:
        axes = list(np.linspace(region.low, region.high, max(round(n ** (1 / region.d)), 5)).T)
        for l, value in equations.switches[0][:FEW] if n == FEW else ():  # both sides of a switch
            beside = value + 10 * region.rounding[l] * np.array([-1, 1])
            axes[l] = np.union1d(axes[l], beside.clip(*region.box[:, l]))
        place = on_grid(region, axes)
    x = place(residual).x
    return x[residual.covers(region, x)]


def _reads(
    formula: sympy.Basic, x: Array, equations: Equations
) -> Iterator[tuple[PythonFunction, Array]]:
    """Each call of an earlier result, with those of the points x (n, d) at which it is needed."""
    region = equations.region
    if not len(x) or not _has_result(formula):
        return
    if isinstance(formula, PythonFunction):
        yield formula, x
    elif isinstance(formula, Elsewhere):
        yield from _reads(formula.integrand, _points(equations.everywhere, equations), equations)
    elif isinstance(formula, sympy.Piecewise):  # a branch is read only where it is taken
        for value, test in formula.args:
            yield from _reads(test, x, equations)
            if test.free_symbols <= set(map(coordinate, region.names)):
                taken = region.evaluate(test, x).astype(bool)
                yield from _reads(value, x[taken], equations)
                x = x[~taken]
            else:
                yield from _reads(value, x, equations)
    else:
        for part in formula.args:
            yield from _reads(part, x, equations)


def _extent(call: PythonFunction) -> str:
    """Where an earlier result has values, in words."""
    field = call.source.function
    region, reached = field._problem.equations.region, field._model.reached
    box = region.box if reached is None else np.clip(region.box, *reached)
    sides = zip(region.names, *box, strict=True)
    text = ", ".join(f"{name} from {low:g} to {high:g}" for name, low, high in sides)
    if region.cuts:
        text += f", where {' and '.join(region.cut_texts)}"
    return text if reached is None else f"{text}, since its run stopped short"


def require_readable(equations: Equations) -> None:
    """Refuse a probe that leaves the domain, and a kernel that the quadrature cannot integrate."""
    region = equations.region
    for residual in equations.residuals:
        if not (block := _sampled(residual, equations, RULES[0])):
            continue
        for symbol, x, y in _probes(block):
            slack = STRAY * region.lengths
            outside = ((y < region.low - slack) | (y > region.high + slack)).any(axis=1)
            outside |= ~region.near(y, range(region.d))
            if outside.any() and not symbol.is_anywhere:
                i = np.argmax(outside)
                in_time = (
                    "t" in region.names and y[i, (t := region.names.index("t"))] < region.low[t]
                )
                remedy = (
                    "A delay needs a history: give it as in where(t < 1, history, u(t - 1))."
                    if in_time
                    else "Widen the domain, or give the value there with where(…, value, u(…))."
                )
                raise ProblemError(
                    f"At {region.name(x[i])}, {residual.text!r} reads a value at "
                    f"{region.name(y[i])}, which is outside the domain. {remedy}"
                )
        finer = opened(residual.formula).has(Between) and _sampled(residual, equations, RULES[1])
        if finer and (place := _disagreement(block, finer)) is not None:
            raise ProblemError(
                f"The kernel in {residual.text!r} is singular, or too rough for the quadrature, at "
                f"{region.name(place)}. Substitute so that it is smooth: with s = t - q^2, "
                "integral(u(s)/sqrt(t - s), s, 0, t) is integral(2*u(t - q^2), q, 0, sqrt(t))."
            )


def looks_back(equations: Equations, t: int) -> bool:
    """Does no probe read a field further along axis t than its own point?"""
    blocks = (_sampled(residual, equations, RULES[0]) for residual in equations.residuals)
    slack = equations.region.rounding[t]
    probes = (probe for block in blocks if block for probe in _probes(block))
    return all((y[:, t] <= x[:, t] + slack).all() for s, x, y in probes if not s.is_anywhere)


def _sampled(residual: Residual, equations: Equations, count: int) -> FormulaBlock | None:
    """Its block at a few points, if it has a Moved or a Between."""
    if not opened(residual.formula).has(Moved, Between):
        return None
    edges, cells = equations.edges, [(equations.region.box, [count] * equations.region.d)]

    def make_rule(symbol: Elsewhere, region: Domain, x: Array) -> tuple[Rule, None]:
        return rule_for(symbol, region, edges, x, cells), None

    # A loaded problem lacks its Python functions. Any other error comes again from the solver.
    with contextlib.suppress(ProblemError), np.errstate(all="ignore"):
        if len(x := _points(residual, equations, FEW)):
            return FormulaBlock(residual, Points(x), equations, make_rule=make_rule)
    return None


def _made_up(block: FormulaBlock) -> dict:
    """Inputs in which each derivative of each field is one smooth function, between 0 and 1."""
    region, c = block.equations.region, block.equations.guesses

    def apply(probe: NamedProbe) -> Array:
        mean = ((probe.points.x - region.low) / region.lengths).mean(axis=1)
        return np.outer(np.linspace(0.6, 0.9, len(probe.outputs)), 0.9 - 0.2 * mean)

    return block.gather(apply, np.where(c, c, 1e-3))


def _probes(block: FormulaBlock) -> list[tuple[Moved, Array, Array]]:
    """Each Moved, with the points (n, d) at which it is needed, and those that it reads there.

    It is not needed where the residual has no slope by it, as in a branch that is not taken.
    """
    d = block.equations.region.d

    def walk(block: FormulaBlock, G: dict, needed: np.ndarray) -> Iterator[tuple]:
        for symbol, (inner, rule, *_) in block.integrals.items():
            used = needed & (G[symbol] != 0)
            if isinstance(symbol, Moved):
                x = block.points.x[used]
                yield symbol, x[:, :d], targets(symbol, block.domain, x)[:, :d]
            yield from walk(inner, inside(G, symbol), used @ rule.spread @ abs(rule.weights) > 0)

    with np.errstate(all="ignore"):
        G = block.linearised(_made_up(block), 1.0)
        return list(walk(block, G, np.ones(len(block.points), dtype=bool)))


def _disagreement(coarse: FormulaBlock, fine: FormulaBlock) -> Array | None:
    """The point (d,) at which two rules differ most for some integral, if they differ."""
    with np.errstate(all="ignore"):
        inputs = [_made_up(block) for block in (coarse, fine)]
        for symbol, inner in fine.integrals.items():
            a, b = coarse.bound(symbol)(inputs[0]), fine.bound(symbol)(inputs[1])
            sizes = np.abs(inner.total(np.abs(inner.block.value(inside(inputs[1], symbol)))))
            gaps = np.nan_to_num(np.abs(a - b) / np.nanmax(sizes, initial=1e-300))
            if opened(symbol).has(Between) and gaps.max() > AGREED:
                return fine.points.x[gaps.argmax()]
    return None
