"""The multilayer perceptron, with the activations of Paper B and three devices of JAX-PI."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from minipinn.checks import positive_number, switch
from minipinn.deep import activations
from minipinn.deep.functions import sine, tanh
from minipinn.deep.model import Arrays, DeepNet
from minipinn.deep.taylor import Function, Taylor
from minipinn.fourier.network import FourierNet

SMOOTH: dict[str, Function] = {"tanh": tanh, "siren": sine, "sine": sine, "adaptive-tanh": tanh}


@dataclass(frozen=True)
class MLP(DeepNet):
    """A multilayer perceptron: h ← f(h·W + b) for each of the hidden `widths`, then a linear layer.

    activation: "tanh"; "siren", sin(ωz) with ω = `omega` in the first layer and 1 after it;
                "sine", the same from Glorot's (Xavier) weights, whose frequencies are lower;
                "adaptive-tanh", tanh(a·z) with a trained slope a for each layer; "relu"; or any
                formula in z, such as "z*tanh(z)"
    features:   a FourierNet, whose cosines and sines become the first layer
    slope_recovery: the weight in the loss of 1/mean(exp a), which raises the slopes (B, eq. 43)
    modified:   each layer blends two encodings U and V of the input: h ← h·U + (1 − h)·V
    factorised: random weight factorisation: W is trained as V·diag(g)
    harmonics:  without `features`, the multiples of a periodic coordinate's frequency to feed in
    time_period: make the network periodic in t, and train the period from this first guess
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
    time_period: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choose_activation()
        if self.time_period is not None:
            positive_number("time_period", self.time_period)
        positive_number("omega", self.omega)
        positive_number("slope_recovery", self.slope_recovery, zero=True)
        if SMOOTH.get(self.activation) is not sine:
            self._unused("omega", 'activation="siren" and "sine"')
        if self.activation != "adaptive-tanh":
            self._unused("slope_recovery", 'activation="adaptive-tanh"')
        switch("modified", self.modified)
        switch("factorised", self.factorised)
        if self.modified and len(set(self.widths)) > 1:
            raise ValueError(f"A modified MLP needs equal widths; got {list(self.widths)}.")

    def _choose_activation(self) -> None:
        try:
            return self._choose("activation", [*SMOOTH, *activations.NAMED])
        except ValueError as unknown:
            text = self.activation
            if not isinstance(text, str) or (text != "z" and text.replace("-", "").isalpha()):
                advice = 'Or write a formula in z as text, such as "z*tanh(z)".'
                raise ValueError(f"{unknown} {advice}") from None
        try:
            activations.check(text)
        except ValueError as fault:
            raise ValueError(f"The activation {text!r} must be a formula in z. {fault}") from None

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
            if self.activation == "sine":  # uniform, with the same variance
                W = rng.uniform(-1, 1, W.shape) * np.sqrt(6 / (n_in + n_out))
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
            if f is sine and depth == 0:
                z = z * self.omega
            return (z * arrays["slopes"][depth] if "slopes" in arrays else z).through(f)

        f = SMOOTH.get(self.activation, partial(activations.formula, text=self.activation))
        if self.modified:
            U, V = activated(affine("U", h), 0), activated(affine("V", h), 0)
        for layer in range(len(self.widths)):
            h = activated(affine(layer, h), layer)
            if self.modified:
                h = h * (U + V * -1) + V
        return affine(len(self.widths), h)

    def _has_order(self, order: int) -> bool:
        return self.activation in SMOOTH or not activations.missing_order(self.activation, order)

    def _check_order(self, order: int) -> None:
        if self._has_order(order):
            return
        k = activations.missing_order(self.activation, order) or 0
        flat = activations.derivative(self.activation, k).is_zero
        warnings.warn(
            f"The activation {self.activation!r} is not smooth enough for this problem, which has "
            f"derivatives of order {order}: its {_ordinal(k)} derivative "
            f"{'is zero, except that it ' * bool(flat)}does not exist where "
            f"{f'its {_ordinal(k - 1)} derivative' if k > 1 else 'it'} jumps. No collocation point "
            "sees those jumps, so the loss can fall while the solution stays wrong. Use a smooth "
            'activation, such as "tanh".',
            stacklevel=6,
        )

    def _penalty(self, xp: Any, arrays: Arrays) -> Any:
        if "slopes" not in arrays:
            return None
        return self.slope_recovery**0.5 / xp.sqrt(xp.exp(arrays["slopes"]).mean())


def _ordinal(k: int) -> str:
    return {1: "first", 2: "second", 3: "third"}.get(k, f"{k}th")
