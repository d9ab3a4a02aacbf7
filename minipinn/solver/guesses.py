"""Functions for Gauss-Newton to start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.fourier.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.problem import declarations
from minipinn.problem.collocation import Block, Formulas, Model, collocate, on_grid
from minipinn.problem.problem import Problem
from minipinn.solution import accuracy
from minipinn.solution.solution import Solution
from minipinn.solver.attempt import Start
from minipinn.solver.basis import half_ball, odd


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
        x, index = np.unique(
            Points(points.x).moved({self.axis: self.time}).x, axis=0, return_inverse=True
        )
        return self.model.apply(field, still, Points(x))[:, index.ravel()]


def first(problem: Problem, guess: Any) -> Start:
    """The first function, and a first idea of the size of each field."""
    domain, constants = problem.equations.region, np.array([*problem.infer.values()])
    blocks = collocate(problem, on_grid(domain, accuracy.unseen_axes(domain)))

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

    def sizes(amplitudes: Mapping[str, float]) -> accuracy.Sizes:
        return {
            (name, orders): amplitudes[name] / np.prod(domain.lengths**orders)
            for name in problem.fields
            for orders in accuracy.derivatives_of(problem, name)
        }

    # A field must be about as large as the sources that act on it alone make it.
    unit = sizes(dict.fromkeys(problem.fields, 1.0))
    forced: dict[frozenset[str], float] = {}
    for block in blocks:
        fields = frozenset(term.field for term in block.outputs)
        source = accuracy.scale(block, block.inputs(model, constants), unit)[1]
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

    Ridge regression that favours low frequencies, with the ridge that generalised
    cross-validation likes best. Fields without data keep their constant value in `others`.
    """
    assert problem.data is not None
    region, identity = (
        problem.equations.region,
        Operators.derivatives((0,) * problem.equations.region.d),
    )
    x = np.stack([problem.data[name] for name in region.names], axis=1)
    rows = np.random.default_rng(0).permutation(len(x))[:2000]
    n = odd(np.full(region.d, min(2 * len(x), 300) ** (1 / region.d)))
    w = half_ball(n, np.where(region.periodic, 1, 1.5))  # the first is zero
    zeros = np.zeros((len(problem.fields), len(w)))
    blank = Series(zeros, zeros, w, np.array([region.low, region.high]))
    features = np.zeros((2 * len(w), len(rows)))
    blank.features(identity, Points(x[rows]), np.ones((1, len(rows))), features)
    prior = np.tile((1 + (w**2).sum(axis=1)) ** -2, 2)
    U, s, Vt = np.linalg.svd(features.T * prior, full_matrices=False)

    kept = s**2 / (s**2 + (s[0] * np.logspace(-10, 0, 41)[:, None]) ** 2)  # (ridges, modes)
    theta = np.zeros((len(problem.fields), 2 * len(w)))
    for field, name in enumerate(problem.fields):
        if name not in problem.data:
            theta[field, 0] = others.apply(field, identity, Points(x[:1])).item()
            continue
        y = problem.data[name][rows] - problem.data[name].mean()
        misfits = ((kept * (U.T @ y) @ U.T - y) ** 2).sum(axis=1)
        best = kept[np.argmin(misfits / np.maximum(len(y) - 1.2 * kept.sum(axis=1), 1e-30) ** 2)]
        theta[field] = prior * (Vt.T @ np.nan_to_num(best / s * (U.T @ y)))
        theta[field, 0] += problem.data[name].mean()
    return blank.with_coefficients(theta.ravel())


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
        if guess._model.end < np.inf:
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
