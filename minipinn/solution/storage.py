"""The saved file: one .npz of arrays, and a JSON header that says where each belongs. No pickle."""

import json
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import sympy

from minipinn.checks import ProblemError, check_memory, file_path
from minipinn.notation.functions import PythonFunction
from minipinn.notation.parser import Parser, parse
from minipinn.notation.scope import Scope
from minipinn.problem.callables import has_complex_values
from minipinn.problem.problem import Problem
from minipinn.problem.tables.table import Table
from minipinn.solution import outputs
from minipinn.solution.status import Status

FORMAT = 2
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
                yield contents
                return
        except DAMAGE as error:
            raise ValueError(
                f"{path} is damaged, or was not saved by minipinn ({error}). "
                "Restore it from a copy, or run and save again."
            ) from error
    raise ValueError(
        f"{path} has format {contents['format']}, from a newer minipinn. Upgrade minipinn."
    )


def status_of(contents: dict[str, Any]) -> Status:
    """Format 1 has no status. Its fixed wordings stand for one."""
    if "status" in contents:
        return Status(contents["status"])
    if contents.get("converged"):
        return Status.CONVERGED
    openings = {
        "Diverg": Status.DIVERGED,
        "Interrupted": Status.INTERRUPTED,
        "Took": Status.COMPLETED,
    }
    found = (status for word, status in openings.items() if contents["message"].startswith(word))
    return next(found, Status.STALLED)


def from_format_1(contents: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """A solution in format 1 has time windows where format 2 has patches, and no estimate."""
    region, pieces = problem.equations.region, contents["pieces"]
    axis, end = contents["model"]["axis"], contents["model"]["end"]
    everywhere = np.outer([-np.inf, np.inf], np.ones(region.d))
    boxes = np.tile(everywhere, (len(pieces), 1, 1))
    boxes[1:, 0, axis] = boxes[:-1, 1, axis] = [piece["box"][0, axis] for piece in pieces[1:]]
    everywhere[1, axis] = end
    model: dict[str, Any] = {
        "boxes": boxes,
        "anchors": np.clip(region.low, boxes[:, 0], boxes[:, 1]),
        "reached": everywhere if end < np.inf else None,
        "curves": [],
    }
    return contents | {"model": model, "estimate": np.inf}


def describe(problem: Problem) -> dict[str, Any]:
    """The problem's keywords. A Python function cannot be saved, so a marker takes its place."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: plain(item) for name, item in value.items()}
        if isinstance(value, Table):
            return {"$table": value._values, "axes": dict(value._axes), "degree": value._degree}
        if callable(value):
            return {"$function": True} | ({"complex": True} if has_complex_values(value) else {})
        return value

    description = plain(problem._keywords())
    for name, value in description["parameters"].items():
        if isinstance(value, dict) and "$function" in value:
            call = next(iter(problem.scope.values[name].atoms(PythonFunction)))
            value["arguments"] = [x.name for x in call.args]
    return description


def rebuild(description: dict[str, Any]) -> Problem:
    def restore(name: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "$table" in value:
            return Table(value["$table"], degree=value.get("degree"), **value["axes"])
        if "$function" in value:
            own = dict.fromkeys(value["arguments"]) if "arguments" in value else None
            return Absent(name, own, "complex" in value)
        return {k: restore(k, v) for k, v in value.items()}

    return Problem(**restore("", description))


def curve(level: str, problem: Problem) -> sympy.Expr:
    """A level function from its text, in which only coordinates and functions have names."""
    names = [*problem.domain, *(name for name, f in problem.parameters.items() if callable(f))]
    scope = Scope(problem.scope.box, values={name: problem.scope.values[name] for name in names})
    return parse(Parser.sum, level, scope)


@dataclass(frozen=True)
class Absent:
    """It stands for a Python function in a loaded problem. Unlike a closure, it can be pickled."""

    name: str
    _coordinates: dict[str, Any] | None = field(default=None, compare=False)
    is_complex: bool = False

    def __call__(self, *_: Any) -> Any:
        raise ProblemError(
            f"{self.name!r} was a Python function, which a saved file cannot hold. Build the "
            "Problem again, and pass that one."
        )
