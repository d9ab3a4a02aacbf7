"""A polygon as a test of the coordinates: the half-planes of its edges, joined by `and` and `or`.

Take a chain of edges, and let its first and last run on to infinity. Cut it at a vertex of its
convex hull. The two halves then meet nowhere else, so the inside of the whole is the inside of both
if that vertex is convex, and otherwise of either. Each edge is used once, for any simple polygon.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import sympy

from minipinn.checks import ProblemError
from minipinn.kernels import Array

STRAIGHT = 1e-13  # a smaller turn, in radians, is rounding


def polygon(vertices: Sequence[complex], x: sympy.Symbol, y: sympy.Symbol) -> sympy.Basic:
    """The test that (x, y) is inside. Each vertex is x + iy, in either order round the edge."""
    z = _corners(np.array(vertices))

    def inside(chain: Array) -> sympy.Basic:
        """To the left of these vertices."""
        steps = np.diff(chain) / np.abs(np.diff(chain))
        if len(steps) == 1:
            n = -1j * steps[0]  # the outward normal
            a, b = (float(part) if abs(part) > STRAIGHT else 0 for part in (n.real, n.imag))
            return a * x + b * y - float(a * chain[0].real + b * chain[0].imag) <= 0
        k = 1 + _furthest(chain[1:-1], steps[0] - steps[-1] or 1j * steps[0])
        both = sympy.And if _cross(steps[k - 1], steps[k]) > 0 else sympy.Or
        return both(inside(chain[: k + 1]), inside(chain[k:]))

    z = np.roll(z, -_furthest(z, -1))
    k = _furthest(z, 1)
    return sympy.And(inside(z[: k + 1]), inside(np.r_[z[k:], z[0]]))


def _furthest(z: Array, direction: complex) -> int:
    return int(np.argmax((z / direction).real))


def _cross(a: Array, b: Array) -> Array:
    return np.asarray((np.conj(a) * b).imag)


def _corners(z: Array) -> Array:
    """The vertices anticlockwise, without repeats and without those on a straight edge."""
    z = z[np.abs(z - np.roll(z, 1)) > STRAIGHT * np.abs(z).max()]
    z = z[np.abs(np.angle((np.roll(z, -1) - z) / (z - np.roll(z, 1)))) > STRAIGHT]
    if len(z) < 3:
        raise ProblemError("A polygon needs three vertices that are not on one line. Add some.")
    edges = np.c_[z, np.roll(z, -1)]
    for i, j in itertools.combinations(range(len(z)), 2):
        if 1 < j - i < len(z) - 1 and _meet(edges[i], edges[j]):
            first, second = (
                " to ".join(f"({p.real:g}, {p.imag:g})" for p in edges[k]) for k in (i, j)
            )
            raise ProblemError(
                f"The polygon crosses itself: the edge from {first} meets that from {second}. "
                "List the vertices in order round the edge, or join two polygons with 'or'."
            )
    return z if _cross(*edges.T).sum() > 0 else z[::-1]


def _meet(a: Array, b: Array) -> bool:
    """Two segments meet if their boxes overlap, and the line of each parts the other's ends."""
    overlap = all(
        max(part(a).min(), part(b).min()) <= min(part(a).max(), part(b).max())
        for part in (np.real, np.imag)
    )
    return overlap and all(_cross(p[1] - p[0], q - p[0]).prod() <= 0 for p, q in ((a, b), (b, a)))
