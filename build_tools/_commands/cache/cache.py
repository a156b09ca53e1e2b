"""Measures the shared cache, and prunes it."""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from build_tools._commands.cache.entries import is_removable, own_entries
from build_tools._commands.options import Options
from build_tools._util import Cache, InputError, Reporter, log
from build_tools._util.cache import COMPLETE

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*([kmgt]?)(i?)b?", re.ASCII)
_DAY_S = 86_400


@dataclass(frozen=True)
class CacheEntry:
    kind: str
    name: str
    size: int
    last_used: float


@dataclass(frozen=True)
class CacheReport:
    root: Path
    entries: tuple[CacheEntry, ...]  # those that remain
    removed: tuple[CacheEntry, ...] = ()
    in_use: tuple[CacheEntry, ...] = ()  # those that remain only because a run is using them

    @property
    def sizes(self) -> dict[str, int]:
        sizes: dict[str, int] = {}
        for entry in self.entries:
            sizes[entry.kind] = sizes.get(entry.kind, 0) + entry.size
        return sizes

    def as_json(self) -> dict[str, Any]:
        lists = {name: list(map(asdict, getattr(self, name))) for name in ("removed", "in_use")}
        total = sum(self.sizes.values())
        return {"ok": True, "root": str(self.root), "size": total, "sizes": self.sizes, **lists}


def cache_usage(options: Options | None = None) -> CacheReport:
    """Sizes are in bytes on disk. A file with several links counts once."""
    root = (options or Options()).open_cache(Reporter()).root
    return CacheReport(root, tuple(_entries(root)))


def prune_cache(
    options: Options | None = None,
    *,
    older_than_days: float | None = None,
    max_size: int | str | None = None,
    dry_run: bool = False,
) -> CacheReport:
    """Removes entries unused for that long, then the least recently used until the rest fits."""
    if older_than_days is None and max_size is None:
        raise InputError("`cache prune` needs a limit: give --older-than, --max-size or both")
    if older_than_days is not None and not older_than_days >= 0:
        raise InputError(f"--older-than must be a number of days, not {older_than_days}")
    limit = parse_size(max_size) if isinstance(max_size, str) else max_size
    cache = (options or Options()).open_cache(Reporter())
    if cache.root.exists() and any(cache.root.iterdir()) and not cache.exists:
        raise InputError(f"{cache.root} is not a kernel-wheels cache, so nothing is removed")
    oldest = -1 if older_than_days is None else time.time() - older_than_days * _DAY_S
    with cache.use_lock.alone() as is_alone:
        is_idle = is_alone and not _has_locked_entry(cache)
        entries = sorted(_entries(cache.root), key=lambda entry: entry.last_used)
        left, removed, in_use = sum(entry.size for entry in entries), [], []
        for entry in entries:
            path, is_old = cache.root / entry.kind / entry.name, entry.last_used < oldest
            if not is_old and (limit is None or left <= limit):
                continue
            if not is_removable(entry.kind, path):
                log.debug("keeping %s, because it may contain the user's own files", path)
                continue
            # Only a build folder is locked for as long as a run uses it.
            if (is_idle or entry.kind == "builds") and _remove(cache, entry, dry_run):
                why = "it is too old" if is_old else "the cache is too large"
                log.debug("pruning %s, because %s", path, why)
                removed.append(entry)
                left -= entry.size
            else:
                in_use.append(entry)
    gone = set(removed)
    staying = tuple(entry for entry in entries if entry not in gone)
    return CacheReport(cache.root, staying, tuple(removed), tuple(in_use))


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        raise InputError(f"--max-size: {text!r} is not a size such as 20GB or 500MiB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _entries(root: Path) -> Iterator[CacheEntry]:
    seen: set[tuple[int, int]] = set()
    for kind, path in own_entries(root):
        with suppress(FileNotFoundError):  # another run has just removed it
            yield CacheEntry(kind, path.name, *_measure(path, seen))


def _measure(path: Path, seen: set[tuple[int, int]]) -> tuple[int, float]:
    size, newest = 0, path.lstat().st_mtime
    below = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)  # noqa: PTH118
    for file in below if path.is_dir() else [str(path)]:
        with suppress(FileNotFoundError):
            facts = os.lstat(file)
            newest = max(newest, facts.st_mtime)
            if (facts.st_dev, facts.st_ino) not in seen:
                seen.add((facts.st_dev, facts.st_ino))
                size += facts.st_blocks * 512
    return size, newest


def _has_locked_entry(cache: Cache) -> bool:
    """Finds the runs that `use_lock` does not show: other threads, and earlier releases."""
    for kind in ("builds", "toolchains"):
        # Taking a lock may empty its file, so skip a user's file such as `uv.lock`.
        empty = (p for p in (cache.root / kind).glob("*.lock") if not p.lstat().st_size)
        for lock in filter(Path.is_file, empty):
            with cache.locked_if_free(kind, lock.stem) as path:
                if path is None:
                    return True
    return False


def _remove(cache: Cache, entry: CacheEntry, dry_run: bool) -> bool:
    with cache.locked_if_free(entry.kind, entry.name) as path:
        if path is None or dry_run:
            return path is not None
        if not path.is_dir():
            path.unlink(missing_ok=True)
            return True
        for mark in (COMPLETE, "sound"):  # first, so that no run uses a half-deleted folder
            (path / mark).unlink(missing_ok=True)
        shutil.rmtree(path)
    return True
