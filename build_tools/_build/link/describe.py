"""Loads a linked library in a child process, to learn what it defines and prove that it loads."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from build_tools._binaries.demangle import demangle
from build_tools._binaries.linkage import TORCH_CPP, Linkage, read_linkage
from build_tools._build.context import Build
from build_tools._build.driver import CHILDREN, build_environment
from build_tools._toolchains.link_stubs import symbol_lines
from build_tools._toolchains.platforms import X86_64
from build_tools._toolchains.unlocked import find_emulator, find_libtorch, find_libtorch_for
from build_tools._util import BuildError, listing, log
from build_tools._util.process import attempt, run

_CALLED_A_STUB = b" as it loads, "  # in what bridge/stubs/torch_symbols.cpp prints
_ON_EVERY_MACHINE = re.compile(r"ld-linux|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.")


def describe(build: Build, module: str, library: Path, linkage: Linkage) -> dict[str, Any]:
    out, toolchain = build.scratch / "description.json", build.toolchain
    platforms = toolchain.compilers.platforms
    python: list[str | Path] = [sys.executable]
    if platforms.is_cross:  # -I, since PYTHONHOME and PYTHONPATH are for this machine's Python
        python = [*find_emulator(platforms.target, build.cache).command, "-I", "-Xutf8"]

    def load(*torch: Path) -> subprocess.CompletedProcess[bytes]:
        preload, loaded = list(torch), {path.name for path in torch}
        for soname in (name for name in linkage.needed if name not in loaded):
            names = (soname, build.backend.linker.stub_file(soname))
            places = (f / name for f in toolchain.compilers.library_folders for name in names)
            preload += [path for path in places if path.exists()][:1]
        env = {**build_environment(build), "KERNEL_WHEELS_DESCRIBING": "1"}
        child = CHILDREN / "describe.py"
        return attempt([*python, "-S", child, out, module, library, *preload], env=env)

    if toolchain.torch_libraries:
        result = load(*_real_torch(build, toolchain.torch_libraries, linkage))
    else:
        for_gpu = list(build.objects.glob("stubs/libtorch_cuda.so"))
        result = load(build.objects / "stubs/libtorch_cpu.so", *for_gpu)
        if _CALLED_A_STUB in result.stderr:  # such as for a static tensor
            log.debug("loading with a real libtorch, because the library calls torch as it loads")
            recorder = _stub_library(build, "librecorder.so", source="torch_recorder.cpp")
            result = load(recorder, *_cpu_torch(build), *for_gpu)
    if result.returncode != 0:
        output = result.stderr.decode(errors="replace").strip().splitlines()[-4:]
        cause = "\n".join(output) or f"the process ended with status {result.returncode}"
        cause = re.sub(r"\b_Z\w+", lambda symbol: demangle(symbol[0]), cause)
        raise BuildError(f"the library links but does not load:\n{cause}", build.log)
    description: dict[str, Any] = json.loads(out.read_bytes())
    if "error" in description:
        cause = description["error"] + _note_on_stand_ins(description["stand_ins"])
        raise BuildError(f"the fork's bindings failed: {cause}", build.log)
    return description


def _note_on_stand_ins(names: list[str]) -> str:
    if not names:
        return ""
    return (
        "\nThe build runs the PYBIND11_MODULE block with only Python's standard library, and used "
        f"placeholders for {listing(names)}. The block may store or call one, but not read a value "
        "from it. If it does, move that code into a function with a patch."
    )


def _cpu_torch(build: Build) -> Iterable[Path]:
    oldest, platforms = build.recipe.wheel.torch, build.toolchain.compilers.platforms
    if platforms.target == X86_64 or build.toolchain.origin == "system":
        return [find_libtorch(oldest, build.toolchain, build.cache) / "libtorch_cpu.so"]
    return _real_torch(build, find_libtorch_for(platforms.target, oldest, build.cache), Linkage())


def _real_torch(build: Build, folder: Path, linkage: Linkage) -> Iterator[Path]:
    """torch's CPU libraries, whose dispatcher TORCH_LIBRARY calls, and stubs for the rest."""
    real = [folder / name for name in ("libc10.so", "libtorch_cpu.so", "libc10_cuda.so")]
    real = [path for path in real if path.exists()]
    for name in sorted({name for path in real for name in read_linkage(path).needed}):
        if not _ON_EVERY_MACHINE.match(name) and not (folder / name).exists():
            yield _stub_library(build, name)
    yield from real
    if "libtorch_cuda.so" in linkage.needed:  # last, so it supplies only what the real ones lack
        yield _stub_library(build, "libtorch_cuda.so", filter(TORCH_CPP.match, linkage.imports))


def _stub_library(
    build: Build, soname: str, symbols: Iterable[str] = (), source: str = "torch_symbols.cpp"
) -> Path:
    (build.scratch / "symbols.inc").write_bytes(symbol_lines(symbols))
    options = ("-shared", "-fPIC", f"-Wl,-soname,{soname}", "-I.", '-DKW_SYMBOL_LIST="symbols.inc"')
    compiler, path = build.toolchain.compilers.cc, build.project / "bridge/stubs" / source
    run([compiler, *options, path, "-o", soname], cwd=build.scratch, failure=BuildError)
    return build.scratch / soname
