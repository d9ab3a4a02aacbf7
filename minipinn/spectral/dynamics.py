"""Paper A's prediction of how gradient descent moves the error e = f − u, frequency by frequency.

    ∂ê/∂t = σ_a² div(ρ ∇(p ê)) − ρ p ê                                          (eq. 18)

ρ is the density of the network's frequencies, and p the symbol. The first term comes from moving
the frequencies. Without it each ê decays alone, at the rate ρ·p (eq. 27).

The paper's constants are those of a network divided by √(2m), on all of space. Ours is not
divided and lives in a box, whose frequencies are the lattice n/L. So ρ becomes the number of the
network's ±w_k that are nearest to each lattice point, and t the sum of the learning rates so far.
Like the paper, this leaves out the boundary and initial terms of the loss.
"""

from collections.abc import Sequence

import numpy as np

from minipinn.kernels import Array


def density(w: Array, lengths: Array, shape: tuple[int, ...]) -> Array:
    """ρ on a grid of this shape, in the order of np.fft, for frequencies w (m, d)."""
    modes = np.rint(np.concatenate([w, -w]) * lengths).astype(int)
    on_grid = (2 * np.abs(modes) <= shape).all(axis=1)
    rho = np.zeros(shape)
    np.add.at(rho, tuple(modes[on_grid].T), 1)
    return rho


def velocity(
    error: np.ndarray, rho: Array, p: Array, sigma_a: float, coordinates: Sequence[Array]
) -> np.ndarray:
    """∂ê/∂t, for ê, ρ and p on one grid of frequencies.

    `coordinates` holds x_l on the grid in space, for each axis along which the frequencies move.
    ∂/∂w_l of a transform is the transform of −2πi x_l times the function.
    """

    def derivative(g: np.ndarray, x: Array) -> np.ndarray:
        return np.fft.fftn(-2j * np.pi * x * np.fft.ifftn(g))

    diffusion = sum(derivative(rho * derivative(p * error, x), x) for x in coordinates)
    return sigma_a**2 * diffusion - rho * p * error
