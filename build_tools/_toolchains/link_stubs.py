"""Stubs that let a cross build link to a vendor's shared libraries without the target's copies.

A vendor's library has the same functions on every platform, and the wheel does not carry it.
"""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from build_tools._binaries.linkage import read_linkage
from build_tools._toolchains.model import Compilers
from build_tools._util import Cache, ToolchainError
from build_tools._util.files import fingerprint
from build_tools._util.process import run
from build_tools._util.tool_files import tool_files

_SOURCE = "bridge/stubs/torch_symbols.cpp"
_FROM_THE_LINKER = ("_init", "_fini", "_edata", "_end", "__bss_start")


def symbol_lines(names: Iterable[str]) -> bytes:
    return "".join(f"KW_SYMBOL({name})\n" for name in names).encode()


def stub_folder(library: Path, compilers: Compilers, cache: Cache) -> Path:
    """It has a stub for the target with the name, soname and symbol versions of `library`."""
    source = tool_files()[_SOURCE]

    def fill(folder: Path) -> None:
        linkage = read_linkage(library)
        soname = linkage.soname or library.name
        versions = {
            name: definition.version
            for name, definitions in linkage.exports.items()
            for definition in definitions
            if definition.is_default and name.isidentifier() and name not in _FROM_THE_LINKER
        }
        options = ["-shared", "-fPIC", "-I.", '-DKW_SYMBOL_LIST="symbols.inc"']
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            Path(scratch, "stub.cpp").write_bytes(source)
            Path(scratch, "symbols.inc").write_bytes(
                symbol_lines(name for name in versions if name not in linkage.defined_versions)
            )
            if script := _version_script(versions):
                Path(scratch, "versions.map").write_text(script)
                options.append("-Wl,--version-script=versions.map")
            options += [f"-Wl,-soname,{soname}", "stub.cpp", f"-o{folder / soname}"]
            run([compilers.cc, *options], cwd=Path(scratch), failure=ToolchainError)
        if soname != library.name:
            (folder / library.name).symlink_to(soname)

    name = f"link-stub-{fingerprint(library, compilers.cc, source.decode())}"
    return cache.folder("toolchains", name, fill)


def _version_script(versions: dict[str, str | None]) -> str:
    return "".join(
        f"{version} {{ {' '.join(f'{n};' for n, v in versions.items() if v == version)} }};\n"
        for version in dict.fromkeys(filter(None, versions.values()))
    )
