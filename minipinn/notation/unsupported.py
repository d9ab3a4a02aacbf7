"""What the notation cannot say, by name, each with the nearest thing that it can."""

import re

FRACTIONAL = (
    "A fractional derivative is not supported: an order is a whole number. A Caputo derivative of "
    "order 1/2 can be written as an integral, 2/sqrt(pi)*integral(u'(t - q^2), q, 0, sqrt(t))."
)
INFINITE = (
    "An infinite interval is not supported. Cut it off where the solution has died away, and check "
    "that a wider one gives the same answer."
)
INEQUALITY = (
    "An inequality is not supported as an equation or a condition. For an obstacle u >= g, add a "
    "penalty to the equation, as in -u'' = f + exp((g - u)/1e-3). To cut the domain, use `where`."
)
POINT_SOURCE = (
    "A point source in a plane is not supported: a delta lies on a whole line or surface. For a "
    "point source, write a narrow bump, as in exp(-((x - 0.4)^2 + (y - 0.6)^2)/0.01^2)/(pi*0.01^2)."
)
BY_WORD = {
    r"caputo|riemann_?liouville|riesz|frac(tional)?(_?(d|diff|derivative|laplacian))?": FRACTIONAL,
    r"inf|infty|infinity|oo": INFINITE,
    r"curl|rot|cross": "There is no curl or cross product. Write its components, as in v_x - u_y.",
    r"dirac(_?delta)?": "Dirac's delta is written delta(x - a).",
    r"int|integrate": "An integral is written integral(u), or integral(u(s), s, 0, t).",
}


def explanation(word: str) -> str | None:
    """For a name that was not declared, if it stands for one of these."""
    return next((text for key, text in BY_WORD.items() if re.fullmatch(key, word.lower())), None)
