"""Check where results will go before they are computed, so that no long run ends unsaved."""

import itertools
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def check_figure(path: Path) -> None:
    check_file(path)
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"Cannot write a figure to {path}: end its name with .png, .pdf or .svg.")


def check_file(path: Path) -> None:
    """Open the file for writing, and leave it as it was."""
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
    existed = path.exists()
    if existed and not path.is_file():  # a pipe or a device, which opening would disturb
        return
    try:
        path.open("ab").close()
    except OSError as error:
        raise ValueError(f"Cannot write {path}: {error.strerror}. Name another file.") from None
    if not existed:
        path.resolve().unlink()


def check_folder(path: Path) -> None:
    """New files must be allowed in the folder, or in its parent if it is yet to be made."""
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(
            f"Cannot write in {path}: {error.strerror}. Name another folder."
        ) from None


def check_distinct(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """No output may be an input or another output, under any name. None is one that is unused."""
    used = [path for path in outputs if path]
    for output, source in itertools.product(used, inputs):
        if _same(output, source):
            raise ValueError(f"Writing {output} would overwrite an input. Name another file.")
    for first, second in itertools.combinations(used, 2):
        if _same(first, second):
            raise ValueError(f"Two results would be written to {first}. Give each its own name.")


def _same(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
