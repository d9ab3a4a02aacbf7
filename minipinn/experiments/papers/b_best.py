"""The least errors of Paper B, which SS-Broyden reached, and Gauss-Newton's beside them."""

from collections.abc import Iterator
from typing import Any

from minipinn.experiments.papers import b_pinns
from minipinn.experiments.recipes import Row, Size, recipe

# The inputs and weights of each problem's table, and the published error.
PROBLEMS = {
    "driven-wave-1": (b_pinns.PAPER_WAVE.replace(condition_points=1024), 4.33e-8),
    "diffusion-reaction": (b_pinns.PAPER_REACTION, 1.27e-6),
    "kdv": (b_pinns.PAPER_KDV, 8.69e-7),
}

Changes = dict[str, dict[str, Any]]  # to those sizes, by problem

# Diffusion-reaction keeps to a uniform grid, which alone averages Δu to zero, and so sees mean(u).
SMALL: Changes = {
    "driven-wave-1": {"mlp": [20] * 4, "points": 1000, "resample": 200},
    "diffusion-reaction": {"mlp": [16] * 2, "points": (40, 40), "harmonics": [3]},
    "kdv": {"mlp": [20] * 4, "points": 1500, "resample": 200, "windows": 4},
}
PUBLISHED: Changes = {  # the paper's networks, on as many points as an hour allows
    "driven-wave-1": {"mlp": [50] * 6, "points": 4096, "resample": 200},
    "diffusion-reaction": {"mlp": [44] * 8, "points": (56, 56), "length": 1 / 2},
    "kdv": {"mlp": [50] * 6, "points": 4096, "resample": 200},
}
GAUSS_NEWTON: Changes = {  # what differs from SMALL. `length` is its share of the steps.
    "driven-wave-1": {"length": 1 / 5, "resample": 5, "mlp": [14] * 4},
    "diffusion-reaction": {"length": 1 / 20},
    "kdv": {"length": 1 / 12, "resample": 5, "weights": {"initial": 400}},
}


@recipe(
    [*PROBLEMS],
    quick=Size(seeds=1, steps=10_000, networks=SMALL),
    paper=Size(seeds=1, steps=12_000, networks=PUBLISHED),
    measures=b_pinns.spectral_errors,
)
def b_best(problem: str, size: Size) -> Iterator[Row]:
    """How near do SS-Broyden and Gauss-Newton come to the paper's best errors?

    Gauss-Newton has a small network in both sizes, since its step costs the cube of the size.
    """
    base, error = PROBLEMS[problem]
    rows = {
        "SS-Broyden": size.networks[problem],
        "Gauss-Newton": SMALL[problem] | GAUSS_NEWTON[problem],
    }
    base = base.replace(steps=size.steps, rows=rows)
    yield Row("SS-Broyden", b_pinns.setup(base, "SS-Broyden", "tanh"), published=error)
    yield Row("Gauss-Newton", b_pinns.setup(base, "Gauss-Newton", "tanh"))
