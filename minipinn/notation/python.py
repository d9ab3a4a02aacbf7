"""A Python function in a formula. It has no text to read, so scan.py finds where it switches."""

import functools
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array
from minipinn.notation.functions import PythonFunction, evaluate
from minipinn.notation.scan import Findings, scan

STEP, PER_SCALE = 1e-3, 50  # differences step by this share of the axis, or of the finest scale
SHRINKINGS = 16  # quarterings of that step, until seven points fit between two jumps
AT_ONCE = 2**14  # points in one call during a scan, since a function may need much memory for each
ON_CURVE = 1e-11  # the misfit of points that lie on a quadric, relative to their spread

# Row m of W holds the weights of f(0), …, f(6) in f'(m). They are exact for each power xᵏ up to 6:
# Σ_j W_mj·jᵏ = k·mᵏ⁻¹. They are sixtieths, so rounding them removes the error of solving.
_POWERS = np.vander(np.arange(7.0), increasing=True)
_SLOPES = np.arange(7) * np.roll(_POWERS, 1, axis=1)
WEIGHTS = np.round(60 * _SLOPES @ np.linalg.inv(_POWERS)) / 60


class Switches(NamedTuple):
    """What the scan of one call found, as level functions of its coordinates."""

    x: list[sympy.Symbol]
    found: Findings
    jumps: list[sympy.Expr]
    kinks: list[sympy.Expr]
    graded: list[sympy.Expr]
    unsolved: list[Array]  # points of jumps and features for which there is no level function


@dataclass(eq=False)
class Source:
    """A user's function of the coordinates x, in a box (2, d)."""

    name: str
    function: Any
    x: tuple[sympy.Symbol, ...]
    box: Array
    cuts: list[sympy.Expr]  # of the region. The list is filled once `where` has been read.
    kind: str = "function"  # or "table"; or "result", for a Field of an earlier solution
    part: Callable[[Any], Any] | None = None  # np.real or np.imag, if its values are complex
    kinks: list[Array] | None = None  # on each axis, if they are known and there is no more to find
    compiled_work: float = 0.0  # see scan
    scans: dict[Any, Switches] = field(default_factory=dict)
    is_free: ClassVar[bool] = False  # may its arguments be any formulas? See problem/laws.py

    def __call__(self, *x: Any) -> Any:
        x = tuple(np.array(column) for column in np.broadcast_arrays(*x))
        try:
            if self.kind == "result":
                values = self.function(**dict(zip(map(str, self.x), x, strict=True)))
            else:
                values = self.function(*x)
            values = self.part(values) if self.part else values
            return np.broadcast_to(values, x[0].shape).astype(float, casting="same_kind")
        except (TypeError, ValueError) as error:
            if isinstance(error, ProblemError):
                raise
            raise ProblemError(
                f"The function given for {self.name!r} failed: {error}. It must take {len(x)} "
                "NumPy arrays, one for each argument, and return one array of their "
                "shape. numpy.vectorize adapts a function of single numbers."
            ) from error

    def switches(self, arguments: tuple[sympy.Expr, ...]) -> Switches:
        """Scan once for each place that it is called on: f(0, x) is scanned along x alone."""
        key = tuple(float(a) if a.is_number else None for a in arguments), len(self.cuts)
        if key not in self.scans:
            self.scans[key] = self._scanned(key[0])
        return self.scans[key]

    def _scanned(self, fixed: tuple[float | None, ...]) -> Switches:
        free = [l for l, value in enumerate(fixed) if value is None]
        x, box = [self.x[l] for l in free], self.box[:, free]

        def sample(points: Array) -> Array:
            """The function is called only inside the region."""
            everywhere = np.tile(np.array(fixed, dtype=float), (len(points), 1))
            everywhere[:, free] = points
            inside = ((box[0] < points) & (points < box[1])).all(axis=1)
            for cut in (cut for cut in self.cuts if cut.free_symbols <= set(self.x)):
                columns = dict(zip(self.x, everywhere.T, strict=True))
                inside &= evaluate(cut, columns, len(points)) < 0
            values, rows = np.full(len(points), np.nan), np.flatnonzero(inside)
            for first in range(0, len(rows), AT_ONCE):
                batch = rows[first : first + AT_ONCE]
                values[batch] = self(*everywhere[batch].T)
            return np.where(np.isinf(values), np.nan, values)

        if self.kinks is None:
            found = scan(self.name, sample, box, self.compiled_work)
        else:
            known = [(i, float(place)) for i, l in enumerate(free) for place in self.kinks[l]]
            found = Findings(np.zeros(len(free)), box[1] - box[0], kinks=known)
        jumps, kinks, graded = (
            [x[l] - value for l, value in planes]
            for planes in (found.jumps, found.kinks, found.graded)
        )
        curves = _quadric(np.array(found.curved), x) if found.curved else []
        unsolved = found.crowded + ([] if curves else found.curved)
        return Switches(x, found, jumps + curves, kinks, graded, unsolved)

    def derivative(self, axes: tuple[int, ...]) -> Callable[..., Any]:
        """∂/∂x_l for each l of `axes` in turn: exactly for a result, and else by differences."""
        if not axes:
            return self
        if self.kind == "result":
            exact = functools.reduce(lambda f, l: f.diff(str(self.x[l])), axes, self.function)
            return replace(self, function=exact)
        f, l = self.derivative(axes[:-1]), axes[-1]

        def slope(*columns: Any) -> Any:
            shape = np.broadcast_shapes(*map(np.shape, columns))
            x = np.array(np.broadcast_arrays(*columns), dtype=float).reshape(len(columns), -1)
            slopes = self._differences(f, l, x, avoid_nan=False)
            at_edge = np.flatnonzero(np.isnan(slopes))  # of a solution that the function wraps, say
            if len(at_edge):
                at_edge = at_edge[np.isfinite(f(*x[:, at_edge]))]
            if len(at_edge):
                slopes[at_edge] = self._differences(f, l, x[:, at_edge], avoid_nan=True)
            return slopes.reshape(shape)

        return slope

    def _differences(self, f: Callable[..., Any], l: int, x: Array, avoid_nan: bool) -> Array:
        """∂f/∂x_l at x (d, n), by sixth-order differences: about 12 digits for a smooth function.

        The seven points are centred if they can be, and otherwise moved off a jump or a kink.
        """
        seen, (low, high) = self.switches(self.x), self.box[:, l]
        levels = [level for level in seen.jumps + seen.kinks if level.has(self.x[l])]
        levels += [self.x[l] - low, high - self.x[l]] * bool(levels)  # a table ends with the box
        step = min(STEP * (high - low), seen.found.scales[l] / PER_SCALE)
        h, row = np.full(x.shape[1], step), np.full(x.shape[1], 3)  # x is point `row` of the seven

        def moved(offsets: np.ndarray) -> list[Array]:
            return [x[m] + offsets * h * (m == l) for m in range(len(x))]

        for _ in range(SHRINKINGS if levels or avoid_nan else 0):
            around = moved(np.arange(-6, 7)[:, None])  # d of (13, n)
            same = np.isfinite(f(*around)) if avoid_nan else np.ones((13, len(h)), dtype=bool)
            for level in levels:
                side = evaluate(level, dict(zip(self.x, around, strict=True)), same.shape) >= 0
                same &= side == side[6]
            before, after = (run.cumprod(axis=0).sum(axis=0) for run in (same[5::-1], same[7:]))
            row = np.minimum(np.maximum(3, 6 - after), before)
            if (fits := before + after >= 6).all():
                break
            h = np.where(fits, h, h / 4)
        samples = np.array([f(*moved(k - row)) for k in range(7)])
        return (WEIGHTS[row].T * (samples - samples[3])).sum(axis=0) / h


def from_python(source: Source, axes: tuple[int, ...] = ()) -> sympy.Expr:
    """The function, or its derivative along these axes, as a SymPy call on its coordinates."""

    def fdiff(call: sympy.Function, argindex: int) -> sympy.Expr:
        return from_python(source, (*axes, argindex - 1)).func(*call.args)

    name, numeric = source.name + "".join(f"_{l + 1}" for l in axes), source.derivative(axes)
    members = {"label": name, "source": source, "axes": axes, "order": len(axes), "fdiff": fdiff}
    members["numeric"] = staticmethod(numeric)
    return type(sympy.Function)(f"{name}_{id(numeric)}", (PythonFunction,), members)(*source.x)


def _quadric(points: Array, x: list[sympy.Symbol]) -> list[sympy.Expr]:
    """The one plane or quadric Σ cₐ·zᵃ = 0 through the points (n, d), or none.

    z is x, centred and scaled. c is the null vector of the matrix of the monomials zᵃ.
    """
    centre, spread = points.mean(axis=0), np.ptp(points, axis=0)
    z = (points - centre) / np.where(spread > 0, spread, 1)
    for degree in (1, 2):
        terms = list(itertools.combinations_with_replacement(range(len(x) + 1), degree))
        matrix = np.c_[z, np.ones(len(z))][:, terms].prod(axis=2)  # (n, terms)
        if len(np.unique(z.round(6), axis=0)) <= len(terms):
            break
        _, s, (*_, c) = np.linalg.svd(matrix, full_matrices=False)
        if s[-1] < ON_CURVE * s[0] < s[-2]:
            factors = [*((x[l] - centre[l]) / spread[l] for l in range(len(x))), 1]
            monomials = [sympy.Mul(*(factors[l] for l in term)) for term in terms]
            return [sum(a * m for a, m in zip(c, monomials, strict=True) if abs(a) > ON_CURVE)]
    return []


def scanned(formulas: Iterable[sympy.Basic]) -> list[tuple[PythonFunction, Switches]]:
    """Each call of a Python function that varies in these formulas, with what its scan found."""
    calls = {call for f in formulas for call in f.atoms(PythonFunction) if call.free_symbols}
    calls = {call for call in calls if not call.source.is_free}
    return [(call, call.source.switches(call.args)) for call in sorted(calls, key=str)]


def could_be_missed(formulas: Iterable[sympy.Basic]) -> str:
    """For each Python function, a sentence on the narrowest feature that its scan was sure of."""
    sentences = set()
    for call, seen in scanned(formulas):
        if call.source.kind == "table":
            continue
        name, spacing = repr(call.source.name), seen.found.spacing
        widths = ", ".join(f"{h:.1g} in {x}" for x, h in zip(seen.x, spacing, strict=True))
        sentences.add(
            f" In the Python function {name}, a feature narrower than {widths} could be missed."
            if np.isfinite(spacing).all()
            else f" The Python function {name} failed when it was scanned, so a jump or a feature "
            "between the points could be missed."
        )
    return "".join(sorted(sentences))


def unsolved(formulas: Iterable[sympy.Basic]) -> str:
    """A sentence on a jump or a feature that was seen but has no patches; empty if none is."""
    for call, seen in scanned(formulas):
        for point in seen.unsolved:
            place = ", ".join(f"{x}={value:.4g}" for x, value in zip(seen.x, point, strict=True))
            return (
                f"The Python function {call.source.name!r} jumps or is very steep near {place}, "
                "along a curve or at too many places for the patches to follow, so the error may "
                "exceed the estimate. Write it as a formula, with where() for each jump."
            )
    return ""
