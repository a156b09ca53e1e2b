"""Checks that the loader can map each file into memory, on every machine that the tag allows."""

import itertools
from collections.abc import Iterator

from build_tools._audit.findings import Finding, Found, not_checked
from build_tools._audit.loader import File
from build_tools._audit.process import Process
from build_tools._audit.usage import module_name
from build_tools._binaries.manylinux import Glibc
from build_tools._binaries.segments import EXECUTE, LOAD, STACK

_SMALL_PAGE = 4 << 10
_LARGEST_PAGE = {"aarch64": 64 << 10, "ppc64le": 64 << 10}
_IGNORES_ALIGNMENT = (2, 35)  # from this glibc on, only addresses and offsets count
_OS_ABIS = (0, 3)  # System V and GNU
_SPARE_STATIC_TLS = 4096  # glibc keeps less than this for all libraries that are opened later


def check_mapping(process: Process) -> Iterator[Found]:
    glibc = process.policy.glibc if process.policy else (0, 0)
    for file in process.files:
        if problem := _misalignment(file, glibc):
            yield Finding("page-size", f"{{library}} {problem}"), file.shown_as, ()
    for scope in (scope for scope in process.scopes if not scope.root.linkage.is_program):
        root = process.binary(scope.root)
        for file in (file for file in scope.loaded if file.is_own):
            for finding in _check_flags(file):
                yield finding, file.shown_as, ()
            if (size := file.linkage.static_tls_bytes) > _SPARE_STATIC_TLS:
                message = (
                    f"{{library}} has {size:,} bytes of initial-exec thread-local storage, which "
                    "dlopen has no room for. Compile it without -ftls-model=initial-exec"
                )
                if module_name(root) or not process.usage.loads_globally:
                    yield Finding("dlopen", message), file.shown_as, ()
                else:
                    yield not_checked("dlopen", f"{message}, or preload it"), file.shown_as, ()


def _check_flags(file: File) -> Iterator[Finding]:
    linkage = file.linkage
    stack = next((segment for segment in linkage.segments if segment.type == STACK), None)
    # Without the header, the CPU's default applies.
    if stack.flags & EXECUTE if stack else file.host == "x86_64":
        yield Finding(
            "stack",
            "{library} asks for an executable stack, so glibc 2.41 and later do not load it. "
            "Link it with -z noexecstack",
        )
    if linkage.forbids_dlopen:
        yield Finding("dlopen", "{library} was linked with -z nodlopen, so Python cannot load it")
    if linkage.os_abi not in _OS_ABIS:
        yield Finding("dlopen", f"{{library}} is not for Linux: its OS ABI is {linkage.os_abi}")


def _misalignment(file: File, glibc: Glibc) -> str | None:
    page = _LARGEST_PAGE.get(file.host or "", _SMALL_PAGE)
    loaded = [segment for segment in file.linkage.segments if segment.type == LOAD]
    is_strict = glibc < _IGNORES_ALIGNMENT and not file.linkage.is_program
    shares_a_page = any(
        one.flags & ~other.flags
        and (one.address + one.memory_size - 1) // page >= other.address // page
        for one, other in itertools.pairwise(loaded)
    )
    if any((s.address - s.offset) % page or (is_strict and s.alignment % page) for s in loaded) or (
        shares_a_page and page > _SMALL_PAGE
    ):
        alignment = min(segment.alignment for segment in loaded)
        return (
            f"has segments aligned to {alignment / 1024:g} KiB, so it does not load on {file.host} "
            f"machines with {page >> 10} KiB pages. Link it with -z max-page-size={page}"
        )
    if is_strict and any((s.address - s.offset) % (s.alignment or 1) for s in loaded):
        return "has a misaligned segment, so glibc before 2.35 does not load it"
    return None
