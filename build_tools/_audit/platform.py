"""Checks libraries against the platform tag: CPU, symbol versions, bundled copies and RPATHs."""

import posixpath
import re
from collections.abc import Iterator

from build_tools._audit.claims import machine_of
from build_tools._audit.findings import Finding, Found, not_checked, warning
from build_tools._audit.loader import ORIGIN, File
from build_tools._audit.process import Process
from build_tools._audit.rules import is_torch_library, owner_of_copy, rules, stacks
from build_tools._audit.usage import module_name
from build_tools._binaries.demangle import demangle
from build_tools._binaries.linkage import CPYTHON
from build_tools._binaries.manylinux import all_policies, oldest_glibc, policy_of
from build_tools._util import listing
from build_tools._wheel.binary import Binary
from build_tools._wheel.contents import Contents

# How a wheel with libraries for several CPUs names their files or folders.
_CPU_NAMES = {
    "x86_64": "x86.64|amd64|x64",
    "aarch64": "aarch64|arm64|sbsa",
    "i686": "i[36]86|x86(?!.64)",
    "armv7l": "arm",
}
_ABSOLUTE_RPATH = warning("rpath", "{library} looks for libraries in {names}")
_VERSION_CHECKS = {"GLIBC": "glibc", "GLIBCXX": "libstdc++", "CXXABI": "libstdc++"}


def check_platform(process: Process) -> Iterator[Found]:
    for platform in process.claims.platforms:
        for library in process.contents.binaries:
            if library.host not in (None, machine_of(platform)):
                yield from _check_cpu(library, platform, process)
    for file, versions in system_versions(process).items():
        yield from _check_versions(file, versions, process)
    for file in process.files:
        if process.contents.is_wheel and (finding := _check_copy(file, process)):
            yield finding
        if outside := [repr(path) for path in file.linkage.rpaths if not ORIGIN.match(path)]:
            yield _ABSOLUTE_RPATH, file.shown_as, outside


def check_host_of(device: str, contents: Contents) -> Iterator[Finding]:
    """`device` is as the user named it. A GB200 has a B200's GPU, but always an Arm CPU."""
    hosts = sorted({binary.host for binary in contents.binaries if binary.host})
    is_arm = any(re.search(names, device, re.IGNORECASE) for names in rules()["arm_products"])
    if is_arm and hosts and "aarch64" not in hosts:
        yield Finding(
            "device", f"{device} has an aarch64 host, but the libraries are for {listing(hosts)}"
        )


def system_versions(process: Process) -> dict[File, list[str]]:
    """The symbol versions that each file needs from the system, not from a bundled library."""
    found: dict[File, dict[str, None]] = {file: {} for file in process.files}
    for scope in process.scopes:
        for file in (file for file in scope.loaded if file in found):
            for name, versions in file.linkage.needed_versions.items():
                if process.is_system(name) and not scope.by_name.get(name):
                    found[file].update(dict.fromkeys(versions))
    return {file: list(versions) for file, versions in found.items()}


def _check_cpu(library: Binary, platform: str, process: Process) -> Iterator[Finding]:
    """A library for another CPU is an error only if the host would load it."""
    assert library.host
    problem = f"{library.path} is for {library.host}, but the tag is {platform}"
    native = [b for b in process.contents.binaries if b.host and b.host == machine_of(platform)]
    module = module_name(library)
    if module and module in map(module_name, native):
        return
    names_its_cpu = re.search(_CPU_NAMES.get(library.host, library.host), library.path)
    is_for_the_host = (
        any(map(is_torch_library, library.linkage.needed))
        or any(map(CPYTHON.match, library.linkage.imports))
        or library.path.endswith((".abi3.so", "-linux-gnu.so"))
    )
    is_device_side = any(s.device_side and re.search(s.device_side, library.path) for s in stacks())
    has_no_other = not native and not (names_its_cpu and platform == "any")
    is_loaded = not names_its_cpu and (is_for_the_host or process.usage.is_opened(library))
    if is_device_side and not is_for_the_host:
        yield not_checked("platform", f"{problem}; the device's own CPU loads it")
    elif module or has_no_other or is_loaded:
        yield Finding("platform", problem)
    else:
        yield not_checked("platform", f"{problem}; nothing shows that the host loads it")


def _check_versions(file: File, versions: list[str], process: Process) -> Iterator[Finding]:
    policy = process.policy
    if policy is None:
        return
    assert file.host
    tag = next(name for name in process.claims.platforms if policy_of(name) == policy)
    floor = oldest_glibc(file.host, versions)
    fits = "it needs manylinux_{}_{}".format(*floor) if floor else "no known tag allows that"
    # Between two policies, or past the last, only glibc's own versions are known.
    later = next((p for p in all_policies() if p.glibc >= policy.glibc), None)
    groups: dict[tuple[str, bool], list[str]] = {}
    for version in sorted(versions, key=_numbers, reverse=True):
        if not policy.allows(file.host, version):
            is_known = re.fullmatch(r"GLIBC_([\d.]+|PRIVATE)", version) or (
                later and not later.allows(file.host, version)
            )
            check = _VERSION_CHECKS.get(version.partition("_")[0], "libgcc")
            named = f"{file.linkage.versions[version]}@{version}".lstrip("@")
            groups.setdefault((check, bool(is_known)), []).append(named)
    for (check, is_too_new), names in groups.items():
        needs = f"{file.shown_as} needs {listing(list(map(demangle, names)), 3)}"
        if is_too_new:
            yield Finding(check, f"{needs}, too new for the tag {tag}; {fits}")
        else:
            yield not_checked(check, f"{needs}, and no policy describes the tag {tag}; {fits}")


def _check_copy(file: File, process: Process) -> Finding | None:
    """A copy is an error only if it is loaded in place of the driver, or beside torch's own."""
    name = file.linkage.soname or posixpath.basename(file.shown_as)
    owner = owner_of_copy(name)
    if owner is None or (owner.startswith("torch") and owner == process.claims.name):
        return None
    message = f"{file.shown_as} is a copy of {name}, which the system or torch should provide"
    is_loaded = any(file in scope.loaded[1:] for scope in process.scopes)
    if is_loaded and (owner == "driver" or (owner.startswith("torch") and process.uses_torch)):
        return Finding("bundled", f"{message}, and the wheel's libraries load it")
    return warning("bundled", message)


def _numbers(version: str) -> list[int]:
    return [int(part[:9]) for part in re.findall(r"\d+", version)]
