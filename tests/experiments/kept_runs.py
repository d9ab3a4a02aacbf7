"""The sweep whose runs are kept in tests/data/runs-6ec560a. Run by a release, it writes its own:

python -P tests/experiments/kept_runs.py FOLDER
"""

import sys

import numpy as np

import minipinn as mp
from minipinn.experiments import Setup, compare

PROBLEM = mp.Problem(
    "u_t = k*u_xx + f",
    {"t": (0, 1), "x": (0, 1)},
    ["u(t=0) = x", "u = x on boundary"],
    parameters={"k": 0.1, "f": lambda t, x: np.where(x < t, 1, 2)},
    exact="x",
)
PLAIN = Setup(mp.FourierNet(3, mp.Gaussian(1)), mp.Adam(1e-2), 2, points=(4, 4))
SETUPS = {
    "plain": PLAIN,
    "redrawn": PLAIN.replace(init=mp.Informed(0.1), points=9, resample=1, optimizer=mp.GD(1e-4)),
}

if __name__ == "__main__":
    compare(PROBLEM, SETUPS, 1, folder=sys.argv[1], progress=False)
