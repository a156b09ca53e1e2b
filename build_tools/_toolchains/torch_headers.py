"""torch's stable headers, and the declarations of its operators that the bridge generates.

With the rest of ATen out of reach, an include that the bridge lacks fails by name instead of
quietly tying the library to one torch.
"""

import functools
import importlib.util
import shutil
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from build_tools._cxx.conditions import Macros
from build_tools._cxx.declarations import functions
from build_tools._cxx.source import Source
from build_tools._toolchains import aten
from build_tools._toolchains.model import versions
from build_tools._util import Cache, ToolchainError
from build_tools._util.files import fingerprint

_STABLE = (
    "torch/headeronly",
    "torch/csrc/stable",
    "torch/csrc/inductor/aoti_torch/c",
    "torch/csrc/inductor/aoti_torch/generated",
)
_SHIMS = (
    "torch/csrc/inductor/aoti_torch/c/shim.h",
    "torch/csrc/inductor/aoti_torch/c/shim_deprecated.h",
    "torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h",
    "torch/csrc/stable/c/shim.h",
)


def spec(oldest_torch: str) -> str:
    """Newer headers serve too: TORCH_TARGET_VERSION hides what the oldest torch lacks."""
    served = (v for v in versions()["torch_headers"] if Version(v) >= Version(oldest_torch))
    return f"libtorch {next(served, oldest_torch)}.* cpu_*"


def copy_stable(include: Path, destination: Path) -> None:
    for folder in _STABLE:
        shutil.copytree(include / folder, destination / folder)
    aten.generate(include, destination)


def folder_name(*origin: object) -> str:
    return f"torch-headers-{fingerprint(*origin, aten.generator_version())}"


def installed_torch() -> Path | None:
    found = importlib.util.find_spec("torch")
    return Path(found.origin).parent if found and found.origin else None


def on_machine(oldest_torch: str, cache: Cache) -> Path:
    installed = installed_torch()
    if installed is None:
        raise ToolchainError(
            "--toolchain system takes its headers from an installed torch, and there is none. "
            "Install torch, or use the provisioned toolchain."
        )
    include = installed / "include"
    header = include / "torch/headeronly/version.h"
    text = header.read_text() if header.is_file() else ""
    version = Source(text).version("TORCH_VERSION")
    if not version or Version(version) < Version(oldest_torch):
        raise ToolchainError(
            f"the torch in {include.parent} is older than {oldest_torch} or has no headers. "
            "Upgrade it, or use the provisioned toolchain."
        )
    name = folder_name(include, text)
    return cache.folder("toolchains", name, lambda folder: copy_stable(include, folder))


@functools.cache
def shim_symbols(include: Path) -> Mapping[str, list[str]]:
    """The C shim's functions, by the torch library that has them."""
    shim = Source(b"\n".join((include / header).read_bytes() for header in _SHIMS))
    without_cuda = Macros(lambda name: False if name == "USE_CUDA" else None)
    everything, cpu = (
        {function.name for function in functions(source) if "AOTI_TORCH_EXPORT" in function.result}
        for source in (shim, shim.only(dict(without_cuda.live(shim))))
    )
    return {"torch_cpu": sorted(cpu), "torch_cuda": sorted(everything - cpu)}
