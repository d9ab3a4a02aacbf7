"""The symbol of an operator: what it does to the wave exp(2πi w·x).

With z = 2πi·w, each ∂/∂x_l multiplies that wave by z_l. So an operator with constant coefficients
multiplies it by a polynomial, in which z_l stands for ∂/∂x_l:

    D = ∂_t − 0.1·∂_xx        σ = z_t − 0.1·z_x² = 2πi·w_t + 0.1·(2π·w_x)²

Where p = |σ|² is small, the equation hardly sees a wave, so training corrects it slowly. Where p is
zero, the wave solves the equation.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from minipinn.core.polynomials import Polynomials
from minipinn.kernels import Array

# By the order of a derivative on each axis, its coefficient. That D is {(1, 0): 1, (0, 2): −0.1}.
Coefficients = Mapping[tuple[int, ...], complex]


@dataclass(frozen=True)
class SquaredSymbol:
    """p(w) = Σ_j P_j(w)², where the P_j are the real and imaginary parts of σ."""

    parts: Polynomials

    def __call__(self, w: Array) -> Array:
        """p at the frequencies w (m, d), as (m,)."""
        return (self.parts(w) ** 2).sum(axis=1)


def squared_symbol(operators: Sequence[Coefficients], d: int) -> SquaredSymbol:
    """p = Σ |σ|², over these operators in d coordinates.

    A single equation has one operator. A system has one for each equation and field, and then p is
    the squared Frobenius norm of its matrix of symbols (Paper A, appendix C.1).
    """
    powers = sorted({orders for operator in operators for orders in operator})
    rows: dict[tuple[int, str], Array] = {}  # the coefficients of each P_j that is not zero
    for index, operator in enumerate(operators):
        for orders, coefficient in operator.items():
            factor = (
                coefficient * 1j ** sum(orders) * (2 * np.pi) ** sum(orders)
            )  # of Π w_l^order_l
            for part, value in (("real", factor.real), ("imaginary", factor.imag)):
                if value:
                    row = rows.setdefault((index, part), np.zeros(len(powers)))
                    row[powers.index(orders)] = value
    weights = np.reshape(list(rows.values()), (len(rows), len(powers)))
    return SquaredSymbol(Polynomials(np.array(powers, dtype=int).reshape(-1, d), weights))
