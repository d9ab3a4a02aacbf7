"""The fit that finds a spectrum. One mesh serves all the modes.

Each fit finds the modes on its mesh. A random mixture of them then stands for them all: it solves a
source problem, so it is examined, and the mesh refined, just as in `solve`.
"""

import contextlib
from dataclasses import dataclass, replace

import numpy as np

from minipinn.adaptive import plans
from minipinn.adaptive.actions import Action, Estimate, Refine, Stop
from minipinn.adaptive.constants import SECOND
from minipinn.adaptive.eigen import krylov
from minipinn.adaptive.eigen.pencil import Pencil, Resolvent, natural_unit
from minipinn.adaptive.eigen.reach import resolving
from minipinn.adaptive.estimate.estimate import Result, examine
from minipinn.adaptive.estimate.sample import draw
from minipinn.adaptive.loop import Adaptation, Report
from minipinn.adaptive.newton import Fit, Start
from minipinn.adaptive.policy import Policy
from minipinn.analysis.accuracy import derivatives_of
from minipinn.checks import ProblemError, memory_limit
from minipinn.kernels import Array
from minipinn.notation.terms import elsewhere_in
from minipinn.piecewise.mesh import Mesh
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.substructuring import TooLarge
from minipinn.problem.blocks.collocation import require_usable
from minipinn.solution.status import Status

ITERATED = 1e-3  # Arnoldi's method is run to this share of tol
GUARDED = 1e3  # the modes just beyond those wanted weigh this many times tol in the mixture
# The mesh that confirms the modes gains digits too. So the one before it need be no better than the
# first of these times tol; or the second, once a SECOND is spent.
ENOUGH = (1 / 100, 3.0)
RICHER = 1.15  # times the features an axis, on the mesh that confirms the modes
PER_MODE = 2  # the least number of coefficients of a field, on the first mesh
SOLVES = 3  # so many solves with kept factors cost as much as one pass over the patches
DEGENERATE = 1e-8  # a kernel such as x·s has few modes, and T has only noise below this share

# The shift. Gaps are those between the first FEW eigenvalues and the next.
OFFSET = 0.1137  # at first it is this far below the guess, in natural units
FEW = 3
CLEAR = (0.05, 0.2)  # if it is this many gaps from an eigenvalue, it moves to be this far,
ASTRAY = 2.0  # and it moves back if it is this many gaps from the guess
STEPS = 0.0731 * np.arange(1, 200).repeat(2) * np.tile([-1, 1], 199)  # where it may go, in gaps
FAR, APPROACH = 10, 0.9  # a guess this many spreads from the modes moves this share of the way


@dataclass(frozen=True, eq=False)
class Spectrum:
    """What one mesh shows: functions whose span T maps to itself."""

    resolvent: Resolvent
    sigma: float
    thetas: Array  # (k, coefficients)
    H: Array  # (k, k): T·thetas[j] = Σ_i H[i, j]·thetas[i]
    values: np.ndarray  # (k,) the λ, perhaps complex, the nearest to the guess first
    settled: bool

    @property
    def mesh(self) -> Mesh:
        return self.resolvent.newton.nodes.mesh

    @property
    def gap(self) -> float:
        """The mean distance between the first few eigenvalues, of which at least two differ."""
        apart, away = np.abs(self.values - self.values[0]), np.abs(self.values - self.sigma)
        distinct = np.flatnonzero(apart > (1 - krylov.MARGIN) * away)
        if not len(distinct):
            return float(away[0])
        last = max(distinct[0], min(FEW, distinct[-1]))
        return float(apart[: last + 1].max() / last)


class Search(Adaptation):
    """`spectrum` belongs to the best fit so far, which is `windows[0]`."""

    def __init__(
        self,
        pencil: Pencil,
        count: int,
        policy: Policy,
        rng: np.random.Generator,
        report: Report,
    ) -> None:
        self.pencil, equations = pencil, pencil.shifted(pencil.centre)
        self.count = pencil.copies * count
        self.spectrum: Spectrum | None = None
        self.doubtful = False  # could its mesh hide a mode?
        self.fits: list[tuple[dict[str, float], np.ndarray]] = []  # the residuals and λ of each
        *_, plan = plans.plans(pencil.equations, policy.cheap)  # the lattice, which suits any λ
        super().__init__(equations, plan, policy, rng, report)

        self.coarsest = Mesh(equations, plan.geometry, self.cells)
        while self.coarsest.space.size < PER_MODE * count * len(equations.fields):
            self.coarsest = _richer(self.coarsest)
        blocks, lengths = Nodes(self.coarsest, checking=True).blocks, equations.region.lengths
        require_usable(equations, blocks)
        self.sigma = pencil.centre - OFFSET * natural_unit(blocks, lengths)
        # If the derivatives were taken too small, the conditions would weigh too little beside the
        # equations, and functions that break them would pass for modes.
        k = 2 * np.pi * count ** (1 / len(lengths)) / lengths
        magnitudes = {
            (name, orders): float(np.prod(k**orders))
            for name in equations.fields
            for orders in derivatives_of(equations, name)
        }
        zero = self.coarsest.model(np.zeros(self.coarsest.space.size))
        self.first = self.start = Start(zero, np.empty(0), magnitudes)

    def resolving(self, mesh: Mesh, reach: Array) -> Mesh:
        return resolving(self.exposed(mesh), self.pencil, reach, self.limits, self.rng)

    def confirmed(self, best: Spectrum) -> Spectrum:
        """The modes again, from another shift, on a richer mesh that hides none.

        If that is too large, it is `best` itself, which is `doubtful` if it may have missed some.
        """
        complete = False
        with contextlib.suppress(TooLarge):
            mesh = self.resolving(best.mesh, self.pencil.reach(best.values, self.count))
            complete = mesh.space.size == best.mesh.space.size
            self.keep_clear(best, move=True)
            return self.modes(_richer(mesh), optional=True)
        self.doubtful = not complete
        return best

    def fit(self, mesh: Mesh, history: list[Estimate]) -> Result:
        self.latest = self.modes(mesh, optional=bool(history))
        self.spectrum = self.spectrum or self.latest  # from here on, Ctrl-C has something to return
        now = self.examined(self.latest, self.mixture(self.latest))
        self.fits.append((now.figures, self.latest.values))
        return now

    def keep(self, now: Result) -> None:
        self.windows, self.spectrum = [now], self.latest

    def mark(self, now: Result, history: list[Estimate]) -> Action:
        if all(0 < size < np.inf for size in now.magnitudes.values()):
            self.start = replace(self.start, magnitudes=now.magnitudes)
        if now.error < self.policy.coarse:  # then the spectrum is roughly right
            if not self.latest.settled:
                return Stop(Status.STALLED)
            if self.approach(self.latest, now.error):
                history.clear()
                return Refine()
        self.situation.floor = self.policy.tol * ENOUGH[int(self.spent > SECOND)]
        action = self.policy.decide(history, self.situation)
        if not isinstance(action, Stop):
            self.keep_clear(self.latest)
        return action

    def modes(self, mesh: Mesh, optional: bool) -> Spectrum:
        pencil, sigma = self.pencil, self.sigma
        pencil.w = None
        dense = self.policy.bytes_per_entry * mesh.space.size**2
        if len(mesh.patches) == 1 and dense > memory_limit() / 2:
            raise TooLarge
        mesh = Mesh(pencil.shifted(sigma), mesh.geometry, list(mesh.by_cell), mesh)
        T = Resolvent(self.newton(mesh, self.start, optional))
        if not any(block.any() for block in T.matrix.blocks):
            raise ProblemError(
                f"All that {pencil.name} multiplies is zero in the region. Check its weight."
            )

        def least(mu: np.ndarray) -> float:
            """The disc about σ must hold all that is as near to the guess as the last wanted."""
            if len(mu) < self.count:
                return 0.0
            return float(1 / np.abs(pencil.reach(sigma + 1 / mu, self.count) - sigma).max())

        tol = ITERATED * self.policy.tol
        has_sums = any(elsewhere_in(part.formula) for part in pencil.parts)
        zero = DEGENERATE if has_sums else krylov.NIL
        rows, settled = krylov.dominant(T, T.size, self.count, least, tol, self.rng, zero)
        thetas = np.array([T.solve(y) for y in rows])
        H = rows @ np.array([T.B(theta) for theta in thetas]).T
        T.newton.evaluations += T.solves // SOLVES
        values = sigma + 1 / np.linalg.eigvals(H)
        order = np.argsort(pencil.distance(values), kind="stable")
        return Spectrum(T, sigma, thetas, H, values[order], settled)

    def mixture(self, spectrum: Spectrum) -> Array:
        """The coefficients of a w for which T·w holds all the wanted modes, in equal parts.

        A mode that the mesh resolves poorly seems further from σ than it is. So a little of the
        next modes is mixed in, and they are resolved well enough to show where they belong.
        """
        mu, Y = np.linalg.eig(spectrum.H)
        modes, mesh = (Y.real + Y.imag).T @ spectrum.thetas, spectrum.mesh
        sample = draw(spectrum.resolvent.newton.nodes, self.rng)
        sizes = np.array([sample.norms(mesh.model(theta)).max() for theta in modes])
        distances = self.pencil.distance(spectrum.sigma + 1 / mu)
        weights = np.full(len(mu), min(GUARDED * self.policy.tol, 1.0))
        weights[np.argsort(distances)[: self.count]] = 1
        weights *= self.rng.choice([-1, 1], len(mu)) / np.linalg.norm(weights)
        return np.asarray(weights / sizes / np.abs(mu) @ modes)

    def examined(self, spectrum: Spectrum, w: Array, v: Array | None = None) -> Result:
        """How well v solves (A − σB)·v = B·w. By default it is the best that the mesh allows."""
        T, self.pencil.w = spectrum.resolvent, spectrum.mesh.model(w)
        fit = Fit(T.solve(T.B(w)) if v is None else v, True, T.factors)
        return examine(T.newton, fit, self.rng)

    def approach(self, spectrum: Spectrum, error: float) -> bool:
        """From afar, T magnifies all modes alike. So move a distant guess towards the spectrum.

        That leaves the nearest modes the same, if all are on one side and the mesh hides none.
        """
        pencil, values = self.pencil, spectrum.values
        away = pencil.constant(values) - pencil.guess
        spreads = np.maximum.accumulate(np.abs(away / away[0] - 1))[self.count + 1 :]
        spreads = spreads[spreads > FAR * error]  # less may be one eigenvalue, repeated
        if not len(spreads) or FAR * spreads[0] > 1:
            return False
        with contextlib.suppress(TooLarge):
            mesh = self.resolving(spectrum.mesh, pencil.reach(values, self.count))
            if mesh.space.size == spectrum.mesh.space.size:
                pencil.guess += APPROACH * float(away[0].real)
                self.keep_clear(spectrum)
                return True
        return False

    def keep_clear(self, spectrum: Spectrum, move: bool = False) -> None:
        """Keep σ near the guess, and away from the eigenvalues. It moves only if it has to.

        Least squares cannot see a mode whose eigenvalue is σ itself. The guess is often one.
        """
        guess, gap = self.pencil.centre, spectrum.gap
        taken = np.r_[spectrum.values, guess, [self.sigma] * move]
        near = abs(self.sigma - guess) < ASTRAY * gap
        if not near or np.abs(self.sigma - taken).min() < CLEAR[0] * gap:
            places = guess + gap * STEPS
            clear = np.abs(places[:, None] - taken).min(axis=1) > CLEAR[1] * gap
            # T must find all in a disc about σ that covers the reach, so keep others out of it.
            reach = self.pencil.reach(spectrum.values, self.count)
            radii = np.abs(places[:, None] - reach).max(axis=1, keepdims=True)
            inside = np.sum(np.abs(places[:, None] - spectrum.values) <= radii, axis=1)
            self.sigma = float(places[clear][inside[clear].argmin()])


def _richer(mesh: Mesh) -> Mesh:
    cells = [replace(c, basis=c.basis.resized(RICHER * c.basis.sizes)) for c in mesh.by_cell]
    return mesh.with_cells(cells)
