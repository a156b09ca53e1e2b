"""A source tree as a value, and the part of a fork that a recipe takes."""

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from build_tools import _globs
from build_tools._errors import InputError

MAX_FILES = 200_000
MAX_BYTES = 4 << 30


@dataclass(frozen=True)
class Tree:
    """Files under `root`, as changed by `edits`. Nothing ever writes below `root`."""

    root: Path
    files: tuple[str, ...]
    links: Mapping[str, str]
    pin: Mapping[str, str]
    nested: Mapping[str, str] = field(default_factory=dict)
    edits: Mapping[str, bytes] = field(default_factory=dict)

    @functools.cached_property
    def file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    @functools.cached_property
    def folders(self) -> frozenset[str]:
        parents = map(
            PurePosixPath, {path.rpartition("/")[0] for path in (*self.files, *self.links)}
        )
        return frozenset(str(folder) for parent in parents for folder in (parent, *parent.parents))

    @functools.cached_property
    def readable(self) -> tuple[str, ...]:
        """The files, and the links that lead to one."""
        linked = (link for link in self.links if self.resolve(link) in self.file_set)
        return tuple(sorted((*self.files, *linked)))

    def resolve(self, path: str) -> str:
        """`path` with its links followed."""
        if not self.links or path in self.file_set:
            return path
        return os.path.relpath(os.path.realpath(self.root / path), os.path.realpath(self.root))

    def read(self, path: str) -> bytes:
        path = self.resolve(path)
        return self.edits[path] if path in self.edits else (self.root / path).read_bytes()

    def edited(self, changes: Mapping[str, bytes | None]) -> "Tree":
        """A tree with these files written, or deleted where the content is None."""
        deleted = {path for path, content in changes.items() if content is None}
        edits = {
            p: content for p, content in {**self.edits, **changes}.items() if content is not None
        }
        files = sorted((self.file_set | changes.keys()) - deleted)
        return replace(self, files=tuple(files), edits=edits)


@dataclass(frozen=True)
class Selection:
    only: tuple[str, ...]
    exclude: tuple[str, ...]

    def takes(self, path: str) -> bool:
        wanted = not self.only or any(_globs.covers(glob, path) for glob in self.only)
        return wanted and not self._excludes(path)

    def enters(self, folder: str) -> bool:
        wanted = not self.only or any(_globs.may_match_below(glob, folder) for glob in self.only)
        return wanted and not self._excludes(folder)

    def _excludes(self, path: str) -> bool:
        return any(_globs.covers(glob, path) for glob in self.exclude)


class Budget:
    """Stops a source as soon as it is known to be past the limits."""

    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._files = 0
        self._bytes = 0

    def spend(self, size: int) -> None:
        self._files += 1
        self._bytes += size
        if self._files > MAX_FILES:
            raise InputError(f"{self._origin} has more than the limit of {MAX_FILES:,} files")
        if self._bytes > MAX_BYTES:
            raise InputError(f"{self._origin} holds more than the limit of {MAX_BYTES >> 30} GiB")


def check_links(root: Path, links: Mapping[str, str], origin: str) -> None:
    real_root = os.path.realpath(root)
    for path, target in links.items():
        lexical = os.path.normpath(PurePosixPath(path).parent / target)
        inside = Path(os.path.realpath(root / path)).is_relative_to(real_root)
        if not inside or lexical.split("/")[0] in ("", ".."):
            raise InputError(
                f"{origin}: the link {path} -> {target} leaves the tree. "
                "If the build does not need it, name it in source.exclude."
            )
