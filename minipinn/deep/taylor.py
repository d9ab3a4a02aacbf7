"""Taylor mode: carry a truncated Taylor series through a network, in place of a value.

    u(x + δ) = Σ_α u_α δ^α,      u_α = ∂^α u(x) / α!

α holds an order for each coordinate. A network only adds, multiplies, and applies linear maps and
functions of one variable, and each of those has a rule below. So one pass gives every derivative.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Orders = tuple[int, ...]
Function = Callable[[Any, Any, int], list[Any]]  # (xp, z, K) → f(z), f′(z), …, f⁽ᴷ⁾(z)


@dataclass(frozen=True)
class Taylor:
    """`terms` holds u_α, each (n, units) or broadcast to that. A missing one is zero."""

    terms: dict[Orders, Any]
    kept: tuple[Orders, ...]  # the α to keep, from zero up
    xp: Any

    @classmethod
    def of_points(cls, xp: Any, x: Any, wanted: Iterable[Orders]) -> "Taylor":
        """x + δ itself, for x (n, d), with enough terms for the wanted derivatives."""
        kept = sorted({lower for orders in wanted for lower in np.ndindex(*np.add(orders, 1))})
        slopes = {alpha: xp.asarray([alpha], dtype=x.dtype) for alpha in kept if sum(alpha) == 1}
        return cls({kept[0]: x} | slopes, tuple(kept), xp)

    def derivative(self, alpha: Orders) -> Any:
        """∂^α u, as (n, units)."""
        factorial = float(math.prod(map(math.factorial, alpha)))
        return self.xp.zeros_like(self.terms[self.kept[0]]) + factorial * self.terms.get(alpha, 0)

    def linear(self, function: Callable[[Any], Any]) -> "Taylor":
        """A linear map acts on each term alone."""
        return replace(self, terms={alpha: function(u) for alpha, u in self.terms.items()})

    def __matmul__(self, W: Any) -> "Taylor":
        return self.linear(lambda u: u @ W)

    def __add__(self, other: Any) -> "Taylor":
        terms = other.terms if isinstance(other, Taylor) else {self.kept[0]: other}
        return self._collected([*self.terms.items(), *terms.items()])

    def __mul__(self, other: Any) -> "Taylor":
        """(uv)_γ = Σ_{α+β=γ} u_α v_β"""
        if not isinstance(other, Taylor):
            return self.linear(lambda u: u * other)
        return self._collected(
            (gamma, u * v)
            for alpha, u in self.terms.items()
            for beta, v in other.terms.items()
            if (gamma := tuple(map(sum, zip(alpha, beta, strict=True)))) in self.kept
        )

    def through(self, f: Function) -> "Taylor":
        """f(u₀ + ε) = Σ_k f⁽ᵏ⁾(u₀) εᵏ / k!, where ε is the rest of the series."""
        zero = self.kept[0]
        value, *slopes = f(self.xp, self.terms[zero], max(map(sum, self.kept)))
        epsilon = replace(self, terms={a: u for a, u in self.terms.items() if a != zero})
        result, power = replace(self, terms={zero: value}), epsilon
        for k, slope in enumerate(slopes, start=1):
            result, power = result + power * slope, power * epsilon * (1 / (k + 1))
        return result

    def _collected(self, parts: Iterable[tuple[Orders, Any]]) -> "Taylor":
        terms: dict[Orders, Any] = {}
        for alpha, u in parts:
            terms[alpha] = terms[alpha] + u if alpha in terms else u
        return replace(self, terms=terms)


def side_by_side(*series: Taylor) -> Taylor:
    """The units of all the series, as one."""
    first = series[0]

    def term(alpha: Orders) -> Any:
        parts = [first.xp.zeros_like(u.terms[u.kept[0]]) + u.terms.get(alpha, 0) for u in series]
        return first.xp.concatenate(parts, axis=1)

    return replace(
        first, terms={a: term(a) for a in first.kept if any(a in u.terms for u in series)}
    )
