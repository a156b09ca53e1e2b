"""The CPUs and memory that this process may use, within the limits of its container."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_GB = 1 << 30


@dataclass(frozen=True)
class Resources:
    cpus: int
    memory_gb: float


def read_resources(root: Path = Path("/")) -> Resources:
    available = re.search(r"MemAvailable:\s*(\d+) kB", _read(root / "proc/meminfo"))
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = int(available[1]) * 1024 if available else installed
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
    for folder in _cgroup_folders(root):
        limit = _read(folder / "memory.max") or _read(folder / "memory.limit_in_bytes")
        if limit.isdecimal():
            memory = min(memory, int(limit))
        quota, _, period = _read(folder / "cpu.max").partition(" ")
        quota = quota or _read(folder / "cpu.cfs_quota_us")
        period = period or _read(folder / "cpu.cfs_period_us")
        if quota.isdecimal() and period.isdecimal():
            cpus = min(cpus, math.ceil(int(quota) / int(period)))
    return Resources(cpus, memory / _GB)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """Our cgroups and all above them, v1 or v2: a limit on any of them applies."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            yield root / "sys/fs/cgroup" / controllers / level


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
