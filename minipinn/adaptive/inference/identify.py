"""Which combinations of the constants in `infer` does the problem fix?

Factor the Jacobian at the result, with the constants as its last columns. The last block R of the
triangle says what a change δ of the constants costs once the fields have adapted to it: ‖R·δ‖. If
the rows are uncertain by ν, the constants have the covariance ν²·(RᵀR)⁻¹. So a small singular value
of R marks a direction in which they are free, and what is constant along it is determined.
"""

from collections.abc import Callable

import numpy as np
import sympy
from scipy.linalg import null_space, qr

from minipinn.adaptive.constants import Constants
from minipinn.adaptive.estimate.estimate import Result
from minipinn.adaptive.inference.uncertainty import equations_noise, newton_at
from minipinn.adaptive.newton import norm
from minipinn.kernels import Array

UNCERTAIN = 0.3  # the largest relative error that noise may cause
NEGLIGIBLE = 0.02  # a part of a direction, or of an effect, below this share is none
SUSPECT = 1e4  # an error of this many residuals suggests a free constant
STEP = 0.5  # the relative change by which a combination is put to the test


class Sensitivity:
    """R, for changes of the constants relative to their typical sizes."""

    def __init__(self, result: Result, policy: Constants, noise: float) -> None:
        """`noise` is the uncertainty of the data's mean, relative to the field."""
        equations, self.values = result.mesh.equations, result.constants
        self.names = np.array(list(equations.constants))
        self.newton = newton = newton_at(result, policy)
        factors = newton.factor(newton.slopes(newton.inputs(result.theta)), 0.0)
        # A constant may turn out to be zero. Then it is judged by its guess, or by the size at
        # which its term would fill the equation, if that is less or the guess was zero too.
        fills = 1 / factors.constant_norms
        guessed = np.where(equations.guesses, np.abs(equations.guesses), np.inf)
        self.typical = np.maximum(np.abs(self.values), np.minimum(guessed, fills))
        self.coefficients = result.theta[: -len(self.values)]
        self.R = factors.constant_factor * self.typical
        self.nu = float(np.hypot(equations_noise(result), newton.start.data_weight * noise))

    def loose(self) -> str:
        """What is not determined, in words; or an empty string."""
        effects = np.linalg.norm(self.R, axis=0)  # (constants,) of each with the others held
        if (idle := UNCERTAIN * effects < self.nu).any():
            return f"the value of {_listed(self.names[idle])} makes too little difference"
        _, sigma, directions = np.linalg.svd(self.R)
        if not len(free := directions[UNCERTAIN * sigma < self.nu]):
            return ""
        # In units in which each constant has the same effect, small parts can be dropped.
        free = np.linalg.qr((free * effects).T)[0].T  # (free directions, constants)
        involved = np.linalg.norm(free, axis=0) > NEGLIGIBLE
        names = _listed(self.names[involved])
        if not len(fixed := null_space(free[:, involved]).T):
            return f"the value of {names} makes too little difference"
        gradients = np.zeros((len(fixed), len(effects)))
        gradients[:, involved] = _reduced(fixed) * (effects / self.typical)[involved]
        if not (forms := self._combinations(gradients, free * involved / effects)):
            return f"only {len(fixed)} combination(s) of {names} can be determined"
        known = dict(zip(map(sympy.Symbol, self.names), self.values, strict=True))
        texts = [f"{f} = {complex(f.subs(known)).real:.4g}".replace("**", "^") for f in forms]
        verb = "is" if len(texts) == 1 else "are"
        return f"of {names}, only {_listed(texts)} {verb} determined"

    def _combinations(self, gradients: Array, free: Array) -> list[sympy.Expr]:
        """Products of powers or weighted sums with these gradients, if either kind stays fixed.

        To tell, take a long step in each `free` direction, whose parts are relative to `typical`.
        """
        c, symbols = self.values, [sympy.Symbol(name) for name in self.names]
        moves = STEP * self.typical * free / np.abs(free).max(axis=1, keepdims=True)
        relative = np.divide(moves, c, out=np.zeros(moves.shape), where=c != 0)
        relative *= STEP / np.abs(relative).max(axis=1, keepdims=True)
        if c[free.any(axis=0)].all() and all(map(self._harmless, c * np.exp(relative))):
            return [_formula(sympy.Mul, sympy.Pow, symbols, g * c) for g in gradients]
        if all(map(self._harmless, c + moves)):
            return [_formula(sympy.Add, sympy.Mul, symbols, g) for g in gradients]
        return []

    def _harmless(self, moved: Array) -> bool:
        """Do these constants change the residual far less than any one of them would alone?"""

        def residual(constants: Array) -> Array:
            return self.newton.residual(self.newton.inputs(np.r_[self.coefficients, constants]))

        c, now = self.values, residual(self.values)
        alone = [norm(residual(c + change) - now) for change in np.diag(moved - c) if change.any()]
        return norm(residual(moved) - now) < NEGLIGIBLE * min(alone)


def is_loose(result: Result, policy: Constants) -> bool:
    """Are some constants free, even without noise? Only a fit that suggests so is tested."""
    estimate = result.estimate
    suspect = estimate.residual < policy.tol and estimate.error > SUSPECT * estimate.residual
    plain = len(result.constants) and not result.mesh.equations.functions
    return bool(plain and suspect and Sensitivity(result, policy, 0.0).loose())


def _reduced(rows: Array) -> Array:
    """Rows with the same span, each with a constant that the others lack: the echelon form."""
    pivots = np.sort(qr(rows, pivoting=True)[2][: len(rows)])
    rows = np.linalg.solve(rows[:, pivots], rows)
    return rows * (np.abs(rows) > NEGLIGIBLE)


def _formula(join: Callable, weigh: Callable, symbols: list, weights: Array) -> sympy.Expr:
    """The symbols joined, with weights of two digits. The smallest is ±1, the first positive."""
    used = weights[weights != 0]
    rounded = [float(f"{w:.2g}") for w in weights * np.sign(used[0]) / np.abs(used).min()]
    numbers = [int(w) if w.is_integer() else sympy.Float(w, 2) for w in rounded]
    return join(*map(weigh, symbols, numbers))


def _listed(words: np.ndarray | list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), str(words[-1])]))
