"""What tables and earlier solutions in `parameters` add to the error of a result.

A problem may magnify an input's error, as an unstable equation does that of its initial value, or
may damp it. So each input in turn is moved by its own error, and the problem is fitted again on
its final patches. The change in the result is the error that this input causes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.adaptive.constants import promised
from minipinn.adaptive.estimate.sample import SAMPLES
from minipinn.adaptive.fitting import LeastSquares
from minipinn.adaptive.loop import Adaptation
from minipinn.adaptive.verdict.enriched import refitted
from minipinn.adaptive.verdict.faults import Fault
from minipinn.analysis.accuracy import field_sizes, rms
from minipinn.core.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import PythonFunction
from minipinn.notation.python import Source, from_python
from minipinn.notation.terms import elsewhere_in, opened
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
    error: float  # its relative error
    caused: float  # the relative error that it causes


class Inputs:
    """The inputs of a run that have an error, the most harmful first. Each costs a fit."""

    def __init__(self, run: Adaptation) -> None:
        found = [_examined(run, source) for source in inexact_sources(run.equations)]
        self.inputs = sorted(found, key=lambda each: -each.caused)
        rounding = run.equations.accuracy
        self.error = max(rounding, float(np.linalg.norm([each.caused for each in found])))
        self.allowed = max(promised(run.policy.tol), PER_ROUNDING * rounding)

    def fault(self) -> Fault | None:
        """An input has failed, or causes more error than tol and the rounding of tables allow."""
        for source, error, caused in self.inputs:
            if source.kind == "result" and not (origin := source.function._origin).converged:
                return Fault(
                    Status.SENSITIVE,
                    f"It rests on the earlier result {source.name!r}, whose status is "
                    f"'{origin.status}'. Make that one converge; or, to take it as exact, wrap it "
                    "in a Python function.",
                )
            if caused <= self.allowed:
                continue
            if source.kind == "table":
                cause = f"The table {source.name!r} fixes its function only to about {error:.0e}"
                remedy = "Add points or digits, or raise tol. For straight lines, pass degree=1."
            else:
                cause = f"The earlier result {source.name!r} has an error of about {error:.0e}"
                remedy = "Solve that one with a smaller tol, or raise tol here."
            return Fault(Status.SENSITIVE, f"{cause}, which becomes {caused:.0e} here. {remedy}")
        return None

    def note(self, estimate: float) -> str:
        """For the message of a converged result."""
        if not self.inputs or estimate != self.error:
            return ""
        source = self.inputs[0].source
        if source.kind == "table":
            return f" That comes from the rounding and the spacing of the table {source.name!r}."
        return f" That comes from the error of the earlier result {source.name!r}."


def noise(equations: Equations) -> float:
    """The relative rounding error in the values of the earlier results. No fit can get below it.

    A loose fit may have huge coefficients that cancel, and then its values are noisy.
    """
    worst, rng = 0.0, np.random.default_rng(0)
    for source in (s for s in inexact_sources(equations) if s.kind == "result"):
        origin = source.function._origin
        if origin.estimate == np.inf:
            continue
        earlier = origin.problem.equations
        points = at_random(earlier.region, SAMPLES, rng)(earlier.everywhere)
        identity = Operators.derivatives((0,) * earlier.region.d)
        for k in range(len(earlier.fields)):
            size = rms(np.nan_to_num(origin._model.apply(k, identity, points))) or np.inf
            patches = (each for each in origin._model.pieces if isinstance(each, Series))
            largest = max((np.linalg.norm([each.a[k], each.b[k]]) for each in patches), default=0)
            worst = max(worst, min(np.finfo(float).eps * largest / size, origin.estimate))
    return float(worst)


def all_moved(equations: Equations) -> Equations | None:
    """The equations with every input moved by its own error; None if an input has failed."""
    for source in inexact_sources(equations):
        if source.kind == "result" and not source.function._origin.converged:
            return None
        _, moved = _moved_table(source) if source.kind == "table" else _moved_result(source)
        equations = _with_input(equations, source.name, moved)
    return equations


def inexact_sources(equations: Equations) -> list[Source]:
    formulas = [opened(residual.formula) for residual in equations.residuals]
    sources = {c.source.name: c.source for f in formulas for c in f.atoms(PythonFunction)}
    return [sources[name] for name in sorted(sources) if _is_inexact(sources[name])]


def _is_inexact(source: Source) -> bool:
    if source.kind == "table":
        return not source.function._degree
    return source.kind == "result" and source.function._origin is not None


def _examined(run: Adaptation, source: Source) -> Input:
    error, moved = _moved_table(source) if source.kind == "table" else _moved_result(source)
    # The windows of `eigen` hold a shifted problem, which says nothing of this one's sensitivity.
    can_refit = isinstance(run, LeastSquares) and run.complete and run.status != Status.INTERRUPTED
    if not (can_refit and 0 < error < np.inf and run.error < run.policy.usable):
        return Input(source, error, error)
    geometry = run.plan.geometry.of(_with_input(run.equations, source.name, moved))
    try:
        fits = list(refitted(run, geometry))
    except (TooLarge, KeyboardInterrupt):
        return Input(source, error, error)
    changes = []
    for window, (model, c, _) in zip(run.windows, fits, strict=True):
        of_fields = window.sample.norms(model, minus=window.model) / field_sizes(window.magnitudes)
        of_constants = np.abs(c - window.constants) / run.equations.sizes(window.constants)
        changes.append(np.max([*of_fields, *run.equations.plain(of_constants).values()]))
    return Input(source, error, float(np.nan_to_num(run.overall(np.array(changes)), nan=np.inf)))


def _moved_table(source: Source) -> tuple[float, Callable[..., Any]]:
    """A table's relative error, and the table plus that error. One sign is the worst case."""
    table = source.function
    x = np.random.default_rng(0).uniform(source.box[0], source.box[1], (SAMPLES, len(source.x))).T
    error = rms(np.abs(table._error(*x))) / (rms(np.abs(table(*x))) or 1.0)
    return error, lambda *x: table(*x) + table._error(*x)


def _moved_result(source: Source) -> tuple[float, Field]:
    """A solution's relative error, and the same formula in fields that are off by that much.

    Only the size of their error is known. It is given a mean, and ripples for derivatives to feel.
    """
    field: Field = source.function
    origin, equations, rng = field._origin, field._problem.equations, np.random.default_rng(0)
    error = origin.estimate
    if origin.converged and error == np.inf:
        error = PER_RESIDUAL * origin.residual
    if error == np.inf:
        return error, field
    region, fields = equations.region, range(len(equations.fields))
    points = at_random(region, SAMPLES, rng)(equations.everywhere)
    identity = Operators.derivatives((0,) * region.d)
    peaks = [np.nanmax(np.abs(origin._model.apply(f, identity, points))) for f in fields]
    w = np.vstack([np.zeros(region.d), rng.uniform(0, CYCLES / 2, (WAVES, region.d))])
    a, b = rng.uniform(-1, 1, (2, len(fields), len(w))) / WAVES
    a[:, 0] = 1
    sizes = error * np.array(peaks)[:, None]
    model = _Shifted(**vars(origin._model), shift=BoxSeries(sizes * a, sizes * b, w, region.box))
    return error, replace(field, _model=model, _constants=field._constants * (1 + error))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Shifted(Patches):
    """The patches' fields plus a series."""

    shift: BoxSeries

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        return super().apply(field, operators, points) + self.shift.apply(field, operators, points)


def _with_input(equations: Equations, name: str, function: Callable[..., Any]) -> Equations:
    """The equations with another function for one parameter. It keeps the old one's scan."""

    def swapped(formula: sympy.Expr) -> sympy.Expr:
        changes = {i: i.of(swapped(i.integrand)) for i in elsewhere_in(formula)}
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
