"""Reads and writes bytes by name in each kind of store. Every failure is an `OSError`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from build_tools._sharing.settings import Location
from build_tools._util.files import write_whole


class Client(Protocol):
    def read(self, name: str) -> bytes | None: ...
    def has(self, name: str) -> bool: ...
    def write(self, name: str, content: bytes) -> None: ...


def client_for(location: Location) -> Client:
    return _Folder(location) if location.kind == "folder" else _Server(location)


class _Folder:
    """sccache counts these files towards the folder's size, and deletes the oldest first."""

    def __init__(self, location: Location) -> None:
        self._root = Path(location.options["root"])

    def read(self, name: str) -> bytes | None:
        with suppress(OSError):  # the folder may be read-only
            os.utime(self._path(name))
        with suppress(FileNotFoundError):
            return self._path(name).read_bytes()
        return None

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def write(self, name: str, content: bytes) -> None:
        write_whole(self._path(name), content)

    def _path(self, name: str) -> Path:
        return self._root / name[:2] / name


class _Server:
    """Through OpenDAL, the library that sccache uses too."""

    def __init__(self, location: Location) -> None:
        import opendal

        # S3 denies a read of a missing key to anyone who may not list the bucket.
        self._absent = (opendal.exceptions.NotFound, opendal.exceptions.PermissionDenied)
        with _as_os_error():
            operator = opendal.Operator(location.kind, **location.options)
        # One lost connection must not cost a long build its store.
        self._operator = operator.layer(opendal.layers.RetryLayer(max_times=2, min_delay=0.1))

    def read(self, name: str) -> bytes | None:
        with _as_os_error(), suppress(*self._absent):
            return bytes(self._operator.read(name))
        return None

    def has(self, name: str) -> bool:
        with _as_os_error(), suppress(*self._absent):
            return self._operator.exists(name)
        return False

    def write(self, name: str, content: bytes) -> None:
        with _as_os_error():
            self._operator.write(name, content)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # OpenDAL's errors have no other class in common
        raise OSError(str(error)) from None
