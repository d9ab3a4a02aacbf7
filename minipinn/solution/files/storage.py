"""The saved file: one .npz of arrays, and a JSON header that says where each belongs. No pickle."""

import json
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from minipinn.checks import check_memory, file_path
from minipinn.solution.files import outputs
from minipinn.solution.files.migrate import FORMAT, migrate

OTHER_FORMATS = r"\.([ct]sv|txt|json|toml|xlsx?|mat|nc|h5|hdf5|vt[ku]|npy|pkl|png|pdf|svg|jpe?g)"
# What reading a damaged or foreign file can raise.
DAMAGE = (
    ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, RuntimeError,
    MemoryError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


def write(path: str | os.PathLike[str], contents: dict[str, Any], overwrite: bool) -> None:
    target = file_path("path", path)
    outputs.check_replaceable(target, is_saved, overwrite)
    if re.fullmatch(OTHER_FORMATS, target.suffix, re.IGNORECASE):
        warnings.warn(
            f"{target} has a misleading name: save writes a NumPy archive for minipinn.load, never "
            f"a {target.suffix} file. End the name with .npz. For a table of values, use export.",
            stacklevel=3,
        )
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if np.ndim(value) == 0 and np.asarray(value).dtype == object:  # a Fraction, say
            return float(value)
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {"$array": name}

    header = json.dumps({"format": FORMAT, **contents}, default=set_aside)
    with outputs.replacing(target) as temporary, temporary.open("wb") as file:
        np.savez(file, header=np.frombuffer(header.encode(), dtype=np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def is_saved(path: Path) -> bool:
    """Did `write` make this file? A user's own .npz may have an array named header too."""
    try:
        with path.open("rb") as file:
            arrays = np.lib.npyio.NpzFile(file)
            header = json.loads(arrays["header"].tobytes())
            has_own_names = all(re.fullmatch(r"header|array\d+", name) for name in arrays)
            return has_own_names and header.keys() >= {"format", "message", "history"}
    except DAMAGE:
        return False


@contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """The contents of a file. Whatever fails while they are used is reported as damage."""
    with file_path("path", path).open("rb") as file:
        try:
            arrays: Any = np.lib.npyio.NpzFile(file)
            size = sum(member.file_size for member in arrays.zip.infolist())
            check_memory(size / 8, "Its arrays", "Check the file")
            contents = json.loads(
                arrays["header"].tobytes(),
                object_hook=lambda entry: arrays[entry["$array"]] if "$array" in entry else entry,
            )
            if contents["format"] <= FORMAT:
                yield migrate(contents)
                return
        except DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not saved by minipinn ({error}). "
                "Restore it from a copy, or run and save again."
            ) from error
    raise ValueError(
        f"{path} has format {contents['format']}, from a newer minipinn. Upgrade minipinn."
    )
