"""One time window on a lattice: the residual r(u), and the iteration u ← u − r(u)/σ.

σ is the symbol of the equations, linearised about the mean state. So one step solves a linear
equation with constant coefficients, however stiff it is. The rate for any other equation depends on
the window's length, and on the terms that σ leaves out.

u is an array (fields, nodes in time, *modes).
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minipinn.kernels import Array
from minipinn.lattice.anderson import Anderson
from minipinn.lattice.axes import Lattice, Modes, along, outer
from minipinn.lattice.nodes import Nodes
from minipinn.lattice.series import LatticeSeries
from minipinn.lattice.symbol import Symbol
from minipinn.lattice.terms import Coefficients, State, Terms

MOST_STEPS = 50
DIVERGING = 30.0  # a step this many times the least one so far shows that the window is too long
SLOW = 0.05  # if two steps leave this share of the change, acceleration pays
EPSILON, ROUNDING = 1e-15, 1e-11  # steps that are rounding: surely, and if they no longer shrink
EVERY = 4  # modes beyond the lattice are looked for at one node in this many


class Iterated(NamedTuple):
    u: Modes
    steps: int
    change: float  # the relative size of the last step
    settled: bool


@dataclass
class Window:
    terms: Terms
    nodes: Nodes
    span: tuple[float, float]
    start: State  # at span[0], on any lattice

    def __post_init__(self) -> None:
        self.evolution, self.lattices = self.terms.evolution, self.terms.lattices
        self.start = {(f, q): self.lattices[f].resized(c) for (f, q), c in self.start.items()}
        self.waves = self.nodes.halved() if self.lattices[0].is_real else self.nodes
        self.length = self.span[1] - self.span[0]  # negative in a march backward
        self.times = self.span[0] + self.length * self.nodes.times
        # A source may switch just as the window ends, so the last node is read a little earlier.
        self.times[-1] = self.span[1] - 4 * np.spacing(max(map(abs, self.span))) * np.sign(
            self.length
        )

    def iterate(
        self, u: Modes, coefficients: Coefficients, enough: float, least: Array, share: float = 0.0
    ) -> Iterated:
        """Step until the relative change is below `enough`, or this `share` of the first one.

        Each field counts as at least `least` in size.
        """
        symbol = Symbol(self.terms, coefficients, self.waves.z / self.length)
        u, anderson, changes = self.constrained(u, smoothly=True), Anderson(), []
        least = least * math.sqrt(len(self.times))
        for steps in range(1, MOST_STEPS + 1):
            new = self.constrained(self.stepped(u, symbol))
            step, sizes = new - u, np.maximum(self.sizes_of(new), least)
            changes.append(change := float(np.max(norms(step) / sizes)))
            is_rounding = steps > 2 and changes[-3] / 2 < change < ROUNDING
            if change <= max(enough, share * changes[0], EPSILON) or is_rounding:
                return Iterated(new, steps, change, settled=True)
            if not change < DIVERGING * min(changes):
                break
            is_slow = anderson.count or (steps > 2 and change > SLOW * changes[-3])
            u = anderson.accelerated(new, step, sizes) if is_slow else new
        return Iterated(u, steps, change, settled=False)

    def stepped(self, u: Modes, symbol: Symbol) -> Modes:
        """u − r/σ. V's rounding only slows the iteration, since r itself is computed without it."""
        waves = symbol.divide([along(self.waves.V_inverse, r, 0) for r in self.residual(u)])
        new = np.empty_like(u)
        for f, c in enumerate(waves):
            step = along(self.waves.V, c, 0)
            np.subtract(u[f], step if np.iscomplexobj(u) else step.real, out=new[f])
        return new

    def residual(self, u: Modes) -> list[Modes]:
        """Of each equation, as (nodes, *modes)."""
        rates = self.rates(u)
        r = self._beside_linear(rates)
        self.terms.add_linear(rates, r)
        return r

    def rates(self, u: Modes) -> State:
        """Each field and its derivatives in time, at the nodes."""
        rates, D = {}, self.nodes.D / self.length
        for f, order in enumerate(self.evolution.time_orders):
            rates[f, 0] = u[f]
            for q in range(order):
                rates[f, q + 1] = along(D, rates[f, q] - self.start[f, q], 0)
        return rates

    def _beside_linear(self, rates: State) -> list[Modes]:
        r = [source.copy() for source in self._sources]
        self.terms.add_rest(rates, self.times, r)
        return r

    @functools.cached_property
    def _sources(self) -> list[Modes]:
        return self.terms.sources(self.times)

    def sizes_of(self, c: Modes) -> Array:
        """The norm of each field. The two parts of a complex one count as large as both."""
        sizes = norms(c)
        if self.evolution.equations.complex:
            return np.repeat(np.hypot(sizes[::2], sizes[1::2]), 2)
        return sizes

    # The conditions that the features do not meet by themselves.

    def constrained(self, u: Modes, smoothly: bool = False) -> Modes:
        """u, changed in place to meet them."""
        for (f, l), data in self._wall_data.items():
            polynomials = self.terms.constrained[f, l]
            miss = data - along(polynomials.B, u[f], l)
            u[f] += along(polynomials.smooth if smoothly else polynomials.least, miss, l)
        for f, weights, value in self._gauges():
            modes = u[f].reshape(len(value), -1)
            modes[:, 0] += value - (modes @ weights).real
        return u

    @functools.cached_property
    def _wall_data(self) -> dict[tuple[int, int], Modes]:
        """By field and axis, like u but with that axis running over the conditions."""
        found = {}
        for f, l in (key for key in self.terms.constrained if self.evolution.walls[key]):
            face = Lattice(tuple(axis for i, axis in self.lattices[f].numbered if i != l))
            grids = list(self.terms.grids)
            grids[l] = np.zeros(1)
            data = [
                self.terms.sampled(w.data, self.times, grids) for w in self.evolution.walls[f, l]
            ]
            found[f, l] = np.stack([face.from_grid(each.squeeze(l)) for each in data], axis=l)
        return found

    def _gauges(self) -> Iterator[tuple[int, np.ndarray, Array]]:
        """For each: the field, weights (modes,) that read its mean or a point, and the values."""
        for f, (place, formula) in self.evolution.gauges.items():
            weights = np.eye(1, math.prod(self.lattices[f].shape))[0]
            if place:
                sides = zip(self.lattices[f].axes, self.evolution.space, strict=True)
                weights = outer([a.features(np.array([place[l]]), 0)[0] for a, l in sides]).ravel()
            anywhere = [np.zeros(1)] * len(self.evolution.space)
            yield f, weights, self.terms.sampled(formula, self.times, anywhere).ravel()

    # Before the iteration, and after it.

    def held(self) -> Modes:
        """u if nothing moved. A field with no initial condition is zero."""
        zero = np.zeros_like(next(iter(self.start.values())))
        fields = np.array([self.start.get((f, 0), zero) for f in self.evolution.fields])
        return np.repeat(fields[:, None], len(self.times), axis=1)

    def read(self, series: LatticeSeries) -> Modes:
        """u from another fit. Beyond that fit's own window, it is held still."""
        at_nodes = series.in_time(np.clip(self.times, min(series.span), max(series.span)))
        pairs = zip(self.lattices, series.c, strict=True)
        return np.array([along(at_nodes, lattice.resized(c), 0) for lattice, c in pairs])

    def series(self, u: Modes) -> LatticeSeries:
        c = np.empty_like(u, shape=(len(u), len(self.times) + 1, *u.shape[2:]))
        for f, values in enumerate(u):
            first = self.start.get((f, 0))
            first = along(self.nodes.to_start, values, 0) if first is None else first[None]
            c[f] = along(self.nodes.to_chebyshev, np.concatenate([first, values]), 0)
        return LatticeSeries(c, self.lattices, self.evolution.t, self.span)

    def end(self, u: Modes) -> State:
        """The start of the next window."""
        rates = self.rates(u)
        return {key: rates[key][-1].copy() for key in self.start}

    def beyond(self, u: Modes, coefficients: Coefficients) -> tuple[Modes, Modes, Lattice]:
        """What lies beyond the lattice. A stretch of empty modes can hide that from the tails.

        This returns u at a few nodes, with what one more step would add on a larger lattice; how
        much two grids disagree on that; and the larger lattice.
        """
        few = slice((len(self.times) - 1) % EVERY, None, EVERY)  # they end with the last
        nodes, rates = self.nodes._replace(times=self.nodes.times[few]), self.rates(u)
        windows = [replace(self, terms=terms, nodes=nodes) for terms in self.terms.unpadded]
        finer, r = windows[-1], []
        for window in windows:
            padded = {(f, q): window.lattices[f].resized(c[few]) for (f, q), c in rates.items()}
            r.append([finer.lattices[0].resized(c) for c in window._beside_linear(padded)])
        inside = [finer.lattices[0].resized(self.lattices[0].resized(c)) for c in r[0]]

        slowest = np.array([(1 + 1j) / self.length])  # about the lowest frequency in time
        symbol = Symbol(finer.terms, coefficients, slowest)
        missed, disagreement = (symbol.divide(np.subtract(r[1], c)) for c in (inside, r[0]))
        whole = np.array([padded[f, 0] - step for f, step in enumerate(missed)])
        return finer.constrained(whole), np.array(disagreement), finer.lattices[0]


def norms(c: Modes) -> Array:
    """Of each field in c (fields, …). For a Chebyshev series, it is about the root mean square."""
    return np.sqrt([np.vdot(field, field).real for field in c])
