"""Least squares for a block-sparse matrix, by substructuring. Its cost grows about linearly.

The columns fall into blocks x_k, one for each patch. Most rows touch one block, and a join touches
two. A join's square is the minimum over one more unknown, λ, the value on which both sides agree:

    (a + b)² = min over λ of 2(a − λ)² + 2(b + λ)²

1. Given λ, each block is a small least-squares problem of its own, min ‖J_k·x_k − y_k − λ_k‖², and
   a ridge QR, J_k = Q_k·R_k, solves it. All the ill-conditioning of the features stays in R_k.
2. What is left is (I − Q_k·Q_kᵀ)(y_k + λ_k). Minimising its square gives K·λ = g, in which K is the
   sum of the blocks' I − Q_k·Q_kᵀ on their shared rows: the Schur complement.
3. K is factored by the multifrontal method: merge two neighbours, eliminate the λ between them by
   Cholesky, and repeat. Iterative refinement wins back the digits that forming K has cost.

SciPy's SuperLU could do step 3, but whole solves then take about 1.5 times as long, and it does not
say beforehand how much memory it will need.
"""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from minipinn.kernels import Array

RIDGE = 1e-14  # for columns of norm one
SHIFT = 1e-15  # added to K's diagonal, whose entries are at most 2, to keep it positive definite
MAX_REFINEMENTS = 12
SETTLED = 1e-7  # a correction this small leaves an error of about its square
SLOW = 0.05  # a correction above this share of the last means that refinement is too slow,
LONGEST = 1e4  # and it may be lengthened by this factor
COPY = 200  # moving an entry of K takes as long as this many operations

Indices = np.ndarray
Front = tuple[Indices, Array]  # the λ on the outside of a group of blocks, and K for them


class TooLarge(Exception):
    """The factorisation would take more memory or work than was allowed."""


class Local:
    """One block's QR, with the ridge as extra rows above it. `shared` lists its rows in joins."""

    def __init__(self, J: Array, floor: Array, shared: Indices) -> None:
        n, m = J.shape
        self.norms = np.hypot(np.sqrt(np.einsum("ij,ij->j", J, J)), floor)
        stacked = np.zeros((m + n, m), order="F")
        np.fill_diagonal(stacked, RIDGE)
        np.divide(J, self.norms, out=stacked[m:])
        # LAPACK gives Q = I − V·T·Vᵀ. Under a diagonal, V starts with I, so Q's first m columns are
        # I − T above −V·T.
        V, T, _ = lapack.dgeqrt(m, stacked, overwrite_a=True)
        self.R = np.array(V[:m], order="F")
        V[:m] = np.eye(m)
        self.Q = blas.dtrmm(-1.0, T, V, side=1, overwrite_b=True)
        self.Q[np.arange(m), np.arange(m)] += 1
        self.shared, Q = m + shared, self.Q[m + shared]
        self.K = np.equal.outer(shared, shared) - Q @ Q.T
        self.work = 4.0 * (m + n) * m**2 + len(shared) ** 2 * m

    def remainder(self, y: Array) -> Array:
        return y - self.Q @ (self.Q.T @ y)


class Elimination(NamedTuple):
    """One step of the Cholesky factorisation of K."""

    inner: Indices  # the λ that it eliminates
    outer: Indices  # and those that they are coupled to
    L: Array  # K[inner, inner] = L·Lᵀ
    W: Array  # L⁻¹·K[inner, outer]


class Substructured:
    """Factor once, and solve for many y. It overwrites the blocks.

    rows, blocks: for each block of columns, the rows that touch it, and its entries there
    floors:       for each block, as in LeastSquares
    earlier:      the `locals` of another matrix. An unchanged block is not factored again.
    memory, work: the most bytes and operations that it may take
    """

    def __init__(
        self,
        rows: Sequence[Indices],
        blocks: Sequence[Array],
        floors: Sequence[Array],
        earlier: dict[bytes, Local] | None = None,
        memory: float = np.inf,
        work: float = np.inf,
    ) -> None:
        every = np.concatenate(rows)
        self.rows, self.counts = rows, np.bincount(every)  # how many blocks each row touches
        # A row's blocks form a chain. Each link has a λ, added at one end and taken at the other.
        order = np.argsort(every, kind="stable")
        links = np.flatnonzero(np.diff(every[order]) == 0)
        ends = np.r_[order[links], order[links + 1]]
        traces, signs = np.tile(np.arange(len(links)), 2), np.repeat([1.0, -1.0], len(links))
        order = np.argsort(ends, kind="stable")
        starts = np.cumsum([0, *map(len, rows)])
        parts = np.split(order, np.searchsorted(ends[order], starts[1:-1]))
        self.traces, self.signs = [traces[p] for p in parts], [signs[p] for p in parts]
        self.size = len(links)

        owners = (np.searchsorted(starts, ends, side="right") - 1).reshape(2, -1).T
        merges = list(merging_order(owners, len(blocks)))
        self.work = sum((2 * inner + COPY) * (inner + outer) ** 2 for *_, inner, outer in merges)
        floats = sum(inner * (inner + outer) for *_, inner, outer in merges)
        floats += 3 * max((outer**2 for *_, outer in merges), default=0)
        for J, traces in zip(blocks, self.traces, strict=True):
            floats += 2 * (J.size + J.shape[1] ** 2 + len(traces) ** 2)
        if 8 * floats > memory or self.work > work:
            raise TooLarge

        self.locals: dict[bytes, Local] = {}
        self.factors: list[Local] = []
        for k, (J, floor) in enumerate(zip(blocks, floors, strict=True)):
            J *= np.sqrt(self.counts[rows[k]])[:, None]
            shared = ends[parts[k]] - starts[k]
            uneven = J @ np.cos(np.arange(J.shape[1]))  # in plain sums, two changes could cancel
            key = b"".join(a.tobytes() for a in (J.sum(axis=0), uneven, floor, shared))
            if (local := (earlier or {}).get(key) or self.locals.get(key)) is None:
                local = Local(J, floor, shared)
                self.work += local.work
            self.locals[key] = local
            self.factors.append(local)

        fronts: dict[int, Front] = {}

        def front(k: int) -> Front:
            if k >= len(blocks):
                return fronts.pop(k)
            return self.traces[k], self.factors[k].K * self.signs[k] * self.signs[k][:, None]

        self.steps: list[Elimination] = []
        for new, (a, b, *_) in enumerate(merges, start=len(blocks)):
            fronts[new] = self._merge(front(a), front(b))

    def solve(self, y: Array) -> Array:
        """The x that minimises ‖J·x − y‖, with the ridge."""
        return self._coefficients(self._solve(self._shared_out(y), MAX_REFINEMENTS))

    def remainder(self, y: Array) -> Array:
        """y − J·solve(y)."""
        result = np.zeros(len(y))
        parts = self._solve(self._shared_out(y), MAX_REFINEMENTS)
        for rows, local, part in zip(self.rows, self.factors, parts, strict=True):
            result[rows] += local.remainder(part)[-len(rows) :] / np.sqrt(self.counts[rows])
        return result

    def response(self, shifts: Array, rng: np.random.Generator) -> Array:
        """Roughly solve(shifts), with the ridge's rows shifted at random by as much."""
        parts = self._shared_out(shifts)
        for part, rows, local in zip(parts, self.rows, self.factors, strict=True):
            part[: -len(rows)] = np.median(np.abs(shifts[rows])) * rng.normal(size=len(local.R))
        return self._coefficients(self._solve(parts, 0))

    def weakest(self, rng: np.random.Generator) -> Array:
        """The x that the rows determine least, by inverse iteration, scaled so that ‖J·x‖ = 1."""
        traces = self._inverse(self._inverse(rng.normal(size=self.size)))
        parts, cost = self._alone(traces)
        return self._coefficients(parts) / (cost or 1.0)

    def _alone(self, traces: Array) -> tuple[list[Array], float]:
        """The right sides that these λ give by themselves, and the residual that is left."""
        parts = self._with_traces([np.zeros(len(local.Q)) for local in self.factors], traces)
        left = [local.remainder(part) for local, part in zip(self.factors, parts, strict=True)]
        return parts, float(np.linalg.norm(np.concatenate(left)))

    def _merge(self, first: Front, second: Front) -> Front:
        """Eliminate the λ between two groups of blocks."""
        (left, A), (right, B) = first, second
        inner, a, b = np.intersect1d(left, right, assume_unique=True, return_indices=True)
        a_out, b_out = np.delete(np.arange(len(left)), a), np.delete(np.arange(len(right)), b)
        outer, A_in, B_in = np.r_[left[a_out], right[b_out]], A[a], B[b]
        L = _cholesky(A_in[:, a] + B_in[:, b])
        W = solve_triangular(
            L, np.hstack([A_in[:, a_out], B_in[:, b_out]]), lower=True, check_finite=False
        )
        K = -W.T @ W
        K[: len(a_out), : len(a_out)] += A.take(a_out, 0).take(a_out, 1)
        K[len(a_out) :, len(a_out) :] += B.take(b_out, 0).take(b_out, 1)
        self.steps.append(Elimination(inner, outer, L, W))
        return outer, K

    def _inverse(self, g: Array) -> Array:
        """K⁻¹g, by forward and back substitution."""
        g = g.copy()
        for inner, outer, L, W in self.steps:
            g[inner] = blas.dtrsv(L, g[inner], lower=True)
            g[outer] -= g[inner] @ W
        for inner, outer, L, W in reversed(self.steps):
            g[inner] = blas.dtrsv(L, g[inner] - W @ g[outer], lower=True, trans=1)
        return g

    def _solve(self, parts: list[Array], refinements: int) -> list[Array]:
        """The blocks' right sides, with the best λ added."""
        first = last = np.inf
        for count in range(refinements + 1):
            g = np.zeros(self.size)
            for local, part, traces, signs in zip(
                self.factors, parts, self.traces, self.signs, strict=True
            ):
                left = local.remainder(part)
                if count:  # again, since most of a small remainder is rounding error
                    left = local.remainder(left)
                g[traces] -= signs * left[local.shared]
            step = self._inverse(g)
            size = np.abs(step).max(initial=0)
            first = size if count == 0 else first
            # The shift shortens the step along a very weak direction. A line search restores it.
            if size > SLOW * last:
                step *= min(float(g @ step) / (self._alone(step)[1] ** 2 or np.inf), LONGEST)
                size = np.abs(step).max()
            parts, last = self._with_traces(parts, step), size if count == 0 else min(size, last)
            if size <= SETTLED * first:
                break
        return parts

    def _shared_out(self, y: Array) -> list[Array]:
        """Each block's share of y, below zeros for the ridge."""
        y = y / np.sqrt(self.counts)
        return [
            np.concatenate([np.zeros(len(local.R)), y[rows]])
            for local, rows in zip(self.factors, self.rows, strict=True)
        ]

    def _with_traces(self, parts: list[Array], values: Array) -> list[Array]:
        """The blocks' right sides, with these values of λ added."""
        return [
            part + np.bincount(local.shared, signs * values[traces], len(part))
            for part, local, traces, signs in zip(
                parts, self.factors, self.traces, self.signs, strict=True
            )
        ]

    def _coefficients(self, parts: list[Array]) -> Array:
        return np.concatenate(
            [
                blas.dtrsv(local.R, part @ local.Q) / local.norms
                for local, part in zip(self.factors, parts, strict=True)
            ]
        )


def merging_order(links: Indices, count: int) -> Iterator[tuple[int, int, int, int]]:
    """Pairs of groups to merge, always the pair that leaves the fewest λ on its outside.

    `links` (λ, 2) holds the two blocks of each λ. Each new group takes the next free number.
    With each pair come the counts of the λ between them, and on their outside.
    """
    shared: dict[int, Counter[int]] = {k: Counter() for k in range(count)}
    pairs, repeats = np.unique(links[:, 0] * count + links[:, 1], return_counts=True)
    for (a, b), n in zip(np.c_[divmod(pairs, count)].tolist(), repeats.tolist(), strict=True):
        shared[a][b] += n
        shared[b][a] += n

    def entry(a: int, b: int) -> tuple[int, int, int]:
        return shared[a].total() + shared[b].total() - 2 * shared[a][b], a, b

    queue = sorted(entry(a, b) for a in shared for b in shared[a] if a < b)
    while queue:
        outer, a, b = heapq.heappop(queue)
        if a in shared and b in shared:
            yield a, b, shared[a][b], outer
            merged = shared[count] = shared.pop(a) + shared.pop(b)
            del merged[a], merged[b]
            for other, n in merged.items():
                del shared[other][a], shared[other][b]
                shared[other][count] = n
                heapq.heappush(queue, entry(other, count))
            count += 1


def _cholesky(K: Array) -> Array:
    """Where rounding has made K indefinite, the shift is raised until it is not."""
    for shift in SHIFT * 100.0 ** np.arange(8):
        L, failed = lapack.dpotrf(K + shift * np.eye(len(K)), lower=True, overwrite_a=True)
        if not failed:
            break
    return L
