"""`fit`: split and normalise the samples, take mini-batch steps, and keep the best model."""

import math
import time
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn import checks
from minipinn.core.loss import Iterate
from minipinn.kernels import Array
from minipinn.operators.layers import Architecture
from minipinn.operators.metrics import functions
from minipinn.operators.result import Epochs, FittedOperator, Scale
from minipinn.optim.base import Optimizer
from minipinn.solution.status import Status
from minipinn.training import backend
from minipinn.training.supervise import supervised

COPIES = 4  # of each number in a model: its gradient and the optimiser's state take room too


def fit(
    model: Architecture,
    inputs: ArrayLike,
    outputs: ArrayLike,
    optimizer: Optimizer,
    epochs: int,
    *,
    loss: str = "l2",
    seed: int = 0,
    progress: bool = True,
    batch: int = 16,
    validation: float = 0.1,
    spectral_weight: float = 0.1,
) -> FittedOperator:
    """Learn the map from `inputs` to `outputs`, each (samples, *grid) on a uniform grid.

    optimizer:  Adam, SOAP or GD. Its `every` counts steps, of `batch` samples each.
    loss:       "l2", or "bsp", which adds `spectral_weight` times the binned spectral term
    validation: the part of the samples that is set aside, to choose the best epoch by

    The result is the best model of any epoch, also after divergence or Ctrl-C.
    """
    began, a, v = time.perf_counter(), functions("inputs", inputs), functions("outputs", outputs)
    _check(model, optimizer, loss, a, v)
    epochs, batch = checks.whole_number("epochs", epochs), checks.whole_number("batch", batch)
    weight = checks.positive_number("spectral_weight", spectral_weight) * (loss.lower() == "bsp")
    share = checks.positive_number("validation", validation, most=0.5, zero=True)
    rng = np.random.default_rng(checks.whole_number("seed", seed, least=0))

    aside = min(math.ceil(share * len(a)), len(a) - 1)
    held_out, training = np.split(rng.permutation(len(a)), [aside])
    grids, scales = (a.shape[1:], v.shape[1:]), (Scale.of(a[training]), Scale.of(v[training]))
    model = model._for_grids(*grids)
    floats = COPIES * model._floats(*grids, min(batch, len(training)))
    checks.check_memory(floats, f"Fitting {model}", "Use a smaller model, grid or batch")
    arrays = model._initial(*grids, rng)
    theta = np.concatenate([array.ravel() for array in arrays.values()], dtype=np.float32)
    a, v = (s.normalised(u).astype(np.float32) for s, u in zip(scales, (a, v), strict=True))

    with backend.precision("jax", "float32"):
        from minipinn.operators.loss import OperatorLoss

        objective: Any = OperatorLoss(model, arrays, a, v, training, weight)
        judged = held_out if aside else training
        monitor = EpochMonitor(objective, theta, training, judged, min(batch, len(training)), rng)
        steps = epochs * monitor.steps_an_epoch
        try:
            start = objective(theta)
            status = supervised(objective, optimizer, start, {}, steps, monitor, progress).status
        except KeyboardInterrupt:  # before the first step, while JAX compiles
            status = Status.INTERRUPTED

    message = monitor.message(status, epochs)
    if status == Status.DIVERGED:
        warnings.warn(message, checks.ConvergenceWarning, stacklevel=2)
    losses, scores, cosines = np.reshape(monitor.rows, (-1, 3)).T
    history = Epochs(losses, scores, cosines, time.perf_counter() - began)
    best = objective.unpack(np.asarray(monitor.best))
    return FittedOperator(model, history, status, message, best, grids, scales)


def _check(model: Architecture, optimizer: Optimizer, loss: str, a: Array, v: Array) -> None:
    if not isinstance(model, Architecture):
        raise TypeError(f"model must be DeepONet(), DeepOKAN(), FNO() or CNO(); got {model!r}.")
    if not isinstance(optimizer, Optimizer) or optimizer._compares_losses:
        raise ValueError(f"Mini-batches need Adam(1e-3), SOAP() or the like; got {optimizer!r}.")
    if str(loss).lower() not in ("l2", "bsp"):
        raise ValueError(f'loss must be "l2" or "bsp"; got {loss!r}.')
    if len(a) != len(v):
        raise ValueError(
            f"There are {len(a)} inputs and {len(v)} outputs. Give one output for each input, "
            "with the samples along the first axis."
        )


class EpochMonitor:
    """The loop's Monitor: it deals out the mini-batches, and keeps the best θ of any epoch.

    `training` and `validation` are rows of the samples. `self.rows` gains an entry each epoch.
    """

    def __init__(
        self,
        objective: Any,
        theta: Array,
        training: np.ndarray,
        validation: np.ndarray,
        batch: int,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.rng = objective, rng
        self.training, self.validation, self.batch = training, validation, batch
        self.steps_an_epoch = math.ceil(len(training) / batch)
        self.best, self.least, self.kept = theta, np.inf, "the untrained model"
        self.rows: list[tuple[float, float, float]] = []
        objective.batch = rng.permutation(training)[:batch]  # for the first gradient

    def before_step(self, step: int, now: Iterate) -> None:
        if step % self.steps_an_epoch == 0:  # shuffle; the last batch is filled up from the first
            shuffled = self.rng.permutation(self.training)
            self.batches = np.resize(shuffled, (self.steps_an_epoch, self.batch))
            self.losses: list[float] = []
        self.objective.batch = self.batches[step % self.steps_an_epoch]

    def after_step(self, step: int, new: Iterate) -> Status | None:
        self.losses.append(new.loss)
        if len(self.losses) < self.steps_an_epoch:
            return None
        score = self.objective.over(new.theta, self.validation)
        if not np.isfinite(score):
            return Status.DIVERGED
        cosine = self.objective.cosine(new.theta) if self.objective.beta[1] else np.nan
        self.rows.append((float(np.mean(self.losses)), score, cosine))
        if score < self.least:
            self.best, self.least = new.theta, score
            self.kept = f"epoch {len(self.rows)}, validation loss {score:.2e}"
        return None

    def summary(self) -> str:
        return f"epoch={len(self.rows)}, validation={self.rows[-1][1]:.2e}" if self.rows else ""

    def message(self, status: Status, epochs: int) -> str:
        done = len(self.rows)
        endings = {
            Status.DIVERGED: f"Diverged in epoch {done + 1}; try a smaller learning rate.",
            Status.INTERRUPTED: f"Interrupted after {done} of {epochs} epochs.",
        }
        return f"{endings.get(status, f'Ran {done} epochs.')} Kept {self.kept}."
