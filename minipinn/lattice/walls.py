"""Conditions on the two faces across an axis, and the features that suit them.

Sines or cosines serve if the mirror image of a solution in a wall is a solution too. Otherwise the
features are polynomials. The combinations of them that meet the conditions and diagonalise the
highest derivative then take the place of waves.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg
import sympy

from minipinn.kernels import Array
from minipinn.lattice.axes import Axis, Cosines, Polynomials, Sines
from minipinn.notation.functions import PythonFunction, evaluate
from minipinn.notation.terms import coordinate, terms_of
from minipinn.problem.equations import Equations

TRIALS = 64  # random states at which a symmetry is tested


class Wall(NamedTuple):
    """Σ_k weights[k]·∂ᵏu/∂xᵏ = data, at x = place."""

    place: float
    weights: tuple[float, ...]
    data: sympy.Expr = sympy.S.Zero  # in time and the other coordinates

    @property
    def vanishing(self) -> int | None:
        """The order of the one derivative that it sets to zero, if it is that simple."""
        is_simple = self.data == 0 and not any(self.weights[:-1])
        return len(self.weights) - 1 if is_simple else None


def features_between(
    equations: Equations, l: int, walls: Sequence[Sequence[Wall]]
) -> list[Sequence[type[Axis]]]:
    """The kinds of axis l that could serve, each by field as `walls` are. The best comes first."""
    found: list[Sequence[type[Axis]]] = list(filter(None, [_mirrors(equations, l, walls)]))
    for name, each in zip(equations.fields, walls, strict=True):
        order = equations.order(name, l)
        for end in equations.region.box[:, l]:
            highest = {len(wall.weights) - 1 for wall in each if wall.place == end}
            if 2 * len(highest & {*range(order)}) != order or len(each) != order:
                return found  # polynomials need half of a field's conditions on each wall
    return [*found, [Polynomials] * len(walls)]


def _mirrors(
    equations: Equations, l: int, walls: Sequence[Sequence[Wall]]
) -> tuple[type[Axis], ...] | None:
    """Sines or cosines along axis l for each field, if they serve."""
    options: list[list[type[Axis]]] = []
    for name, each in zip(equations.fields, walls, strict=True):
        low, high = (
            {wall.vanishing for wall in each if wall.place == end}
            for end in equations.region.box[:, l]
        )
        count = max(len(low), equations.order(name, l) // 2)
        wanted = {Cosines: range(1, 2 * count, 2), Sines: range(0, 2 * count, 2)}
        options.append([kind for kind, orders in wanted.items() if low == high == set(orders)])
    for kinds in itertools.product(*options) if any(walls) else ():
        odd = {name for name, kind in zip(equations.fields, kinds, strict=True) if kind is Sines}
        if all(_is_symmetric(formula, equations, l, odd) for formula in equations.formulas):
            return kinds
    return None


def _is_symmetric(formula: sympy.Expr, equations: Equations, l: int, odd: set[str]) -> bool:
    """Does a reflection in either wall change at most its sign? The `odd` fields change theirs."""
    region, rng = equations.region, np.random.default_rng(0)
    x = coordinate(region.names[l])
    if any(call.has(x) for call in formula.atoms(PythonFunction)):  # it may end at the wall
        return False
    state = region.values(rng.uniform(region.low, region.high, (TRIALS, region.d)))
    terms = {term: rng.normal(size=TRIALS) for term in terms_of(formula)}
    flipped = {t: v * (-1) ** (t.orders[l] + (t.field in odd)) for t, v in terms.items()}
    here = evaluate(formula, state | terms, TRIALS)
    for wall in region.box[:, l]:
        there = evaluate(formula, state | flipped | {x: 2 * wall - state[x]}, TRIALS)
        if not any(np.allclose(here, sign * there, 1e-12, 0, equal_nan=True) for sign in (1, -1)):
            return False
    return True


class Constrained(NamedTuple):
    """The polynomials of an axis under p conditions."""

    B: Array  # (p, modes): the conditions are B·c = data
    smooth: Array  # (modes, p): a change of c of the least degree, for each datum
    least: Array  # and one of the least size
    E: Array  # (modes, modes): orthonormal columns with B·E = 0, by rising frequency; p are zero


def constrained(axis: Polynomials, walls: Sequence[Wall]) -> Constrained:
    return _constrained(axis, tuple(Wall(wall.place, wall.weights) for wall in walls))


@functools.lru_cache(maxsize=16)
def _constrained(axis: Polynomials, walls: tuple[Wall, ...]) -> Constrained:
    """∫(∂^{p/2}u)² is the energy of ∂^p, so that derivative's singular vectors diagonalise it."""
    size, p = axis.size, len(walls)
    B = np.zeros((p, size + 1))
    for row, wall in zip(B, walls, strict=True):
        for order, weight in enumerate(wall.weights):
            row += weight * axis.features(np.array([wall.place]), order)[0]
    if not p:
        return Constrained(B, B.T, B.T, np.eye(size + 1))

    def inverse(columns: int) -> Array:
        norms = np.linalg.norm(B[:, :columns], axis=1)
        found = np.linalg.pinv(B[:, :columns] / norms[:, None]) / norms
        return np.pad(found, ((0, size + 1 - columns), (0, 0)))

    allowed = scipy.linalg.null_space(B / np.linalg.norm(B, axis=1, keepdims=True))
    energy = [axis.derivative(p // 2)]
    for place, weights, _ in (wall for wall in walls if p == len(wall.weights) == 2):
        transfer = abs(weights[0] / weights[1]) / axis.length  # Robin's condition adds h·u²
        energy.append(np.sqrt(transfer) * axis.features(np.array([place]), 0))
    rotation = np.linalg.svd(np.vstack(energy) @ allowed, full_matrices=False)[2]
    E = np.pad(allowed @ rotation[::-1].T, ((0, 0), (0, p)))
    return Constrained(B, inverse(2 * p), inverse(size + 1), E)
