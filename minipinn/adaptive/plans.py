"""Read from the problem which features to try, and how many to start with."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minipinn.adaptive.estimate.tails import data_sizes
from minipinn.adaptive.inference.regression import lengths
from minipinn.analysis import characteristics
from minipinn.kernels import Operators
from minipinn.notation.terms import elsewhere_in, is_linear, terms_of
from minipinn.piecewise.basis import Basis, odd
from minipinn.piecewise.geometry import Geometry
from minipinn.problem import switches
from minipinn.problem.equations import Equations

FIRST_DIGITS, SOURCE_DIGITS = 1e-4, 1e-12  # how well the first features resolve the data
LEAST_LATTICE, LEAST_SOURCE, LEAST_ZERO_SET = 9, 13, 17  # features an axis
ROUGH = 900  # data that need more features than this have a jump, and patches will take care of it
FAINT = 1e-9  # a kink is faint if fewer than that resolve the data this well
MOST_FOR_SOURCE = 2000  # with a larger lattice for the source, the zero set saves nothing
PER_MEASUREMENT, MOST_FOR_DATA = 0.7, 61  # features to follow the measurements
PER_LENGTH = 2.0  # and for each length over which they stay alike


class Plan(NamedTuple):
    geometry: Geometry
    basis: Basis
    divisible: bool  # may its patches be split?
    longest: float = np.inf  # of its time windows


def plans(equations: Equations, most: int) -> Iterator[Plan]:
    """What to try, in order, until one is good enough. Each starts with at most `most` unknowns."""
    plain, bases = Geometry(equations), _bases(equations, most)
    first, d = bases[0], equations.region.d
    # With a source, or in three coordinates, small patches are cheaper on the lattice alone.
    homogeneous = first.on_zero_set and first.lattice.max() == 1
    lines = characteristics.curves(equations)
    if first.zero_set is not None:
        divisible = d == 1 or (d == 2 and homogeneous and not lines)
        if divisible or plain.whole:
            yield Plan(plain, first, divisible)
        elif _faint_switches(plain, equations):
            uncut = Geometry(equations)
            uncut.planes = []
            yield Plan(uncut, first, False)
    if lines:
        geometry, longest = Geometry(equations, lines), characteristics.crossing_time(equations)
        if homogeneous:
            yield Plan(geometry, first, False, longest)
        elif first.zero_set is not None or not plain.whole:
            yield Plan(geometry, bases[-1], True, longest)
    yield Plan(plain, bases[-1], True)


def _faint_switches(geometry: Geometry, equations: Equations) -> bool:
    """Do the data switch only in time, and so faintly that waves can follow them across?"""
    in_time = all(equations.region.names[l] == "t" for l, _ in geometry.planes)
    sizes = data_sizes(equations, ("equation", "initial", "boundary"), FAINT)
    if equations.contacts or any(r.divergence_form is not None for r in equations.residuals):
        return False  # an impulse does not show in the data
    return in_time and not geometry.curves and sizes.max() < ROUGH


def _bases(equations: Equations, most: int) -> list[Basis]:
    """The zero set if there is one, since it needs far fewer features; and the lattice.

    Each starts with at most `most` unknowns, however rough the data.
    """
    region, sizes = equations.region, _first_sizes(equations)
    orders = [max(equations.order(field, l) for field in equations.fields) for l in range(region.d)]
    lattice = Basis(region.periodic, np.array(orders), odd(np.maximum(sizes, LEAST_LATTICE)))
    result = []
    for basis in filter(None, [_zero_set(equations, sizes), lattice]):
        fields = len(equations.fields)
        while (
            basis.sizes.max() > LEAST_LATTICE
            and 2 * fields * len(basis.on(region.box, region).w) > most
        ):
            basis = basis.resized(np.minimum(basis.sizes, 0.9 * basis.sizes.max() - 2))
        result.append(basis)
    return result


def _first_sizes(equations: Equations) -> np.ndarray:
    region = equations.region
    sizes = data_sizes(equations, ("equation", "initial", "boundary"), FIRST_DIGITS)
    sizes[sizes > ROUGH] = 0
    for l, _ in switches.inner(equations.switches[0], region):  # patches will take care of those
        sizes[l] = 0
    if not equations.data:
        return sizes
    per_axis = len(next(iter(equations.data.values()))) ** (1 / region.d)
    by_length = np.minimum(PER_LENGTH / lengths(equations) + LEAST_LATTICE, MOST_FOR_DATA)
    by_count = min(PER_MEASUREMENT * per_axis, MOST_FOR_DATA ** (1 / region.d) + 7)
    return np.maximum(sizes, np.maximum(by_length, by_count))


def _zero_set(equations: Equations, sizes: np.ndarray) -> Basis | None:
    """For a single linear equation with constant coefficients; a source adds a small lattice."""
    region, formulas = equations.region, equations.formulas
    parts, analytic = equations.linear_parts
    is_single = len(parts) <= 1 and len(equations.fields) <= len(formulas)
    if not (is_single and analytic) or equations.constants:
        return None
    if not all(is_linear(f) and not elsewhere_in(f) for f in formulas):
        return None
    if not all(f.diff(term).is_number for f in formulas for term in terms_of(f)):
        return None
    weights = np.array([[*parts[0].values()]])
    if equations.complex:  # a complex factor in front of a real operator changes nothing
        weights = weights / weights[0, 0]
        weights = weights if np.abs(np.angle(weights**2)).max() > 1e-14 else weights.real.copy()
    orders = np.array([term.orders for term in parts[0]]).reshape(-1, region.d)
    if not orders[:, ~region.periodic].any():  # there is no axis to take roots along
        return None
    if region.d > 1 and not orders.any(axis=0).all():  # the roots are the same for every wave
        return None

    source = data_sizes(equations, ("equation",), SOURCE_DIGITS)
    homogeneous = not any(f.xreplace(dict.fromkeys(terms_of(f), 0)) for f in formulas)
    lattice = odd(np.maximum(source, 1 if homogeneous and region.d > 1 else LEAST_SOURCE))
    if lattice.prod() > MOST_FOR_SOURCE:
        return None
    conditions = [dict(r.at) for r in equations.residuals if r.kind != "equation"]
    return Basis(
        region.periodic,
        orders.max(axis=0),
        lattice,
        zero_set=odd(np.maximum(sizes, LEAST_ZERO_SET)),
        symbol=Operators(orders, weights),
        sampled=np.array([any(l not in at for at in conditions) for l in range(region.d)]),
    )
