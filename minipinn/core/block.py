"""A block is one equation or condition at its collocation points.

Its residual r should be zero. At each point, r is a formula in a few derivatives of the fields,

    r_i = R(F_1i, …, F_qi),        F_oi = D_o f(x_i)

where each D_o has constant coefficients, so that the kernels can apply it. All that is nonlinear or
varies in space belongs to R. The block also gives R's step of the chain rule, its pullback:

    ∂L/∂F_oi = ∂L/∂r_i · ∂R/∂F_oi

For Burgers' equation u_t + u·u_x = 0.1·u_xx, take the operators (∂_t − 0.1·∂_xx, 1, ∂_x), and

    def residual(values):
        ((linear, u, u_x),) = values
        return linear + u * u_x, lambda by_r: [np.array([by_r, by_r * u_x, by_r * u])]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from minipinn.kernels import Array, Operators, Points

Values = Sequence[Array]  # for each probe, an array (q, n): F, or ∂L/∂F
Pullback = Callable[[Array], Values]  # from ∂L/∂r to ∂L/∂F


@dataclass(frozen=True, eq=False)
class Probe:
    """Which derivatives of which field, and where. It costs one call of a kernel."""

    field: int
    operators: Operators
    points: Points


@dataclass(frozen=True)
class Block:
    kind: str  # its term of the loss: "equation", or another name, such as "boundary"
    probes: Sequence[Probe]  # several, if it has several fields, or links two places
    residual: Callable[[Values], tuple[Array, Pullback]]


def linear_block(kind: str, probe: Probe, target: Array) -> Block:
    """The block for D f = target (n,), where the probe has the single operator D."""

    def residual(values: Values) -> tuple[Array, Pullback]:
        ((F,),) = values
        return F - target, lambda by_r: [by_r[None]]

    return Block(kind, [probe], residual)
