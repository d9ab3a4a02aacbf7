"""The C core behind the signatures of twin.py.

C trusts its pointers, so every array's type, layout and shape is settled here.
"""

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn.kernels.points import Array, Points
from minipinn.kernels.twin import Frequencies, Gradient, Operators

BUILDS = ("baseline", "avx2", "avx512")  # in the order of mp_cpu_level()


@functools.cache
def _load(build: str) -> Any:
    return importlib.import_module(f"minipinn.kernels._core_{build}")


@functools.cache
def usable_builds() -> tuple[str, ...]:
    """The builds that were compiled and that this CPU can run, the widest last."""
    usable = []
    try:
        for build in BUILDS[: _load("baseline").lib.mp_cpu_level() + 1]:
            _load(build)
            usable.append(build)
    except ImportError:
        pass
    return tuple(usable)


class Native:
    """One build of the C core, and the number of threads that it may use."""

    def __init__(self, build: str, threads: int) -> None:
        core = _load(build)
        self.build, self.threads, self.ffi, self.lib = build, threads, core.ffi, core.lib

    def forward(
        self, a: Array, b: Array, w: Frequencies, operators: Operators, points: Points
    ) -> Array:
        points = Points(points.x) if np.iscomplexobj(w) else points
        net, (where, size) = self._network(a, b, w), self._points(points, w.shape[1])
        F = np.zeros((len(operators), size))
        for rows, ops in self._operators(operators, w.shape[1]):
            self._check(self.lib.mp_forward(net, ops, where, self._output(F[rows]), self.threads))
        return F.take(points.lines.index, axis=1) if points.lines else F

    def backward(
        self,
        a: Array,
        b: Array,
        w: Array,
        operators: Operators,
        points: Points,
        G: Array,
        frozen: bool,
    ) -> Gradient:
        net, (where, size) = self._network(a, b, w), self._points(points, w.shape[1])
        table = np.zeros((len(operators), size))
        for row, values in zip(table, G, strict=True):
            row[points.lines.index if points.lines else slice(None)] = values
        by_a, by_b, by_w = np.zeros(len(w)), np.zeros(len(w)), np.zeros(w.shape)
        gradient = (
            self._output(by_a),
            self._output(by_b),
            self.ffi.NULL if frozen else self._output(by_w),
        )
        for rows, ops in self._operators(operators, w.shape[1]):
            weights = self._output(table[rows])
            self._check(self.lib.mp_backward(net, ops, where, weights, gradient, self.threads))
        return by_a, by_b, by_w

    def features(
        self, w: Frequencies, operators: Operators, points: Points, G: Array, J: Array
    ) -> None:
        (m, d), n = w.shape, len(points)
        if (J.shape, G.shape) != ((2 * m, n), (len(operators), n)):
            raise ValueError(f"J and G must be ({2 * m}, {n}) and ({len(operators)}, {n}).")
        if not J.size:
            return
        if (
            J.dtype != np.float64
            or not J.flags.behaved
            or J.strides[0] < 0
            or (n > 1 and J.strides[1] != 8)
        ):
            raise ValueError("J must be writable float64, with each of its rows contiguous.")
        net = self._network(np.ones(m), np.zeros(m), w)
        where, _ = self._points(Points(points.x), d)
        out = self.ffi.cast("double *", J.ctypes.data), J.strides[0] // 8
        for rows, ops in self._operators(operators, d):
            weights = self._input(G[rows], G[rows].shape)
            self._check(self.lib.mp_features(net, ops, where, weights, *out, self.threads))

    def gd(self, theta: Array, gradient: Array, lr: float) -> Array:
        theta = np.array(theta, dtype=float)  # C updates this copy in place
        self.lib.mp_gd(theta.size, self._output(theta), self._input(gradient, theta.shape), lr)
        return theta

    def adam(
        self,
        theta: Array,
        gradient: Array,
        mean: Array,
        square: Array,
        lr: float,
        beta1: float,
        beta2: float,
        eps: float,
        count: int,
    ) -> tuple[Array, Array, Array]:
        theta, mean, square = (np.array(old, dtype=float) for old in (theta, mean, square))
        if not theta.shape == mean.shape == square.shape:
            raise ValueError("Adam's running means must have the shape of the parameters.")
        arrays = self._output(theta), self._input(gradient, theta.shape)
        means = self._output(mean), self._output(square)
        self.lib.mp_adam(theta.size, *arrays, *means, lr, beta1, beta2, eps, count)
        return theta, mean, square

    # cffi turns tuples into the structs of csrc/minipinn.h. They also keep the arrays alive.

    def _network(self, a: Array, b: Array, w: Frequencies) -> tuple[Any, ...]:
        m, d = w.shape
        g = self._input(-2 * np.pi * w.imag, (m, d)) if np.iscomplexobj(w) else self.ffi.NULL
        return m, d, self._input(a, (m,)), self._input(b, (m,)), self._input(w.real, (m, d)), g

    def _operators(self, operators: Operators, d: int) -> Iterator[tuple[slice, tuple[Any, ...]]]:
        """The operators in batches that C accepts, each with its rows."""
        terms = len(operators.orders)
        orders = self._input(operators.orders, (terms, d), np.intc, "int[]")
        for start in range(0, len(operators), self.lib.MP_MAX_Q):
            rows = slice(start, start + self.lib.MP_MAX_Q)
            weights = operators.weights[rows]
            yield rows, (len(weights), terms, orders, self._input(weights, (len(weights), terms)))

    def _points(self, points: Points, d: int) -> tuple[tuple[Any, ...], int]:
        """The struct, and the number of values that C computes for each operator."""
        lines = points.lines
        if lines is None:
            n = len(points)
            return (n, 0, self._input(points.x, (n, d)), self.ffi.NULL), n
        if lines.half < 1:
            raise ValueError("A line needs points on both sides of its centre.")
        n = len(lines.centres)
        x, step = self._input(lines.centres, (n, d)), self._input(lines.step, (d,))
        return (n, lines.half, x, step), 2 * lines.half * n

    def _input(
        self,
        values: ArrayLike,
        shape: tuple[int, ...],
        dtype: type = float,
        ctype: str = "double[]",
    ) -> Any:
        array: np.ndarray = np.ascontiguousarray(values, dtype=dtype)
        if array.shape != shape:
            raise ValueError(f"Expected an array of shape {shape}, but got {array.shape}.")
        return self.ffi.from_buffer(ctype, array if array.flags.aligned else array.copy())

    def _output(self, array: Array) -> Any:
        if array.dtype != np.float64 or not array.flags.carray:
            raise ValueError("An array that C updates must be contiguous, writable float64.")
        return self.ffi.from_buffer("double[]", array)

    def _check(self, status: int) -> None:
        if status == self.lib.MP_NO_MEMORY:
            raise MemoryError("The C core ran out of memory. Use fewer points.")
        if status != self.lib.MP_OK:
            raise ValueError("The C core got a size outside the limits in csrc/minipinn.h.")
