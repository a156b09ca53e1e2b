"""The symbols of this machine's libc, libstdc++ and other system libraries.

The manylinux policies say which symbol versions a tag allows, but not which symbols those have.
"""

import functools
import platform
import re
from pathlib import Path

from build_tools._binaries.linkage import Linkage, Reference, read_linkage

# Such a version has the same symbols on every system, although glibc moves them between files.
_FIXED_VERSION = re.compile(r"(GLIBC|GLIBCXX|CXXABI)_[\d.]+")
_GLIBC = ("libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1")


@functools.cache
def system_library(name: str) -> Linkage | None:
    """None if this machine lacks it."""
    try:
        maps = Path("/proc/self/maps").read_text(errors="replace")
        libc = re.search(r"(/\S+)/libc(-[\d.]+\.so|\.so\.6)$", maps, re.MULTILINE)
        return read_linkage(Path(libc[1], name)) if libc else None
    except (OSError, ValueError):
        return None


@functools.cache
def is_absent_from_system(reference: Reference, host: str | None) -> bool:
    """Whether this machine has the reference's version, and that version lacks the symbol."""
    if host != platform.machine() or not _FIXED_VERSION.fullmatch(reference.version or ""):
        return False
    name = reference.library or ""
    named = system_library(name) if re.fullmatch(r"[\w+.-]+", name) else None
    if named is None or reference.version not in named.defined_versions:
        return False
    others = filter(None, map(system_library, _GLIBC))
    return not (named.defines(reference) or any(other.defines(reference) for other in others))
