"""Turns scikit-build-core's draft into the wheel.

The tag and the record depend on the linked library, so they can only be added afterwards.
"""

import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from build_tools._util.files import File, is_executable, replacing
from build_tools._version import __version__
from build_tools._wheel.archive import record_hash


def seal(
    draft: Path,
    glibc: tuple[int, int],
    platform: str,
    extra: Mapping[str, File],
    extra_info: Mapping[str, bytes],
    out: Path,
) -> Path:
    """Files are sorted and have no date, so the same files give the same bytes."""
    tag = f"py3-none-manylinux_{glibc[0]}_{glibc[1]}_{platform}"
    name = "-".join(draft.name.split("-")[:2])
    with zipfile.ZipFile(draft) as source:
        members = {
            entry.filename: File(source.read(entry), is_executable(entry.external_attr >> 16))
            for entry in source.infolist()
            if not entry.is_dir()
        }
    return write_wheel(out, name, tag, members | dict(extra), extra_info)


def write_wheel(
    out: Path, name: str, tag: str, files: Mapping[str, File], info_files: Mapping[str, bytes]
) -> Path:
    """`name` is the project's and its version, as a wheel's file name has them."""
    info = f"{name}.dist-info/"
    members = {**files, **{info + path: File(content) for path, content in info_files.items()}}
    fields = f"Wheel-Version: 1.0\nGenerator: kernel-wheels {__version__}\nRoot-Is-Purelib: false"
    members[info + "WHEEL"] = File(f"{fields}\nTag: {tag}\n".encode())
    members.pop(info + "RECORD", None)
    members = dict(sorted(members.items(), key=lambda item: (item[0].startswith(info), item[0])))
    members[info + "RECORD"] = File(_record_file(members, info + "RECORD"))
    wheel = out / f"{name}-{tag}.whl"
    with replacing(wheel) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for path, file in members.items():
            entry = zipfile.ZipInfo(path)
            mode = 0o755 if path.endswith(".so") else file.mode
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    return wheel


def _record_file(members: Mapping[str, File], own_path: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for path, file in members.items():
        digest = record_hash("sha256", hashlib.sha256(file.content).digest())
        rows.writerow((path, digest, len(file.content)))
    rows.writerow((own_path, "", ""))
    return text.getvalue().encode()
