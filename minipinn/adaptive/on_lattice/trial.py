"""One fit of one window, and its tails in time and in space."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.on_lattice import tails
from minipinn.kernels import Array
from minipinn.lattice.series import LatticeSeries
from minipinn.lattice.terms import Coefficients
from minipinn.lattice.window import Iterated, Window, norms

DECAY = 8  # from one Chebyshev coefficient to the next, at the end of a well resolved series


class Shape(NamedTuple):
    sizes: np.ndarray  # (d,) of the lattice
    length: float  # of the window
    nodes: int  # in it


class Tails(NamedTuple):
    """What is known of one fit. Errors are relative, and infinite if the iteration failed."""

    error: float
    work: float
    length: float
    in_time: float = np.inf
    in_space: tuple[Array, ...] = ()


@dataclass(frozen=True)
class Trial:
    window: Window
    coefficients: Coefficients
    iterated: Iterated
    series: LatticeSeries
    estimate: Tails

    @property
    def shape(self) -> Shape:
        return Shape(self.window.lattices[0].sizes, self.estimate.length, len(self.window.times))

    @property
    def in_space(self) -> Array:
        """The error (d,) along each axis."""
        return tails.at(self.estimate.in_space, tails.kept(self.shape.sizes))


def examined(
    window: Window, coefficients: Coefficients, iterated: Iterated, least: Array, work: float
) -> Trial:
    """Each field counts as at least `least` in size."""
    series, estimate = window.series(iterated.u), Tails(np.inf, work, abs(window.length))
    if iterated.settled:
        sizes = np.maximum(window.sizes_of(series.c), least)
        # The coefficient before the last counts too, in case a symmetry hides the last.
        top = np.hypot(norms(series.c[:, -1:]), norms(series.c[:, -2:-1]) / DECAY)
        in_time = float(np.max(top / sizes))
        in_space = tuple(tails.of_fields(*window.beyond(iterated.u, coefficients), sizes))
        error = max(in_time, *tails.at(in_space, tails.kept(window.lattices[0].sizes)))
        estimate = estimate._replace(error=error, in_time=in_time, in_space=in_space)
    return Trial(window, coefficients, iterated, series, estimate)
