"""The learning rates of Adam("auto"): one for each parameter, in that parameter's units.

Adam moves every parameter by about its rate in a step. So a coefficient's rate must be a share of
its field's size, and a frequency's a share of 1/length. One number cannot be both in all units.
The loss weights of a network that starts from Informed() are freed of units here too.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.core.loss import balanced
from minipinn.deep.model import Deep
from minipinn.fourier import response
from minipinn.kernels import Array
from minipinn.problem.equations import Equations

# These come from experiment: tests/benchmarks/starts.py measures the result.
COEFFICIENTS = 1.0  # all m together move this many times the field's size, since they move in step
FEWEST = 40  # a narrower network counts as this wide
PHASE = 0.05  # cycles by which a wave shifts, at the point farthest from the origin
CONSTANT = 2e-2  # of an unknown constant's first guess
HALVED_AT = 170  # steps

# These, for a deep network, are customary values and have not been tuned.
WEIGHT = 3e-3  # for its weights, which have no units, and in place of PHASE
DEEP_HALVED_AT = 1000  # it takes longer to find its features


def natural_rates(equations: Equations, loss: Any, theta: Array) -> tuple[Array, int]:
    """A rate for each entry of θ, and the step by which they should have halved."""
    model, _ = loss.unpack(theta)
    farthest = np.abs(equations.region.box).max(axis=0)  # (d,)
    if isinstance(model, Deep):
        arrays = {
            name: np.ones_like(array) * WEIGHT / (farthest if name == "w" else 1)
            for name, array in model.arrays.items()
        }
        rates: Any = replace(model, arrays=arrays)
    else:
        per_field = COEFFICIENTS * response.sizes(equations) / max(len(model.w), FEWEST)
        ab = np.ones(model.a.shape) * per_field[:, None]
        rates = replace(model, a=ab, b=ab, w=np.ones(model.w.shape) * PHASE / farthest)
    packed = loss.pack(rates, CONSTANT * equations.sizes(equations.guesses))
    return np.asarray(packed), DEEP_HALVED_AT if isinstance(model, Deep) else HALVED_AT


def natural_weights(equations: Equations, loss: Any, theta: Array) -> dict[str, float]:
    """Paper A's balance of the loss terms, at random coefficients that give each field its size.

    Near zero, a term without data has hardly any gradient, so a balance there would be far off.
    Only the coefficients' gradients count, since those of w and of the constants have other units.
    """
    series, constants = loss.unpack(theta)
    size = np.ones(series.a.shape) * response.sizes(equations)[:, None] / np.sqrt(len(series.w))
    a, b = size * np.random.default_rng(0).normal(size=(2, *size.shape))
    grown = loss.pack(replace(series, a=a, b=b), constants)
    units = loss.pack(replace(series, a=size, b=size, w=0 * series.w), 0 * constants)
    gradients = {kind: np.asarray(loss(grown, {kind: 1.0}).gradient) for kind in loss.weights}
    return balanced({kind: float(np.linalg.norm(units * g)) for kind, g in gradients.items()})
