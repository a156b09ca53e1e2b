"""A source pinned as a hashed archive at a URL or on this machine."""

import posixpath
import shutil
import tempfile
from pathlib import Path

from build_tools._sources.archive import has_top_folder, unpack
from build_tools._sources.git_remote import is_local
from build_tools._sources.store import TreeWriter, stored_tree
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, FetchError
from build_tools._util.files import file_sha256, replacing


def url_tree(url: str, sha256: str, selection: Selection, cache: Cache) -> Tree:
    def write(writer: TreeWriter) -> None:
        unpack_url(url, sha256, writer, cache)

    return stored_tree(cache, {"sha256": sha256}, selection, archive_name(url), write)


def archive_name(url: str) -> str:
    return posixpath.basename(url.partition("?")[0])


def unpack_url(url: str, sha256: str, writer: TreeWriter, cache: Cache) -> None:
    name = archive_name(url)
    with cache.locked("downloads", sha256) as archive:
        if not (archive.exists() and file_sha256(archive) == sha256):
            with replacing(archive) as scratch:
                _save(url, scratch, cache)
                if (found := file_sha256(scratch)) != sha256:
                    raise FetchError(
                        f"{name} has the sha256 {found}, not the pinned {sha256}. Nothing was "
                        "cached. Either the file has changed, or source.sha256 is wrong."
                    )
    unpack(archive, writer, name, has_top_folder(archive, name))


def current_hash(url: str, cache: Cache) -> str:
    """Downloads what the URL has now, and keeps it in the cache."""
    with tempfile.TemporaryDirectory(dir=cache.kind_folder("downloads")) as folder:
        _save(url, file := Path(folder, archive_name(url) or "archive"), cache)
        with cache.locked("downloads", sha256 := file_sha256(file)) as archive:
            file.replace(archive)
    return sha256


def _save(url: str, destination: Path, cache: Cache) -> None:
    if is_local(url):
        if not Path(url).is_file():
            raise FetchError(f"there is no file {url}")
        shutil.copyfile(url, destination)
        return
    if cache.offline:
        raise FetchError(f"{archive_name(url)} is not in the cache. Run once without --offline.")
    from build_tools._sources.index import download_url  # slow to import

    cache.reporter.note(f"downloading {archive_name(url)}")
    download_url(url, destination)
