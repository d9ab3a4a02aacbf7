"""The user's own JAX network. Its derivatives come from JAX's autodiff, and not from taylor.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.analysis.accuracy import highest_order
from minipinn.checks import optional
from minipinn.deep.activations import first_jump
from minipinn.deep.model import Arrays, Deep, DeepNet
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.problem import Problem

UNITS = 200  # the numbers that one point is taken to produce, for the estimate of memory
ON_LINE = 4097  # points at which its smoothness is examined
SHAKE = 0.1  # its parameters are moved by this for the checks, since some start at zero
REPEATS = 1e-5  # a periodic network repeats to this share of its size, even in float32


@dataclass(frozen=True, eq=False)
class Network(DeepNet):
    """Any network that JAX can differentiate.

    init(key, inputs, outputs): its parameters, as any pytree of real arrays, for so many
                                coordinates and fields
    apply(parameters, x):       the fields (outputs,) at one point x (inputs,), in `domain` order

    It gets the coordinates unscaled. Along a periodic one, it must repeat by itself.
    """

    init: Callable[..., Any]
    apply: Callable[..., Any]
    features = None

    def __post_init__(self) -> None:
        if not callable(self.init) or not callable(self.apply):
            raise TypeError("Network takes two functions: init(key, inputs, outputs), apply(p, x).")

    def _units(self) -> int:
        return UNITS

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> "OwnDeep":
        model = self._unchecked(problem, seed)
        rng, region = np.random.default_rng(0), problem.equations.region
        shaken = {k: v + SHAKE * rng.normal(size=v.shape) for k, v in model.arrays.items()}
        order = highest_order(problem.equations)
        along = _jax().along_diagonals(model, shaken, order, ON_LINE)
        if missing := first_jump(along, 1 / (ON_LINE - 1)):
            raise ValueError(
                f"The problem has derivatives of order {order}, but the network has none of order "
                f"{missing}: the one before jumps, or is not finite. Use a smooth activation, such "
                "as tanh in place of relu."
            )
        for l in np.flatnonzero(region.periodic):
            x = rng.uniform(region.low, region.high, (16, region.d))
            x = np.vstack([x, x + region.lengths * (np.arange(region.d) == l)])
            here, beyond = np.split(_jax().evaluated(model, shaken, x, ((0,) * region.d,))[0], 2)
            if np.abs(here - beyond).max() > REPEATS * np.abs(here).max():
                raise ValueError(
                    f"{region.names[l]} is periodic, but the network does not repeat along it. Let "
                    f"it in only through the cosine and sine of 2π·{region.names[l]}/"
                    f"{region.lengths[l]:g}."
                )
        return model

    def _unchecked(self, problem: Problem, seed: int) -> "OwnDeep":
        region, fields = problem.equations.region, len(problem.equations.fields)
        leaves, tree = _jax().first_parameters(self, seed, region.d, fields)
        arrays = {str(i): leaf for i, leaf in enumerate(leaves)}
        return OwnDeep(self, arrays, region.box, np.zeros(region.d, dtype=bool), None, tree)


@dataclass(frozen=True)
class OwnDeep(Deep):
    """`arrays` holds the leaves of the parameters' pytree, by number."""

    tree: Any = None

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        orders = tuple(map(tuple, operators.orders.tolist()))
        return operators.weights @ _jax().evaluated(self, self.arrays, points.x, orders)[..., field]

    def values(
        self, xp: Any, arrays: Arrays, x: Any, requests: Sequence[tuple[int, Operators]]
    ) -> list[Any]:
        wanted = [list(map(tuple, operators.orders.tolist())) for _, operators in requests]
        orders = tuple(sorted(set().union(*wanted)))
        F = _jax().derivatives(self.network, self.tree, orders, arrays, x)
        return [
            operators.weights @ xp.stack([F[orders.index(alpha), :, field] for alpha in each])
            for (field, operators), each in zip(requests, wanted, strict=True)
        ]

    @property
    def formula(self) -> Any:
        return self.network, self.tree

    def describe(self) -> dict[str, Any]:
        """A file cannot hold the two functions."""
        return {"network": {"kind": "Network"}, "arrays": self.arrays}


def restored(network: Any, problem: Problem, arrays: Arrays) -> OwnDeep:
    """The network of a saved file, from its arrays and the user's functions."""
    if not isinstance(network, Network):
        raise ValueError(
            "This file holds the parameters of your own network, but not its functions. Pass "
            "them, as in load(path, network=deep.Network(init, apply))."
        )
    model = network._unchecked(problem, 0)
    ours, saved = ([leaf.shape for leaf in each.values()] for each in (model.arrays, arrays))
    if ours != saved:
        raise ValueError(
            f"The file has parameters of the shapes {saved}, and this network {ours}. Pass the "
            "network that was trained."
        )
    model.arrays.update(arrays)
    return model


def _jax() -> Any:
    optional("jax", "jax")
    from minipinn.deep.jax_backend import autodiff

    return autodiff
