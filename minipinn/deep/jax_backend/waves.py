"""The Fourier-feature network in JAX. It is `forward` of kernels/twin.py; JAX finds the adjoint.

    D_o f(centre_i + offset_j) = Re Σ_k exp(z_k·centre_i) · [σ_o(z_k) c_k exp(z_k·offset_j)]

The symbol σ gives the derivatives, so no autodiff is nested. On a grid the sum is one matrix
product. Scattered points are centres with the single offset 0.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minipinn.deep.functions import sin_cos
from minipinn.kernels import Operators

TABLE = 2**21  # the most entries in a table of points by features


def values(
    arrays: dict[str, Any], x: Any, lines: Any, requests: Sequence[tuple[int, Operators]]
) -> list[Any]:
    """For each field and its operators, (q, n) values at x (n, d), which `lines` may cover.

    arrays["ab"] is (2·fields, m): a and b of each field in turn. arrays["w"] is (m, d).
    `lines` is None, or the centres, offsets and index of kernels/points.py's Lines.
    """
    centres, offsets, index = lines or (x, np.zeros((1, x.shape[1])), slice(None))
    counts = [len(operators) for _, operators in requests]

    def partial_sum(ab: Any, w: Any) -> Any:
        c = ab[0::2] - 1j * ab[1::2]
        C = jnp.concatenate([_symbols(ops, 2j * np.pi * w) * c[field] for field, ops in requests])
        sin, cos = sin_cos(jnp, 2 * np.pi * w @ offsets.T)
        B = C[:, :, None] * jax.lax.complex(cos, sin)  # (q, m, offsets)
        sin, cos = sin_cos(jnp, 2 * np.pi * centres @ w.T)
        return cos @ B.real - sin @ B.imag  # (q, centres, offsets)

    ab, w = arrays["ab"], arrays["w"]
    chunks = min(len(w), math.ceil(len(w) * (len(centres) + sum(counts) * len(offsets)) / TABLE))
    if chunks == 1:
        F = partial_sum(ab, w)
    else:  # `checkpoint` has each chunk's tables computed again for the gradient, and not stored
        spare = -len(w) % chunks
        ab = jnp.pad(ab, [(0, 0), (0, spare)]).reshape(len(ab), chunks, -1).swapaxes(0, 1)
        w = jnp.pad(w, [(0, spare), (0, 0)]).reshape(chunks, -1, w.shape[1])
        add = jax.checkpoint(lambda F, chunk: (F + partial_sum(*chunk), None))
        F, _ = jax.lax.scan(add, jnp.zeros((sum(counts), len(centres), len(offsets))), (ab, w))
    F = F.reshape(len(F), -1)
    return jnp.split(F[:, index], np.cumsum(counts)[:-1].tolist())


def _symbols(operators: Operators, z: Any) -> Any:
    """σ_o(z_k), as (q, m). Whole powers keep the gradient finite at z = 0."""
    monomials = [
        math.prod((z[:, l] ** k for l, k in enumerate(orders) if k), start=jnp.ones(len(z)))
        for orders in operators.orders.tolist()
    ]
    return operators.weights @ jnp.stack(monomials)
