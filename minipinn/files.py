"""Open any file that minipinn saved."""

import os
from typing import Any

from minipinn.operators import result
from minipinn.solution.files import saving, storage
from minipinn.solution.solution import Solution


def load(path: str | os.PathLike[str]) -> Any:
    """Read the Solution, or the fitted operator, that its `save` wrote."""
    with storage.reading(path) as contents:
        if "operator" in contents:
            return result.rebuild(contents)
        return Solution(**saving.attributes_from(contents))
