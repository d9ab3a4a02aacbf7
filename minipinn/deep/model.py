"""What all deep networks share: the way in, from coordinates, and the way out, to derivatives."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minipinn.checks import check_memory, suggestion, whole_number
from minipinn.deep.functions import cosine, sine
from minipinn.deep.taylor import Taylor, side_by_side
from minipinn.fourier.network import Ansatz, FourierNet
from minipinn.kernels import Array, Operators, Points
from minipinn.problem.problem import Problem

Arrays = dict[str, Any]  # the parameters, by name


class DeepNet(Ansatz):
    """A network's layers. A subclass gives their parameters and their formula."""

    widths: Sequence[int]
    features: FourierNet | None
    harmonics: Sequence[int]
    time_period: float | None = None

    def _initial(self, units: list[int], rng: np.random.Generator) -> Arrays:
        """The first parameters, for these numbers of units: the input, `widths`, the fields."""
        raise NotImplementedError

    def _layers(self, arrays: Arrays, h: Taylor) -> Taylor:
        """From the embedded input (n, units[0]) to the fields (n, units[-1])."""
        raise NotImplementedError

    def _plain(self, xp: Any, arrays: Arrays, h: Any) -> Any:
        """`_layers` on plain values (n, inputs): a Taylor series with only its first term."""
        return self._layers(arrays, Taylor({(): h}, ((),), xp)).terms[()]

    def _penalty(self, xp: Any, arrays: Arrays) -> Any:
        """The square root of a term that the network adds to the loss, or None."""

    def _has_order(self, order: int) -> bool:
        """Has it derivatives of this order? If not, small residuals at points prove nothing."""
        return True

    def _check_order(self, order: int) -> None:
        """Refuse or warn of a problem whose derivatives this network does not have."""

    @property
    def _per_unit(self) -> int:
        """How many numbers a unit passes to the next layer."""
        return 1

    def _units(self) -> int:
        """About how many numbers one point produces, on its way through all layers."""
        first = 2 * self.features.width if self.features else 8 * len(self.harmonics)
        return (first + sum(self.widths)) * self._per_unit

    def __post_init__(self) -> None:
        for name, example in (("widths", "[32, 32]"), ("harmonics", "[1, 2]")):
            given = getattr(self, name)
            if not np.iterable(given) or not (given := list(given)):
                raise ValueError(f"{name} must be a list of whole numbers, such as {example}.")
            numbers = tuple(whole_number(f"Each of {name}", number) for number in given)
            object.__setattr__(self, name, numbers)
        if not isinstance(self.features, FourierNet | None):
            raise TypeError(f"features must be a FourierNet, or None; got {self.features!r}.")
        if self.features:
            self._unused("harmonics", "a network without `features`", stacklevel=5)

    def _unused(self, setting: str, applies_to: str, stacklevel: int = 4) -> None:
        """Warn if a setting that has no effect here was changed from its default."""
        if (given := getattr(self, setting)) != getattr(type(self), setting):
            warnings.warn(
                f"{setting}={given} has no effect here: it applies only to {applies_to}. "
                "Leave it out.",
                stacklevel=stacklevel,
            )

    def _choose(self, setting: str, known: Sequence[str]) -> None:
        """Check a setting that names one of several options. Case and hyphens do not matter."""
        given = getattr(self, setting)
        for option in known:
            if str(given).lower().replace("-", "").replace("_", "") == option.replace("-", ""):
                return object.__setattr__(self, setting, option)
        raise ValueError(f"Unknown {setting} {given!r}. {suggestion(given, known)}")

    def _start(self, problem: Problem, grid: Sequence[float], seed: int) -> "Deep":
        domain, rng = problem.equations.region, np.random.default_rng(seed)
        arrays: Arrays = {}
        box, periodic, time = np.array([domain.low, domain.high]), domain.periodic.copy(), None
        if self.time_period:
            if "t" not in domain.names or "t" in problem.periodic:
                raise ValueError(
                    "time_period needs a coordinate named t that is not already periodic. "
                    "Leave it out."
                )
            time, arrays["speed"] = domain.names.index("t"), np.ones(1)
            box[1, time], periodic[time] = box[0, time] + self.time_period, True
        inputs = domain.d + (2 * len(self.harmonics) - 1) * int(periodic.sum())
        if self.features:
            arrays["w"] = self.features._frequencies(problem, grid, seed, rng)
            inputs = 2 * self.features.width
            if self.time_period:  # onto the lattice, as on any periodic axis
                w = arrays["w"] = arrays["w"].copy()
                w[:, time] = np.round(w[:, time] * self.time_period) / self.time_period
        elif not periodic.any():
            self._unused("harmonics", "a problem with a periodic coordinate", stacklevel=7)
        units = [inputs, *self.widths, len(problem.equations.fields)]
        count = self._per_unit * np.dot(units[1:], np.array(units[:-1], dtype=float))
        check_memory(8 * count, f"A network of {count:.0f} parameters", "Use smaller widths")
        arrays |= self._initial(units, rng)
        return Deep(self, arrays, box, periodic, time)


@dataclass(frozen=True)
class Deep:
    """A deep network with values for its parameters."""

    network: DeepNet
    arrays: Arrays
    box: Array  # (2, d): the low and the high corner
    periodic: np.ndarray  # (d,) of bool
    time: int | None = (
        None  # the axis whose period is trained: its side of the box / arrays["speed"]
    )

    def apply(self, field: int, operators: Operators, points: Points) -> Array:
        """The operators applied to one field at the points, as (q, n). NumPy does this."""
        chunks = np.array_split(points.x, 1 + len(points) * self.network._units() // 200_000)
        return np.hstack([self.values(np, self.arrays, x, [(field, operators)])[0] for x in chunks])

    def values(
        self, xp: Any, arrays: Arrays, x: Any, requests: Sequence[tuple[int, Operators]]
    ) -> list[Any]:
        """For each field and its operators, (q, n) values at x (n, d), from one pass."""
        wanted = [list(map(tuple, operators.orders.tolist())) for _, operators in requests]
        series = Taylor.of_points(xp, x, (alpha for orders in wanted for alpha in orders))
        u = self.network._layers(arrays, self._embedded(arrays, series))
        return [
            operators.weights @ xp.stack([u.derivative(alpha)[:, field] for alpha in orders])
            for (field, operators), orders in zip(requests, wanted, strict=True)
        ]

    def _embedded(self, arrays: Arrays, x: Taylor) -> Taylor:
        """cos and sin of 2πw·x, if there are `features`. Otherwise x, scaled to [−1, 1].

        A periodic coordinate enters only through waves of its period, so the fields repeat exactly.
        To train the period of time, let its clock run at a trained speed.
        """
        low, high = self.box
        if self.time is not None:
            x = (x + -low) * x.xp.where(np.arange(len(low)) == self.time, arrays["speed"], 1) + low
        if "w" in arrays:
            phase = x @ (2 * np.pi * arrays["w"].T)
            return side_by_side(phase.through(cosine), phase.through(sine))
        xi, axes = (x + -(low + high) / 2) * (2 / (high - low)), np.eye(len(low))
        if not self.periodic.any():
            return xi
        phase = xi @ (np.pi * np.kron(axes[:, self.periodic], self.network.harmonics))
        return side_by_side(
            xi @ axes[:, ~self.periodic], phase.through(cosine), phase.through(sine)
        )

    @property
    def formula(self) -> Any:
        """What networks have in common if they can share compiled code."""
        return repr((sorted(self.describe()["network"].items()), self.time))

    def describe(self) -> dict[str, Any]:
        """Plain data, for a saved file. The frequencies of `features` are among the arrays."""
        settings = vars(self.network) | {"kind": type(self.network).__name__, "features": None}
        return vars(self) | {"network": settings}
