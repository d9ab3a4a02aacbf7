"""A block is one equation or condition at its collocation points.

Its residual r should be zero. At each point, r is a formula in a few derivatives of the fields,

    r_i = R(F_1i, …, F_qi),        F_oi = D_o f(x_i)

where each D_o has constant coefficients, so that the kernels can apply it. All that is nonlinear or
varies in space belongs to R. The block also gives R's step of the chain rule, its pullback:

    ∂L/∂F_oi = ∂L/∂r_i · ∂R/∂F_oi

Burgers' equation u_t + u·u_x = 0.1·u_xx needs three operators, ∂_t − 0.1·∂_xx, 1 and ∂_x:

    def residual(values):
        linear, u, u_x = values[0]  # those of the first probe
        r = linear + u * u_x
        slopes = np.array([np.ones(len(r)), u_x, u])  # ∂R by each of the three
        return r, lambda by_r: [by_r * slopes]

    operators = Operators.of({(1, 0): 1, (0, 2): -0.1}, {(0, 0): 1}, {(0, 1): 1})
    burgers = Block("equation", [Probe(0, operators, points)], residual)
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
    points: Points  # Points(x) for an array x (n, d), or grid([ts, xs]), which is faster


@dataclass(frozen=True)
class Block:
    kind: str  # its term of the loss: "equation", or another name, such as "boundary"
    probes: Sequence[Probe]  # several, if it has several fields, or links two places
    residual: Callable[[Values], tuple[Array, Pullback]]


def linear_block(kind: str, probe: Probe, target: Array | float) -> Block:
    """The block for D f = target (n,), where the probe has the single operator D."""

    def residual(values: Values) -> tuple[Array, Pullback]:
        return values[0][0] - target, lambda by_r: [by_r[None]]

    return Block(kind, [probe], residual)
