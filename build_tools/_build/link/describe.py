"""Loads a linked library in a child process, to learn what it defines and prove that it loads."""

import functools
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from build_tools._backends.protocol import Linker
from build_tools._binaries.linkage import TORCH_CPP, Linkage, read_linkage
from build_tools._build.driver import CHILDREN, build_environment
from build_tools._build.layout import Layout
from build_tools._build.project import symbol_lines
from build_tools._toolchains.model import Toolchain
from build_tools._util.errors import BuildError
from build_tools._util.log import log
from build_tools._util.process import attempt, run

_DESCRIPTION = "description.json"
_CALLED_A_STUB = b" as it loads, "  # in what bridge/stubs/torch_symbols.cpp prints
_ON_EVERY_MACHINE = ("ld-linux", "libc.", "libdl.", "libgcc_s.", "libm.", "libpthread.", "librt.")


def describe(
    library: Path,
    linkage: Linkage,
    toolchain: Toolchain,
    linker: Linker,
    layout: Layout,
    find_libtorch: Callable[[], Path],
) -> dict[str, Any]:
    folders = toolchain.compilers.library_folders
    needed = {
        n: [f / name for f in folders for name in (n, linker.stub_file(n))] for n in linkage.needed
    }
    load = functools.partial(_load, library, needed, layout)
    if toolchain.torch_libraries:
        result = load(_real_torch(toolchain.torch_libraries, linkage, toolchain, layout))
    else:
        stubs = layout.objects / "stubs"
        for_gpu = list(stubs.glob("libtorch_cuda.so"))
        result = load([stubs / "libtorch_cpu.so", *for_gpu])
        if _CALLED_A_STUB in result.stderr:  # such as for a static tensor
            log.debug("loading with a real libtorch, because the library calls torch as it loads")
            recorder = _shared_library("librecorder.so", "torch_recorder.cpp", toolchain, layout)
            result = load([recorder, find_libtorch() / "libtorch_cpu.so", *for_gpu])
    if result.returncode != 0:
        output = result.stderr.decode(errors="replace").strip().splitlines()[-4:]
        cause = "\n".join(output) or f"the process ended with status {result.returncode}"
        raise BuildError(f"the library links but does not load:\n{cause}", layout.log)
    description: dict[str, Any] = json.loads((layout.scratch / _DESCRIPTION).read_bytes())
    if "error" in description:
        raise BuildError(f"the fork's bindings failed: {description['error']}", layout.log)
    return description


def _load(
    library: Path, needed: Mapping[str, list[Path]], layout: Layout, torch: list[Path]
) -> subprocess.CompletedProcess[bytes]:
    """`needed` has the places where each needed library may be."""
    preload, loaded = list(torch), {path.name for path in torch}
    for soname, places in needed.items():
        preload += [path for path in places if soname not in loaded and path.exists()][:1]
    out = layout.scratch / _DESCRIPTION
    return attempt(
        [sys.executable, "-S", CHILDREN / "describe.py", out, library, *preload],
        env={**build_environment(layout), "KERNEL_WHEELS_DESCRIBING": "1"},
    )


def _real_torch(folder: Path, linkage: Linkage, toolchain: Toolchain, layout: Layout) -> list[Path]:
    """torch's CPU libraries, whose dispatcher TORCH_LIBRARY calls, and stubs for the rest."""
    real = [folder / name for name in ("libc10.so", "libtorch_cpu.so", "libc10_cuda.so")]
    real = [path for path in real if path.exists()]
    needed = {name for path in real for name in read_linkage(path).needed}
    missing = sorted(
        name
        for name in needed
        if not name.startswith((*_ON_EVERY_MACHINE, "libstdc++.")) and not (folder / name).exists()
    )
    before = [_stub_library(name, (), toolchain, layout) for name in missing]
    if "libtorch_cuda.so" not in linkage.needed:
        return [*before, *real]
    # It comes last, so it supplies only the symbols that the real ones lack.
    imports = filter(TORCH_CPP.match, linkage.imports)
    return [*before, *real, _stub_library("libtorch_cuda.so", imports, toolchain, layout)]


def _stub_library(
    soname: str, symbols: Iterable[str], toolchain: Toolchain, layout: Layout
) -> Path:
    (layout.scratch / "symbols.inc").write_bytes(symbol_lines(symbols))
    options = ("-I.", '-DKW_SYMBOL_LIST="symbols.inc"')
    return _shared_library(soname, "torch_symbols.cpp", toolchain, layout, *options)


def _shared_library(
    soname: str, stub: str, toolchain: Toolchain, layout: Layout, *options: str
) -> Path:
    source = layout.project / "bridge/stubs" / stub
    command = [toolchain.compilers.cc, "-shared", "-fPIC", f"-Wl,-soname,{soname}", *options]
    run([*map(str, command), str(source), "-o", soname], cwd=layout.scratch, failure=BuildError)
    return layout.scratch / soname
