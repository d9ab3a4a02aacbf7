"""Open any file that minipinn saved."""

import os
from typing import Any

from minipinn.operators import result
from minipinn.solution.files import saving, storage
from minipinn.solution.solution import Solution


def load(path: str | os.PathLike[str], network: Any = None) -> Any:
    """Read the Solution, or the fitted operator, that its `save` wrote.

    network: if it was trained with your own deep.Network, that network. Otherwise it is not used.
    """
    with storage.reading(path) as contents:
        if "operator" in contents:
            return result.rebuild(contents)
        if not saving.needs_network(contents):
            return Solution(**saving.attributes_from(contents))
    return Solution(**saving.attributes_from(contents, network))  # a fault here is no damage
