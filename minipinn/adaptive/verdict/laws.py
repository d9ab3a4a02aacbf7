"""A function of a field can be checked only after the fit, on the values that the field took."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy

from minipinn.adaptive.estimate.sample import SAMPLES
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.verdict.faults import SMALL, Fault
from minipinn.kernels import Array
from minipinn.notation.scan import scan
from minipinn.notation.terms import is_law, opened
from minipinn.problem.blocks.block import FormulaBlock, inside
from minipinn.problem.blocks.collocation import at_random
from minipinn.problem.tables.data import ROUNDED
from minipinn.solution.status import Status


def misused(run: Adaptation) -> Fault | None:
    """Is one read beyond its range, or differentiated across a jump?"""
    equations, place = (
        run.equations,
        at_random(run.equations.region, SAMPLES, np.random.default_rng(0)),
    )
    for residual in equations.residuals if run.complete and run.residual < SMALL else ():
        if residual.kind in ("join", "data") or not _laws(opened(residual.formula)):
            continue
        block = FormulaBlock(residual, place(residual), equations)
        for call, x in _calls(block, block.inputs(run.model(), run.windows[-1].constants)):
            if source := getattr(call, "source", None):
                name, box, remedy = source.name, source.box, "Extend the table."
            else:
                name, x = call.args[0].name, x[2:]
                box, remedy = equations.expansions[name].box, "Measure the field at its extremes."
            reach, slack = np.array([x.min(axis=1), x.max(axis=1)]), ROUNDED * np.ptp(box, axis=0)
            for l in np.flatnonzero((reach[0] < box[0] - slack) | (reach[1] > box[1] + slack)):
                return Fault(
                    Status.UNDETERMINED,
                    f"{name} is known from {box[0, l]:.4g} to {box[1, l]:.4g}, but is needed from "
                    f"{reach[0, l]:.4g} to {reach[1, l]:.4g}. {remedy}",
                )
            for l in set(call.axes) if source and source.kind == "function" else ():
                for _, value in _jumps(source, x, l):
                    return Fault(
                        Status.UNDETERMINED,
                        f"The Python function {name!r} jumps at {value:.4g}, and its derivative "
                        "misses the delta there. Smooth it, as in (1 + tanh(s/0.01))/2.",
                    )
    return None


def _laws(formula: sympy.Basic) -> list[Any]:
    return sorted(filter(is_law, formula.atoms(sympy.Function)), key=str)


def _calls(block: FormulaBlock, inputs: dict[Any, Any]) -> Iterator[tuple[Any, Array]]:
    """Each such function in a block, with its arguments (k, n)."""
    for call in _laws(block.residual.formula) if len(block.points) else ():
        values = [block.bound(argument)(inputs) for argument in call.args]
        yield call, np.array([np.broadcast_to(v, len(block.points)) for v in values])
    for symbol, inner in block.integrals.items():
        yield from _calls(inner.block, inside(inputs, symbol))


def _jumps(source: Any, x: Array, l: int) -> list[tuple[int, float]]:
    """Along argument l, with the others as at one of the points."""

    def sample(points: Array) -> Array:
        return source(*x[:l, 0], points[:, 0], *x[l + 1 :, 0])

    box = np.array([[x[l].min()], [x[l].max()]])
    return scan(source.name, sample, box, 0.0).jumps if np.ptp(box) > 0 else []
