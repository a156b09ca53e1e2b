"""What a link command takes besides an extension's own units."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from build_tools._backends import device_backends
from build_tools._commands.add.children.compiler import MARK
from build_tools._commands.add.flags import translate
from build_tools._commands.add.fork_build import BuildPaths, Compilation, Extension
from build_tools._plan.units import LANGUAGES
from build_tools._sources.tree import Tree
from build_tools._util import InputError

_RUNTIMES = (name for backend in device_backends().values() for name in backend.forks.runtimes)
_ALWAYS_LINKED = re.compile(
    "|".join([r"c10\w*|torch\w*|python.*|stdc\+\+\w*|m|dl|rt|pthread", *_RUNTIMES])
)
_STATIC = (".a", ".o")


def with_links(
    extension: Extension, words: Sequence[str], paths: BuildPaths, tree: Tree, notes: list[str]
) -> Extension:
    """A static library that the fork has is linked as it is. One that it makes becomes units."""
    units, libraries, archives = list(extension.units), list[str](), []
    words = [part for word in words for part in _parts(word)]
    for name, file in _inputs(words, paths):
        path = file and paths.in_fork(file)
        if not path:
            libraries += linked_libraries([f"-l{name}"])
        elif members := list(_members(paths.root / path, paths, notes)):
            units += members
        elif tree.resolve(path) in tree.file_set:
            archives.append(path)
        else:
            raise InputError(
                f"{extension.module} links {path}, but the fork has no such file, and `add` did "
                "not see it compiled. Put the file in the fork, or write a recipe with its sources."
            )
    if archives and "--whole-archive" in words:
        notes.append("--whole-archive is left out: a static library gives only what is called")
    return replace(
        extension,
        units=tuple({unit.source: unit for unit in units}.values()),
        libraries=tuple(dict.fromkeys((*extension.libraries, *libraries))),
        archives=tuple(dict.fromkeys(archives)),
    )


def linked_libraries(words: Sequence[str]) -> tuple[str, ...]:
    """The names that a recipe's `libraries` would have."""
    given = (word[2:] for word in words if word.startswith("-l"))
    names = (_name_of(name[1:]) if name.startswith(":") else name for name in given)
    wanted = (name for name in names if re.fullmatch(r"\w[\w.+-]*", name, re.ASCII))
    return tuple(dict.fromkeys(name for name in wanted if not _ALWAYS_LINKED.fullmatch(name)))


def _parts(word: str) -> list[str]:
    """Scripts put several options in one word. A path may have spaces."""
    if word.startswith("-Wl,"):
        return re.split(r"[,\s]+", word)
    return re.split(r"\s+(?=-)", word) if word.startswith("-") else [word]


def _inputs(words: Sequence[str], paths: BuildPaths) -> Iterator[tuple[str, str | None]]:
    """Each library's name, and its file if that is static. The linker prefers a shared one."""
    folders = [word[2:] for word in words if word.startswith("-L")]
    prefers_static = False
    for word in words:
        if word in ("-Bstatic", "-Bdynamic"):
            prefers_static = word == "-Bstatic"
        elif word.startswith("-l"):
            endings = (".a",) if prefers_static else (".so", ".a")
            files = [word[3:]] if word[2:3] == ":" else [f"lib{word[2:]}{e}" for e in endings]
            places = (posixpath.join(folder, file) for folder in folders for file in files)
            found = next((place for place in places if (paths.cwd / place).is_file()), "")
            yield _name_of(files[0]), found if found.endswith(_STATIC) else None
        elif word.endswith(_STATIC) and not word.startswith("-"):
            yield _name_of(word), word


def _name_of(file: str) -> str:
    return re.sub(r"^lib|\.(a|so[\d.]*)$", "", posixpath.basename(file))


def _members(file: Path, paths: BuildPaths, notes: list[str]) -> Iterator[Compilation]:
    for record in file.read_bytes().split(MARK)[1:] if file.is_file() else ():
        command = json.loads(record.partition(b"\n")[0])
        own = BuildPaths(paths.root, Path(command["cwd"]))
        if source := own.in_fork(command["file"]):
            on_device = LANGUAGES.get(posixpath.splitext(source)[1]) == "device"
            yield Compilation(source, on_device, translate(command["flags"], on_device, own, notes))
