"""Checked entries in the shared store. No failure of the store fails a build.

An entry is compressed and cut into pieces, so that a slow transfer can be told from one that hangs.
The first piece is stored under the entry's key, with the checksum of all, and is written last.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from build_tools._sharing.clients import Client, client_for
from build_tools._sharing.patience import Patience
from build_tools._sharing.settings import find_location
from build_tools._util import Cache, Reporter, log, redact
from build_tools._util.files import sha256

_PIECE = 1 << 20
_PROBE = "0" * 64  # a key that no entry has
_HEAD = re.compile(rb"([0-9a-f]{64}) (\d{1,6})\n")  # the checksum, and the number of pieces

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Entry:
    about: Any  # JSON
    files: Mapping[str, bytes] = field(default_factory=dict)


def entry_key(*inputs: object) -> str:
    return sha256(json.dumps(inputs, sort_keys=True).encode())


def open_store(cache: Cache) -> "Store | None":
    """Makes no request yet."""
    try:
        if location := find_location(os.environ, cache.offline):
            client = client_for(location)
            return Store(client, location.title, location.is_read_only, cache.reporter)
    except (OSError, ValueError) as error:
        cache.reporter.warn(f"the shared store's settings cannot be used: {_cause(error)}")
    return None


class Store:
    def __init__(self, client: Client, title: str, is_read_only: bool, reporter: Reporter) -> None:
        self.title = title
        self.is_down = False  # then it is asked nothing more
        self._client, self._is_read_only, self._reporter = client, is_read_only, reporter
        self._patience = Patience()

    @property
    def takes_writes(self) -> bool:
        return not (self.is_down or self._is_read_only)

    def get(self, keys: Sequence[str]) -> Iterator[tuple[str, Entry]]:
        """Those that it has."""
        for key, found in self._ask(self._read, keys):
            if isinstance(found, str):
                self.reject(key, found)
            elif found:
                yield key, found

    def missing(self, keys: Sequence[str]) -> list[str]:
        return [key for key, is_there in self._ask(self._client.has, keys) if not is_there]

    def put(self, entries: Mapping[str, Callable[[], Entry]]) -> None:
        """Each is made only when its turn comes, since they can be large."""
        if not self.takes_writes:
            return
        for _, refusal in self._ask(lambda key: self._write(key, entries[key]), [*entries]):
            if refusal:
                self._is_read_only = True
                self._reporter.warn(f"{self.title} does not take this build's results: {refusal}")
                return

    def answers(self) -> bool:
        self.missing([_PROBE])
        return not self.is_down

    def watcher(self) -> Callable[[], str | None]:
        """Each call, from any one thread, asks whether it is still up. Returns why it is not."""
        patience = Patience()

        def ask() -> str | None:
            try:
                list(patience.each(self._client.has, [_PROBE]))
            except OSError as error:
                self.is_down = True
                return _cause(error)
            return None

        return ask

    def reject(self, key: str, reason: str) -> None:
        """The build makes that result itself, and then replaces the entry."""
        self._reporter.warn(f"the entry {key[:12]} in {self.title} is not used: {reason}")

    def _ask(
        self, request: Callable[[str], _Result], keys: Sequence[str]
    ) -> Iterator[tuple[str, _Result]]:
        try:
            yield from () if self.is_down else self._patience.each(request, keys)
        except OSError as error:
            self.is_down = True
            self._reporter.warn(
                f"{self.title} has failed, so this machine's own cache is used: {_cause(error)}"
            )

    def _read(self, key: str) -> Entry | str | None:
        """A text says what is wrong with the entry."""
        import zstandard

        if (first := self._read_piece(key)) is None:
            return None
        if not (head := _HEAD.match(first)):
            return "it is damaged"
        checksum, pieces = head[1].decode(), [first[head.end() :]]
        for number in range(1, int(head[2])):
            if (piece := self._read_piece(f"{checksum}-{number}")) is None:
                log.debug("the entry %s is a miss, because a piece has been deleted", key)
                return None
            pieces.append(piece)
        if sha256(packed := b"".join(pieces)) != checksum:
            return "it is damaged"
        try:
            text, _, rest = zstandard.decompress(packed).partition(b"\n")
            own_key, about, spans = json.loads(text)
            entry = Entry(about, {name: rest[start:end] for name, (start, end) in spans.items()})
        except (zstandard.ZstdError, ValueError, TypeError, AttributeError):
            return "it is damaged"
        return entry if own_key == key else "it was made from other inputs"

    def _read_piece(self, name: str) -> bytes | None:
        piece = self._client.read(name)
        self._patience.transferred(len(piece or b""))
        return piece

    def _write(self, key: str, make: Callable[[], Entry]) -> str | None:
        """Returns why it failed. A store that is full or read-only is still good for reading."""
        try:
            packed = _packed(key, make())
            checksum, starts = sha256(packed), range(0, len(packed), _PIECE)
            head = f"{checksum} {len(starts)}\n".encode()
            for number, start in reversed([*enumerate(starts)]):
                piece = packed[start : start + _PIECE]
                if number:
                    self._client.write(f"{checksum}-{number}", piece)
                else:
                    self._client.write(key, head + piece)
                self._patience.transferred(len(piece))
        except OSError as error:
            return _cause(error)
        return None


def _packed(key: str, entry: Entry) -> bytes:
    import zstandard

    spans, start = {}, 0
    for name, content in entry.files.items():
        spans[name] = (start, start := start + len(content))
    text = json.dumps([key, entry.about, spans]).encode()
    return zstandard.compress(b"".join([text, b"\n", *entry.files.values()]), 1)


def _cause(error: Exception) -> str:
    log.debug("the shared store failed: %s", error)
    return redact(" ".join(str(error).split()))[:300]
