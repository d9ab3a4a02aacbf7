"""Why a run stopped. Programs branch on this; `message` is for people."""

from enum import StrEnum


class Status(StrEnum):
    """Each member equals its value as a string: `s.status == "converged"`."""

    CONVERGED = "converged"
    INTERRUPTED = "interrupted"  # by Ctrl-C
    DIVERGED = "diverged"  # the loss of `train` grew, or Gauss-Newton in `solve` found no minimum
    STALLED = "stalled"  # more steps, or more refinement, no longer help

    # Only from `train`:
    COMPLETED = "completed"  # it took all its steps
    OVERFITTED = "overfitted"  # it holds on the collocation points, but not between them

    # Only from `solve`:
    EXHAUSTED = "exhausted"  # the budget of work or memory is spent
    UNFINISHED = "unfinished"  # the time windows could not reach the end
    UNDETERMINED = "undetermined"  # the problem does not fix its answer
    ILL_POSED = "ill-posed"  # its answer does not depend continuously on its data
    CONTRADICTORY = "contradictory"  # no function satisfies all of it
    SENSITIVE = "sensitive"  # the residual is small, but the error may not be
    MISFIT = "misfit"  # it misses the data by more than noise explains
