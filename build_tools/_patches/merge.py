"""Three-way merge of one file."""

import tempfile
from pathlib import Path

from build_tools._patches.changes import content_of
from build_tools._util.files import File
from build_tools._util.git import isolated_environment
from build_tools._util.process import attempt

_UPSTREAM_SIDE, _PATCH_SIDE = "new pin", "patch"
_MAX_CONFLICTS = 127  # git exits with the number of conflicts; a higher status is a failure


def merge(
    base: File | None, upstream: File | None, patched: File | None
) -> tuple[File | None, str | None]:
    """Returns the file, with any conflict markers, and the reason for a conflict. None is no file.

    The file keeps upstream's mode, unless the patch set the mode.
    """
    content, conflict = _merge_content(content_of(base), content_of(upstream), content_of(patched))
    sets_mode = patched and (base is None or base.executable != patched.executable)
    mode_from = patched if sets_mode or upstream is None else upstream
    is_executable = bool(mode_from and mode_from.executable)
    return None if content is None else File(content, is_executable), conflict


def _merge_content(
    base: bytes | None, upstream: bytes | None, patched: bytes | None
) -> tuple[bytes | None, str | None]:
    if base is not None and upstream is not None and _is_crlf(base) != _is_crlf(upstream):
        base, patched = _match_eol(upstream, base), patched and _match_eol(upstream, patched)
    if upstream in (base, patched):
        return patched, None
    if upstream is None:
        return None, "is gone"
    if patched is None:
        return upstream, "has changed, and the patch deletes it"
    sides = {_UPSTREAM_SIDE: upstream, "old pin": base or b"", _PATCH_SIDE: patched}
    with tempfile.TemporaryDirectory(prefix="kernel-wheels-merge-") as scratch:
        for name, content in sides.items():
            Path(scratch, name).write_bytes(content)
        command = ["git", "merge-file", "--stdout", "--diff3", *sides]
        result = attempt(command, cwd=Path(scratch), env=isolated_environment())
    if result.returncode == 0:
        return result.stdout, None
    if 0 < result.returncode <= _MAX_CONFLICTS:
        return result.stdout, "has changed at the same lines"
    return upstream, "is binary and has changed"


def has_markers(file: File | None) -> bool:
    marks = (f"<<<<<<< {_UPSTREAM_SIDE}", f">>>>>>> {_PATCH_SIDE}")
    return file is not None and any(mark.encode() in file.content for mark in marks)


def _is_crlf(content: bytes) -> bool:
    return b"\0" not in content and content.count(b"\r\n") * 2 > content.count(b"\n")


def _match_eol(model: bytes, content: bytes) -> bytes:
    plain = content.replace(b"\r\n", b"\n")
    return plain.replace(b"\n", b"\r\n") if _is_crlf(model) else plain
