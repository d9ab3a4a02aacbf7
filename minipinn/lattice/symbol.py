"""The symbol of an evolution on a lattice, and the division of a residual by it.

For u_t − ν·u_xx and the wave exp(z·t + ik·x) it is σ = z + ν·k². A system has a small matrix σ for
each wave, with a row for each equation and a column for each field.
"""

from collections.abc import Iterable

import numpy as np

from minipinn.lattice.axes import Modes, along
from minipinn.lattice.evolution import Unsuited
from minipinn.lattice.terms import Coefficients, Terms


class Symbol:
    """σ = L·U by Gaussian elimination, for all the frequencies z (m,) in time and modes at once."""

    def __init__(self, terms: Terms, coefficients: Coefficients, z: np.ndarray) -> None:
        self.terms, evolution = terms, terms.evolution
        z = z.reshape(-1, *[1] * len(evolution.space))
        in_space: dict[tuple[int, int, int], np.ndarray] = {}  # by row, column and power of z
        for e, equation in enumerate(coefficients):
            for term, coefficient in equation.items():
                key = e, *evolution.parts(term)[:2]
                in_space[key] = in_space.get(key, 0) + coefficient * terms.symbol(e, term)[None]
        sigma: dict[tuple[int, int], np.ndarray] = {}  # the entries that are not zero
        for (e, f, q), part in in_space.items():
            sigma[e, f] = sigma.get((e, f), 0) + (part * z**q if q else part)

        # Fields with a derivative in time come first, since z keeps their pivots from vanishing.
        self.order = sorted(evolution.fields, key=lambda f: -evolution.time_orders[f])
        for i, f in enumerate(self.order):
            sigma[f, f] = self._reciprocal(f, sigma.get((f, f), np.zeros(1)))
            later = self.order[i + 1 :]
            for e in (e for e in later if (e, f) in sigma):
                sigma[e, f] = sigma[e, f] * sigma[f, f]
                for g in (g for g in later if (f, g) in sigma):
                    sigma[e, g] = sigma.get((e, g), 0) - sigma[e, f] * sigma[f, g]
        self.factors = sigma  # L below the diagonal and U above it; on it, 1/pivot

    def divide(self, r: Iterable[Modes]) -> list[Modes]:
        """σ⁻¹·r, for the residual r (m, *modes) of each equation."""
        x = list(r)
        for (f, l), polynomials in self.terms.constrained.items():
            x[f] = along(polynomials.E.T, x[f], l)
        for i, e in enumerate(self.order):
            for f in (f for f in self.order[:i] if (e, f) in self.factors):
                x[e] = x[e] - self.factors[e, f] * x[f]
        for i, e in reversed(list(enumerate(self.order))):
            for f in (f for f in self.order[i + 1 :] if (e, f) in self.factors):
                x[e] = x[e] - self.factors[e, f] * x[f]
            x[e] = x[e] * self.factors[e, e]
        for (f, l), polynomials in self.terms.constrained.items():
            x[f] = along(polynomials.E, x[f], l)
        return x

    def _reciprocal(self, f: int, pivot: np.ndarray) -> np.ndarray:
        """The pivot of a constant may vanish if a gauge fixes it. Then the next mode's will do."""
        present = self.terms.present[f]
        pivot = np.where(present, pivot, 1).reshape(-1, present.size)
        is_free, is_gauged = not pivot[:, 0].any(), f in self.terms.evolution.gauges
        if is_free and is_gauged:
            pivot[:, 0] = pivot[:, 1]
        if is_free != is_gauged or not pivot.all():
            raise Unsuited("A field is fixed twice, or not at all.")
        return present / pivot.reshape(-1, *present.shape)
