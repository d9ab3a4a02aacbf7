"""`train` in equal time windows. Each has a new network, which starts where the last one ended."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minipinn.analysis import accuracy
from minipinn.checks import check_memory
from minipinn.piecewise.marching import March, time_of
from minipinn.problem.problem import Problem
from minipinn.solution.history import History
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status


def march(problem: Problem, count: int, fit: Callable[[Problem], Solution]) -> Solution:
    """Fit each window in turn, until one fails."""
    time = time_of(problem.equations)
    if time is None or time.direction < 0:
        raise ValueError(
            "windows need an initial value problem: every condition in time at the first instant, "
            "and no data or infer. Leave windows out."
        )
    check_memory(1e3 * count, f"{count} windows", "Use fewer")
    windows, parts = March(problem.equations, time), list[Solution]()
    for end in np.linspace(windows.now, windows.end, count + 1)[1:]:
        try:
            part = fit(problem._with(windows.until(end)))
        except KeyboardInterrupt:  # before its first step, as while JAX compiles
            if not parts:
                raise
            message = "Interrupted after a window."
            parts[-1] = replace(parts[-1], status=Status.INTERRUPTED, message=message)
            break
        windows.accept(part._model)
        parts.append(part)
        if part.status in (Status.DIVERGED, Status.OVERFITTED, Status.INTERRUPTED):
            break

    complete, residual = len(parts) == count, max(part.residual for part in parts)
    message = f"{parts[-1].message} That was window {len(parts)} of {count}"
    message += (
        f"; their largest residual is {residual:.1e}."
        if complete
        else f"; values after t = {windows.now:g} are NaN."
    )
    whole = windows.whole()
    history = functools.reduce(History._followed_by, (part.history for part in parts))
    if complete and problem.exact_formulas:  # earlier entries are each over their own window
        history.error[-1] = accuracy.Error(problem, list(problem.exact_formulas))(whole)
    status = next((part.status for part in parts[::-1] if not part.converged), Status.CONVERGED)
    return Solution(problem, residual, status, message, {}, history, whole)
