"""The package stays light to import, and its layers depend on one another in one direction."""

import ast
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
    ["training"],
    ["solver"],
    ["solution"],
    ["deep"],
    ["fourier"],
    ["optim", "spectral"],
    ["catalog"],
    ["problem"],
    ["notation"],
    ["plots", "kernels"],
    ["checks"],
]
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


@pytest.mark.jax
def test_importing_loads_neither_jax_nor_pyplot():
    code = "import sys, minipinn; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "minipinn" in loaded and not loaded & {"jax", "matplotlib.pyplot"}


def test_plain_training_enters_neither_the_deep_networks_nor_the_solver():
    problem, entered = minipinn.catalog.get("burgers"), set()
    network = minipinn.FourierNet(5, minipinn.Informed(0.1))
    sys.setprofile(lambda frame, *_: entered.add(Path(frame.f_code.co_filename)))
    try:
        minipinn.train(problem, network, minipinn.Adam(1e-3), 2, points=(8, 8), progress=False)
    finally:
        sys.setprofile(None)
    layers = {layer(module) for module, path in MODULES.items() if path in entered}
    assert "training" in layers and not layers & {"deep", "solver"}
