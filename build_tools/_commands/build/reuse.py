"""Finds a wheel with the same inputs: in the cache, in the shared store, or in an index."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from build_tools._audit.report import AuditReport
from build_tools._commands.build.arrival import RefusedError, checked_arrival
from build_tools._commands.plan.plan import Planned
from build_tools._sharing.patience import LIMIT_S, transfer_seconds, within
from build_tools._sharing.store import Entry, Store, entry_key
from build_tools._util import Cache, KernelWheelsError, log, redact
from build_tools._wheel import finished
from build_tools._wheel.finished import Finished

INDEX_VARIABLE = "KERNEL_WHEELS_INDEX"
_WHEEL_NAME = re.compile(r"[\w.+!-]{1,250}\.whl", re.ASCII)


@dataclass(frozen=True)
class Found:
    wheel: Finished
    origin: str  # cache, store or index
    audit: AuditReport | None = None  # of one that has just arrived


@dataclass(frozen=True)
class Reuse:
    planned: Planned
    packages: Mapping[str, str]  # of the toolchain, which need not be installed
    cache: Cache
    store: Store | None

    @functools.cached_property
    def key(self) -> str:
        return finished.key_of(self.planned.plan, self.planned.series, self.packages)

    def find(self) -> Found | None:
        if kept := finished.recall(self.key, self.cache):
            return Found(kept, "cache")
        return self._in_store() or self._in_index()

    def share(self, done: Finished, origin: str | None) -> None:
        """`origin` is None for a wheel that was just built."""
        store, key = self.store, self._store_key
        if store is None or not store.takes_writes or origin == "store":
            return
        if origin != "cache" or store.missing([key]):
            about = list(done.warnings)
            store.put({key: lambda: Entry(about, {done.wheel.name: done.wheel.read_bytes()})})

    @property
    def _store_key(self) -> str:
        return entry_key("wheel", self.key)

    def _in_store(self) -> Found | None:
        if (store := self.store) is None:
            return None
        for key, entry in store.get([self._store_key]):
            try:
                names, warnings = list(entry.files), entry.about
                if not (_WHEEL_NAME.fullmatch("/".join(names)) and isinstance(warnings, list)):
                    raise RefusedError("it is not a wheel")
                with _scratch() as folder:
                    (folder / names[0]).write_bytes(entry.files[names[0]])
                    return self._take(folder / names[0], warnings, "store")
            except RefusedError as error:
                store.reject(key, str(error))
        return None

    def _in_index(self) -> Found | None:
        url = os.environ.get(INDEX_VARIABLE, "")
        if not url or (self.cache.offline and "://" in url.removeprefix("file://")):
            return None
        from build_tools._commands.install.remote import RemoteIndex

        try:
            with _scratch() as folder:
                index = within(LIMIT_S, lambda: RemoteIndex.at(url, folder, INDEX_VARIABLE))
                built = index.catalog["built"].get(self.key)
                for wheel in index.catalog["wheels"]:
                    if built and wheel["sha256"] == built["sha256"]:
                        limit = LIMIT_S + transfer_seconds(wheel["size"])
                        path = within(limit, functools.partial(index.download, wheel))
                        return self._take(path, built["warnings"], "index")
        except (KernelWheelsError, RefusedError, OSError) as error:
            self.cache.reporter.warn(redact(f"no wheel is taken from the index {url}: {error}"))
        else:
            log.debug("the index has no wheel with the inputs %s", self.key)
        return None

    def _take(self, wheel: Path, warnings: list[str], origin: str) -> Found:
        note = wheel.with_name("build.log")
        note.write_text(f"Nothing was compiled: the wheel came from the {origin}.\n")
        arrived, audit = checked_arrival(wheel, note, warnings, self.planned, self.packages)
        kept = finished.keep(self.key, arrived, self.cache)
        return Found(kept, origin, audit)


@contextmanager
def _scratch() -> Iterator[Path]:
    # A download that was given up may still write there.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)
