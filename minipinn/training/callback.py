"""Show the user each step of a run, without putting the run at risk."""

import traceback
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from minipinn.solution.solution import Solution

Callback = Callable[[int, Solution], Any]


class Watcher:
    """It calls the user's function. Its steps are those of the history, through all windows."""

    def __init__(self, callback: Callback, done: int) -> None:
        if not callable(callback):
            raise TypeError(f"callback must be a function f(step, solution); got {callback!r}.")
        self.callback, self.step = callback, done

    def __call__(self, solution: Solution) -> str:
        """Why the run should end, or an empty string."""
        self.step += 1
        try:
            answer = self.callback(self.step, solution)
        except Exception as error:
            reason = f"the callback raised {type(error).__name__}: {error}"
            where = "".join(traceback.format_tb(error.__traceback__)[1:])
            warnings.warn(
                f"At step {self.step} {reason}\n{where}The result is the run so far. Correct the "
                "callback f(step, solution), and pass that result to train to continue.",
                stacklevel=8,
            )
            return reason
        # Only True counts, since a lambda that plots or prints may return anything.
        return "the callback returned True" if answer is True or answer is np.True_ else ""
