"""What a maker of problems returns, and the tools that makers share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import erf

import minipinn as mp

UNIT = (0, 1)


class Unbuilt(NamedTuple):
    """A Problem that is built only when it is tried, since building it may fail or take a solve."""

    equation: str
    domain: dict
    conditions: list
    keywords: Callable = dict  # returns the other keywords of Problem

    def build(self):
        return mp.Problem(self.equation, self.domain, self.conditions, **self.keywords())


class Case(NamedTuple):
    """A problem and what is right for it. With nothing given as right, it must not converge."""

    problem: mp.Problem | Unbuilt
    answer: Callable | None = None  # of the coordinates; for a system, one array for each field
    narrow: dict | None = None  # by coordinate, the places where the answer changes fast
    inside: Callable | None = None  # of the coordinates, if the region is not the whole box
    integrals: dict | None = None  # by formula, its integral, to be asked of the solution
    eigenvalues: list | None = None  # those nearest to the guess, in rising order
    constants: dict | None = None  # by name, the true values of what is inferred


class Draw:
    """Random numbers of four digits, so that the text of a problem states them exactly."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return float(f"{self.rng.uniform(low, high):.4g}")

    def decades(self, low, high):
        return float(f"{10 ** self.rng.uniform(low, high):.4g}")

    def one_of(self, *options):
        return options[self.rng.integers(len(options))]


class Bump:
    """A bump of area 1 in the coordinate `name`, at c and of width w, with its two integrals."""

    def __init__(self, draw, name, shapes=("gaussian", "lorentzian", "tanh", "box")):
        self.c, self.w = c, w = draw.between(0.1, 0.9), draw.decades(-6, -2)
        self.shape, z = draw.one_of(*shapes), f"(({name} - {c})/{w})"
        self.text = {
            "gaussian": f"exp(-{z}^2)/({w}*sqrt(pi))",
            "lorentzian": f"1/(pi*{w}*(1 + {z}^2))",
            "tanh": f"(1 - tanh({z})^2)/(2*{w})",
            "box": f"where(abs({name} - {c}) < {w}, 0.5/{w}, 0)",
        }[self.shape]
        self.narrow = {name: [c - w, c, c + w]}

    def once(self, x):
        """The integral from 0 to x."""
        step = {
            "gaussian": erf,
            "lorentzian": lambda z: 2 / np.pi * np.arctan(z),
            "tanh": np.tanh,
            "box": lambda z: np.clip(z, -1, 1),
        }[self.shape]
        return (step((x - self.c) / self.w) - step(-self.c / self.w)) / 2

    def twice(self, x):
        """A function whose second derivative is the bump, and which is zero at 0 and at 1."""
        ramp = {
            "gaussian": lambda z: z * erf(z) + np.exp(-(z**2)) / np.sqrt(np.pi),
            "lorentzian": lambda z: (2 * z * np.arctan(z) - np.log1p(z**2)) / np.pi,
            "tanh": lambda z: np.logaddexp(z, -z),
            "box": lambda z: np.where(abs(z) < 1, (z**2 + 1) / 2, abs(z)),
        }[self.shape]
        at, left, right = (self.w / 2 * ramp((s - self.c) / self.w) for s in (x, 0.0, 1.0))
        return at - (1 - x) * left - x * right

    def weigh(self, function):
        """The integral from 0 to 1 of the bump times a smooth function."""
        x, weights = quadrature(0, 1, [self.c - self.w, self.c, self.c + self.w], fine=True)
        z = (x - self.c) / self.w
        height = {
            "gaussian": np.exp(-(z**2)) / np.sqrt(np.pi),
            "lorentzian": 1 / (np.pi * (1 + z**2)),
            "tanh": (1 - np.tanh(z) ** 2) / 2,
            "box": (abs(z) < 1) / 2,
        }[self.shape]
        return weights @ (height * function(x)) / self.w


def quadrature(low, high, places, fine):
    """Gauss's rule on panels that shrink geometrically towards each place, to 1e-9 of the whole."""
    steps = (high - low) * np.geomspace(1e-9, 0.1, 33 if fine else 13)
    graded = np.add.outer(np.array(places, float), np.r_[-steps, 0, steps]).ravel()
    edges = np.unique(np.r_[np.linspace(low, high, 201 if fine else 13), graded].clip(low, high))
    nodes, weights = np.polynomial.legendre.leggauss(6 if fine else 3)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def trajectory(rates, start, end, method="LSODA"):
    """SciPy's solution of y' = rates(*y) from y(0) = start, as a function of t up to `end`."""
    tolerances = {"rtol": 1e-12, "atol": 1e-24, "first_step": 1e-12 * end}
    run = solve_ivp(
        lambda t, y: rates(*y), (0, end), start, method, dense_output=True, **tolerances
    )
    assert run.success, run.message
    return run.sol
