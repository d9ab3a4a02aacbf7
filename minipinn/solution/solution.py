"""The result of a run: the fields as functions, and an account of how far to trust them."""

import functools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy
from numpy.typing import ArrayLike

from minipinn import plots
from minipinn.analysis.accuracy import Error
from minipinn.checks import ProblemError, suggestion
from minipinn.core.optimisers import State
from minipinn.deep.model import Deep
from minipinn.kernels import Array, Frequencies
from minipinn.notation.complex_parts import joined, parts
from minipinn.notation.functions import PythonFunction
from minipinn.notation.python import Source, from_python
from minipinn.notation.terms import coordinate, is_law
from minipinn.piecewise.patches import Patches
from minipinn.piecewise.space import BoxSeries
from minipinn.problem.blocks.block import Formulas
from minipinn.problem.blocks.points import Sampling
from minipinn.problem.problem import Problem
from minipinn.solution import moving, outline, pictures
from minipinn.solution.diagnostics import Diagnostics
from minipinn.solution.field import Field, read
from minipinn.solution.files import export, saving, storage
from minipinn.solution.history import History
from minipinn.solution.inferred import Inferred
from minipinn.solution.status import Status
from minipinn.solution.transform import raw

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """What `solve`, `eigen` and `train` return. Call it to evaluate it.

    For a system, choose a field, as in `s["v"]`. Any formula in the notation works like a field.

    >>> s = mp.solve(mp.Problem("u'' = 2", {"x": (0, 1)}, ["u(0) = 0", "u(1) = 1"]))  # u = x²
    >>> print(s(x=[0.5, 1]).round(8), s["x*u_x"](x=[0.5, 1]).round(8), f"{s.integral():.8f}")
    [0.25 1.  ] [0.5 2. ] 0.33333333

    problem:    the `Problem` that was solved
    history:    the loss and the error at each step, as a `History`
    residual:   the largest relative residual of the equations and conditions, on unseen points
    status:     why the run ended
    message:    the same in words, with what to try
    parameters: the constants that were inferred
    estimate:   after `solve`, the estimated relative L² error; infinite if there is none
    """

    problem: Problem
    residual: float
    status: Status
    message: str
    parameters: dict[str, float]
    history: History
    _model: Patches
    _run: dict[str, Any] = field(default_factory=dict)  # the settings that `train` continues with
    _state: State = field(default_factory=dict)  # and its optimiser's memory
    _errors: dict[str, float] = field(default_factory=dict)  # as saved, if `exact` could not be
    _snapshots: dict[int, Any] = field(default_factory=dict)  # by step, from train's `record`
    estimate: float = math.inf
    _inferred: tuple[Array, Array | None] | None = None  # c, and its spread: see inferred.py

    @property
    def converged(self) -> bool:
        """Whether the result met the tolerance."""
        return self.status == Status.CONVERGED

    @property
    def uncertainty(self) -> dict[str, Any]:
        """By name, the standard error of each inferred constant; for a function, as a field.

        They assume the right model, independent noise and, for a function, that it is smooth. After
        `train`, which need not have reached a minimum, they are infinite.
        """
        region, found, result = self.problem.equations.region, self._found, {}
        for name, expansion in self.problem.equations.expansions.items():
            if is_law(self.problem.scope.values[name]):
                result[name] = self._of_its_field(name).uncertainty[name]
                continue
            x, label = (
                tuple(coordinate(region.names[l]) for l in expansion.axes),
                f"standard error of {name}",
            )
            source = Source(label, functools.partial(found.error, name), x, expansion.box, [])
            result[name] = (
                self._field(from_python(source), label) if x else float(found.error(name))
            )
        return result

    def _of_its_field(self, name: str) -> "Solution":
        """An unknown k(u), as the result of a problem whose one coordinate is u."""
        equations, found = self.problem.equations, self._found
        region, columns = equations.functions[name].region, equations.expansions[name].columns
        (u,), zero = region.names, np.zeros((1, 1))
        domain, infer = {u: region.box[:, 0].tolist()}, {f"{name}({u})": 1}
        problem = Problem(f"{name}{u}_ = {name}", domain, fields=f"{name}{u}_", infer=infer)
        model = Patches.single(BoxSeries(zero, zero, zero, region.box), problem.equations.region)
        inferred = found.c[columns], None if found.spread is None else found.spread[columns]
        return replace(self, problem=problem, _model=model, _inferred=inferred)

    @property
    def _found(self) -> Inferred:
        c, spread = self._inferred or (np.array([*self.parameters.values()]), None)
        return Inferred(self.problem.equations, c, spread)

    def _constants_for(self, problem: Problem) -> Array:
        """The first c for another problem: what was inferred here, and otherwise its guesses."""
        c, known = problem.equations.guesses.copy(), self.problem.equations.expansions
        for name, expansion in problem.equations.expansions.items():
            if name in known and known[name].axes == expansion.axes:
                c[expansion.columns] = self._found.c[known[name].columns]
        return c

    @property
    def _coordinates(self) -> Mapping[str, tuple[float, float]]:
        return self.problem.domain

    def _field(self, formula: sympy.Expr, label: str) -> Field:
        return Field(self.problem, self._model, formula, label, self._found.c, _origin=self)

    def __getitem__(self, formula: str) -> Field:
        """A field, or any formula in the notation, as a function: `s["v"]`, `s["k*u_x"]`."""
        try:
            expression = read(formula, self.problem)
        except ProblemError:
            derivatives = tuple(f"{name}_" for name in self.problem.fields)
            if isinstance(formula, str) and (
                not formula.isidentifier() or formula.startswith(derivatives)
            ):
                raise
            raise self._no_field(formula) from None
        result = self._field(expression, formula)
        for name in self.problem.equations.functions:
            if formula == name and is_law(expression):  # s["k"] takes u, and s["k(u)"] takes x
                return replace(self._of_its_field(name)[name], _composed=result)
            if expression == self.problem.scope.values[name] and not is_law(expression):
                return replace(result, _band=self.uncertainty[name])
        return result

    @property
    def residuals(self) -> list[Field]:
        """For each equation in turn, its left side minus its right side, as a function."""
        formulas = self.problem.equations.formulas
        if self.problem.equations.complex and not len(formulas) % 2:
            formulas = list(map(joined, formulas[::2], formulas[1::2]))
        labels = [f"residual {i + 1}" for i in range(len(formulas))]
        return list(map(self._field, formulas, labels if labels[1:] else ["residual"]))

    def _no_field(self, name: str) -> KeyError:
        return KeyError(f"{name!r} is not a field. {suggestion(name, self.problem.fields)}")

    def __call__(self, /, *by_position: ArrayLike, **by_name: ArrayLike) -> Any:
        """The values at the given coordinates. In a system, those of the first field."""
        return self[self.problem.fields[0]](*by_position, **by_name)

    def diff(self, coordinate: str, order: int = 1) -> Field:
        """The exact derivative, as a function: `s.diff("x", 2)(t=0.5, x=0.1)`."""
        return self[self.problem.fields[0]].diff(coordinate, order)

    def integral(self, *coordinates: str, on: str | None = None) -> Any:
        """The integral of the first field: a number, or a field of the other coordinates."""
        return self[self.problem.fields[0]].integral(*coordinates, on=on)

    def max(self) -> float:
        """The largest value of the first field."""
        return self._fields[0].max()

    def min(self) -> float:
        """The least value of the first field."""
        return self._fields[0].min()

    @property
    def frequencies(self) -> Frequencies:
        """The network's frequencies (m, d), in cycles per unit; with time windows, the last one's.

        `solve` also uses complex ones: exp(2πi w·x) then grows or decays.
        """
        series = raw(self._model.pieces[-1])
        if isinstance(series, Deep):
            if "w" not in series.arrays:
                raise AttributeError("A deep network has frequencies only if it has `features`.")
            return series.arrays["w"]
        return series.w / (np.ptp(series.box, axis=0) / 2 if isinstance(series, BoxSeries) else 1)

    def error(self, field: str | None = None) -> float:
        """The relative L² error against `exact`, of one field or of all that have one together."""
        known = list(self.problem.exact_formulas)
        if not known or field not in (None, *known):
            raise ValueError(
                "There is no exact solution to compare with. Pass exact= to Problem. Without one, "
                "see .residual and .message."
            )
        if self._errors:
            return self._errors[field or ""]
        return Error(self.problem, [field] if field else known)(self._model)

    def plot(self, ax: Any = None, **keywords: Any) -> "Axes":
        """Draw the solution: a curve, a map, or with more coordinates three slices of it.

        Keywords fix coordinates, as in t=0.5. A list, as in t=[0, 0.5, 1], gives labelled curves,
        or maps on one colour scale. Measurements are drawn over it, and over a curve so is `exact`,
        unless data=False or exact=False. Other keywords go to matplotlib.

        Each field and unknown function gets a row, as far as `ax` has room, if it is given.
        Returns the first axes, whose .figure holds the rest.
        """
        first = pictures.plot(self._all, ax, keywords, three=ax is None)
        if ax is None and self.parameters and self.problem.equations.data:
            title = plots.broken(", ".join(self._found.constants()), 0.8, first.figure)
            first.figure.suptitle(title, parse_math=False)
        return first

    def plot_flow(self, u: str, v: str, /, ax: Any = None, **keywords: Any) -> "Axes":
        """Draw the streamlines of a velocity over its speed: `plot_flow("u", "v")`.

        Each component may be any formula, as in `plot_flow("p_y", "-p_x")`. Keywords are as in
        `plot`; those such as density=2 go to matplotlib's streamplot.
        """
        return pictures.plot_flow(self._fields[0], self[u], self[v], ax, keywords)

    def plot_points(self, *coordinates: str, ax: "Axes | None" = None) -> "Axes":
        """Draw the collocation points of `train`, in the first two coordinates or those named."""
        if "points" not in self._run:
            raise ValueError(
                "A result of solve, or one in time windows, has other points on each patch, and "
                "does not keep them. plot_patches draws the patches."
            )
        equations = self.problem.equations
        blocks = Sampling.asked(equations.region, None, None, 0, self._run).blocks(equations)
        return pictures.plot_points(self._fields[0], blocks, coordinates, ax)

    def animate(self, frames: int = 50, interval: float = 80, **keywords: Any) -> Any:
        """A matplotlib animation in time, with `interval` milliseconds between its frames.

        It plays in a notebook, and its `save("u.gif")` writes a file. A list, as in k=[1, 2, 3],
        chooses the coordinate and the frames. Other keywords are as in `plot`.
        """
        return moving.animate(self._fields, frames, interval, keywords)

    def explore(self, **keywords: Any) -> Any:
        """In a notebook, sliders for time and for `vary`. Keywords are as in `plot`."""
        return moving.explore(self._fields, keywords)

    def to_xarray(self, **coordinates: Any) -> Any:
        """The fields and unknown functions as an xarray Dataset, which is NaN outside the region.

        t=[0, 1] gives a coordinate's values, x=11 that many evenly spaced, and t=0.5 one value.
        """
        notes = {"status": str(self.status), "message": self.message, "estimate": self.estimate}
        notes |= {f"inferred_{name}": value for name, value in self.parameters.items()}
        return export.dataset([f._composed or f for f in self._all], coordinates, notes)

    def export(
        self, path: str | os.PathLike[str], /, overwrite: bool = False, **coordinates: Any
    ) -> None:
        """Write the values of `to_xarray` as .csv, .nc (NetCDF) or .vtu (VTK, for ParaView).

        Without `overwrite`, it never replaces a file that the problem was read from.
        """
        target = export.checked(path, self.problem, overwrite)
        export.write(target, self.to_xarray(**coordinates))

    @property
    def _fields(self) -> list[Field]:
        return [self[name] for name in self.problem.fields]

    @property
    def _all(self) -> list[Field]:
        """The fields, and then the unknown functions."""
        return self._fields + [self[name] for name in self.problem.equations.functions]

    def plot_patches(
        self,
        ax: "Axes | None" = None,
        *,
        zoom: Mapping[str, tuple[float, float]] | None = None,
        **fixed: float,
    ) -> "Axes":
        """Draw the edges of the patches and time windows over the first field, and curves in red.

        zoom: intervals to magnify, as in `{"x": (0, 0.01)}`, since patches at a corner are tiny

        Keywords fix coordinates, as in t=0.5. While more than two are free, the first is fixed at
        the middle of its interval. The title counts all patches, and gives the least side in view.
        """
        return outline.draw(self[self.problem.fields[0]]._real(), self._model, fixed, zoom, ax)

    def diagnose(
        self,
        field: str | None = None,
        *,
        reference: "Solution | None" = None,
        points: tuple[int, ...] | None = None,
        window: str | None = None,
    ) -> Diagnostics:
        """Every measure of spectral bias, with pictures, for one field: by default the first.

        Of a complex field, they are those of its real part.

        reference: a better solution, such as `solve(problem)`, to stand in for `exact`
        points:    the shape of the uniform grid that is transformed
        window:    a taper such as "hann", for the axes that are not periodic
        """
        if (name := field or self.problem.fields[0]) not in self.problem.fields:
            raise self._no_field(name)
        true = None
        if reference is not None:
            if not isinstance(reference, Solution):
                raise TypeError(f"reference must be a Solution; got {reference!r}.")
            if list(reference.problem.domain.items()) != list(self.problem.domain.items()):
                raise ValueError("reference must be a solution on the same domain.")
            true = reference[name]._real()
        elif name in self.problem.exact_formulas and not self._errors:
            equations = self.problem.equations
            exact = (parts(self.problem.exact_formulas[name])[0],) * len(equations.fields)
            true = replace(self[name]._real(), _model=Formulas(equations.region, exact))
        return Diagnostics(self[name]._real(), true, self._snapshots, points, window)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write one .npz file, which `load` reads. docs/file-format.md describes it.

        Without `overwrite`, it replaces only a file that minipinn saved.
        """
        for call in (f for curve in self._model.curves for f in curve.atoms(PythonFunction)):
            raise ValueError(
                f"The patches are parted by a curve of the Python function {call.label!r}, which a "
                "saved file cannot hold. Write that function as a formula, or use pickle."
            )
        errors = {}
        if any(f.atoms(PythonFunction) for f in self.problem.exact_formulas.values()):
            errors = {name: self.error(name or None) for name in ("", *self.problem.exact_formulas)}
        attributes = {name: getattr(self, name) for name in self.__dataclass_fields__}
        storage.write(path, saving.contents_of(attributes | {"_errors": errors}), overwrite)

    def __reduce__(self) -> tuple[Any, ...]:
        """A formula that calls a Python function cannot be pickled, so the model's go as text."""
        model = saving.layout_of(self._model), self._model.pieces
        return _unpickle, (vars(self) | {"_model": model},)

    def __repr__(self) -> str:
        fields, names = ", ".join(self.problem.fields), ", ".join(self.problem.domain)
        return f"<Solution {fields}({names}). {self.message}>"


def _unpickle(attributes: dict[str, Any]) -> Solution:
    layout, pieces = attributes["_model"]
    attributes["_model"] = saving.patches_from(layout, pieces, attributes["problem"])
    return Solution(**attributes)
