"""Deep networks for `train`. Training them needs the extra `jax`; evaluating ours does not.

Each of ours is written once, for an array library `xp` that is NumPy or jax.numpy.
"""

from minipinn.deep.kan import KAN
from minipinn.deep.mlp import MLP
from minipinn.deep.own_network import Network

__all__ = ["KAN", "MLP", "Network"]
