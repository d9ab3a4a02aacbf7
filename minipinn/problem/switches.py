"""Where a formula is not smooth, read from its text.

Every where, abs, sign, min, max and floor changes branch on a surface φ(x) = 0. φ is called a
level function. If it depends on one coordinate the surface is a set of planes, and otherwise a
curve. A Python function has no text, and its level functions come from a scan.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import sympy

from minipinn.kernels import Array
from minipinn.notation.functions import AsReal, Floor, bind
from minipinn.notation.python import scanned
from minipinn.notation.terms import Between, Moved, coordinate, elsewhere_in, terms_of
from minipinn.problem.domain import Domain, is_flat

SCAN = 20_001  # points along an axis at which the sign of a level function is read
APART = 1e-11  # planes closer than this share of the axis are one plane
STEPS = 50  # of Newton's method onto a curve; towards a small hole each only halves the distance
ARRIVED = 1e-10  # it ends with a step below this share of the box
GENERATIONS = 12  # a kink that a delay has passed on so often is too faint to matter,
MOST_PASSED = 500  # and no more planes than this are made

Plane = tuple[int, float]  # an axis, and a value on it


def levels(formula: sympy.Basic, region: Domain, scan: bool = True) -> list[sympy.Expr]:
    """The level functions of the switches in `formula` that depend on the coordinates alone."""
    found = [test.lhs - test.rhs for test in formula.atoms(sympy.Rel)]
    found += [part.args[0] for part in formula.atoms(sympy.Abs, sympy.sign, sympy.Heaviside)]
    found += [sympy.sin(sympy.pi * part.args[0]) for part in formula.atoms(Floor)]
    for part in formula.atoms(sympy.Min, sympy.Max):
        found += [a - b for a, b in itertools.combinations(part.args, 2)]
    for _, seen in scanned([formula] * scan):
        found += seen.jumps + seen.kinks + seen.graded
    x = set(map(coordinate, region.names))
    return sorted({f for f in found if f.free_symbols and f.free_symbols <= x}, key=str)


def at_limits(formula: sympy.Basic) -> sympy.Basic:
    """As `opened`, but with each dummy at its limits, where a kink enters or leaves an integral."""
    parts = [formula]
    for symbol in elsewhere_in(formula):
        ends = map(symbol.at, symbol.formulas) if isinstance(symbol, Between) else ()
        parts += [*map(at_limits, [symbol.integrand, *ends]), *symbol.formulas]
    return sympy.Tuple(*parts)


def passed_on(planes: list[Plane], formulas: Sequence[sympy.Expr], region: Domain) -> list[Plane]:
    """With u(t − 1) in a formula, a kink at t = c makes another at c + 1, and so on.

    Each is smoother than the last, unless the highest derivative is itself delayed.
    """
    places, generations = set(), GENERATIONS
    for formula in formulas:
        for moved in elsewhere_in(at_limits(formula), Moved):
            for l, place in zip(moved.axes, moved.formulas, strict=True):
                if place.free_symbols == {coordinate(region.names[l])}:
                    places.add((l, place))
                    delayed, highest = (
                        max((term.orders[l] for term in terms_of(f)), default=0)
                        for f in (moved.integrand, formula)
                    )
                    generations = MOST_PASSED if delayed >= highest else generations
    new = planes
    for _ in range(generations if places else 0):
        reads = [place - value for l, place in places for m, value in new if m == l]
        found = surfaces(reads, region)[0]
        new = [p for p in found if len(_distinct([*planes, p], region)) > len(planes)]
        if not new or len(planes := _distinct([*planes, *new], region)) > MOST_PASSED:
            break
    return planes


def branches(level: sympy.Expr) -> list[sympy.Expr]:
    """Smooth level functions whose surfaces together hold that of `level`.

    min(x, y) and x·y both give x and y, and |x| + |y| − 1 gives the four sides of a diamond.
    """
    if len(level.free_symbols) < 2:
        return [level] * len(level.free_symbols)
    if level.is_Mul or isinstance(level, AsReal):
        return [branch for factor in level.args for branch in branches(factor)]
    for part in sympy.preorder_traversal(level):
        if isinstance(part, sympy.Min | sympy.Max):
            cases = list(part.args)
        elif isinstance(part, sympy.Abs):
            cases = [part.args[0], -part.args[0]]
        elif isinstance(part, sympy.Piecewise):
            cases = [value for value, _ in part.args]
        else:
            continue
        return [branch for case in cases for branch in branches(level.xreplace({part: case}))]
    return [level]


def surfaces(found: Iterable[sympy.Expr], region: Domain) -> tuple[list[Plane], list[sympy.Expr]]:
    """The planes and the curves on which these level functions vanish, each once."""
    roots: list[Plane] = []
    curves: list[sympy.Expr] = []
    for branch in dict.fromkeys(branch for level in found for branch in branches(level)):
        if len(axes := region.axes_of(branch)) == 1:
            roots += [(axes[0], float(root)) for root in _roots(branch, axes[0], region)]
        elif not any(_same_surface(branch, curve, region) for curve in curves):
            curves.append(branch)
    return _distinct(roots, region), curves


def _distinct(roots: Iterable[Plane], region: Domain) -> list[Plane]:
    planes: list[Plane] = []
    for l, value in sorted(roots):
        if not planes or planes[-1][0] != l or value > planes[-1][1] + APART * region.lengths[l]:
            planes.append((l, value))
    return planes


def _same_surface(a: sympy.Expr, b: sympy.Expr, region: Domain) -> bool:
    """Two edges of a star may lie on one line, and yet have level functions that differ."""
    if not (is_flat(a) and is_flat(b)):
        return bool(a in (b, -b))
    x = region.low + np.eye(region.d + 1, region.d) * region.lengths
    values = np.array([region.evaluate(level, x) for level in (a, b)])
    return bool(np.linalg.cond(values / np.abs(values).max(axis=1, keepdims=True)) > 1 / APART)


def inner(planes: Iterable[Plane], region: Domain) -> list[Plane]:
    """Those that are not faces of the box."""
    low, high = region.low + APART * region.lengths, region.high - APART * region.lengths
    return [(l, value) for l, value in planes if low[l] < value < high[l]]


def onto(
    system: Sequence[sympy.Expr],
    region: Domain,
    x: Array,
    boxes: Array,
    axes: Sequence[int],
    steps: int = STEPS,
    known: Mapping[sympy.Symbol, Array] = {},
) -> Array:
    """The points x (n, d), moved to where all these level functions vanish; or else NaN.

    This is Newton's method, x ← x − J⁺φ, along `axes` and within the boxes (n, 2, d). With fewer
    functions than axes, J⁺ gives the shortest step. `known` holds any other symbols, as (n,).
    """
    x, axes, moving = x.copy(), list(axes), np.arange(len(x))
    low, high = np.broadcast_to(boxes, (len(x), 2, region.d))[:, :, axes].swapaxes(0, 1)
    negligible = np.maximum(ARRIVED * (high - low), region.rounding[axes])
    functions, units = [bind(level, {}) for level in system], region.lengths[axes]
    is_square = len(system) == len(axes)
    for _ in range(2 if is_square and all(map(is_flat, system)) else steps):  # one is exact
        values = region.values(x[moving]) | {name: at[moving] for name, at in known.items()}
        J = np.stack([region.gradient(level, x[moving])[:, axes] for level in system], axis=1)
        with np.errstate(all="ignore"):
            phi = np.array([function(values) for function in functions]).T[..., None]
            directions = np.eye(len(axes)) if is_square else (J * units**2).swapaxes(1, 2)
            usable = np.abs(np.linalg.det(A := J @ directions)) > 0
            A[~usable], phi[~usable] = np.eye(len(system)), np.nan
            step = (directions @ np.linalg.solve(A, phi))[..., 0]
        at = moving[:, None], axes
        x[at] = np.clip(x[at] - step, low[moving], high[moving])
        if not len(moving := moving[(np.abs(step) >= negligible[moving]).any(axis=1)]):
            break
    x[moving] = x[np.isnan(x).any(axis=1)] = np.nan
    return x


def _roots(level: sympy.Expr, l: int, region: Domain) -> Array:
    """The values on axis l at which `level` changes sign, ends included."""
    low, high = region.low[l] - region.rounding[l], region.high[l] + region.rounding[l]
    slope = level.diff(coordinate(region.names[l]))
    if slope.is_number and slope != 0 and level.is_polynomial():
        root = float(-level.xreplace({coordinate(region.names[l]): sympy.S.Zero}) / slope)
        return np.array([root] * bool(low <= root <= high))
    # However narrow |x − c| < ε or (x − c)² < ε is, it holds at the kink or the turning point.
    hints = [value for _, value in surfaces(levels(level, region, scan=False), region)[0]]
    axes = list(region.low[:, None])
    axes[l] = np.union1d(np.linspace(low, high, SCAN), hints)
    axes[l] = np.union1d(axes[l], region.crossings(slope, axes)[:, l])
    return np.clip(region.crossings(level, axes)[:, l], region.low[l], region.high[l])
