# The modes of a drum
from scipy.special import jn_zeros

import minipinn as mp

drum = mp.Problem(
    "-laplacian(u) = lam*u",
    {"x": (-1, 1), "y": (-1, 1)},
    "u = 0 on boundary",
    where="x^2 + y^2 < 1",
    infer={"lam": 0},
)
s = mp.eigen(drum, 4)[3]
s.plot()
error = abs(s.parameters["lam"] / jn_zeros(2, 1)[0] ** 2 - 1)
