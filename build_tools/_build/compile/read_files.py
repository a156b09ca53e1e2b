"""Hashes that tell whether a compiler would still read the same files."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from build_tools._sources.sync import Entry, Link, entry_digest
from build_tools._util.files import file_sha256, fingerprint, sha256


class Digests(dict[str, str | None]):
    """Most steps read the same headers."""

    def __missing__(self, path: str) -> str | None:
        digest = None
        with suppress(OSError):
            digest = file_sha256(Path(path)) if Path(path).is_file() else None
        return self.setdefault(path, digest)


def include_listing(staged: Mapping[str, Entry], folders: tuple[str, ...]) -> str:
    """Changes whenever an include could find another file, although no file that was read changed.

    That needs a new name or link, or a new pair of equal files: under `#pragma once`, gcc
    skips the second, and leaves it out of the depfile.
    """
    links: dict[str, str] = {}
    by_content: dict[str, list[str]] = {}
    for name, entry in sorted(item for item in staged.items() if item[0].startswith(folders)):
        if isinstance(entry, Link):
            links[name] = entry.target
        else:
            digest = entry_digest(entry)
            by_content.setdefault(name if digest == sha256(b"") else digest, []).append(name)
    return fingerprint(links, list(by_content.values()))
