"""A source pinned as a hashed archive on a package index."""

from pathlib import Path

from build_tools._recipe.model import Recipe
from build_tools._sources.archive import unpack
from build_tools._sources.store import TreeWriter, stored_tree
from build_tools._sources.tree import Selection, Tree
from build_tools._util import Cache, FetchError, InputError, log
from build_tools._util.files import file_sha256


def pypi_tree(name: str, version: str, sha256: str, selection: Selection, cache: Cache) -> Tree:
    origin = f"{name} {version}"

    def write(writer: TreeWriter) -> None:
        unpack(cached_archive(name, version, sha256, cache), writer, origin)

    pin = {"pypi": name, "version": version, "sha256": sha256}
    return stored_tree(cache, pin, selection, origin, write)


def cached_archive(name: str, version: str, sha256: str, cache: Cache) -> Path:
    with cache.locked("downloads", sha256) as archive:
        if archive.exists() and file_sha256(archive) == sha256:
            log.debug("not downloading %s %s, because %s has its hash", name, version, archive)
            return archive
        if cache.offline:
            raise FetchError(f"{name} {version} is not in the cache. Run once without --offline.")
        from build_tools._sources.index import download

        cache.reporter.note(f"downloading {name} {version}")
        download(name, version, sha256, archive)
    return archive


def other_licenses(recipe: Recipe, cache: Cache) -> dict[str, bytes]:
    texts = {}
    for name, pin in recipe.licenses.items():
        tree = pypi_tree(pin.pypi, pin.version, pin.sha256, Selection((pin.path,), ()), cache)
        if pin.path not in tree.file_set:
            raise InputError(f"{recipe.path}: licenses.{name}: {pin.pypi} has no file {pin.path}")
        texts[name] = tree.read(pin.path)
    return texts
