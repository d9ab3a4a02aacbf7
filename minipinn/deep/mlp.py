"""The multilayer perceptron, with the activations of Paper B and two devices of JAX-PI."""

import itertools
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from minipinn.checks import positive_number, switch
from minipinn.deep.functions import sine, tanh
from minipinn.deep.model import Arrays, DeepNet
from minipinn.deep.taylor import Taylor
from minipinn.fourier.network import FourierNet


@dataclass(frozen=True)
class MLP(DeepNet):
    """h ← f(h·W + b) for each of the hidden `widths`, and then a linear layer.

    activation: "tanh"; "siren", sin(ωz) with ω = `omega` in the first layer and 1 after it; or
                "adaptive-tanh", tanh(a·z) with a trained slope a for each layer
    features:   a FourierNet, whose cosines and sines become the first layer
    slope_recovery: the weight in the loss of 1/mean(exp a), which raises the slopes (B, eq. 43)
    modified:   each layer blends two encodings U and V of the input: h ← h·U + (1 − h)·V
    factorised: random weight factorisation: W is trained as V·diag(g)
    harmonics:  without `features`, the multiples of a periodic coordinate's frequency to feed in
    """

    widths: Sequence[int]
    activation: str = "tanh"
    features: FourierNet | None = None
    _: KW_ONLY
    omega: float = 30.0
    slope_recovery: float = 1e-3
    modified: bool = False
    factorised: bool = False
    harmonics: Sequence[int] = (1,)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choose("activation", ["tanh", "siren", "adaptive-tanh"])
        positive_number("omega", self.omega)
        positive_number("slope_recovery", self.slope_recovery, zero=True)
        if self.activation != "siren":
            self._unused("omega", 'activation="siren"')
        if self.activation != "adaptive-tanh":
            self._unused("slope_recovery", 'activation="adaptive-tanh"')
        switch("modified", self.modified)
        switch("factorised", self.factorised)
        if self.modified and len(set(self.widths)) > 1:
            raise ValueError(f"A modified MLP needs equal widths; got {list(self.widths)}.")

    def _initial(self, units: list[int], rng: np.random.Generator) -> Arrays:
        shapes: dict[Any, Any] = dict(enumerate(itertools.pairwise(units)))
        shapes |= {"U": shapes[0], "V": shapes[0]} if self.modified else {}
        arrays = {}
        for layer, (n_in, n_out) in shapes.items():
            W = rng.normal(0, np.sqrt(2 / (n_in + n_out)), (n_in, n_out))  # Glorot's rule
            b = np.zeros(n_out)
            if self.activation == "siren" and layer != len(self.widths):
                reach = 1 / n_in if layer in (0, "U", "V") else np.sqrt(6 / n_in)
                W, b = rng.uniform(-reach, reach, W.shape), rng.uniform(-reach, reach, n_out)
            if self.factorised:
                arrays[f"g{layer}"] = np.exp(rng.normal(1, 0.1, n_out))
            arrays |= {f"W{layer}": W / arrays.get(f"g{layer}", 1), f"b{layer}": b}
        if self.activation == "adaptive-tanh":
            arrays["slopes"] = np.ones(len(self.widths))
        return arrays

    def _layers(self, arrays: Arrays, h: Taylor) -> Taylor:
        def affine(layer: int | str, h: Taylor) -> Taylor:
            return h @ (arrays[f"W{layer}"] * arrays.get(f"g{layer}", 1)) + arrays[f"b{layer}"]

        def activated(z: Taylor, depth: int) -> Taylor:
            if self.activation == "siren":
                return (z * self.omega if depth == 0 else z).through(sine)
            return (z * arrays["slopes"][depth] if "slopes" in arrays else z).through(tanh)

        if self.modified:
            U, V = activated(affine("U", h), 0), activated(affine("V", h), 0)
        for layer in range(len(self.widths)):
            h = activated(affine(layer, h), layer)
            if self.modified:
                h = h * (U + V * -1) + V
        return affine(len(self.widths), h)

    def _penalty(self, xp: Any, arrays: Arrays) -> Any:
        if "slopes" not in arrays:
            return None
        return self.slope_recovery**0.5 / xp.sqrt(xp.exp(arrays["slopes"]).mean())
