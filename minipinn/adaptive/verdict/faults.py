"""What the checks of the verdict share: a fault, and the words for where it lies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.estimate.sample import SAMPLES
from minipinn.analysis.accuracy import field_sizes
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.terms import is_linear
from minipinn.problem.blocks.collocation import at_random
from minipinn.problem.equations import Equations
from minipinn.solution.status import Status

SMALL, LARGE = 1e-3, 0.1  # residuals that still mean a solution, and that mean none
DOMINANT = 10  # a field is named if its error is this many times that of every other


class Fault(NamedTuple):
    status: Status
    message: str


def all_linear(equations: Equations) -> bool:
    return all(is_linear(residual.formula) for residual in equations.residuals)


def where_worst(result: Result) -> str:
    text, place = result.worst
    return f"It is worst in {text!r}, near {result.mesh.region.name(place)}."


def _errors(result: Result) -> tuple[Points, np.ndarray]:
    """Points of the fit's region, and there a sample of each field's relative error (fields, n)."""
    region, sizes = result.mesh.region, field_sizes(result.magnitudes)
    points = at_random(region, SAMPLES, np.random.default_rng(0))(result.mesh.equations.everywhere)
    points = points if len(points) else Points(result.places)
    identity = Operators.derivatives((0,) * region.d)
    errors = [result.propagated.apply(f, identity, points)[0] for f in range(len(sizes))]
    return points, np.abs(errors) / sizes[:, None]


def weakest(result: Result) -> str:
    points, errors = _errors(result)
    return result.mesh.region.name(points.x[errors.max(axis=0).argmax()])


def mostly_in(fields: Sequence[str], errors: Array) -> str:
    if len(fields) == 1:
        return ""
    *_, second, first = np.argsort(errors)
    return f", mostly in {fields[first]}" if errors[first] > DOMINANT * errors[second] else ""
