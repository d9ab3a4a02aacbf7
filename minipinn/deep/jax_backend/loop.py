"""Many steps in one compiled loop, which never leaves the device.

The step is the optimiser's own `_move`, called on JAX's tracers in place of arrays. What differs
from step to step, the learning rate and the mini-batch, is sent ahead as a table with a row for
each. What the history needs comes back in one table too. θ and the optimiser's state do not move.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.deep.jax_backend.flat import Flat
from minipinn.deep.jax_backend.program import KEPT_PROGRAMS, Inputs, Program, compile_once


class TracedLoss(Flat):
    """The loss as an optimiser sees it inside the loop, where no value is known yet."""

    def __init__(self, program: Program, beta: Any, inputs: Inputs) -> None:
        self.program, self.beta, self.inputs, self.shapes = program, beta, inputs, program.shapes

    def __call__(self, theta: Any) -> Iterate:
        differentiated = compile_once(self.program).gradient
        (_, (loss, *terms)), gradient = differentiated(theta, self.beta, self.inputs)
        return Iterate(theta, loss, gradient, dict(zip(self.program.terms, terms, strict=True)))

    def when(self, condition: Any, function: Callable[[Any], Any], value: Any) -> Any:
        return jax.lax.cond(condition, function, lambda same: same, value)


@functools.lru_cache(maxsize=KEPT_PROGRAMS)
def compile_loop(program: Program, optimizer: Any) -> Any:
    """The tables have a fixed length, of which `count` rows are used. So it is compiled once."""
    (constants,) = program.shapes[-1]

    def loop(start: Any, count: Any, rates: Any, batches: Any, beta: Any, inputs: Inputs) -> Any:
        """From `start` = (θ, ∇L, state) to the same after `count` steps, with their figures."""

        def step(i: Any, carried: tuple[Any, Any, State, Any]) -> tuple[Any, Any, State, Any]:
            theta, gradient, state, figures = carried
            rows = [None if batch is None else batch[i] for batch in batches]
            loss = TracedLoss(program, beta, inputs._replace(rows=rows))
            new, state = optimizer._move(loss, Iterate(theta, 0, gradient, {}), state, rates[i])
            row = [abs(new.gradient).max(), new.loss, *new.terms.values()]
            row.append(new.theta[len(theta) - constants :])
            return new.theta, new.gradient, state, figures.at[i].set(jnp.hstack(row))

        figures = jnp.zeros((len(rates), 2 + len(program.terms) + constants))
        return jax.lax.fori_loop(0, count, step, (*start, figures))

    return jax.jit(loop)
