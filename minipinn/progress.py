"""Progress bars, which are drawn only where someone can watch them."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(wanted: bool, **options: Any) -> tqdm:
    """A bar on stderr if that is a terminal or a notebook, and otherwise one that draws nothing.

    A bar redraws its line many times a second. A log or a pipe would keep every one of those lines.
    """
    stream = sys.stderr  # None in a program that has no console
    notebook = type(stream).__module__.startswith("ipykernel.")
    terminal = hasattr(stream, "isatty") and stream.isatty()
    return tqdm(disable=not (wanted and (terminal or notebook)), **options)
