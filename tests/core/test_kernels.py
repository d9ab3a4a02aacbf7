"""Every build of the C core, and the twin, against an independent direct formula."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from platform import machine

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minipinn import kernels
from minipinn.kernels import Operators, Points, grid, twin
from minipinn.kernels.native import Native, usable_builds

BUILDS = {build: Native(build, threads=2) for build in usable_builds()}
CPU_INFO = Path("/proc/cpuinfo")  # Linux has it, and Wine sees it too
every_backend = pytest.mark.parametrize("backend", [twin, *BUILDS.values()], ids=["twin", *BUILDS])
every_build = pytest.mark.parametrize("core", BUILDS.values(), ids=list(BUILDS))

# (m, q, points): a pair (n, d) is scattered, and a list is the shape of a grid. The sizes straddle
# the vector widths (2, 4, 8), a tile (5), a block (64), a line (120) and a batch of operators (8).
SIZES = [
    (1, 1, (1, 1)),
    (3, 2, (7, 2)),
    (9, 8, (65, 3)),
    (64, 9, (64, 4)),
    (131, 17, (129, 2)),
    (0, 2, (5, 2)),
    (5, 2, (0, 2)),
    (0, 1, [7, 6]),
    (7, 1, [5]),
    (8, 2, [1001]),
    (65, 3, [1, 121]),
    (63, 9, [13, 11]),
    (130, 2, [3, 17, 4]),
    (17, 3, [2, 3, 4, 9]),
]
every_size = pytest.mark.parametrize("size", SIZES, ids=str)


def case(m, q, shape):
    """Random a, b, w, operators, points and G."""
    rng = np.random.default_rng(0)
    if isinstance(shape, list):
        points = grid([np.linspace(-0.7, 0.9, count) for count in shape])
        assert points.lines is not None
    else:
        points = Points(rng.uniform(-1, 1, shape))
    d = points.x.shape[1]
    operators = Operators(rng.integers(0, 3, (4, d)).astype(np.intc), rng.normal(size=(q, 4)))
    a, b = rng.normal(size=(2, m))
    return a, b, rng.normal(size=(m, d)), operators, points, rng.normal(size=(q, len(points)))


def direct(w, operators, x):
    """D_o of each cosine and each sine, both (q, n, m). A derivative adds a quarter turn."""
    phase = 2 * np.pi * x @ w.T
    sizes = np.prod((2 * np.pi * w) ** operators.orders[:, None, :], axis=-1)[:, None, :]
    turned = phase + np.pi / 2 * operators.orders.sum(axis=1)[:, None, None]
    return [np.tensordot(operators.weights, sizes * f(turned), 1) for f in (np.cos, np.sin)]


def direct_growing(w, operators, x):
    """The same for complex w: the real and imaginary parts of the scaled exponential."""
    cosines, sines = direct(w, operators, x)
    waves = (cosines + 1j * sines) / np.exp(2 * np.pi * np.abs(w.imag).sum(axis=1))
    return waves.real, waves.imag


def assert_close(actual, expected, tolerance=1e-12):
    assert actual.shape == expected.shape
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=False)


@every_backend
@every_size
def test_forward(backend, size):
    a, b, w, operators, points, _ = case(*size)
    cosines, sines = direct(w, operators, points.x)
    assert_close(backend.forward(a, b, w, operators, points), cosines @ a + sines @ b)


@every_backend
@every_size
@pytest.mark.parametrize("frozen", [False, True])
def test_backward(backend, size, frozen):
    a, b, w, operators, points, G = case(*size)

    def by_a_and_b(w):
        return [np.tensordot(G, part, 2) for part in direct(w, operators, points.x)]

    # The complex step: f'(w) = Im f(w + ih) / h, to rounding.
    steps = [by_a_and_b(w + 1e-30j * axis) for axis in np.eye(w.shape[1])]
    by_w = np.array([(a * by_a + b * by_b).imag / 1e-30 for by_a, by_b in steps]).T
    expected = (*by_a_and_b(w), 0 * w if frozen else by_w)
    actual = backend.backward(a, b, w, operators, points, G, frozen)
    for got, wanted in zip(actual, expected, strict=True):
        assert_close(got, wanted)


@every_backend
@pytest.mark.parametrize("shape", [(23, 2), [6, 11]], ids=str)
def test_backward_is_the_finite_difference_of_forward(backend, shape):
    *theta, operators, points, G = case(11, 3, shape)
    gradient = backend.backward(*theta, operators, points, G, False)
    for which, part in enumerate(gradient):
        step = 1e-6 * np.random.default_rng(1).normal(size=part.shape)
        moved = [[*theta[:which], theta[which] + h, *theta[which + 1 :]] for h in (step, -step)]
        up, down = (np.sum(G * backend.forward(*x, operators, points)) for x in moved)
        assert np.sum(part * step) == pytest.approx((up - down) / 2, rel=1e-6)


@every_backend
@every_size
@pytest.mark.parametrize("growth", [0, 0.3j])
def test_features_add_to_their_columns_and_no_others(backend, size, growth):
    _, _, w, operators, points, G = case(*size)
    w = w + growth * w[::-1]
    parts = direct_growing(w, operators, points.x)
    expected = np.concatenate([np.einsum("oi,oik->ki", G, part) for part in parts])
    start = np.abs(expected).max(initial=0)
    J = np.full((2 * len(w), len(points) + 5), start)
    backend.features(w, operators, points, G, J[:, 2:-3])
    assert_close(J - start, np.pad(expected, [(0, 0), (2, 3)]))


@every_backend
@every_size
def test_forward_with_complex_frequencies(backend, size):
    a, b, w, operators, points, _ = case(*size)
    w = w + 0.3j * w[::-1]
    real, imaginary = direct_growing(w, operators, points.x)
    assert_close(backend.forward(a, b, w, operators, points), real @ a + imaginary @ b)


@every_backend
def test_a_steep_feature_does_not_overflow(backend):
    x = np.array([[-1], [0], [0.999], [1]])
    w = np.array([[-1000j / (2 * np.pi)]])
    F = backend.forward(np.ones(1), np.zeros(1), w, Operators.derivatives((0,)), Points(x))
    assert_close(F[0], np.array([0, 0, np.exp(-1), 1]))


@every_backend
def test_grids_that_are_cut_moved_or_uneven(backend):
    a, b, w, operators, whole, _ = case(9, 2, [7, 12])
    face = grid([np.zeros(1), np.linspace(0, 1, 12)])
    uneven = grid([np.linspace(0, 1, 3), np.linspace(0, 1, 12) ** 2])
    for points in (whole.select(whole.x.sum(axis=1) < 0.3), face.moved({0: 0.4}), uneven):
        cosines, sines = direct(w, operators, points.x)
        assert_close(backend.forward(a, b, w, operators, points), cosines @ a + sines @ b)
        G = np.cos(points.x.T)
        by_a = backend.backward(a, b, w, operators, points, G, False)[0]
        assert_close(by_a, np.tensordot(G, cosines, 2))


@every_backend
@pytest.mark.parametrize("n", [0, 1, 7, 67])
def test_gd_and_adam(backend, n):
    start, first, second = np.random.default_rng(0).normal(size=(3, n))
    assert_close(backend.gd(start, first, 0.1), start - 0.1 * first)

    theta, *means = backend.adam(start, first, np.zeros(n), np.zeros(n), 0.1, 0.5, 0.75, 1e-3, 1)
    theta, *means = backend.adam(theta, second, *means, 0.1, 0.5, 0.75, 1e-3, 2)
    one = first / (np.abs(first) + 1e-3)
    two = (first + 2 * second) / 3 / (np.sqrt((3 * first**2 + 4 * second**2) / 7) + 1e-3)
    assert_close(theta, start - 0.1 * (one + two))


LAYOUTS = {
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "big-endian": lambda x: x.astype(">f8"),
    "int": lambda x: (3 * x).astype(int),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), offset=1).reshape(x.shape),
}


@every_build
@settings(max_examples=150)
@given(
    m=st.integers(0, 140),
    q=st.integers(1, 10),
    shape=st.tuples(st.integers(0, 140), st.integers(1, 4))
    | st.tuples(st.lists(st.integers(1, 4), max_size=2), st.integers(5, 130)).map(
        lambda sides: [*sides[0], sides[1]]
    ),
    layouts=st.lists(st.sampled_from(list(LAYOUTS)), min_size=4, max_size=4),
    frozen=st.booleans(),
)
def test_c_agrees_with_the_twin_on_any_shape_stride_and_type(core, m, q, shape, layouts, frozen):
    a, b, w, operators, points, G = case(m, q, shape)
    odd = [LAYOUTS[name](x) for name, x in zip(layouts, (a, b, w, G), strict=True)]

    def results(backend, a, b, w, G):
        J, arguments = np.zeros((2 * m, len(points))), (a, b, w, operators, points)
        backend.features(w, operators, points, G, J)
        return J, backend.forward(*arguments), *backend.backward(*arguments, G, frozen)

    plain = results(twin, *(np.array(array, dtype=float) for array in odd))
    for got, wanted in zip(results(core, *odd), plain, strict=True):
        assert_close(got, wanted, 1e-8)


@every_build
@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=list(LAYOUTS))
def test_any_layout_and_type_of_input(core, convert):
    a, b, w, operators, points, G = case(9, 2, (11, 2))

    def results(a, b, w, x, G):
        J, arguments = np.zeros((18, 11)), (a, b, w, operators, Points(x))
        core.features(w, operators, Points(x), G, J)
        return J, core.forward(*arguments), *core.backward(*arguments, G, False)

    odd = [convert(array) for array in (a, b, w, points.x, G)]
    plain = [np.array(array, dtype=float, order="C") for array in odd]
    np.testing.assert_equal(results(*odd), results(*plain))


@every_build
@pytest.mark.parametrize("shape", [(1501, 2), [61, 130]], ids=str)
def test_the_same_bits_on_any_number_of_threads(core, shape):
    a, b, w, operators, points, G = case(517, 2, shape)  # large enough for threads to start

    def results(threads):
        threaded, J = Native(core.build, threads), np.zeros((2 * len(w), 1501))
        threaded.features(w, operators, Points(points.x[:1501]), G[:, :1501], J)
        arguments = (a, b, w, operators, points)
        return J, threaded.forward(*arguments), *threaded.backward(*arguments, G, False)

    expected = results(1)
    for threads in (2, 3, 1000):
        assert all(map(np.array_equal, results(threads), expected))


FORK = """
import os, signal, numpy as np
from minipinn.kernels import Operators, Points, choose
core = choose("c")
core.threads = 4
w = np.random.default_rng(0).normal(size=(1000, 1))
run = lambda: core.forward(w[:, 0], w[:, 0], w, Operators.derivatives((1,)), Points(w))
before = run()
if os.fork() == 0:
    signal.alarm(60)  # a deadlocked child must not outlive the test
    os._exit(0 if (run() == before).all() else 1)
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not BUILDS, reason="needs the C core")
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_child_forked_after_threads_can_use_threads():
    subprocess.run([sys.executable, "-c", FORK], check=True)


@every_build
def test_bad_shapes_are_refused_before_c_sees_them(core):
    a, b, w, operators, points, G = case(9, 2, [6, 7])
    lines, J = points.lines, np.zeros((18, 42))
    good = {"a": a, "b": b, "w": w, "operators": operators, "points": points}
    for change in [
        {"a": a[:-1]},
        {"b": np.r_[b, b]},
        {"w": w[:, :1]},
        {"w": w.ravel()},
        {"operators": Operators(operators.orders[:, :1], operators.weights)},
        {"operators": Operators(operators.orders, operators.weights[:, :1])},
        {"points": Points(points.x[:, :1])},
        *({"points": replace(points, lines=replace(lines, half=h))} for h in (-5, 0, 7, 65)),
        {"points": replace(points, lines=replace(lines, step=np.zeros(1)))},
        {"points": replace(points, lines=replace(lines, index=lines.index + 10**6))},
        dict(zip(good, case(9, 2, (42, 5)), strict=False)),
    ]:
        with pytest.raises((ValueError, IndexError)):
            core.forward(**good | change)
        with pytest.raises((ValueError, IndexError)):
            core.backward(**good | change, G=G, frozen=False)

    read_only = np.broadcast_to(0.0, J.shape)
    for bad in (J[:-1], J[::-1], np.asfortranarray(J), J.astype(np.float32), read_only):
        with pytest.raises(ValueError, match="J "):
            core.features(w, operators, points, G, bad)
    for call in [
        lambda: core.backward(**good, G=G[:1], frozen=False),
        lambda: core.backward(**good, G=G[:, :-1], frozen=False),
        lambda: core.backward(**good | {"w": w + 1j}, G=G, frozen=False),
        lambda: core.gd(a, b[:-1], 0.1),
        lambda: core.adam(a, b, np.zeros(8), np.zeros(9), 0.1, 0.9, 0.9, 1e-8, 1),
    ]:
        with pytest.raises(ValueError):
            call()


@every_build
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("shape", [(9, 2), [6, 7]], ids=str)
def test_a_frequency_that_is_not_finite_shows_in_the_result(core, bad, shape):
    a, b, w, _, points, _ = case(9, 1, shape)
    w[3, 0] = bad
    assert np.isnan(core.forward(a, b, w, Operators.derivatives((0, 0)), points)).all()


@pytest.mark.skipif(not BUILDS or not CPU_INFO.exists(), reason="needs the C core, on Linux")
def test_the_builds_in_use_are_those_that_linux_says_the_cpu_runs():
    flags = set(CPU_INFO.read_text().split()) if machine() in ("x86_64", "AMD64") else set()
    needs = {"baseline": set(), "avx2": {"avx2", "fma"}, "avx512": {"avx512f", "fma"}}
    assert list(BUILDS) == [build for build, needed in needs.items() if needed <= flags]


def test_without_c_the_twin_runs_and_says_so_once(monkeypatch):
    monkeypatch.setattr(kernels, "usable_builds", tuple)
    kernels._say_once_that_c_is_missing.cache_clear()
    with pytest.warns(UserWarning, match="C compiler") as said:
        assert kernels.choose() is kernels.choose() is twin
    assert len(said) == 1
    with pytest.raises(RuntimeError, match="C compiler"):
        kernels.choose("c")


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5", "99999"])
def test_a_bad_thread_count_names_its_variable(monkeypatch, setting):
    monkeypatch.setenv("MINIPINN_THREADS", setting)
    with pytest.raises(ValueError, match="MINIPINN_THREADS"):
        kernels.thread_count()
