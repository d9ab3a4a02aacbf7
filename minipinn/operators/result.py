"""A fitted operator: it evaluates, and is saved, with NumPy alone."""

import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from minipinn import plots
from minipinn.deep.model import Arrays
from minipinn.kernels import Array
from minipinn.operators.cno import CNO
from minipinn.operators.deeponet import DeepOKAN, DeepONet
from minipinn.operators.fno import FNO
from minipinn.operators.layers import Architecture, Grid
from minipinn.solution.files import storage
from minipinn.solution.status import Status
from minipinn.spectral.transform import samples


class Scale(NamedTuple):
    """One mean and one standard deviation for all points, so that they suit any grid."""

    mean: float
    spread: float

    @classmethod
    def of(cls, u: Array) -> "Scale":
        return cls(float(u.mean()), float(u.std()) if np.ptp(u) else 0.0)

    def normalised(self, u: Array) -> Array:
        return (u - self.mean) / (self.spread or 1)


@dataclass(frozen=True, eq=False, repr=False)
class Epochs:
    """After each epoch: the training and validation loss, and the cosine between the gradients of
    the two terms of "bsp", which is NaN for "l2"."""

    loss: Array
    validation: Array
    cosine: Array
    seconds: float

    def plot(self, ax: Any = None) -> np.ndarray:
        """The losses; and for "bsp" a second panel with the cosine (B, fig. E.7)."""
        epoch, count = 1 + np.arange(len(self.loss)), 2 if np.isfinite(self.cosine).any() else 1
        left, *others = panels = plots.require_panels(ax, 1, count)[0]
        lines = {"training": (epoch, self.loss), "validation": (epoch, self.validation)}
        plots.curves(lines, "epoch", "loss", left)
        for right in others:
            plots.field({"epoch": epoch}, self.cosine, "cosine of the two gradients", "", right)
            right.axhline(0, color="0.6", linewidth=0.8)
            right.set_ylim(-1, 1)
        return panels


@dataclass(frozen=True, eq=False, repr=False)
class FittedOperator:
    """Call it on inputs (samples, *grid), or on a single one. An FNO takes finer grids too.

    status: why the fit ended: "completed", "diverged" or "interrupted"
    """

    model: Architecture
    history: Epochs
    status: Status
    message: str
    _arrays: Arrays
    _grids: tuple[Grid, Grid]  # of the inputs and the outputs
    _scales: tuple[Scale, Scale]

    def __call__(self, inputs: ArrayLike) -> Array:
        a, (before, after) = samples("inputs", inputs), self._scales
        if a.ndim == len(self._grids[0]):
            return self(a[None])[0]
        target = self._target(a.shape[1:])
        chunks = np.array_split(
            before.normalised(a), min(len(a), 1 + len(a) * math.prod(target) // 8192)
        )
        v = np.concatenate([self.model._apply(np, self._arrays, part, target) for part in chunks])
        return after.mean + after.spread * v

    def _target(self, grid: Grid) -> Grid:
        """The grid of the outputs: it is refined by the same factor as that of the inputs."""
        source, target = self._grids
        if grid == source:
            return target
        if (
            isinstance(self.model, FNO)
            and len(grid) == len(source)
            and min(np.subtract(grid, source)) >= 0
        ):
            return tuple(round(m * n / old) for m, n, old in zip(target, grid, source, strict=True))
        raise ValueError(
            f"Each input must have the shape {source}, as in training; got {grid}. Resample it. "
            "Only an FNO takes other grids, and only finer ones."
        )

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write one .npz file, which minipinn.load reads. `overwrite` is as in Solution.save."""
        model = {"kind": type(self.model).__name__} | vars(self.model)
        contents = {"operator": model, "history": vars(self.history), "message": self.message}
        network = {"arrays": self._arrays, "grids": self._grids, "scales": self._scales}
        storage.write(path, contents | {"status": self.status} | network, overwrite)

    def __repr__(self) -> str:
        name, (source, target) = type(self.model).__name__, self._grids
        count = sum(array.size for array in self._arrays.values())
        return f"<{name} from {source} to {target}, with {count:,} parameters. {self.message}>"


def rebuild(contents: dict[str, Any]) -> FittedOperator:
    """The operator in the contents of a saved file."""
    settings, (source, target) = dict(contents["operator"]), map(tuple, contents["grids"])
    kind = {kind.__name__: kind for kind in (DeepONet, DeepOKAN, FNO, CNO)}[settings.pop("kind")]
    before, after = (Scale(*pair) for pair in contents["scales"])
    operator = FittedOperator(
        kind(**settings),
        Epochs(**contents["history"]),
        Status(contents["status"]),
        str(contents["message"]),
        contents["arrays"],
        (source, target),
        (before, after),
    )
    operator(np.zeros(source))  # checks that the shapes fit together
    return operator
