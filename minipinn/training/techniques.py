"""JAX-PI's ways of changing the loss during training (Wang et al., 2023; Paper A, section 6.5).

Changing weights and mini-batches are chosen here. Causal weights depend on the residual at each
point, so the loss itself computes them, with deep/causal.py. Resampling is in resample.py.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import positive_number, suggestion, whole_number
from minipinn.core.loss import gradient_norms
from minipinn.kernels import Array

Schedule = Mapping[int, float]  # a weight at some steps
Weighting = str | Mapping[str, float | Schedule] | None
Batch = int | tuple[int, int] | None  # a pair is for the equation, and for each condition
ADAPTIVE = ("grad-norm", "ntk")
ADAPT_EVERY = 100  # steps between changes of the weights
CONDITION_SHARE = 1 / 4  # of a mini-batch: a condition holds on a thinner set than the equation


@dataclass(frozen=True)
class Techniques:
    """The arguments of `train` that have these names."""

    weighting: Weighting = None
    causal: float = 0.0
    batch: Batch = None
    dtype: str = "float64"
    seed: int = 0
    resample: int | None = None

    def __post_init__(self) -> None:
        known = ["start", *ADAPTIVE]
        is_known = isinstance(self.weighting, str) and self.weighting in known
        if not isinstance(self.weighting, Mapping | None) and not is_known:
            raise ValueError(
                f"Unknown weighting {self.weighting!r}. {suggestion(self.weighting, known)} A dict "
                'such as {"initial": 100} sets fixed weights.'
            )
        positive_number("causal", self.causal, zero=True)
        if self.resample is not None:
            whole_number("resample", self.resample)
        if self.batch is not None:
            is_pair = isinstance(self.batch, tuple | list) and len(self.batch) == 2
            for count in self.batch if is_pair else [self.batch]:  # type: ignore[union-attr]
                whole_number("batch", count)
        dtype = np.dtype(self.dtype).name if isinstance(self.dtype, type) else str(self.dtype)
        if dtype not in ("float64", "float32"):
            raise ValueError(f'dtype must be "float64" or "float32"; got {self.dtype!r}.')
        object.__setattr__(self, "dtype", dtype)

    @property
    def reweights(self) -> bool:
        """Do the weights change during the run?"""
        if isinstance(self.weighting, Mapping):
            return any(isinstance(weight, Mapping) for weight in self.weighting.values())
        return self.weighting in ADAPTIVE

    @property
    def changing(self) -> list[str]:
        """The arguments that make the loss another function at each step."""
        used = {"batch": self.batch, "causal": self.causal, "weighting": self.reweights}
        return [f"{name}={getattr(self, name)!r}" for name, value in used.items() if value]

    @property
    def batch_sizes(self) -> Sequence[int]:
        """The points of a mini-batch: for the equation and for data, and for each condition."""
        given: Any = self.batch or 0
        is_pair = isinstance(given, tuple | list)
        return given if is_pair else (given, math.ceil(CONDITION_SHARE * given))

    def acts_at(self, step: int) -> bool:
        """Are the weights or the points changed at this step? No compiled loop may pass over it."""
        periods = [ADAPT_EVERY if self.reweights else None, self.resample]
        return any(period and step % period == 0 for period in periods)

    def update(self, loss: Any, theta: Array, step: int) -> None:
        """Set the weights and the mini-batch with which the next iterate will be evaluated."""
        if self.reweights and step % ADAPT_EVERY == 0:
            loss.weights = self._next_weights(loss, theta, step)
        if self.batch:
            loss.draw(step + 1)

    def _next_weights(self, loss: Any, theta: Array, step: int) -> dict[str, float]:
        if isinstance(self.weighting, Mapping):
            return {term: weight_at(self.weighting.get(term, 1.0), step) for term in loss.weights}
        by_kernel = self.weighting == "ntk"
        norms = loss.kernel_traces(theta) if by_kernel else gradient_norms(loss, theta)
        return adapted(loss.weights, norms)

    def draw(self, groups: Sequence[tuple[str, int]], step: int) -> list[np.ndarray | None]:
        """The rows of a step's mini-batch, for each kind and number of points; None means all."""
        if self.batch is None:
            return [None] * len(groups)
        rng = np.random.default_rng([self.seed, 2, step])
        many, few = self.batch_sizes
        counts = [(n, many if kind in ("equation", "data") else few) for kind, n in groups]
        return [rng.choice(n, count, replace=False) if count < n else None for n, count in counts]


def checked_weight(term: str, weight: Any) -> float | Schedule:
    """A user's weight: a number, or a schedule, whose steps are put in order."""
    name = f"The weight of {term!r}"
    if not isinstance(weight, Mapping):
        return positive_number(name, weight, zero=True)
    if not weight:
        raise ValueError(f"{name} is an empty schedule. Write one such as {{0: 1, 5000: 100}}.")
    steps = sorted(whole_number(f"A step in the schedule of {term!r}", s, least=0) for s in weight)
    return {step: positive_number(f"{name} at step {step}", weight[step]) for step in steps}


def weight_at(weight: float | Schedule, step: int) -> float:
    """log β is linear between the steps of a schedule, and constant before and after them."""
    if not isinstance(weight, Mapping):
        return weight
    last_change = step - step % ADAPT_EVERY
    return math.exp(np.interp(last_change, list(weight), np.log(list(weight.values()))))


def adapted(weights: Mapping[str, float], norms: Mapping[str, float]) -> dict[str, float]:
    """β_i ← 0.9 β_i + 0.1 mean(n)/n_i, which makes every term pull equally hard.

    n_i is the norm of a term's gradient, or the mean of its tangent kernel's diagonal.
    """
    mean = float(np.mean(list(norms.values())))
    if not 0 < mean < np.inf:
        return dict(weights)
    return {k: 0.9 * beta + 0.1 * mean / (norms[k] + 1e-5 * mean) for k, beta in weights.items()}
