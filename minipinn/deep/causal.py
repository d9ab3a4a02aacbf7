"""Causal weighting (Wang et al., 2023): a time counts in the loss once earlier ones are learnt."""

from typing import Any

INTERVALS = 32  # time is cut into this many


def causal_weights(xp: Any, progress: Any, squares: Any, tolerance: float) -> Any:
    """c = exp(−tolerance · Σ_earlier intervals mean r²), for NumPy or jax.numpy as `xp`.

    progress (n,) is the time of each point, from 0 to 1, and squares (n,) its r².
    """
    interval = xp.clip((INTERVALS * progress).astype(int), 0, INTERVALS - 1)
    member = interval == xp.arange(INTERVALS)[:, None]  # (intervals, n)
    means = member @ squares / xp.maximum(member.sum(axis=1), 1)
    return xp.exp(-tolerance * (xp.cumsum(means) - means))[interval]
