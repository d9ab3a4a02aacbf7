"""`symbol(problem)`: the p = |σ|² of core/symbol.py, read from a Problem."""

from typing import TYPE_CHECKING

import numpy as np
import sympy
from numpy.typing import ArrayLike

from minipinn import plots
from minipinn.core.symbol import squared_symbol
from minipinn.kernels import Array
from minipinn.notation.latex import latex
from minipinn.notation.limits import number
from minipinn.problem.problem import Problem, require_problem

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def symbol(problem: Problem) -> "Symbol":
    """p = |σ_D|² of the linear constant-coefficient part of the equation, with all its constants.

    For a system σ_D is a matrix, and p is its squared Frobenius norm (Paper A, appendix C.1).
    The result is a `Symbol`, which can be called and plotted.

    >>> p = mp.symbol(mp.Problem("u_t + u_x = 0", {"t": (0, 1), "x": (0, 1)}))
    >>> print((p([[-3, 3], [0, 3]]) / (2 * np.pi) ** 2).round(8))  # the first wave solves it
    [0. 9.]
    """
    return Symbol(require_problem(problem))


class Symbol:
    """Call it on frequencies (m, d), in cycles per unit and `domain` order, to get p (m,)."""

    def __init__(self, problem: Problem) -> None:
        self.region = problem.equations.region
        operators: dict[tuple[int, str], dict[tuple[int, ...], complex]] = {}
        for equation, part in enumerate(problem.equations.linear_parts[0]):
            for term, c in part.items():
                operators.setdefault((equation, term.field), {})[term.orders] = c
        self._p = squared_symbol(list(operators.values()), self.region.d)

    def __call__(self, frequencies: ArrayLike) -> Array:
        w, d = np.asarray(frequencies), self.region.d
        if w.shape[-1:] != (d,):
            names = ", ".join(self.region.names)
            raise ValueError(f"Frequencies must have shape (m, {d}), for {names}; got {w.shape}.")
        if np.iscomplexobj(w):
            raise ValueError("p is defined for real frequencies only. Pass their .real part.")
        return self._p(w.reshape(-1, d).astype(float)).reshape(w.shape[:-1])

    def plot(
        self,
        frequencies: ArrayLike | dict[str, ArrayLike] | None = None,
        *,
        bound: float | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw p and its zero set out to `bound` cycles per unit, with any frequencies on top.

        `frequencies` is an (m, d) array, or a dict of them by label; of complex ones, the real
        part is drawn. With more than two coordinates the picture is the plane in which the later
        frequencies are zero.
        """
        if not isinstance(frequencies, dict):
            frequencies = {} if frequencies is None else {"frequencies": frequencies}
        clouds = {label: np.real(w).astype(float) for label, w in frequencies.items()}
        for w in clouds.values():
            self(w)  # checks the shape
        if bound is None:
            reach = [1.1 * np.abs(w[:, :2]).max(initial=0) for w in clouds.values()]
            bound = max(reach, default=0) or 10 / self.region.lengths[:2].max()
        return plots.symbol(self._p.parts, self.region.names, bound, clouds, ax)

    def _formula(self) -> sympy.Expr:
        k = [2 * sympy.pi * sympy.Symbol(f"w_{name}") for name in self.region.names]
        waves = [sympy.prod(map(pow, k, map(int, power))) for power in self._p.parts.powers]
        weights = self._p.parts.weights / (2 * np.pi) ** self._p.parts.powers.sum(axis=1)
        tidy = [[number(float(f"{c:.12g}")) for c in row] for row in weights]
        return sympy.Add(*(sympy.Add(*map(sympy.Mul, row, waves)) ** 2 for row in tidy))

    def __repr__(self) -> str:
        return f"p(w) = {sympy.sstr(self._formula(), full_prec=False)}"

    def _repr_latex_(self) -> str:
        return f"$$p(w) = {latex(self._formula())}$$"
