"""The one switch between the backends. JAX is loaded here, and only when it is needed."""

import contextlib
import importlib.util
from typing import Any

from minipinn.checks import optional, suggestion
from minipinn.training.techniques import Techniques

BACKENDS = ["c", "numpy", "jax"]
GPU_WIDTH = 20_000  # a FourierNet this wide goes to a GPU. It is a guess: no GPU has been timed.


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
    if needs or (backend is None and (width or 0) >= GPU_WIDTH and _has_gpu()):
        return "jax"
    return backend


def jax() -> Any:
    """The module deep/jax_backend."""
    optional("jax", "jax")
    from minipinn.deep import jax_backend

    return jax_backend


def precision(backend: str | None, dtype: str) -> Any:
    """The context to train in."""
    return jax().precision(dtype) if backend == "jax" else contextlib.nullcontext()


def _has_gpu() -> bool:
    return bool(importlib.util.find_spec("jax")) and jax().device() == "gpu"
