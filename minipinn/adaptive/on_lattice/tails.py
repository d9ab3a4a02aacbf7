"""How many modes a field needs.

tails[j] is the share of a field's norm that lies above degree j along an axis, so it is the error
that dropping those modes would make.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from minipinn.kernels import Array
from minipinn.lattice.axes import Lattice, Modes
from minipinn.lattice.window import norms

KEPT = 7 / 8  # the modes above this share of a lattice's size must be negligible
JUDGED = 16  # the least size at which tails show how they fall
ROUNDING = 10  # two grids can differ by this many times the finest aim through rounding alone
SLOW = 6  # tails that fall more slowly than the degree to this power are those of a rough field


def of_fields(u: Modes, doubt: Modes, lattice: Lattice, sizes: Array) -> list[Array]:
    """For each axis (size + 1,), the worst of the fields u (fields, nodes, *modes) of `sizes`.

    `doubt` is how much two grids disagree on u. That shows modes beyond both, on any axis.
    """
    energy = np.mean(np.abs(u / sizes.reshape(-1, *[1] * (u.ndim - 1))) ** 2, axis=1)
    found = []
    for l, axis in lattice.numbered:
        by_mode = np.moveaxis(energy, l, 1).reshape(len(u), len(axis.degrees), -1).sum(axis=2)
        by_degree = np.array([np.bincount(abs(axis.degrees), row) for row in by_mode])
        above = np.cumsum(by_degree[:, :0:-1], axis=1)[:, ::-1]
        found.append(np.sqrt(np.append(above.max(axis=0), 0)))
    unseen = np.max(norms(doubt) / sizes)
    is_explained = unseen < max(each[2 * len(each) // 3] for each in found)
    return found if is_explained else [each.clip(min=unseen / ROUNDING) for each in found]


def kept(sizes: np.ndarray) -> np.ndarray:
    """At least two degrees go, since a symmetry may leave every other one empty."""
    return np.minimum((KEPT * sizes).astype(int), sizes - 2)


def at(tails: Sequence[Array], sizes: Iterable[int]) -> Array:
    return np.array([each[size] for each, size in zip(tails, sizes, strict=True)])


def needed(tails: Sequence[Array], error: float) -> np.ndarray:
    """The least sizes (d,) whose kept part makes no more than this error."""
    return np.array([max(math.ceil(j / KEPT), j + 2) for j in (np.sum(t > error) for t in tails)])


def fall_slowly(tails: Sequence[Array], sizes: np.ndarray, least: float) -> np.ndarray:
    """Along which axes (d,) they do around these sizes, and are above `least`."""
    low, high = kept(kept(sizes)), kept(sizes)
    is_slow = at(tails, high) > np.maximum(at(tails, low) * (low / high) ** SLOW, least)
    return np.asarray(is_slow & (sizes > JUDGED))
