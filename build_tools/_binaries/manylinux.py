"""Which symbol versions and libraries each manylinux tag allows, from auditwheel's data."""

import functools
import importlib.util
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

Glibc = tuple[int, int]


@dataclass(frozen=True)
class Policy:
    glibc: Glibc
    names: tuple[str, ...]
    versions: dict[str, dict[str, list[str]]]  # by host, then by family such as GLIBCXX
    libraries: tuple[str, ...]

    def allows(self, host: str, version: str) -> bool:
        family, _, number = version.partition("_")
        if glibc := re.fullmatch(r"GLIBC_(\d{1,4})\.(\d{1,4})[.\d]*", version):
            return (int(glibc[1]), int(glibc[2])) <= self.glibc
        allowed = self.versions.get(host, {}).get(family)
        return allowed is None or number in allowed


@functools.cache
def all_policies() -> list[Policy]:
    """Oldest first."""
    found = importlib.util.find_spec("auditwheel")
    assert found and found.origin
    rows = json.loads((Path(found.origin).parent / "policy/manylinux-policy.json").read_bytes())
    policies = (
        Policy(
            glibc,
            (row["name"], *row["aliases"]),
            row["symbol_versions"],
            tuple(row["lib_whitelist"]),
        )
        for row in rows
        if (glibc := _stated_glibc(row["name"]))
    )
    return sorted(policies, key=lambda policy: policy.glibc)


def _stated_glibc(name: str) -> Glibc | None:
    match = re.match(r"manylinux_(\d{1,4})_(\d{1,4})", name)
    return (int(match[1]), int(match[2])) if match else None


def oldest_glibc(host: str, versions: Collection[str]) -> Glibc | None:
    """Of the oldest manylinux that has all these symbol versions."""
    fitting = (
        p for p in all_policies() if host in p.versions and all(p.allows(host, v) for v in versions)
    )
    return next((policy.glibc for policy in fitting), None)


def policy_of(platform: str) -> Policy | None:
    """For a tag between two policies, the older one's, but with the tag's own glibc."""
    glibc = _stated_glibc(platform)
    older = [
        p
        for p in all_policies()
        if (glibc and p.glibc <= glibc) or platform.partition("_")[0] in p.names
    ]
    return replace(older[-1], glibc=glibc or older[-1].glibc) if older else None
