"""Many coordinates: 2 x 20 tanh units, 200 Gauss-Newton steps, 3,000 points, the median of 3 seeds.

python tests/benchmarks/dimensions.py [d] [seeds]   Poisson in a cube and heat in a ball; d is 5

No mesh code is timed beside it: a grid of 20 points an axis has 3 million unknowns at d = 5.
"""

import sys
import time

import numpy as np

import minipinn as mp
from minipinn.deep import MLP


def problems(d):
    x = [f"x{l}" for l in range(1, d + 1)]
    squares = " + ".join(f"{name}^2" for name in x)
    yield (
        "Poisson, cube, a sum of sines",
        mp.Problem(
            "-laplacian(u) = pi^2/4*g",
            dict.fromkeys(x, (0, 1)),
            "u = g on boundary",
            parameters={"g": " + ".join(f"sin(pi/2*{name})" for name in x)},
            exact="g",
        ),
    )
    yield (
        "Poisson, cube, a product of sines",
        mp.Problem(
            f"-laplacian(u) = {d}*pi^2*g",
            dict.fromkeys(x, (0, 1)),
            "u = 0 on boundary",
            parameters={"g": "*".join(f"sin(pi*{name})" for name in x)},
            exact="g",
        ),
    )
    yield (
        "heat, ball, the heat kernel",
        mp.Problem(
            "u_t = laplacian(u)",
            {"t": (0, 1)} | dict.fromkeys(x, (-1, 1)),
            ["u(t=0) = g", "u = g on boundary"],
            parameters={"g": f"(1 + t)^(-{d}/2)*exp(-({squares})/(4*(1 + t)))"},
            where=f"{squares} <= 1",
            exact="g",
        ),
    )


def measure(problem, seed):
    began = time.process_time()
    s = mp.train(
        problem, MLP([20, 20]), mp.GaussNewton(), 200, points=3000, seed=seed, progress=False
    )
    return s.error(), time.process_time() - began


if __name__ == "__main__":
    given = [*map(int, sys.argv[1:])]
    d, seeds = given + [5, 3][len(given) :]
    for name, problem in problems(d):
        errors, seconds = np.transpose([measure(problem, seed) for seed in range(seeds)])
        each = ", ".join(f"{error:.1e}" for error in errors)
        print(
            f"{name}: {np.median(errors):.1e} ({each}) in {np.median(seconds):.0f} CPU s",
            flush=True,
        )
