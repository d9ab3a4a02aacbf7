"""The estimate: a second march, with fewer modes and one node fewer, beside the first.

It makes errors of the same kinds, a few times larger, and they grow and fade as the first one's do.
So the distance between the two shows the error, chaos included. It is cheap, since each of its
iterations starts from the first one's answer.
"""

import numpy as np

from minipinn.adaptive.on_lattice import initial, tails
from minipinn.kernels import Array
from minipinn.lattice.nodes import radau
from minipinn.lattice.series import LatticeSeries
from minipinn.lattice.terms import Coefficients, State, Terms
from minipinn.lattice.window import Window

REDUCTION = 0.03  # its iteration ends at this share of its first step
SAFETY = 2.0  # where tails fall slowly, the distance is only about half the error
SWAMPED = 0.3  # at this distance, the two marches have nothing more to say of each other


class SecondMarch:
    def __init__(self, terms: Terms, first: initial.Initial, rng: np.random.Generator) -> None:
        """The initial state is sampled on another grid, so that aliasing differs too."""
        sizes = [len(each) // 2 for each in first.tails]
        sizes = np.maximum(sizes, tails.kept(first.lattices[0].sizes))
        self.terms = terms.sized(sizes)
        self.state: State | None = initial.first_state(self.terms, rng)
        self.steps = 0  # of the last window

    def errors(
        self, first: Window, series: LatticeSeries, coefficients: Coefficients, least: Array
    ) -> Array:
        """Follow the `first` march through a window. Returns the error of each of its fields."""
        sizes, self.steps = first.sizes_of(series.c), 0
        if self.state is None:
            return sizes
        self.terms = self.terms.sized(tails.kept(first.lattices[0].sizes))
        window = Window(self.terms, radau(len(first.times) - 1), first.span, self.state)
        guess = window.read(series)
        for f in (f for f, q in window.start if not q):  # it keeps the distance that it has
            guess[f] += window.start[f, 0] - window.lattices[f].resized(first.start[f, 0])
        u, self.steps, *_ = window.iterate(guess, coefficients, 0.0, least, REDUCTION)

        difference = series.c.copy()
        for f, c in enumerate(window.series(u).c):
            difference[f, :-1] -= first.lattices[f].resized(c)
        errors = SAFETY * first.sizes_of(difference)
        is_near = (errors <= SWAMPED * np.maximum(sizes, least)).all()
        self.state = window.end(u) if is_near else None
        return errors if is_near else sizes
