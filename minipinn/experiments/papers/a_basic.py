"""Paper A's two-layer networks. It does not give its step counts, so those are ours."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from minipinn import catalog
from minipinn.experiments import Setup, figures
from minipinn.experiments.densities import InverseSymbol, Mistaken
from minipinn.experiments.recipes import Row, Size, fraction, recipe
from minipinn.experiments.starts import ON_EDGE, STARTS, paper_setup, paper_start
from minipinn.fourier.network import FourierNet
from minipinn.fourier.starts import Gaussian, Informed, Initialiser
from minipinn.optim.first_order import GD
from minipinn.solution.solution import Solution

WIDTH = 2000
TABLE_1 = [
    *("helmholtz", "transport-gaussian", "heat-single", "wave-gaussian"),
    *("laplace", "transport-multiscale", "heat-multiscale", "wave-multiscale"),
    *("cubic", "burgers", "sine-gordon", "klein-gordon"),
]
NOT_IN_TABLE_3 = ["wave-gaussian", "laplace", "transport-multiscale", "heat-multiscale"]


def printed(problem: str, start: str, optimizer: str = "GD") -> dict[str, Any]:
    """The settings of Table 2, for GD, or of Table 3, for Adam. catalog.toml holds them."""
    return catalog._entry(problem)[optimizer.lower()][start.lower()]


def printed_start(problem: str, start: str) -> Initialiser:
    return paper_start(start, printed(problem, start))


def as_printed(problem: str, start: str, optimizer: str, steps: int) -> Setup:
    return paper_setup(start, optimizer, printed(problem, start, optimizer), WIDTH, steps)


def stable_gd(init: Initialiser, steps: int, **options: Any) -> Setup:
    """Gradient descent at nearly the largest stable rate."""
    return Setup(FourierNet(WIDTH, init), GD("auto"), steps, condition_points=ON_EDGE, **options)


@recipe(
    ["helmholtz", "transport-gaussian", "advection"],
    quick=Size(seeds=1, steps=3000),
    paper=Size(seeds=1, steps=30_000),
    figure=figures.error_spectra,
)
def a_figure_2(problem: str, size: Size) -> Iterator[Row]:
    """The error lingers near the zero set of the symbol"""
    init = Gaussian(2) if problem == "advection" else printed_start(problem, "Gaussian")
    record = (0, fraction(size.steps, 100), fraction(size.steps, 10), size.steps)
    yield Row("Gaussian", stable_gd(init, size.steps, record=record))


@recipe(TABLE_1, quick=Size(seeds=1, steps=0), paper=Size(seeds=1, steps=0), figure=figures.truths)
def a_figure_3(problem: str, size: Size) -> Iterator[Row]:
    """The exact solutions of Table 1"""
    yield Row("untrained", as_printed(problem, "Gaussian", "GD", size.steps))


@recipe(
    ["transport-multiscale"],
    quick=Size(seeds=3, steps=1000),
    paper=Size(seeds=10, steps=5000),
    measures=lambda runs: {"loss": float(np.median([run.history.loss[-1] for run in runs]))},
)
def a_figure_4(problem: str, size: Size) -> Iterator[Row]:
    """A lower loss need not mean a lower error"""
    sigma = printed(problem, "informed")["sigma"]
    for group, gaussian, informed in [
        ("Gaussian too wide", Gaussian(10), Informed(sigma)),
        ("informed too long", Gaussian(4), Informed(sigma, bound=100)),
    ]:
        yield Row("Gaussian", stable_gd(gaussian, size.steps), group=group)
        yield Row("informed", stable_gd(informed, size.steps), group=group)


@recipe(TABLE_1, quick=Size(seeds=3, steps=400), paper=Size(seeds=10, steps=5000))
def a_figure_5(problem: str, size: Size) -> Iterator[Row]:
    """Gaussian and informed initialisations under GD, with the settings of Table 2"""
    for start in STARTS:
        yield Row(start, as_printed(problem, start, "GD", size.steps))


def ring_errors(runs: list[Solution]) -> dict[str, float]:
    """The last E_k of eq. 37, from the innermost ring outwards."""
    medians = np.median([run.diagnose().ring_errors for run in runs], axis=0).tolist()
    return {f"ring {k}": error for k, error in enumerate(medians, start=1)}


@recipe(
    ["cubic", "burgers", "transport-gaussian", "wave-multiscale"],
    quick=Size(seeds=1, steps=3000),
    paper=Size(seeds=1, steps=20_000),
    figure=figures.rings,
    measures=ring_errors,
)
def a_figure_6(problem: str, size: Size) -> Iterator[Row]:
    """The error in five rings of frequencies, with the settings of Table 2"""
    for start in ("informed", "Gaussian"):
        yield Row(start, as_printed(problem, start, "GD", size.steps).replace(record=41))


@recipe(
    [problem for problem in TABLE_1 if problem not in NOT_IN_TABLE_3],
    quick=Size(seeds=3, steps=600),
    paper=Size(seeds=10, steps=2000),
)
def a_figure_7(problem: str, size: Size) -> Iterator[Row]:
    """Gaussian and informed initialisations under Adam, with the settings of Table 3"""
    for start in STARTS:
        yield Row(start, as_printed(problem, start, "Adam", size.steps))


@recipe(["transport-gaussian"], quick=Size(seeds=5, steps=1500), paper=Size(seeds=10, steps=5000))
def a_figure_12(problem: str, size: Size) -> Iterator[Row]:
    """An informed initialisation from the wrong symbol"""
    for start in STARTS:
        yield Row(start, stable_gd(printed_start(problem, start), size.steps))
    sigma = printed(problem, "informed")["sigma"]
    for c in (2, 5, 10):
        yield Row(f"as if c = {c}", stable_gd(Mistaken(sigma, "c", c), size.steps))


@recipe(
    ["transport-gaussian", "helmholtz", "wave-gaussian"],
    quick=Size(seeds=3, steps=1000),
    paper=Size(seeds=10, steps=5000),
)
def a_inverse_symbol(problem: str, size: Size) -> Iterator[Row]:
    """The density 1/(σp + ε), which section 5.1 rejects, beside exp(−σp)"""
    sigma = printed(problem, "informed")["sigma"]
    yield Row("informed", stable_gd(Informed(sigma), size.steps))
    for eps in (1, 0.1):
        yield Row(f"inverse, ε = {eps}", stable_gd(InverseSymbol(sigma, eps), size.steps))


@recipe(
    TABLE_1,
    quick=Size(seeds=1, steps=200, trials=10, problems=[*TABLE_1[:3], "burgers"]),
    paper=Size(seeds=10, steps=2000, trials=100),
)
def a_claim(problem: str, size: Size) -> Iterator[Row]:
    """Is the informed initialisation ahead? Tables 2 and 3, with sigma tuned afresh

    As in section 6.3, sigma alone is tuned, within the printed range and at the printed rate. The
    paper does not name its score. We take the training loss, since section 6.2 narrows the ranges
    to keep out runs of low loss and high error, which a search by the error would never choose.
    """
    for optimizer in ["GD"] if problem in NOT_IN_TABLE_3 else ["GD", "Adam"]:
        for start in STARTS:
            settings = printed(problem, start, optimizer)
            yield Row(
                start,
                as_printed(problem, start, optimizer, size.steps),
                group=optimizer,
                tune={"sigma": settings["range"]},
                published={"sigma": settings["sigma"]},
            )
