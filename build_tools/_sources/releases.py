"""The releases that a package index has of one project."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from build_tools._sources.history import LATEST
from build_tools._util import Cache, FetchError, InputError, listing, log
from build_tools._util.files import file_sha256, write_whole


@dataclass(frozen=True)
class ReleaseFile:
    version: str
    filename: str
    sha256: str | None  # None if the index states none
    yanked: bool

    @property
    def kind(self) -> str:
        """A wheel's tags, or nothing for an sdist."""
        return "-".join(self.filename.split("-")[-3:]) if self.filename.endswith(".whl") else ""


class Releases:
    def __init__(self, project: str, cache: Cache) -> None:
        self._project = project
        self._cache = cache
        self._listing_file = cache.root / "releases" / f"{canonicalize_name(project)}.json"
        self._files = self._list()

    def resolve(self, revision: str) -> str:
        """The version for `revision`, spelled as on the index."""
        versions = sorted({Version(file.version) for file in self._files}, reverse=True)
        if revision == LATEST:
            offered = self._offered()
            if not offered:
                raise InputError(f"every release of {self._project} is yanked; name one to pin")
            log.debug("latest is %s, because pip would choose it", offered[0])
            return str(offered[0])
        try:
            return str(versions[versions.index(Version(revision))])
        except InvalidVersion:
            raise InputError(
                f"{revision!r} is not a version, and the source is the archive {self._project}. "
                f"Give one of {listing(versions)}, or add --git URL to move to a repository."
            ) from None
        except ValueError:
            raise InputError(
                f"{self._project} has no release {revision}. The index has {listing(versions)}."
            ) from None

    def after(self, old: str, up_to: str) -> list[str]:
        """Newest first."""
        versions = sorted({*self._offered(), Version(up_to)}, reverse=True)
        return [str(version) for version in versions if Version(old) < version <= Version(up_to)]

    def pinned(self, version: str, sha256: str) -> ReleaseFile | None:
        files = self._of(version)
        stated = (file for file in files if file.sha256 == sha256)
        unstated = (f for f in files if not f.sha256 and self._hashed(f).sha256 == sha256)
        return next(stated, None) or next(unstated, None)

    def choose(self, version: str, like: ReleaseFile | None) -> ReleaseFile:
        """Prefers a file with the tags of `like`, then the sdist, then the release's only file."""
        files = sorted(self._of(version), key=lambda file: file.yanked)
        for kind in (like.kind if like else "", ""):
            if chosen := next((file for file in files if file.kind == kind), None):
                return self._hashed(chosen)
        if len({file.filename for file in files}) > 1:
            raise InputError(
                f"{self._project} {version} has no sdist and no wheel like the pinned file, but "
                f"{listing([file.filename for file in files], 4)}. Pin one of them in the recipe."
            )
        return self._hashed(files[0])

    def has_sdist(self, version: str) -> bool:
        return any(not file.kind for file in self._of(version))

    def first_ending(self, version: str, ending: str) -> ReleaseFile:
        """The first Linux file, sorted by name, that has this ending."""
        files = [f for f in self._of(version) if f.filename.endswith(ending) and "linux" in f.kind]
        if not files:
            raise InputError(f"{self._project} {version} has no Linux file that ends in {ending}")
        return self._hashed(min(files, key=lambda file: file.filename))

    def _of(self, version: str) -> list[ReleaseFile]:
        return [file for file in self._files if Version(file.version) == Version(version)]

    def _offered(self) -> list[Version]:
        """Newest first, as pip would choose: pre-releases only where there is nothing else."""
        versions = sorted({Version(f.version) for f in self._files if not f.yanked}, reverse=True)
        return [version for version in versions if not version.is_prerelease] or versions

    def _list(self) -> Sequence[ReleaseFile]:
        if not self._cache.offline:
            from build_tools._sources.index import list_files

            return self._save_listing([ReleaseFile(*row) for row in list_files(self._project)])
        if not self._listing_file.exists():
            raise self._not_cached()
        self._cache.reporter.warn("offline: releases are as they were last listed")
        return [ReleaseFile(**row) for row in json.loads(self._listing_file.read_bytes())]

    def _save_listing(self, files: Sequence[ReleaseFile]) -> Sequence[ReleaseFile]:
        self._cache.kind_folder("releases")
        write_whole(self._listing_file, json.dumps([asdict(file) for file in files]).encode())
        return files

    def _hashed(self, file: ReleaseFile) -> ReleaseFile:
        if file.sha256:
            return file
        if self._cache.offline:
            raise self._not_cached()
        from build_tools._sources.index import download_by_name

        log.debug("downloading %s, because the index states no hash for it", file.filename)
        with tempfile.TemporaryDirectory(dir=self._listing_file.parent) as scratch:
            downloaded = Path(scratch, "archive")
            download_by_name(self._project, file.filename, downloaded)
            sha256 = file_sha256(downloaded)
            with self._cache.locked("downloads", sha256) as kept:
                shutil.move(downloaded, kept)
        hashed = replace(file, sha256=sha256)
        self._files = self._save_listing(
            [hashed if other == file else other for other in self._files]
        )
        return hashed

    def _not_cached(self) -> FetchError:
        return FetchError(
            f"the releases of {self._project} are not in the cache. Run once without --offline."
        )
