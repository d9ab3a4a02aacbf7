"""Many training runs: here or on an executor, kept on disk as they finish.

A run's file is named by a hash of all that decides its result. So a repeated sweep finds the runs
that it has done, and a changed one cannot mistake old runs for its own.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from types import CodeType
from typing import Any, NamedTuple, Protocol

import numpy as np
from tqdm import tqdm

from minipinn import kernels
from minipinn.checks import ConvergenceWarning, file_path
from minipinn.experiments.setup import Setup
from minipinn.files import load
from minipinn.fourier import own_start
from minipinn.fourier.network import FourierNet
from minipinn.optim.base import Optimizer
from minipinn.problem.problem import Problem
from minipinn.solution.field import Field
from minipinn.solution.files.outputs import check_folder
from minipinn.solution.solution import Solution
from minipinn.solution.status import Status
from minipinn.training.train import train

Folder = str | os.PathLike[str] | None
Outcome = Any  # a result or an exception; KeyboardInterrupt stands for a run that Ctrl-C prevented

# JAX reads these when a worker process first uses it; the user's own values win. Without the
# second, each worker would claim 75% of a GPU's memory at once.
WORKER_SETTINGS = {"PJRT_NPROC": "1", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


class Task(Protocol):
    """A run whose result has `save` and `status`."""

    def run(self, progress: bool) -> Any: ...

    def name(self) -> str:
        """A hash of all that decides the result."""

    def restored(self, result: Any) -> Any:
        """The result, with whatever it lost in a file or on the way from another process."""


class Job(NamedTuple):
    """The Task of training a PINN."""

    problem: Problem
    setup: Setup
    seed: int

    def run(self, progress: bool) -> Solution:
        began = time.perf_counter()
        solution = train(self.problem, **vars(self.setup), seed=self.seed, progress=progress)
        return replace(solution, _run=solution._run | {"seconds": time.perf_counter() - began})

    def name(self) -> str:
        return _name(self)

    def restored(self, result: Solution) -> Solution:
        return replace(result, problem=self.problem, _errors={})


def sweep(
    jobs: Sequence[Task], executor: Executor | None, folder: Folder, progress: bool
) -> list[Outcome]:
    """An outcome for each job. Neither a failed run nor Ctrl-C loses one that has finished."""
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures executor, such as ProcessPoolExecutor(), or "
            f"client.get_executor() for Dask; got {executor!r}."
        )
    kept = None if folder is None else file_path("folder", folder)
    files = [kept / f"{job.name()}.npz" if kept else None for job in jobs]

    done: dict[int, Outcome] = {}
    for i, file in enumerate(files):
        with contextlib.suppress(OSError, ValueError):  # a damaged run is done again
            done |= {i: jobs[i].restored(load(file))} if file else {}
    waiting = {i: job for i, job in enumerate(jobs) if i not in done}
    if kept and waiting:
        check_folder(kept)
        kept.mkdir(parents=True, exist_ok=True)
    by_step = progress and executor is None and len(waiting) <= 2
    with (
        contextlib.suppress(KeyboardInterrupt),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        tqdm(
            total=len(jobs), initial=len(done), unit="run", disable=by_step or not progress
        ) as bar,
        contextlib.closing(_results(waiting, executor, by_step)) as results,
    ):
        for i, result in results:
            try:
                done[i] = jobs[i].restored(result())
            except Exception as error:
                done[i] = error
            else:
                if file := files[i]:
                    done[i].save(file, overwrite=True)  # only a damaged run can have this name
            bar.update()
    return [done.get(i, KeyboardInterrupt("not run")) for i in range(len(jobs))]


def _results(
    jobs: dict[int, Task], executor: Executor | None, progress: bool
) -> Generator[tuple[int, Callable[[], Any]], None, None]:
    """Each job's number, in the order of finishing, with a function that gives its result."""
    if executor is None:
        yield from ((i, functools.partial(_run, job, progress)) for i, job in jobs.items())
        return
    futures = {}
    with kernels.one_thread():  # BLAS has one limit a process, which worker threads would leave set
        try:
            for i, job in jobs.items():
                futures[executor.submit(_run_on_one_core, job)] = i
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


# These count in a name only if they are set, so runs that were kept without them are still found.
LATER_SETTINGS = ("condition_points", "resample", "time_period")


def _name(job: Job) -> str:
    """A hash of the job. A Python function or a Solution is known by its values at a few points."""
    domain = job.problem.equations.region
    x = np.random.default_rng(0).uniform(domain.low, domain.high, (64, domain.d))

    def digest(description: Any, call: Callable[[Any], Any]) -> str:
        def plain(value: Any) -> Any:
            if isinstance(value, Solution | Field):  # it names its coordinates, in its own order
                own = (value.problem if isinstance(value, Solution) else value._problem).domain
                names = own if own.keys() <= set(domain.names) else domain.names
                return [[*own], value(*(x[:, domain.names.index(n)] for n in names)).tolist()]
            if isinstance(value, Optimizer) and type(value).step is not Optimizer.step:
                return [repr(value), _instructions(value.step.__code__)]  # so an edit counts
            if isinstance(value, FourierNet) and own_start.is_own(value.init):
                return vars(value) | {"init": value.init.sample(job.problem, value.width, job.seed)}
            if dataclasses.is_dataclass(value):
                given = {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
                unset = [k for k in LATER_SETTINGS if given.get(k) is None]
                return [type(value).__name__, {k: v for k, v in given.items() if k not in unset}]
            if isinstance(value, Problem):  # without `vary`, it keeps the name it had before that
                return {k: v for k, v in value._keywords().items() if v or k != "vary"}
            if isinstance(value, Mapping):
                return dict(value)
            with np.errstate(all="ignore"):
                array = np.asarray(call(value) if callable(value) else value)
            if array.dtype.kind in "cS":  # JSON has neither complex numbers nor bytes
                return repr(array.tolist())
            return str(value) if array.dtype == object else array.tolist()

        return json.dumps(description, default=plain)

    text = digest(job.problem, lambda f: f(*x.T)) + digest(job[1:], lambda symbol: symbol(x))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _instructions(code: CodeType) -> list[Any]:
    """What a function does, wherever it was written."""
    constants = [_instructions(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]
