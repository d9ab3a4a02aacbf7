"""Paper A's deep networks. They need the extra `jax`.

The paper runs JAX-PI's own code. Here a periodic axis keeps its frequencies on the lattice, in
place of JAX-PI's embedding, so the sigmas are ours: of two or three tried for each initialisation,
the one with the least residual at the quick size. As in catalog.toml, k gives the mixture's
Gaussian part the width of the Gaussian initialisation.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from minipinn.deep import MLP
from minipinn.experiments import Setup, figures
from minipinn.experiments.papers.a_basic import printed
from minipinn.experiments.recipes import Row, Size, fraction, recipe
from minipinn.experiments.starts import STARTS, paper_start
from minipinn.fourier.network import FourierNet
from minipinn.fourier.starts import Gaussian, Informed
from minipinn.optim.first_order import GD, Adam
from minipinn.optim.soap import SOAP

CHAOTIC = "kuramoto-sivashinsky"

# `every` is the optimiser's; None is a 25th of the steps.
QUICK = Size(seeds=1, steps=6000, lr=5e-3, every=None, width=32, layers=[32] * 3, batch=256)
PAPER = Size(seeds=10, steps=200_000, lr=1e-3, every=2000, width=128, layers=[256] * 4, batch=4096)

# By problem: the number of `windows`, what its steps are divided by, and SOAP in place of Adam.
# A short run of Adam does not learn Allen-Cahn, even in windows. The chaotic problem keeps only the
# first of its ten windows: later ones would only amplify its error.
PAPER = PAPER.replace(windows={CHAOTIC: 10}, shorter={}, soap=[])
QUICK = QUICK.replace(windows={"allen-cahn": 4}, shorter={"allen-cahn": 12, CHAOTIC: 4})
QUICK = QUICK.replace(soap=["allen-cahn", CHAOTIC], until={CHAOTIC: 0.1})

FIRST_PERIOD = 1.0  # JAX-PI's guess at the period in time

# The paper bounds the frequencies by its grid, but these runs have none: they draw random batches.
# Each `bound` is ours. Allen-Cahn's symbol vanishes at 36 cycles, and without one its error is 10×.
INITS = {
    "advection": {"Gaussian": Gaussian(1), "informed": Informed(0.01, bound=30)},
    "allen-cahn": {"Gaussian": Gaussian(0.5), "informed": Informed(0.3, k=6.67, bound=4)},
    CHAOTIC: {"Gaussian": Gaussian(1), "informed": Informed(1, k=0.5)},
}


def jax_pi(problem: str, size: Size, start: str = "informed", **techniques: Any) -> Setup:
    """An MLP on frozen Fourier features, with grad-norm weights. `techniques` change settings."""
    windows = size.windows.get(problem, 1)
    steps = fraction(size.steps, size.shorter.get(problem, 1))
    network = MLP(size.layers, features=FourierNet(size.width, INITS[problem][start], frozen=True))
    rule = SOAP if problem in size.soap else Adam
    optimizer = rule(size.lr, decay=0.9, every=size.every or fraction(steps, 25))
    setup = Setup(
        network, optimizer, steps, batch=size.batch, windows=windows, weighting="grad-norm"
    )
    return setup.replace(**techniques)


def with_all(problem: str, size: Size, start: str) -> Row:
    weighting = "grad-norm" if problem == CHAOTIC else "ntk"
    techniques = {"modified": True, "factorised": True, "causal": True, "weighting": weighting}
    return Row(f"{start}, all", jax_pi(problem, size, start, **techniques))


@recipe(
    ["transport-gaussian", "heat-single", "cubic", "klein-gordon"],
    # On the quick grid, what the hidden layer makes of frequencies beyond the bound would alias.
    quick=Size(seeds=1, steps=400, width=32, layers=[16], points=(30, 30), bound=5, trials=12),
    paper=Size(
        seeds=10, steps=5000, width=2000, layers=[200], points=(100, 100), bound=None, trials=50
    ),
)
def a_figure_8(problem: str, size: Size) -> Iterator[Row]:
    """Gaussian and informed initialisations, with a hidden layer after the features

    The paper prints neither rates nor ranges. Sigma is tuned within those of Tables 2 and 3.
    """
    for group, optimizer in {"GD": GD("auto"), "Adam": Adam(3e-3, decay=0.9, every=50)}.items():
        for start in STARTS:
            settings = printed(problem, start, group)
            init = paper_start(start, settings)
            if isinstance(init, Informed):
                init = replace(init, bound=size.bound)
            network = MLP(size.layers, features=FourierNet(size.width, init))
            setup = Setup(
                network, optimizer, size.steps, points=size.points, condition_points=size.points[0]
            )
            yield Row(start, setup, group=group, tune={"sigma": settings["range"]})


@recipe([*INITS], quick=QUICK, paper=PAPER)
def a_figure_9(problem: str, size: Size) -> Iterator[Row]:
    """Both initialisations, with all of JAX-PI's techniques"""
    for start in STARTS:
        yield with_all(problem, size, start)


@recipe([*INITS], quick=QUICK, paper=PAPER)
def a_figure_10(problem: str, size: Size) -> Iterator[Row]:
    """The informed initialisation with loss weighting alone, and the Gaussian with everything"""
    yield with_all(problem, size, "Gaussian")
    yield Row("informed, baseline", jax_pi(problem, size))


@recipe([*INITS], quick=QUICK, paper=PAPER.replace(seeds=1), figure=figures.fields)
def a_figure_11(problem: str, size: Size) -> Iterator[Row]:
    """The fields and errors of figure 10's runs"""
    yield from a_figure_10.rows(problem, size)


TECHNIQUES: dict[str, dict[str, Any]] = {
    "period": {"time_period": FIRST_PERIOD},
    "grad-norm": {"weighting": "grad-norm"},
    "RWF": {"factorised": True},  # random weight factorisation
    "causal": {"causal": True},
}


def ablation(problem: str, size: Size, label: str, published: float | None) -> Row:
    """The informed initialisation with only the techniques that its label lists."""
    settings: dict[str, Any] = {"weighting": {}}
    for technique in label.split(", "):
        settings |= TECHNIQUES[technique]
    return Row(label, jax_pi(problem, size, **settings), published=published)


@recipe(["advection"], quick=QUICK, paper=PAPER.replace(seeds=1))
def a_table_4(problem: str, size: Size) -> Iterator[Row]:
    """Which techniques help the informed initialisation on advection?"""
    yield ablation(problem, size, "period, grad-norm, RWF, causal", 3.91e-4)
    yield ablation(problem, size, "grad-norm, RWF", 4.89e-5)
    yield ablation(problem, size, "grad-norm, causal", 6.39e-5)
    yield ablation(problem, size, "RWF, causal", 5.75e-5)
    yield ablation(problem, size, "grad-norm, RWF, causal", 5.36e-5)
    yield ablation(problem, size, "grad-norm", 7.51e-5)
    # Ours: a wrong period shows only where t = 1 meets t = 0, and causal weights hide late times.
    yield ablation(problem, size, "period, grad-norm, RWF", None)


@recipe(["allen-cahn"], quick=QUICK, paper=PAPER.replace(seeds=1))
def a_table_5(problem: str, size: Size) -> Iterator[Row]:
    """Which techniques help the informed initialisation on Allen-Cahn?"""
    yield ablation(problem, size, "grad-norm, RWF, causal", 2.782e-4)
    yield ablation(problem, size, "grad-norm", 7.924e-5)
    yield ablation(problem, size, "grad-norm, RWF", 1.475e-4)
    yield ablation(problem, size, "grad-norm, causal", 1.153e-4)
    yield ablation(problem, size, "RWF, causal", 5.197e-4)
