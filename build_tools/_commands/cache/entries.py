"""Separates the cache's own entries from other files in its folders.

The cache may be pointed at a folder that already has a `downloads/` or a `git/`. An entry is
recognised by its name and layout, not from a list, so that this works for earlier releases too.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from build_tools._util.cache import COMPLETE, KINDS
from build_tools._util.files import file_sha256

_CONFLICTS = "mending"  # the trees of bumps that stopped at a conflict
_FINGERPRINT = re.compile(r"(.*-)?[0-9a-f]{20}")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_UNFINISHED_WRITE = re.compile(r"\.[0-9a-f]{32}\.partial")
_RATTLER_FILE = re.compile(r"\..+|.+-.+-.+\.lock|[0-9a-f]{8}\..+|shards-v1")
_RELEASE_KEYS = {"version", "filename", "sha256", "yanked"}


def own_entries(root: Path) -> Iterator[tuple[str, Path]]:
    for kind in (*KINDS, _CONFLICTS):
        for path in sorted((root / kind).glob("*")):
            if _is_ours(kind, path):
                yield kind, path


def is_removable(kind: str, path: Path) -> bool:
    """The slower checks, made only for an entry that is about to be removed."""
    if kind == "downloads" and _SHA256.fullmatch(path.name):
        # Other tools name a download by its URL's hash.
        return path.is_file() and file_sha256(path) == path.name
    return kind != _CONFLICTS  # it contains the user's edits


def _is_ours(kind: str, path: Path) -> bool:
    name, has_lock = path.name, Path(f"{path}.lock").is_file()
    if path.is_symlink():
        return False
    if path.is_file():
        return bool(
            _UNFINISHED_WRITE.fullmatch(name)
            or (kind == "downloads" and has_lock and _SHA256.fullmatch(name))
            or (kind == "timings" and re.fullmatch(r"[0-9a-f]{20}\.json", name))
            or (kind == "toolchains" and re.fullmatch(r"solved-[0-9a-f]{20}\.json", name))
            or (kind == "releases" and name.endswith(".json") and _lists_releases(path))
        )
    if kind == "sccache":
        return bool(re.fullmatch(r"[0-9a-f]|preprocessor", name)) and _has_only_hashes(path)
    if kind == "toolchains" and name in ("packages", "repodata"):
        return _is_rattler_cache(path)
    is_hashed = bool(_FINGERPRINT.fullmatch(name) or _SHA256.fullmatch(name))
    if kind == _CONFLICTS and is_hashed:
        return True
    # One of these signs alone could be a coincidence.
    return sum((is_hashed, has_lock, (path / COMPLETE).is_file())) >= 2


def _lists_releases(path: Path) -> bool:
    try:
        rows = json.loads(path.read_bytes())
        return bool(rows) and all(set(row) == _RELEASE_KEYS for row in rows)
    except (OSError, ValueError, TypeError):
        return False


def _has_only_hashes(folder: Path) -> bool:
    names = [path.name for path in folder.rglob("*") if not path.is_dir()]
    return bool(names) and all(map(_SHA256.fullmatch, names))


def _is_rattler_cache(folder: Path) -> bool:
    """Where conda packages and channel listings are kept between installs."""
    names = {path.name for path in folder.iterdir()}
    return bool(names) and all(_RATTLER_FILE.fullmatch(n) or f"{n}.lock" in names for n in names)
