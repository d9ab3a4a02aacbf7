"""Anderson's acceleration of a fixed-point iteration u ← g(u) (Anderson 1965).

Of the last few results g_i, take the mean Σ α_i·g_i whose step Σ α_i·(g_i − u_i) is least, with
Σ α_i = 1. On a linear problem this is GMRES.
"""

import numpy as np

from minipinn.kernels import Array

MEMORY = 3  # six take as many steps, and twice the space


class Anderson:
    def __init__(self) -> None:
        self.count = 0
        self.gram = np.zeros((MEMORY, MEMORY))  # the inner products of the steps

    def accelerated(self, new: np.ndarray, step: np.ndarray, sizes: Array) -> np.ndarray:
        """The next u, from g(u) and g(u) − u, as (fields, …). `sizes` are those of the fields."""
        results, steps = (a.reshape(len(a), -1).view(float) for a in (new, step))
        if not self.count:
            self.results, self.steps = np.empty((2, MEMORY, results.size))
            self.scales = np.divide(1, sizes, where=sizes > 1e-150, out=np.zeros(len(sizes)))
        i, n = self.count % MEMORY, min(self.count + 1, MEMORY)
        self.count += 1
        self.results[i] = results.ravel()
        np.multiply(steps, self.scales[:, None], out=self.steps[i].reshape(steps.shape))
        self.gram[i, :n] = self.gram[:n, i] = self.steps[:n] @ self.steps[i]

        # α ∝ G⁻¹·1, with the steps scaled to length one and a ridge for those that are dependent.
        lengths = np.sqrt(self.gram.diagonal()[:n]) + 1e-150
        G = self.gram[:n, :n] / lengths / lengths[:, None] + 1e-12 * np.eye(n)
        alpha = np.linalg.solve(G, lengths.min() / lengths) / lengths
        return (alpha / alpha.sum() @ self.results[:n]).view(new.dtype).reshape(new.shape)
