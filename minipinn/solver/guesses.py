"""Functions for Gauss-Newton to start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.fourier.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.terms import terms_of
from minipinn.problem import declarations
from minipinn.problem.collocation import Block, Formulas, Model
from minipinn.problem.data import MEASURED
from minipinn.problem.problem import Problem
from minipinn.solution import accuracy
from minipinn.solution.solution import Solution
from minipinn.solver.basis import half_ball, odd
from minipinn.solver.newton import Start

# The first guess through measurements.
MOST_FEATURES, MOST_MEASUREMENTS = 300, 2000
EXTENSION = 1.5  # T of basis.py
RIDGES = np.logspace(-10, 0, 41)  # relative to the largest singular value
CAUTION = 1.2  # cross-validation counts each fitted mode this often, or it would follow noise


@dataclass(frozen=True)
class Held:
    """`model` as it is at one time, held still."""

    model: Model
    axis: int
    time: float

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        still = Operators(
            operators.orders, operators.weights * (operators.orders[:, self.axis] == 0)
        )
        return self.model.apply(field, still, Points(points.x).moved({self.axis: self.time}))


def first(problem: Problem, guess: Any, blocks: Sequence[Block]) -> Start:
    """The first function, and a first idea of the size of each field, from the first blocks."""
    equations = problem.equations
    domain, constants = equations.region, equations.guesses

    def defined(model: Model) -> bool:
        inputs = [block.inputs(model, constants) for block in blocks]
        parts = (
            f(v) for b, v in zip(blocks, inputs, strict=True) for f in (b.value, *b.slopes.values())
        )
        return all(np.isfinite(part).all() for part in parts)

    options = _constants(problem, blocks) if guess is None else [_from_user(problem, guess)]
    if problem.data and guess is None:
        options.insert(0, _through_data(problem, options[0]))
    model = next(filter(defined, options), None)
    if model is None:
        raise ProblemError(
            "The equation has no value at the first guess: look for a fractional power, a "
            "logarithm or a reciprocal of something negative or zero. Pass solve a guess= at which "
            "it has one, such as guess='1 + x'."
        )

    def sizes(amplitudes: Mapping[str, float]) -> accuracy.Magnitudes:
        return {
            (name, orders): amplitudes[name] / np.prod(domain.lengths**orders)
            for name in problem.fields
            for orders in accuracy.derivatives_of(equations, name)
        }

    # A field must be about as large as the sources that act on it alone make it.
    unit = sizes(dict.fromkeys(problem.fields, 1.0))
    forced: dict[frozenset[str], float] = {}
    for block in blocks:
        fields = frozenset(term.field for term in block.outputs)
        source = accuracy.scale(
            block, block.inputs(model, constants), accuracy.by_term(block, unit)
        )[1]
        forced[fields] = max(forced.get(fields, 0), source)
    overall = max(forced.values()) or 1.0
    return Start(
        model, constants, sizes({n: forced.get(frozenset([n])) or overall for n in problem.fields})
    )


def _constants(problem: Problem, blocks: Sequence[Block]) -> list[Model]:
    """Constant fields, best first: the mean of the prescribed values, and then one."""
    prescribed: dict[str, list[float]] = {name: [] for name in problem.fields}
    for block in blocks:
        term, *others = block.outputs
        if block.linear and not others and not any(term.orders):
            values = block.inputs(
                _constant(problem, [0] * len(prescribed)), np.array([*problem.infer.values()])
            )
            prescribed[term.field].append(
                np.mean(-block.value(values) / block.slopes[term](values))
            )
    means = [
        np.nan_to_num(np.mean(values or [0]), posinf=0, neginf=0) for values in prescribed.values()
    ]
    return [
        _constant(problem, means),
        _constant(problem, [mean or 1 for mean in means]),
        _constant(problem, [1] * len(means)),
    ]


def _constant(problem: Problem, values: Sequence[float]) -> Formulas:
    return Formulas(problem.equations.region, tuple(map(sympy.Float, values)))


def _through_data(problem: Problem, others: Model) -> Model:
    """A smooth fit to the measurements, so that its derivatives already hint at the constants.

    It favours low frequencies. Fields without data keep their constant value in `others`.
    """
    equations = problem.equations
    region, identity = equations.region, Operators.derivatives((0,) * equations.region.d)
    measured = {terms_of(r.formula)[0].field: r for r in equations.residuals if r.x is not None}
    count = max(len(r.x) for r in measured.values() if r.x is not None)
    n = odd(np.full(region.d, min(2 * count, MOST_FEATURES) ** (1 / region.d)))
    w = half_ball(n, np.where(region.periodic, 1, EXTENSION))  # the first is zero
    a, b = np.zeros((2, len(equations.fields), len(w)))
    series, prior = Series(a, b, w, region.box), np.tile((1 + (w**2).sum(axis=1)) ** -2, 2)
    for field, name in enumerate(equations.fields):
        if name not in measured:
            a[field, 0] = others.apply(field, identity, Points(region.low[None])).item()
            continue
        x = measured[name].x
        assert x is not None
        rows = np.random.default_rng(0).permutation(len(x))[:MOST_MEASUREMENTS]
        y, features = measured[name].given[MEASURED](x)[rows], np.zeros((2 * len(w), len(rows)))
        series.features(identity, Points(x[rows]), np.ones((1, len(rows))), features)
        a[field], b[field] = np.split(prior * _ridge(features.T * prior, y - y.mean()), 2)
        a[field, 0] += y.mean()
    return series


def _ridge(A: Array, y: Array) -> Array:
    """Ridge regression, with the ridge that generalised cross-validation likes best."""
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    kept = s**2 / (s**2 + (s[0] * RIDGES[:, None]) ** 2)  # (ridges, modes)
    misfits = ((kept * (U.T @ y) @ U.T - y) ** 2).sum(axis=1)
    freedom = np.maximum(len(y) - CAUTION * kept.sum(axis=1), np.finfo(float).eps)
    return Vt.T @ np.nan_to_num(kept[np.argmin(misfits / freedom**2)] / s * (U.T @ y))


def _from_user(problem: Problem, guess: Any) -> Model:
    """An earlier Solution; or a number, formula or function, or a dict of them by field."""
    if isinstance(guess, Solution):
        if (list(guess.problem.domain), guess.problem.fields) != (
            list(problem.domain),
            problem.fields,
        ):
            raise ProblemError(
                "A Solution given as `guess` must have the same coordinates and fields."
            )
        if guess._model.reached is not None:
            raise ProblemError("The Solution given as `guess` does not cover its whole domain.")
        return guess._model
    by_field = guess if isinstance(guess, Mapping) else dict.fromkeys(problem.fields, guess)
    for name in by_field.keys() - set(problem.fields):
        raise ProblemError(
            f"`guess` names {name!r}, which is not a field. {suggestion(name, problem.fields)}"
        )
    formulas = [
        declarations.formula("guess", by_field.get(name, 0), problem.scope)
        for name in problem.fields
    ]
    for formula in formulas:
        problem._require_coordinates_only(formula, "`guess`")
    return Formulas(problem.equations.region, tuple(formulas))
