"""Fit: Gauss-Newton on frozen features.

The iterate is not a vector of coefficients but F, the values of the fields' derivatives at the
points. Linearising r about F and asking for r + G·(Φθ − F) = 0 gives a least-squares problem,

    GΦ·θ = G·F − r,        G = ∂r/∂F,    Φ: the features' derivatives at the points.

So any function can be the first guess, in the span of the features or not. A step that does not
lower the residual, or that would cross a pole, is shortened. The factorisation is kept for as long
as it still works.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from minipinn.adaptive import poles
from minipinn.adaptive.constants import Constants
from minipinn.adaptive.inference import prior
from minipinn.adaptive.rows import Rows
from minipinn.analysis.accuracy import Magnitudes
from minipinn.kernels import Array
from minipinn.piecewise.factors import Bordered, Dense
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.substructuring import Local, Substructured
from minipinn.piecewise.system import Values
from minipinn.problem.blocks.block import CONSTANTS, Model
from minipinn.problem.blocks.collocation import require_usable

STEPS, FACTORISATIONS, BACKTRACKS = 60, 12, 10  # at most; the last are halvings of one step
STALL = 0.9  # it has converged if a step would leave this share of the residual,
STALL_WITH_DATA = 0.9999  # or this, where most of the residual is noise
NEARLY_LINEAR = 1e-3  # below this residual, an old Jacobian is as good as a new one
AT_ROUNDING = 1e-10  # below this one, a failed step is put down to rounding
ROUGH_SOLVE = 0.1  # the relative accuracy to which an inherited error is carried on
DAMPING = 0.3  # of the unknown constants
RIDGE = 1e-3  # of the fields, with data, per unit of the equations' residual
SIMILAR = 30.0  # factors are reused while the fields' sizes stay within this factor
SAME = 1e-12  # matrices that agree this closely differ only by the rounding of their points


@dataclass(frozen=True)
class Start:
    """What a fit begins from, and what scales its rows."""

    model: Model
    constants: Array
    magnitudes: Magnitudes
    data_weight: float = 1.0


class Fit(NamedTuple):
    theta: Array
    settled: bool  # did the iteration reach a minimum?
    factors: Dense | Bordered  # of the last Jacobian


@dataclass
class Kept:
    """The factors of the last fit, for as long as the next can use them."""

    locals: dict[bytes, Local] = field(default_factory=dict)  # of each patch
    last: "Newton | None" = None  # of a whole linear problem, for a time window like its own


class Newton:
    """One fit on one mesh. A factorisation may take the bytes and operations that are `allowed`."""

    def __init__(
        self,
        nodes: Nodes,
        start: Start,
        policy: Constants,
        kept: Kept,
        allowed: tuple[float, float],
    ) -> None:
        self.nodes, self.system, self.policy = nodes, nodes.system, policy
        self.start, self.kept, self.allowed = start, kept, allowed
        self.typical = nodes.mesh.equations.sizes(start.constants)
        self.work, self.evaluations = 0.0, 0
        self.equations, self.prior = nodes.mesh.equations, 0 * self.typical  # 1/τ of prior.py
        self.of_function = np.ones(len(self.typical), dtype=bool)  # which entries of c are those
        self.of_function[[*self.equations.plain(np.arange(len(self.typical))).values()]] = False
        if self.system.linear:  # then the first guess does not matter
            self.first = [block.at_zero(start.constants) for block in nodes.blocks]
        else:
            self.first = [block.inputs(start.model, start.constants) for block in nodes.blocks]

        last, kept.last = kept.last, None
        self.rows: Rows
        self.factors: Dense | Bordered | None = None
        if last and self._repeats(last):
            self.rows, self.factors = last.rows, last.factors
        else:
            self.rows = Rows(nodes, self.first, start.magnitudes, start.data_weight)

    def _repeats(self, last: "Newton") -> bool:
        """Is the matrix the last fit's? In equal windows it is, unless a coefficient varies."""
        old, new = last.nodes, self.nodes
        if self.equations.past:  # what a probe reaches of its own window changes
            return False
        if old.mesh.space.widths != new.mesh.space.widths or len(old.blocks) != len(new.blocks):
            return False
        sizes = np.divide([*last.rows.magnitudes.values()], [*self.start.magnitudes.values()])
        if np.abs(np.log(sizes)).max() > np.log(SIMILAR):
            return False

        def parts(newton: "Newton") -> Iterator[Array]:
            mesh, blocks = newton.nodes.mesh, newton.nodes.blocks
            yield mesh.lengths
            # Rounding can change the order of the symbol's roots, and so that of the columns.
            yield from (1 + np.abs(series.w).max() + series.w for series in mesh.space.pieces)
            all_slopes = newton.system.slopes(newton.first, [1.0] * len(blocks))
            for block, slopes in zip(blocks, all_slopes, strict=True):
                yield 1 + (block.points.x - mesh.region.low) / mesh.region.lengths
                yield from map(np.asarray, slopes.values())

        pairs = zip(parts(last), parts(self), strict=False)
        return all(a.shape == b.shape and np.allclose(a, b, rtol=SAME, atol=0) for a, b in pairs)

    def fit(self) -> Fit:
        F, constants = self.first, self.system.space.constants
        if not np.isfinite(self.residual(F)).all():
            require_usable(self.equations, self.nodes.blocks)
        # With measured data the least residual is noise, and the minimum must be found closely.
        # The way there curves, so the line search is non-monotone: a small residual may rise.
        measured = bool(self.equations.data)
        enough = STALL_WITH_DATA if measured else STALL
        factors, factorisations, settled, G = self.factors, 0, False, self.slopes(F)
        for remaining in reversed(range(STEPS)):
            r = self.residual(F)
            if fresh := factors is None:
                G = self.slopes(F)
                factors, factorisations = self.factor(G, norm(r)), factorisations + 1
                self.regularise(factors, G, F, r)
            assert factors is not None

            # 1. Solve the linearised problem. For the constants, it gives a change from `centre`.
            theta = factors.solve(self.target(G, F, r))
            theta[constants] += self.centre(F)
            if settled := self.system.linear:
                break
            new = self.inputs(theta)
            step = _plus(new, -1, F)

            # 2. Stop if even the linear model promises little, and is recent enough to believe.
            size, promised = self.cost(F, r), self.cost(new, r + self.times(G, step))
            stalled = promised > enough * size
            near = size < NEARLY_LINEAR and not len(self.typical)
            blocked = self.crosses_a_pole(F, new)
            if settled := stalled and not blocked and (fresh or near):
                break

            # 3. Shorten the step until the residual falls.
            allowed = max(size, NEARLY_LINEAR * measured)
            lengths = 0.5 ** np.arange(BACKTRACKS if fresh else 1)
            trials = (_plus(F, alpha, step) for alpha in lengths)
            better = next((trial for trial in trials if self.improves(F, trial, allowed)), None)
            if fresh and not better:
                break  # at rounding, or else at a dead end
            F = better or F
            if fresh and blocked:  # it takes many short steps to get near a pole
                factorisations -= 1

            # 4. Factor again if the step gave less than half of what it promised.
            if stalled or not self.cost(F) < (size + promised) / 2:
                if factorisations == FACTORISATIONS or not remaining:
                    break
                factors = None
        assert factors is not None
        settled = settled or norm(self.residual(F)) < AT_ROUNDING
        factors.damp(self.prior)  # so that it shows how well the constants are determined
        if self.system.linear and self.nodes.mesh.region is not self.nodes.mesh.geometry.region:
            self.factors, self.kept.last = factors, self
        return Fit(theta, settled, factors)

    def tangent(self, fit: Fit, y: Array) -> Array:
        """Solve GΦ·θ = y with G at the fit itself, correcting for an older factorisation."""
        theta = fit.factors.solve(y)
        if self.system.linear or not fit.settled:
            return theta
        G, last = self.slopes(self.inputs(fit.theta)), np.inf
        while True:
            defect = y - self.times(G, self.inputs(theta))
            if not ROUGH_SOLVE * norm(y) < norm(defect) < STALL * last:
                return theta
            theta, last = theta + fit.factors.solve(defect), norm(defect)

    def inputs(self, theta: Array) -> Values:
        self.evaluations += 1
        return self.system.inputs(theta)

    def residual(self, F: Values) -> Array:
        return self.rows.weighted(self.system.residuals(F))

    def cost(self, F: Values, r: Array | None = None) -> float:
        """The norm of the residual r at F, together with the prior of any unknown function."""
        penalty = self.prior * (F[0][CONSTANTS] - self.equations.guesses)
        return norm(np.r_[self.residual(F) if r is None else r, penalty])

    def centre(self, F: Values) -> Array:
        """The c that damping pulls towards: a function's guess, and a constant's last value."""
        return np.where(self.of_function, self.equations.guesses, F[0][CONSTANTS])

    def target(self, G: Values, F: Values, r: Array) -> Array:
        """G·F − r, with c counted from the centre."""
        if len(centre := self.centre(F)):
            F = _plus(F, -1, [block.at_zero(centre) for block in self.nodes.blocks])
        return self.times(G, F) - r

    def regularise(self, factors: Dense | Bordered, G: Values, F: Values, r: Array) -> None:
        """Hold back what the data hardly fix: parts of the fields, and unknown functions.

        Where data stand in for conditions, a full step would fill their gaps with wild waves. The
        ridge against those fades with the equations' residual (Bakushinskii, 1992).
        """
        if isinstance(factors, Dense) and self.equations.data and not self.system.linear:
            rows = self.system.starts[len(self.equations.formulas)]
            factors.damp(self.damping(norm(r)), RIDGE * norm(r[:rows]))
        if self.of_function.any():
            sizes = prior.likeliest(prior.families(self.equations, factors, self.target(G, F, r)))
            self.prior = self.of_function / sizes
            factors.damp(np.where(self.of_function, self.prior, self.damping(norm(r))))

    def slopes(self, F: Values) -> Values:
        return self.system.slopes(F, self.rows.weights)

    def improves(self, F: Values, trial: Values, size: float) -> bool:
        """Is the residual at `trial` below `size`, with a derivative, and no pole on the way?"""
        if not self.cost(trial) < size or self.crosses_a_pole(F, trial):
            return False
        return all(np.isfinite(slope).all() for G in self.slopes(trial) for slope in G.values())

    def crosses_a_pole(self, F: Values, trial: Values) -> bool:
        return self.policy.keeps_signs and poles.between(self.nodes.blocks, F, trial)

    def times(self, G: Values, F: Values) -> Array:
        """G·F."""
        blocks = zip(self.nodes.blocks, G, F, strict=True)
        parts = [block.change(slopes, values) for block, slopes, values in blocks]
        return self.rows.conserving(np.concatenate(parts))

    def factor(self, G: Values, size: float) -> Dense | Bordered:
        space, floor = self.system.space, self.rows.floor
        J = self.system.jacobian(G)
        factors: Dense | Bordered
        if len(J.blocks) == 1:
            factors = Dense(J.dense(), floor, len(self.typical))
        else:
            J = self.rows.on_whole_runs(J)
            blocks = list(map(self.rows.conserving, J.blocks, J.rows))
            floors = [floor[columns] for columns in space.columns]
            sparse = Substructured(J.rows, blocks, floors, self.kept.locals, *self.allowed)
            self.kept.locals = sparse.locals
            factors = Bordered(sparse, self.rows.conserving(J.constants))
        factors.damp(self.damping(size))
        self.work += factors.work
        return factors

    def damping(self, size: float) -> Array:
        """Tripling a constant costs about as much as the whole residual, `size`."""
        return size * (DAMPING / self.typical)


def _plus(F: Values, alpha: float, step: Values) -> Values:
    return [{key: f[key] + alpha * s[key] for key in f} for f, s in zip(F, step, strict=True)]


def norm(r: Array) -> float:
    """‖r‖, or infinity if r is not defined."""
    return float(np.nan_to_num(np.sqrt((r * r).sum()), nan=np.inf, posinf=np.inf))
