"""The JAX backend. It prints the device, so the same commands time a GPU.

python tests/benchmarks/deep.py deepxde   an Adam step beside DeepXDE's; set DDE_BACKEND first
python tests/benchmarks/deep.py modes     our Taylor mode beside JAX's nested forward mode
python tests/benchmarks/deep.py memory    the peak memory of width 100,000
python tests/benchmarks/deep.py newton    Gauss-Newton on three problems; or name one, and seeds
python tests/benchmarks/deep.py race      time to 1e-3 on Burgers, beside DeepXDE's own example
python tests/benchmarks/deep.py chaos     Kuramoto-Sivashinsky, in ten windows of Gauss-Newton
python tests/benchmarks/deep.py parts     the parts of a Gauss-Newton step, and of a continued run
"""

import contextlib
import resource
import sys
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import step

import minipinn as mp
from minipinn.deep import MLP
from minipinn.deep.jax_backend.program import compile_once
from minipinn.kernels import Operators
from minipinn.optim.geodesic import NormalEquations
from minipinn.training import backend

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


def memory():
    network = mp.FourierNet(100_000, mp.Gaussian(3))
    for points in ((100, 100), 10_000):
        mp.train(step.PROBLEM, network, mp.Adam(1e-6), 1, points=points, backend="jax")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"points {points}: {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB so far")


NEWTON = {"burgers-shock": (20, 300), "allen-cahn": (20, 400), "kdv": (28, 400)}  # width, steps
GOAL = 1e-3  # of the race
PATIENCE = 240  # the CPU seconds that DeepXDE may take


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def with_reference(name):
    """A problem whose reference solution is already computed, since that is no part of training."""
    problem = mp.catalog.get(name)
    problem.exact(np.zeros(1), np.zeros(1))
    return problem


def newton_run(problem, width, steps, seed):
    """The error; and wall and CPU seconds in all, and until the error was first below GOAL."""
    compile_once.cache_clear()
    jax.clear_caches()
    times, began = [clocks()], clocks()
    u = mp.train(
        problem, MLP([width] * 3), mp.GaussNewton(), steps, points=2500, resample=5, seed=seed,
        callback=lambda *_: times.append(clocks()), progress=False,
    )  # fmt: skip
    total, good = clocks() - began, u.history.error_step[u.history.error < GOAL]
    return u.error(), *total, *(times[good[0]] - began if len(good) else (np.inf, np.inf))


def newton(only=None, *seeds):
    line = "error {:.1e} in {:.0f} s ({:.0f} CPU s); 1e-3 after {:.0f} s ({:.0f} CPU s)".format
    for name in [only] if only else NEWTON:
        problem, rows = with_reference(name), []
        for seed in map(int, seeds or range(3)):
            rows.append(newton_run(problem, *NEWTON[name], seed))
            print(f"{name}, seed {seed}:", line(*rows[-1]), flush=True)
        print(f"{name}, median:", line(*np.median(rows, axis=0)))


def race(patience=PATIENCE):
    """DeepXDE's example Burgers.py: 15,000 steps of Adam and then L-BFGS, in float32."""
    import deepxde as dde

    problem = with_reference("burgers-shock")
    *_, wall, cpu = newton_run(problem, 20, 120, 0)
    print(f"minipinn: below {GOAL} after {wall:.0f} s ({cpu:.0f} CPU s)", flush=True)

    def equation(x, u):
        u_x, u_t = (dde.grad.jacobian(u, x, i=0, j=j) for j in (0, 1))
        return u_t + u * u_x - 0.01 / np.pi * dde.grad.hessian(u, x, i=0, j=0)

    dde.config.set_random_seed(0)
    region = dde.geometry.GeometryXTime(
        dde.geometry.Interval(-1, 1), dde.geometry.TimeDomain(0, 0.99)
    )
    conditions = [
        dde.icbc.DirichletBC(region, lambda x: 0, lambda _, on: on),
        dde.icbc.IC(region, lambda x: -np.sin(np.pi * x[:, :1]), lambda _, on: on),
    ]
    data = dde.data.TimePDE(region, equation, conditions, 2540, 80, 160)
    model = dde.Model(data, dde.nn.FNN([2, 20, 20, 20, 1], "tanh", "Glorot normal"))
    x, t = (a.ravel() for a in np.meshgrid(np.linspace(-1, 1, 256), np.linspace(0, 0.99, 100)))
    exact, began = problem.exact(t, x), clocks()

    class Watch(dde.callbacks.Callback):
        """It looks every 1,000 steps, and when an optimiser ends."""

        seen = 0

        def on_epoch_end(self):
            if model.train_state.step >= self.seen + 1000:
                self.on_train_end()

        def on_train_end(self):
            steps = model.train_state.step
            self.seen, (wall, cpu) = steps, clocks() - began
            error = dde.metrics.l2_relative_error(exact, model.predict(np.c_[x, t])[:, 0])
            print(f"DeepXDE, step {steps}: {error:.1e} after {wall:.0f} s ({cpu:.0f} CPU s)")
            if error < GOAL or cpu > float(patience):
                raise TimeoutError

    watch = Watch()
    with contextlib.suppress(TimeoutError):
        model.compile("adam", lr=1e-3, verbose=0)
        model.train(iterations=15_000, callbacks=[watch], verbose=0)
        model.compile("L-BFGS", verbose=0)
        model.train(callbacks=[watch], verbose=0)


def chaos(seed=0):
    problem = with_reference("kuramoto-sivashinsky")
    began = clocks()
    u = mp.train(
        problem, MLP([16] * 3, "siren", omega=3, harmonics=[1, 2]), mp.GaussNewton(), 400,
        points=1200, resample=5, weighting={"initial": 1e4}, windows=10, seed=int(seed),
        progress=False,
    )  # fmt: skip
    print("error {:.2g} in {:.0f} s ({:.0f} CPU s)".format(u.error(), *clocks() - began), u.message)
    t, x = np.meshgrid(np.linspace(0.01, 1, 100), np.linspace(0, 2 * np.pi, 256), indexing="ij")
    exact = problem.exact(t, x)
    squares = np.cumsum([(u(t, x) - exact) ** 2, exact**2], axis=1).sum(axis=2)
    for end, error in zip(t[9::10, 0], np.sqrt(squares[0] / squares[1])[9::10], strict=True):
        print(f"over t ≤ {end:.1f}: {error:.1e}")


def parts():
    def cpu_seconds(function, repeats=10):
        function()
        began = time.process_time()
        for _ in range(repeats):
            function()
        return (time.process_time() - began) / repeats

    problem, network = mp.catalog.get("burgers-shock").replace(exact=None), MLP([20] * 3)
    whole = mp.Objective(problem, network, points=2500, backend="jax", weighting={})
    loss, theta = whole._loss, whole.theta
    J = loss.linearise(theta)[1]
    jacobian, gram = map(cpu_seconds, (lambda: loss.linearise(theta), lambda: NormalEquations(J)))
    print(f"J {J.shape}: {1e3 * jacobian:.0f} ms; JᵀJ: {1e3 * gram:.0f} ms")

    def run(calls, steps):
        u = network
        for _ in range(calls):
            u = mp.train(problem, u, mp.Adam(1e-3), steps, points=2500, progress=False)

    with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
        ten, one = (cpu_seconds(lambda a=a: run(*a), 1) for a in ((10, 10), (1, 100)))
    print(f"once compiled, ten calls of 10 steps: {ten:.1f} s; one of 100: {one:.1f} s")


if __name__ == "__main__":
    print("device:", jax.default_backend())
    with backend.precision("jax", "float64"):
        commands = (deepxde, modes, memory, newton, race, chaos, parts)
        {f.__name__: f for f in commands}[sys.argv[1]](*sys.argv[2:])
