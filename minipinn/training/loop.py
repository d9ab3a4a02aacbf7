"""The training loop, for PINNs and neural operators alike:

    θ, state ← optimiser(θ, ∇L(θ), state)

It knows nothing of what is trained. A Monitor keeps the record, and may change the loss.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from tqdm import tqdm

from minipinn.optim.base import Finished, Iterate, Objective, Optimizer, State
from minipinn.solution.status import Status


class Monitor(Protocol):
    """What happens around each step. Steps count from 0."""

    def before_step(self, step: int, now: Iterate) -> None:
        """Prepare the loss with which the next iterate is evaluated, such as its mini-batch."""

    def after_step(self, step: int, new: Iterate) -> Status | None:
        """Record the step. Or return why the run must end, and then `new` is discarded."""

    def summary(self) -> str:
        """A few words for the progress bar."""


class Run(NamedTuple):
    """The last iterate that was accepted, after `steps` steps, and why there were no more."""

    now: Iterate
    state: State
    steps: int
    status: Status
    reason: str = ""  # in the words of the optimiser if it stalled, or of `watch`


def descend(
    objective: Objective,
    optimizer: Optimizer,
    now: Iterate,
    state: State,
    steps: int,
    monitor: Monitor,
    progress: bool,
    watch: Callable[[Run], str] | None = None,
) -> Run:
    """Take up to `steps` steps from `now`. Ctrl-C ends the run, and keeps what was done.

    `watch` sees the run after each step, and may end it by giving a reason.
    """
    done = 0
    try:
        with tqdm(total=steps, desc="train", unit="step", disable=not progress) as bar:
            while done < steps:
                monitor.before_step(done, now)
                new, new_state = optimizer._step(objective, now, state)
                if status := monitor.after_step(done, new):
                    return Run(now, state, done, status)
                now, state, done = new, new_state, done + 1
                bar.set_postfix_str(monitor.summary(), refresh=False)
                bar.update()
                if watch and (why := watch(Run(now, state, done, Status.COMPLETED))):
                    return Run(now, state, done, Status.INTERRUPTED, why)
    except Finished as reason:
        return Run(now, state, done, Status.STALLED, str(reason))
    except KeyboardInterrupt:
        return Run(now, state, done, Status.INTERRUPTED)
    return Run(now, state, done, Status.COMPLETED)
