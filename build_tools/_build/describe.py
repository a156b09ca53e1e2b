"""Loads a linked library in a child process, to learn what it defines and prove that it loads."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from build_tools._binaries.linkage import TORCH_CPP, Linkage, read_linkage
from build_tools._build.driver import CHILDREN, build_environment
from build_tools._build.layout import Layout
from build_tools._build.project import symbol_lines
from build_tools._errors import BuildError
from build_tools._process import attempt, run
from build_tools._toolchains.model import Toolchain

_ON_EVERY_MACHINE = ("ld-linux", "libc.", "libdl.", "libgcc_s.", "libm.", "libpthread.", "librt.")


def describe(
    library: Path, linkage: Linkage, toolchain: Toolchain, layout: Layout
) -> dict[str, Any]:
    if toolchain.torch_libraries:
        preload = _real_torch(toolchain.torch_libraries, linkage, toolchain, layout)
    else:
        stubs = layout.objects / "stubs"
        preload = [stubs / "libtorch_cpu.so", *stubs.glob("libtorch_cuda.so")]
    loaded = {path.name for path in preload}
    for soname in (name for name in linkage.needed if name not in loaded):
        # The driver's stub is on disk as libcuda.so but calls itself libcuda.so.1.
        names = (soname, "libcuda.so") if soname == "libcuda.so.1" else (soname,)
        places = (folder / name for folder in toolchain.compilers.library_folders for name in names)
        preload += [path for path in places if path.exists()][:1]
    out = layout.scratch / "description.json"
    result = attempt(
        [sys.executable, "-S", CHILDREN / "describe.py", out, library, *preload],
        env={**build_environment(layout), "KERNEL_WHEELS_DESCRIBING": "1"},
    )
    if result.returncode != 0:
        said = result.stderr.decode(errors="replace").strip().splitlines()[-4:]
        cause = "\n".join(said) or f"the process ended with status {result.returncode}"
        raise BuildError(f"the library links but does not load:\n{cause}", layout.log)
    description: dict[str, Any] = json.loads(out.read_bytes())
    if "error" in description:
        raise BuildError(f"the fork's bindings failed: {description['error']}", layout.log)
    return description


def _real_torch(folder: Path, linkage: Linkage, toolchain: Toolchain, layout: Layout) -> list[Path]:
    """torch's CPU half, whose dispatcher TORCH_LIBRARY calls, and stand-ins for the rest."""
    real = [folder / name for name in ("libc10.so", "libtorch_cpu.so", "libc10_cuda.so")]
    real = [path for path in real if path.exists()]
    needed = {name for path in real for name in read_linkage(path).needed}
    lacking = sorted(
        name
        for name in needed
        if not name.startswith((*_ON_EVERY_MACHINE, "libstdc++.")) and not (folder / name).exists()
    )
    before = [_stand_in(name, (), toolchain, layout) for name in lacking]
    if "libtorch_cuda.so" not in linkage.needed:
        return [*before, *real]
    # It comes last, so it answers only for what the real ones lack.
    imports = filter(TORCH_CPP.match, linkage.imports)
    return [*before, *real, _stand_in("libtorch_cuda.so", imports, toolchain, layout)]


def _stand_in(soname: str, symbols: Iterable[str], toolchain: Toolchain, layout: Layout) -> Path:
    (layout.scratch / "symbols.inc").write_bytes(symbol_lines(symbols))
    options = ("-shared", "-fPIC", "-I.", '-DKW_SYMBOL_LIST="symbols.inc"', f"-Wl,-soname,{soname}")
    source = layout.project / "bridge/stubs/torch_symbols.cpp"
    command = [toolchain.compilers.cc, *options, source, "-o", soname]
    run(list(map(str, command)), cwd=layout.scratch, failure=BuildError)
    return layout.scratch / soname
