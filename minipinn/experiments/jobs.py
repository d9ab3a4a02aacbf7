"""One run of an experiment, and its name: a hash of all that decides its result.

A run is kept on disk under that name. So a repeated sweep finds the runs that it has done, and a
changed one cannot mistake old runs for its own.
"""

import dataclasses
import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
import sympy

from minipinn import operators
from minipinn.deep import Network
from minipinn.experiments.setup import Fit, Setup, fields_of
from minipinn.files import load
from minipinn.fourier import own_start
from minipinn.fourier.network import FourierNet
from minipinn.kernels import Array, Operators, Points
from minipinn.notation.functions import PythonFunction
from minipinn.operators.result import FittedOperator
from minipinn.optim.base import Optimizer
from minipinn.problem.problem import Problem
from minipinn.solution.field import Field
from minipinn.solution.solution import Solution
from minipinn.training.train import train

POINTS = 64  # a Python function or a Solution is known by its values at this many


class Job(NamedTuple):
    """Train a PINN."""

    problem: Problem
    setup: Setup
    seed: int

    def run(self, progress: bool) -> Solution:
        began = time.perf_counter()
        solution = train(self.problem, **vars(self.setup), seed=self.seed, progress=progress)
        return replace(solution, _run=solution._run | {"seconds": time.perf_counter() - began})

    def name(self) -> str:
        return digest(self.description().encode())

    def loaded(self, file: Path) -> Solution:
        return self.restored(load(file, self.setup.network))

    def restored(self, result: Solution) -> Solution:
        """The result, with the Python functions that it lost in a file."""
        return replace(result, problem=self.problem, _errors={})

    def description(self) -> str:
        """The problem, the set-up and the seed, as JSON."""
        region = self.problem.equations.region
        x = np.random.default_rng(0).uniform(region.low, region.high, (POINTS, region.d))
        columns = dict(zip(region.names, x.T, strict=True))
        problem = json.dumps(self.problem, default=lambda v: self._in_problem(v, columns))
        return problem + json.dumps([self.setup, self.seed], default=lambda v: self._in_setup(v, x))

    def _in_problem(self, value: Any, columns: dict[str, Array]) -> Any:
        """What stands for a part of the problem that JSON cannot write."""
        if isinstance(value, Problem):
            return value._keywords()
        if isinstance(value, Solution | Field):
            names = [*(value.problem if isinstance(value, Solution) else value._problem).domain]
            return [names, value(**{name: columns[name] for name in names if name in columns})]
        formulas = sympy.Tuple(
            *self.problem.scope.values.values(), *self.problem.exact_formulas.values()
        )
        sources = [call.source for call in formulas.atoms(PythonFunction)]
        arguments = min(([x.name for x in s.x] for s in sources if s.function is value), default=[])
        return _plain(value, [columns[name] for name in arguments or columns])

    def _in_setup(self, value: Any, x: Array) -> Any:
        """The same for the set-up. A function there is a symbol, which takes one array (n, d)."""
        if isinstance(value, Optimizer) and type(value).step is not Optimizer.step:
            return [repr(value), _instructions(value.step.__code__)]  # so an edit counts
        if isinstance(value, FourierNet) and own_start.is_own(value.init):
            return vars(value) | {"init": value.init.sample(self.problem, value.width, self.seed)}
        if isinstance(value, Network):  # its functions are known by its first values
            first = value._unchecked(self.problem, self.seed)
            identity = Operators.derivatives((0,) * x.shape[1])
            return [first.apply(k, identity, Points(x)) for k in range(len(self.problem.fields))]
        return _plain(value, [x])


class OperatorJob(NamedTuple):
    """Fit an operator."""

    inputs: Array
    outputs: Array
    fit: Fit
    seed: int

    def run(self, progress: bool) -> FittedOperator:
        options: dict[str, Any] = self.fit._asdict() | {"seed": self.seed, "progress": progress}
        return operators.fit(inputs=self.inputs, outputs=self.outputs, **options)

    def name(self) -> str:
        settings = repr((self.fit, self.seed))
        return digest(self.inputs.tobytes() + self.outputs.tobytes() + settings.encode())

    def loaded(self, file: Path) -> FittedOperator:
        return load(file)

    def restored(self, result: FittedOperator) -> FittedOperator:
        return result


Task = Job | OperatorJob


def digest(description: bytes) -> str:
    return hashlib.sha256(description).hexdigest()[:20]


def _plain(value: Any, arguments: list[Array]) -> Any:
    """A dataclass by its fields, an array by its entries, and a function by its values."""
    if dataclasses.is_dataclass(value):
        return [type(value).__name__, fields_of(value)]
    if isinstance(value, Mapping):
        return dict(value)
    with np.errstate(all="ignore"):
        array = np.asarray(value(*arguments) if callable(value) else value)
    if array.dtype.kind in "cS":  # JSON has neither complex numbers nor bytes
        return repr(array.tolist())
    return str(value) if array.dtype == object else array.tolist()


def _instructions(code: CodeType) -> list[Any]:
    """What a function does, wherever it was written."""
    constants = [_instructions(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]
