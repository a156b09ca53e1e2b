"""The lock that tells `cache prune` whether any other run is using the cache."""

import fcntl
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LOCK_FILE = "kernel-wheels.lock"


class UseLock:
    """Each run shares it while it has the cache open. The system releases it after a kill.

    A process has one for each cache, since closing any descriptor of the file drops its lock.
    """

    def __init__(self, root: Path) -> None:
        self._path = root / LOCK_FILE
        self._descriptor: int | None = None

    def share(self) -> None:
        """Waits for a prune to end. Does nothing until the cache has its lock file."""
        with _CHANGING:
            if self._descriptor is not None:
                return
            try:
                descriptor = os.open(self._path, os.O_RDWR)
            except OSError:  # no cache yet, or a read-only one
                return
            weakref.finalize(self, os.close, descriptor)
            self._descriptor = descriptor
            fcntl.lockf(descriptor, fcntl.LOCK_SH)

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Yields True if no other process uses the cache. Others then wait until the block ends."""
        self.share()
        if self._descriptor is None:  # the cache has no lock file, so no run is using it
            yield True
            return
        try:
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            is_alone = False
        else:
            is_alone = True
        try:
            yield is_alone
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_SH)


_CHANGING = threading.Lock()
_BY_ROOT: "weakref.WeakValueDictionary[Path, UseLock]" = weakref.WeakValueDictionary()


def use_lock(root: Path) -> UseLock:
    with _CHANGING:
        return _BY_ROOT.setdefault(root, UseLock(root))
