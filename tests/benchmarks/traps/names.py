"""Names that suggest a meaning: a radius, or the field as a function's argument."""

import numpy as np

import minipinn as mp

from .case import UNIT, Case, Unbuilt


def radial(draw):
    """Written out, so nothing is left to the name."""
    r, n, outer = draw.one_of("r", "rho"), draw.one_of(1, 2), draw.between(1.5, 10)
    equation = draw.one_of(f"u'' + {n}*u'/{r} = 0", f"diff({r}^{n}*u_{r}, {r}) = 0")
    shell = mp.Problem(equation, {r: (1, outer)}, ["u(1) = 0", f"u({outer}) = 1"])
    potential = np.log if n == 1 else lambda r: 1 - 1 / r
    return Case(shell, lambda r: potential(r) / potential(outer))


def namesake(draw):
    """Here r or rho is a constant, and the function's argument stands for x."""
    name, size, b = draw.one_of("r", "rho"), draw.between(1, 9), draw.between(0.5, 3)
    load = draw.one_of(lambda x: np.exp(b * x), lambda position: np.exp(b * position))
    equation, parameters = f"laplacian(u) = {name}*f", {name: size, "f": load}
    rod = mp.Problem(equation, {"x": UNIT}, ["u = 0 on boundary"], parameters=parameters)
    return Case(rod, lambda x: size * (np.expm1(b * x) - x * np.expm1(b)) / b**2)


def ring(draw):
    r, outer = draw.one_of("r", "rho"), draw.between(1.5, 5)
    equation = draw.one_of("laplacian(u) = 0", "div(grad(u)) = 0", "∇²u = 0")
    domain, conditions = {r: (1, outer), "theta": (0, "2*pi")}, [f"u({r}=1) = 0"]
    conditions.append(f"u({r}={outer}) = 1")
    annulus = Unbuilt(equation, domain, conditions, lambda: {"periodic": "theta"})
    return Case(annulus, lambda r, theta: np.log(r) / np.log(outer))


def function_of_field(draw):
    b, hot = draw.between(0.005, 0.05), draw.between(100, 500)
    T, k = draw.one_of(("T", lambda T: 1 + b * T), ("u", lambda u: 1 + b * u))
    equation, conditions = f"diff(k*{T}_x, x) = 0", [f"{T}(0) = 0", f"{T}(1) = {hot}"]
    wall = Unbuilt(equation, {"x": UNIT}, conditions, lambda: {"fields": T, "parameters": {"k": k}})
    return Case(wall, lambda x: (np.sqrt(1 + x * ((1 + b * hot) ** 2 - 1)) - 1) / b)
