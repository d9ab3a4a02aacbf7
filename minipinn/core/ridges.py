"""Exact draws from the density ∝ exp(−Σ_j P_j(w)²) on a box, however thin its ridges.

A ridge is the strip around the zeros of the P_j, where the density is large. The messages say sigma
for the concentration of sampling.py, as Informed does.

Rejection sampling proposes from an envelope that lies above the density, and keeps a proposal
with probability density / envelope. Here the box is cut into cells, and each cell takes the
smaller of two envelopes, both built on true lower bounds least_j ≤ |P_j|:

  flat    exp(−Σ_j least_j²).
  ridge   Where |∂P_j/∂w_l| ≥ g > 0, use v = P_j(w) as a variable in place of w_l. The ridge
          exp(−v²) is then a plain Gaussian: draw v, solve for w_l, and correct by g / |∂P_j/∂w_l|.

Cells that waste proposals are halved. Each proposal comes from a true envelope, so every draw is
exact however far the refinement has got.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from minipinn.core.polynomials import Polynomials
from minipinn.kernels import Array

BATCH = 4000  # proposals in a round
PATIENCE = 400  # rounds allowed for the envelope to find the density


class Cells(NamedTuple):
    """n boxes and their envelopes. On a lattice axis, low and high are whole numbers of steps."""

    low: Array  # (n, d)
    high: Array  # (n, d)
    log_mass: Array  # (n,) of the envelope
    least: Array  # (n, J)
    ridge: np.ndarray  # (n, 2): the j and l of a ridge envelope; j is −1 for a flat one
    slope: Array  # (n,): g
    cut: np.ndarray  # (n,): the axis to halve


@np.errstate(over="ignore", invalid="ignore")  # _envelope reports an overflow
def draw(P: Polynomials, bound: Array, step: Array, m: int, rng: np.random.Generator) -> Array:
    """m draws (m, d) with |w_l| ≤ bound_l. Where step_l > 0, w_l is a multiple of it."""
    lattice = step > 0
    if not len(P.weights):  # no polynomial: the density is uniform
        P = Polynomials(np.zeros((1, len(step)), dtype=int), np.zeros((1, 1)))
    unit = np.where(lattice, step, 1.0)
    P = Polynomials(P.powers, P.weights * np.prod(unit**P.powers, axis=1))  # in lattice steps
    reach = np.where(lattice, np.floor(bound / unit + 1e-9), bound)[None]
    cells = _envelope(P, -reach, reach, lattice)
    kept, count = [], 0
    for done in range(PATIENCE + 20 * m // BATCH):
        chance = np.exp(cells.log_mass - cells.log_mass.max())
        chosen = rng.choice(len(chance), BATCH, p=chance / chance.sum())
        w, ratio = _propose(P, Cells(*(column[chosen] for column in cells)), lattice, rng)
        accepted = rng.random(BATCH) < ratio
        kept.append(w[accepted])
        count += accepted.sum()
        if count >= m:
            return unit * np.concatenate(kept)[:m]
        if accepted.mean() < 0.3 and done < PATIENCE:
            cells = _halve(P, cells, np.unique(chosen[~accepted]), lattice)
    raise ValueError("The ridge is too thin to sample. Use a smaller sigma or bound.")


def _envelope(P: Polynomials, low: Array, high: Array, lattice: np.ndarray) -> Cells:
    least, least_slope, variation = P.bounds((low + high) / 2, (high - low) / 2)
    sides = high - low + lattice
    log_flat = np.log(sides).sum(axis=1) - (least**2).sum(axis=1)
    if not np.isfinite(log_flat).all() or not np.isfinite(variation).all():
        raise ValueError("sigma times the symbol overflows. Use a smaller sigma or bound.")

    # A ridge swaps the factor sides_l exp(−least_j²) of the flat mass for √π / g.
    with np.errstate(divide="ignore"):
        gain = np.log(least_slope * ~lattice * sides[:, None, :] / np.sqrt(np.pi))
    gain -= least[:, :, None] ** 2
    cell = np.arange(len(low))
    j, l = np.divmod(gain.reshape(len(low), -1).argmax(axis=1), low.shape[1])
    best = gain[cell, j, l]
    ridge = np.stack([np.where(best > 0, j, -1), l], axis=1)
    log_mass = log_flat - np.maximum(best, 0)
    return Cells(
        low, high, log_mass, least, ridge, least_slope[cell, j, l], variation.argmax(axis=1)
    )


def _propose(
    P: Polynomials, cells: Cells, lattice: np.ndarray, rng: np.random.Generator
) -> tuple[Array, Array]:
    """One proposal from each cell, and the ratio density / envelope there."""
    w = rng.uniform(cells.low, cells.high + lattice)
    w = np.where(lattice, np.floor(w), w)
    ratio = np.ones(len(w))
    for j, l in np.unique(cells.ridge[cells.ridge[:, 0] >= 0], axis=0):
        rows = np.flatnonzero((cells.ridge == (j, l)).all(axis=1))
        line = P.along(j, l, w[rows])
        v = rng.normal(scale=np.sqrt(0.5), size=len(rows))
        w[rows, l], found = _solve(line, v, cells.low[rows, l], cells.high[rows, l])
        slope = polyval(w[rows, l], polyder(line), tensor=False)
        ratio[rows] = found * cells.slope[rows] / np.abs(slope)
    excess = P(w) ** 2 - cells.least**2
    excess[np.arange(excess.shape[1]) == cells.ridge[:, :1]] = 0  # exp(−v²) is in the proposal
    return w, ratio * np.exp(-np.maximum(excess, 0).sum(axis=1))


def _solve(line: Array, v: Array, low: Array, high: Array) -> tuple[Array, np.ndarray]:
    """Where each monotone polynomial in `line` equals v, and whether that is in [low, high]."""
    starts_below = polyval(low, line, tensor=False) < v
    found = starts_below != (polyval(high, line, tensor=False) < v)
    for _ in range(54):
        middle = (low + high) / 2
        stays = (polyval(middle, line, tensor=False) < v) == starts_below
        low, high = np.where(stays, middle, low), np.where(stays, high, middle)
    return low, found


def _halve(P: Polynomials, cells: Cells, which: np.ndarray, lattice: np.ndarray) -> Cells:
    axis = cells.cut[which]
    low, high = cells.low[which], cells.high[which]
    cut = np.arange(low.shape[1]) == axis[:, None]
    middle = np.where(lattice, np.floor((low + high) / 2), (low + high) / 2)
    lows = np.concatenate([low, np.where(cut, middle + lattice, low)])
    highs = np.concatenate([np.where(cut, middle, high), high])
    filled = (highs - lows + lattice > 0).all(axis=1)
    halves = _envelope(P, lows[filled], highs[filled], lattice)
    pairs = zip(cells, halves, strict=True)
    return Cells(*(np.concatenate([np.delete(old, which, axis=0), new]) for old, new in pairs))
