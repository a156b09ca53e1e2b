"""Reads the catalog and the files of an index that `index` has written."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from build_tools._commands.publish.catalog import (
    CATALOG,
    FILES,
    Catalog,
    IndexedWheel,
    read_catalog,
)
from build_tools._recipe import values
from build_tools._util import FetchError, InputError, log
from build_tools._util.files import file_sha256


@dataclass(frozen=True)
class RemoteIndex:
    url: str
    catalog: Catalog
    scratch: Path

    @classmethod
    def at(cls, given: str, scratch: Path, setting: str = "--index-url") -> "RemoteIndex":
        """`given` may also be a variant's address, as pip takes it."""
        place = unquote(given.removeprefix("file://")) if given.startswith("file://") else given
        url = values.option(setting, place, values.archive_url).removesuffix("/index.html")
        url, first = url.rstrip("/"), None
        parent = url.rpartition("/")[0]
        for root in (url,) if parent.endswith("/") or not parent else (url, parent):
            try:
                _save(f"{root}/{CATALOG}", scratch / CATALOG)
            except FetchError as error:
                log.debug("%s is not the root of an index: %s", root, error)
                first = first or error
            else:
                return cls(root, read_catalog(scratch / CATALOG, f"{root}/{CATALOG}"), scratch)
        raise FetchError(f"{url} is not an index that `kernel-wheels index` wrote: {first}")

    def download(self, wheel: IndexedWheel) -> Path:
        name = wheel["filename"]
        if "/" in name:
            raise InputError(f"the index's catalog is damaged: {name!r} is not a file's name")
        if not (path := self.scratch / name).exists():
            _save(f"{self.url}/{FILES}/{quote(name) if '://' in self.url else name}", path)
        if file_sha256(path) != wheel["sha256"]:
            raise FetchError(f"{name} does not have the hash that the index lists for it")
        return path


def _save(url: str, path: Path) -> None:
    if "://" in url:
        from build_tools._sources.index import download_url  # slow to import

        download_url(url, path)
    elif Path(url).is_file():
        shutil.copyfile(url, path)
    else:
        raise FetchError(f"there is no file {url}")
