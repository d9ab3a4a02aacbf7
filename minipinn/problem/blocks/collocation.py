"""Collocation: ask each residual to vanish at a finite set of points."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array, Points
from minipinn.notation.functions import Values, bind
from minipinn.problem.blocks.block import FormulaBlock
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import UNIFORM, Residual

Placer = Callable[[Residual], Points]


def collocate(equations: Equations, place: Placer, merge: bool = False) -> list[FormulaBlock]:
    """A block for each residual, at the points that `place` gives it."""
    blocks = []
    for residual in equations.residuals:
        points = place(residual) if residual.x is None else Points(residual.x)
        if residual.part is not None or residual.unless:
            points = points.select(residual.covers(equations.region, points.x))
        for l, pole in equations.region.poles if residual.x is None else ():
            if l not in dict(residual.at):  # coefficients such as 1/r have no value there
                points = points.select(np.abs(points.x[:, l] - pole) > equations.region.rounding[l])
        if len(points):
            blocks.append(FormulaBlock(residual, points, equations, merge))
    require_usable(equations, blocks)
    return blocks


def require_usable(equations: Equations, blocks: Sequence[FormulaBlock]) -> None:
    """Refuse a residual that has no points, or whose sources have no value at them.

    Every solver passes here, and opening a saved solution does not. So this is also where a text
    is refused that can be read, but not as it was meant.
    """
    if equations.objections:
        raise ProblemError(equations.objections[0])
    for block in blocks:
        _refuse_undefined_data(block.residual, block.known, block.points, equations.region)
    held = {block.residual.text for block in blocks}
    for residual in equations.residuals:
        if residual.text in held or residual.kind in (UNIFORM, "join"):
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
        lines = list(axes)
        if residual.level is not None:  # a surface may lie beyond the outermost point
            lines = [
                np.union1d(axis, (domain.low[l], domain.high[l])) for l, axis in enumerate(axes)
            ]
        lines = [np.array([at[l]]) if l in at else axis for l, axis in enumerate(lines)]
        if residual.level is None:
            return domain.grid(lines)
        x = domain.crossings(residual.level, lines)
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
