"""Lists and dicts that cannot be changed, for the attributes of a Problem.

They compare, print and combine like ordinary ones, and a copy of one is an ordinary one.
"""

from typing import Any, NoReturn

import numpy as np

CANNOT_CHANGE = (
    "A Problem cannot be changed once it is built. Make a new one with replace, as in "
    'problem.replace(parameters={"k": 5}).'
)


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError(CANNOT_CHANGE)


class ReadOnlyList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class ReadOnlyDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = _refuse
    update = setdefault = pop = popitem = clear = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Columns(ReadOnlyDict):
    """Arrays by name, with the units that their titles gave."""

    def __init__(self, arrays: dict[str, Any], units: dict[str, str]) -> None:
        super().__init__(read_only(arrays))
        self.units = {name: units[name] for name in arrays if units.get(name)}

    def title(self, name: str) -> str:
        return f"{name} ({self.units[name]})" if name in self.units else name


def read_only(value: Any) -> Any:
    """A copy of a list, a dict or an array that refuses changes. Anything else stays as it is."""
    if isinstance(value, Columns):
        return value
    if isinstance(value, dict):
        return ReadOnlyDict({name: read_only(item) for name, item in value.items()})
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return ReadOnlyList(value) if isinstance(value, list) else value


def plain(value: Any) -> Any:
    """An ordinary list or dict in place of a read-only one. Units go back into the keys."""
    if isinstance(value, Columns):
        return {value.title(name): array for name, array in value.items()}
    return value.copy() if isinstance(value, ReadOnlyList | ReadOnlyDict) else value
