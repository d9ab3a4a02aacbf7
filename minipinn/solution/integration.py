"""Integrals of a finished solution: patch by patch, with more points until two rules agree."""

import functools
import warnings
from collections.abc import Callable

import numpy as np
import sympy

from minipinn.analysis import skipped
from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.python import unsolved
from minipinn.notation.terms import Elsewhere, Integrated, Moved, opened
from minipinn.piecewise.patches import Patches
from minipinn.problem import switches
from minipinn.problem.blocks.block import Model, RuleMaker
from minipinn.problem.blocks.elsewhere import only, rule_for, targets
from minipinn.problem.blocks.quadrature import COUNTS, Rule
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations

GROWTH, ROUNDS = 1.6, 8  # of the points on each axis
AGREED, DOUBTFUL = 1e-11, 1e-6  # relative differences of two rules
VANISHING = 1e-15  # an absolute one, for an integral that is zero
MOST_POINTS = 1e6  # a rule with more is the last
ZOOMS, MOST_BREAKS = 8, 100  # rounds that close in on a narrow function of a field; their planes


def refined(
    values: Callable[[RuleMaker], Array],
    model: Model,
    equations: Equations,
    formula: sympy.Expr,
    constants: Array | None = None,
) -> Array:
    """`values` of a formula that has integrals, for the quadrature that a make_rule supplies."""
    region, sizes, boxes = equations.region, [0], equations.region.box[None]
    if isinstance(model, Patches):
        boxes = np.unique(np.clip(model.boxes, *region.box), axis=0)
    if isinstance(model, Patches) and model.reached is not None:  # so that the result is NaN
        boxes = region.box[None]
    planes, curves = switches.surfaces(switches.levels(opened(formula), region), region)
    curves += [*equations.edges[1], *getattr(model, "curves", ())]
    edges = [*planes, *equations.edges[0]], list(dict.fromkeys(curves))

    if doubt := unsolved([opened(formula)]):
        warnings.warn(doubt, stacklevel=4)

    def make_rule(
        factor: float, integral: Elsewhere, within: Domain, x: Array
    ) -> tuple[Rule, None]:
        counts = [int(factor * COUNTS.get(len(integral.axes) or 1, 0) / 2)] * region.d
        cells = [(box, counts) for box in boxes]
        if not isinstance(integral, Integrated) or integral.on or within.d > region.d:
            sizes.append(len((found := rule_for(integral, within, edges, x, cells)).x))
            if isinstance(integral, Moved) and not integral.is_anywhere:  # NaN, beyond the domain
                is_in = region.near(targets(integral, within, x)[:, : region.d], range(region.d))
                found = only(found, np.where(is_in, 1.0, np.nan))
            return found, None
        for _ in range(ZOOMS):
            found = rule_for(integral, region, edges, x, cells)
            gaps = list(skipped.gaps(integral, found.x, model, constants, equations))
            if not gaps:
                sizes.append(len(found.x))
                return found, None
            breaks = {(l, float(end)) for l, pairs in gaps for end in pairs[..., l].flat}
            if len(breaks) > MOST_BREAKS or len(found.x) > MOST_POINTS:
                break
            edges[0].extend(breaks)  # the next rule has all its points of a stretch in each gap
        raise ProblemError(
            f"An integrand has a feature near {region.name(gaps[0][1][0, 0])} that is too narrow "
            "to integrate, since its place depends on the solution. Widen it."
        )

    now = values(functools.partial(make_rule, 1))
    for k in range(1, ROUNDS):
        last, now = now, values(functools.partial(make_rule, GROWTH**k))
        change, size = (np.nanmax(np.abs(a), initial=0) for a in (now - last, now))
        if change <= AGREED * size or max(sizes) > MOST_POINTS or change < VANISHING:
            break
    if change > max(DOUBTFUL * size, AGREED):
        warnings.warn(
            f"This integral is known only to about {change:.0e}, since its integrand is rough "
            "or singular.",
            stacklevel=4,
        )
    return now
