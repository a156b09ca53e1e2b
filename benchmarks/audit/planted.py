"""Puts one fault at a time into public wheels that pass the audit, and checks that it is found.

python benchmarks/audit/planted.py

It exits 1 if a fault gives neither an error nor a new "not checked" that names it.
"""

import base64
import collections
import hashlib
import re
import struct
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pinned import PINS, wheel

from build_tools import audit

Files = dict[str, bytes]
LOAD, STACK = 1, 0x6474E551
FLAGS, ALIGNMENT = 4, 48  # places in a program header


def with_segments(library: bytes, kind: int, place: int, value: int) -> bytes:
    edited = bytearray(library)
    start, count = struct.unpack_from("<32xQ16xH", library)
    for at in range(start, start + 56 * count, 56):
        if struct.unpack_from("<I", library, at) == (kind,):
            struct.pack_into("<I", edited, at + place, value)
    return bytes(edited)


def faults(files: Files, target: str) -> Iterator[tuple[str, str, Callable[[], Files]]]:
    """Yields each fault's title, a word that the finding must contain, and the faulty files."""
    library, is_arm = files[target], files[target][18] == 183
    [metadata] = (name for name in files if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))

    def with_library(content: bytes) -> Callable[[], Files]:
        return lambda: files | {target: content}

    def renamed(old: bytes, new: bytes) -> Callable[[], Files]:
        return with_library(library.replace(old + b"\0", new + b"\0"))

    def with_metadata(pattern: bytes, new: bytes) -> Callable[[], Files]:
        return lambda: files | {metadata: re.sub(pattern, new, files[metadata], count=1)}

    yield "executable stack", "stack", with_library(with_segments(library, STACK, FLAGS, 7))
    yield "library truncated", "truncated", with_library(library[:8192])
    other_cpu = library[:18] + bytes([62 if is_arm else 183]) + library[19:]
    yield "library for another CPU", target, with_library(other_cpu)
    yield "needs a missing library", "libgcx_s", renamed(b"libgcc_s.so.1", b"libgcx_s.so.1")
    yield "newer libstdc++", "CXXABI_9.3", renamed(b"CXXABI_1.3", b"CXXABI_9.3")
    glibc = re.findall(rb"GLIBC_2\.\d\d\0", library)
    if glibc:
        yield "newer glibc", "GLIBC_2.39", renamed(glibc[0][:-1], b"GLIBC_2.39")
    yield "other version in METADATA", "99", with_metadata(rb"\nVersion: \S+", b"\nVersion: 99")
    if is_arm:
        yield "4 KiB pages", "4 KiB", with_library(with_segments(library, LOAD, ALIGNMENT, 4096))
    elif b"libstdc++.so.6\0" in library:
        yield "symbol that the system lacks", "_throx", renamed(b"__cxa_throw", b"__cxa_throx")
    if shim := re.search(rb"\0aoti_torch_(\w+)\0", library):
        new = b"gone_xxxxx_" + shim[1]
        yield "symbol that nothing defines", new.decode(), renamed(shim[0][1:-1], new)
    if re.search(rb"Requires-Dist: torch\b ?\(?(==|>=)", files[metadata]):
        wider = with_metadata(rb"Requires-Dist: torch\b ?\(?[=>].*", b"Requires-Dist: torch>=2.9")
        yield "older torch admitted", "torch>=2.9", wider
    bundled = [name for name in files if re.search(r"(^|/)libjpeg[^/]*\.so", name)]
    if bundled:
        rest = {name: content for name, content in files.items() if name not in bundled}
        yield "bundled library removed", "libjpeg", lambda: rest
        yield "search path broken", "libjpeg", with_library(library.replace(b"$ORIGIN", b"/ORIGIN"))


def pack(files: Files, path: Path) -> Path:
    """Writes a correct RECORD, so that the audit cannot find the fault by its hash."""
    [record] = (name for name in files if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    lines = [f"{record},,\n"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            if name != record:
                digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
                lines.append(f'"{name}",sha256={digest.decode()},{len(content)}\n')
                archive.writestr(name, content)
        archive.writestr(record, "".join(lines))
    return path


def main(scratch: Path) -> int:
    tally: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    (scratch / "planted").mkdir()
    for pin in (pin for pin in PINS["wheels"] if "plant_in" in pin):
        with zipfile.ZipFile(wheel(pin, scratch)) as archive:
            files = {m.filename: archive.read(m) for m in archive.infolist() if not m.is_dir()}
        path = scratch / "planted" / pin["file"]
        baseline = audit(pack(files, path))
        if not baseline.ok:
            raise SystemExit(f"{path.name} fails with no fault planted:{baseline.error_lines}")
        for title, word, planted in faults(files, pin["plant_in"]):
            if (faulty := planted()) == files:
                continue  # this library has nothing to plant it in
            new = set(audit(pack(faulty, path)).findings) - set(baseline.findings)
            naming = [f for f in new if word in f.message]
            outcome = "not checked" if any("not checked" in f.message for f in naming) else "missed"
            outcome = "error" if any(f.severity == "error" for f in naming) else outcome
            tally[title][outcome] += 1
            if outcome != "error":
                print(f"{outcome}: {title} in {path.name}", file=sys.stderr)
    print("| Planted fault | Error | Named as not checked | Missed |\n|---|---|---|---|")
    for title, counts in tally.items():
        print(f"| {title} | {counts['error']} | {counts['not checked']} | {counts['missed']} |")
    return 1 if any(counts["missed"] for counts in tally.values()) else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
