# Gray and Scott's spots, which grow and divide
import minipinn as mp

problem = mp.Problem(
    ["u_t = 0.16*laplacian(u) - u*v^2 + F*(1 - u)", "v_t = 0.08*laplacian(v) + u*v^2 - (F + k)*v"],
    {"t": (0, 2000), "x": (-32, 32), "y": (-32, 32)},
    ["u(t=0) = 1 - seed/2", "v(t=0) = seed/2"],
    fields=["u", "v"],
    periodic=["x", "y"],
    parameters={"F": 0.03, "k": 0.062, "seed": "exp(-(x^2 + 2*y^2 + x*y)/30)"},
)
s = mp.solve(problem, tol=1e-3)
animation = s.animate(frames=30, interval=150)
