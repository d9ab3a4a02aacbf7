"""Starts that the user supplies: an array of frequencies, or an object that samples them."""

import reprlib
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from minipinn.core.sampling import to_lattice
from minipinn.fourier.starts import Initialiser
from minipinn.kernels import Array
from minipinn.problem.problem import Problem

OFF_LATTICE = 1e-5  # a smaller part of a cycle is rounding, as from float32


class Sampler(Protocol):
    def sample(self, problem: Problem, m: int, seed: int, /) -> ArrayLike:
        """m frequencies as an (m, d) array, in cycles per unit and in `domain` order."""


@dataclass(frozen=True, repr=False)
class Listed:
    """An array as a start. Its own copy, in tuples, keeps a network immutable and comparable."""

    frequencies: tuple[tuple[float, ...], ...]

    def sample(self, problem: Problem, m: int, seed: int = 0) -> Array:
        return np.array(self.frequencies)

    def __repr__(self) -> str:
        return f"<{len(self.frequencies)} frequencies>"


def as_start(init: Any, m: int) -> Sampler:
    """The `init` of a network of width m, checked."""
    if isinstance(init, Listed):
        init = init.frequencies
    if isinstance(init, list | tuple) or np.ndim(init):
        return Listed(tuple(map(tuple, _checked(init, m, "init").tolist())))
    if isinstance(init, type) or not callable(getattr(init, "sample", None)):
        raise TypeError(
            "init must be Gaussian(sigma) or Informed(), an array of frequencies, or an object "
            f"with a method sample(problem, m, seed); got {init!r}."
        )
    return init


def is_own(init: Sampler) -> bool:
    """Is `sample` the user's? It is in a subclass of Gaussian that overrides it, too."""
    return getattr(init.sample, "__func__", None) is not Initialiser.sample


def frequencies(init: Sampler, problem: Problem, m: int, seed: int) -> Array:
    """The (m, d) frequencies of the user's start, checked against the problem."""
    region = problem.equations.region
    source = "init" if isinstance(init, Listed) else f"The result of {type(init).__name__}.sample"
    w = _checked(init.sample(problem, m, seed), m, source, region.names)
    periodic = to_lattice(w, region.periods)
    for l in np.flatnonzero(np.abs(periodic - w).max(axis=0) * region.lengths > OFF_LATTICE):
        warnings.warn(
            f"{source} has frequencies that do not repeat along the periodic {region.names[l]}. "
            f"They are rounded to multiples of 1/{region.lengths[l]:g}.",
            stacklevel=2,
        )
    return periodic


def _checked(given: Any, m: int, source: str, names: Sequence[str] = ()) -> Array:
    """`given` as a new array of m rows of finite frequencies, with a column for each name."""
    try:
        w = np.array(given)
    except ValueError:  # its rows differ in length
        w = np.array(None)
    if w.dtype.kind not in "iuf":
        got = " ".join(reprlib.repr(given).split())
        advice = " Pass their .real part." if w.dtype.kind == "c" else ""
        raise ValueError(f"{source} must be an array of real numbers; got {got}.{advice}")
    if w.ndim != 2 or len(w) != m or (names and w.shape[1] != len(names)):
        raise ValueError(
            f"{source} has shape {w.shape}, but must have shape ({m}, {len(names) or 'd'}): a row "
            f"for each frequency of `width`, and a column for {', '.join(names) or 'each axis'}."
        )
    for row in np.flatnonzero(~np.isfinite(w).all(axis=1)):
        raise ValueError(f"{source} has NaN or infinity in row {row}. Frequencies must be finite.")
    return w.astype(float)
