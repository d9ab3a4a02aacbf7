"""The `minipinn` command.

A command checks where it will write, then computes, then writes, and only then prints its results.
"""

import argparse
import contextlib
import io
import math
import multiprocessing
import sys
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import minipinn
from minipinn import catalog, kernels, plots
from minipinn.adaptive.eigen.eigen import require_count
from minipinn.checks import file_path, memory_limit, whole_number
from minipinn.experiments import comparison, papers, recipes, starts
from minipinn.experiments.table import is_table
from minipinn.problem.problem import Problem
from minipinn.solution.files import outputs, storage
from minipinn.training.backend import gpu

MOST_PANELS = 25  # in the figure of `eigen`
MOST_WORKERS_ON_WINDOWS = 61  # it refuses a larger pool
FIGURE_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")


def main(argv: Sequence[str] | None = None) -> int:
    """The exit status is 0 for success, 1 for a result that did not converge, 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console that has no ω shows \u03c9
            stream.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return arguments.run(arguments) or 0
    except (ValueError, OSError, ImportError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="minipinn", description="Physics-informed neural networks."
    )
    parser.add_argument("--version", action="version", version=f"minipinn {minipinn.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        return sub

    compare, reproduce = command("compare", _compare), command("reproduce", _reproduce)
    solve, eigen = command("solve", _solve), command("eigen", _eigen)
    command("list", _list)
    command("info", _info)

    for sub in (compare, solve):
        sub.add_argument("problem", help="a name from 'minipinn list', or a TOML file")
    _option([compare], "--steps", int, "Adam steps", 1000)
    _option([compare], "--width", int, "frequencies", 2000)
    _option([compare], "--seed", int, "the first seed", 0)
    _option([compare], "--seeds", int, "runs of each initialisation", 1)
    _option([compare], "--out", _path, "the figure", "compare.png")
    _option([compare], "--csv", _path, "also write the table to this file")
    _option([compare], "--runs", _path, "a folder that keeps finished runs, to resume")

    reproduce.add_argument("name", nargs="?", help="a recipe; leave it out to list them")
    reproduce.add_argument("--size", choices=["quick", "paper"], default="quick")
    for flag in ("--steps", "--seeds", "--trials"):
        _option([reproduce], flag, int, "in place of the recipe's")
    reproduce.add_argument("--problems", nargs="+", default=(), help="only these of the recipe's")
    reproduce.add_argument("--rows", nargs="+", default=(), help="only those with such a text")
    _option([reproduce], "--csv", _path, "the table (default: the figure's name, .csv)")
    _option([reproduce], "--runs", _path, "keeps finished runs", "minipinn-runs")

    _option([solve], "--tol", float, "relative error", 1e-8)
    _option([solve], "--guess", str, "a formula: the guess for a nonlinear problem")
    _option([solve], "--save", _path, "the solution (default: the figure's name, .npz)")

    eigen.add_argument("problem", help="a TOML file, with the eigenvalue's guess in `infer`")
    _option([eigen], "--count", int, "modes to find", 6)
    _option([eigen], "--tol", float, "relative error", 1e-8)
    _option([eigen], "--save", _path, "for FILE.npz, also save the modes as FILE-1.npz, and so on")

    _option([solve, eigen], "--seed", int, "of the random numbers", 0)
    _option([compare, reproduce], "--workers", int, "processes (default: one for each core)")
    _option([reproduce, solve, eigen], "--out", _path, "the figure (default: NAME.png)")
    for sub in (compare, reproduce, solve, eigen):
        sub.add_argument(
            "--overwrite", action="store_true", help="also replace files that are not old results"
        )
    return parser


def _option(commands: list[Any], flag: str, kind: Any, meaning: str, default: Any = None) -> None:
    text = meaning if default is None else f"{meaning} (default: {default})"
    for command in commands:
        command.add_argument(flag, type=kind, default=default, help=text)


def _compare(arguments: argparse.Namespace) -> None:
    """train one network from a Gaussian and from an informed initialisation"""
    problem = _problem(arguments.problem)
    _check_outputs(problem, arguments.overwrite, arguments.out, arguments.csv, runs=arguments.runs)
    setups = _starts(problem, arguments.problem, arguments.width, arguments.steps)
    sys.stdout.flush()
    seeds = range(arguments.seed, arguments.seed + whole_number("seeds", arguments.seeds))
    # A single pair of runs stays here, where its steps can be watched.
    with _pool(1 if len(seeds) == 1 and arguments.workers is None else arguments.workers) as pool:
        result = comparison.compare(problem, setups, seeds, executor=pool, folder=arguments.runs)
    try:
        if arguments.csv:
            result.to_csv(arguments.csv, overwrite=True)  # it was checked above
        plots.save(starts.draw(result), arguments.out)
    finally:
        print(result)
    print(f"Wrote {arguments.out}" + (f" and {arguments.csv}" if arguments.csv else ""))


def _starts(problem: Problem, name: str, width: int, steps: int) -> dict[str, Any]:
    """The two set-ups of `compare`, announced."""
    heading = f"{name}: width {width}, Adam,"
    if not (settings := catalog._entries().get(name, {}).get("adam")):
        setups: dict[str, Any] = starts.untuned(problem, width, steps)
        print(heading, "untuned settings")
        print(f'  Gaussian: sigma {setups["Gaussian"].network.init.sigma:.3g}, Adam("auto")')
        print('  informed: Informed(), Adam("auto")')
        return setups
    setups = {}
    for start in starts.STARTS:  # step 0 is recorded, for its frequencies
        setup = starts.paper_setup(start, "Adam", settings[start.lower()], width, steps)
        setups[start] = setup.replace(record=(0,))
    print(heading, "minipinn's" if "ours" in settings else "Paper A's", "settings")
    for start in setups:
        print("  {}: sigma {sigma:.3g}, lr {lr:.3g}".format(start, **settings[start.lower()]))
    return setups


def _reproduce(arguments: argparse.Namespace) -> None:
    """run an experiment of the papers, and draw its figure"""
    if arguments.name is None:
        for name, recipe in papers.RECIPES.items():
            print(f"{name:20}{recipe.title}")
        return
    recipe = papers.get(arguments.name)
    figure = arguments.out or Path(f"{arguments.name}.png")
    table = arguments.csv or figure.parent / f"{figure.stem}.csv"
    _check_outputs(None, arguments.overwrite, figure, table, runs=arguments.runs)
    given = {name: getattr(arguments, name) for name in ("steps", "seeds", "trials")}
    changes = {name: whole_number(name, n) for name, n in given.items() if n is not None}
    size = getattr(recipe, arguments.size).replace(**changes)
    recipe = recipe.part(size, arguments.problems or size.problems, arguments.rows)
    size = size.replace(problems=())
    print(f"{recipe.title}\nSteps: {size.steps}. Seeds: {size.seeds}.")
    print(f"Finished runs are kept in {arguments.runs}, so the same command resumes.", flush=True)
    with _pool(arguments.workers) as pool:
        result, seconds = _timed(recipes.reproduce, recipe, size, pool, arguments.runs)
    try:
        result.to_csv(table, overwrite=True)  # it was checked above
        plots.save(result.draw(), figure)
    finally:
        print(result, *result.winners(), f"Time: {seconds:.0f} s", sep="\n")
    print(f"Wrote {figure} and {table}")


def _solve(arguments: argparse.Namespace) -> int:
    """solve a problem with nothing to tune, then plot and save the solution"""
    problem = _problem(arguments.problem)
    figure = arguments.out or Path(f"{Path(arguments.problem).stem}.png")
    file = arguments.save or figure.parent / f"{figure.stem}.npz"
    _check_outputs(problem, arguments.overwrite, figure, solutions=[file])
    options = {name: getattr(arguments, name) for name in ("tol", "seed", "guess")}
    solution, seconds = _timed(minipinn.solve, problem, **options)
    try:
        solution.save(file, arguments.overwrite)
        plots.save(solution.plot(), figure)
    finally:
        print(solution.message, f"Time: {seconds:.2f} s", sep="\n")
        for name, value in solution.parameters.items():
            print(f"{name} = {value:.10g}")
    if problem.exact is not None:
        print(f"Relative error against the exact solution: {solution.error():.1e}")
    print(f"Wrote {figure} and {file}")
    return 0 if solution.converged else 1


def _eigen(arguments: argparse.Namespace) -> int:
    """find the eigenvalues nearest to a guess, then plot their modes"""
    problem, count = _problem(arguments.problem), require_count(arguments.count)
    figure, files = arguments.out or Path(f"{Path(arguments.problem).stem}.png"), []
    if file := arguments.save:
        files = [file.with_stem(f"{file.stem}-{k + 1}") for k in range(count)]
    _check_outputs(problem, arguments.overwrite, figure, solutions=files)
    modes, seconds = _timed(minipinn.eigen, problem, count, tol=arguments.tol, seed=arguments.seed)
    (name,) = problem.infer
    try:
        for mode, file in zip(modes, files, strict=False):
            mode.save(file, arguments.overwrite)
        plots.save(_draw_modes(modes[:MOST_PANELS], name), figure)
    finally:
        print(f"mode {name:>20}  estimate  status")
        for k, mode in enumerate(modes, start=1):
            print(f"{k:4} {mode.parameters[name]:20.12g}  {mode.estimate:8.0e}  {mode.status}")
        worst = max(modes, key=lambda mode: (not mode.converged, mode.estimate))
        print(worst.message, f"Time: {seconds:.2f} s", sep="\n")
    saved = " to ".join(dict.fromkeys(map(str, files[:1] + files[-1:])))
    print(f"Wrote {figure}" + (f" and {saved}" if files else ""))
    return 0 if worst.converged else 1


def _draw_modes(modes: list[minipinn.Solution], name: str) -> Any:
    """A panel for each, with its first field."""
    columns = math.ceil(math.sqrt(len(modes)))
    panels = plots.panels(math.ceil(len(modes) / columns), columns).ravel()
    for mode, ax in zip(modes, panels, strict=False):
        mode.plot(ax)
        parts = f"{name} = {mode.parameters[name]:.8g}", ax.get_title()
        plots.set_title(ax, ", ".join(filter(None, parts)).replace("\n", " "))
    for ax in panels[len(modes) :]:
        ax.remove()
    return panels[0]


def _list(_: argparse.Namespace) -> None:
    """list the problems in the catalogue"""
    for name, entry in catalog._entries().items():
        print(f"{name:22}{entry['title']}")


def _info(_: argparse.Namespace) -> None:
    """show the backend, its instruction set and its threads, and any GPU"""
    chosen = kernels.choose()
    native = isinstance(chosen, kernels.Native)
    print(f"minipinn {minipinn.__version__}")
    print(f"backend: {'c' if native else 'numpy'}")
    print(f"instruction set: {getattr(chosen, 'build', 'as NumPy chooses')}")
    print(f"threads: {getattr(chosen, 'threads', 'as NumPy chooses')}")
    print(f"device: {gpu() or 'cpu'}")
    print(f"memory limit: {memory_limit() / 1e9:g} GB")


def _timed(function: Any, *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    """A result, and its seconds. The command prints its status, so that needs no warning."""
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=minipinn.ConvergenceWarning):
        return function(*arguments, **keywords), time.perf_counter() - began


def _pool(workers: int | None) -> Any:
    """Processes, or for one worker no executor at all."""
    workers = kernels.thread_count() if workers is None else whole_number("workers", workers)
    if sys.platform == "win32":
        workers = min(workers, MOST_WORKERS_ON_WINDOWS)
    if workers == 1:
        return contextlib.nullcontext()
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _path(text: str) -> Path:
    return file_path("A file's name", text)


def _problem(name: str) -> Problem:
    is_file = name not in catalog.names() and (_path(name).suffix or _path(name).is_file())
    return Problem.from_toml(_path(name)) if is_file else catalog.get(name)


def _check_outputs(
    problem: Problem | None,
    overwrite: bool,
    figure: Path,
    table: Path | None = None,
    solutions: Sequence[Path] = (),
    runs: Path | None = None,
) -> None:
    """Refuse now what could not be written afterwards, or would destroy the user's file."""
    files = [(figure, plots.is_figure), *((file, storage.is_saved) for file in solutions)]
    if table:
        files.append((table, is_table))
    outputs.check_distinct(filter(None, [figure, table, *solutions, runs]))
    for file, is_ours in files:
        if problem and outputs.is_input(file, problem):
            raise ValueError(f"Writing {file} would overwrite an input. Name another file.")
        outputs.check_file(file)
        outputs.check_replaceable(file, is_ours, overwrite)
    if figure.suffix.lower() not in FIGURE_SUFFIXES:
        raise ValueError(f"Cannot draw a figure as {figure}: end its name with .png, .pdf or .svg.")
    for file in solutions:
        if file.suffix != ".npz":
            raise ValueError(f"Cannot save a solution as {file}: end its name with .npz.")
        outputs.check_folder(file.parent)  # it is first written there under a temporary name
    if runs:
        outputs.check_folder(runs)
