"""Writes a fetched source into the cache, and refuses any path that leaves its folder."""

import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from build_tools._sources.tree import LFS_START, Budget, Selection, Tree, check_links, lfs_warnings
from build_tools._util import Cache, InputError
from build_tools._util.checksums import checked_folder
from build_tools._util.files import fingerprint

_FORMAT = 2  # of an entry; part of its name


class TreeWriter:
    def __init__(self, root: Path, selection: Selection, origin: str) -> None:
        self.selection = selection
        self.budget = Budget(origin)
        self.nested: dict[str, str] = {}
        self._root = root
        self._origin = origin
        self._files: dict[str, bool] = {}  # whether each is executable
        self._links: dict[str, str] = {}
        self._lfs_pointers: list[str] = []

    def checked(self, name: str) -> PurePosixPath:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{self._origin}: the member {name!r} leaves the tree")
        return path

    def takes(self, path: str) -> bool:
        return ".git" not in self.checked(path).parts and self.selection.takes(path)

    def add_file(self, path: str, content: IO[bytes], executable: bool) -> None:
        start = content.read(len(LFS_START))
        if start == LFS_START:
            self._lfs_pointers.append(path)
        try:
            with self._place(path).open("wb") as file:
                file.write(start)
                shutil.copyfileobj(content, file)
        except IsADirectoryError as error:
            raise self._clash(path) from error
        (self._root / path).chmod(0o755 if executable else 0o644)
        self._files[path] = executable

    def add_link(self, path: str, target: str) -> None:
        if not target or "\0" in target:
            raise InputError(f"{self._origin}: the link {path} has no valid target")
        self._place(path)
        self._links[path] = target

    def finish(self) -> dict[str, object]:
        # Links come last, so that no file can be written through one.
        for path, target in self._links.items():
            try:
                (self._root / path).symlink_to(target)
            except FileExistsError as error:
                raise self._clash(path) from error
        check_links(self._root, self._links, self._origin)
        return {
            "files": self._files,
            "links": self._links,
            "nested": self.nested,
            "warnings": lfs_warnings(self._lfs_pointers),
        }

    def _place(self, path: str) -> Path:
        destination = self._root / self.checked(path)
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError) as error:
            raise self._clash(path) from error
        return destination

    def _clash(self, path: str) -> InputError:
        return InputError(f"{self._origin}: {path} is both a folder and a file or link")


def stored_tree(
    cache: Cache,
    pin: Mapping[str, str],
    selection: Selection,
    origin: str,
    write: Callable[[TreeWriter], None],
) -> Tree:
    """The cached tree of that pin; `write` runs only if the cache lacks it or it is damaged."""

    def fill(folder: Path) -> None:
        (folder / "tree").mkdir()
        writer = TreeWriter(folder / "tree", selection, origin)
        write(writer)
        (folder / "manifest.json").write_text(json.dumps(writer.finish()))

    name = fingerprint(_FORMAT, pin, selection.only, selection.exclude)
    folder, digests = checked_folder(cache, "sources", name, fill)
    manifest = json.loads((folder / "manifest.json").read_bytes())
    for warning in manifest["warnings"]:
        cache.reporter.warn(warning)
    files: dict[str, bool] = manifest["files"]
    return Tree(
        folder / "tree",
        tuple(sorted(files)),
        manifest["links"],
        pin,
        manifest["nested"],
        executables=frozenset(path for path, executable in files.items() if executable),
        digests={path: digests[f"tree/{path}"] for path in files},
    )
