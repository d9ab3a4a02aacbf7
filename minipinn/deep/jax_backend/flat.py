"""What lets the optimisers of optim/ work on a flat vector θ that lives on JAX's device."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

from minipinn.kernels import twin
from minipinn.optim.base import Shapes, pieces


class Flat:
    """A base for losses. θ holds arrays of these `shapes`, one after another."""

    shapes: Shapes
    kernels: Any = SimpleNamespace(gd=jax.jit(twin.gd), adam=jax.jit(twin.adam))

    def pieces(self, theta: Any) -> list[Any]:
        return pieces(theta, self.shapes)

    def compiled(self, function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
        return _compiled(function, *fixed)

    def when(self, condition: bool, function: Callable[[Any], Any], value: Any) -> Any:
        return function(value) if condition else value


@functools.lru_cache(maxsize=32)
def _compiled(function: Callable[..., Any], *fixed: Any) -> Callable[..., Any]:
    return jax.jit(functools.partial(function, jnp, *fixed))
