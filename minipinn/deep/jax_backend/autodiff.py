"""Derivatives of the user's own network by its input, from JAX's forward mode."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from minipinn.deep.jax_backend import precision
from minipinn.kernels import Array

Orders = tuple[tuple[int, ...], ...]  # q derivatives, each by its order on each axis


def first_parameters(network: Any, seed: int, d: int, fields: int) -> tuple[list[Array], Any]:
    """The leaves of the network's pytree, and its structure. It checks what both functions give."""
    with precision("float64"):
        parameters = _tried(
            f"init(key, {d}, {fields})", network.init, jax.random.key(seed), d, fields
        )
        leaves, tree = jax.tree.flatten(parameters)
        if not leaves or any(np.asarray(leaf).dtype.kind != "f" for leaf in leaves):
            raise TypeError(
                "init must return a pytree of real arrays and nothing else. Keep functions and "
                "whole numbers in apply; for Equinox, use eqx.partition(model, eqx.is_array)."
            )
        call = f"apply(parameters, x) for one point x of shape ({d},)"
        output = _tried(call, jax.eval_shape, network.apply, parameters, jnp.zeros(d))
    if (shape := getattr(output, "shape", None)) != (fields,):
        raise ValueError(
            f"apply must map one point of shape ({d},) to an array of shape ({fields},), with a "
            f"value for each real field; it gave {shape if shape is not None else repr(output)}."
        )
    if not jnp.issubdtype(output.dtype, jnp.floating):
        raise ValueError(
            f"apply must return real numbers; it gave {output.dtype}. A complex field has two "
            "outputs: its real part, and then its imaginary part."
        )
    return [np.asarray(leaf, dtype=float) for leaf in leaves], tree


def _tried(call: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except TypeError as error:  # JAX's own, about shapes and tracers, are of this kind too
        raise TypeError(
            f"The network's {call} failed: {str(error).splitlines()[0]}\nCheck its arguments and "
            "shapes. In apply, use jax.numpy in place of numpy, and jnp.where in place of if."
        ) from error


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def derivatives(network: Any, tree: Any, orders: Orders, arrays: dict[str, Any], x: Any) -> Any:
    """Each derivative at the points x (n, d), as (q, n, fields)."""
    rows, axes = [], jnp.eye(x.shape[1], dtype=x.dtype)
    for alpha in orders:
        f = _bound(network, tree, arrays)
        for l in np.repeat(range(len(alpha)), alpha):
            f = _along(f, axes[l])
        rows.append(jax.vmap(f)(x))
    return jnp.stack(rows)


def evaluated(model: Any, arrays: dict[str, Array], x: Array, orders: Orders) -> Array:
    """The same in NumPy's arrays. JAX compiles for each n, so it is padded to a power of two."""
    padded = np.resize(x, (1 << len(x).bit_length(), x.shape[1]))
    with precision("float64"):
        F = derivatives(model.network, model.tree, orders, arrays, padded)
    return np.asarray(F)[:, : len(x)]


def along_diagonals(model: Any, arrays: dict[str, Array], order: int, n: int) -> Array:
    """The derivatives 0 to `order` by s, on lines start + s·(end − start) for n values of s to 1.

    They are two diagonals of the box, since a kink can run alongside one. It is (order + 1, n, …).
    """
    starts, ends = np.array([model.box, model.box]).swapaxes(0, 1)
    starts[1, 0], ends[1, 0] = model.box[::-1, 0]
    with precision("float64"):
        network, rows = jax.vmap(_bound(model.network, model.tree, arrays)), []

        def f(s: Any) -> Any:
            return network(starts + s * (ends - starts))

        for _ in range(order + 1):
            rows.append(jax.jit(jax.vmap(f))(jnp.linspace(0, 1, n)))
            f = _along(f, 1.0)  # type: ignore[assignment]
    return np.array(rows)


def _bound(network: Any, tree: Any, arrays: dict[str, Any]) -> Callable[[Any], Any]:
    leaves = [jnp.asarray(arrays[str(i)]) for i in range(len(arrays))]
    return functools.partial(network.apply, jax.tree.unflatten(tree, leaves))


def _along(f: Callable[[Any], Any], direction: Any) -> Callable[[Any], Any]:
    return lambda x: jax.jvp(f, (x,), (direction,))[1]
