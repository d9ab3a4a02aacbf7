"""The one switch between the backends. JAX is loaded here, and only when it is needed."""

import contextlib
from typing import Any

from minipinn.checks import optional, suggestion
from minipinn.training.techniques import Techniques

BACKENDS = ["c", "numpy", "jax"]


def choose(backend: str | None, width: int | None, techniques: Techniques) -> str | None:
    """The backend to train on; None is C where it was built. A deep network has no `width`."""
    if backend is not None and not (isinstance(backend, str) and backend in BACKENDS):
        raise ValueError(f"Unknown backend {backend!r}. {suggestion(backend, BACKENDS)}")
    needs = ["a deep network"] * (width is None) + techniques.changing
    needs += ["float32"] * (techniques.dtype == "float32")
    if needs and backend not in (None, "jax"):
        raise ValueError(
            f'The {backend!r} backend cannot train with {needs[0]}. Use backend="jax", or leave '
            "backend out."
        )
    return "jax" if needs else backend


def jax() -> Any:
    """The module deep/jax_backend."""
    optional("jax", "jax")
    from minipinn.deep import jax_backend

    return jax_backend


def precision(backend: str | None, dtype: str) -> Any:
    """The context to train in."""
    return jax().precision(dtype) if backend == "jax" else contextlib.nullcontext()
