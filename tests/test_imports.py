"""The package stays light to import, and its layers depend on one another in one direction."""

import ast
import collections
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import minipinn

# A layer may import only from itself and from later rows.
LAYERS = [
    ["__main__"],
    ["cli"],
    ["__init__"],
    ["experiments", "theory"],
    ["files"],
    ["operators"],
    ["adaptive", "training"],
    ["solution"],
    ["deep"],
    ["lattice", "piecewise"],
    ["fourier"],
    ["catalog", "analysis"],
    ["problem"],
    ["notation", "optim", "spectral"],
    ["plots"],
    ["checks", "core", "progress"],
    ["kernels"],
]
CORE = ("core", "kernels")
MOST_ENTERED = 195  # functions of ours, by a plain call of train
ROOT = Path(minipinn.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports(module):
    """Every module that `module` imports, inside functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


def layer(module):
    return [*module.split("."), "__init__"][1]


def test_imports_run_downwards_and_never_in_a_circle():
    rank = {name: i for i, row in enumerate(LAYERS) for name in row}
    graph = {module: MODULES.keys() & imports(module) for module in MODULES}
    assert "minipinn.checks" in graph["minipinn.cli"]
    for module, used in graph.items():
        for other in used:
            upper, lower = layer(module), layer(other)
            assert upper == lower or rank[upper] < rank[lower], f"{module} imports {other}"
    graphlib.TopologicalSorter(graph).prepare()  # raises on a circle


def test_only_plots_uses_matplotlib_beyond_its_types():
    for module in MODULES:
        used = {name for name in imports(module) if name.startswith("matplotlib")}
        assert layer(module) == "plots" or used <= {"matplotlib.axes"}, module


def test_every_progress_bar_comes_from_one_place():
    users = {m for m in MODULES if any(name.startswith("tqdm") for name in imports(m))}
    assert users == {"minipinn.progress"}


@pytest.mark.jax
def test_importing_loads_neither_jax_nor_pyplot():
    code = "import sys, minipinn; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "minipinn" in loaded and not loaded & {"jax", "matplotlib.pyplot"}


def test_the_core_stands_alone():
    allowed = {"numpy", "scipy", "threadpoolctl", *sys.stdlib_module_names}
    core = [module for module in MODULES if layer(module) in CORE]
    for module in core:
        for used in imports(module):
            assert layer(used) in CORE if used in MODULES else used.split(".")[0] in allowed, used
    assert sum(MODULES[module].read_bytes().count(b"\n") for module in core) < 2000


def entered_by_train(steps):
    """Our functions that a plain run enters, each as its module and its name."""
    problem = minipinn.Problem("u_t + u*u_x = u_xx/10", {"t": (0, 1), "x": (0, 1)}, "u(t=0) = x")
    network, adam = minipinn.FourierNet(20, minipinn.Informed(0.1)), minipinn.Adam(1e-3)
    calls, names = collections.Counter(), {str(path): module for module, path in MODULES.items()}

    def count(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_filename in names and "<" not in code.co_name:
            calls[names[code.co_filename], code.co_qualname] += 1

    sys.setprofile(count)
    try:
        minipinn.train(problem, network, adam, steps, points=(10, 10), progress=False)
    finally:
        sys.setprofile(None)
    return calls


def test_train_runs_every_file_of_the_core_and_little_else():
    entered = entered_by_train(10)
    modules = {module for module, _ in entered}
    with_code = {m for m in MODULES if m.startswith("minipinn.core.")} - {"minipinn.core.block"}
    assert with_code <= modules
    assert not set(map(layer, modules)) & {"deep", "adaptive", "experiments", "plots"}
    assert [key for key in entered if layer(key[0]) == "piecewise"] == [
        ("minipinn.piecewise.patches", "Patches.single")  # for the finished Solution
    ]
    assert len(entered) <= MOST_ENTERED


def test_each_step_of_train_is_a_step_of_the_core():
    per_step = entered_by_train(5) - entered_by_train(4)
    assert per_step["minipinn.core.loss", "Loss.__call__"] == 1
    assert per_step["minipinn.core.optimisers", "adam"] == 1


def test_no_folder_is_crowded():
    files = collections.Counter(p.parent for p in MODULES.values() if p.name != "__init__.py")
    assert max(files.values()) <= 15
