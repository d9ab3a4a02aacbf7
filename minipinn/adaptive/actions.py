"""What the policy is told, and what it may decide. All of it is plain numbers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from minipinn.kernels import Array
from minipinn.solution.status import Status


@dataclass(frozen=True)
class Estimate:
    """What is known of one fit, on its own window. Errors and residuals are relative."""

    error: float  # what refinement must bring down to the aim
    indicators: Array  # (patches,) each patch's part of the error, judged by its residual
    tails: Array  # (patches, d) the same, judged by its top coefficients on each axis
    decay: Array  # (patches, d) those coefficients over the ones of half the degree
    roughness: Array  # (patches, d) those tails or the text's, whatever the patch's size
    cut: np.ndarray  # (patches,) does a curve cut it?
    sizes: np.ndarray  # (patches, d) its features on each axis
    unknowns: np.ndarray  # (patches,)
    lengths: Array  # (patches, d)
    layers: Array  # (d,) the share of each axis that a boundary layer would take, if it had one
    residual: float  # the largest of the equations, conditions and joins
    condition: float = 1.0  # error per unit of residual
    rate: float = 0.0  # at which a disturbance grows in time; negative if all decay
    growth: Array | float = 0.0  # (patches,) without windows: its e-folds within each patch
    faded: bool = False  # is a field that has died away measured against what it once was?
    ill_posed: bool = False
    dispersive: bool = False
    function_residual: float = 0.0  # the residual of conditions on unknown functions alone
    settled: bool = True  # did Gauss-Newton reach a minimum?
    misfit: float = 0.0  # to the data
    data_weight: float = 1.0
    work: float = 0.0  # operations
    factoring: float = 0.0  # those that a window like this one could save, if it is linear

    @property
    def several(self) -> bool:
        return len(self.indicators) > 1

    @property
    def d(self) -> int:
        return self.sizes.shape[1]

    @property
    def worst_decay(self) -> Array:
        """The decay (d,) on the patch with the largest part of the error."""
        return self.decay[np.argmax(self.indicators)]

    @property
    def pull(self) -> float:
        """Data of weight w pull the residual up to about w²·misfit."""
        return self.data_weight**2 * self.misfit


@dataclass
class Situation:
    """What the policy must know besides the estimates."""

    shortest: Array  # (d,) the least length of a patch
    time: int | None = None  # the axis that is cut into windows, if any
    growth_axis: int | None = None  # that of time, with windows or without
    zero_set: bool = False  # is it the zero set that grows?
    loaded: bool = False  # has it a point load?
    divisible: bool = True  # may its patches be split?
    determined: bool = True  # False if a condition is known to be missing
    under_resolved: bool = False  # is there a feature too narrow for its points?
    graded: bool = False  # has the mesh been graded towards boundary layers?
    duration: float = np.inf  # of all the time
    remaining: float = 0.0  # of that
    floor: float = 0.0  # the error that earlier windows have already made
    spent: float = 0.0  # operations, before these estimates
    memory: float = np.inf  # in bytes


class Stop(NamedTuple):
    status: Status


class Reweight(NamedTuple):
    data_weight: float


class Grade(NamedTuple):
    """Halve the patches at both ends of each of these axes, down to a share of its length."""

    widths: dict[int, float]


class Change(NamedTuple):
    """For one patch: it is halved along `axes`, `depth` times towards its worst point."""

    sizes: np.ndarray  # (d,) features on each axis
    axes: tuple[int, ...] = ()
    depth: int = 1


@dataclass(frozen=True)
class Refine:
    changes: dict[int, Change] = field(default_factory=dict)  # by patch
    shorten: float = 1.0  # what the window's length is multiplied by


Action = Stop | Reweight | Grade | Refine
