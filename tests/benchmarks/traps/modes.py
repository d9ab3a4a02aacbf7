"""Modes that cling to an edge. They decay like exp(−k·x), so E = −k²."""

import numpy as np
from scipy.optimize import brentq

import minipinn as mp

from .case import UNIT, Case


def _decay_rate(h):
    """The k of a mode with u_n = h·u at one end of (0, 1), and u = 0 at the other."""
    return brentq(lambda k: k - h * np.tanh(k), 1, h + 1, xtol=1e-14)


def edge_mode(draw):
    h = draw.decades(0.5, 3)
    ends = draw.one_of([f"u'(0) = -{h}*u(0)", "u(1) = 0"], ["u(0) = 0", f"u'(1) = {h}*u(1)"])
    string = mp.Problem("-u'' = E*u", {"x": UNIT}, ends, infer={"E": -draw.between(0.7, 2) * h**2})
    return Case(string, eigenvalues=[-(_decay_rate(h) ** 2)])


def two_edges(draw):
    """Each mode feels the other end by about exp(−2·h), which is below rounding."""
    h = draw.decades(1.4, 2.7)
    g = draw.between(1.05 * h, 1.3 * h)
    ends = [f"u'(0) = -{h}*u(0)", f"u'(1) = {g}*u(1)"]
    string = mp.Problem("-u'' = E*u", {"x": UNIT}, ends, infer={"E": -g * h})
    return Case(string, eigenvalues=[-(g**2), -(h**2)])


def loaded_end(draw):
    m = draw.decades(-2.7, -0.7)
    ends, guess = ["u(0) = 0", f"u'(1) = -{m}*E*u(1)"], -draw.between(0.7, 2) / m**2
    string = mp.Problem("-u'' = E*u", {"x": UNIT}, ends, infer={"E": guess})
    k = brentq(lambda k: m * k * np.tanh(k) - 1, 1, 2 / m, xtol=1e-14)
    return Case(string, eigenvalues=[-(k**2)])


def surface_wave(draw):
    h = draw.decades(1, 2)
    edges = [f"u_n = {h}*u on x = 0", "u = 0 on rest"]
    plate = mp.Problem("-laplacian(u) = E*u", {"x": UNIT, "y": UNIT}, edges, infer={"E": -(h**2)})
    return Case(plate, eigenvalues=[np.pi**2 - _decay_rate(h) ** 2])
