"""What changed between two builds: operators, archs, kernels and size."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from build_tools._audit.devices import covered_devices
from build_tools._audit.findings import Finding, warning
from build_tools._binaries.demangle import demangle
from build_tools._binaries.kernels import Kernel
from build_tools._selftest.record import Record, qualified_schemas
from build_tools._util import counted, listing
from build_tools._util.schemas import breaks
from build_tools._wheel.contents import Contents

# nvcc names an anonymous namespace after its unit's path and content.
_ANONYMOUS = re.compile(r"(\d+)(_GLOBAL__N__|_INTERNAL_)")


@dataclass(frozen=True)
class SchemaChange:
    name: str
    old: str | None
    new: str | None
    breaks: str | None


@dataclass(frozen=True)
class KernelChange:
    """Each pair is (old, new). A value is None if that wheel does not have the kernel."""

    name: str
    arch: str
    size: tuple[int | None, int | None]
    registers: tuple[int | None, int | None]
    spills: tuple[int | None, int | None]

    @property
    def demangled_name(self) -> str:
        return demangle(self.name.replace("(anonymous)", "12_GLOBAL__N_1"))


@dataclass(frozen=True)
class Comparison:
    old: str
    size: tuple[int, int]
    operators: tuple[SchemaChange, ...] | None  # None unless both wheels list theirs
    lost_devices: tuple[str, ...]
    kernels: tuple[KernelChange, ...]
    unchanged_kernels: int

    def findings(self) -> Iterator[Finding]:
        if self.operators is None:
            yield warning("operator", "operators were not compared: a wheel does not list them")
        for change in self.operators or ():
            if change.breaks:
                yield Finding("operator", f"{change.name} breaks its callers: {change.breaks}")
        if lost := listing(self.lost_devices, 20):
            yield Finding("device", f"it no longer covers the devices {lost}")
        both = (change.spills for change in self.kernels)
        if count := sum(old is not None and (new or 0) > old for old, new in both):
            kernels = counted(count, "kernel")
            yield warning("spill", f"more registers are spilled than before in {kernels}")


def compare(old: Contents, new: Contents) -> Comparison:
    before, after = _kernels(old), _kernels(new)
    changes, unchanged = [], 0
    for key in sorted({*before, *after}):
        was, now = before.get(key), after.get(key)
        if was and now and (was.digest, was.registers) == (now.digest, now.registers):
            unchanged += 1
            continue
        figures = ("size", "registers", "spills")
        pairs = [(getattr(was, name, None), getattr(now, name, None)) for name in figures]
        changes.append(KernelChange(key[1], key[0], pairs[0], pairs[1], pairs[2]))
    covered = covered_devices(new)
    return Comparison(
        old=str(old.path),
        size=(old.path.stat().st_size, new.path.stat().st_size),
        operators=_schema_changes(old.record, new.record) if old.record and new.record else None,
        lost_devices=tuple(device for device in covered_devices(old) if device not in covered),
        kernels=tuple(changes),
        unchanged_kernels=unchanged,
    )


def schemas_of(record: Record) -> dict[str, str]:
    return {schema.partition("(")[0]: schema for schema in qualified_schemas(record)}


def _schema_changes(before: Record, after: Record) -> tuple[SchemaChange, ...]:
    old, new = schemas_of(before), schemas_of(after)
    changes = []
    for name in sorted({*old, *new}):
        was, now = old.get(name), new.get(name)
        if was != now:
            why = breaks(was, now) if was and now else "it is gone" if was else None
            changes.append(SchemaChange(name, was, now, why))
    return tuple(changes)


def _kernels(contents: Contents) -> dict[tuple[str, str], Kernel]:
    """Machine code only, by arch and name."""
    return {
        (arch, _comparable_name(name)): kernel
        for binary in contents.binaries
        for arch, code in binary.code.items()
        for name, kernel in code.kernels.items()
        if kernel.digest
    }


def _comparable_name(name: str) -> str:
    """Replaces each anonymous namespace. A mangled identifier is its length, then its text."""
    while match := _ANONYMOUS.search(name):
        digits = match[1][-3:] if int(match[1][-3:]) <= len(name) - match.end(1) else match[1][-2:]
        start, end = match.end(1) - len(digits), match.end(1) + max(int(digits), len(match[2]))
        name = f"{name[:start]}(anonymous){name[end:]}"
    return name
