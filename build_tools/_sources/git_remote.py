"""Brings one commit from a remote into the cache's bare mirror of it."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_tools._cache import Cache
from build_tools._errors import FetchError, InputError
from build_tools._files import fingerprint
from build_tools._git import git, try_git
from build_tools._redact import redact

_REMOTE = re.compile(r"(?P<host>[a-zA-Z][\w+.-]*://[^/]*|[^/]+:)(?P<path>.*)", re.DOTALL)
_QUIET = ("--quiet", "--no-tags", "--no-write-fetch-head")
FETCH = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", *_QUIET)
ALL_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def is_local(url: str) -> bool:
    return url.startswith("file://") or not _REMOTE.fullmatch(url)


def absolute_url(url: str, base: Path) -> str:
    return url if _REMOTE.fullmatch(url) else os.path.normpath(base / Path(url).expanduser())


def submodule_url(url: str, parent: str) -> str:
    """A `.gitmodules` URL, which may be relative to the URL of the repository that holds it."""
    if not url.startswith(("./", "../")):
        return url
    match = _REMOTE.fullmatch(parent)
    host, path = (match["host"], match["path"]) if match else ("", parent)
    return host + posixpath.normpath(posixpath.join(path, url))


def has_commit(repository: Path, commit: str) -> bool:
    return try_git(repository, "cat-file", "-t", commit).stdout.strip() == b"commit"


def unreachable(url: str, complaint: str) -> FetchError:
    return FetchError(f"cannot fetch from {url} . Check the address and your access.\n{complaint}")


@contextmanager
def bare_mirror(kind: str, url: str, cache: Cache) -> Iterator[Path]:
    """The URL, and so its token, is never stored."""
    with cache.locked(kind, fingerprint(redact(url))) as mirror:
        if not (mirror / "sound").exists():
            shutil.rmtree(mirror, ignore_errors=True)
            git(mirror.parent, "init", "--quiet", "--bare", "--template=", mirror.name)
            (mirror / "sound").touch()
        yield mirror


@contextmanager
def fetching(mirror: Path) -> Iterator[None]:
    """A fetch that was killed may leave locks or half a commit, so it costs the mirror."""
    (mirror / "sound").unlink()
    yield
    (mirror / "sound").touch()


@contextmanager
def mirror_with(url: str, commit: str, cache: Cache) -> Iterator[Path]:
    """Yield a repository that has `commit`."""
    with bare_mirror("git", url, cache) as mirror:
        if not has_commit(mirror, commit):
            if cache.offline and not is_local(url):
                raise FetchError(
                    f"commit {commit} of {url} is not in the cache. Run once without --offline."
                )
            cache.reporter.note(f"fetching {commit[:12]} from {redact(url)}")
            with fetching(mirror):
                failure = _fetch(mirror, url, commit)
            _check_fetched(mirror, url, commit, failure)
        yield mirror


def _fetch(mirror: Path, url: str, commit: str) -> str | None:
    """Returns git's complaint if the remote could not be read."""
    pin = f"{commit}:refs/pins/{commit}"
    if try_git(mirror, *FETCH, "--depth=1", "--", url, pin).returncode == 0:
        return None
    # Some servers hand out a commit only as part of a branch or tag.
    deepen = ["--unshallow"] if (mirror / "shallow").exists() else []
    result = try_git(mirror, *FETCH, *deepen, "--prune", "--", url, *ALL_REFS)
    return result.stderr.decode(errors="replace").strip() if result.returncode else None


def _check_fetched(mirror: Path, url: str, commit: str, failure: str | None) -> None:
    if failure is not None:
        raise unreachable(url, failure)
    if not has_commit(mirror, commit):
        raise InputError(
            f"{url} has no commit {commit}. If it is yours, push it; if it is a tag's id, pin "
            "the commit that `git rev-parse TAG^{commit}` prints."
        )
