"""Random points of a mesh, on which the size of a field or of its error is measured."""

from typing import NamedTuple

import numpy as np

from minipinn.analysis.accuracy import rms
from minipinn.kernels import Array, Operators, Points
from minipinn.piecewise.nodes import Nodes
from minipinn.piecewise.patches import Located, Patches

SAMPLES = 2000
SAMPLES_IN_A_PATCH = 24


class Sample(NamedTuple):
    chosen: np.ndarray  # (n,) the positions of `uniform` among the points of the equations
    uniform: Located  # spread evenly over the region
    by_patch: Located  # as many in every patch, however small,
    weights: Array  # with the weights that make an L² norm of them

    def norms(self, model: Patches, minus: Patches | None = None) -> Array:
        """The root mean square over the region, for each field."""
        identity, result = Operators.derivatives((0,) * model.region.d), []
        for field in range(len(model.pieces[0].a)):
            values = model.apply(field, identity, self.by_patch)
            others = minus.apply(field, identity, Points(self.by_patch.x)) if minus else 0
            result.append(rms(self.weights * (values - others)))
        return np.array(result)


def draw(nodes: Nodes, rng: np.random.Generator) -> Sample:
    runs, x, volumes = nodes.runs[0], nodes.blocks[0].points.x, nodes.mesh.volumes
    patch, counts = runs.patches[runs.run, 0], np.bincount(runs.run)
    chances = volumes[patch] / counts[runs.run]
    by_volume = rng.choice(len(x), SAMPLES, p=chances / chances.sum())
    each = max(SAMPLES // len(counts), SAMPLES_IN_A_PATCH)
    by_patch = np.repeat(np.cumsum(counts), each) - 1 - rng.integers(np.repeat(counts, each))
    uniform, spread = (Located(x[chosen], pieces=patch[chosen]) for chosen in (by_volume, by_patch))
    return Sample(by_volume, uniform, spread, np.sqrt(len(counts) * volumes[patch[by_patch]]))
