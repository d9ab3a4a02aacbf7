# Burgers' shock
import minipinn as mp

problem = mp.Problem(
    "u_t + u*u_x = 0.01/pi*u_xx",
    {"t": (0, 1), "x": (-1, 1)},
    ["u(t=0) = -sin(pi*x)", "u = 0 on boundary"],
    exact=mp.catalog.get("burgers-shock").exact,  # a spectral solver
)
s = mp.solve(problem, tol=1e-6)
s.plot(t=[0, 0.3, 1])
error = s.error()
