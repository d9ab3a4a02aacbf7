"""The numerical kernels: the C core and its NumPy twin. The backend is chosen here."""

import contextlib
import contextvars
import functools
import os
import warnings
from collections.abc import Iterator
from typing import Protocol

from threadpoolctl import threadpool_limits

from minipinn.kernels import twin
from minipinn.kernels.native import Native, usable_builds
from minipinn.kernels.points import GRID_LIMIT, Array, Points, grid, tensor_product
from minipinn.kernels.twin import Frequencies, Gradient, Operators

__all__ = [
    "GRID_LIMIT",
    "Array",
    "Frequencies",
    "Kernels",
    "Operators",
    "Points",
    "choose",
    "grid",
    "tensor_product",
]

_NO_CORE = (
    "minipinn was installed without its C core. To build it, install a C compiler (GCC or Clang) "
    "and reinstall minipinn with pip's --no-cache-dir."
)
_SHARING = contextvars.ContextVar("sharing the cores", default=False)


class Kernels(Protocol):
    """What a backend provides. twin.py documents each function."""

    def forward(
        self, a: Array, b: Array, w: Frequencies, operators: Operators, points: Points
    ) -> Array: ...

    def features(
        self, w: Frequencies, operators: Operators, points: Points, G: Array, J: Array
    ) -> None: ...

    def backward(
        self,
        a: Array,
        b: Array,
        w: Array,
        operators: Operators,
        points: Points,
        G: Array,
        frozen: bool,
    ) -> Gradient: ...

    def gd(self, theta: Array, gradient: Array, lr: float) -> Array: ...

    def adam(
        self,
        theta: Array,
        gradient: Array,
        mean: Array,
        square: Array,
        lr: float,
        beta1: float,
        beta2: float,
        eps: float,
        count: int,
    ) -> tuple[Array, Array, Array]: ...


def choose(backend: str | None = None) -> Kernels:
    """The kernels of "c" or "numpy". None means C where it was built."""
    if backend == "numpy":
        return twin
    if builds := usable_builds():
        return Native(builds[-1], thread_count())
    if backend == "c":
        raise RuntimeError(_NO_CORE)
    _say_once_that_c_is_missing()
    return twin


def thread_count() -> int:
    """MINIPINN_THREADS if it is set, and otherwise the cores that this process may use."""
    if _SHARING.get():
        return 1
    if setting := os.environ.get("MINIPINN_THREADS"):
        if not setting.isdecimal() or not 1 <= int(setting) <= 1024:
            raise ValueError(f"MINIPINN_THREADS must be from 1 to 1024; got {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Within this block the C core and BLAS keep to one core, since other runs have the rest."""
    token = _SHARING.set(True)
    try:
        with threadpool_limits(1):
            yield
    finally:
        _SHARING.reset(token)


@functools.cache
def _say_once_that_c_is_missing() -> None:
    warnings.warn(f"Running on the slower NumPy kernels: {_NO_CORE}", stacklevel=4)
