"""How far predicted functions are from the true ones, at large scales and at small."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minipinn import plots, spectral
from minipinn.checks import whole_number
from minipinn.kernels import Array
from minipinn.operators.spectrum import log_spectrum
from minipinn.plots import operators as pictures
from minipinn.spectral.transform import pair, samples


def errors(pred: ArrayLike, true: ArrayLike) -> dict[str, float]:
    """Four errors of arrays (samples, *grid), each over all the samples together.

    field, Barron, second derivative: the relative L² error of v, of each sample's Barron norm, and
        of the Laplacian by second differences. Against zero it is the absolute error.
    spectrum: the root mean square of 𝓑(pred) − 𝓑(true), in decades of energy
    """
    f, u = pair(functions("pred", pred), true)
    spread, space = u.std() if np.ptp(u) else 1.0, range(1, u.ndim)

    def relative(measure: Any) -> float:
        norm = np.linalg.norm(measure(u)) or np.sqrt(measure(u).size)
        return float(np.linalg.norm(measure(f) - measure(u)) / norm)

    miss = log_spectrum(np, (f - u.mean()) / spread) - log_spectrum(np, (u - u.mean()) / spread)
    return {
        "field": relative(np.asarray),
        "spectrum": float(np.sqrt(np.mean(miss**2))),
        "Barron": relative(lambda v: spectral.barron_norm(v, u.shape[1:], space)),
        "second derivative": relative(_laplacian),
    }


def plot(
    predictions: Mapping[str, ArrayLike], true: ArrayLike, sample: int = 0, ax: Any = None
) -> np.ndarray:
    """A row for each labelled prediction, with one sample and the mean spectrum of all.

    In 1-D these are the panels of Paper B's figure 10. In 2-D they are those of its figure 9: the
    truth gets the first row, and the gradient's size and the Laplacian are added.
    """
    u = functions("true", true)
    if not isinstance(predictions, Mapping) or not predictions:
        raise TypeError('predictions must be a dict such as {"FNO": operator(inputs)}.')
    if whole_number("sample", sample, least=0) >= len(u):
        raise ValueError(f"There are only {len(u)} samples, counted from 0; got sample={sample}.")
    rows = [("true", u)] * (u.ndim == 3) + [(str(k), pair(f, u)[0]) for k, f in predictions.items()]
    panels = plots.require_panels(ax, len(rows), 2 * (u.ndim - 1))
    for (label, f), (first, second, *others) in zip(rows, panels, strict=True):
        spectra = {"true": _mean_spectrum(u), "predicted": _mean_spectrum(f)}
        if f is u:
            del spectra["predicted"]
        pictures.beside(spectra, "cycles", "energy", label, second).set_yscale(
            "log" if np.ptp(u) else "linear"
        )
        second.locator_params(axis="x", integer=True)
        if u.ndim == 2:
            x = np.arange(u.shape[1])
            lines = {"true": (x, u[sample]), "predicted": (x, f[sample])}
            pictures.beside(lines, "grid point", "v", label, first)
            continue
        views = zip(_views(f[sample]).items(), _views(u[sample]).values(), strict=True)
        for ((name, image), like), panel in zip(views, [first, *others], strict=True):
            pictures.image(image, like, f"{label}: {name}", panel)
    limits = [panel.get_ylim() for panel in panels[:, 1]]
    for panel in panels[:, 1]:  # one scale, so that the rows can be compared
        panel.set_ylim(np.min(limits), np.max(limits))
    return panels


def functions(name: str, values: ArrayLike) -> Array:
    """`values` as finite samples of functions on a 1-D or 2-D grid."""
    try:
        u = np.asarray(values)
    except ValueError:
        raise ValueError(f"The {name} differ in shape. Resample them onto one grid.") from None
    if u.ndim not in (2, 3) or min(u.shape[1:]) < 3:
        raise ValueError(
            f"{name} must have the shape (samples, n) or (samples, n, m), with at least 3 points "
            f"an axis; got {u.shape}. Leave out any axis for channels."
        )
    return samples(name, u)


def _laplacian(v: Array) -> Array:
    """At the inner points of (samples, *grid), with unit spacing."""
    inner = [slice(None)] + [slice(1, -1)] * (v.ndim - 1)
    parts = [np.diff(v[*inner[:l], :, *inner[l + 1 :]], 2, axis=l) for l in range(1, v.ndim)]
    return np.sum(parts, axis=0)


def _mean_spectrum(v: Array) -> tuple[Array, Array]:
    """From one cycle of the shortest axis to the last full shell."""
    grid = np.array(v.shape[1:])
    w, energy = spectral.energy_spectrum(v, grid / grid.min(), range(1, v.ndim))
    return w[1 : grid.min() // 2 + 1], energy[1 : grid.min() // 2 + 1]


def _views(v: Array) -> dict[str, Array]:
    return {"v": v, "|∇v|": np.hypot(*np.gradient(v)), "Laplacian": _laplacian(v[None])[0]}
