"""Paper B's PINNs and PIKANs. They need the extra `jax`.

The paper's size follows its text and its published job files. Those lower the weights of the
conditions during training; here they keep their first values. Each table of equations gains a row
for Gauss-Newton, whose theory the paper gives but which it does not run.

The quick size has a small network, so that every optimiser can take thousands of steps. Its few
points are redrawn, or the network would learn to satisfy the equation only at them.
"""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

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

# `mlp` and `kan` are hidden widths. SS-Broyden stores a matrix, so it gets the small ones, if any.
# `every` is the optimiser's; None is a 20th of the steps. `only` names the networks to run; None is
# all. `steps` are those of each of the `windows`.
QUICK = Size(seeds=1, steps=4000, lr=3e-3, every=None, points=600, batch=256, resample=100)
QUICK = QUICK.replace(mlp=[16] * 3, kan=[8] * 2, small_mlp=None, small_kan=None, harmonics=[1])
QUICK = QUICK.replace(windows=1, weighting=None, only=["tanh", "SIREN", "C3"])
PAPER = QUICK.replace(steps=100_000, lr=1e-3, every=2000, mlp=[100] * 5, small_mlp=[50] * 6)
PAPER = PAPER.replace(resample=None, only=None)
WARM_UP = 200  # Adam's steps before SS-Broyden

# Gauss-Newton stores a matrix of points by parameters, so at the paper's size it has fewer of both.
# Its steps are dear, so it takes those of the others divided by `shorter`.
QUICK.newton = {"shorter": 10, "resample": 5}
PAPER.newton = {"shorter": 100, "resample": 5, "points": 10_000, "mlp": [32] * 4}

# The job files weight each condition by 25. Their wave equation is on [−1, 1]², where its squared
# residual is a 16th of ours.
KDV_WEIGHTS = {"initial": 25}
WAVE_WEIGHTS = {"initial": 25 * 16, "boundary": 25 * 16}

Published = Mapping[str, Mapping[str, float | None]]  # relative errors, by optimiser and network
GAUSS_NEWTON = {"Gauss-Newton": {"tanh": None}}  # the row that each table of equations gains


def optimizers(size: Size) -> dict[str, Optimizer]:
    every = size.every or fraction(size.steps, 20)
    adam = Adam(size.lr, decay=0.9, every=every)
    return {
        "Adam": adam,
        "Adam + L-BFGS": Chain(adam, LBFGS(), after=fraction(size.steps, 2)),
        "SOAP": SOAP(size.lr, decay=0.9, every=every),
        "SS-Broyden": Chain(Adam(size.lr), SSBroyden(), after=WARM_UP),
        "Gauss-Newton": GaussNewton(),
    }


def networks(size: Size, small: bool) -> dict[str, Ansatz]:
    """Cn is a Chebyshev KAN of degree n."""
    mlp = partial(MLP, (small and size.small_mlp) or size.mlp, harmonics=size.harmonics)
    kan = partial(KAN, (small and size.small_kan) or size.kan, harmonics=size.harmonics)
    return {
        "tanh": mlp("tanh"),
        "SIREN": mlp("siren"),
        "SIREN, ω = 5": mlp("siren", omega=5),
        "B-spline": kan("b-spline", 4),
        "RBF": kan("rbf"),
        "tanh-C7": kan("tanh-chebyshev", 7),
    } | {f"C{degree}": kan("chebyshev", degree) for degree in (3, 5, 7)}


def setup(size: Size, rule: str, network: str) -> Setup:
    """One of the `optimizers` with one of the `networks`."""
    if rule == "Gauss-Newton":
        size = size.replace(steps=fraction(size.steps, size.newton["shorter"]), **size.newton)
    return Setup(
        networks(size, small=rule == "SS-Broyden")[network],
        optimizers(size)[rule],
        size.steps,
        points=size.points,
        resample=size.resample,
        weighting=size.weighting,
        batch=size.batch if rule in ("Adam", "SOAP") else None,  # a line search needs all points
        windows=size.windows,
    )


def table(size: Size, groups: Mapping[str, Published]) -> Iterator[Row]:
    """A row for each entry of one of the paper's tables."""
    for group, published in groups.items():
        entries = [(rule, name) for rule in published for name in published[rule]]
        for rule, name in entries:
            if size.only is None or name in size.only:
                label, error = f"{rule}, {name}", published[rule][name]
                yield Row(label, setup(size, rule, name), group=group, published=error)


def spectral_errors(runs: list[Solution]) -> dict[str, float]:
    """The medians of the paper's other columns, in the normalisation of minipinn.spectral."""
    measures = [[d.barron_error, *d.spectral_errors.values()] for d in map(Solution.diagnose, runs)]
    medians = np.median(measures, axis=0).tolist()
    return dict(zip(["Barron", "p=0", "p=2", "p=4"], medians, strict=True))


@recipe(
    ["fit-jump", "fit-multiscale"],
    quick=QUICK.replace(seeds=3, steps=10_000, mlp=[32] * 3, kan=[12] * 3),
    paper=PAPER.replace(seeds=3, every=5000, mlp=[64] * 4, kan=[64] * 4),
    measures=spectral_errors,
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
    for (label, network), error in zip(named.items(), errors, strict=True):
        setup = Setup(network, optimizers(size)["Adam"], size.steps, points=(points,))
        yield Row(label, setup, published=error)


@recipe(
    ["kdv"],
    quick=QUICK.replace(
        steps=3000, lr=1e-2, windows=4, harmonics=[1, 2, 3], weighting=KDV_WEIGHTS, only=["tanh"]
    ),
    paper=PAPER.replace(
        points=(201, 512), batch=10_000, kan=[48] * 4, small_kan=[23] * 5, weighting=KDV_WEIGHTS
    ),
    measures=spectral_errors,
)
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


QUICK_WAVE = QUICK.replace(weighting=WAVE_WEIGHTS)
PAPER_WAVE = PAPER.replace(weighting=WAVE_WEIGHTS, points=(640, 640), batch=100_000)


@recipe(
    ["driven-wave-4"],
    quick=QUICK_WAVE.replace(only=["tanh", "SIREN"]),
    paper=PAPER_WAVE.replace(kan=[19] * 5, small_kan=[13] * 6),
    measures=spectral_errors,
)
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
    yield from table(size, {"PINN": pinns | GAUSS_NEWTON, "PIKAN": pikans})


TABLE_C1: dict[str, Published] = {
    "driven-wave-1": {
        "Adam": {"tanh": 5.08e-3, "SIREN": 6.11e-3},
        "SOAP": {"tanh": 1.19e-3, "SIREN": 1.59e-3, "SIREN, ω = 5": 8.45e-4},
        "SS-Broyden": {"tanh": 4.33e-8, "SIREN": 2.32e-8},
    },
    "driven-wave-2": {
        "Adam": {"tanh": 8.71e-2, "SIREN": 1.72e-2},
        "SOAP": {"tanh": 1.32e-3, "SIREN": 6.19e-4, "SIREN, ω = 5": None},
        "SS-Broyden": {"tanh": 1.16e-6, "SIREN": 2.81e-7},
    },
    "driven-wave-3": {
        "Adam": {"tanh": 0.84, "SIREN": 0.18},
        "SOAP": {"tanh": 1.38e-3, "SIREN": 1.23e-3, "SIREN, ω = 5": None},
        "SS-Broyden": {"tanh": 4.01e-6, "SIREN": 8.37e-7},
    },
}


@recipe([*TABLE_C1], quick=QUICK_WAVE, paper=PAPER_WAVE, measures=spectral_errors)
def b_table_c1(problem: str, size: Size) -> Iterator[Row]:
    """Optimisers and activations on the three easier driven waves"""
    yield from table(size, {"": {**TABLE_C1[problem], **GAUSS_NEWTON}})


@recipe(
    ["diffusion-reaction"],
    quick=QUICK,
    paper=PAPER.replace(
        steps=150_000, points=30_000, lr=5e-4, mlp=[44] * 8, small_mlp=None, kan=[32] * 3
    ),
    measures=spectral_errors,
)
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
    size = size.replace(harmonics=[1, 3, 6])
    yield from table(size, {"PINN": pinns | GAUSS_NEWTON, "PIKAN": pikans})
