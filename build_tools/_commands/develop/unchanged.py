"""Tells that nothing has changed since the last run, without reading the files."""

import os
import platform
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from build_tools._commands.develop.checkouts import Checkout
from build_tools._recipe.model import Recipe
from build_tools._recipe.sources import sources_of
from build_tools._recipe.submodule import gitlink_commit
from build_tools._recipe.write import plain
from build_tools._sources import local
from build_tools._sources.tree import Selection
from build_tools._util import Reporter
from build_tools._util.files import fingerprint

_EVERYTHING = Selection((), ())
_CLOCK_TICK_S = 0.02
_ARCH_VARIABLES = ("VISIBLE_DEVICES", "ARCH", "ARCHS", "ARCH_LIST", "ARCHITECTURES")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

Times = dict[str, tuple[int, int, int, int]]  # ending in the ctime, which no program can set back


def inputs_stamp(recipe: Recipe, checkouts: Collection[Checkout]) -> str | None:
    """None if a file is so new that another write could leave its times as they are."""
    sources, own = sources_of(recipe), recipe.folder
    submodules = [source for source in sources if source.settings.submodule]
    named = (own / "binding", own / "python", own / (recipe.wheel.smoke or "smoke"))
    folders = [(checkout.folder, checkout.selection) for checkout in checkouts]
    folders += [(folder, _EVERYTHING) for folder in (*named, recipe.patch_folder)]
    folders.append((own, Selection((), tuple(source.checkout.name for source in submodules))))
    time.sleep(_CLOCK_TICK_S)
    now = time.time()
    times = _times(folders, [recipe.lock_path, own / (recipe.wheel.fakes or "fakes.py")])
    newest = max(entry[-1] for entry in times.values())
    tick = _CLOCK_TICK_S if newest % 10**9 else 2  # some file systems keep whole seconds
    gitlinks = [gitlink_commit(source, Reporter()) for source in submodules]
    places = [(checkout.source.name, checkout.folder) for checkout in checkouts]
    is_settled = newest / 10**9 <= now - tick
    return fingerprint(plain(recipe), places, gitlinks, times) if is_settled else None


def outputs_stamp(site: Path, build_log: Path) -> str:
    """With the log, since editors and debuggers need the build's folder too."""
    return fingerprint(_times([(site, _EVERYTHING)], [build_log]))


def machine_stamp(python: str, environment: Mapping[str, str]) -> str:
    """Changes whenever there may be other devices, another driver or another torch."""
    variables = {name: text for name, text in environment.items() if name.endswith(_ARCH_VARIABLES)}
    torch = _times((), Path(python).parents[1].glob("lib*/python*/*-packages/torch"))
    boot = _BOOT_ID.read_text() if _BOOT_ID.exists() else ""
    return fingerprint(platform.node(), boot, python, torch, variables)


def _times(folders: Iterable[tuple[Path, Selection]], files: Iterable[Path]) -> Times:
    walks = (local.walk(folder, "", selection) for folder, selection in folders if folder.is_dir())
    paths: list[os.DirEntry[str] | Path] = [entry for walk in walks for _, entry in walk]
    paths += files
    times = {}
    for path in paths:
        with suppress(OSError):
            s = path.stat()
            times[os.fspath(path)] = (s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
    return times
