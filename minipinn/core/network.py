"""The network is a sum of waves, called Fourier features:

    f(x) = Σ_k a_k cos(2π w_k·x) + b_k sin(2π w_k·x)

In a system of equations each field has its own a and b, and all fields share the frequencies w.
"""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from minipinn.kernels import GRID_LIMIT, Array, Frequencies, Kernels, Operators, Points, choose


@dataclass(frozen=True)
class Series:
    """A network with values for its parameters."""

    a: Array  # (fields, m)
    b: Array  # (fields, m)
    w: Frequencies  # (m, d)
    _: KW_ONLY
    backend: str | None = None  # "c" or "numpy"; None is C where it was built

    @property
    def kernels(self) -> Kernels:
        """The C core takes up to GRID_LIMIT coordinates."""
        return choose("numpy" if self.w.shape[1] > GRID_LIMIT else self.backend)

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """F[o, i] = D_o f(x_i): the operators applied to one field at the points, as (q, n)."""
        return self.kernels.forward(self.a[field], self.b[field], self.w, operators, points)


def near_zero(w: Array, fields: int, deviation: float, rng: np.random.Generator) -> Series:
    """The network before training: these frequencies (m, d), and a and b of about 1e-3, say."""
    a, b = rng.normal(scale=deviation, size=(2, fields, len(w)))
    return Series(a, b, w)


@dataclass(frozen=True)
class Layout:
    """An optimiser sees one flat vector θ: a and b of each field in turn, and then w.

    If the frequencies are `frozen`, they are no part of θ, and stay as they are in `first`.
    """

    first: Series
    frozen: bool = False
    periodic: tuple[int, ...] = ()  # the axes along which w must stay on its lattice

    def pack(self, series: Series) -> Array:
        coefficients = np.hstack([series.a, series.b]).ravel()
        return (
            coefficients if self.frozen else np.concatenate([coefficients, series.w.real.ravel()])
        )

    def unpack(self, theta: Array) -> Series:
        fields, m = self.first.a.shape
        ab = theta[: 2 * fields * m].reshape(fields, 2 * m)
        w = self.first.w if self.frozen else theta[2 * fields * m :].reshape(m, -1)
        return replace(self.first, a=ab[:, :m], b=ab[:, m:], w=w)
