import os

import pytest

from build_tools import InputError, Reporter
from build_tools._build.compile.jobs import choose_jobs, requested_jobs
from build_tools._util.machine import Resources, read_resources

from helpers import write_files

GB = 1 << 30


class Warnings(Reporter, list):
    def warn(self, message):
        self.append(message)


@pytest.mark.parametrize(
    "files",
    [
        {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": f"{32 * GB}\n"},
        {
            "proc/self/cgroup": "0::/pod/job\n",
            "sys/fs/cgroup/pod/job/memory.max": "max\n",
            "sys/fs/cgroup/pod/memory.max": f"{32 * GB}\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/1\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{32 * GB}\n",
        },
    ],
    ids=["v2", "v2 parent", "v1"],
)
def test_64_cpus_in_a_32_gb_container(tmp_path, monkeypatch, files):
    """The cgroup files are fakes; only our reading of them is tested."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    write_files(tmp_path, {"proc/meminfo": "MemAvailable:   500000000 kB\n", **files})
    resources = read_resources(tmp_path)
    assert resources == Resources(64, 32)
    assert choose_jobs([2] * 100, resources, None, Reporter()) == 16
    assert choose_jobs([2] * 100 + [8, 8], resources, None, Reporter()) == 16


def test_cpu_quota(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    write_files(tmp_path, {"proc/self/cgroup": "0::/", "sys/fs/cgroup/cpu.max": "250000 100000"})
    assert read_resources(tmp_path).cpus == 3


def test_max_jobs_is_obeyed_with_a_warning():
    warnings = Warnings()
    requested = requested_jobs(None, {"MAX_JOBS": "64"})
    assert choose_jobs([2] * 100, Resources(64, 32), requested, warnings) == 64
    assert "MAX_JOBS=64 is used, but 64 jobs may need 128 GB" in warnings[0]
    assert requested_jobs(2, {"MAX_JOBS": "64"}) == (2, "--jobs")


def test_unit_that_needs_more_memory_than_the_machine_is_still_compiled():
    warnings = Warnings()
    assert choose_jobs([8, 2], Resources(4, 6), None, warnings) == 1
    assert "8 GB" in warnings[0]


@pytest.mark.parametrize("text", ["0", "-1", "many", "1.5"])
def test_bad_max_jobs(text):
    with pytest.raises(InputError, match="MAX_JOBS"):
        requested_jobs(None, {"MAX_JOBS": text})
