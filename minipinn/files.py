"""Open any file that minipinn saved."""

import os
from typing import Any

from minipinn.operators import result
from minipinn.solution import solution, storage


def load(path: str | os.PathLike[str]) -> Any:
    """Read the Solution, or the fitted operator, that its `save` wrote."""
    with storage.reading(path) as contents:
        return (result if "operator" in contents else solution).rebuild(contents)
