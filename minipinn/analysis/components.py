"""The connected pieces of a region, found on a grid. Each needs conditions of its own."""

import numpy as np

from minipinn.kernels import GRID_LIMIT, Array, Points, tensor_product
from minipinn.notation.terms import terms_of
from minipinn.problem.blocks.collocation import on_grid
from minipinn.problem.blocks.scatter import scattered
from minipinn.problem.equations import Equations
from minipinn.problem.residual import Residual

NODES = {1: 201, 2: 41, 3: 13, 4: 7}  # on each axis, by the number of coordinates
SCATTERED = 200  # points on an edge, in more coordinates than that


class Components:
    """The grid has a node between any two planes of the text, so it sees every flat gap or neck.

    A curved one may slip between the nodes. In too many coordinates for a grid, the region counts
    as one piece.
    """

    def __init__(self, equations: Equations) -> None:
        self.region = region = equations.region
        self.axes, self.count = region.axes([NODES.get(region.d, 2)] * region.d), 1
        if not region.cuts or region.d > GRID_LIMIT:
            return
        from scipy.sparse import coo_matrix, csgraph
        from scipy.spatial import KDTree

        for l, axis in enumerate(self.axes):
            planes = np.unique([value for k, value in equations.switches[0] if k == l])
            self.axes[l] = np.union1d(axis, np.r_[planes, (planes[1:] + planes[:-1]) / 2])
        inside = region.contains(x := tensor_product(self.axes))
        if not inside.any():
            return

        # Nodes are neighbours if no index differs by more than one, also across a period.
        shape = np.array([len(axis) for axis in self.axes])
        indices = tensor_product([np.arange(n, dtype=float) for n in shape])[inside]
        tree = KDTree(indices, boxsize=shape * region.periodic)
        i, j = tree.query_pairs(1, p=np.inf, output_type="ndarray").T
        graph = coo_matrix((np.ones(len(i)), (i, j)), shape=(len(indices),) * 2)
        self.count, self.labels = csgraph.connected_components(graph, directed=False)
        self.x, self.tree = x[inside], KDTree(x[inside] / region.lengths)

    def of(self, x: Array) -> np.ndarray:
        """The piece (n,) of each of the points x (n, d): that of the nearest node."""
        if self.count == 1:
            return np.zeros(len(x), dtype=int)
        return self.labels[self.tree.query(x / self.region.lengths)[1]]

    def points(self, residual: Residual) -> Array:
        """Points (n, d) at which a condition reads a field. One that links two faces has both."""
        if residual.x is not None:
            return residual.x
        if self.region.d > GRID_LIMIT:
            x = scattered(self.region, residual, SCATTERED, np.random.default_rng(0)).x
        else:
            x = on_grid(self.region, self.axes)(residual).x
        others = {term.at for term in terms_of(residual.formula)} - {residual.at, ()}
        return np.concatenate([x, *(Points(x).moved(dict(at)).x for at in others)])

    def name(self, piece: int) -> str:
        """Words to follow a clause about this piece. There are none if it is the only one."""
        if self.count == 1:
            return ""
        x, region = self.x[self.labels == piece], self.region
        if region.d == 1:
            place = f"from {region.name(x[0])} to {region.name(x[-1])}"
        else:
            offsets = np.linalg.norm((x - x.mean(axis=0)) / region.lengths, axis=1)
            place = f"around {region.name(x[offsets.argmin()])}"
        return f" on the separate piece of the region {place}"
