"""A source pinned as a git commit, with its nested submodules.

Files come from git's objects, not from a checkout or `git archive`, so that no filter, line-end
setting or export attribute can change them.
"""

import functools
import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from build_tools._sources import git_remote
from build_tools._sources.git_remote import has_commit, is_local
from build_tools._sources.store import TreeWriter, stored_tree
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, FetchError, InputError, log
from build_tools._util.git import git, git_output, read_blobs, try_git
from build_tools._util.own_repository import EXECUTABLE_MODE, GITLINK_MODE, LINK_MODE


@dataclass(frozen=True)
class GitPin:
    url: str
    commit: str
    checkout: Path | None  # read before the URL if it has the commit

    @classmethod
    def of(cls, url: str, commit: str, submodule: Path | None) -> "GitPin":
        """`submodule` is the folder in which the workspace has it as one."""
        local = Path(url.removeprefix("file://")) if is_local(url) else None
        return cls(url, commit, submodule or local)

    @property
    def is_checked_out(self) -> bool:
        return self.checkout is not None and (self.checkout / ".git").exists()


def git_tree(pin: GitPin, selection: Selection, cache: Cache) -> Tree:
    write = functools.partial(_export, pin, "", cache)
    return stored_tree(cache, {"commit": pin.commit}, selection, f"commit {pin.commit}", write)


def submodule_settings(listing: bytes) -> dict[str, str]:
    """URLs by path, from `git config --list -z` of a `.gitmodules` file."""
    pairs = (entry.partition("\n") for entry in os.fsdecode(listing).split("\0"))
    settings = {name: value for name, _, value in pairs}
    return {
        path.rstrip("/"): settings.get(name.removesuffix("path") + "url", "")
        for name, path in settings.items()
        if name.startswith("submodule.") and name.endswith(".path")
    }


def open_repository(pin: GitPin, cache: Cache) -> AbstractContextManager[Path]:
    checkout = pin.checkout
    # A partial clone has the commit but would fetch its files one by one, even offline.
    if (
        checkout
        and pin.is_checked_out
        and not try_git(checkout, "config", "--get-regexp", r"^remote\..*\.promisor$").stdout
        and has_commit(checkout, pin.commit)
    ):
        log.debug("reading %s from %s, because that checkout has it", pin.commit, checkout)
        return nullcontext(checkout)
    return git_remote.mirror_with(pin.url, pin.commit, cache)


def _export(pin: GitPin, prefix: str, cache: Cache, writer: TreeWriter) -> None:
    gitlinks: dict[str, str] = {}
    blobs: list[tuple[str, str, str]] = []
    with open_repository(pin, cache) as repository:
        for entry in git(repository, "ls-tree", "-r", "-l", "-z", pin.commit).split("\0")[:-1]:
            details, _, path = entry.partition("\t")
            mode, _, object_id, size = details.split()
            if mode == GITLINK_MODE:
                gitlinks[path] = object_id
            elif writer.takes(prefix + path):
                writer.budget.spend(int(size) if size.isdecimal() else 0)
                blobs.append((mode, object_id, prefix + path))
        _write_blobs(repository, blobs, writer)
        urls = submodule_urls(repository, pin.commit)
    for path, commit in gitlinks.items():
        if writer.selection.enters(prefix + path):
            writer.nested[prefix + path] = commit
            with nested_pin(pin, path, urls.get(path, ""), commit, prefix) as nested:
                _export(nested, f"{prefix}{path}/", cache, writer)
        else:
            log.debug("skipping submodule %s, because of source.only or .exclude", prefix + path)


def submodule_urls(repository: Path, commit: str) -> dict[str, str]:
    modules = try_git(repository, "config", "--list", "-z", f"--blob={commit}:.gitmodules")
    return submodule_settings(modules.stdout)


@contextmanager
def nested_pin(parent: GitPin, path: str, url: str, commit: str, prefix: str) -> Iterator[GitPin]:
    """An error inside the block is reported as an error of this submodule."""
    where = prefix + path
    try:
        if not url or url.startswith("-"):
            raise InputError(".gitmodules gives no usable URL for it")
        url = git_remote.submodule_url(url, _origin(parent))
        if is_local(url) and not is_local(parent.url):
            raise InputError(f"a remote repository may not name the local path {url}")
        yield GitPin(url, commit, parent.checkout / path if parent.checkout else None)
    except (FetchError, InputError) as error:
        raise type(error)(
            f"nested submodule {where}: {error}\n"
            f'If the build does not need it, add "{where}" to source.exclude.'
        ) from error


def _origin(pin: GitPin) -> str:
    """The base of relative submodule URLs. For a local clone it is its remote, as in git."""
    clone = Path(pin.url.removeprefix("file://"))
    if not is_local(pin.url) or not (clone / ".git").exists():
        return pin.url
    origin = git_output(clone, "config", "remote.origin.url")
    return git_remote.absolute_url(origin, clone) if origin else pin.url


def _write_blobs(repository: Path, blobs: list[tuple[str, str, str]], writer: TreeWriter) -> None:
    contents = read_blobs(repository, [object_id for _, object_id, _ in blobs])
    for (mode, _, path), content in zip(blobs, contents, strict=True):
        if mode == LINK_MODE:
            writer.add_link(path, os.fsdecode(content))
        else:
            writer.add_file(path, io.BytesIO(content), mode == EXECUTABLE_MODE)
