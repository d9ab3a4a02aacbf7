"""Theory that runs: the tangent kernel, the stable learning rate, and the predicted error.

The loss is ‖r(θ)‖², and J = ∂r/∂θ. While J changes little, a step of gradient descent is

    r ← r − 2·lr·K·r,      K = J·Jᵀ

so the part of r along an eigenvector of K fades at a rate set by its eigenvalue. For Fourier
features the eigenvectors are nearly waves, and spectral/dynamics.py has their rates.
"""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from minipinn.checks import ConvergenceWarning, check_memory, whole_number
from minipinn.core import optimisers
from minipinn.fourier.network import FourierNet
from minipinn.fourier.symbol import symbol
from minipinn.kernels import GRID_LIMIT, Array, tensor_product
from minipinn.notation.terms import is_linear
from minipinn.optim.first_order import GD
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.plots import spectra
from minipinn.problem.blocks.points import PointCount, Sampling
from minipinn.problem.problem import Problem, require_problem
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.spectral import dynamics
from minipinn.training.objective import Objective
from minipinn.training.train import train

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["predict", "stable_rate", "tangent_kernel"]

RECORDED_STEPS = 41  # `predict` sets the theory beside the run at this many steps


@dataclass(frozen=True, eq=False, repr=False)
class TangentKernel:
    """K over n residuals: first the equation's, then each condition's, at the points x (n, d).

    `eigenvalues` fall from the largest, and column i of `eigenvectors` belongs to eigenvalue i.
    """

    x: Array
    matrix: Array
    eigenvalues: Array
    eigenvectors: Array

    def plot(self, ax: Any = None) -> np.ndarray:
        """Two panels: the matrix and its eigenvalues."""
        return spectra.kernel(self.matrix, self.eigenvalues, ax)

    def __repr__(self) -> str:
        return f"<TangentKernel at {len(self.x)} points, top eigenvalue {self.eigenvalues[0]:.3g}>"


def tangent_kernel(solution: Solution, *, points: PointCount | None = None) -> TangentKernel:
    """The empirical kernel J·Jᵀ of the weighted residuals, at a result of `train`.

    Train for 0 steps to see the start. By default the points are the training points, or a grid
    of about 1,000 if there are more.
    """
    count, d = _sampling(solution).count, solution.problem.equations.region.d
    if points is None and count > 1100:
        points = (round(1000 ** (1 / d)),) * d if d <= GRID_LIMIT else 1000
    with _loss(solution, points) as (loss, theta):
        x = np.concatenate([block.points.x for block in loss.blocks])
        check_memory(5 * len(x) ** 2, f"A tangent kernel on {len(x)} points", "Use fewer points")
        J = loss.linearise(theta)[1][: len(x)]  # a further row would be a network's penalty
    matrix = J @ J.T
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return TangentKernel(x, matrix, eigenvalues[::-1].clip(0), eigenvectors[:, ::-1])


def stable_rate(solution: Solution) -> float:
    """The largest learning rate at which GD is stable at a result of `train`: 2/λ_max.

    λ_max is the top eigenvalue of the Hessian of the loss (Paper A, section 6.1.1).
    """
    with _loss(solution) as (loss, theta):
        return optimisers.stable_rate(loss, loss(theta))


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The amplitudes |ê| of a few waves of the error at the recorded `steps`: theory, and a run.

    frequencies:         (waves, d), in cycles per unit
    predicted, measured: (steps, waves)
    solution:            the run, with those steps recorded
    """

    steps: np.ndarray
    frequencies: Array
    predicted: Array
    measured: Array
    solution: Solution

    @property
    def predicted_rates(self) -> Array:
        """Each wave's rate of decay, −Δ log|ê| a step, until it has fallen a thousandfold."""
        return self._rates(self.predicted)

    @property
    def measured_rates(self) -> Array:
        """As `predicted_rates`, for the run."""
        return self._rates(self.measured)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The prediction, drawn over the run."""
        amplitudes = zip(self.predicted.T, self.measured.T, strict=True)
        return spectra.decay(self.steps, dict(zip(self._labels(), amplitudes, strict=True)), ax)

    def _rates(self, amplitudes: Array) -> Array:
        last = np.maximum(
            (np.minimum.accumulate(amplitudes) > 1e-3 * amplitudes[0]).sum(axis=0) - 1, 1
        )
        final = amplitudes[last, np.arange(len(last))].clip(1e-300)
        return np.log(amplitudes[0] / final) / self.steps[last]

    def _labels(self) -> list[str]:
        return ["w = " + ", ".join(f"{w + 0:.3g}" for w in row) for row in self.frequencies]

    def __repr__(self) -> str:
        rows = zip(self._labels(), self.predicted_rates, self.measured_rates, strict=True)
        lines = [f"{w:20}predicted rate {a:.3g}, measured {b:.3g}" for w, a, b in rows]
        problem = self.solution.problem
        if problem.conditions or not all(map(is_linear, problem.equations.formulas)):
            lines.append("The theory leaves out conditions and nonlinear terms: it may be far off.")
        return "\n".join(lines)


def predict(
    problem: Problem,
    network: FourierNet,
    optimizer: GD | GaussNewton,
    steps: int,
    *,
    points: tuple[int, ...] | None = None,
    seed: int = 0,
    waves: int = 6,
    reference: Solution | None = None,
    progress: bool = True,
) -> Prediction:
    """Train, and set the theory beside the run, for the largest `waves` of the first error.

    For GD the theory is Paper A's eq. 27, or eq. 18 if the frequencies move. For GaussNewton(lr)
    every wave loses the part lr of its amplitude a step (Paper B, eq. 22). Both are exact for a
    linear, periodic problem; they ignore the conditions, and any nonlinear term.
    The error is measured against `exact`, or else `reference`.
    """
    domain = require_problem(problem).equations.region
    if not isinstance(optimizer, GD | GaussNewton) or not isinstance(network, FourierNet):
        raise TypeError("The theory covers a FourierNet, trained with GD or GaussNewton only.")
    if len(problem.equations.fields) > 1 or (reference is None and not problem.exact_formulas):
        raise ValueError(
            "predict needs a problem with one field, and its true solution: pass exact= to "
            "Problem, or reference=minipinn.solve(problem)."
        )
    steps, waves = whole_number("steps", steps), whole_number("waves", waves)
    if not isinstance(reference, Solution | None):
        raise TypeError(f"reference must be a Solution; got {reference!r}.")
    options: dict[str, Any] = {"points": points, "seed": seed, "progress": progress}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        run = train(problem, network, optimizer, steps, record=RECORDED_STEPS, **options)
    if run.status in (Status.DIVERGED, Status.OVERFITTED):  # slow learning is the subject here
        warnings.warn(run.message, ConvergenceWarning, stacklevel=2)
    diagnostics = run.diagnose(reference=reference)
    errors = {
        step: np.fft.fftn(d.values - d.true.values, norm="forward")
        for step, d in diagnostics.by_step.items()
    }
    if len(errors) < 2:
        raise ValueError(f"The run took no step, so there is nothing to predict. {run.message}")

    axes, shape = list(diagnostics.axes.values()), errors[0].shape
    w = tensor_product([np.fft.fftfreq(len(x), x[1] - x[0]) for x in axes])
    p = symbol(problem)(w).reshape(shape)
    rho = dynamics.density(run._snapshots[0].w.real, domain.lengths, shape)
    mesh = zip(np.meshgrid(*axes, indexing="ij"), domain.periodic | network.frozen, strict=True)
    moving = [x for x, fixed in mesh if not fixed]

    # One of each pair ±w, the largest first, and none that is only rounding error.
    amplitude = np.abs(errors[0]).ravel() * (w @ np.pi ** -np.arange(domain.d) >= 0)
    shown = np.argsort(-amplitude)[: min(waves, np.sum(amplitude >= 1e-8 * amplitude.max()))]
    shown = shown[np.argsort(np.linalg.norm(w[shown], axis=1), kind="stable")]

    error, predicted = errors[0], []
    with np.errstate(all="ignore"):
        for step in range(max(errors) + 1):
            if step in errors:
                predicted.append(np.abs(error.ravel()[shown]))
            if isinstance(optimizer, GaussNewton):
                error = (1 - optimizer.lr) * error
            else:
                lr = optimizer._rate_at(step, run._state)
                error = error + lr * dynamics.velocity(error, rho, p, network.sigma_a, moving)
    measured = np.array([np.abs(error.ravel()[shown]) for error in errors.values()])
    bounded = np.nan_to_num(np.array(predicted), nan=np.inf, posinf=np.inf).clip(max=1e300)
    return Prediction(np.array(list(errors)), w[shown], bounded, measured, run)


def _sampling(solution: Solution) -> Sampling:
    if not isinstance(solution, Solution) or "points" not in solution._run:
        raise TypeError(
            "Pass a result of train. For the start of training, that is "
            "train(problem, network, optimizer, steps=0)."
        )
    run = solution._run
    return Sampling.asked(solution.problem.equations.region, None, None, run["seed"], run)


@contextlib.contextmanager
def _loss(solution: Solution, points: PointCount | None = None) -> Iterator[tuple[Any, Array]]:
    """The loss that `solution` was trained on, and its θ."""
    seed = _sampling(solution).seed
    objective = Objective(solution.problem, solution, points=points, seed=seed)
    with objective._precision():
        yield objective._loss, objective.theta
