"""Reads the linked library: what it needs from a machine, and what it defines."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.sections import SymbolTableSection

from build_tools._build.driver import CHILDREN, build_environment
from build_tools._build.layout import Layout
from build_tools._errors import BuildError
from build_tools._process import attempt
from build_tools._text import listing
from build_tools._toolchains.model import Toolchain

# at::, c10:: and torch:: in mangled form, and CPython's API.
_UNSTABLE = re.compile(r"_Z.*(?<!\d)(2at|3c10|5torch)\d|_?Py[A-Z_]")


@dataclass(frozen=True)
class Linkage:
    needed: tuple[str, ...]
    glibc: tuple[int, ...]
    imports: tuple[str, ...]


def read_linkage(library: Path) -> Linkage:
    needed, versions, imports = [], [], []
    with library.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            if isinstance(section, DynamicSection):
                needed += [vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED")]
            elif isinstance(section, GNUVerNeedSection):
                versions += [aux.name for _, auxes in section.iter_versions() for aux in auxes]
            elif isinstance(section, SymbolTableSection) and section.name == ".dynsym":
                undefined = (s for s in section.iter_symbols() if s["st_shndx"] == "SHN_UNDEF")
                imports += [symbol.name for symbol in undefined if symbol.name]
    glibc = [re.fullmatch(r"GLIBC_(\d+)\.(\d+)[.\d]*", version) for version in versions]
    newest = max(((int(m[1]), int(m[2])) for m in glibc if m), default=(2, 0))
    return Linkage(tuple(needed), newest, tuple(imports))


def require_stable(linkage: Linkage, log: Path) -> None:
    if tied := [symbol for symbol in linkage.imports if _UNSTABLE.match(symbol)]:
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


def describe(library: Path, linkage: Linkage, toolchain: Toolchain, layout: Layout) -> dict[str, Any]:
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
        raise BuildError(f"the fork's PYBIND11_MODULE block failed: {description['error']}", layout.log)
    return description
