"""Many runs: here or on an executor, kept on disk as they finish."""

import contextlib
import functools
import multiprocessing
import os
import warnings
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Executor, as_completed
from typing import Any, TypeVar

from minipinn import kernels
from minipinn.checks import ConvergenceWarning, file_path
from minipinn.experiments.jobs import Task
from minipinn.experiments.migrate import migrate
from minipinn.progress import progress_bar
from minipinn.solution.files.outputs import check_folder
from minipinn.solution.status import Status

Folder = str | os.PathLike[str] | None
Outcome = Any  # a result or an exception; KeyboardInterrupt stands for a run that Ctrl-C prevented
Key = TypeVar("Key")  # whatever the caller knows its jobs by

# JAX reads these when a worker process first uses it; the user's own values win. Without the
# second, each worker would claim 75% of a GPU's memory at once.
WORKER_SETTINGS = {"PJRT_NPROC": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


def sweep(
    jobs: Mapping[Key, Task], executor: Executor | None, folder: Folder, progress: bool
) -> dict[Key, Outcome]:
    """An outcome for each job. Neither a failed run nor Ctrl-C loses one that has finished."""
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures executor, such as ProcessPoolExecutor(), or "
            f"client.get_executor() for Dask; got {executor!r}."
        )
    kept = None if folder is None else file_path("folder", folder)
    files = {key: kept / f"{job.name()}.npz" for key, job in jobs.items()} if kept else {}
    done: dict[Key, Outcome] = {}
    for key, file in files.items():
        with contextlib.suppress(OSError, ValueError):  # a missing or damaged run is done again
            done[key] = jobs[key].loaded(migrate(file, jobs[key]))
    waiting = {key: job for key, job in jobs.items() if key not in done}
    if kept and waiting:
        check_folder(kept)
        kept.mkdir(parents=True, exist_ok=True)

    by_step = progress and executor is None and len(waiting) <= 2  # then each run shows its own bar
    bar = progress_bar(progress and not by_step, total=len(jobs), initial=len(done), unit="run")
    with (
        contextlib.suppress(KeyboardInterrupt),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        bar,
        contextlib.closing(_results(waiting, executor, by_step)) as results,
    ):
        for key, result in results:
            try:
                done[key] = jobs[key].restored(result())
            except Exception as error:
                done[key] = error
            else:
                if kept:
                    done[key].save(files[key], overwrite=True)  # only a damaged run has this name
            bar.update()
    return {key: done.get(key, KeyboardInterrupt("not run")) for key in jobs}


def was_interrupted(outcomes: Mapping[Any, Outcome]) -> bool:
    return any(isinstance(outcome, KeyboardInterrupt) for outcome in outcomes.values())


def _results(
    jobs: dict[Key, Task], executor: Executor | None, progress: bool
) -> Generator[tuple[Key, Callable[[], Any]], None, None]:
    """Each job's key, in the order of finishing, with a function that gives its result."""
    if executor is None:
        yield from ((key, functools.partial(_run, job, progress)) for key, job in jobs.items())
        return
    futures = {}
    with kernels.one_thread():  # BLAS has one limit a process, which worker threads would leave set
        try:
            for key, job in jobs.items():
                futures[executor.submit(_run_on_one_core, job)] = key
            yield from ((futures[future], future.result) for future in as_completed(futures))
        finally:
            for future in futures:
                future.cancel()


def _run(job: Task, progress: bool) -> Any:
    result = job.run(progress)
    if result.status == Status.INTERRUPTED:
        raise KeyboardInterrupt
    return result


def _run_on_one_core(job: Task) -> Any:
    if multiprocessing.parent_process():
        for name, value in WORKER_SETTINGS.items():
            os.environ.setdefault(name, value)
    with (
        kernels.one_thread(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return _run(job, progress=False)
