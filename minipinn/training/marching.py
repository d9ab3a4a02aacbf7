"""`train` in equal time windows. Each has a new network, which starts where the last one ended."""

import copy
import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minipinn.fourier.network import Series, Windows
from minipinn.problem.collocation import Model
from minipinn.problem.problem import Problem
from minipinn.solution import accuracy
from minipinn.solution.history import History
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.solver import handover
from minipinn.solver.plans import time_axis


def march(
    problem: Problem, count: int, fit: Callable[[Problem], tuple[Solution, bool]]
) -> tuple[Solution, bool]:
    """Fit each window in turn, until one fails. Returns the whole, and whether it failed."""
    t, domain = time_axis(problem), problem.equations.region
    if t is None:
        raise ValueError(
            "windows need an initial value problem: every condition in time at the start, and no "
            "data or infer. Leave windows out."
        )
    edges = np.linspace(domain.low[t], domain.high[t], count + 1)
    pieces: list[Model] = []
    parts: list[Solution] = []
    for begin, end in itertools.pairwise(edges):
        box = np.array([domain.low, domain.high])
        box[:, t] = begin, end
        window = copy.copy(problem)
        window.equations = replace(
            problem.equations, region=replace(domain, low=box[0], high=box[1])
        )
        if pieces:
            handed = handover.residuals(problem, pieces[-1], t, float(begin))
            window.equations = replace(window.equations, residuals=tuple(handed))
        try:
            part, failed = fit(window)
        except KeyboardInterrupt:  # before its first step, as while JAX compiles
            if not parts:
                raise
            parts[-1], end = (
                replace(
                    parts[-1], status=Status.INTERRUPTED, message="Interrupted after a window."
                ),
                begin,
            )
            break
        model = part._model.pieces[0]
        pieces.append(model.in_box(box) if isinstance(model, Series) else model)
        parts.append(part)
        if failed or part.status == Status.INTERRUPTED:
            break

    complete, residual = len(parts) == count, max(part.residual for part in parts)
    message = f"{parts[-1].message} That was window {len(parts)} of {count}"
    message += (
        f"; their largest residual is {residual:.1e}."
        if complete
        else f"; values after t = {end:g} are NaN."
    )
    whole = Windows(tuple(pieces), t, np.inf if complete else float(end))
    history = functools.reduce(History._followed_by, (part.history for part in parts))
    if complete and problem.exact_formulas:  # earlier entries are each over their own window
        history.error[-1] = accuracy.Error(problem, list(problem.exact_formulas))(whole)
    status = next((part.status for part in parts[::-1] if not part.converged), Status.CONVERGED)
    return Solution(problem, residual, status, message, {}, history, whole), failed
