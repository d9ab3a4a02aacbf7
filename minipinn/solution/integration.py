"""Integrals of a finished solution: patch by patch, with more points until two rules agree."""

import functools
import warnings
from collections.abc import Callable

import numpy as np
import sympy

from minipinn.fourier.patches import Patches
from minipinn.kernels import Array
from minipinn.notation.python import unsolved
from minipinn.notation.terms import Integrated, opened
from minipinn.problem import switches
from minipinn.problem.collocation import Model, Ruler
from minipinn.problem.equations import Equations
from minipinn.problem.quadrature import COUNTS, Rule, rule

GROWTH, ROUNDS = 1.6, 8  # of the points on each axis
AGREED, DOUBTFUL = 1e-11, 1e-6  # relative differences of two rules
VANISHING = 1e-15  # an absolute one, for an integral that is zero
MOST_POINTS = 1e6  # a rule with more is the last


def refined(
    values: Callable[[Ruler], Array], model: Model, equations: Equations, formula: sympy.Expr
) -> Array:
    """`values` of a formula that has integrals, for the quadrature that a ruler supplies."""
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

    def ruler(factor: float, integral: Integrated, through: Array) -> tuple[Rule, None]:
        counts = [int(factor * COUNTS.get(len(integral.axes), 0) / 2)] * region.d
        cells = [(box, counts) for box in boxes]
        found = rule(region, edges, integral.axes, through, cells, integral.integrand)
        sizes.append(len(found.x))
        return found, None

    now = values(functools.partial(ruler, 1))
    for k in range(1, ROUNDS):
        last, now = now, values(functools.partial(ruler, GROWTH**k))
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
