"""A library against its wheel's platform tag: glibc, libstdc++, other libraries and RPATHs."""

import functools
import json
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from build_tools._audit.contents import Contents
from build_tools._audit.findings import Finding, warning
from build_tools._binaries.library import Binary
from build_tools._binaries.manylinux import Policy, all_policies, oldest_glibc, policy_of
from build_tools._text import listing


@functools.cache
def rules() -> dict[str, Any]:
    return dict(json.loads(Path(__file__).with_name("rules.json").read_bytes()))


def check_platform(
    contents: Contents, platforms: Iterable[str], declared: Collection[str]
) -> Iterator[Finding]:
    """`declared` has the libraries that the wheel is meant to need."""
    libraries = [binary for binary in contents.binaries if binary.host]
    inside = {posixpath.basename(path) for path in contents.members}
    inside.update(binary.linkage.soname or "" for binary in libraries)
    policies = {platform: policy_of(platform) for platform in sorted(platforms)}
    strictest = min(filter(None, policies.values()), key=lambda p: p.glibc, default=None)
    for library in libraries:
        for platform in policies:
            if not platform.endswith(f"_{library.host}"):
                yield Finding(
                    "platform", f"{library.path} is for {library.host}, but the tag is {platform}"
                )
        if strictest:
            tag = next(name for name, policy in policies.items() if policy is strictest)
            yield from _check_versions(library, strictest, tag)
        yield from _check_needed(library, inside, strictest, declared)
        name = library.linkage.soname or posixpath.basename(library.path)
        if contents.is_wheel and re.match(rules()["never_bundled"], name):
            yield Finding(
                "bundled",
                f"{library.path} is a copy of {name}, which must be the machine's or torch's",
            )
        if outside := [
            path for path in library.linkage.rpaths if not re.match(r"\$\{?ORIGIN\b", path)
        ]:
            yield Finding(
                "rpath",
                f"{library.path} looks for libraries in {listing(list(map(repr, outside)))}",
            )


def _check_versions(library: Binary, policy: Policy, tag: str) -> Iterator[Finding]:
    assert library.host
    versions = library.linkage.versions
    too_new = sorted(
        (v for v in versions if not policy.allows(library.host, v)), key=_numbers, reverse=True
    )
    floor = oldest_glibc(library.host, versions)
    fits = (
        "manylinux_{}_{} would be true".format(*floor) if floor else "no manylinux tag allows that"
    )
    for check, families in (
        ("glibc", ("GLIBC_",)),
        ("libstdc++", ("GLIBCXX_", "CXXABI_")),
        ("libgcc", ("",)),
    ):
        found = [version for version in too_new if version.startswith(families)]
        too_new = [version for version in too_new if version not in found]
        if found:
            named = listing([f"{versions[v]}@{v}".lstrip("@") for v in found], 3)
            yield Finding(check, f"{library.path} needs {named}, too new for the tag {tag}; {fits}")


def _check_needed(
    library: Binary, inside: Collection[str], policy: Policy | None, declared: Collection[str]
) -> Iterator[Finding]:
    system = (policy or all_policies()[-1]).libraries
    for name in library.linkage.needed:
        if name in inside or name in system or re.match(rules()["provided"], name):
            continue
        message = f"{library.path} needs {name}, which is neither in the wheel nor on every machine"
        is_meant = policy is None or name.partition(".so")[0] in declared
        yield warning("needed", message) if is_meant else Finding("needed", message)


def _numbers(version: str) -> list[int]:
    return [int(part[:9]) for part in re.findall(r"\d+", version)]
