"""Runs every check on a wheel or a library."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from build_tools._audit import devices, files
from build_tools._audit.claims import Claims, read_claims
from build_tools._audit.compare import compare, schemas_of
from build_tools._audit.dependencies import Distribution, read_distributions
from build_tools._audit.findings import Finding, merged, not_checked
from build_tools._audit.mapping import check_mapping
from build_tools._audit.needed import check_needed
from build_tools._audit.platform import check_host_of, check_platform, system_versions
from build_tools._audit.process import Process
from build_tools._audit.python_abi import check_python
from build_tools._audit.report import AuditReport
from build_tools._audit.symbols import check_symbols
from build_tools._audit.tables import check_tables
from build_tools._audit.torch_abi import check_torch, oldest_torch
from build_tools._backends.target import Target
from build_tools._binaries.manylinux import oldest_glibc
from build_tools._util import InputError, listing, log
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import Contents, read_contents


def audit(
    path: str | os.PathLike[str],
    *,
    device: str | Sequence[str] = (),
    against: str | os.PathLike[str] | None = None,
    max_size_mb: float | None = None,
    dependencies: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
) -> AuditReport:
    """Check `ok` in the report. Only a file that cannot be read raises an error.

    `dependencies` are wheels, Python environments or folders of libraries.
    """
    if max_size_mb is not None and not 0 < max_size_mb < math.inf:
        raise InputError(f"--max-size must be a positive number of megabytes, not {max_size_mb}")
    names = [device] if isinstance(device, str) else device
    wanted = {name: devices.parse_device(name) for name in names}
    places = [dependencies] if isinstance(dependencies, str | os.PathLike) else dependencies
    given = [found for place in places for found in read_distributions(Path(place))]
    old = None if against is None else read_contents(Path(against))
    return audit_contents(read_contents(Path(path)), wanted, old, max_size_mb, given)


def audit_contents(
    contents: Contents,
    wanted: Mapping[str, Target] | None = None,
    old: Contents | None = None,
    max_size_mb: float | None = None,
    given: Sequence[Distribution] = (),
) -> AuditReport:
    record = contents.record
    comparison = compare(old, contents) if old else None
    findings = [Finding("damaged", f"{name}: {why}") for name, why in contents.damaged.items()]
    findings += (_why_unread(binary) for binary in contents.binaries if binary.unread)
    claims = Claims()
    if contents.is_wheel:
        claims, problems = read_claims(contents)
        findings += [*problems, *files.check_record(contents), *check_tables(contents)]
    process = Process(contents, claims, given)
    findings += _check_planned_archs(contents, record["archs"]) if record else ()
    for name, target in (wanted or {}).items():
        findings += [*devices.check_device(contents, target), *check_host_of(name, contents)]
    if max_size_mb is None and record and (max_size_mb := record["max_size_mb"]):
        log.debug("the size limit is %g MB, because the wheel's recipe says so", max_size_mb)
    findings += files.check_size(contents, max_size_mb)
    checks = [check_platform, check_python, check_torch]
    if process.files and {name.partition("_")[0] for name in claims.platforms} == {"musllinux"}:
        findings.append(not_checked("needed", "libraries and symbols, because it uses musl"))
    else:
        checks += [check_needed, check_symbols, check_mapping]
    findings += (finding for check in checks for finding in merged(check(process)))
    findings += (finding for b in contents.binaries for finding in devices.check_kernels(b))
    findings += devices.check_compression(contents)
    findings += comparison.findings() if comparison else ()
    floors = [oldest_glibc(f.host or "", needed) for f, needed in system_versions(process).items()]
    floor = max(filter(None, floors)) if floors and all(floors) else None
    return AuditReport(
        path=contents.path,
        size=contents.path.stat().st_size,
        tags=tuple(sorted(map(str, claims.tags))),
        archs=tuple(devices.all_archs(contents)),
        devices=tuple(devices.covered_devices(contents)),
        oldest_torch=oldest_torch(process),
        oldest_platform="manylinux_{}_{}".format(*floor) if floor else None,
        operators=tuple(schemas_of(record).values()) if record else None,
        findings=tuple(sorted(dict.fromkeys(findings), key=lambda finding: finding.severity)),
        binaries=tuple(contents.binaries),
        comparison=comparison,
    )


def _why_unread(binary: Binary) -> Finding:
    if binary.linkage.segments:
        return not_checked("device", f"the device code of {binary.path}, because {binary.unread}")
    return not_checked("damaged", f"{binary.path}, because {binary.unread}")


def _check_planned_archs(contents: Contents, planned: Sequence[str]) -> Iterator[Finding]:
    found = devices.all_archs(contents)
    # A code object that is a file of its own may name other target features than the plan does.
    loose = {a.partition(":")[0] for b in contents.binaries if not b.host for a in b.code}
    if lacking := [a for a in planned if a not in found and a.partition(":")[0] not in loose]:
        yield Finding("plan", f"it was planned for {listing(lacking)}, but has no code for that")
    if extra := [a for a in found if a not in planned and a.partition(":")[0] not in loose]:
        yield Finding("plan", f"it has code for {listing(extra)}, which was not planned")
