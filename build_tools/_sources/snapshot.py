"""A whole fork as git blobs, including the parts that a recipe does not take.

Archives and folders are imported into git, so that any two pins compare in the same way.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from build_tools._sources.archive import unpack
from build_tools._sources.git_tree import GitPin, nested_pin, open_repository, submodule_urls
from build_tools._sources.pypi import cached_archive
from build_tools._sources.store import TreeWriter
from build_tools._sources.tree import Selection, Tree
from build_tools._sources.url import archive_name, unpack_url
from build_tools._util import Cache
from build_tools._util.files import fingerprint
from build_tools._util.git import git
from build_tools._util.own_repository import GITLINK_MODE, LINK_MODE, CommitWriter, OwnRepository


@dataclass(frozen=True)
class Gitlink:
    commit: str
    url: str


@dataclass(frozen=True)
class Snapshot:
    files: dict[str, str] = field(default_factory=dict)  # blob ids by path
    gitlinks: dict[str, Gitlink] = field(default_factory=dict)
    stores: list[Path] = field(default_factory=list)  # the object folders that contain the blobs
    unread_submodules: list[str] = field(default_factory=list)


# Whether to include the nested submodule at a path, given those found so far.
Enters = Callable[[str, Snapshot], bool]


def git_snapshot(pin: GitPin, enters: Enters, cache: Cache) -> Snapshot:
    snapshot = Snapshot()
    _add_commit(snapshot, pin, "", enters, cache)
    return snapshot


def archive_snapshot(name: str, version: str, sha256: str, cache: Cache) -> Snapshot:
    def fill(writer: CommitWriter) -> None:
        origin = f"{name} {version}"
        unpack(cached_archive(name, version, sha256, cache), _BlobWriter(writer, origin), origin)

    return _imported(sha256, fill, cache)


def url_snapshot(url: str, sha256: str, cache: Cache) -> Snapshot:
    def fill(writer: CommitWriter) -> None:
        unpack_url(url, sha256, _BlobWriter(writer, archive_name(url)), cache)

    return _imported(f"url-{sha256}", fill, cache)


def tree_snapshot(tree: Tree, cache: Cache) -> Snapshot:
    def fill(writer: CommitWriter) -> None:
        for path in tree.files:
            writer.put(path, tree.read(path))

    snapshot = _imported(fingerprint(tree.pin, tree.files), fill, cache)
    snapshot.gitlinks.update({path: Gitlink(commit, "") for path, commit in tree.nested.items()})
    return snapshot


class _BlobWriter(TreeWriter):
    def __init__(self, writer: CommitWriter, origin: str) -> None:
        super().__init__(Path(os.devnull), Selection((), ()), origin)
        self._writer = writer

    def add_file(self, path: str, content: IO[bytes], executable: bool) -> None:
        self._writer.put(path, content.read())

    def add_link(self, path: str, target: str) -> None:
        self._writer.put(path, os.fsencode(target), LINK_MODE)


def _imported(name: str, write: Callable[[CommitWriter], None], cache: Cache) -> Snapshot:
    def fill(folder: Path) -> None:
        with OwnRepository.create(folder).committing() as writer:
            write(writer)

    snapshot = Snapshot()
    _add_files(snapshot, cache.folder("snapshots", name, fill), "refs/imported", "")
    return snapshot


def _add_files(snapshot: Snapshot, repository: Path, commit: str, prefix: str) -> dict[str, str]:
    """Returns the commit of each gitlink, by its path in the repository."""
    gitlinks = {}
    for entry in git(repository, "ls-tree", "-r", "-z", commit).split("\0")[:-1]:
        details, _, path = entry.partition("\t")
        mode, _, object_id = details.split()
        if mode == GITLINK_MODE:
            gitlinks[path] = object_id
        else:
            snapshot.files[prefix + path] = object_id
    objects = git(repository, "rev-parse", "--git-path", "objects").removesuffix("\n")
    snapshot.stores.append(repository / objects)
    return gitlinks


def _add_commit(snapshot: Snapshot, pin: GitPin, prefix: str, enters: Enters, cache: Cache) -> None:
    with open_repository(pin, cache) as repository:
        gitlinks = _add_files(snapshot, repository, pin.commit, prefix)
        urls = submodule_urls(repository, pin.commit)
    snapshot.gitlinks.update({prefix + p: Gitlink(c, urls.get(p, "")) for p, c in gitlinks.items()})
    for path, commit in gitlinks.items():
        if enters(prefix + path, snapshot):
            with nested_pin(pin, path, urls.get(path, ""), commit, prefix) as nested:
                _add_commit(snapshot, nested, f"{prefix}{path}/", enters, cache)
        else:
            snapshot.unread_submodules.append(prefix + path)
