"""An earlier result in `parameters` must have been solved wherever the new problem reads it."""

from collections.abc import Iterator

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import GRID_LIMIT, Array
from minipinn.notation.functions import PythonFunction
from minipinn.notation.terms import Integrated, coordinate, opened
from minipinn.problem.blocks.collocation import at_random, on_grid
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

POINTS = 20_000  # at which the region is checked


def require_cover(equations: Equations) -> None:
    for residual in equations.residuals:
        if not _has_result(residual.formula):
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


def _points(residual: Residual, equations: Equations) -> Array:
    """Points (n, d) at which a residual applies, with the edges of the box among them."""
    region = equations.region
    if region.d > GRID_LIMIT:
        place = at_random(region, POINTS, np.random.default_rng(0))
    else:
        count = round(POINTS ** (1 / region.d))
        place = on_grid(region, list(np.linspace(region.low, region.high, count).T))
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
    elif isinstance(formula, Integrated):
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
