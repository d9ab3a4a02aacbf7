"""Compile the C core into the wheel, once for each instruction set.

At import, minipinn.kernels asks the baseline build what the CPU supports and loads the widest
build that fits, so the C source needs no dispatch code. If nothing compiles, the wheel is pure
Python, and minipinn runs on the NumPy twin.
"""

import contextlib
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import uuid
from pathlib import Path
from typing import Any

from cffi import FFI
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = Path(__file__).parent
FLAGS = ["-std=gnu11", "-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden"]
BUILDS: dict[str, list[str]] = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    BUILDS |= {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}
ZIG_TARGETS = {"win-amd64": "x86_64-windows-gnu", "win-arm64": "aarch64-windows-gnu"}


def compile_core(name: str, folder: str) -> Path:
    """Build one extension module in `folder`, and return its path."""
    sources = [str(path) for path in sorted(SOURCE.glob("*.c"))]
    flags = [*FLAGS, *BUILDS[name], "-pthread"]
    ffi = FFI()
    ffi.cdef((SOURCE / "minipinn.h").read_text(encoding="utf-8"))
    ffi.set_source(
        f"minipinn.kernels._core_{name}",
        '#include "minipinn.h"',
        sources=sources,
        include_dirs=[str(SOURCE)],
        libraries=["m"],
        extra_compile_args=flags,
        extra_link_args=["-pthread"],
        py_limited_api=not sysconfig.get_config_var("Py_GIL_DISABLED"),
    )
    if sysconfig.get_platform() not in ZIG_TARGETS:
        return Path(ffi.compile(tmpdir=folder))
    wrapper = Path(folder, f"_core_{name}.c")
    wrapper.parent.mkdir(parents=True, exist_ok=True)
    ffi.emit_c_code(str(wrapper))
    binary = wrapper.with_suffix(sysconfig.get_config_var("EXT_SUFFIX"))
    compile_for_windows([*flags, str(wrapper), *sources], binary)
    return binary


def compile_for_windows(arguments: list[str], binary: Path) -> None:
    """Compile with the Clang inside the package ziglang, which pip fetches for the build.

    It brings POSIX threads, and aligns the stack for AVX. Microsoft's compiler has no vector
    arithmetic, and MinGW's GCC misaligns the stack.
    """
    command = [sys.executable, "-m", "ziglang", "cc", "-shared", "-o", str(binary), *arguments]
    command += ["-target", ZIG_TARGETS[sysconfig.get_platform()]]
    command += ["-I", str(SOURCE), "-I", sysconfig.get_path("include")]
    library = f"python{sys.version_info.major}{sys.version_info.minor}"
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        library += "t"
        command += ["-DPy_GIL_DISABLED=1"]
    subprocess.run([*command, str(Path(sys.base_prefix, "libs", f"{library}.lib"))], check=True)


def remove(library: Path) -> None:
    """Windows cannot delete a library that a notebook has loaded, but it can rename it."""
    try:
        library.unlink()
    except OSError:
        with contextlib.suppress(OSError):  # the next build deletes it
            library.rename(library.with_name(f"stale-{uuid.uuid4().hex}_core_.pyd"))


class CompileCore(BuildHookInterface[Any]):
    """Hatchling calls `initialize` before it packs the wheel, and `finalize` after."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        package = Path(self.root, "minipinn", "kernels")
        if version == "editable":
            for stale in package.glob("*_core_*"):
                remove(stale)
        for name in BUILDS:
            try:
                binary = compile_core(name, f"{self.scratch.name}/{name}")
                if version == "editable":
                    shutil.copy(binary, package)
            except Exception as error:  # each toolchain has its own errors; none may stop pip
                self.app.display_warning(f"The {name} build of the C core failed: {error}")
                break
            build_data.update(pure_python=False, infer_tag=True)
            if version != "editable":
                build_data["force_include"][str(binary)] = f"minipinn/kernels/{binary.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
