"""Checks a wheel's files against its RECORD, and its size against the limit."""

from collections.abc import Iterator

from build_tools._audit.findings import Finding, megabytes
from build_tools._util import listing
from build_tools._wheel.contents import Contents

_USUAL_LIMIT = 100e6  # PyPI's limit, unless a project asks for more
_UNHASHED = ("/RECORD", "/RECORD.jws", "/RECORD.p7s")


def check_record(contents: Contents) -> Iterator[Finding]:
    if contents.info("RECORD") is None:
        return
    if isinstance(listed := contents.listed_files, str):
        yield Finding("record", f"RECORD cannot be read: {listed}")
        return
    hashed = {
        path: [[digest, size] for digest in member.hashes for size in (str(member.size), "")]
        for path, member in contents.members.items()
        if not (path.endswith(_UNHASHED) and ".dist-info/" in path)
    }
    absent = [path for path in listed if path not in contents.members and not path.endswith("/")]
    wrong = [path for path, valid in hashed.items() if path in listed and listed[path] not in valid]
    for problem, paths in (
        ("lists files that the wheel lacks", absent),
        ("does not list", [path for path in hashed if path not in listed]),
        ("has another hash or size for", wrong),
    ):
        if paths:
            yield Finding("record", f"RECORD {problem}: {listing(paths)}")


def check_size(contents: Contents, limit_mb: float | None) -> Iterator[Finding]:
    size = contents.path.stat().st_size
    limit = _USUAL_LIMIT if limit_mb is None else limit_mb * 1e6
    if size > limit and (contents.is_wheel or limit_mb is not None):
        members = sorted(contents.members.items(), key=lambda item: -item[1].stored_size)[:5]
        largest = ", ".join(f"{path} ({megabytes(member.stored_size)})" for path, member in members)
        whose = "PyPI's usual limit" if limit_mb is None else "the limit"
        message = f"its size is {megabytes(size)}, over {whose} of {limit / 1e6:g} MB."
        message += f" Largest: {largest}" if largest else ""
        yield Finding("size", message, "warning" if limit_mb is None else "error")
