"""The current refs of a git remote, and the ancestry of its commits."""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from build_tools._sources import git_remote
from build_tools._sources.git_remote import ALL_REFS, FETCH, error_of, has_commit, is_local
from build_tools._util import Cache, FetchError, InputError, listing, log, suggest
from build_tools._util.files import write_whole
from build_tools._util.git import git, git_output, try_git

LATEST = "latest"
_COMMITS_ONLY = "tree:0"


@dataclass(frozen=True)
class Commit:
    id: str
    date: str
    author: str
    subject: str


class History:
    """Names are looked up in what the remote advertises, never in refs left over in the cache."""

    def __init__(self, mirror: Path, url: str, offline: bool) -> None:
        self._mirror = mirror
        self._url = url
        self._offline = offline
        self._is_smart: dict[str, bool] = {}  # by URL
        self.is_current = is_local(url) or not offline
        self._refs: Mapping[str, str] = self._refresh() if self.is_current else self._cached_refs()

    def resolve(self, revision: str, branch: str | None) -> str:
        """The commit for a name, an id or `latest`. `latest` is the tip of `branch`."""
        if revision == LATEST:
            revision = f"refs/heads/{branch}" if branch else "HEAD"
            if revision not in self._refs:
                lacks = f"no branch {branch!r}" if branch else "no default branch"
                raise InputError(
                    f"{self._url} has {lacks}. Name the one to follow in source.branch. "
                    + suggest(branch or "main", self._names("refs/heads/"))
                )
        matches = self._matches(revision) or self._matches(revision.removeprefix("origin/"))
        if len(set(matches.values())) > 1:
            raise InputError(
                f"{revision!r} is ambiguous in {self._url} : it may be "
                f"{listing(list(matches))}. Give one of those in full."
            )
        if not matches:
            raise self._unknown(revision)
        commit = next(iter(matches.values()))
        if not self.obtain(commit):
            raise InputError(f"{revision!r} in {self._url} is not a commit that can be fetched")
        log.debug("%s is commit %s, because it matches %s", revision, commit, listing([*matches]))
        return commit

    def holds(self, commit: str) -> bool:
        """Whether a ref contains it. A server may serve an unreachable commit until its next gc."""
        if commit in self._refs.values():
            return True
        kept = ("for-each-ref", "--count=1", f"--contains={commit}", "refs/heads", "refs/tags")
        return bool(try_git(self._mirror, *kept).stdout)

    def obtain(self, commit: str, elsewhere: Sequence[str] = ()) -> bool:
        """Fetches the commit's history from this remote or the others. Returns whether it could."""
        for place in (self._url, *elsewhere):
            if (is_local(place) or not self._offline) and not has_commit(self._mirror, commit):
                self._fetch(place, f"{commit}:refs/pins/{commit}")
        return has_commit(self._mirror, commit)

    def related(self, first: str, second: str) -> bool:
        return try_git(self._mirror, "merge-base", first, second).returncode == 0

    def commit_time(self, commit: str) -> int:
        """In seconds since 1970."""
        return int(git(self._mirror, "rev-list", "--timestamp", "-1", commit).split()[0])

    def commits(self, of: str, but_not: str) -> tuple[Commit, ...]:
        """Newest first."""
        options = ("--no-commit-header", "--encoding=UTF-8", "--format=%H%x00%cs%x00%an%x00%s")
        log = try_git(self._mirror, "rev-list", *options, of, f"^{but_not}").stdout
        rows = (line.split("\0", 3) for line in log.decode(errors="replace").split("\n")[:-1])
        return tuple(Commit(*row) for row in rows)

    def _matches(self, revision: str) -> dict[str, str]:
        names = (revision, f"refs/{revision}", f"refs/tags/{revision}", f"refs/heads/{revision}")
        found = {name: self._refs[name] for name in names if name in self._refs}
        if re.fullmatch(r"[0-9a-fA-F]{4,40}", revision):
            prefix = revision.lower()
            objects = git(self._mirror, "rev-parse", f"--disambiguate={prefix}").split()
            tips = [commit for commit in self._refs.values() if commit.startswith(prefix)]
            for name in (*objects, *tips):
                commit = git_output(self._mirror, "rev-parse", "-q", "--verify", name + "^{commit}")
                commit = commit or (name if name in tips else "")
                if commit and self.holds(commit):
                    found[name] = commit
        return found

    def _unknown(self, revision: str) -> InputError:
        if re.fullmatch(r"[0-9a-fA-F]{7,40}", revision):
            return InputError(
                f"no branch or tag of {self._url} holds the commit {revision}. If it is yours, "
                "push it; if it is a pull request's, give its ref, such as refs/pull/12/head."
            )
        names = [*self._names("refs/heads/"), *self._names("refs/tags/"), LATEST]
        return InputError(
            f"{self._url} has no branch, tag or commit {revision!r}. {suggest(revision, names)}"
        )

    def _names(self, prefix: str) -> list[str]:
        return [ref.removeprefix(prefix) for ref in self._refs if ref.startswith(prefix)]

    def _refresh(self) -> dict[str, str]:
        listed = self._list_refs(self._url)
        if (failure := error_of(listed)) is not None:
            raise git_remote.unreachable(self._mirror, self._url, failure)
        rows = (row.split("\t") for row in listed.stdout.decode(errors="replace").split("\n")[:-1])
        # A tag's commit follows the tag, and so replaces it.
        refs = {name.removesuffix("^{}"): commit for commit, name in rows}
        if refs and (failure := self._fetch(self._url, "--prune", *ALL_REFS)):
            raise git_remote.unreachable(self._mirror, self._url, failure)
        write_whole(self._mirror / "advertised.json", json.dumps(refs).encode())
        return refs

    def _cached_refs(self) -> dict[str, str]:
        path = self._mirror / "advertised.json"
        if not path.exists():
            raise FetchError(
                f"the history of {self._url} is not in the cache. Run once without --offline."
            )
        return dict(json.loads(path.read_bytes()))

    def _list_refs(self, url: str, *patterns: str) -> subprocess.CompletedProcess[bytes]:
        """Also learns whether the remote runs git: a plain file server sends no packets."""
        with tempfile.NamedTemporaryFile(prefix="kernel-wheels-packets-") as packets:
            arguments = ("ls-remote", "--", url, *patterns)
            listed = try_git(self._mirror, *arguments, GIT_TRACE_PACKET=packets.name)
            self._is_smart[url] = bool(packets.read(1))
        return listed

    def _fetch(self, url: str, *arguments: str) -> str | None:
        if url not in self._is_smart:
            self._list_refs(url, "HEAD")
        # A filter needs a named remote. Naming it here keeps the URL out of the mirror's config.
        remote = {"url": url}
        options = ["--update-shallow"]
        # Over dumb HTTP, a filtered fetch starts another for each missing object, without end.
        if self._is_smart[url]:
            remote |= {"promisor": "true", "partialclonefilter": _COMMITS_ONLY}
            options.append(f"--filter={_COMMITS_ONLY}")
        else:
            log.debug("fetching all files of %s , because its server cannot filter", url)
        settings = [part for k, v in remote.items() for part in ("-c", f"remote.pinned.{k}={v}")]
        with git_remote.fetching(self._mirror):
            result = try_git(self._mirror, *settings, *FETCH, *options, "pinned", *arguments)
        return error_of(result)


@contextmanager
def open_history(url: str, cache: Cache) -> Iterator[History]:
    with git_remote.bare_mirror("history", url, cache) as mirror:
        history = History(mirror, url, cache.offline)
        if not history.is_current:
            cache.reporter.warn("offline: branches and tags are as they were last fetched")
        yield history
