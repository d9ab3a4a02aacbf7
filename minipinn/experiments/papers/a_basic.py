"""Paper A's two-layer networks. It does not give its step counts, so those are ours."""

from collections.abc import Iterator
from typing import Any

from minipinn import catalog
from minipinn.experiments import Setup, figures
from minipinn.experiments.densities import InverseSymbol, Mistaken
from minipinn.experiments.recipes import Row, Size, fraction, recipe
from minipinn.experiments.starts import ON_EDGE, STARTS, paper_setup
from minipinn.fourier.network import FourierNet
from minipinn.fourier.starts import Gaussian, Informed, Initialiser
from minipinn.optim.first_order import GD

WIDTH = 2000
TABLE_1 = [
    *("helmholtz", "transport-gaussian", "heat-single", "wave-gaussian"),
    *("laplace", "transport-multiscale", "heat-multiscale", "wave-multiscale"),
    *("cubic", "burgers", "sine-gordon", "klein-gordon"),
]
NOT_IN_TABLE_3 = ["wave-gaussian", "laplace", "transport-multiscale", "heat-multiscale"]


def printed(problem: str, start: str, optimizer: str = "GD") -> dict[str, float]:
    """The sigma and lr of Table 2, for GD, or of Table 3, for Adam. catalog.toml holds them."""
    return catalog._entry(problem)[optimizer.lower()][start.lower()]


def printed_start(problem: str, start: str) -> Initialiser:
    return STARTS[start](printed(problem, start)["sigma"])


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


@recipe(["transport-multiscale"], quick=Size(seeds=3, steps=2000), paper=Size(seeds=10, steps=5000))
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
    """Gaussian and informed starts under GD, with the settings of Table 2"""
    for start in STARTS:
        yield Row(start, as_printed(problem, start, "GD", size.steps))


@recipe(
    ["cubic", "burgers", "transport-gaussian", "wave-multiscale"],
    quick=Size(seeds=1, steps=3000),
    paper=Size(seeds=1, steps=20_000),
    figure=figures.rings,
)
def a_figure_6(problem: str, size: Size) -> Iterator[Row]:
    """The error in five rings of frequencies, under GD"""
    for start in ("informed", "Gaussian"):  # at Table 2's rate, informed diverges on cubic
        yield Row(start, stable_gd(printed_start(problem, start), size.steps, record=41))


@recipe(
    [problem for problem in TABLE_1 if problem not in NOT_IN_TABLE_3],
    quick=Size(seeds=3, steps=600),
    paper=Size(seeds=10, steps=2000),
)
def a_figure_7(problem: str, size: Size) -> Iterator[Row]:
    """Gaussian and informed starts under Adam, with the settings of Table 3"""
    for start in STARTS:
        yield Row(start, as_printed(problem, start, "Adam", size.steps))


@recipe(["transport-gaussian"], quick=Size(seeds=5, steps=1500), paper=Size(seeds=10, steps=5000))
def a_figure_12(problem: str, size: Size) -> Iterator[Row]:
    """An informed start from the wrong symbol"""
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
    quick=Size(seeds=1, steps=150, trials=4, problems=[*TABLE_1[:3], "burgers"]),
    paper=Size(seeds=10, steps=500, trials=12),
    figure=figures.ranges,
)
def a_claim(problem: str, size: Size) -> Iterator[Row]:
    """Is the informed start ahead? All of Table 1, as printed and retuned

    Both starts get equally many trials, scored by the residual on a seed that is not reported.

    Retuning is done and tested on a coarser grid, which is three times cheaper.
    """
    pairs = [(optimizer, start) for optimizer in ("GD", "Adam") for start in STARTS]
    for optimizer, start in pairs:
        setup = as_printed(problem, start, optimizer, size.steps)
        yield Row(start, setup, group=f"{optimizer}, as printed")
    for optimizer, start in pairs:
        setup = as_printed(problem, start, optimizer, size.steps)
        setup = setup.replace(points=(50, 50), condition_points=50)
        sigma = printed(problem, start, optimizer)["sigma"]
        factor = 10 if start == "informed" else 3
        ranges = {"sigma": (sigma / factor, sigma * factor)}
        if optimizer == "GD":
            setup = setup.replace(lr="auto")
        else:
            ranges |= {"lr": (1e-4, 2e-2)}
        if start == "informed":
            ranges |= {"bound": (1, 12), "k": (1, 1000)}
        yield Row(start, setup, group=f"{optimizer}, retuned", tune=ranges)
