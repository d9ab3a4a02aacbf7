"""The JAX backend. It prints the device, so the same commands time a GPU.

python tests/benchmarks/deep.py deepxde   an Adam step beside DeepXDE's; set DDE_BACKEND first
python tests/benchmarks/deep.py modes     our Taylor mode beside JAX's nested forward mode
python tests/benchmarks/deep.py widths    a FourierNet step on JAX, on C, and by nested autodiff
python tests/benchmarks/deep.py memory    the peak memory of width 100,000
"""

import resource
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import step

import minipinn as mp
from minipinn.deep import MLP
from minipinn.kernels import Operators
from minipinn.training import backend, objective
from minipinn.training.points import Sampling
from minipinn.training.techniques import Techniques

WAVE = mp.Problem(
    "u_tt = u_xx", {"t": (0, 1), "x": (0, 1)}, ["u(t=0) = sin(pi*x)", "u = 0 on boundary"]
)


def seconds_a_step(run, steps):
    """The difference of a long and a short run, so that setting up and compiling cancel."""

    def timed(count):
        began = time.perf_counter()
        run(count)
        return time.perf_counter() - began

    run(1)
    return (timed(steps + 1) - timed(1)) / steps


def deepxde():
    import deepxde as dde

    dde.config.set_default_float("float64")

    def equation(x, u):
        u_xx, u_tt = (dde.grad.hessian(u, x, i=i, j=i) for i in (0, 1))
        return u_tt[0] - u_xx[0] if dde.backend.backend_name == "jax" else u_tt - u_xx

    region = dde.geometry.GeometryXTime(dde.geometry.Interval(0, 1), dde.geometry.TimeDomain(0, 1))
    conditions = [
        dde.icbc.DirichletBC(region, lambda x: 0, lambda _, on: on),
        dde.icbc.IC(region, lambda x: np.sin(np.pi * x[:, :1]), lambda _, on: on),
    ]
    side = 50
    for widths, steps in (([24] * 3, 1000), ([100] * 5, 20)):
        data = dde.data.TimePDE(region, equation, conditions, side**2, 2 * side, side)
        model = dde.Model(data, dde.nn.FNN([2, *widths, 1], "tanh", "Glorot normal"))
        model.compile("adam", lr=1e-3, verbose=0)
        runs = (
            lambda n, w=widths: mp.train(
                WAVE, MLP(w), mp.Adam(1e-3), n, points=side**2, progress=False
            ),
            lambda n, m=model: m.train(iterations=n, display_every=10**9, verbose=0),
        )
        rounds = [[seconds_a_step(run, steps) for run in runs] for _ in range(3)]
        ours, theirs = 1e3 * np.median(rounds, axis=0)
        print(f"{widths}, {side**2} points: {ours:.1f} ms against {theirs:.1f} ms, ", end="")
        print(f"{theirs / ours:.1f}x: DeepXDE {dde.__version__}, {dde.backend.backend_name}")


def modes():
    """The gradient of mean (∂ᵗu + ∂ˣu)², for derivatives of the given orders."""
    model, x = MLP([24] * 3)._start(WAVE, (50, 50), 0), np.random.default_rng(0).random((2500, 2))

    def taylor(arrays, x, orders):
        operator = Operators(np.diag(orders), np.ones((1, 2)))
        return jnp.mean(model.values(jnp, arrays, x, [(0, operator)])[0] ** 2)

    def nested(arrays, x, orders):
        def derivative(x, axis, order):
            if not order:
                return model.values(jnp, arrays, x, [(0, Operators.derivatives((0, 0)))])[0]
            along = jnp.zeros_like(x).at[:, axis].set(1)
            return jax.jvp(lambda x: derivative(x, axis, order - 1), (x,), (along,))[1]

        return jnp.mean(sum(derivative(x, *pair) for pair in enumerate(orders)) ** 2)

    for orders in ((2, 2), (1, 3), (1, 4)):
        compiled = (jax.jit(jax.grad(f), static_argnums=2) for f in (taylor, nested))
        ours, theirs = (
            step.median_time(lambda f=f, o=orders: jax.block_until_ready(f(model.arrays, x, o)))
            for f in compiled
        )
        print(f"orders {orders}: {1e3 * ours:.1f} ms against {1e3 * theirs:.1f} ms nested")


def widths():
    import jax_peers

    for width in (2000, 20_000, 200_000):
        network, times = mp.FourierNet(width, mp.Gaussian(3)), {}
        for name in ("jax", "c"):
            loss, theta = objective.build(
                step.PROBLEM, network, Sampling((100, 100)), name, Techniques({})
            )
            times[name] = step.step_time(loss, theta)
        if width <= (20_000 if jax.default_backend() == "gpu" else 2000):  # beyond that, no memory
            net, peer = loss.unpack(theta)[0], jax_peers.nested(loss)
            arguments = jax.device_put((net.a[0], net.b[0], net.w))
            times["nested"] = step.median_time(
                lambda f=peer, a=arguments: jax.block_until_ready(f(a))
            )
        print(f"width {width}:", *(f"{name} {1e3 * t:.1f} ms" for name, t in times.items()))


def memory():
    network = mp.FourierNet(100_000, mp.Gaussian(3))
    for points in ((100, 100), 10_000):
        mp.train(step.PROBLEM, network, mp.Adam(1e-6), 1, points=points, backend="jax")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"points {points}: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB so far")


if __name__ == "__main__":
    print("device:", jax.default_backend())
    with backend.precision("jax", "float64"):
        {f.__name__: f for f in (deepxde, modes, widths, memory)}[sys.argv[1]]()
