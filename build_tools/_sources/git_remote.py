"""Brings one commit from a remote into the cache's bare mirror of it."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from build_tools._util.cache import Cache
from build_tools._util.errors import FetchError, InputError
from build_tools._util.files import fingerprint
from build_tools._util.git import NO_HOOKS, git, try_git
from build_tools._util.redact import checked_proxy, checked_url, redact

_REMOTE = re.compile(r"(?P<host>[a-zA-Z][\w+.-]*://[^/]*|[^/]+:)(?P<path>.*)", re.DOTALL)
_NO_UPKEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.writeCommitGraph=0")
# A reflog would record the command line, and so the URL's token.
_NO_RECORD = ("-c", "core.logAllRefUpdates=false")
_ONLY_WHAT_IS_ASKED = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
FETCH = (*_NO_UPKEEP, *_NO_RECORD, "fetch", "--quiet", *_ONLY_WHAT_IS_ASKED)
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
ALL_REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


def is_local(url: str) -> bool:
    return url.startswith("file://") or not _REMOTE.fullmatch(url)


def absolute_url(url: str, base: Path) -> str:
    return url if _REMOTE.fullmatch(url) else os.path.normpath(base / Path(url).expanduser())


def submodule_url(url: str, parent: str) -> str:
    """A `.gitmodules` URL, which may be relative to the URL of the repository that holds it."""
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


def unreachable(mirror: Path, url: str, complaint: str) -> FetchError:
    if setting := _odd_password(mirror, url):
        complaint = (
            f"{setting} has a password with characters that git misreads, so git's message is "
            "not shown. Percent-encode them: write @ as %40, / as %2F, and so on."
        )
    return FetchError(f"cannot fetch from {url} . Check the address and your access.\n{complaint}")


def _odd_password(mirror: Path, url: str) -> str | None:
    """The setting whose password git would print in pieces, as a host or a port."""

    def printed(*arguments: str) -> str:
        return os.fsdecode(try_git(mirror, *arguments).stdout).strip()

    rewritten = printed("ls-remote", "--get-url", "--", url)
    proxies = {name: v for name, v in os.environ.items() if name.lower() in _PROXY_VARIABLES}
    proxies["http.proxy"] = printed("config", "--get-urlmatch", "http.proxy", rewritten)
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
    """The URL, and so its token, is never stored."""
    # Every user of a remote shares its mirror.
    name = fingerprint(re.sub(r"(?<=://)[^/]*@", "***@", redact(url), count=1))
    with cache.locked(kind, name) as mirror:
        if not (mirror / "sound").exists():
            shutil.rmtree(mirror, ignore_errors=True)
            options = ("--quiet", "--bare", "--template=", "--object-format=sha1")
            git(mirror.parent, *NO_HOOKS, "init", *options, mirror.name)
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
        raise unreachable(mirror, url, failure)
    if not has_commit(mirror, commit):
        raise InputError(
            f"{url} has no commit {commit}. If it is yours, push it; if it is a tag's id, pin "
            "the commit that `git rev-parse TAG^{commit}` prints."
        )
