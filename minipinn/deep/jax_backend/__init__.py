"""The JAX backend. training/backend.py loads it on demand."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.experimental

from minipinn.deep.jax_backend.loss import JaxLoss

__all__ = ["JaxLoss", "is_traced", "precision"]


def is_traced(array: Any) -> bool:
    return isinstance(array, jax.core.Tracer)


@contextlib.contextmanager
def precision(dtype: str) -> Iterator[None]:
    """Compute in this type, within the block and on this thread only."""
    home: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # it moved in JAX 0.8
    with home.enable_x64(dtype == "float64"), jax.default_matmul_precision("highest"):
        yield
