"""Compile the C core into the wheel, once for each instruction set.

At import, minipinn.kernels asks the baseline build what the CPU supports and loads the widest
build that fits, so the C source needs no dispatch code. With no compiler the wheel is pure Python.
"""

import platform
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from cffi import FFI, VerificationError
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path(__file__).parent
FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden"]
BUILDS: dict[str, list[str]] = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    BUILDS |= {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}


def compile_core(name: str, folder: str) -> Path:
    """Build one extension module in `folder`, and return its path."""
    ffi = FFI()
    ffi.cdef((SOURCE / "minipinn.h").read_text(encoding="utf-8"))
    ffi.set_source(
        f"minipinn.kernels._core_{name}",
        '#include "minipinn.h"',
        sources=[str(path) for path in sorted(SOURCE.glob("*.c"))],
        include_dirs=[str(SOURCE)],
        libraries=["m"],
        extra_compile_args=[*FLAGS, *BUILDS[name], "-pthread"],
        extra_link_args=["-pthread"],
        py_limited_api=not sysconfig.get_config_var("Py_GIL_DISABLED"),
    )
    return Path(ffi.compile(tmpdir=folder))


class CompileCore(BuildHookInterface[Any]):
    """Hatchling calls `initialize` before it packs the wheel, and `finalize` after."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        package = Path(self.root, "minipinn", "kernels")
        if version == "editable":
            for stale in package.glob("_core_*"):
                stale.unlink()
        for name in BUILDS:
            try:
                binary = compile_core(name, f"{self.scratch.name}/{name}")
            except VerificationError as error:
                self.app.display_warning(f"The {name} build of the C core failed: {error}")
                break
            build_data.update(pure_python=False, infer_tag=True)
            if version == "editable":
                shutil.copy(binary, package)
            else:
                build_data["force_include"][str(binary)] = f"minipinn/kernels/{binary.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
