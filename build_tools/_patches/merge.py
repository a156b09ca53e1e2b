"""Three-way merge of one file."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from build_tools._util.git import isolated_environment
from build_tools._util.process import attempt

UPSTREAM_LABEL, PATCH_LABEL = "new pin", "patch"
_MOST_CONFLICTS = 127  # a higher status is git's own failure


@dataclass(frozen=True)
class Merged:
    content: bytes | None  # with conflict markers where lines clash
    clash: str | None = None


def merge(base: bytes | None, upstream: bytes | None, patched: bytes | None) -> Merged:
    """None stands for no file."""
    if base is not None and upstream is not None and _is_crlf(base) != _is_crlf(upstream):
        base, patched = _like(upstream, base), patched and _like(upstream, patched)
    if upstream in (base, patched):
        return Merged(patched)
    if upstream is None:
        return Merged(None, "is gone")
    if patched is None:
        return Merged(upstream, "has changed, and the patch deletes it")
    sides = {UPSTREAM_LABEL: upstream, "old pin": base or b"", PATCH_LABEL: patched}
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-merge-") as scratch:
        for label, content in sides.items():
            Path(scratch, label).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "--diff3", *sides]
        result = attempt(command, cwd=Path(scratch), env=isolated_environment())
    if result.returncode == 0:
        return Merged(result.stdout)
    if 0 < result.returncode <= _MOST_CONFLICTS:
        return Merged(result.stdout, "has changed at the same lines")
    return Merged(upstream, "is binary and has changed")


def has_markers(content: bytes | None) -> bool:
    marks = (f"<<<<<<< {UPSTREAM_LABEL}", f">>>>>>> {PATCH_LABEL}")
    return any(mark.encode() in (content or b"") for mark in marks)


def _is_crlf(content: bytes) -> bool:
    return b"\0" not in content and content.count(b"\r\n") * 2 > content.count(b"\n")


def _like(model: bytes, content: bytes) -> bytes:
    plain = content.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if _is_crlf(model) else plain
