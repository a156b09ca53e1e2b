"""Tells that nothing has changed since the last run, without reading the files."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from build_tools._sources import local
from build_tools._sources.tree import Selection
from build_tools._util.files import fingerprint

EVERYTHING = Selection((), ())
_CLOCK_TICK_NS = 20_000_000


@dataclass(frozen=True)
class Stamp:
    digest: str
    # False if a file was written so lately that another write could leave its times as they are.
    is_reliable: bool


def stamp_of(folders: Iterable[tuple[Path, Selection]], files: Iterable[Path] = ()) -> Stamp:
    """It has each file's ctime, which no program can set back."""
    now = time.time_ns()
    walks = (local.walk(folder, "", selection) for folder, selection in folders if folder.is_dir())
    paths = [*(entry.path for walk in walks for _, entry in walk), *map(str, files)]
    statuses = {path: os.stat(path) for path in paths if os.path.exists(path)}  # noqa: PTH110, PTH116
    times = {
        path: (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses.items()
    }
    newest = max((status.st_ctime_ns for status in statuses.values()), default=0)
    has_whole_seconds = newest % 1_000_000_000 == 0
    tick = 2_000_000_000 if has_whole_seconds else _CLOCK_TICK_NS
    return Stamp(fingerprint(sorted(paths), times), newest < now - tick)
