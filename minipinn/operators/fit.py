"""`fit`: split and normalise the samples, take mini-batch steps, and keep the best model."""

import math
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from minipinn import checks
from minipinn.kernels import Array
from minipinn.operators.layers import Model
from minipinn.operators.metrics import functions
from minipinn.operators.result import Epochs, Operator, Scale
from minipinn.optim.base import Optimizer, State
from minipinn.training import backend


def fit(
    model: Model,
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
) -> Operator:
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

    unseen, known = np.split(rng.permutation(len(a)), [min(math.ceil(share * len(a)), len(a) - 1)])
    grids, scales = (a.shape[1:], v.shape[1:]), (Scale.of(a[known]), Scale.of(v[known]))
    model = model._for_grids(*grids)
    arrays = model._initial(*grids, rng)
    theta = np.concatenate([array.ravel() for array in arrays.values()], dtype=np.float32)
    a, v = (s.normalised(u).astype(np.float32) for s, u in zip(scales, (a, v), strict=True))

    with backend.precision("jax", "float32"):
        from minipinn.operators.loss import Loss

        objective = Loss(model, arrays, a, v, known, weight)
        judged = unseen if len(unseen) else known
        run = _epochs(objective, optimizer, theta, known, min(batch, len(known)), rng)
        theta, rows, message = _best(objective, run, theta, judged, epochs, progress)
    losses, scores, cosines = np.reshape(rows, (-1, 3)).T
    history = Epochs(losses, scores, cosines, time.perf_counter() - began)
    return Operator(model, history, message, objective.unpack(np.asarray(theta)), grids, scales)


def _check(model: Model, optimizer: Optimizer, loss: str, a: Array, v: Array) -> None:
    if not isinstance(model, Model):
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


def _epochs(
    objective: Any,
    optimizer: Optimizer,
    theta: Array,
    known: np.ndarray,
    batch: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Any, float]]:
    """θ and the mean loss after each pass over the samples. The last batch is filled up."""
    objective.batch = rng.permutation(known)[:batch]
    now, shape = objective(theta), (math.ceil(len(known) / batch), batch)
    state: State = {}
    while True:
        losses = []
        for objective.batch in np.resize(rng.permutation(known), shape):
            now, state = optimizer._step(objective, now, state)
            losses.append(now.loss)
        yield now.theta, float(np.mean(losses))


def _best(
    objective: Any,
    run: Iterator[tuple[Any, float]],
    best: Any,
    judged: np.ndarray,
    epochs: int,
    progress: bool,
) -> tuple[Any, list[tuple[float, float, float]], str]:
    """The θ with the least validation loss, a row of the history for each epoch, and a message."""
    rows: list[tuple[float, float, float]] = []
    least, kept, ending = np.inf, "the untrained model", f"Ran {epochs} epochs."
    try:
        with tqdm(range(1, epochs + 1), desc="fit", unit="epoch", disable=not progress) as bar:
            for epoch in bar:
                theta, loss = next(run)
                if not np.isfinite(score := objective.over(theta, judged)):
                    ending = f"Diverged in epoch {epoch}; try a smaller learning rate."
                    warnings.warn(ending, checks.ConvergenceWarning, stacklevel=3)
                    break
                rows.append((loss, score, objective.cosine(theta) if objective.beta[1] else np.nan))
                if score < least:
                    best, least, kept = theta, score, f"epoch {epoch}, validation loss {score:.2e}"
                bar.set_postfix(validation=f"{score:.2e}", refresh=False)
    except KeyboardInterrupt:
        ending = f"Interrupted after {len(rows)} of {epochs} epochs."
    return best, rows, f"{ending} Kept {kept}."
