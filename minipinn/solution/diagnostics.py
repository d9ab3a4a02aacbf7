"""The measures of minipinn.spectral, applied to one field of a solution, and their pictures."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from minipinn import plots, spectral
from minipinn.checks import check_memory, positive_number
from minipinn.fourier.symbol import symbol
from minipinn.kernels import Array, grid
from minipinn.plots import spectra
from minipinn.problem.blocks.block import Model
from minipinn.problem.blocks.points import check_points
from minipinn.solution import slicing
from minipinn.solution.field import Field
from minipinn.spectral.transform import samples, taper, transform

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_AXIS = {1: 512, 2: 128, 3: 32, 4: 16}  # samples an axis, by the number of coordinates


class Diagnostics:
    """What `Solution.diagnose` returns.

    Rings and the error spectrum span all coordinates, as in Paper A. The other measures are taken
    over space, as in Paper B, and so are arrays over the times `.axes["t"]`, where there is a t.
    Outside a region that is cut from its box, the transforms see zeros.
    """

    def __init__(
        self,
        field: Field,
        true: Field | None,
        snapshots: Mapping[int, Model],
        points: tuple[int, ...] | None,
        window: str | None,
    ) -> None:
        self._field, self._true, self._snapshots, self._window = field, true, snapshots, window
        domain = self._domain = field._problem.equations.region
        if domain.d not in DEFAULT_AXIS:
            raise ValueError(
                f"Spectra need a grid, which is too large in {domain.d} coordinates. Use .error(), "
                ".residual, or .plot() for slices."
            )
        if points is not None and not isinstance(points, tuple | list):
            raise ValueError(f"points must be the shape of a grid, such as (64, 64); got {points}.")
        self._shape = tuple(points or (DEFAULT_AXIS[domain.d],) * domain.d)
        check_points(self._shape, domain)
        check_memory(40 * math.prod(self._shape), f"A grid of {self._shape}", "Use fewer points")
        sides = zip(domain.names, domain.low, domain.high, self._shape, strict=True)
        self.axes = {name: np.linspace(a, b, n, endpoint=False) for name, a, b, n in sides}
        self._grid = grid(list(self.axes.values()))
        self._inside = domain.contains(self._grid.x).reshape(self._shape)
        self._space = [l for l, name in enumerate(domain.names) if name != "t"] or [0]
        self._in_space: dict[str, Any] = {
            "length": domain.lengths[self._space],
            "axis": self._space,
        }
        self._tapered(np.ones(self._shape), range(domain.d))  # checks the window

    @cached_property
    def values(self) -> Array:
        """The field on the grid of `axes`."""
        F = self._field._at(self._grid)
        return samples("The solution", np.where(self._inside, F.reshape(self._shape), 0))

    @cached_property
    def true(self) -> "Diagnostics":
        """The same measures of the exact solution, or of the reference."""
        if self._true is None:
            raise ValueError(
                "This measure needs the true solution. Pass exact= to Problem, or call "
                "diagnose(reference=minipinn.solve(problem))."
            )
        return Diagnostics(self._true, None, {}, self._shape, self._window)

    @cached_property
    def by_step(self) -> dict[int, "Diagnostics"]:
        """The same measures at each step that `train` was asked to record."""
        if not self._snapshots:
            raise ValueError("No steps were recorded. Train with record=20, for example.")
        result = {}
        for step, model in sorted(self._snapshots.items()):
            field = replace(self._field, _model=model)
            result[step] = Diagnostics(field, self._true, {}, self._shape, self._window)
            if self._true is not None:
                result[step].true = self.true  # sampled once for all
        return result

    @property
    def ring_errors(self) -> Array:
        """The relative error in five rings of frequencies, from the lowest up."""
        pred, true = (self._tapered(d.values, range(self._domain.d)) for d in (self, self.true))
        return spectral.ring_errors(pred, true, length=self._domain.lengths)

    @property
    def spectral_errors(self) -> dict[int, float]:
        """By p: the mean squared error of the field (0), its gradient (2) and its Laplacian (4)."""
        pred, true = (self._tapered(d.values, self._space) for d in (self, self.true))
        return {p: spectral.spectral_error(pred, true, p, **self._in_space) for p in (0, 2, 4)}

    @property
    def barron_norm(self) -> Any:
        """Σ |k| |û|, which grows with the high frequencies in the field."""
        return spectral.barron_norm(self._tapered(self.values, self._space), **self._in_space)

    @property
    def barron_error(self) -> float:
        """The relative L² error of the Barron norm over time; absolute if the true norm is 0."""
        true = self.true.barron_norm
        return float(np.linalg.norm(self.barron_norm - true) / (np.linalg.norm(true) or 1))

    @property
    def moments(self) -> Array:
        """Mean, variance, skewness and kurtosis."""
        return spectral.moments(self.values, self._space, where=self._inside)

    @property
    def energy_spectrum(self) -> tuple[Array, Array]:
        """Frequencies in space, and the energy at each, averaged over time."""
        return spectral.energy_spectrum(self._tapered(self.values, self._space), **self._in_space)

    def plot_error_spectrum(
        self, ax: "Axes | None" = None, *, bound: float | None = None
    ) -> "Axes":
        """|ê| out to `bound` cycles per unit, under the zero set of the symbol (A, fig. 2).

        By default it shows a little more than the true solution's frequencies. With more than two
        coordinates, the later frequencies are summed in squares.
        """
        domain = self._domain
        power, wanted = self._power(self.values - self.true.values), self._power(self.true.values)
        w = [np.fft.fftshift(np.fft.fftfreq(len(x), x[1] - x[0])) for x in self.axes.values()][:2]
        present = np.nonzero(wanted >= 1e-4 * wanted.max())
        reach = [np.abs(axis[i]).max() for axis, i in zip(w, present, strict=True)]
        # The axes share one range, unless a few cells would cover all that one of them holds.
        ranges = [6 * r if 0 < 20 * r < max(reach) else 1.5 * max(reach) or np.inf for r in reach]
        bounds = np.minimum(ranges, [-axis[0] for axis in w])
        if bound is not None:
            bounds[:] = positive_number("bound", bound)
        parts, scale = symbol(self._field._problem)._p.parts, np.resize(bounds, domain.d)
        zeros = bounds * plots.zero_set(lambda unit: parts(unit * scale), domain.d, 1)
        axes, largest = dict(zip(domain.names, w, strict=False)), np.sqrt(wanted.max())
        return spectra.error_spectrum(axes, np.sqrt(power), largest, zeros, bounds, ax)

    def plot_rings(
        self, ax: "Axes | None" = None, *, limits: Sequence[Any] = (None, None)
    ) -> "Axes":
        """The ring errors at each recorded step (A, fig. 6). `limits` fixes the colour scale."""
        errors = {step: d.ring_errors for step, d in self.by_step.items()}
        lengths, shape = self._domain.lengths, np.array(self._shape)
        lowest, highest = 1 / lengths[shape > 1].max(), np.linalg.norm(shape // 2 / lengths)
        return spectra.rings(
            errors, np.geomspace(lowest, highest, len(self.ring_errors) + 1), limits, ax
        )

    def plot_signal(self, ax: Any = None, **fixed: float) -> np.ndarray:
        """The field along a line, above its spectrum, at up to five recorded steps (B, fig. 1).

        Keywords fix coordinates, as in t=1. The last free one varies; others are at their middle.
        """
        frames = self._frames(fixed)
        chosen = np.unique(np.linspace(0, len(frames) - 1, 5).round().astype(int))
        return spectra.signals([frames[i] for i in chosen], ax)

    def animate(self, ax: Any = None, **fixed: float) -> Any:
        """`plot_signal` as a film of every recorded step. It plays in a notebook, and has .save."""
        return spectra.animation(self._frames(fixed), ax)

    def plot_errors(self, ax: Any = None, **fixed: float) -> np.ndarray:
        """The error of the field, of its gradient and of its Laplacian, in space (B, fig. 5)."""
        axes, x, where = slicing.view(self._field, slicing.grid_of(self._field, fixed))
        space = [self._domain.names[l] for l in self._space]

        def error(name: str, order: int) -> Array:
            return self._field.diff(name, order)(*x) - self.true._field.diff(name, order)(*x)

        slopes = [error(name, 1) for name in space]
        errors = {
            "field": error(space[0], 0),
            "gradient": slopes[0] if len(space) == 1 else np.linalg.norm(slopes, axis=0),
            "Laplacian": sum(error(name, 2) for name in space),
        }
        panels = plots.require_panels(ax, 1, 3)[0]
        for (name, values), panel in zip(errors.items(), panels, strict=True):
            title = f"Error of the {name}" + (f" at {where}" if where else "")
            spectra.error_map(axes, np.asarray(values), title, panel)
        return panels

    def plot_moments(self, ax: Any = None) -> np.ndarray:
        """The four moments and the Barron norm against time, in five panels (B, fig. 4).

        A problem without both time and space has one value of each, drawn against the step.
        """
        if len(self._space) < self._domain.d:
            along, x, lines = "t", self.axes["t"], np.vstack([self.moments, self.barron_norm])
        else:
            along, x = "step", np.array(list(self.by_step))
            lines = np.array([[*d.moments, d.barron_norm] for d in self.by_step.values()]).T
        true = [*self.true.moments, self.true.barron_norm] if self._true else None
        return spectra.moments(along, x, lines, true, ax)

    def _tapered(self, values: Array, axes: Sequence[int]) -> Array:
        """Only an axis that is not periodic has ends to hide."""
        return taper(values, self._window, [l for l in axes if not self._domain.periodic[l]])

    def _power(self, values: Array) -> Array:
        """|û|² over the first two frequencies, with zero in the middle."""
        every = range(self._domain.d)
        power = transform(self._tapered(values, every), 1.0, None).power
        return np.fft.fftshift(power.sum(axis=tuple(every[2:])))

    def _frames(self, fixed: dict[str, float]) -> list[spectra.Frame]:
        domain = self._domain
        given = {name: slicing.within(self._field, name, at) for name, at in fixed.items()}
        free = [l for l, name in enumerate(domain.names) if name not in given]
        if not free:
            raise ValueError("Leave at least one coordinate free to plot along.")
        l = ([l for l in free if l in self._space] or free)[-1]
        name, length = domain.names[l], domain.lengths[l]
        at = dict(zip(domain.names, (domain.low + domain.high) / 2, strict=True)) | given
        where = "".join(f", {other} = {value:g}" for other, value in at.items() if other != name)
        at[name] = x = domain.low[l] + length * np.arange(512) / 512
        inside = domain.contains(np.stack(np.broadcast_arrays(*at.values()), axis=1))

        def line(field: Field) -> spectra.Line:
            u = samples("The solution", np.where(inside, field(**at), 0))
            window = None if domain.periodic[l] else self._window
            w, energy = spectral.energy_spectrum(u, length, window=window)
            amplitude = np.sqrt(np.where(w > 0, 4, 2) * energy)  # a constant has no partner at −w
            return spectra.Line(x, np.where(inside, u, np.nan), w, amplitude)

        true = line(self._true) if self._true else None
        steps = (
            {f"step {k}": d for k, d in self.by_step.items()}
            if self._snapshots
            else {"result": self}
        )
        return [
            spectra.Frame(title + where, name, self._field._label, line(d._field), true)
            for title, d in steps.items()
        ]

    def __repr__(self) -> str:
        lines = {
            "Barron norm": [np.mean(self.barron_norm)],
            "mean, variance, skewness, kurtosis": self.moments.reshape(4, -1).mean(axis=1),
        }
        if self._true:
            lines["Barron norm's relative error"] = [self.barron_error]
            lines["spectral errors, p = 0, 2, 4"] = list(self.spectral_errors.values())
            with contextlib.suppress(ValueError):  # a zero solution or a tiny grid has none
                lines["ring errors, low to high"] = self.ring_errors
        return "\n".join(
            f"{k + ':':36}{'  '.join(f'{v:.2e}' for v in row)}" for k, row in lines.items()
        )
