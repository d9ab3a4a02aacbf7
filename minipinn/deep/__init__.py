"""Deep networks for `train`. Training them needs the extra `jax`; evaluating them does not.

Each is written once, for an array library `xp` that is NumPy or jax.numpy.
"""

from minipinn.deep.kan import KAN
from minipinn.deep.mlp import MLP

__all__ = ["KAN", "MLP"]
