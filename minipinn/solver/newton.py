"""Gauss-Newton on frozen features.

The iterate is not a vector of coefficients but F, the values of the fields' derivatives at the
points. Linearising r about F and asking for r + R′·(Φθ − F) = 0 gives a least-squares problem,

    R′Φ·θ = R′·F − r,        Φ: the features' derivatives at the points.

So any function can be the first guess, in the span of the features or not. A step that does not
lower the residual is shortened. The factorisation is kept for as long as it still works.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn.fourier import jacobian
from minipinn.fourier.network import Series
from minipinn.kernels import Array
from minipinn.optim.least_squares import RIDGE, LeastSquares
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


@dataclass(frozen=True)
class Newton:
    blocks: Sequence[Block]
    weights: Sequence[Array]  # (n,) for each block's rows
    series: Series  # its features; the coefficients are ignored
    floor: Array  # (unknowns,) as in LeastSquares
    typical: Array  # the likely size of each unknown constant

    @property
    def linear(self) -> bool:
        return all(block.linear and not block.constants for block in self.blocks)

    def fit(self, guess: Model, constants: Array) -> Fit:
        F = self.inputs(guess, constants)
        # With measured data the least residual is noise, and the minimum must be found closely.
        # The way there curves, so a small residual is allowed to rise for a step.
        measured = any(block.residual.kind == "data" for block in self.blocks)
        enough, allowed = (0.9999, 1e-3) if measured else (0.9, 0.0)
        system, factorisations, settled = None, 0, False
        for remaining in reversed(range(MAX_STEPS)):
            if fresh := system is None:
                slopes = self.slopes(F)
                system, factorisations = (
                    self.factor(slopes, norm(self.residual(F))),
                    factorisations + 1,
                )
            assert system is not None

            # 1. Solve the linearised problem. For the constants, the unknown is their change.
            r = self.residual(F)
            theta = system.solve(self.times(slopes, F, with_constants=False) - r)
            series = self.series.with_coefficients(theta)
            found = theta[2 * series.a.size :] + [F[0][c] for c in self.blocks[0].constants]
            if settled := self.linear:
                break
            new = self.inputs(series, found)
            step = _plus(new, -1, F)

            # 2. Stop if even the linear model promises little, and is recent enough to believe.
            size, promised = norm(r), norm(r + self.times(slopes, step))
            stalled = promised > enough * size and norm(self.residual(new)) < 2 * promised
            if settled := stalled and (fresh or (size < 1e-3 and not len(constants))):
                break

            # 3. Shorten the step until the residual falls.
            trials = (_plus(F, alpha, step) for alpha in 0.5 ** np.arange(10 if fresh else 1))
            better = next(
                (trial for trial in trials if self.improves(trial, max(size, allowed))), None
            )
            if fresh and not better:
                settled = size < 1e-10  # rounding error, or else a dead end
                break
            F = better or F

            # 4. Factor again if the step gave less than half of what it promised.
            if stalled or not norm(self.residual(F)) < (size + promised) / 2:
                if factorisations == MAX_FACTORISATIONS or not remaining:
                    break
                system = None
        assert system is not None
        if len(constants):
            system.damp(RIDGE)  # so that it shows how well the constants are determined
        return Fit(series, found, settled, system, factorisations * 2.0 * len(r) * len(theta) ** 2)

    def tangent(self, fit: Fit, y: Array) -> Array:
        """Solve R′Φ·θ = y with R′ at the fit itself, correcting for an older factorisation."""
        theta = fit.system.solve(y)
        if self.linear or not fit.settled:
            return theta
        slopes, last = self.slopes(self.inputs(fit.series, fit.constants)), np.inf
        for _ in range(20):
            moved = self.inputs(self.series.with_coefficients(theta), 0 * fit.constants)
            defect = y - self.times(slopes, moved)
            if not 1e-3 * norm(y) < norm(defect) < 0.9 * last:
                break
            theta, last = theta + fit.system.solve(defect), norm(defect)
        return theta

    def inputs(self, model: Model, constants: Array) -> Inputs:
        return [block.inputs(model, constants) for block in self.blocks]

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

    def improves(self, F: Inputs, size: float) -> bool:
        """Is the residual at F below `size`, with a derivative everywhere?"""
        if not norm(self.residual(F)) < size:
            return False
        return all(np.isfinite(s).all() for slopes in self.slopes(F) for s in slopes.values())

    def times(self, slopes: Inputs, F: Inputs, with_constants: bool = True) -> Array:
        """R′·F."""
        rows = []
        for block, s, f in zip(self.blocks, slopes, F, strict=True):
            rows.append(sum(s[key] * f[key] for key in (s if with_constants else block.outputs)))
        return np.concatenate(rows)

    def factor(self, slopes: Inputs, size: float) -> LeastSquares:
        J, views = jacobian.allocate(self.blocks, len(self.floor))
        for rows, block, s in zip(views, self.blocks, slopes, strict=True):
            jacobian.fill(rows, block, s, self.series)
        system, features = LeastSquares(J, self.floor), 2 * self.series.a.size
        # Damp the constants: tripling one costs about as much as the whole residual, `size`. One
        # that is far too small to matter yet gets Marquardt's damping instead.
        ridge = np.full(len(self.floor), RIDGE)
        ridge[features:] += size * np.minimum(0.3 / self.typical / system.norms[features:], 1)
        system.damp(ridge)
        return system


def _plus(F: Inputs, alpha: float, step: Inputs) -> Inputs:
    return [{key: f[key] + alpha * s[key] for key in f} for f, s in zip(F, step, strict=True)]


def norm(r: Array) -> float:
    """‖r‖, or infinity if r is not defined. (BLAS would wake a second pool of threads.)"""
    return float(np.nan_to_num(np.sqrt((r * r).sum()), nan=np.inf, posinf=np.inf))
