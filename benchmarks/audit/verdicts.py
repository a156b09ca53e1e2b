"""Audits public wheels, and confirms every error with a real loader or the wheel's own files.

python benchmarks/audit/verdicts.py [NAME...]

It needs x86-64 Linux, and exits 1 if an error is not confirmed. The loaders only list and bind, as
for `ldd -r`: they call no code of the wheels.
"""

import base64
import collections
import csv
import email
import hashlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version
from pinned import PINS, library_folders, wheel

from build_tools import Finding, audit

LOADER = "ld-linux-x86-64.so.2"
OWN_LOADER = Path("/lib64", LOADER)


def trace(library: Path, loader: Path, folders: Sequence[Path], bind: bool = False) -> str:
    """The loader's output for the library, as from `ldd`."""
    settings = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_LIBRARY_PATH": ":".join(map(str, folders))}
    settings |= {"LD_WARN": "1", "LD_BIND_NOW": "1"} if bind else {}
    # An old loader must not find this machine's libraries.
    options = [] if loader == OWN_LOADER else ["--inhibit-cache"]
    command = [str(loader), *options, str(library)]
    done = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr


class Oracle:
    """Each method says how it confirmed an error, or gives None."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self.path, self.scratch, self.site = path, scratch, scratch / "site"
        shutil.rmtree(self.site, ignore_errors=True)
        with zipfile.ZipFile(path) as archive:
            wanted = [name for name in archive.namelist() if re.search(r"\.so|\.dist-info/", name)]
            archive.extractall(self.site, wanted)
        [self.info] = self.site.glob("*.dist-info")

    def confirm(self, error: Finding) -> str | None:
        ways = {
            "glibc": self._version,
            "libstdc++": self._version,
            "needed": self._needed,
            "torch-abi": self._torch_abi,
            "torch-version": self._torch_version,
            "record": self._record,
        }
        library = self.site / error.message.split()[0]
        return ways[error.check](library, error.message) if error.check in ways else None

    def _old_system(self, glibc: str) -> tuple[Path, list[Path]]:
        folders = library_folders(PINS["systems"][glibc], self.scratch)
        return folders[0] / LOADER, folders

    def _version(self, library: Path, message: str) -> str | None:
        """On the oldest available system that the wheel's tag allows."""
        tags = re.findall(r"manylinux_2_(\d+)", self.path.name.replace("2014", "_2_17"))
        oldest, own = Version(f"2.{min(map(int, tags))}"), platform.libc_ver()[1]
        glibc = next((v for v in (*PINS["systems"], own) if Version(v) >= oldest), None)
        if glibc is None:
            return None
        output = trace(library, *((OWN_LOADER, []) if glibc == own else self._old_system(glibc)))
        refused = re.findall(
            rf"`(\S+)' not found \(required by {re.escape(str(library))}\)", output
        )
        is_confirmed = set(re.findall(r"@([\w.]*\w)", message)) <= set(refused) and refused
        return f"glibc {glibc}'s loader: version not found" if is_confirmed else None

    def _needed(self, library: Path, message: str) -> str | None:
        """On a system that has only glibc and libstdc++."""
        named = re.search(r" needs (.*?), (which|but) ", message)
        output = trace(library, *self._old_system("2.28"))
        is_confirmed = named and all(f"{n} => not found" in output for n in named[1].split(", "))
        return "loader: library not found" if is_confirmed else None

    def _undefined_beside(self, version: str, library: Path, folders: Sequence[Path]) -> list[str]:
        metadata = email.message_from_bytes((self.info / "METADATA").read_bytes())
        required = map(Requirement, metadata.get_all("Requires-Dist", []))
        if any(r.name == "torch" and not r.marker and version not in r.specifier for r in required):
            return []
        output = trace(library, OWN_LOADER, folders, bind=True)
        if "libtorch_cpu.so => /" not in output:
            return []
        return re.findall(rf"undefined symbol: (\S+)\s+\({re.escape(str(library))}\)", output)

    def _torch_abi(self, library: Path, message: str) -> str | None:
        """A GPU's symbols do not count, as this torch is a CPU build."""
        folders = library_folders(PINS["torch_2_1"], self.scratch)
        undefined = self._undefined_beside("2.1.2", library, folders)
        core = (name for name in undefined if re.match(r"_ZNK?(2at|3c10|5torch)", name))
        is_confirmed = any(not re.search("(?i)hip|cuda", name) for name in core)
        return "loader beside torch 2.1: undefined symbol" if is_confirmed else None

    def _torch_version(self, library: Path, message: str) -> str | None:
        with zipfile.ZipFile(wheel(PINS["torch_2_11"], self.scratch)) as archive:
            wanted = [name for name in archive.namelist() if name.startswith("torch/lib/")]
            archive.extractall(self.scratch, wanted)
        undefined = self._undefined_beside("2.11.0", library, [self.scratch / "torch/lib"])
        named = re.search(r" imports (.*?), new in", message)
        is_confirmed = named and set(named[1].split(", ")) <= set(undefined)
        return "loader beside torch 2.11: undefined symbol" if is_confirmed else None

    def _record(self, library: Path, message: str) -> str | None:
        rows = {
            row[0]: row[1] for row in csv.reader((self.info / "RECORD").read_text().splitlines())
        }
        with zipfile.ZipFile(self.path) as archive:
            for name in message.rpartition(": ")[2].split(", "):
                digest = base64.urlsafe_b64encode(hashlib.sha256(archive.read(name)).digest())
                if rows[name] == f"sha256={digest.decode().rstrip('=')}":
                    return None
        return "RECORD has another hash"


def main(names: Sequence[str], scratch: Path) -> int:
    unconfirmed = []
    print("| Wheel | For | Errors | Confirmed by |\n|---|---|---|---|")
    for pin in PINS["wheels"]:
        name, version = pin["file"].split("-")[:2]
        if names and name not in names:
            continue
        path = wheel(pin, scratch)
        errors, ways = audit(path).errors, collections.Counter[str]()
        oracle = Oracle(path, scratch) if errors else None
        for error in errors:
            way = oracle and oracle.confirm(error)
            ways[f"`{error.check}`, {way or 'NOT CONFIRMED'}"] += 1
            unconfirmed += [] if way else [f"{name}: {error.message}"]
        title = f"`{name}` {version}" + (", aarch64" if "aarch64" in path.name else "")
        how = "; ".join(f"{count} {way}" for way, count in ways.items())
        print(f"| {title} | {pin['for']} | {len(errors)} | {how} |", flush=True)
    print(*unconfirmed, sep="\n")
    return 1 if unconfirmed else 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(sys.argv[1:], Path(folder)))
