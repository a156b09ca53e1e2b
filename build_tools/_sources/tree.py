"""A source tree as a value, and the part of a fork that a recipe takes."""

import functools
import io
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from build_tools._util import InputError, globs, listing
from build_tools._util.files import File, fingerprint, sha256

LFS_START = b"version https://git-lfs."  # how a Git LFS pointer file begins
MAX_FILES = 200_000
MAX_BYTES = 4 << 30
_MAX_LINK_HOPS = 40  # as in Linux


@dataclass(frozen=True)
class Tree:
    """The files that were under `root` when it was scanned, as changed by `edits`.

    Nothing ever writes below `root`, and `read` never returns a later change there.
    """

    root: Path
    files: tuple[str, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    pin: Mapping[str, str] = field(default_factory=dict)
    nested: Mapping[str, str] = field(default_factory=dict)
    edits: Mapping[str, bytes] = field(default_factory=dict)
    executables: frozenset[str] = frozenset()
    # From the scan, before `edits`: each file's SHA-256, and the contents kept in memory.
    digests: Mapping[str, str] = field(default_factory=dict, repr=False)
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    pins: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of further sources
    roots: Mapping[str, Path] = field(default_factory=dict)  # of the folders that those fill

    @functools.cached_property
    def file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    @functools.cached_property
    def folders(self) -> frozenset[str]:
        parents = map(PurePosixPath, {p.rpartition("/")[0] for p in (*self.files, *self.links)})
        return frozenset(str(folder) for parent in parents for folder in (parent, *parent.parents))

    @functools.cached_property
    def readable(self) -> tuple[str, ...]:
        """The files, and the links that lead to one."""
        linked = (link for link in self.links if self.resolve(link) in self.file_set)
        return tuple(sorted((*self.files, *linked)))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of every name, content, mode and link."""
        digests = {path: self.digest(path) for path in self.files}
        return fingerprint(digests, dict(self.links), sorted(self.executables))

    def resolve(self, path: str) -> str:
        """`path` with its links followed. A loop of links resolves to one of them."""
        if not self.links or path in self.file_set:
            return path
        done: list[str] = []
        waiting, hops = path.split("/")[::-1], 0
        while waiting:
            part = waiting.pop()
            if part == ".." and done and done[-1] != "..":
                done.pop()
            elif part not in ("", "."):
                here = "/".join([*done, part])
                if here not in self.links:
                    done.append(part)
                elif (hops := hops + 1) > _MAX_LINK_HOPS:
                    return here
                else:
                    waiting += self.links[here].split("/")[::-1]
        return "/".join(done) or "."

    def read(self, path: str) -> bytes:
        path = self.resolve(path)
        return self.edits[path] if path in self.edits else self.read_unedited(path)

    def read_unedited(self, path: str) -> bytes:
        if path in self.contents:
            return self.contents[path]
        file = self.on_disk(path)
        try:
            with io.FileIO(file) as opened:
                content = opened.readall()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            if path not in self.digests:
                raise
            content = None
        if content is None or (path in self.digests and sha256(content) != self.digests[path]):
            raise InputError(f"{file} changed after this run had read it. Run the command again.")
        return content

    def on_disk(self, path: str) -> str:
        """A Path would take longer to make than a small file takes to read."""
        for folder in sorted(self.roots, reverse=True):
            if f"{path}/".startswith(f"{folder}/"):
                return f"{self.roots[folder]}{path[len(folder) :]}"
        return f"{self.root}/{path}"

    def below(self, folder: str) -> "Tree":
        """That folder as a tree of its own, without a pin. An empty name means the whole tree."""
        if not folder:
            return self
        prefix = f"{folder}/"
        inner = self._renamed(lambda p: p[len(prefix) :] if p.startswith(prefix) else None)
        return Tree(Path(self.on_disk(folder)), **inner)

    def with_folder(self, folder: str, tree: "Tree") -> "Tree":
        """`tree` in place of whatever that folder has. It is the inverse of `below`."""
        if not folder:
            return tree
        prefix = f"{folder}/"
        outer = self._renamed(lambda path: None if f"{path}/".startswith(prefix) else path)
        inner = tree._renamed(lambda path: prefix + path)
        inner["roots"][folder] = tree.root
        files = tuple(sorted(outer.pop("files") + inner["files"]))
        return replace(self, files=files, **{key: outer[key] | inner[key] for key in outer})

    def _renamed(self, rename: Callable[[str], str | None]) -> dict[str, Any]:
        """The fields that hold paths, without the paths that get no new name."""
        tables = ("links", "nested", "edits", "digests", "contents", "roots")
        return {
            "files": tuple(filter(None, map(rename, self.files))),
            "executables": frozenset(filter(None, map(rename, self.executables))),
            **{
                name: {new: v for path, v in getattr(self, name).items() if (new := rename(path))}
                for name in tables
            },
        }

    def file(self, path: str) -> File:
        return File(self.read(path), self.resolve(path) in self.executables)

    def digest(self, path: str) -> str:
        """The SHA-256 of what `read` gives."""
        known = None if path in self.edits else self.digests.get(path)
        return known or sha256(self.read(path))

    def edited(self, changes: Mapping[str, bytes | None]) -> "Tree":
        """A tree with these files written, or deleted where the content is None."""
        deleted = {path for path, content in changes.items() if content is None}
        edits = {p: text for p, text in {**self.edits, **changes}.items() if text is not None}
        added = (path for path in changes if path not in self.file_set)
        files = tuple(sorted(path for path in (*self.files, *added) if path not in deleted))
        return replace(self, files=files, edits=edits, executables=self.executables - deleted)


@dataclass(frozen=True)
class Selection:
    only: tuple[str, ...]
    exclude: tuple[str, ...]

    def takes(self, path: str) -> bool:
        wanted = not self.only or any(globs.covers(glob, path) for glob in self.only)
        return wanted and not self._excludes(path)

    def enters(self, folder: str) -> bool:
        wanted = not self.only or any(globs.may_match_below(glob, folder) for glob in self.only)
        return wanted and not self._excludes(folder)

    def _excludes(self, path: str) -> bool:
        return any(globs.covers(glob, path) for glob in self.exclude)


class Budget:
    """Raises an error as soon as a source exceeds the limits."""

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
            raise InputError(f"{self._origin} is larger than the limit of {MAX_BYTES >> 30} GiB")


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


def lfs_warnings(pointers: Iterable[str]) -> list[str]:
    if not (paths := sorted(pointers)):
        return []
    also = f" The same is true of {listing(paths[1:], 4)}." if paths[1:] else ""
    return [f"{paths[0]} is a Git LFS pointer; its content is not fetched.{also}"]
