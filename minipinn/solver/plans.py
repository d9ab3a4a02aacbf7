"""Read from the problem how it can be solved: on which features, and whether in time windows."""

import itertools

import numpy as np

from minipinn.kernels import Operators
from minipinn.notation.terms import coordinate, is_linear, linear_part, switches, terms_of
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem
from minipinn.solver.basis import Basis, odd
from minipinn.solver.resolution import data_sizes


def first_sizes(problem: Problem) -> np.ndarray:
    """Features an axis: enough for four digits of every source, and to follow any measurements."""
    region, sizes = (
        problem.equations.region,
        data_sizes(problem, ("equation", "initial", "boundary"), 1e-4),
    )
    if not problem.data:
        return sizes
    per_axis = len(problem.data[region.names[0]]) ** (1 / region.d)
    return np.maximum(sizes, min(0.7 * per_axis, 61 ** (1 / region.d) + 7))


def lattice_basis(problem: Problem, sizes: np.ndarray) -> Basis:
    orders = np.array([max(highest_orders(problem, l)) for l in range(len(sizes))])
    return Basis(problem.equations.region.periodic, orders, odd(np.maximum(sizes, 9)))


def zero_set_basis(problem: Problem, sizes: np.ndarray) -> Basis | None:
    """For a single linear equation with constant coefficients; a source adds a small lattice."""
    region, (equation, *others) = problem.equations.region, problem.equations.formulas
    if others or problem.infer or len(problem.fields) > 1 or not is_linear(equation):
        return None
    if not all(equation.diff(term).is_number for term in terms_of(equation)):
        return None
    part = linear_part(equation)
    orders = np.array([term.orders for term in part]).reshape(-1, region.d)
    if not orders[:, ~region.periodic].any():  # there is no axis to take roots along
        return None
    if region.d == 1 and time_axis(problem) is not None and len(stops(problem, 0)) > 1:
        return None  # a source that switches needs windows

    source = data_sizes(problem, ("equation",), 1e-12)
    lattice = odd(np.maximum(source, 13 if source.any() or region.d == 1 else 1))
    if lattice.prod() > 2000:
        return None
    weights = np.array([[*part.values()]]) / np.prod((region.lengths / 2) ** orders, axis=1)
    conditions = [dict(r.at) for r in problem.equations.residuals if r.kind != "equation"]
    return Basis(
        region.periodic,
        orders.max(axis=0),
        lattice,
        zero_set=odd(np.maximum(sizes, 17)),
        symbol=Operators(orders, weights),
        sampled=np.array([any(l not in at for at in conditions) for l in range(region.d)]),
    )


def time_axis(problem: Problem) -> int | None:
    """The axis to march along, if nothing later bears on anything earlier: t, or an ODE's own."""
    region = problem.equations.region
    if problem.infer or problem.data or (region.d > 1 and "t" not in region.names):
        return None
    t = region.names.index("t") if region.d > 1 else 0
    terms = [terms_of(residual.formula) for residual in problem.equations.residuals]
    times = [{dict(term.at).get(t) for term in each} - {None} for each in terms]
    curves = [r.level for r in problem.equations.residuals if r.level is not None]
    moving = any(level.has(coordinate(region.names[t])) for level in (*curves, *region.cuts))
    if region.periodic[t] or moving or set().union(*times) != {region.low[t]}:
        return None
    enough = sum(map(bool, times)) >= sum(highest_orders(problem, t))
    return t if enough and not missing_condition(problem) else None


def stops(problem: Problem, t: int) -> list[float]:
    """The times that no window may cross: where a source or coefficient switches, and the end."""
    name = problem.equations.region.names[t]
    low, high = problem.domain[name]
    found = set().union(
        *(switches(r.formula, coordinate(name)) for r in problem.equations.residuals)
    )
    margin = 1e-6 * (high - low)
    times = [low, *sorted(time for time in found if low < time < high - margin)]
    return [time for last, time in itertools.pairwise(times) if time > last + margin] + [high]


def highest_orders(problem: Problem, l: int) -> list[int]:
    """For each field, its highest derivative along axis l in the equations."""
    terms = [term for formula in problem.equations.formulas for term in terms_of(formula)]
    return [max(term.orders[l] for term in terms if term.field == name) for name in problem.fields]
