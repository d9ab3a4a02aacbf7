"""However the compiler fails, the install goes on."""

import importlib.util
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from setuptools.errors import PlatformError

HOOK = Path(__file__).parents[1] / "csrc" / "build_hook.py"


@pytest.mark.parametrize("error", [PlatformError("none"), subprocess.CalledProcessError(1, "zig")])
def test_a_failed_build_leaves_a_pure_wheel_and_a_warning(error, tmp_path):
    spec = importlib.util.spec_from_file_location("build_hook", HOOK)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.compile_core = Mock(side_effect=error)
    hook, wheel = Mock(root=tmp_path), {"pure_python": True, "force_include": {}}

    module.CompileCore.initialize(hook, "standard", wheel)
    hook.scratch.cleanup()
    assert wheel == {"pure_python": True, "force_include": {}}
    assert str(error) in hook.app.display_warning.call_args[0][0]
