"""Bring a folder of runs that an earlier release wrote to the current form.

Only the names differ. A name cannot be worked out from its file, which holds no Python function,
so a run is renamed when a sweep first asks for it.
"""

import re
from pathlib import Path

from minipinn.experiments.jobs import Job, Task, digest

# What releases up to 6ec560a left out of a description. A setting that is added later goes here.
LEFT_OUT = r', "(condition_points|resample|time_period|transform|coordinates)": null|, "vary": \{\}'


def migrate(file: Path, job: Task) -> Path:
    """Give the job's old run, if it has one, the name `file`. Returns where the run now is."""
    if file.exists() or not isinstance(job, Job):
        return file
    old = file.with_stem(_released_name(job))
    try:
        return old.rename(file)
    except OSError:  # there is no such run, or the folder can only be read
        return old


def _released_name(job: Job) -> str:
    return digest(re.sub(LEFT_OUT, "", job.description()).encode())
