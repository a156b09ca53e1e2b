"""Explains a link that fails because CUDA 13 keeps a kernel template's stub to its own unit."""

from collections.abc import Sequence
from pathlib import Path

from build_tools._backends.cuda.nvcc_stages import OBJECT
from build_tools._build.compile.steps import Step
from build_tools._build.layout import Layout
from build_tools._util.errors import BuildError, ToolchainError
from build_tools._util.process import run


def refuse_static_stubs(
    undefined: Sequence[str], steps: Sequence[Step], layout: Layout, cxxfilt: Path
) -> None:
    """The objects are asked, since nvcc's own warning comes only when the caller is compiled."""
    for step in steps:
        if OBJECT not in step.outputs or not any(unit.archs for unit in step.units):
            continue
        path = layout.objects / step.folder / OBJECT
        code = path.read_bytes() if path.exists() else b""
        for symbol in undefined:
            if f"__device_stub_{symbol}".encode() in code:
                kernel = run([cxxfilt, symbol], failure=ToolchainError).strip()
                raise BuildError(
                    f"linking failed: the kernel template {kernel} is instantiated in "
                    f"{step.title}, but another unit launches it. From CUDA 13, nvcc allows that "
                    'only within one unit.\nAdd "-static-global-template-stub=false" to '
                    "library.cuda_flags, or launch the kernel from the unit that instantiates it.",
                    layout.log,
                )
