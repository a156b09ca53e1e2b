"""Writes a `compile_commands.json` for clangd, with the user's own paths."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from build_tools._build.compile.commands import Commands
from build_tools._build.context import Build
from build_tools._build.layout import staged_path
from build_tools._commands.develop.checkouts import Checkout
from build_tools._sources.local import COMPILE_DATABASE, is_develop_link
from build_tools._util import ToolchainError
from build_tools._util.files import write_whole
from build_tools._util.process import attempt, run


def write_compile_database(build: Build, folder: Path, checkouts: Iterable[Checkout]) -> Path:
    """clangd looks for it above a source file, so each checkout gets a link."""
    assert build.development
    real_path, commands = build.development.real_path, Commands(build.recipe, build.toolchain)
    of_gcc = _system_flags(build.toolchain.compilers.cxx)
    entries = [
        {
            "directory": str(build.root),
            "file": (file := real_path(staged_path(unit.source))),
            "arguments": ["clang++", *of_gcc, *commands.for_editor(unit, real_path), "-c", file],
        }
        for unit in build.plan.units
    ]
    database, content = folder / COMPILE_DATABASE, json.dumps(entries, indent=1).encode()
    if not database.exists() or database.read_bytes() != content:
        write_whole(database, content)
    places = {folder.parent if c.has_patches else c.folder for c in checkouts}
    places |= {build.recipe.folder} if build.plan.sources.binding.files else set()
    for link in (place / COMPILE_DATABASE for place in places):
        with suppress(OSError):  # a checkout may be read-only
            if is_develop_link(link) and link.readlink() != database:
                link.unlink()
            if not os.path.lexists(link):
                link.symlink_to(database)
    return database


def _system_flags(gcc: Path) -> list[str]:
    """So that clang reads the C and C++ libraries that the build compiles against."""
    sysroot = run([gcc, "-print-sysroot"], failure=ToolchainError).strip()
    listing = os.fsdecode(attempt([gcc, "-xc++", "-E", "-v", "-"]).stderr).splitlines()
    folders = (line[1:] for line in listing if line.startswith(" /") and "/c++" in line)
    of_cxx = (os.path.normpath(folder) for folder in folders if Path(folder).is_dir())
    return [
        *([f"--sysroot={sysroot}"] if sysroot else []),
        *(f"-stdlib++-isystem{f}" for f in of_cxx),
    ]
