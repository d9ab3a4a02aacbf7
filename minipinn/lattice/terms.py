"""The terms of the equations, on one lattice.

A term with a constant coefficient is a product with its symbol. The rest are computed on the grid:
transform each derivative there, apply the formula, and transform back.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.lattice import walls
from minipinn.lattice.axes import Lattice, Modes, Polynomials, outer
from minipinn.lattice.evolution import Evolution
from minipinn.notation.functions import NUMPY, bind
from minipinn.notation.terms import Term, coordinate

State = Mapping[tuple[int, int], Modes]  # by field, and by order of derivative in time
Coefficients = Sequence[Mapping[Term, float]]  # by equation

CACHED_POINTS = 40_000  # nodes go to the grid together if they have fewer points than this in all
FLAT = 1e-6  # a mode is flat if a derivative's factor is below this share of the next mode's


class Terms:
    def __init__(self, evolution: Evolution, lattices: Iterable[Lattice]) -> None:
        self.evolution, self.lattices = evolution, tuple(lattices)
        self.grids = [axis.grid for axis in self.lattices[0].axes]
        self.shape = tuple(map(len, self.grids))
        known = self._coordinates(np.zeros(1), self.grids)
        del known[evolution.time]
        rests = {e: each.rest for e, each in enumerate(evolution.paired) if each.rest != 0}
        self._rests = {e: bind(rest, known, FAST) for e, rest in rests.items()}
        self._slopes = {key: bind(slope, known, FAST) for key, slope in evolution.slopes.items()}
        self._symbols: dict[tuple[int, Term], np.ndarray] = {}

        self._derivatives = {}  # those needed on the grid: the symbol, and the lattice they lie on
        for term in evolution.grid_terms:
            f, _, orders = evolution.parts(term)
            lattice = self.lattices[f]
            self._derivatives[term] = lattice.symbol(orders), lattice.derived(orders)

    def sized(self, sizes: Sequence[int] | np.ndarray) -> "Terms":
        if np.array_equal(sizes, self.lattices[0].sizes):
            return self
        return Terms(self.evolution, (lattice.sized(sizes) for lattice in self.lattices))

    @functools.cached_property
    def unpadded(self) -> list["Terms"]:
        """With all the modes of its grid, and of a slightly finer one.

        A harmonic may hide from one grid, or pass as another. Then the two disagree.
        """
        grids = ([lattice.unpadded(more) for lattice in self.lattices] for more in (0, 1))
        return [Terms(self.evolution, lattices) for lattices in grids]

    # Their values. `rates` has each field and its derivatives in time, as (times, *modes).

    def add_linear(self, rates: State, r: list[Modes]) -> None:
        for (e, f, q, orders), symbol in self._linear.items():
            r[e] += symbol * self.lattices[f].differentiated(rates[f, q], orders)

    def add_rest(self, rates: State, times: Array, r: list[Modes]) -> None:
        count = max(1, CACHED_POINTS // math.prod(self.shape))
        for some in (slice(i, i + count) for i in range(0, len(times), count)):
            values = self._on_grid(rates, times, some)
            for e, rest in self._rests.items():
                r[e][some] += self.lattices[e].from_grid(rest(values))

    def sources(self, times: Array) -> list[Modes]:
        """The part of each equation that holds no field, as (times, *modes)."""
        found = []
        for equation, lattice in zip(self.evolution.paired, self.lattices, strict=True):
            varies = equation.source.has(self.evolution.time)
            parts = (
                self.sampled(equation.source, np.array([t])) for t in times[: None if varies else 1]
            )
            c = np.concatenate([lattice.from_grid(values) for values in parts])
            found.append(np.broadcast_to(c, (len(times), *lattice.shape)))
        return found

    def sampled(self, formula: sympy.Expr, times: Array, grids: Any = None) -> Array:
        """A formula in the coordinates, as (times, *grid)."""
        grids = grids or self.grids
        values = bind(formula, self._coordinates(times, grids))({})
        return np.broadcast_to(values, (len(times), *map(len, grids)))

    def _coordinates(self, times: Array, grids: Sequence[Array]) -> dict[sympy.Symbol, Array]:
        names = [self.evolution.equations.region.names[l] for l in self.evolution.space]
        symbols = self.evolution.time, *map(coordinate, names)
        return dict(zip(symbols, np.ix_(times, *grids), strict=True))

    def _on_grid(self, rates: State, times: Array, some: slice) -> dict[sympy.Symbol, Array]:
        values = {self.evolution.time: times[some].reshape(-1, *[1] * len(self.shape))}
        for term, (symbol, lattice) in self._derivatives.items():
            f, q, orders = self.evolution.parts(term)
            c = self.lattices[f].differentiated(rates[f, q][some], orders)
            values[term] = lattice.to_grid(symbol * c if any(orders) else c)
        return values

    @functools.cached_property
    def _linear(self) -> dict[tuple[int, int, int, tuple[int, ...]], np.ndarray]:
        """The symbols of the terms with constant coefficients, added up where they can be."""
        summed: dict[tuple[int, int, int, tuple[int, ...]], np.ndarray] = {}
        are_matrices = [isinstance(axis, Polynomials) for axis in self.lattices[0].axes]
        for e, equation in enumerate(self.evolution.paired):
            for term, coefficient in equation.linear.items():
                f, q, orders = self.evolution.parts(term)
                key = e, f, q, tuple(np.multiply(orders, are_matrices).tolist())
                summed[key] = summed.get(key, 0) + coefficient * self.lattices[f].symbol(orders)
        return summed

    # What the symbol of the equations is made of.

    def mean_coefficients(self, rates: State, times: Array) -> Coefficients:
        """The equations, linearised at the first of the times and averaged over the grid."""
        values = self._on_grid(rates, times, slice(1))
        found = [dict(equation.linear) for equation in self.evolution.paired]
        for (e, term), slope in self._slopes.items():
            if math.isfinite(mean := float(np.mean(slope(values)))):
                found[e][term] = found[e].get(term, 0.0) + mean
        return found

    def symbol(self, e: int, term: Term) -> np.ndarray:
        """What each mode of a term's field adds through it to the same mode of equation e."""
        if (e, term) not in self._symbols:
            (f, _, orders), factors = self.evolution.parts(term), []
            for (l, axis), order in zip(self.lattices[f].numbered, orders, strict=True):
                if isinstance(axis, Polynomials):
                    derived = axis.derivative(order) @ self.constrained[f, l].E
                    factor = np.sum(self.constrained[e, l].E * derived, axis=0)
                    factor[0] *= not order or abs(factor[0]) > FLAT * abs(factor[1])
                else:  # a sine adds nothing to a cosine
                    factor = axis.symbol(order) * (axis.derived(order) == self.lattices[e].axes[l])
                factors.append(factor)
            self._symbols[e, term] = outer(factors)
        return self._symbols[e, term]

    @functools.cached_property
    def constrained(self) -> dict[tuple[int, int], walls.Constrained]:
        """By field, for each axis of polynomials."""
        return {
            (f, l): walls.constrained(axis, self.evolution.walls[f, l])
            for f, lattice in enumerate(self.lattices)
            for l, axis in lattice.numbered
            if isinstance(axis, Polynomials)
        }

    @functools.cached_property
    def present(self) -> list[np.ndarray]:
        """Which modes each field has. Conditions take some away, and no sine has frequency zero."""
        found = []
        for f, lattice in enumerate(self.lattices):
            factors: list[Any] = [
                self.constrained[f, l].E.any(axis=0) if (f, l) in self.constrained else axis.present
                for l, axis in lattice.numbered
            ]
            found.append(outer(factors))
        return found


def _power(base: Any, exponent: Any) -> Any:
    """A few products are many times as fast as NumPy's pow."""
    if np.ndim(exponent) == 0 and exponent in (2, 3, 4, 5):
        return math.prod([base] * (int(exponent) - 1), start=base)
    return base**exponent


FAST = NUMPY | {sympy.Pow: _power}
