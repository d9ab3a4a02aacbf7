"""What `infer` found, and how well it is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.analysis.accuracy import rms
from minipinn.kernels import Array
from minipinn.problem.equations import Equations

Z_95 = 1.96  # a normal variable is within this many standard deviations, 95 times in 100
SAMPLES = 500  # points at which a function's band is looked at


@dataclass(frozen=True, eq=False)
class Inferred:
    equations: Equations
    c: Array  # (size,) the constants, and the coefficients of the functions
    spread: Array | None = None  # (size, …) L, with L·Lᵀ the covariance of c, if that is known
    rivals: tuple[Array, ...] = ()  # other c that fit the data as well
    mirrored: tuple[Array, ...] = ()  # and those that differ only by a sign or a period

    def error(self, name: str, *x: Array) -> Any:
        """The standard error ‖φ·L‖ of an unknown, at its own coordinates x."""
        expansion = self.equations.expansions[name]
        if self.spread is None:
            return np.full(np.broadcast(0, *x).shape, np.inf)[()]
        with np.errstate(invalid="ignore"):
            errors = np.linalg.norm(expansion.features(x) @ self.spread[expansion.columns], axis=-1)
        return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)

    def band(self, name: str) -> tuple[float, float, str]:
        """A function's standard error over its size: the root mean square, the most, and where."""
        expansion, region = self.equations.expansions[name], self.equations.functions[name].region
        x = np.random.default_rng(0).uniform(region.low, region.high, (SAMPLES, region.d))
        x = np.vstack([region.somewhere, x[region.contains(x)]])[:, expansion.axes].T
        size = rms(expansion.features(x) @ self.c[expansion.columns])
        errors = self.error(name, *x) / max(size, abs(self.equations.constants[name]) or 1e-300)
        worst = zip(expansion.axes, x[:, errors.argmax()], strict=True)
        place = ", ".join(f"{region.names[l]}={value:.2g}" for l, value in worst)
        return rms(errors), float(errors.max()), place

    def constants(self) -> list[str]:
        """Such as "D = 0.1012 ± 0.0023", with no digits that the standard error would drown."""
        texts = []
        for name, value in self.equations.plain(self.c).items():
            error = self.error(name)
            if 0 < error < np.inf and 0 < abs(value) < np.inf:
                digits = np.floor(np.log10(abs(value))) - np.floor(np.log10(error)) + 2
                shown = f"{value:#.{np.clip(digits, 2, 10):.0f}g}".removesuffix(".")
                texts.append(f"{name} = {shown} ± {error:.2g}")
            else:
                texts.append(f"{name} = {value:.6g}")
        return texts

    def listed(self, c: Array) -> str:
        return ", ".join(f"{name} = {value:.4g}" for name, value in self.equations.plain(c).items())

    def sentences(self) -> str:
        """For the message of a result with data."""
        found = self.constants()
        for name in self.equations.functions:
            usual, most, place = self.band(name)
            found.append(f"{name} to ± {100 * usual:.2g}% (± {100 * most:.2g}% near {place})")
        text = f" Inferred {', '.join(found)}."
        if any(self.error(name) == np.inf for name in self.equations.plain(self.c)):
            text += (
                " The standard errors are unknown, since no measurement is to spare. Measure more, "
                "or give the noise as `sigma` in `data`."
            )
        else:
            smooth = " and smooth functions" if self.equations.functions else ""
            text += (
                f" These standard errors assume the right model{smooth}, independent noise, and "
                "errors small enough to act linearly."
            )
        if self.mirrored:
            others = "; and ".join(map(self.listed, self.mirrored))
            text += f" The data is fitted equally well by {others}. The guess chose between them."
        return text
