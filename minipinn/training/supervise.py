"""The loop of core/ with a monitor, a progress bar and Ctrl-C, for PINNs and operators alike."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from minipinn.core.loop import descend
from minipinn.core.loss import Iterate
from minipinn.core.optimisers import State
from minipinn.optim.base import Finished, Optimizer, TrainedLoss
from minipinn.progress import progress_bar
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


def supervised(
    objective: TrainedLoss,
    optimizer: Optimizer,
    now: Iterate,
    state: State,
    steps: int,
    monitor: Monitor,
    progress: bool,
    watch: Callable[[Run], str] | None = None,
    strides: Callable[[Run], Iterable[Run]] | None = None,
) -> Run:
    """Take up to `steps` steps from `now`. Ctrl-C ends the run, and keeps what was done.

    `watch` sees the run after each step, and may end it by giving a reason. `strides` may take
    steps in bulk before each single one, and yields the run as it goes. It leaves the last step.
    """
    run = Run(now, state, 0, Status.COMPLETED)

    def show_progress() -> None:
        bar.set_postfix_str(monitor.summary(), refresh=False)
        bar.update(run.steps - bar.n)

    def step(objective: TrainedLoss, now: Iterate, state: State) -> tuple[Iterate, State]:
        nonlocal run
        for further in strides(run) if strides else ():
            run, now, state = further, further.now, further.state
            show_progress()
        monitor.before_step(run.steps, now)
        return optimizer._step(objective, now, state)

    def after_step(_: int, new: Iterate, new_state: State) -> bool:
        nonlocal run
        if status := monitor.after_step(run.steps, new):
            run = run._replace(status=status)
            return True
        run = Run(new, new_state, run.steps + 1, Status.COMPLETED)
        if progress:
            show_progress()
        if watch and (why := watch(run)):
            run = run._replace(status=Status.INTERRUPTED, reason=why)
            return True
        return run.steps == steps

    try:
        with progress_bar(progress, total=steps, desc="train", unit="step") as bar:
            descend(objective, step, now, steps, state, after_step)
    except Finished as reason:
        return run._replace(status=Status.STALLED, reason=str(reason))
    except KeyboardInterrupt:
        return run._replace(status=Status.INTERRUPTED)
    return run
