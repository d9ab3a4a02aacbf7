"""An activation that is written as a formula in z. SymPy finds its derivatives for Taylor mode.

The text is read by the parser of notation/, and is never executed.
"""

import functools
from typing import Any

import numpy as np
import scipy.special
import sympy

from minipinn.notation.functions import Bound, bind, evaluate, operations
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope

Z = sympy.Symbol("z", real=True)
NAMED = {"relu": "max(z, 0)"}
SAMPLES = np.linspace(-8, 8, 2**13 + 1)  # where a formula is examined; z seldom leaves this range
NEGLIGIBLE_JUMP = 1e-6  # as a part of the function's largest value


def formula(xp: Any, z: Any, K: int, text: str) -> list[Any]:
    """[f(z), f′(z), …, f⁽ᴷ⁾(z)], as in functions.py."""
    if xp is np:
        with np.errstate(all="ignore"):  # in a branch of `where` that is not taken
            return [_function(text, k, np, scipy.special)({Z: z}) + 0 * z for k in range(K + 1)]
    import jax.scipy.special  # `xp` is JAX's, so it is loaded

    # z − held is zero, but gives each the slope that SymPy found. JAX's own would be NaN wherever a
    # branch that is not taken is undefined.
    held = jax.lax.stop_gradient(z)
    f = [_function(text, k, xp, jax.scipy.special)({Z: held}) for k in range(K + 2)]
    return [f[k] + f[k + 1] * (z - held) for k in range(K + 1)]


def check(text: str) -> None:
    """Raise a ValueError unless the text is a usable function of z."""
    f = derivative(text, 0)
    if f.free_symbols != {Z}:
        raise ValueError("It does not depend on z.")
    if f.has(sympy.besselj):
        raise ValueError("JAX has no besselj.")
    if (undefined := ~np.isfinite(_sampled(text, 0))).any():
        z = min(SAMPLES[undefined], key=abs)
        raise ValueError(f"It has no value at z = {z:.3g}, and z takes values of both signs.")


def missing_order(text: str, order: int) -> int | None:
    """The lowest derivative up to `order` that does not exist."""
    return first_jump([_sampled(text, k) for k in range(order + 1)], SAMPLES[1] - SAMPLES[0])


def first_jump(derivatives: Any, gap: float) -> int | None:
    """From samples of f, f′, … that are `gap` apart: the first whose predecessor jumps.

    Between neighbouring samples, a continuous function changes by about its slope times their gap.
    """
    for k in range(1, len(derivatives)):
        f, slope = derivatives[k - 1], np.abs(derivatives[k])
        allowed = 2 * gap * (slope[1:] + slope[:-1]) + NEGLIGIBLE_JUMP * np.abs(f).max()
        if not (np.isfinite(allowed) & (np.abs(np.diff(f, axis=0)) <= allowed)).all():
            return k
    return None


@functools.lru_cache(maxsize=256)
def derivative(text: str, k: int) -> sympy.Expr:
    """f⁽ᵏ⁾. A step counts as flat."""
    if k == 0:
        return parse(Parser.scalar, NAMED.get(text, text), Scope(values={"z": Z}))
    return derivative(text, k - 1).diff(Z).replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)


def _sampled(text: str, k: int) -> Any:
    return evaluate(derivative(text, k), {Z: SAMPLES}, len(SAMPLES))


@functools.lru_cache(maxsize=256)
def _function(text: str, k: int, xp: Any, special: Any) -> Bound:
    table = operations(xp, special)
    return bind(derivative(text, k), {}, table, _python_number)


def _python_number(part: sympy.Basic, value: Any) -> Bound:
    """Such a number leaves float32 as it is, and an int exponent makes z² a product."""
    if not isinstance(value, tuple):  # which would be one case of a `where`
        value = int(value) if part.is_Integer and abs(value) < 2**31 else np.asarray(value).item()
    return lambda _: value
