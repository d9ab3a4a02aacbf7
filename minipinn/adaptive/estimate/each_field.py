"""The relative error of each field, against its own norm.

A fit scales a small field by the terms around it, since the field may be zero. But a small field
that is not zero, such as the difference of two large ones, can then be mostly error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.estimate.estimate import Result
from minipinn.analysis.accuracy import field_sizes
from minipinn.kernels import Array

ROUNDING = 1e-13  # a field below this share of the size that the fit assumed is zero
NOISE = {False: 10, True: 2}  # and so is one within so many errors of zero: estimated, or measured
NEGLIGIBLE = 1e-3  # provided that it is also below this share of the largest field


class EachField(NamedTuple):
    """Root mean squares (fields,) over all the windows."""

    norms: Array
    errors: Array
    sizes: Array  # those that the fit assumed, which are at least the norms
    measured: bool  # do the errors come from comparing two fits?

    @classmethod
    def of(cls, windows: Sequence[Result], errors: Sequence[Array], measured: bool) -> "EachField":
        """`errors` holds the absolute ones (fields,) in each window."""
        volumes = np.array([np.prod(window.mesh.region.lengths) for window in windows])
        weights = np.sqrt(volumes / volumes.sum())[:, None]

        def overall(by_window: Sequence[Array]) -> Array:
            result = np.hypot.reduce(weights * by_window, axis=0)
            if windows[0].mesh.equations.complex:  # two parts make one field
                result = np.hypot(result[::2], result[1::2]).repeat(2)
            return result

        norms = overall([window.norms for window in windows])
        sizes = overall([field_sizes(window.magnitudes) for window in windows])
        return cls(norms, overall(errors), sizes, measured)

    @property
    def zero(self) -> np.ndarray:
        """Which fields are zero. They have no relative error.

        One that is lost in its error, but may be as large as the others, is unknown and not zero.
        """
        lost = self.norms <= NOISE[self.measured] * self.errors + ROUNDING * self.sizes
        others = np.inf if lost.all() else self.norms[~lost].max()
        return lost & (self.norms + self.errors <= NEGLIGIBLE * others)

    @property
    def relative(self) -> Array:
        """The relative error of each field; none for one that is zero."""
        return np.where(self.zero, 0.0, self.errors / self.norms)

    @property
    def doubtful(self) -> bool:
        """Is a field taken for zero only because the estimate of its error is cautious?"""
        return bool((self.zero & (self.norms > ROUNDING * self.sizes)).any())
