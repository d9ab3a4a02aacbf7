# Flow past a step, at Re 100
import minipinn as mp

momentum = ["u*u_x + v*u_y + p_x = laplacian(u)/100", "u*v_x + v*v_y + p_y = laplacian(v)/100"]
ends = ["u(x=-1) = 24*(y - 0.5)*(1 - y)", "u_x(x=4)/100 = p(x=4)", "v_x(x=4) = 0"]
channel = mp.Problem(
    [*momentum, "u_x + v_y = 0"],
    {"x": (-1, 4), "y": (0, 1)},
    [*ends, "u = 0 on rest", "v = 0 on rest"],
    fields=["u", "v", "p"],
    where="x >= 0 or y >= 0.5",
)
s = mp.solve(channel, tol=0.02)
s.plot_flow("u", "v")
