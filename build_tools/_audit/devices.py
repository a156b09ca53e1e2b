"""Which devices a wheel's code covers, and kernels that are empty or slow on an arch."""

import re
from collections.abc import Collection, Iterator, Sequence

from build_tools._audit.findings import Finding, not_checked, warning
from build_tools._audit.usage import alternatives
from build_tools._backends import backend_named, device_backends
from build_tools._backends.parse import guess_backend, parse_targets
from build_tools._backends.protocol import Targets
from build_tools._backends.target import Target
from build_tools._binaries.demangle import demangle
from build_tools._binaries.kernels import UNKNOWN_ARCH
from build_tools._util import InputError, counted, listing
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import Contents

# A kernel compiled out for an arch keeps at most a message and a trap.
_MAX_STUB_BYTES, _STUB_SIZE_RATIO = 1024, 8
_CUDART = re.compile(r"libcudart\S*\.so\.(\d+)")


def parse_device(text: str) -> Target:
    try:
        targets = parse_targets(text, guess_backend(text))
    except InputError as error:
        raise InputError(f"--device: {error}") from error
    if len(targets) != 1:
        raise InputError(f"--device: {text!r} must name one device, such as 10.3")
    return targets[0]


def all_archs(contents: Contents) -> list[str]:
    found = {arch for binary in contents.binaries for arch in binary.code}
    return sorted(found, key=arch_order)


def arch_order(arch: str) -> tuple[bool, int, str]:
    """CUDA's archs by number, and its PTX last."""
    match = re.fullmatch(r"(?:sm|compute)_(\d{1,10})[af]?", arch)
    return arch.startswith("compute_"), int(match[1]) if match else 0, arch


def covered_devices(contents: Contents) -> list[str]:
    """Those for which every library of their vendor has code."""
    archs, libraries = all_archs(contents), _libraries_with_archs(contents)
    return [
        vendor.device_name(device)
        for vendor in (backend.targets for backend in device_backends().values())
        for device in vendor.all_devices()
        if any(vendor.runs_on(arch, device) for arch in archs)
        and not _without_code(libraries, vendor, device)
    ]


def check_device(contents: Contents, device: Target) -> Iterator[Finding]:
    vendor = backend_named(guess_backend(device.name)).targets
    name, archs = vendor.device_name(device), all_archs(contents)
    without = _without_code(_libraries_with_archs(contents), vendor, device)
    for library in without:
        has = listing(sorted(library.code, key=arch_order), 20)
        message = f"{library.path} has no code for the device {name}, only {has}"
        yield not_checked("device", message) if library.unread else Finding("device", message)
    if not without and not any(vendor.runs_on(arch, device) for arch in archs):
        has = listing(archs, 20) or "none at all"
        message = f"there is no code for the device {name}; there is {has}"
        is_unread = UNKNOWN_ARCH in archs or any(binary.unread for binary in contents.binaries)
        yield not_checked("device", message) if is_unread else Finding("device", message)
    for library in contents.binaries:
        usable = (code for arch, code in library.code.items() if vendor.runs_on(arch, device))
        served = {kernel for code in usable for kernel in code.kernels}
        missing = {kernel for code in library.code.values() for kernel in code.kernels} - served
        if served and missing:
            message = f"{library.path} has no code for the device {name} in {_kernels(missing)}"
            yield warning("device", message)


def check_kernels(library: Binary) -> Iterator[Finding]:
    largest: dict[str, int] = {}
    meant_to_work = set()
    for code in library.code.values():
        for name, kernel in code.kernels.items():
            # With no parameters and tiny on every arch, it is a probe such as CUB's EmptyKernel.
            if kernel.size > (0 if kernel.has_parameters else _MAX_STUB_BYTES):
                meant_to_work.add(name)
            largest[name] = max(largest.get(name, 0), kernel.size)
    for arch in sorted(library.code, key=arch_order):
        kernels = [k for k in library.code[arch].kernels.values() if k.name in meant_to_work]
        stubs = [
            kernel.name
            for kernel in kernels
            if kernel.is_empty
            or 0 < kernel.size <= min(_MAX_STUB_BYTES, largest[kernel.name] / _STUB_SIZE_RATIO)
        ]
        spilling = [kernel.name for kernel in kernels if kernel.spills]
        for check, names, problem in (
            ("stub", stubs, f"has only an empty stub on {arch} for"),
            ("spill", spilling, f"spills registers on {arch} in"),
        ):
            if names:
                yield warning(check, f"{library.path} {problem} {_kernels(names)}")


def check_compression(contents: Contents) -> Iterator[Finding]:
    """Compression can rule out drivers that the wheel's toolkit supports."""
    vendor = backend_named("cuda").packaging
    for library in contents.binaries:
        linked = (match[1] for name in library.linkage.needed if (match := _CUDART.match(name)))
        toolkit = contents.record["cuda"] if contents.record else next(linked, None)
        needed = vendor.oldest_driver(toolkit, True, library.compression)
        if needed != vendor.oldest_driver(toolkit, True):
            methods = listing(library.compression)
            yield warning("driver", f"{library.path} needs {needed}, since it uses {methods}")


def _libraries_with_archs(contents: Contents) -> list[tuple[Binary, set[str]]]:
    """With the archs of its other builds too. A loose code object is for one arch by design."""
    libraries = [binary for binary in contents.binaries if binary.host and binary.code]
    others = alternatives(libraries)
    return [
        (library, {arch for b in (library, *others.get(library.path, ())) for arch in b.code})
        for library in libraries
    ]


def _without_code(
    libraries: Sequence[tuple[Binary, set[str]]], vendor: Targets, device: Target
) -> list[Binary]:
    return [
        library
        for library, archs in libraries
        if any(arch.startswith(vendor.prefixes) for arch in library.code)
        and not any(vendor.runs_on(arch, device) for arch in archs)
    ]


def _kernels(names: Collection[str]) -> str:
    example = min(names, key=lambda name: (len(name), name))
    return f"{counted(len(names), 'kernel')}, such as {demangle(example)}"
