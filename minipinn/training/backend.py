"""The one switch between the backends. JAX is loaded here, and only when it is needed."""

import contextlib
from typing import Any

from minipinn.checks import optional, suggestion
from minipinn.training.techniques import Techniques

BACKENDS = ["c", "numpy", "jax"]

# Measured: a step in C takes at least this many seconds of one core, for each feature and point.
ON_GRID, SCATTERED = 0.3e-9, 5e-9
# A GPU pays if one step, and the whole run, would take this many seconds of one core. No GPU has
# been timed, so both are estimates. They assume that threads make the C core 4 times as fast, and
# that a GPU doubles this again in float64, which takes 30 to 80 times JAX's speed on one core.
# If a step there takes at least 1 ms, it must replace 4·2·1 = 8 ms. If importing JAX and compiling
# take 10 s, the saving of 1/4 − 1/8 of the time repays that in a run of 80 s.
LEAST_STEP, LEAST_RUN = 8e-3, 80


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


def worthwhile_gpu(options: Any, width: int | None, steps: int) -> str | None:
    """The GPU's name, if the backend is left open in `train`'s Options and the run is large."""
    if options.backend or width is None or options.optimizer._has_matrices:
        return None
    sampling = options.sampling
    redrawn = options.techniques.resample or sampling.redrawn is not None
    on_grid = isinstance(sampling.points, tuple) and not redrawn
    seconds = width * sampling.count * (ON_GRID if on_grid else SCATTERED)
    return gpu() if seconds >= LEAST_STEP and seconds * steps >= LEAST_RUN else None


def gpu() -> str | None:
    """The name of the GPU that JAX computes on. Without JAX or a working driver, there is none."""
    with contextlib.suppress(ImportError, RuntimeError):
        library = optional("jax", "jax")
        if library.default_backend() == "gpu":
            return library.devices()[0].device_kind
    return None


def jax() -> Any:
    """The module deep/jax_backend."""
    optional("jax", "jax")
    from minipinn.deep import jax_backend

    return jax_backend


def precision(backend: str | None, dtype: str) -> Any:
    """The context to train in."""
    return jax().precision(dtype) if backend == "jax" else contextlib.nullcontext()
