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
from minipinn.solvers import accuracy
from minipinn.solvers.adaptive import handover
from minipinn.solvers.adaptive.plans import time_axis
from minipinn.solvers.history import History
from minipinn.solvers.solution import Solution


def march(
    problem: Problem, count: int, fit: Callable[[Problem], tuple[Solution, bool]]
) -> tuple[Solution, bool]:
    """Fit each window in turn, until one fails. Returns the whole, and whether it failed."""
    t, domain = time_axis(problem), problem._region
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
        window._region = replace(domain, low=box[0], high=box[1])
        if pieces:
            window._residuals = handover.residuals(problem, pieces[-1], t, float(begin))
        try:
            part, failed = fit(window)
        except KeyboardInterrupt:  # before its first step, as while JAX compiles
            if not parts:
                raise
            parts[-1], end = replace(parts[-1], message="Interrupted after a window."), begin
            break
        model = part._model.pieces[0]
        pieces.append(model.in_box(box) if isinstance(model, Series) else model)
        parts.append(part)
        if failed or part.message.startswith("Interrupted"):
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
    if complete and problem._exact:  # earlier entries are each over their own window
        history.error[-1] = accuracy.Error(problem, list(problem._exact))(whole)
    converged = complete and all(part.converged for part in parts)
    return Solution(problem, residual, converged, message, {}, history, whole), failed
