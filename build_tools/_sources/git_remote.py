"""Fetches one commit from a remote into the cache's bare mirror of it."""

import os
import posixpath
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_tools._util import Cache, FetchError, InputError, log, redact
from build_tools._util.credentials import checked_proxy, checked_url
from build_tools._util.files import fingerprint
from build_tools._util.git import NO_HOOKS, git, git_output, try_git

_REMOTE = re.compile(r"(?P<host>[a-zA-Z][\w+.-]*://[^/]*|[^/]+:)(?P<path>.*)", re.DOTALL)
_NO_MAINTENANCE = ("-c", "gc.auto=0", "-c", "maintenance.auto=0", "-c", "fetch.writeCommitGraph=0")
# A reflog would record the command line, and so the URL's token.
_NO_REFLOG = ("-c", "core.logAllRefUpdates=false")
_ONLY_WHAT_IS_ASKED = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
FETCH = (*_NO_MAINTENANCE, *_NO_REFLOG, "fetch", "--quiet", *_ONLY_WHAT_IS_ASKED)
_INTACT = "sound"  # this file is in a mirror unless a fetch into it was killed
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
ALL_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def is_local(url: str) -> bool:
    return url.startswith("file://") or not _REMOTE.fullmatch(url)


def absolute_url(url: str, base: Path) -> str:
    return url if _REMOTE.fullmatch(url) else os.path.normpath(base / Path(url).expanduser())


def submodule_url(url: str, parent: str) -> str:
    """A `.gitmodules` URL, which may be relative to the URL of the repository that has it."""
    if not url.startswith(("./", "../")):
        try:
            return checked_url(url)
        except ValueError as error:
            raise InputError(f".gitmodules: {error}") from None
    match = _REMOTE.fullmatch(parent)
    host, path = (match["host"], match["path"]) if match else ("", parent)
    return host + posixpath.normpath(posixpath.join(path, url))


def has_commit(repository: Path, commit: str) -> bool:
    return try_git(repository, "cat-file", "-t", commit).stdout.strip() == b"commit"


def error_of(result: subprocess.CompletedProcess[bytes]) -> str | None:
    return result.stderr.decode(errors="replace").strip() if result.returncode else None


def unreachable(mirror: Path, url: str, message: str) -> FetchError:
    if setting := _misread_password(mirror, url):
        message = (
            f"{setting} has a password with characters that git misreads, so git's message is "
            "not shown. Percent-encode them: write @ as %40, / as %2F, and so on."
        )
    return FetchError(f"cannot fetch from {url} . Check the address and your access.\n{message}")


def _misread_password(mirror: Path, url: str) -> str | None:
    """The setting whose password git would print in pieces, as a host or a port."""
    rewritten = git_output(mirror, "ls-remote", "--get-url", "--", url)
    proxies = {name: v for name, v in os.environ.items() if name.lower() in _PROXY_VARIABLES}
    proxies["http.proxy"] = git_output(mirror, "config", "--get-urlmatch", "http.proxy", rewritten)
    settings = [("the URL or its insteadOf rule", rewritten, checked_url)]
    settings += [(name, value, checked_proxy) for name, value in proxies.items() if "@" in value]
    for name, value, check in settings:
        try:
            if not check(value).endswith(value):
                return name
        except ValueError:
            return name
    return None


@contextmanager
def bare_mirror(kind: str, url: str, cache: Cache) -> Iterator[Path]:
    """Yields the cache's mirror of a remote. Its URL, which may have a token, is never stored."""
    # Every user of a remote shares its mirror.
    name = fingerprint(re.sub(r"(?<=://)[^/]*@", "***@", redact(url), count=1))
    with cache.locked(kind, name) as mirror:
        if not (mirror / _INTACT).exists():
            shutil.rmtree(mirror, ignore_errors=True)
            options = ("--quiet", "--bare", "--template=", "--object-format=sha1")
            git(mirror.parent, *NO_HOOKS, "init", *options, mirror.name)
            (mirror / _INTACT).touch()
        yield mirror


@contextmanager
def fetching(mirror: Path) -> Iterator[None]:
    """A killed fetch may leave locks or half a commit, so the next run makes the mirror again."""
    (mirror / _INTACT).unlink()
    yield
    (mirror / _INTACT).touch()


@contextmanager
def mirror_with(url: str, commit: str, cache: Cache) -> Iterator[Path]:
    """Yield a repository that has `commit`."""
    with bare_mirror("git", url, cache) as mirror:
        if has_commit(mirror, commit):
            log.debug("not fetching %s, because the mirror %s has it", commit, mirror)
        elif cache.offline and not is_local(url):
            raise FetchError(
                f"commit {commit} of {url} is not in the cache. Run once without --offline."
            )
        else:
            cache.reporter.note(f"fetching {commit[:12]} from {redact(url)}")
            with fetching(mirror):
                failure = _fetch(mirror, url, commit)
            if failure is not None:
                raise unreachable(mirror, url, failure)
            if not has_commit(mirror, commit):
                raise InputError(
                    f"{url} has no commit {commit}. If it is yours, push it; if it is a tag's id, "
                    "pin the commit that `git rev-parse TAG^{commit}` prints."
                )
        yield mirror


def _fetch(mirror: Path, url: str, commit: str) -> str | None:
    """Returns git's error message if the remote could not be read."""
    pin = f"{commit}:refs/pins/{commit}"
    if try_git(mirror, *FETCH, "--depth=1", "--", url, pin).returncode == 0:
        return None
    log.debug("fetching all branches and tags, because the server did not send the commit alone")
    deepen = ["--unshallow"] if (mirror / "shallow").exists() else []
    return error_of(try_git(mirror, *FETCH, *deepen, "--prune", "--", url, *ALL_REFS))
