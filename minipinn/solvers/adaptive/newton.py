"""Gauss-Newton on frozen features.

The iterate is not a vector of coefficients but F, the values of the fields' derivatives at the
points. Linearising r about F and asking for r + R′·(Φθ − F) = 0 gives a least-squares problem,

    R′Φ·θ = R′·F − r,        Φ: the features' derivatives at the points.

So any function can be the first guess, in the span of the features or not. A step that does not
lower the residual is shortened. The factorisation is kept for as long as it still works.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.fourier import jacobian
from minipinn.fourier.network import Series
from minipinn.kernels import Array
from minipinn.optim.least_squares import LeastSquares
from minipinn.problem.collocation import Block, Model

MAX_FACTORISATIONS = 12
MAX_STEPS = 60

Inputs = list[dict[sympy.Symbol, Any]]  # for each block, a value for each of its unknowns


class Fit(NamedTuple):
    series: Series
    constants: Array
    settled: bool  # did the iteration reach a minimum?
    system: LeastSquares  # the last factorisation
    work: float  # floating-point operations


class Newton:
    """`weights` (n,) scale each block's rows, and `floor` is as in LeastSquares."""

    def __init__(
        self,
        blocks: Sequence[Block],
        weights: Sequence[Array],
        series: Series,
        floor: Array,
        ridge: float,
    ) -> None:
        self.blocks, self.weights, self.series, self.floor, self.ridge = (
            blocks,
            weights,
            series,
            floor,
            ridge,
        )
        self.linear = all(block.linear and not block.constants for block in blocks)

    def fit(self, guess: Model, constants: Array) -> Fit:
        F = [block.inputs(guess, constants) for block in self.blocks]
        r = self.residual(F)
        # With measured data the least residual is noise, and the minimum must be found closely.
        enough = 0.9999 if any(block.residual.kind == "data" for block in self.blocks) else 0.9
        system, factorisations, fresh, settled = None, 0, False, False
        for remaining in reversed(range(MAX_STEPS)):
            if system is None:
                slopes = self.slopes(F)
                system, factorisations, fresh = self.factor(slopes), factorisations + 1, True

            # 1. Solve the linearised problem. For the constants the unknown is their change.
            theta = system.solve(self.times(slopes, F, with_constants=False) - r)
            series = self.series.with_coefficients(theta)
            found = (
                np.array([F[0][c] for c in self.blocks[0].constants]) + theta[2 * series.a.size :]
            )
            if self.linear:
                settled = True
                break
            new = [block.inputs(series, found) for block in self.blocks]
            step = [{key: b[key] - a[key] for key in a} for a, b in zip(F, new, strict=True)]

            # 2. Stop if even the linear model promises little.
            size, promised = norm(r), norm(r + self.times(slopes, step))
            if promised > enough * size and norm(self.residual(new)) < 2 * promised:
                settled = True
                break

            # 3. Shorten the step until the residual falls.
            for alpha in 0.5 ** np.arange(10 if fresh else 1):
                trial = [
                    {key: a[key] + alpha * s[key] for key in a}
                    for a, s in zip(F, step, strict=True)
                ]
                trial_r = self.residual(trial)
                if norm(trial_r) < size and self.defined(trial):
                    F, r = trial, trial_r
                    break
            else:
                if fresh:
                    settled = size < 1e-10  # rounding error, or else a dead end
                    break

            # 4. Factor again if the old Jacobian has lost its grip.
            fresh = False
            if norm(r) - promised > 0.5 * (size - promised):
                if factorisations == MAX_FACTORISATIONS or not remaining:
                    break
                system = None
        assert system is not None
        n = len(self.floor)
        return Fit(series, found, settled, system, factorisations * 2.0 * len(r) * n**2)

    def tangent(self, fit: Fit, y: Array) -> Array:
        """Solve R′Φ·θ = y with R′ at the fit itself, correcting for an older factorisation."""
        theta = fit.system.solve(y)
        if self.linear or not fit.settled:
            return theta
        slopes = self.slopes([block.inputs(fit.series, fit.constants) for block in self.blocks])
        last = np.inf
        for _ in range(20):
            series = self.series.with_coefficients(theta)
            defect = y - self.times(
                slopes, [block.inputs(series, fit.constants) for block in self.blocks]
            )
            if not 1e-3 * norm(y) < norm(defect) < 0.9 * last:
                break
            theta, last = theta + fit.system.solve(defect), norm(defect)
        return theta

    def residual(self, F: Inputs) -> Array:
        return np.concatenate(
            [w * b.value(f) for b, w, f in zip(self.blocks, self.weights, F, strict=True)]
        )

    def slopes(self, F: Inputs) -> Inputs:
        """R′ at F, weighted."""
        return [
            {unknown: weight * slope(f) for unknown, slope in block.slopes.items()}
            for block, weight, f in zip(self.blocks, self.weights, F, strict=True)
        ]

    def defined(self, F: Inputs) -> bool:
        return all(np.isfinite(s).all() for slopes in self.slopes(F) for s in slopes.values())

    def times(self, slopes: Inputs, F: Inputs, with_constants: bool = True) -> Array:
        """R′·F."""
        skipped = () if with_constants else self.blocks[0].constants
        return np.concatenate(
            [
                sum(s[key] * f[key] for key in s if key not in skipped)
                for s, f in zip(slopes, F, strict=True)
            ]
        )

    def factor(self, slopes: Inputs) -> LeastSquares:
        J, views = jacobian.allocate(self.blocks, len(self.floor))
        for rows, block, s in zip(views, self.blocks, slopes, strict=True):
            jacobian.fill(rows, block, s, self.series)
        return LeastSquares(J, self.floor, self.ridge)


def norm(r: Array) -> float:
    """‖r‖, or infinity if r is not defined. (BLAS would wake a second pool of threads.)"""
    return float(np.nan_to_num(np.sqrt((r * r).sum()), nan=np.inf, posinf=np.inf))
