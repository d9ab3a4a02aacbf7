"""One fit on one box, and its examination: the residual on unseen points, and the likely error.

A small residual does not prove a small error. The factorisation says how far the solution can move
while the residual barely changes, and that amplification, times the residual, estimates the error.
It is huge if a condition is missing. Each time window adds its error to what it inherits.
"""

from dataclasses import dataclass

import numpy as np

from minipinn.fourier.network import Series
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.collocation import Block, Model, collocate
from minipinn.problem.domain import Domain
from minipinn.problem.problem import Problem
from minipinn.problem.residual import Residual
from minipinn.solution import accuracy
from minipinn.solution.accuracy import Sizes, rms
from minipinn.solver import handover, resolution
from minipinn.solver.basis import Basis
from minipinn.solver.newton import Newton
from minipinn.solver.nodes import for_checking, for_fitting

ROUNDING = 1e-14  # no residual is known to be smaller than this
SLACK = 1e3  # an amplification up to this is ordinary, and asks for no smaller residual


@dataclass(frozen=True)
class Start:
    """What a fit begins from, and how its rows are weighted."""

    model: Model
    constants: Array
    sizes: Sizes
    equation_weight: float = 1.0  # beside that of the conditions
    data_weight: float = 1.0


@dataclass(frozen=True)
class Attempt:
    """A fit, and what its examination found."""

    basis: Basis
    window: Domain
    series: Series
    constants: Array
    settled: bool  # did Gauss-Newton reach a minimum?
    work: float  # floating-point operations
    sizes: Sizes
    peaks: Array  # (fields,) the largest size of each field, in this window or an earlier one
    figures: list[tuple[Residual, float]]  # the relative residual of each block, on unseen points
    amplification: float  # relative error per unit of residual
    drift: Series  # a sample of the error, with the inherited part
    error: float  # its relative size
    unresolved: Array  # (d,) see resolution.unresolved

    @property
    def worst(self) -> tuple[Residual, float]:
        """The misfit to measurements is noise, and does not count."""
        physics = [pair for pair in self.figures if pair[0].kind != "data"]
        return max(physics, key=lambda pair: pair[1])

    @property
    def residual(self) -> float:
        return self.worst[1]

    @property
    def in_equations(self) -> float:
        return max(figure for residual, figure in self.figures if residual.kind == "equation")

    @property
    def misfit(self) -> float:
        return max((figure for r, figure in self.figures if r.kind == "data"), default=0)

    @property
    def undetermined(self) -> bool:
        return self.amplification > 1e9

    @property
    def score(self) -> float:
        """What must fall below the tolerance."""
        return max(self.residual, ROUNDING) * max(1, self.amplification / SLACK)


def attempt(
    problem: Problem,
    window: Domain,
    basis: Basis,
    start: Start,
    before: Attempt | None,
    rng: np.random.Generator,
) -> Attempt:
    """Fit `basis` on `window`. If a window came `before`, it supplies the initial conditions."""
    residuals = problem.equations.residuals
    if before:
        t = int(np.argmax(window.low - before.window.low))
        residuals = handover.residuals(problem, before.series, t, float(window.low[t]))
    blocks = collocate(problem, for_fitting(window, basis, rng), residuals)
    zeros = np.zeros((len(problem.fields), len(basis.w)))
    blank = Series(zeros, zeros, basis.w, np.array([window.low, window.high]))

    # 1. Fit, with rows and columns scaled by the sizes of the last fit.
    weights = [_weights(block, start) for block in blocks]
    floor = np.r_[np.repeat(0.1 / field_sizes(start.sizes), 2 * len(basis.w)), 0 * start.constants]
    newton = Newton(blocks, weights, blank, floor, _typical(problem, start.constants))
    fit = newton.fit(start.model, start.constants)

    # 2. Measure the residual between the points of the fit. A field that has died away is
    #    measured against a small part of what it once was.
    unseen = collocate(problem, for_checking(window, basis, rng), residuals)
    peaks = before.peaks if before else np.zeros(len(problem.fields))
    sizes, figures = accuracy.measure(
        problem, unseen, fit.series, fit.constants, window.lengths, 1e-3 * peaks
    )
    checked = [(block.residual, float(f)) for block, f in zip(unseen, figures, strict=True)]
    residual = max(figure for r, figure in checked if r.kind != "data")

    # 3. Shake the residual at random, and see how far the solution moves.
    inside = Points(rng.choice(unseen[0].points.x, 1000))
    identity = Operators.derivatives((0,) * window.d)
    # A constant guessed to be zero may be zero. Judge it by the size at which it would matter.
    matters = 0.1 / fit.system.norms[2 * zeros.size :] * np.equal([*problem.infer.values()], 0)
    typical = np.r_[field_sizes(sizes), np.maximum(_typical(problem, fit.constants), matters)]

    def relative_size(theta: Array) -> float:
        series = blank.with_coefficients(theta)
        moved = [rms(series.apply(field, identity, inside)) for field in range(len(zeros))]
        ratios = np.abs(np.r_[moved, theta[2 * zeros.size :]]) / np.where(typical, typical, 1)
        return float(np.nan_to_num(ratios.max(), nan=np.inf))

    shaken = max(map(fit.system.response, rng.normal(size=(2, len(floor)))), key=relative_size)
    shaken *= max(sizes[key] / size for key, size in start.sizes.items()) or 1  # to the new scales
    shaken *= start.data_weight  # as if the data had its full weight
    # A real residual is spread over all rows, so each direction gets only a share of it.
    drift = np.clip(residual, ROUNDING, 1) * 3 / np.sqrt(fit.system.rows) * shaken
    if before:
        errors = [handover.inherited(block, before.drift) for block in blocks]
        drift += newton.tangent(fit, np.concatenate(list(map(np.multiply, weights, errors))))

    shares = resolution.unresolved(fit.series, basis.degrees(), window, blocks, typical, rng)
    return Attempt(
        basis=basis,
        window=window,
        series=fit.series,
        constants=fit.constants,
        settled=fit.settled,
        work=fit.work,
        sizes=sizes,
        peaks=np.maximum(peaks, field_sizes(sizes)),
        figures=checked,
        amplification=relative_size(shaken),
        drift=blank.with_coefficients(drift),
        error=max(relative_size(drift), residual),
        unresolved=np.nan_to_num(shares, nan=min(residual, 1)),
    )


def field_sizes(sizes: Sizes) -> Array:
    return np.array([size for (_, orders), size in sizes.items() if not any(orders)])


def _typical(problem: Problem, constants: Array) -> Array:
    sizes = np.maximum(np.abs(constants), np.abs([*problem.infer.values()]))
    return np.where(sizes > 0, sizes, 1.0)


def _weights(block: Block, start: Start) -> Array:
    """Weights (n,) that give each block the norm of its relative residual."""
    parts, source = accuracy.scale(block, block.inputs(start.model, start.constants), start.sizes)
    trust = {"equation": start.equation_weight, "data": start.data_weight}
    return trust.get(block.residual.kind, 1) / (parts * (1 + source) * np.sqrt(len(parts)))
