"""A wheel's files against its RECORD, and its size against the limit."""

import base64
import csv
import hashlib
import io
from collections.abc import Iterator

from build_tools._audit.findings import Finding, megabytes
from build_tools._util.text import listing
from build_tools._wheel.archive import member_chunks, open_wheel
from build_tools._wheel.contents import Contents

_USUAL_LIMIT = 100e6  # PyPI's, until a project asks for more
_UNHASHED = ("/RECORD", "/RECORD.jws", "/RECORD.p7s")
# The wheel format allows sha256 or better.
_OTHER_HASHES = ("sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")


def check_record(contents: Contents) -> Iterator[Finding]:
    text = contents.info("RECORD")
    if text is None:
        return
    try:
        rows = {
            row[0]: row[1:] for row in csv.reader(io.StringIO(text.decode(), newline="")) if row
        }
    except (csv.Error, UnicodeDecodeError) as error:
        yield Finding("record", f"RECORD cannot be read: {error}")
        return
    problems: dict[str, list[str]] = {
        "lists files that the wheel lacks": [
            p for p in rows if p not in contents.members and p[-1:] != "/"
        ],
        "does not list": [],
        "has another hash or size for": [],
    }
    for path, member in contents.members.items():
        if path.endswith(_UNHASHED) and ".dist-info/" in path:
            continue
        if path not in rows:
            problems["does not list"].append(path)
            continue
        digest = _digest(contents, path, "".join(rows[path]).partition("=")[0])
        if rows[path] not in ([digest, str(member.size)], [digest, ""]):
            problems["has another hash or size for"].append(path)
    yield from (
        Finding("record", f"RECORD {what}: {listing(paths)}")
        for what, paths in problems.items()
        if paths
    )


def _digest(contents: Contents, path: str, algorithm: str) -> str:
    """As RECORD writes it."""
    if algorithm in _OTHER_HASHES:
        running = hashlib.new(algorithm)
        with open_wheel(contents.path) as archive:
            for chunk in member_chunks(archive, archive.getinfo(path)):
                running.update(chunk)
        digest = running.digest()
    else:
        algorithm, digest = "sha256", contents.members[path].sha256
    return f"{algorithm}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"


def check_size(contents: Contents, limit_mb: float | None) -> Iterator[Finding]:
    size = contents.path.stat().st_size
    limit = _USUAL_LIMIT if limit_mb is None else limit_mb * 1e6
    if size > limit and (contents.is_wheel or limit_mb is not None):
        members = sorted(contents.members.items(), key=lambda item: -item[1].stored_size)[:5]
        largest = ", ".join(f"{path} ({megabytes(member.stored_size)})" for path, member in members)
        whose = "PyPI's usual limit" if limit_mb is None else "the limit"
        message = f"it has {megabytes(size)}, over {whose} of {limit / 1e6:g} MB."
        message += f" Largest: {largest}" * bool(largest)
        yield Finding("size", message, "warning" if limit_mb is None else "error")
