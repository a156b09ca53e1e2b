"""Finds the libraries that one file brings into a process, by the rules of glibc's loader."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from build_tools._binaries.linkage import Linkage, Reference

# The wheel is laid out as an installer would do it, in an imaginary Python environment.
PREFIX = "/environment"
SITE = f"{PREFIX}/lib/python3/site-packages"
SCRIPTS = f"{PREFIX}/bin"
SCHEMES = {
    "purelib": SITE,
    "platlib": SITE,
    "data": PREFIX,
    "scripts": SCRIPTS,
    "headers": f"{PREFIX}/include",
}
_PYTHON_FOLDER = re.compile(rf"^{PREFIX}/lib(64)?/python3[.\dt]*(?=/|$)")
ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


@dataclass(frozen=True, eq=False)
class File:
    path: str  # after installation
    shown_as: str  # its name in messages
    host: str | None  # None if it is not a library or a program
    linkage: Linkage
    is_own: bool  # it is in the audited wheel, not in a dependency


class Files(Protocol):
    def at(self, path: str) -> File | None: ...

    def has_folder(self, path: str) -> bool: ...

    def loaded_elsewhere(self, name: str) -> File | None:
        """A library of that name that the process may load without using a search path."""


@dataclass(frozen=True)
class Need:
    """A needed library that is not found on the search path."""

    name: str
    needed_by: File
    searched: Sequence[str]
    found: File | None = None  # what `loaded_elsewhere` gave, or a file that stops the search


@dataclass
class Scope:
    """What opening `root` loads. Each of these libraries sees the symbols of all the others."""

    root: File
    loaded: list[File] = field(default_factory=list)
    by_name: dict[str, File | None] = field(default_factory=dict)
    outside: list[Need] = field(default_factory=list)
    invalid: list[Need] = field(default_factory=list)

    def defines(self, reference: Reference) -> bool:
        return any(file.linkage.defines(reference) for file in self.loaded)

    def finds(self, name: str) -> bool:
        """Whether one of the libraries needs that name, and its search path leads to it."""
        is_needed = any(name in file.linkage.needed for file in self.loaded)
        return is_needed and all(need.name != name for need in (*self.outside, *self.invalid))

    @property
    def unseen(self) -> list[str]:
        return [name for name, file in self.by_name.items() if file is None]


def installed_path(member: str) -> str:
    top, _, rest = member.partition("/")
    scheme, _, inside = rest.partition("/")
    if top.endswith(".data") and scheme in SCHEMES:
        return normalized(f"{SCHEMES[scheme]}/{inside}")
    return normalized(f"{SITE}/{member}")


def normalized(path: str) -> str:
    return _PYTHON_FOLDER.sub(f"{PREFIX}/lib/python3", posixpath.normpath(path))


def parents(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(2, len(parts))]


def load(root: File, files: Files, is_preloaded: Callable[[str], bool]) -> Scope:
    """Breadth first. A name or soname that is already in the process is never searched for."""
    scope, inherited = Scope(root), {}

    def add(file: File, from_parents: list[str]) -> None:
        if file not in inherited:
            scope.loaded.append(file)
            own = [] if file.linkage.is_runpath else list(_search_path(file, files))
            inherited[file] = own + from_parents
            if file.linkage.soname:
                scope.by_name.setdefault(file.linkage.soname, file)

    add(root, [])
    for needed_by in scope.loaded:
        is_runpath = needed_by.linkage.is_runpath
        folders = list(_search_path(needed_by, files)) if is_runpath else inherited[needed_by]
        for name in needed_by.linkage.needed:
            if name in scope.by_name:
                continue
            file = None if is_preloaded(name) else _search(name, needed_by, folders, files)
            if file and (file.host is None or file.linkage.is_program):
                scope.invalid.append(Need(name, needed_by, folders, file))
                file = None
            elif file is None:
                file = files.loaded_elsewhere(name)
                scope.outside.append(Need(name, needed_by, folders, file))
            scope.by_name[name] = file
            if file:
                add(file, inherited[needed_by])
    return scope


def _search(name: str, needed_by: File, folders: Sequence[str], files: Files) -> File | None:
    """A library for another CPU is skipped. Any other file of that name ends the search."""
    if "/" in name:
        folder = _expanded(posixpath.dirname(name), needed_by, files)
        folders, name = [folder] if folder else [], posixpath.basename(name)
    found = (files.at(f"{folder}/{name}") for folder in folders)
    return next((file for file in found if file and file.host in (None, needed_by.host)), None)


def _search_path(file: File, files: Files) -> Iterator[str]:
    return filter(None, (_expanded(entry, file, files) for entry in file.linkage.rpaths))


def _expanded(entry: str, file: File, files: Files) -> str | None:
    """None for a folder that does not move with the wheel, or that no path leads to."""
    if not (origin := ORIGIN.match(entry)):
        return None
    suffix, *steps = entry[origin.end() :].split("/")
    folder = posixpath.dirname(file.path) + suffix
    for step in steps:
        if step == ".." and not files.has_folder(folder):
            return None
        folder = normalized(f"{folder}/{step}")
    return folder
