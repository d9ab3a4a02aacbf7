"""The record of a run."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from minipinn import plots
from minipinn.kernels import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """The course of a run. Entry i of each array describes the state after i steps.

    loss:  the weighted total
    terms: each part of the loss before weighting: "equation", "initial", "boundary", "data";
           and by its text, any line that was given a weight of its own
    error, error_step: the relative L² error against `exact`, and the steps at which it was taken
    parameters: each inferred constant, by name
    weights: after `train`, the weight that each of the terms had

    For `solve`, a step is one fit, the terms are relative residuals, and `loss` is their largest.
    """

    loss: Array
    terms: dict[str, Array]
    error: Array = field(default_factory=lambda: np.empty(0))
    error_step: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    parameters: dict[str, Array] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)

    @property
    def step(self) -> np.ndarray:
        """The step that each entry belongs to."""
        return np.arange(len(self.loss))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the loss, its terms and the error against the step."""
        curves = {
            name: (self.step, values) for name, values in {"loss": self.loss, **self.terms}.items()
        }
        if len(self.error):
            curves["relative error"] = (self.error_step, self.error)
        return plots.curves(curves, "step", "loss and error" if len(self.error) else "loss", ax)

    def _followed_by(self, later: "History") -> "History":
        """`later` starts from the state in which this history ends, and replaces that entry."""
        done = len(self.loss) - 1
        earlier = self.error_step < done

        def joined(old: dict[str, Array], new: dict[str, Array]) -> dict[str, Array]:
            """A curve that only one of them has is NaN in the other."""
            before, after = np.full(done, np.nan), np.full(len(later.loss), np.nan)
            return {k: np.r_[old.get(k, before)[:done], new.get(k, after)] for k in old | new}

        return History(
            np.r_[self.loss[:done], later.loss],
            joined(self.terms, later.terms),
            np.r_[self.error[earlier], later.error],
            np.r_[self.error_step[earlier], done + later.error_step],
            joined(self.parameters, later.parameters),
            joined(self.weights, later.weights),
        )

    def __repr__(self) -> str:
        first, last = self.loss[0], self.loss[-1]
        return f"<History of {len(self.loss) - 1} steps: loss {first:.2e} to {last:.2e}>"
