"""Which devices a wheel's code covers, and kernels that are hollow or slow on an arch."""

import re
from collections.abc import Collection, Iterator, Sequence

from build_tools._audit.findings import Finding, not_checked, warning
from build_tools._audit.usage import alternatives
from build_tools._backends.ascend import targets as ascend
from build_tools._backends.cuda import targets as cuda
from build_tools._backends.cuda.targets import CudaTarget
from build_tools._backends.parse import backend_named_by, parse_targets
from build_tools._backends.rocm import targets as rocm
from build_tools._backends.target import Target, table
from build_tools._util.errors import InputError
from build_tools._util.text import counted, listing
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import Contents

_CUDA_ARCH = re.compile(r"(sm|compute)_(\d{1,10})([af]?)")
_ASCEND_KERNEL = re.compile(r"/kernel/(ascend\w+)/.*\.o")
# A kernel compiled out for an arch keeps at most a message and a trap.
_LARGEST_HOLLOW, _HOLLOW_SHARE = 1024, 8


def parse_device(text: str) -> Target:
    try:
        targets = parse_targets(text, backend_named_by(text))
    except InputError as error:
        raise InputError(f"--device: {error}") from error
    if len(targets) != 1:
        raise InputError(f"--device: {text!r} must name one device, such as 10.3, gfx950 or A2")
    return targets[0]


def device_name(device: Target) -> str:
    return (
        f"{device.number // 10}.{device.number % 10}"
        if isinstance(device, CudaTarget)
        else device.name
    )


def runs_on(arch: str, device: Target) -> bool:
    if not isinstance(device, CudaTarget):
        return rocm.runs_on(arch, device.name)
    match = _CUDA_ARCH.fullmatch(arch)
    target = match and CudaTarget.of(int(match[2]), match[3], ptx=match[1] == "compute")
    return bool(target and target.runs_on(device.number))


def all_archs(contents: Contents) -> list[str]:
    found = {arch for binary in contents.binaries for arch in binary.code}
    socs = {match[1] for path in contents.members if (match := _ASCEND_KERNEL.search(path))}
    found.update(name for name in ascend.soc_patterns() if ascend.soc(name) in socs)
    return sorted(found, key=arch_order)


def arch_order(arch: str) -> tuple[bool, int, str]:
    match = _CUDA_ARCH.fullmatch(arch)
    return arch.startswith("compute_"), int(match[2]) if match else 0, arch


def covered_devices(contents: Contents) -> list[str]:
    """Those for which every library of their vendor has code."""
    archs = all_archs(contents)
    known = [CudaTarget.of(number, "") for number in cuda.every_device()]
    processors = (name for name in table("rocm")["processors"] if not name.endswith("-generic"))
    others = [Target(name) for name in (*processors, *ascend.soc_patterns())]
    libraries = _libraries_with_archs(contents)
    return [
        device_name(device)
        for device in (*known, *others)
        if any(runs_on(arch, device) for arch in archs) and not _lacking(libraries, device)
    ]


def check_device(contents: Contents, device: Target) -> Iterator[Finding]:
    name, archs = device_name(device), all_archs(contents)
    lacking = _lacking(_libraries_with_archs(contents), device)
    for library in lacking:
        has = listing(sorted(library.code, key=arch_order), 20)
        message = f"{library.path} has no code for the device {name}, only {has}"
        yield not_checked("device", message) if library.unread else Finding("device", message)
    if not lacking and not any(runs_on(arch, device) for arch in archs):
        has = listing(archs, 20) or "none at all"
        message = f"there is no code for the device {name}; there is {has}"
        is_unread = any(binary.unread for binary in contents.binaries)
        yield not_checked("device", message) if is_unread else Finding("device", message)
    for library in contents.binaries:
        served = {
            k for arch, code in library.code.items() if runs_on(arch, device) for k in code.kernels
        }
        missing = {k for code in library.code.values() for k in code.kernels} - served
        if served and missing:
            yield warning(
                "device", f"{library.path} has no code for the device {name} in {_kernels(missing)}"
            )


def check_kernels(library: Binary) -> Iterator[Finding]:
    largest: dict[str, int] = {}
    meant_to_work = set()
    for code in library.code.values():
        for name, kernel in code.kernels.items():
            # One that takes nothing and is tiny on every arch is a probe, as CUB's EmptyKernel.
            if kernel.size > (0 if kernel.has_parameters else _LARGEST_HOLLOW):
                meant_to_work.add(name)
            largest[name] = max(largest.get(name, 0), kernel.size)
    for arch in sorted(library.code, key=arch_order):
        kernels = [k for k in library.code[arch].kernels.values() if k.name in meant_to_work]
        hollow = [
            kernel.name
            for kernel in kernels
            if kernel.is_empty
            or 0 < kernel.size <= min(_LARGEST_HOLLOW, largest[kernel.name] / _HOLLOW_SHARE)
        ]
        if hollow:
            yield warning(
                "stub", f"{library.path} has only an empty stub on {arch} for {_kernels(hollow)}"
            )
        if spilling := [kernel.name for kernel in kernels if kernel.spills]:
            yield warning(
                "spill", f"{library.path} spills registers on {arch} in {_kernels(spilling)}"
            )


def _libraries_with_archs(contents: Contents) -> list[tuple[Binary, set[str]]]:
    """With the archs of its other builds too. A loose code object is for one arch by design."""
    libraries = [binary for binary in contents.binaries if binary.host and binary.code]
    others = alternatives(libraries)
    return [
        (library, {arch for b in (library, *others.get(library.path, ())) for arch in b.code})
        for library in libraries
    ]


def _lacking(libraries: Sequence[tuple[Binary, set[str]]], device: Target) -> list[Binary]:
    prefixes = ("sm_", "compute_") if isinstance(device, CudaTarget) else (device.name[:3],)
    return [
        library
        for library, archs in libraries
        if any(arch.startswith(prefixes) for arch in library.code)
        and not any(runs_on(arch, device) for arch in archs)
    ]


def _kernels(names: Collection[str]) -> str:
    example = min(names, key=lambda name: (len(name), name))
    return f"{counted(len(names), 'kernel')}, such as {example[:120]}{'...' * (len(example) > 120)}"
