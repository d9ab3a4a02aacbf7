"""Bring the contents of any released file to the current format. No other code knows of versions.

docs/file-format.md describes each format, and tests/data has samples.
"""

from typing import Any

import numpy as np

from minipinn.solution.status import Status

FORMAT = 3

Contents = dict[str, Any]


def migrate(contents: Contents) -> Contents:
    if contents["format"] == 1 and "message" in contents:
        contents["status"] = _status_from_message(contents)
    if "pieces" not in contents:  # it is no Solution
        return contents
    if contents["format"] == 1:
        contents |= {"model": _patches_from_windows(contents), "estimate": np.inf}
    if run := contents["run"]:
        run["condition_points"] = run.get("condition_points") or None
        run.setdefault("redrawn", None)
    return {"sources": [], "snapshots": {}, "inferred": None} | contents


def _status_from_message(contents: Contents) -> Status:
    """Format 1 has no status. Its fixed wordings stand for one."""
    if contents.get("converged"):
        return Status.CONVERGED
    if contents["message"].startswith("Diverg"):
        return Status.DIVERGED
    if contents["message"].startswith("Interrupted"):
        return Status.INTERRUPTED
    completed = contents["message"].startswith("Took") or "operator" in contents
    return Status.COMPLETED if completed else Status.STALLED


def _patches_from_windows(contents: Contents) -> Contents:
    """Format 1 has a row of time windows, where format 2 has a box for each piece."""
    pieces, axis, end = contents["pieces"], contents["model"]["axis"], contents["model"]["end"]
    everywhere = np.outer([-np.inf, np.inf], np.ones(len(contents["problem"]["domain"])))
    boxes = np.tile(everywhere, (len(pieces), 1, 1))
    boxes[1:, 0, axis] = boxes[:-1, 1, axis] = [piece["box"][0, axis] for piece in pieces[1:]]
    everywhere[1, axis] = end
    return {
        "boxes": boxes,
        "anchors": np.clip(0, boxes[:, 0], boxes[:, 1]),
        "reached": everywhere if end < np.inf else None,
        "curves": [],
    }
