"""The training loop. It knows nothing of what is trained."""

from collections.abc import Callable

from minipinn.core.loss import Iterate
from minipinn.core.optimisers import Differentiable, Optimiser, State

# Called after each step, with the number of steps so far. If it returns True, the run ends.
# Whatever keeps a history, draws new points or changes the weights of the loss does so from here.
# Such a change shows from the next evaluation on: the next step still uses the present gradient.
Watch = Callable[[int, Iterate, State], bool | None]


def descend(
    loss: Differentiable,
    optimiser: Optimiser,
    now: Iterate,
    steps: int,
    state: State | None = None,
    watch: Watch | None = None,
) -> tuple[Iterate, State]:
    """Take up to `steps` steps from `now`, which is loss(θ). Pass a `state` to continue a run."""
    state = state or {}
    for done in range(1, steps + 1):
        now, state = optimiser(loss, now, state)
        if watch and watch(done, now, state):
            break
    return now, state
