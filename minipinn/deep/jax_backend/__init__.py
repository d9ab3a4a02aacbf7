"""The JAX backend. training/backend.py loads it on demand."""

import contextlib
from collections.abc import Iterator

import jax

from minipinn.deep.jax_backend.loss import JaxLoss

__all__ = ["JaxLoss", "precision"]


@contextlib.contextmanager
def precision(dtype: str) -> Iterator[None]:
    """Compute in this type, within the block and on this thread only."""
    with jax.enable_x64(dtype == "float64"), jax.default_matmul_precision("highest"):
        yield
