"""The training loop."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from minipinn.checks import ConvergenceWarning, ProblemError, check_memory, whole_number
from minipinn.fourier.loss import Loss
from minipinn.fourier.network import FourierNet, Series, Windows
from minipinn.kernels import Array, choose, twin
from minipinn.optim.base import Finished, Iterate, Optimizer, State
from minipinn.problem import collocation
from minipinn.problem.collocation import PointCount, collocate, on_grid
from minipinn.problem.counting import missing_condition
from minipinn.problem.problem import Problem, require_problem
from minipinn.solvers import accuracy
from minipinn.solvers.history import History
from minipinn.solvers.solution import Solution

BLOW_UP = 1e20  # a loss this many times its first value has diverged


def train(
    problem: Problem,
    network: FourierNet | Solution,
    optimizer: Optimizer,
    steps: int,
    *,
    points: PointCount | None = None,
    seed: int = 0,
    backend: str | None = None,
    progress: bool = True,
) -> Solution:
    """Fit `network` to `problem` with `steps` full-batch steps of `optimizer`.

    network: a FourierNet, or a Solution to continue from, by default on the same points. With the
             same optimiser, a continued run is the same as an unbroken one.
    points:  a tuple is the shape of a uniform grid, and an int a number of random points
    backend: "c" or "numpy"; by default C, where it was built

    Divergence and Ctrl-C end the run early. Both return the last finite state.
    """
    domain = require_problem(problem)._region
    steps, seed = whole_number("steps", steps, least=0), whole_number("seed", seed, least=0)
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be one such as Adam(1e-3); got {optimizer!r}.")
    if not isinstance(network, FourierNet | Solution):
        raise TypeError(f"network must be a FourierNet or a Solution; got {network!r}.")

    earlier = network._run if isinstance(network, Solution) else {}
    if isinstance(network, Solution) and not earlier:
        raise ValueError(
            "A result of solve cannot be trained on. Pass it to solve as guess= instead."
        )
    if earlier and (points is None or (points == earlier["points"] and seed == 0)):
        points, seed = earlier["points"], earlier["seed"]
    points = collocation.check_points(points, domain)
    series, constants, frozen = _starting_point(problem, network, points, seed, backend)

    if isinstance(points, int):
        place = collocation.at_random(domain, points, np.random.default_rng([seed, 1]))
    else:
        place = on_grid(domain, domain.axes(points))
    loss = Loss(collocate(problem, place, merge=True), series, frozen, domain.periodic)
    unseen = collocate(problem, on_grid(domain, accuracy.unseen_axes(domain)))
    theta = loss.pack(series, constants)
    state: State = {}
    with np.errstate(all="ignore"):  # overflow is caught below, as divergence
        if isinstance(network, Solution) and _same_loss(network.problem, problem):
            loss.weights = dict(earlier["weights"])
            state = network._state if earlier["optimizer"] == repr(optimizer) else {}
        else:
            loss.balance(theta)
        run = _Run(problem, loss, loss(theta), state)
        message, failed = run.advance(optimizer, steps, progress)

        series, constants = loss.unpack(run.now.theta)
        sizes, figures = accuracy.measure(problem, unseen, series, constants, domain.lengths)
        history = run.history()
        between = [b.value(b.inputs(series, constants)) for b in unseen[: len(problem._equations)]]
        aliased = sum(np.mean(r**2) for r in between) > 1e4 * run.now.terms["equation"]
    residual = max(
        float(r) for r, b in zip(figures, unseen, strict=True) if b.residual.kind != "data"
    )
    message += f" The relative residual on unseen points is {residual:.1e}."
    if aliased and residual > 0.01:
        message += (
            " That is far more than on the training points. Use more points or lower frequencies."
        )
        failed = True
    if failed:
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    converged = residual <= accuracy.TOLERANCE and any(sizes.values()) and not failed
    settings: dict[str, Any] = {"points": points, "seed": seed, "frozen": frozen}
    return Solution(
        problem,
        residual,
        converged and not missing_condition(problem),
        message,
        dict(zip(problem.infer, constants.tolist(), strict=True)),
        network.history._followed_by(history) if isinstance(network, Solution) else history,
        Windows((series,)),
        settings | {"weights": loss.weights, "optimizer": repr(optimizer)},
        run.state,
    )


class _Run:
    """The current iterate and the optimiser's state, with the record of how they got there."""

    def __init__(self, problem: Problem, loss: Loss, start: Iterate, state: State) -> None:
        if not start.finite:
            raise ProblemError(
                "The loss is not finite at the start. The network starts near zero and takes both "
                "signs, so a fractional power, a logarithm or a reciprocal of a field has no value "
                "there. Write it with abs(u), or solve for the difference from a positive guess."
            )
        self.loss, self.now, self.state = loss, start, state
        self.error = accuracy.Error(problem, list(problem._exact)) if problem._exact else None
        self.rows = [(start.loss, *start.terms.values())]
        self.errors: dict[int, float] = {}

    def advance(self, optimizer: Optimizer, steps: int, progress: bool) -> tuple[str, bool]:
        """Take the steps. Returns why the run ended, and whether that is a failure."""
        ceiling, error_every = BLOW_UP * (self.now.loss or np.inf), max(1, steps // 100)
        try:
            with tqdm(total=steps, desc="train", unit="step", disable=not progress) as bar:
                for step in range(steps):
                    if step % error_every == 0:
                        self._record_error()
                        bar.set_postfix(loss=f"{self.now.loss:.2e}", refresh=False)
                    new, state = optimizer._step(self.loss, self.now, self.state)
                    if not new.finite or new.loss > ceiling:
                        return f"Diverged at step {step + 1}. {_smaller_rate(optimizer)}", True
                    self.now, self.state = new, state
                    self.rows.append((new.loss, *new.terms.values()))
                    bar.update()
        except Finished as reason:
            return f"Stopped after {len(self.rows) - 1} steps: {reason}.", False
        except KeyboardInterrupt:
            return f"Interrupted after {len(self.rows) - 1} of {steps} steps.", False
        if self.now.loss > 100 * self.rows[0][0]:
            growth = self.now.loss / self.rows[0][0]
            return f"Diverging: the loss grew {growth:.0e}-fold. {_smaller_rate(optimizer)}", True
        return f"Took {steps} step{'s' * (steps != 1)}.", False

    def history(self) -> History:
        self._record_error()
        loss, *terms = np.array(self.rows).T
        errors, steps = np.array([*self.errors.values()]), np.array([*self.errors], dtype=int)
        return History(loss, dict(zip(self.now.terms, terms, strict=True)), errors, steps)

    def _record_error(self) -> None:
        if self.error:
            self.errors[len(self.rows) - 1] = self.error(self.loss.unpack(self.now.theta)[0])


def _starting_point(
    problem: Problem,
    network: FourierNet | Solution,
    points: PointCount,
    seed: int,
    backend: str | None,
) -> tuple[Series, Array, bool]:
    """The first network and unknown constants, and whether the frequencies are frozen."""
    d, n = problem._region.d, collocation.total(points)
    m = network.width if isinstance(network, FourierNet) else len(network._model.pieces[0].w)
    terms = sum(len(formula.free_symbols) for formula in problem._equations)
    floats = 12 * (d + 2 * len(problem.fields)) * m + (16 + 4 * d + 4 * terms) * n
    if choose(backend) is twin:
        floats += 1000 * terms * m  # its tables along a line of the grid
    check_memory(floats, f"Width {m} with {n} points", "Use a smaller width or fewer points")

    if isinstance(network, FourierNet):
        grid = (max(2, n ** (1 / d)),) * d if isinstance(points, int) else points
        guesses = np.array(list(problem.infer.values()))
        return network._start(problem, grid, seed, backend), guesses, network.frozen

    old = network.problem
    periods = [{name: np.ptp(p.domain[name]) for name in p.periodic} for p in (old, problem)]
    if (list(old.domain), old.fields, periods[0]) != (
        list(problem.domain),
        problem.fields,
        periods[1],
    ):
        raise ValueError(
            "To continue from a solution, the problem must have the same coordinates, fields and "
            "periods. Start from a FourierNet instead."
        )
    constants = [network.parameters.get(name, guess) for name, guess in problem.infer.items()]
    return (
        replace(network._model.pieces[0], backend=backend),
        np.array(constants),
        network._run["frozen"],
    )


def _same_loss(old: Problem, new: Problem) -> bool:
    """Do the loss weights and the optimiser's memory from one problem suit the other?"""
    kinds = [[(r.text, r.kind) for r in problem._residuals] for problem in (old, new)]
    return kinds[0] == kinds[1] and old.infer.keys() == new.infer.keys()


def _smaller_rate(optimizer: Optimizer) -> str:
    lr = getattr(optimizer, "lr", None)
    advice = f" Try a smaller learning rate, such as lr={lr / 100:.0e}." if lr else ""
    return f"The result is the last finite state.{advice}"
