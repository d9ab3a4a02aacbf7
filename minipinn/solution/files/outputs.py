"""Where results may be written. The checks can run before a long computation, and change nothing.

A script must be able to run twice, and must destroy nothing else. So, unless the user says to
overwrite, a result replaces only an earlier one of its own kind, and never a problem's input.
"""

import itertools
import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from minipinn.checks import switch
from minipinn.problem.problem import Problem
from minipinn.problem.tables import sources


def check_replaceable(path: Path, is_ours: Callable[[Path], bool], overwrite: bool) -> None:
    """Refuse a file with contents that `is_ours` does not recognise as an earlier result."""
    switch("overwrite", overwrite)
    if not overwrite and path.is_file() and path.stat().st_size and not is_ours(path):
        raise ValueError(
            f"Writing {path} would destroy a file that is no earlier result of this kind. Choose "
            "another name, or pass overwrite=True (to the command, --overwrite)."
        )


def is_input(path: Path, problem: Problem) -> bool:
    """Was the problem, or an earlier solution among its parameters, read from this file?"""
    return bool(problem._sources and problem._sources & sources.of_file(path))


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


def check_distinct(paths: Iterable[Path]) -> None:
    """No two results may go to one file, under any names."""
    for first, second in itertools.combinations(paths, 2):
        both_exist = first.exists() and second.exists()
        if first.samefile(second) if both_exist else first.resolve() == second.resolve():
            raise ValueError(f"Two results would be written to {first}. Give each its own name.")


def csv_encoding(text: str) -> str:
    """Excel reads θ rightly only after a byte-order mark. Plain ASCII is best left without one."""
    return "ascii" if text.isascii() else "utf-8-sig"


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A name to write under. It is then renamed, so that a failure leaves the old file whole."""
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {target}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot save {target}: it is a folder. Name a file in it.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot save {target}: it is a pipe or a device. Name a file.")
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
