"""Whether this process is the kind that a library was built for, and whether it is emulated."""

import platform
from pathlib import Path

_NAMES = {62: "x86_64", 183: "aarch64"}  # by ELF's number


def _platform_of(binary: Path) -> str | None:
    try:
        with binary.open("rb") as file:
            header = file.read(20)
    except OSError:
        return None
    return _NAMES.get(int.from_bytes(header[18:], "little")) if header[:4] == b"\x7fELF" else None


def host_problem(library: Path) -> str | None:
    built_for = _platform_of(library)
    if built_for in (None, platform.machine()):
        return None
    return f"the wheel is for {built_for} hosts, but this interpreter is for {platform.machine()}"


def is_emulated() -> bool:
    """Under qemu's user mode, which fakes /proc/self/exe but not this. It cannot see a VM."""
    return _platform_of(Path("/proc/thread-self/exe")) not in (None, platform.machine())
