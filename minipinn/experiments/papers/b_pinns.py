"""The tables of Paper B's PINNs and PIKANs. They need the extra `jax`.

The paper's size follows its text and its published job files. Each table of equations gains a row
for Gauss-Newton, whose theory the paper gives but which it does not run.

The quick size has a small network, so that every optimiser can take thousands of steps. Its rates
and weights come from experiment. Its few points are redrawn, or the network would learn to satisfy
the equation only at them.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from minipinn.analysis.accuracy import rms
from minipinn.deep import KAN, MLP
from minipinn.experiments import Setup
from minipinn.experiments.recipes import Row, Size, fraction, recipe
from minipinn.fourier.network import Ansatz
from minipinn.optim.base import Optimizer
from minipinn.optim.chain import Chain
from minipinn.optim.first_order import Adam
from minipinn.optim.gauss_newton import GaussNewton
from minipinn.optim.quasi_newton import LBFGS, SSBroyden
from minipinn.optim.soap import SOAP
from minipinn.solution.solution import Solution
from minipinn.training.techniques import Weighting

# `mlp` and `kan` are hidden widths, and `steps` are those of each of the `windows`. The rate is
# multiplied by `decay` 20 times. `rows` holds what differs for an optimiser, a network, any KAN,
# or a pair. There `length` multiplies the steps. `weights` may be a function of the steps.
QUICK = Size(seeds=1, steps=30_000, windows=1, mlp=[16] * 4, kan=[8] * 2, harmonics=[1], record=0)
QUICK = QUICK.replace(lr=2e-2, decay=0.88, betas={"beta1": 0.99, "beta2": 0.99}, dtype="float32")
QUICK = QUICK.replace(points=None, condition_points=512, batch=256, resample=None)
QUICK = QUICK.replace(weights=None, balance=False, siren="sine", omega=30)
QUICK.rows = {
    "Adam": {"lr": 5e-3},
    "Adam + L-BFGS": {"lr": 5e-3, "length": 1 / 8, "points": 1000, "resample": 200},
    "SS-Broyden": {"length": 1 / 10, "points": 1000, "resample": 200},
    "Gauss-Newton": {"length": 1 / 150, "points": 1000, "resample": 5},
    "KAN": {"lr": 5e-3},
}
# SS-Broyden stores a matrix of parameters by parameters, and Gauss-Newton one of points by them.
PAPER = QUICK.replace(steps=100_000, mlp=[100] * 5, lr=1e-3, decay=0.8, betas={}, dtype="float64")
PAPER.rows = {
    "SS-Broyden": {"mlp": [50] * 6},
    "Gauss-Newton": {"length": 1 / 100, "points": 10_000, "resample": 5, "mlp": [32] * 4},
}
WARM_UP = 200  # Adam's steps before SS-Broyden, at a rate of 1e-3

Published = Mapping[str, Mapping[str, float | None]]  # relative errors, by optimiser and network
GAUSS_NEWTON = {"Gauss-Newton": {"tanh": None}}  # the row that each table of equations gains


def with_rows(size: Size, rows: Mapping[str, dict[str, Any]]) -> Size:
    """The size, with further changes for some of its rows."""
    return size.replace(rows=size.rows | {k: size.rows.get(k, {}) | rows[k] for k in rows})


def optimizers(size: Size) -> dict[str, Optimizer]:
    schedule = size.lr, size.decay, fraction(size.steps, 20)
    adam = Adam(*schedule, **size.betas)
    return {
        "Adam": adam,
        "Adam + L-BFGS": Chain(adam, LBFGS(), after=fraction(size.steps, 2)),
        "SOAP": SOAP(*schedule, **size.betas),
        "SS-Broyden": Chain(Adam(1e-3), SSBroyden(), after=WARM_UP),
        "Gauss-Newton": GaussNewton(),
    }


def networks(size: Size) -> dict[str, Ansatz]:
    """Cn is a Chebyshev KAN of degree n."""
    mlp = partial(MLP, size.mlp, harmonics=size.harmonics)
    kan = partial(KAN, size.kan, harmonics=size.harmonics)
    return {
        "tanh": mlp("tanh"),
        "SIREN": mlp(size.siren, omega=size.omega),
        "SIREN, ω = 5": mlp(size.siren, omega=5),
        "B-spline": kan("b-spline", 4),
        "RBF": kan("rbf"),
        "tanh-C7": kan("tanh-chebyshev", 7),
    } | {f"C{degree}": kan("chebyshev", degree) for degree in (3, 5, 7)}


def setup(size: Size, rule: str, network: str) -> Setup:
    """One of the `optimizers` with one of the `networks`.

    A line search needs one loss throughout: all the points, fixed `weights`, and every digit. Adam
    and SOAP take batches, and with `balance` their weights follow the norms of the gradients.
    """
    family = "KAN" if isinstance(networks(size)[network], KAN) else network
    for key in dict.fromkeys([rule, family, f"{rule}, {family}", f"{rule}, {network}"]):
        changes = size.rows.get(key, {})
        size = size.replace(steps=max(1, round(size.steps * changes.get("length", 1))), **changes)
    searches = rule not in ("Adam", "SOAP")
    weights = size.weights(size.steps) if callable(size.weights) else size.weights
    return Setup(
        networks(size)[network],
        optimizers(size)[rule],
        size.steps,
        points=size.points,
        condition_points=size.condition_points,
        resample=size.resample,
        record=size.record,
        weighting="grad-norm" if size.balance and not searches else weights,
        batch=None if searches else size.batch,
        windows=size.windows,
        dtype="float64" if searches else size.dtype,
    )


def table(size: Size, groups: Mapping[str, Published]) -> Iterator[Row]:
    """A row for each entry of one of the paper's tables."""
    for group, published in groups.items():
        for rule, errors in published.items():
            for name, error in errors.items():
                yield Row(f"{rule}, {name}", setup(size, rule, name), group=group, published=error)


def spectral_errors(runs: list[Solution]) -> dict[str, float]:
    """The medians of the paper's other columns, in the normalisation of minipinn.spectral."""
    measures = [[d.barron_error, *d.spectral_errors.values()] for d in map(Solution.diagnose, runs)]
    medians = np.median(measures, axis=0).tolist()
    return dict(zip(["Barron", "p=0", "p=2", "p=4"], medians, strict=True))


def fit_errors(runs: list[Solution]) -> dict[str, float]:
    """The paper measures a fit at its samples. `error` looks between them, where a jump hides."""
    misfit = np.median([run.history.terms["equation"][-1] for run in runs]) ** 0.5
    return {"at samples": misfit / rms(runs[0].diagnose().true.values)} | spectral_errors(runs)


@recipe(
    ["fit-jump", "fit-multiscale"],
    quick=Size(seeds=3, steps=10_000, lr=3e-3, decay=0.9, betas={}, mlp=[32] * 3, kan=[12] * 3),
    paper=PAPER.replace(seeds=3, decay=0.9, mlp=[64] * 4, kan=[64] * 4),
    measures=fit_errors,
)
def b_table_1(problem: str, size: Size) -> Iterator[Row]:
    """Four networks fit two functions

    The paper gives neither the networks nor the steps of this table, so both sizes are ours.
    """
    points, errors = {
        "fit-jump": (80, [4.96e-4, 4.68e-4, 3.67e-2, 5.19e-4]),
        "fit-multiscale": (300, [5.26e-2, 7.93e-4, 2.61e-1, 2.94e-2]),
    }[problem]
    named = {
        "tanh": MLP(size.mlp),
        "SIREN": MLP(size.mlp, "siren"),
        "cKAN": KAN(size.kan),
        "tanh-cKAN": KAN(size.kan, "tanh-chebyshev"),
    }
    adam, record = optimizers(size)["Adam"], tuple(size.steps // n for n in (100, 30, 10, 3, 1))
    for (label, network), error in zip(named.items(), errors, strict=True):
        setup = Setup(network, adam, size.steps, points=(points,), record=record)
        yield Row(label, setup, published={"at samples": error})


# The job files weight a condition by 25, and for Adam and SOAP they balance the gradients.
KDV = {"weights": {"initial": 25}, "balance": True}
QUICK_KDV = QUICK.replace(**KDV, steps=8000, windows=4, lr=1e-2, mlp=[16] * 3, condition_points=256)
QUICK_KDV = with_rows(
    QUICK_KDV.replace(harmonics=[1, 2, 3], omega=3),  # with 30, so narrow a SIREN does not learn
    {
        "SS-Broyden": {"length": 1 / 4, "points": 600},
        "Gauss-Newton": {"length": 1 / 80, "points": 600},
        "Adam + L-BFGS": {"length": 1 / 4, "points": 600},
        "KAN": {"kan": [12] * 3, "harmonics": [1]},
        "SS-Broyden, KAN": {"kan": [8] * 3, "points": 1000},
    },
)
PAPER_KDV = PAPER.replace(**KDV, points=(201, 512), batch=10_000, kan=[48] * 4)
PAPER_KDV = with_rows(PAPER_KDV, {"SS-Broyden": {"kan": [23] * 5}})


@recipe(["kdv"], QUICK_KDV, PAPER_KDV, measures=spectral_errors)
def b_table_2(problem: str, size: Size) -> Iterator[Row]:
    """Optimisers and networks on KdV"""
    pinns = {
        "Adam": {"tanh": 2.47e-1, "SIREN": 6.35e-2},
        "Adam + L-BFGS": {"tanh": 8.12e-2, "SIREN": 1.76e-3},
        "SOAP": {"tanh": 7.05e-4, "SIREN": 1.06e-4},
        "SS-Broyden": {"tanh": 8.69e-7, "SIREN": 7.54e-8},
    }
    pikans = {
        "SOAP": {"B-spline": 9.20e-1, "RBF": 5.99e-4, "C3": 2.80e-4, "C5": 2.44e-4, "C7": 2.62e-4},
        "SS-Broyden": {"C3": 2.28e-7, "C5": 1.48e-7, "C7": 2.20e-7},
    }
    yield from table(size, {"PINN": pinns | GAUSS_NEWTON, "PIKAN": pikans})


# The authors' JAX script for the waves works on [−1, 1]², where the squared residual is a 16th of
# ours, so its weight of 25 is our 400. Balanced gradients would trap a short run: near u = 0 the
# equation's gradient vanishes, so its weight soars.
WAVE = {"weights": {"initial": 400, "boundary": 400}}
QUICK_WAVE = with_rows(
    QUICK.replace(steps=60_000, lr=1e-2, batch=(256, 256), kan=[8] * 4),
    {
        "Adam, tanh": {"length": 3, "lr": 3e-3, "mlp": [32] * 4},
        "SOAP": {"length": 3 / 2},
        "SS-Broyden": WAVE | {"length": 1 / 20},
        "Gauss-Newton": WAVE | {"length": 1 / 75},
        "KAN": {"lr": 4e-3, "decay": 0.92},
        # A low degree needs more layers to reach 40 cycles, and a high one saturates sooner.
        "SOAP, C3": {"kan": [8] * 7},
        "SOAP, C5": {"kan": [8] * 6, "lr": 3e-3, "decay": 0.9},
        "SOAP, C7": {"kan": [8] * 5, "lr": 2e-3, "decay": 0.9},
        "SIREN": {"mlp": [16] * 3},
        "SIREN, ω = 5": {"mlp": [16] * 3},
    },
)
PAPER_WAVE = PAPER.replace(**WAVE, kan=[19] * 5, batch=100_000)
PAPER_WAVE = PAPER_WAVE.replace(points=(640, 640), condition_points=640)
PAPER_WAVE = with_rows(PAPER_WAVE, {"SS-Broyden": {"kan": [13] * 6}})


def rising(first: float, last: float, steps: int) -> Weighting:
    """Weights for the conditions of a wave, which rise from `first` to `last` during the run.

    Under a small weight, a short run leaves the high frequencies of the drive unfitted. But under a
    large one from the start, it may fit them with a wave that runs the wrong way, f(t + x), and
    fades before t = 0. So the slow waves come first, and settle the direction.
    """
    schedule = {steps // 8: first, 3 * steps // 4: last}
    return {"initial": schedule, "boundary": schedule}


def for_wave(problem: str, size: Size) -> Size:
    """The size, with rising weights if it has none. The faster the wave, the higher they end."""
    first, last = {
        "driven-wave-1": (4e2, 4e2),
        "driven-wave-2": (1e3, 1e4),  # only the start of its drive holds slow waves
        "driven-wave-3": (3e3, 1e5),
        "driven-wave-4": (3e3, 1e6),
    }[problem]
    return size.replace(weights=size.weights or partial(rising, first, last))


@recipe(["driven-wave-4"], QUICK_WAVE, PAPER_WAVE, measures=spectral_errors)
def b_table_3(problem: str, size: Size) -> Iterator[Row]:
    """Optimisers and networks on the hardest driven wave"""
    pinns = {
        "Adam": {"tanh": 1.00, "SIREN": 1.00},
        "SOAP": {"tanh": 4.03e-2, "SIREN": 4.34e-3},
        "SS-Broyden": {"tanh": 3.05e-5, "SIREN": 1.16e-5},
    }
    pikans = {
        "SOAP": {"C3": 3.36e-2, "C5": 3.22e-2, "C7": 3.12e-2},
        "SS-Broyden": {"C3": 3.80e-5, "C5": 1.18e-5, "C7": 1.75e-5},
    }
    yield from table(for_wave(problem, size), {"PINN": pinns | GAUSS_NEWTON, "PIKAN": pikans})


TABLE_C1: dict[str, Published] = {
    "driven-wave-1": {
        "Adam": {"tanh": 5.08e-3, "SIREN": 6.11e-3},
        "SOAP": {"tanh": 1.19e-3, "SIREN": 1.59e-3, "SIREN, ω = 5": 8.45e-4},
        "SS-Broyden": {"tanh": 4.33e-8, "SIREN": 2.32e-8},
    },
    "driven-wave-2": {
        "Adam": {"tanh": 8.71e-2, "SIREN": 1.72e-2},
        "SOAP": {"tanh": 1.32e-3, "SIREN": 6.19e-4},
        "SS-Broyden": {"tanh": 1.16e-6, "SIREN": 2.81e-7},
    },
    "driven-wave-3": {
        "Adam": {"tanh": 0.84, "SIREN": 0.18},
        "SOAP": {"tanh": 1.38e-3, "SIREN": 1.23e-3},
        "SS-Broyden": {"tanh": 4.01e-6, "SIREN": 8.37e-7},
    },
}


@recipe([*TABLE_C1], quick=QUICK_WAVE, paper=PAPER_WAVE, measures=spectral_errors)
def b_table_c1(problem: str, size: Size) -> Iterator[Row]:
    """Optimisers and activations on the three easier driven waves"""
    yield from table(for_wave(problem, size), {"": {**TABLE_C1[problem], **GAUSS_NEWTON}})


# On the paper's twelve inputs, Xavier's weights times ω = 30 start far beyond the solution's
# frequencies. The quick size has four: a small KAN turns the other harmonics into noise.
QUICK_REACTION = with_rows(
    QUICK.replace(harmonics=[3], siren="siren", omega=3, lr=1e-2, decay=0.82),
    {
        "Adam": {"mlp": [32] * 3, "length": 2},
        "SOAP": {"mlp": [32] * 3},
        "SS-Broyden": {"points": (40, 40), "resample": None, "mlp": [16] * 2},
        "Gauss-Newton": {"points": (40, 40), "resample": None, "mlp": [16] * 2},
        "Adam, SIREN": {"length": 12, "lr": 3e-3, "omega": 10},
        "KAN": {"kan": [12] * 2},
        "SOAP, KAN": {"length": 2},
        "SOAP, C7": {"lr": 2e-3},
        "SS-Broyden, KAN": {"points": 1000, "resample": 100},  # its high harmonics alias on a grid
    },
)
PAPER_REACTION = PAPER.replace(harmonics=[1, 3, 6], siren="siren", steps=150_000, lr=5e-4)
PAPER_REACTION = with_rows(
    PAPER_REACTION.replace(mlp=[44] * 8, kan=[32] * 3, points=30_000, batch=None),
    {"SS-Broyden": {"length": 1 / 5, "mlp": [44] * 8}},
)


@recipe(["diffusion-reaction"], QUICK_REACTION, PAPER_REACTION, measures=spectral_errors)
def b_table_4(problem: str, size: Size) -> Iterator[Row]:
    """Optimisers and networks on steady diffusion and reaction"""
    pinns = {
        "Adam": {"tanh": 1.41e-1, "SIREN": 3.14e-3},
        "SOAP": {"tanh": 6.31e-2, "SIREN": 1.34e-2},
        "SS-Broyden": {"tanh": 1.27e-6, "SIREN": 6.05e-6},
    }
    pikans = {
        "Adam": {"C3": 1.33e-1, "C5": 1.81e-1, "C7": 1.51e-1},
        "SOAP": {"C3": 1.00e-1, "C5": 9.29e-2, "C7": 9.10e-2},
        "SS-Broyden": {"C3": 1.09e-3, "C5": 1.15e-4, "C7": 9.41e-4, "tanh-C7": 1.94e-5},
    }
    yield from table(size, {"PINN": pinns | GAUSS_NEWTON, "PIKAN": pikans})
