# Fitting an epidemic to noisy counts
import numpy as np

import minipinn as mp

sir = mp.Problem(
    ["S' = -beta*S*I", "I' = beta*S*I - gamma*I"],
    {"t": (0, 40)},
    ["S(0) = 0.99", "I(0) = 0.01"],
    fields=["I", "S"],
    parameters={"beta": 0.5, "gamma": 0.15},
)
days = np.arange(1, 41)
counts = mp.solve(sir)(days) + np.random.default_rng(0).normal(0, 0.01, 40)  # synthetic
s = mp.solve(sir.replace(infer={"beta": 1, "gamma": 0.3}, data={"t": days, "I": counts}))
s.plot()
error = max(abs(s.parameters[name] / true - 1) for name, true in sir.parameters.items())
