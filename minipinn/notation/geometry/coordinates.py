"""Polar, cylindrical and spherical coordinates, by their scale factors.

A step dx_l has the length h_l·dx_l, and a volume is Π w_l·dx_l, where w_l depends on x_l alone:

                        r     θ       φ           z
    cylindrical    h    1     r                   1        polar is the same, without z
                   w    r     1                   1
    spherical      h    1     r       r·sin θ
                   w    r²    sin θ   1

Then ∇f = Σ e_l·(∂f/∂x_l)/h_l, and ∇·F = Σ (∂F_l/∂x_l + F_l·w_l′/w_l)/h_l.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import sympy

from minipinn.checks import ProblemError, suggestion
from minipinn.notation.terms import coordinate

RADIUS, THETA, PHI = ("r", "rho", "ρ"), ("theta", "θ", "ϑ"), ("phi", "φ", "ϕ")
ROLES: dict[str, dict[str, tuple[str, ...]]] = {  # the names that each coordinate may have
    "cartesian": {},
    "polar": {"radius": RADIUS, "azimuth": THETA + PHI},
    "cylindrical": {"radius": RADIUS, "azimuth": THETA + PHI, "height": ("z",)},
    "spherical": {"radius": RADIUS, "zenith": THETA, "azimuth": PHI},
}
TYPED = 1e-5  # an angle this close to π or 2π means it, as 3.14159 does


@dataclass(frozen=True)
class Coordinates:
    """The kind that was declared, if any, and the name of the coordinate in each role."""

    kind: str | None = None
    radius: str | None = None
    azimuth: str | None = None  # the angle round the axis
    zenith: str | None = None  # the angle from the pole
    height: str | None = None

    @classmethod
    def read(cls, kind: Any, space: Mapping[str, tuple[float, float]]) -> "Coordinates":
        """`space` holds the interval of each coordinate of space."""
        if kind is not None and (not isinstance(kind, str) or kind not in ROLES):
            raise ProblemError(f"`coordinates` cannot be {kind!r}. {suggestion(kind, ROLES)}")
        if kind is None or not (roles := ROLES[kind]):
            return cls(kind)
        found = {role: x for role, names in roles.items() for x in space if x in names}
        if "radius" not in found or len(found) < len(space):
            wanted = ", ".join(names[0] for names in roles.values())
            raise ProblemError(
                f"{kind.title()} coordinates go by the names {wanted}, of which any but r may be "
                f"left out; `domain` has {', '.join(space) or 'only t'}. Rename them, or choose "
                "other `coordinates`."
            )
        for role, name in found.items():
            _require_range(role, name, *space[name])
        return cls(kind, **found)

    def scale(self, name: str) -> sympy.Expr:
        """h. With no θ, a sphere is seen on its equator."""
        if name not in (self.azimuth, self.zenith):
            return sympy.S.One
        on_a_parallel = name == self.azimuth and self.zenith
        return coordinate(self.radius) * (self.weight(self.zenith) if on_a_parallel else 1)

    def weight(self, name: str | None) -> sympy.Expr:
        """w."""
        if name == self.radius:
            return coordinate(name) ** (2 if self.kind == "spherical" else 1)
        return sympy.sin(coordinate(name)) if name == self.zenith else sympy.S.One

    def jacobian(self, names: Iterable[str]) -> sympy.Expr:
        """Π w, for an integral over these coordinates. With r go the angles that are left out."""
        turn = 1 if self.azimuth else 2 * sympy.pi
        pole_to_pole = 2 if self.kind == "spherical" and not self.zenith else 1
        whole = {self.radius: turn * pole_to_pole}
        return sympy.Mul(*(self.weight(name) * whole.get(name, 1) for name in names))

    def is_axis(self, name: str, value: float) -> bool:
        """Is this face of the box an axis or a pole? It has no area, and is no boundary."""
        if name == self.zenith:
            return min(value, math.pi - value) < TYPED
        return name == self.radius and value == 0

    @staticmethod
    def is_full_turn(low: float, high: float) -> bool:
        return high - low > 2 * math.pi - TYPED


def _require_range(role: str, name: str, low: float, high: float) -> None:
    if role == "radius" and low < 0:
        raise ProblemError(
            f"The radius {name} starts at {low:g}, but a radius cannot be negative. Start it at 0, "
            "which needs no condition."
        )
    if role == "zenith" and not 0 <= low < high < math.pi + TYPED:
        raise ProblemError(
            f"{name} is the angle from the pole, so it lies between 0 and pi; got ({low:g}, "
            f"{high:g}). Give it in radians. The angle round the axis is phi."
        )
    if role == "azimuth" and high - low > 2 * math.pi + TYPED:
        raise ProblemError(
            f"The angle {name} spans more than a full turn: ({low:g}, {high:g}). Give it in "
            'radians, as in (0, "2*pi").'
        )
