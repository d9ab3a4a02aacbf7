"""One whole Adam step of wave-multiscale, beside a jitted JAX loss and gradient. Needs JAX.

python tests/benchmarks/step.py
"""

import subprocess
import sys
import time

import numpy as np

import minipinn as mp
from minipinn.core.loss import balanced, gradient_norms
from minipinn.core.network import Layout
from minipinn.problem.blocks.collocation import at_random, collocate, on_grid
from minipinn.training.loss import FourierLoss

PROBLEM = mp.catalog.get("wave-multiscale")


def make_loss(width, points):
    domain = PROBLEM.equations.region
    if isinstance(points, int):
        place = at_random(domain, points, np.random.default_rng(0))
    else:
        place = on_grid(domain, domain.axes(points))
    series = mp.FourierNet(width, mp.Informed(53.5))._start(PROBLEM, (100, 100), 0)
    loss = FourierLoss(collocate(PROBLEM.equations, place, merge=True), Layout(series))
    theta = loss.pack(series, np.empty(0))
    loss.weights = balanced(gradient_norms(loss, theta))
    return loss, theta


def median_time(function, seconds=1.0):
    function()
    times = []
    while sum(times) < seconds or len(times) < 2:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return np.median(times)


def step_time(loss, theta):
    adam = mp.Adam(7e-4)
    now, state = adam._step(loss, loss(theta), {})
    return median_time(lambda: adam._step(loss, now, state))


def beside(title, points, peers):
    import jax

    loss, theta = make_loss(2000, points)
    net, _ = loss.unpack(theta)
    arguments = jax.device_put((net.a[0], net.b[0], net.w))
    expected = loss(theta).gradient
    print(title)
    for name, build in peers.items():
        peer = build(loss)
        gradient = np.concatenate([np.ravel(g) for g in peer(arguments)[1]])
        np.testing.assert_allclose(gradient, expected, atol=1e-7 * np.abs(expected).max())
        rounds = [  # in turn, so that a busy spell of the machine falls on both
            (
                step_time(loss, theta),
                median_time(lambda f=peer: jax.block_until_ready(f(arguments))),
            )
            for _ in range(3)
        ]
        ours, theirs = 1e3 * np.median(rounds, axis=0)
        print(f"  {ours:6.2f} ms against {theirs:7.1f} ms, {theirs / ours:6.1f}x: JAX, {name}")


def alone(width, points):
    """In a process of its own: the time of a step, and the peak memory of a short run."""
    import resource

    mp.train(
        PROBLEM,
        mp.FourierNet(width, mp.Informed(53.5)),
        mp.Adam(7e-4),
        3,
        points=points,
        progress=False,
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    seconds = step_time(*make_loss(width, points))
    print(f"width {width:6}, points {points!s:11}{1e3 * seconds:9.2f} ms {peak:6.0f} MB")


def main():
    for case in (
        "2000 100 100",
        "20000 100 100",
        "2000 316 316",
        "2000 10000",
        "20000 10000",
        "2000 100000",
    ):
        subprocess.run([sys.executable, __file__, *case.split()], check=True)

    import jax_peers

    grid = {
        "separable, autodiff": lambda loss: jax_peers.separable(loss, by_hand=False),
        "separable, adjoint by hand": lambda loss: jax_peers.separable(loss, by_hand=True),
        "nested autodiff": jax_peers.nested,
    }
    beside("100 x 100 grid", (100, 100), grid)
    beside("10,000 scattered points", 10_000, {"dense, symbol by hand": jax_peers.dense})


if __name__ == "__main__":
    if sizes := [int(word) for word in sys.argv[1:]]:
        alone(sizes[0], tuple(sizes[1:]) if sizes[2:] else sizes[1])
    else:
        main()
