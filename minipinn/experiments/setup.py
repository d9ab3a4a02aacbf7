"""Everything about a run but its problem and its seed."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from minipinn.checks import suggestion, whole_number
from minipinn.fourier.network import Ansatz
from minipinn.operators import layers
from minipinn.optim.base import Optimizer
from minipinn.problem.blocks.points import PointCount
from minipinn.training.techniques import Batch, Weighting


@dataclass(frozen=True)
class Setup:
    """One way to train, for `compare` and `tune`: the arguments of `train` with these names."""

    network: Ansatz
    optimizer: Optimizer
    steps: int
    _: KW_ONLY
    points: PointCount | Mapping[str, ArrayLike] | None = None
    condition_points: int | None = None
    resample: int | None = None
    backend: str | None = None
    record: int | tuple[int, ...] = ()
    weighting: Weighting = None
    transform: str | Mapping[str, str] | None = None
    causal: float = 0.0
    batch: Batch = None
    windows: int = 1
    dtype: str = "float64"

    def __post_init__(self) -> None:
        if not isinstance(self.network, Ansatz) or not isinstance(self.optimizer, Optimizer):
            raise TypeError(
                "A Setup takes a network, an optimiser and a number of steps, as in "
                "Setup(FourierNet(500, Gaussian(2)), Adam(1e-3), 1000)."
            )
        whole_number("steps", self.steps, least=0)

    def replace(self, **changes: Any) -> "Setup":
        """A copy with settings changed wherever they are: `setup.replace(sigma=2, lr=1e-4)`."""
        known = dict(settings(self))
        for name in changes.keys() - known.keys():
            raise ValueError(f"This set-up has no setting {name!r}. {suggestion(name, known)}")
        return _replaced(self, changes)


class Fit(NamedTuple):
    """The set-up of an operator: the arguments of `operators.fit` that have these names."""

    model: layers.Architecture
    optimizer: Optimizer
    epochs: int
    loss: str = "l2"


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def settings(description: Any) -> Iterator[tuple[str, Any]]:
    """The name and value of each field of a dataclass, and of the dataclasses within it."""
    for name, value in fields_of(description).items():
        yield name, value
        if dataclasses.is_dataclass(value):
            yield from settings(value)


def _replaced(description: Any, changes: dict[str, Any]) -> Any:
    if not dataclasses.is_dataclass(description) or isinstance(description, type):
        return description
    values = {name: changes.get(name, old) for name, old in fields_of(description).items()}
    return type(description)(**{name: _replaced(v, changes) for name, v in values.items()})
