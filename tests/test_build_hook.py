"""However the compiler fails, the install goes on."""

import importlib.util
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from setuptools.errors import PlatformError

HOOK = Path(__file__).parents[1] / "csrc" / "build_hook.py"


@pytest.fixture
def module():
    spec = importlib.util.spec_from_file_location("build_hook", HOOK)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("error", [PlatformError("none"), subprocess.CalledProcessError(1, "zig")])
def test_a_failed_build_leaves_a_pure_wheel_and_a_warning(module, error, tmp_path):
    module.compile_core = Mock(side_effect=error)
    hook, wheel = Mock(root=tmp_path), {"pure_python": True, "force_include": {}}

    module.CompileCore.initialize(hook, "standard", wheel)
    hook.scratch.cleanup()
    assert wheel == {"pure_python": True, "force_include": {}}
    assert str(error) in hook.app.display_warning.call_args[0][0]


def test_a_reinstall_replaces_a_library_that_is_in_use(module, tmp_path, monkeypatch):
    package = tmp_path / "minipinn" / "kernels"
    package.mkdir(parents=True)
    (package / "_core_baseline.pyd").write_text("old")
    (tmp_path / "_core_baseline.pyd").write_text("new")
    module.compile_core = Mock(return_value=tmp_path / "_core_baseline.pyd")

    def reinstall():
        hook = Mock(root=tmp_path)
        module.CompileCore.initialize(hook, "editable", {})
        hook.scratch.cleanup()
        assert (package / "_core_baseline.pyd").read_text() == "new"
        return sorted(path.read_text() for path in package.iterdir())

    with monkeypatch.context() as windows:
        windows.setattr(Path, "unlink", Mock(side_effect=PermissionError))
        assert reinstall() == ["new", "old"]
    assert reinstall() == ["new"]
