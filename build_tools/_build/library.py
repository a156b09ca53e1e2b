"""Reads the linked library: what it needs from a machine, and what it defines."""

import json
import platform
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from build_tools._binaries.linkage import CPYTHON, TORCH_CPP, Linkage
from build_tools._binaries.manylinux import Glibc, all_policies, oldest_glibc
from build_tools._build.driver import CHILDREN, build_environment
from build_tools._build.layout import Layout
from build_tools._errors import BuildError
from build_tools._process import attempt
from build_tools._text import listing
from build_tools._toolchains.model import Toolchain

# torch's own wheels need this much, so an older tag would promise nothing more.
_OLDEST_GLIBC = (2, 28)


def glibc_for(linkages: Iterable[Linkage]) -> Glibc:
    """Of the wheel's tag. If no tag is true, the audit says why."""
    versions = {version for linkage in linkages for version in linkage.versions}
    return max(
        _OLDEST_GLIBC, oldest_glibc(platform.machine(), versions) or all_policies()[-1].glibc
    )


def require_stable(linkage: Linkage, log: Path) -> None:
    if tied := [
        symbol for symbol in linkage.imports if TORCH_CPP.match(symbol) or CPYTHON.match(symbol)
    ]:
        raise BuildError(
            f"the library imports {listing(tied, 4)}, which ties it to one torch or Python. "
            "Take torch's and Python's own libraries out of library.libraries.",
            log,
        )


def require_no_hip_runtime(linkage: Linkage, log: Path) -> None:
    if named := [name for name in linkage.needed if name.startswith("libamdhip64")]:
        raise BuildError(
            f"the library needs {named[0]}, which could load a second HIP runtime beside torch's. "
            "Take amdhip64 out of library.libraries.",
            log,
        )


def describe(
    library: Path, linkage: Linkage, toolchain: Toolchain, layout: Layout
) -> dict[str, Any]:
    """Load the library against the link-time stand-ins, which also proves that it loads."""
    stubs = layout.objects / "stubs"
    preload = [stubs / "libtorch_cpu.so", *stubs.glob("libtorch_cuda.so")]
    for soname in linkage.needed:
        # The driver's stub is on disk as libcuda.so but calls itself libcuda.so.1.
        names = (soname, "libcuda.so") if soname == "libcuda.so.1" else (soname,)
        places = (folder / name for folder in toolchain.compilers.library_folders for name in names)
        preload += [path for path in places if path.exists()][:1]
    out = layout.scratch / "description.json"
    result = attempt(
        [sys.executable, "-S", CHILDREN / "describe.py", out, library, *preload],
        env=build_environment(layout),
    )
    if result.returncode != 0:
        said = result.stderr.decode(errors="replace").strip().splitlines()[-4:]
        cause = "\n".join(said) or f"the process ended with status {result.returncode}"
        raise BuildError(f"the library links but does not load:\n{cause}", layout.log)
    description: dict[str, Any] = json.loads(out.read_bytes())
    if "error" in description:
        raise BuildError(
            f"the fork's PYBIND11_MODULE block failed: {description['error']}", layout.log
        )
    return description
