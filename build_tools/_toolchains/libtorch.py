"""All of one torch's headers, and its libraries, for a recipe with `abi = "libtorch"`."""

import importlib.metadata
import re
from pathlib import Path

from packaging.version import Version

from build_tools._sources.tree import Selection
from build_tools._toolchains import wheels
from build_tools._toolchains.torch_headers import installed_torch
from build_tools._util import Cache, Reporter, ToolchainError
from build_tools._util.files import fingerprint

# ATen/cuda/CUDAContext.h includes their headers.
CUDA_PACKAGES = ("libcublas-dev", "libcusolver-dev", "libcusparse-dev")

_LIBRARIES = ("c10", "c10_cuda", "torch_cpu", "torch_cuda", "gomp*", "arm*", "openblas*", "gfort*")
_SELECTION = Selection(
    ("torch/include", "torch/version.py", *(f"torch/lib/lib{name}.so*" for name in _LIBRARIES)),
    ("torch/include/pybind11",),
)


def provisioned(file: str, sha256: str, cache: Cache) -> tuple[Path, Path]:
    """The folders of its headers and of its libraries."""
    root = wheels.unpacked(file, sha256, _SELECTION, cache) / "torch"
    return root / "include", root / "lib"


def on_machine(release: str, cache: Cache) -> tuple[Path, Path]:
    installed, root = installed_release(), installed_torch()
    if installed != release or root is None:
        has = f"torch {installed}" if installed else "none"
        raise ToolchainError(
            f"the recipe is for torch {release}, and --toolchain system takes the installed one, "
            f"but this Python has {has}. Install it, or use the provisioned toolchain."
        )

    def link_all_but_pybind(folder: Path) -> None:
        for path in (root / "include").iterdir():
            if path.name != "pybind11":
                (folder / path.name).symlink_to(path)

    name = f"torch-headers-{fingerprint(root, release)}"
    return cache.folder("toolchains", name, link_all_but_pybind), root / "lib"


def installed_release() -> str | None:
    try:
        return Version(importlib.metadata.version("torch")).base_version
    except importlib.metadata.PackageNotFoundError:
        return None


def full_version(libraries: Path) -> str | None:
    """As `torch.__version__` gives it. The package's metadata may have a shorter one."""
    text = (libraries.parent / "version.py").read_text()
    stated = re.search(r"(?m)^__version__ = ['\"](.+)['\"]", text)
    return stated[1] if stated else None


def check_cuda(libraries: Path, release: str, toolkit: str, reporter: Reporter) -> None:
    """Compares the toolkit with the CUDA that this torch was built with."""
    stated = re.search(r"(?m)^cuda\b.*'(\d+)", (libraries.parent / "version.py").read_text())
    if not stated:
        raise ToolchainError(f"this torch {release} was built without CUDA, which the recipe needs")
    if toolkit.partition(".")[0] != stated[1]:
        reporter.warn(
            f"the wheel is for CUDA {toolkit} and will not load beside this torch {release}, which "
            f"comes with CUDA {stated[1]}. Set toolchain.cuda to match the torch that will run it."
        )
