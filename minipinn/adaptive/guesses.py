"""Functions for Gauss-Newton to start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.adaptive.inference.regression import through_data
from minipinn.adaptive.newton import Start
from minipinn.analysis import accuracy
from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.blocks.block import FormulaBlock, Formulas, Model
from minipinn.problem.equations import Equations
from minipinn.problem.problem import Problem
from minipinn.problem.tables.data import subject
from minipinn.solution.solution import Solution

INNER = 0.6  # the share of the measurements that count as amid the rest
EXPLAINED = 0.3  # matching constants must leave less than this share of their largest term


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


def first(problem: Problem, guess: Any, blocks: Sequence[FormulaBlock]) -> Start:
    """The first function, and a first idea of the size of each field, from the first blocks."""
    equations = problem.equations
    constants = equations.guesses

    def defined(model: Model) -> bool:
        inputs = [block.inputs(model, constants) for block in blocks]
        parts = (
            f(v) for b, v in zip(blocks, inputs, strict=True) for f in (b.value, *b.slopes.values())
        )
        return all(np.isfinite(part).all() for part in parts)

    options = _constants(problem, blocks) if guess is None else [_from_user(problem, guess)]
    if problem.data and guess is None:
        options.insert(0, through_data(equations, options[0]))
    model = next(filter(defined, options), None)
    if model is None:
        raise ProblemError(
            "The equation has no value at the first guess: look for a fractional power, a "
            "logarithm or a reciprocal of something negative or zero. Pass solve a guess= at which "
            "it has one, such as guess='1 + x'."
        )

    is_through_data = guess is None and model is options[0]
    start = _from_data(equations, blocks, model) if is_through_data else None
    return start or Start(model, constants, _from_sources(equations, blocks, model))


def _from_data(equations: Equations, blocks: Sequence[FormulaBlock], model: Model) -> Start | None:
    """If every field is measured, a `model` through the data shows the constants and the sizes."""
    data = equations.data
    measured = {subject(r) for r in equations.residuals if r.kind == "data"}
    if not data or not measured >= set(equations.fields) or equations.absent:
        return None
    # Derivatives of a fit can be believed only amid the data, so look there.
    x = np.stack([data[name] for name in equations.region.names], axis=1)
    depth = np.argsort(np.abs((x - x.mean(axis=0)) / equations.region.lengths).max(axis=1))
    amid = Points(x[depth[: 1 + int(INNER * len(x))]])
    inner = [FormulaBlock(b.residual, amid, equations) for b in blocks[: len(equations.formulas)]]
    constants = _matching_constants(equations, inner, model)
    magnitudes, _ = accuracy.relative_residuals(equations, inner, model, constants)
    is_usable = all(0 < size < np.inf for size in magnitudes.values())
    return Start(model, constants, magnitudes) if is_usable else None


def _from_sources(
    equations: Equations, blocks: Sequence[FormulaBlock], model: Model
) -> accuracy.Magnitudes:
    """A field must be about as large as the sources that act on it alone make it."""

    def sizes(amplitudes: Mapping[str, float]) -> accuracy.Magnitudes:
        return {
            (name, orders): amplitudes[name] / np.prod(equations.region.lengths**orders)
            for name in equations.fields
            for orders in accuracy.derivatives_of(equations, name)
        }

    unit = sizes(dict.fromkeys(equations.fields, 1.0))
    forced: dict[frozenset[str], float] = {}
    for block in blocks:
        fields = frozenset(term.field for term in block.outputs)
        values = block.inputs(model, equations.guesses)
        _, (source,) = accuracy.scale(block, values, accuracy.by_term(block, unit))
        forced[fields] = max(forced.get(fields, 0), source)
    overall = max(forced.values()) or 1.0
    return sizes({name: forced.get(frozenset([name])) or overall for name in equations.fields})


def _matching_constants(
    equations: Equations, blocks: Sequence[FormulaBlock], model: Model
) -> Array:
    """The constants with which `model` satisfies the equations, if any nearly do; else the guess.

    This is one Gauss-Newton step on them alone. It is exact where they multiply terms.
    """
    c = equations.guesses
    if equations.functions or not len(c):
        return c

    def residual(c: Array) -> Array:
        return np.concatenate([block.value(block.inputs(model, c)) for block in blocks])

    J = np.vstack([b.by_constants(b.linearised(b.inputs(model, c), 1.0), len(c)) for b in blocks])
    if not np.isfinite(J).all() or not np.isfinite(r := residual(c)).all():
        return c
    norms = np.linalg.norm(J, axis=0) + np.finfo(float).tiny
    better = c - np.linalg.lstsq(J / norms, r, rcond=1e-3)[0] / norms
    scale = np.linalg.norm(J * better, axis=0).max()
    return better if np.linalg.norm(residual(better)) < EXPLAINED * scale else c


def _constants(problem: Problem, blocks: Sequence[FormulaBlock]) -> list[Model]:
    """Constant fields, best first: the mean of the prescribed values, and then one."""
    prescribed: dict[str, list[float]] = {name: [] for name in problem.equations.fields}
    for block in blocks:
        if block.linear and len(block.outputs) == 1 and not any(block.outputs[0].orders):
            term, values = block.outputs[0], block.at_zero(problem.equations.guesses)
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


def _from_user(problem: Problem, guess: Any) -> Model:
    """An earlier Solution; or a number, formula or function, or a dict of them by field."""
    if isinstance(guess, Solution):
        same_coordinates = list(guess.problem.domain) == list(problem.domain)
        if not same_coordinates or guess.problem.equations.fields != problem.equations.fields:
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
    formulas = {name: problem._known("guess", by_field.get(name, 0)) for name in problem.fields}
    return Formulas(problem.equations.region, tuple(problem.scope.by_real_field(formulas).values()))
