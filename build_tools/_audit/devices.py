"""Which devices a wheel's code covers, and kernels that are hollow or slow on an arch."""

import re
from collections.abc import Collection, Iterator, Sequence

from build_tools._audit.contents import Contents
from build_tools._audit.findings import Finding, warning
from build_tools._binaries.library import Binary
from build_tools._errors import InputError
from build_tools._targets import ascend, cuda
from build_tools._targets.cuda import CudaTarget
from build_tools._targets.parse import parse_targets
from build_tools._targets.target import Target, table
from build_tools._text import counted, listing

_CUDA_ARCH = re.compile(r"(sm|compute)_(\d{1,10})([af]?)")
_ASCEND_KERNEL = re.compile(r"/kernel/(ascend\w+)/.*\.o")
# A kernel compiled out for an arch keeps at most a message and a trap.
_LARGEST_HOLLOW, _HOLLOW_SHARE = 1024, 8


def parse_device(text: str) -> Target:
    lowered = text.strip().lower()
    is_npu = re.match(r"a\d|ascend|9\d\d[a-z_]", lowered) and not re.fullmatch(r"\d+[af]", lowered)
    backend = "rocm" if lowered.startswith("gfx") else "ascend" if is_npu else "cuda"
    try:
        targets = parse_targets(text, backend)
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
        processor, *features = arch.split(":")
        asked, *given = device.name.split(":")
        opposite = {feature.translate(str.maketrans("+-", "-+")) for feature in given}
        return processor == asked and not opposite.intersection(features)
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
    others = [Target(name) for name in (*table("rocm")["processors"], *ascend.soc_patterns())]
    return [
        device_name(device)
        for device in (*known, *others)
        if any(runs_on(arch, device) for arch in archs) and not _lacking(contents.binaries, device)
    ]


def check_device(contents: Contents, device: Target) -> Iterator[Finding]:
    name, archs = device_name(device), all_archs(contents)
    lacking = _lacking(contents.binaries, device)
    for library in lacking:
        has = listing(sorted(library.code, key=arch_order), 20)
        yield Finding("device", f"{library.path} has no code for the device {name}, only {has}")
    if not lacking and not any(runs_on(arch, device) for arch in archs):
        has = listing(archs, 20) or "none at all"
        yield Finding(
            "device",
            f"there is no code for the device {name}; there is {has}",
        )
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
    for code in library.code.values():
        for name, kernel in code.kernels.items():
            largest[name] = max(largest.get(name, 0), kernel.size)
    for arch in sorted(library.code, key=arch_order):
        kernels = library.code[arch].kernels.values()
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


def _lacking(binaries: Sequence[Binary], device: Target) -> list[Binary]:
    """Loose code objects are each for one arch by design, so only libraries count."""
    prefixes = ("sm_", "compute_") if isinstance(device, CudaTarget) else (device.name[:3],)
    own = (b for b in binaries if b.host and any(arch.startswith(prefixes) for arch in b.code))
    return [library for library in own if not any(runs_on(arch, device) for arch in library.code)]


def _kernels(names: Collection[str]) -> str:
    example = min(names, key=lambda name: (len(name), name))
    return f"{counted(len(names), 'kernel')}, such as {example[:120]}{'...' * (len(example) > 120)}"
