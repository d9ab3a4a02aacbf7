"""The loss of `fit` in JAX (Paper B, eq. 51). Only `fit` loads this, and only when it is called.

    L = mean over samples of  rms(v − v̂) / range(v)  +  weight · rms(𝓑(v) − 𝓑(v̂)) / range(𝓑)

The ranges are those of the training set. The paper has norms in place of root mean squares, which
makes its weight √(bins / points): 0.06 on its images, but 0.7 on a time series.

Where the fine scales are uncertain, the first term is least for a blurred guess. The second asks
for their energy, wherever they lie.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minipinn.core.loss import Iterate
from minipinn.deep.jax_backend.flat import Flat
from minipinn.deep.model import Arrays
from minipinn.kernels import Array
from minipinn.operators.layers import Architecture
from minipinn.operators.spectrum import log_spectrum


class OperatorLoss(Flat):
    """Call it on θ, for the samples in `batch`. a and v are normalised; `rows` are trained on."""

    linear = False

    def __init__(
        self,
        model: Architecture,
        arrays: Arrays,
        a: Array,
        v: Array,
        rows: np.ndarray,
        weight: float,
    ) -> None:
        self.model, self.a, self.v, self.batch = model, a, v, rows
        self.names, self.shapes = list(arrays), tuple(array.shape for array in arrays.values())
        self.ranges = [float(np.ptp(u)) or 1.0 for u in (v[rows], log_spectrum(np, v[rows]))]
        self.beta = np.array([1, weight], dtype=np.float32)
        self._value = jax.jit(self._weighted)
        self._gradient = jax.jit(jax.value_and_grad(self._weighted))

    def __call__(self, theta: Any) -> Iterate:
        loss, gradient = self._gradient(theta, self.beta, self.a[self.batch], self.v[self.batch])
        return Iterate(theta, float(loss), gradient, {})

    def over(self, theta: Any, rows: np.ndarray) -> float:
        """The loss of these samples, a batch at a time."""
        parts = np.split(rows, np.arange(len(self.batch), len(rows), len(self.batch)))
        sums = (len(i) * float(self._value(theta, self.beta, self.a[i], self.v[i])) for i in parts)
        return sum(sums) / len(rows)

    def cosine(self, theta: Any) -> float:
        """Between the gradients of the two terms: below 0 they pull apart (appendix E.4)."""
        data = self.a[self.batch], self.v[self.batch]
        g, h = (self._gradient(theta, beta, *data)[1] for beta in np.eye(2, dtype=np.float32))
        return float(g @ h) / (float(jnp.linalg.norm(g) * jnp.linalg.norm(h)) or 1)

    def unpack(self, theta: Any) -> Arrays:
        return dict(zip(self.names, self.pieces(theta), strict=True))

    def _weighted(self, theta: Any, beta: Any, a: Any, v: Any) -> Any:
        guess = self.model._apply(jnp, self.unpack(theta), a, v.shape[1:])
        loss = beta[0] * _mean_rms(guess - v) / self.ranges[0]
        if self.beta[1]:
            miss = log_spectrum(jnp, guess) - log_spectrum(jnp, v)
            loss += beta[1] * _mean_rms(miss) / self.ranges[1]
        return loss


def _mean_rms(e: Any) -> Any:
    """The tiny addend keeps the gradient finite at e = 0."""
    return jnp.sqrt((e.reshape(len(e), -1) ** 2).mean(axis=1) + 1e-20).mean()
