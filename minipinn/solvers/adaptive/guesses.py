"""Functions for Gauss-Newton to start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.kernels import Array, Operators, Points
from minipinn.problem import declarations
from minipinn.problem.collocation import Block, Model, collocate, on_grid
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem
from minipinn.problem.terms import coordinate
from minipinn.solvers import accuracy
from minipinn.solvers.adaptive.attempt import Start
from minipinn.solvers.solution import Solution


@dataclass(frozen=True)
class Formulas:
    """A formula in the coordinates for each field."""

    domain: Domain
    formulas: tuple[sympy.Expr, ...]

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        x = [coordinate(name) for name in self.domain.names]
        derivatives = [
            self.formulas[field].diff(*zip(x, orders, strict=True))
            for orders in operators.orders.tolist()
        ]
        smooth = [d.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero) for d in derivatives]
        return operators.weights @ [self.domain.evaluate(d, points.x) for d in smooth]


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
    domain, constants = problem._region, np.array([*problem.infer.values()])
    blocks = collocate(problem, on_grid(domain, accuracy.unseen_axes(domain)))

    def defined(model: Model) -> bool:
        inputs = [block.inputs(model, constants) for block in blocks]
        parts = (
            f(v) for b, v in zip(blocks, inputs, strict=True) for f in (b.value, *b.slopes.values())
        )
        return all(np.isfinite(part).all() for part in parts)

    options = _constants(problem, blocks) if guess is None else [_from_user(problem, guess)]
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
    return Formulas(problem._region, tuple(map(sympy.Float, values)))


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
        return guess._model
    by_field = guess if isinstance(guess, Mapping) else dict.fromkeys(problem.fields, guess)
    for name in by_field.keys() - set(problem.fields):
        raise ProblemError(
            f"`guess` names {name!r}, which is not a field. {suggestion(name, problem.fields)}"
        )
    formulas = [
        declarations.formula("guess", by_field.get(name, 0), problem._scope)
        for name in problem.fields
    ]
    for formula in formulas:
        problem._require_coordinates_only(formula, "`guess`")
    return Formulas(problem._region, tuple(formulas))
