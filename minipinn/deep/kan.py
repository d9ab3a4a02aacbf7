"""Kolmogorov-Arnold networks: each edge carries its own function, a sum over a basis."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from minipinn.checks import whole_number
from minipinn.deep.functions import b_splines, gaussians, silu, tanh
from minipinn.deep.model import Arrays, DeepNet
from minipinn.deep.taylor import Function, Taylor, side_by_side
from minipinn.fourier.network import FourierNet


@dataclass(frozen=True)
class KAN(DeepNet):
    """A Kolmogorov-Arnold network. Each of the hidden `widths`, and the output, is a layer

        y_o = Σ_i Σ_j C_ijo φ_j(h_i)

    The functions φ_j depend on `basis`:

    "chebyshev":      φ_j = T_j(tanh h), up to `degree`
    "tanh-chebyshev": the same, with h ← tanh(y + b) between layers, and a linear output
    "rbf":            `grid` Gaussians on [−2, 2]
    "b-spline":       splines of this `degree`, on `grid` intervals of [−1, 1]

    The last two vanish far from the origin, so they add Σ_i W_io silu(h_i). `features` and
    `harmonics` are as in MLP.
    """

    widths: Sequence[int]
    basis: str = "chebyshev"
    degree: int = 5
    _: KW_ONLY
    grid: int = 8
    features: FourierNet | None = None
    harmonics: Sequence[int] = (1,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choose("basis", ["chebyshev", "tanh-chebyshev", "rbf", "b-spline"])
        whole_number("grid", self.grid, least=2)
        if whole_number("degree", self.degree) > 30:
            raise ValueError(f"degree must be at most 30; got {self.degree}. Add layers instead.")
        if "chebyshev" in self.basis:
            self._unused("grid", 'basis="rbf" and "b-spline"')
        if self.basis == "rbf":
            self._unused("degree", "the Chebyshev and B-spline bases")

    @property
    def _per_unit(self) -> int:
        counts = {"rbf": self.grid, "b-spline": self.grid + self.degree}
        return counts.get(self.basis, self.degree + 1)

    def _initial(self, units: list[int], rng: np.random.Generator) -> Arrays:
        arrays = {}
        for layer, (n_in, n_out) in enumerate(itertools.pairwise(units)):
            is_output, shape = layer == len(self.widths), (n_in, self._per_unit, n_out)
            if self.basis == "tanh-chebyshev":
                arrays[f"b{layer}"] = np.zeros(n_out)
            if self.basis == "tanh-chebyshev" and is_output:
                arrays["W"] = rng.normal(0, n_in**-0.5, (n_in, n_out))
            elif "chebyshev" in self.basis:
                arrays[f"C{layer}"] = rng.normal(0, 1 / (n_in * self._per_unit), shape)
            else:
                arrays[f"C{layer}"] = rng.normal(0, 0.1 * n_in**-0.5, shape)
                arrays[f"W{layer}"] = rng.uniform(-1, 1, (n_in, n_out)) * n_in**-0.5
        return arrays

    def _layers(self, arrays: Arrays, h: Taylor) -> Taylor:
        last = len(self.widths)
        if self.basis == "tanh-chebyshev":
            for layer in range(last):
                y = self._chebyshev(h.through(tanh), arrays[f"C{layer}"])
                h = (y + arrays[f"b{layer}"]).through(tanh)
            return h @ arrays["W"] + arrays[f"b{last}"]
        for layer in range(last + 1):
            if self.basis == "chebyshev":
                h = self._chebyshev(h.through(tanh), arrays[f"C{layer}"])
            else:
                h = self._edges(h, arrays[f"C{layer}"]) + h.through(silu) @ arrays[f"W{layer}"]
        return h

    def _chebyshev(self, z: Taylor, C: Any) -> Taylor:
        """Σ_ij C_ijo T_j(z_i), with T₀ = 1, T₁ = z and T_{j+1} = 2z·T_j − T_{j−1}."""
        T: list[Any] = [1, z]
        while len(T) <= self.degree:
            T.append(z * T[-1] * 2 + T[-2] * -1)
        by_degree = C[:, 1:].swapaxes(0, 1).reshape(-1, C.shape[2])  # (degree·inputs, outputs)
        return side_by_side(*T[1:]) @ by_degree + C[:, 0].sum(axis=0)

    def _edges(self, h: Taylor, C: Any) -> Taylor:
        """Σ_ij C_ijo φ_j(h_i), for h (n, inputs) and C (inputs, basis, outputs)."""
        bases: dict[str, Function] = {
            "rbf": partial(gaussians, count=self.grid),
            "b-spline": partial(b_splines, degree=self.degree, intervals=self.grid),
        }
        phi = h.linear(lambda u: u[:, :, None]).through(bases[self.basis])
        return phi.linear(lambda u: h.xp.tensordot(u, C, axes=2))

    def _check_order(self, order: int) -> None:
        if self.basis != "b-spline" or self.degree > order:
            return
        message = (
            f"B-splines of degree {self.degree} are too rough for derivatives of order {order}, "
            f"which would {'jump at every knot' if self.degree == order else 'vanish'}. Use "
            f'degree={order + 2}, or basis="chebyshev".'
        )
        if self.degree < order:
            raise ValueError(message)
        warnings.warn(message, stacklevel=6)
