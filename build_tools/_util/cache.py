"""The cache that all workspaces share, safe under concurrent and killed runs."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from build_tools._util.cache_lock import LOCK_FILE, UseLock, use_lock
from build_tools._util.reporter import Reporter, log

COMPLETE = ".complete"
# The folders that `cache prune` may remove entries from.
KINDS = (
    *("builds", "wheels", "sccache", "timings", "sources", "downloads"),
    *("git", "history", "releases", "snapshots", "toolchains", "generated"),
)
_TAG = "CACHEDIR.TAG"
_IN_AN_EMPTY_FOLDER = (LOCK_FILE, ".gitignore", ".gitkeep", "lost+found")


def cache_root(chosen: str | os.PathLike[str] | None = None) -> Path:
    import platformdirs

    root = chosen or os.environ.get("KERNEL_WHEELS_CACHE")
    return Path(root or platformdirs.user_cache_dir("kernel-wheels")).expanduser().resolve()


@dataclass(frozen=True)
class Cache:
    root: Path
    offline: bool
    reporter: Reporter
    use_lock: UseLock = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "use_lock", use_lock(self.root))
        if self.exists:
            with suppress(OSError):  # a cache may be read-only
                self._start_using()

    @property
    def is_tagged(self) -> bool:
        return (self.root / _TAG).exists()

    @property
    def exists(self) -> bool:
        return (self.root / LOCK_FILE).exists() or self.is_tagged

    def kind_folder(self, kind: str) -> Path:
        """Creates the cache and this folder in it, if they do not exist."""
        self._start_using()
        (self.root / kind).mkdir(exist_ok=True)
        return self.root / kind

    def _start_using(self) -> None:
        if not (self.root / LOCK_FILE).exists():
            self.root.mkdir(parents=True, exist_ok=True)
            # The tag makes backup tools, and our own scan of a local fork, skip the whole folder.
            # So a folder that already has other files gets no tag.
            if all(p.is_symlink() or p.name in _IN_AN_EMPTY_FOLDER for p in self.root.iterdir()):
                (self.root / _TAG).write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
            (self.root / LOCK_FILE).touch()
        self.use_lock.share()

    @contextmanager
    def locked(self, kind: str, name: str) -> Iterator[Path]:
        """Yields the path of an entry, which is locked against other processes."""
        import filelock

        path = self.kind_folder(kind) / name
        lock = filelock.FileLock(f"{path}.lock")
        try:
            held = lock.acquire(timeout=0)
        except filelock.Timeout:
            self.reporter.note(f"waiting for another run that is using {kind}/{name}")
            held = lock.acquire()
        with held:
            yield path

    @contextmanager
    def locked_if_free(self, kind: str, name: str) -> Iterator[Path | None]:
        """Like `locked`, but yields None if another run has locked the entry."""
        import filelock

        path = self.root / kind / name
        with ExitStack() as held:
            try:
                if Path(f"{path}.lock").exists():
                    held.enter_context(filelock.FileLock(f"{path}.lock", timeout=0))
            except filelock.Timeout:
                yield None
            else:
                yield path

    def has(self, kind: str, name: str) -> bool:
        """Also records the time of use, which `cache prune` goes by."""
        self.use_lock.share()  # another run may have made the cache since it was opened
        mark = self.root / kind / name / COMPLETE
        with suppress(OSError):  # a cache may be read-only
            os.utime(mark)
        return mark.exists()

    def folder(self, kind: str, name: str, fill: Callable[[Path], None]) -> Path:
        """The finished folder of that name; `fill` makes it if no run has done so yet.

        It is filled in place, since a toolchain records its own path, and counts as present
        only once it is marked complete.
        """
        path = self.root / kind / name
        if self.has(kind, name):
            log.debug("cache hit: %s", path)
            return path
        with self.locked(kind, name):
            if not self.has(kind, name):
                log.debug("cache miss: making %s, because it is absent or incomplete", path)
                shutil.rmtree(path, ignore_errors=True)
                path.mkdir()
                try:
                    fill(path)
                except BaseException:
                    shutil.rmtree(path, ignore_errors=True)
                    raise
                (path / COMPLETE).touch()
        return path
