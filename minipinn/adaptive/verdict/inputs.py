"""What tables and earlier solutions in `parameters` add to the error of a result.

A problem may magnify an input's error, as an unstable equation does that of its initial value, or
may damp it. So each input in turn is moved by its own error, and the problem is fitted again on
its final patches. The change in the result is the error that this input causes.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.adaptive.constants import promised
from minipinn.adaptive.estimate.sample import SAMPLES
from minipinn.adaptive.fitting import LeastSquares
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.newton import Kept, Newton, Start
from minipinn.adaptive.verdict.faults import Fault
from minipinn.analysis.accuracy import field_sizes, rms
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import PythonFunction
from minipinn.notation.python import Source, from_python
from minipinn.notation.terms import integrals_of, opened
from minipinn.piecewise.marching import March
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.space import BoxSeries
from minipinn.piecewise.substructuring import TooLarge
from minipinn.problem.blocks.collocation import at_random
from minipinn.problem.equations import Equations
from minipinn.solution.field import Field
from minipinn.solution.status import Status

PER_RESIDUAL = 10.0  # a network that converged has no estimate; its error is this × its residual
PER_ROUNDING = 30.0  # a result is converged with an error of this many times a table's rounding
WAVES = 4  # a solution's error is taken to be a mean and this many ripples,
CYCLES = 2.0  # each with up to this many cycles along an axis


class Input(NamedTuple):
    """A table or an earlier result, and what it does to this one."""

    source: Source
    own: float  # its own relative error
    caused: float  # the relative error that it causes


def error(run: Adaptation) -> float:
    """The relative error that the inputs cause."""
    return max(run.equations.accuracy, float(np.linalg.norm([i.caused for i in _inputs(run)])))


def fault(run: Adaptation) -> Fault | None:
    """An input has failed, or causes more error than tol and the rounding of tables allow."""
    allowed = max(promised(run.policy.tol), PER_ROUNDING * run.equations.accuracy)
    for source, own, caused in sorted(_inputs(run), key=lambda each: -each.caused):
        origin = source.function._origin if source.kind == "result" else None
        if origin and not origin.converged:
            return Fault(
                Status.SENSITIVE,
                f"It rests on the earlier result {source.name!r}, whose status is "
                f"'{origin.status}'. Make that one converge; or, to take it as exact, wrap it in a "
                "Python function.",
            )
        if caused <= allowed:
            continue
        if source.kind == "table":
            cause = f"The table {source.name!r} fixes its function only to about {own:.0e}"
            remedy = "Add points or digits, or raise tol. For straight lines, pass degree=1."
        else:
            cause = f"The earlier result {source.name!r} has an error of about {own:.0e}"
            remedy = "Solve that one with a smaller tol, or raise tol here."
        return Fault(Status.SENSITIVE, f"{cause}, which becomes {caused:.0e} here. {remedy}")
    return None


def note(run: Adaptation, estimate: float) -> str:
    """For the message of a converged result."""
    if not _inputs(run) or estimate != error(run):
        return ""
    source = max(_inputs(run), key=lambda each: each.caused).source
    if source.kind == "table":
        return f" That comes from the rounding and the spacing of the table {source.name!r}."
    return f" That comes from the error of the earlier result {source.name!r}."


def _inputs(run: Adaptation) -> list[Input]:
    """Those that have an error. They are kept with the run, since each costs a fit."""
    if "inputs" not in vars(run):
        formulas = [opened(residual.formula) for residual in run.equations.residuals]
        sources = {c.source.name: c.source for f in formulas for c in f.atoms(PythonFunction)}
        inexact = [sources[name] for name in sorted(sources) if _is_inexact(sources[name])]
        vars(run)["inputs"] = [_examined(run, source) for source in inexact]
    return vars(run)["inputs"]


def _is_inexact(source: Source) -> bool:
    if source.kind == "table":
        return not source.function._degree
    return source.kind == "result" and source.function._origin is not None


def _examined(run: Adaptation, source: Source) -> Input:
    own, moved = _moved_table(source) if source.kind == "table" else _moved_result(source.function)
    # The windows of `eigen` hold a shifted problem, which says nothing of this one's sensitivity.
    can_refit = isinstance(run, LeastSquares) and run.complete and run.status != Status.INTERRUPTED
    if not (can_refit and 0 < own < np.inf and run.error < run.policy.usable):
        return Input(source, own, own)
    try:
        after = _refitted(run, _with_input(run.equations, source.name, moved))
        # With data, a fit stops short of its minimum, and a second one would move by itself.
        before = [(window.model, window.constants) for window in run.windows]
        before = _refitted(run, run.equations) if run.equations.data else before
    except (TooLarge, KeyboardInterrupt):
        return Input(source, own, own)
    changes = []
    for window, (model, c), (old, old_c) in zip(run.windows, after, before, strict=True):
        of_fields = window.sample.norms(model, minus=old) / field_sizes(window.magnitudes)
        of_constants = run.equations.plain(np.abs(c - old_c) / run.equations.sizes(old_c))
        changes.append(np.max([*of_fields, *of_constants.values()]))
    return Input(source, own, float(np.nan_to_num(run.overall(np.array(changes)), nan=np.inf)))


def _moved_table(source: Source) -> tuple[float, Callable[..., Any]]:
    """A table's relative error, and the table plus that error. One sign is the worst case."""
    table = source.function
    x = np.random.default_rng(0).uniform(source.box[0], source.box[1], (SAMPLES, len(source.x))).T
    own = rms(np.abs(table._error(*x))) / (rms(np.abs(table(*x))) or 1.0)
    return own, lambda *x: table(*x) + table._error(*x)


def _moved_result(field: Field) -> tuple[float, Field]:
    """A solution's relative error, and the same formula in fields that are off by that much.

    Only the size of their error is known. It is given a mean, and ripples for derivatives to feel.
    """
    origin, equations, rng = field._origin, field._problem.equations, np.random.default_rng(0)
    own = origin.estimate
    if origin.converged and own == np.inf:
        own = PER_RESIDUAL * origin.residual
    if own == np.inf:
        return own, field
    region, fields = equations.region, range(len(equations.fields))
    points = at_random(region, SAMPLES, rng)(equations.everywhere)
    identity = Operators.derivatives((0,) * region.d)
    peaks = [np.nanmax(np.abs(origin._model.apply(f, identity, points))) for f in fields]
    w = np.vstack([np.zeros(region.d), rng.uniform(0, CYCLES / 2, (WAVES, region.d))])
    a, b = rng.uniform(-1, 1, (2, len(fields), len(w))) / WAVES
    a[:, 0] = 1
    sizes = own * np.array(peaks)[:, None]
    model = _Shifted(**vars(origin._model), shift=BoxSeries(sizes * a, sizes * b, w, region.box))
    return own, replace(field, _model=model, _constants=field._constants * (1 + own))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Shifted(Patches):
    """The patches' fields plus a series."""

    shift: BoxSeries

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        return super().apply(field, operators, points) + self.shift.apply(field, operators, points)


def _with_input(equations: Equations, name: str, function: Callable[..., Any]) -> Equations:
    """The equations with another function for one parameter. It keeps the old one's scan."""

    def swapped(formula: sympy.Expr) -> sympy.Expr:
        changes = {i: i.of(swapped(i.integrand)) for i in integrals_of(formula)}
        for call in formula.atoms(PythonFunction):
            if call.source.name == name:
                source = replace(call.source, function=function)
                changes[call] = from_python(source, call.axes).func(*call.args)
        return formula.xreplace(changes)

    residuals = []
    for r in equations.residuals:
        form = None if r.divergence_form is None else swapped(r.divergence_form)
        residuals.append(replace(r, formula=swapped(r.formula), divergence_form=form))
    return replace(equations, residuals=tuple(residuals))


def _refitted(run: Adaptation, equations: Equations) -> list[tuple[Patches, Array]]:
    """For each window, the fields and constants that fit other equations on the same patches."""
    geometry = copy.copy(run.plan.geometry)
    geometry.equations, geometry._joins = equations, {}
    march, kept, fits = run.march and March(equations, run.march.time), Kept(), []
    for window in run.windows:
        if march:
            axis, direction = march.time
            equations = march.until(window.mesh.region.box[::direction][1, axis])
        mesh = Mesh(equations, geometry, list(window.mesh.by_cell), window.mesh)
        start = Start(window.model, window.constants, window.scaled_by, window.estimate.data_weight)
        allowed = run.situation.memory, np.inf
        theta = Newton(Nodes(mesh, False), start, run.policy, kept, allowed).fit().theta
        fits.append((mesh.model(theta), theta[mesh.space.constants]))
        if march:
            march.accept(fits[-1][0])
    return fits
