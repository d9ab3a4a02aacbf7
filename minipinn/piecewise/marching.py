"""Time marching, for `train` and `solve` alike: the end of one window starts the next.

A window is a patch whose join to the past has a known far side, so it can be solved alone.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.analysis.counting import missing_condition
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import Values
from minipinn.notation.jumps import BEYOND, beyond
from minipinn.notation.terms import (
    Moved,
    Term,
    coordinate,
    elsewhere_in,
    integrals_of,
    opened,
    terms_of,
)
from minipinn.piecewise.joins import joins
from minipinn.piecewise.patches import Patches
from minipinn.problem.blocks.block import FormulaBlock, Model
from minipinn.problem.coverage import looks_back
from minipinn.problem.domain import Domain
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

STRETCH = 0.05  # a window may be this much longer than asked, to avoid a sliver before a stop


class Time(NamedTuple):
    axis: int
    direction: int  # 1 from an initial condition, and −1 from a final one


def time_axis(region: Domain) -> int | None:
    """Time is the coordinate named t, or the only one."""
    names = region.names[: region.d - region.varied]
    if len(names) == 1:
        return 0
    return names.index("t") if "t" in names else None


def time_of(equations: Equations) -> Time | None:
    """The way to march, if all that fixes the solution in time lies at one end of it."""
    t = time_axis(equations.region)
    return None if t is None else one_sided(equations, t)


def way_out(equations: Equations) -> Time | None:
    """The same, but the conditions may all lie at an inner time. The march then starts forward."""
    t = time_axis(equations.region)
    if t is None or (start := origin(equations, t)) is None:
        return None
    return Time(t, -1 if start == equations.region.high[t] else 1)


def one_sided(equations: Equations, t: int) -> Time | None:
    """Axis t and a direction, if all the conditions along it lie at one end."""
    region = equations.region
    return {region.low[t]: Time(t, 1), region.high[t]: Time(t, -1)}.get(origin(equations, t))


def origin(equations: Equations, t: int) -> float | None:
    """The one value on axis t at which all the conditions along it lie, if there is one."""
    region, residuals = equations.region, equations.residuals
    spans = any(
        t in integral.axes for r in residuals for integral in integrals_of(opened(r.formula))
    )
    if equations.constants or equations.data or spans:
        return None
    times = [{dict(u.at).get(t) for u in terms_of(opened(r.formula))} - {None} for r in residuals]
    edges = [
        *region.cuts,
        *(r.level for r in residuals if r.level is not None and r.kind != "join"),
    ]
    if region.periodic[t] or any(t in region.axes_of(edge) for edge in edges):
        return None
    order = sum(equations.order(field, t) for field in equations.fields)
    if sum(map(bool, times)) < order or missing_condition(equations):
        return None
    starts = set().union(*times) | {pole for l, pole in region.poles if l == t and any(times)}
    if has_memory(equations, t):  # then only forwards, and only if no probe is ahead of its point
        starts |= {dict(r.at).get(t, region.low[t]) for r in residuals} if starts else set()
        return region.low[t] if starts == {region.low[t]} and looks_back(equations, t) else None
    return starts.pop() if len(starts) == 1 else None


def has_memory(equations: Equations, t: int) -> bool:
    """Is a field read at another place on axis t, as by a delay or a running integral?"""
    formulas = sympy.Tuple(*(opened(r.formula) for r in equations.residuals))
    return any(t in moved.axes for moved in elsewhere_in(formulas, Moved))


class March:
    """The windows that are done, and the equations of the next.

    From an inner time it marches forward to the end, and then turns, and marches back to the start.
    """

    def __init__(self, equations: Equations, time: Time, stops: Sequence[float] = ()) -> None:
        """`window` crosses none of the `stops`: the times at which a source switches."""
        self.equations, self.time, region = equations, time, equations.region
        self.done: list[Patches] = []
        self.errors: list[Patches] = []  # a sample of the error of each, if that is known
        self.remembers = has_memory(equations, time.axis)
        start = origin(equations, time.axis)
        assert start is not None
        self.origin = self.now = start
        self.other_end, self.end = region.box[:: time.direction, time.axis]
        self.stops = [*stops, start, *region.box[:, time.axis]]

    @property
    def at_origin(self) -> bool:
        """Then the next window starts from the problem's own conditions."""
        return bool(self.now == self.origin)

    @property
    def finished(self) -> bool:
        return bool(self.now == self.end)

    @property
    def remaining(self) -> float:
        return float(abs(self.end - self.now) + abs(self.other_end - self.origin))

    def window(self, length: float) -> Equations:
        return self.until(self.end_after(length))

    def end_after(self, length: float) -> float:
        """That of the next window, a little early so that windows like it reach the next stop."""
        ahead = [stop for stop in self.stops if self.time.direction * (stop - self.now) > 0]
        stop = min(ahead, key=lambda stop: abs(stop - self.now))
        count = np.ceil(abs(stop - self.now) / length - STRETCH)
        return self.now + (stop - self.now) / count if count > 1 else stop

    def until(self, end: float) -> Equations:
        """The equations of the window from now to `end`."""
        t, region = self.time.axis, self.equations.region
        residuals = self.equations.residuals
        if not self.at_origin:
            residuals = (*(r for r in residuals if t not in dict(r.at)), *self._handover())
        window = self.region_of((self.now, end))
        past = Patches.joined(self.done, region, None) if self.remembers and self.done else None
        return replace(self.equations, region=window, residuals=residuals, past=past)

    def region_of(self, span: tuple[float, float]) -> Domain:
        """The part of the region between two times."""
        box = self.equations.region.box
        box[:, self.time.axis] = sorted(span)
        return replace(self.equations.region, low=box[0], high=box[1])

    def age(self, window: Domain) -> float:
        """The time from the last switch, or the start, to a window's end, as a share of all."""
        (t, direction), region = self.time, self.equations.region
        begin, end = window.box[::direction, t]
        past = [s for s in self.stops if direction * (begin - s) >= 0]
        return float(min(abs(end - stop) for stop in past) / region.lengths[t])

    def accept(self, model: Patches) -> None:
        self.done.append(model)
        self.now = model.region.box[:: self.time.direction][1, self.time.axis]
        if self.now == self.end and self.other_end != self.origin:
            self.time = Time(self.time.axis, -self.time.direction)
            self.now, self.end, self.other_end = self.origin, self.other_end, self.origin

    def whole(self) -> Patches:
        """All the windows as one model. It is NaN at times that were not reached."""
        (t, direction), region = self.time, self.equations.region
        reached = np.full((2, region.d), np.inf) * [[-1], [1]]
        reached[::direction][1, t] = self.now
        if self.other_end != self.origin:
            reached[::direction][0, t] = self.origin
        return Patches.joined(self.done, region, None if self.finished else reached)

    def inherited(self, block: FormulaBlock, inputs: Values, error: Model) -> Array:
        """The change in a block's residual if the window before it had been off by `error`."""
        change = np.zeros(len(block.points))
        if self.remembers:  # and each earlier one by its own
            errors = Patches.joined(self.errors, self.equations.region, None)
            change += block.inherited(block.linearised(inputs, 1.0), errors)
        for symbol, term in self._joins[1].items():
            if block.formula.has(symbol):
                slope = block.bound(block.formula.diff(symbol))(inputs)
                change += slope * self._read(error, term, block.points.x)
        return change

    @functools.cached_property
    def _joins(self) -> tuple[list[sympy.Expr], dict[sympy.Symbol, Term]]:
        """The joins in time, with a plain symbol for each Term on the far side; and those Terms."""
        formulas = [r.formula for r in joins(self.equations, {self.time.axis: sympy.S.One})]
        far = [term for formula in formulas for term in terms_of(formula) if term.at == BEYOND]
        symbols = {term: sympy.Symbol(f"{term.name} before", real=True) for term in far}
        return [f.xreplace(symbols) for f in formulas], {s: term for term, s in symbols.items()}

    def _handover(self) -> list[Residual]:
        (t, direction), region = self.time, self.equations.region
        (formulas, terms), now = self._joins, float(self.now)
        given = {s: functools.partial(self._read, self.done[-1], term) for s, term in terms.items()}
        # A coefficient that jumps at this time is read just before it, and just after.
        for l, name in enumerate(region.names):
            nudge = direction * region.rounding[t] * (l == t)
            given[coordinate(name)] = functools.partial(_column, l, nudge)
            given[beyond(name)] = functools.partial(_column, l, -nudge)
        text = f"the solution continuing at {region.names[t]} = {now:g}"
        return [
            Residual(
                text, "initial", f, ((t, now),), given={s: given[s] for s in given if f.has(s)}
            )
            for f in formulas
        ]

    def _read(self, model: Model, term: Term, x: Array) -> Array:
        field = self.equations.fields.index(term.field)
        return model.apply(field, Operators.derivatives(term.orders), Points(x))[0]


def _column(l: int, shift: float, x: Array) -> Array:
    return x[:, l] + shift
