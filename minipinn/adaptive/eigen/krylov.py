"""The eigenvalues μ of largest modulus of a linear map T, repeated ones included.

Arnoldi's method builds an orthonormal basis V of v, Tv, T²v, …, and takes the eigenvalues of the
small matrix H = VᵀTV. But those vectors hold only one direction of each eigenspace. So what has
converged is kept, and the method starts again from a new random v, until that adds nothing. The
restart also applies T afresh to what was kept, which drops the rounding errors of rougher vectors.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from minipinn.kernels import Array

SMOOTHING = 2  # a random start is passed through T this often
GUARDS, LOOSE = 2, 1e-3  # so many eigenvalues beyond those wanted are found, to this accuracy
# Guards in a dense cluster converge slowly. If they are below this share of the wanted eigenvalues,
# they get only so many steps, and so many more for each one wanted.
APART, GUARD_STEPS = 0.98, (30, 4)
MARGIN = 0.999  # whatever is this close to a wanted eigenvalue is wanted too
NIL = 1e-11  # an eigenvalue below this share of the largest is zero
ROUNDING = 1e-15  # no residual is asked to be below this share of the largest eigenvalue
STEPS = (300, 6)  # the most in one round: so many, and so many more for each wanted eigenvalue
ROUNDS = 50  # one for each repetition of an eigenvalue
POLISHED = 1e4  # and one more while a round still moves the vectors by this many times tol
STRIDE = 8  # H is examined whenever the basis has grown by one part in this many

Map = Callable[[Array], Array]


class Dominant(NamedTuple):
    vectors: Array  # (k, n), orthonormal: they span the eigenvectors, and roughly those of guards
    settled: bool  # did the iteration converge?


def dominant(
    T: Map,
    n: int,
    count: int,
    least: Callable[[np.ndarray], float],
    tol: float,
    rng: np.random.Generator,
    zero: float = NIL,
) -> Dominant:
    """About `count` are wanted: `least` says, of the μ so far, down to which modulus."""
    kept, bound, moved = np.empty((0, n)), 0.0, 1.0
    for _ in range(ROUNDS):
        basis = _Basis(T, n)
        start: Array = rng.normal(size=n)
        for vector in kept:
            basis.add(vector)
        for _ in range(SMOOTHING):
            start = T(basis.beyond(start))
        basis.add(start)
        while True:
            schur, m = Schur(basis.H), len(basis.H)
            sizes = np.abs(schur.mu)
            nil = zero * sizes.max()
            threshold = max(MARGIN * least(schur.mu[sizes > nil]), nil)
            last = np.sort(sizes[sizes <= threshold])[-GUARDS:].min(initial=threshold)
            wanted = schur.span(sizes > threshold)
            guarded = schur.span(sizes > max(MARGIN * last, nil))
            errors = basis.errors(wanted, tol)
            if last > APART * threshold or m < GUARD_STEPS[0] + GUARD_STEPS[1] * count:
                errors += basis.errors(guarded, LOOSE)
            if not errors or m > STEPS[0] + STEPS[1] * count:
                break
            # In a plain Arnoldi basis all the errors are parallel, and the next lie along T of it.
            images = [basis.add(e) for e in errors if np.linalg.norm(basis.outside(e)) > 1]
            for _ in range(m // STRIDE if len(images) == 1 else 0):
                images = [basis.add(*images)]
            if len(basis.H) == m:  # only rounding is left
                errors = []
                break
        before, moved = moved, float(np.linalg.norm(wanted[:, len(kept) :]))
        polishing = POLISHED * tol < moved < before / 10
        if errors or (np.sum(sizes > bound) == len(kept) and not polishing):
            break
        kept, bound = wanted @ basis.V, threshold
    return Dominant(guarded @ basis.V, not errors)


class Schur:
    """H = Q·R·Qᵀ with R triangular but for 2 × 2 blocks, whose eigenvalues are `mu`."""

    def __init__(self, H: Array) -> None:
        self.R, _, real, imaginary, self.Q, *_ = lapack.dgees(lambda *_: False, H)
        self.mu = real + 1j * imaginary

    def span(self, chosen: np.ndarray) -> Array:
        """Orthonormal rows that span the eigenvectors of the `chosen` μ, and of their conjugates.

        Unlike the eigenvectors themselves, they stay independent where eigenvalues coincide.
        """
        _, Q, _, _, count, *_ = lapack.dtrsen(chosen, self.R, self.Q, job="N")
        return np.asarray(Q[:, :count].T)


class _Basis:
    """Orthonormal rows V (m, n), their images TV (m, n), and H = V·(TV)ᵀ (m, m)."""

    def __init__(self, T: Map, n: int) -> None:
        self.T, self.H = T, np.empty((0, 0))
        self.V, self.TV = self.room = np.empty((2, 0, n))

    def outside(self, v: Array) -> Array:
        return np.asarray(v - (self.V @ v) @ self.V)

    def beyond(self, v: Array) -> Array:
        """The direction of v that is orthogonal to the basis. One pass would leave rounding."""
        for _ in range(2):
            v = self.outside(v)
            v /= np.linalg.norm(v) or 1.0
        return v

    def add(self, v: Array) -> Array:
        """Extend the basis towards v, if it has room to grow. Returns the new vector's image."""
        m, v = len(self.V), self.beyond(v)
        if not v.any() or np.abs(self.V @ v).max(initial=0) > NIL:
            return v
        if m == self.room.shape[1]:
            self.room = np.pad(self.room, [(0, 0), (0, m + STRIDE), (0, 0)])
        self.room[:, m] = v, self.T(v)
        self.V, self.TV = self.room[:, : m + 1]
        self.H = np.pad(self.H, (0, 1))
        self.H[:, m], self.H[m] = self.V @ self.TV[m], self.TV @ v
        return self.TV[m]

    def errors(self, Y: Array, tol: float) -> list[Array]:
        """What T of each row of Y·V has outside the basis, in units of `tol`, if above 1."""
        inside = Y @ self.H.T
        allowed = np.maximum(
            tol * np.linalg.norm(inside, axis=1), ROUNDING * np.linalg.norm(self.H)
        )
        errors = (Y @ self.TV - inside @ self.V) / allowed[:, None]
        norms = np.linalg.norm(errors, axis=1)
        return [errors[k] for k in np.argsort(-norms) if norms[k] > 1]
