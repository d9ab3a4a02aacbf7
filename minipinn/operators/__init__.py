"""Neural operators: networks that map one sampled function to another (Paper B, section 4.5).

Training needs the extra `jax`; evaluating does not. Each model is written once, for an array
library `xp` that is NumPy or jax.numpy. Inside, arrays are (samples, *grid, channels).
"""

from minipinn.operators import tasks
from minipinn.operators.cno import CNO
from minipinn.operators.deeponet import DeepOKAN, DeepONet
from minipinn.operators.fit import fit
from minipinn.operators.fno import FNO
from minipinn.operators.metrics import errors, plot

__all__ = ["CNO", "FNO", "DeepOKAN", "DeepONet", "errors", "fit", "plot", "tasks"]
