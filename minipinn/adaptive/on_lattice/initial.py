"""Before a march on a lattice: which features serve, and how many the formulas need."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from minipinn.adaptive.on_lattice import tails
from minipinn.kernels import Array
from minipinn.lattice.axes import Lattice, Polynomials
from minipinn.lattice.evolution import Evolution, Unsuited
from minipinn.lattice.terms import State, Terms
from minipinn.lattice.window import norms
from minipinn.notation.functions import PythonFunction
from minipinn.problem import narrow, switches

FEWEST = 6  # waves on each axis
# The waves that it takes to show a formula with no narrow feature; a Python function, whose scan
# reports what is narrower; and a feature as wide as the axis.
FOR_A_FORMULA, FOR_PYTHON, FOR_A_WIDTH = 10, 48, 0.5
MOST_WAVES, MOST_POLYNOMIALS = 8192, 600  # degrees. Polynomials cost their cube to set up
FEWER = 1.5  # sines and cosines give way if they need this many times as many modes as polynomials


class Initial(NamedTuple):
    lattices: tuple[Lattice, ...]  # by field
    state: State  # on a lattice at least as large
    tails: list[Array]

    @property
    def errors(self) -> Array:
        return tails.at(self.tails, tails.kept(self.lattices[0].sizes))


@dataclass
class Limits:
    """What the text asks of the lattice, and what the memory allows."""

    evolution: Evolution
    most_floats: float

    def __post_init__(self) -> None:
        equations, t = self.evolution.equations, self.evolution.t
        region = equations.region
        for r in equations.residuals:
            if any(region.axes_of(level) != [t] for level in switches.levels(r.formula, region)):
                raise Unsuited(f"{r.text!r} is not smooth in space.")
        # Along each coordinate, the waves that every window needs, and those of the first.
        self.waves = self._waves(r.formula for r in equations.residuals if t not in dict(r.at))
        self.first_waves = np.maximum(self.waves, self._waves(self.evolution.initial.values()))
        self.fewest, self.most = np.tile([[0], [MOST_WAVES]], len(self.evolution.space))

    def _waves(self, formulas: Iterable[sympy.Expr]) -> Array:
        """Enough for no feature of the formulas to fall between the points."""
        region = self.evolution.equations.region
        waves = np.full(region.d, float(FEWEST))
        for formula in formulas:
            np.maximum.at(waves, region.axes_of(formula), FOR_A_FORMULA)
            for call in formula.atoms(PythonFunction):
                np.maximum.at(waves, region.axes_of(call), FOR_PYTHON)
            for slope in narrow.steep_slopes(formula, region, range(region.d)):
                if slope.width:  # a singularity has none, and shows from afar
                    count = FOR_A_WIDTH * region.lengths[slope.axis] / slope.width
                    np.maximum.at(waves, slope.axis, count)
        return waves

    def _sizes(self, lattice: Lattice, waves: Array) -> np.ndarray:
        per_wave = [axis.PER_WAVE for axis in lattice.axes]
        return np.ceil(waves[self.evolution.space] * per_wave).astype(int)

    def allowed(self, lattice: Lattice, sizes: np.ndarray) -> np.ndarray:
        """The nearest sizes (d,) that are affordable, and that fill a grid which suits the FFT."""
        is_polynomial = [isinstance(axis, Polynomials) for axis in lattice.axes]
        most = np.minimum(self.most, np.where(is_polynomial, MOST_POLYNOMIALS, MOST_WAVES))
        sizes = np.clip(sizes, np.maximum(self.fewest, self._sizes(lattice, self.waves)), most)
        while lattice.sized(sizes).floats > self.most_floats and sizes.max() > FEWEST:
            sizes = np.minimum(sizes, int(0.95 * sizes.max()))
        return np.array([axis.filled for axis in lattice.sized(sizes).axes])

    def initial(self, aim: float) -> Initial:
        """On sines and cosines if they serve and the state is smooth on them; else polynomials."""
        options = []
        for kinds in self.evolution.lattices():
            options.append(found := self._resolved(kinds, aim))
            if (found.lattices[0].sizes <= FEWER * self._sizes(kinds[0], self.first_waves)).all():
                break
        first, last = options[0], options[-1]
        ratio = math.prod(first.lattices[0].shape) / math.prod(last.lattices[0].shape)
        return last if ratio > FEWER and last.errors.max() <= max(*first.errors, aim) else first

    def _resolved(self, kinds: Sequence[Lattice], aim: float) -> Initial:
        """Double each axis until the state's tails are below `aim`, or no more is affordable."""
        least = self._sizes(kinds[0], self.first_waves)
        if ((sizes := self.allowed(kinds[0], least)) < least).any():
            raise Unsuited("A feature is too narrow for a lattice.")
        while True:
            terms = Terms(self.evolution, (kind.sized(sizes) for kind in kinds))
            states, lattice = [*map(first_state, terms.unpadded)], terms.unpadded[-1].lattices[0]
            other, u = (np.array([lattice.resized(c[None]) for c in s.values()]) for s in states)
            scales = np.maximum(norms(u), np.finfo(float).tiny)
            found = tails.of_fields(u, u - other, lattice, scales)
            too_small = tails.at(found, tails.kept(sizes)) > aim
            larger = self.allowed(kinds[0], np.where(too_small, 2 * sizes, sizes))
            if larger.prod() <= sizes.prod():
                break
            sizes = larger
        sizes = np.minimum(sizes, self.allowed(kinds[0], tails.needed(found, aim)))
        return Initial(tuple(kind.sized(sizes) for kind in kinds), states[-1], found)


def first_state(terms: Terms, rng: np.random.Generator | None = None) -> State:
    """The initial conditions on these lattices. With `rng`, they are rounded in another way."""
    state = {}
    for (f, q), formula in terms.evolution.initial.items():
        values = terms.sampled(formula, np.zeros(1))[0]
        if not np.isfinite(values).all():
            raise Unsuited("An initial condition has no value somewhere.")
        if rng:
            values = values * rng.normal(1, 4 * np.finfo(float).eps, values.shape)
        state[f, q] = terms.lattices[f].from_grid(values)
    return state
