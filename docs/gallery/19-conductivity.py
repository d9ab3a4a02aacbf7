# An unknown conductivity, from data with 1% noise
import numpy as np

import minipinn as mp

true = "1 + exp(-20*(x - 0.4)^2)/2"
rod = mp.Problem("-(k*u')' = 1", {"x": (0, 1)}, ["u(0) = 0", "u'(1) = 0"], parameters={"k": true})
x, forward = np.linspace(0, 1, 100), mp.solve(rod)
readings = forward(x) + np.random.default_rng(1).normal(0, 0.003, 100)  # synthetic
s = mp.solve(rod.replace(infer={"k(x)": 1}, data={"x": x, "u": readings}))
s["k"].plot().plot(x, forward["k"](x), "--")
error = np.linalg.norm(s["k"](x) - forward["k"](x)) / np.linalg.norm(forward["k"](x))
