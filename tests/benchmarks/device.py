"""Does JAX's device pay? It prints the device, so the same commands time a CPU or a GPU.

python tests/benchmarks/device.py widths [WIDTH ...]   an Adam step beside the C core's
python tests/benchmarks/device.py loop                 the compiled loop beside single steps

With a GPU, times are by the wall clock. Without, they are CPU time, and the widest take minutes.
"""

import functools
import sys
import time

import minipinn as mp
from minipinn.deep import MLP
from minipinn.kernels import thread_count
from minipinn.training import backend

WAVE = mp.catalog.get("wave-multiscale").replace(exact=None)
SECONDS = 0.5  # each timing lasts about this long
CLOCK = time.perf_counter if backend.gpu() else time.process_time


def timed(function):
    began = CLOCK()
    function()
    return CLOCK() - began


def least_time(take):
    """Of a step, where take(count) takes so many: the best of three."""
    count = min(max(int(SECONDS / timed(lambda: take(1))), 1), 100)
    return min(timed(lambda: take(count)) for _ in range(3)) / count


class Stepper:
    """A run after its first steps, from which more are taken in either way."""

    def __init__(self, network, optimizer, points, name):
        objective = mp.Objective(WAVE, network, points=points, backend=name, weighting={})
        self.loss, self.optimizer = objective._loss, optimizer
        began = CLOCK()
        self.now, self.state = optimizer._step(self.loss, self.loss(objective.theta), {})
        self.first_step = CLOCK() - began

    def singly(self, count):
        for _ in range(count):
            self.now, self.state = self.optimizer._step(self.loss, self.now, self.state)
            assert self.now.finite

    def in_loop(self, count):
        loop = functools.partial(self.loss.stride, self.now, 0)
        self.now, self.state, *_ = self.optimizer._stride(loop, self.state, count)


def paid_after(compiling, slow, fast):
    return f"pays after {compiling / (slow - fast):.0f} steps" if fast < slow else "never pays"


def widths(*chosen):
    for points in ((100, 100), 10_000):
        for width in map(int, chosen or (2000, 6000, 20_000, 60_000, 200_000)):
            network = mp.FourierNet(width, mp.Gaussian(3))
            c, jax = (Stepper(network, mp.Adam(1e-6), points, name) for name in ("c", "jax"))
            compiling = jax.first_step + timed(functools.partial(jax.in_loop, 1))
            in_c, in_jax = least_time(c.singly), least_time(jax.in_loop)
            print(f"points {points}, width {width}: C {1e3 * in_c:.1f} ms, ", end="")
            print(f"JAX {1e3 * in_jax:.1f} ms, which {paid_after(compiling, in_c, in_jax)}")


def loop():
    cases = {
        "MLP 2 × 16, Adam, 200 points": (MLP([16] * 2), mp.Adam(1e-3), 200),
        "MLP 3 × 32, Adam, 1,000 points": (MLP([32] * 3), mp.Adam(1e-3), 1000),
        "MLP 3 × 32, SOAP, 1,000 points": (MLP([32] * 3), mp.SOAP(), 1000),
        "FourierNet 100, Adam, 30 × 30": (
            mp.FourierNet(100, mp.Gaussian(3)),
            mp.Adam(1e-6),
            (30, 30),
        ),
        "FourierNet 2,000, Adam, 100 × 100": (
            mp.FourierNet(2000, mp.Gaussian(3)),
            mp.Adam(1e-6),
            (100, 100),
        ),
    }
    for name, case in cases.items():
        run = Stepper(*case, "jax")
        run.singly(10)  # SOAP compiles its refresh
        compiling = timed(functools.partial(run.in_loop, 1))
        single, looped = least_time(run.singly), least_time(run.in_loop)
        print(f"{name}: {1e3 * single:.2f} ms singly, {1e3 * looped:.2f} ms in the loop, ", end="")
        print(f"which compiles in {compiling:.1f} s and {paid_after(compiling, single, looped)}")


if __name__ == "__main__":
    print(f"device: {backend.gpu() or 'cpu'}; threads of the C core: {thread_count()}")
    with backend.precision("jax", "float64"):
        {"widths": widths, "loop": loop}[sys.argv[1]](*sys.argv[2:])
