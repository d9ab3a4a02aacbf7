"""Which coordinates move in `animate` and `explore`, and the slices that they pass through."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minipinn.checks import positive_number, whole_number
from minipinn.plots import moving
from minipinn.plots.fields import Quantity
from minipinn.solution import slicing
from minipinn.solution.field import Field
from minipinn.solution.pictures import Request, check_slices, quantities

SAMPLES = {1: 17, 2: 5}  # by the number of sliders, the values of each that set the scales; else 2


def animate(
    fields: Sequence[Field], frames: int, interval: float, keywords: Mapping[str, Any]
) -> Any:
    request, first = Request.read(fields[0], keywords), fields[0]
    frames, interval = whole_number("frames", frames), positive_number("interval", interval)
    if len(request.several) > 1:
        raise ValueError("An animation moves one coordinate. Give a list for only one of them.")
    if not request.several:
        name = _moving(first, request, "animate")[0]
        check_slices(frames * len(fields))
        request.several[name] = list(np.linspace(*first._problem.domain[name], frames))
    return moving.animation(_through(fields, request), request.style, interval)


def explore(fields: Sequence[Field], keywords: Mapping[str, Any]) -> Any:
    request, domain = Request.read(fields[0], keywords), fields[0]._problem.domain
    if request.several:
        raise ValueError("explore takes no lists. Give a coordinate one number, or leave it out.")
    intervals = {name: domain[name] for name in _moving(fields[0], request, "explore")}
    count = SAMPLES.get(len(intervals), 2)
    several = {name: list(np.linspace(*ends, count)) for name, ends in intervals.items()}

    def frame_at(place: dict[str, float]) -> moving.Frame:
        found = _through(fields, replace(request, fixed=request.fixed | place))
        return [quantity.slices[0] for quantity in found]

    samples = _through(fields, replace(request, several=several))
    return moving.sliders(samples, request.style, intervals, frame_at)


def _moving(field: Field, request: Request, caller: str) -> list[str]:
    """Time, the varied parameters, and any coordinates beyond a map's two. One is left to draw."""
    free = [name for name in field._names if name not in request.fixed]
    names = [name for name in free if name == "t" or name in field._problem.vary]
    if names == free:
        names = names[1:]
    names += slicing.spare(field, [*request.fixed, *names])[:1]
    if not names:
        raise ValueError(
            f"Nothing is left for {caller} to move: it needs the time t, or a parameter in vary=, "
            "and another coordinate to draw along. Use plot instead."
        )
    return names


def _through(fields: Sequence[Field], request: Request) -> list[Quantity]:
    check_slices(len(fields) * math.prod(map(len, request.several.values())))
    found = []
    for field in fields:
        pieces = [request.sliced(field, at, fine=False) for at, _ in request.places(field)]
        found += quantities(field, pieces)
    request.check_style(fields[0], ["map" if found[0].is_map else "curve"])
    return found
