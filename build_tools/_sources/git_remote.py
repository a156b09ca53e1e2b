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
_FETCH = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags")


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


@contextmanager
def mirror_with(url: str, commit: str, cache: Cache) -> Iterator[Path]:
    """Yield a repository that has `commit`. The URL, and so its token, is never stored."""
    with cache.locked("git", fingerprint(redact(url))) as mirror:
        # A fetch that was killed may leave locks or half a commit, so it costs the mirror.
        sound = mirror / "sound"
        if not sound.exists():
            shutil.rmtree(mirror, ignore_errors=True)
            git(mirror.parent, "init", "--quiet", "--bare", "--template=", mirror.name)
            sound.touch()
        if not has_commit(mirror, commit):
            if cache.offline and not is_local(url):
                raise FetchError(
                    f"commit {commit} of {url} is not in the cache. Run once without --offline."
                )
            cache.reporter.note(f"fetching {commit[:12]} from {redact(url)}")
            sound.unlink()
            failure = _fetch(mirror, url, commit)
            sound.touch()
            _check_fetched(mirror, url, commit, failure)
        yield mirror


def _fetch(mirror: Path, url: str, commit: str) -> str | None:
    """Returns git's complaint if the remote could not be read."""
    options = (*_FETCH, "--no-write-fetch-head")
    pin = f"{commit}:refs/pins/{commit}"
    if try_git(mirror, *options, "--depth=1", "--", url, pin).returncode == 0:
        return None
    # Some servers hand out a commit only as part of a branch or tag.
    deepen = ["--unshallow"] if (mirror / "shallow").exists() else []
    refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
    result = try_git(mirror, *options, *deepen, "--prune", "--", url, *refs)
    return result.stderr.decode(errors="replace").strip() if result.returncode else None


def _check_fetched(mirror: Path, url: str, commit: str, failure: str | None) -> None:
    if failure is not None:
        raise FetchError(f"cannot fetch from {url} . Check the address and your access.\n{failure}")
    if not has_commit(mirror, commit):
        raise InputError(
            f"{url} has no commit {commit}. If it is yours, push it; if it is a tag's id, pin "
            "the commit that `git rev-parse TAG^{commit}` prints."
        )
