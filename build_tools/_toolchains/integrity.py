"""Finds damage to an installed toolchain, which is too large to hash for every build."""

import os
from contextlib import suppress
from pathlib import Path

from build_tools._toolchains.model import Toolchain
from build_tools._util import Cache, ToolchainError, listing
from build_tools._util.cache import COMPLETE
from build_tools._util.checksums import checksum, walk
from build_tools._util.files import read_checked_json, write_checked_json

_RECORD = ".checksums.json"


def require_intact(toolchain: Toolchain, cache: Cache) -> None:
    """Compares its files with those that its first build saw."""
    for folder in (toolchain.compilers.cxx.parent.parent, toolchain.torch_include):
        if toolchain.origin != "provisioned" or folder.parent != cache.root / "toolchains":
            continue
        if changed := changed_files(folder):
            # Its files are hard links into `packages`, so that would install the damage again.
            raise ToolchainError(
                f"the cached toolchain in {folder} is damaged: {listing(changed, 3)} changed "
                f"after it was installed. Delete that folder and {folder.parent / 'packages'}, "
                "and the next build installs it again."
            )


def changed_files(folder: Path) -> list[str]:
    """As git does, it hashes only files whose size or times have changed."""
    recorded = read_checked_json(folder / _RECORD)
    found = {}
    for path, entry in walk(folder, lambda name: name not in (_RECORD, COMPLETE)):
        stamp, (old_stamp, digest) = _stamp(entry), (recorded or {}).get(path, ("", ""))
        found[path] = [stamp, digest if stamp == old_stamp else checksum(entry)]
    before = recorded or found
    changed = sorted(
        path
        for path in before.keys() | found.keys()
        if path not in before or path not in found or before[path][1] != found[path][1]
    )
    if not changed and found != recorded:
        with suppress(OSError):  # a cache may be read-only
            write_checked_json(folder / _RECORD, found)
    return changed


def _stamp(entry: os.DirEntry[str]) -> str:
    status = entry.stat(follow_symlinks=False)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
