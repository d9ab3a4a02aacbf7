"""JAX-PI's ways of changing the loss during training (Wang et al., 2023; Paper A, section 6.5)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import positive_number, suggestion, whole_number

Weighting = str | Mapping[str, float] | None
ADAPTIVE = ("grad-norm", "ntk")
EVERY = 100  # steps between changes of the weights
SPANS = 32  # causal weighting cuts time into this many


@dataclass(frozen=True)
class Techniques:
    """The arguments of `train` that have these names."""

    weighting: Weighting = None
    causal: float = 0.0
    batch: int | None = None
    dtype: str = "float64"
    seed: int = 0

    def __post_init__(self) -> None:
        known = ["start", *ADAPTIVE]
        if not isinstance(self.weighting, Mapping | None) and self.weighting not in known:
            raise ValueError(
                f"Unknown weighting {self.weighting!r}. {suggestion(self.weighting, known)} A dict "
                'such as {"initial": 100} sets fixed weights.'
            )
        positive_number("causal", self.causal, zero=True)
        if self.batch is not None:
            whole_number("batch", self.batch)
        dtype = np.dtype(self.dtype).name if isinstance(self.dtype, type) else str(self.dtype)
        if dtype not in ("float64", "float32"):
            raise ValueError(f'dtype must be "float64" or "float32"; got {self.dtype!r}.')
        object.__setattr__(self, "dtype", dtype)

    @property
    def changing(self) -> list[str]:
        """The arguments that make the loss another function at each step."""
        used = {"batch": self.batch, "causal": self.causal, "weighting": self.weighting in ADAPTIVE}
        return [f"{name}={getattr(self, name)!r}" for name, value in used.items() if value]

    def draw(self, groups: Sequence[tuple[str, int]], step: int) -> list[np.ndarray | None]:
        """The rows of a step's mini-batch, for each kind and number of points; None means all.

        A condition holds on a thinner set than the equation, and gets a quarter as many points.
        """
        if self.batch is None:
            return [None] * len(groups)
        rng, few = np.random.default_rng([self.seed, 2, step]), -(-self.batch // 4)
        sizes = [(n, self.batch if kind in ("equation", "data") else few) for kind, n in groups]
        return [rng.choice(n, size, replace=False) if size < n else None for n, size in sizes]


def adapted(weights: Mapping[str, float], sizes: Mapping[str, float]) -> dict[str, float]:
    """β_i ← 0.9 β_i + 0.1 mean(n)/n_i, which makes every term pull equally hard.

    n_i is the norm of a term's gradient, or the mean of its tangent kernel's diagonal.
    """
    mean = float(np.mean(list(sizes.values())))
    if not 0 < mean < np.inf:
        return dict(weights)
    return {k: 0.9 * beta + 0.1 * mean / (sizes[k] + 1e-5 * mean) for k, beta in weights.items()}


def causal_weights(xp: Any, progress: Any, squares: Any, tolerance: float) -> Any:
    """c = exp(−tolerance · Σ_earlier spans mean r²): a time counts once those before it are learnt.

    progress (n,) is the time of each point, from 0 to 1, and squares (n,) its r².
    """
    span = xp.clip((SPANS * progress).astype(int), 0, SPANS - 1)
    member = span == xp.arange(SPANS)[:, None]  # (spans, n)
    means = member @ squares / xp.maximum(member.sum(axis=1), 1)
    return xp.exp(-tolerance * (xp.cumsum(means) - means))[span]
