"""Evolutions on a box whose answers hide something from a lattice, or from its windows."""

import re

import minipinn as mp

TURN = (0, "2*pi")
RING, TORUS = {"t": (0, 1), "x": TURN}, {"t": (0, 1), "x": TURN, "y": TURN}


def _posed(equation, domain, exact, walls=(), **keywords):
    """`exact` is called g in the text."""
    conditions = [f"u = g on t = {domain['t'][0]}", *walls]
    periodic = [] if walls else list(domain)[1:]
    return mp.Problem(
        equation,
        domain,
        conditions,
        parameters={"g": exact},
        exact="g",
        periodic=periodic,
        **keywords,
    )


def _made_for(operator, domain, exact, walls=()):
    return _posed(f"{operator} = " + re.sub(r"\bu(?=\b|_)", "g", operator), domain, exact, walls)


def steep_front(draw):
    """Cole and Hopf's solution, carried along by a stream."""
    nu, k, c = draw.decades(-2.5, 0), draw.one_of(1, 2, 3, 4, 5, 8, 9), draw.between(-3, 3)
    wave = f"{1 - draw.decades(-3.5, -0.5)}*exp(-{nu * k**2}*t)"
    phase = f"{k}*(x - ({c})*t)"
    exact = f"{c} + {2 * nu * k}*{wave}*sin({phase})/(1 + {wave}*cos({phase}))"
    return _posed(f"u_t + u*u_x = {nu}*u_xx", RING, exact)


def seeded_colony(draw):
    """Nothing diffuses, so a tiny seed grows into ever steeper edges."""
    seed = f"{draw.decades(-9, -2)}*exp({draw.decades(0, 2)}*(cos(x - {draw.between(0, 6)}) - 1))"
    rate = draw.between(5, 25)
    return _posed(f"u_t = {rate}*u*(1 - u)", RING, f"{seed}/({seed} + (1 - {seed})*exp(-{rate}*t))")


def sparse_harmonics(draw):
    wave = f"cos({draw.one_of(*range(2, 21))}*x)^{draw.one_of(1, 2, 3, 4, 5)}"
    return _posed("u_t = -u^3", RING, f"{wave}/sqrt(1 + 2*t*({wave})^2)")


def faint_ripple(draw):
    size, ripple = draw.decades(-9, 9), draw.decades(-7, -2)
    k, w = round(draw.decades(1, 2.5)), draw.decades(0, 2.5)
    exact = f"{size}*(sin(x + t) + {ripple}*cos({k}*x - {w}*t))"
    return _made_for(f"u_t - u_xx/100 + u^2/{size}", RING, exact)


def brief_flash(draw):
    t0, share = draw.one_of(0, 1000), draw.decades(-5, 0)
    flash = f"exp(-((t - {t0 + draw.between(0.1, 0.9)})/{draw.decades(-3, -1)})^2)"
    exact = f"cos(x) + {share}*{flash}*sin({draw.one_of(1, 7, 30)}*x)"
    return _made_for("u_t - u_xx + u^3", RING | {"t": (t0, t0 + 1)}, exact)


def wall_layer(draw):
    L, width = draw.decades(-4, 4), draw.decades(-3, -1)
    exact = f"cos(2*x/{L} + t) + exp(-x/{L}/{width}*(2 + sin(3*t)))"
    left = draw.one_of("u = g", "u_x = g_x", f"{L}*u_x - 3*u = {L}*g_x - 3*g")
    walls = [f"{left} on x = 0", f"u = g on x = {L}"]
    operator = f"u_t - {width}*{L}^2*u_xx + {L}*u*u_x/10"
    return _made_for(operator, {"t": (0, 1), "x": (0, L)}, exact, walls)


def drifting_spot(draw):
    age, place = draw.decades(-2.7, -1), draw.between(2, 4)
    spread = f"({age} + t/100)"
    spot = f"exp(-((x - {place} - t/5)^2 + (y - 3)^2)/{spread})*{age}/{spread}"
    exact = f"1 + {draw.decades(-3, 2)}*{spot}"
    return _posed("u_t + u_x/5 = laplacian(u)/400", TORUS, exact)


def unstable_plane(draw):
    seed, rate = draw.decades(-12, -3), draw.between(5, 30)
    exact = f"1 + {seed}*exp({rate}*t)*sin(x + y)"
    return _posed(f"u_t = laplacian(u) + {rate + 2}*(u - 1)", TORUS, exact)


def fading_plane(draw):
    """It all but dies out, and comes back."""
    depth = draw.between(3, 35)
    exact = f"exp(-{4 * depth}*t*(1 - t) - t/50)*cos(x)*cos(y)"
    return _posed(f"u_t = laplacian(u)/100 + {4 * depth}*(2*t - 1)*u", TORUS, exact)


def unstable_carrier(draw):
    """A plane wave is a solution, but any ripple on it grows."""
    a = draw.between(1, 6)
    return _posed("i*u_t + u_xx + abs(u)^2*u = 0", RING, f"{a}*exp(i*(x + ({a}^2 - 1)*t))")


MAKERS = [
    steep_front,
    seeded_colony,
    sparse_harmonics,
    faint_ripple,
    brief_flash,
    wall_layer,
    drifting_spot,
    unstable_plane,
    fading_plane,
    unstable_carrier,
]
