"""Puts what a fork's build copies into `[files]`, and what it writes into a patch."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from build_tools._commands.add.copies import find_copies
from build_tools._commands.add.fork_build import WHEEL_FOLDER, ForkBuild
from build_tools._commands.add.metadata import wheel_settings
from build_tools._cxx.includes import Code
from build_tools._cxx.source import HEADER_ENDINGS
from build_tools._plan.contents import is_binary
from build_tools._plan.model import Sources
from build_tools._plan.units import is_unit
from build_tools._sources.tree import Tree
from build_tools._util import listing
from build_tools._util.files import sha256

_LARGEST_WRITTEN = 4 << 20


@dataclass(frozen=True)
class Shipped:
    files: Mapping[str, str]  # the recipe's `[files]`
    written: Mapping[str, bytes]  # for the patch, by path in the fork


def shipped_files(build: ForkBuild, tree: Tree, notes: list[str]) -> Shipped:
    """`tree` is what `build` will have without the patch."""
    code = {
        path: text
        for path, text in build.written.items()
        if (_is_cxx(path) or path.endswith(".py")) and tree.edits.get(path) != text
    }
    whole = tree.edited(code)
    wheel = wheel_settings("fork", build, whole, [])
    homes = {**{posixpath.basename(path): path for path in wheel.packages}, **wheel.package_dirs}

    def home_of(name: str) -> str | None:
        top, slash, rest = name.partition("/")
        return tree.resolve(posixpath.normpath(homes[top] + slash + rest)) if top in homes else None

    def is_unchanged(name: str) -> bool:
        home = home_of(name)
        return home in patched.file_set and patched.digest(home) == sha256(in_wheel[name])

    written = _without_unused_copies(code, build, tree, whole)
    patched = tree.edited(written)
    in_wheel = {**dict(_in_packages(code, homes)), **build.wheel_files}
    new = [name for name in in_wheel if not is_unchanged(name)]
    if left_out := [name for name in new if is_binary(name)]:
        notes.append(f"the fork's build adds {listing(left_out, 3)}, but binaries are left out")
    files, copied = find_copies([n for n in new if not is_binary(n)], in_wheel, patched)
    for name in (name for name in new if name not in copied and not is_binary(name)):
        if len(in_wheel[name]) > _LARGEST_WRITTEN:
            notes.append(f"{name} is left out: the fork's build writes it, and it is over 4 MiB")
            continue
        home = home_of(name)
        # A package's file that a unit may read must stay as the compiler saw it.
        if home is None or (home in patched.file_set and _is_cxx(home)):
            home = f"{WHEEL_FOLDER}/{name}"
            files[home] = name
        written[home] = in_wheel[name]
    return Shipped(files, written)


def _is_cxx(path: str) -> bool:
    return is_unit(path) or path.endswith(HEADER_ENDINGS)


def _in_packages(
    files: Mapping[str, bytes], homes: Mapping[str, str]
) -> Iterator[tuple[str, bytes]]:
    for top, home in homes.items():
        inside = (path for path in files if f"{path}/".startswith(f"{home}/"))
        yield from ((top + path[len(home) :], files[path]) for path in inside)


def _without_unused_copies(
    code: Mapping[str, bytes], build: ForkBuild, tree: Tree, whole: Tree
) -> dict[str, bytes]:
    """A script may copy a whole library of headers, of which the units read a few, or none."""
    known = {tree.digest(path) for path in tree.files} if code else set()
    copies = {p for p, text in code.items() if text and sha256(text) in known}
    if copies:
        reader = Code(Sources(whole, Tree(tree.root), Tree(tree.root)))
        for unit in (unit for extension in build.extensions for unit in extension.units):
            settings = unit.settings
            copies -= reader.reach([unit.source], settings.include, settings.flags).files.keys()
    return {path: text for path, text in code.items() if path not in copies}
